# Calls inside savepoints and exception blocks, with other sessions at the same items.
use strict;
use warnings;

use StockFaults;
use StockFaults::Sample;
use StockTest;
use Test::More;

my $node = start_node('subtransactions');
my ($dbh, $first, $second) = map { connect_to($node) } 1 .. 3;

subtest 'ROLLBACK TO undoes every kind of call' => sub {
	fill_sample($dbh);
	my $before = contents_of($dbh);
	$dbh->do('BEGIN; SAVEPOINT s');
	sample_works($dbh, 'the first time');
	$dbh->do('ROLLBACK TO s');
	is_deeply(contents_of($dbh), $before, 'no row has changed');
	$dbh->do('COMMIT');
	sample_works($dbh, 'so the same calls get the same answers again');
};

subtest 'ROLLBACK TO frees what others wait for' => sub {
	answer($dbh, q{create_item('last', 1)});
	$first->do(q{BEGIN; SELECT stock.decrement('tee'); SAVEPOINT s; SELECT stock.place_order('mine', 'last')});
	send_query($second, q{SELECT stock.place_order('yours', 'last')});
	wait_until_blocked($dbh, $second, $first);
	$first->do('ROLLBACK TO s');
	is(sqlstate_of_sent($second), '00000',   'the waiter goes on while the transaction is still open');
	is(status_of($dbh, 'yours'),  'pending', 'and gets the unit');
	is(answer($first, q{place_order('mine', 'last')}), 'insufficient', 'which the first no longer has');
	$first->do('COMMIT');
};

subtest 'a timeout that is caught' => sub {
	$first->do(q{BEGIN; SELECT stock.lock_item('tee')});
	$second->do(
		q{DO $$ BEGIN
		      SET LOCAL lock_timeout = '10ms';
		      PERFORM stock.place_order('caught', 'tee');
		  EXCEPTION WHEN lock_not_available THEN
		      PERFORM stock.place_order('caught', 'tee', shop => 'other');
		  END $$});
	$first->do('COMMIT');
	is_deeply(rows($dbh, q{SELECT shop FROM stock.orders WHERE order_key = 'caught'}),
		['other'], 'the handler can call again');
};

# Each transaction has more subtransactions than a backend can list in shared memory.
subtest 'exception blocks under load' => sub {
	answer($dbh, q{create_item('hot', 2000)});
	$dbh->do(
		q{CREATE FUNCTION buy(prefix text) RETURNS SETOF text LANGUAGE plpgsql AS $$
		  DECLARE
		      placed boolean;
		  BEGIN
		      FOR n IN 1 .. 120 LOOP
		          BEGIN
		              SELECT ok INTO placed FROM stock.place_order(prefix || n, 'hot');
		              PERFORM 1 / (n % 3);
		              IF placed THEN RETURN NEXT prefix || n; END IF;
		          EXCEPTION WHEN division_by_zero THEN
		          END;
		      END LOOP;
		  END $$});

	my @kept = map { @$_ } run_clients(
		4,
		sub {
			my ($number) = @_;
			my $client = connect_to($node);
			my @keys;
			for (my $round = 1; value($client, q{SELECT stock.available('hot')}) > 0; $round++)
			{
				# Many calls in one transaction may deadlock over the last units, as many UPDATEs may.
				$client->do(q{SET deadlock_timeout = '20ms'});
				my $keys = eval { rows($client, 'SELECT buy(?)', "$number-$round-") };
				die $client->errstr unless $keys || $client->state eq '40P01';
				push @keys, @{ $keys // [] };
			}
			return \@keys;
		});
	is(scalar @kept, 2000, 'every unit is sold');
	is_deeply(
		[ sort @{ rows($dbh, q{SELECT order_key FROM stock.order_lines WHERE sku = 'hot'}) } ],
		[ sort @kept ],
		'to exactly the orders whose block did not fail');
};

audit_is_empty($node);
done_testing;
