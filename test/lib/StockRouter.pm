package StockRouter;

# For the tests of stock_router: shards, a router over them, and buyers who retry.

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils;
use StockTest;
use Test::More;

our @EXPORT = qw(
  create_shard create_router shop_on failure_of rows_of
  start_buyers wait_for_sales stop_buyers sold_once
);

# create_shard(NODE, DATABASE, CLAUSES of CREATE DATABASE) returns the shard's connection string.
sub create_shard
{
	my ($node, $dbname, $clauses) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $dbname " . ($clauses // ''));
	$node->safe_psql($dbname,    'CREATE EXTENSION stock');
	return $node->connstr($dbname);
}

# create_router(NODE, DATABASE, [CONNECTION STRING...], CLAUSES) returns a handle to the router.
sub create_router
{
	my ($node, $dbname, $shards, $clauses) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $dbname " . ($clauses // ''));
	$node->safe_psql($dbname,    'CREATE EXTENSION stock_router CASCADE');
	my $router = connect_to($node, dbname => $dbname, PrintWarn => 0);
	$router->do('SELECT stock_router.create_shards(?)', undef, $shards) if @$shards;
	return $router;
}

# shop_on(ROUTER, SHARD, PREFIX) returns the name of a shop that the shard owns.
sub shop_on
{
	my ($router, $shard, $prefix) = @_;
	return scalar $router->selectrow_array(
		'SELECT ? || n FROM generate_series(1, 100) n WHERE (SELECT shard FROM stock.shard_of(? || n)) = ? LIMIT 1',
		undef, ($prefix // 'shop') x 2, $shard);
}

# failure_of(HANDLE, SQL, PARAMETER...) returns "SQLSTATE message, detail and hint", or "no error".
sub failure_of
{
	my ($dbh, $sql, @parameters) = @_;
	return 'no error' if eval { $dbh->do($sql, undef, @parameters); 1 };
	return $dbh->state . ' ' . ($dbh->errstr =~ s/^ERROR:\s+//r =~ s/\nCONTEXT:.*//sr);
}

# rows_of(HANDLE, SQL, PARAMETER...) returns the rows as psql -At would print them.
sub rows_of
{
	my ($dbh, $sql, @parameters) = @_;
	return join "\n", map { join '|', map { $_ // '' } @$_ } @{ $dbh->selectall_arrayref($sql, undef, @parameters) };
}

my %call = (
	order     => q{SELECT outcome, replayed FROM stock.place_order(?, 'LOAD', ttl => '1 day', shop => ?)},
	decrement => q{SELECT outcome, replayed FROM stock.decrement('LOAD', 1, ?, shop => ?)});

sub _send
{
	my ($dbh, $request) = @_;
	return $dbh->selectrow_hashref($call{ $request->{kind} }, undef, @$request{qw(key shop)});
}

# One buyer.  At the end it repeats every request, the answered ones too.
sub _buy
{
	my ($dbh, $number, $shops, $stop_file) = @_;
	my @requests;
	for (my $round = 0; !-e $stop_file; $round++)
	{
		for my $shop (@$shops)
		{
			my $request = { shop => $shop, key => "$number-$round", kind => $round % 2 ? 'order' : 'decrement' };
			$request->{first} = eval { _send($dbh, $request) }
			  or $request->{error} = $dbh->state . ' ' . $dbh->errstr;
			push @requests, $request;
		}
	}
	$_->{again} = _send($dbh, $_) for @requests;
	return \@requests;
}

# start_buyers(NODE, DATABASE, [SHOP...]) sets four buyers going round the shops, taking one
# unit a call.  It returns once each has been to every shop.
sub start_buyers
{
	my ($node, $dbname, $shops) = @_;
	my $stop_file = PostgreSQL::Test::Utils::tempdir('buyers') . '/stop';
	my $router    = connect_to($node, dbname => $dbname, PrintWarn => 0);
	$router->do(q{SELECT FROM stock.create_item('LOAD', 100000000, ?)}, undef, $_) for @$shops;

	my $clients = spawn_clients(
		4,
		sub {
			my ($number) = @_;
			return _buy(connect_to($node, dbname => $dbname, PrintWarn => 0), $number, $shops, $stop_file);
		});
	wait_for_query($router, q{SELECT count(*) = 4 FROM stock.orders WHERE shop = ? AND order_key LIKE '_-1'},
		$shops->[-1]);
	return { clients => $clients, stop_file => $stop_file, router => $router, shops => $shops };
}

# wait_for_sales(BUYERS, SHOP) waits until they have bought 40 more units there.
sub wait_for_sales
{
	my ($buyers, $shop) = @_;
	my $available = q{SELECT stock.available('LOAD', ?)};
	my $before    = rows_of($buyers->{router}, $available, $shop);
	return wait_for_query($buyers->{router}, "$available <= ?", $shop, $before - 40);
}

# Returns their requests: shop, key, kind, the answer "first" or an "error", and the answer "again".
sub stop_buyers
{
	my ($buyers) = @_;
	append_to_file($buyers->{stop_file}, '');
	return map { @$_ } collect_clients($buyers->{clients});
}

# sold_once(BUYERS, REQUEST...) tests that no request was lost and none took effect twice.
sub sold_once
{
	my ($buyers, @requests) = @_;
	is_deeply([ grep { $_->{again}{outcome} ne 'ok' } @requests ], [], 'every repeated request is ok');
	is_deeply([ grep { $_->{first} && !$_->{again}{replayed} } @requests ], [], 'every answered request had been kept');
	for my $shop (@{ $buyers->{shops} })
	{
		my %count;
		$count{ $_->{kind} }++ for grep { $_->{shop} eq $shop } @requests;
		is( rows_of(
				$buyers->{router},
				q{SELECT reserved, 100000000 - on_hand FROM stock.levels WHERE shop = ? AND sku = 'LOAD'}, $shop),
			"$count{order}|$count{decrement}",
			"$shop gave one unit for each key");
	}
	return is(rows_of($buyers->{router}, 'SELECT * FROM stock.audit()'), '', 'the audit of all shards is empty');
}

1;
