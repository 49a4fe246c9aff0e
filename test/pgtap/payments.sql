-- Payment references: retries, webhooks that come twice or out of order, and refunds.
\ir lib/begin.psql
\ir lib/payments.psql

CALL given($$create_item('A', 100)$$);
SELECT accepts(format($$place_order(%L, 'A')$$, key))
FROM unnest('{plain, retry, early, switch, anonymous, named, forced}'::text[]) AS key;

SELECT accepts($$begin_payment('plain', 'p1')$$, '{"status": "paying", "expires_at": null}');
SELECT is(fates('plain'), 'p1 in_progress', 'a payment is in progress');
SELECT accepts($$confirm_payment('plain', 'p1')$$, '{"status": "paid", "expires_at": null}');
SELECT replays($$confirm_payment('plain', 'p1')$$);
SELECT is(fates('plain'), 'p1 paid', 'and then paid');
SELECT shows($$SELECT status, payment_ref, paid_at >= created_at, expires_at, cancelled_at
               FROM stock.orders WHERE order_key = 'plain'$$, 'paid p1 true NULL NULL');
SELECT level_is('A', 93, reserved => 6, allocated => 1);

-- A failure brings back the original deadline, and its reference cannot start again.
SELECT jsonb_build_object('expires_at', expires_at) AS original FROM stock.orders WHERE order_key = 'retry' \gset
SELECT sets_deadline($$begin_payment('retry', 'p1', '2 h')$$, '2 h');
SELECT accepts($$fail_payment('retry', 'p1')$$, :'original');
SELECT refuses($$begin_payment('retry', 'p1')$$, 'stale_payment');
SELECT accepts($$begin_payment('retry', 'p2')$$, '{"expires_at": null}');
SELECT refuses($$begin_payment('retry', 'p1')$$, 'stale_payment', '{"status": "paying"}');
SELECT refuses($$fail_payment('retry', 'p1')$$, 'stale_payment', '{"status": "paying"}');
SELECT is(fates('retry'), 'p1 failed, p2 in_progress', 'a redelivered failure leaves the next payment alone');
-- Money that arrives is taken, even under a reference that was reported as failed.
SELECT accepts($$confirm_payment('retry', 'p1')$$, '{"status": "paid"}');
SELECT records($$confirm_payment('retry', 'p2')$$, 'duplicate_payment', '{"status": "paid"}');
SELECT is(fates('retry'), 'p1 paid, p2 duplicate', 'the second payment is the duplicate');

-- A failure that overtakes its begin_payment, on a pending and on a paying order.
SELECT accepts($$fail_payment('early', 'p1')$$, '{"status": "pending", "writes": true}');
SELECT refuses($$begin_payment('early', 'p1')$$, 'stale_payment', '{"status": "pending"}');
CALL given($$begin_payment('early', 'p2')$$);
SELECT records($$fail_payment('early', 'p3')$$, 'stale_payment', '{"status": "paying"}');
SELECT refuses($$begin_payment('early', 'p3')$$, 'stale_payment');
SELECT is(fates('early'), 'p1 failed, p2 in_progress, p3 failed', 'early failures are remembered');

-- A new reference supersedes the old one.
CALL given($$begin_payment('switch', 'p1')$$);
SELECT accepts($$begin_payment('switch', 'p2')$$);
SELECT is(fates('switch'), 'p1 superseded, p2 in_progress', 'the first payment is superseded');
SELECT refuses($$begin_payment('switch', 'p1')$$, 'stale_payment');
SELECT answers($$fail_payment('switch', 'p1')$$, '{"outcome": "stale_payment", "status": "paying"}');
SELECT shows($$SELECT payment_ref FROM stock.orders WHERE order_key = 'switch'$$, 'p2');

-- A NULL reference, on either side, matches the payment in progress.
CALL given($$begin_payment('anonymous')$$, $$begin_payment('named', 'p1')$$);
SELECT replays($$begin_payment('anonymous', 'p1')$$);
SELECT accepts($$fail_payment('anonymous', 'p1')$$, '{"status": "pending"}');
SELECT accepts($$begin_payment('anonymous')$$);
SELECT accepts($$fail_payment('anonymous')$$, '{"status": "pending"}');
SELECT replays($$fail_payment('anonymous')$$);
SELECT accepts($$fail_payment('named')$$, '{"status": "pending"}');
SELECT is(fates('named'), 'p1 failed', 'a failure without a reference is that of the payment in progress');

-- The order expired and its unit was sold again before the money came.
CALL given($$create_item('LAST', 1)$$, $$place_order('slow', 'LAST', buyer => 'ann')$$);
CALL make_overdue('slow');
SELECT is(stock.expire_orders(), 1::bigint, 'the slow order expires');
SELECT accepts($$place_order('quick', 'LAST')$$);
SELECT records($$confirm_payment('slow', 'p1')$$, 'late_payment', '{"status": "cancelled"}');
SELECT level_is('LAST', 0, reserved => 1);
SELECT accepts($$confirm_payment('quick', 'p1')$$);
SELECT records($$confirm_payment('slow', 'p2')$$, 'late_payment');

-- The same after a forced cancel, and with the unit still on the shelf.
CALL given($$begin_payment('forced', 'p1')$$, $$cancel_order('forced', 'fraud', true)$$);
SELECT is(fates('forced'), 'p1 abandoned', 'a forced cancel abandons the payment');
SELECT shows($$SELECT cancel_reason, cancelled_at >= created_at FROM stock.orders WHERE order_key = 'forced'$$, 'fraud true');
SELECT records($$confirm_payment('forced', 'p1')$$, 'late_payment');

-- Redeliveries get the same word and add nothing, before and after the refund.
SELECT refuses($$confirm_payment('slow', 'p1')$$, 'late_payment', '{"replayed": true}');
SELECT refuses($$confirm_payment('retry', 'p2')$$, 'duplicate_payment', '{"replayed": true}');
SELECT shows($$SELECT order_key, payment_ref FROM stock.refunds_due ORDER BY 1, 2$$,
             'forced p1', 'retry p2', 'slow p1', 'slow p2');
SELECT accepts($$resolve_payment('slow', 'p1')$$, '{"status": "cancelled"}');
SELECT accepts($$resolve_payment('retry', 'p2')$$, '{"status": "paid"}');
SELECT replays($$resolve_payment('slow', 'p1')$$);
SELECT refuses($$confirm_payment('slow', 'p1')$$, 'late_payment', '{"replayed": true}');
SELECT refuses($$confirm_payment('retry', 'p2')$$, 'duplicate_payment', '{"replayed": true}');
SELECT shows($$SELECT order_key, payment_ref FROM stock.refunds_due ORDER BY 1, 2$$, 'forced p1', 'slow p2');
SELECT refuses(call, 'nothing_due')
FROM unnest(ARRAY[$$resolve_payment('retry', 'p1')$$, $$resolve_payment('slow', 'p9')$$,
                  $$resolve_payment('early', 'p1')$$, $$resolve_payment('early', 'p2')$$]) AS call;

\ir lib/end.psql
