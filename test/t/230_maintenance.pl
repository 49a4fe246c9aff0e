# VACUUM, REINDEX and their like move the rows and indexes that warm backends remember.
use strict;
use warnings;

use StockFaults;
use StockFaults::Sample qw(private_tables);
use StockFaults::Shoppers;
use StockTest;
use Test::More;

my $node = start_node('maintenance', conf => "autovacuum = off\ndeadlock_timeout = 50ms");
my ($dbh, $warm) = map { connect_to($node) } 1 .. 2;

sub bucket_pages { return value($dbh, q{SELECT pg_relation_size('stock.bucket') / current_setting('block_size')::int}) }

sub bucket_tid
{
	my ($sku) = @_;
	return value($dbh, 'SELECT b.ctid FROM stock.bucket b JOIN stock.item ON id = counter_id WHERE sku = ?', $sku);
}

# Leaves the item's bucket on the table's last page, where the warm backend saw it.
sub strand
{
	my ($sku) = @_;
	$dbh->do(q{BEGIN; SELECT stock.create_item('filler-' || n) FROM generate_series(1, 2000) n; ROLLBACK});
	answer($warm, 'create_item(?, 100)', $sku);
	answer($warm, 'decrement(?)',        $sku) for 1 .. 2;
	return bucket_tid($sku);
}

subtest 'VACUUM FULL moves a remembered row' => sub {
	my $tid = strand('moved');
	$dbh->do('VACUUM FULL stock.bucket');
	isnt(bucket_tid('moved'), $tid, 'the row has moved');
	is(answer($warm, q{decrement('moved', 98)}), 'ok',    'the warm backend finds it');
	is(level($dbh, 'moved'),                     '0|0|0', 'and takes the units');
};

subtest 'VACUUM truncates a remembered page' => sub {
	my ($page) = strand('cut') =~ /(\d+)/;

	# Updates in one transaction fill the page, and push the row into the space that VACUUM has found.
	$dbh->do('VACUUM (TRUNCATE off) stock.bucket');
	connect_to($node)->do(q{SELECT stock.decrement('cut'), stock.increment('cut', 1) FROM generate_series(1, 200)});
	wait_until('the truncation', sub { $dbh->do('VACUUM stock.bucket'); bucket_pages() <= $page });
	is(answer($warm, q{decrement('cut', 98)}), 'ok',    'the warm backend finds the row');
	is(level($dbh, 'cut'),                     '0|0|0', 'and takes the units');
};

subtest "another item's row takes a remembered place" => sub {
	my $tid = strand('first');
	$dbh->do('VACUUM FULL stock.bucket');
	$dbh->do(q{SELECT stock.create_item('other-' || n, 1000) FROM generate_series(1, 2500) n});
	my $heir = value($dbh, 'SELECT sku FROM stock.bucket b JOIN stock.item ON id = counter_id WHERE b.ctid = ?', $tid);
	like($heir, qr/^other/, 'the place is taken');
	is(answer($warm, q{decrement('first', 99)}), 'insufficient', 'the warm backend is not fooled');
	is(answer($warm, q{decrement('first', 98)}), 'ok',           'it finds its own item');
	is(level($dbh, $heir), '1000|0|0', 'and leaves the other alone');
};

my @tables   = private_tables($dbh);
my %commands = (
	'VACUUM FREEZE'        => [ map { "VACUUM (FREEZE, ANALYZE) $_" } @tables ],
	'VACUUM FULL'          => [ map { "VACUUM FULL $_" } @tables ],
	'CLUSTER'              => ['CLUSTER stock.bucket USING bucket_pkey'],
	'REINDEX CONCURRENTLY' => ['REINDEX SCHEMA CONCURRENTLY stock'],
	'REINDEX'              => ['REINDEX SCHEMA stock']);

for my $name (sort keys %commands)
{
	my $shoppers = StockFaults::Shoppers->start($dbh, connect => sub { connect_to($node) }, pause => 0.005);
	for (1 .. 2)
	{
		$dbh->do($_) for @{ $commands{$name} };
		$shoppers->wait_for_answers;
	}
	$shoppers->stop_and_check($dbh, "$name under load fails no call");
	indexes_are_whole($node, "$name: every index has every row");
}

done_testing;
