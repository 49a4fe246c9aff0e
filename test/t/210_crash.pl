# kill -9 of a backend, the worker, the launcher and the postmaster, under load.
use strict;
use warnings;

use List::Util qw(uniq);
use StockFaults;
use StockFaults::Shoppers;
use StockTest;
use Test::More;

my $node = start_node('crash', allows_streaming => 1, conf => 'restart_after_crash = on');
my $dbh  = connect_to($node);

sub start_shoppers
{
	return StockFaults::Shoppers->start($dbh, connect => sub { connect_to($node) });
}

# Waits until the server has gone down and come up again.
sub reconnect
{
	wait_until('the connection to break', sub { !$dbh->ping });
	$dbh = connect_when_up($node);
	return;
}

sub crash
{
	my ($condition) = @_;
	crash_process($node, $condition);
	return reconnect();
}

my $writer = q{backend_type = 'client backend' AND backend_xid IS NOT NULL};
my %faults = (
	'a backend in a write' => sub { crash($writer) },
	'the launcher'         => sub { crash(q{backend_type = 'stock launcher'}) },
	'the postmaster'       => sub { crash_postmaster($node); reconnect() });

for my $victim (sort keys %faults)
{
	my $shoppers = start_shoppers();
	for my $round (1 .. 3)
	{
		$dbh->do('CHECKPOINT') if $round == 2;
		$faults{$victim}->();
		$shoppers->wait_for_answers;
	}
	cmp_ok($shoppers->unanswered, '>=', 12, "$victim: each crash cost each shopper an answer");
	$shoppers->stop_and_check($dbh, "$victim: the books balance", may_fail_with => ['lost']);
}

subtest 'a crash between the commit and the answer' => sub {
	my $shoppers = start_shoppers();

	# With no such standby, every commit is on disk and then waits for ever.
	set_for_server($dbh, 'synchronous_standby_names', 'absent');
	my $unconfirmed = q{backend_type = 'client backend' AND wait_event = 'SyncRep'};
	wait_for_query($dbh, "SELECT count(*) > 0 FROM pg_stat_activity WHERE $unconfirmed");
	$dbh->do('ALTER SYSTEM RESET synchronous_standby_names');
	crash_postmaster($node);
	reconnect();

	$shoppers->wait_for_answers;
	$shoppers->stop_and_check($dbh, 'the books balance', may_fail_with => ['lost']);
	cmp_ok($shoppers->stop->{replays}, '>', 0, 'the retries were replays');
};

subtest 'the worker, halfway through a cancel' => sub {
	answer($dbh, q{create_item('tee', 50)});
	$dbh->do(
		q{CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN NULL; END';
		  CREATE TRIGGER linger AFTER INSERT ON stock.movement
		  FOR EACH ROW WHEN (NEW.order_key = 'due-25' AND NEW.kind = 'release' AND current_setting('test.linger') = 'on')
		  EXECUTE FUNCTION linger();
		  ALTER DATABASE postgres SET test.linger = on});
	my $shoppers = start_shoppers();
	$dbh->do(q{SELECT stock.place_order('due-' || n, 'tee', ttl => '1 ms') FROM generate_series(1, 50) n});

	my $lingering = q{backend_type = 'stock worker' AND wait_event = 'PgSleep'};
	wait_for_query($dbh, "SELECT count(*) > 0 FROM pg_stat_activity WHERE $lingering");
	$dbh->do('ALTER DATABASE postgres SET test.linger = off');
	crash($lingering);

	$shoppers->wait_for_answers;
	$shoppers->stop_and_check($dbh, 'the books balance', may_fail_with => ['lost']);
	wait_for_status($dbh, "due-$_", 'cancelled: expired') for 1 .. 50;
	is(level($dbh, 'tee'), '50|0|0', 'every unit came back once');
	$dbh->do('DROP FUNCTION linger CASCADE');
};

subtest 'leases' => sub {
	my $acquire = q{SELECT token FROM stock.acquire_lease(?, '1 h')};
	my $kept    = value($dbh, $acquire, 'kept');
	my @tokens;
	for my $round (1 .. 3)
	{
		for (1 .. 5)
		{
			push @tokens, value($dbh, $acquire, 'turns');
			answer($dbh, q{release_lease('turns', ?)}, $tokens[-1]);
		}
		my $open = connect_to($node, AutoCommit => 0);
		value($open, $acquire, 'turns');
		crash("pid = $open->{pg_pid}");
	}
	is(scalar(grep { $_ } @tokens), 15, 'an uncommitted lease dies with the crash');
	is_deeply(\@tokens, [ uniq sort { $a <=> $b } @tokens ], 'tokens only rise');
	is(answer($dbh, q{acquire_lease('kept', '1 h')}), 'held', 'a committed lease is still held');
	is(answer($dbh, q{renew_lease('kept', ?, '1 h')}, $kept), 'ok', 'by its old token');

	# Nobody else writes and the WAL writer is frozen, so the crash loses this commit.
	my $wal_writer = wait_for_query($dbh, q{SELECT pid FROM pg_stat_activity WHERE wait_event = 'WalWriterMain'});
	$dbh->do(q{ALTER DATABASE postgres SET stock.expiry = off; SET synchronous_commit = off});
	kill 'STOP', $wal_writer;
	my $lost = value($dbh, q{SELECT token FROM stock.acquire_lease('turns', '1 ms')});
	kill 'KILL', $wal_writer;
	reconnect();
	cmp_ok(value($dbh, $acquire, 'turns'), '>', $lost, 'a token is above one whose commit was lost');
};

done_testing;
