# An idle transaction that holds a part of an item, and a deadlock, hold up nobody else.

use strict;
use warnings;

use StockFaults;
use StockLoad qw(call linger start_load stop_load ends_clean outcomes);
use StockTest;
use Test::More;

my $node = start_node('idle_holders');
my ($dbh, $admin) = map { connect_to($node) } 1, 2;
my ($idle, $ann, $bob) = map { connect_to($node, AutoCommit => 0) } 1 .. 3;
my $buyers = 16;

# In 16 buckets, which the worker leaves alone until its sale starts.
sub split_item
{
	my ($sku, $units) = @_;
	answer($dbh, 'create_item(?, ?)', $sku, $units);
	answer($dbh, q{set_sale(?, ?, exclusive => false, starts_at => now() + '1 day')}, $sku, [$sku]);
	return;
}

sub start_buyers
{
	my ($sku) = @_;
	return start_load $node, $buyers, sub {
		my ($db, $client, $turn) = @_;
		return linger $db, 0, sub { call($db, 'place_order', "$sku $client $turn", $sku, { buyer => $client }) };
	};
}

sub all_buyers_go_on
{
	my ($name) = @_;
	my $query = q{SELECT count(*) = ? FROM (SELECT FROM stock.orders WHERE created_at > ?
	                                        GROUP BY buyer HAVING count(*) >= 5) busy};
	return ok(wait_for_query($dbh, $query, $buyers, value($dbh, 'SELECT clock_timestamp()')), $name);
}

subtest 'an idle buyer' => sub {
	split_item('hot', 1_000_000);
	answer($dbh,  $_) for q{place_order('sent', 'hot')}, q{confirm_payment('sent', 'pay')}, q{ship('sent')};
	answer($idle, q{place_order('idle', 'hot')});
	my $crowd = start_buyers('hot');

	is(answer($dbh, $_), 'ok', "$_ needs only a free bucket") for q{increment('hot', 5)}, q{return_lines('sent', true)};
	is(answer($dbh, q{decrement_cas('hot', max_attempts => 1000000, retry_for => '200 ms')}),
		'version_conflict', 'a swap gives up after retry_for');

	send_query($admin, q{SELECT stock.set_on_hand('hot', 2000000)});
	wait_until_blocked($dbh, $admin, $idle);
	all_buyers_go_on('buyers go on while a count waits');
	$idle->commit;
	is(sqlstate_of_sent($admin), '00000', 'the count follows');
	is_deeply([ keys %{ outcomes stop_load $crowd } ], ['ok'], 'nobody was refused');
};

subtest 'a buyer who goes idle while a count waits for another' => sub {
	split_item('later', 1_000_000);
	answer($ann, q{decrement('later')});
	send_query($admin, q{SELECT stock.set_on_hand('later', 2000000)});
	wait_until_blocked($dbh, $admin, $ann);
	answer($idle, q{decrement('later')});
	my $crowd = start_buyers('later');
	$ann->commit;
	wait_until_blocked($dbh, $admin, $idle);
	all_buyers_go_on('the count opens the gate again');
	$idle->commit;
	is(sqlstate_of_sent($admin), '00000', 'and follows');
	stop_load $crowd;
};

subtest 'a call about several items holds none while it waits for an idle holder' => sub {
	answer($dbh,  'create_item(?, 10)', $_) for qw(first second);
	answer($idle, q{decrement('second')});
	my $both = q{'[{"sku": "first", "quantity": 5}, {"sku": "second", "quantity": 5}]'};
	for my $call ("set_on_hand_batch($both)", "place_cart('both', $both)", q{set_sale('both', '{first, second}')})
	{
		send_query($admin, "SELECT stock.$call");
		wait_until_blocked($dbh, $admin, $idle);
		is(sqlstate_of($dbh, q{SET LOCAL lock_timeout = '1s'; SELECT stock.decrement('first')}), '00000', $call);
		$dbh->do('SELECT pg_cancel_backend(?)', undef, $admin->{pg_pid});
		sqlstate_of_sent($admin);
	}
	is(answer($dbh, q{decrement_cas('second', retry_for => '50 ms')}),
		'version_conflict', 'a swap keeps to retry_for behind the holder of a lone bucket too');
	$idle->rollback;
};

subtest 'a buyer who waits for an idle holder takes a bucket that another frees' => sub {
	split_item('either', 16);
	answer($ann,  q{decrement('either', 8)});
	answer($idle, q{decrement('either', 8)});
	send_query($admin, q{SELECT stock.decrement('either')});
	wait_until_blocked($dbh, $admin, $idle);
	is(sqlstate_of($dbh, q{SET LOCAL lock_timeout = '300ms'; SELECT stock.decrement('either')}),
		'55P03', 'looking again does not put off lock_timeout');
	$ann->rollback;
	is(sqlstate_of_sent($admin), '00000', 'it goes on');
	$idle->rollback;
};

subtest 'a wait for a savepoint that is rolled back closes no cycle' => sub {
	split_item('undone', 16);
	answer($bob, q{decrement('undone', 8)});
	$ann->do('SAVEPOINT s');
	answer($ann, q{decrement('undone', 8)});
	send_query($bob, q{SELECT stock.decrement('undone')});
	wait_until_blocked($dbh, $bob, $ann);

	# Bob is kept from noticing that his wait is over.
	kill 'STOP', $bob->{pg_pid};
	send_query($ann, q{ROLLBACK TO s; SELECT stock.decrement('undone', 9)});
	wait_for_query($dbh, q{SELECT state <> 'active' OR ?::int = ANY (pg_blocking_pids(pid))
	                       FROM pg_stat_activity WHERE pid = ? AND query ~ 'ROLLBACK TO'}, $bob->{pg_pid}, $ann->{pg_pid});
	kill 'CONT', $bob->{pg_pid};
	is(sqlstate_of_sent($bob), '00000', 'Bob takes a unit that came free');
	$bob->rollback;
	is(sqlstate_of_sent($ann), '00000', 'and Ann has waited for him');
	$ann->rollback;
};

subtest 'a later call that waits twice leaves no lock of its cycle checks' => sub {
	my @warnings;
	local $SIG{__WARN__} = sub { push @warnings, @_ };
	local $bob->{PrintWarn} = 1;
	answer($dbh, $_) for q{create_item('early', 9)}, q{create_item('twice', 2)}, q{set_policy('twice', safety_stock => 2)};
	answer($ann, q{increment('twice', 5)});
	answer($bob, q{decrement('early')});
	send_query($bob, q{SELECT stock.decrement('twice')});
	wait_until_blocked($dbh, $bob, $ann);

	# The item changes hands before Bob notices.
	kill 'STOP', $bob->{pg_pid};
	$ann->commit;
	answer($idle, q{place_order('between', 'twice')});
	kill 'CONT', $bob->{pg_pid};
	wait_for_query($dbh, q{SELECT wait_event = 'Extension' OR ?::int = ANY (pg_blocking_pids(pid))
	                       FROM pg_stat_activity WHERE pid = ?}, $idle->{pg_pid}, $bob->{pg_pid});
	$idle->commit;
	is(sqlstate_of_sent($bob), '00000', 'it goes on');
	is_deeply(rows($bob, q{SELECT objsubid, mode FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'}),
		[], 'with no advisory lock');
	is_deeply(\@warnings, [], 'and no warning');
	$bob->commit;
};

subtest 'expiry that waits for an item is in no cycle' => sub {
	my $worker_waits = q{SELECT count(*) FROM pg_stat_activity
	                     WHERE backend_type = 'stock worker' AND wait_event IN ('transactionid', 'Extension')};
	set_expiry($dbh, 'off');
	answer($dbh, 'create_item(?, 10)', $_) for qw(p q);
	answer($dbh, q{set_sale('pq', '{p, q}', exclusive => false)});
	answer($dbh, q{place_order('overdue', 'p', buyer => 'ann', sale_key => 'pq', ttl => '1 ms')});
	answer($bob, q{lock_item('p')});
	answer($ann, q{lock_item('q')});
	set_expiry($dbh, 'on');
	wait_for_query($dbh, "$worker_waits OR EXISTS (SELECT FROM stock.health() WHERE name = 'expiry_lag' AND NOT ok)");
	send_query($bob, q{SELECT stock.decrement('q')});
	wait_until_blocked($dbh, $bob, $ann);
	is(answer($ann, q{place_order('more', 'q', buyer => 'ann', sale_key => 'pq')}), 'ok', 'its buyer orders again');
	$ann->commit;
	is(sqlstate_of_sent($bob), '00000', "and the item's holder goes on");
	$bob->commit;
	ok(wait_for_status($dbh, 'overdue', 'cancelled: expired'), 'as does expiry');
};

subtest 'a restock leaves a coming sale split' => sub {
	split_item('coming', 0);
	my $buckets = q{FROM stock.bucket JOIN stock.item ON id = counter_id WHERE sku = 'coming'};
	answer($dbh, q{increment('coming', 150)});
	is(value($dbh, "SELECT count(*) FILTER (WHERE available = 10) $buckets"), 15, 'it fills the empty buckets');
	answer($dbh, q{set_on_hand('coming', 1600)});
	is(value($dbh, "SELECT count(*) $buckets AND changed_at > now()"), 16, 'and none looks idle before the start');
};

ends_clean($node);

subtest 'the survivor of a deadlock meets no second one' => sub {
	split_item('both', 100);
	answer($_, q{decrement('both')}) for $ann, $bob, $idle;
	send_query($ann, q{SELECT stock.lock_item('both')});
	wait_until_blocked($dbh, $ann, $idle);
	for my $try (1 .. 3)
	{
		is(sqlstate_of($bob, q{SELECT stock.lock_item('both')}), '40P01', "try $try of the second to ask fails");
		$bob->rollback;
		answer($bob, q{decrement('both')});
	}
	$_->commit for $bob, $idle;
	is(sqlstate_of_sent($ann), '00000', 'the first gets the item');
	$ann->commit;

	# Out of SKU order, with a second such transaction waiting behind the first.
	answer($dbh, 'create_item(?, 10)', $_) for qw(x y);
	answer($ann, q{decrement('x')});
	answer($bob, q{decrement('y')});
	send_query($idle, q{SELECT stock.decrement('y')});
	wait_until_blocked($dbh, $idle, $bob);
	send_query($ann, q{SELECT stock.decrement('y')});
	wait_until_blocked($dbh, $ann, $bob);
	is(sqlstate_of($bob, q{SELECT stock.decrement('x')}), '40P01', 'y then x, against x then y, is a deadlock');
	is(sqlstate_of_sent($ann), '00000', 'its survivor gets y ahead of a transaction that holds nothing');
	$_->rollback for $bob, $ann;
	sqlstate_of_sent($idle);
	$idle->rollback;
};

done_testing;
