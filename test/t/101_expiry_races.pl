# Buyers and payments race the real background worker.

use strict;
use warnings;

use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('expiry_races');
my $dbh  = connect_to($node);

sub level
{
	my ($sku) = @_;
	return value($dbh, 'SELECT available, reserved, allocated FROM stock.levels WHERE sku = ?',
		$sku);
}

# Places 500 orders of one unit each, and calls CODE with each order's key around its
# deadline.  So that both sides win some on any machine, a client calls at once for its first
# order, and for its last waits until the worker has been there.
sub race_the_worker
{
	my ($sku, $code) = @_;
	create_items($dbh, 500, $sku);
	return repeat $node, 20, 25, sub {
		my ($db, $client, $turn) = @_;
		my $key = "$sku $client $turn";
		call($db, 'place_order', $key, $sku, { ttl => $turn == 1 ? '1 h' : '100 ms' });

		my $order = 'FROM stock.orders WHERE order_key = ?';
		if ($turn == 25)
		{
			wait_for_query($db, "SELECT status = 'cancelled' $order", $key);
		}
		elsif ($turn > 1)
		{
			value($db,
				"SELECT pg_sleep_until(expires_at + (random() - 0.3) * interval '10 ms') $order",
				$key);
		}
		return linger $db, 0, sub { $code->($db, $key) };
	};
}

sub keys_of
{
	my ($sql) = @_;
	return [ sort @{ $dbh->selectcol_arrayref($sql) } ];
}

sub keys_where : prototype(&@)
{
	my ($wanted, @answers) = @_;
	return [ sort map { $_->{order_key} } grep { $wanted->() } @answers ];
}

subtest 'paid at the deadline' => sub {
	my @answers = race_the_worker('pay', sub { call($_[0], 'confirm_payment', $_[1], 'pay') });
	my $got     = outcomes @answers;
	is_deeply([ sort keys %$got ],
		[qw(late_payment ok)], 'some payments are in time and some are late');

	my $late = keys_where { !$_->{ok} } @answers;
	is_deeply(
		keys_of(q{SELECT order_key FROM stock.orders WHERE status = 'paid'}),
		(keys_where { $_->{ok} } @answers),
		'those that heard ok are paid');
	is_deeply(keys_of(q{SELECT order_key FROM stock.orders WHERE cancel_reason = 'expired'}),
		$late, 'the others have expired');
	is_deeply(keys_of('SELECT order_key FROM stock.refunds_due'), $late, 'and are owed a refund');
	is(level('pay'), "$got->{late_payment}|0|$got->{ok}", 'only paid orders hold units');
};

subtest 'the buyer and the worker both cancel' => sub {
	my @answers = race_the_worker('cancel', sub { call($_[0], 'cancel_order', $_[1], 'buyer') });
	is_deeply([ sort keys %{ outcomes @answers } ], [ 'ok', 'ok replayed' ], 'each side wins some');
	is_deeply(
		keys_of(q{SELECT order_key FROM stock.orders WHERE cancel_reason = 'buyer'}),
		(keys_where { !$_->{replayed} } @answers),
		'the winner gives the reason');
	is(level('cancel'), '500|0|0', 'the units come back once');
};

subtest 'payment begins at the deadline' => sub {
	my @answers = race_the_worker('begin', sub { call($_[0], 'begin_payment', $_[1], 'pay') });
	my $paying  = keys_where { $_->{ok} } @answers;
	is_deeply([ grep { !/^(?:ok|expired|already_cancelled)$/ } keys %{ outcomes @answers } ],
		[], 'it begins, or the order is gone');
	is_deeply(keys_of(q{SELECT order_key FROM stock.orders WHERE status = 'paying'}),
		$paying, 'the worker cancels no paying order');
	is(level('begin'), join('|', 500 - @$paying, scalar @$paying, 0), 'and only those hold units');
};

subtest 'a late payment, when the unit has been sold again' => sub {
	create_items($dbh, 1, 'resold');
	call($dbh, 'place_order', 'slow', 'resold', { ttl => '200 ms' });
	my $buyers = start_load $node, 4, sub {
		my ($db, $client, $turn) = @_;
		return grep { $_->{ok} } linger $db, 0,
		  sub { call($db, 'place_order', "next $client $turn", 'resold') };
	};
	wait_for_query($dbh, q{SELECT count(*) > 1 FROM stock.order_lines WHERE sku = 'resold'});
	is(call($dbh, 'confirm_payment', 'slow', 'pay')->{outcome},
		'late_payment', 'the payment is late');
	is_deeply(outcomes(stop_load $buyers), { ok => 1 }, 'one of the waiting buyers got the unit');
	is(level('resold'), '0|1|0', 'and keeps it');
};

subtest 'one bad order does not stop expiry' => sub {
	create_items($dbh, 1000, 'due');
	$dbh->do(<<'SQL');
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not this one'; END $$;
CREATE TRIGGER refuse BEFORE UPDATE ON stock.order_record
FOR EACH ROW WHEN (NEW.order_key = 'failing') EXECUTE FUNCTION public.refuse();
SQL

	# On a slow machine the order may expire before it is locked; then take another.
	my $holder = connect_to($node, AutoCommit => 0);
	for (my $try = 1;; $try++)
	{
		call($dbh, 'place_order', "locked $try", 'due', { ttl => '200 ms' });
		last if call($holder, 'begin_payment', "locked $try")->{ok};
		$holder->rollback;
	}
	call($dbh, 'place_order', $_, 'due', { ttl => '200 ms' })
	  for 'failing', map { "due $_" } 1 .. 98;

	wait_for_query($dbh, <<'SQL');
SELECT count(*) = 98 FROM stock.orders WHERE order_key LIKE 'due %' AND status = 'cancelled'
SQL
	is(level('due'), '998|2|0', 'all expire but the two oldest, one locked and one failing');
	like(
		wait_for_query(
			$dbh, q{SELECT detail FROM stock.health() WHERE name = 'expiry_failures' AND NOT ok}),
		qr/'failing'/,
		'health names the failing one');

	$holder->rollback;
	$dbh->do('DROP TRIGGER refuse ON stock.order_record');
	ok(wait_until('the last two to expire', sub { level('due') eq '1000|0|0' }),
		'they follow once they can');
};

ends_clean($node);
done_testing;
