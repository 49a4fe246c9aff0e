# The refusals that a crowd hears most take no transaction id and write no WAL.

use strict;
use warnings;

use JSON::PP qw(decode_json);
use StockLoad;
use StockTest;
use Test::More;

my $node = start_node('free_refusals', conf => 'autovacuum = off');
my $dbh  = connect_to($node);

create_items($dbh, 1_000_000, qw(plenty upcoming ended quota limited));
create_items($dbh, 32,        qw(gone split drop));
$dbh->do(<<'SQL');
SELECT stock.set_sale('split', '{split}', exclusive => false);
SELECT stock.set_sale('drop', '{drop}', quantity => 1000, per_buyer => 100, max_per_address => 1);
SELECT stock.set_sale('upcoming', '{upcoming}', starts_at => now() + '1 day', per_buyer => 1);
SELECT stock.set_sale('ended', '{ended}', per_buyer => 1), stock.end_sale('ended');
SELECT stock.set_sale('quota', '{quota}', quantity => 32, per_buyer => 100);
SELECT stock.set_sale('limited', '{limited}', buyer_rate => 0.0001, per_buyer => 100);
SELECT stock.block('mallory'), stock.block(network => '192.0.2.0/24'), stock.subscribe('mailer');

SELECT stock.place_order('gone', 'gone', 32), stock.place_order('split', 'split', 32);
SELECT stock.place_order(s, s, 32, 'ann', sale_key => s, context => '{"address": "1 High St"}')
FROM unnest('{drop,quota,limited}'::text[]) s;
SQL

# Calls with a new key each time: n is a number.
sub in_sale
{
	my ($sale, $buyer) = @_;
	return "place_order('k' || n, '$sale', 1, $buyer, sale_key => '$sale', "
	  . q[context => '{"address": "2 Low St"}')];
}
my $two_lines = $dbh->quote(cart(plenty => 1, gone => 1));
my @refusals  = (
	[ insufficient  => q{place_order('k' || n, 'gone')} ],
	[ insufficient  => q{place_order('k' || n, 'split')} ],
	[ insufficient  => q{place_order('k' || n, 'plenty', 2000000)} ],
	[ insufficient  => qq{place_cart('k' || n, $two_lines)} ],
	[ insufficient  => q{decrement('split', n)} ],
	[ insufficient  => q{decrement('gone', 1, 'k' || n)} ],
	[ insufficient  => q{decrement_cas('split', 1, 'k' || n)} ],
	[ insufficient  => in_sale('drop',     q{'buyer' || n}) ],
	[ sale_sold_out => in_sale('quota',    q{'buyer' || n}) ],
	[ not_started   => in_sale('upcoming', q{'buyer' || n}) ],
	[ ended         => in_sale('ended',    q{'buyer' || n}) ],
	[ rate_limited  => in_sale('limited',  q{'ann'}) ],
	[ blocked       => q{place_order('k' || n, 'plenty', 1, 'mallory')} ],
	[ blocked       => q{place_order('k' || n, 'plenty', context => '{"ip": "192.0.2.7"}')} ]);

# Makes 100 calls, more than a sequence gives out without WAL, and rolls them back.  Returns
# their outcomes, whether they took a transaction id, and this backend's WAL records.
sub cost_of
{
	my ($call) = @_;
	my $query =
	  "SELECT string_agg(DISTINCT outcome, ',') FROM generate_series(1, 100) n, stock.$call";

	# This first run also sets hint bits and prunes pages, as any reader may.
	$dbh->begin_work;
	my $outcomes = value($dbh, $query);
	my $plan     = decode_json(value($dbh, "EXPLAIN (ANALYZE, WAL, FORMAT JSON) $query"));
	my $has_xid  = value($dbh, 'SELECT pg_current_xact_id_if_assigned() IS NOT NULL');
	$dbh->rollback;
	return $outcomes, $has_xid, $plan->[0]{Plan}{'WAL Records'};
}

for my $refusal (@refusals)
{
	my ($outcome, $call) = @$refusal;
	is_deeply([ cost_of($call) ], [ $outcome, 0, 0 ], "$outcome is free: $call");
}

my ($outcome, $has_xid, $wal_records) = cost_of(q{decrement('plenty', n)});
ok($outcome eq 'ok' && $has_xid && $wal_records >= 100, 'the same measure sees the cost of a sale');

my @with_xid = repeat $node, 16, 10 * @refusals, sub {
	my ($db, $client, $turn) = @_;
	my $call = $refusals[ $turn % @refusals ][1];
	my $xid =
	  value($db,
		"SELECT pg_current_xact_id_if_assigned() FROM (VALUES (?::int)) v (n), stock.$call",
		$client);
	return $xid eq '' ? () : $call;
};
is_deeply(\@with_xid, [], 'a crowd of refused buyers takes no transaction id either');

ends_clean($node);
done_testing;
