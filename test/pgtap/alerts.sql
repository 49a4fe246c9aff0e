-- The events low_stock, out_of_stock and back_in_stock.
\ir lib/begin.psql
\ir lib/backorders.psql
BEGIN;

CALL given($$subscribe('ears', '{low_stock, out_of_stock, back_in_stock}')$$);

-- Makes the calls, settles, and compares the alerts as "kind sku location available".
CREATE FUNCTION alerts(calls text[], VARIADIC want text[] DEFAULT '{}') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    call text;
BEGIN
    FOREACH call IN ARRAY calls LOOP
        EXECUTE 'SELECT * FROM stock.' || call;
    END LOOP;
    PERFORM stock.settle();
    RETURN is(rows_of($q$SELECT kind, sku, detail ->> 'location' AS location, detail -> 'available' AS available
                         FROM stock.take_events('ears') ORDER BY sku, 3, id$q$),
              want, one_line(format('%s alerts %s', array_to_string(calls, ', '), want)));
END $$;
CREATE FUNCTION alerts(call text, VARIADIC want text[] DEFAULT '{}') RETURNS text LANGUAGE sql AS $$
    SELECT alerts(ARRAY[call], VARIADIC want)
$$;

-- An alert neither repeats nor stays disarmed: the level goes 3, 2, 2, 1, 9, 2.
CALL given_item('A', 3, 'low_stock => 2');
SELECT alerts($$place_order('a', 'A')$$, 'low_stock A default 2');
SELECT alerts($$set_on_hand('A', 3)$$);
SELECT alerts($$decrement('A')$$);
SELECT alerts($$increment('A', 8)$$);
SELECT alerts($$set_available('A', 2)$$, 'low_stock A default 2');

CALL given($$decrement('A', 2)$$);
SELECT is_empty($$SELECT FROM stock.take_events('ears')$$, 'the call itself writes no alert');
SELECT settles(1);
SELECT settles(0);
SELECT shows($$SELECT kind, order_key, sku, detail FROM stock.take_events('ears')$$,
             'out_of_stock NULL A {"location": "default", "available": 0}');

-- From each state to each, with low_stock 2 and with 0.
CREATE FUNCTION crossing(low int, before int, after int, kind text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    item text := concat_ws('-', low, before, after);
BEGIN
    CALL given_item(item, before, 'low_stock => ' || low);
    RETURN alerts(format('set_on_hand(%L, %s)', item, after),
                  VARIADIC array_remove(ARRAY[kind || format(' %s default %s', item, after)], NULL));
END $$;
SELECT crossing(low, before, after, kind) FROM (VALUES
    (2, 9, 3, NULL), (2, 3, 2, 'low_stock'), (2, 3, 1, 'low_stock'), (2, 3, 0, 'out_of_stock'),
    (2, 2, 3, NULL), (2, 2, 1, NULL), (2, 1, 2, NULL), (2, 1, 0, 'out_of_stock'),
    (2, 0, 3, 'back_in_stock'), (2, 0, 1, 'back_in_stock'), (2, 0, 0, NULL),
    (0, 2, 1, NULL), (0, 1, 0, 'out_of_stock'), (0, 0, 1, 'back_in_stock')) AS cases (low, before, after, kind);

-- Whichever call causes it.
CALL given($$set_location('north')$$);
CALL given_item('W', 2, 'low_stock => 1');
\set out 'out_of_stock W default 0'
\set back 'back_in_stock W default 2'
SELECT alerts($$place_cart('w1', cart('W:2'))$$, :'out');
SELECT alerts($$cancel_order('w1')$$, :'back');
SELECT alerts($$place_batch(jsonb_build_array(jsonb_build_object('order_key', 'w2', 'lines', cart('W:2'))))$$, :'out');
CALL make_overdue('w2');
SELECT alerts('expire_orders()', :'back');
SELECT alerts($$place_order('w3', 'W')$$, 'low_stock W default 1');
SELECT alerts($$amend_order('w3', cart('W:2'))$$, :'out');
SELECT alerts($$amend_order('w3', cart('W:1'))$$, 'back_in_stock W default 1');
SELECT alerts($$confirm_payment('w3', 'p')$$);
SELECT alerts($$decrement_cas('W')$$, :'out');
SELECT alerts($$cancel_lines('w3')$$, 'back_in_stock W default 1');
SELECT alerts($$set_on_hand_batch(cart('W:0'))$$, :'out');
SELECT alerts($$set_on_hand_batch(cart('W:2'))$$, :'back');
SELECT alerts($$send_transfer('t', cart('W:2'), 'default', 'north')$$, :'out');
SELECT alerts($$receive_inbound('t', location => 'default')$$, :'back');
SELECT alerts($$set_policy('W', safety_stock => 2)$$, :'out');
SELECT alerts($$set_policy('W', unset => '{safety_stock}')$$, :'back');
SELECT alerts(ARRAY[$$place_order('w4', 'W', 2)$$, $$confirm_payment('w4', 'p')$$, $$ship('w4')$$], :'out');
SELECT alerts($$return_lines('w4', true)$$, :'back');
SELECT alerts(ARRAY[$$archive_item('W')$$, $$lock_item('W')$$, $$repair('W')$$]);

-- Only where the level has got to counts, and only what has not been rolled back.
CALL given_item('U', 5, 'low_stock => 2');
SELECT alerts(ARRAY[$$decrement('U', 3)$$, $$decrement('U')$$], 'low_stock U default 1');
SELECT is(would_be($$decrement('U')$$), 'ok', 'the last unit is taken and put back');
SELECT settles(0);
CALL given($$decrement('U')$$);
SELECT is(error_of('SELECT stock.settle()'), 'no error', 'an alert is rolled back');
SELECT alerts('{}'::text[], 'out_of_stock U default 0');

-- Setting the rule reports nothing by itself, but loses nothing that happened under the old one.
CALL given($$create_item('R', 5)$$);
SELECT alerts($$decrement('R', 5)$$);
SELECT alerts($$set_policy('R', low_stock => 2)$$);
SELECT alerts($$increment('R', 5)$$, 'back_in_stock R default 5');
SELECT alerts($$set_policy('R', low_stock => 9)$$);
SELECT alerts($$decrement('R')$$);
SELECT alerts($$set_policy('R', low_stock => 3)$$);
SELECT alerts(ARRAY[$$decrement('R')$$, $$set_policy('R', low_stock => 1)$$], 'low_stock R default 3');
SELECT alerts($$set_policy('R', safety_stock => 3, low_stock => 2)$$);
SELECT alerts(ARRAY[$$increment('R', 1)$$, $$set_policy('R', unset => '{low_stock}')$$], 'back_in_stock R default 1');
SELECT alerts($$decrement('R')$$);

-- The level is what is available: neither an allowance nor units that go to a shortfall or a queue.
CALL given_item('B', 1, 'low_stock => 0, backorder_limit => 9');
SELECT alerts($$place_order('b', 'B', 4)$$, 'out_of_stock B default 0');
SELECT alerts($$set_on_hand('B', 0)$$);
SELECT alerts($$increment('B', 3)$$);
CALL given($$increment('B', 2)$$);
SELECT settles(2);
SELECT alerts('{}'::text[], 'back_in_stock B default 1');

-- A backorder that is given up can leave units that had arrived for it.
SELECT alerts($$place_order('b2', 'B', 1)$$, 'out_of_stock B default 0');
SELECT alerts(ARRAY[$$place_order('b3', 'B', 2)$$, $$increment('B', 2)$$, $$cancel_order('b3')$$], 'back_in_stock B default 2');

-- An item that is spread over many buckets, sold and given back unit by unit.
CALL given_item('HOT', 200, 'low_stock => 37, safety_stock => 10');
CALL given($$set_sale('hot', '{HOT}', exclusive => false)$$);
CREATE FUNCTION steps_that_alert(call text) RETURNS SETOF int LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN 1 .. 190 LOOP
        CALL given(format(call, n));
        IF stock.settle() > 0 THEN
            RETURN NEXT n;
        END IF;
    END LOOP;
END $$;
SELECT shows($q$SELECT steps_that_alert($$place_order('hot %s', 'HOT')$$)$q$, '153', '190');
SELECT shows($q$SELECT steps_that_alert($$cancel_order('hot %s')$$)$q$, '1');
SELECT shows($q$SELECT steps_that_alert($$decrement('HOT', 1, 'till %s')$$)$q$, '153', '190');
SELECT alerts('{}'::text[], 'low_stock HOT default 37', 'out_of_stock HOT default 0', 'back_in_stock HOT default 1',
              'low_stock HOT default 37', 'out_of_stock HOT default 0');

-- Each location is watched by itself.
CALL given($$set_location('a', 1)$$, $$set_location('b', 2)$$, $$set_location('c', 3)$$);
CALL given_stock('X@a:3 X@b:3 X@c:3');
CALL given($$set_policy('X', low_stock => 1, location => 'a')$$, $$set_policy('X', low_stock => 2, location => 'b')$$);
SELECT alerts($$place_order('x', 'X', 4)$$, 'out_of_stock X a 0', 'low_stock X b 2');
SELECT alerts($$move_order('x', 'c', cart('X:3'))$$, 'back_in_stock X a 2');
SELECT alerts($$set_location('a', sellable => false)$$, 'out_of_stock X a 0');
SELECT alerts($$increment('X', 5, location => 'a')$$);
SELECT alerts($$set_location('a', sellable => true)$$, 'back_in_stock X a 7');
SELECT alerts($$set_location('a', 9)$$);

-- An alert counts as done with no subscriber, is not kept for a later one, and stays in its shop.
CALL given($$create_item('A', 1, 'other')$$, $$set_policy('A', low_stock => 0, shop => 'other')$$, $$decrement('A', shop => 'other')$$);
SELECT settles(1);
CALL given($$subscribe('ears', shop => 'other')$$, $$subscribe('deaf', '{placed}', 'other')$$);
SELECT alerts($$increment('A', 4, shop => 'other')$$);
SELECT shows($$SELECT subscriber, kind FROM unnest('{ears, deaf}'::text[]) AS subscriber, stock.take_events(subscriber, 9, 'other')$$,
             'ears back_in_stock');

COMMIT;
\ir lib/end.psql
