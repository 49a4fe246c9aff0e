# Operations that lock a whole item get their turn among orders, carts and cancels that keep
# its buckets busy without a pause, and they deadlock with none of them.  A call that starved
# would end the test by its statement timeout.

use strict;
use warnings;

use List::Util qw(shuffle sum0 uniq);
use StockLoad;
use StockTest;
use Test::More;

my $node  = start_node('whole_item');
my $dbh   = connect_to($node);
my @skus  = qw(C A B);                  # not created in the order of their names
my $units = 1_000_000;

create_items($dbh, $units, @skus);
call($dbh, 'set_sale', 'drop', [qw(A B)], $units, { per_buyer => $units, exclusive => 0 });

sub start_shoppers
{
	my ($name) = @_;
	return start_load $node, 24, sub {
		my ($db, $client, $turn) = @_;
		my $terms = $client % 2 ? { sale_key => 'drop', buyer => 'buyer ' . pick(1 .. 30) } : {};
		return shop_once($db, "$name $client $turn", \@skus, $terms);
	};
}

# Each returns its call, given a SKU.
my %operations = (
	increment     => sub { ('increment',     $_[0], 7) },
	decrement_cas => sub { ('decrement_cas', $_[0], 7, { max_attempts => 2 }) },
	lock_item     => sub { ('lock_item',     $_[0]) },
	repair        => sub { ('repair',        $_[0]) },
	set_sale => sub { ('set_sale', 'drop', [ (shuffle @skus)[ 0, 1 ] ], $units + pick(1 .. 100)) },
	new_sale => sub { ('set_sale', 'side ' . pick(1 .. 3), [ shuffle @skus ], { exclusive => 0 }) },
	end_sale => sub { ('end_sale', 'side ' . pick(1 .. 3)) },
	archive_item  => sub { ('archive_item',  $_[0], pick(0,  0, 0, 1)) },
	set_available => sub { ('set_available', $_[0], pick(10, $units)) },
	set_on_hand   => sub { ('set_on_hand',   $_[0], pick(10, $units, $units)) },
	count_batch   => sub {
		('set_on_hand_batch', cart(map { $_ => pick(10, $units, $units) } shuffle @skus))
	});

# Three admins make calls of the named operations.  Returns the committed answers.
sub administer
{
	my ($turns, @names) = @_;
	return repeat $node, 3, $turns, sub {
		my ($db) = @_;
		my $name = pick(@names);
		return map { +{ %$_, operation => $name } } linger $db, 0.2,
		  sub { call_rows($db, $operations{$name}->(pick(@skus))) };
	};
}

subtest 'operations whose effect adds up' => sub {
	my $shoppers = start_shoppers('sum');
	my %done;
	for my $name (qw(increment decrement_cas lock_item repair set_sale))
	{
		my $got = outcomes administer(20, $name);
		$done{$name} = $got->{ok} // 0;
		my $expected =
		  { decrement_cas => qr/^(?:ok|version_conflict)$/, repair => qr/^ok replayed$/ }->{$name};
		is_deeply([ grep { $_ !~ ($expected // qr/^ok$/) } keys %$got ], [], "$name gets through");
	}
	my @answers = stop_load $shoppers;
	is_deeply([ grep { $_->{outcome} eq 'insufficient' } @answers ],
		[], 'no shopper heard insufficient');
	cmp_ok(value($dbh, 'SELECT count(*) FROM stock.bucket'), '>', 3 * 16, 'the items were split');

	my $moved = value($dbh,
		q{SELECT sum(on_hand_delta) FROM stock.movements WHERE kind IN ('ship', 'return')});
	is( value($dbh, 'SELECT sum(on_hand) FROM stock.levels'),
		3 * $units + 7 * ($done{increment} - $done{decrement_cas}) + $moved,
		'on_hand is what came in less what left');
};

subtest 'lock_item keeps the item still' => sub {
	my $shoppers = start_shoppers('still');
	my @moved    = repeat $node, 2, 30, sub {
		my ($db) = @_;
		my $sku = pick(@skus);
		return linger $db, 0, sub {
			my $version = call($db, 'lock_item', $sku)->{version};
			value($db, 'SELECT pg_sleep(0.005)');
			return value($db, 'SELECT version FROM stock.levels WHERE sku = ?', $sku) - $version;
		};
	};
	stop_load $shoppers;
	is(sum0(@moved), 0, 'no version changed under the lock');
};

subtest 'all operations at once, in and out of shortfall' => sub {
	my $shoppers = start_shoppers('all');
	my @answers  = administer(200, sort keys %operations);
	my @shopped  = stop_load $shoppers;
	is_deeply(
		[ uniq sort map { $_->{operation} } grep { $_->{ok} || $_->{attempts} } @answers ],
		[ sort keys %operations ],
		'every operation had its turn');
	ok(value($dbh, 'SELECT count(*) FROM stock.movements WHERE shortfall_delta < 0'),
		'shortfalls were paid off');
	is(value($dbh, q{SELECT count(*) FROM stock.movements WHERE kind = 'repair'}),
		0, 'repair found nothing to mend');
};

ends_clean($node);
done_testing;
