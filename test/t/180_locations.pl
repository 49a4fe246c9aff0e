# Crowds that take, move and count the last units of items at several locations.  A deadlock
# would end the test.
#
# Units come back and change places here, so what is left after a refusal does not show that it
# was false.  Each transaction therefore copies its movements to the table "journal", with its
# id.  During a call, every committed state is the one from before it, plus some of the
# transactions that have committed since.  Counting those that took units from a set of
# locations, and not those that added any, gives the fewest that the set can have had.  If that
# is enough, the refusal was false.  A move within the set counts as nothing.

use strict;
use warnings;

use JSON::PP   qw(decode_json encode_json);
use List::Util qw(all any shuffle uniq);
use StockFaults qw(rows send_query sqlstate_of_sent);
use StockLoad;
use StockTest;
use Test::More;
use Time::HiRes qw(sleep time);

my $node = start_node('locations', conf => 'plan_cache_mode = force_generic_plan');
my $dbh  = connect_to($node);

my @sellable = qw(A B default C);    # by priority
call($dbh, 'set_location', @$_) for [ A => 1 ], [ B => 2 ], [ C => 200 ], [ cage => 0, 0 ];

$dbh->do(<<'SQL');
CREATE TABLE journal (movement bigint, sku text, location text, delta bigint,
                      xid xid8 DEFAULT pg_current_xact_id());
CREATE INDEX ON journal (sku);

CREATE FUNCTION fewest(item text, locations text[], before pg_snapshot) RETURNS numeric
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT coalesce(sum(net) FILTER (WHERE net < 0 OR pg_visible_in_snapshot(xid, before)), 0)
            FROM (SELECT xid, sum(delta) AS net FROM journal
                  WHERE sku = item AND location = ANY (locations) GROUP BY xid) transactions);
END $$;
SQL

# The movements that a transaction sees and the journal lacks are its own.
sub write_journal
{
	my ($db, @skus) = @_;
	$db->prepare_cached(<<'SQL')->execute($_) for @skus;
INSERT INTO journal
SELECT id, sku, location, available_delta FROM stock.movements
WHERE sku = $1 AND id NOT IN (SELECT movement FROM journal WHERE sku = $1)
SQL
	return;
}

sub stock_item
{
	my ($sku, $units, $first, @others) = @_;
	call($dbh, 'create_item', $sku, $units, { location => $first });
	call($dbh, 'increment',   $sku, $units, { location => $_ }) for @others;
	return write_journal($dbh, $sku);
}

# A need is { lines => { SKU => UNITS }, locations => [NAME...] or undef, split => BOOLEAN }.
sub terms   { my ($need) = @_; return { %$need{qw(locations split)} } }
sub allowed { my ($need) = @_; return grep { $_ ne 'cage' } @{ $need->{locations} // \@sellable } }

sub could_be_served
{
	my ($db, $need, $before) = @_;
	my $lines = $need->{lines};
	for my $locations ($need->{split} ? [ allowed($need) ] : map { [$_] } allowed($need))
	{
		return 1
		  if all { value($db, 'SELECT fewest(?, ?, ?)', $_, $locations, $before) >= $lines->{$_} }
		  keys %$lines;
	}
	return 0;
}

# judged(HANDLE, [SKU...], [NEED...], FUNCTION, ARGUMENT...) makes a call in the open transaction.
# It has one need for each row of its answer, and returns those rows.  Each has a verdict: its
# outcome, "contended" or "falsely refused".
sub judged
{
	my ($db, $skus, $needs, $function, @arguments) = @_;
	my $before  = value($db, 'SELECT pg_current_snapshot()');
	my @answers = call_rows($db, $function, @arguments);
	write_journal($db, @$skus) if any { $_->{ok} } @answers;

	for my $row (keys @answers)
	{
		my $answer = $answers[$row];
		my $detail = decode_json($answer->{detail} // '{}');
		my $verdict = $detail->{contended} ? 'contended' : $answer->{outcome};
		$verdict = 'falsely refused'
		  if $verdict eq 'insufficient' && could_be_served($db, $needs->[$row], $before);
		@$answer{qw(function need verdict sources)} = ($function, $needs->[$row], $verdict, $detail->{sources});
	}
	return @answers;
}

# The same in a transaction of its own.  A third are rolled back, and made again.
sub lone_call
{
	my ($db, @call) = @_;
	my (@answers, @undone);
	until (linger $db, 1 / 3, sub { @answers = judged($db, @call); 1 })
	{
		push @undone, map { +{ %$_, ok => 0 } } @answers;
	}
	return @undone, @answers;
}

sub placement
{
	my ($key, $need) = @_;
	my @lines = %{ $need->{lines} };
	return @lines == 2
	  ? ('place_order', $key, @lines, terms($need))
	  : ('place_cart', $key, cart(@lines), terms($need));
}

# Orders 1 to 3 units at a time, and fewer after a refusal, until it is refused a single one.
sub buy_the_rest
{
	my ($db, $key, $sku, $locations) = @_;
	my ($most, @answers) = 3;
	while ($most > 0)
	{
		my $need = { lines => { $sku => pick(1 .. $most) }, locations => $locations, split => 1 };
		push @answers, lone_call($db, [$sku], [$need], placement("$key $sku " . @answers, $need));
		$most = $need->{lines}{$sku} - 1 unless $answers[-1]{ok};
	}
	return @answers;
}

# An accepted placement's receipt as a list of { sku, location, quantity }.
sub sources
{
	my ($answer) = @_;
	return @{ $answer->{sources} } if $answer->{sources};
	return map { +{ %$_, location => 'default' } } @{ lines(%{ $answer->{need}{lines} }) };
}

sub keeps_to_its_terms
{
	my ($answer) = @_;
	my %allowed  = map { $_ => 1 } allowed($answer->{need});
	my @used     = uniq map { $_->{location} } sources($answer);
	return (all { $allowed{$_} } @used) && ($answer->{need}{split} || @used == 1);
}

# The units that receipts promise, as { "SKU|LOCATION" => UNITS }.
sub promised
{
	my (@answers) = @_;
	my %units;
	$units{"$_->{sku}|$_->{location}"} += $_->{quantity} for map { sources($_) } grep { $_->{ok} } @answers;
	return \%units;
}

# A figure of the levels whose SKUs are LIKE a pattern, in the same form.
sub figures
{
	my ($figure, $skus) = @_;
	my $sql = "SELECT sku || '|' || location, $figure FROM stock.location_levels WHERE sku LIKE ?";
	return { map { @$_ } @{ $dbh->selectall_arrayref($sql, undef, $skus) } };
}

sub verdicts_are
{
	my ($answers, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my %expected = map { $_ => 1 } @$expected;
	my @wrong    = grep { !$expected{ $_->{verdict} } } @$answers;
	note explain count_by { "$_->{function} $_->{verdict}" } @$answers;
	return is(scalar @wrong, 0, $name) || diag explain $wrong[0];
}

subtest 'opposite preferences' => sub {
	my @skus = map { "opposite $_" } 1 .. 10;
	stock_item($_, 20, qw(A B)) for @skus;
	my @answers = in_rounds $node, 32, scalar @skus, sub {
		my ($db, $client, $round) = @_;
		return buy_the_rest($db, $client, $skus[ $round - 1 ], $client % 2 ? [qw(A B)] : [qw(B A)]);
	};
	my %stocked = map { ("$_|A" => 20, "$_|B" => 20) } @skus;
	verdicts_are(\@answers, [qw(ok insufficient)], 'no refusal was false');
	is_deeply(promised(@answers), \%stocked, 'each location sold exactly its 20 units');
	is_deeply(figures('reserved', 'opposite %'), \%stocked, 'and stock agrees');
};

sub some_of
{
	my (@choices) = @_;
	return (shuffle @choices)[ 0 .. rand @choices ];
}

sub some_lines
{
	my ($skus) = @_;
	return { map { $_ => pick(1 .. 4) } some_of(@$skus) };
}

sub some_need
{
	my ($skus) = @_;
	my $list = rand() < 0.25 ? undef : [ some_of(@sellable, 'cage') ];
	return { lines => some_lines($skus), locations => $list, split => pick(0, 1) };
}

# The lines that ask for more than an order has, each less what it has.
sub beyond
{
	my ($lines, $has) = @_;
	my %more = map { $_ => $lines->{$_} - ($has->{$_} // 0) } keys %$lines;
	return { map { $_ => $more{$_} } grep { $more{$_} > 0 } keys %more };
}

# What an order holds, as { LOCATION => { SKU => UNITS } }.
sub holdings
{
	my ($db, $key) = @_;
	my $query = $db->prepare_cached('SELECT location, sku, held FROM stock.order_sources WHERE order_key = ?');
	my %held;
	$held{ $_->[0] }{ $_->[1] } = $_->[2] for @{ $db->selectall_arrayref($query, undef, $key) };
	return \%held;
}

# What may follow a placement.  Each gets the order's need, and keeps its lines up to date.
# An order without split is only moved whole, so it stays at one location.
sub amend
{
	my ($db, $skus, $key, $order) = @_;
	my $lines = { map { $_ => pick(1 .. 5) } uniq keys %{ $order->{lines} }, pick(@$skus) };
	my $need  = { %$order, lines => beyond($lines, $order->{lines}) };
	$need->{locations} = [ keys %{ holdings($db, $key) } ] unless $order->{split};
	my @answers = lone_call($db, $skus, [$need], 'amend_order', $key, cart(%$lines));
	$order->{lines} = $lines if $answers[-1]{ok};
	return @answers;
}

sub move
{
	my ($db, $skus, $key, $order) = @_;
	my $to    = pick(@sellable);
	my %lines = %{ $order->{lines} };
	%lines = map { $_ => pick(1 .. $lines{$_}) } some_of(keys %lines) if $order->{split};
	my $need = { lines => beyond(\%lines, holdings($db, $key)->{$to} // {}), locations => [$to] };
	return lone_call($db, $skus, [$need], 'move_order', $key, $to, $order->{split} ? cart(%lines) : undef);
}

sub cancel
{
	my ($db, $skus, $key, $order) = @_;
	$order->{lines} = {};
	return lone_call($db, $skus, [], 'cancel_order', $key);
}

sub pay
{
	my ($db, $skus, $key) = @_;
	return lone_call($db, $skus, [], 'confirm_payment', $key, 'pay');
}

# The errands of a round, each under a new key.  The last answer carries what is needed for the books.
sub order_errand
{
	my ($db, $round, $key) = @_;
	my $need    = some_need($round->{skus});
	my @answers = lone_call($db, $round->{skus}, [$need], placement($key, $need));
	return @answers unless $answers[-1]{ok};

	my $order = {%$need};
	my $story = pick([ \&amend ], [ \&move, \&amend ], [ \&pay, \&move ], [ \&amend, \&move, \&cancel ], [ \&cancel ]);
	push @answers, $_->($db, $round->{skus}, $key, $order) for @$story;
	$answers[-1]{final_lines} = $order->{lines};
	return @answers;
}

sub batch_errand
{
	my ($db, $round, $key) = @_;
	my @needs  = map { some_need($round->{skus}) } 1 .. 3;
	my @orders = map {
		+{  order_key => "$key $_",
			lines     => lines(%{ $needs[$_]{lines} }),
			locations => $needs[$_]{locations},
			split     => $needs[$_]{split} ? JSON::PP::true : JSON::PP::false
		}
	} keys @needs;
	return lone_call($db, $round->{skus}, \@needs, 'place_batch', encode_json(\@orders));
}

sub transfer_errand
{
	my ($db, $round, $key) = @_;
	my ($from, $to) = shuffle @sellable;
	my $need = { lines => some_lines($round->{skus}), locations => [$from] };
	my @answers =
	  lone_call($db, $round->{skus}, [$need], 'send_transfer', $key, cart(%{ $need->{lines} }), $from, $to);
	return @answers unless $answers[-1]{ok};

	push @answers, lone_call($db, $round->{skus}, [], 'receive_inbound', $key);
	$answers[-1]{carried} = { lines => $need->{lines}, from => $from, to => $to };
	return @answers;
}

sub count_errand
{
	my ($db, $round) = @_;
	my ($skus, $where) = ($round->{skus}, { location => $round->{counted} });
	my $quantity = sub { $round->{units} + pick(-8 .. 8) };
	return lone_call($db, $skus, [], 'set_on_hand', pick(@$skus), $quantity->(), $where) if rand() < 0.5;
	return lone_call($db, $skus, [], 'set_on_hand_batch', cart(map { $_ => $quantity->() } @$skus), $where);
}

subtest 'every kind of call, down to the tail' => sub {
	my $units   = 30;
	my @errands = ((\&order_errand) x 5, \&batch_errand, (\&transfer_errand) x 2, \&count_errand);
	my @rounds  = map { +{ skus => [ "tail $_ y", "tail $_ x" ], counted => $_, units => $units } } @sellable;
	stock_item($_, $units, shuffle @sellable, 'cage') for map { @{ $_->{skus} } } @rounds;

	my @answers = in_rounds $node, 64, scalar @rounds, sub {
		my ($db, $client, $turn) = @_;
		my $round = $rounds[ $turn - 1 ];
		return (map { pick(@errands)->($db, $round, "tail $turn $client $_") } 1 .. 3),
		  map { buy_the_rest($db, $client, $_) } @{ $round->{skus} };
	};
	verdicts_are(\@answers, [qw(ok insufficient)], 'no refusal was false or contended');
	my $seen = count_by { "$_->{function} $_->{verdict}" } @answers;
	ok($seen->{"$_ ok"} && $seen->{"$_ insufficient"}, "$_ was both served and refused")
	  for qw(place_order place_cart place_batch amend_order move_order send_transfer);

	my @placed = grep { $_->{ok} && $_->{function} =~ /^place_/ } @answers;
	is_deeply([ grep { !keeps_to_its_terms($_) } @placed ], [], 'orders kept to their lists and to split');

	my %ordered = map { $_->{order_key} => $_->{need}{lines} } @placed;
	$ordered{ $_->{order_key} } = $_->{final_lines} for grep { $_->{final_lines} } @answers;
	my %held = map { $_ => {} } keys %ordered;
	my %held_at;
	for my $row (@{ rows($dbh, q{SELECT order_key, sku, location, held FROM stock.order_sources WHERE sku LIKE 'tail %'}) })
	{
		my ($key, $sku, $location, $quantity) = split /\|/, $row;
		$held{$key}{$sku} += $quantity;
		$held_at{"$sku|$location"} += $quantity;
	}
	is_deeply(\%held, \%ordered, 'every order holds what it was promised');

	my $on_hand = figures('on_hand', 'tail %');
	my %books   = map { $_ => $units } keys %$on_hand;
	for my $transfer (map { $_->{carried} // () } @answers)
	{
		for my $sku (keys %{ $transfer->{lines} })
		{
			$books{"$sku|$transfer->{from}"} -= $transfer->{lines}{$sku};
			$books{"$sku|$transfer->{to}"}   += $transfer->{lines}{$sku};
		}
	}

	# A count replaces the books, and may find fewer units than orders hold.
	my @uncounted = grep { !/^tail (\w+) .\|\1$/ } sort keys %books;
	is_deeply({ %$on_hand{@uncounted} }, { %books{@uncounted} }, 'transfers carried their units');
	is_deeply(
		{ map { $_ => $held_at{$_} // 0 } @uncounted },
		{ map { $_ => /cage$/ ? 0 : $books{$_} } @uncounted },
		'each sellable location sold exactly what it had');
	is_deeply([ uniq values %{ figures('available', 'tail %') } ], [0], 'nothing is left');
};

subtest 'free units that keep changing places' => sub {
	my %movers = (
		move_order => sub {
			my ($db, $sku, $turn) = @_;
			return call($db, 'move_order', $sku, $turn % 2 ? 'B' : 'A');
		},
		transfers => sub {
			my ($db, $sku, $turn) = @_;
			return linger $db, 0, sub {
				call($db, 'lock_item', $sku);
				call($db, 'send_transfer', "$sku $turn", cart($sku => 5), $turn % 2 ? qw(B A) : qw(A B));
				call($db, 'receive_inbound', "$sku $turn");
			};
		});

	# The buyers all roll back, so at every moment one of the locations has five free units.
	for my $sku (sort keys %movers)
	{
		stock_item($sku, 5, qw(A B));
		call($dbh, 'place_order', $sku, $sku, 5);
		my $buyers = start_load $node, 3, sub {
			my ($db, @who) = @_;
			my $terms = { locations => pick(undef, [qw(A B)], [qw(B A)]), split => pick(0, 1) };
			my $answer;
			linger $db, 1, sub { $answer = call($db, 'place_order', "$sku @who", $sku, pick(1, 5), $terms) };
			return $answer;
		};
		my @moves = repeat $node, 1, 150, sub { $movers{$sku}->($_[0], $sku, $_[2]) };
		is_deeply([ keys %{ outcomes stop_load $buyers } ], ['ok'], "$sku: every buyer finds them");
		is_deeply(outcomes(@moves), { ok => 150 }, 'and so does every move');
	}
};

subtest 'several orders in a transaction, at different locations' => sub {
	my @skus = map { "several $_" } 1 .. 3;
	stock_item($_, 40, @sellable) for @skus;

	my @answers = in_rounds $node, 32, scalar @skus, sub {
		my ($db, $client, $round) = @_;
		my $sku = $skus[ $round - 1 ];
		my @mine;
		for my $turn (1 .. 3)
		{
			my @needs = map { some_need([$sku]) } 1 .. 3;
			$_->{locations} = [ pick(@sellable) ] for @needs[ 0, 1 ];
			my @three = linger $db, 0.2, sub {
				map { judged($db, [$sku], [ $needs[$_] ], placement("$sku $client $turn $_", $needs[$_])) } keys @needs;
			};
			$three[0]{first} = 1 if @three;
			push @mine, @three;
		}
		return @mine, buy_the_rest($db, $client, $sku);
	};
	verdicts_are(\@answers, [qw(ok insufficient contended)], 'a refusal was true, or said contended');
	verdicts_are([ grep { $_->{first} } @answers ], [qw(ok insufficient)], 'no first call was contended');
	is_deeply(promised(@answers), figures('40', 'several %'), 'each location sold exactly its 40 units');
};

# The parts of a round in which an item gets its first units at A, B and C.  Each returns what
# it saw, in words.
sub stock_first
{
	my ($db, $sku, $location) = @_;
	sleep rand 0.005;
	my $answer;
	$answer = linger $db, 0.2, sub { call($db, 'increment', $sku, 10, { location => $location }) } until $answer;
	return "increment $answer->{outcome}";
}

sub hold_still
{
	my ($db, $sku, $function) = @_;
	sleep rand 0.01;
	return linger $db, 0, sub {
		my $locked = join '|', @{ call($db, $function, $sku) }{qw(available version)};
		sleep 0.005;
		my $later = value($db, 'SELECT available, version FROM stock.levels WHERE sku = ?', $sku);
		return $later eq $locked ? "$function held" : "$function let the item change";
	};
}

# It rolls back, so units that it has seen stay there.
sub try_order
{
	my ($db, $sku, $key) = @_;
	my ($available, $archived) =
	  split /\|/, value($db, 'SELECT available, archived FROM stock.levels WHERE sku = ?', $sku);
	my $outcome;
	linger $db, 1, sub { $outcome = call($db, 'place_order', $key, $sku, $available || 1)->{outcome} };
	return "an order for an archived item was $outcome" if $archived && $outcome ne 'archived';
	return 'an order missed units'                      if $available && $outcome eq 'insufficient';
	return;
}

subtest 'first stockings against lock_item and archive_item' => sub {
	my @skus = map { "new $_" } 1 .. 20;
	call($dbh, 'create_item', $skus[$_], 0, { location => $_ % 2 ? 'cage' : undef }) for keys @skus;
	my @stocked = qw(A A B B C C);
	my @holders = qw(lock_item lock_item archive_item);

	my $seen = count_by { $_ } in_rounds $node, @stocked + @holders + 2, scalar @skus, sub {
		my ($db, $client, $round) = @_;
		my $sku = $skus[ $round - 1 ];
		return stock_first($db, $sku, $stocked[ $client - 1 ])           if $client <= @stocked;
		return hold_still($db, $sku, $holders[ $client - 1 - @stocked ]) if $client <= @stocked + @holders;
		return map { try_order($db, $sku, "$sku $client") } 1 .. 6;
	};
	is_deeply($seen, { 'increment ok' => 6 * @skus, 'lock_item held' => 2 * @skus, 'archive_item held' => 1 * @skus },
		'a locked item gains no location, and buyers see every change');
	is_deeply(
		rows($dbh, q{SELECT location, on_hand, count(*) FROM stock.location_levels
		             WHERE sku LIKE 'new %' AND on_hand > 0 GROUP BY 1, 2 ORDER BY 1}),
		[ map { "$_|20|" . @skus } qw(A B C) ],
		'each location has one level, with both deliveries');
};

subtest 'sales and restocks at the default location of an item that has another' => sub {
	stock_item('till', 1, qw(default A));
	my $until   = time + 2;
	my @answers = repeat $node, 12, 1, sub {
		my ($db) = @_;
		my @mine;
		push @mine, call($db, rand() < 0.3 ? 'increment' : 'decrement', 'till', 1, { location => 'default' })
		  while @mine < 20 || time < $until;
		return keys %{ outcomes @mine };
	};
	is_deeply([ uniq sort @answers ], [qw(insufficient ok)], 'each is served or refused, without an error');
};

subtest 'a later call that cannot wait for stock does not backorder it' => sub {
	my ($ann, $bob) = map { connect_to($node, AutoCommit => 0) } 1, 2;
	stock_item('crossed', 5, qw(default A));
	call($dbh, 'set_policy', 'crossed', { backorder_limit => 10, location => 'default' });
	wait_for_query($dbh, 'SELECT count(*) = 0 FROM stock.unsettled');
	call($ann, 'place_order', 'ann 1', 'crossed', { locations => ['A'] });
	call($bob, 'place_order', 'bob 1', 'crossed', { locations => ['default'] });
	send_query($bob, q{SELECT stock.place_order('bob 2', 'crossed', locations => '{A}')});
	wait_for_query($dbh, q{SELECT wait_event = 'Extension' FROM pg_stat_activity WHERE pid = ?}, $bob->{pg_pid});

	is( value($ann, q{SELECT outcome, detail ->> 'contended'
	                  FROM stock.place_order('ann 2', 'crossed', locations => '{default}')}),
		'insufficient|true', 'it is refused as contended');
	$ann->commit;
	is(sqlstate_of_sent($bob), '00000', 'and the other goes on');
	$bob->commit;
};

ends_clean($node);
done_testing;
