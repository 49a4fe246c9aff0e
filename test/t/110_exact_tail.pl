# The last units of an item are sold exactly: never too many, and nobody is turned away
# while there are enough.
#
# The oracle does not ask stock.  Each buyer records what it took in the table "sold", in the
# same transaction.  Nothing is restocked, so the committed units only ever fall: if enough are
# left just after a refusal, there were enough all through the call, and the refusal was false.
# A seller that is known to be wrong shows that the oracle notices.

use strict;
use warnings;

use StockLoad;
use StockTest;
use Test::More;
use Time::HiRes qw(sleep);

my $node = start_node('exact_tail');
my $dbh  = connect_to($node);

$dbh->do(<<'SQL');
CREATE TABLE sold (sku text, quantity bigint);
CREATE INDEX ON sold (sku);

-- Volatile, so that it sees what was committed while the call before it ran.
CREATE FUNCTION units_sold(item text) RETURNS bigint LANGUAGE plpgsql VOLATILE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(quantity), 0) FROM sold WHERE sku = item);
END $$;

-- The known mistake: units that an open transaction holds are taken for sold.
CREATE TABLE shelf (sku text PRIMARY KEY, units bigint);
CREATE FUNCTION skip_locked(item text, quantity bigint, OUT outcome text) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE shelf SET units = units - quantity
    WHERE sku = (SELECT sku FROM shelf WHERE sku = item AND units >= quantity
                 FOR UPDATE SKIP LOCKED);
    outcome := CASE WHEN FOUND THEN 'ok' ELSE 'insufficient' END;
END $$;
SQL

sub split_item
{
	my ($sku, $units) = @_;
	create_items($dbh, $units, $sku);
	return call($dbh, 'set_sale', $sku, [$sku], { exclusive => 0 });
}

# How each kind of round is stocked with a number of units, and its call for $2 units of $1.
my $key  = 'gen_random_uuid()::text';
my %ways = (
	'cold item' => {
		stock => sub { create_items($dbh, $_[1], $_[0]) },
		call  => "stock.place_order($key, \$1, \$2)"
	},
	'split item' => { stock => \&split_item, call => "stock.place_order($key, \$1, \$2)" },
	'decrement'  => { stock => \&split_item, call => 'stock.decrement($1, $2)' },
	'cart'       => {
		stock => sub { create_items($dbh, 2 * $_[1], "$_[0] box"); split_item(@_) },
		call  => "stock.place_cart($key, jsonb_build_array("
		  . q{jsonb_build_object('sku', $1::text, 'quantity', $2::int), }
		  . q{jsonb_build_object('sku', $1 || ' box', 'quantity', $2)))}
	},
	'quota' => {
		stock => sub {
			create_items($dbh, 100 * $_[1], $_[0]);
			call($dbh, 'set_sale', $_[0], [ $_[0] ], $_[1]);
		},
		call    => "stock.place_order($key, \$1, \$2, sale_key => \$1)",
		refusal => 'sale_sold_out'
	},
	'skip locked' => {
		stock => sub { $dbh->do('INSERT INTO shelf VALUES (?, ?)', undef, @_) },
		call  => 'skip_locked($1, $2)'
	});

# One try, which is rolled back a third of the time if it succeeds.  Returns the verdict:
# "sold", "rolled back", "refused", or what was wrong.
sub try_to_buy
{
	my ($db, $way, $sku, $units, $quantity) = @_;
	$db->begin_work;
	my ($outcome, $sold) = split /\|/,
	  value($db, "SELECT outcome, units_sold(\$1) FROM $way->{call}", $sku, $quantity);
	if ($outcome ne 'ok')
	{
		$db->commit;
		return "answered $outcome" if $outcome ne ($way->{refusal} // 'insufficient');
		return $units - $sold >= $quantity ? 'falsely refused' : 'refused';
	}

	$db->do('INSERT INTO sold VALUES (?, ?)', undef, $sku, $quantity);
	sleep rand 0.002;
	if (rand() < 1 / 3)
	{
		$db->rollback;
		return 'rolled back';
	}
	$db->commit;
	return 'sold';
}

# Each round stocks a new item, which the buyers empty.  A buyer tries again after a rollback,
# and asks for less after a refusal; with "once" it leaves after a purchase.  Returns the
# number of each verdict, and the number of rounds by the units that they sold.
sub sell_out
{
	my (%run) = @_;
	my $way   = $ways{ $run{way} };
	my @skus  = map { "$run{way} $run{units} #$_" } 1 .. $run{rounds};
	$way->{stock}->($_, $run{units}) for @skus;

	my $verdicts = count_by { $_ } in_rounds $node, $run{buyers}, $run{rounds}, sub {
		my ($db, undef, $round) = @_;
		my ($most, @verdicts) = $run{most};
		while ($most > 0)
		{
			my $quantity = pick(1 .. $most);
			push @verdicts, try_to_buy($db, $way, $skus[ $round - 1 ], $run{units}, $quantity);
			last                  if $verdicts[-1] eq 'sold' && $run{once};
			$most = $quantity - 1 if $verdicts[-1] !~ /^(?:sold|rolled back)$/;
		}
		return @verdicts;
	};
	return $verdicts, count_by { value($dbh, 'SELECT units_sold(?)', $_) } @skus;
}

sub is_exact
{
	my ($name, %run) = @_;
	return subtest $name => sub {
		call($dbh, 'reset_stats');
		my ($verdicts, $totals) = sell_out(%run);
		is_deeply(
			[ sort keys %$verdicts ],
			[ 'refused', 'rolled back', 'sold' ],
			'no refusal was false') or diag explain $verdicts;
		is_deeply($totals, { $run{units} => $run{rounds} }, 'every round sold exactly its units');
		is(value($dbh, <<'SQL', "$run{way} $run{units} #%"), 0, 'and stock agrees');
SELECT sum(coalesce(s.quantity - s.sold, l.available))
FROM stock.levels l LEFT JOIN stock.sales s ON s.sale_key = l.sku
WHERE l.sku LIKE ? AND l.sku NOT LIKE '% box'
SQL
		cmp_ok(value($dbh, 'SELECT sum(waits) FROM stock.stats'),
			'>', 0, 'buyers waited for each other');
	};
}

my %tail = (units => 100, buyers => 64, most => 5);

my ($verdicts) = sell_out(%tail, way => 'skip locked', rounds => 2);
ok($verdicts->{'falsely refused'}, 'the oracle catches a seller that skips locked rows');

is_exact("100 units, 64 buyers: $_", %tail, way => $_, rounds => 100) for 'cold item', 'split item';
is_exact("100 units, 64 buyers: $_", %tail, way => $_, rounds => 20)
  for 'decrement', 'cart', 'quota';
is_exact(
	'5 units, 40 buyers of one each',
	way    => 'cold item',
	units  => 5,
	buyers => 40,
	most   => 1,
	once   => 1,
	rounds => 50);

subtest 'one order for all that is left of a split item' => sub {
	my @skus = map { "rest $_" } 1 .. 20;
	split_item($_, 100) for @skus;

	# The small buyers all roll back, so the 100 units are there all the time.
	my @answers = in_rounds $node, 16, scalar @skus, sub {
		my ($db, $client, $round) = @_;
		for (1 .. ($client == 1 ? 2 : 6))
		{
			linger $db, 1, sub { call($db, 'decrement', "rest $round", pick(1 .. 5)) };
		}
		return $client == 1 ? call($db, 'place_order', "rest $round", "rest $round", 100) : ();
	};
	is_deeply(
		outcomes(@answers),
		{ ok => scalar @skus },
		'it succeeds while others hold parts of it');
};

ends_clean($node);
done_testing;
