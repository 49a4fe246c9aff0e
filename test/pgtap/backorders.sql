-- Taking backorders within the allowance, and filling them in turn.
\ir lib/begin.psql
\ir lib/backorders.psql
BEGIN;

-- A limit of 0 means none.
CALL given_item('L', 2, 'backorder_limit => 1');
SELECT can_sell('L', 3);
CALL given($$set_policy('L', backorder_limit => 0)$$);
SELECT can_sell('L', 2);
CALL given($$set_policy('L', backorder_limit => 1)$$, $$set_policy('L', unset => '{backorder_limit}')$$);
SELECT can_sell('L', 2);

-- Stock goes first.  A backordered unit is in no other figure, and makes neither a movement nor a version.
CALL given_item('A', 3, 'backorder_limit => 5');
SELECT accepts($$place_order('a1', 'A', 1)$$, '{"detail": null}');
SELECT refuses($$place_order('a2', 'A', 8)$$, 'insufficient', short('A 8/2'));
\set receipt '{"status": "pending", "detail.sources": [{"sku": "A", "location": "default", "quantity": 2, "backordered": 1}]}'
SELECT accepts($$place_order('a2', 'A', 3)$$, :'receipt');
SELECT replays($$place_order('a2', 'A', 3)$$, :'receipt');
SELECT refuses($$place_order('a2', 'A', 2)$$, 'key_conflict');
SELECT version_of('A') AS version \gset
SELECT accepts($$place_order('a3', 'A', 2)$$, '{"detail.sources": [{"sku": "A", "location": "default", "quantity": 0, "backordered": 2}]}');
CALL given($$place_order('a4', 'A', 2)$$, $$cancel_order('a4')$$);
SELECT is(version_of('A'), :version::bigint, 'backordering and giving up move no version');
SELECT movements_of('a2', 'reserve A -2 2 0');
SELECT movements_of(key) FROM unnest('{a3, a4}'::text[]) AS key;
SELECT stands('A', 'default reserved 3 backordered 3');
SELECT shows($$SELECT order_key, quantity, to_ship, backordered FROM stock.order_lines ORDER BY 1$$,
             'a1 1 0 0', 'a2 3 0 1', 'a3 2 0 2', 'a4 2 0 0');
SELECT shows($$SELECT order_key, sku, location, quantity, since BETWEEN now() AND clock_timestamp(), due_at
               FROM stock.backorders ORDER BY since$$, 'a2 A default 1 true NULL', 'a3 A default 2 true NULL');
SELECT can_sell('A', 2);
SELECT refuses(call, 'insufficient', short('A 1/0')) FROM unnest(ARRAY[$$decrement('A')$$, $$decrement_cas('A')$$]) AS call;
SELECT settles(0);

-- Units that arrive are withheld for the queue until it is settled, and free their allowance at once.
CALL given($$set_location('north')$$, $$subscribe('ears', '{backorder_filled}')$$, $$confirm_payment('a3', 'p')$$);
SELECT accepts($$increment('A', 2)$$, '{"available": 0}');
SELECT stands('A', 'default reserved 3 withheld 2 backordered 3');
SELECT is(stock.available('A'), 0::bigint, 'available() leaves them out');
SELECT can_sell('A', 4);
SELECT refuses(call, 'insufficient', short('A 1/0'))
FROM unnest(ARRAY[$$decrement('A')$$, $$decrement_cas('A')$$, $$send_transfer('t', cart('A:1'), 'default', 'north')$$]) AS call;
SELECT refuses($$set_available('A', 1)$$, 'backordered');
SELECT answers($$set_available('A', 0)$$, '{"ok": true, "available": 0}');
SELECT gets($$place_order('a5', 'A', 1, 'eve')$$, 'A:0+1');
SELECT version_of('A') AS version \gset
SELECT settles(2);
SELECT settles(0);
SELECT is(version_of('A'), :version::bigint + 2, 'a fill moves the version once for each order');
SELECT stands('A', 'default reserved 4 allocated 1 backordered 2');
SELECT queue_is('A', 'a3:1 a5:1');
SELECT movements_of('a2', 'reserve A -2 2 0', 'fill A -1 1 0');
SELECT movements_of('a3', 'fill A -1 0 1');
SELECT shows($$SELECT kind, order_key, detail -> 'lines' FROM stock.take_events('ears') ORDER BY id$$,
             'backorder_filled a2 [{"sku": "A", "quantity": 1}]', 'backorder_filled a3 [{"sku": "A", "quantity": 1}]');
SELECT replays($$place_order('a2', 'A', 3)$$);

-- Only what the queue leaves is available.
SELECT accepts($$increment('A', 5)$$, '{"available": 3}');
SELECT stands('A', 'default available 3 reserved 4 allocated 1 withheld 2 backordered 2');
SELECT gets($$place_order('a6', 'A', 4)$$, 'A:3+1');
SELECT settles(2);
SELECT queue_is('A', 'a6:1');
SELECT is(detail, '{"buyer": "eve", "location": "default", "lines": [{"sku": "A", "quantity": 1}]}', 'the event in full')
FROM stock.take_events('ears') WHERE order_key = 'a5';
SELECT movements_of('a3', 'fill A -1 0 1', 'fill A -1 0 1');
CALL given($$unsubscribe('ears')$$);

-- Every way in which two units can come in or back goes to the queue.  In a call, $ is the SKU.
CREATE FUNCTION fills(call text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    item text := md5(call);
BEGIN
    CALL given_item(item, 8, 'safety_stock => 2, backorder_limit => 9');
    CALL given_paid(item || ' shipped', item || ':2');
    CALL given_paid(item || ' paid', item || ':2');
    CALL given(VARIADIC replace($c${"ship('$ shipped')", "place_order('$ pending', '$', 2)", "place_order('$ 1st', '$')",
                                    "place_order('$ 2nd', '$', 2)", "expect_inbound('$', cart('$:2'))"}$c$, '$', item)::text[]);
    IF call = 'expire_orders()' THEN
        CALL make_overdue(item || ' pending');
    END IF;
    EXECUTE 'SELECT * FROM stock.' || replace(call, '$', item);
    CALL given(format($c$place_order('%1$s 3rd', %1$L)$c$, item));
    RETURN NEXT is(stock.settle(), 2::bigint, call || ' fills two orders');
    RETURN NEXT is(ARRAY(SELECT replace(units_of(item || n), item, '') FROM unnest('{" 1st", " 2nd", " 3rd"}'::text[]) AS n),
                   '{:1+0, :1+1, :0+1}', call || ' fills them in turn');
END $$;
SELECT fills(call) FROM unnest(ARRAY[
    $c$increment('$', 2)$c$, $c$set_on_hand('$', 8)$c$, $c$set_on_hand_batch(cart('$:8'))$c$, $c$receive_inbound('$')$c$,
    $c$cancel_order('$ pending')$c$, 'expire_orders()', $c$amend_order('$ pending', cart('L:1'))$c$, $c$cancel_lines('$ paid')$c$,
    $c$return_lines('$ shipped', true)$c$, $c$set_policy('$', 0)$c$]) AS call;

-- First the shortfall, then safety stock, then the queue.
CALL given_item('T', 4, 'safety_stock => 2, backorder_limit => 9');
CALL given($$place_order('t1', 'T', 2)$$, $$set_on_hand('T', 1)$$, $$place_order('t2', 'T', 2)$$);
SELECT stands('T', 'default reserved 2 shortfall 1 backordered 2');
SELECT refuses($$set_available('T', 1)$$, 'in_shortfall');
CALL given($$increment('T', 3)$$);
SELECT settles(0);
SELECT stands('T', 'default reserved 2 withheld 2 backordered 2');
SELECT accepts($$increment('T', 3)$$, '{"available": 1}');

-- Until they are handed out, neither the till nor a larger buffer takes the queue's units.
SELECT refuses($$decrement('T', 4)$$, 'insufficient', short('T 4/3'));
SELECT accepts($$decrement('T', 2)$$, '{"available": 0}');
SELECT accepts($$set_policy('T', 5)$$);
SELECT stands('T', 'default reserved 2 withheld 3 backordered 2');
SELECT settles(1);
SELECT stands('T', 'default reserved 4 withheld 1');

-- A count does, ahead of safety stock.
CALL given_item('C', 2, 'safety_stock => 2, backorder_limit => 3');
CALL given($$place_order('c', 'C', 3)$$, $$increment('C', 3)$$, $$set_on_hand('C', 3)$$);
SELECT can_sell('C', 1);
SELECT settles(1);
SELECT stands('C', 'default reserved 1 withheld 2 backordered 2');

-- An import holds no more than it asks for, however much safety stock there is.
CALL given_item('IMPORTED', 100, 'safety_stock => 98, backorder_limit => 5');
CALL given(format('import_orders(%L)', '[{"order_key": "old", "status": "pending", "lines": [{"sku": "IMPORTED", "quantity": 3}]}]'));
SELECT has_units('old', 'IMPORTED:3+0');
SELECT stands('IMPORTED', 'default reserved 3 withheld 97');

-- A count does not stop pre-orders.
CALL given($$create_item('P')$$, $$expect_inbound('p', cart('P:100'))$$);
SELECT can_sell('P', 0);
CALL given($$set_policy('P', sell_incoming => true)$$, $$place_order('p1', 'P', 30)$$, $$set_on_hand('P', 0)$$);
SELECT stands('P', 'default backordered 30 incoming 100');
SELECT can_sell('P', 70);

-- The allowance follows the inbounds and the limit.
CALL given($$set_policy('P', backorder_limit => 5)$$, $$expect_inbound('p more', cart('P:10'))$$);
SELECT can_sell('P', 85);
CALL given($$receive_inbound('p', cart('P:20'), 'p first')$$);
SELECT can_sell('P', 85);
SELECT settles(1);
SELECT can_sell('P', 85);
CALL given($$receive_inbound('p', cart('P:20'), 'p second')$$, $$close_inbound('p more')$$);
SELECT can_sell('P', 75);
SELECT settles(1);
SELECT stands('P', 'default available 10 reserved 30 incoming 60');
CALL given($$receive_inbound('p', cart('P:10'), 'p astray', 'north')$$);
SELECT can_sell('P', 65);
CALL given($$send_transfer('p back', cart('P:4'), 'north', 'default')$$);
SELECT can_sell('P', 69);
CALL given($$set_policy('P', sell_incoming => false, location => 'default')$$);
SELECT can_sell('P', 15);

-- Incoming units that the buffer or a shortfall will take are not sold.
CALL given_item('B', 0, 'safety_stock => 5, sell_incoming => true');
CALL given($$expect_inbound('b', cart('B:100'))$$);
SELECT can_sell('B', 95);
CALL given($$increment('B', 8)$$, $$place_order('b1', 'B', 3)$$);
SELECT can_sell('B', 100);
CALL given($$decrement('B', 2)$$);
SELECT can_sell('B', 98);
CALL given($$set_on_hand('B', 1)$$);
SELECT can_sell('B', 93);
CALL given($$cancel_order('b1')$$);
SELECT can_sell('B', 96);
CALL given($$set_policy('B', 500, backorder_limit => 2)$$);
SELECT can_sell('B', 2);
CALL given($$set_policy('B', 5, backorder_limit => 0)$$, $$place_order('b2', 'B', 96)$$, $$receive_inbound('b')$$);
SELECT settles(1);
SELECT stands('B', 'default reserved 96 withheld 5');

-- Below zero, the allowance takes no order, and backorders stand.  What is given up pays it back first.
CALL given_item('O', 0, 'backorder_limit => 6');
CALL given($$place_order('o1', 'O', 2)$$, $$place_order('o2', 'O', 2)$$, $$place_order('o3', 'O', 2)$$,
           $$set_policy('O', backorder_limit => 3)$$, $$cancel_order('o1')$$);
SELECT queue_is('O', 'o2:2 o3:2');
SELECT can_sell('O', 0);
CALL given($$cancel_order('o2')$$);
SELECT can_sell('O', 1);

-- They are filled after the rule is gone, and after the item is archived.
CALL given($$set_policy('O', unset => '{backorder_limit}')$$, $$increment('O', 1)$$);
SELECT can_sell('O', 0);
SELECT settles(1);
CALL given($$set_policy('O', backorder_limit => 9)$$, $$archive_item('O')$$, $$increment('O', 3)$$);
SELECT refuses($$place_order('o4', 'O', 5)$$, 'archived');
SELECT settles(1);
SELECT stands('O', 'default available 2 reserved 2');

-- A cart gets all its lines or none, and a refusal lists those that cannot be served.
CALL given_item('K1', 1, 'backorder_limit => 2');
CALL given_item('K2', 0, 'backorder_limit => 2');
CALL given($$create_item('K3', 1)$$);
SELECT refuses($$place_cart('k', cart('K1:3 K2:3 K3:2'))$$, 'insufficient', short('K2 3/0 K3 2/1'));
SELECT accepts($$place_cart('k', cart('K3:1 K2:2 K1:3'))$$, '{"detail.sources": [
    {"sku": "K1", "location": "default", "quantity": 1, "backordered": 2},
    {"sku": "K2", "location": "default", "quantity": 0, "backordered": 2},
    {"sku": "K3", "location": "default", "quantity": 1, "backordered": 0}]}');
CALL given($$increment('K1', 2)$$, $$increment('K2', 1)$$);
SELECT settles(2);
SELECT has_units('k', 'K1:3+0 K2:1+1 K3:1+0');

-- An order that has queued twice is filled once, with the units of both.
CALL given_item('TWICE', 0, 'backorder_limit => 3');
CALL given($$place_order('twice', 'TWICE', 1)$$, $$amend_order('twice', cart('TWICE:3'))$$, $$increment('TWICE', 3)$$);
SELECT settles(1);
SELECT movements_of('twice', 'fill TWICE -3 3 0');

-- A batch answers, and queues, as its orders would one by one.
CALL given_item('N', 3, 'backorder_limit => 4');
SELECT shows($$SELECT order_key, outcome, replayed, detail #> '{sources, 0, backordered}'
               FROM stock.place_batch((SELECT jsonb_agg(jsonb_build_object('order_key', key, 'lines', cart('N:' || units)))
                                       FROM unnest('{n9, n8, n8, n7, n1, n5, n4}'::text[], '{2, 2, 2, 4, 2, 1, 1}'::int[]) AS o (key, units)))$$,
             'n9 ok false NULL', 'n8 ok false 1', 'n8 ok true 1', 'n7 insufficient false NULL', 'n1 ok false 2', 'n5 ok false 1',
             'n4 insufficient false NULL');
CALL given($$increment('N', 2)$$);
SELECT settles(2);
SELECT bag_eq($$SELECT order_key::text, quantity::int FROM stock.backorders WHERE sku = 'N'$$, $$VALUES ('n1', 1), ('n5', 1)$$,
              'the first of the batch are filled first');

-- A long queue on an item that is spread over many buckets.
CALL given_item('HOT', 50, 'backorder_limit => 1200');
CALL given($$set_sale('hot', '{HOT}', exclusive => false)$$);
SELECT shows($$SELECT count(*) FROM generate_series(1, 1300) AS n, stock.place_order('hot ' || n, 'HOT') WHERE ok$$, '1250');
CALL given($$increment('HOT', 1100)$$);
SELECT settles(1100);
SELECT shows($$SELECT count(*), min(substr(order_key, 5)::int) FROM stock.backorders WHERE sku = 'HOT'$$, '100 1151');

-- A backorder is due with the inbound that covers it, whatever the order in which those were announced.
CREATE FUNCTION due(VARIADIC want text[]) RETURNS text LANGUAGE sql AS $$
    SELECT shows($q$SELECT order_key, extract(year FROM due_at) FROM stock.backorders WHERE sku = 'D' ORDER BY since$q$, VARIADIC want)
$$;
CALL given_item('D', 0, 'backorder_limit => 99');
CALL given($$place_order('d1', 'D', 2)$$, $$place_order('d2', 'D', 3)$$, $$place_order('d3', 'D', 1)$$, $$place_order('d4', 'D', 5)$$,
           $$expect_inbound('undated', cart('D:1'))$$, $$expect_inbound('later', cart('D:4'), NULL, '2102-01-01')$$,
           $$expect_inbound('sooner', cart('D:2'), NULL, '2101-01-01')$$, $$expect_inbound('elsewhere', cart('D:99'), 'north', '2100-01-01')$$);
SELECT due('d1 2101', 'd2 2102', 'd3 2102', 'd4 NULL');
CALL given($$set_policy('D', 1, location => 'default')$$);
SELECT due('d1 2102', 'd2 2102', 'd3 NULL', 'd4 NULL');
CALL given($$increment('D', 3, location => 'default')$$);
SELECT due('d1 NULL', 'd2 2102', 'd3 2102', 'd4 NULL');
SELECT settles(1);
CALL given($$cancel_order('d2')$$);
SELECT due('d3 2101', 'd4 2102');
CALL given($$close_inbound('sooner')$$, $$expect_inbound('later', cart('D:4'), NULL, '2103-01-01')$$);
SELECT due('d3 2103', 'd4 NULL');

-- A rollback undoes a fill, which is then still to do.
CALL given_item('R', 0, 'backorder_limit => 1');
CALL given($$place_order('r', 'R')$$, $$increment('R', 1)$$);
SELECT is(error_of('SELECT stock.settle()'), 'no error', 'a fill is rolled back');
SELECT has_units('r', 'R:0+1');
SELECT settles(1);
SELECT has_units('r', 'R:1+0');

-- One settle() serves all shops, and a shop's units go to its own queue.
CALL given($$create_item('R', 0, 'x')$$, $$create_item('R', 0, 'y')$$, $$set_policy('R', backorder_limit => 1, shop => 'x')$$);
SELECT refuses($$place_order('r', 'R', shop => 'y')$$, 'insufficient');
CALL given($$set_policy('R', backorder_limit => 2, shop => 'y')$$, $$place_order('r', 'R', shop => 'x')$$,
           $$place_order('r', 'R', 2, shop => 'y')$$, $$increment('R', 5, shop => 'x')$$, $$increment('R', 1, shop => 'y')$$);
SELECT settles(2);
SELECT shows($$SELECT shop, available, reserved, backordered FROM stock.levels WHERE sku = 'R' ORDER BY 1$$,
             'default 0 1 0', 'x 4 1 0', 'y 0 1 1');
COMMIT;

-- Once the units have committed, the worker fills by itself, although expiry is off.
CALL given($$increment('R', 1, shop => 'y')$$);
DO $$
BEGIN
    FOR try IN 1 .. 6000 LOOP
        EXIT WHEN NOT EXISTS (SELECT FROM stock.backorders WHERE shop = 'y');
        COMMIT;
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;
SELECT level_is('R', 0, reserved => 2, shop => 'y');

\ir lib/end.psql
