# take_events does not pass over the events that it has taken, though an old snapshot keeps them
# in the table; and what it remembers to that end loses no event.

use strict;
use warnings;

use StockLoad;
use StockTest;
use Test::More;

my $HISTORY = 5000;

# Passing over that history takes more than 60 buffers.
my $FEW_BUFFERS = 30;

my $node = start_node('event_cost', conf => "autovacuum = off\nmax_prepared_transactions = 1");
my ($dbh, $taker, $other, $old) = map { connect_to($node) } 1 .. 4;

create_items($dbh, 1_000_000, 'A', 'B');
call($dbh, 'subscribe', 'mailer');
$old->do('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()');

sub take
{
	my ($db, $most) = @_;
	return join ' ',
	  @{ $db->selectcol_arrayref(q{SELECT order_key FROM stock.take_events('mailer', ?)}, undef, $most // 100) };
}

sub place
{
	my ($db, @keys) = @_;
	call($db, 'place_order', $_, $db == $other ? 'B' : 'A') for @keys;
	return;
}

sub make_history
{
	$dbh->do(qq{SELECT stock.place_order(gen_random_uuid()::text, 'A') FROM generate_series(1, $HISTORY)});
	my $taken = 0;
	while (my @keys = split ' ', take($taker, 500)) { $taken += @keys }
	$taken == $HISTORY or die "took $taken events\n";
	return;
}

# The first poll after a commit looks once more at what that transaction took.
sub polls_cheaply
{
	my ($name) = @_;
	take($taker);
	my $plan = $taker->selectrow_array(
		q{EXPLAIN (ANALYZE, BUFFERS, FORMAT YAML) SELECT * FROM stock.take_events('mailer')});
	my ($hit, $read) = $plan =~ /Shared Hit Blocks: (\d+)\s+Shared Read Blocks: (\d+)/;
	return cmp_ok($hit + $read, '<', $FEW_BUFFERS, "a poll is cheap $name");
}

make_history();
polls_cheaply('behind an old snapshot');

$other->begin_work;
place($other, 'late');
make_history();
place($other, 'later');
polls_cheaply('between two uncommitted events');
$other->commit;
is(take($taker), 'late later', 'which are taken once they commit');

place($dbh, 'dropped');
$other->begin_work;
is(take($other), 'dropped', 'another taker has an event');
make_history();
polls_cheaply('meanwhile');
$other->rollback;
is(take($taker), 'dropped', 'and the event comes back when that taker rolls back');

$taker->begin_work;
make_history();
polls_cheaply('late in a long transaction');
$taker->rollback;
is(scalar(split ' ', take($taker, 2 * $HISTORY)), $HISTORY, 'whose rollback puts every event back');

place($dbh, 'kept', 'undone');
$taker->do('BEGIN');
take($taker, 1);
$taker->do('SAVEPOINT s');
take($taker);
$taker->do('ROLLBACK TO s');
is(take($taker), 'undone', 'a rollback to a savepoint puts back what was taken since');
$taker->do(q{PREPARE TRANSACTION 'taker'});
is(take($taker), '', 'a prepared transaction keeps its events');
$dbh->do(q{ROLLBACK PREPARED 'taker'});
is(take($taker), 'kept undone', 'until it is rolled back');

$taker->do('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
place($dbh, 'newer');
is(take($taker), '', 'an event is hidden from an older snapshot');
$taker->do('COMMIT');
is(take($taker), 'newer', 'and not from the next');

# A trigger stops a writer between drawing its event's id and inserting the row.
$old->do('COMMIT');
$dbh->do(<<'SQL');
CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
CREATE TRIGGER pause BEFORE INSERT ON stock.event FOR EACH ROW WHEN (NEW.order_key = 'slow') EXECUTE FUNCTION pause();
SELECT pg_advisory_lock(1)
SQL
my $writer = spawn_clients(1, sub { call(connect_to($node), 'place_order', 'slow', 'B') });
wait_for_query($dbh, q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted});
place($dbh, 'quick');
is(join('', map { take($taker) } 1 .. 3), 'quick', 'an event overtakes one that has only its id');
$dbh->do('SELECT pg_advisory_unlock(1)');
collect_clients($writer);
is(take($taker), 'slow', 'which is taken when it arrives');

place($dbh, 'restored');
$dbh->do('CREATE TABLE backup AS TABLE stock.event');
take($taker) for 1 .. 2;
$dbh->do('TRUNCATE stock.event; INSERT INTO stock.event TABLE backup');
is(take($taker), 'restored', 'an open connection takes the events of a restored table');

ends_clean($node);
done_testing;
