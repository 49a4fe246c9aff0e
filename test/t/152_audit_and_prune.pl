# audit reports nothing false under every kind of write, prune keeps it true, and steady
# ordering with pruning reaches a steady size.

use strict;
use warnings;

use List::Util qw(sum0 uniq);
use StockLoad;
use StockTest;
use Test::More;
use Time::HiRes qw(sleep);

my $node = start_node('audit_and_prune', conf => 'autovacuum = off');
my $dbh  = connect_to($node);
my @skus = qw(A B C);

create_items($dbh, 1_000_000, @skus);

sub audit_once
{
	my ($db) = @_;
	sleep 0.005;
	return join ', ', map { "$_->{sku} $_->{problem}" } call_rows($db, 'audit');
}

sub prune_once
{
	my ($db) = @_;
	sleep 0.005;
	return linger $db, 0.1, sub { call($db, 'prune', '1 ms', pick(10, 1000))->{prune} };
}

# One client in eight is a clerk, whose counts take the items in and out of shortfall.
sub write_load
{
	my ($name, $turns) = @_;
	return repeat $node, 16, $turns, sub {
		my ($db, $client, $turn) = @_;
		my $key = "$name $client $turn";
		return shop_once($db, $key, \@skus) if $client % 8;

		call($db, pick(qw(increment decrement)), pick(@skus), 5, $key);
		my $sku = pick(@skus);
		call($db, 'set_on_hand', $sku, $_) for 3, 1_000_000;
		return;
	};
}

subtest 'audit under load' => sub {
	my $auditor = start_load $node, 1, \&audit_once;
	write_load('audit', 60);
	my @reports = stop_load $auditor;
	cmp_ok(scalar @reports, '>', 2, 'the auditor ran meanwhile');
	is_deeply([ grep { $_ } @reports ], [], 'and reported nothing');

	create_items($dbh, 10, 'drifted');
	$dbh->do(<<'SQL');
UPDATE stock.bucket SET available = 11
WHERE counter_id = (SELECT id FROM stock.item WHERE sku = 'drifted')
SQL
	$auditor = start_load $node, 1, \&audit_once;
	write_load('drift', 10);
	is_deeply(
		[ uniq stop_load $auditor ],
		['drifted ledger_mismatch'],
		'a real fault is all it reports');
	call($dbh, 'repair', 'drifted');
};

# Finishes what rollbacks left open and prunes it.  Returns the rows and bytes of stock's tables.
sub size_when_pruned
{
	$dbh->do(<<'SQL');
SELECT stock.cancel_order(order_key, force => true) FROM stock.orders
WHERE status IN ('pending', 'paying');
SELECT stock.cancel_lines(order_key) FROM stock.orders WHERE status = 'paid';
SELECT stock.resolve_payment(order_key, payment_ref) FROM stock.refunds_due;
SELECT pg_sleep(0.002);
SQL
	1 while call($dbh, 'prune', '1 ms')->{prune};
	$dbh->do('VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF)');

	# Buckets are left out of the rows: their number is bounded, but follows the contention.
	my $tables = $dbh->selectcol_arrayref(<<'SQL');
SELECT oid::regclass FROM pg_class WHERE relnamespace = 'stock'::regnamespace AND relkind = 'r'
SQL
	return {
		rows => sum0(
			map { value($dbh, "SELECT count(*) FROM $_") } grep { $_ ne 'stock.bucket' } @$tables),
		bytes => sum0(map { value($dbh, 'SELECT pg_total_relation_size(?)', $_) } @$tables)
	};
}

subtest 'prune under load' => sub {
	my $auditor = start_load $node, 1, \&audit_once;
	my $pruners = start_load $node, 2, \&prune_once;
	write_load('prune', 60);
	cmp_ok(sum0(stop_load $pruners), '>', 0, 'two pruners deleted rows meanwhile');
	is_deeply([ grep { $_ } stop_load $auditor ], [], 'and the audit stayed empty');
};

subtest 'a steady size' => sub {
	size_when_pruned();
	$dbh->do('VACUUM FULL');
	my @sizes = size_when_pruned();
	for my $wave (1 .. 8)
	{
		write_load("wave $wave", 50);
		push @sizes, size_when_pruned();
	}
	note "$_->{rows} rows, $_->{bytes} bytes" for @sizes;
	is_deeply(
		[ map { $_->{rows} } @sizes ],
		[ ($sizes[0]{rows}) x @sizes ],
		'no wave leaves a row behind');

	# An index needs a few rounds of VACUUM before it reuses its pages.
	cmp_ok(
		$sizes[8]{bytes} - $sizes[4]{bytes},
		'<',
		$sizes[1]{bytes} - $sizes[0]{bytes},
		'the last four waves together take less new space than the first alone');
};

ends_clean($node);
done_testing;
