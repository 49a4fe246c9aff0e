# Seeded random calls: against the reference model, and as batches against one by one.
# SEED and ROUNDS choose another run, as "make soak" does.
use strict;
use warnings;

use IPC::Run ();
use StockTest;
use Test::More;

# Without a worker, the tests decide when orders expire and when levels are settled.
my $node = start_node('model', conf => 'max_worker_processes = 0');
$node->safe_psql('postgres', 'CREATE DATABASE batches');
$node->safe_psql('batches',  'CREATE EXTENSION stock');

sub passes
{
	my ($program, $dbname, $name) = @_;
	my @options = (
		'--dsn'    => $node->connstr($dbname),
		'--seed'   => $ENV{SEED}   || 1,
		'--rounds' => $ENV{ROUNDS} || 10);
	my $output;
	my $passed = IPC::Run::run([ '/usr/bin/python3', '-B', "test/model/$program", @options ], '>&', \$output);
	return ok($passed, $name) ? note($output) : diag($output);
}

passes('run_model.py',   'postgres', 'every answer and every view agrees with the model');
passes('run_batches.py', 'batches',  'a batch does what its orders do one by one');

done_testing;
