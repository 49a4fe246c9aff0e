-- Erasing a buyer.
\ir lib/begin.psql
\ir lib/backorders.psql

-- The private tables in which a row has this text.
CREATE FUNCTION kept_in(words text, VARIADIC want text[] DEFAULT '{}') RETURNS text LANGUAGE sql AS $$
    SELECT is(ARRAY(SELECT name::text FROM private_table
                    WHERE rows_of(format('SELECT 1 FROM %s AS t WHERE t::text ILIKE %L', name, '%' || words || '%')) <> '{}' ORDER BY 1),
              want, format('%s is in %s', words, want))
$$;

CALL given($$subscribe('s')$$, $$subscribe('leaver')$$, $$create_item('A', 100)$$, $$create_item('S', 100)$$,
           $$set_sale('drop', '{S}', per_buyer => 9, max_per_address => 1)$$, $$set_sale('plain', '{S}')$$);
SELECT replays($$forget_buyer('Zelda')$$);

-- An address is stored only while a review needs it.
CALL given($$place_order('o1', 'A', 1, 'Zelda', context => '{"address": "1 Elm Road", "ip": "192.0.2.77"}')$$,
           $$place_order('o2', 'S', 1, 'Zelda', NULL, 'plain', '{"address": "1 Elm Road"}')$$,
           $$place_order('o3', 'S', 1, 'Zelda', NULL, 'drop', '{"address": "1 Elm Road"}')$$);
SELECT kept_in('Elm Road');
SELECT kept_in('192.0.2.77');
CALL given($$place_order('o4', 'S', 1, 'Zelda', NULL, 'drop', '{"address": "1 Elm Road"}')$$);
SELECT kept_in('Elm Road', 'stock.order_record');
CALL given($$review_order('o4', true)$$, $$place_order('o5', 'S', 1, 'Zelda', NULL, 'drop', '{"address": "1 Elm Road"}')$$,
           $$review_order('o5', false)$$);
SELECT kept_in('Elm Road');
CALL given($$place_order('o6', 'S', 1, 'Zelda', NULL, 'drop', '{"address": "1 Elm Road"}')$$, $$cancel_order('o6')$$,
           $$place_order('stays', 'S', 1, 'Yann', NULL, 'drop', '{"address": "2 Oak Lane"}')$$, $$block('Zelda')$$, $$block('Yann')$$,
           $$cancel_order('o1')$$, $$cancel_order('o2')$$, $$confirm_payment('o3', 'p')$$, $$ship('o3')$$, $$cancel_order('o4')$$,
           $$end_sale('plain')$$, $$unsubscribe('leaver')$$);
SELECT refuses($$forget_buyer('Zelda')$$, 'open_orders');
CALL given($$end_sale('drop')$$);
SELECT kept_in('Zelda', 'stock.blocked_buyer', 'stock.event', 'stock.order_record', 'stock.tally');
SELECT address_hash AS hash FROM stock.order_record WHERE order_key = 'o3' \gset

CREATE VIEW the_rest AS
SELECT to_jsonb(l) FROM stock.levels AS l UNION ALL SELECT to_jsonb(m) FROM stock.movements AS m
UNION ALL SELECT to_jsonb(o) - 'buyer' FROM stock.orders AS o UNION ALL SELECT to_jsonb(s) FROM stock.sales AS s
UNION ALL SELECT to_jsonb(s) FROM stock.subscribers AS s UNION ALL SELECT to_jsonb(p) FROM stock.payments AS p;
CREATE TABLE before AS TABLE the_rest;
SELECT replays($$forget_buyer('zelda')$$);
SELECT replays($$forget_buyer('Zelda', 'other')$$);
SELECT accepts($$forget_buyer('Zelda')$$);
SELECT replays($$forget_buyer('Zelda')$$);
SELECT kept_in('Zelda');
SELECT kept_in('Elm Road');
SELECT kept_in(:'hash');
SELECT kept_in('Yann', 'stock.blocked_buyer', 'stock.event', 'stock.order_record', 'stock.tally');
SELECT bag_eq('TABLE the_rest', 'TABLE before', 'levels, ledger, orders, payments and the number of events stay');
SELECT shows($$SELECT kind, detail -> 'buyer' = 'null', detail -> 'lines' = cart('A:1') FROM stock.take_events('s', 1000)
               WHERE order_key = 'o1' ORDER BY id$$, 'placed true true', 'cancelled true true');
SELECT is_empty('SELECT * FROM stock.audit()', 'the audit is empty');

-- The orders still take returns and payments, and the name is free.
SELECT accepts($$return_lines('o3', true)$$);
SELECT shows($$SELECT sold FROM stock.sales WHERE sale_key = 'drop'$$, '1');
SELECT records($$confirm_payment('o1', 'p')$$, 'late_payment');
SELECT kept_in('Zelda');
SELECT accepts($$place_order('again', 'A', 1, 'Zelda')$$);

-- Without its buyer, an order cannot be revived under per_buyer.
CALL given($$create_item('T', 9)$$, $$set_sale('capped', '{T}', 5, per_buyer => 2)$$, $$place_order('lapsed', 'T', 2, 'Xia', NULL, 'capped')$$);
CALL make_overdue('lapsed');
SELECT is(stock.expire_orders(), 1::bigint, 'an order in a sale expires');
CALL given($$end_sale('capped')$$, $$forget_buyer('Xia')$$);
SELECT records($$confirm_payment('lapsed', 'p', revive => true)$$, 'late_payment');
SELECT kept_in('Xia');

-- A buyer's order for 2, the steps, and then the try.
CREATE FUNCTION forgotten_after(steps text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    key text := md5(steps::text);
    step text;
BEGIN
    CALL given(format($c$place_order(%1$L, 'A', 2, %1$L)$c$, key));
    FOREACH step IN ARRAY steps LOOP
        PERFORM answer(format(step, key));
    END LOOP;
    RETURN verdict(format('forget_buyer(%L)', key));
END $$;

CALL given_item('LATER', 0, 'backorder_limit => 9');
SELECT is(forgotten_after(steps), want, one_line(format('%s: %s', steps, want)))
FROM (VALUES ($$confirm_payment(%L, 'p')$$)) AS shared (pay), LATERAL (VALUES
    ('{}', 'open_orders'),
    (ARRAY['begin_payment(%L)'], 'open_orders'),
    (ARRAY[pay], 'open_orders'),
    (ARRAY[pay, $$ship(%1$L, cart('A:1'), %1$L)$$], 'open_orders'),
    (ARRAY[$$amend_order(%L, cart('LATER:1'))$$, pay], 'open_orders'),
    (ARRAY['defer_payment(%L)', 'ship(%L)'], 'open_orders'),
    (ARRAY['cancel_order(%L)', pay], 'open_orders'),
    (ARRAY[pay, 'ship(%L)', $$confirm_payment(%L, 'q')$$], 'open_orders'),
    (ARRAY[pay, 'ship(%L)', $$amend_order(%L, cart('A:3'), paid => true)$$], 'open_orders'),
    (ARRAY['cancel_order(%L)', $$place_order(%1$L || 2, 'A', 1, %1$L)$$], 'open_orders'),
    (ARRAY['cancel_order(%L)'], 'ok'),
    (ARRAY[pay, 'ship(%L)'], 'ok'),
    (ARRAY[pay, 'cancel_lines(%L)'], 'ok'),
    (ARRAY['defer_payment(%L)', 'ship(%L)', pay], 'ok'),
    (ARRAY['cancel_order(%L)', pay, $$resolve_payment(%L, 'p')$$], 'ok')) AS cases (steps, want);

-- Another shop's buyer of that name is somebody else.
CALL given($$subscribe('s', shop => 'other')$$, $$create_item('A', 5, 'other')$$, $$place_order('o', 'A', 1, 'Wim', shop => 'other')$$,
           $$block('Wim', shop => 'other')$$, $$block('Wim')$$);
SELECT accepts($$forget_buyer('Wim')$$);
SELECT shows($$SELECT shop FROM stock.blocks WHERE buyer = 'Wim'$$, 'other');
SELECT kept_in('Wim', 'stock.blocked_buyer', 'stock.event', 'stock.order_record');

-- The name goes from an event that has outlived its order.
CALL given($$place_order('pruned', 'A', 1, 'Vera')$$, $$cancel_order('pruned')$$);
CALL wait_past(clock_timestamp() + '1 ms');
SELECT cmp_ok(stock.prune('1 ms'), '>', 0::bigint, 'history is pruned');
SELECT kept_in('Vera', 'stock.event');
SELECT accepts($$forget_buyer('Vera')$$);
SELECT kept_in('Vera');

\ir lib/end.psql
