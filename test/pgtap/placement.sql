-- place_order and place_cart, outside any sale.
\ir lib/begin.psql

CALL given($$create_item('A', 10)$$, $$create_item('B', 5)$$, $$create_item('C', 1)$$, $$create_item('MANY', 100)$$);

SELECT accepts($$place_order('o1', 'A', 2, 'ann')$$, '{"order_key": "o1", "status": "pending", "detail": null}');
SELECT level_is('A', 8, reserved => 2);
SELECT shows($$SELECT order_key, status, buyer, sale_key, expires_at > created_at, paid_at, cancelled_at, cancel_reason,
                      payment_ref, in_review FROM stock.orders$$,
             'o1 pending ann NULL true NULL NULL NULL NULL false');
SELECT shows($$SELECT order_key, sku, quantity, shipped, cancelled, returned, to_ship FROM stock.order_lines$$,
             'o1 A 2 0 0 0 0');
SELECT shows($$SELECT kind, available_delta, reserved_delta, on_hand_delta FROM stock.movements WHERE order_key = 'o1'$$,
             'reserve -2 2 0');

SELECT refuses($$place_order('o2', 'A', 9)$$, 'insufficient',
               '{"order_key": "o2", "status": null, "expires_at": null,
                 "detail": {"short": [{"sku": "A", "requested": 9, "available": 8}]}}');
SELECT refuses($$place_order('o2', 'Z')$$, 'unknown_sku');
SELECT refuses($$place_order('o2', 'A', sale_key => 'none')$$, 'unknown_sale');

-- A cart is all or nothing, and names every short line.
SELECT refuses($$place_cart('o2', cart('A:1 Z:1'))$$, 'unknown_sku');
SELECT refuses($$place_cart('o2', cart('A:1 C:2'))$$, 'insufficient',
               '{"detail.short": [{"sku": "C", "requested": 2, "available": 1}]}');
SELECT refuses($$place_cart('o2', cart('A:9 C:1'))$$, 'insufficient',
               '{"detail.short": [{"sku": "A", "requested": 9, "available": 8}]}');
SELECT shows($$SELECT s.* FROM stock.place_cart('o2', cart('C:2 B:5 A:9')),
                    jsonb_to_recordset(detail -> 'short') AS s (sku text, requested int, available int) ORDER BY sku$$,
             'A 9 8', 'C 2 1');

-- Lines with one SKU are summed, next to each other or not.
SELECT refuses($$place_cart('o2', cart('B:3 B:3'))$$, 'insufficient',
               '{"detail.short": [{"sku": "B", "requested": 6, "available": 5}]}');
SELECT refuses($$place_cart('o2', cart('B:2 A:1 B:2 C:1 B:2'))$$, 'insufficient',
               '{"detail.short": [{"sku": "B", "requested": 6, "available": 5}]}');

-- The key that was refused is still free, and the last units can be had.
SELECT accepts($$place_cart('o2', cart('B:3 A:8 C:1 B:2'))$$, '{"status": "pending"}');
SELECT shows($$SELECT sku, quantity FROM stock.order_lines WHERE order_key = 'o2' ORDER BY sku$$, 'A 8', 'B 5', 'C 1');
SELECT shows($$SELECT sku, available, reserved FROM stock.levels WHERE sku <> 'MANY' ORDER BY sku$$,
             'A 0 10', 'B 0 5', 'C 0 1');

-- The ttl is the argument, else the sale's, else the setting.
CALL given($$set_sale('quick', '{MANY}', ttl => '2 min', exclusive => false)$$,
           $$set_sale('plain', '{MANY}', exclusive => false)$$);
SELECT sets_deadline($$place_order('t1', 'MANY')$$, '15 min');
SELECT sets_deadline($$place_order('t2', 'MANY', ttl => '1 day 1 s')$$, '1 day 1 s');
SELECT sets_deadline($$place_order('t3', 'MANY', sale_key => 'quick')$$, '2 min');
SELECT sets_deadline($$place_cart('t4', cart('MANY:1'), ttl => '1 h', sale_key => 'quick')$$, '1 h');
SELECT sets_deadline($$place_order('t5', 'MANY', ttl => '1 month')$$, '30 days');
SET stock.order_ttl = '90s';
SELECT sets_deadline($$place_cart('t6', cart('MANY:1'))$$, '90 s');
SELECT sets_deadline($$place_order('t7', 'MANY', sale_key => 'plain')$$, '90 s');
RESET stock.order_ttl;
SELECT throws_ok(format('SET stock.order_ttl = %L', bad), '22023', NULL, format('stock.order_ttl cannot be %s', bad))
FROM unnest(ARRAY['0', '-1', '367d', 'soon']) AS bad;

-- Deadlines come from the wall clock, not from the start of the transaction.
BEGIN;
CALL wait_past(now() + '5 ms');
SELECT sets_deadline($$place_order('t8', 'MANY', ttl => '1 min')$$, '1 min');
SELECT sets_deadline($$extend_order('t8', '2 min')$$, '2 min');
SELECT sets_deadline($$begin_payment('t8', pay_within => '3 min')$$, '3 min');
COMMIT;

-- Expanding the result in the select list calls the function once, not once a column.
SELECT shows($$SELECT ok, replayed FROM (SELECT (stock.place_order('once', 'MANY')).*) AS r$$, 'true false');
SELECT stock.available('MANY') - 1 AS one_less \gset
SELECT shows($$SELECT available FROM (SELECT (stock.decrement('MANY')).*) AS r$$, :'one_less');
SELECT is(stock.available('MANY'), :one_less::bigint, 'one unit was taken');

\ir lib/end.psql
