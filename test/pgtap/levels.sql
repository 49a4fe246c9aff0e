-- Creating items and changing their levels.
\ir lib/begin.psql

-- create_item
SELECT accepts($$create_item('A', 10)$$, '{"available": 10, "version": 1, "attempts": null, "detail": null}');
SELECT accepts($$create_item('EMPTY')$$, '{"available": 0, "version": 1}');
SELECT refuses($$create_item('A', 10)$$, 'exists', '{"available": 10}');
SELECT refuses($$create_item('A', 99)$$, 'exists', '{"available": 10}');
SELECT shows($$SELECT shop, sku, available, reserved, allocated, on_hand, shortfall, version, archived
               FROM stock.levels ORDER BY sku$$,
             'default A 10 0 0 10 0 1 false', 'default EMPTY 0 0 0 0 0 1 false');
SELECT shows($$SELECT stock.available('A'), stock.available('EMPTY'), stock.available('B')$$, '10 0 NULL');

SELECT refuses(call, 'unknown_sku', '{"available": null, "version": null}')
FROM unnest(ARRAY[$$decrement('B')$$, $$decrement('B', 1, 'k', 1)$$, $$decrement_cas('B')$$, $$increment('B', 1)$$,
                  $$set_available('B', 1)$$, $$set_on_hand('B', 1)$$, $$lock_item('B')$$, $$archive_item('B')$$,
                  $$repair('B')$$]) AS call;

-- decrement and increment
SELECT accepts($$decrement('A')$$, '{"available": 9, "attempts": null}');
SELECT accepts($$decrement('A', 6, reason => 'till 4')$$, '{"available": 3}');
SELECT refuses($$decrement('A', 4)$$, 'insufficient', '{"available": 3}');
SELECT accepts($$decrement('A', 3)$$, '{"available": 0}');     -- the exact remainder
SELECT refuses($$decrement('A')$$, 'insufficient', '{"available": 0}');
SELECT refuses($$decrement('EMPTY')$$, 'insufficient');
SELECT accepts($$increment('A', 5, 'delivery-1', reason => 'restock')$$, '{"available": 5}');
SELECT shows($$SELECT kind, available_delta, reserved_delta, allocated_delta, on_hand_delta, shortfall_delta,
                      order_key, idempotency_key, reason
               FROM stock.movements ORDER BY id$$,
             'create 10 0 0 10 0 NULL NULL NULL',
             'decrement -1 0 0 -1 0 NULL NULL NULL',
             'decrement -6 0 0 -6 0 NULL NULL till 4',
             'decrement -3 0 0 -3 0 NULL NULL NULL',
             'increment 5 0 0 5 0 NULL delivery-1 restock');
SELECT shows($$SELECT bool_and(actor = session_user AND at BETWEEN now() - interval '1 hour' AND now())
               FROM stock.movements$$, 'true');

-- decrement_cas: with nobody else about, the first attempt wins.
SELECT accepts($$decrement_cas('A')$$, '{"available": 4, "attempts": 1}');
SELECT refuses($$decrement_cas('A', 5)$$, 'insufficient', '{"available": 4, "attempts": 1}');
SELECT accepts($$decrement_cas('A', 4, max_attempts => 1, retry_for => '1 ms')$$, '{"available": 0, "attempts": 1}');

-- set_available leaves promised units alone.
SELECT accepts($$set_available('A', 10)$$, '{"available": 10}');
CALL given($$place_order('held', 'A', 2)$$);
CALL given_paid('sold', 'A:3');
SELECT accepts($$set_available('A', 0)$$, '{"available": 0}');
SELECT level_is('A', 0, reserved => 2, allocated => 3);
SELECT refuses($$decrement('A')$$, 'insufficient');
SELECT accepts($$set_available('A', 7)$$, '{"available": 7}');
SELECT level_is('A', 7, reserved => 2, allocated => 3);

-- Every change to the figures raises the version, and a form that was read before it is stale.
CREATE FUNCTION outdates_forms(change text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    seen bigint := version_of('V');
BEGIN
    CALL given(change);
    RETURN NEXT cmp_ok(version_of('V'), '>', seen, change || ' raises the version');
    RETURN QUERY
        SELECT refuses(format($f$%s('V', 10, expected_version => %s)$f$, name, seen), 'version_conflict',
                       jsonb_build_object('version', version_of('V'), 'available', stock.available('V')))
        FROM unnest('{decrement, increment, set_available, set_on_hand}'::text[]) AS name;
END $$;

CALL given($$create_item('V', 10)$$);
SELECT outdates_forms($$decrement('V', 3)$$);
SELECT level_is('V', 7);
SELECT outdates_forms(change) FROM unnest(ARRAY[
    $$increment('V', 3)$$, $$decrement_cas('V')$$, $$set_available('V', 20)$$, $$set_on_hand('V', 30)$$,
    $$place_order('v1', 'V', 2)$$, $$cancel_order('v1')$$, $$place_order('v2', 'V', 2)$$,
    $$amend_order('v2', cart('V:4'))$$, $$confirm_payment('v2', 'p')$$, $$cancel_lines('v2', cart('V:1'), 'c')$$,
    $$ship('v2')$$, $$return_lines('v2', true)$$]) AS change;

SELECT accepts($$set_available('V', 10, expected_version => version_of('V'))$$, '{"available": 10}');
SELECT accepts($$decrement('V', 2, expected_version => version_of('V'))$$, '{"available": 8}');
SELECT accepts($$increment('V', 1, expected_version => version_of('V'))$$, '{"available": 9}');
SELECT accepts($$set_on_hand('V', 5, expected_version => version_of('V'))$$, '{"available": 5}');
SELECT refuses($$decrement('V', 6, expected_version => version_of('V'))$$, 'insufficient');
SELECT refuses($$decrement('V', 1, expected_version => version_of('V') + 1)$$, 'version_conflict');
SELECT (answer($$decrement('V')$$) ->> 'version')::bigint AS reported \gset
SELECT is(:reported::bigint, version_of('V'), 'a result reports the version that the view shows');

SELECT accepts($$lock_item('V')$$, jsonb_build_object('available', 4, 'version', :reported, 'writes', false));

-- An archived item takes no new orders, and its open ones finish in every way.
CALL given($$create_item('OLD', 10)$$, $$place_order('pays', 'OLD')$$, $$place_order('expires', 'OLD')$$,
           $$place_order('cancels', 'OLD')$$, $$place_order('shrinks', 'OLD', 2)$$);
SELECT accepts($$archive_item('OLD')$$, '{"available": 5}');
SELECT replays($$archive_item('OLD', true)$$);
SELECT shows($$SELECT sku FROM stock.levels WHERE archived$$, 'OLD');
SELECT refuses(call, 'archived')
FROM unnest(ARRAY[$$decrement('OLD')$$, $$decrement('OLD', 99)$$, $$decrement('OLD', 1, expected_version => 1)$$,
                  $$decrement_cas('OLD')$$, $$place_order('new', 'OLD')$$, $$place_cart('new', cart('A:1 OLD:1'))$$,
                  $$amend_order('shrinks', cart('OLD:3'))$$]) AS call;
SELECT replays($$place_order('pays', 'OLD')$$);
SELECT accepts(call)
FROM unnest(ARRAY[$$begin_payment('pays')$$, $$confirm_payment('pays', 'p')$$, $$ship('pays')$$,
                  $$return_lines('pays', true)$$, $$cancel_order('cancels')$$,
                  $$amend_order('shrinks', cart('OLD:1'))$$, $$extend_order('shrinks', '1 day')$$]) AS call;
CALL make_overdue('expires');
SELECT is(stock.expire_orders(), 1::bigint, 'an order for an archived item expires');
SELECT level_is('OLD', 9, reserved => 1);
SELECT accepts(call)
FROM unnest(ARRAY[$$increment('OLD', 1)$$, $$set_available('OLD', 4)$$, $$set_on_hand('OLD', 3)$$,
                  $$lock_item('OLD')$$]) AS call;
SELECT refuses($$create_item('OLD')$$, 'exists');
SELECT accepts($$archive_item('OLD', false)$$);
SELECT replays($$archive_item('OLD', false)$$);
SELECT accepts($$decrement('OLD')$$, '{"available": 1}');

-- A sale spreads an item over several rows; every way of taking must still find all the units.
CREATE FUNCTION takes_everything(template text, units int) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    sku text := 'SPREAD-' || md5(template || units);
BEGIN
    CALL given(format('create_item(%L, %s)', sku, units + 1),
               format('set_sale(%L, %L, exclusive => false)', sku, ARRAY[sku]), format('decrement(%L)', sku));
    RETURN NEXT refuses(format(template, sku, units + 1), 'insufficient');
    RETURN NEXT accepts(format(template, sku, units));
    RETURN NEXT is(stock.available(sku), 0::bigint, 'nothing is left');
END $$;

SELECT takes_everything(template, units)
FROM unnest(ARRAY['decrement(%L, %s)', 'decrement_cas(%L, %s)', 'place_order(%1$L, %1$L, %2$s)',
                  'place_order(%1$L, %1$L, %2$s, sale_key => %1$L)']) AS template,
     unnest('{1, 3, 17, 1000}'::int[]) AS units;

CALL given($$create_item('HOT', 100)$$, $$set_sale('hot', '{HOT}', exclusive => false)$$);
SELECT shows($$SELECT count(*) FILTER (WHERE ok), min(available)
               FROM generate_series(1, 40) AS n, stock.decrement('HOT', 3, 'hot-' || n)$$, '33 1');
SELECT accepts($$increment('HOT', 50)$$, '{"available": 51}');
SELECT accepts($$set_available('HOT', 5)$$, '{"available": 5}');
SELECT accepts($$decrement('HOT', 5, expected_version => version_of('HOT'))$$, '{"available": 0}');

\ir lib/end.psql
