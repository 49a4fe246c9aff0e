-- A reference that begins again, and one that was begun for a smaller order.
\ir lib/begin.psql
\ir lib/backorders.psql
\ir lib/payments.psql

CALL given($$create_item('A', 1000)$$, $$create_item('B', 1000)$$, $$subscribe('s')$$);

-- A gateway that keeps one id for every try.
CALL given($$place_order('one id', 'A')$$, $$begin_payment('one id', 'pi_1')$$, $$fail_payment('one id', 'pi_1')$$);
SELECT refuses($$begin_payment('one id', 'pi_1', retry => NULL)$$, 'stale_payment');
SELECT accepts($$begin_payment('one id', 'pi_1', retry => true)$$, '{"status": "paying", "expires_at": null}');
SELECT replays(format($$begin_payment('one id', 'pi_1', retry => %L)$$, retry)) FROM unnest('{t, f}'::bool[]) AS retry;
SELECT is(fates('one id'), 'pi_1 in_progress', 'the reference is in progress again');
SELECT accepts($$fail_payment('one id', 'pi_1')$$, '{"status": "pending"}');
SELECT sets_deadline($$begin_payment('one id', 'pi_1', '2 h', retry => true)$$, '2 h');
CALL age_order('one id', '1 h');
SELECT is(stock.expire_orders(), 0::bigint, 'the first deadline passes');
SELECT accepts($$confirm_payment('one id', 'pi_1')$$, '{"status": "paid"}');
SELECT is(fates('one id'), 'pi_1 paid', 'one payment');
SELECT heard('one id', 'placed', 'paying pi_1', 'payment_failed pi_1', 'paying pi_1', 'payment_failed pi_1', 'paying pi_1', 'paid pi_1');

-- A superseded reference supersedes in turn, and so does one whose failure came first.
CALL given($$place_order('switch', 'A')$$, $$fail_payment('switch', 'p0')$$, $$begin_payment('switch', 'p1')$$,
           $$begin_payment('switch', 'p2')$$);
SELECT accepts($$begin_payment('switch', 'p1', retry => true)$$);
SELECT is(fates('switch'), 'p0 failed, p1 in_progress, p2 superseded', 'back to the first');
SELECT accepts($$begin_payment('switch', 'p0', retry => true)$$);
SELECT is(fates('switch'), 'p0 in_progress, p1 superseded, p2 superseded', 'and to the early failure');
SELECT shows($$SELECT payment_ref FROM stock.orders WHERE order_key = 'switch'$$, 'p0');

-- A payment begun for one unit does not pay for five.
CALL given($$create_item('C', 10)$$, $$place_order('grown', 'C', 1, 'ann')$$, $$begin_payment('grown', 'p')$$,
           $$fail_payment('grown', 'p')$$, $$amend_order('grown', cart('C:5'))$$);
SELECT jsonb_build_object('status', status, 'expires_at', expires_at) AS unchanged FROM stock.orders WHERE order_key = 'grown' \gset
SELECT records($$confirm_payment('grown', 'p')$$, 'outdated_payment', :'unchanged'::jsonb || '{"replayed": false}');
SELECT level_is('C', 5, reserved => 5);
SELECT shows('SELECT order_key, payment_ref, state FROM stock.refunds_due', 'grown p outdated');
SELECT shows('SELECT name FROM stock.health() WHERE NOT ok AND name ~ ''refund''', 'refunds_due');
SELECT refuses($$confirm_payment('grown', 'p')$$, 'outdated_payment', '{"replayed": true}');
SELECT refuses(call, 'stale_payment', '{"status": "pending"}')
FROM unnest(ARRAY[$$begin_payment('grown', 'p')$$, $$begin_payment('grown', 'p', retry => true)$$, $$fail_payment('grown', 'p')$$]) AS call;
SELECT heard('grown', 'placed', 'paying p', 'payment_failed p', 'amended', 'outdated_payment p');
CALL given($$begin_payment('grown', 'q')$$);
SELECT refuses($$confirm_payment('grown', 'p')$$, 'outdated_payment', '{"replayed": true, "status": "paying"}');
SELECT accepts($$confirm_payment('grown', 'q')$$, '{"status": "paid"}');
SELECT refuses($$confirm_payment('grown', 'p')$$, 'outdated_payment', '{"replayed": true, "status": "paid"}');
CALL given($$ship('grown')$$);
CALL wait_past(clock_timestamp() + '1 ms');
SELECT stock.prune('1 ms') AS pruned \gset
SELECT is(fates('grown'), 'p outdated, q paid', 'prune keeps an order whose refund is due');
SELECT accepts($$resolve_payment('grown', 'p')$$);
SELECT refuses($$confirm_payment('grown', 'p')$$, 'outdated_payment', '{"replayed": true}');
SELECT is_empty('TABLE stock.refunds_due', 'it is refunded once');

-- An order of A:2 B:2, the steps, and then the confirmation of p.
CREATE FUNCTION confirmed_after(steps text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    key text := md5(steps::text);
    step text;
BEGIN
    CALL given(format($c$place_cart(%L, cart('A:2 B:2'))$c$, key));
    FOREACH step IN ARRAY steps LOOP
        PERFORM answer(CASE WHEN step ~ ':' THEN format('amend_order(%L, cart(%L), paid => true)', key, step)
                            WHEN step ~ '^retry' THEN format($c$begin_payment(%L, 'p', retry => true)$c$, key)
                            WHEN step ~ ' ' THEN format('%s_payment(%L, %L)', split_part(step, ' ', 1), key, split_part(step, ' ', 2))
                            ELSE format('%s(%L)', step, key) END);
    END LOOP;
    RETURN (SELECT concat_ws(' ', outcome, status) FROM stock.confirm_payment(key, 'p'));
END $$;

CALL given_item('LATER', 0, 'backorder_limit => 9');
SELECT is(confirmed_after(steps::text[]), want, format('%s, confirm p: %s', steps, want)) FROM (VALUES
    ('{begin p, fail p, A:3 B:2}', 'outdated_payment pending'),
    ('{begin p, fail p, A:3 B:1}', 'outdated_payment pending'),
    ('{begin p, fail p, C:1}', 'outdated_payment pending'),
    ('{begin p, fail p, A:2 B:2 LATER:1}', 'outdated_payment pending'),
    ('{begin p, fail p, A:3 B:2, A:2 B:2}', 'outdated_payment pending'),
    ('{begin p, fail_payment, A:3 B:2}', 'outdated_payment pending'),
    ('{begin p, begin q, fail q, A:3 B:2}', 'outdated_payment pending'),
    ('{begin p, fail p, A:3 B:2, begin q}', 'outdated_payment paying'),
    ('{begin p, fail p, A:3 B:2, begin p}', 'outdated_payment pending'),
    ('{begin p, fail p, A:3 B:2, fail p}', 'outdated_payment pending'),
    ('{begin p, fail p, A:3 B:2, retry, fail p, A:4 B:2}', 'outdated_payment pending'),
    ('{fail p, retry, fail p, A:3 B:2}', 'outdated_payment pending'),
    ('{begin p, defer_payment, A:3 B:2}', 'outdated_payment paying'),
    -- Nothing was added since it was last begun.
    ('{begin p, fail p, A:1 B:2}', 'ok paid'),
    ('{begin p, fail p, A:2 B:2}', 'ok paid'),
    ('{begin p, fail p, A:2 B:2 C:99}', 'ok paid'),
    ('{A:3 B:2, begin p, fail p}', 'ok paid'),
    ('{begin p, fail p, A:3 B:2, retry}', 'ok paid'),
    ('{begin p, fail p, A:3 B:2, retry, fail p}', 'ok paid'),
    ('{begin p, defer_payment, A:3 B:2, retry}', 'ok paid'),
    -- It was never begun.
    ('{A:3 B:2}', 'ok paid'),
    ('{fail p, A:3 B:2}', 'ok paid'),
    ('{begin q, fail q, A:3 B:2}', 'ok paid'),
    -- The order is no longer unpaid.
    ('{begin p, fail p, A:3 B:2, confirm q}', 'duplicate_payment paid'),
    ('{begin p, fail p, A:3 B:2, cancel_order}', 'late_payment cancelled'),
    ('{begin p, fail p, A:3 B:2, confirm p, cancel_order}', 'outdated_payment cancelled')) AS cases (steps, want);

CALL given($$place_order('invoice', 'A')$$, $$defer_payment('invoice')$$, $$begin_payment('invoice', 'p')$$,
           $$amend_order('invoice', cart('A:2'), paid => true)$$);
SELECT records($$confirm_payment('invoice', 'p')$$, 'outdated_payment');
SELECT shows($$SELECT status, deferred, payment_ref FROM stock.orders WHERE order_key = 'invoice'$$, 'paying true NULL');
SELECT is(fates('invoice'), 'p outdated', 'a deferred order has no payment in progress afterwards');

\ir lib/end.psql
