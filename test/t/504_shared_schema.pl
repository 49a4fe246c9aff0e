# Installing into a schema "stock" where another role has objects: none is run, and none is touched.
# 502_upgrade.pl does the same for updates.
use strict;
use warnings;

use StockFaults;
use StockNeighbour;
use StockTest;
use Test::More;

my $node = new_node('shared');
$node->start;
$node->safe_psql('postgres', 'CREATE ROLE neighbour; CREATE ROLE guest; CREATE ROLE app');

# The router's shard is the first of these databases.
for my $extension (qw(stock stock_router))
{
	subtest $extension => sub {
		$node->safe_psql('postgres', "CREATE DATABASE $extension");
		my $dbh = connect_to($node, dbname => $extension, PrintWarn => 0);
		$dbh->do('CREATE SCHEMA stock; GRANT USAGE ON SCHEMA stock TO PUBLIC; CREATE EXTENSION citext SCHEMA stock');
		$dbh->do('ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO guest');
		move_in($dbh);
		my $before = neighbours_privileges($dbh);

		is(sqlstate_of($dbh, "BEGIN; CREATE EXTENSION $extension CASCADE"), '00000', 'it installs') or diag $dbh->errstr;
		is(value($dbh, 'SHOW search_path'), '"$user", public', "and leaves the transaction's search_path alone");
		$dbh->do('COMMIT');
		is_deeply(neighbours_privileges($dbh), $before, "the neighbour's objects and privileges stay");

		$dbh->do('SELECT stock_router.create_shards(?)', undef, [ $node->connstr('stock') ]) if $extension ne 'stock';
		is(answer($dbh, 'create_item(?::text, 1::bigint)', $extension), 'ok', 'a call reaches our function');
		is(sqlstate_of($dbh, 'SELECT stock.health(), stock.audit(), (SELECT count(*) FROM stock.stats)'),
			'00000', 'so do the calls that our functions make');

		$dbh->do("SELECT stock.grant_access('$_', 'admin')") for qw(neighbour guest app);
		ok(!value($dbh, q{SELECT count(proacl) FROM pg_proc WHERE proname LIKE 'citext%'}),
			"grant_access leaves another extension's functions alone");
		$dbh->do("SELECT stock.revoke_access('$_'::text)") for qw(neighbour guest app);
		is_deeply(neighbours_privileges($dbh), $before, 'granting and revoking a level changes nothing else');
		ok(!value($dbh, q{SELECT has_table_privilege('guest', 'stock.levels', 'SELECT')}), 'and the level is gone');
	};
}
is(sqlstate_of(connect_to($node), 'DROP ROLE app'), '00000', 'a role that had only a level can be dropped');

done_testing;
