-- A payment that is seen after its order ran out of time.
\ir lib/begin.psql
\ir lib/backorders.psql
\ir lib/payments.psql

CREATE FUNCTION revive(key text) RETURNS text LANGUAGE sql AS $$ SELECT format('confirm_payment(%L, ''p'', revive => true)', key) $$;

CALL given($$subscribe('s')$$, $$create_item('A', 10)$$, $$create_item('B', 10)$$, $$place_cart('bank', cart('A:2 B:1'), 'ann')$$);
CALL given_expired('bank');
SELECT accepts(revive('bank'), '{"status": "paid", "expires_at": null}');
SELECT is_empty('TABLE stock.refunds_due', 'nothing is to be refunded');
SELECT level_is('A', 8, allocated => 2);
SELECT level_is('B', 9, allocated => 1);
SELECT shows($$SELECT payment_ref, paid_at > created_at, cancelled_at, cancel_reason FROM stock.orders WHERE order_key = 'bank'$$,
             'p true NULL NULL');
SELECT movements_of('bank', 'reserve A -2 2 0', 'reserve B -1 1 0', 'release A 2 -2 0', 'release B 1 -1 0',
                    'revive A -2 0 2', 'revive B -1 0 1');
SELECT heard('bank', 'placed', 'cancelled', 'paid p');
SELECT replays(call, '{"status": "paid"}')
FROM unnest(ARRAY[revive('bank'), $$confirm_payment('bank', 'p')$$, $$place_cart('bank', cart('A:2 B:1'), 'ann')$$]) AS call;
SELECT records($$confirm_payment('bank', 'q', revive => true)$$, 'duplicate_payment');
SELECT shows($$SELECT sku, quantity FROM stock.pick_list WHERE order_key = 'bank' ORDER BY 1$$, 'A 2', 'B 1');
SELECT accepts($$ship('bank')$$);
SELECT accepts($$resolve_payment('bank', 'q')$$);

-- All lines or none.  The payment waits on refunds_due, and leaves it when a later try succeeds.
CALL given($$place_cart('short', cart('A:2 B:9'))$$, $$begin_payment('short', 'p', '1 h')$$);
CALL given_expired('short');
CALL given($$place_order('other', 'B')$$);
SELECT records(revive('short'), 'late_payment', '{"status": "cancelled", "replayed": false}');
SELECT refuses(revive('short'), 'late_payment', '{"replayed": true}');
SELECT level_is('A', 8);
SELECT records($$confirm_payment('short', 'q')$$, 'late_payment');
CALL given($$cancel_order('other')$$);
SELECT refuses($$confirm_payment('short', 'p', revive => NULL)$$, 'late_payment', '{"replayed": true}');
SELECT accepts(revive('short'), '{"status": "paid"}');
SELECT is(fates('short'), 'p paid, q late', 'other references keep their states');
SELECT shows('SELECT order_key, payment_ref FROM stock.refunds_due', 'short q');
SELECT refuses($$resolve_payment('short', 'p')$$, 'nothing_due');
SELECT refuses($$confirm_payment('short', 'q', revive => true)$$, 'late_payment', '{"replayed": true}');

-- An order for 2 of a new item's 10 units, the steps, and then the try.  Returns its outcome and the allocated units.
CREATE FUNCTION revived_after(steps text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    key text := md5(steps::text);
    step text;
    outcome text;
BEGIN
    CALL given(format('create_item(%L, 10)', key), format('place_order(%1$L, %1$L, 2)', key));
    FOREACH step IN ARRAY steps LOOP
        CASE step
            WHEN 'overdue' THEN CALL make_overdue(key);
            WHEN 'expire' THEN CALL given_expired(key);
            ELSE PERFORM answer(format(step, key));
        END CASE;
    END LOOP;
    outcome := answer(revive(key)) ->> 'outcome';
    RETURN outcome || ' ' || (SELECT allocated FROM stock.levels WHERE sku = key);
END $$;

SELECT is(revived_after(steps), want, one_line(format('%s, revive: %s', steps, want))) FROM (VALUES
    (ARRAY['overdue', 'begin_payment(%L)'], 'ok 2'),
    (ARRAY['begin_payment(%L)', 'overdue', 'fail_payment(%L)'], 'ok 2'),
    (ARRAY[$$begin_payment(%L, 'q', '1 h')$$, 'expire'], 'ok 2'),
    (ARRAY[$$amend_order(%1$L, cart(%1$L || ':5'))$$, 'expire'], 'ok 5'),
    (ARRAY['expire', 'decrement(%L, 8)'], 'ok 2'),
    (ARRAY['expire', 'set_sale(%1$L, ARRAY[%1$L], exclusive => false)'], 'ok 2'),
    (ARRAY[$$cancel_order(%L, 'expired')$$], 'late_payment 0'),
    (ARRAY['overdue', $$cancel_order(%L, 'fraud')$$], 'late_payment 0'),
    (ARRAY['expire', 'decrement(%L, 9)'], 'late_payment 0'),
    (ARRAY['expire', 'set_policy(%L, 9)'], 'late_payment 0'),
    (ARRAY['expire', 'archive_item(%L)'], 'late_payment 0'),
    (ARRAY['expire', 'set_sale(%1$L, ARRAY[%1$L])'], 'late_payment 0'),
    (ARRAY['expire', $$confirm_payment(%L, 'p')$$, $$resolve_payment(%L, 'p')$$], 'late_payment 0'),
    (ARRAY[$$begin_payment(%L, 'p')$$, 'fail_payment(%L)', $$amend_order(%1$L, cart(%1$L || ':5'))$$, 'expire'], 'late_payment 0')
) AS cases (steps, want);

-- It is sourced anew, by its own list and split, and may be backordered.
CALL given($$set_location('a', 1)$$, $$set_location('b', 2)$$, $$set_location('c', 3)$$);
CALL given_stock('X@a:9 X@b:3 X@c:3');
CALL given($$place_order('whole', 'X', 3, locations => '{c, b}', split => false)$$);
CALL given_expired('whole');
CALL given($$place_order('parts', 'X', 3, locations => '{c, b}')$$);
CALL given_expired('parts');
CALL given($$decrement('X', 1, location => 'b')$$, $$decrement('X', 1, location => 'c')$$);
SELECT records(revive('whole'), 'late_payment');
SELECT leaves(revive('parts'), 'X@b:1 X@c:2');
CALL given($$increment('X', 2, location => 'b')$$);
SELECT leaves(revive('whole'), 'X@b:3');
SELECT stands('X', 'a available 9', 'b allocated 4', 'c allocated 2');
SELECT replays($$place_order('whole', 'X', 3, locations => '{c, b}', split => false)$$);

BEGIN;
CALL given_item('P', 1, 'backorder_limit => 3');
CALL given($$place_order('waits', 'P', 3)$$);
CALL given_expired('waits');
CALL given($$place_order('ahead', 'P', 3)$$);
SELECT records(revive('waits'), 'late_payment');
CALL given($$amend_order('ahead', cart('P:1'))$$);
SELECT gets(revive('waits'), 'P:0+3');
SELECT can_sell('P', 0);
SELECT queue_is('P', 'waits:3');
CALL given($$increment('P', 2)$$);
SELECT settles(1);
SELECT stands('P', 'default reserved 1 allocated 2 backordered 1');
COMMIT;

-- A sale's quota and cap count, and its window does not.
CALL given($$create_item('S', 50)$$, $$set_sale('drop', '{S}', 4, per_buyer => 2)$$, $$place_order('first', 'S', 2, 'ann', sale_key => 'drop')$$);
CALL given_expired('first');
CALL given($$place_order('second', 'S', 1, 'ann', sale_key => 'drop')$$);
SELECT records(revive('first'), 'late_payment');
CALL given($$cancel_order('second')$$, $$place_order('bob', 'S', 2, 'bob', sale_key => 'drop')$$,
           $$place_order('cy', 'S', 1, 'cy', sale_key => 'drop')$$);
SELECT refuses(revive('first'), 'late_payment', '{"replayed": true}');
CALL given($$cancel_order('cy')$$, $$end_sale('drop')$$);
SELECT accepts(revive('first'));
SELECT shows($$SELECT sold FROM stock.sales WHERE sale_key = 'drop'$$, '4');
CALL given($$set_sale('drop', quantity => 9, unset => '{ends_at}')$$);
SELECT refuses($$place_order('third', 'S', 1, 'ann', sale_key => 'drop')$$, 'limit_reached');
CALL given($$cancel_lines('first')$$);
SELECT accepts($$place_order('third', 'S', 2, 'ann', sale_key => 'drop')$$);

-- Running out of time is no way around a review.
CALL given($$create_item('R', 9)$$, $$set_sale('one each', '{R}', max_per_address => 1)$$,
           $$place_order('r1', 'R', sale_key => 'one each', context => '{"address": "here"}')$$,
           $$place_order('r2', 'R', sale_key => 'one each', context => '{"address": "here"}')$$,
           $$place_order('r3', 'R', sale_key => 'one each', context => '{"address": "here"}')$$, $$review_order('r3', false)$$);
CALL given_expired('r2');
SELECT accepts(revive('r2'));
SELECT shows('SELECT order_key, address, status FROM stock.reviews', 'r2 here paid');
SELECT refuses($$ship('r2')$$, 'in_review');
SELECT records(revive('r3'), 'late_payment');

SELECT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', 'the books are true');
CALL wait_past(clock_timestamp() + '1 ms');
SELECT cmp_ok(stock.prune('1 ms'), '>', 0::bigint, 'history is pruned');
SELECT shows($$SELECT order_key FROM stock.orders WHERE order_key IN ('bank', 'parts')$$, 'parts');

\ir lib/end.psql
