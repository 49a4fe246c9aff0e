# Upgrades, done as a DBA does them: install the new files over the old, restart,
# ALTER EXTENSION.  The data must survive, and the result must equal a fresh install.
#
# Every release in test/upgrade/releases.txt is upgraded to this tree, with its router.
# This tree is also upgraded to a made-up next release, with a right script and with wrong ones.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StockInstall;
use StockNeighbour;
use StockRouter;
use StockTest;
use Test::More;

# Times, ids and tokens are not repeatable: they differ between two loads of the same data.
my $COLUMNS = q{
	SELECT c.oid::regclass, string_agg(quote_ident(a.attname), ', ' ORDER BY a.attnum)
	FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
	WHERE c.relnamespace = 'stock'::regnamespace AND c.relkind = 'v' AND c.relname <> 'stats'
	  AND (? OR a.atttypid <> 'timestamptz'::regtype AND a.attname NOT IN ('id', 'token'))
	GROUP BY 1};

# An item with more sales than its row has room for, of which only the first to end is exclusive
my $MANY_SALES = q{
	SELECT stock.create_item('veteran', 5), stock.set_sale('first', '{veteran}', ends_at => now() + '1 day');
	SELECT stock.set_sale('open ' || n, '{veteran}', exclusive => false) FROM generate_series(1, 9) n};

sub view_columns
{
	my ($node, $dbname, %options) = @_;
	my $rows = connect_to($node, dbname => $dbname)
	  ->selectall_arrayref($COLUMNS, undef, $options{repeatable_only} ? 0 : 1);
	return { map { @$_ } @$rows };
}

sub view_rows
{
	my ($node, $dbname, $columns) = @_;
	my $dbh = connect_to($node, dbname => $dbname);
	return {
		map { $_ => $dbh->selectcol_arrayref("SELECT ROW($columns->{$_})::text FROM $_ ORDER BY 1") }
		  keys %$columns
	};
}

# In this mode pg_dump writes out an extension's members, with their privileges,
# comments and dropped columns.  It also pins their OIDs, which may differ.
sub catalog
{
	my ($node, $dbname) = @_;
	my $dump = run_in('.', qw(pg_dump --schema-only --binary-upgrade --dbname), $node->connstr($dbname));
	my $dumped_tables = $node->safe_psql($dbname,
		q(SELECT t::regclass::text, condition FROM pg_extension, unnest(extconfig, extcondition) u (t, condition)
		  WHERE extname = 'stock' ORDER BY 1));
	my $noise = qr/^(?:--|\\|$)|binary_upgrade_(?:set_next|create_empty)|^SET relfrozenxid|^WHERE oid = |setval/;
	return [ grep { !/$noise/ } split /\n/, "$dump\n$dumped_tables" ];
}

sub load_data
{
	my ($node, $dbname, $source) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $dbname");
	$node->safe_psql($dbname,    "CREATE EXTENSION stock;\n" . slurp_file("$source/test/upgrade/data.sql") . $MANY_SALES);
	return;
}

# The worker empties stock.unsettled.
sub empty_tables
{
	my ($node, $dbname) = @_;
	my $dbh    = connect_to($node, dbname => $dbname);
	my $tables = $dbh->selectcol_arrayref(
		q(SELECT oid::regclass FROM pg_class
		  WHERE relnamespace = 'stock'::regnamespace AND relkind = 'r' AND relname <> 'unsettled'));
	return [ grep { !$dbh->selectrow_array("SELECT count(*) FROM $_") } @$tables ];
}

sub check_sales_go_on
{
	my ($node) = @_;
	is( $node->safe_psql(
			'upgraded', q{SELECT ok FROM stock.set_sale('one more', '{veteran}', exclusive => false);
			SELECT outcome FROM stock.place_order('outside', 'veteran');
			SELECT outcome FROM stock.place_order('inside', 'veteran', sale_key => 'first');
			SELECT max(cardinality(sale_ids)) FROM stock.item}),
		"t\nsale_only\nok\n8",
		'an item keeps all its sales, and its row only a few');
	return;
}

sub check_orders_go_on
{
	my ($node) = @_;
	my $dbh = connect_to($node, dbname => 'upgraded');
	$dbh->do('SET ROLE seller');
	is( $dbh->selectrow_array(q(SELECT replayed FROM stock.place_order('pending', 'mug', 2, 'ann'))),
		1, 'an old order replays, for a role that had access before');
	is( $dbh->selectrow_array(q(SELECT status FROM stock.confirm_payment('paying', 'second try'))),
		'paid', 'an old payment completes');
	is( $dbh->selectrow_array(q(SELECT outcome FROM stock.place_order('new', 'mug', ttl => '50 ms'))),
		'ok', 'a new order is placed');
	ok(wait_for_query($dbh, q(SELECT status = 'cancelled' FROM stock.orders WHERE order_key = 'new')),
		'and the worker expires it');
	$dbh->do('RESET ROLE');
	$dbh->do(
		q(SELECT stock.set_policy('cap', safety_stock => 1, backorder_limit => 2);
		  SELECT stock.place_order('pre-order', 'cap', 2); SELECT stock.increment('cap', 5); SELECT stock.settle()));
	is( rows_of($dbh, q(SELECT shortfall, withheld, reserved, backordered FROM stock.levels WHERE sku = 'cap')),
		'0|1|1|1', 'an old item in shortfall takes rules and a backorder');
	audit_is_empty($node, 'the audit is empty', 'upgraded');
	return;
}

# Returns the node, which also has the databases "old" (not upgraded) and "fresh".
sub check_upgrade
{
	my ($name, $server, $old_source, $new_source) = @_;
	my $node = new_node($name, install_path => $server->{install_path});
	$node->start;
	$node->safe_psql('postgres', 'CREATE ROLE reader; CREATE ROLE seller; CREATE ROLE keeper');
	load_data($node, 'old', $old_source);
	is_deeply(empty_tables($node, 'old'), [], 'the data fills every table');
	my $old_columns = view_columns($node, 'old');
	my $old_rows    = view_rows($node, 'old', $old_columns);

	$node->stop;
	make_install($new_source, $server);
	$node->start;
	$node->safe_psql('postgres', 'CREATE DATABASE upgraded TEMPLATE old');

	# The connection outlives the update, as those in a pool do.
	my $dbh  = connect_to($node, dbname => 'upgraded', RaiseError => 0);
	my $read = q(SELECT stock.available('print'));
	if (version_of("$old_source/stock.control") ne version_of("$new_source/stock.control"))
	{
		$dbh->do($read);
		is($dbh->state, '55000', 'the new library refuses the old schema');
		like($dbh->errstr, qr/ALTER EXTENSION stock UPDATE/, 'and says what to do');
	}
	my $changed_settings = $node->safe_psql(
		'upgraded', q{
		SET work_mem = '7MB'; BEGIN;
		CREATE TEMP TABLE earlier AS SELECT name, setting FROM pg_settings;
		ALTER EXTENSION stock UPDATE;
		TABLE earlier EXCEPT SELECT name, setting FROM pg_settings;
		COMMIT});
	is($changed_settings, '', 'the rest of a migration runs with its own settings');
	is($dbh->selectrow_array($read), 47, 'after the update an open connection works');

	is_deeply(view_rows($node, 'upgraded', $old_columns), $old_rows, 'every view shows what it did before');
	load_data($node, 'fresh', $old_source);
	my $columns = view_columns($node, 'fresh', repeatable_only => 1);
	is_deeply(view_rows($node, 'upgraded', $columns), view_rows($node, 'fresh', $columns),
		"the data equals a fresh install's");
	is_deeply(catalog($node, 'upgraded'), catalog($node, 'fresh'), "the catalog equals a fresh install's");
	check_sales_go_on($node);
	check_orders_go_on($node);
	return $node;
}

# Updates a database of the old version in which users have built on the extension, and beside it.
sub check_users_objects_stay
{
	my ($dbh, $extension) = @_;
	move_in($dbh);
	$dbh->do(
		q{CREATE VIEW on_view AS SELECT sku FROM stock.levels;
		  CREATE FUNCTION on_function() RETURNS bigint RETURN stock.available('print'::text);
		  GRANT EXECUTE ON FUNCTION stock.audit TO guest;
		  ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO guest});
	my $before = neighbours_privileges($dbh);
	is(failure_of($dbh, "ALTER EXTENSION $extension UPDATE"), 'no error', "$extension updates in a shared schema");
	is_deeply(neighbours_privileges($dbh), $before, "the neighbour's objects and privileges stay");
	is( rows_of(
			$dbh, q{SELECT on_function(), has_function_privilege('guest', 'stock.audit()', 'EXECUTE')
			        FROM on_view WHERE sku = 'print'}),
		'47|1',
		"so do users' views, functions and grants");
	is( rows_of(
			$dbh, q{SELECT bool_or(has_table_privilege('guest', to_regclass(name), 'SELECT'))
			        FROM unnest('{stock.order_record, stock.pick_list}'::text[]) name}),
		0,
		'default privileges open nothing new');
	return;
}

sub check_damage_is_not_hidden
{
	my ($node) = @_;
	my $ledger = 'SELECT id, sku, kind, reserved_delta FROM stock.movements ORDER BY id';
	$node->safe_psql('postgres', 'CREATE DATABASE damaged TEMPLATE old');
	my $dbh      = connect_to($node, dbname => 'damaged', AutoCommit => 0);
	my %error_of = (
		q{DELETE FROM stock.item WHERE sku = 'mug'}                              => qr/is missing from stock\.item/,
		q{UPDATE stock.order_record SET lines = '{1}' WHERE order_key = 'paying'} => qr/"paying" has malformed lines/,
		q{ALTER TABLE stock.movement RENAME line TO number}   => qr/does not match.*Column "line" of table "movement"/s,
		q{SET TRANSACTION ISOLATION LEVEL REPEATABLE READ} => qr/must run at READ COMMITTED/);
	for my $damage (sort keys %error_of)
	{
		$dbh->do($damage);
		like(eval { $dbh->do('ALTER EXTENSION stock UPDATE') } // $@, $error_of{$damage}, "no update after $damage");
		$dbh->rollback;
	}

	my $before = $node->safe_psql(
		'damaged', qq{DELETE FROM stock.order_record WHERE order_key = 'pending';
		UPDATE stock.movement SET available_delta = -99, reserved_delta = 99 WHERE (order_key, line) = ('paying', 1);
		$ledger});
	my $settings = q{SET maintenance_work_mem = '1TB'; SET max_parallel_maintenance_workers = 0};
	is($node->safe_psql('damaged', "$settings; ALTER EXTENSION stock UPDATE; $ledger"),
		$before, 'the ledger keeps the movements that no longer fit an order');
	indexes_are_whole($node, 'and its indexes are whole without workers', 'damaged');
	return;
}

# The orders are stored 3,000 times, out of the order of their ids, and the script is left 1 MB to work in.
# One's movements no longer fit it, so they reach the new ledger when workers are already indexing that.
sub check_history_beyond_memory
{
	my ($node, $server) = @_;
	$node->safe_psql('postgres', 'CREATE DATABASE large TEMPLATE old');
	$node->safe_psql(
		'large', q{
		CREATE TABLE o AS SELECT r.*, n FROM stock.order_record r, generate_series(1, 3000) n;
		CREATE TABLE m AS SELECT r.*, n FROM stock.movement r, generate_series(1, 3000) n WHERE order_id IS NOT NULL;
		UPDATE o SET id = id + 1000 * n, order_key = order_key || ' ' || n;
		UPDATE m SET id = id + 1000 * n, order_key = order_key || ' ' || n, order_id = order_id + 1000 * n, actor = n / 7;
		ALTER TABLE o DROP n;
		ALTER TABLE m DROP n;
		INSERT INTO stock.order_record SELECT * FROM o ORDER BY md5(id::text);
		INSERT INTO stock.movement SELECT * FROM m ORDER BY md5(id::text);
		UPDATE stock.movement SET available_delta = -99, reserved_delta = 99 WHERE order_key = 'pending 3000'});
	my $columns = { view_columns($node, 'large')->%{qw(stock.orders stock.order_lines stock.movements)} };
	my $before  = view_rows($node, 'large', $columns);

	my $share       = run_in('.', $server->{pg_config}, '--sharedir');
	my ($installed) = glob "$share/extension/stock--0.1.0--*.sql";
	my $script      = slurp_file($installed);
	write_file($installed, $script =~ s/256 \* 1024/0/r);
	$node->safe_psql('large', q{SET maintenance_work_mem = '1MB'; ALTER EXTENSION stock UPDATE});
	write_file($installed, $script);

	is_deeply(view_rows($node, 'large', $columns), $before, 'a history that takes several passes shows what it did');
	is( $node->safe_psql(
			'large', q{SELECT DISTINCT order_key FROM stock.movement WHERE kind = 'reserve';
			SELECT count(*) * 64 > 1024 * 1024 FROM stock.movements WHERE kind = 'reserve'}),
		"pending 3000\nt",
		'and each other line stands for its placement');
	indexes_are_whole($node, 'and every index has every row', 'large');
	return;
}

# The old release's scripts are still installed.  The shard is updated first, as docs/scaling.md says.
sub check_router_upgrade
{
	my ($node, $old_version) = @_;
	$node->safe_psql('postgres', 'CREATE DATABASE shard TEMPLATE old');
	$node->safe_psql('shard',    'ALTER EXTENSION stock UPDATE');
	my %routers;
	for my $name (qw(router_upgraded router_shared router_fresh))
	{
		my $version = $name eq 'router_fresh' ? '' : "VERSION '$old_version'";
		$node->safe_psql('postgres', "CREATE DATABASE $name");
		my $dbh = $routers{$name} = connect_to($node, dbname => $name, PrintWarn => 0);
		$dbh->do("CREATE EXTENSION stock_router $version CASCADE; SELECT stock.grant_access('seller', 'sell')");
		$dbh->do('SELECT stock_router.create_shards(?)', undef, [ $node->connstr('shard') ]);
	}

	my $router = $routers{router_upgraded};
	my $replay = q(SELECT replayed FROM stock.place_order('pending', 'mug', 2, 'ann'));
	$router->do('SET ROLE seller');
	is(rows_of($router, $replay), 1, 'the old router reaches an updated shard');
	$node->safe_psql('router_upgraded', 'ALTER EXTENSION stock_router UPDATE');
	is(rows_of($router, $replay), 1, 'so does the updated one, in an open session');
	is_deeply(catalog($node, 'router_upgraded'), catalog($node, 'router_fresh'), "its catalog equals a fresh install's");
	check_users_objects_stay($routers{router_shared}, 'stock_router');
	return;
}

sub write_file
{
	my ($file, $text) = @_;
	unlink $file;
	append_to_file($file, $text);
	return;
}

for my $commit (releases())
{
	subtest "from $commit to this tree" => sub {
		my $server  = bare_server();
		my $release = install_release($commit, $server);
		my $node    = check_upgrade("from_$commit", $server, $release, commit_checkout());
		$node->safe_psql('postgres', 'CREATE ROLE neighbour; CREATE ROLE guest; CREATE DATABASE shared TEMPLATE old');
		check_users_objects_stay(connect_to($node, dbname => 'shared'), 'stock');
		check_damage_is_not_hidden($node);
		check_history_beyond_memory($node, $server);
		check_router_upgrade($node, version_of("$release/stock.control"));
		$node->stop;
	};
}

subtest 'from this tree to a made-up next release' => sub {
	my ($server, $next) = (bare_server(), commit_checkout());
	my $version = version_of('stock.control');
	install_this_tree($server);

	# The next release has a new index, a changed view, a new view and a new function for admins.
	my @step = (
		'CREATE INDEX order_buyer_idx ON stock.order_record (buyer);',
		q(COMMENT ON INDEX stock.order_buyer_idx IS 'private: orders by buyer';));
	write_file("$next/stock.control", slurp_file('stock.control') =~ s/'\Q$version\E'/'99.0.0'/r);
	write_file("$next/sql/$_.sql", join "\n", @step) for 'parts/19_next', "updates/$version";
	write_file("$next/sql/parts/50_leases.sql",
		slurp_file('sql/parts/50_leases.sql') =~ s/expires_at(?=\nFROM)/expires_at, released/r);
	write_file("$next/sql/parts/79_next.sql", <<'SQL');
CREATE FUNCTION stock.made_up(shop text DEFAULT 'default')
RETURNS text
LANGUAGE sql AS 'SELECT shop';
COMMENT ON FUNCTION stock.made_up IS 'name the shop';
CREATE VIEW stock.shops AS SELECT DISTINCT shop FROM stock.item;
SQL
	my $node = check_upgrade('next', $server, '.', $next);
	is($node->safe_psql('upgraded', 'SELECT released FROM stock.leases'), 'f', 'the view has its new column');

	$node->safe_psql('postgres', 'CREATE DATABASE narrowed TEMPLATE old');
	is( $node->safe_psql(
			'narrowed', q{REVOKE SELECT ON stock.reviews FROM reader; ALTER EXTENSION stock UPDATE;
			SELECT has_table_privilege('reader', v, 'SELECT') FROM unnest('{stock.reviews, stock.shops}'::text[]) v}),
		"f\nf",
		'a role that has only a part of a level gains nothing');

	my $installed = run_in('.', $server->{pg_config}, '--sharedir') . "/extension/stock--$version--99.0.0.sql";
	my $script    = slurp_file($installed);
	my $fresh     = catalog($node, 'fresh');
	my @left_out  = ('COMMENT ON INDEX stock.order_buyer_idx', 'UPDATE pg_init_privs');
	for my $i (keys @left_out)
	{
		write_file($installed, $script =~ s/\Q$left_out[$i]\E.*//r);
		$node->safe_psql('postgres', "CREATE DATABASE wrong_$i TEMPLATE old");
		$node->safe_psql("wrong_$i", 'ALTER EXTENSION stock UPDATE');
		ok(!eq_array(catalog($node, "wrong_$i"), $fresh), "a script is caught that lacks $left_out[$i]");
	}
	$node->stop;
};

done_testing;
