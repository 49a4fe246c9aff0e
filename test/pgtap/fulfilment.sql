-- After payment: shipping, cancelling lines and returns, in parts.
\ir lib/begin.psql

CALL given($$create_item('A', 10)$$, $$create_item('B', 10)$$, $$create_item('C', 10)$$);
CALL given_paid('o', 'A:5 B:3');

CREATE VIEW progress AS
SELECT sku, quantity, shipped, cancelled, returned, to_ship FROM stock.order_lines WHERE order_key = 'o' ORDER BY sku;

SELECT shows('TABLE progress', 'A 5 0 0 0 5', 'B 3 0 0 0 3');
SELECT rejects(call, 'idempotency_key')
FROM unnest(ARRAY[$$ship('o', cart('A:1'))$$, $$cancel_lines('o', cart('A:1'))$$,
                  $$return_lines('o', true, cart('A:1'))$$]) AS call;

-- One line too many refuses the whole call.
SELECT refuses(format(template, lines), 'exceeds_order', '{"status": "paid"}')
FROM unnest(ARRAY[$$ship('o', cart(%L), 'k')$$, $$cancel_lines('o', cart(%L), 'k')$$]) AS template,
     unnest(ARRAY['A:6', 'A:3 A:3', 'A:1 B:4', 'A:1 C:1', 'A:1 UNKNOWN:1']) AS lines;

SELECT accepts($$ship('o', cart('A:1 B:1 A:1'), 'parcel-1')$$, '{"status": "paid"}');
SELECT level_is('A', 5, allocated => 3);
SELECT accepts($$cancel_lines('o', cart('A:1'), 'change-1')$$, '{"status": "paid"}');
SELECT level_is('A', 6, allocated => 2);
SELECT shows('TABLE progress', 'A 5 2 1 0 2', 'B 3 1 0 0 2');
SELECT refuses($$ship('o', cart('A:3'), 'k')$$, 'exceeds_order');
SELECT refuses($$cancel_lines('o', cart('A:3'), 'k')$$, 'exceeds_order');

-- Only shipped units come back, and only restocked ones can be sold again.
SELECT refuses($$return_lines('o', true, cart('A:3'), 'k')$$, 'exceeds_order');
SELECT refuses($$return_lines('o', true, cart('A:1 C:1'), 'k')$$, 'exceeds_order');
SELECT accepts($$return_lines('o', true, cart('A:1'), 'return-1')$$, '{"status": "paid"}');
SELECT level_is('A', 7, allocated => 2);
SELECT accepts($$return_lines('o', false, cart('A:1'), 'return-2')$$);
SELECT level_is('A', 7, allocated => 2);
SELECT refuses($$return_lines('o', true, cart('A:1'), 'k')$$, 'exceeds_order');
SELECT shows('TABLE progress', 'A 5 2 1 2 2', 'B 3 1 0 0 2');

-- Without lines a call takes all that remain, and then replays.
SELECT accepts($$ship('o')$$);
SELECT shows('TABLE progress', 'A 5 4 1 2 0', 'B 3 3 0 0 0');
SELECT replays($$ship('o')$$);
SELECT replays($$cancel_lines('o')$$);
SELECT accepts($$return_lines('o', true)$$);
SELECT replays($$return_lines('o', true)$$);
SELECT shows('TABLE progress', 'A 5 4 1 4 0', 'B 3 3 0 3 0');
SELECT level_is('A', 9);
SELECT level_is('B', 10);
SELECT shows($$SELECT kind, idempotency_key, available_delta, reserved_delta, allocated_delta, on_hand_delta
               FROM stock.movements WHERE order_key = 'o' AND sku = 'A' ORDER BY id$$,
             'reserve NULL -5 5 0 0', 'allocate NULL 0 -5 5 0', 'ship parcel-1 0 0 -2 -2',
             'cancel_lines change-1 1 0 -1 0', 'return return-1 1 0 0 1', 'ship NULL 0 0 -2 -2', 'return NULL 2 0 0 2');

-- With nothing left and nothing moved that way before, it is a refusal.
CALL given_paid('called-off', 'C:2');
SELECT accepts($$cancel_lines('called-off')$$, '{"status": "paid"}');
SELECT replays($$cancel_lines('called-off')$$);
SELECT refuses($$ship('called-off')$$, 'exceeds_order');
SELECT refuses($$return_lines('called-off', true)$$, 'exceeds_order');

-- A key keeps a retried "return everything" from taking a later parcel too.
CALL given_paid('split', 'C:4');
CALL given($$ship('split', cart('C:1'), 'parcel-2')$$, $$return_lines('split', true, NULL, 'return-3')$$, $$ship('split')$$);
SELECT replays($$return_lines('split', true, NULL, 'return-3')$$);
SELECT level_is('C', 7);

\ir lib/end.psql
