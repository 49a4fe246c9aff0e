# Calls that wait while an item begins or ceases to take backorders, or gets a second location.

use strict;
use warnings;

use JSON::PP;
use List::Util qw(pairmap);
use StockFaults;
use StockTest;
use Test::More;

my $node = start_node('changing_items');
my ($dbh, @callers) = map { connect_to($node) } 1 .. 3;
my ($ann, $bob, $dan) = map { connect_to($node, AutoCommit => 0) } 1 .. 3;
answer($dbh, q{set_location('far', 1)});

# Ann makes the item's first backorder, and brings units for it and one more, while two calls wait.
sub answers_after_first_backorder
{
	my ($sku, @calls) = @_;
	answer($dbh, 'create_item(?, 16)',                 $sku);
	answer($dbh, 'set_sale(?, ?, exclusive => false)', $sku, [$sku]);
	answer($ann, $_) for "set_policy('$sku', backorder_limit => 31)", "place_order('$sku', '$sku', 47)", "increment('$sku', 32)";
	for my $i (keys @calls)
	{
		send_call($callers[$i], $calls[$i]);
		wait_for_query($dbh, 'SELECT cardinality(pg_blocking_pids(?)) > 0', $callers[$i]{pg_pid});
	}
	$ann->commit;
	return join ' ', sort map { answer_of_sent($_) } @callers;
}

subtest 'calls heed the backorders that an item has got while they waited' => sub {
	is(answers_after_first_backorder('taken', (q{decrement('taken')}) x 2), 'insufficient ok', 'one unit is to be taken');
	is(answers_after_first_backorder("bought-$_", "place_order('x$_', 'bought-$_')", "place_order('y$_', 'bought-$_')"),
		'ok ok', 'and neither of two orders is contended')
	  for 1 .. 10;
};

# A call for a unit each of NAME-A and NAME-B waits for Ann's changes to A, and then for Bob, who has B.
sub wait_for_both
{
	my ($name, $call, @changes) = @_;
	answer($ann, $_, "$name-A") for @changes;
	send_call($callers[0], $call =~ s/LINES/'[{"sku": "$name-A", "quantity": 1}, {"sku": "$name-B", "quantity": 1}]'/r);
	wait_until_blocked($dbh, $callers[0], $ann);
	answer($bob, q{decrement(?, location => 'default')}, "$name-B");
	$ann->commit;
	wait_until_blocked($dbh, $callers[0], $bob);
	return;
}

my $ALLOW = q{set_policy(?, backorder_limit => 5, location => 'default')};
my $ORDER = q{place_order($1, $1, locations => '{default}')};

for my $case ([ backorders => $ALLOW ], [ location => q{increment(?, 5, location => 'far')} ])
{
	my ($name, $change) = @$case;
	subtest "a cart holds no later item while it starts over for new $name" => sub {
		answer($dbh, 'create_item(?, ?)', @$_) for [ "$name-A", 1 ], [ "$name-B", 5 ];
		wait_for_both($name, "place_cart('$name', LINES)", $change, $ORDER);
		answer($dan, 'place_order(?, ?)', "$name-dan-A", "$name-A");
		$bob->commit;
		wait_until_blocked($dbh, $callers[0], $dan);
		send_call($dan, "place_order('$name-dan-B', '$name-B')");
		is(answer_of_sent($dan), 'ok', 'Dan gets both');
		$dan->commit;
		is(answer_of_sent($callers[0]), 'ok', 'and so does the cart');
	};
}

subtest 'a unit that was claimed is not taken unheld once the backorders are gone' => sub {
	for my $sku (qw(gone-A gone-B))
	{
		answer($dbh, 'create_item(?, ?)', $sku, $sku eq 'gone-A' ? 1 : 5);
		answer($dbh, q{set_policy(?, low_stock => 1, location => 'far')}, $sku);
	}
	wait_for_both('gone', q{send_transfer('van', LINES, 'default', 'far')},
		$ALLOW, q{place_order($1, $1, 2)}, q{increment(?, 1, location => 'default')});
	$dbh->do('SELECT stock.settle()');
	answer($dbh, q{set_policy('gone-A', backorder_limit => 0, location => 'default')});
	$bob->commit;
	is(answer_of_sent($callers[0]), 'insufficient', 'the transfer is refused');
};

# The lines are a hash of quantities by SKU.
sub order_of
{
	my ($lines, %more) = @_;
	return { order_key => join(' ', %$lines), lines => [ pairmap { +{ sku => $a, quantity => $b } } %$lines ], %more };
}

sub send_batch
{
	my @orders = @_;
	return send_query($callers[0],
		    q{SELECT set_config('test.answer', string_agg(outcome, ' '), false) FROM stock.place_batch('}
		  . encode_json(\@orders) . q{')});
}

subtest 'a batch that starts over for an order that it had refused holds no later item' => sub {
	answer($dbh, 'create_item(?, ?)', @$_) for [ 'again-A', 0 ], [ 'again-B', 1 ];
	answer($ann, $ALLOW, 'again-B');
	send_batch(map { order_of({ "again-$_" => 1 }) } qw(A B));
	wait_until_blocked($dbh, $callers[0], $ann);
	answer($dbh, q{increment('again-A', 1)});
	answer($dan, q{place_order('again-dan', 'again-A')});
	$ann->commit;
	wait_until_blocked($dbh, $callers[0], $dan);
	send_call($dan, q{increment('again-B', 1)});
	is(answer_of_sent($dan), 'ok', 'Dan gets both items');
	$dan->commit;
	is(answer_of_sent($callers[0]), 'insufficient ok', 'and the batch goes on');
};

subtest 'a cart that an item has failed does not wait for the next' => sub {
	answer($dbh, 'create_item(?, 1)', "failed-$_") for qw(A B);
	answer($ann, q{decrement('failed-A')});
	send_call($callers[0], q{place_cart('failed', '[{"sku": "failed-A", "quantity": 1}, {"sku": "failed-B", "quantity": 1}]')});
	wait_until_blocked($dbh, $callers[0], $ann);
	answer($bob, q{lock_item('failed-B')});
	$ann->commit;
	is(answer_of_sent($callers[0]), 'insufficient', 'it is refused');
	$bob->commit;
};

subtest 'a batch that plans a refused order again takes no unit unheld, and keeps to its rates' => sub {
	answer($dbh, 'create_item(?, ?)', @$_) for [ 'plan-A', 1 ], [ 'plan-B', 1 ], [ 'plan-C', 1 ], [ 'plan-D', 5 ];
	answer($dbh, q{increment('plan-C', 1, location => 'far')});
	answer($dbh, q{set_sale('rate', '{plan-D}', buyer_rate => 0.001)});
	answer($dbh, q{place_order('rate-1', 'plan-D', sale_key => 'rate', buyer => 'bot')});
	answer($ann, q{set_sale('rate', quantity => 1000)});
	send_batch(
		order_of({ 'plan-D' => 1 }, sale_key => 'rate', buyer => 'bot'),
		order_of({ 'plan-A' => 1, 'plan-C' => 9 }),
		order_of({ 'plan-A' => 1 }),
		order_of({ 'plan-B' => 1 }));
	wait_until_blocked($dbh, $callers[0], $ann);
	answer($dbh, q{decrement('plan-A')});
	answer($bob, q{lock_item('plan-B')});
	$ann->commit;
	wait_until_blocked($dbh, $callers[0], $bob);
	answer($dbh, q{increment('plan-A', 1)});
	$bob->commit;
	is(answer_of_sent($callers[0]), 'rate_limited insufficient ok ok', 'it starts over, and gets the new unit');
};

subtest 'a batch of one item does not hold it while it starts over for a quota' => sub {
	answer($dbh, 'create_item(?, ?)', @$_) for [ 'quota-A', 5 ], [ 'quota-B', 1 ];
	answer($dbh, q{set_sale('quota', '{quota-A, quota-B}', quantity => 3, exclusive => false)});
	answer($dan, q{place_order('quota-1', 'quota-A', sale_key => 'quota')});
	answer($ann, q{increment('quota-B', 50, location => 'far')});
	send_batch(order_of({ 'quota-B' => 1 }), order_of({ 'quota-B' => 3 }, sale_key => 'quota'));
	wait_until_blocked($dbh, $callers[0], $ann);
	$ann->commit;
	wait_until_blocked($dbh, $callers[0], $dan);
	is(answer($dan, q{decrement('quota-B', location => 'default')}), 'ok', 'the holder of the quota gets the item');
	$dan->rollback;
	is(answer_of_sent($callers[0]), 'ok ok', 'and the batch goes on');
};

audit_is_empty($node);
done_testing;
