# Above READ COMMITTED a busy item gives serialization failures, but no wrong answer and no
# other error.

use strict;
use warnings;

use Carp qw(croak);
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('strict_isolation');
my $dbh  = connect_to($node);

# Repeats a call until it commits.  Returns its answer, after one 40001 for each failure.
sub retried
{
	my ($db, @call) = @_;
	my (@failures, $answer);
	until ($answer)
	{
		next if eval {
			$answer = linger $db, 0.2, sub { call($db, @call) };
			1;
		};
		croak $@ if $db->state ne '40001';
		$db->rollback unless $db->{AutoCommit};
		push @failures, { outcome => '40001' };
	}
	return @failures, $answer;
}

for my $level ('repeatable read', 'serializable')
{
	subtest $level => sub {
		my @skus = map { "$level $_" } qw(A B);
		create_items($dbh, 40, @skus);
		call($dbh, 'set_sale', $level, \@skus, { per_buyer => 16 });

		# Two clients are one buyer and send the same carts.  Every other cart is cancelled,
		# so a buyer holds 6 of each item at most, and five buyers never run out.
		my $got = outcomes repeat $node, 10, 10, sub {
			my ($db, $client, $turn) = @_;
			my $buyer = 'buyer ' . $client % 5;
			my $key   = "$level $buyer $turn";
			$db->do('SET default_transaction_isolation = ' . $db->quote($level)) if $turn == 1;

			my $lines = cart(map { $_ => 1 } $client % 2 ? @skus : reverse @skus);
			return retried($db, 'place_cart', $key, $lines, $buyer, { sale_key => $level }),
			  retried($db, $turn % 2 ? ('cancel_order', $key) : ('confirm_payment', $key, 'pay'));
		};
		ok(delete $got->{40001}, 'there were serialization failures');
		is(delete $got->{ok}, 100, 'each order was placed once and finished once');
		is_deeply([ grep { !/^(?:ok replayed|already_cancelled)$/ } keys %$got ],
			[], 'and its duplicates were recognised');
		is( value(
				$dbh, 'SELECT available, reserved, allocated FROM stock.levels WHERE sku = ?', $_),
			'15|0|25',
			"$_ is held by the paid orders") for @skus;

		$got = outcomes repeat $node, 10, 3, sub {
			my ($db, undef, $turn) = @_;
			$db->do('SET default_transaction_isolation = ' . $db->quote($level)) if $turn == 1;
			return (retried($db, 'decrement', $skus[0]))[-1];
		};
		is_deeply($got, { ok => 15, insufficient => 15 }, 'the rest is sold exactly');
	};
}

ends_clean($node);
done_testing;
