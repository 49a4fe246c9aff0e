#!/usr/bin/perl

# Usage: sql/assemble.pl [RELEASE] >SCRIPT
#
# Joins sql/parts into the install script, or into the script that updates RELEASE
# to this version.
#
# Parts 01 to 19 create the types and tables.  In their place an update has the
# hand-written steps of sql/updates.  The other parts are the same in both scripts,
# except that an update replaces functions and views in place.
#
# What follows the line {{definitions}} in a step runs after the views are replaced.
#
# {{NAME}} stands for the text of sql/NAME.sql, without the comment that it opens with.

use strict;
use warnings;

use File::Glob qw(bsd_glob);
use FindBin    qw($RealBin);
use lib $RealBin;
use Script;

sub expand
{
	my ($text) = @_;
	return $text =~ s/\{\{([\w\/]+)\}\}/read_file("$RealBin\/$1.sql") =~ s{\A(?:--.*\n)+}{}r/ger;
}

# A comment has to name the parameters, because somebody else's function may have the same name.
sub qualify_comments
{
	my ($part) = @_;
	my %parameters_of = $part =~ /^CREATE FUNCTION (stock\.\w+)\(\s*(.*?)\)\s+RETURNS/msg;
	$_ = without_defaults($_) for values %parameters_of;
	return $part =~ s/^COMMENT ON FUNCTION (\S+)\K(?= IS)/($parameters_of{$1})/mgr;
}

sub parts
{
	my ($pattern) = @_;
	return map { expand(qualify_comments(read_file($_))) } bsd_glob("$RealBin/parts/$pattern.sql");
}

sub update_from
{
	my ($release) = @_;
	my @halves = map { [ split /^\{\{definitions\}\}$/m ] } steps_from("$RealBin/updates", $release);
	return parts('00*'), (map { expand($_->[0]) } @halves), widening(parts('[2-9]*')),
	  in_place(parts('[2-7]*')), (map { expand($_->[1] // '') } @halves), in_place(parts('[89]*'));
}

my ($release) = @ARGV;
my @script =
  defined $release
  ? (guard('ALTER EXTENSION stock UPDATE'), update_from($release))
  : (guard('CREATE EXTENSION stock'), parts('*'));
print join "\n", @script;
close STDOUT or die "cannot write the script: $!\n";
