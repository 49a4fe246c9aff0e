-- The short cuts that an order takes into its table and its index give the answers of the long way.
\ir lib/begin.psql

CALL given($$create_item('A', 1000000)$$);

CREATE FUNCTION replays(keys text[]) RETURNS text[] LANGUAGE sql AS $$
    SELECT array_agg(order_key ORDER BY order_key) FILTER (WHERE replayed)
    FROM stock.place_batch((SELECT jsonb_agg(jsonb_build_object('order_key', key, 'lines', cart('A:1'))) FROM unnest(keys) key))
$$;
CREATE FUNCTION keys(first int, last int, step int) RETURNS text[] LANGUAGE sql AS $$
    SELECT array_agg(lpad(n::text, 200, '0') ORDER BY n) FROM generate_series(first, last, step) n
$$;

-- With keys this long the index has three levels, and each batch splits the pages that it searches.
SELECT is(replays(keys(n, 6000, 6)), NULL, 'new keys between old ones are new') FROM unnest('{6, 3, 1}'::int[]) n;
SELECT is(replays(keys(2000, 2999, 1)), ARRAY(SELECT key FROM unnest(keys(2000, 2999, 1)) key WHERE key::int % 6 IN (0, 1, 3)),
          'a batch of neighbours replays just the old ones');
SELECT is(replays(keys(3, 6000, 600)), keys(3, 6000, 600), 'so does one of keys that lie far apart');
SELECT is(count(*), 3000::bigint, 'every key is found by itself too')
FROM unnest(keys(3, 6000, 3) || keys(1, 6000, 6)) key, stock.place_order(key, 'A') WHERE replayed;
SELECT is(outcome, 'unknown_sku', 'but not in another shop') FROM stock.place_order((keys(3, 3, 1))[1], 'A', shop => 'other');

-- A text of 127 bytes no longer has a short header, and a row of several long ones is made another way.
CREATE TABLE sized AS SELECT repeat('k', n) AS key, repeat('b', m) AS buyer, repeat('p', n) AS ref
FROM generate_series(90, 130) n, LATERAL (VALUES (220 - n)) v (m);
SELECT is(count(*), 41::bigint, 'orders with names of many lengths are paid')
FROM sized, stock.place_order(key, 'A', 1, buyer) o, stock.confirm_payment(o.order_key, ref) p WHERE p.ok;
SELECT bag_eq('SELECT order_key, buyer, payment_ref FROM stock.orders WHERE buyer IS NOT NULL', 'TABLE sized', 'and keep them');

CREATE FUNCTION planned(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (VERBOSE, FORMAT JSON) SELECT * FROM stock.' || call INTO plan;
    RETURN plan #>> '{0, Plan, Function Call}';
END $$;
SELECT is(planned($$place_order('k', 'A')$$), $$stock.place_order('k'::text, 'A'::text, '1'::bigint)$$,
          'the planner leaves out defaults');
SELECT alike(planned($$place_order('k', 'A', shop => 'other')$$), $$%NULL::jsonb, 'other'::text)$$, 'but no other shop');

-- A lateral call is simplified twice.
SELECT throws_ok(format($$SELECT * FROM unnest('{k}'::text[]) k, stock.%s$$, call), '22004', NULL, call || ' keeps its NULL')
FROM unnest(ARRAY[$$place_order(k, 'A', NULL)$$, 'place_order(k, NULL, NULL)', 'place_cart(k, NULL)',
                  'confirm_payment(k, NULL)']) call;

\ir lib/end.psql
