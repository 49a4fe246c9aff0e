# Declaring shards: the mistakes that are refused, a dump of the router, and PgBouncer.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StockRouter;
use StockTest;
use Test::More;

my $node   = start_node('shards');
my @shards = map { create_shard($node, "shard$_") } 0 .. 1;
my $router = create_router($node, 'router', []);

my $create = 'SELECT stock_router.create_shards(?)';
my $move   = 'SELECT stock_router.move_shard(?, ?)';
for my $case (
	[ undef,                             qr/^22023 conninfos must name at least one/ ],
	[ [],                                qr/^22023 conninfos must name at least one/ ],
	[ [undef],                           qr/^22004 conninfo/ ],
	[ ['shard0'],                        qr/^22023 conninfo must be a list of keyword=value/ ],
	[ ["$shards[0] options='"],          qr/^22023 conninfo must be a list of keyword=value/ ],
	[ [ $node->connstr ],                qr/^22023 conninfo must hold a dbname/ ],
	[ ["$shards[0] password=x"],         qr/^22023 conninfo must not hold a user or a password/ ],
	[ ["$shards[0] colour=red"],         qr/^HV00D invalid option "colour"/ ],
	[ [ @shards, $shards[0] ],           qr/^22023 shard 2 would share its database/ ],
	[ [ $node->connstr('missing') ],     qr/^55000 cannot use shard 0: .*database "missing" does not exist/ ],
	[ [ $node->connstr('template1') ],   qr/^55000 cannot use shard 0: .*"stock.*" does not exist/ ])
{
	like(failure_of($router, $create, $case->[0]), $case->[1], "create_shards refuses: $case->[1]");
}

$router->do($create, undef, \@shards);
like(failure_of($router, $create, \@shards), qr/^42710 the router already has shards/, 'shards are declared once');

my @shops = map { shop_on($router, $_) } 0 .. 1;
$router->do(q{SELECT FROM stock.create_item('A', ?, ?)}, undef, 10 + $_, $shops[$_]) for 0 .. 1;

sub works
{
	my ($dbh, $name) = @_;
	return is(
		rows_of($dbh, q{SELECT available, stock.available(sku, shop) FROM stock.levels ORDER BY 1}),
		"10|10\n11|11", $name);
}

like(failure_of($router, $move, $_, $shards[0]), qr/^22023 shard must be between 0 and 1/, 'move of no shard')
  for -1, 2, undef;
like(
	failure_of($router, $move, 0, "$shards[1] application_name=other"),
	qr/^55000 cannot use shard 0: it holds shop "$shops[1]", which belongs on shard 1/,
	'a move to the data of another shard is refused');
works($router, 'and leaves the router as it was');

my $name = q{it's a \\ "name"};
$router->do($move, undef, 0, "$shards[0] application_name = '" . ($name =~ s/(['\\])/\\$1/gr) . q{'});
works($router, 'a move with a quoted value');
is(rows_of($router, q{SELECT count(*) FROM pg_stat_activity WHERE application_name = ?}, $name),
	2, 'reaches both engines');

$router->do(q{CREATE ROLE seller LOGIN});
$node->safe_psql("shard$_", q{SELECT stock.grant_access('seller', 'sell')}) for 0 .. 1;
like(
	failure_of($router, q{SELECT stock_router.set_login('seller')}),
	qr/^55000 cannot use shard 0: the router's login lacks the level admin/,
	'a login needs the level admin');
works($router, 'the old login stays');

my $other = connect_to($node, dbname => 'router');
works($other, 'a second session');
$node->safe_psql("shard$_", q{SELECT stock.grant_access('seller', 'admin')}) for 0 .. 1;
$router->do(q{SELECT stock_router.set_login('seller', ?)}, undef, $name);
works($other, 'goes on after set_login');
is(rows_of($other, q{SELECT count(DISTINCT datname) FROM pg_stat_activity WHERE usename = 'seller'}),
	2, 'with the new login');

$router->do(q{SELECT stock.grant_access('seller', 'read')});
my $dump = PostgreSQL::Test::Utils::tempdir() . '/router.dump';
$router->do('CREATE DATABASE restored');
$node->command_ok([ 'pg_dump',    '-Fc', '-f', $dump, 'router' ], 'pg_dump of the router');
$node->command_ok([ 'pg_restore', '-j2', '--exit-on-error', '-d', 'restored', $dump ], 'pg_restore');
works(connect_to($node, dbname => 'restored', user => 'seller'), 'the copy has the shards, the login and the grants');

$router->do('SELECT stock_router.drop_shards()');
like(failure_of($other, q{SELECT stock.available('A')}), qr/^55000 the router has no shards/, 'drop_shards');
like(failure_of($router, $create, [ reverse @shards ]), qr/^55000 .* belongs on shard/, 'another order is refused');

my $pooler = start_pgbouncer($node, default_pool_size => 2);
$router->do($create, undef, [ map { $pooler->connstr("shard$_") } 0 .. 1 ]);
works($_, 'the shards are declared again, behind PgBouncer') for $router, $other;

$router->do('SELECT stock_router.drop_shards(); DROP EXTENSION stock_router');
is(rows_of($router, q{SELECT srvname FROM pg_foreign_server UNION SELECT nspname FROM pg_namespace WHERE nspname = 'stock_router'}),
	'', 'the extension leaves nothing of the shards behind');

done_testing;
