# Runs the programs in examples/ through PgBouncer, as a role with the level sell.

use strict;
use warnings;

use Digest::SHA qw(hmac_sha256_hex);
use HTTP::Tiny;
use IPC::Run ();
use JSON::PP qw(decode_json encode_json);
use PostgreSQL::Test::Utils;
use StockTest;
use Test::More;

-d 'examples/checkout/node_modules' or die "run npm ci --prefix examples/checkout first\n";

my $node = start_node('examples');
$node->safe_psql('postgres', slurp_file('examples/setup.sql'));
my $dbh    = connect_to($node);
my $pooler = start_pgbouncer($node, users => ['checkout'], default_pool_size => 4);

local @ENV{qw(PGHOST PGPORT PGUSER PGDATABASE)} = ($pooler->host, $pooler->port, 'checkout', 'postgres');
local @ENV{qw(PORT WEBHOOK_SECRET)} = (0, 'secret');

sub value { my ($sql) = @_; return join '|', $dbh->selectrow_array($sql) }

sub level
{
	my ($sku) = @_;
	return value("SELECT available, reserved, allocated FROM stock.levels WHERE sku = '$sku'");
}

my $log     = PostgreSQL::Test::Utils::tempdir() . '/checkout.log';
my $service = IPC::Run::start([ 'node', 'examples/checkout/main.js' ], '&>', $log);
my $test_pid = $$;
END { local $? = $?; $service->kill_kill(grace => 1) if $service && $$ == $test_pid }

sub logged
{
	my ($pattern) = @_;
	return wait_until("the service to print $pattern", sub { (slurp_file($log) =~ /($pattern)/)[0] });
}

my $url = logged(qr{http://\S+(?=\n)});
like($url, qr{^http://127\.0\.0\.1:\d+$}, 'the service listens on loopback');

# Returns the HTTP status and the outcome or error.
sub post
{
	my ($path, $body, $secret) = @_;
	$body = encode_json($body) if ref $body;
	my $http = HTTP::Tiny->new(proxy => undef, http_proxy => undef, timeout => $PostgreSQL::Test::Utils::timeout_default);
	my $response = $http->post("$url$path",
		{ content => $body, headers => { $secret ? ('X-Signature' => hmac_sha256_hex($body, $secret)) : () } });
	my $answer = decode_json($response->{content});
	return "$response->{status} " . ($answer->{outcome} // $answer->{error});
}

sub order
{
	my ($key, $sku, $quantity) = @_;
	return post('/orders', { orderKey => $key, buyer => 'b1', lines => [ { sku => $sku, quantity => $quantity } ] });
}

sub webhook
{
	my ($type, $key, $ref, $secret) = @_;
	return post('/webhook', { type => "payment.$type", orderKey => $key, paymentRef => $ref }, $secret // 'secret');
}

is(order('o1', 'MUG', 2), '201 ok',           'an order');
is(order('o1', 'MUG', 2), '200 ok',           'the same request replays');
is(order('o1', 'MUG', 1), '409 key_conflict', 'another request under its key');
is(order('o2', 'MUG', 2), '409 insufficient', 'more than is left');
like(order('o2', 'MUG', -1), qr/^400 .*quantity/, 'a bad quantity');
like(post('/orders', '{'),            qr/^400 the body is not JSON/, 'a broken body');
like(post('/orders', 'null'),         qr/^400 .*JSON object/,        'a body that is no object');
like(post('/orders', '{}'),           qr/^400 orderKey/,            'a missing field');
like(post('/orders', ' ' x 100_000),  qr/^413 /,                     'a huge body');
is(level('MUG'), '1|2|0', 'only the first took units');

like(post('/payments', { orderKey => 'o1' }), qr/^400 paymentRef/, 'a payment without a ref');
is(post('/payments', { orderKey => 'o1', paymentRef => 'p1' }), '201 ok', 'a payment begins');
is(webhook('failed', 'o1', 'p1'), '200 ok', 'and fails');
is(webhook('succeeded', 'o1', 'p2', 'wrong'), '401 bad signature', 'a wrong signature');
is(webhook('succeeded', 'o1', 'p2', ''),      '401 bad signature', 'no signature');
is(value("SELECT status FROM stock.orders WHERE order_key = 'o1'"), 'pending', 'neither pays the order');
is(webhook('succeeded', 'o1', 'p2'), '200 ok', "the next payment succeeds, delivery $_") for 1, 2;
is(webhook('succeeded', 'nope', 'p3'), '404 unknown_order', 'a payment for no order');
is(level('MUG'), '1|0|2', 'the units are paid for once');

$dbh->do("SELECT * FROM stock.place_order('o3', 'MUG', ttl => '1 ms')");
logged('mail: order o3 is cancelled \(expired\)');
is(webhook('succeeded', 'o3', 'p4'), '200 late_payment', 'a late payment is acknowledged');
wait_for_query($dbh, "SELECT resolved_at IS NOT NULL FROM stock.payments WHERE payment_ref = 'p4'");
wait_for_query($dbh, 'SELECT backlog = 0 FROM stock.subscribers');
is_deeply(
	[ sort(slurp_file($log) =~ /^((?:mail|refund): .*)$/mg) ],
	[ 'mail: order o1 is paid', 'mail: order o3 is cancelled (expired)', 'refund: payment p4 of order o3' ],
	'the consumer acts on each event once');

# The order waits for a locked item, and loses its connection meanwhile.
my $locker = connect_to($node, AutoCommit => 0);
$locker->do("SELECT * FROM stock.lock_item('MUG')");
my $buyer = spawn_clients(1, sub { order('o4', 'MUG', 1) });
wait_until(
	'a retry',
	sub {
		$dbh->do(<<'SQL');
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'checkout' AND wait_event_type = 'Lock'
SQL
		slurp_file($log) =~ /^retrying: /m;
	});
$locker->commit;
is_deeply([ collect_clients($buyer) ], ['201 ok'], 'the service retries a call whose connection broke');
is(level('MUG'), '0|1|2', 'and it takes one unit');

$service->signal('TERM');
ok($service->finish, 'the service stops cleanly');
undef $service;

my @buy = ('/usr/bin/python3', 'examples/buy.py');
command_like([ @buy, 'y1', 'TEE-M', 4, "1 King's Road" ], qr/^order y1 is paid$/, "buy.py, run $_") for 1, 2;
command_fails_like([ @buy, 'y2', 'TEE-M', 7, 'here' ], qr/^refused: insufficient .*'available': 6/, 'a refusal');
command_fails_like([ @buy, 'y3', 'TEE-M', 1, '' ], qr/^error: .*delivery_address_check/, 'a bad address');
is(level('TEE-M'), '6|0|4', 'the bad address took its order with it, and the second run took nothing');
is(value('SELECT count(*), min(address) FROM delivery'), "1|1 King's Road", 'one address is stored');

is(value('SELECT count(*) FROM stock.audit()'), 0, 'the audit is empty');
done_testing;
