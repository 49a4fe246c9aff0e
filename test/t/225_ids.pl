# Ids come from stock.id_seq as if by nextval(), but leave the session's lastval() alone.
use strict;
use warnings;

use List::Util qw(uniq);
use StockFaults;
use StockTest;
use Test::More;

my $node = start_node('ids');
my $dbh  = connect_to($node);
$dbh->do(
	q{CREATE ROLE seller LOGIN; SELECT stock.grant_access('seller', 'sell');
	  CREATE SEQUENCE own START 1000000; GRANT USAGE ON own TO seller});
answer($dbh, q{create_item('tee', 1000000)});

# Returns the id of a new movement.
sub draw
{
	my ($client) = @_;
	my $reason = value($client, 'SELECT gen_random_uuid()');
	answer($client, q{decrement('tee', reason => ?)}, $reason);
	return value($client, 'SELECT id FROM stock.movements WHERE reason = ?', $reason);
}

subtest 'lastval' => sub {
	my $seller = connect_to($node, user => 'seller');
	answer($seller, q{place_order('first', 'tee')});
	is(sqlstate_of($seller, 'SELECT lastval()'), '55000', 'an order does not define it');
	$seller->do(q{SELECT nextval('own')});
	answer($seller, q{place_order('second', 'tee')});
	is(value($seller, 'SELECT lastval()'), 1000000, 'nor change it');
};

subtest 'beside nextval and setval' => sub {
	my @clients = ($dbh, connect_to($node));
	my @ids     = map { $_ % 7 ? draw($clients[ $_ % 2 ]) : value($dbh, q{SELECT nextval('stock.id_seq')}) } 1 .. 100;
	is_deeply(\@ids, [ $ids[0] .. $ids[0] + 99 ], 'ids rise one by one across sessions');
	$dbh->do(q{SELECT setval('stock.id_seq', 5000)});
	is(draw($dbh), 5001, 'setval takes effect at once');
	$dbh->do(q{SELECT setval('stock.id_seq', 6000, false)});
	is(draw($dbh), 6000, 'also with is_called off');

	@ids = map { @$_ } run_clients(4, sub { my $client = connect_to($node); [ map { draw($client) } 1 .. 200 ] });
	is(scalar(uniq @ids), 800, 'concurrent sessions share none');
};

# A WAL record covers 33 ids, so these counts end on either side of the need for another.
for my $count (1, 33, 34)
{
	draw($dbh);
	$dbh->do('CHECKPOINT');
	my @ids = map { draw($dbh) } 1 .. $count;
	$node->stop('immediate');
	$node->start;
	$dbh = connect_to($node);
	cmp_ok(draw($dbh), '>', $ids[-1], "a crash $count ids after a checkpoint repeats none");
}

$dbh->do(q{SELECT setval('stock.id_seq', 9223372036854775807)});
is(sqlstate_of($dbh, q{SELECT stock.decrement('tee')}), '2200H', 'ids do not wrap around');

done_testing;
