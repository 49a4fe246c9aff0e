# The views show all shards, and ask only the one that a condition on shop leaves.

use strict;
use warnings;

use StockRouter;
use StockTest;
use Test::More;

my $node = start_node('views');

# English puts "a" before "B"; bytes do not.
my $english = q{TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'};
my @shards  = map { create_shard($node, "shard$_", $_ == 1 ? $english : '') } 0 .. 2;
my %routers = (
	bytewise => create_router($node, 'bytewise', \@shards),
	english  => create_router($node, 'english',  \@shards, $english));
my @direct = map { connect_to($node, dbname => "shard$_") } 0 .. 2;
my @shops  = map { shop_on($routers{bytewise}, $_) } 0 .. 2;

# Rows for every view, in each shop.
for my $shard (0 .. 2)
{
	$routers{bytewise}->do("SELECT FROM unnest('{a, B, c}'::text[]) k, stock.$_, shop => \$1)", undef, $shops[$shard])
	  for 'create_item(k, 2', 'set_policy(k, backorder_limit => 1', 'set_sale(k, ARRAY[k], max_per_address => 1',
	  q{place_order(k, 'a', buyer => k, sale_key => 'a', context => '{"address": "here"}'},
	  q{begin_payment(k, k}, q{confirm_payment(replace(k, 'B', 'a'), k},
	  q{block(k}, q{acquire_lease(k, '1 hour'}, q{subscribe(k},
	  q{set_location(k}, q{expect_inbound(k, '[{"sku": "c", "quantity": 2}]', k};
	$direct[$shard]->do(q{UPDATE stock.order_record SET paying_since = paying_since - interval '2 hours'});
}

my @views = split /\n/, rows_of($direct[0], q{SELECT viewname FROM pg_views WHERE schemaname = 'stock' AND viewname <> 'stats'});

# Returns what postgres_fdw would send to the shards.
sub remote_queries
{
	my ($router, $sql) = @_;
	return join "\n", rows_of($router, "EXPLAIN (VERBOSE) $sql") =~ /Remote SQL: SELECT .*? FROM (.*)/g;
}

for my $locale (sort keys %routers)
{
	my $router = $routers{$locale};
	subtest "a router whose locale is $locale" => sub {
		for my $view (@views)
		{
			my $all      = "SELECT v::text FROM stock.$view v";
			my @expected = sort map { split /\n/, rows_of($_, $all) } @direct;
			is_deeply([ sort split /\n/, rows_of($router, $all) ], @expected ? \@expected : ['some row'], "rows of $view");
			is( remote_queries($router, "SELECT * FROM stock.$view WHERE shop = '$shops[1]'"),
				"stock.$view WHERE ((shop = '$shops[1]'))",
				"one shard is asked for one shop's $view");
		}

		like(
			remote_queries($router, "SELECT * FROM stock.orders WHERE shop = '$shops[1]' AND order_key = 'a' AND status = 'paid'"),
			qr/\A(?=.*shop =)(?=.*order_key =)(?=.*status =).*\z/,
			'other conditions go along');

		$router->do('SET plan_cache_mode = force_generic_plan');
		$router->do('PREPARE one_shop (text) AS SELECT * FROM stock.levels WHERE shop = $1', { pg_direct => 1 });
		is( remote_queries($router, "EXECUTE one_shop ('$shops[2]')"),
			'stock.levels WHERE ((shop = $1::text))',
			'so does a parameter, to one shard');

		$router->do('SET enable_sort = off');
		is(rows_of($router, "SELECT $_ FROM stock.orders ORDER BY 1") =~ tr/\n//dr, 'BBBaaaccc', "$_ sorts bytewise")
		  for qw(order_key buyer);
		$router->do('RESET ALL');

		like(failure_of($router, 'DELETE FROM stock.orders'), qr/^55000 .*does not allow deletes/, 'a view only reads');
	};
}

is( remote_queries(
		$routers{bytewise},
		"SELECT * FROM stock.orders JOIN stock.order_lines USING (shop, order_key) WHERE shop = '$shops[0]' AND order_key = 'a'"),
	join("\n", map { "stock.$_ WHERE ((shop = '$shops[0]')) AND ((order_key = 'a'))" } qw(orders order_lines)),
	'with a bytewise locale, conditions reach both sides of a join');

done_testing;
