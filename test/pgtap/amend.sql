-- Changing a pending order's lines.
\ir lib/begin.psql

CALL given($$create_item('A', 5)$$, $$create_item('B', 5)$$, $$create_item('C', 5)$$,
           $$place_cart('o', cart('A:2 B:2'))$$);

CREATE FUNCTION lines_of(key text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(sku || ':' || quantity, ' ' ORDER BY sku) FROM stock.order_lines WHERE order_key = key
$$;

SELECT accepts($$amend_order('o', cart('C:1 A:1 A:2'))$$,
               (SELECT jsonb_build_object('status', 'pending', 'expires_at', expires_at) FROM stock.orders));
SELECT is(lines_of('o'), 'A:3 C:1', 'one line grows, one goes and one comes');
SELECT shows($$SELECT sku, available_delta, reserved_delta FROM stock.movements WHERE kind = 'amend' ORDER BY sku$$,
             'A -1 1', 'B 2 -2', 'C -1 1');
SELECT replays($$amend_order('o', cart('A:3 C:1'))$$);

-- All or nothing, and only the added units need to be there.
SELECT refuses($$amend_order('o', cart('A:6 B:1'))$$, 'insufficient',
               '{"status": "pending", "detail.short": [{"sku": "A", "requested": 3, "available": 2}]}');
SELECT refuses($$amend_order('o', cart('A:1 Z:1'))$$, 'unknown_sku');
SELECT accepts($$amend_order('o', cart('A:5 C:1'))$$);
SELECT accepts($$amend_order('o', cart('A:5 B:5'))$$);
SELECT accepts($$amend_order('o', cart('A:4'))$$);
SELECT shows($$SELECT sku, available, reserved FROM stock.levels ORDER BY sku$$, 'A 1 4', 'B 5 0', 'C 5 0');

-- A repeated placement is compared with the original request.
SELECT replays($$place_cart('o', cart('B:2 A:2'))$$);
SELECT refuses($$place_cart('o', cart('A:4'))$$, 'key_conflict');

-- With a key, a late retry does not undo a newer amendment.
SELECT accepts($$amend_order('o', cart('A:1 B:1'), 'k1')$$);
SELECT accepts($$amend_order('o', cart('B:2 C:2'), 'k2')$$);
SELECT replays($$amend_order('o', cart('B:1 A:1'), 'k1')$$);
SELECT is(lines_of('o'), 'B:2 C:2', 'the newer amendment stands');

-- It is the amended lines that are paid for, shipped or given back.
CALL given($$confirm_payment('o', 'p')$$, $$place_order('gone', 'A')$$, $$amend_order('gone', cart('B:3'))$$,
           $$cancel_order('gone')$$);
SELECT shows($$SELECT sku, available, reserved, allocated FROM stock.levels ORDER BY sku$$, 'A 5 0 0', 'B 3 0 2', 'C 3 0 2');
SELECT refuses($$ship('o', cart('A:1'), 'k3')$$, 'exceeds_order');
SELECT replays($$amend_order('o', cart('B:2 C:2'), 'k2')$$, '{"status": "paid"}');

-- In a sale, added units are checked against the cap, the quota and the window.
CALL given($$create_item('S1', 50)$$, $$create_item('S2', 50)$$, $$create_item('X', 50)$$,
           $$set_sale('drop', '{S1, S2}', quantity => 6, per_buyer => 4)$$, $$set_sale('elsewhere', '{X}')$$,
           $$place_order('ann', 'S1', 2, 'ann', sale_key => 'drop')$$,
           $$place_order('bob', 'S1', 2, 'bob', sale_key => 'drop')$$, $$place_order('outside', 'A')$$);
SELECT refuses($$amend_order('ann', cart('S1:2 S2:3'))$$, 'limit_reached');
SELECT accepts($$amend_order('ann', cart('S1:2 S2:2 A:2'))$$);
SELECT refuses($$amend_order('bob', cart('S1:3'))$$, 'sale_sold_out');
SELECT accepts($$amend_order('ann', cart('S2:4'))$$);      -- a swap needs no more of either
SELECT accepts($$amend_order('ann', cart('S2:3'))$$);
SELECT shows($$SELECT remaining FROM stock.sale_status('drop')$$, '1');
SELECT accepts($$amend_order('bob', cart('S1:3'))$$);
SELECT refuses($$amend_order('ann', cart('S2:3 X:1'))$$, 'sale_only');
SELECT refuses($$amend_order('outside', cart('A:1 S1:1'))$$, 'sale_only');

-- Rules that tightened since do not touch the units that stay.
CALL given($$set_sale('drop', quantity => 1, per_buyer => 1, required_tags => '{member}', buyer_rate => 0.001)$$,
           $$block('ann')$$);
SELECT accepts($$amend_order('ann', cart('S2:2 A:1'))$$);
SELECT refuses($$amend_order('ann', cart('S2:3'))$$, 'limit_reached');
CALL given($$set_sale('drop', starts_at => now() + '1 h', unset => '{quantity, per_buyer}')$$);
SELECT refuses($$amend_order('ann', cart('S2:3'))$$, 'not_started');
CALL given($$end_sale('drop')$$);
SELECT refuses($$amend_order('ann', cart('S2:3'))$$, 'ended');
SELECT accepts($$amend_order('ann', cart('S2:1 A:2'))$$);

-- A cap that came after the order cannot be checked without a buyer.
CALL given($$set_sale('open', '{A}', exclusive => false)$$, $$place_order('nameless', 'A', sale_key => 'open')$$,
           $$set_sale('open', per_buyer => 5)$$);
SELECT refuses($$amend_order('nameless', cart('A:2'))$$, 'not_eligible', '{"detail.fact": "buyer"}');

-- Cancelling gives back to the sale what the order holds now.
CALL given($$create_item('T', 50)$$, $$set_sale('two', '{T}', quantity => 5, per_buyer => 5)$$,
           $$place_order('t1', 'T', 1, 'cy', sale_key => 'two')$$, $$amend_order('t1', cart('T:4'))$$, $$cancel_order('t1')$$);
SELECT refuses($$place_order('t2', 'T', 6, 'cy', sale_key => 'two')$$, 'limit_reached');
SELECT accepts($$place_order('t2', 'T', 5, 'cy', sale_key => 'two')$$);
SELECT shows($$SELECT remaining FROM stock.sale_status('two')$$, '0');

\ir lib/end.psql
