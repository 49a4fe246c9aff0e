# Concurrent batches that list the same keys, items, buyers and sales in opposite or random
# order neither deadlock nor sell a unit twice.

use strict;
use warnings;

use JSON::PP   qw(encode_json);
use List::Util qw(shuffle);
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('batches');
my $dbh  = connect_to($node);

# Odd clients send a list as it is, even ones backwards.
sub place_batch
{
	my ($db, $client, $rollback_chance, @orders) = @_;
	my $batch = encode_json([ $client % 2 ? @orders : reverse @orders ]);
	return linger $db, $rollback_chance, sub { call_rows($db, 'place_batch', $batch) };
}

sub reserved
{
	my ($pattern) = @_;
	return value($dbh, 'SELECT sum(reserved) FROM stock.levels WHERE sku LIKE ?', $pattern);
}

subtest 'the same keys and items' => sub {
	create_items($dbh, 1_000_000, map { "same $_" } 0 .. 9);
	my $got = outcomes in_rounds $node, 8, 30, sub {
		my ($db, $client, $round) = @_;
		return place_batch($db, $client, 0,
			map { +{ order_key => "same $round $_", lines => lines('same ' . $_ % 10 => 1) } }
			  1 .. 50);
	};
	is_deeply($got, { ok => 1500, 'ok replayed' => 7 * 1500 }, 'each order is placed once');
	is(reserved('same %'), 1500, 'and holds its unit');
};

subtest 'different keys for the last units' => sub {
	create_items($dbh, 30, map { ("last $_ A", "last $_ B") } 1 .. 30);
	my $got = outcomes in_rounds $node, 8, 30, sub {
		my ($db, $client, $round) = @_;
		my @orders =
		  map {
			+{
				order_key => "last $round $client $_",
				lines     => lines("last $round " . ($_ <= 7 ? 'A' : 'B') => 1)
			}
		  } 1 .. 14;
		my @receipts;
		@receipts = place_batch($db, $client, 1 / 3, @orders) until @receipts;
		return @receipts;
	};
	is_deeply(
		$got,
		{ ok => 30 * 60, insufficient => 30 * (8 * 14 - 60) },
		'exactly the units are sold');
	is(reserved('last %'), 30 * 60, 'and reserved');
};

subtest 'batches in two sales, among single orders and counts' => sub {
	my @skus = map { "mixed $_" } 3, 1, 4, 2;
	create_items($dbh, 1_000_000, @skus);
	call($dbh, 'set_sale', $_, \@skus, 1_000_000,
		{ per_buyer => 100, max_per_address => 5, exclusive => 0 })
	  for qw(north south);
	my $terms = sub {
		return (sale_key => pick(qw(north south)), buyer => 'buyer ' . pick(1 .. 20));
	};
	my $address = sub { +{ address => pick(1 .. 10) . ' High St' } };

	my $singles = start_load $node, 6, sub {
		my ($db, $client, $turn) = @_;
		return shop_once($db, "single $client $turn",
			\@skus, { $terms->(), context => encode_json($address->()) })
		  if $client > 1;
		return linger $db, 0.2, sub {
			call_rows($db, 'set_on_hand_batch',
				cart(map { $_ => 1_000_000 + $turn } shuffle @skus));
		};
	};

	# The keys are drawn from a small pool, so batches collide on some and not on others.
	my @receipts = repeat $node, 6, 40, sub {
		my ($db, $client, $turn) = @_;
		return place_batch(
			$db, $client, 0.2,
			map {
				+{
					order_key => "mixed $turn " . pick(1 .. 100),
					lines     => lines(pick(@skus) => 1, pick(@skus) => 2),
					context   => $address->(),
					$terms->()
				}
			} 1 .. 20);
	};
	stop_load $singles;

	my $got = outcomes @receipts;
	ok($got->{$_}, "some orders heard $_") for qw(ok key_conflict limit_reached);
	is(value($dbh, q{SELECT count(*) FROM stock.orders WHERE order_key LIKE 'mixed %'}),
		$got->{ok}, 'there is one order for each ok');
	cmp_ok(value($dbh, <<'SQL'), '<=', 100, 'no buyer is past per_buyer');
SELECT sum(l.quantity - l.cancelled - l.returned)
FROM stock.orders o JOIN stock.order_lines l USING (shop, order_key)
WHERE o.sale_key IS NOT NULL AND o.status <> 'cancelled'
GROUP BY o.sale_key, o.buyer ORDER BY 1 DESC LIMIT 1
SQL
};

ends_clean($node);
done_testing;
