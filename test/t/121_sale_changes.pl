# A change to a large sale writes and waits for only the items that it concerns, and still waits
# for every order that it would bind.

use strict;
use warnings;

use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('sale_changes');
my ($dbh, $buyer) = map { connect_to($node) } 1 .. 2;
my @skus = map { "S$_" } 1 .. 300;

create_items($dbh, 10, @skus, 'NEW');
call($dbh, 'set_sale', 'big', \@skus, 1000);
$dbh->do(q{SET lock_timeout = '100 ms'});

# How many items a call has written or locked, in their own rows or their buckets
sub items_touched_by
{
	my ($call) = @_;
	$dbh->begin_work;
	value($dbh, "SELECT ok FROM stock.$call") or die "$call was refused\n";
	my $count = value(
		$dbh, q{SELECT count(DISTINCT id) FROM stock.item i JOIN stock.bucket b ON b.counter_id = i.id
		        WHERE pg_current_xact_id()::xid IN (i.xmin, i.xmax, b.xmin, b.xmax)});
	$dbh->commit;
	return $count;
}

# Whether a change would wait for an open transaction that has made the other call
sub waits_for
{
	my ($change, $call) = @_;
	$_->begin_work for $buyer, $dbh;
	value($buyer, "SELECT ok FROM stock.$call") or die "$call was refused\n";
	my $state = eval { $dbh->do("SELECT stock.$change") } ? '' : $dbh->state;
	$_->rollback for $buyer, $dbh;
	return $state eq '55P03';
}

for my $rule ('quantity => 500', 'starts_at => now()', 'per_buyer => 2', q{unset => '{per_buyer}'}, 'exclusive => true')
{
	is(items_touched_by("set_sale('big', $rule)"), 0, "$rule touches no item");
}
my $swapped = '{' . join(',', @skus[ 1 .. $#skus ], 'NEW') . '}';
is(items_touched_by("set_sale('big', '$swapped')"), 2, 'new skus touch the item that comes and the one that goes');
is(items_touched_by("set_sale('big', '$swapped')"), 0, 'and the same ones none');

my $in_sale = q{place_order('o', 'S2', sale_key => 'big')};
ok(waits_for(q{set_sale('big', per_buyer => 1)}, $in_sale), 'a new rule waits for an order in the sale');
ok(!waits_for(q{set_sale('big', per_buyer => 1)}, q{decrement('S2')}), 'but not for another holder of its item');
ok(waits_for(q{set_sale('big', '{S1}')}, q{place_order('o', 'S1')}), 'an item that comes waits for its orders');

sub outcome_of_ordinary_order
{
	my ($sku) = @_;
	return value($buyer, 'SELECT outcome FROM stock.place_order(gen_random_uuid()::text, ?)', $sku);
}

is(outcome_of_ordinary_order('S2'), 'sale_only', 'the sale is exclusive');
is(outcome_of_ordinary_order('S1'), 'ok',        'but not to an item that has left it');
is(items_touched_by(q{set_sale('big', ends_at => now() + '1 hour')}), 0, 'moving its end touches no item');
ok(waits_for(q{set_sale('big', ends_at => now() + '2 hours')}, q{decrement('S2')}),
	'unless it is put off: the old end might pass before the commit');
is(items_touched_by(q{set_sale('big', exclusive => false)}),          0, 'freeing them touches none');
is(outcome_of_ordinary_order('S2'), 'ok', 'which they notice');
is(items_touched_by(q{set_sale('big', ends_at => now() + '1 day')}), 0, 'the end of such a sale moves by itself');
ok(waits_for(q{end_sale('big')}, $in_sale), 'and waits for an order in the sale');
ok(waits_for(q{set_sale('big', exclusive => true)}, q{place_order('o', 'S2')}), 'exclusive waits for an ordinary order');
is(items_touched_by(q{end_sale('big')}), 0, 'ending it touches no item');

call($dbh, 'set_sale', 'big', { exclusive => 1 });
ok(waits_for(q{set_sale('big', unset => '{ends_at}')}, q{place_order('o', 'S2')}),
	'reopening an exclusive sale waits for an ordinary order');

my $versions = 'SELECT string_agg(ctid::text, NULL ORDER BY id) FROM stock.item';
my $before   = value($dbh, $versions);
call($dbh, 'set_sale', 'big', { unset => ['ends_at'] });
is(value($dbh, $versions),          $before,     'but writes no item');
is(outcome_of_ordinary_order('S2'), 'sale_only', 'and binds them all');
is(items_touched_by(q{end_sale('big')}), 0,      'ending an exclusive sale touches no item');
is(outcome_of_ordinary_order('S2'), 'ok',        'and frees them all');

call($dbh, 'set_sale', 'growing', ['S2']);
call($dbh, 'set_sale', 'growing', \@skus);
call($dbh, 'set_sale', 'growing', ['S2']);
is(outcome_of_ordinary_order('S2'), 'sale_only', 'a sale stays exclusive as it grows and shrinks');
call($dbh, 'end_sale', 'growing');
is(outcome_of_ordinary_order('S2'), 'ok', 'and no longer than it lasts');

ends_clean($node);
done_testing;
