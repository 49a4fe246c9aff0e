package StockFaults::Shoppers;

# The load that runs during a fault.  Each shopper is a process that keeps books of
# what the server has acknowledged, and repeats a call that got no answer, with the
# same key, until it gets one.  An acknowledged call is never repeated, so in the
# end the database must equal the books: nothing lost, nothing done twice.
#
#   my $shoppers = StockFaults::Shoppers->start($dbh, connect => sub { connect_to($node) });
#   ...a fault...
#   $shoppers->wait_for_answers;
#   $shoppers->stop_and_check($dbh, 'name', may_fail_with => ['lost']);

use strict;
use warnings;

use Carp       qw(croak);
use JSON::PP   qw(encode_json);
use List::Util qw(all first shuffle sum0);
use PostgreSQL::Test::Utils;
use StockFaults;
use StockTest;
use Test::More;
use Time::HiRes qw(sleep time);

# "scarce" sells out, so that a retry can meet an empty shelf that its own first try emptied.
my %OPENING_STOCK = (hot => 1e9, cold => 1e9, drop => 1e9, scarce => 40);
my $BATCH_ORDERS  = 8;
my $CANCELED      = '57014';
my @ERRANDS       = (\&_buy, \&_give_up, \&_walk_away, \&_batch, \&_join_sale, \&_grab, \&_adjust);

# start(HANDLE, connect => CODE, OPTION => ...) stocks a new shop and returns when every
# shopper is at work in it.  The options are count, pause (seconds between errands) and
# first_try (SQL to put before a call, but not before its retries).
sub start
{
	my ($class, $dbh, %options) = @_;
	my $self = bless {
		count     => 4,
		first_try => '',
		pause     => 0.002,
		shop      => value($dbh, 'SELECT gen_random_uuid()'),
		dir       => PostgreSQL::Test::Utils::tempdir('shoppers'),
		%options
	}, $class;

	my $shop = $self->{shop};
	answer($dbh, 'create_item(?, ?, ?)', $_, $OPENING_STOCK{$_}, $shop) for sort keys %OPENING_STOCK;
	answer($dbh, q{set_sale('drop', '{drop}', 1000000, per_buyer => 3, shop => ?)}, $shop);
	answer($dbh, q{subscribe('mailer', '{placed, paid, cancelled}', ?)},            $shop);

	$self->{clients} = spawn_clients($self->{count}, sub { $self->_shop(@_) });
	$self->wait_for_answers;
	return $self;
}

sub shop
{
	my ($self) = @_;
	return $self->{shop};
}

# Waits until every shopper has had about one more round of errands answered.
sub wait_for_answers
{
	my ($self) = @_;
	my %goal = map { $_ => (-s $_ || 0) + 12 } map { "$self->{dir}/answered.$_" } 1 .. $self->{count};
	return wait_until(
		'every shopper to get answers',
		sub {
			croak 'a shopper gave up: ', slurp_file("$self->{dir}/gave_up") if -s "$self->{dir}/gave_up";
			all { (-s $_ || 0) >= $goal{$_} } keys %goal;
		});
}

# How many calls have gone without an answer so far.
sub unanswered
{
	my ($self) = @_;
	return -s "$self->{dir}/unanswered" || 0;
}

# Lets every shopper finish its errand, and joins their books.
sub stop
{
	my ($self) = @_;
	return $self->{books} if $self->{books};
	append_to_file("$self->{dir}/stop", '');

	my %books = (orders => {}, errors => {}, replays => 0, on_hand => {%OPENING_STOCK});
	for my $own (collect_clients($self->{clients}))
	{
		$books{replays} += $own->{replays};
		$books{on_hand}{$_} += $own->{on_hand}{$_} for keys %{ $own->{on_hand} };
		for my $part (qw(orders errors))
		{
			$books{$part}{$_} = $own->{$part}{$_} for keys %{ $own->{$part} };
		}
	}
	return $self->{books} = \%books;
}

# stop_and_check(HANDLE, NAME, may_fail_with => [SQLSTATE or "lost"...]) is one test.
sub stop_and_check
{
	my ($self, $dbh, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $books  = $self->stop;
	my %errors = %{ $books->{errors} };
	delete @errors{ @{ $options{may_fail_with} // [] } };
	note sprintf '%d orders, %d calls unanswered, %d of those replayed', scalar keys %{ $books->{orders} },
	  $self->unanswered, $books->{replays};

	wait_for_query(
		$dbh, q{SELECT NOT EXISTS (SELECT FROM stock.orders
		                           WHERE shop = ? AND status = 'pending' AND order_key LIKE '%abandoned')},
		$self->{shop});

	return subtest $name => sub {
		is_deeply([ values %errors ], [], 'no call failed for another reason') or diag values %errors;
		$self->_check_orders($dbh);
		$self->_check_levels($dbh);
		$self->_check_events($dbh);
		is_deeply(rows($dbh, 'SELECT * FROM stock.audit()'), [], 'the audit is empty');
	};
}

sub _check_orders
{
	my ($self, $dbh) = @_;
	my $select = sub { @{ $dbh->selectall_arrayref("SELECT $_[0] WHERE shop = ?", undef, $self->{shop}) } };
	my %found;
	$found{ $_->[0] }{status} = $_->[1] for $select->('order_key, status FROM stock.orders');
	$found{ $_->[0] }{lines}{ $_->[1] } = $_->[2] for $select->('order_key, sku, quantity FROM stock.order_lines');
	return is_deeply(\%found, $self->{books}{orders}, 'the orders are exactly the acknowledged ones');
}

# Every paid order has been shipped, so only pending ones hold units.
sub _check_levels
{
	my ($self, $dbh) = @_;
	my @pending = grep { $_->{status} eq 'pending' } values %{ $self->{books}{orders} };
	my @expected;
	for my $sku (sort keys %OPENING_STOCK)
	{
		my $reserved = sum0 map { $_->{lines}{$sku} // 0 } @pending;
		push @expected, join '|', $sku, $self->{books}{on_hand}{$sku} - $reserved, $reserved, 0;
	}
	is_deeply(
		rows(
			$dbh, 'SELECT sku, available, reserved, allocated FROM stock.levels WHERE shop = ? ORDER BY sku',
			$self->{shop}),
		\@expected,
		'every call moved its units once');
	return is(
		value($dbh, 'SELECT sold FROM stock.sales WHERE shop = ?', $self->{shop}),
		scalar(grep { $_->{lines}{drop} } @pending),
		'the sale counted each order once');
}

sub _check_events
{
	my ($self, $dbh) = @_;
	my $orders   = $self->{books}{orders};
	my @expected = map { ("$_|placed", "$_|$orders->{$_}{status}") } keys %$orders;
	my @found;
	$dbh->begin_work;
	while (my @some =
		@{ rows($dbh, q{SELECT order_key, kind FROM stock.take_events('mailer', 10000, ?)}, $self->{shop}) })
	{
		push @found, @some;
	}
	$dbh->rollback;
	return is_deeply([ sort @found ], [ sort grep { !/\|pending$/ } @expected ], 'every event was written once');
}

# The rest runs in the shoppers' processes.

sub _shop
{
	my ($self, $number) = @_;
	my $errands = 0;
	$self->{number} = $number;
	$self->{books}  = { orders => {}, errors => {}, on_hand => {}, replays => 0 };

	my $finished = eval {
		until (-e "$self->{dir}/stop")
		{
			for my $errand (shuffle @ERRANDS)
			{
				$self->$errand("$number-" . ++$errands);
				sleep $self->{pause};
			}
		}
		1;
	};
	return $self->{books} if $finished;
	my $error = $@;
	append_to_file("$self->{dir}/gave_up", $error);
	croak $error;
}

# One try: the rows of the answer, or nothing.
sub _try
{
	my ($self, $sql, @arguments) = @_;
	my $dbh = $self->{dbh} //= eval { $self->{connect}->() };
	if (!$dbh)
	{
		sleep 0.02;
		return;
	}
	my $rows = eval { $dbh->selectall_arrayref($sql, { Slice => {} }, @arguments) };
	return $rows if $rows;

	my ($state, $message) = ($dbh->state, $dbh->errstr);
	if ($state ne $CANCELED && !$dbh->ping)
	{
		$state = 'lost';
		delete $self->{dbh};
	}
	$self->{books}{errors}{$state} = "$state: $message";
	$self->{is_retry} = 1;
	append_to_file("$self->{dir}/unanswered", '.');
	return;
}

# _call([OUTCOME...], FUNCTION, ARGUMENT => VALUE...) insists on an answer, which
# must be one of the outcomes, and says whether it was the first of them.
sub _call
{
	my ($self, $outcomes, $function, %arguments) = @_;
	$arguments{shop} = $self->{shop};
	my @names    = sort keys %arguments;
	my $sql      = "SELECT * FROM stock.$function(" . join(', ', map { "$_ => ?" } @names) . ')';
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my $rows;

	$self->{is_retry} = 0;
	until ($rows = $self->_try($self->{is_retry} ? $sql : "$self->{first_try}$sql", @arguments{@names}))
	{
		croak "$function got no answer: ", values %{ $self->{books}{errors} } if time > $deadline;
	}
	append_to_file("$self->{dir}/answered.$self->{number}", '.');

	my $replays = grep { $_->{replayed} } @$rows;
	croak "$function replayed a new key"         if $replays && !$self->{is_retry};
	croak "$function had been done only in part" if $replays && $replays != @$rows;
	$self->{books}{replays}++                    if $replays;
	for my $row (@$rows)
	{
		first { $_ eq $row->{outcome} } @$outcomes or croak "$function answered $row->{outcome}";
	}
	return $rows->[0]{outcome} eq $outcomes->[0];
}

sub _book
{
	my ($self, $key, $status, %lines) = @_;
	$self->{books}{orders}{$key} = { status => $status, lines => \%lines };
	return;
}

sub _as_lines
{
	my (%lines) = @_;
	return [ map { +{ sku => $_, quantity => $lines{$_} } } shuffle keys %lines ];
}

sub _buy
{
	my ($self, $key) = @_;
	my $quantity = 1 + int rand 5;
	$self->_call(['ok'], 'place_order', order_key => $key, sku => 'hot', quantity => $quantity);
	$self->_call(['ok'], $_,     order_key => $key, payment_ref => "pay-$key") for qw(begin_payment confirm_payment);
	$self->_call(['ok'], 'ship', order_key => $key);
	$self->{books}{on_hand}{hot} -= $quantity;
	return $self->_book($key, 'paid', hot => $quantity);
}

sub _give_up
{
	my ($self, $key) = @_;
	my %lines = (hot => 2, cold => 3);
	$self->_call(['ok'], 'place_cart', order_key => $key, lines => encode_json(_as_lines(%lines)));
	$self->_call(['ok'], 'cancel_order', order_key => $key);
	return $self->_book($key, 'cancelled', %lines);
}

# The worker cancels this order, perhaps before a retry asks about it.
sub _walk_away
{
	my ($self, $key) = @_;
	$key .= '-abandoned';
	$self->_call([qw(ok already_cancelled)], 'place_order', order_key => $key, sku => 'hot', ttl => '50 ms');
	return $self->_book($key, 'cancelled', hot => 1);
}

sub _batch
{
	my ($self, $key) = @_;
	my %lines  = (hot => 1, cold => 1);
	my @orders = map { +{ order_key => "$key-$_", lines => _as_lines(%lines) } } 1 .. $BATCH_ORDERS;
	$self->_call(['ok'], 'place_batch', orders => encode_json(\@orders));
	$self->_book($_->{order_key}, 'pending', %lines) for @orders;
	return;
}

sub _join_sale
{
	my ($self, $key) = @_;
	my @order = (order_key => $key, sku => 'drop', sale_key => 'drop', buyer => 'buyer-' . int rand 200);
	$self->_book($key, 'pending', drop => 1) if $self->_call([qw(ok limit_reached)], 'place_order', @order);
	return;
}

sub _grab
{
	my ($self, $key) = @_;
	$self->_book($key, 'pending', scarce => 1)
	  if $self->_call([qw(ok insufficient)], 'place_order', order_key => $key, sku => 'scarce');
	return;
}

sub _adjust
{
	my ($self, $key) = @_;
	my $on_hand = $self->{books}{on_hand};
	$self->_call(['ok'], 'decrement', sku => 'hot', quantity => 7, idempotency_key => "$key-out");
	$on_hand->{hot} -= 7;
	$on_hand->{cold}--
	  if $self->_call([qw(ok version_conflict)], 'decrement_cas', sku => 'cold', idempotency_key => "$key-cas");
	return if rand() < 0.5;
	$self->_call(['ok'], 'increment', sku => 'scarce', quantity => 1, idempotency_key => "$key-in");
	$on_hand->{scarce}++;
	return;
}

1;
