# A prepared transaction keeps its units, keys and leases across a restart and a crash.
use strict;
use warnings;

use StockFaults;
use StockTest;
use Test::More;

my $node = start_node('prepared', conf => 'max_prepared_transactions = 5');

for my $mode (qw(fast immediate))
{
	subtest "across a shutdown in mode $mode" => sub {
		my $dbh = create_database($node, $mode);
		answer($dbh, 'create_item(?, 1)', $_) for qw(kept freed paid);
		answer($dbh, q{subscribe('mailer', '{placed}')});
		set_expiry($dbh, 'off');
		answer($dbh, q{place_order('overdue', 'paid', ttl => '1 ms')});
		$dbh->do(
			q{BEGIN; SELECT stock.place_order('kept', 'kept'), stock.acquire_lease('job', '1 h');
			  SAVEPOINT s; SELECT stock.confirm_payment('overdue', 'pay'); PREPARE TRANSACTION 'to commit'});
		$dbh->do(q{BEGIN; SELECT stock.place_order('freed', 'freed'); PREPARE TRANSACTION 'to roll back'});
		set_expiry($dbh, 'on');

		$node->stop($mode);
		$node->start;
		($dbh, my ($retry, $rival, $heir)) = map { connect_to($node, dbname => $mode) } 1 .. 4;

		worker_expires($dbh, 'the worker is not stalled');
		is(status_of($dbh, 'overdue'),                   'pending', 'and skips the order whose payment is prepared');
		is(answer($dbh, q{acquire_lease('job', '1 h')}), 'held',    'the lease is held');
		audit_is_empty($node, 'the audit is empty meanwhile', $mode);

		$dbh->do('CREATE TABLE heard (who text, outcome text, replayed boolean)');
		my $record = 'INSERT INTO heard SELECT %s, outcome, replayed FROM stock.place_order(%s)';
		send_query($retry, sprintf $record, q{'retry'}, q{'kept', 'kept'});
		send_query($rival, sprintf $record, q{'rival'}, q{'rival', 'kept'});
		send_query($heir,  sprintf $record, q{'heir'},  q{'heir', 'freed'});
		ok(wait_for_query($dbh, 'SELECT 0 = ANY (pg_blocking_pids(?))', $_->{pg_pid}), 'a buyer waits for it')
		  for $retry, $rival, $heir;

		$dbh->do($_) for q{COMMIT PREPARED 'to commit'}, q{ROLLBACK PREPARED 'to roll back'};
		sqlstate_of_sent($_) for $retry, $rival, $heir;
		is_deeply(
			rows($dbh, 'SELECT * FROM heard ORDER BY who'),
			[qw(heir|ok|0 retry|ok|1 rival|insufficient|0)],
			'each hears what became of it');
		is(status_of($dbh, 'overdue'), 'paid', 'the payment stands');
		is_deeply(rows($dbh, q{SELECT order_key FROM stock.take_events('mailer') WHERE order_key !~ '-' ORDER BY 1}),
			[qw(heir kept overdue)], 'only committed orders have events');
		audit_is_empty($node, 'the audit is empty', $mode);
	};
}

done_testing;
