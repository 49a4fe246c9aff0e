# A backend keeps copies of the items that it sells, and remembers that nobody subscribes.
# All backends remember together where items are.
use strict;
use warnings;

use StockFaults;
use StockTest;
use Test::More;

my $node = start_node('remembered');
my ($dbh, $seller) = map { connect_to($node) } 1 .. 2;

# Enough orders for the seller to make a copy of the item and use it.  Returns their outcomes.
sub sell
{
	my ($sku) = @_;
	my %outcomes = map { answer($seller, 'place_order(gen_random_uuid()::text, ?)', $sku) => 1 } 1 .. 3;
	return join ', ', sort keys %outcomes;
}

answer($dbh, 'create_item(?, 1000)', $_) for qw(lone split);
answer($dbh, q{set_sale('rush', '{split}', exclusive => false)});

for my $sku (qw(lone split))
{
	subtest "the $sku item" => sub {
		is(sell($sku), 'ok', 'sells');
		answer($dbh, 'archive_item(?)', $sku);
		is(sell($sku), 'archived', 'until it is archived');

		$seller->begin_work;
		answer($seller, 'archive_item(?, false)', $sku);
		is(sell($sku), 'ok', 'a transaction sees its own change');
		$seller->rollback;
		is(sell($sku), 'archived', 'and forgets it with a rollback');

		answer($dbh, 'archive_item(?, false)', $sku);
		is(sell($sku), 'ok', 'it sells again');
		answer($dbh, 'set_sale(?, ARRAY[?], exclusive => true)', "only $sku", $sku);
		is(sell($sku), 'sale_only', 'but not during an exclusive sale');
		answer($dbh, 'end_sale(?)', "only $sku");
		is(sell($sku), 'ok', 'which ends');
	};
}

subtest 'a trigger that reads the item while it changes' => sub {
	$dbh->do(
		q{CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql
		  AS 'BEGIN PERFORM stock.available(NEW.sku) FROM generate_series(1, 3); RETURN NULL; END';
		  CREATE TRIGGER look AFTER UPDATE ON stock.item FOR EACH ROW EXECUTE FUNCTION look()});
	answer($dbh, q{create_item('unseen', 10)});
	$seller->do(q{BEGIN; SELECT stock.archive_item('unseen'); ROLLBACK});
	is(sell('unseen'), 'ok', 'leaves no copy of a change that is rolled back');
	$dbh->do('DROP FUNCTION look CASCADE');
};

subtest 'an edit by hand' => sub {
	is(sell('lone'), 'ok', 'the item sells');
	$dbh->do(q{UPDATE stock.item SET archived = true WHERE sku = 'lone'});
	answer($dbh, q{repair('lone')});
	is(sell('lone'), 'archived', 'counts after a repair');
};

subtest 'the first subscriber' => sub {
	is(sell('split'), 'ok', 'orders go unheard');
	answer($dbh, q{subscribe('mailer')});
	sell('split');
	is(value($dbh, q{SELECT count(*) FROM stock.take_events('mailer')}), 3, 'hears of every later order');
};

subtest 'an item that another backend has found' => sub {
	my $blocks_of_index = sub {
		my ($db, $sku) = @_;
		my $query = q{SELECT pg_stat_get_xact_blocks_fetched('stock.item_sku_key'::regclass)};
		$db->begin_work;
		my $before = value($db, $query);
		answer($db, 'place_order(gen_random_uuid()::text, ?)', $sku);
		my $blocks = value($db, $query) - $before;
		$db->commit;
		return $blocks;
	};
	answer($dbh, 'create_item(?, 10)', 'far');
	cmp_ok($blocks_of_index->($seller, 'far'), '>', 0, 'the first searches the index');
	is($blocks_of_index->(connect_to($node), 'far'), 0, 'the next does not');

	$dbh->do('CLUSTER stock.item USING item_sku_key');
	is(answer(connect_to($node), q{place_order('moved', 'far')}), 'ok', 'it finds the item after that has moved');
};

audit_is_empty($node);
done_testing;
