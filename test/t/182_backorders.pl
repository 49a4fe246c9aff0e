# Crowds that race for the last units and the last of an allowance, while orders are rolled back,
# cancelled and expire, and deliveries arrive.  A deadlock would end the test.
#
# A level's room is what it can still sell, from stock and allowance together.  Only an order
# lessens it, and each order is noted in the table "journal" with its transaction's id.  So
# during a call the room was at least what it was before, less the orders committed since.
# If that is enough, a refusal was false.

use strict;
use warnings;

use JSON::PP    qw(decode_json encode_json);
use List::Util  qw(all any shuffle uniq);
use StockFaults qw(rows);
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('backorders', conf => 'plan_cache_mode = force_generic_plan');
my $dbh  = connect_to($node);

my ($CLIENTS, $UNITS, $ALLOWANCE, $DELIVERIES, $BOX) = (64, 50, 200, 10, 4);

call($dbh, 'set_location', @$_) for [ A => 1 ], [ B => 2 ];
call($dbh, 'subscribe', 'fills', ['backorder_filled']);
$dbh->do(<<'SQL');
CREATE TABLE journal (order_key text, sku text, location text, held bigint, backordered bigint,
                      before pg_snapshot, xid xid8 DEFAULT pg_current_xact_id());
CREATE INDEX ON journal (sku);

CREATE VIEW room AS
SELECT sku, location,
       on_hand - coalesce(safety_stock, 0) + coalesce(backorder_limit, 0)
       + CASE WHEN sell_incoming THEN incoming ELSE 0 END - reserved - allocated - backordered AS room
FROM stock.location_levels;
SQL

# A query's rows of a SKU, a location and a figure, as { "SKU|LOCATION" => FIGURE }.
sub by_level
{
	my ($db, $sql, @parameters) = @_;
	my $rows = $db->selectall_arrayref($db->prepare_cached($sql), undef, @parameters);
	return { map { ("$_->[0]|$_->[1]" => $_->[2]) } @$rows };
}

# Returns a snapshot, and the rooms that it shows.
sub look
{
	my ($db, $race) = @_;
	my $query = $db->prepare_cached('SELECT sku, location, room, pg_current_snapshot() FROM room WHERE sku = ANY (?)');
	my $rows  = $db->selectall_arrayref($query, undef, $race->{skus});
	return $rows->[0][3], { map { ("$_->[0]|$_->[1]" => $_->[2]) } @$rows };
}

# An order is { order_key, lines => { SKU => UNITS }, locations => [NAME...], split, ttl }.
sub could_be_served
{
	my ($db, $order, $before, $room) = @_;
	my $lines = $order->{lines};
	my $since = by_level($db, <<'SQL', [ keys %$lines ], $before);
SELECT sku, location, sum(held + backordered) FROM journal
WHERE sku = ANY (?) AND NOT pg_visible_in_snapshot(xid, ?) GROUP BY 1, 2
SQL
	for my $at (@{ $order->{locations} })
	{
		return 1 if all { $room->{"$_|$at"} - ($since->{"$_|$at"} // 0) >= $lines->{$_} } keys %$lines;
	}
	return 0;
}

sub send_orders
{
	my ($db, @orders) = @_;
	if (@orders > 1)
	{
		my @batch = map { +{ %$_, lines => lines(%{ $_->{lines} }), split => \$_->{split} } } @orders;
		return call_rows($db, 'place_batch', encode_json(\@batch));
	}
	my ($key, $terms, @lines) = ($orders[0]{order_key}, { %{ $orders[0] }{qw(locations split ttl)} }, %{ $orders[0]{lines} });
	return @lines == 2 ? call($db, 'place_order', $key, @lines, $terms) : call($db, 'place_cart', $key, cart(@lines), $terms);
}

# Places orders with one call in the open transaction.  Returns them, each with a verdict.
sub judged
{
	my ($db, $race, @orders) = @_;
	my ($before, $room) = look($db, $race);
	my $oversold = any { $_ < 0 } values %$room;
	my @answers  = send_orders($db, @orders);

	my (@judged, @notes);
	for my $order (@orders)
	{
		my $answer  = shift @answers;
		my $detail  = decode_json($answer->{detail} // '{}');
		my $verdict = $detail->{contended} ? 'contended' : $answer->{outcome};
		$verdict = 'falsely refused' if $verdict eq 'insufficient' && could_be_served($db, $order, $before, $room);
		push @judged, { %$order, ok => $answer->{ok}, verdict => $oversold ? 'found too much sold' : $verdict };
		next unless $answer->{ok};

		my @plain = map { +{ %$_, location => 'default', backordered => 0 } } @{ lines(%{ $order->{lines} }) };
		for my $source (@{ $detail->{sources} // \@plain })
		{
			$room->{"$source->{sku}|$source->{location}"} -= $source->{quantity} + $source->{backordered};
			push @notes, [ $order->{order_key}, @$source{qw(sku location quantity backordered)}, $before ];
		}
	}
	$db->prepare_cached('INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)')->execute(@$_) for @notes;
	return @judged;
}

# One transaction, with a call for each list of orders.  A quarter are rolled back, and made again.
sub place
{
	my ($db, $race, @calls) = @_;
	my (@orders, @undone);
	my $make_calls = sub {
		@orders = map { judged($db, $race, @$_) } @calls;
		$_->{later} = 1 for @orders[ @{ $calls[0] } .. $#orders ];
		return 1;
	};
	push @undone, map { +{ %$_, ok => 0 } } @orders until linger $db, 0.25, $make_calls;
	return @undone, @orders;
}

sub some_of
{
	my (@choices) = @_;
	return [ (shuffle @choices)[ 0 .. rand @choices ] ];
}

sub some_order
{
	my ($race, $key) = @_;
	return {
		order_key => $key,
		lines     => { map { $_ => pick(1 .. 3) } @{ some_of(@{ $race->{skus} }) } },
		locations => some_of(@{ $race->{locations} }),
		split     => pick(0, 1),
		ttl       => rand() < 0.15 ? '20 ms' : '1 day'
	};
}

sub receive_box
{
	my ($db, $race, $number) = @_;
	my $box = cart(map { $_ => $BOX } @{ $race->{skus} });
	for my $key (map { "$race->{name} $_" } @{ $race->{locations} })
	{
		1 until linger $db, 0.25, sub { call($db, 'receive_inbound', $key, $box, "$key $number") };
	}
	return;
}

# The three turns of a race.  First everything happens at once.
sub rush
{
	my ($db, $race, $client) = @_;
	my @orders;
	for my $turn (1 .. $race->{turns})
	{
		my @wanted = map { some_order($race, "$race->{name} $client $turn $_") } 1 .. $race->{orders_at_once} // 1;
		my @placed = place($db, $race, $race->{batched} ? \@wanted : map { [$_] } @wanted);
		for my $order (grep { $_->{ok} && $_->{ttl} eq '1 day' } @placed)
		{
			my ($function, @arguments) = @{ pick([], [], [ confirm_payment => 'pay' ], ['cancel_order']) } or next;
			my $answer = linger $db, 0.25, sub { call($db, $function, $order->{order_key}, @arguments) };
			$order->{cancelled} = 1 if $answer && $function eq 'cancel_order';
		}
		push @orders, @placed;
		receive_box($db, $race, $client) if $client <= $DELIVERIES && $turn == 1 + $client % $race->{turns};
		$db->do(pick('SELECT stock.settle()', 'SELECT stock.expire_orders()')) if $client > $CLIENTS - 4;
	}
	return @orders;
}

sub await_expiry
{
	my ($db, $race, $client) = @_;
	wait_for_query($db, q{SELECT count(*) = 0 FROM stock.orders WHERE status = 'pending' AND expires_at < now() + '1 hour'})
	  if $client == 1;
	return;
}

sub buy_the_rest
{
	my ($db, $race, $client) = @_;
	my @orders;
	for my $sku (@{ $race->{skus} })
	{
		my %order = (lines => { $sku => 1 }, locations => $race->{locations}, split => 1, ttl => '1 day');
		do
		{
			$order{order_key} = "$sku $client rest " . @orders;
			push @orders, place($db, $race, [ \%order ]);
		} while $orders[-1]{ok};
	}
	return @orders;
}

# The locations share the units and the allowance.  Returns what each level can sell in the end.
sub prepare
{
	my ($race) = @_;
	my ($skus, $locations) = @$race{qw(skus locations)};
	my ($units, $allowance, $delivered) = ($UNITS / @$locations, $ALLOWANCE / @$locations, $DELIVERIES * $BOX);
	my $safety = $race->{safety_stock} // 0;
	my $rule   = $race->{sell_incoming} ? { sell_incoming => 1 } : { backorder_limit => $allowance };

	call($dbh, 'create_item', $_, 0, { location => $locations->[0] }) for @$skus;
	for my $at (@$locations)
	{
		call($dbh, 'increment',  $_, $units + $safety, { location => $at })         for @$skus;
		call($dbh, 'set_policy', $_, $safety,          { %$rule, location => $at }) for @$skus;
		call($dbh, 'expect_inbound', "$race->{name} $at", cart(map { $_ => $allowance } @$skus), $at);
	}
	return $units + $delivered, $allowance - ($race->{sell_incoming} ? $delivered : 0);
}

sub worker_settles
{
	return wait_for_query(
		$dbh, q{SELECT count(*) = 0 FROM stock.location_levels
		        WHERE backordered > 0 AND available + withheld > coalesce(safety_stock, 0)});
}

sub check_race
{
	my ($race, @orders) = @_;
	my $skus = $race->{skus};
	note explain count_by { $_->{verdict} } @orders;
	is_deeply([ sort { $a cmp $b } uniq map { $_->{later} && $_->{verdict} eq 'contended' ? () : $_->{verdict} } @orders ],
		[qw(insufficient ok)], 'too much was never sold, and no refusal was false');
	is_deeply(
		rows($dbh, 'SELECT DISTINCT reserved + allocated, backordered, available FROM stock.location_levels WHERE sku = ANY (?)', $skus),
		["$race->{held}|$race->{backordered}|0"], 'exactly the stock and the allowance are sold');

	my @standing = grep { $_->{ok} && !$_->{cancelled} && $_->{ttl} eq '1 day' } @orders;
	my %has;
	for my $row (@{ rows($dbh, 'SELECT order_key, sku, held + backordered FROM stock.order_sources WHERE sku = ANY (?)', $skus) })
	{
		my ($key, $sku, $units) = split /\|/, $row;
		$has{$key}{$sku} += $units;
	}
	is_deeply(\%has, { map { $_->{order_key} => $_->{lines} } @standing }, 'every order holds or awaits what it was promised');

	is_deeply(rows($dbh, <<'SQL', $skus), [], 'no order has units while one from before it waits');
WITH placed AS MATERIALIZED (
    SELECT order_key, sku, location, s.held, s.backordered, before, xid
    FROM stock.order_sources s JOIN journal USING (order_key, sku, location) WHERE sku = ANY (?))
SELECT served.order_key, waiting.order_key FROM placed served JOIN placed waiting USING (sku, location)
WHERE served.held > 0 AND waiting.backordered > 0
  AND waiting.xid <> served.xid AND pg_visible_in_snapshot(waiting.xid, served.before)
LIMIT 5
SQL

	is_deeply(rows($dbh, <<'SQL', $skus), [], 'events told of each filled unit once');
SELECT order_key, sku, location, s.held, j.held, told.units
FROM stock.order_sources s JOIN journal j USING (order_key, sku, location)
LEFT JOIN (SELECT order_key, line ->> 'sku' AS sku, detail ->> 'location' AS location, sum((line ->> 'quantity')::int) AS units
           FROM events, jsonb_array_elements(detail -> 'lines') line GROUP BY 1, 2, 3) told USING (order_key, sku, location)
WHERE sku = ANY (?) AND s.held <> j.held + coalesce(told.units, 0)
SQL
	return;
}

my @races = (
	{ name => 'a limit',       turns => 4 },
	{ name => 'incoming',      turns => 4, sell_incoming  => 1, safety_stock => 5 },
	{ name => 'two locations', turns => 5, locations      => [qw(A B)], skus => [qw(y x)] },
	{ name => 'batches',       turns => 2, orders_at_once => 3, batched => 1, locations => [qw(A B)], sell_incoming => 1 },
	{ name => 'several calls', turns => 2, orders_at_once => 3, locations => [qw(A B)] });
for my $race (@races)
{
	$race->{skus}      //= [ $race->{name} ];
	$race->{locations} //= ['default'];
	@$race{qw(held backordered)} = prepare($race);
}

my @turns  = (\&rush, \&await_expiry, \&buy_the_rest);
my @orders = in_rounds $node, $CLIENTS, @turns * @races, sub {
	my ($db, $client, $round) = @_;
	my $race = $races[ ($round - 1) / @turns ];
	return map { +{ %$_, race => $race->{name} } } $turns[ ($round - 1) % @turns ]->($db, $race, $client);
};
worker_settles();
$dbh->do(q{CREATE TABLE events AS SELECT * FROM stock.take_events('fills', 10000); ANALYZE});
for my $race (@races)
{
	subtest($race->{name}, \&check_race, $race, grep { $_->{race} eq $race->{name} } @orders);
}

subtest 'units that arrive for a queue' => sub {
	my $returned = 16;
	my @early    = map { "early $_" } 1 .. $returned;
	my @queued   = map { sprintf 'queued %03d', $_ } 1 .. 100;
	call($dbh, 'create_item', 'queue', $returned, { location => 'A' });
	call($dbh, 'increment', 'queue', 1, { location => 'B' });
	call($dbh, 'set_policy', 'queue', { backorder_limit => 1000, location => 'A' });
	call($dbh, 'place_order', 'at B', 'queue', { locations => ['B'] });
	call($dbh, 'place_order', $_, 'queue', { locations => ['A'] }) for @early, @queued;

	my @grabs = (
		sub { call($_[0], 'place_order',   $_[1],   'queue', { locations => ['A'] }) },
		sub { call($_[0], 'decrement',     'queue', { location => 'A' }) },
		sub { call($_[0], 'send_transfer', $_[1],   cart(queue => 1), 'A', 'B') },
		sub { call($_[0], 'move_order',    'at B',  'A') });
	my $seen = count_by { $_ } repeat $node, $CLIENTS, 4, sub {
		my ($db, $client, $turn) = @_;
		if ($client <= $returned)
		{
			my @call = $turn == 2 ? ('cancel_order', "early $client") : ('increment', 'queue', 1, { location => 'A' });
			1 until linger $db, 0.25, sub { call($db, @call) };
			return;
		}
		my $grab = $client % @grabs;
		return linger $db, 0, sub { ($grab ? 'other call ' : 'order ') . $grabs[$grab]->($db, "late $client $turn")->{outcome} };
	};
	is_deeply([ sort keys %$seen ], [ 'order ok', 'other call insufficient' ], 'no decrement, transfer or move gets one');
	worker_settles();
	is_deeply(
		rows($dbh, q{SELECT order_key FROM stock.order_sources WHERE sku = 'queue' AND location = 'A' AND held > 0 ORDER BY 1}),
		[ @queued[ 0 .. 4 * $returned - 1 ] ],
		'they go to the head of the queue');
};

# Neither side may see the other, and no later call comes to the level.
subtest 'a delivery that crosses the first backorders' => sub {
	my @skus = map { "crossed $_" } 1 .. 40;
	create_items($dbh, 0, @skus);
	call($dbh, 'set_policy', $_, { backorder_limit => 3 }) for @skus;
	call($dbh, 'set_sale', 'split', [ @skus[ 0 .. 19 ] ], { exclusive => 0, starts_at => '2100-01-01' });
	my @answers = in_rounds $node, 4, scalar @skus, sub {
		my ($db, $client, $round) = @_;
		my $sku = $skus[ $round - 1 ];
		return linger $db, 0, sub { call($db, $client == 1 ? ('increment', $sku, 4) : ('place_order', "$sku $client", $sku)) };
	};
	is_deeply(outcomes(@answers), { ok => 4 * @skus }, 'all are served');
	worker_settles();
	is_deeply(rows($dbh, q{SELECT DISTINCT available, reserved, backordered FROM stock.levels WHERE sku LIKE 'crossed %'}),
		['1|3|0'], 'and the worker fills every one');
};

ends_clean($node);
done_testing;
