-- A shipment is the same movement to the ledger, to counts and to prune, whether or not its order's row stands for it.
\ir lib/begin.psql

CALL given($$set_location('north')$$);
CALL given($$create_item('A', 100)$$, $$create_item('B', 100)$$, $$increment('A', 100, location => 'north')$$,
           $$create_item('A', 100, 'other')$$, $$place_order('abroad', 'A', 32, shop => 'other')$$,
           $$confirm_payment('abroad', 'p', 'other')$$);
CALL given_paid('early', 'A:1');
CALL given_paid('twice', 'A:6');
CALL given_paid('cart', 'A:8 B:3');
CALL given_paid('dated', 'A:16');
CALL given_paid('north', 'A:5', $$locations => '{north}'$$);

CALL given($$ship('early')$$);
SELECT clock_timestamp() AS counted \gset
CALL given($$ship('twice', cart('A:2'), 'parcel 1')$$, $$ship('twice', NULL, 'parcel 2')$$,
           $$ship('cart', cart('B:3'), 'parcel 3')$$, $$ship('cart')$$, format($$ship('dated', occurred_at => %L)$$, :'counted'),
           $$ship('north')$$, $$ship('abroad', shop => 'other')$$);
SELECT clock_timestamp() AS shipped \gset
CALL given($$return_lines('twice', false)$$);

SELECT shows(format($$SELECT order_key, sku, location, idempotency_key, available_delta, allocated_delta, on_hand_delta,
                             occurred_at = at, actor = session_user
                      FROM stock.movements WHERE shop = 'default' AND kind = 'ship' AND at BETWEEN %L AND %L ORDER BY id$$,
                    :'counted', :'shipped'),
             'twice A default parcel 1 0 -2 -2 true true', 'twice A default parcel 2 0 -4 -4 true true',
             'cart B default parcel 3 0 -3 -3 true true', 'cart A default NULL 0 -8 -8 true true',
             'dated A default NULL 0 -16 -16 false true', 'north A north NULL 0 -5 -5 true true');
SELECT shows($$SELECT order_key FROM stock.order_record WHERE shipment_id IS NOT NULL ORDER BY 1$$,
             'abroad', 'cart', 'early', 'twice');

-- A count takes off what has left its own shelf since.
SELECT accepts(format($$set_on_hand('A', 50, counted_at => %L, location => 'default')$$, :'counted'), '{"available": 36}');
SELECT accepts(format($$set_on_hand('A', 50, counted_at => %L, location => 'north')$$, :'counted'), '{"available": 45}');

-- Once a shipment has been pruned, a count from before it can no longer be judged.
CALL wait_past(clock_timestamp() + '1 ms');
SELECT cmp_ok(stock.prune('1 ms'), '>=', 6::bigint, 'the shipped orders are pruned');
SELECT shows($$SELECT kind, on_hand_delta, allocated_delta FROM stock.movements WHERE shop = 'other'$$, 'carried_forward 68 0');
SELECT refuses(format($$set_on_hand('A', 50, counted_at => %L, shop => 'other')$$, :'counted'), 'stale_count');

\ir lib/end.psql
