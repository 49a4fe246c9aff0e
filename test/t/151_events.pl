# Parallel takers that roll back at random get every event exactly once among their committed
# transactions, while the events are still being written.

use strict;
use warnings;

use List::Util qw(uniq);
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('events');
my $dbh  = connect_to($node);

create_items($dbh, 1_000_000, 'A');
call($dbh, 'subscribe', 'mailer');
call($dbh, 'subscribe', 'accounts', ['paid']);

my %takers;
for my $subscriber (qw(mailer accounts))
{
	$takers{$subscriber} = start_load $node, 4, sub {
		my ($db, $client) = @_;
		return map { +{ %$_, taker => $client } } linger $db, 1 / 3,
		  sub { call_rows($db, 'take_events', $subscriber, pick(1 .. 20)) };
	};
}

repeat $node, 8, 200, sub {
	my ($db, $client, $turn) = @_;
	my $key = "$client $turn";
	linger $db, 0.2, sub { call($db, 'place_order', $key, 'A', { ttl => '20 ms' }) } or return;
	linger $db, 0.2,
	  sub { call($db, @{ pick([ 'cancel_order', $key ], [ 'confirm_payment', $key, 'pay' ]) }) };
	return;
};
wait_for_query($dbh, q{SELECT count(*) = 0 FROM stock.orders WHERE status = 'pending'});
wait_for_query($dbh, 'SELECT sum(backlog) = 0 FROM stock.subscribers');

my @happened = @{ $dbh->selectcol_arrayref(<<'SQL') };
SELECT 'placed ' || order_key FROM stock.orders
UNION ALL SELECT status || ' ' || order_key FROM stock.orders
UNION ALL SELECT 'late_payment ' || order_key FROM stock.refunds_due
SQL
cmp_ok(scalar @happened, '>', 2000, 'the orders caused events');

my %wanted = (mailer => \@happened, accounts => [ grep { /^paid/ } @happened ]);
for my $subscriber (sort keys %wanted)
{
	my @events = stop_load $takers{$subscriber};
	is_deeply(
		[ sort map { "$_->{kind} $_->{order_key}" } @events ],
		[ sort @{ $wanted{$subscriber} } ],
		"$subscriber got each of its events once, and none of a rolled-back call");
	cmp_ok(scalar(uniq map { $_->{taker} } @events), '>', 1, 'shared among its takers');
}

ends_clean($node);
done_testing;
