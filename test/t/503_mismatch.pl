# The library reads rows without the SQL layer, so it must refuse tables that are
# not the ones it was built for, even in a connection that has used them before.
use strict;
use warnings;

use StockTest;
use Test::More;

my $node = start_node('main', conf => 'stock.expiry = off');
my $dba  = connect_to($node);
my $app  = connect_to($node, RaiseError => 0);
$dba->do(q(SELECT * FROM stock.create_item('mug', 1000)));

my $calls = 0;

# Uses the items, buckets, orders, ledger and idempotency keys.
sub sell
{
	my ($dbh) = @_;
	$calls++;
	return $dbh->selectrow_array(
		q(SELECT o.ok AND d.ok FROM stock.place_order($1, 'mug') o, stock.decrement('mug', 1, $1) d),
		undef, "call $calls");
}

sub is_refused
{
	my ($dbh, $name, $detail) = @_;
	sell($dbh);
	is($dbh->state, '55000', "$name: refused");
	like($dbh->errstr, qr/library does not match.*$detail/s, "$name: the error says why");
	return;
}

# What is wrong, how the error names it, the change, and how to undo it
my @changes = (
	[
		'an added column', qr/"note"/,
		'ALTER TABLE stock.order_record ADD note text',
		'ALTER TABLE stock.order_record DROP note'
	],
	[
		'a renamed column', qr/"available"/,
		'ALTER TABLE stock.bucket RENAME available TO free',
		'ALTER TABLE stock.bucket RENAME free TO available'
	],
	[
		'a column of another type', qr/"created_at"/,
		'ALTER TABLE stock.request ALTER created_at TYPE text',
		'ALTER TABLE stock.request ALTER created_at TYPE timestamptz USING created_at::timestamptz'
	],
	[
		'a renamed table', qr/"movement"/,
		'ALTER TABLE stock.movement RENAME TO ledger',
		'ALTER TABLE stock.ledger RENAME TO movement'
	],
	[
		'a missing index', qr/"item_sku_key"/,
		'ALTER TABLE stock.item DROP CONSTRAINT item_sku_key',
		'ALTER TABLE stock.item ADD CONSTRAINT item_sku_key UNIQUE (sku, shop)'
	],
	[
		'an index of the right name on other columns', qr/"item_sku_key"/,
		'ALTER TABLE stock.item DROP CONSTRAINT item_sku_key, ADD CONSTRAINT item_sku_key UNIQUE (shop, sku)',
		'ALTER TABLE stock.item DROP CONSTRAINT item_sku_key, ADD CONSTRAINT item_sku_key UNIQUE (sku, shop)'
	]);

ok(sell($app), 'the connection has used the tables');
for (@changes)
{
	my ($name, $detail, $change, $undo) = @$_;
	$dba->do($change);
	is_refused($app,                               "$name, old connection", $detail);
	is_refused(connect_to($node, RaiseError => 0), "$name, new connection", $detail);
	$dba->do($undo);
	ok(sell($app), "$name: calls work again once it is undone");
}

# 502_upgrade.pl really installs another version; here the label is enough.
my $version = $dba->selectrow_array(q(SELECT extversion FROM pg_extension WHERE extname = 'stock'));
my $relabel = q(UPDATE pg_extension SET extversion = ? WHERE extname = 'stock');
my $status  = q(SELECT status FROM stock.orders WHERE order_key = 'overdue');
$dba->do(q(SELECT * FROM stock.place_order('overdue', 'mug', ttl => '1 ms')));
$dba->do($relabel, undef, '0.0.1');
$node->append_conf('postgresql.conf', 'stock.expiry = on');
$node->restart;
$dba = connect_to($node);

$node->wait_for_log(qr/library does not match/);
is($dba->selectrow_array($status), 'pending', 'the worker logs the mismatch and leaves the orders alone');
is_refused(connect_to($node, RaiseError => 0), 'another version', qr/\Q$version\E.*0\.0\.1/);

$dba->do($relabel, undef, $version);
ok(wait_for_query($dba, "SELECT ($status) = 'cancelled'"), 'and resumes when the versions agree');

$dba->do('ALTER TABLE stock.request DROP fingerprint');
is_refused(connect_to($node, RaiseError => 0), 'a dropped column', qr/"fingerprint"/);
audit_is_empty($node);

done_testing;
