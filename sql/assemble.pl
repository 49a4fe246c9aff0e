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
# In a part, {{members}} stands for the query in sql/members.sql.

use strict;
use warnings;

use File::Glob qw(bsd_glob);
use FindBin    qw($RealBin);
use lib $RealBin;
use Script;

my $members = read_file("$RealBin/members.sql") =~ s/^--.*\n//mgr;

# A comment has to name the parameters, because somebody else's function may have the same name.
sub qualify_comments
{
	my ($part) = @_;
	my %parameters_of = $part =~ /^CREATE FUNCTION (stock\.\w+)\(\s*(.*?)\)\s+RETURNS/msg;
	s/\s+DEFAULT\s+(?:'[^']*'|[^,])+//g for values %parameters_of;
	return $part =~ s/^COMMENT ON FUNCTION (\S+)\K(?= IS)/($parameters_of{$1})/mgr;
}

sub parts
{
	my ($pattern) = @_;
	return map { qualify_comments(read_file($_)) =~ s/\{\{members\}\}/$members/gr } bsd_glob("$RealBin/parts/$pattern.sql");
}

my ($release) = @ARGV;
my @script =
  defined $release
  ? (guard('ALTER EXTENSION stock UPDATE'), parts('00*'), steps_from("$RealBin/updates", $release), in_place(parts('[2-9]*')))
  : (guard('CREATE EXTENSION stock'), parts('*'));
print join "\n", @script;
close STDOUT or die "cannot write the script: $!\n";
