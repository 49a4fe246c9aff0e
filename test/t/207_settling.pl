# Fills and alerts happen once: behind locks and errors, across kill -9, and without the worker.

use strict;
use warnings;

use List::Util qw(sum);
use StockFaults;
use StockLoad qw(call create_items ends_clean in_rounds);
use StockTest;
use Test::More;

my $node = start_node('settling', conf => 'restart_after_crash = on');
my $dbh  = connect_to($node);

sub subscribe
{
	my ($db) = @_;
	return call($db, 'subscribe', 'mailer', [qw(backorder_filled low_stock out_of_stock back_in_stock)]);
}

# Waits for so many events, and returns all that there are.
sub events
{
	my ($db, $count) = @_;
	wait_for_query($db, 'SELECT backlog >= ? FROM stock.subscribers', $count);
	return rows($db, q{SELECT coalesce(order_key, sku), kind FROM stock.take_events('mailer', 1000) ORDER BY 1, id});
}

# Items that are watched and sold out.  The orders "SKU 1" and "SKU 2" each wait for a unit.
sub sell_out
{
	my ($db, @skus) = @_;
	create_items($db, 0, @skus);
	for my $sku (@skus)
	{
		call($db, 'set_policy', $sku, { low_stock => 0, backorder_limit => 10 });
		call($db, 'place_order', "$sku $_", $sku) for 1, 2;
	}
	return;
}

sub restock
{
	my ($db, @skus) = @_;
	call($db, 'increment', $_, 3) for @skus;
	return;
}

# What restocking them leads to.
sub news_of
{
	my (@skus) = @_;
	return [ map { ("$_|back_in_stock", "$_ 1|backorder_filled", "$_ 2|backorder_filled") } @skus ];
}

subscribe($dbh);

subtest 'a locked order keeps its share' => sub {
	my $payer = connect_to($node, AutoCommit => 0);
	sell_out($dbh, 'tee');
	call($dbh,   'place_order',   'tee 3', 'tee');
	call($payer, 'begin_payment', 'tee 1', 'pay');
	call($dbh,   'increment',     'tee',   2);
	is_deeply(events($dbh, 1), ['tee 2|backorder_filled'], 'the next one is filled');
	is(value($dbh, 'SELECT stock.settle()'), 0, 'settle() gives up on it, and does not pass its unit on');
	is(answer($dbh, q{decrement('tee')}), 'insufficient', 'nor can the till have it');
	$payer->commit;
	is_deeply(events($dbh, 1), ['tee 1|backorder_filled'], 'it is filled when it is free');
	is_deeply(rows($dbh, 'SELECT order_key FROM stock.backorders'), ['tee 3'], 'and the third still waits');
};

subtest 'a backorder that commits after the visit for its units' => sub {
	my $buyer = connect_to($node, AutoCommit => 0);
	create_items($dbh, 0, 'slow');
	call($dbh,   'set_policy',  'slow',   { backorder_limit => 1 });
	call($buyer, 'place_order', 'slow 1', 'slow');
	call($dbh,   'increment',   'slow',   1);
	wait_for_worker_visit($dbh);
	$buyer->commit;
	is_deeply(events($dbh, 1), ['slow 1|backorder_filled'], 'is filled all the same');
};

subtest 'levels that are held or fail' => sub {
	my ($admin, $idle) = map { connect_to($node) } 1, 2;
	my @held = map { "held $_" } 1 .. 8;

	# The sound levels are neither the first nor the last.
	sell_out($dbh, @held, qw(later meanwhile jammed));
	$dbh->do(q{ALTER TABLE stock.movement ADD CONSTRAINT jam CHECK (kind <> 'fill' OR sku <> 'jammed')});

	# The holder queues for the items before the restock commits, so it gets them ahead of the worker.
	$admin->begin_work;
	restock($admin, @held);
	$idle->begin_work;
	send_query($idle, 'SELECT stock.lock_item(sku) FROM unnest(' . $idle->quote(\@held) . '::text[]) sku');
	wait_until_blocked($dbh, $idle, $admin);
	restock($admin, qw(jammed meanwhile));
	$admin->commit;
	sqlstate_of_sent($idle);

	my $is_filled = 'SELECT backordered = 0 FROM stock.levels WHERE sku = ?';
	ok(wait_for_query($dbh, $is_filled, 'meanwhile'), 'another level of that commit is settled');
	restock($dbh, 'later');
	ok(wait_for_query($dbh, $is_filled, 'later'), 'so is one that comes later');
	worker_expires($dbh, 'and orders expire');
	is(value($dbh, q{SELECT count(*) FROM stock.backorders WHERE sku ~ 'held|jammed'}), 2 * (@held + 1), 'those still wait');

	$idle->commit;
	$dbh->do('ALTER TABLE stock.movement DROP CONSTRAINT jam');
	my $news = news_of(@held, qw(jammed later meanwhile));
	is_deeply(events($dbh, scalar @$news), $news, 'the rest follow when they can');
};

subtest 'many levels that fail' => sub {
	$dbh->do(<<'SQL');
SELECT stock.create_item(kind || n, 0, shop => 'jams')
FROM (VALUES ('stuck', 200), ('sound', 5)) kinds (kind, levels), generate_series(1, levels) n;
SELECT stock.set_policy(sku, backorder_limit => 1, shop => shop) FROM stock.levels WHERE shop = 'jams';
SELECT stock.place_order(sku, sku, shop => shop) FROM stock.levels WHERE shop = 'jams'
SQL
	$dbh->do(q{ALTER TABLE stock.movement ADD CONSTRAINT jam CHECK (kind <> 'fill' OR sku !~ 'stuck')});

	# They have been failing for a minute when the sound ones are restocked.
	my $restock = q{SELECT stock.increment(sku, 1, shop => shop) FROM stock.levels WHERE shop = 'jams' AND sku ~};
	$dbh->do("$restock 'stuck'; UPDATE stock.unsettled SET at = at - interval '1 minute'");
	$dbh->do("$restock 'sound'");
	wait_for_worker_visit($dbh) for 1, 2;
	my $waiting = q{SELECT count(*) FILTER (WHERE sku ~ 'sound'), count(*) FROM stock.backorders WHERE shop = 'jams'};
	is(value($dbh, $waiting), '0|200', 'hold up no sound one');

	$dbh->do('ALTER TABLE stock.movement DROP CONSTRAINT jam');
	ok(wait_for_query($dbh, q{SELECT count(*) = 0 FROM stock.backorders WHERE shop = 'jams'}), 'and follow when they can');
};

ends_clean($node);

subtest 'kill -9' => sub {
	my $shop = create_database($node, 'shop');
	subscribe($shop);
	sell_out($shop, qw(cap mug));
	create_items($shop, 5, qw(low out));
	call($shop, 'set_policy', $_, { low_stock => 2 }) for qw(low out);

	$dbh->do('ALTER DATABASE shop ALLOW_CONNECTIONS false');
	wait_for_query($dbh, q{SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = 'shop' AND backend_type = 'stock worker'});
	restock($shop, 'cap');
	call($shop, 'decrement', @$_) for [ low => 3 ], [ out => 5 ];
	is_deeply(events($shop, 0), [], 'the worker is kept out');
	crash_postmaster($node);
	$dbh = connect_to($node);
	$dbh->do('ALTER DATABASE shop ALLOW_CONNECTIONS true');
	$shop = connect_to($node, dbname => 'shop');
	is_deeply(events($shop, 5), [ @{ news_of('cap') }, 'low|low_stock', 'out|out_of_stock' ], 'between a commit and the visit');

	$shop->do(<<'SQL');
CREATE TABLE stalling AS SELECT;
CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN PERFORM pg_sleep(60) FROM public.stalling; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON stock.event INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()
SQL
	restock($shop, 'mug');
	my $worker = wait_for_query($dbh, q{SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
	$shop->do('DELETE FROM stalling');
	crash_process($node, "pid = $worker");
	$shop = connect_to($node, dbname => 'shop');
	is_deeply(events($shop, 3), news_of('mug'), 'of the worker, before its commit');
	wait_for_worker_visit($shop);
	is_deeply(events($shop, 0), [], 'nothing is reported again');
	audit_is_empty($node, undef, 'shop');
};

subtest 'without preloading' => sub {
	$node->append_conf('postgresql.conf', q{shared_preload_libraries = ''});
	$node->restart;
	$dbh = connect_to($node);
	my @skus = map { "plain $_" } 'a' .. 't';
	sell_out($dbh, @skus);
	restock($dbh, @skus);
	is_deeply(events($dbh, 0), [], 'nothing happens by itself');

	my $news = news_of(@skus);
	my @done = in_rounds $node, 8, 1, sub { value($_[0], 'SELECT stock.settle()') };
	is(sum(@done), scalar @$news, 'eight calls of settle() share the work');
	is_deeply(events($dbh, 0), $news, 'and do each thing once');
	is(value($dbh, 'SELECT stock.settle()'), 0, 'after which there is none');
	ends_clean($node);
};

done_testing;
