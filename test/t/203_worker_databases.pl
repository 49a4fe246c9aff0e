# The worker serves every database that has the extension, and is in nobody's way.
use strict;
use warnings;

use StockFaults;
use StockTest;
use Test::More;

# One slot for the launcher, and two for workers.
my $node = new_node('databases', conf => "max_worker_processes = 3\nmax_logical_replication_workers = 0");
$node->start;
my $admin = connect_to($node);

# Keeps the worker coming back: an order falls due every 20 ms for a minute.
sub keep_worker_busy
{
	my ($dbh) = @_;
	answer($dbh, q{create_item('tee', 3000)});
	$dbh->do(q{SELECT stock.place_order('o' || n, 'tee', ttl => n * interval '20 ms') FROM generate_series(1, 3000) n});
	wait_for_status($dbh, 'o1', 'cancelled: expired');
	$dbh->disconnect;
	return;
}

worker_expires(create_database($node, 'new'),           'a new database is served');
worker_expires(create_database($node, q{odd name; %s}), 'whatever its name');

subtest 'a database that gets the extension late' => sub {
	$admin->do('CREATE DATABASE late');
	$node->restart;
	$admin = connect_to($node);
	worker_expires(connect_to($node, dbname => 'new'), 'the worker has made its round without it');

	my $dbh = connect_to($node, dbname => 'late', AutoCommit => 0);
	$dbh->do('CREATE EXTENSION stock');
	answer($dbh, q{create_item('tee', 1)});
	answer($dbh, q{place_order('early', 'tee', ttl => '1 ms')});
	worker_expires(connect_to($node, dbname => 'new'), 'and another while CREATE EXTENSION was uncommitted');
	$dbh->commit;
	$dbh->{AutoCommit} = 1;
	ok(wait_for_status($dbh, 'early', 'cancelled: expired'), 'it is served after the commit');
};

subtest 'DDL on a database whose orders keep falling due' => sub {
	keep_worker_busy(create_database($node, 'busy'));
	is(sqlstate_of($admin, 'ALTER DATABASE busy RENAME TO renamed'),  '00000', 'RENAME');
	is(sqlstate_of($admin, 'CREATE DATABASE clone TEMPLATE renamed'), '00000', 'TEMPLATE');
	for my $name (qw(renamed clone))
	{
		# Only views are read, so no call tells the worker about the database.
		my $dbh = connect_to($node, dbname => $name);
		my $next =
		  value($dbh, q{SELECT order_key FROM stock.orders WHERE status = 'pending' ORDER BY expires_at LIMIT 1});
		ok(wait_for_status($dbh, $next || 'o3000', 'cancelled: expired'), "$name is served");
		audit_is_empty($node, "$name has an empty audit", $name);
	}
	is(sqlstate_of($admin, 'DROP DATABASE renamed'),            '00000', 'DROP');
	is(sqlstate_of($admin, 'DROP DATABASE clone WITH (FORCE)'), '00000', 'DROP WITH (FORCE)');
	worker_expires(connect_to($node, dbname => 'new'), 'the others are still served');
};

subtest 'a database with settings of its own' => sub {
	my $dbh = create_database($node, 'strict');
	$dbh->do("ALTER DATABASE strict SET $_")
	  for q{default_transaction_isolation = 'serializable'},
	  'statement_timeout = 1', 'idle_in_transaction_session_timeout = 1', q{search_path = ''};
	$dbh->do('ALTER DATABASE strict SET transaction_timeout = 1') if $dbh->{pg_server_version} >= 170_000;
	worker_expires($dbh, 'is served all the same');

	$dbh->do("ALTER ROLE CURRENT_USER IN DATABASE strict SET $_")
	  for 'exit_on_error = on', 'session_replication_role = replica';
	$dbh->do(
		q{CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'objection'; END$$;
		  CREATE TRIGGER object BEFORE UPDATE ON stock.order_record FOR EACH ROW EXECUTE FUNCTION object()});
	answer($dbh, $_) for q{create_item('mug', 1)}, q{place_order('objected', 'mug', ttl => '1 ms')};
	ok(wait_for_query($dbh, q{SELECT failure = 'objection' FROM stock.worker_state()}),
		"the role's settings neither turn off triggers nor make errors fatal");
	$dbh->do('DROP FUNCTION object CASCADE');

	$dbh->do('ALTER DATABASE strict SET default_transaction_read_only = on');
	answer($dbh, $_) for q{create_item('tee', 1)}, q{place_order('frozen', 'tee', ttl => '1 ms')};
	wait_for_worker_visit($dbh);
	is(status_of($dbh, 'frozen'), 'pending', 'unless it is read-only');
	like(health_row($dbh, 'worker')->{detail}, qr/read-only/, 'which health reports');
};

subtest 'a database that is closed or locked' => sub {
	my $closed = create_database($node, 'closed');
	$admin->do('ALTER DATABASE closed ALLOW_CONNECTIONS false');
	answer($closed, q{create_item('tee', 1)});
	answer($closed, q{place_order('due', 'tee', ttl => '1 ms')});

	my @lockers = map { create_database($node, "locked_$_") } 1 .. 2;
	$_->do('BEGIN; LOCK stock.order_record')                                                      for @lockers;
	worker_expires(connect_to($node, dbname => 'new'), 'does not keep the slots from the others') for 1 .. 3;
	$_->do('ROLLBACK')                                                                            for @lockers;

	$admin->do('ALTER DATABASE closed ALLOW_CONNECTIONS true');
	ok(wait_for_status($closed, 'due', 'cancelled: expired'), 'is served when it opens again');
};

subtest 'the only worker cannot connect to a database' => sub {
	my $single = start_node('single', conf => "max_worker_processes = 2\nmax_logical_replication_workers = 0");
	my ($main, $renamer) = map { connect_to($single) } 1 .. 2;
	my $complains = sub { (health_row($main, 'worker')->{detail} // '') =~ /cannot connect to database "other"/ };
	my $recovers  = sub { wait_until('health to recover', sub { health_row($main, 'worker')->{ok} }) };
	my $other     = create_database($single, 'other');
	worker_expires($other, 'it is served at first');
	wait_for_worker_visit($other);
	$other->disconnect;

	$renamer->do('BEGIN; ALTER DATABASE other RENAME TO renamed');
	ok(wait_until('the complaint', $complains), 'health says so while it is being renamed');
	worker_expires($main, 'the others are served');
	$renamer->do('ROLLBACK');
	ok($recovers->(), 'health recovers');

	$other = connect_to($single, dbname => 'other');
	$other->do('BEGIN; LOCK pg_catalog.pg_class');
	ok(wait_until('the complaint', $complains), 'health says so while its catalog is locked');
	worker_expires($main, 'the others are served');
	$other->do('ROLLBACK');
	worker_expires($other, 'and so is that one afterwards');
	ok($recovers->(), 'health recovers');
};

subtest 'more databases than worker slots' => sub {
	my @names = map { "shop_$_" } 1 .. 12;
	my $model = create_database($node, 'model');
	set_expiry($model, 'off');
	answer($model, q{create_item('tee', 1)});
	answer($model, q{place_order('due', 'tee', ttl => '1 ms')});
	$model->disconnect;

	set_for_server($admin, 'stock.expiry', 'off');
	$admin->do("CREATE DATABASE $_ TEMPLATE model") for @names;
	$admin->do('ALTER SYSTEM RESET stock.expiry');
	$node->restart;
	for my $name (@names)
	{
		my $dbh = connect_to($node, dbname => $name);
		wait_for_status($dbh, 'due', 'cancelled: expired');
		is(level($dbh, 'tee'), '1|0|0', "$name is served after a restart, before any call");
	}
};

subtest 'more databases than stock.max_databases' => sub {
	# template1 and postgres take two places.
	my $small = start_node('small', conf => 'stock.max_databases = 3');
	worker_expires(create_database($small, 'last_in'), 'the last that fits is served');
	my $dbh = create_database($small, 'left_out');
	answer($dbh, q{create_item('tee', 1)});
	is(answer($dbh, q{place_order('due', 'tee', ttl => '1 ms')}), 'ok', 'the next can sell');
	like(health_row($dbh, 'worker')->{detail}, qr/stock\.max_databases/, 'health says why it has no worker');
	$small->safe_psql('postgres', 'DROP DATABASE last_in WITH (FORCE)');
	ok(wait_for_status($dbh, 'due', 'cancelled: expired'), 'it is served when a place is free');
};

done_testing;
