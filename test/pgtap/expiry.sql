-- Deadlines: expire_orders, extend_order and payment timeouts.
\ir lib/begin.psql

CALL given($$create_item('A', 100)$$, $$create_item('B', 100)$$, $$create_item('A', 5, 'other')$$);
SELECT is(stock.expire_orders(), 0::bigint, 'nothing to expire');

-- Real deadlines, in two shops.
CALL given($$place_cart('cart', cart('A:2 B:3'), ttl => '1 ms')$$, $$place_order('fresh', 'A')$$,
           $$place_order('abroad', 'A', 5, ttl => '1 ms', shop => 'other')$$);
CALL wait_past(clock_timestamp() + '1 ms');
SELECT level_is('A', 97, reserved => 3);
SELECT is(stock.expire_orders(), 2::bigint, 'overdue orders of all shops expire');
SELECT is(stock.expire_orders(), 0::bigint, 'once');
SELECT shows($$SELECT order_key, status, cancel_reason, cancelled_at >= expires_at FROM stock.orders ORDER BY 1$$,
             'abroad cancelled expired true', 'cart cancelled expired true', 'fresh pending NULL NULL');
SELECT shows($$SELECT shop, sku, available, reserved FROM stock.levels ORDER BY 1, 2$$,
             'default A 99 1', 'default B 100 0', 'other A 5 0');

SELECT accepts(format($$place_order('n%s', 'B', ttl => '1 ms')$$, n)) FROM generate_series(1, 5) AS n;
CALL wait_past(clock_timestamp() + '1 ms');
SELECT is(stock.expire_orders(2), 2::bigint, 'max_orders bounds the work');
SELECT shows($$SELECT order_key FROM stock.orders WHERE order_key LIKE 'n%' AND status = 'cancelled' ORDER BY 1$$, 'n1', 'n2');
SELECT is(stock.expire_orders(NULL), 3::bigint, 'the next call takes the rest');

CALL given($$create_item('BULK', 1001)$$);
SELECT shows($$SELECT count(*) FILTER (WHERE ok)
               FROM generate_series(1, 1001) AS n, stock.place_order('bulk' || n, 'BULK', ttl => '1 ms')$$, '1001');
CALL wait_past(clock_timestamp() + '1 ms');
SELECT shows('SELECT stock.expire_orders() FROM generate_series(1, 3)', '1000', '1', '0');
SELECT level_is('BULK', 1001);

-- An order that cannot be cancelled does not hold up those behind it.
SELECT shows($$SELECT count(*) FILTER (WHERE ok)
               FROM generate_series(1, 100) AS n, stock.place_order('queue' || n, 'BULK', ttl => '1 ms')$$, '100');
ALTER TABLE stock.order_record ADD CONSTRAINT stubborn CHECK (order_key <> 'queue1' OR status = 'pending');
CALL wait_past(clock_timestamp() + '1 ms');
SET client_min_messages = error;
SELECT is(stock.expire_orders(99), 99::bigint, 'the other 99 expire');
SET client_min_messages = warning;
SELECT level_is('BULK', 1000, reserved => 1);
ALTER TABLE stock.order_record DROP CONSTRAINT stubborn;
SELECT is(stock.expire_orders(), 1::bigint, 'and so does that one, once it can');

-- Nor does an order of a damaged item.
CALL given($$create_item('BROKEN', 1)$$, $$place_order('broken', 'BROKEN', ttl => '1 ms')$$,
           $$place_order('sound', 'BULK', ttl => '1 ms')$$);
UPDATE stock.bucket SET depth = 99 WHERE counter_id = (SELECT id FROM stock.item WHERE sku = 'BROKEN');
CALL wait_past(clock_timestamp() + '1 ms');
SET client_min_messages = error;
SELECT is(stock.expire_orders(), 1::bigint, 'the order behind it expires');
SET client_min_messages = warning;
CALL given($$repair('BROKEN')$$);
SELECT is(stock.expire_orders(), 1::bigint, 'and so does that one, after a repair');

-- An order whose row moves after it has been found is found again.
CALL given($$place_order('mover', 'BULK', ttl => '1 ms')$$, $$place_order('moved', 'BULK', ttl => '1 ms')$$);
CREATE FUNCTION move_row() RETURNS trigger LANGUAGE plpgsql
AS $$BEGIN
    WITH taken AS (DELETE FROM stock.order_record WHERE order_key = 'moved' RETURNING *) INSERT INTO stock.order_record TABLE taken;
    RETURN NEW;
END$$;
CREATE TRIGGER move_row AFTER UPDATE ON stock.order_record FOR EACH ROW WHEN (NEW.order_key = 'mover') EXECUTE FUNCTION move_row();
CALL wait_past(clock_timestamp() + '1 ms');
SELECT is(stock.expire_orders(), 2::bigint, 'an order that has been rewritten meanwhile expires too');
DROP TRIGGER move_row ON stock.order_record;

-- A deadline that passes during a transaction counts.
BEGIN;
CALL given($$place_order('x1', 'A', ttl => '1 ms')$$, $$place_order('x2', 'A', ttl => '1 ms')$$);
CALL wait_past(clock_timestamp() + '1 ms');
SELECT records($$begin_payment('x1')$$, 'expired', '{"status": "cancelled"}');
SELECT is(stock.expire_orders(), 1::bigint, 'an order expires in the transaction that placed it');
COMMIT;
SELECT shows($$SELECT cancel_reason FROM stock.orders WHERE order_key IN ('x1', 'x2')$$, 'expired', 'expired');

-- extend_order only ever moves a deadline on.
SELECT sets_deadline($$extend_order('fresh', '1 h')$$, '1 h');
SELECT jsonb_build_object('expires_at', expires_at) AS extended FROM stock.orders WHERE order_key = 'fresh' \gset
SELECT accepts($$extend_order('fresh', '1 ms')$$, :'extended'::jsonb || '{"writes": false}');
SELECT replays($$place_order('fresh', 'A', ttl => '2 h')$$, :'extended');
CALL given($$begin_payment('fresh', 'p0')$$);
SELECT accepts($$fail_payment('fresh', 'p0')$$, :'extended');

-- A paying order outlives its deadline, until the payment fails.
CALL given($$begin_payment('fresh', 'p1')$$);
CALL make_overdue('fresh');
SELECT is(stock.expire_orders(), 0::bigint, 'a paying order does not expire');
SELECT accepts($$fail_payment('fresh', 'p1')$$, '{"status": "cancelled"}');
SELECT replays($$fail_payment('fresh', 'p1')$$, '{"status": "cancelled"}');
SELECT replays($$fail_payment('fresh')$$, '{"status": "cancelled"}');
SELECT refuses($$fail_payment('fresh', 'p2')$$, 'already_cancelled');
SELECT shows($$SELECT cancel_reason FROM stock.orders WHERE order_key = 'fresh'$$, 'expired');

-- Payment timeouts are opt-in, by argument or by setting.
CALL given($$place_order('argument', 'A')$$, $$place_order('setting', 'A')$$, $$place_order('both', 'A')$$,
           $$place_order('neither', 'A')$$, $$begin_payment('argument', 'p1', '1 ms')$$);
SET stock.payment_timeout = '10min';
SELECT sets_deadline($$begin_payment('setting', 'p1')$$, '10 min');
SELECT sets_deadline($$begin_payment('both', 'p1', '20 min')$$, '20 min');
SELECT replays($$begin_payment('both', 'p1', '5 h')$$);
SELECT sets_deadline($$begin_payment('both', 'p2', '30 min')$$, '30 min');
SET stock.payment_timeout = off;
SELECT accepts($$begin_payment('neither', 'p1')$$, '{"expires_at": null}');
SELECT throws_ok(format('SET stock.payment_timeout = %L', bad), '22023', NULL, format('stock.payment_timeout cannot be %s', bad))
FROM unnest(ARRAY['-1', '367d', 'soon']) AS bad;
CALL wait_past(clock_timestamp() + '1 ms');
CALL make_overdue('setting');
SELECT is(stock.expire_orders(), 2::bigint, 'payments time out');
SELECT shows($$SELECT order_key FROM stock.orders WHERE cancel_reason = 'payment_timeout' ORDER BY 1$$, 'argument', 'setting');
SELECT records($$confirm_payment('argument', 'p1')$$, 'late_payment');

-- A gateway that never answers.
SELECT is_empty('SELECT * FROM stock.stuck_payments', 'a fresh payment is not stuck');
CALL age_order('neither', '59 min');
SELECT is_empty('SELECT * FROM stock.stuck_payments', 'nor is one of 59 minutes');
CALL age_order('neither', '2 min');
SELECT is(stock.expire_orders(), 0::bigint, 'after an hour it is still paying');
SELECT shows('SELECT order_key, payment_ref FROM stock.stuck_payments', 'neither p1');
SELECT shows($$SELECT ok FROM stock.health() WHERE name = 'stuck_payments'$$, 'false');
SELECT accepts($$confirm_payment('neither', 'p1')$$);
SELECT is_empty('SELECT * FROM stock.stuck_payments', 'a paid order is not stuck');

\ir lib/end.psql
