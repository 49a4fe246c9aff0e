# Follows docs/move-in.md while buyers, a warehouse and an expiry job are at work: in, back, and in again.

use strict;
use warnings;

use JSON::PP   qw(decode_json);
use List::Util qw(shuffle);
use PostgreSQL::Test::Utils;
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('move_in', conf => 'jit = off');
my $dbh  = connect_to($node);

my %blocks = slurp_file('docs/move-in.md') =~ /^## (.*?)\n(.*?)(?=^## |\z)/msg;
$_ = [/^```sql\n(.*?)^```/msg] for values %blocks;
my ($START, $SWITCH, $HISTORY, $OVER, $RUN, $BACK) = my @titles = (
	'Where you start', '1. Put every write behind a switch',
	'2. Copy the history', '3. Switch over', '4. Run on stock', 'The way back');
is_deeply([ sort keys %blocks ], [ sort @titles ], 'the guide has the steps that this test knows');

sub run_sql
{
	my (@blocks) = @_;
	return $node->safe_psql('postgres', join '', @blocks);
}

sub error_of
{
	my ($sql) = @_;
	return ($node->psql('postgres', $sql))[2];
}

# A slow machine must not run into the page's lock_timeout.
s/lock_timeout = '5s'/lock_timeout = 0/ for map { @$_ } values %blocks;

run_sql(map { @{ $blocks{$_} } } $START, $SWITCH);

# The page's table of paths, and the test's own books.  RARE is sold out most of the time.
run_sql(<<'SQL');
INSERT INTO inventory VALUES ('CAP', 100000), ('RARE', 5), ('SLOW', 100);
CREATE TABLE supplied AS
SELECT sku, quantity FROM inventory
UNION ALL
SELECT sku, quantity FROM order_items JOIN orders ON id = order_id WHERE status <> 'cancelled';

CREATE FUNCTION advance(which bigint, new_status text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    moved boolean := uses_stock();
    line record;
BEGIN
    PERFORM FROM orders WHERE id = which AND status = CASE new_status WHEN 'shipped' THEN 'paid' ELSE 'pending' END FOR UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    ELSIF moved THEN
        IF NOT (CASE new_status WHEN 'paid' THEN (SELECT ok FROM stock.confirm_payment(which::text, 'pay-' || which))
                                WHEN 'shipped' THEN (SELECT ok FROM stock.ship(which::text))
                                ELSE (SELECT ok FROM stock.cancel_order(which::text)) END) THEN
            RETURN false;
        END IF;
    ELSIF new_status = 'cancelled' THEN
        FOR line IN SELECT * FROM order_items WHERE order_id = which ORDER BY sku LOOP
            UPDATE inventory SET quantity = quantity + line.quantity WHERE sku = line.sku;
        END LOOP;
    END IF;
    UPDATE orders SET status = new_status WHERE id = which;
    UPDATE orders SET paid_at = now(), payment_ref = 'pay-' || id WHERE id = which AND new_status = 'paid';
    RETURN true;
END $$;

CREATE PROCEDURE deliver(item text, units bigint) LANGUAGE plpgsql AS $$
BEGIN
    IF uses_stock() THEN
        ASSERT (SELECT ok FROM stock.increment(item, units));
    ELSE
        UPDATE inventory SET quantity = quantity + units WHERE sku = item;
    END IF;
    INSERT INTO supplied VALUES (item, units);
END $$;

-- Every unit that was supplied is free or sold, once.
CREATE VIEW wrong_books AS
SELECT sku, supplied, free, sold
FROM (SELECT sku, sum(quantity) AS supplied FROM supplied GROUP BY sku) s,
     switch,
     LATERAL (SELECT CASE WHEN is_on THEN (SELECT available - shortfall FROM stock.levels WHERE sku = s.sku)
                          ELSE (SELECT quantity FROM inventory WHERE sku = s.sku) END AS free) f,
     LATERAL (SELECT coalesce(sum(quantity), 0) AS sold FROM order_items JOIN orders ON id = order_id
              WHERE sku = s.sku AND status <> 'cancelled'
                AND NOT (is_on AND id::text IN (SELECT order_key FROM stock.orders WHERE status = 'cancelled'))) o
WHERE (free >= 0 AND free + sold = supplied) IS NOT TRUE;

CREATE SEQUENCE sold_out;
SQL

# Some orders are left open for the next phase, and some to expire.
sub buy
{
	my ($client, $number) = @_;
	my $cart = cart(map { $_ => pick(1, 2) } (shuffle qw(CAP RARE))[ 0 .. rand 2 ]);
	my $hold = pick('1 hour', '1 hour', '20 ms');
	my $id   = eval { linger($client, 0, sub { value($client, 'SELECT checkout(?, ?, ?)', "buyer $number", $cart, $hold) }) };
	return { id => $id, cart => $cart } if $id;
	die $@                              if $client->state ne '23514';
	$client->rollback;
	value($client, q{SELECT nextval('sold_out')});
	return;
}

sub advance
{
	my ($client) = @_;
	my ($from, $to) = @{ pick([qw(pending paid)], [qw(pending paid)], [qw(pending cancelled)], [qw(paid shipped)]) };
	my $id = value($client,
		q{SELECT id FROM orders WHERE status = ? AND customer ~ '^buyer' ORDER BY random() LIMIT 1}, $from)
	  or return;
	return linger($client, 0, sub { value($client, 'SELECT advance(?, ?)', $id, $to) }) ? { id => $id, status => $to } : ();
}

my ($read_events) = $blocks{$RUN}[0] =~ /^\\if :moved\n(.*?)^\\endif/ms or die 'the expiry job has changed';

sub expire
{
	my ($client) = @_;
	my $cancel_overdue = q{SELECT advance(id, 'cancelled')
	                       FROM (SELECT id FROM orders WHERE status = 'pending' AND expires_at < now() LIMIT 1) overdue};
	linger($client, 0, sub { $client->do(value($client, 'SELECT uses_stock()') ? $read_events : $cancel_overdue) });
	return;
}

sub wrong_books
{
	my ($client) = @_;
	$client->begin_work;
	$client->do('SELECT uses_stock()');
	my $rows = $client->selectcol_arrayref('SELECT w::text FROM wrong_books w');
	$client->commit;
	return @$rows;
}

sub keep_house
{
	my ($client) = @_;
	expire($client);
	$client->do(q{CALL deliver('RARE', 1)}) if rand() < 0.5;
	return map { +{ wrong => $_ } } wrong_books($client);
}

my @roles = (\&buy, \&buy, \&advance, \&keep_house);
my $load  = start_load($node, scalar @roles, sub { $roles[ $_[1] - 1 ]->(@_) });

# Waits until there has been more of each kind of traffic.
sub let_traffic_run
{
	my @figures = (
		q{SELECT count(*) / 10 FROM orders},
		q{SELECT count(*) FROM order_items WHERE sku = 'RARE'},
		q{SELECT last_value FROM sold_out},
		map { "SELECT count(*) FROM orders WHERE status = '$_'" } qw(shipped cancelled));
	my %before = map { $_ => value($dbh, $_) } @figures;
	for my $figure (@figures)
	{
		wait_until($figure, sub { value($dbh, $figure) >= $before{$figure} + 2 || -e "$load->{dir}/failed" });
	}
	stop_load($load) if -e "$load->{dir}/failed";
	return;
}

my @journal;

# Runs the block that flips the switch, which has to wait for a checkout that is open.
sub flip
{
	my ($block) = @_;
	my $slow = connect_to($node, AutoCommit => 0);
	my $cart = cart(SLOW => 1);
	push @journal, { id => value($slow, q{SELECT checkout('slow', ?)}, $cart), cart => $cart };
	my $admin = spawn_clients(1, sub { connect_to($node)->do($block) });
	wait_for_query($dbh,
		q{SELECT count(*) FROM pg_locks WHERE relation = 'switch'::regclass AND mode = 'AccessExclusiveLock' AND NOT granted});
	$slow->commit;
	$slow->disconnect;
	collect_clients($admin);
	return;
}

sub books_are_right
{
	my ($moved, $when) = @_;
	let_traffic_run();
	return is_deeply([ value($dbh, 'SELECT uses_stock()'), wrong_books($dbh) ], [$moved], "the books are right $when");
}

# An order that stock has expired, of which the shop's job cannot have heard
sub expire_unnoticed
{
	my $cart = cart(SLOW => 2);
	call($dbh, 'unsubscribe', 'orders');
	my $id = value($dbh, q{SELECT checkout('gone', ?, '1 ms')}, $cart);
	wait_for_query($dbh, q{SELECT status = 'cancelled' FROM stock.orders WHERE order_key = ?}, $id);
	push @journal, { id => $id, cart => $cart, status => 'cancelled' };
	return $id;
}

books_are_right(0, 'before the move');
run_sql(@{ $blocks{$HISTORY} });

$dbh->do(q{UPDATE orders SET paid_at = now() + '1 day' WHERE id = 3});
like(error_of($blocks{$OVER}[0]), qr/not imported: 3 invalid/, 'a bad order stops the switch');
$dbh->do(q{UPDATE orders SET paid_at = now() WHERE id = 3});
books_are_right(0, 'after that');

flip($blocks{$OVER}[0]);
books_are_right(1, 'on stock');
like(error_of('UPDATE inventory SET quantity = 0'), qr/inventory has moved/, 'where an overlooked writer is stopped');

my $expired = expire_unnoticed();
flip($blocks{$BACK}[0]);
is(value($dbh, 'SELECT status FROM orders WHERE id = ?', $expired), 'cancelled', 'the way back takes over an expiry');
books_are_right(0, 'after the way back');
audit_is_empty($node);
run_sql($blocks{$BACK}[1]);
is(value($dbh, 'SELECT (SELECT count(*) FROM stock.levels), (SELECT count(*) FROM stock.orders)'), '0|0', 'the shop is deleted');

run_sql($blocks{$HISTORY}[1]);
flip($blocks{$OVER}[0]);
books_are_right(1, 'after moving in again');

# A client that got an error other than "sold out" makes this die.
push @journal, stop_load($load);
is_deeply([ map { $_->{wrong} // () } @journal ], [], 'and they were whenever a client looked');

wait_for_query($dbh, q{SELECT count(*) = 0 FROM stock.orders WHERE status = 'pending' AND expires_at < now() + '1 min'});
run_sql(@{ $blocks{$RUN} }) while value($dbh, 'SELECT backlog FROM stock.subscribers');

# What the clients were told, against both sets of tables
my (%carts, %statuses);
for my $entry (@journal)
{
	$carts{ $entry->{id} } = join ' ', sort map { "$_->{sku}:$_->{quantity}" } @{ decode_json($entry->{cart}) } if $entry->{cart};
	$statuses{ $entry->{id} } = $entry->{status} if $entry->{status};
}
my %orders_in = (
	'the shop\'s tables' => q{
		SELECT id, status, string_agg(sku || ':' || quantity, ' ' ORDER BY sku) AS cart
		FROM orders JOIN order_items ON id = order_id WHERE id > 4 GROUP BY id},
	'stock' => q{
		SELECT order_key AS id, CASE WHEN bool_and(shipped = quantity) THEN 'shipped' ELSE status::text END AS status,
		       string_agg(sku || ':' || quantity, ' ' ORDER BY sku) AS cart
		FROM stock.orders JOIN stock.order_lines USING (shop, order_key) WHERE order_key::int > 4 GROUP BY order_key, status});
my %found = map { $_ => $dbh->selectall_hashref($orders_in{$_}, 'id') } keys %orders_in;
my $own   = $found{'the shop\'s tables'};
is_deeply({ map { $_ => $own->{$_}{cart} } keys %$own },       \%carts,    'the shop has every accepted order, and no other');
is_deeply({ map { $_ => $own->{$_}{status} } keys %statuses }, \%statuses, 'with every payment, shipment and cancellation');
is_deeply($found{stock}, $own, 'and stock has the same');
is( value($dbh, q{SELECT count(*) FROM stock.levels l
		WHERE shortfall > 0 OR on_hand <> (SELECT sum(quantity) FROM supplied WHERE sku = l.sku)
		    - (SELECT coalesce(sum(quantity), 0) FROM order_items JOIN orders ON id = order_id WHERE sku = l.sku AND status = 'shipped')}),
	0, 'what is on hand is what came in and has not been shipped');
note scalar(keys %carts) . ' orders';
ends_clean($node);

done_testing;
