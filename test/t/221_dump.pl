# pg_dump and restore in each format, and a TEMPLATE clone.
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils;
use StockFaults;
use StockFaults::Sample;
use StockFaults::Shoppers;
use StockTest;
use Test::More;

my $node  = start_node('dump');
my $admin = connect_to($node);
my $dir   = PostgreSQL::Test::Utils::tempdir();

my $source = create_database($node, 'source');
fill_sample($source);
$source->do(q{UPDATE stock.bucket SET changed_at = now() + interval '1 hour'});    # no merges
my $contents   = contents_of($source);
my $privileges = privileges_of($source);

my @psql    = qw(psql -X -q -v ON_ERROR_STOP=1);
my %formats = (
	plain    => [ ['-Fp'],        [ @psql, '-f' ] ],
	custom   => [ ['-Fc'],        [qw(pg_restore --exit-on-error)] ],
	parallel => [ [qw(-Fd -j 3)], [qw(pg_restore --exit-on-error -j 3)] ],
	inserts  => [ ['--inserts'],  [ @psql, '-f' ] ]);

sub restore_command
{
	my ($format,  $dbname)  = @_;
	my ($program, @options) = @{ $formats{$format}[1] };
	return [ $program, '-d', $node->connstr($dbname), @options, "$dir/$format" ];
}

sub is_a_working_copy
{
	my ($dbh) = @_;
	is_deeply(contents_of($dbh),   $contents,   'every row is there');
	is_deeply(privileges_of($dbh), $privileges, 'so is every privilege, and no other');
	overdue_orders_expire($dbh, 'the worker serves it');
	sample_works($dbh, 'business goes on');
	return;
}

for my $format (sort keys %formats)
{
	subtest "format $format" => sub {
		command_ok([ qw(pg_dump --no-sync -f), "$dir/$format", @{ $formats{$format}[0] }, $node->connstr('source') ],
			'dump');
		$admin->do("CREATE DATABASE $format");
		my $dbh = connect_to($node, dbname => $format);
		set_expiry($dbh, 'off');
		command_ok(restore_command($format, $format), 'restore');
		is_a_working_copy($dbh);
	};

	# The restore is held up after the orders and before the subscribers, with expiry on.
	subtest "format $format, halfway" => sub {
		$admin->do("CREATE DATABASE halfway_$format");
		my $dbh = connect_to($node, dbname => "halfway_$format");
		$dbh->do(
			q{CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
			  AS 'BEGIN PERFORM pg_catalog.pg_advisory_xact_lock(1); RETURN NULL; END';
			  CREATE FUNCTION add_hold() RETURNS event_trigger LANGUAGE plpgsql
			  AS 'BEGIN CREATE TRIGGER hold BEFORE INSERT ON stock.subscriber EXECUTE FUNCTION public.hold(); END';
			  CREATE EVENT TRIGGER add_hold ON ddl_command_end WHEN TAG IN ('CREATE EXTENSION')
			  EXECUTE FUNCTION add_hold();
			  SELECT pg_advisory_lock(1)});
		my $restore = IPC::Run::start(restore_command($format, "halfway_$format"), '>', \my $ignored);
		wait_for_query($dbh, q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
		wait_for_query($dbh, "SELECT count(*) FROM stock.$_") for qw(order_record item bucket);
		wait_for_worker_visit($dbh);
		is(value($dbh, q{SELECT count(*) FROM stock.orders WHERE cancel_reason = 'expired'}), 0, 'nothing expires');
		$dbh->do('SELECT pg_advisory_unlock(1)');
		ok($restore->finish, 'the restore ends well');
		overdue_orders_expire($dbh, 'then the worker starts by itself');
	};
}

# Dumps the source with these options, and restores it into a new database after running $preparation there.
sub copy_of_source
{
	my ($dbname, $options, $preparation) = @_;
	command_ok([ qw(pg_dump --no-sync -f), "$dir/plain", @$options, $node->connstr('source') ], "pg_dump @$options");
	$admin->do("CREATE DATABASE $dbname");
	my $dbh = connect_to($node, dbname => $dbname);
	set_expiry($dbh, 'off');
	$dbh->do($preparation) if $preparation;
	command_ok(restore_command('plain', $dbname), 'restore');
	return $dbh;
}

subtest 'selective dumps' => sub {
	$source->do('CREATE SCHEMA app; CREATE TABLE app.customer ()');
	is_a_working_copy(copy_of_source('by_schema', [qw(--schema=app --schema=stock --extension=stock)]));
	my $schemas = 'CREATE SCHEMA app; CREATE SCHEMA stock; GRANT USAGE ON SCHEMA stock TO reader, seller';
	is_a_working_copy(copy_of_source('by_table', [qw(--table=app.customer --extension=stock)], $schemas));
	$source->do('DROP TABLE app.customer; DROP SCHEMA app');
};

subtest "a dump by the database's owner" => sub {
	$admin->do('CREATE ROLE owner LOGIN; ALTER DATABASE source OWNER TO owner');
	my @dump = (qw(pg_dump --username=owner --dbname), $node->connstr('source'));
	command_fails_like(\@dump, qr/permission denied|may lack SELECT privilege/, 'it may not read the tables');
	command_like([ @dump, '--exclude-schema=stock' ], qr/dump complete/, 'but can leave them out');

	$admin->do('GRANT pg_read_all_data TO owner');
	is_a_working_copy(copy_of_source('by_owner', ['--username=owner']));
	my $empty = copy_of_source('no_data', [qw(--username=owner --schema-only)]);
	is_deeply(privileges_of($empty), $privileges, 'a dump of the schema alone has the privileges');
	set_expiry($empty, 'on');
	worker_expires($empty, 'and works');
};

subtest 'a TEMPLATE clone' => sub {
	$source->disconnect;
	set_for_server($admin, 'stock.expiry', 'off');
	$admin->do('CREATE DATABASE clone TEMPLATE source');
	is_a_working_copy(connect_to($node, dbname => 'clone'));
	set_for_server($admin, 'stock.expiry', 'on');
	is_deeply(contents_of(connect_to($node, dbname => 'source')), $contents, 'the original is untouched');
};

subtest 'a dump taken under load' => sub {
	my $shoppers = StockFaults::Shoppers->start($admin, connect => sub { connect_to($node) });
	$shoppers->wait_for_answers for 1 .. 5;
	command_ok([ qw(pg_dump --no-sync -Fc -f), "$dir/custom", $node->connstr('postgres') ], 'dump');
	$shoppers->stop_and_check($admin, 'the shoppers do not notice');

	$admin->do('CREATE DATABASE loaded');
	command_ok(restore_command('custom', 'loaded'), 'restore');
	worker_expires(connect_to($node, dbname => 'loaded'), 'the worker serves it');
	audit_is_empty($node, 'the audit is empty', 'loaded');
};

done_testing;
