# Races between buyers that shops have really lost, each run many times over.

use strict;
use warnings;

use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('scenarios');
my $dbh  = connect_to($node);

sub level
{
	my ($pattern) = @_;
	return value($dbh,
		'SELECT sum(available), sum(reserved), sum(allocated) FROM stock.levels WHERE sku LIKE ?',
		$pattern);
}

subtest 'a conflict is not shown as sold out' => sub {
	create_items($dbh, 1000, 'cas');
	my $got = outcomes repeat $node, 16, 50, sub {
		my ($db) = @_;
		return linger $db, 0, sub { call($db, 'decrement_cas', 'cas', { max_attempts => 1 }) };
	};
	is_deeply([ sort keys %$got ], [qw(ok version_conflict)], 'losers hear version_conflict');
	is(level('cas'), 1000 - $got->{ok} . '|0|0', 'units taken = calls that were ok');
};

subtest 'decrement_cas retries until it wins' => sub {
	create_items($dbh, 160, 'retry');
	my @answers = repeat $node, 8, 20, sub {
		my ($db) = @_;
		return linger $db, 0,
		  sub { call($db, 'decrement_cas', 'retry', { max_attempts => 1000, retry_for => '1 h' }) };
	};
	is_deeply(outcomes(@answers), { ok => 160 }, 'every call succeeds');
	ok((grep { $_->{attempts} > 1 } @answers), 'some took more than one attempt');
	is(level('retry'), '0|0|0', 'each took one unit');
};

subtest 'no update is lost' => sub {
	create_items($dbh, 100_000, 'busy');
	my $change = 0;
	$change += $_ for repeat $node, 16, 60, sub {
		my ($db) = @_;
		my $units = pick(-30, -20, -1, 7);
		return linger $db, 1 / 3, sub {
			call($db, $units > 0 ? 'increment' : 'decrement', 'busy', abs $units)->{ok}
			  ? $units
			  : 0;
		};
	};
	is(level('busy'), 100_000 + $change . '|0|0', 'the level is the sum of what was committed');
};

subtest 'a stale admin form undoes no sale' => sub {
	create_items($dbh, 100_000, 'form');
	my @changes = repeat $node, 8, 100, sub {
		my ($db, $client) = @_;
		return linger $db, 0, sub { call($db, 'decrement', 'form', 3)->{ok} ? -3 : 'refused' }
		  if $client <= 2;

		my ($available, $version) = split /\|/,
		  value($db, q{SELECT available, version FROM stock.levels WHERE sku = 'form'});
		my $answer =
		  call($db, 'set_available', 'form', $available + 1, { expected_version => $version });
		return $answer->{ok} ? 1 : $answer->{outcome};
	};
	my $got = count_by { $_ } @changes;
	is_deeply(
		[ sort keys %$got ],
		[ -3, 1, 'version_conflict' ],
		'some saves won and some were stale');
	is( level('form'),
		100_000 - 600 + $got->{1} . '|0|0',
		'no save overwrote a sale or another save');
};

# Every other round the first try commits at once.  That gives a duplicate the best chance
# to miss the key and then find the item sold out.
my %submit = (
	place_order => sub { call($_[0], 'place_order', $_[1], $_[1]) },
	decrement   => sub { call($_[0], pick(qw(decrement decrement_cas)), $_[1], 1, $_[1]) });
for my $way (sort keys %submit)
{
	subtest "double submit of $way for the last unit" => sub {
		create_items($dbh, 1, map { "$way $_" } 1 .. 200);
		my @answers = in_rounds $node, 16, 200, sub {
			my ($db, undef, $round) = @_;
			my $submit = sub { $submit{$way}->($db, "$way $round") };
			return $round % 2 ? $submit->() : linger $db, 0, $submit;
		};
		is_deeply(
			outcomes(@answers),
			{ ok => 200, 'ok replayed' => 15 * 200 },
			'one does it, 15 replay');
		is(level("$way %"), $way eq 'decrement' ? '0|0|0' : '0|200|0', 'each unit went once');
	};
}

subtest 'many paths confirm one payment' => sub {
	create_items($dbh, 1000, 'paid');
	call($dbh, 'place_order', "paid $_", 'paid', 2) for 1 .. 100;
	my @answers = in_rounds $node, 4, 100, sub {
		my ($db, undef, $round) = @_;
		return linger $db, 0, sub { call($db, 'confirm_payment', "paid $round", 'pay_1') };
	};
	is_deeply(
		outcomes(@answers),
		{ ok => 100, 'ok replayed' => 300 },
		'one confirms, the others replay');
	is(level('paid'), '800|0|200', 'allocated rises once');
};

subtest 'opposite carts' => sub {
	create_items($dbh, 1_000_000, 'cart A', 'cart B');
	my $load = start_load $node, 16, sub {
		my ($db, $client, $turn) = @_;
		my @skus = $client % 2 ? ('cart A', 'cart B') : ('cart B', 'cart A');
		return linger $db, 0.1, sub {
			call($db, 'place_cart', "cart $client $turn", cart(map { $_ => 1 } @skus));
		};
	};
	sleep 5;
	my @answers = stop_load $load;
	is_deeply(outcomes(@answers), { ok => scalar @answers }, 'every cart is placed');
	is(level("cart $_"), join('|', 1_000_000 - @answers, scalar @answers, 0), "and holds one $_")
	  for qw(A B);
};

subtest 'a product is withdrawn while it sells' => sub {
	create_items($dbh, 1_000_000, 'old');
	my $load = start_load $node, 16, sub {
		my ($db, $client, $turn) = @_;
		return linger $db, 0, sub { call($db, 'place_order', "old $client $turn", 'old') };
	};
	my $archived = call($dbh, 'archive_item', 'old');
	wait_for_query($dbh, q{SELECT sum(calls) > 100 FROM stock.stats WHERE outcome = 'archived'});
	my $got = outcomes stop_load $load;
	is_deeply([ sort keys %$got ], [qw(archived ok)], 'new orders hear archived');
	is( level('old'),
		"$archived->{available}|$got->{ok}|0",
		'no order slipped in after archive_item');
};

ends_clean($node);
done_testing;
