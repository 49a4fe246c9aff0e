# What the users of the last release can rely on, whether they update its data directory,
# restore its dump or go through its router.
#
# The release's own model test fills a database.  After the update the same model goes on
# with it, as a role that had access before, and through views and functions made before.
# SEED chooses other data, which may lack some of the rarer states.
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils;
use StockInstall;
use StockRouter;
use StockTest;
use Test::More;

my $server  = bare_server();
my $release = install_release((releases())[-1], $server);
my $dir     = scratch_dir();

# The model decides when overdue orders are cancelled.
my $node = new_node('release', install_path => $server->{install_path}, conf => 'stock.expiry = off');
$node->start;

sub model_agrees
{
	my ($name, $dsn, @arguments) = @_;
	local $ENV{PYTHONPATH} = "$release/test/model";
	my @options = ('--dsn' => $dsn, '--state' => "$dir/model", '--seed' => $ENV{SEED} || 1);
	my $output;
	my $passed =
	  IPC::Run::run([ qw(/usr/bin/python3 -B test/upgrade/released_model.py), @arguments, @options ], '>&', \$output);
	return ok($passed, $name) || diag($output);
}

# The model has one client and lasts seconds.  It never splits an item's units, and no payment gets stuck.
sub add_crowd
{
	my $dbh = connect_to($node, dbname => 'filled');
	$dbh->do(
		q{SELECT stock.create_item('hot', 100000, 'crowd');
		  SELECT stock.place_order('slow', 'hot', shop => 'crowd');
		  SELECT stock.begin_payment('slow', shop => 'crowd');
		  UPDATE stock.order_record SET paying_since = paying_since - interval '2 hours' WHERE order_key = 'slow'});
	my $used_buckets = q{SELECT count(*) FROM stock.bucket JOIN stock.item i ON i.id = counter_id
	                     WHERE sku = 'hot' AND reserved > 0};
	run_clients(
		4,
		sub {
			my $buyer = connect_to($node, dbname => 'filled', AutoCommit => 0);
			return wait_until(
				'the item is split',
				sub {
					$buyer->commit;
					$buyer->do(q{SELECT stock.place_order(random()::text, 'hot', ttl => '1 day', shop => 'crowd')});
					return rows_of($buyer, $used_buckets) > 1;
				}) && $buyer->commit;
		});
	$dbh->do(q{UPDATE stock.bucket SET changed_at = now() + interval '1 hour'});    # no merges
	return;
}

sub check_data_is_rich
{
	my $dbh    = connect_to($node, dbname => 'filled');
	my @states = qw(in_progress failed superseded abandoned paid late duplicate rejected);
	my @kinds  = qw(create decrement increment set_available count reserve amend allocate release ship
	  cancel_lines return carried_forward);
	my %some = (
		(map { ("orders that are $_"   => "orders WHERE status = '$_'") } qw(pending paying paid cancelled)),
		(map { ("payments that are $_" => "payments WHERE state = '$_'") } @states),
		(map { ("movements of kind $_" => "movements WHERE kind = '$_'") } @kinds),
		(map { ("lines with $_ units"  => "order_lines WHERE $_ > 0") } qw(shipped cancelled returned to_ship)),
		(map { ($_ => $_) } qw(refunds_due stuck_payments reviews blocks leases)),
		'split items'      => 'bucket GROUP BY counter_id HAVING count(*) > 1',
		'refunds made'     => 'payments WHERE resolved_at IS NOT NULL',
		'carts'            => 'order_lines GROUP BY shop, order_key HAVING count(*) > 1',
		'lines taken away' => 'movements m WHERE order_key IS NOT NULL AND NOT EXISTS (
			SELECT FROM stock.order_lines l WHERE (l.shop, l.order_key, l.sku) = (m.shop, m.order_key, m.sku))',
		'orders in a sale' => 'orders WHERE sale_key IS NOT NULL',
		'shortfalls'       => 'levels WHERE shortfall > 0',
		'waiting events'   => 'subscribers WHERE backlog > 0');
	return is_deeply([ grep { !rows_of($dbh, "SELECT EXISTS (SELECT FROM stock.$some{$_})") } sort keys %some ],
		[], 'the data has some of everything');
}

# Returns what a database shows now, and the queries that ask for the same after an update.
sub remember
{
	my ($dbname) = @_;
	my $dbh      = connect_to($node, dbname => $dbname);
	my %queries  = map { @$_ } @{ $dbh->selectall_arrayref(<<'SQL') };
WITH view AS (SELECT * FROM pg_class WHERE relnamespace = 'stock'::regnamespace AND relkind = 'v')
SELECT 'rows of ' || relname,
       format('SELECT ROW(%s)::text FROM stock.%I', string_agg(quote_ident(attname), ', ' ORDER BY attnum), relname)
FROM view v JOIN pg_attribute ON attrelid = v.oid WHERE relname <> 'stats' GROUP BY relname
UNION ALL
SELECT 'grants on ' || relname,
       format('SELECT unnest(relacl)::text FROM pg_class WHERE oid = %1$L::regclass UNION ALL
               SELECT attname || unnest(attacl)::text FROM pg_attribute WHERE attrelid = %1$L::regclass', oid::regclass)
FROM view
UNION ALL
SELECT 'grants on ' || proname,
       format('SELECT unnest(proacl)::text FROM pg_proc WHERE oid = %L::regproc', oid::regproc)
FROM pg_proc WHERE pronamespace = 'stock'::regnamespace
UNION ALL
SELECT 'waiting events',
       'SELECT (shop, subscriber, e)::text FROM stock.subscribers, stock.take_events(subscriber, 10000, shop) e'
FROM pg_extension WHERE extname = 'stock'
SQL
	my $uses = $dbh->selectcol_arrayref(<<'SQL');
SELECT format('TABLE %s', oid::regclass) FROM pg_class WHERE relnamespace = 'crossed'::regnamespace
UNION ALL
SELECT format('SELECT %s()', oid::regproc) FROM pg_proc WHERE pronamespace = 'crossed'::regnamespace
ORDER BY 1
SQL
	return { queries => \%queries, answers => answers($dbname, \%queries), uses => $uses };
}

sub answers
{
	my ($dbname, $queries) = @_;
	my $dbh     = connect_to($node, dbname => $dbname, AutoCommit => 0);
	my %answers = map { $_ => [ sort @{ $dbh->selectcol_arrayref($queries->{$_}) } ] } keys %$queries;
	$dbh->rollback;    # puts the events back
	return \%answers;
}

sub is_unchanged
{
	my ($dbname, $before) = @_;
	return is_deeply(answers($dbname, $before->{queries}),
		$before->{answers}, 'every row and every grant is as it was');
}

sub business_goes_on
{
	my ($dbname, $before, @options) = @_;
	my $keeper = connect_to($node, dbname => $dbname, user => 'keeper', PrintWarn => 0);
	audit_is_empty($node, 'the audit is empty', $dbname);

	# The model expects no stuck payment.
	is(rows_of($keeper, q{SELECT status FROM stock.confirm_payment('slow', 'at last', 'crowd')}),
		'paid', 'the stuck payment completes');
	model_agrees("the model goes on, through users' views and functions",
		$node->connstr($dbname) . ' user=keeper', 'resume', @options);
	my $as_ever  = qr/: no error$|stock\.(?:lock_item|take_events)\(\) cannot run through the router/;
	my @failures = grep { !/$as_ever/ } map { "$_: " . failure_of($keeper, $_) } @{ $before->{uses} };
	return is_deeply(\@failures, [], 'views over functions work, and functions over views');
}

# Runs the commands of docs/install.md, with other names in them, and returns the errors that they print.
sub restore_as_documented
{
	my ($dump, $dbname, $extension) = @_;
	my ($commands) = slurp_file('docs/install.md') =~ /^### Restore an older dump\n.*?^```sh\n(.*?)^```/ms;
	$commands =~ s/\bshop\.dump\b/$dump.dump/g;
	$commands =~ s/\bshop\b/$dbname/g;
	$commands =~ s/EXTENSION \Kstock\b/$extension/g;
	local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
	return [ run_in($dir, 'sh', '-c', "exec 2>&1\n$commands") =~ /ERROR: +(.*)/g ];
}

$node->safe_psql('postgres', join ';', map { "CREATE ROLE $_ LOGIN" } qw(reader seller keeper guest clerk));
my $users_objects = slurp_file('test/upgrade/users_objects.sql');

model_agrees('the release is filled by its model', create_shard($node, 'filled'), 'fill');
add_crowd();
check_data_is_rich() unless $ENV{SEED};
$node->safe_psql('filled', $users_objects);
my $shop = remember('filled');

$node->safe_psql('postgres', 'CREATE DATABASE shard TEMPLATE filled');
create_router($node, 'router', [ $node->connstr('shard') ])->disconnect;
$node->safe_psql('router', $users_objects);
my $router = remember('router');

run_in($dir, qw(pg_dump --no-sync --format=custom --file), "$_.dump", $node->connstr($_)) for qw(filled router);

$node->stop;
run_in($release, qw(make -s uninstall), "PG_CONFIG=$server->{pg_config}");
install_this_tree($server);
$node->start;

subtest "the release's install scripts are installed with this tree" => sub {
	my $version   = version_of("$release/stock.control");
	my $installed = run_in('.', $server->{pg_config}, '--sharedir') . '/extension';
	for my $script (qw(sql/stock router/stock_router))
	{
		my $name = "$script--$version.sql";
		ok(slurp_file($installed . $name =~ s{^\w+}{}r) eq slurp_file("$release/$name"), "$name, byte for byte");
	}
};

subtest 'its data directory' => sub {
	$node->safe_psql('filled', 'ALTER EXTENSION stock UPDATE');
	indexes_are_whole($node, 'every index has every row', 'filled');
	is_unchanged('filled', $shop);
	business_goes_on('filled', $shop);
};

subtest 'its dump, restored as any other' => sub {
	$node->safe_psql('postgres', 'CREATE DATABASE direct');
	my @restore = (qw(pg_restore --exit-on-error --dbname), $node->connstr('direct'), "$dir/filled.dump");
	my $output;
	if (IPC::Run::run(\@restore, '>&', \$output))
	{
		is_unchanged('direct', $shop);
		business_goes_on('direct', $shop);
	}
	else
	{
		like($output, qr/ERROR: /, 'it does not load whole, and the server says so');
	}
};

subtest 'its dump, restored as documented' => sub {
	is_deeply(
		restore_as_documented('filled', 'restored', 'stock'),
		['schema "stock" already exists'],
		'the only error is the documented one');
	is_unchanged('restored', $shop);
	business_goes_on('restored', $shop);
};

$node->safe_psql('shard', 'ALTER EXTENSION stock UPDATE');

subtest "its router's dump, restored as documented" => sub {
	is_deeply(
		restore_as_documented('router', 'restored_router', 'stock_router'),
		['schema "stock" already exists'],
		'the only error is the documented one');
	is_unchanged('restored_router', $router);
};

subtest 'its router' => sub {
	$node->safe_psql('router', 'ALTER EXTENSION stock_router UPDATE');
	is_unchanged('router', $router);
	business_goes_on('router', $router, '--router');
};

model_agrees("a fresh install gives the release's answers to calls by position", create_shard($node, 'fresh'), 'rounds');

done_testing;
