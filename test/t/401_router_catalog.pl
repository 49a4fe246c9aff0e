# The router offers what stock offers, to the same roles.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StockRouter;
use StockTest;
use Test::More;

my $node   = start_node('catalog');
my $shard  = connect_to($node);
my $router = create_router($node, 'router', []);

sub same_on_both
{
	my ($name, $sql, @parameters) = @_;
	my @expected = split /\n/, rows_of($shard, $sql, @parameters);
	return is_deeply([ split /\n/, rows_of($router, $sql, @parameters) ], @expected ? \@expected : ['some row'], $name);
}

same_on_both('functions', <<'SQL');
SELECT proname, pg_get_function_arguments(oid), pg_get_function_result(oid), provolatile, proisstrict, prorows,
       obj_description(oid, 'pg_proc')
FROM pg_proc WHERE pronamespace = 'stock'::regnamespace AND proname NOT IN ('shard_of', 'omit_defaults') ORDER BY 1
SQL
same_on_both('views and composite types', <<'SQL');
SELECT relname, relkind, attname, format_type(atttypid, atttypmod),
       coalesce(obj_description(c.oid, 'pg_class'), obj_description(reltype, 'pg_type'))
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
WHERE relnamespace = 'stock'::regnamespace AND relkind IN ('v', 'c') ORDER BY relname, attnum
SQL
same_on_both('order states', 'SELECT enum_range(NULL::stock.order_status)::text');

is( rows_of($router,
		q{SELECT relname FROM pg_class WHERE relnamespace = 'stock'::regnamespace AND relkind NOT IN ('v', 'c')}),
	'',
	'the router has none of the private tables');
is(rows_of($shard, <<'SQL'), '', 'all text in the views of a shard sorts bytewise, as the router assumes');
SELECT attrelid::regclass, attname
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_collation o ON o.oid = attcollation
WHERE relnamespace = 'stock'::regnamespace AND relkind = 'v' AND relname <> 'stats' AND collname <> 'C'
SQL

# Before and after the shards are declared.
my $order = q{SELECT * FROM stock.place_order('o', 'A')};
like(failure_of($router, $_), qr/^55000 the router has no shards\nHINT: .*create_shards/, "without shards: $_")
  for $order, 'SELECT * FROM stock.audit()', 'SELECT * FROM stock.shard_of()';
$shard->do(q{CREATE ROLE router LOGIN; SELECT stock.grant_access('router', 'admin')});
$router->do(q{SELECT stock_router.create_shards(?, login => 'router')}, undef, [ $node->connstr('postgres') ]);

my $privileges = <<'SQL';
SELECT 'schema', has_schema_privilege($1, 'stock', 'USAGE')
UNION ALL
SELECT proname, has_function_privilege($1, oid, 'EXECUTE')
FROM pg_proc WHERE pronamespace = 'stock'::regnamespace AND proname NOT IN ('shard_of', 'omit_defaults')
UNION ALL
SELECT relname || ' ' || p, has_table_privilege($1, oid, p)
FROM pg_class, unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) p
WHERE relnamespace = 'stock'::regnamespace AND relkind = 'v'
ORDER BY 1
SQL

# What a role gets when it tries one thing of each level, then the router's own objects.
my @tries = (
	q{SELECT * FROM stock.levels WHERE shop = 'acme'},
	'SELECT (SELECT count(*) FROM stock.stats), stock.health(), stock.shard_of()',
	$order,
	q{SELECT stock.create_item('A', 5), stock.audit(), stock.prune('1 day')},
	q{SELECT * FROM stock_router.remote_create_item(0, 'B', 5, 'default')},
	'SELECT * FROM stock_router.levels_0',
	'SELECT stock_router.drop_shards()');
my %allowed = (none => 0, read => 2, sell => 3, admin => 4);

$shard->do('CREATE ROLE app LOGIN');
my $app = connect_to($node, dbname => 'router', user => 'app');
for my $level (qw(none admin sell read none))
{
	my $change = $level eq 'none' ? q{SELECT stock.revoke_access('app')} : "SELECT stock.grant_access('app', '$level')";
	$router->do($change);
	is_deeply(
		[ map { failure_of($app, $_) =~ s/^42501 .*/denied/sr } @tries ],
		[ map { $_ < $allowed{$level} ? 'no error' : 'denied' } keys @tries ],
		"level $level on the router, and none on the shard, allows that and no more");
	$shard->do($change);
	same_on_both("privileges of level $level", $privileges, 'app');
	$shard->do(q{SELECT stock.revoke_access('app')});
}
is(rows_of($router, q{SELECT DISTINCT actor FROM stock.movements}), 'router', 'the actor is the router\'s login');
is(rows_of($app, 'SELECT count(*), count(umoptions) FROM pg_user_mappings'), '2|0', 'whose password is hidden');

$router->do(q{SELECT stock.grant_access('app', 'read'); CREATE SCHEMA own AUTHORIZATION app});
$app->do(<<'SQL');
CREATE FUNCTION own.sha256(bytea) RETURNS bytea LANGUAGE sql RETURN (1 / (random() * 0)::int)::text::bytea;
CREATE FUNCTION own.current_setting(text) RETURNS text LANGUAGE sql RETURN (1 / (random() * 0)::int)::text;
SET search_path = own, pg_catalog
SQL
is(rows_of($app, q{SELECT stock.available(sku), available FROM stock.levels WHERE shop = 'default'}),
	'4|4', 'the caller\'s search_path changes nothing');

$node->safe_psql('postgres', 'CREATE DATABASE generous');
my $generous = connect_to($node, dbname => 'generous', PrintWarn => 0);
$generous->do("ALTER DEFAULT PRIVILEGES GRANT ALL ON $_ TO app") for qw(TABLES FUNCTIONS SCHEMAS);
$generous->do('CREATE EXTENSION stock_router CASCADE');
is( rows_of($generous, <<'SQL'), '0|0|0', 'default privileges give nothing away');
SELECT has_schema_privilege('app', 'stock_router', 'USAGE'), has_table_privilege('app', 'stock.levels', 'SELECT'),
       has_function_privilege('app', 'stock.shard_of(text)', 'EXECUTE')
SQL

like(
	failure_of($shard, 'CREATE EXTENSION stock_router CASCADE'),
	qr/^42710 stock_router cannot share a database with stock/,
	'a shard cannot be a router');

# What the generator cannot route stops the build.
my ($install_script) = grep { !/--.*--/ } glob 'sql/stock--*.sql';
my %additions = (
	q{CREATE FUNCTION stock.extra() RETURNS bigint LANGUAGE c AS 'x', 'y';} => qr{needs router/all_shards/extra.sql},
	q{CREATE DOMAIN stock.extra AS text;}                                   => qr{cannot tell .* CREATE DOMAIN});
for my $statement (sort keys %additions)
{
	my $file = PostgreSQL::Test::Utils::tempdir() . '/stock.sql';
	append_to_file($file, slurp_file($install_script) . $statement);
	command_fails_like([ 'perl', 'router/generate.pl', $file ], $additions{$statement}, "generating with $statement");
}

done_testing;
