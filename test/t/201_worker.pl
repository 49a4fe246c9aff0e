# What the background worker cancels, what it leaves alone, and what cannot stop it.
use strict;
use warnings;

use StockFaults;
use StockTest;
use Test::More;

my $node   = start_node('worker');
my $dbh    = connect_to($node);
my $holder = connect_to($node, AutoCommit => 0);

# Places PREFIX-1 to PREFIX-100, which fall due in that order as soon as expiry is on again.
sub place_while_paused
{
	my ($prefix) = @_;
	set_expiry($dbh, 'off');
	answer($dbh, 'create_item(?, 100)', $prefix);
	answer($dbh, q{place_order(?, ?, ttl => '1 ms')}, "$prefix-$_", $prefix) for 1 .. 100;
	return;
}

sub wait_for_level
{
	my ($sku, $level) = @_;
	return wait_until("$sku to stand at $level", sub { level($dbh, $sku) eq $level });
}

subtest 'a pending order expires' => sub {
	answer($dbh, q{create_item('last', 1)});
	answer($dbh, q{subscribe('mailer', '{cancelled}')});
	answer($dbh, q{place_order('unpaid', 'last', ttl => '500 ms')});
	wait_for_status($dbh, 'unpaid', 'cancelled: expired');
	ok(value($dbh, 'SELECT cancelled_at >= expires_at FROM stock.orders'), 'not before its deadline');
	is(answer($dbh, q{place_order('next', 'last')}), 'ok', 'its unit sells again');
	is_deeply(
		rows($dbh, q{SELECT kind, order_key, detail->>'reason' FROM stock.take_events('mailer')}),
		['cancelled|unpaid|expired'],
		'the subscriber hears why');
	ok(wait_for_query($dbh, q{SELECT calls = 1 FROM stock.stats WHERE function = 'expiry' AND outcome = 'expired'}),
		'stats counts it');
	answer($dbh, q{unsubscribe('mailer')});

	answer($dbh, q{create_item('last', 1, 'other')});
	answer($dbh, q{place_order('elsewhere', 'last', ttl => '1 ms', shop => 'other')});
	ok(wait_for_status($dbh, 'elsewhere', 'cancelled: expired'), 'in every shop');
};

subtest 'a paying order expires only on request' => sub {
	answer($dbh, q{create_item('tee', 10)});

	# In one transaction, so that the worker never sees them pending.
	$dbh->begin_work;
	answer($dbh, q{place_order(?, 'tee', ttl => '2 s')}, $_) for qw(paying paid extended within timeout);
	answer($dbh, q{begin_payment('paying')});
	answer($dbh, q{confirm_payment('paid', 'pay-1')});
	answer($dbh, q{extend_order('extended', '1 h')});
	answer($dbh, q{begin_payment('within', pay_within => '10 ms')});
	$dbh->do(q{SET LOCAL stock.payment_timeout = '1s'});
	answer($dbh, q{begin_payment('timeout')});
	answer($dbh, q{place_order('control', 'tee', ttl => '2 s')});
	$dbh->commit;

	wait_for_status($dbh, 'control', 'cancelled: expired');
	wait_for_worker_visit($dbh);
	is(status_of($dbh, 'paying'),   'paying',                     'not at its old deadline');
	is(status_of($dbh, 'within'),   'cancelled: payment_timeout', 'with pay_within');
	is(status_of($dbh, 'timeout'),  'cancelled: payment_timeout', 'with stock.payment_timeout');
	is(status_of($dbh, 'paid'),     'paid',                       'a paid order never does');
	is(status_of($dbh, 'extended'), 'pending',                    'an extended one waits');
	is(level($dbh, 'tee'), '7|2|1', 'only the cancelled orders gave units back');
};

subtest 'a locked order does not stall the rest' => sub {
	place_while_paused('row');
	$holder->do(q{SELECT FROM stock.order_record WHERE order_key = 'row-1' FOR UPDATE});
	set_expiry($dbh, 'on');
	wait_for_level('row', '99|1|0');
	is(status_of($dbh, 'row-1'), 'pending', 'the oldest is skipped and the other 99 are cancelled');
	$holder->rollback;
	ok(wait_for_level('row', '100|0|0'), 'it follows once it is free');
};

subtest 'a locked item does not stall the rest' => sub {
	set_expiry($dbh, 'off');
	answer($dbh, q{create_item('busy', 3000)});
	$dbh->do(q{SELECT stock.place_order('busy-' || n, 'busy', ttl => '1 ms') FROM generate_series(1, 3000) n});
	answer($holder, q{lock_item('busy')});
	set_expiry($dbh, 'on');
	worker_expires($dbh, 'an order that falls due behind 3,000 blocked ones is cancelled');
	is(level($dbh, 'busy'), '0|3000|0', 'the locked item has not changed');
	ok(health_row($dbh, 'expiry_failures')->{ok}, 'a lock is not a failure');
	$holder->rollback;
	ok(wait_for_level('busy', '3000|0|0'), 'its orders follow once it is free');
};

subtest 'an order whose cancel fails does not stall the rest' => sub {
	place_while_paused('bad');
	$dbh->do(
		q{ALTER TABLE stock.order_record ADD CONSTRAINT jammed
		  CHECK (status <> 'cancelled' OR order_key NOT IN ('bad-1', 'bad-50'))});
	set_expiry($dbh, 'on');
	wait_for_level('bad', '98|2|0');
	is_deeply(
		rows($dbh, q{SELECT order_key FROM stock.orders WHERE order_key ^@ 'bad' AND status = 'pending' ORDER BY 1}),
		[qw(bad-1 bad-50)], 'the other 98 are cancelled');
	ok($node->wait_for_log(qr/jammed/), 'the log has the error');
	worker_expires($dbh, 'the worker goes on');
	audit_is_empty($node, 'a failed cancel leaves nothing behind');
	$dbh->do('ALTER TABLE stock.order_record DROP CONSTRAINT jammed');
	ok(wait_for_level('bad', '100|0|0'), 'the two follow once the cause is gone');
};

subtest 'deferred constraints and triggers' => sub {
	place_while_paused('deferred');
	$dbh->do(
		q{CREATE TABLE seen (order_key text);
		  CREATE FUNCTION see() RETURNS trigger LANGUAGE plpgsql AS $$
		  BEGIN
		      IF NEW.order_key = 'deferred-7' THEN RAISE 'not this one'; END IF;
		      INSERT INTO public.seen VALUES (NEW.order_key);
		      RETURN NULL;
		  END $$;
		  CREATE CONSTRAINT TRIGGER see AFTER UPDATE ON stock.order_record INITIALLY DEFERRED
		      FOR EACH ROW EXECUTE FUNCTION see();
		  ALTER TABLE stock.movement ADD CONSTRAINT known FOREIGN KEY (pool_id) REFERENCES stock.item INITIALLY DEFERRED});
	set_expiry($dbh, 'on');
	wait_for_level('deferred', '99|1|0');
	is(value($dbh, 'SELECT count(*) FROM seen'), 99,        'they fire for each cancel');
	is(status_of($dbh, 'deferred-7'),            'pending', 'and one that fails holds up only its own order');
	$dbh->do('DROP FUNCTION see CASCADE; ALTER TABLE stock.movement DROP CONSTRAINT known');
	ok(wait_for_level('deferred', '100|0|0'), 'which follows once the cause is gone');
};

subtest 'a trigger that hangs' => sub {
	$dbh->do(
		q{CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3600); RETURN NULL; END';
		  CREATE TRIGGER hang AFTER UPDATE ON stock.order_record
		      FOR EACH ROW WHEN (NEW.order_key = 'hung') EXECUTE FUNCTION hang()});
	answer($dbh, q{place_order('hung', 'tee', ttl => '1 ms')});
	wait_until('the failure', sub { !health_row($dbh, 'expiry_failures')->{ok} });
	like(health_row($dbh, 'expiry_failures')->{detail}, qr/'hung'.*timeout/, 'is a failure of its order');
	worker_expires($dbh, 'and the worker goes on');
	$dbh->do('DROP FUNCTION hang CASCADE');
	is(value($dbh, 'SELECT count(*) FROM stock.cancel_order(?) WHERE ok', 'hung'), 1, 'the order is not left locked');
};

subtest 'stock.expiry' => sub {
	$dbh->do('ALTER DATABASE postgres RESET stock.expiry');
	my $other = create_database($node, 'other');
	set_for_server($dbh, 'stock.expiry', 'off');
	wait_for_worker_visit($dbh);
	set_expiry($other, 'on');
	answer($dbh, q{place_order(?, 'tee', ttl => '1 ms')}, 'paused');
	worker_expires($other, 'on for one database overrides off for the server') for 1 .. 2;
	is(status_of($dbh, 'paused'), 'pending', 'off for the server pauses the others');
	set_for_server($dbh, 'stock.expiry', 'on');
	ok(wait_for_status($dbh, 'paused', 'cancelled: expired'), 'a reload resumes expiry');

	place_while_paused('held');
	worker_expires($other, 'off for one database leaves the others served') for 1 .. 2;
	is(level($dbh, 'held'),                           '0|100|0', 'and pauses that one');
	is(value($dbh, 'SELECT stock.expire_orders(10)'), 10,        'expire_orders works meanwhile');
	$dbh->do('ALTER DATABASE postgres RESET stock.expiry');
	ok(wait_for_level('held', '100|0|0'), 'RESET resumes expiry');
};

subtest 'the launcher comes back' => sub {
	my $launcher = q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'stock launcher'};
	my $pid      = wait_for_query($dbh, $launcher);
	$dbh->do('SELECT pg_cancel_backend(?)', undef, $pid);
	worker_expires($dbh, 'after pg_cancel_backend');
	$pid = wait_for_query($dbh, $launcher);
	$dbh->do('SELECT pg_terminate_backend(?)', undef, $pid);
	wait_for_query($dbh, "$launcher AND pid <> ?", $pid);
	worker_expires($dbh, 'after pg_terminate_backend');
};

audit_is_empty($node);
done_testing;
