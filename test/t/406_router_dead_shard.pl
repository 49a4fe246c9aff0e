# A shard's server is killed under load, comes back, and later fails over.

use strict;
use warnings;

use List::Util qw(any);
use StockRouter;
use StockTest;
use Test::More;

my $survivor = start_node('survivor');
my $victim   = start_node('victim', allows_streaming => 1, conf => 'max_connections = 50');
my $router   = create_router($survivor, 'router', [ map { $_->connstr('postgres') } $survivor, $victim ]);
my ($lucky, $unlucky) = map { shop_on($router, $_) } 0 .. 1;

my $buyers = start_buyers($survivor, 'router', [ $lucky, $unlucky ]);
wait_for_sales($buyers, $unlucky);

# Hold a buyer between its commit and the reply: the worst moment to lose a shard.
my $direct = connect_to($victim);
$direct->do($_) for q{ALTER SYSTEM SET synchronous_standby_names = 'absent'}, 'SELECT pg_reload_conf()';
wait_for_query($direct,
	q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND backend_type = 'client backend'});
$direct->do('ALTER SYSTEM RESET synchronous_standby_names');

my @processes = split /\n/, rows_of($direct, 'SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()');
$direct->disconnect;
kill 'STOP', @processes;
$victim->kill9;
kill 'KILL', @processes;

wait_for_sales($buyers, $lucky);
pass('the other shard goes on selling');

# A connection that was made before the death fails in its own way, once.
$router = connect_to($survivor, dbname => 'router', PrintWarn => 0);
like(
	failure_of($router, q{SELECT * FROM stock.place_order('o', 'LOAD', shop => ?)}, $unlucky),
	qr/^08001 could not connect to shard 1\nDETAIL: .*${\ $victim->port }.*HINT: +The call did not reach/s,
	'a call to the dead shard says which it is, and where');
my $level = 'SELECT sku FROM stock.levels WHERE shop = ?';
like(failure_of($router, $level, $unlucky), qr/^08001 .*stock_shard_1/, 'so does a view');
is(rows_of($router, $level, $lucky), 'LOAD', 'views of the other shops work');
like(failure_of($router, 'SELECT * FROM stock.audit()'), qr/^08001 .* shard 1/, 'a part of an audit is not passed off as whole');
like(
	rows_of($router, q{SELECT * FROM stock.health() WHERE name IN ('preloaded', 'shards')}),
	qr/\Apreloaded\|1\|\|\nshards\|0\|shard 1: connection to server /,
	'health still answers, and names the shard');

# Where nothing reaps the dead postmaster, its lock files would count for ever.  A start
# still fails for as long as one of its children holds the shared memory.
unlink $victim->data_dir . '/postmaster.pid', $victim->host . '/.s.PGSQL.' . $victim->port . '.lock';
wait_until('the shard to start', sub { $victim->start(fail_ok => 1) });
wait_until('the router to reconnect',
	sub { failure_of($buyers->{router}, q{SELECT stock.available('LOAD', ?)}, $unlucky) eq 'no error' });
wait_for_sales($buyers, $unlucky);

my @requests = stop_buyers($buyers);
my @failed   = grep { $_->{error} } @requests;
is_deeply([ grep { $_->{shop} ne $unlucky } @failed ], [], 'no other shop saw an error');
is_deeply([ grep { $_->{error} !~ /^(08001 .*could not connect|08006 .*lost the connection) to shard 1/ } @failed ],
	[], 'every error named the shard');
ok((any { $_->{error} =~ /^08006/ && $_->{again}{replayed} } @failed), 'a reply was lost, and its call replayed');
ok((any { $_->{error} =~ /^08001/ } @failed), 'other calls never arrived');
ok(!(any { $_->{error} =~ /^08001/ && $_->{again}{replayed} } @failed), 'and took effect only when repeated');
sold_once($buyers, @requests);

# Failover.
$victim->backup('copy');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($victim, 'copy', has_streaming => 1);
$standby->start;
my $order = q{SELECT outcome, replayed FROM stock.place_order('last', 'LOAD', shop => ?)};
is(rows_of($router, $order, $unlucky), 'ok|0', 'an order on the primary');
$victim->wait_for_catchup($standby);
$victim->stop('immediate');
$standby->promote;
connect_to($survivor, dbname => 'router')->do('SELECT stock_router.move_shard(1, ?)', undef, $standby->connstr('postgres'));
is(rows_of($router, $order, $unlucky), 'ok|1', 'is on the promoted standby, which an open session now reaches');

done_testing;
