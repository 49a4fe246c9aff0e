# A call that needs a sale's quota, or an item's allowance for backorders, while its transaction
# holds the item.  It polls rather than waits, which an isolation spec cannot follow.

use strict;
use warnings;

use StockFaults;
use StockTest;
use Test::More;

my $node = start_node('polled_cycles');
my $dbh  = connect_to($node);
my ($ann, $bob) = map { connect_to($node, AutoCommit => 0) } 1, 2;

# Items NAME-A and NAME-B in the sale NAME, which has the order NAME-old of 2 NAME-B.
# All three have a single bucket, as they do when they have been idle.
sub quiet_sale
{
	my ($name, $quota) = @_;
	answer($dbh, 'create_item(?, 100)', "$name-$_") for qw(A B);
	answer($dbh, 'set_sale(?, ?, ?, exclusive => false)', $name, [ "$name-A", "$name-B" ], $quota);
	answer($dbh, 'place_order(?, ?, 2, sale_key => ?)', "$name-old", "$name-B", $name);
	$dbh->do(q{UPDATE stock.bucket SET changed_at = now() - interval '1 hour'});
	wait_for_query($dbh, 'SELECT count(*) = 0 FROM stock.bucket WHERE slot = 1');
	return;
}

sub wait_until_polling
{
	my ($waiter) = @_;
	return wait_for_query($dbh, q{SELECT wait_event = 'Extension' FROM pg_stat_activity WHERE pid = ?},
		$waiter->{pg_pid});
}

sub sold { return value($dbh, 'SELECT sold FROM stock.sales WHERE sale_key = ?', @_) }    ## no critic (RequireArgUnpacking)

# Ann holds the quota and waits for B, which Bob holds.
sub ann_waits_for_bob
{
	my ($name) = @_;
	answer($bob, 'decrement(?)', "$name-B");
	answer($ann, 'place_order(?, ?, sale_key => ?)', "$name-ann", "$name-A", $name);
	send_call($ann, "decrement('$name-B')");
	wait_until_blocked($dbh, $ann, $bob);
	return;
}

subtest 'without a cycle, it waits for the quota' => sub {
	quiet_sale('wait', 10);
	answer($ann, q{place_order('wait-ann', 'wait-A', sale_key => 'wait')});
	answer($bob, q{decrement('wait-B')});
	$bob->do(q{SAVEPOINT s; SET LOCAL lock_timeout = '50ms'});
	is(sqlstate_of($bob, q{SELECT stock.place_order('wait-bob', 'wait-B', sale_key => 'wait')}),
		'55P03', 'up to lock_timeout');
	$bob->do('ROLLBACK TO s');
	send_call($bob, q{place_order('wait-bob', 'wait-B', sale_key => 'wait')});
	wait_until_polling($bob);
	$ann->commit;
	is(answer_of_sent($bob), 'ok', 'and gets it');
	$bob->commit;
};

subtest 'an order that would close the cycle is contended' => sub {
	quiet_sale('second', 10);
	ann_waits_for_bob('second');
	send_call($bob, q{place_order('second-bob', 'second-B', sale_key => 'second')});
	is(answer_of_sent($bob), 'insufficient true', 'Bob gives way');
	$bob->commit;
	is(answer_of_sent($ann), 'ok', 'Ann goes on');
	$ann->commit;
};

subtest 'so is one whose wait another call turns into a cycle' => sub {
	quiet_sale('first', 10);
	answer($bob, q{decrement('first-B')});
	answer($ann, q{place_order('first-ann', 'first-A', sale_key => 'first')});
	send_call($bob, q{place_order('first-bob', 'first-B', sale_key => 'first')});
	wait_until_polling($bob);
	send_call($ann, q{confirm_payment('first-old', 'pay')});
	is(answer_of_sent($bob), 'insufficient true', 'Bob gives way');
	$bob->commit;
	is(answer_of_sent($ann), 'ok', 'Ann, who could not, goes on');
	$ann->commit;
};

subtest 'a cancel gives its units back without waiting' => sub {
	quiet_sale('spare', 3);
	ann_waits_for_bob('spare');
	is(answer($bob, q{cancel_order('spare-old')}), 'ok', 'Bob cancels');
	$bob->commit;
	is(answer_of_sent($ann), 'ok', 'Ann goes on');
	$ann->commit;
	is(sold('spare'), 1, 'the quota counts both');
	audit_is_empty($node);
	is(answer($dbh, q{place_order(?, 'spare-A', ?, sale_key => 'spare')}, "spare-$_->[0]", $_->[0]),
		$_->[1], "an order of $_->[0] is $_->[1]")
	  for [ 3, 'sale_sold_out' ], [ 2, 'ok' ], [ 1, 'sale_sold_out' ];
};

subtest 'a quota that is lowered meanwhile meets those units' => sub {
	quiet_sale('lower', 10);
	answer($ann, q{place_order('lower-ann', 'lower-A', 5, sale_key => 'lower')});
	answer($bob, q{decrement('lower-B')});
	answer($bob, q{cancel_order('lower-old')});
	$ann->commit;
	send_call($ann, q{set_sale('lower', quantity => 4)});
	wait_until_blocked($dbh, $ann, $bob);
	$bob->commit;
	is(answer_of_sent($ann), 'ok', 'set_sale waits for the cancel');
	$ann->commit;
	is(answer($dbh, q{place_order('lower-late', 'lower-A', sale_key => 'lower')}), 'sale_sold_out', 'nothing more sells');
	is(sold('lower'), 5, 'and the count is right');
};

subtest 'a buyer who waits for all of a quota keeps nobody from a spare' => sub {
	my $gatherer = connect_to($node);
	quiet_sale('gate', 10);
	answer($dbh, q{place_order('gate-older', 'gate-B', sale_key => 'gate')});
	answer($ann, q{place_order('gate-ann', 'gate-A', 7, sale_key => 'gate')});
	send_query($gatherer, q{SELECT stock.place_order('gate-many', 'gate-B', 5, sale_key => 'gate')});
	wait_until_blocked($dbh, $gatherer, $ann);
	for my $order (qw(gate-older gate-old))
	{
		answer($bob, q{decrement('gate-B')});
		is(answer($bob, 'cancel_order(?)', $order), 'ok', "$order is cancelled");
		$bob->commit;
	}
	is(answer($dbh, q{place_order('gate-new', 'gate-B', sale_key => 'gate')}), 'ok', 'and its units sell');
	$ann->commit;
	sqlstate_of_sent($gatherer);
};

subtest 'buyers who wait for a locked item leave the quota to its holder' => sub {
	quiet_sale('locked', 10);
	answer($ann, q{lock_item('locked-A')});
	send_call($bob, q{place_order('locked-bob', 'locked-A', sale_key => 'locked')});
	wait_until_blocked($dbh, $bob, $ann);
	is(answer($ann, q{place_order('locked-ann', 'locked-A', sale_key => 'locked')}), 'ok', 'Ann orders');
	$ann->commit;
	is(answer_of_sent($bob), 'ok', 'and then Bob');
	$bob->commit;
};

sub level_of
{
	my ($sku) = @_;
	return value($dbh, q{SELECT concat_ws(' ', available, reserved, backordered) FROM stock.levels WHERE sku = ?}, $sku);
}

subtest 'a cancel gives way to a call that waits for the item while it holds the allowance' => sub {
	answer($dbh, $_)
	  for q{create_item('credit', 0)}, q{set_policy('credit', backorder_limit => 5)}, q{place_order('credit-old', 'credit', 2)};
	wait_for_query($dbh, 'SELECT count(*) = 0 FROM stock.unsettled');
	answer($ann, q{place_order('credit-ann', 'credit')});
	answer($bob, q{increment('credit', 1)});
	send_call($bob, q{cancel_order('credit-old')});
	wait_until_polling($bob);
	send_call($ann, q{increment('credit', 1)});
	is(answer_of_sent($bob), 'ok', 'Bob cancels');

	# This keeps the worker from redeeming the credit.
	my $keeper = connect_to($node, AutoCommit => 0);
	$keeper->do('SELECT FROM stock.policy FOR UPDATE');
	$bob->commit;
	is(answer_of_sent($ann), 'ok', 'Ann goes on');
	$ann->commit;
	is(value($dbh, 'SELECT count(*) FROM stock.bucket WHERE slot >= 512 AND reserved = -2 AND counter_id >> 62 = 1'),
		1, 'a credit stands for the cancel');
	is(level_of('credit'), '1 0 1', 'the view counts it');
	is(value($dbh, q{SELECT stock.available('credit')}), 1, 'and so do calls');
	audit_is_empty($node);
	is(answer($dbh, q{place_order(?, 'credit', ?)}, "credit-$_->[0]", $_->[0]), $_->[1], "an order of $_->[0] is $_->[1]")
	  for [ 7, 'insufficient' ], [ 6, 'ok' ], [ 1, 'insufficient' ];
	$keeper->commit;
};

subtest 'a first call that holds the last unit lets go of it, and starts over' => sub {
	my $idler = connect_to($node, AutoCommit => 0);
	answer($dbh, $_)
	  for q{set_location('far', 1)}, q{create_item('over', 1)}, q{set_policy('over', backorder_limit => 5, location => 'far')};
	wait_for_query($dbh, 'SELECT count(*) = 0 FROM stock.unsettled');

	# Bob finds the allowance free, and Ann takes it while he waits for the unit.
	answer($idler, q{decrement('over', location => 'default')});
	send_call($bob, q{place_order('over-bob', 'over', 3)});
	wait_until_blocked($dbh, $bob, $idler);
	answer($ann, q{place_order('over-ann', 'over', locations => '{far}')});
	$idler->rollback;
	wait_until_polling($bob);
	is(answer($ann, q{increment('over', 1, location => 'default')}), 'ok', 'Ann restocks');
	$ann->commit;
	is(answer_of_sent($bob), 'ok', 'Bob is not refused');
	$bob->commit;
	is(level_of('over'), '0 2 2', 'and has her unit too');
};

sub batch_outcomes
{
	my ($db, $sku, @quantities) = @_;
	return value(
		$db, q{SELECT string_agg(concat_ws(' ', outcome, detail->'contended'), ', ') FROM stock.place_batch((
			SELECT jsonb_agg(jsonb_build_object('order_key', $1 || n, 'lines',
					jsonb_build_array(jsonb_build_object('sku', $1::text, 'quantity', quantity))))
			FROM unnest($2::int[]) WITH ORDINALITY AS o (quantity, n)))}, $sku, \@quantities);
}

# The second call has to wait for the first, and so splits the counter that they use.
sub split_by
{
	my ($first, $then) = @_;
	wait_for_query($dbh, 'SELECT count(*) = 0 FROM stock.unsettled');
	answer($ann, $first);
	send_call($bob, $then);
	wait_until_blocked($dbh, $bob, $ann);
	$ann->commit;
	answer_of_sent($bob);
	$bob->commit;
	return;
}

# Ann holds a part of an allowance of 6, which then grows by 5 without being resized.  Bob holds the item.
sub outgrown_allowance
{
	my ($sku) = @_;
	answer($dbh, $_, $sku) for 'create_item(?, 0)', 'set_policy(?, backorder_limit => 6, sell_incoming => true)';
	split_by(map { "place_order('$sku-$_', '$sku')" } 1, 2);
	answer($ann, 'place_order(?, ?)', "$sku-ann", $sku);
	answer($dbh, 'expect_inbound(?, ?)', $sku, qq{[{"sku": "$sku", "quantity": 5}]});
	answer($bob, 'increment(?, 1)', $sku);
	return;
}

subtest 'a call that polls for a whole allowance makes nobody else fail' => sub {
	outgrown_allowance('whole');
	send_call($bob, q{place_order('whole-bob', 'whole', 7)});
	wait_until_polling($bob);
	send_call($ann, q{increment('whole', 1)});
	is(answer_of_sent($bob), 'insufficient true', 'Bob gives way');
	$bob->commit;
	is(answer_of_sent($ann), 'ok', 'Ann goes on');
	$ann->commit;
};

subtest 'a batch makes do with the part of an allowance that it can reach' => sub {
	outgrown_allowance('part');
	send_call($ann, q{increment('part', 1)});
	wait_until_blocked($dbh, $ann, $bob);
	$bob->do(q{SET LOCAL statement_timeout = '1min'});
	like(batch_outcomes($bob, 'part', (1) x 6), qr/^(ok, )+(insufficient true(, |$))+$/, 'the rest is contended');
	$bob->commit;
	is(answer_of_sent($ann), 'ok', 'Ann goes on');
	$ann->commit;
};

subtest 'a batch does not backorder units that are in stock but out of its reach' => sub {
	answer($dbh, $_) for q{create_item('reach', 8)}, q{set_policy('reach', backorder_limit => 10)};
	split_by(q{decrement('reach')}, q{decrement('reach')});
	answer($_, q{decrement('reach')}) for $ann, $bob;
	send_call($ann, q{decrement('reach', 3)});
	wait_until_polling($ann);
	$bob->do(q{SET LOCAL statement_timeout = '1min'});
	is(batch_outcomes($bob, 'reach', 2, 2, 2), 'ok, insufficient true, insufficient true', 'those orders are contended');
	$bob->rollback;
	is(answer_of_sent($ann), 'ok', 'Ann goes on');
	$ann->commit;
};

subtest 'a revival that gives way says so' => sub {
	my $revive = q{confirm_payment('revived-old', 'pay', revive => true)};
	answer($dbh, $_)
	  for q{create_item('revived', 0)}, q{set_policy('revived', backorder_limit => 5)},
	  q{place_order('revived-old', 'revived', ttl => '1 ms')};
	wait_for_query($dbh, q{SELECT status = 'cancelled' FROM stock.orders WHERE order_key = 'revived-old'});
	wait_for_query($dbh, 'SELECT count(*) = 0 FROM stock.unsettled');
	answer($ann, q{place_order('revived-ann', 'revived')});
	answer($bob, "$_('revived', 1)") for qw(increment decrement);
	send_call($ann, q{increment('revived', 1)});
	wait_until_blocked($dbh, $ann, $bob);
	send_call($bob, $revive);
	is(answer_of_sent($bob), 'late_payment true', 'Bob hears that it is contended');
	$bob->commit;
	is(answer_of_sent($ann), 'ok', 'Ann goes on');
	$ann->commit;
	is(answer($dbh, $revive), 'ok', 'and a repeat revives the order');
};

subtest 'a batch waits for no more of an allowance than its orders for that location need' => sub {
	my $keeper = connect_to($node, AutoCommit => 0);
	answer($dbh, $_)
	  for q{create_item('apart', 0)}, q{set_policy('apart', backorder_limit => 200)},
	  q{increment('apart', 1000, location => 'far')};
	split_by(map { "place_order('apart-$_', 'apart', locations => '{default}')" } 1, 2);
	answer($keeper, q{extend_order(?, '1 day')}, "apart-$_") for 1, 2;
	answer($dbh, q{increment('apart', 1, location => 'default')});
	answer($ann, q{place_order('apart-ann', 'apart', locations => '{default}')});
	$bob->do(q{SET LOCAL lock_timeout = '10s'});
	is( value(
			$bob, q{SELECT string_agg(outcome, ' ') FROM stock.place_batch('[
				{"order_key": "apart-near", "lines": [{"sku": "apart", "quantity": 1}], "locations": ["default"]},
				{"order_key": "apart-far", "lines": [{"sku": "apart", "quantity": 300}], "locations": ["far"]}]')}),
		'ok ok', 'it passes an idle buyer');
	$_->commit for $ann, $bob, $keeper;
};

audit_is_empty($node);
done_testing;
