# A sale's quota, per_buyer and max_per_address hold exactly under 64 connections.

use strict;
use warnings;

use JSON::PP   qw(encode_json);
use List::Util qw(max);
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('sale_limits');
my $dbh  = connect_to($node);

# What the orders of a sale hold in all, the most that one buyer holds, and what the sale
# says it has sold, all from one snapshot.
sub holdings
{
	my ($db, $sale) = @_;
	return value($db, <<'SQL', $sale);
SELECT coalesce(sum(units), 0), coalesce(max(units), 0),
       (SELECT sold FROM stock.sales WHERE sale_key = $1)
FROM (SELECT sum(l.quantity - l.cancelled - l.returned) AS units
      FROM stock.orders o JOIN stock.order_lines l USING (shop, order_key)
      WHERE o.sale_key = $1 AND o.status <> 'cancelled'
      GROUP BY o.buyer) buyers
SQL
}

# Orders of 40 buyers that are refused, rolled back, cancelled, amended or left to expire,
# or paid and then cancelled or returned.  None holds anything in the end.
sub churn
{
	my ($db, $sale, $key) = @_;
	my $lines  = cart(map { ("$sale " . pick(qw(A A B B scarce)) => pick(1, 2)) } 1 .. pick(1, 2));
	my $terms  = { buyer => 'buyer ' . pick(1 .. 40), sale_key => $sale, ttl => '100 ms' };
	my $placed = linger $db, 0.25, sub { call($db, 'place_cart', $key, $lines, $terms) };
	return         unless $placed;
	return $placed unless $placed->{ok};

	my $story = pick(
		[],
		[ ['cancel_order'] ],
		[ [ 'amend_order',     cart("$sale B" => pick(1 .. 4)) ] ],
		[ [ 'confirm_payment', 'pay' ], ['cancel_lines'] ],
		[ [ 'confirm_payment', 'pay' ], ['ship'], [ 'return_lines', 1 ] ]);
	call($db, $_->[0], $key, @$_[ 1 .. $#$_ ]) for @$story;
	return $placed;
}

# With 40 buyers of at most 3 units, a quota of 20 binds and one of 1,000 does not.
for my $case ([ 20, 20, 'sale_sold_out' ], [ 1000, 120, 'limit_reached' ])
{
	my ($quota, $sellable, $refusal) = @$case;
	my $sale = "quota $quota";

	subtest "per_buyer 3 and a quota of $quota" => sub {
		create_items($dbh, 1000, "$sale A", "$sale B");
		create_items($dbh, 1, "$sale scarce");
		call($dbh, 'set_sale', $sale, [ map { "$sale $_" } qw(A B scarce) ],
			$quota, { per_buyer => 3 });

		my $watcher = start_load $node, 1, sub { [ split /\|/, holdings($_[0], $sale) ] };
		my $got  = outcomes repeat $node, 64, 30, sub { churn($_[0], $sale, "$sale $_[1] $_[2]") };
		my @seen = stop_load $watcher;
		ok($got->{$_}, "some orders heard $_") for 'ok', 'insufficient', $refusal;
		cmp_ok(max(map { $_->[0] } @seen), '<=', $quota, 'the quota was never exceeded');
		cmp_ok(max(map { $_->[1] } @seen), '<=', 3,      'nor was per_buyer');
		is_deeply([ grep { $_->[0] != $_->[2] } @seen ],
			[], 'the sale always agreed with its orders');

		wait_for_query($dbh,
			q{SELECT count(*) = 0 FROM stock.orders WHERE status = 'pending' AND sale_key = ?},
			$sale);
		is(holdings($dbh, $sale), '0|0|0', 'in the end everything has come back');

		# Any trace left in a count would show here as a unit too few or too many.
		$got = outcomes repeat $node, 64, 5, sub {
			my ($db, $client, $turn) = @_;
			my $buyer = 'buyer ' . (1 + $client % 40);
			return call(
				$db, 'place_order',
				"$sale last $client $turn",
				"$sale " . pick(qw(A B)),
				{ buyer => $buyer, sale_key => $sale });
		};
		is($got->{ok}, $sellable, "then exactly $sellable units are sold");
		like(holdings($dbh, $sale), qr/^$sellable\|[123]\|$sellable$/, 'within per_buyer');
	};
}

subtest 'one buyer sends 64 keys at once' => sub {
	create_items($dbh, 1000, 'keys A', 'keys B');
	call($dbh, 'set_sale', 'keys', [ 'keys A', 'keys B' ], { per_buyer => 2 });
	my $got = outcomes in_rounds $node, 64, 30, sub {
		my ($db, $client, $round) = @_;
		return linger $db, 1 / 3, sub {
			call(
				$db, 'place_order',
				"keys $client $round",
				'keys ' . pick(qw(A B)),
				{ buyer => "buyer $round", sale_key => 'keys' });
		};
	};
	is_deeply([ sort keys %$got ], [qw(limit_reached ok)], 'the surplus hears limit_reached');
	is(holdings($dbh, 'keys'), '60|2|60', 'each of 30 such buyers gets exactly 2 units');
};

subtest '16 buyers order to one address at once' => sub {
	create_items($dbh, 1000, 'homes');
	call($dbh, 'set_sale', 'homes', ['homes'], { max_per_address => 2 });
	my @unreviewed = in_rounds $node, 16, 30, sub {
		my ($db, $client, $round) = @_;
		my $context = encode_json({ address => pick("$round High St", " $round  HIGH st") });
		my $receipt = linger $db, 0.1, sub {
			call($db, 'place_order', "homes $client $round",
				'homes', { buyer => "buyer $client", sale_key => 'homes', context => $context });
		};
		return $receipt && !defined $receipt->{detail} ? $round : ();
	};
	is_deeply((count_by { $_ } @unreviewed), { map { $_ => 2 } 1 .. 30 }, 'two per address pass');
	is( value(
			$dbh, q{SELECT count(*) FROM stock.orders WHERE sale_key = 'homes' AND NOT in_review}),
		60,
		'and all the others are in review');
};

subtest 'the quota is raised while the crowd buys' => sub {
	create_items($dbh, 1000, 'raised');
	call($dbh, 'set_sale', 'raised', ['raised'], 10);
	my $crowd = start_load $node, 32, sub {
		my ($db, $client, $turn) = @_;
		return linger $db, 0.25, sub {
			call($db, 'place_order', "raised $client $turn", 'raised', { sale_key => 'raised' });
		};
	};
	call($dbh, 'set_sale', 'raised', { quantity => 10 * $_ }) for 2 .. 30;
	wait_until('the sale to sell out',
		sub { call($dbh, 'sale_status', 'raised')->{phase} eq 'sold_out' });
	is(outcomes(stop_load $crowd)->{ok}, 300, 'it sells exactly the last quota');
};

ends_clean($node);
done_testing;
