# Concurrent clients and the worker, while the server crashes under them.
# SEED, OPERATIONS, CLIENTS and CRASHES choose another run, as "make soak" does.
use strict;
use warnings;

use IPC::Open3 qw(open3);
use StockFaults qw(crash_postmaster);
use StockTest;
use Test::More;

my $crashes = $ENV{CRASHES} // 3;
my $node    = start_node('crowd', conf => 'restart_after_crash = on');

# Each is given a connection to the server.
my @faults = (
	sub { kill 'KILL', shift->{pg_pid} },    # the postmaster ends all others and recovers
	sub { $node->stop('immediate'); $node->start },
	sub { crash_postmaster($node) });

my $crashed = 0;

sub crash
{
	my $dbh = connect_to($node);
	$faults[ $crashed++ % @faults ]->($dbh);
	return wait_until('the crash', sub { !$dbh->ping });
}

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
		crash();
		print {$input} "crashed\n";
	}
	else
	{
		$report .= $line;
	}
}
waitpid $crowd, 0;
is($?, 0, 'the database holds what the clients were told, and nothing else') ? note($report) : diag($report);

my $recoveries = () = PostgreSQL::Test::Utils::slurp_file($node->logfile) =~ /automatic recovery in progress/g;
is($recoveries, $crashes, 'the server crashed as often as it was made to, and never by itself');

done_testing;
