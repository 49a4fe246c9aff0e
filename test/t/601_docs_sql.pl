# Runs the SQL that the README and the pages under docs/ show.
#
# A page's ```sql blocks run in order, in one psql session and a new database.  That has
# the extension, unless the page creates it.  A ```text block right after one is its output.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StockTest;
use Test::More;

my $END_OF_BLOCK = '-- end of block --';

sub sql_blocks
{
	my ($page) = @_;
	my $text = slurp_file($page);
	my @blocks;
	while ($text =~ /^ *```sql\n(.*?)^ *```$(?:\s*```text\n(.*?)^ *```$)?/msg)
	{
		my %block = (sql => $1, shown => $2);
		$block{line} = 1 + substr($text, 0, $-[0]) =~ tr/\n//;
		push @blocks, \%block;
	}
	return @blocks;
}

# Leaves out what differs between runs (times, and so column widths) and the row counts.
sub comparable
{
	my ($output) = @_;
	for ($output)
	{
		s/(?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d(?:\.\d+)?(?:[-+][\d:]+)?/TIME/g;
		s/^\(\d+ rows?\)$//mg;
		s/-{2,}/-/g;
	}
	return join "\n", grep { $_ ne '' } map { join ' ', split } split /\n/, $output;
}

my $node = new_node('docs');
$node->start;

my $compared = 0;

# docs/scaling.md needs several servers and has a test of its own.
for my $page ('README.md', grep { $_ ne 'docs/scaling.md' } glob 'docs/*.md')
{
	my @blocks = sql_blocks($page) or next;
	my $script = join '', map { "$_->{sql}\\echo '$END_OF_BLOCK'\n" } @blocks;

	$node->safe_psql('postgres', 'CREATE DATABASE shop');
	$node->safe_psql('shop',     'CREATE EXTENSION stock') if $script !~ /CREATE EXTENSION/;
	my (undef, $stdout, $stderr) =
	  $node->psql('shop', $script, extra_params => [ '-P', 'format=aligned', '-P', 'tuples_only=off' ]);
	my @outputs = $stdout =~ /(.*?)^\Q$END_OF_BLOCK\E$/msg;

	for my $block (@blocks)
	{
		my $output = shift @outputs;
		my $where  = "$page:$block->{line}";
		ok(defined $output, "$where runs") or do { diag $stderr; last };
		next if !defined $block->{shown};
		is(comparable($output), comparable($block->{shown}), "$where prints what the page shows")
		  or diag $output;
		$compared++;
	}
	$node->safe_psql('postgres', 'DROP DATABASE shop');
}

cmp_ok($compared, '>', 0, 'the pages show output to compare');

done_testing;
