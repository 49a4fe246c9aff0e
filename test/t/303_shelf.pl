# Seeded stories of a shelf, reported out of order: from one connection, and from several.
# SEED and ROUNDS choose another run.
use strict;
use warnings;

use IPC::Run ();
use StockTest;
use Test::More;

my $node = new_node('shelf');
$node->start;

for my $clients (1, 4)
{
	my $dbname = "clients_$clients";
	$node->safe_psql('postgres', "CREATE DATABASE $dbname");
	$node->safe_psql($dbname,    'CREATE EXTENSION stock');
	my @options = (
		'--dsn'     => $node->connstr($dbname),
		'--clients' => $clients,
		'--seed'    => $ENV{SEED}   || 1,
		'--rounds'  => $ENV{ROUNDS} || 40);
	my $output;
	my $passed = IPC::Run::run([ '/usr/bin/python3', '-B', 'test/model/run_shelf.py', @options ], '>&', \$output);
	ok($passed, "the levels are the shelves', with $clients sending at a time") ? note($output) : diag($output);
}

done_testing;
