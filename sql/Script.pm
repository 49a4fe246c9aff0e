package Script;

# What sql/assemble.pl and router/generate.pl have in common.

use strict;
use warnings;

use Exporter       qw(import);
use File::Basename qw(basename dirname);
use File::Glob     qw(bsd_glob);
use version;

our @EXPORT = qw(read_file guard steps_from in_place widening without_defaults);

sub read_file
{
	my ($path) = @_;
	open my $file, '<', $path or die "$path: $!\n";
	local $/ = undef;
	return scalar <$file>;
}

# The first line of a script, which stops psql from running it.
sub guard
{
	my ($command) = @_;
	return qq(\\echo Use "$command" to load this file. \\quit\n);
}

# The hand-written steps from a release to this version.  Each is named after the release that it starts from.
sub steps_from
{
	my ($directory, $release) = @_;
	my %start_of = map { $_ => version->declare(basename($_, '.sql')) } bsd_glob("$directory/*.sql");
	my @steps    = grep { $start_of{$_} >= version->declare($release) } keys %start_of;
	return map { read_file($_) } sort { $start_of{$a} <=> $start_of{$b} } @steps;
}

# Makes SQL replace functions and views in place, which keeps their grants and what depends on them.
sub in_place
{
	my (@texts) = @_;
	return map { s/^CREATE (?=FUNCTION|VIEW)/CREATE OR REPLACE /mgr } @texts;
}

# SQL that lets in_place() add parameters to the functions of these texts
sub widening
{
	my (@texts) = @_;
	my %parameters_of = map { /^CREATE FUNCTION (\w+\.\w+)\(\s*(.*?)\)\s+RETURNS/msg } @texts;
	my @rows;
	for my $name (sort keys %parameters_of)
	{
		my @types = without_defaults($parameters_of{$name}) =~ /(\S+?)(?:,|$)/g;
		push @rows, "('$name', '{" . join(',', @types) . "}'::regtype[])" if @types;
	}
	return read_file(dirname(__FILE__) . '/widen.sql') =~ s/\{\{signatures\}\}/join ",\n", @rows/er;
}

sub without_defaults
{
	my ($parameters) = @_;
	return $parameters =~ s/\s+DEFAULT\s+(?:'[^']*'|[^,])+//gr;
}

1;
