# A shard whose processes hang while its host still answers: what ends a routed call.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StockFaults;
use StockRouter;
use StockTest;
use Test::More;

my $front  = start_node('front');
my $shard  = start_node('shard');
my $direct = connect_to($shard);
answer($direct, q{create_item('A', 10)});
my ($postmaster) = slurp_file($shard->data_dir . '/postmaster.pid') =~ /(\d+)/;

my $order = q{SELECT stock.place_order('o', 'A')};
my $view  = 'TABLE stock.levels';
my @stopped;

END { kill 'CONT', @stopped }

sub backends
{
	return @{ rows($direct, q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'}) };
}

# The error of a statement that is sent while these processes of the shard are stopped.
sub failure_while_stopped
{
	my ($router, $sql, @processes) = @_;
	@stopped = @processes;
	kill 'STOP', @stopped;
	send_query($router, $sql);
	wait_until('the statement to end', sub { $router->pg_ready });
	my $failure = eval { $router->pg_result; 'no error' } // $router->state . ' ' . $router->errstr;
	kill 'CONT', splice @stopped;
	return $failure;
}

subtest 'with no pooler' => sub {
	create_router($front, 'plain', [ $shard->connstr('postgres') ])->disconnect;
	my $router = connect_to($front, dbname => 'plain', PrintWarn => 0);
	$router->do(q{SET statement_timeout = '500ms'});
	like(failure_while_stopped($router, $order, $postmaster), qr/^57014/, 'statement_timeout ends a wait to connect');

	$router->do(q{RESET statement_timeout; ALTER SERVER stock_router OPTIONS (ADD query_timeout '1')});
	$router->do(q{SELECT stock.available('A')});
	$router->do(q{SET statement_timeout = '500ms'});
	like(
		failure_while_stopped($router, $order, backends()),
		qr/^08006 .*shard 0 did not answer within query_timeout/,
		"PL/Proxy's query_timeout ends the wait for a hung backend to cancel");
	$router->do('RESET statement_timeout');
	is(answer($router, q{place_order('o', 'A')}) =~ s/replayed/ok/r, 'ok', 'the session can repeat the call');
};

subtest "with PgBouncer's query_timeout" => sub {
	my $pooler = start_pgbouncer($shard, query_timeout => 2);
	my $router = create_router($front, 'pooled', [ $pooler->connstr('postgres') ]);
	for my $sql ($order, $view)
	{
		$router->do($sql);
		like(failure_while_stopped($router, $sql, $postmaster, backends()), qr/^08/, "a wholly hung server fails $sql");
		is(failure_of($router, $sql), 'no error', 'which works again afterwards');
	}
};
is(level($direct, 'A'), '9|1|0', 'the order was placed once');

done_testing;
