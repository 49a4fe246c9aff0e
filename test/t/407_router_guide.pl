# Runs the examples of docs/scaling.md, moving its shard with orders pending and buyers at work.

use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils;
use StockRouter;
use StockTest;
use Test::More;

my %nodes = map { $_ => new_node($_) } qw(db1 db2 db3);
for my $node (values %nodes)
{
	my $rules = $node->data_dir . '/pg_hba.conf';
	unlink $rules;
	append_to_file($rules, "local all router scram-sha-256\nlocal all all trust\n");
	$node->start;
}
$nodes{front} = new_node('front', preload => 0);
$nodes{front}->start;

my %sections = slurp_file('docs/scaling.md') =~ /^## (.*?)\n(.*?)(?=^## |\z)/msg;
my $workdir  = PostgreSQL::Test::Utils::tempdir();
my %runners  = (sql => [qw(psql -XqAt -v ON_ERROR_STOP=1)], sh => [qw(sh -e)]);

# Runs a section's examples against the test's servers, calls $between after each, and returns the output.
sub run_section
{
	my ($title, $between) = @_;
	my $text   = delete $sections{$title} // die "there is no section $title";
	my $output = '';
	while ($text =~ /^```(sql|sh)\n(.*?)^```/msg)
	{
		my ($language, $code) = ($1, $2);
		$code =~ s/host=(\w+)/$nodes{$1}->connstr/ge;
		my @command = (@{ $runners{$language} }, $language eq 'sql' ? $nodes{front}->connstr('postgres') : ());
		IPC::Run::run(\@command, \$code, \my $out, \my $errors, init => sub { chdir $workdir or die "chdir: $!" })
		  or die "an example under \"$title\" failed:\n$code";
		$output .= $out;
		$between->() if $between;
	}
	return $output;
}

like(run_section('Set up'), qr/^t\|ok\|pending\nTEE-M\|99$/m, 'the first order is placed, and seen in a view');
like(run_section('Reach a shop\'s shard'), qr/^1\|.*dbname=shard1/, 'acme is on the shard that the page shows');

run_section($_) for 'When a shard hangs', 'Upgrade';

my $router = connect_to($nodes{front}, dbname => 'router');
my ($staying, $moving) = map { shop_on($router, $_) } 2, 3;
$router->do("SELECT FROM stock.$_, shop => ?)", undef, $moving)
  for q{create_item('A', 10}, q{place_order('to pay', 'A', 2, ttl => '1 hour'},
  q{place_order('to expire', 'A', 3, ttl => '1 hour'}, q{place_order('paying', 'A', 4}, q{begin_payment('paying', 'p'},
  q{acquire_lease('job', '1 hour'};
my $state = q{SELECT o::text FROM stock.orders o WHERE shop = $1 AND order_key !~ '^\d'
              UNION ALL SELECT l::text FROM stock.leases l WHERE shop = $1 ORDER BY 1};
my $before = rows_of($router, $state, $moving);

my $buyers = start_buyers($nodes{front}, 'router', [ $staying, $moving ]);
run_section('Move a shard', sub { wait_for_sales($buyers, $staying) });
wait_for_sales($buyers, $moving);
my @requests = stop_buyers($buyers);

my %failures = map { ("$_->{shop} " . substr($_->{error}, 0, 2) => 1) } grep { $_->{error} } @requests;
is_deeply([ keys %failures ], ["$moving 08"], 'only the shard that moved was away, though another shares its server');
sold_once($buyers, @requests);

is(rows_of($router, $state, $moving), $before, 'orders, deadlines and the lease are as they were');
is(rows_of($router, q{SELECT outcome FROM stock.confirm_payment(?, 'p', ?)}, $_, $moving), 'ok', "\"$_\" is paid")
  for 'to pay', 'paying';

my $new_home = connect_to($nodes{db3}, dbname => 'shard3');
$new_home->do(q{UPDATE stock.order_record SET expires_at = now(), hold_until = now() WHERE order_key = 'to expire'});
wait_for_query($router, q{SELECT stock.available('A', ?) = 4}, $moving);
is(rows_of($new_home, q{SELECT cancel_reason FROM stock.orders WHERE order_key = 'to expire'}),
	'expired', 'the new server\'s worker expires the third');

is_deeply([ grep { $sections{$_} =~ /^```(sql|sh)$/m } keys %sections ], [], 'no example was left out');

done_testing;
