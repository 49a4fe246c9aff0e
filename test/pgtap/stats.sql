-- The counters in shared memory.
\ir lib/begin.psql
\ir lib/calls.psql

CREATE VIEW counted AS SELECT function, outcome, calls, replays, waits FROM stock.stats ORDER BY 1, 2;
SELECT is_empty('TABLE counted', 'a new database has no calls');

CALL given($$create_item('A', 3)$$, $$decrement('A', 1, 'k')$$, $$decrement('A', 1, 'k')$$,
           $$place_order('o', 'A', ttl => '1 ms')$$);
SELECT refuses($$decrement('A', 9)$$, 'insufficient');
SELECT refuses($$decrement('A', shop => 'other')$$, 'unknown_sku');
SELECT rejects($$decrement('A', 0)$$, 'quantity');
BEGIN;
CALL given($$decrement('A')$$);
ROLLBACK;
CALL wait_past(clock_timestamp() + '1 ms');
SELECT is(stock.expire_orders(), 1::bigint, 'an order expires');
SELECT shows($$SELECT * FROM counted WHERE function <> 'expire_orders'$$,
             'create_item ok 1 0 0', 'decrement error 1 0 0', 'decrement insufficient 1 0 0', 'decrement ok 3 1 0',
             'decrement unknown_sku 1 0 0', 'expiry expired 1 0 0', 'place_order ok 1 0 0');

SELECT clock_timestamp() AS before_reset \gset
SELECT lives_ok('SELECT stock.reset_stats()');
SELECT is_empty($$SELECT * FROM counted WHERE function <> 'reset_stats'$$, 'reset_stats empties them');

-- A batch counts each of its answers.
SELECT shows($$SELECT count(*) FROM stock.place_batch((
                   SELECT jsonb_agg(jsonb_build_object('order_key', key, 'lines', cart('A:1')))
                   FROM unnest('{a, b, a, c, d}'::text[]) AS key))$$, '5');
SELECT shows($$SELECT outcome, calls, replays FROM counted WHERE function = 'place_batch'$$, 'insufficient 2 0', 'ok 3 1');
SELECT ok(bool_and(since BETWEEN :'before_reset' AND clock_timestamp()), 'since is the time of the reset') FROM stock.stats;

SELECT lives_ok($$SELECT stock.reset_stats(), run_examples('everything')$$);
SELECT bag_eq($$SELECT function, sum(calls)::bigint FROM counted WHERE function <> 'reset_stats' GROUP BY 1$$,
              'SELECT function::text, count(*) FROM example GROUP BY 1', 'every function counts its calls under its own name');

-- Backorders and rules.
SELECT lives_ok('SELECT stock.reset_stats(), stock.settle()');
SELECT is(verdict($$set_available('P', 1, shop => 'everything')$$), 'backordered', 'a backorder waits');
CALL given($$set_policy('P', shop => 'everything')$$);
SELECT shows($$SELECT * FROM counted WHERE function <> 'reset_stats'$$,
             'set_available backordered 1 0 0', 'set_policy ok 1 1 0', 'settle ok 1 0 0');

-- An import counts each of its answers.
SELECT lives_ok('SELECT stock.reset_stats()');
SELECT shows($$SELECT count(*) FROM stock.import_orders((
                   SELECT jsonb_agg(jsonb_build_object('order_key', 'old', 'status', status, 'lines', cart('A:1')))
                   FROM unnest('{lost, cancelled, cancelled}'::text[]) AS status))$$, '3');
SELECT is(verdict($$forget_buyer('ann', 'everything')$$), 'open_orders', 'a buyer has open orders');
SELECT cmp_ok(stock.drop_shop('everything'), '>', 0::bigint, 'a shop is dropped');
SELECT shows($$SELECT * FROM counted WHERE function <> 'reset_stats'$$,
             'drop_shop ok 1 0 0', 'forget_buyer open_orders 1 0 0', 'import_orders invalid 1 0 0', 'import_orders ok 2 1 0');

\ir lib/end.psql
