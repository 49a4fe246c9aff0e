# Without shared_preload_libraries everything works but the worker, rate limits and
# stats, and each of those says what to add.
use strict;
use warnings;

use StockFaults;
use StockFaults::Sample;
use StockTest;
use Test::More;

my $advice = qr/shared_preload_libraries\s*=\s*'stock'/;
my $node   = new_node('plain', preload => 0);
$node->start;

my ($status, $output, $messages) = $node->psql('postgres', 'CREATE EXTENSION stock');
is($status, 0, 'CREATE EXTENSION succeeds');
like($messages, qr/WARNING.*$advice/s, 'and warns with the line to add');

my $dbh = connect_to($node);
fill_sample($dbh);
sample_works($dbh, 'orders, sales and leases work');

is(sqlstate_of($dbh, q{SELECT stock.rate_limit('k', 1)}), '55000', 'rate_limit is an error');
like($dbh->errstr, $advice, 'that says what to add');
for my $rule (qw(buyer_rate ip_rate))
{
	my $order = q{stock.place_order('r', 'tee', 1, 'ann', NULL, 'limited', '{"ip": "192.0.2.1"}')};
	is(sqlstate_of($dbh, "SELECT stock.set_sale('limited', '{tee}', $rule => 1); SELECT $order"),
		'55000', "$rule does not let everything through");
}

($status, $output, $messages) = $node->psql('postgres', 'SELECT count(*) FROM stock.stats');
is($output, 0, 'stats is empty');
like($messages, qr/WARNING.*$advice/s, 'and warns');

ok(!health_row($dbh, $_)->{ok}, "health: $_ is not ok") for qw(preloaded worker);
like(health_row($dbh, 'preloaded')->{hint}, $advice, 'its hint has the line');

set_expiry($dbh, 'on');
is(value($dbh, q{SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'stock%'}), 0, 'there is no worker');
is(value($dbh, 'SELECT stock.expire_orders(5)'), 5, 'expire_orders stands in for it');

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'stock'");
$node->restart;
$dbh = connect_to($node);
overdue_orders_expire($dbh, 'with the line added, the worker takes over');
ok(health_row($dbh, $_)->{ok}, "health: $_ is ok") for qw(preloaded worker);

done_testing;
