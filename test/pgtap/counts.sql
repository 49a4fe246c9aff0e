-- Physical counts with set_on_hand, and what counted_at does to them.
\ir lib/begin.psql

CALL given($$create_item('A', 10)$$, $$place_order('held', 'A', 2)$$);
CALL given_paid('sold', 'A:3');

SELECT accepts($$set_on_hand('A', 20, reason => 'stocktake')$$, '{"available": 15}');
SELECT level_is('A', 15, reserved => 2, allocated => 3);
SELECT accepts($$set_on_hand('A', 5)$$, '{"available": 0}');
SELECT level_is('A', 0, reserved => 2, allocated => 3);
SELECT accepts($$set_on_hand('A', 5)$$, jsonb_build_object('version', version_of('A')));
SELECT shows($$SELECT available_delta, on_hand_delta, reason FROM stock.movements WHERE kind = 'count' ORDER BY id$$,
             '10 10 stocktake', '-15 -15 NULL');
SELECT rejects($$set_on_hand('A', 5, counted_at => now() + '1 min')$$, 'counted_at');

-- An item starts with 100 units, 10 of them paid for and 4 of those shipped.  A count of 50 is taken, "later" happens,
-- and only then is the count recorded.  Returns the outcome and on_hand.
CREATE FUNCTION count_before(later text[], counted bigint DEFAULT 50) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    item text := md5(later::text || counted);
    taken_at timestamptz;
    template text;
    outcome text;
BEGIN
    CALL given(format('create_item(%L, 100)', item));
    CALL given_paid(item, item || ':10');
    CALL given(format('ship(%1$L, cart(%2$L), %1$L)', item, item || ':4'));
    CALL wait_past(clock_timestamp());
    taken_at := clock_timestamp();
    CALL wait_past(taken_at);
    FOREACH template IN ARRAY later LOOP
        CALL given(format(template, item));
    END LOOP;
    outcome := verdict(format('set_on_hand(%L, %s, counted_at => %L)', item, counted, taken_at));
    RETURN outcome || ' ' || (SELECT on_hand FROM stock.levels WHERE sku = item);
END $$;

SELECT is(count_before(later), want, format('a count of 50, then %s: %s', later, want))
FROM (VALUES
    ('{}', 'ok 50'),
    -- Units that came or went are applied on top.
    (ARRAY['decrement(%L, 3)'], 'ok 47'),
    (ARRAY['decrement_cas(%L, 3)'], 'ok 47'),
    (ARRAY['increment(%L, 7)'], 'ok 57'),
    (ARRAY['ship(%L)'], 'ok 44'),
    (ARRAY['return_lines(%L, true)'], 'ok 54'),
    (ARRAY['increment(%L, 7)', 'decrement(%L, 3)', 'ship(%L)', 'return_lines(%L, true)'], 'ok 58'),
    (ARRAY['decrement(%L, 60)'], 'ok 0'),
    -- These move nothing on the shelf.
    (ARRAY['return_lines(%L, false)'], 'ok 50'),
    (ARRAY['cancel_lines(%L)'], 'ok 50'),
    (ARRAY['place_order(%1$L || 2, %1$L, 5)', 'confirm_payment(%L || 2, ''p'')'], 'ok 50'),
    (ARRAY['archive_item(%L)', 'lock_item(%L)'], 'ok 50'),
    -- Later knowledge of the level wins, even if it changed nothing.
    (ARRAY['set_on_hand(%L, 80)'], 'stale_count 80'),
    (ARRAY['set_on_hand(%L, 96)'], 'stale_count 96'),
    (ARRAY['set_on_hand_batch(cart(%L || '':96''))'], 'stale_count 96'),
    (ARRAY['set_available(%L, 20)'], 'stale_count 26'),
    (ARRAY['set_available(%L, 90)'], 'stale_count 96')) AS cases (later, want);

-- Two counts that both arrive late: the first one's correction is not a delivery.
CALL given($$create_item('B', 100)$$);
SELECT clock_timestamp() AS first \gset
CALL given($$decrement('B', 10)$$);
SELECT clock_timestamp() AS second \gset
CALL given($$decrement('B', 1)$$);
SELECT accepts(format($$set_on_hand('B', 80, counted_at => %L)$$, :'first'), '{"available": 69}');
SELECT accepts(format($$set_on_hand('B', 60, counted_at => %L)$$, :'second'), '{"available": 59}');
SELECT refuses(format($$set_on_hand('B', 80, counted_at => %L)$$, :'first'), 'stale_count', '{"available": 59}');
SELECT accepts(format($$set_on_hand('B', 65, counted_at => %L)$$, :'second'), '{"available": 64}');

-- An item created with units has been counted; one created empty has not.
CALL given($$create_item('FULL', 5)$$, $$create_item('EMPTY')$$, $$increment('EMPTY', 2)$$);
SELECT refuses($$set_on_hand('FULL', 9, counted_at => now() - interval '1 day')$$, 'stale_count');
SELECT accepts($$set_on_hand('EMPTY', 9, counted_at => now() - interval '1 day')$$, '{"available": 11}');

-- Once movements are pruned, a count from before them cannot be brought up to date.
CALL given($$create_item('PRUNED')$$, $$increment('PRUNED', 10)$$);
SELECT clock_timestamp() AS taken \gset
CALL given($$decrement('PRUNED', 4)$$);
CALL wait_past(clock_timestamp() + '1 ms');
SELECT cmp_ok(stock.prune('1 ms'), '>', 0::bigint, 'the ledger is pruned');
SELECT refuses(format($$set_on_hand('PRUNED', 10, counted_at => %L)$$, :'taken'), 'stale_count');
SELECT accepts($$set_on_hand('PRUNED', 5, counted_at => now())$$, '{"available": 5}');

\ir lib/end.psql
