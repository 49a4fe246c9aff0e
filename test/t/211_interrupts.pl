# Cancel, terminate, lock_timeout and statement_timeout: in every kind of wait, in
# the middle of a write, and at random under load.
use strict;
use warnings;

use StockFaults;
use StockFaults::Sample qw(contents_of);
use StockFaults::Shoppers;
use StockTest;
use Test::More;

my $node   = start_node('interrupts');
my $dbh    = connect_to($node);
my $holder = connect_to($node, AutoCommit => 0);

# Each gets the victim's handle, its call, and a way to wait until the call is stuck.
my %interrupts = (
	cancel            => [ '57014', sub { signal('pg_cancel_backend',    @_) } ],
	terminate         => [ 'lost',  sub { signal('pg_terminate_backend', @_) } ],
	lock_timeout      => [ '55P03', sub { time_out('lock_timeout',      @_) } ],
	statement_timeout => [ '57014', sub { time_out('statement_timeout', @_) } ]);

sub signal
{
	my ($function, $victim, $call) = @_;
	send_query($victim, "SELECT * FROM stock.$call");
	if ($call =~ /^acquire_lease/)
	{
		wait_for_query(
			$dbh, q{SELECT state = 'active' AND wait_event_type IN ('Extension', 'Timeout', 'Lock')
		                       FROM pg_stat_activity WHERE pid = ?}, $victim->{pg_pid});
	}
	else
	{
		wait_until_blocked($dbh, $victim, $holder);
	}
	$dbh->do("SELECT $function(?)", undef, $victim->{pg_pid});
	return sqlstate_of_sent($victim);
}

sub time_out
{
	my ($setting, $victim, $call) = @_;
	return sqlstate_of($victim, "SET LOCAL $setting = '50ms'; SELECT * FROM stock.$call");
}

# Writing the order "stall" waits for an advisory lock.
$dbh->do(
	q{CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
	  AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
	  CREATE TRIGGER stall AFTER INSERT ON stock.order_record FOR EACH ROW WHEN (NEW.order_key = 'stall')
	  EXECUTE FUNCTION stall()});

my $cart = q{[{"sku": "free", "quantity": 1}, {"sku": "last", "quantity": 1}]};

sub batch_of
{
	my (@keys) = @_;
	my $orders = join ', ', map { qq({"order_key": "$_", "lines": [{"sku": "free", "quantity": 1}]}) } @keys;
	return "place_batch('[$orders]')";
}

# What is waited for, what the holder does, and the call that waits.
my @waits = (
	[ 'the last unit',      q{stock.decrement('last')},                q{place_order('v', 'last')} ],
	[ 'a line of a cart',   q{stock.decrement('last')},                qq{place_cart('v', '$cart')} ],
	[ 'scattered units',    q{stock.decrement('split')},               q{decrement('split', 64, 'v')} ],
	[ 'the whole item',     q{stock.decrement('split')},               q{set_available('split', 1, 'v')} ],
	[ 'a swap',             q{stock.lock_item('free')},                q{decrement_cas('free', 1, 'v', 5, '1 h')} ],
	[ 'an order key',       q{stock.place_order('v', 'last')},         q{place_order('v', 'free')} ],
	[ 'an idempotency key', q{stock.decrement('last', 1, 'v')},        q{decrement('free', 1, 'v')} ],
	[ 'an order',           q{stock.begin_payment('open')},            q{confirm_payment('open', 'pay')} ],
	[ 'a quota', q{stock.place_order('h', 'drop', sale_key => 'one')}, q{place_order('v', 'drop', sale_key => 'one')} ],
	[ 'a key in a batch',   q{stock.place_order('b', 'last')},         batch_of(qw(a b c)) ],
	[ 'an item in a count', q{stock.decrement('last')},                qq{set_on_hand_batch('$cart')} ],
	[ 'a lease',            q{stock.acquire_lease('job', '1 h')},      q{acquire_lease('job', '1 h', '1 h')} ],
	[ 'a write',            'pg_advisory_xact_lock(1)',                q{place_order('stall', 'free')} ],
	[ 'a write in a batch', 'pg_advisory_xact_lock(1)',                batch_of(qw(a stall z)) ]);

answer($dbh, $_)
  for q{create_item('free', 100)}, q{create_item('last', 1)}, q{create_item('split', 64)}, q{create_item('drop', 100)},
  q{set_sale('splitter', '{split}', exclusive => false)}, q{set_sale('one', '{drop}', 1)}, q{subscribe('mailer')},
  q{place_order('open', 'free')};

# The worker must not merge the buckets between two looks at the tables.
$dbh->do(q{UPDATE stock.bucket SET changed_at = now() + interval '1 hour'});
my $before = contents_of($dbh);

for my $wait (@waits)
{
	my ($what, $held, $call) = @$wait;
	my $victim;
	subtest "waiting for $what" => sub {
		$holder->do("SELECT $held");
		for my $name (qw(terminate cancel lock_timeout statement_timeout))
		{
			# A wait for a lease polls, and has a bound of its own.
			next if $what eq 'a lease' && $name eq 'lock_timeout';
			$victim = connect_to($node) unless $victim && $victim->ping;
			my ($expected, $interrupt) = @{ $interrupts{$name} };
			is($interrupt->($victim, $call), $expected, $name);
		}
		$holder->rollback;
		is_deeply(contents_of($dbh), $before, 'nothing is left behind');
		$victim->begin_work;
		is(answer($victim, $call), 'ok', 'the same backend can make the call again');
		$victim->rollback;
	};
}
$dbh->do('DROP FUNCTION stall CASCADE');

subtest 'a large batch that waits for nothing' => sub {
	answer($dbh, q{create_item('bulk', 10000)});
	$dbh->do(
		q{CREATE TABLE bulk AS
		  SELECT jsonb_agg(jsonb_build_object('order_key', n, 'lines', '[{"sku": "bulk", "quantity": 1}]'::jsonb)) orders
		  FROM generate_series(1, 10000) n});

	# The timeout grows until the batch beats it, so the tries end in each of its phases.
	my $timeouts = 0;
	my $state;
	for (my $ms = 1; ($state = time_out_batch($ms)) eq '57014'; $ms = int($ms * 1.5) + 1)
	{
		$timeouts++;
	}
	is($state, '00000', 'it succeeds in the end');
	cmp_ok($timeouts, '>', 0, 'after timeouts');
	is(level($dbh, 'bulk'), '0|10000|0', 'and holds each unit once');
};

# On a connection of its own, because a timeout that comes as a statement ends hits the next one.
sub time_out_batch
{
	my ($ms) = @_;
	return sqlstate_of(connect_to($node),
		"SET LOCAL statement_timeout = $ms; SELECT count(*) FROM bulk, stock.place_batch(orders)");
}

# Interrupts shoppers, and the worker, until 40 calls have failed with the given state.
sub storm
{
	my ($name, %options) = @_;
	my $shoppers = StockFaults::Shoppers->start($dbh, connect => sub { connect_to($node) }, %options);
	my $victims =
	  q{state = 'active' AND backend_type IN ('client backend', 'stock worker') AND pid <> pg_backend_pid()};
	local $dbh->{PrintWarn} = 0;
	wait_until(
		"calls to end by $name",
		sub {
			# Makes sure that some calls wait, however fast the machine is.
			$dbh->do(q{SELECT pg_sleep(0.003) FROM stock.lock_item('hot', ?)}, undef, $shoppers->shop);
			$dbh->do("SELECT $options{signal}(pid) FROM pg_stat_activity WHERE $victims") if $options{signal};
			$shoppers->unanswered >= 40;
		});
	return $shoppers->stop_and_check($dbh, "$name under load", may_fail_with => [ $interrupts{$name}[0] ]);
}

storm($_, signal    => "pg_${_}_backend")   for qw(cancel terminate);
storm($_, first_try => "SET LOCAL $_ = 1;") for qw(lock_timeout statement_timeout);

audit_is_empty($node);
done_testing;
