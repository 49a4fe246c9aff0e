# stock adds most index entries itself, also to a DBA's indexes.  Each must land where the server
# would put it, whatever the key's types, and a unique index must refuse every repeated key.

use strict;
use warnings;

use List::Util qw(sum0);
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('entries', conf => "wal_consistency_checking = 'btree'\nautovacuum = off");
my $dbh  = connect_to($node);
my @skus = ('a', 'B', 'ab', 'the longest' x 20);

# Where the server has one, a collation in which "a" comes before "B"
my $collation = value($dbh, q{SELECT coalesce(max(collname), 'POSIX') FROM pg_collation WHERE collname = 'und-x-icu'});
$dbh->do("CREATE INDEX ON stock.$_")
  for 'order_record (buyer, paid_at, status)',
  'order_record (status, finished, quantity) INCLUDE (sku)',
  'order_record (shop)',
  'order_record (paid_at NULLS FIRST)',
  'order_record (shop, sku, buyer, created_at)',
  qq{order_record (sku COLLATE "$collation", buyer COLLATE "$collation")},
  'movement (reason)',
  'movement (available_delta, reason)';
create_items($dbh, 1_000_000, @skus);

# An index compresses the longest of these.
sub take_turn
{
	my ($db, $key) = @_;
	call($db, pick(qw(increment decrement)),
		pick(@skus), pick(1, 2, 300), { reason => pick('x', 'y') x pick(1, 130, 900) . int rand 50 });
	shop_once($db, $key, \@skus, { buyer => pick(undef, 'ann', 'Bob', 'buyer ' . int rand 500) });
	return;
}

# Pruning and VACUUM delete whole pages, which later splits use again.
my $cleaner = start_load $node, 1, sub {
	my ($db, undef, $turn) = @_;
	call($db, 'prune', '200 ms') if $turn % 4 == 0;
	$db->do('VACUUM (INDEX_CLEANUP on) stock.order_record, stock.movement');
	return;
};
repeat $node, 6, 300, sub { take_turn($_[0], "$_[2] of $_[1]") };
stop_load $cleaner;
ends_clean($node);

subtest 'a unique index' => sub {
	$dbh->do(q{CREATE UNIQUE INDEX one_each ON stock.order_record (buyer) WHERE shop = 'club'});
	call($dbh, 'create_item', 'badge', 1_000_000, { shop => 'club' });
	$dbh->do(<<'SQL');
CREATE FUNCTION joins(member integer) RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
    RETURN ok::integer FROM stock.place_order(gen_random_uuid()::text, 'badge', shop => 'club',
                                              buyer => repeat(md5(member::text), 6));
EXCEPTION WHEN unique_violation THEN
    RETURN 0;
END $$
SQL
	is(sum0(in_rounds $node, 4, 300, sub { value($_[0], 'SELECT joins(?)', $_[2]) }),
		300, 'takes each key from one of four rivals');
	is(value($dbh, 'SELECT sum(joins(n)) FROM generate_series(1, 300) n'),
		0, 'and not again, wherever on its page the key is');
};

# Long keys make a tall tree, whose pages split after a batch has made its copies of them.
subtest 'batches that read copies of the upper pages' => sub {
	call($dbh, 'create_item', 'a', 1_000_000, { shop => 'tall' });
	my $place = <<'SQL';
SELECT count(*) FILTER (WHERE ok AND NOT replayed)
FROM stock.place_batch((
    SELECT jsonb_agg(jsonb_build_object('order_key', repeat('k', 150) || md5(n::text), 'lines', '[{"sku": "a", "quantity": 1}]'::jsonb))
    FROM generate_series(1, ?::integer) n), 'tall')
SQL
	is(sum0(in_rounds $node, 3, 6, sub { value($_[0], $place, 500 * $_[2]) }), 3000, 'place each key once');

	# Keys are looked up in ascending order, but buyers in the caller's.
	$dbh->do(q{SELECT stock.block(lpad(n::text, 150, '0'), shop => 'tall') FROM generate_series(1, 3000) n});
	is(value($dbh, <<'SQL'), 1000, 'find each blocked buyer, going from right to left');
SELECT count(*) FILTER (WHERE outcome = 'blocked')
FROM stock.place_batch((
    SELECT jsonb_agg(jsonb_build_object('order_key', n::text, 'buyer', lpad(n::text, 150, '0'),
                                        'lines', '[{"sku": "a", "quantity": 1}]'::jsonb))
    FROM generate_series(3000, 1, -3) n), 'tall')
SQL
};

$node->stop('immediate');
$node->start;
indexes_are_whole($node, 'recovery replays each entry to the same page');

done_testing;
