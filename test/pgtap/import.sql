-- Taking over another system's orders.
\ir lib/begin.psql
\ir lib/backorders.psql
\ir lib/payments.psql

-- One order's JSON.  Its lines are written "A:2 B@north:3/1", where one of the three is shipped.
CREATE FUNCTION old(key text, status text, lines text, more jsonb DEFAULT '{}') RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object('order_key', key, 'status', status, 'lines', jsonb_agg(jsonb_strip_nulls(jsonb_build_object(
               'sku', part[1], 'location', part[2], 'quantity', part[3]::bigint, 'shipped', part[4]::bigint)))) || more
    FROM regexp_matches(lines, '([^ @:]+)(?:@(\w+))?:(\d+)(?:/(\d+))?', 'g') AS part
$$;
CREATE FUNCTION taking(key text, status text, lines text, more jsonb DEFAULT '{}') RETURNS text LANGUAGE sql AS $$
    SELECT format('import_orders(%L)', jsonb_build_array(old(key, status, lines, more)))
$$;

CALL given($$subscribe('s')$$, $$create_item('A', 100)$$, $$create_item('B', 100)$$);

-- Each status, with its times.
SELECT shows($$SELECT order_key, outcome, status, detail FROM stock.import_orders(jsonb_build_array(
                   old('sent', 'paid', 'A:4/4', '{"created_at": "2024-01-01"}'),
                   old('paid', 'paid', 'B:1 A:5/2', '{"buyer": "ann", "created_at": "2024-01-02", "paid_at": "2024-01-03", "payment_ref": "p"}'),
                   old('open', 'pending', 'A:1', '{"buyer": "bob", "created_at": "2024-01-04", "expires_at": "2999-01-01"}'),
                   old('paying', 'paying', 'A:2', '{"created_at": "2024-01-05", "payment_ref": "q"}'),
                   old('gone', 'cancelled', 'A:500', '{"created_at": "2024-01-06"}'),
                   old('undated', 'paid', 'B:1/1', '{"paid_at": "2024-01-07", "created_at": null}')))$$,
             'sent ok paid NULL', 'paid ok paid NULL', 'open ok pending NULL', 'paying ok paying NULL', 'gone ok cancelled NULL',
             'undated ok paid NULL');
SELECT shows($$SELECT order_key, buyer, created_at::date, expires_at::date, paid_at::date, cancelled_at::date, payment_ref
               FROM stock.orders ORDER BY created_at$$,
             'sent NULL 2024-01-01 NULL 2024-01-01 NULL NULL', 'paid ann 2024-01-02 NULL 2024-01-03 NULL p',
             'open bob 2024-01-04 2999-01-01 NULL NULL NULL', 'paying NULL 2024-01-05 NULL NULL NULL q',
             'gone NULL 2024-01-06 NULL NULL 2024-01-06 NULL', 'undated NULL 2024-01-07 NULL 2024-01-07 NULL NULL');
SELECT level_is('A', 94, reserved => 3, allocated => 3);
SELECT level_is('B', 99, allocated => 1);
SELECT shows($$SELECT kind, order_key, sku, available_delta, reserved_delta, allocated_delta, at > '2024-02-01'
               FROM stock.movements WHERE kind <> 'create' ORDER BY 2, 3$$,
             'import open A -1 1 0 true', 'import paid A -3 0 3 true', 'import paid B -1 0 1 true', 'import paying A -2 2 0 true');
SELECT shows('SELECT order_key, sku, quantity, since::date FROM stock.pick_list ORDER BY 2', 'paid A 3 2024-01-03', 'paid B 1 2024-01-03');
SELECT shows('SELECT order_key, paying_since::date FROM stock.stuck_payments', 'paying 2024-01-05');
SELECT shows('SELECT order_key, payment_ref, state FROM stock.payments ORDER BY 1', 'paid p paid', 'paying q in_progress');
SELECT is_empty($$SELECT * FROM stock.take_events('s')$$, 'no event is written');
SELECT sets_deadline(taking('fresh', 'pending', 'B:1', '{"created_at": "2024-01-01"}'), '15 min');

-- Repeats, by the import and by the client.
SELECT replays(call) FROM unnest(ARRAY[
    taking('paid', 'paid', 'A:5/2 B:1', '{"buyer": "ann"}'), taking('gone', 'cancelled', 'A:500'), taking('sent', 'paid', 'A:1 A:3'),
    $$place_cart('paid', cart('A:5 B:1'), 'ann')$$, $$place_order('open', 'A', 1, 'bob')$$, $$confirm_payment('paid', 'p')$$,
    $$begin_payment('paying', 'q')$$, $$ship('sent')$$]) AS call;
SELECT refuses(call, 'key_conflict') FROM unnest(ARRAY[
    taking('paid', 'paid', 'A:5/2 B:1'), taking('sent', 'paid', 'A:5/4'), taking('sent', 'paid', 'B:4/4'),
    taking('sent', 'paid', 'A:4/4 B:1'), $$place_order('open', 'A', 2, 'bob')$$]) AS call;
SELECT refuses($$place_order('gone', 'A', 500)$$, 'already_cancelled');
CALL given($$place_order('ours', 'B', 2)$$);
SELECT replays(taking('ours', 'paid', 'B:2'), '{"status": "pending"}');

-- They go on like any other order.
SELECT accepts(call) FROM unnest(ARRAY[
    $$ship('paid')$$, $$return_lines('sent', true)$$, $$amend_order('open', cart('A:4'))$$, $$defer_payment('open')$$,
    $$confirm_payment('paying', 'q')$$]) AS call;
SELECT level_is('A', 95, allocated => 6);
SELECT replays(taking('open', 'pending', 'A:1', '{"buyer": "bob"}'), '{"status": "paying"}');
SELECT records($$confirm_payment('paid', 'other')$$, 'duplicate_payment');
SELECT records($$confirm_payment('gone', 'p', revive => true)$$, 'late_payment');
SELECT accepts(taking('overdue', 'pending', 'A:5', '{"created_at": "2024-01-01", "expires_at": "2024-01-02"}'), '{"status": "pending"}');
SELECT accepts(taking('slow', 'paying', 'A:5', '{"created_at": "2024-01-01", "expires_at": "2024-01-02"}'));
SELECT is(stock.expire_orders(), 2::bigint, 'overdue ones expire');
SELECT level_is('A', 95, allocated => 6);
SELECT shows($$SELECT cancel_reason FROM stock.orders WHERE order_key IN ('overdue', 'slow') ORDER BY order_key$$, 'expired', 'payment_timeout');
SELECT accepts($$confirm_payment('overdue', 'p', revive => true)$$);

-- No rule of a sale, block or archive is in the way.
CALL given($$create_item('S', 9)$$, $$set_sale('drop', '{S}', 1, per_buyer => 1)$$, $$block('eve')$$, $$archive_item('S')$$);
SELECT accepts(taking('free', 'pending', 'S:5', '{"buyer": "eve"}'));
SELECT shows('SELECT sold FROM stock.sales', '0');

-- Available units, then safety stock, then a shortfall.
CALL given_item('C', 5, '2');
SELECT accepts(taking('c1', 'paid', 'C:4'));
SELECT stands('C', 'default allocated 4 withheld 1');
SELECT accepts(taking('c2', 'pending', 'C:3'));
SELECT stands('C', 'default reserved 3 allocated 4 shortfall 2');
SELECT accepts(taking('c3', 'pending', 'C:1'));
SELECT stands('C', 'default reserved 4 allocated 4 shortfall 3');
SELECT is_empty($$SELECT * FROM stock.take_events('s') WHERE kind = 'shortfall'$$, 'which is no event either');
CALL given($$increment('C', 6)$$);
SELECT stands('C', 'default available 1 reserved 4 allocated 4 withheld 2');

-- Where the level takes backorders, the rest queues by created_at, beyond the allowance too.
BEGIN;
CALL given_item('P', 2, '1, backorder_limit => 3');
SELECT shows($$SELECT detail #>> '{sources, 0, quantity}', detail #>> '{sources, 0, backordered}' FROM stock.import_orders(jsonb_build_array(
                   old('newer', 'pending', 'P:4', '{"created_at": "2024-02-01"}'),
                   old('older', 'paid', 'P:3', '{"created_at": "2024-01-01"}')))$$, '2 2', '0 3');
SELECT queue_is('P', 'older:3 newer:2');
SELECT stands('P', 'default reserved 2 backordered 5');
SELECT can_sell('P', 0);
SELECT shows($$SELECT since::date FROM stock.backorders ORDER BY 1$$, '2024-01-01', '2024-02-01');
SELECT shows($$SELECT ok FROM stock.health() WHERE name = 'overdrawn_allowance'$$, 'false');
CALL given($$increment('P', 5)$$);
SELECT settles(2);
SELECT has_units('older', 'P:3+0');
SELECT has_units('newer', 'P:3+1');
CALL given_item('Q', 0, 'sell_incoming => true');
SELECT gets(taking('preorder', 'paid', 'Q:2'), 'Q:0+2');
SELECT movements_of('preorder');
CALL given_item('LOW', 5, 'low_stock => 2');
CALL given(taking('alert', 'paid', 'LOW:4'));
SELECT settles(1);
SELECT shows($$SELECT kind FROM stock.take_events('s') WHERE sku = 'LOW'$$, 'low_stock');
COMMIT;

-- Locations.  As in the replay of a placement, the sources include the units that have been shipped.
CALL given($$set_location('a')$$, $$set_location('b')$$, $$set_location('cage', sellable => false)$$);
CALL given_stock('X@a:5 X@b:5 Y@a:5 Y@cage:5');
SELECT accepts(taking('spread', 'paid', 'X@a:2 X@b:3/1 Y:1 X@a:1'), sources('X@a:3 X@b:3 Y@a:1'));
SELECT holds('spread', 'X@a:3 X@b:2 Y@a:1');
SELECT stands('X', 'a available 2 allocated 3', 'b available 3 allocated 2');
SELECT shows($$SELECT sku, quantity, shipped, to_ship FROM stock.order_lines WHERE order_key = 'spread' ORDER BY 1$$, 'X 6 1 5', 'Y 1 0 1');
SELECT replays($$place_cart('spread', cart('X:6 Y:1'))$$, sources('X@a:3 X@b:3 Y@a:1'));
SELECT accepts($$return_lines('spread', true)$$);
SELECT stands('X', 'a available 2 allocated 3', 'b available 4 allocated 2');
SELECT leaves(taking('caged', 'pending', 'Y@cage:2 Y@b:1'), 'Y@b:1 Y@cage:2');
SELECT stands('Y', 'a available 4 allocated 1', 'b reserved 1 shortfall 1', 'cage reserved 2 withheld 3');
SELECT accepts(call) FROM unnest(ARRAY[
    taking('history', 'paid', 'B@b:2/2'), taking('void', 'cancelled', 'B@a:2'), taking('half', 'paid', 'B@a:1/1 B@default:1'),
    $$ship('half', cart('B:1'), 'parcel')$$]) AS call;
SELECT shows($$SELECT location FROM stock.location_levels WHERE sku = 'B'$$, 'default');
SELECT accepts($$return_lines('history', true)$$);
SELECT shows($$SELECT available FROM stock.location_levels WHERE sku = 'B' AND location = 'b'$$, '2');
SELECT refuses(taking('no', 'paid', 'A:1 X:1'), 'location_required');
SELECT refuses(taking('no', 'paid', 'A:1 X@moon:1'), 'unknown_location', '{"detail.location": "moon"}');
SELECT refuses(taking('no', 'paid', 'A@b:1 NONE:1'), 'unknown_sku', '{"detail.sku": "NONE", "order_key": "no", "status": null}');

-- A bad row says what is wrong with it.
SELECT unnest(ARRAY[refuses(call, 'invalid', '{"order_key": "bad", "status": null}'),
                    matches(answer(call) #>> '{detail, error}', field, 'the error names ' || field)])
FROM (VALUES
    ('{"status": null}', 'status'), ('{"status": "shipped"}', 'status'), ('{"status": 1}', 'status'),
    ('{"lines": null}', 'lines'), ('{"lines": []}', 'lines'), ('{"lines": {}}', 'lines'), ('{"lines": [1]}', 'lines'),
    ('{"lines": [{"quantity": 1}]}', 'sku'), ('{"lines": [{"sku": " ", "quantity": 1}]}', 'sku'),
    ('{"lines": [{"sku": "A"}]}', 'quantity'), ('{"lines": [{"sku": "A", "quantity": 0}]}', 'quantity'),
    ('{"lines": [{"sku": "A", "quantity": 1.5}]}', 'quantity'), ('{"lines": [{"sku": "A", "quantity": 1e16}]}', 'quantity'),
    ('{"lines": [{"sku": "A", "quantity": 1, "shipped": 2}]}', 'shipped'), ('{"lines": [{"sku": "A", "quantity": 1, "shipped": -1}]}', 'shipped'),
    ('{"lines": [{"sku": "A", "quantity": 1, "location": ""}]}', 'location'), ('{"lines": [{"sku": "A", "quantity": 1, "size": 2}]}', 'size'),
    ('{"status": "pending", "lines": [{"sku": "A", "quantity": 1, "shipped": 1}]}', 'shipped'),
    ('{"status": "cancelled", "lines": [{"sku": "A", "quantity": 1, "shipped": 1}]}', 'shipped'),
    ('{"status": "paying", "paid_at": "2024-01-01"}', 'paid_at'), ('{"status": "pending", "payment_ref": "p"}', 'payment_ref'),
    ('{"created_at": "2999-01-01"}', 'created_at'), ('{"paid_at": "2999-01-01"}', 'paid_at'), ('{"created_at": "last week"}', 'created_at'),
    ('{"created_at": "2024-02-30"}', 'created_at'), ('{"created_at": "-infinity"}', 'created_at'), ('{"paid_at": 5}', 'paid_at'),
    ('{"status": "pending", "expires_at": "infinity"}', 'expires_at'), ('{"buyer": ""}', 'buyer'), ('{"payment_ref": []}', 'payment_ref'),
    ('{"sale_key": "drop"}', 'sale_key'), (jsonb_build_object('buyer', repeat('x', 256))::text, 'buyer'),
    (jsonb_build_object('lines', cart(trim(repeat('A:1 ', 1001))))::text, 'lines')) AS cases (change, field),
     taking('bad', 'paid', 'A:2', change::jsonb) AS call;

-- It stops no other, and uses up no key.
SELECT shows($$SELECT order_key, outcome, replayed FROM stock.import_orders(jsonb_build_array(
                   old('z', 'sent', 'A:1'), 7, NULL, old(NULL, 'paid', 'A:1'), old('z', 'paid', 'NONE:1'), old('z', 'paid', 'A:1'),
                   old('z', 'paid', 'A:1'), old('z', 'paid', 'A:2'), old('y', 'paid', 'A:1')))$$,
             'z invalid false', 'NULL invalid false', 'NULL invalid false', 'NULL invalid false', 'z unknown_sku false', 'z ok false',
             'z ok true', 'z key_conflict false', 'y ok false');
SELECT shows($$SELECT replayed, detail #> '{sources, 0, backordered}'
               FROM stock.import_orders(jsonb_build_array(old('twice', 'paid', 'Q:2'), old('twice', 'paid', 'Q:2')))$$,
             'false 2', 'true 2');
SELECT is_empty($$SELECT * FROM stock.import_orders('[]')$$, 'no orders, no rows');
SELECT rejects($$import_orders((SELECT jsonb_agg(n) FROM generate_series(1, 100001) AS n))$$, 'orders');
SELECT accepts(taking('long', 'pending', repeat('Q:1 ', 1000)));
SELECT has_units('long', 'Q:0+1000');

SELECT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', 'the books are true');
CALL wait_past(clock_timestamp() + '1 ms');
SELECT cmp_ok(stock.prune('1 ms'), '>', 0::bigint, 'history is pruned');
SELECT shows($$SELECT order_key FROM stock.orders WHERE order_key IN ('sent', 'undated', 'slow', 'spread')$$, 'spread');

\ir lib/end.psql
