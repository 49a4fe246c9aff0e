# Crowds of transactions that make several calls each, taking items in SKU order.  A
# deadlock would end the test.

use strict;
use warnings;

use StockLoad;
use StockTest;
use Test::More;
use Time::HiRes qw(sleep);

my $node = start_node('several_calls');
my $dbh  = connect_to($node);

# Makes the calls in one transaction.  Each is a function's name and its arguments.
sub transact
{
	my ($db, @calls) = @_;
	return linger $db, 0, sub { map { call($db, @$_) } @calls };
}

sub is_contended { return ($_[0]{detail} // '') =~ /"contended": true/ }    ## no critic (RequireArgUnpacking)

sub sale_of
{
	my ($sku, $quota) = @_;
	call($dbh, 'set_sale', $sku, [$sku], $quota);
	return { sale_key => $sku };
}

my %top_ups = (
	set_available => sub { call($_[0], 'set_available', $_[1], 20_000) },
	increment     => sub {
		my $used = 20_000 - value($_[0], 'SELECT stock.available(?)', $_[1]);
		return $used > 0 ? call($_[0], 'increment', $_[1], $used) : ();
	});

for my $case ([ 'set_available', 0 ], [ 'increment', 0 ], [ 'set_available', 1 ])
{
	my ($top_up, $in_sale) = @$case;
	my $sku = "topped up by $top_up" . ($in_sale ? ' in a sale' : '');
	create_items($dbh, 20_000, $sku);
	my $terms     = $in_sale ? sale_of($sku, 1_000_000) : {};
	my $warehouse = start_load $node, 1, sub { sleep 0.01; $top_ups{$top_up}->($_[0], $sku) };
	my @answers   = repeat $node, 32, 40, sub {
		my ($db, @who) = @_;
		return transact($db, map { [ 'place_order', "$sku @who $_", $sku, pick(1 .. 3), $terms ] } 1, 2);
	};
	is_deeply([ keys %{ outcomes stop_load $warehouse } ], ['ok'], "$sku: the restocks get through");
	is_deeply(outcomes(@answers), { ok => 32 * 40 * 2 }, 'and no order is refused');
}

# Each gets a name for the item, and returns a function that makes a call for one unit.
my %last_units = (
	orders => sub {
		my ($sku) = @_;
		create_items($dbh, 200, $sku);
		return sub { [ 'place_order', "$sku @_", $sku ] };
	},
	decrements => sub {
		my ($sku) = @_;
		create_items($dbh, 200, $sku);
		return sub { [ 'decrement', $sku ] };
	},
	'orders in a sale' => sub {
		my ($sku) = @_;
		create_items($dbh, 200, $sku);
		my $terms = sale_of($sku, 1000);
		return sub { [ 'place_order', "$sku @_", $sku, $terms ] };
	},
	'orders under a quota' => sub {
		my ($sku) = @_;
		create_items($dbh, 1000, $sku);
		my $terms = sale_of($sku, 200);
		return sub { [ 'place_order', "$sku @_", $sku, $terms ] };
	});

for my $name (sort keys %last_units)
{
	my $one_unit = $last_units{$name}->($name);

	# A client stops at its first refusal, as a buyer would.
	my @pairs = repeat $node, 64, 1, sub {
		my ($db, $client) = @_;
		my @mine;
		push @mine, [ transact($db, map { $one_unit->($client, scalar @mine, $_) } 1, 2) ]
		  while !@mine || $mine[-1][1]{ok};
		return @mine;
	};
	is(outcomes(map { @$_ } @pairs)->{ok}, 200, "pairs of $name sell all 200 units");
	is(scalar(grep { is_contended($_->[0]) } @pairs), 0, 'and no first call is contended');
}

for my $function (qw(increment decrement_cas))
{
	create_items($dbh, 100_000, $function);
	my @answers = repeat $node, 32, 20, sub {
		my ($db, @who) = @_;
		return transact($db, [ 'place_order', "$function @who", $function ], [ $function, $function, 1 ]);
	};
	is_deeply(outcomes(@answers), { ok => 32 * 20 * 2 }, "an order, then $function");
}

subtest 'A then B against a cart, where B was created first' => sub {
	create_items($dbh, 100_000, qw(B A));
	my @kinds = (
		sub { [ 'place_cart', "@_", cart(B => 1, A => 1) ] },
		sub { ([ 'place_order', "a @_", 'A' ], [ 'place_order', "b @_", 'B' ]) },
		sub { ([ 'lock_item', 'A' ], [ 'lock_item', 'B' ], [ 'place_cart', "@_", cart(B => 1, A => 1) ]) });
	my @answers = repeat $node, 24, 20, sub {
		my ($db, @who) = @_;
		return transact($db, $kinds[ $who[0] % @kinds ]->(@who));
	};
	is_deeply([ keys %{ outcomes @answers } ], ['ok'], 'every call gets through');
};

subtest 'every kind of call, on scarce items in and out of two sales' => sub {
	my @skus = qw(m1 m2 m3);
	create_items($dbh, 60, reverse @skus);
	call($dbh, 'set_sale', $_, \@skus, 40, { exclusive => 0 }) for qw(s1 s2);

	my %open;    # a client's committed orders, by SKU
	my @answers = repeat $node, 32, 40, sub {
		my ($db, @who) = @_;
		my @calls;
		for my $sku (sort map { pick(@skus) } 1 .. pick(2 .. 5))
		{
			my $key   = "mixed @who " . @calls;
			my $terms = { sale_key => pick(undef, qw(s1 s2)), buyer => "buyer $who[0]" };
			my $old   = rand() < 0.7 && shift @{ $open{$sku} };
			push @calls,
			  $old
			  ? pick(([ 'cancel_order', $old ]) x 9, [ 'confirm_payment', $old, 'pay' ])
			  : pick(
				([ 'place_order', $key, $sku, pick(1 .. 3), $terms ]) x 4,
				[ 'decrement',     $sku ],
				[ 'decrement_cas', $sku, { max_attempts => 2 } ],
				[ 'increment',     $sku, 3 ]);
			push @{ $open{$sku} }, $key if $calls[-1][0] eq 'place_order';
		}
		return transact($db, @calls);
	};
	cmp_ok(outcomes(@answers)->{ok}, '>', 500, 'many get through');
	for my $sale (qw(s1 s2))
	{
		my $sold = value(
			$dbh, q{SELECT coalesce(sum(quantity), 0) FROM stock.orders JOIN stock.order_lines USING (order_key)
			        WHERE sale_key = ? AND status <> 'cancelled'}, $sale);
		is(value($dbh, 'SELECT sold FROM stock.sales WHERE sale_key = ?', $sale), $sold, "$sale has counted right");
		cmp_ok($sold, '<=', 40, 'and kept to its quota');
	}
};

for my $rules ({ backorder_limit => 40 }, { backorder_limit => 40, safety_stock => 2 })
{
	my $sku = join ' ', sort keys %$rules;
	create_items($dbh, 10, $sku);
	call($dbh, 'set_policy', $sku, $rules);

	my @open;    # a client's orders
	my @answers = repeat $node, 16, 60, sub {
		my ($db, @who) = @_;
		my @calls;
		for my $key (map { "$sku @who $_" } 1 .. pick(1 .. 4))
		{
			my $old = rand() < 0.6 && shift @open;
			push @calls,
			  $old
			  ? pick(([ 'cancel_order', $old ]) x 9, [ 'confirm_payment', $old, 'pay' ])
			  : pick(([ 'place_order', $key, $sku, pick(1 .. 3) ]) x 6, [ 'decrement', $sku ], [ 'increment', $sku, 1 ]);
			push @open, $key if $calls[-1][0] eq 'place_order';
		}
		my @mine = transact($db, @calls);
		$mine[0]{first} = 1;
		return @mine;
	};
	cmp_ok(scalar(grep { ($_->{detail} // '') =~ /"backordered": [1-9]/ } @answers),
		'>', 20, "$sku: calls on stock and on backorders mix");
	is(scalar(grep { $_->{first} && is_contended($_) } @answers), 0, 'and no first call is contended');
}

ends_clean($node);
done_testing;
