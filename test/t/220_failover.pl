# A synchronous standby: what works there, and failover under load.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use StockFaults;
use StockFaults::Sample;
use StockFaults::Shoppers;
use StockTest;
use Test::More;

# In the database "sample", expiry is off on the primary and on for the standby.
my $primary  = start_node('primary', allows_streaming => 1, conf => 'stock.expiry = off');
my $dbh      = connect_to($primary);
my $original = create_database($primary, 'sample');
fill_sample($original);
$dbh->do('ALTER DATABASE sample RESET stock.expiry');
set_expiry($dbh, 'on');

$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'stock.expiry = on');
$standby->start;

set_for_server($dbh, 'synchronous_standby_names', 'standby');
wait_for_query($dbh, q{SELECT sync_state = 'sync' FROM pg_stat_replication});

my $copy = connect_to($standby, dbname => 'sample');

subtest 'reading on the standby' => sub {
	answer($original, q{decrement('tee', 1, shop => 'other')});
	$primary->wait_for_catchup($standby);
	is(value($copy, q{SELECT stock.available('tee', 'other')}), 6, 'available');
	is_deeply(rows($copy, q{SELECT phase, remaining FROM stock.sale_status('drop')}), ['live|28'], 'sale_status');
	my $views = rows($copy, q{SELECT viewname FROM pg_views WHERE schemaname = 'stock' AND viewname <> 'stats'});
	for my $view (@$views)
	{
		my $sql = "SELECT v::text FROM stock.$view v ORDER BY 1";
		is_deeply(rows($copy, $sql), rows($original, $sql), $view);
	}
	is(sqlstate_of($copy, 'TABLE stock.stats'), '00000', 'stats');
	ok(health_row($copy, 'preloaded')->{ok}, 'health');
	audit_is_empty($standby, 'audit', 'sample');
};

subtest 'writing on the standby' => sub {
	is(sqlstate_of($copy, "SELECT stock.$_"), '25006', "$_ is refused")
	  for q{place_order('o', 'tee')}, q{decrement('tee', 1000)}, q{lock_item('tee')}, q{acquire_lease('l', '1 s')},
	  q{take_events('mailer')}, 'expire_orders()', q{prune('1 s')};
};

my $shoppers = StockFaults::Shoppers->start(
	$dbh,
	connect => sub {
		my $shopper = eval { connect_to($primary) } // connect_to($standby);
		die "still a standby\n" if value($shopper, 'SELECT pg_is_in_recovery()');
		return $shopper;
	});
my $token = value($dbh, q{SELECT token FROM stock.acquire_lease('job', '1 ms')});
$shoppers->wait_for_answers for 1 .. 20;
$primary->stop('immediate');

my $survivor = connect_to($standby);
is(value($survivor, q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'stock worker'}),
	0, 'no worker runs on the standby');
is(status_of($copy, 'overdue-1'), 'pending', 'and nothing has expired there');

$standby->promote;
set_for_server($survivor, 'synchronous_standby_names', '');
$shoppers->wait_for_answers;
cmp_ok($shoppers->unanswered, '>=', 4, 'the failover cost each shopper an answer');
$shoppers->stop_and_check($survivor, 'every acknowledged call survived', may_fail_with => ['lost']);
cmp_ok(value($survivor, q{SELECT token FROM stock.acquire_lease('job', '1 h', '1 s')}),
	'>', $token, 'tokens still rise');

ok(wait_for_status($copy, 'overdue-1', 'cancelled: expired'), 'expiry starts by itself after the promotion');
overdue_orders_expire($copy, 'and catches up');
sample_works($copy, 'a session from before the promotion can write');

done_testing;
