# No unit appears or vanishes in transfers, under load and across kill -9.
#
# Each carrier repeats an unanswered call, with the same key, until it gets an answer, and never
# repeats an answered one.  In the end the levels must equal the carriers' books.

use strict;
use warnings;

use Carp        qw(croak);
use List::Util  qw(pairmap shuffle);
use StockFaults qw(connect_when_up crash_postmaster crash_process rows set_for_server);
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('transfer_crash', allows_streaming => 1, conf => 'restart_after_crash = on');
my $dbh  = connect_to($node);

my @skus      = qw(mug tee);
my @locations = qw(default north south);
my $CARRIERS  = 8;

# Few enough that a retry can meet an empty shelf that its own first try emptied.
my $UNITS = 20;

call($dbh, 'set_location', $_) for qw(north south);
call($dbh, 'set_location', 'cage', { sellable => 0 });
create_items($dbh, 0, @skus);
my %books;
for my $sku (@skus)
{
	$books{"$sku|cage"} = 0;
	for my $location (@locations)
	{
		call($dbh, 'increment', $sku, $UNITS, { location => $location });
		$books{"$sku|$location"} = $UNITS;
	}
}

# The connection of a carrier's process.
my $line;

# Returns the answer to a call, however many connections that takes.
sub insist
{
	my ($function, @arguments) = @_;
	my ($answer, $is_retry);
	until ($answer = eval { call($line, $function, @arguments) })
	{
		my $error = $@;
		croak $error if $line->ping;
		($line, $is_retry) = (connect_when_up($node), 1);
	}
	croak "$function replayed a new key" if $answer->{replayed} && !$is_retry;
	return { %$answer, function => $function };
}

# Sends a transfer, and receives it whole or in two parts, of which the first may go to the cage.
# Each answer has the changes of on_hand that it stands for.
sub carry
{
	my ($db, @who) = @_;
	$line //= $db;
	my ($from, $to) = shuffle @locations, 'cage';
	my %lines = map { $_ => pick(2 .. 6) } @skus;
	my $book  = sub {
		my ($answer, $location, $sign, %units) = @_;
		return { %$answer, changes => { pairmap { ("$a|$location" => $sign * $b) } %units } };
	};

	my $sent = insist('send_transfer', "@who", cart(%lines), $from, $to);
	return $sent unless $sent->{ok};
	my @answers = $book->($sent, $from, -1, %lines);

	if (rand() < 0.7)
	{
		my ($sku, $elsewhere) = (pick(@skus), pick(undef, 'cage'));
		my $part = insist('receive_inbound', "@who", cart($sku => 1), "@who", { location => $elsewhere });
		push @answers, $book->($part, $elsewhere // $to, 1, $sku => 1);
		$lines{$sku}--;
	}
	return @answers, $book->(insist('receive_inbound', "@who"), $to, 1, %lines);
}

# Looks at the totals again and again, until the carriers have sent 60 more transfers.
sub totals_stay
{
	my ($name) = @_;
	my $sent   = 'SELECT count(DISTINCT inbound_key) FROM stock.inbound';
	my $goal   = value($dbh, $sent) + 60;
	my %totals;
	wait_until(
		'more transfers',
		sub {
			$totals{$_} = 1 for @{ rows($dbh, 'SELECT sku, on_hand + incoming FROM stock.levels') };
			value($dbh, $sent) >= $goal;
		});
	return is_deeply([ sort keys %totals ], [ map { "$_|" . $UNITS * @locations } @skus ],
		"$name: every unit is on hand or on its way");
}

my %faults = (
	'a backend in a write' =>
	  sub { crash_process($node, q{backend_type = 'client backend' AND backend_xid IS NOT NULL}) },
	'the postmaster' => sub { crash_postmaster($node) },

	# With no such standby, every commit is on disk and then waits for ever.
	'the postmaster, between commits and their answers' => sub {
		set_for_server($dbh, 'synchronous_standby_names', 'absent');
		wait_for_query(
			$dbh, q{SELECT count(*) > 0 FROM pg_stat_activity
			        WHERE backend_type = 'client backend' AND wait_event = 'SyncRep'});
		$dbh->do('ALTER SYSTEM RESET synchronous_standby_names');
		crash_postmaster($node);
	});

my $carriers = start_load $node, $CARRIERS, \&carry;
totals_stay('before any crash');
for my $victim ((sort keys %faults) x 2)
{
	$faults{$victim}->();
	$dbh = connect_to($node);
	totals_stay("kill -9 of $victim");
}
my @answers = stop_load $carriers;
my $seen    = count_by { "$_->{function} $_->{outcome}" } @answers;

is_deeply(
	[ sort keys %$seen ],
	[ 'receive_inbound ok', 'send_transfer insufficient', 'send_transfer ok' ],
	'every transfer that was sent could be received');
ok(outcomes(@answers)->{'ok replayed'}, 'some retries were replays');

for my $changes (map { $_->{changes} // () } @answers)
{
	$books{$_} += $changes->{$_} for keys %$changes;
}
is_deeply(
	rows($dbh, 'SELECT sku, location, on_hand, incoming FROM stock.location_levels ORDER BY 1, 2'),
	[ map { "$_|$books{$_}|0" } sort keys %books ],
	'every call moved its units once');
is( value($dbh, 'SELECT count(DISTINCT inbound_key), sum(quantity - received), sum(outstanding) FROM stock.inbound'),
	join('|', scalar(grep { $_->{ok} && $_->{function} eq 'send_transfer' } @answers), 0, 0),
	'the transfers are the acknowledged ones, and all have arrived');

ends_clean($node);
done_testing;
