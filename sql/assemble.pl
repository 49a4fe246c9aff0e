#!/usr/bin/perl

# Usage: sql/assemble.pl [RELEASE] >SCRIPT
#
# Joins sql/parts into the install script, or into the script that updates RELEASE
# to this version.
#
# An update cannot create the types and tables again.  In place of those parts it
# has the hand-written steps of sql/updates, from the one named after RELEASE on.
# All later parts are the same as in the install script, except that they replace
# functions and views in place, which keeps grants and dependent objects.

use strict;
use warnings;

use File::Basename qw(basename);
use FindBin        qw($RealBin);
use version;

sub read_file
{
	my ($path) = @_;
	open my $file, '<', $path or die "$path: $!\n";
	local $/ = undef;
	return scalar <$file>;
}

sub parts
{
	my ($pattern) = @_;
	return map { read_file($_) } glob "$RealBin/parts/$pattern.sql";
}

sub steps_from
{
	my ($release) = @_;
	my @releases = sort { $a <=> $b } map { version->declare(basename($_, '.sql')) } glob "$RealBin/updates/*.sql";
	return map { read_file("$RealBin/updates/" . s/^v//r . '.sql') } grep { $_ >= version->declare($release) } @releases;
}

sub install_script
{
	return qq(\\echo Use "CREATE EXTENSION stock" to load this file. \\quit\n), parts('*');
}

sub update_script
{
	my ($release) = @_;
	return qq(\\echo Use "ALTER EXTENSION stock UPDATE" to load this file. \\quit\n), parts('00*'), steps_from($release),
	  map { s/^CREATE (?=FUNCTION|VIEW)/CREATE OR REPLACE /mgr } parts('[2-8]*');
}

print join "\n", @ARGV ? update_script($ARGV[0]) : install_script();
close STDOUT or die "cannot write the script: $!\n";
