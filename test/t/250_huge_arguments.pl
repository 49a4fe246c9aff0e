# Arguments far past the limits get a clear error from a backend that has little memory.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use StockFaults;
use StockTest;
use Test::More;

my $MB   = 1024 * 1024;
my $node = start_node('huge', conf => 'jit = off');
my $dbh  = connect_to($node);

# A connection whose backend can allocate only so much more.  AddressSanitizer keeps
# freed memory to itself, so under it the calls run without the cap.
sub capped
{
	my ($headroom) = @_;
	my $session = connect_to($node);
	return $session if $ENV{ASAN_OPTIONS};
	my ($used_kb) = slurp_file("/proc/$session->{pg_pid}/status") =~ /^VmData:\s*(\d+)/m;
	system_or_bail('prlimit', "--pid=$session->{pg_pid}", '--data=' . ($used_kb * 1024 + $headroom));
	return $session;
}

sub is_refused
{
	my ($session, $call, $argument) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
	my $state   = sqlstate_of($session, "SELECT FROM huge, stock.$call");
	my $message = substr $session->errstr // '', 0, 2000;
	return like("$state $message", qr/\A22... (?=.{1,1000}\z).*\b$argument\b/s, $call);
}

# Stored, so that each argument arrives compressed and out of line, as from a user's table.
$dbh->do(
	q{CREATE TABLE huge AS
	  SELECT t AS text, ARRAY[t] AS long_element, jsonb_build_object('address', t) AS long_fact,
	         jsonb_build_array(jsonb_build_object('sku', t, 'quantity', 1)) AS long_sku,
	         array_fill('tee'::text, ARRAY[5000000]) AS many_elements,
	         ('[' || repeat('{"sku": "tee", "quantity": 1},', 200000) || '1]')::jsonb AS many_lines,
	         (repeat('[', 2000) || repeat(']', 2000))::jsonb AS deep,
	         ('{"tags": [' || repeat('1e100000,', 400) || '1]}')::jsonb AS long_numbers
	  FROM repeat('x', 48 * 1024 * 1024) t});
answer($dbh, $_) for q{create_item('tee', 1000000)}, q{place_order('open', 'tee')};

my $small = capped(32 * $MB);
SKIP:
{
	skip 'no cap under AddressSanitizer', 1 if $ENV{ASAN_OPTIONS};
	is(sqlstate_of($small, 'SELECT md5(text) FROM huge'), '53200', 'the cap leaves no room to unpack an argument');
}

subtest 'text' => sub {
	is_refused($small, @$_)
	  for [ 'create_item(text)', 'sku' ], [ 'available(text)', 'sku' ],
	  [ q{decrement('tee', 1, text)},                 'idempotency_key' ],
	  [ q{decrement('tee', reason => text)},          'reason' ],
	  [ q{decrement('tee', shop => text)},            'shop' ],
	  [ q{place_order(text, 'tee')},                  'order_key' ],
	  [ q{place_order('o', 'tee', 1, text)},          'buyer' ],
	  [ q{place_order('o', 'tee', sale_key => text)}, 'sale_key' ],
	  [ q{confirm_payment('open', text)},             'payment_ref' ],
	  [ q{acquire_lease(text, '1 s')},                'name' ],
	  [ 'rate_limit(text, 1)',                        'key' ],
	  [ 'subscribe(text)',                            'subscriber' ];
};

subtest 'context' => sub {
	is_refused($small, "place_order('o', 'tee', context => $_)", 'context')
	  for qw(long_fact many_lines deep long_numbers);
};

# These have to be unpacked, but must not be copied over and over.
my $roomy = capped(80 * $MB);

subtest 'lines, counts and orders' => sub {
	for my $value (qw(many_lines long_sku long_fact deep))
	{
		is_refused($roomy, "$_, $value)", '(lines|sku)') for q{place_cart('o'}, q{amend_order('open'};
		is_refused($roomy, "place_batch($value)", 'orders');
	}
	is_refused($roomy, 'set_on_hand_batch(many_lines)', 'counts');
	is(value($roomy, "SELECT outcome FROM huge, stock.set_on_hand_batch($_)"), 'invalid', "a count of $_ is invalid")
	  for qw(long_sku deep);
	is_refused($roomy, q{place_cart('o', '[{"sku": 1e100000, "quantity": 1}]')},     'sku');
	is_refused($roomy, q{place_cart('o', '[{"sku": "tee", "quantity": 1e100000}]')}, 'quantity');
};

subtest 'arrays' => sub {
	for my $value (qw(long_element many_elements))
	{
		is_refused($roomy, "set_sale('s', $value)",                'skus');
		is_refused($roomy, "set_sale('s', '{tee}', $_ => $value)", $_) for qw(required_tags unset);
		is_refused($roomy, "subscribe('s', $value)",               'kinds');
	}
};

subtest 'the largest calls fit' => sub {
	$dbh->do(
		q{CREATE TABLE largest AS
		  SELECT (SELECT jsonb_agg(jsonb_build_object('sku', n, 'quantity', 1))
		          FROM generate_series(1, 100000) n) counts,
		         (SELECT jsonb_agg(jsonb_build_object('order_key', o, 'lines', (
		                     SELECT jsonb_agg(jsonb_build_object('sku', n, 'quantity', 1))
		                     FROM generate_series(o * 10 - 9, o * 10) n)))
		          FROM generate_series(1, 10000) o) orders});
	my $large = capped(256 * $MB);
	is(value($large, 'SELECT count(*) FROM largest, stock.set_on_hand_batch(counts, NULL, true) WHERE ok'),
		100_000, '100,000 counts in 256 MB');
	is(value($large, 'SELECT count(*) FROM largest, stock.place_batch(orders) WHERE ok'),
		10_000, '10,000 orders with 100,000 lines in 256 MB');
	is( value(
			$small, q{SELECT count(*) FROM generate_series(1, 100000) n, stock.place_order('n' || n, 'tee') WHERE ok}),
		100_000,
		'100,000 calls in one transaction in 32 MB');
};

audit_is_empty($node);
done_testing;
