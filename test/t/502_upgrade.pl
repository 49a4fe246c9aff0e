# Upgrades, done as a DBA does them: install the new files over the old, restart,
# ALTER EXTENSION.  The data must survive, and the result must equal a fresh install.
#
# Every release in test/upgrade/releases.txt is upgraded to this tree.  This tree is
# also upgraded to a made-up next release, with a right script and with wrong ones.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StockInstall;
use StockTest;
use Test::More;

# Times, ids and tokens are not repeatable: they differ between two loads of the same data.
my $COLUMNS = q{
	SELECT c.oid::regclass, string_agg(quote_ident(a.attname), ', ' ORDER BY a.attnum)
	FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
	WHERE c.relnamespace = 'stock'::regnamespace AND c.relkind = 'v' AND c.relname <> 'stats'
	  AND (? OR a.atttypid <> 'timestamptz'::regtype AND a.attname NOT IN ('id', 'token'))
	GROUP BY 1};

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
	my $noise = qr/^(?:--|\\|$)|binary_upgrade_(?:set_next|create_empty)|^SET relfrozenxid|^WHERE oid = /;
	return [ grep { !/$noise/ } split /\n/, "$dump\n$dumped_tables" ];
}

sub load_data
{
	my ($node, $dbname, $source) = @_;
	$node->safe_psql('postgres', "CREATE DATABASE $dbname");
	$node->safe_psql($dbname,    "CREATE EXTENSION stock;\n" . slurp_file("$source/test/upgrade/data.sql"));
	return;
}

sub empty_tables
{
	my ($node, $dbname) = @_;
	my $dbh    = connect_to($node, dbname => $dbname);
	my $tables = $dbh->selectcol_arrayref(
		q(SELECT oid::regclass FROM pg_class WHERE relnamespace = 'stock'::regnamespace AND relkind = 'r'));
	return [ grep { !$dbh->selectrow_array("SELECT count(*) FROM $_") } @$tables ];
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
	$node->safe_psql('upgraded', 'ALTER EXTENSION stock UPDATE');
	is($dbh->selectrow_array($read), 47, 'after the update an open connection works');

	is_deeply(view_rows($node, 'upgraded', $old_columns), $old_rows, 'every view shows what it did before');
	load_data($node, 'fresh', $old_source);
	my $columns = view_columns($node, 'fresh', repeatable_only => 1);
	is_deeply(view_rows($node, 'upgraded', $columns), view_rows($node, 'fresh', $columns),
		"the data equals a fresh install's");
	is_deeply(catalog($node, 'upgraded'), catalog($node, 'fresh'), "the catalog equals a fresh install's");
	check_orders_go_on($node);
	return $node;
}

sub write_file
{
	my ($file, $text) = @_;
	unlink $file;
	append_to_file($file, $text);
	return;
}

for my $commit (slurp_file('test/upgrade/releases.txt') =~ /^([^#\s]\S*)/mg)
{
	subtest "from $commit to this tree" => sub {
		my ($server, $release) = (bare_server(), scratch_dir());
		run_in('.', qw(git archive --output), "$release/release.tar", $commit);
		run_in($release, qw(tar -xf release.tar));
		make_install($release, $server);
		check_upgrade("from_$commit", $server, $release, commit_checkout())->stop;
	};
}

subtest 'from this tree to a made-up next release' => sub {
	my ($server, $next) = (bare_server(), commit_checkout());
	my $version = version_of('stock.control');
	run_in('.', qw(cp -rn), "$ENV{STOCK_STAGE}/.", $server->{root});    # built already

	# The next release has a new index, a new comment and a new function for admins.
	my @changes = (
		'CREATE INDEX order_buyer_idx ON stock.order_record (buyer);',
		q(COMMENT ON INDEX stock.order_buyer_idx IS 'private: orders by buyer';),
		qq(CREATE FUNCTION stock.made_up(shop text DEFAULT 'default')\nRETURNS text\nLANGUAGE sql AS 'SELECT shop';),
		q(COMMENT ON FUNCTION stock.made_up IS 'name the shop';));
	my @script = (
		@changes,
		'REVOKE ALL ON FUNCTION stock.made_up FROM PUBLIC;',
		'GRANT EXECUTE ON FUNCTION stock.made_up TO keeper;',

		# Otherwise pg_dump takes that grant for a part of the extension, and leaves it out.
		'UPDATE pg_catalog.pg_init_privs SET initprivs = initprivs[1:1]'
		  . q( WHERE classoid = 'pg_proc'::regclass AND objoid = 'stock.made_up'::regproc;));
	write_file("$next/stock.control", slurp_file('stock.control') =~ s/'\Q$version\E'/'99.0.0'/r);
	write_file("$next/sql/parts/19_next.sql",    join "\n", @changes);
	write_file("$next/sql/updates/$version.sql", join "\n", @script);
	my $node = check_upgrade('next', $server, '.', $next);

	my $installed = run_in('.', $server->{pg_config}, '--sharedir') . "/extension/stock--$version--99.0.0.sql";
	my $fresh     = catalog($node, 'fresh');
	for my $left_out (1, 4, 5, 6)
	{
		write_file($installed, join "\n", @script[ grep { $_ != $left_out } 0 .. $#script ]);
		$node->safe_psql('postgres',        "CREATE DATABASE wrong_$left_out TEMPLATE old");
		$node->safe_psql("wrong_$left_out", 'ALTER EXTENSION stock UPDATE');
		ok(!eq_array(catalog($node, "wrong_$left_out"), $fresh), "a script is caught that lacks $script[$left_out]");
	}
	$node->stop;
};

done_testing;
