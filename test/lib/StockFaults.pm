package StockFaults;

# Short ways for the fault tests to ask a question, to provoke an error, and to
# keep step with the background worker.

use strict;
use warnings;

use DBD::Pg  qw(:async);
use Exporter qw(import);
use PostgreSQL::Test::Utils;
use StockLoad qw(value);
use StockTest;
use Test::More;

our @EXPORT = qw(
  value rows answer level status_of sqlstate_of send_query sqlstate_of_sent send_call answer_of_sent wait_until_blocked
  connect_when_up crash_process crash_postmaster create_database set_for_server set_expiry health_row
  wait_for_status wait_for_worker_visit worker_expires
);

# A query's rows, each as one string with its columns joined by "|".
sub rows
{
	my ($dbh, $sql, @parameters) = @_;
	my $rows = $dbh->selectall_arrayref($sql, undef, @parameters);
	return [
		map {
			join '|',
			  map { $_ // '' }
			  @$_
		} @$rows
	];
}

# answer(HANDLE, "decrement('A')") is the call's outcome, or "replayed".
sub answer
{
	my ($dbh, $call, @parameters) = @_;
	my $row = $dbh->selectrow_hashref("SELECT * FROM stock.$call", undef, @parameters);
	return $row->{ok} && $row->{replayed} ? 'replayed' : $row->{outcome};
}

# An item's "available|reserved|allocated".
sub level
{
	my ($dbh, $sku) = @_;
	return rows($dbh, 'SELECT available, reserved, allocated FROM stock.levels WHERE sku = ?', $sku)->[0];
}

# An order's status, with the reason if it has one: "pending", "cancelled: expired".
sub status_of
{
	my ($dbh, $key) = @_;
	return value($dbh, q{SELECT concat_ws(': ', status, cancel_reason) FROM stock.orders WHERE order_key = ?}, $key);
}

# Runs a statement and returns its SQLSTATE, which is 00000 if it succeeds.
sub sqlstate_of
{
	my ($dbh, $sql, @parameters) = @_;
	return eval { $dbh->do($sql, undef, @parameters); 1 } ? '00000' : $dbh->state;
}

# Starts a statement without waiting for it; sqlstate_of_sent waits.
sub send_query
{
	my ($dbh, $sql) = @_;
	$dbh->do($sql, { pg_async => PG_ASYNC });
	return;
}

# The SQLSTATE of the statement that was sent, or "lost" if the connection is.
sub sqlstate_of_sent
{
	my ($dbh) = @_;
	wait_until(
		'the answer to a statement',
		sub {
			eval { $dbh->pg_ready } // 1;
		});
	return '00000' if eval { $dbh->pg_result; 1 };
	my $state = $dbh->state;
	return $dbh->ping ? $state : 'lost';
}

# Starts a call whose outcome and detail answer_of_sent returns.
sub send_call
{
	my ($db, $call) = @_;
	return send_query($db,
		"SELECT set_config('test.answer', concat_ws(' ', outcome, detail->'contended'), false) FROM stock.$call");
}

sub answer_of_sent
{
	my ($db) = @_;
	my $state = sqlstate_of_sent($db);
	return $state eq '00000' ? value($db, q{SELECT current_setting('test.answer')}) : $state;
}

sub wait_until_blocked
{
	my ($observer, $waiter, $holder) = @_;
	return wait_for_query($observer, 'SELECT ?::int = ANY (pg_blocking_pids(?))', $holder->{pg_pid}, $waiter->{pg_pid});
}

# Like connect_to, but waits for the server to recover.
sub connect_when_up
{
	my @arguments = @_;
	return wait_until(
		'recovery',
		sub {
			eval { connect_to(@arguments) }
		});
}

# kill -9 of a process whose row in pg_stat_activity meets the condition.  Returns when the
# postmaster has ended the others and recovered.  Only another connection can tell that it has
# begun to: the victim's own closes sooner, while new ones are still let in.
sub crash_process
{
	my ($node, $condition) = @_;
	my $bystander = connect_to($node, PrintWarn => 0);
	kill 'KILL',
	  wait_for_query($bystander, "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND $condition");
	wait_until('the crash', sub { !$bystander->ping });
	connect_when_up($node);
	return;
}

# kill -9 of the node's postmaster.  Returns when a new one has recovered.
sub crash_postmaster
{
	my ($node) = @_;
	my ($pid)  = slurp_file($node->data_dir . '/postmaster.pid') =~ /(\d+)/;
	$node->kill9;
	wait_until('the old postmaster to go', sub { !kill 0, $pid });

	# A new one refuses to start for as long as a child of the old one lives.
	return wait_until('a new postmaster', sub { $node->start(fail_ok => 1) });
}

# Returns a connection to a new database that has the extension.
sub create_database
{
	my ($node, $name, $options) = @_;
	my $admin = connect_to($node);
	$admin->do(join ' ', 'CREATE DATABASE', $admin->quote_identifier($name), $options // ());
	my $dbh = connect_to($node, dbname => $name);
	$dbh->do('CREATE EXTENSION stock');
	return $dbh;
}

# ALTER SYSTEM and a reload.  Every process has been signalled once this session has seen it.
sub set_for_server
{
	my ($dbh, $name, $setting) = @_;
	$dbh->do("ALTER SYSTEM SET $name = " . $dbh->quote($setting));
	$dbh->do('SELECT pg_reload_conf()');
	return wait_for_query($dbh, 'SELECT current_setting(?) = ?', $name, $setting);
}

# Turns expiry on or off for the handle's database.  Off takes effect with the next visit.
sub set_expiry
{
	my ($dbh, $setting) = @_;
	$dbh->do(sprintf 'ALTER DATABASE %s SET stock.expiry = %s', $dbh->quote_identifier($dbh->{pg_db}), $setting);
	wait_for_worker_visit($dbh)
	  if $setting eq 'off'
	  && value($dbh, q{SELECT count(*) FROM pg_extension WHERE extname = 'stock'})
	  && value($dbh, 'SELECT preloaded FROM stock.worker_state()');
	return;
}

sub health_row
{
	my ($dbh, $name) = @_;
	return $dbh->selectrow_hashref('SELECT * FROM stock.health() WHERE name = ?', undef, $name);
}

sub wait_for_status
{
	my ($dbh, $key, $status) = @_;
	return wait_until("order $key to be $status", sub { (status_of($dbh, $key) // '') eq $status });
}

# Returns when the worker has made a whole visit that began after this call: what
# it has left alone by then, it has chosen to leave alone.
sub wait_for_worker_visit
{
	my ($dbh) = @_;
	my $now = value($dbh, 'SELECT clock_timestamp()');
	return wait_for_query($dbh, 'SELECT last_visit > ? FROM stock.worker_state()', $now);
}

# One test: an order that nobody pays for is cancelled, and its unit comes back.
sub worker_expires
{
	my ($dbh, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $key = value($dbh, 'SELECT gen_random_uuid()');
	answer($dbh, 'create_item(?, 1)', $key);
	answer($dbh, q{place_order(?, ?, ttl => '10 ms')}, $key, $key);
	wait_for_status($dbh, $key, 'cancelled: expired');
	return is(level($dbh, $key), '1|0|0', $name);
}

1;
