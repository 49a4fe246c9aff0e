# The rate limiter counts exactly under concurrency, keeps tenants apart, and survives a flood
# of keys.  Most keys here refill so slowly that only their burst is ever allowed.

use strict;
use warnings;

use List::Util qw(sum0);
use StockLoad;
use StockTest;
use Test::More;
use Time::HiRes qw(time);

my $node   = start_node('rate_limits', conf => 'stock.rate_limit_keys = 1024');
my $dbh    = connect_to($node);
my $seldom = 0.00001;

# allowed(HANDLE, KEY, BURST, SHOP, TRIES) is how many of the tries are allowed.  The key
# mentions n so that the function is called once for each.
sub allowed
{
	my ($db, $key, $burst, $shop, $tries) = @_;
	return value(
		$db, 'SELECT count(*) FILTER (WHERE allowed)
		      FROM generate_series(1, ?::int) n, stock.rate_limit(? || left(n::text, 0), ?, ?, ?)',
		$tries, $key, $seldom, $burst, $shop);
}

is(sum0(repeat $node, 32, 10, sub { allowed($_[0], 'hot', 100_000, 'default', 1000) }),
	100_000, '32 connections share one burst exactly');

is(sum0(in_rounds $node, 16, 100, sub { allowed($_[0], "new $_[2]", 1, 'default', 1) }),
	100, 'of the first uses of a key, made at once, one is allowed');

my @rolled_back = repeat $node, 8, 10, sub {
	my ($db) = @_;
	my $allowed;
	linger $db, 1, sub { $allowed = allowed($db, 'undone', 20, 'default', 1) };
	return $allowed;
};
is(sum0(@rolled_back), 20, 'a rollback gives no try back');

subtest 'a key that refills' => sub {
	my $started = time;
	my $load    = start_load $node, 8,
	  sub { call($_[0], 'rate_limit', 'refills', 200, 10)->{allowed} || () };
	sleep 1;
	my $allowed = () = stop_load $load;
	cmp_ok($allowed, '>',  10,                           'allows more than its burst');
	cmp_ok($allowed, '<=', 10 + 200 * (time - $started), 'and no more than its rate');
};

subtest 'databases and shops never meet' => sub {
	$dbh->do('CREATE DATABASE other');
	$node->safe_psql('other', 'CREATE EXTENSION stock');

	# The last two would be one key if shop and key were simply joined.
	my @tenants =
	  map { ([ $_, 'north', 'key' ], [ $_, 'south', 'key' ], [ $_, 'a', 'bc' ], [ $_, 'ab', 'c' ]) }
	  qw(postgres other);
	my $got = count_by { $_ } repeat $node, 2 * @tenants, 1, sub {
		my (undef, $client) = @_;
		my ($dbname, $shop, $key) = @{ $tenants[ $client % @tenants ] };
		return ("$dbname $shop $key") x
		  allowed(connect_to($node, dbname => $dbname), $key, 500, $shop, 1000);
	};
	is_deeply($got, { map { ("@$_" => 500) } @tenants }, 'each has its own burst');
};

subtest "a sale's rates" => sub {
	create_items($dbh, 1000, 'drop');
	call($dbh, 'set_sale', 'by buyer', ['drop'], { buyer_rate => $seldom });
	call($dbh, 'set_sale', 'by ip',    ['drop'], { ip_rate    => $seldom });
	my @answers = in_rounds $node, 16, 20, sub {
		my ($db, $client, $round) = @_;
		my $context = qq({"ip": "192.0.2.$round"});
		return map {
			call($db, 'place_order', "$_ $client $round",
				'drop', 1, "buyer $round", { sale_key => $_, context => $context })
		} 'by buyer', 'by ip';
	};
	is_deeply(
		outcomes(@answers),
		{ ok => 40, rate_limited => 600 },
		'let one of 16 simultaneous tries in');
};

subtest 'a flood of 400,000 new keys into room for 1,024' => sub {
	my $shared = 'SELECT sum(allocated_size) FROM pg_shmem_allocations WHERE name IS NOT NULL';
	my $before = value($dbh, $shared);

	is(allowed($dbh, 'hammer', 5, 'default', 10), 5, 'a key uses up its burst');
	my $hammer = start_load $node, 2, sub { allowed($_[0], 'hammer', 5, 'default', 100) || () };
	my @waves  = repeat $node,     4, 10, sub {
		my ($db, $client, $turn) = @_;
		my $allowed = value($db, <<'SQL', "flood $client $turn ", $seldom);
SELECT count(*) FILTER (WHERE allowed)
FROM generate_series(1, 10000) n, stock.rate_limit(? || n, ?)
SQL
		my $bytes = value($db, 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts');
		return { client => $client, turn => $turn, allowed => $allowed, bytes => $bytes };
	};
	is_deeply([ stop_load $hammer ], [], 'the flood does not reset that key while it hammers');
	is(sum0(map { $_->{allowed} } @waves), 400_000, 'new keys are still let in');
	is(value($dbh, $shared),               $before, 'shared memory does not grow');

	my %bytes = map { ("$_->{client} $_->{turn}" => $_->{bytes}) } @waves;
	cmp_ok($bytes{"$_ 10"} - $bytes{"$_ 2"}, '<', 256 * 1024, "nor does the memory of backend $_")
	  for 1 .. 4;
};

ends_clean($node);
done_testing;
