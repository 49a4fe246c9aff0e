-- Changing an order that is paid or deferred.
\ir lib/begin.psql
\ir lib/backorders.psql
\ir lib/payments.psql

CREATE FUNCTION amend(key text, lines text, idempotency_key text DEFAULT NULL) RETURNS text LANGUAGE sql AS $$
    SELECT format('amend_order(%L, cart(%L), %L, paid => true)', key, lines, idempotency_key)
$$;
CREATE FUNCTION lines_are(key text, VARIADIC want text[]) RETURNS text LANGUAGE sql AS $$
    SELECT shows(format('SELECT sku, quantity, shipped, cancelled, to_ship FROM stock.order_lines WHERE order_key = %L ORDER BY 1', key),
                 VARIADIC want)
$$;

-- A size is swapped.
CALL given($$subscribe('s')$$, $$create_item('M', 10)$$, $$create_item('L', 10)$$, $$create_item('OLD', 5)$$, $$archive_item('OLD')$$);
CALL given_paid('swap', 'M:2');
SELECT refuses($$amend_order('swap', cart('L:2'), paid => NULL)$$, 'already_paid');
SELECT accepts(amend('swap', 'L:2', 'ticket'), '{"status": "paid", "expires_at": null}');
SELECT level_is('M', 10);
SELECT level_is('L', 8, allocated => 2);
SELECT lines_are('swap', 'L 2 0 0 2');
SELECT shows($$SELECT sku, available_delta, reserved_delta, allocated_delta FROM stock.movements WHERE kind = 'amend' ORDER BY 1$$,
             'L -2 0 2', 'M 2 0 -2');
SELECT heard('swap', 'placed', 'paid pay-swap', 'amended');
SELECT replays(call) FROM unnest(ARRAY[amend('swap', 'L:2', 'ticket'), amend('swap', 'L:2'), $$place_order('swap', 'M', 2)$$,
                                       $$confirm_payment('swap', 'pay-swap')$$]) AS call;
SELECT refuses($$amend_order('swap', cart('L:2'), 'ticket')$$, 'key_conflict');
SELECT refuses(amend('swap', 'L:1 M:11'), 'insufficient', short('M 11/10'));
SELECT refuses(amend('swap', 'L:1 OLD:1'), 'archived');
SELECT refuses(amend('swap', 'NONE:1'), 'unknown_sku');
SELECT is_empty('TABLE stock.refunds_due', 'the money is left to the application');

-- The lines are totals, with the units that were shipped or cancelled.
CALL given_paid('part', 'L:1 M:5');
CALL given($$ship('part', cart('M:2'), 'parcel')$$, $$cancel_lines('part', cart('M:1'), 'less')$$, $$return_lines('part', true)$$);
SELECT refuses(amend('part', lines), 'exceeds_order', '{"detail.sku": "M"}') FROM unnest('{L:1 M:2, L:3}'::text[]) AS lines;
SELECT accepts(amend('part', 'M:3'));
SELECT lines_are('part', 'M 3 2 1 0');
SELECT level_is('M', 10);
SELECT is_empty($$SELECT * FROM stock.pick_list WHERE order_key = 'part'$$, 'nothing is left to pick');

-- An order that was finished is open again.
SELECT accepts(amend('part', 'M:4'));
CALL age_order('part', '2 days');
SELECT is(stock.prune('1 day'), 0::bigint, 'prune leaves it');
SELECT shows($$SELECT sku, quantity FROM stock.pick_list WHERE order_key = 'part'$$, 'M 1');
SELECT accepts($$ship('part')$$);
SELECT lines_are('part', 'M 4 3 1 0');
SELECT level_is('M', 9);
CALL given(amend('part', 'M:5'), amend('part', 'M:4'));
CALL age_order('part', '2 days');
SELECT is(stock.prune('1 day'), 1::bigint, 'and takes it when an amendment has finished it');

-- Units that are given up pay a shortfall first.
CALL given($$set_on_hand('L', 1)$$);
SELECT accepts(amend('swap', 'L:1'));
SELECT level_is('L', 0, allocated => 1);

-- Added units are sourced by the order's list and may be backordered.  The backordered and least preferred go first.
BEGIN;
CALL given($$set_location('a', 1)$$, $$set_location('b', 2)$$, $$set_location('c', 3)$$);
CALL given_stock('X@a:9 X@b:2 X@c:2');
CALL given($$set_policy('X', backorder_limit => 3, location => 'b')$$, $$place_order('cod', 'X', 2, locations => '{c, b}')$$,
           $$defer_payment('cod')$$, $$ship('cod', cart('X:1'), 'first')$$);
SELECT refuses(amend('cod', 'X:8'), 'insufficient');
SELECT gets(amend('cod', 'X:6'), 'X@b:2+2 X@c:1+0');
SELECT stands('X', 'a available 9', 'b allocated 2 backordered 2', 'c allocated 1');
SELECT gets(amend('cod', 'X:5'), 'X@b:2+1 X@c:1+0');
SELECT gets(amend('cod', 'X:2'), 'X@c:1+0');
SELECT can_sell('X', 5, 'b');
SELECT gets(amend('cod', 'X:1'), NULL);
SELECT stands('X', 'a available 9', 'b available 2', 'c available 1');
SELECT shows($$SELECT status, deferred FROM stock.orders WHERE order_key = 'cod'$$, 'paying true');

-- Units that have left from the least preferred location stay on the order.
CALL given_paid('far', 'X:3', $$locations => '{c, b}'$$);
CALL given($$ship('far', location => 'b')$$);
SELECT gets(amend('far', 'X:2'), NULL);
SELECT lines_are('far', 'X 2 2 0 0');

-- Without split, an order stays where it has shipped from.
CALL given_stock('Y@a:1 Y@b:3');
CALL given_paid('whole', 'Y:2', 'split => false');
CALL given($$ship('whole')$$);
SELECT gets(amend('whole', 'Y:3'), 'Y@b:1+0');
COMMIT;

-- A sale's rules hold for the added units.
CALL given($$create_item('S', 20)$$, $$create_item('T', 20)$$, $$set_sale('drop', '{S, T}', 4, per_buyer => 3)$$,
           $$place_order('bob', 'S', 2, 'bob', sale_key => 'drop')$$);
CALL given_paid('ann', 'S:2', $$'ann', sale_key => 'drop'$$);
SELECT refuses(amend('swap', 'L:1 S:1'), 'sale_only');
SELECT refuses(amend('ann', 'S:3'), 'sale_sold_out');
SELECT accepts(amend('ann', 'S:1 T:1'));
CALL given($$cancel_order('bob')$$, $$cancel_lines('ann', cart('T:1'), 'no T')$$);
SELECT refuses(amend('ann', 'S:4 T:1'), 'limit_reached');
SELECT accepts(amend('ann', 'S:3 T:1'));
SELECT shows('SELECT sold FROM stock.sales', '3');
CALL given($$end_sale('drop')$$);
SELECT accepts(amend('ann', 'S:2 T:1'));
SELECT shows('SELECT sold FROM stock.sales', '2');
SELECT refuses(amend('ann', 'S:3 T:1'), 'ended');

\ir lib/end.psql
