# The worker merges the buckets of idle items and deletes old leases.  The rows are
# backdated, because the real waits are a minute and an hour.
use strict;
use warnings;

use StockFaults;
use StockTest;
use Test::More;

my $node = start_node('housekeeping');
my ($dbh, $first, $second) = map { connect_to($node) } 1 .. 3;

sub buckets
{
	my ($sku) = @_;
	return value($dbh, 'SELECT count(*) FROM stock.bucket JOIN stock.item ON id = counter_id WHERE sku = ?', $sku);
}

# A buyer who has had to wait for an item splits it.
for my $sku (qw(idle locked recent))
{
	answer($dbh, 'create_item(?, 1000)', $sku);
	$first->begin_work;
	answer($first, 'place_order(?, ?, 5)', "$sku-1", $sku);
	send_query($second, "SELECT stock.place_order('$sku-2', '$sku', 7)");
	wait_until_blocked($dbh, $second, $first);
	$first->commit;
	sqlstate_of_sent($second);
	answer($second, 'confirm_payment(?, ?)', "$sku-1", 'pay');
	cmp_ok(buckets($sku), '>', 1, "$sku is split");
}
my $levels = rows($dbh, 'SELECT * FROM stock.levels ORDER BY sku');

my %tokens = map { $_ => value($dbh, q{SELECT token FROM stock.acquire_lease(?, '1 day')}, $_) } qw(old lapsed held);

$dbh->begin_work;
$dbh->do(
	q{UPDATE stock.bucket SET changed_at = now() - interval '2 min'
	  WHERE counter_id IN (SELECT id FROM stock.item WHERE sku <> 'recent');
	  UPDATE stock.bucket SET changed_at = now() + interval '1 hour'
	  WHERE counter_id IN (SELECT id FROM stock.item WHERE sku = 'recent');
	  UPDATE stock.lease_record SET expires_at = now() - interval '2 hours', token = token - 3 * 3600e6
	  WHERE name = 'old';
	  UPDATE stock.lease_record SET expires_at = now() - interval '1 min' WHERE name = 'lapsed'});
send_query(
	$first,
	q{BEGIN; SELECT FROM stock.bucket JOIN stock.item ON id = counter_id WHERE sku = 'locked' AND slot = 1
	  FOR UPDATE OF bucket});
wait_until_blocked($second, $first, $dbh);
$dbh->commit;
sqlstate_of_sent($first);

ok(wait_until('the merge', sub { buckets('idle') == 1 }), 'an idle item is merged');
wait_for_query($dbh, q{SELECT count(*) = 0 FROM stock.lease_record WHERE name = 'old'});
is_deeply(rows($dbh, 'SELECT name FROM stock.lease_record ORDER BY 1'),
	[qw(held lapsed)], 'only the lease that ended over an hour ago is deleted');
cmp_ok(value($dbh, q{SELECT token FROM stock.acquire_lease('old', '1 h')}),
	'>', $tokens{old}, 'its next token is higher');
cmp_ok(buckets('recent'), '>', 1, 'an item in use stays split');
is_deeply(rows($dbh, 'SELECT * FROM stock.levels ORDER BY sku'), $levels, 'figures and versions are as before');

worker_expires($dbh, 'an idle item with a locked bucket does not stall the worker');
$first->do('ROLLBACK');

is(answer($second, q{decrement('idle', 988)}), 'ok', 'a backend that knew the old buckets sells all that is left');
is(answer($first,  q{decrement('idle')}),      'insufficient', 'and another one no more');
is(answer($first,  q{cancel_order('idle-2')}), 'ok',           'an order from before the merge can be cancelled');
is(level($dbh, 'idle'), '7|0|5', 'and gives its units back');

subtest 'with expiry off, among damaged items and one whose merge fails' => sub {
	set_expiry($dbh, 'off');
	my @skus = map { "split-$_" } 1 .. 20;
	my $ids  = q{SELECT id FROM stock.item WHERE sku ~ ?};
	answer($dbh, 'create_item(?, 1000)', $_) for @skus;
	answer($dbh, q{set_sale('all', ?)}, \@skus);
	$dbh->do("UPDATE stock.bucket SET depth = 99 WHERE counter_id IN ($ids)", undef, '^split-.?[37]$');
	my $stubborn = value($dbh, $ids, '^split-10$');
	$dbh->do("ALTER TABLE stock.bucket ADD CONSTRAINT stubborn CHECK (counter_id <> $stubborn OR depth > 0)");
	$dbh->do(q{UPDATE stock.bucket SET changed_at = now() - interval '2 min'});

	my $split = sub { join ' ', grep { buckets($_) > 1 } @skus };
	ok(wait_until('the merges', sub { $split->() eq 'split-3 split-7 split-10 split-13 split-17' }),
		'the sound ones are merged');
	$dbh->do('ALTER TABLE stock.bucket DROP CONSTRAINT stubborn');
	ok(wait_until('the last merge', sub { buckets('split-10') == 1 }), 'and that one once it can be');
	answer($dbh, 'repair(?)', "split-$_") for 3, 7, 13, 17;
};

subtest 'not while a restore is under way' => sub {
	answer($dbh, q{create_item('restored', 1000)});
	answer($dbh, q{set_sale('restored', '{restored}')});
	my $restore = connect_to($node);
	$restore->do(q{SET application_name = 'pg_restore'});
	wait_for_worker_visit($dbh);
	$dbh->do(q{UPDATE stock.bucket SET changed_at = now() - interval '2 min'});
	wait_for_worker_visit($dbh);
	cmp_ok(buckets('restored'), '>', 1, 'an idle item stays split');
	$restore->disconnect;
	ok(wait_until('the merge', sub { buckets('restored') == 1 }), 'until the restore is over');
};

subtest 'not on a logical subscriber' => sub {
	my $publisher = start_node('publisher', allows_streaming => 'logical');
	my $source    = connect_to($publisher);
	my $copy      = create_database($node, 'copy');
	my $split     = 'SELECT count(*) > 2 FROM stock.bucket';
	set_expiry($copy, 'off');
	answer($source, $_) for q{create_item('tee', 1000)}, q{set_sale('soon', '{tee}', starts_at => now() + '1 day')};
	$source->do('CREATE PUBLICATION buckets FOR TABLE stock.bucket');
	$copy->do(sprintf 'CREATE SUBSCRIPTION buckets CONNECTION %s PUBLICATION buckets',
		$copy->quote($publisher->connstr('postgres')));
	wait_for_query($copy, $split);

	# As it is just before a switch-over
	$copy->do(q{SELECT setval('stock.id_seq', 1000); UPDATE stock.bucket SET changed_at = now() - interval '2 min'});
	wait_for_worker_visit($copy);
	ok(value($copy, $split), 'the buckets stay as the publisher has them');
	$copy->do('DROP SUBSCRIPTION buckets');
	ok(wait_until('the merge', sub { !value($copy, $split) }), 'until the subscription is gone');
};

subtest 'pages of orders that have been filled' => sub {
	my $summaries = q{SELECT count(*) FILTER (WHERE pages::text NOT LIKE '%,0)')
	                  FROM brin_revmap_data(get_raw_page('stock.order_time_idx', 1))};
	$dbh->do('CREATE EXTENSION pageinspect; ALTER TABLE stock.order_record SET (autovacuum_enabled = off)');
	my $before = value($dbh, $summaries);
	answer($dbh, q{create_item('bulk', 10000)});
	$dbh->do(q{SELECT stock.place_order('bulk-' || n, 'bulk') FROM generate_series(1, 10000) n});
	ok(wait_until('summaries', sub { value($dbh, $summaries) >= $before + 2 }), 'are summarized for searches by time');

	my $ranges = q{SELECT pg_relation_size('stock.order_record') / 8192 / 32};
	my $filled = value($dbh, $ranges);
	my $is_empty = q{SELECT upper = special FROM page_header(get_raw_page('stock.order_record', $1::int))};
	my $newest   = q{SELECT max(n) - 1 FROM brin_revmap_data(get_raw_page('stock.order_time_idx', 1))
	                 WITH ORDINALITY AS map (pages, n) WHERE pages::text NOT LIKE '%,0)'};
	$dbh->do(
		q{BEGIN; SELECT stock.increment('bulk', 10000);
		  SELECT stock.place_order('undone-' || n, 'bulk') FROM generate_series(1, 10000) n; ROLLBACK});
	ok( wait_until(
			'empty pages',
			sub {
				$dbh->do('VACUUM (TRUNCATE off) stock.order_record');
				value($dbh, $is_empty, 32 * ($filled + 2));
			}),
		'the table has empty pages at its end');
	$dbh->do("SELECT brin_desummarize_range('stock.order_time_idx', 32 * n) FROM generate_series(0, ($ranges)) n");
	wait_until('new summaries', sub { value($dbh, $summaries) >= 2 });
	cmp_ok(value($dbh, $newest), '<=', $filled, 'which get no summary');
};

audit_is_empty($node);
done_testing;
