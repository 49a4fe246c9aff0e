# Orders that are locked or cannot be cancelled cost little, and hold up no others.
use strict;
use warnings;

use StockFaults;
use StockTest;
use Test::More;
use Time::HiRes qw(time);

# Nothing but the worker and the tests may use transaction ids.
my $node = start_node('backlog', conf => 'autovacuum = off');
my ($dbh, $holder) = map { connect_to($node) } 1 .. 2;

# Places PREFIX-1 to PREFIX-COUNT, each for one unit of the SKU that the expression gives for its n.
sub place_due
{
	my ($prefix, $count, $sku) = @_;
	my $placed = value(
		$dbh, qq{SELECT count(*) FROM generate_series(1, ?::int) n,
		         stock.place_order(? || '-' || n, $sku, ttl => '1 ms') WHERE ok}, $count, $prefix);
	return $placed == $count || die "only $placed orders were placed\n";
}

sub pending
{
	my ($prefix) = @_;
	return value($dbh, q{SELECT count(*) FROM stock.orders WHERE order_key ^@ ? AND status = 'pending'}, "$prefix-");
}

sub all_expire
{
	my ($prefix, $name) = @_;
	return ok(wait_until("the orders $prefix to expire", sub { !pending($prefix) }), $name);
}

sub next_xid { return value($dbh, 'SELECT pg_snapshot_xmax(pg_current_snapshot())') }
sub wal      { return value($dbh, q{SELECT pg_current_wal_insert_lsn() - '0/0'}) }

sub orders_read
{
	return value($dbh, q{SELECT idx_tup_read FROM pg_stat_user_indexes WHERE indexrelname = 'order_due_idx'});
}

# Runs code that makes the worker look at the orders, and checks that this writes nothing.
sub costs_nothing
{
	my ($name, $code) = @_;
	my ($xid,  $wal)  = (next_xid(), wal());
	$code->();
	is(next_xid() - $xid, 0, "$name: no transaction id");

	# The server logs the running transactions now and then.
	cmp_ok(wal() - $wal, '<', 20_000, "$name: no WAL to speak of");
	return;
}

sub several_visits
{
	wait_for_worker_visit($dbh) for 1 .. 3;
	return;
}

sub uses_few_xids
{
	my ($name) = @_;
	my ($xid, $start) = (next_xid(), time);
	several_visits();

	# The first 24 failures may come at once.
	return cmp_ok(next_xid() - $xid, '<=', 26 + 5 * (time - $start), $name);
}

sub forbid_cancelling
{
	my ($prefix) = @_;
	return $dbh->do(
		qq{ALTER TABLE stock.order_record ADD CONSTRAINT jammed CHECK (status <> 'cancelled' OR NOT order_key ^@ '$prefix')}
	);
}

answer($dbh, 'create_item(?, 100000)', $_) for qw(X Y), map { "item-$_" } 0 .. 49;

subtest 'an idle transaction holds an item' => sub {
	my $blocked = 20_000;
	set_expiry($dbh, 'off');
	place_due('blocked', $blocked, q{'X'});
	place_due('behind',  100,      q{'Y'});
	$holder->do(q{BEGIN; SELECT stock.lock_item('X')});
	set_expiry($dbh, 'on');
	all_expire('behind', 'the orders behind its own expire');

	several_visits();
	costs_nothing('the worker',    \&several_visits);
	costs_nothing('expire_orders', sub { is(value($dbh, 'SELECT stock.expire_orders()'), 0, 'expire_orders skips them') });

	# A round reads them at most once a second, and each order here gets a visit of its own.
	$dbh->disconnect;
	$dbh = connect_to($node);
	several_visits();
	my ($read, $start) = (orders_read(), time);
	for my $n (1 .. 15)
	{
		answer($dbh, q{place_order(?, 'Y', ttl => '1 ms')}, "new-$n");
		wait_for_status($dbh, "new-$n", 'cancelled: expired');
	}
	cmp_ok(orders_read() - $read, '<', $blocked * (2 + time - $start), 'visits do not read them again');

	my $late = connect_to($node);
	$late->do(q{BEGIN; SELECT stock.place_order('late', 'Y', ttl => '1 ms')});
	several_visits();
	$late->do('COMMIT');
	wait_for_worker_visit($dbh);
	is(status_of($dbh, 'late'), 'cancelled: expired', 'an order that commits after its deadline expires at the next visit');

	answer($dbh, q{place_order('edited', 'Y')});
	$dbh->do(q{UPDATE stock.order_record SET expires_at = now() - interval '1 day' WHERE order_key = 'edited'});
	ok(wait_for_status($dbh, 'edited', 'cancelled: expired'), 'one that no call has told of is found too');

	is(pending('blocked'), $blocked, 'the blocked ones are all there');
	$holder->do('ROLLBACK');
	all_expire('blocked', 'and expire once the item is free');
};

subtest 'orders that share a deadline' => sub {
	set_expiry($dbh, 'off');
	place_due('tied', 12_000, q{CASE WHEN n % 10 = 0 THEN 'Y' ELSE 'X' END});
	$dbh->do(q{UPDATE stock.order_record SET expires_at = now() WHERE status = 'pending'});
	$holder->do(q{BEGIN; SELECT stock.lock_item('X')});
	is(value($dbh, 'SELECT stock.expire_orders(2000)'), 1200, 'one call finds the free ones among the blocked');
	$holder->do('ROLLBACK');
	set_expiry($dbh, 'on');
	all_expire('tied', 'the worker gets through the rest');
};

subtest 'cancels fail for an item' => sub {
	set_expiry($dbh, 'off');
	place_due('bad',  20_000, q{'X'});
	place_due('good', 20,     q{'X'});
	forbid_cancelling('bad');
	set_expiry($dbh, 'on');
	uses_few_xids('from the start, failures use few transaction ids');
	all_expire('good', 'healthy orders of that item behind them expire');
	uses_few_xids('and so they do later');

	place_due('later', 20, q{CASE WHEN n % 2 = 0 THEN 'Y' ELSE 'X' END});
	all_expire('later', 'orders that fall due later expire');
	like(health_row($dbh, 'expiry_failures')->{detail}, qr/'bad-\d+'.*jammed/, 'health names one that fails');

	$dbh->do('ALTER TABLE stock.order_record DROP CONSTRAINT jammed');
	all_expire('bad', 'all follow once the cause is gone');
};

subtest 'cancels fail for many items' => sub {
	forbid_cancelling('wide');
	place_due('wide', 5000, q{'item-' || n % 50});
	uses_few_xids('failures use few transaction ids');
	place_due('after', 50, q{'item-' || n % 50});
	all_expire('after', 'healthy orders of the same items expire');
	$dbh->do('ALTER TABLE stock.order_record DROP CONSTRAINT jammed');
	all_expire('wide', 'all follow once the cause is gone');
};

subtest 'damage' => sub {
	set_expiry($dbh, 'off');
	place_due('mingled', 2000, q{CASE WHEN n % 2 = 0 THEN 'Y' ELSE 'X' END});
	answer($dbh, q{place_order('garbled', 'Y', ttl => '1 ms')});
	place_due('last', 1, q{'Y'});
	$dbh->do(
		q{UPDATE stock.bucket SET depth = 99 WHERE counter_id = (SELECT id FROM stock.item WHERE sku = 'X');
		  UPDATE stock.order_record SET more_lines = 2 WHERE order_key = 'garbled'});
	set_expiry($dbh, 'on');
	all_expire('last', 'neither a damaged item nor a damaged order stops the worker');
	ok(wait_until('the sound orders', sub { pending('mingled') == 1000 }), 'orders that alternate with its own expire');

	$dbh->do(q{UPDATE stock.order_record SET more_lines = NULL WHERE order_key = 'garbled'});
	answer($dbh, q{repair('X')});
	all_expire('mingled', 'the others follow the repair');
	ok(wait_for_status($dbh, 'garbled', 'cancelled: expired'), 'and so does the damaged order');
	ok(wait_until('health', sub { health_row($dbh, 'expiry_failures')->{ok} }), 'no failure is left');
};

my $queued = q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'stock worker' AND wait_event_type = 'Lock'};

# Two clients hand the items to each other, so that they are never free, until the order has expired.
sub expires_between
{
	my ($key, @skus) = @_;
	my @clients = map { connect_to($node) } 1 .. 2;
	my $lock    = join '; ', 'BEGIN', map { "SELECT stock.lock_item('$_')" } @skus;

	set_expiry($dbh, 'off');
	answer($dbh, q{place_cart(?, ?, ttl => '1 ms')}, $key, '[' . join(',', map { qq({"sku": "$_", "quantity": 1}) } @skus) . ']');
	$clients[0]->do($lock);
	set_expiry($dbh, 'on');
	wait_until(
		"$key to expire",
		sub {
			# The next client comes when the worker is in the queue, or has been and gone.
			my $now = value($dbh, 'SELECT clock_timestamp()');
			wait_for_query($dbh, "SELECT ($queued) > 0 OR last_visit > ? FROM stock.worker_state()", $now);
			send_query($clients[1], $lock);
			wait_for_query($dbh, 'SELECT cardinality(pg_blocking_pids(?))', $clients[1]{pg_pid});
			$clients[0]->do('COMMIT');
			sqlstate_of_sent($clients[1]) eq '00000' or die "lock_item failed\n";
			@clients = reverse @clients;
			return status_of($dbh, $key) ne 'pending';
		});
	$clients[0]->do('COMMIT');
	return is(status_of($dbh, $key), 'cancelled: expired', "the worker gets its turn for @skus");
}

subtest 'items that are never free' => sub {
	expires_between('one', 'X');
	expires_between('two', 'X', 'Y');
};

subtest 'whole-item calls that were queueing first' => sub {
	my @clients = map { connect_to($node) } 1 .. 3;
	my $lock    = q{BEGIN; SELECT stock.lock_item('X')};

	# The worker's wait is short, so a slow machine may need several tries.
	my $went_first = sub {
		my $key = value($dbh, 'SELECT gen_random_uuid()');
		set_expiry($dbh, 'off');
		answer($dbh, q{place_order(?, 'X', ttl => '1 ms')}, $key);
		$holder->do($lock);
		for my $client (@clients)
		{
			send_query($client, "$lock; SELECT 1 / count(*) FROM stock.orders WHERE order_key = '$key' AND status = 'cancelled'; COMMIT");
			wait_for_query($dbh, 'SELECT cardinality(pg_blocking_pids(?))', $client->{pg_pid});
		}
		set_expiry($dbh, 'on');
		my $now = value($dbh, 'SELECT clock_timestamp()');
		wait_for_query($dbh, "SELECT ($queued) > 0 OR last_visit > ? FROM stock.worker_state()", $now);
		$holder->do('COMMIT');
		my @late = grep { sqlstate_of_sent($_) ne '00000' } @clients;
		$_->do('ROLLBACK') for @late;
		return !@late;
	};
	ok(wait_until('the worker to go first', $went_first), 'find the order cancelled');
};

subtest 'an idle holder is waited for once' => sub {
	my $waits = sub { scalar(() = PostgreSQL::Test::Utils::slurp_file($node->logfile) =~ /still waiting for/g) };
	set_expiry($dbh, 'off');
	place_due('patient', 50, q{'item-' || n % 50});
	$holder->do(q{BEGIN; SELECT stock.lock_item('item-' || n) FROM generate_series(0, 49) n});
	$dbh->do("ALTER DATABASE postgres SET $_") for 'log_lock_waits = on', q{deadlock_timeout = '20ms'};
	set_expiry($dbh, 'on');
	wait_until('the wait', $waits);
	several_visits();
	my $before = $waits->();
	several_visits();
	is($waits->(), $before, 'later visits do not wait');
	cmp_ok($before, '<', 10, 'nor is it waited for once for each item');
	$holder->do('ROLLBACK');
	all_expire('patient', 'its orders follow');
};

audit_is_empty($node);
done_testing;
