-- Cash on delivery and invoices: orders that ship before they are paid.
\ir lib/begin.psql
\ir lib/backorders.psql
\ir lib/payments.psql

CREATE FUNCTION is_in(key text, want text) RETURNS text LANGUAGE sql AS $$
    SELECT is(concat_ws(' ', status, CASE WHEN deferred THEN 'deferred' END, payment_ref, expires_at), want, format('%s is %s', key, want))
    FROM stock.orders WHERE order_key = key
$$;

CALL given($$subscribe('s')$$, $$subscribe('details', '{paying}')$$, $$create_item('A', 10)$$, $$place_order('cod', 'A', 3, 'ann')$$);
SELECT clock_timestamp() AS before \gset
SELECT accepts($$defer_payment('cod')$$, '{"status": "paying", "expires_at": null}');
SELECT replays($$defer_payment('cod')$$);
SELECT is_in('cod', 'paying deferred');
SELECT level_is('A', 7, allocated => 3);
SELECT shows(format('SELECT order_key, quantity, since > %L FROM stock.pick_list', :'before'), 'cod 3 true');
SELECT shows('SELECT to_ship, paid_at FROM stock.order_lines JOIN stock.orders USING (shop, order_key)', '3 NULL');
SELECT shows($$SELECT detail -> 'deferred', detail ->> 'buyer' FROM stock.take_events('details')$$, 'true ann');
SELECT accepts($$ship('cod')$$, '{"status": "paying"}');
CALL age_order('cod', '30 days');
SELECT is(stock.expire_orders(), 0::bigint, 'it does not expire');
SELECT is_empty($$SELECT order_key FROM stock.stuck_payments
                  UNION ALL SELECT name FROM stock.health() WHERE NOT ok AND name IN ('stuck_payments', 'expiry_lag')$$, 'nor is it stuck');
SELECT is(stock.prune('1 day'), 0::bigint, 'nor pruned, while it is unpaid');
SELECT accepts($$confirm_payment('cod', 'courier')$$, '{"status": "paid"}');
SELECT is_in('cod', 'paid courier');
SELECT level_is('A', 7);
SELECT is(fates('cod'), 'courier paid', 'one payment');
SELECT is_empty('TABLE stock.refunds_due', 'no refund is due');
SELECT movements_of('cod', 'reserve A -3 3 0', 'allocate A 0 -3 3', 'ship A 0 0 -3');
SELECT heard('cod', 'placed', 'paying', 'shipped', 'paid courier');
CALL age_order('cod', '2 days');
SELECT is(stock.prune('1 day'), 1::bigint, 'once paid, it is pruned');

-- Payments come and go, and bring no deadline.
SET stock.payment_timeout = '1h';
CALL given($$place_order('invoice', 'A', 2)$$, $$begin_payment('invoice', 'p1')$$);
SELECT accepts($$defer_payment('invoice')$$, '{"expires_at": null}');
SELECT is_in('invoice', 'paying deferred p1');
SELECT accepts($$begin_payment('invoice', 'p2', '1 min')$$, '{"expires_at": null}');
CALL age_order('invoice', '2 h');
SELECT is_empty('TABLE stock.stuck_payments', 'a payment of a deferred order is not stuck');
SELECT accepts($$fail_payment('invoice', 'p2')$$, '{"status": "paying", "expires_at": null}');
SELECT replays($$fail_payment('invoice', 'p2')$$);
SELECT is_in('invoice', 'paying deferred');
SELECT level_is('A', 5, allocated => 2);
SELECT refuses($$begin_payment('invoice', 'p2')$$, 'stale_payment');
SELECT accepts($$begin_payment('invoice', 'p2', retry => true)$$, '{"expires_at": null}');
SELECT accepts($$confirm_payment('invoice', 'p2')$$);
SELECT is(fates('invoice'), 'p1 superseded, p2 paid', 'the second try paid');
SELECT level_is('A', 5, allocated => 2);
SELECT heard('invoice', 'placed', 'paying p1', 'paying p1', 'paying p2', 'payment_failed p2', 'paying p2', 'paid p2');
RESET stock.payment_timeout;

-- Cancelling frees what has not left.
CALL given($$create_item('B', 10)$$, $$place_order('unsent', 'B', 3)$$, $$defer_payment('unsent')$$,
           $$cancel_lines('unsent', cart('B:1'), 'one less')$$);
SELECT accepts($$cancel_order('unsent', 'no answer', true)$$, '{"status": "cancelled"}');
SELECT is_in('unsent', 'cancelled');
SELECT level_is('B', 10);
SELECT heard('unsent', 'placed', 'paying', 'lines_cancelled', 'cancelled');
SELECT records($$confirm_payment('unsent', 'p', revive => true)$$, 'late_payment');
CALL given($$place_order('part', 'B', 3)$$, $$defer_payment('part')$$, $$ship('part', cart('B:1'), 'parcel')$$);
SELECT accepts($$cancel_order('part', force => true)$$, '{"status": "paying"}');
SELECT replays($$cancel_order('part', force => true)$$);
SELECT is_in('part', 'paying deferred');
SELECT level_is('B', 9);
SELECT accepts($$return_lines('part', true)$$);
SELECT level_is('B', 10);
SELECT shows($$SELECT quantity, shipped, cancelled, returned, to_ship FROM stock.order_lines WHERE order_key = 'part'$$, '3 1 2 1 0');
SELECT heard('part', 'placed', 'paying', 'shipped', 'lines_cancelled', 'returned');

-- At several locations, and with backorders, whose fills are allocated.
BEGIN;
CALL given($$set_location('a', 1)$$, $$set_location('b', 2)$$);
CALL given_stock('X@a:1 X@b:2');
CALL given($$set_policy('X', backorder_limit => 5, location => 'a')$$, $$place_order('spread', 'X', 6)$$);
SELECT gets($$defer_payment('spread')$$, 'X@a:1+3 X@b:2+0');
SELECT rejects($$ship('spread')$$, 'idempotency_key', '22004');
CALL given($$increment('X', 1, location => 'a')$$, $$increment('X', 1, location => 'b')$$);
SELECT settles(1);
SELECT stands('X', 'a allocated 2 backordered 2', 'b available 1 allocated 2');
SELECT gets($$move_order('spread', 'b', cart('X:3'))$$, 'X@a:2+1 X@b:3+0');
SELECT shows($$SELECT location, quantity FROM stock.pick_list WHERE order_key = 'spread' ORDER BY 1$$, 'a 2', 'b 3');
SELECT replays($$repair('X')$$);
SELECT stands('X', 'a allocated 2 backordered 1', 'b allocated 3');
SELECT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', 'the books are true');
SELECT gets($$cancel_order('spread', force => true)$$, NULL);
SELECT stands('X', 'a available 2', 'b available 3');
SELECT can_sell('X', 7, 'a');
COMMIT;

-- In a sale it counts until it is cancelled, and a review holds it back.
CALL given($$create_item('S', 20)$$, $$set_sale('drop', '{S}', 9, per_buyer => 2, max_per_address => 1)$$);
SELECT accepts(format($$place_order(%1$L, 'S', 2, %1$L, NULL, 'drop', '{"address": "here"}')$$, key))
FROM unnest('{s1, s2, s3}'::text[]) AS key;
SELECT accepts(format('defer_payment(%L)', key)) FROM unnest('{s1, s2, s3}'::text[]) AS key;
SELECT refuses($$ship('s2')$$, 'in_review');
SELECT shows($$SELECT order_key FROM stock.pick_list WHERE sku = 'S'$$, 's1');
SELECT accepts($$review_order('s2', true)$$);
SELECT accepts($$ship('s2', cart('S:1'), 'half')$$);
SELECT accepts($$review_order('s3', false)$$, '{"status": "cancelled"}');
SELECT is_empty($$SELECT * FROM stock.refunds_due WHERE order_key = 's3'$$, 'nothing was paid, so nothing is due');
CALL given($$cancel_order('s1', force => true)$$, $$cancel_order('s2', force => true)$$);
SELECT shows('SELECT sold FROM stock.sales', '1');
SELECT level_is('S', 19);
SELECT refuses($$place_order('more', 'S', 2, 's2', NULL, 'drop', '{"address": "there"}')$$, 'limit_reached');
SELECT accepts($$place_order('more', 'S', 2, 's1', NULL, 'drop', '{"address": "there"}')$$);

\ir lib/end.psql
