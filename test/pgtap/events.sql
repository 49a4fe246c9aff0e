-- Subscribers and their events.
\ir lib/begin.psql

CALL given($$create_item('A', 100)$$, $$create_item('B', 1000)$$, $$place_order('before', 'A')$$,
           $$set_sale('drop', '{A}', max_per_address => 1, exclusive => false)$$);
SELECT is_empty($$SELECT * FROM stock.take_events('all')$$, 'an unknown subscriber has no events');
SELECT accepts($$subscribe('all')$$);
SELECT replays($$subscribe('all')$$);
SELECT accepts($$subscribe('money', '{paid, late_payment}')$$);
SELECT is_empty($$SELECT * FROM stock.take_events('all')$$, 'nor has a new one');

CREATE TABLE seen (kind text, order_key text, sku text, detail jsonb);

-- Makes a call and compares the events it caused, as "kind order_key" or "kind sku".
CREATE FUNCTION causes(call text, VARIADIC want text[] DEFAULT '{}') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    have text[];
BEGIN
    EXECUTE 'SELECT * FROM stock.' || call;
    WITH taken AS (INSERT INTO seen SELECT kind, order_key, sku, detail FROM stock.take_events('all') RETURNING *)
    SELECT coalesce(array_agg(concat_ws(' ', kind, order_key, sku) ORDER BY kind, order_key), '{}') INTO have FROM taken;
    RETURN is(have, want, one_line(format('%s causes %s', call, want)));
END $$;

-- A replay of the same call causes nothing more.
CREATE FUNCTION causes_once(call text, VARIADIC want text[]) RETURNS SETOF text LANGUAGE sql AS $$
    VALUES (causes(call, VARIADIC want)), (causes(call))
$$;

SELECT causes_once($$place_cart('o', cart('A:3 B:1'))$$, 'placed o');
SELECT causes_once($$amend_order('o', cart('A:4 B:1'))$$, 'amended o');
SELECT causes($$extend_order('o', '1 h')$$);
SELECT causes_once($$begin_payment('o', 'p1')$$, 'paying o');
SELECT causes_once($$fail_payment('o', 'p1')$$, 'payment_failed o');
SELECT causes_once($$confirm_payment('o', 'p2')$$, 'paid o');
SELECT causes_once($$confirm_payment('o', 'p3')$$, 'duplicate_payment o');
SELECT causes_once($$ship('o', cart('A:1 B:1'), 'k')$$, 'shipped o');
SELECT causes_once($$cancel_lines('o')$$, 'lines_cancelled o');
SELECT causes_once($$return_lines('o', false)$$, 'returned o');
SELECT causes_once($$cancel_order('before', 'changed "my" mind')$$, 'cancelled before');
SELECT causes_once($$confirm_payment('before', 'p')$$, 'late_payment before');
SELECT causes(call) FROM unnest(ARRAY[$$place_order('no', 'A', 999)$$, $$cancel_order('o')$$, $$decrement('A')$$,
                                      $$increment('A', 1)$$, $$create_item('A', 1, 'other')$$,
                                      $$place_order('abroad', 'A', shop => 'other')$$]) AS call;

SELECT causes($$place_batch((SELECT jsonb_agg(jsonb_build_object('order_key', key, 'lines', cart('A:1')))
                             FROM unnest('{e1, e2, e3, e1}'::text[]) AS key))$$, 'placed e1', 'placed e2', 'placed e3');
CALL make_overdue('e1');
SELECT causes('expire_orders()', 'cancelled e1');
CALL make_overdue('e2');
SELECT causes_once($$begin_payment('e2')$$, 'cancelled e2');
SELECT causes($$begin_payment('e3')$$, 'paying e3');
CALL make_overdue('e3');
SELECT causes_once($$fail_payment('e3')$$, 'cancelled e3', 'payment_failed e3');

SELECT causes(format($$place_order(%L, 'A', sale_key => 'drop', context => '{"address": "x"}')$$, key), VARIADIC want)
FROM (VALUES ('r1', ARRAY['placed r1']), ('r2', '{in_review r2, placed r2}'), ('r3', '{in_review r3, placed r3}')) AS v (key, want);
SELECT causes_once($$review_order('r2', false)$$, 'cancelled r2');
SELECT causes($$confirm_payment('r3', 'p')$$, 'paid r3');
SELECT causes_once($$review_order('r3', false)$$, 'lines_cancelled r3');
SELECT causes_once($$set_on_hand('A', 0)$$, 'shortfall A');

SELECT shows($$SELECT order_key, detail ->> 'reason' FROM seen WHERE kind = 'cancelled' ORDER BY 1$$,
             'before changed "my" mind', 'e1 expired', 'e2 expired', 'e3 expired', 'r2 rejected');
SELECT is(count(DISTINCT kind), 13::bigint, 'every kind but those of settle() has been seen') FROM seen;
SELECT accepts(format('subscribe(%L, %L)', 'every kind', array_agg(DISTINCT kind))) FROM seen;

-- Each subscriber has its own copy, of the kinds that it asked for.
SELECT shows('SELECT subscriber, backlog FROM stock.subscribers ORDER BY 1', 'all 0', 'every kind 0', 'money 3');
SELECT shows($$SELECT kind, order_key, at BETWEEN now() - interval '1 h' AND now() FROM stock.take_events('money') ORDER BY id$$,
             'paid o true', 'late_payment before true', 'paid r3 true');
SELECT accepts($$subscribe('money', '{placed}')$$);
SELECT shows($$SELECT count(*) FROM generate_series(1, 250) AS n, stock.place_order('n' || n, 'B') WHERE ok$$, '250');

-- Taking is part of the taker's transaction, as writing is of the writer's.
BEGIN;
CALL given($$place_order('undone', 'B')$$);
SELECT count(*) AS taken FROM stock.take_events('money', 1000) \gset
ROLLBACK;
SELECT is(:taken, 251, 'a transaction can take its own events');
CREATE TABLE delivered AS SELECT 1 AS round, * FROM stock.take_events('money');
INSERT INTO delivered SELECT 2, * FROM stock.take_events('money', NULL);
INSERT INTO delivered SELECT 3, * FROM stock.take_events('money', 7);
INSERT INTO delivered SELECT 4, * FROM stock.take_events('money', 1000);
SELECT shows('SELECT count(*) FROM delivered GROUP BY round ORDER BY round', '100', '100', '7', '43');
SELECT shows('SELECT count(DISTINCT id), count(DISTINCT order_key) FROM delivered', '250 250');

-- Unsubscribing drops the backlog.
SELECT accepts($$unsubscribe('all')$$);
SELECT replays($$unsubscribe('all')$$);
CALL given($$subscribe('all')$$);
SELECT shows('SELECT subscriber, backlog FROM stock.subscribers ORDER BY 1', 'all 0', 'every kind 250', 'money 0');
SELECT is(count(*), 250::bigint, 'and leaves no row behind') FROM stock.event;

\ir lib/end.psql
