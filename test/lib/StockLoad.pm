package StockLoad;

# Concurrent load for the tests of races.
#
# A crowd is a number of clients, each with its own connection, that call
# STEP->(HANDLE, CLIENT NUMBER, TURN) again and again; both numbers start at 1.
# The crowd's result is the list of all that its steps returned.  Any error in a
# client, be it a deadlock, a serialization failure or a statement that starves,
# ends the test.

use strict;
use warnings;

use Carp     qw(croak);
use Exporter qw(import);
use IO::Select;
use JSON::PP   qw(encode_json);
use List::Util qw(pairmap shuffle);
use PostgreSQL::Test::Utils;
use StockTest;
use Test::More;
use Time::HiRes qw(sleep);

our @EXPORT = qw(
  repeat in_rounds start_load stop_load
  call call_rows value lines cart pick linger count_by outcomes
  create_items shop_once ends_clean
);

# A statement that takes this long has starved, however slow the machine is.
my $starved_after_s = int($PostgreSQL::Test::Utils::timeout_default / 3);

# GOES_ON->(CROWD, CLIENT NUMBER, TURN) is asked before each turn.  The clients
# signal through files in the crowd's directory.
sub _spawn_crowd
{
	my ($node, $size, $goes_on, $step) = @_;
	my $crowd = { size => $size, dir => PostgreSQL::Test::Utils::tempdir('crowd') };
	$crowd->{clients} = spawn_clients(
		$size,
		sub {
			my ($client) = @_;
			my @results;
			my $done = eval {
				my $dbh = connect_to($node);
				$dbh->do("SET statement_timeout = '${starved_after_s}s'");
				for (my $turn = 1; !-e "$crowd->{dir}/failed"; $turn++)
				{
					last unless $goes_on->($crowd, $client, $turn);
					push @results, $step->($dbh, $client, $turn);
				}
				$dbh->disconnect;
			};
			return \@results if $done;
			my $error = $@;
			append_to_file("$crowd->{dir}/failed", '');
			croak $error;
		});
	return $crowd;
}

sub _collect_crowd
{
	my ($crowd) = @_;
	return map { @$_ } collect_clients($crowd->{clients});
}

# Reads a byte from a pipe.  False if a client fails meanwhile, as it may never come.
sub _await_byte
{
	my ($crowd, $pipe) = @_;
	until (IO::Select->new($pipe)->can_read(1))
	{
		return 0 if -e "$crowd->{dir}/failed";
	}
	return sysread $pipe, my $byte, 1;
}

sub _pipe
{
	pipe my $reader, my $writer or croak "pipe: $!";
	return { reader => $reader, writer => $writer };
}

# Returns a function that holds each client back until all have called it.  Client 1
# counts the arrivals and opens a gate; two gates take turns, so that a quick client
# cannot use up a slow one's pass.
sub _barrier
{
	my ($arrivals, @gates) = map { _pipe() } 1 .. 3;
	return sub {
		my ($crowd, $client, $turn) = @_;
		my $gate = $gates[ $turn % 2 ];
		if ($client > 1)
		{
			syswrite $arrivals->{writer}, '.';
			return _await_byte($crowd, $gate->{reader});
		}
		for (2 .. $crowd->{size})
		{
			return 0 unless _await_byte($crowd, $arrivals->{reader});
		}
		syswrite $gate->{writer}, '.' x ($crowd->{size} - 1);
		return 1;
	};
}

# in_rounds(NODE, CLIENTS, ROUNDS, STEP): all clients start each turn together.
sub in_rounds
{
	my ($node, $size, $rounds, $step) = @_;
	my $meet = _barrier();
	return _collect_crowd(
		_spawn_crowd($node, $size, sub { $_[2] <= $rounds && $meet->(@_) }, $step));
}

# repeat(NODE, CLIENTS, TURNS, STEP): they start together and go on at their own pace.
sub repeat
{
	my ($node, $size, $turns, $step) = @_;
	my $meet    = _barrier();
	my $goes_on = sub { $_[2] == 1 ? $meet->(@_) : $_[2] <= $turns };
	return _collect_crowd(_spawn_crowd($node, $size, $goes_on, $step));
}

# start_load(NODE, CLIENTS, STEP) returns once every client has had a turn.  They go
# on until stop_load, which returns the crowd's result.
sub start_load
{
	my ($node, $size, $step) = @_;
	my $goes_on = sub {
		my ($crowd, undef, $turn) = @_;
		append_to_file("$crowd->{dir}/running", '.') if $turn == 2;
		return !-e "$crowd->{dir}/stop";
	};
	my $crowd = _spawn_crowd($node, $size, $goes_on, $step);
	wait_until('the load to start',
		sub { (-s "$crowd->{dir}/running" || 0) == $size || -e "$crowd->{dir}/failed" });
	return $crowd;
}

sub stop_load
{
	my ($crowd) = @_;
	append_to_file("$crowd->{dir}/stop", '');
	return _collect_crowd($crowd);
}

# call_rows(HANDLE, FUNCTION, ARGUMENT..., { NAME => ARGUMENT }) calls a function of
# stock and returns its rows as hashes.  The named arguments are optional.
sub call_rows
{
	my ($dbh, $function, @arguments) = @_;
	my %named = @arguments && ref $arguments[-1] eq 'HASH' ? %{ pop @arguments } : ();
	my @names = sort keys %named;
	my $list  = join ', ', ('?') x @arguments, map { "$_ => ?" } @names;
	my $query = $dbh->prepare_cached("SELECT * FROM stock.$function($list)");
	return @{ $dbh->selectall_arrayref($query, { Slice => {} }, @arguments, @named{@names}) };
}

# Like call_rows, for a function that answers with one row.
sub call
{
	my (@call) = @_;
	my @rows = call_rows(@call);
	croak "$call[1] returned " . @rows . ' rows' if @rows != 1;
	return $rows[0];
}

# value(HANDLE, SQL, PARAMETER...) is the query's first row, its columns joined by "|".
sub value
{
	my ($dbh, $sql, @parameters) = @_;
	return join '|',
	  map { $_ // '' } $dbh->selectrow_array($dbh->prepare_cached($sql), undef, @parameters);
}

# lines(SKU => QUANTITY, ...) as a list of hashes, in the order given.
sub lines
{
	my (@pairs) = @_;
	return [ pairmap { +{ sku => $a, quantity => $b } } @pairs ];
}

# The same as JSON, for a cart or a batch of counts.
sub cart
{
	my (@pairs) = @_;
	return encode_json(lines(@pairs));
}

sub pick
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

# linger(HANDLE, CHANCE, CODE) runs CODE in a transaction that stays open for up to 2 ms
# more, and rolls it back with the given chance.  Returns what CODE did if it committed,
# otherwise nothing.
sub linger
{
	my ($dbh, $rollback_chance, $code) = @_;
	$dbh->begin_work;
	my @results = $code->();
	sleep rand 0.002;
	if (rand() < $rollback_chance)
	{
		$dbh->rollback;
		return;
	}
	$dbh->commit;
	return wantarray ? @results : $results[0];
}

# count_by { KEY OF $_ } LIST returns a hash of how many there are of each key.
sub count_by : prototype(&@)
{
	my ($key, @list) = @_;
	my %count;
	$count{ $key->() }++ for @list;
	return \%count;
}

# Counts answers by outcome.  A replay is counted as "<outcome> replayed".
sub outcomes
{
	my (@answers) = @_;
	return count_by { $_->{outcome} . ($_->{replayed} ? ' replayed' : '') } @answers;
}

# create_items(HANDLE, QUANTITY, SKU...)
sub create_items
{
	my ($dbh, $quantity, @skus) = @_;
	for my $sku (@skus)
	{
		call($dbh, 'create_item', $sku, $quantity)->{ok} or croak "$sku exists";
	}
	return;
}

# What may follow a placement.  An order that is left pending expires within a second.
my @order_stories = (
	[],                                 [qw(cancel_order)],
	[qw(amend_order cancel_order)],     [qw(begin_payment fail_payment cancel_order)],
	[qw(confirm_payment cancel_lines)], [qw(amend_order begin_payment confirm_payment ship)],
	[qw(confirm_payment ship return_lines)],);

# shop_once(HANDLE, ORDER KEY, [SKU...], { NAME => ARGUMENT }) places an order or a cart of
# the SKUs with the named arguments, and takes it through a random story.  Each call is a
# transaction that lingers, and some are rolled back.  Returns the committed answers,
# each with its function.
sub shop_once
{
	my ($dbh, $key, $skus, $named) = @_;
	my @basket    = map { $_ => pick(1, 2, 3) } (shuffle @$skus)[ 0 .. rand @$skus ];
	my %terms     = (ttl => '1 s', %{ $named // {} });
	my %arguments = (
		place_order     => [ @basket,       \%terms ],
		place_cart      => [ cart(@basket), \%terms ],
		amend_order     => [ cart(pick(@$skus) => 1, pick(@$skus) => 2) ],
		confirm_payment => ['pay'],
		return_lines    => [ pick(0, 1) ],);

	my @answers;
	for my $function (@basket == 2 ? 'place_order' : 'place_cart', @{ pick(@order_stories) })
	{
		my $answer =
		  linger($dbh, 0.1, sub { call($dbh, $function, $key, @{ $arguments{$function} // [] }) });
		last unless $answer;
		push @answers, { function => $function, %$answer{qw(ok outcome)} };
		last unless $answer->{ok};
	}
	return @answers;
}

# Three tests, with which every load ends.  The log also shows the worker's deadlocks.
sub ends_clean
{
	my ($node) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	audit_is_empty($node);
	indexes_are_whole($node, 'the indexes are whole');
	is_deeply([ grep { /deadlock detected/ } split /\n/, slurp_file($node->logfile) ],
		[], 'no deadlock');
	return;
}

1;
