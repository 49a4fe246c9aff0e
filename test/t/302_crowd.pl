# Concurrent clients and the worker, while the server crashes under them.
# SEED, OPERATIONS, CLIENTS and CRASHES choose another run, as "make soak" does.
use strict;
use warnings;

use IPC::Open3 qw(open3);
use StockFaults qw(crash_postmaster crash_process);
use StockTest;
use Test::More;

my $crashes = $ENV{CRASHES} // 3;
my $node    = start_node('crowd', conf => 'restart_after_crash = on');

my @faults = (
	sub { my $victim = connect_to($node); crash_process($node, "pid = $victim->{pg_pid}") },
	sub { $node->stop('immediate'); $node->start },
	sub { crash_postmaster($node) });
my $crashed = 0;

my $crowd = open3(
	my $input, my $output, undef,
	'/usr/bin/python3', '-B', 'test/model/run_crowd.py',
	'--dsn'        => $node->connstr('postgres'),
	'--seed'       => $ENV{SEED}       || 1,
	'--operations' => $ENV{OPERATIONS} || 10_000,
	'--clients'    => $ENV{CLIENTS}    || 8,
	'--crashes'    => $crashes);

my $report = '';
while (my $line = <$output>)
{
	if ($line eq "crash\n")
	{
		$faults[ $crashed++ % @faults ]->();
		print {$input} "crashed\n";
	}
	else
	{
		$report .= $line;
	}
}
waitpid $crowd, 0;
is($?, 0, 'the database holds what the clients were told, and nothing else') ? note($report) : diag($report);

my $log        = PostgreSQL::Test::Utils::slurp_file($node->logfile);
my $recoveries = () = $log =~ /automatic recovery in progress/g;
is($recoveries, $crashes, 'the server crashed as often as it was made to, and never by itself')
  or diag($log =~ /^(.* was terminated by .*\n.*\n)/mg);

done_testing;
