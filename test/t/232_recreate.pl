# DROP and CREATE EXTENSION under backends that remember the old tables, ids and rows.
use strict;
use warnings;

use StockFaults;
use StockFaults::Sample;
use StockTest;
use Test::More;

my $node = start_node('recreate', conf => 'deadlock_timeout = 50ms');
my ($dbh, $warm) = map { connect_to($node) } 1 .. 2;
my $recreate = 'DROP EXTENSION stock; CREATE EXTENSION stock';

subtest 'nothing of the old installation is remembered' => sub {
	fill_sample($warm);
	$dbh->do($recreate);
	ok(value($warm, q{SELECT stock.available('tee') IS NULL}), 'its items are gone');

	# The same ids and places as before, for other items.
	answer($dbh, $_)
	  for q{subscribe('other')}, q{create_item('mug', 500)}, q{create_item('tee', 2)}, q{create_item('drop', 1)};
	is(answer($warm, q{decrement('tee', 3, 'taken')}),              'insufficient', 'so are its units and keys');
	is(answer($warm, q{place_order('paid', 'drop', 1, 'mallory')}), 'ok',           'its sales and its block list');
	is(answer($warm, q{acquire_lease('nightly', '1 h')}),           'ok',           'and its leases');
	is(level($dbh, 'mug'), '500|0|0', 'the item with the old id is untouched');
	set_expiry($dbh, 'on');
	worker_expires($warm, 'the worker serves the new one');
};

subtest 'a DROP that is rolled back' => sub {
	$warm->do("BEGIN; $recreate; SELECT stock.create_item('tee', 77), stock.decrement('tee')");
	$warm->do('ROLLBACK');
	is(value($warm, q{SELECT available FROM stock.decrement('tee')}), 1, 'brings the old figures back');
};

subtest 'a database without the extension for a while' => sub {
	my $other = create_database($node, 'other');
	$dbh->do('DROP EXTENSION stock');
	is(sqlstate_of($warm, q{SELECT stock.decrement('tee')}), '42883', 'a call is an ordinary error');
	worker_expires($other, 'the worker goes on elsewhere') for 1 .. 2;
	$dbh->do('CREATE EXTENSION stock');
	worker_expires($warm, 'and comes back');
};

subtest 'under load' => sub {
	my $stock_up = q{SELECT stock.create_item('hot', 1000000)};
	$dbh->do("CREATE TABLE finished (); $stock_up");
	my $clients = spawn_clients(
		3,
		sub {
			my ($number) = @_;
			my $client = connect_to($node);

			# A call may fail while its function is being dropped, but the connection must last.
			for (my $n = 1; !value($client, 'SELECT count(*) FROM finished'); $n++)
			{
				sqlstate_of($client, q{SELECT stock.place_order(?, 'hot', ttl => '20 ms')}, "$number-$n");
			}
			return answer($client, q{place_order(?, 'hot')}, "last-$number");
		});
	for (1 .. 5)
	{
		wait_for_query($dbh, q{SELECT count(*) FROM stock.orders WHERE status = 'cancelled'});

		# DROP EXTENSION locks the tables in an order of its own, and may lose a deadlock.
		wait_until('DROP EXTENSION', sub { sqlstate_of($dbh, "$recreate; $stock_up") eq '00000' });
	}
	wait_for_query($dbh, q{SELECT count(*) FROM stock.orders WHERE status = 'cancelled'});
	$dbh->do('INSERT INTO finished DEFAULT VALUES');
	is_deeply([ collect_clients($clients) ], [qw(ok ok ok)], 'every backend sells in the end');
	is(value($dbh, q{SELECT on_hand FROM stock.levels WHERE sku = 'hot'}), 1000000, 'no unit is lost');
};

audit_is_empty($node);
done_testing;
