# The server is killed under the Node client.  Every caller that heard ok has its order, once.

use strict;
use warnings;

use IPC::Run ();
use JSON::PP qw(decode_json);
use StockFaults;
use StockTest;
use Test::More;

my $UNITS = 1_000_000_000;
my $node  = start_node('client_crash', conf => 'restart_after_crash = on');
$node->safe_psql('postgres', "SELECT FROM stock.create_item('tee', $UNITS)");

local @ENV{qw(PGHOST PGPORT PGUSER PGDATABASE)} = ($node->host, $node->port, scalar getpwuid($>), 'postgres');
my $report = PostgreSQL::Test::Utils::tempdir() . '/report.json';
my $buyers = IPC::Run::start([ 'node', 'clients/node/test/buyers.js' ], '<pipe', \*INPUT, '>', $report);
my $test_pid = $$;
END { local $? = $?; $buyers->kill_kill(grace => 1) if $buyers && $$ == $test_pid }

sub wait_for_orders
{
	my $dbh    = connect_to($node);
	my $before = value($dbh, q{SELECT stock.available('tee')});
	return wait_for_query($dbh, q{SELECT stock.available('tee') <= ?}, $before - 1000);
}

sub crash_busy_backend
{
	return crash_process($node, q{application_name = 'buyers' AND state = 'active'});
}

for my $crash (\&crash_busy_backend, \&crash_postmaster, \&crash_busy_backend)
{
	wait_for_orders();
	$crash->($node);
}
wait_for_orders();
close INPUT;
ok($buyers->finish, 'the buyers end cleanly');
undef $buyers;

my $heard = decode_json(PostgreSQL::Test::Utils::slurp_file($report));
my $dbh   = connect_to($node);
my $sold  = @{ $heard->{ok} };
cmp_ok($heard->{retries}, '>=', 3, 'each crash made the client send a batch again');
is_deeply($heard->{other}, [], 'every caller heard ok');
is_deeply(
	[ sort @{ rows($dbh, 'SELECT order_key FROM stock.orders') } ],
	[ sort @{ $heard->{ok} } ],
	'the orders are those of the callers');
is(level($dbh, 'tee'), ($UNITS - $sold) . "|$sold|0", 'each took one unit');
audit_is_empty($node);
done_testing;
