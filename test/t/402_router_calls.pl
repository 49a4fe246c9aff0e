# Where calls go, what comes back, and the functions that span all shards.

use strict;
use warnings;
use utf8;

use DBD::Pg     qw(:async);
use Digest::SHA qw(sha256);
use Encode      qw(encode);
use StockRouter;
use StockTest;
use Test::More;

my $node   = start_node('calls', conf => 'stock.expiry = off');
my @shards = map { create_shard($node, "shard$_") } 0 .. 2;
$node->safe_psql('postgres', q{ALTER DATABASE shard1 SET DateStyle = 'SQL, DMY'});
my $router = create_router($node, 'router', \@shards);
my @direct = map { connect_to($node, dbname => "shard$_") } 0 .. 2;
my @shops  = map { shop_on($router, $_) } 0 .. 2;

subtest 'the hash' => sub {
	is(rows_of($router, q{SELECT stock_router.hash('abc')}), 0xba7816bf, 'is the start of the SHA-256');

	my $latin1 = create_router($node, 'latin1', \@shards, 'TEMPLATE template0 ENCODING LATIN1');
	$latin1->do('SET client_encoding = UTF8');
	$latin1->{pg_enable_utf8} = 1;
	my @names = ('default', ' a', 'A', q{it's; "\\}, 'x' x 255, map { "café $_" } 1 .. 20);
	my @expected = map { unpack('N', sha256(encode('UTF-8', $_))) % 3 } @names;
	for my $dbh ($router, $latin1)
	{
		is_deeply([ map { rows_of($dbh, 'SELECT shard FROM stock.shard_of(?)', $_) } @names ],
			\@expected, "shard_of in $dbh->{pg_db}");
	}

	$latin1->do(q{SELECT FROM stock.create_item('crème', 7, ?)}, undef, $_) for @names;
	my $level = q{SELECT available FROM stock.levels WHERE shop = ? AND sku = 'crème'};
	is_deeply([ map { rows_of($direct[ $expected[$_] ], $level, $names[$_]) } keys @names ],
		[ (7) x @names ], 'a call lands on that shard');
	is_deeply([ map { rows_of($latin1, $level, $_) } @names ], [ (7) x @names ], 'and a view looks there');
};

subtest 'values' => sub {
	my $odd = connect_to($node, dbname => 'router');
	$odd->do(q{SET DateStyle = 'SQL, MDY'; SET IntervalStyle = sql_standard; SET extra_float_digits = -10;
	           SET TimeZone = 'Asia/Kolkata'});
	$odd->do(<<'SQL', undef, $shops[1]);
SELECT FROM stock.create_item('a,"b"', 1, $1),
     stock.set_sale('odd', ARRAY['a,"b"'], starts_at => '2100-03-04 05:06:07.000008+00', buyer_rate => 1.23456789012345,
                    ttl => make_interval(days => 2, hours => -3), shop => $1)
SQL
	is(rows_of($direct[1], <<'SQL'), '1|1|1', 'arguments arrive whole, whatever the styles of the two sessions');
SELECT starts_at = '2100-03-04 05:06:07.000008+00', buyer_rate = 1.23456789012345, ttl = '45 hours' FROM stock.sales
SQL
	is( rows_of($odd, q{SELECT starts_at = '2100-03-04 05:06:07.000008+00' FROM stock.sale_status('odd', ?)}, $shops[1]),
		1, 'and so do results');

	$router->do(q{SELECT FROM stock.create_item('A', 100, ?)}, undef, $_) for @shops;
	is(rows_of($odd, <<'SQL', $shops[1]), 1, 'those of a batch too');
SELECT bool_and(expires_at BETWEEN now() + '480 hours' AND now() + '482 hours')
FROM stock.place_batch('[{"order_key": "x", "lines": [{"sku": "A", "quantity": 1}], "ttl": "480 hours"},
                         {"order_key": "y", "lines": [{"sku": "A", "quantity": 1}], "ttl": "481 hours"}]', ?)
SQL
	$router->do('SELECT FROM stock.cancel_order(?, shop => ?)', undef, $_, $shops[1]) for qw(x y);
	$router->do(q{SELECT stock.prune('1 us')});

	is(rows_of($router, <<'SQL', @shops[ 0, 1 ]), "a|c\nb|d", 'two calls whose rows alternate keep their own');
SELECT (x).order_key, (y).order_key
FROM (SELECT stock.place_batch('[{"order_key": "a", "lines": [{"sku": "none", "quantity": 1}]},
                                 {"order_key": "b", "lines": [{"sku": "none", "quantity": 1}]}]', $1) x,
             stock.place_batch('[{"order_key": "c", "lines": [{"sku": "none", "quantity": 1}]},
                                 {"order_key": "d", "lines": [{"sku": "none", "quantity": 1}]}]', $2) y) s
SQL
};

subtest 'errors' => sub {
	my $notices = '';
	my $quiet   = connect_to($node, dbname => 'router');
	local $SIG{__WARN__} = sub { $notices .= shift };
	for my $call (
		q{decrement('A', 0, shop => $1)},
		q{decrement(NULL, shop => $1)},
		q{decrement($1, shop => NULL)},
		q{available($1, shop => NULL)},
		q{decrement($1, shop => '')},
		q{create_item('a', shop => $1)},
		q{place_cart('o', '[{"sku": "A", "quantity": 1, "colour": 2}]', shop => $1)},
		q{place_order(repeat('k', 256), 'A', shop => $1)},
		q{expire_orders(-length($1))},
		q{prune('1 day', 0 * length($1))})
	{
		my $expected = failure_of($direct[0], "SELECT * FROM stock.$call", $shops[0]);
		is(failure_of($quiet, "SELECT * FROM stock.$call", $shops[0]), $expected =~ /^22/ ? $expected : 'class 22', $call);
	}
	is($notices, '', 'no notice follows an error');

	$direct[0]->do(<<'SQL');
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE 'no [%]: thanks', '%' USING ERRCODE = 'XY123', DETAIL = 'Why.', HINT = 'How.'; END $$;
CREATE TRIGGER refuse BEFORE INSERT ON stock.item FOR EACH ROW EXECUTE FUNCTION refuse()
SQL
	is( failure_of($router, q{SELECT FROM stock.create_item('new', shop => ?)}, $shops[0]),
		"XY123 no [%]: thanks\nDETAIL:  Why.\nHINT:  How.",
		'a trigger\'s error keeps its code, detail and hint');
	$direct[0]->do('DROP TRIGGER refuse ON stock.item');

	like(
		failure_of($router, "SELECT * FROM stock.$_('A', shop => 'acme')"),
		qr/^0A000 stock.$_\(\) cannot run through the router: connect to the shop's shard.*shard_of\('acme'\)/s, $_)
	  for qw(lock_item take_events);
	my $conninfo = rows_of($router, 'SELECT conninfo FROM stock.shard_of(?)', $shops[2]);
	is($node->safe_psql('', "SELECT outcome FROM stock.lock_item('A', '$shops[2]')", connstr => $conninfo),
		'ok', 'shard_of says where they do work');
	like(failure_of($router, 'SELECT * FROM stock.shard_of(NULL)'), qr/^22004 shop/, 'shard_of(NULL)');
};

subtest 'transactions' => sub {
	my $take      = q{SELECT * FROM stock.decrement('A', shop => ?)};
	my $available = q{SELECT stock.available('A', ?)};
	$router->begin_work;
	$router->do($take, undef, $shops[0]);
	$router->rollback;
	is(rows_of($router, $available, $shops[0]), 99, 'a routed call outlives a rollback');

	$router->do('SET default_transaction_read_only = on');
	like(failure_of($router, $take, $shops[0]), qr/^25006 /, 'a read-only transaction does not write');
	is(rows_of($router, $available, $shops[0]), 99, 'but reads');
	$router->do('RESET default_transaction_read_only');

	$direct[0]->begin_work;
	$direct[0]->do(q{SELECT FROM stock.lock_item('A', ?)}, undef, $shops[0]);
	my $waiting = $router->prepare($take, { pg_async => PG_ASYNC });
	$waiting->execute($shops[0]);
	wait_for_query($direct[1], q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event_type = 'Lock'});
	$direct[1]->do('SELECT pg_cancel_backend(?)', undef, $router->{pg_pid});
	is(eval { $router->pg_result } // $router->state, '57014', 'cancelling ends a wait on the shard');
	$direct[0]->commit;
	is(rows_of($router, q{SELECT available FROM stock.increment('A', 1, shop => ?)}, $shops[0]),
		100, 'and the call takes nothing');
};

subtest 'all shards' => sub {
	$router->do('SELECT stock.reset_stats()');
	$router->do(<<'SQL', undef, $_) for @shops;
SELECT FROM generate_series(1, 4) n, stock.place_order('due' || n, 'A', ttl => '1 ms', shop => ?)
SQL
	is(rows_of($router, 'SELECT function, outcome, calls FROM stock.stats'), 'place_order|ok|12', 'stats add up');
	wait_for_query($router, 'SELECT bool_and(expires_at < clock_timestamp()) FROM stock.orders');

	my $cancelled = q{SELECT count(*) FROM stock.orders WHERE status = 'cancelled'};
	is(rows_of($router, 'SELECT stock.expire_orders(5)'),    5, 'max_orders bounds the sum over the shards');
	is(rows_of($router, $cancelled),                         5, 'and that many are cancelled');
	is(rows_of($router, 'SELECT stock.expire_orders(NULL)'), 7, 'NULL is the default bound');

	is(rows_of($router, q{SELECT stock.prune('1 us', 3)}), 3, 'max_rows bounds the sum');
	is(rows_of($router, $cancelled),                       9, 'and that many are gone');
	cmp_ok(rows_of($router, q{SELECT stock.prune('1 us', NULL)}), '>=', 9, 'NULL is the default bound');
	is(rows_of($router, $cancelled), 0, 'which reaches every shard');

	# A shard's worker would be there first, so a trigger leaves the levels to other sessions.
	for my $shard (keys @shops)
	{
		$direct[$shard]->do(<<'SQL');
CREATE FUNCTION no_worker() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    ASSERT (SELECT backend_type FROM pg_stat_activity WHERE pid = pg_backend_pid()) = 'client backend';
    RETURN NEW;
END $$;
CREATE TRIGGER no_worker BEFORE INSERT ON stock.movement FOR EACH ROW EXECUTE FUNCTION public.no_worker()
SQL
		$router->do("SELECT FROM stock.$_, shop => ?)", undef, $shops[$shard])
		  for q{create_item('soon', 0}, q{set_policy('soon', backorder_limit => 3}, q{place_order('early', 'soon'},
		  q{increment('soon', 1};
	}
	is(rows_of($router, 'SELECT stock.settle()'), 3, 'settle adds up what the shards did');
	is( rows_of($router, q{SELECT sku, state, backorderable FROM stock.availability('{soon, none}', shop => ?)}, $shops[1]),
		"soon|backorder|3\nnone|unknown_sku|", "availability is the shop's, in the order asked");

	is( rows_of($router, 'SELECT name FROM stock.health()'),
		rows_of($direct[0], 'SELECT name FROM stock.health()') . "\nshards",
		'health has each check once');
	$router->do(q{SELECT FROM stock.place_order('short', 'A', 2, shop => $1), stock.set_on_hand('A', 1, shop => $1)},
		undef, $shops[2]);
	like(
		rows_of($router, q{SELECT * FROM stock.health() WHERE name IN ('shortfalls', 'shards')}),
		qr/\Ashortfalls\|0\|shard 2: items [^;]*\|Restock .*\nshards\|1\|\|\z/,
		'and names the shard that fails one');
	is(rows_of($router, 'SELECT count(*) FROM stock.worker_state()'), 3, 'worker_state has a row for each');

	is(rows_of($router, 'SELECT * FROM stock.audit()'), '', 'the audit is empty');
	$direct[1]->do(q{UPDATE stock.bucket SET available = available + 1
	                 WHERE slot = 0 AND counter_id = (SELECT id FROM stock.item WHERE sku = 'A')});
	$direct[2]->do(q{SELECT FROM stock.create_item('lost', shop => ?)}, undef, $shops[0]);
	is( rows_of($router, q{SELECT shop, sku, problem, detail - '{level,ledger,orders}'::text[] FROM stock.audit() ORDER BY 3}),
		qq($shops[1]|A|ledger_mismatch|{}\n$shops[0]||wrong_shard|{"found_on": 2, "belongs_on": 0}),
		'until figures drift, or a shop is written to the wrong shard');
};

done_testing;
