#!/usr/bin/perl

# Usage: perl test/specs/launcher.pl ISOLATIONTESTER [ARGUMENT...] <SPEC
#
# pg_isolation_regress starts isolationtester through this script, so that a race is
# written once and each of its runs takes one line of output.
#
# A permutation is run once for each value of the words LEVEL and ENDING in its
# steps' names.  The steps that begin and end a transaction, such as a_rr and
# b_commit, need not be defined.
#
# The output is the spec, with the answers under each permutation.  A spec has one
# permutation on a line, and its teardown, if it has one, is one query.

use strict;
use warnings;

use IPC::Open3;
use List::Util qw(any max);

my %choices = (LEVEL => [qw(rc rr ser)], ENDING => [qw(commit rollback)]);
my %transaction_steps = (
	rc => 'BEGIN ISOLATION LEVEL READ COMMITTED;',
	rr => 'BEGIN ISOLATION LEVEL REPEATABLE READ;',
	ser => 'BEGIN ISOLATION LEVEL SERIALIZABLE;',
	commit => 'COMMIT;',
	rollback => 'ROLLBACK;');

my $permutation = qr/^permutation .*/m;
my $result_set = qr/^.*\n-[-+]*\n(?:.*\n)*?\(\d+ rows?\)\n/m;

# The words of a permutation that stand for several values.
sub variables
{
	my ($line) = @_;
	return grep { $line =~ /_$_\b/ } qw(LEVEL ENDING);
}

# Each run of a permutation, as a list: its own line, then the variables' values.
sub runs
{
	my ($line) = @_;
	my @runs = ([$line]);
	for my $word (variables($line))
	{
		my @before = splice @runs;
		for my $run (@before)
		{
			my ($text, @values) = @$run;
			push @runs, map { [ $text =~ s/_\K$word\b/$_/gr, @values, $_ ] } @{ $choices{$word} };
		}
	}
	return @runs;
}

# The spec as isolationtester reads it.  No line is added, so a syntax error names the right one.
sub expand
{
	my ($spec) = @_;
	$spec =~ s/($permutation)/join ' ', map { $_->[0] } runs($1)/ge;
	my %used = map { $_ => 1 } map { /\w+/g } $spec =~ /$permutation/g;
	for my $session ($spec =~ /^session (\w+)/mg)
	{
		for my $action (sort keys %transaction_steps)
		{
			my $name = "${session}_$action";
			next if !$used{$name} || $spec =~ /\bstep $name\b/;
			$spec =~ s/^session $session\b.*?^\K(?=step )/step $name { $transaction_steps{$action} } /ms;
		}
	}
	return $spec;
}

# What isolationtester prints, less each step's SQL.  If it fails, its output is passed on whole.
sub run_tester
{
	my ($spec, @command) = @_;
	my $pid = open3(my $to, my $from, undef, @command);
	print {$to} $spec;
	close $to;
	my $output = do { local $/ = undef; <$from> };
	waitpid $pid, 0;
	die "${output}isolationtester failed with wait status $?\n" if $?;

	my %sql = $spec =~ /\bstep (\w+)\s*\{[ \t]*([^}]*?)[ \t]*\}/g;
	$output =~ s/^step $_:\K \Q$sql{$_}\E//mg for keys %sql;
	return $output;
}

# A result set as "ok available=3; ok available=2".  Null and empty values are left out.
sub condense_rows
{
	my ($text) = @_;
	my ($header, undef, @lines) = split /\n/, $text;
	pop @lines;
	my @labels = map { /^(?:outcome|state)$/ ? '' : "$_=" } $header =~ /[^| ]+/g;
	my @rows;
	for my $line (@lines)
	{
		my @values = map { s/^ +| +$//gr } split /\|/, $line, scalar @labels;
		push @rows, join(' ', map { $labels[$_] . $values[$_] } grep { length $values[$_] } keys @values);
	}
	return @rows ? join('; ', map { length ? $_ : 'null' } @rows) : 'no rows';
}

# What a step printed, on one line.  Text of any unknown kind is kept.
sub condense
{
	my ($text) = @_;
	$text =~ s/($result_set)/condense_rows($1) . "\n"/ge;
	$text =~ s/^ERROR:  could not serialize access due to concurrent update$/40001 (update)/mg;
	$text =~ s{^ERROR:  could not serialize access due to read/write dependencies among transactions$}
	          {40001 (dependencies)}mg;
	return join ' ', grep { length } split /\n/, $text;
}

# The answers of one run: that of the setup, one for each step, and that of the teardown.
# isolationtester prints a notice ahead of its step, so it shows in the answer before.
sub answers
{
	my ($output, $has_teardown) = @_;
	my $afterwards = $has_teardown && $output =~ s/\A(?s:.*)\K($result_set)\s*\z// ? $1 : '';
	my ($setup, @events) = split /^step /m, $output;
	my (@answers, %waiting, $latest);
	for my $event (@events)
	{
		my ($name, $text) = split /:/, $event, 2;
		if ($text =~ s/\A <\.\.\. completed>//)
		{
			$answers[ $waiting{$name} ] .= ($latest eq $name ? '' : " for $latest") . ', then ' . condense($text);
			next;
		}
		$waiting{$name} = @answers if $text =~ s/\A <waiting \.\.\.>/waits/;
		push @answers, condense($text);
		$latest = $name;
	}
	return (condense($setup), @answers, condense($afterwards));
}

# Lines up columns, each a list of its heading and its cells.
sub table
{
	my @columns = @_;
	my $format = join ' | ', map { '%-' . max(map { length } @$_) . 's' } @columns;
	my @lines;
	for my $row (keys @{ $columns[0] })
	{
		push @lines, sprintf($format, map { $_->[$row] } @columns) =~ s/ +$//r;
	}
	return @lines;
}

# The lines that go under a permutation.  Steps that print nothing are left out.  The first
# answers are listed once while all runs agree, and the rest make a table with a row for each run.
sub report
{
	my ($line, $outputs, $has_teardown) = @_;
	my (undef, @steps) = split ' ', $line;
	my @columns = map { [$_] } variables($line), 'setup', @steps, 'afterwards';
	for my $run (runs($line))
	{
		my (undef, @values) = @$run;
		my @cells = (@values, answers(shift @$outputs, $has_teardown));
		die "cannot match the output to the steps of $run->[0]\n" if @cells != @columns;
		push @{ $columns[$_] }, $cells[$_] for keys @columns;
	}

	my @variables = splice @columns, 0, scalar variables($line);
	my (@agreed, @differing);
	for my $column (@columns)
	{
		my ($heading, @cells) = @$column;
		next if !any { length } @cells;
		if (@differing || any { $_ ne $cells[0] } @cells) { push @differing, $column }
		else { push @agreed, "$heading: $cells[0]" }
	}
	return @agreed, @differing ? table(@variables, @differing) : @variables ? 'Every run gave these answers.' : ();
}

my @tester = splice @ARGV;
my $spec = do { local $/ = undef; <> };
my $has_teardown = $spec =~ /^teardown\b.*^session /ms;
my ($preamble, @outputs) = split /^starting permutation: .*\n/m, run_tester(expand($spec), @tester);

print $preamble =~ s/^Parsed test spec with \d+ sessions\n+//mr;
for my $line (split /\n/, $spec)
{
	print "$line\n";
	print map { "    $_\n" } report($line, \@outputs, $has_teardown) if $line =~ $permutation;
}
die "the spec must list its permutations, each at the start of a line\n" if @outputs;
