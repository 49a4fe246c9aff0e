# A batch adds its index entries with one key in runs.  The indexes must stay sound wherever those
# land: after, between and among others of the same key.  So must a standby's, and after a crash.

use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('runs', allows_streaming => 1, conf => "wal_keep_size = 1GB\nmax_wal_size = 1GB");
my $dbh  = connect_to($node);
my @skus = ('first', 'middle', 'the longest' x 20);

$dbh->do('CREATE INDEX by_a_dba ON stock.order_record (shop DESC, buyer) INCLUDE (sku)');
create_items($dbh, 1_000_000, @skus);
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
my $start = value($dbh, 'SELECT pg_current_wal_insert_lsn()');

# All imports have the same times, so only their rows' places set their entries apart.
my $TIMES = q({"status": "pending", "created_at": "2020-01-01", "expires_at": "2120-01-01"});

sub send_orders
{
	my ($db, $function, $fields, $sku, $count) = @_;
	return value(
		$db, qq{SELECT count(*) FROM stock.$function((
		            SELECT jsonb_agg(?::jsonb || jsonb_build_object('order_key', gen_random_uuid(), 'lines', ?::jsonb))
		            FROM generate_series(1, ?::integer))) WHERE ok}, $fields, qq([{"sku": "$sku", "quantity": 1}]), $count);
}

sub is_sound
{
	my ($server, $orders, $name) = @_;
	indexes_are_whole($server, $name);
	return is($server->safe_psql('postgres', 'SELECT count(*) FROM stock.orders'), $orders, "$name: no order is lost");
}

# What is rolled back leaves gaps in the table, which later orders fill.
my $orders = 0;
for my $round (1 .. 30)
{
	$dbh->begin_work;
	my $imported = send_orders($dbh, 'import_orders', $TIMES, 'middle', 90);
	$round % 2 ? $dbh->rollback : $dbh->commit;
	$orders += $round % 2 ? 0 : $imported;
}
$dbh->do('VACUUM (INDEX_CLEANUP on) stock.order_record');
$orders += send_orders($dbh, 'import_orders', $TIMES, 'middle', 1500);
is_sound($node, $orders, 'entries go in among others with their key');

$orders += $_ for in_rounds $node, 4, 25, sub {
	my ($db, $client, $round) = @_;
	$db->do('VACUUM (INDEX_CLEANUP on) stock.order_record') if $client == 1 && $round % 3 == 0;
	my $call = pick([ 'import_orders', $TIMES ], map { [ 'place_batch', qq({"ttl": "$_ days"}) ] } 1, 2);
	return linger $db, 1 / 3, sub { send_orders($db, @$call, pick(@skus), pick(12, 40, 300, 900)) };
};
is_sound($node, $orders, 'so they do under load');
audit_is_empty($node, 'the audit is empty');

# The movements of a count share their time.
$dbh->do(
	q{SELECT stock.set_on_hand_batch(jsonb_agg(jsonb_build_object('sku', 'counted ' || n, 'quantity', n)), create_missing => true)
	  FROM generate_series(1, 900) n});
is(value($dbh, q{SELECT count(*) FROM stock.movements WHERE kind = 'count'}), 900, 'a count writes its movements');
is_sound($node, $orders, 'and their entries');

my $end = value($dbh, 'SELECT pg_current_wal_flush_lsn()');
my ($records) = run_command([ qw(pg_waldump --rmgr Generic --path), $node->data_dir, "--start=$start", "--end=$end" ]);
like($records, qr/ FPW$/m,    'some runs were logged as whole pages');
like($records, qr/ blk \d+$/m, 'and some as changes');

# The scan marks the cancelled orders' entries as dead, which the standby never hears of.
$dbh->do(q{SET wal_consistency_checking = 'all'; SET enable_seqscan = off; SET enable_bitmapscan = off});
$orders += send_orders($dbh, 'import_orders', $TIMES =~ s/2120/2130/r, 'first', 20);
$dbh->do(q{SELECT stock.cancel_order(order_key) FROM stock.orders WHERE expires_at > '2125-01-01'});
for my $year (2131 .. 2133)
{
	$dbh->do(q{SELECT order_key FROM stock.order_record WHERE expires_at > '2125-01-01' AND cancelled_at IS NULL});
	$orders += send_orders($dbh, 'import_orders', $TIMES =~ s/2120/$year/r, 'first', 20);
}

$node->wait_for_catchup($standby);
$standby->promote;
is_sound($standby, $orders, 'a standby has the same indexes, also if it checks each page that it replays');

$node->stop('immediate');
$node->start;
is_sound($node, $orders, 'and so has the server after a crash');

done_testing;
