# Logical replication to a subscriber, under load, and the switch to it.
use strict;
use warnings;

use StockFaults;
use StockFaults::Sample;
use StockFaults::Shoppers;
use StockTest;
use Test::More;

my $publisher  = start_node('publisher',  allows_streaming => 'logical');
my $subscriber = start_node('subscriber', conf => "max_worker_processes = 16\nwal_retrieve_retry_interval = 20ms");
my $source     = connect_to($publisher);
my $copy       = connect_to($subscriber);

sub catch_up
{
	$publisher->wait_for_catchup('copy');
	return;
}

fill_sample($source);
$source->do('CREATE PUBLICATION everything FOR ALL TABLES');
$copy->do(q{CREATE ROLE seller; SELECT stock.grant_access('seller', 'sell')});
$copy->do(
	'CREATE SUBSCRIPTION copy CONNECTION ' . $copy->quote($publisher->connstr('postgres')) . ' PUBLICATION everything');
$subscriber->wait_for_subscription_sync($publisher, 'copy');

wait_for_worker_visit($copy);
is(status_of($copy, 'overdue-1'), 'pending', 'nothing expires on the subscriber, even where stock.expiry was left on');
set_expiry($copy, 'off');
is(value($copy, q{SELECT stock.available('tee')}), value($source, q{SELECT stock.available('tee')}),
	'reads work there');

overdue_orders_expire($source, 'the publisher expires its orders');
my $shoppers = StockFaults::Shoppers->start($source, connect => sub { connect_to($publisher) });
for my $round (1 .. 5)
{
	$shoppers->wait_for_answers;
	audit_is_empty($subscriber, "the subscriber's audit is empty under load ($round)");
}
$shoppers->stop_and_check($source, 'the books balance on the publisher');
cmp_ok(value($source, q{SELECT stock.prune('1 ms', 20)}), '>', 0, 'prune deletes published rows');

set_expiry($source, 'off');
ok(wait_until('equal tables', sub { catch_up(); eq_hash(contents_of($copy), contents_of($source)) }),
	'the subscriber has every row');

# Sequences are not replicated.
$copy->do('DROP SUBSCRIPTION copy');
$copy->do(q{SELECT setval('stock.id_seq', ?)}, undef, value($source, 'SELECT last_value FROM stock.id_seq'));
set_expiry($copy, 'on');
worker_expires($copy, 'after the switch, the worker serves the subscriber');
sample_works($copy, 'and business goes on there');

done_testing;
