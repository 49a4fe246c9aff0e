# A warehouse count of 100,000 SKUs is loaded while orders run on some of them.

use strict;
use warnings;

use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('counts');
my $dbh  = connect_to($node);
my @busy = map { 'sku ' . $_ * 10_000 } 1 .. 10;

# Counts the same quantity of every SKU, listed in the order of an SQL expression in n.
# Returns the outcomes with their numbers.
sub count_all
{
	my ($db, $quantity, $order) = @_;
	return value($db, <<"SQL", $quantity);
SELECT string_agg(outcome || ' ' || rows, ', ')
FROM (SELECT outcome, count(*) AS rows
      FROM stock.set_on_hand_batch(
          (SELECT jsonb_agg(jsonb_build_object('sku', 'sku ' || n, 'quantity', ?::int)
                            ORDER BY $order)
           FROM generate_series(1, 100000) n), create_missing => true)
      GROUP BY 1) outcomes
SQL
}

is(count_all($dbh, 1_000_000, 'n'), 'ok 100000', 'the first count creates the items');
call($dbh, 'set_sale', 'split', [ @busy[ 0 .. 4 ] ], { exclusive => 0 });

# Nothing is shipped, so on_hand changes by counts alone.  A step returns the SKUs of which
# its order holds a unit.
my $buyers = start_load $node, 16, sub {
	my ($db, $client, $turn) = @_;
	my $key    = "$client $turn";
	my @skus   = (pick(@busy), pick(@busy));
	my $placed = linger $db, 0.1, sub {
		call($db, 'place_cart', $key, cart(map { $_ => 1 } @skus));
	};
	return unless $placed && $placed->{ok};
	return if $turn % 3 == 0 && call($db, 'cancel_order', $key)->{ok};
	call($db, 'confirm_payment', $key, 'pay') if $turn % 3 == 1;
	return @skus;
};

sub wait_for_more_orders
{
	my $orders = value($dbh, 'SELECT count(*) FROM stock.orders');
	return wait_for_query($dbh, 'SELECT count(*) > ? + 200 FROM stock.orders', $orders);
}

wait_for_more_orders();
is(count_all($dbh, 1, 'random()'), 'ok 100000', 'a count below what is promised, in random order');
is( value($dbh, 'SELECT count(*) FROM stock.levels WHERE sku = ANY (?) AND shortfall > 0', \@busy),
	10,
	'puts the busy items in shortfall');

my @both = repeat $node, 2, 1, sub { count_all($_[0], 500_000, $_[1] == 1 ? 'n' : 'n DESC') };
like(
	$_,
	qr/^(?:ok|stale_count) 100000$/,
	'one of two counts at once, in opposite order, is taken whole') for @both;
wait_for_more_orders();

my $held = count_by { $_ } stop_load $buyers;
is_deeply(
	{
		map { $_ => value($dbh, 'SELECT reserved + allocated FROM stock.levels WHERE sku = ?', $_) }
		  @busy
	},
	$held,
	'no order lost its units');
is(value($dbh, 'SELECT count(*) FROM stock.levels WHERE on_hand = 500000 AND shortfall = 0'),
	100_000, 'every item has what was last counted');

ends_clean($node);
done_testing;
