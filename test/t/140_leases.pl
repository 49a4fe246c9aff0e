# No two connections ever hold one lease together, and its tokens only rise.

use strict;
use warnings;

use List::Util qw(uniq);
use StockLoad;
use StockTest;
use Test::More;
use Time::HiRes qw(sleep);

my $node = start_node('leases');
my $dbh  = connect_to($node);

subtest '16 connections add to a counter under one lease' => sub {
	$dbh->do('CREATE TABLE counter AS SELECT 0 AS n');

	# The read and the write are two transactions: only the lease keeps an update from being
	# lost.  Some acquisitions are rolled back, and must then hold nobody up.
	my @turns = repeat $node, 16, 20, sub {
		my ($db) = @_;
		my $lease;
		$lease = linger $db, 0.2, sub { call($db, 'acquire_lease', 'counter', '1 h', '1 h') }
		  until $lease;

		my $read = value($db, 'SELECT n FROM counter');
		sleep 0.001;
		$db->do('UPDATE counter SET n = ?', undef, $read + 1);
		my @answers = (
			$lease,
			call($db, 'renew_lease',   'counter', $lease->{token}, '1 h'),
			call($db, 'release_lease', 'counter', $lease->{token}));
		return { read => $read, token => $lease->{token}, answers => \@answers };
	};
	is_deeply(
		outcomes(map { @{ $_->{answers} } } @turns),
		{ ok => 3 * 320 },
		'each holder renews and releases');
	is(value($dbh, 'SELECT n FROM counter'),    320, 'no addition is lost');
	is(scalar(uniq map { $_->{token} } @turns), 320, 'no token is given out twice');
	is_deeply(
		[ map { $_->{read} } sort { $a->{token} <=> $b->{token} } @turns ],
		[ 0 .. 319 ],
		'tokens rise from each holder to the next');
};

subtest 'holders that never release' => sub {
	my @leases = sort { $a->[0] <=> $b->[0] } repeat $node, 16, 10, sub {
		return [
			split /\|/,
			value(
				$_[0], q{SELECT token, (extract(epoch FROM expires_at) * 1e6)::bigint
				         FROM stock.acquire_lease('abandoned', '5 ms', '1 h')})
		];
	};
	my @overlaps = grep { $leases[$_][1] - 5000 < $leases[ $_ - 1 ][1] } 1 .. $#leases;
	is(scalar @leases, 160, 'all get their turn');
	is_deeply(\@overlaps, [], 'each lease begins after the one before has expired');
};

subtest 'one winner among those who do not wait' => sub {
	my %stale = map { $_ => call($dbh, 'acquire_lease', "expired $_", '1 ms')->{token} } 1 .. 50;
	wait_for_query($dbh, q{SELECT count(*) = 0 FROM stock.leases WHERE name LIKE 'expired %'});

	for my $kind (qw(new expired))
	{
		my $got = outcomes in_rounds $node, 16, 50, sub {
			my ($db, undef, $round) = @_;
			return linger $db, 0, sub { call($db, 'acquire_lease', "$kind $round", '1 h') };
		};
		is_deeply($got, { ok => 50, held => 750 }, "for a lease that is $kind");
	}

	is_deeply(
		outcomes(map { call($dbh, 'release_lease', "expired $_", $stale{$_}) } 1 .. 50),
		{ not_holder => 50 },
		"the former holders cannot release the winners' leases");
	is(value($dbh, q{SELECT count(*) FROM stock.leases WHERE name LIKE 'expired %'}),
		50, 'which stand');
};

ends_clean($node);
done_testing;
