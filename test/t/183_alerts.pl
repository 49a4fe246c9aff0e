# Each crossing of a level gives one event, however many buyers cross it together.

use strict;
use warnings;

use StockFaults qw(rows wait_for_worker_visit);
use StockLoad;
use StockTest;
use Test::More;

my $node   = start_node('alerts');
my $dbh    = connect_to($node);
my $BUYERS = 64;

call($dbh, 'subscribe', 'mailer', [qw(low_stock out_of_stock back_in_stock)]);

# Waits for so many events, and returns all that there are.
sub events
{
	my ($count) = @_;
	wait_for_query($dbh, 'SELECT backlog >= ? FROM stock.subscribers', $count);
	return rows($dbh, q{SELECT sku, kind FROM stock.take_events('mailer', 1000) ORDER BY sku, id});
}

subtest 'buyers of whom none sees another' => sub {
	my $units = 100_000;
	create_items($dbh, $units, 'hot');
	call($dbh, 'set_policy', 'hot', { low_stock => 0 });

	# An item splits when its buyers have to wait.
	my $crowd = start_load $node, $BUYERS, sub {
		my ($db) = @_;
		linger $db, 0, sub { call($db, 'decrement', 'hot') };
		return;
	};
	wait_for_query($dbh, q{SELECT count(*) >= ? FROM stock.bucket JOIN stock.item ON id = counter_id}, $BUYERS);
	stop_load $crowd;
	call($dbh, 'set_available', 'hot', $units);
	call($dbh, 'set_policy', 'hot', { low_stock => $units - $BUYERS });

	my @buyers = map { connect_to($node, AutoCommit => 0) } 1 .. $BUYERS;
	for my $buyer (@buyers)
	{
		$buyer->do(q{SET lock_timeout = '10s'});
		call($buyer, 'place_order', $buyer->{pg_pid}, 'hot');
	}
	my $last = pop @buyers;
	$_->commit for @buyers;
	wait_for_worker_visit($dbh);
	is_deeply(events(0), [], 'one unit above the mark, nothing is reported');
	$last->commit;
	is_deeply(events(1), ['hot|low_stock'], 'the last commit crosses it');
	$_->disconnect for $last, @buyers;
};

subtest 'crowds, with settle() racing the worker' => sub {
	my @skus = map { "item $_" } 1 .. 3;
	create_items($dbh, 2 * $BUYERS + 3, @skus);
	call($dbh, 'set_policy', $_, { safety_stock => 3, low_stock => 1.5 * $BUYERS }) for @skus;
	call($dbh, 'set_sale', 'split', \@skus, { exclusive => 0, starts_at => '2100-01-01' });

	my @crossings = (
		[ low_stock     => sub { [ place_order  => "first @_",  $_[0] ] } ],
		[ out_of_stock  => sub { [ place_order  => "second @_", $_[0] ] } ],
		[ back_in_stock => sub { return [ cancel_order => "first @_" ], [ increment => $_[0], 1 ] } ],
		[ low_stock     => sub { [ decrement    => $_[0] ] } ]);
	for my $crossing (@crossings)
	{
		my ($kind, $calls) = @$crossing;
		in_rounds $node, $BUYERS, scalar @skus, sub {
			my ($db, $client, $round) = @_;
			for my $call ($calls->($skus[ $round - 1 ], $client))
			{
				1 until linger $db, 0.25, sub { call($db, @$call) };
			}
			$db->do('SELECT stock.settle()') if $round < @skus && $client % 8 == 0;
			return;
		};
		is_deeply(events(scalar @skus), [ map { "$_|$kind" } @skus ], "$kind, once for each item");

		# From low to ok there is no event to wait for.
		$dbh->do('SELECT stock.settle()');
	}
	is_deeply(events(0), [], 'and nothing follows');
};

ends_clean($node);
done_testing;
