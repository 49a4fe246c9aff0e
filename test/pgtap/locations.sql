-- Locations, and the level that an item has at each.
\ir lib/begin.psql
\ir lib/locations.psql

CREATE VIEW listed AS SELECT location, priority, sellable FROM stock.locations WHERE shop = 'default' ORDER BY 1;

SELECT is_empty('TABLE stock.locations', 'an unused shop shows no location');
SELECT replays($$set_location('default')$$);
CALL given($$create_item('PLAIN', 5)$$);
SELECT shows('TABLE listed', 'default 100 true');
SELECT stands('PLAIN', 'default available 5');

-- NULL keeps a setting.  A name is trimmed, and has no twin in another case.
SELECT accepts($$set_location(' a ')$$, '{"available": null, "version": null}');
SELECT accepts($$set_location('b', -2147483648, false)$$);
SELECT accepts($$set_location('cage', sellable => false)$$);
SELECT shows('TABLE listed', 'a 100 true', 'b -2147483648 false', 'cage 100 false', 'default 100 true');
SELECT accepts(call) FROM unnest(ARRAY[$$set_location('b', sellable => true)$$, $$set_location('cage', 0)$$,
                                       $$set_location('default', 2147483647)$$]) AS call;
SELECT shows('TABLE listed', 'a 100 true', 'b -2147483648 true', 'cage 0 false', 'default 2147483647 true');
SELECT replays(call) FROM unnest(ARRAY[$$set_location('cage')$$, $$set_location(U&'\00A0cage', 0, false)$$]) AS call;
SELECT rejects(format('set_location(%L)', name), 'location', '22023') FROM unnest('{A, Default, " "}'::text[]) AS name;
SELECT accepts($$set_location('A', shop => 'other')$$);
SELECT shows($$SELECT location FROM stock.locations WHERE shop = 'other' ORDER BY 1$$, 'A', 'default');

-- A call changes one level and reports that one.  The item's figures are the sums.
SELECT accepts($$create_item('X', 10, location => 'a')$$, '{"available": 10, "version": 1}');
SELECT stands('X', 'a available 10');
SELECT accepts(call, jsonb_build_object('available', available)) FROM (VALUES
    ($$increment('X', 7, location => ' b ')$$, 7), ($$decrement('X', 2, location => 'b')$$, 5),
    ($$decrement_cas('X', location => 'b')$$, 4), ($$set_available('X', 6, location => 'b')$$, 6),
    ($$set_on_hand('X', 3, location => 'b')$$, 3), ($$lock_item('X')$$, 13)) AS cases (call, available);
SELECT stands('X', 'a available 10', 'b available 3');
SELECT is(stock.available('X'), 13::bigint, 'available() adds the locations up');
SELECT is(ARRAY[version_at('X', 'a'), version_of('X')], ARRAY[1, 1 + version_at('X', 'b')], 'and so does the version');
SELECT shows($$SELECT kind, location, on_hand_delta FROM stock.movements WHERE sku = 'X' ORDER BY id$$,
             'create a 10', 'increment b 7', 'decrement b -2', 'decrement b -1', 'set_available b 2', 'count b -3');
SELECT refuses($$decrement('X', 4, location => 'b')$$, 'insufficient', short('X 4/3') || '{"available": 3}');
SELECT refuses($$create_item('X', 1, location => 'b')$$, 'exists', '{"available": 3}');
SELECT refuses($$increment('X', 1, NULL, 1, location => 'b')$$, 'version_conflict');
SELECT accepts($$increment('X', 1, NULL, 1, location => 'a')$$);

-- Where the item has never been, it has no units and version 0.
SELECT refuses($$decrement('X', location => 'default')$$, 'insufficient', '{"available": 0, "version": 0}');
SELECT refuses($$create_item('X', 1, location => 'default')$$, 'exists', '{"available": 0, "version": 0}');
SELECT refuses($$increment('X', 1, NULL, 1, location => 'default')$$, 'version_conflict');
SELECT accepts($$set_on_hand('X', 0, NULL, 0, location => 'default')$$);
SELECT stands('X', 'a available 11', 'b available 3', 'default');
SELECT refuses($$increment('X', 1, NULL, 0, location => 'default')$$, 'version_conflict');

CREATE VIEW level_call AS SELECT unnest('{decrement, decrement_cas, increment, set_available, set_on_hand}'::text[]) AS name;
SELECT refuses(format($$%s('X', 1, location => %L)$$, name, place), 'unknown_location', jsonb_build_object('detail.location', place))
FROM (TABLE level_call UNION ALL VALUES ('create_item')) AS c, unnest('{nowhere, A}'::text[]) AS place;
SELECT refuses($$create_item('NEW', 1, location => 'nowhere')$$, 'unknown_location');
SELECT refuses($$increment('NEW', 1, location => 'nowhere')$$, 'unknown_sku');

-- No location means the only one that has seen units.
SELECT refuses(format($$%s('X', 1)$$, name), 'location_required', '{"available": null, "version": null}') FROM level_call;
CALL given_stock('ONE@b:9 NONE@b:0 TWO@a:0 EMPTIED@a:1 EMPTIED@b:1');
CALL given($$set_on_hand('ONE', 0, location => 'a')$$, $$set_on_hand('TWO', 0, location => 'b')$$,
           $$decrement('EMPTIED', location => 'a')$$);
SELECT accepts(format($$%s('ONE', 2)$$, name)) FROM level_call;
SELECT stands('ONE', 'a', 'b available 2');
SELECT accepts(format('increment(%L, 4)', sku)) FROM unnest('{NONE, TWO}'::text[]) AS sku;
SELECT stands('NONE', 'b available 4');
SELECT stands('TWO', 'a', 'b', 'default available 4');
SELECT refuses($$increment('EMPTIED', 1)$$, 'location_required');

-- The till need not name its location beside a cage.  Whatever adds or counts must.
CALL given_stock('T@a:5 T@cage:3');
SELECT accepts($$decrement('T')$$, '{"available": 4}');
SELECT accepts($$decrement_cas('T')$$, '{"available": 3}');
SELECT refuses($$decrement('T', 4)$$, 'insufficient', short('T 4/3'));
SELECT refuses(format($$%s('T', 1)$$, name), 'location_required') FROM level_call WHERE name NOT LIKE 'decrement%';

-- Units at a location that is not sellable are withheld, but can still be written off.
SELECT stands('T', 'a available 3', 'cage withheld 3');
SELECT shows($$SELECT available, withheld, on_hand, stock.available('T') FROM stock.levels WHERE sku = 'T'$$, '3 3 6 3');
SELECT refuses($$decrement('T', 4, location => 'cage')$$, 'insufficient', short('T 4/3') || '{"available": 0}');
SELECT accepts(format($$%s('T', location => 'cage')$$, name), '{"available": 0}') FROM level_call WHERE name LIKE 'decrement%';
SELECT refuses($$set_available('T', 1, location => 'cage')$$, 'not_sellable');
SELECT answers($$set_available('T', 0, location => 'cage')$$, '{"outcome": "ok", "available": 0}');
SELECT stands('T', 'a available 3', 'cage withheld 1');

-- Closing a location leaves its orders, its versions and the ledger alone.
CALL given($$place_order('t', 'T', 2)$$);
SELECT version_of('T') AS version, count(*) AS movements FROM stock.movements \gset
CALL given($$set_location('a', sellable => false)$$);
SELECT stands('T', 'a reserved 2 withheld 1', 'cage withheld 1');
SELECT is(ARRAY[version_of('T'), count(*)], ARRAY[:version, :movements]::bigint[], 'no version and no movement') FROM stock.movements;
SELECT refuses($$place_order('closed', 'T')$$, 'insufficient', short('T 1/0'));
SELECT refuses($$decrement('T')$$, 'location_required');
CALL given($$cancel_order('t')$$);
SELECT stands('T', 'a withheld 3', 'cage withheld 1');
CALL given($$set_location('a', sellable => true)$$, $$place_order('p1', 'PLAIN')$$, $$set_location('default', sellable => false)$$);
SELECT stands('T', 'a available 3', 'cage withheld 1');
SELECT stands('PLAIN', 'default reserved 1 withheld 4');
SELECT is(stock.available('PLAIN'), 0::bigint, 'default can be closed too');
SELECT refuses($$place_order('p2', 'PLAIN')$$, 'insufficient');
SELECT accepts($$decrement('PLAIN')$$, '{"available": 0}');
CALL given($$set_location('default', sellable => true)$$);
SELECT accepts($$place_order('p2', 'PLAIN', 3)$$);

-- A shortfall, and the time of a count, belong to one location.
CALL given_stock('S@a:4 S@b:4');
CALL given($$place_order('s', 'S', 3, locations => '{a}')$$, $$subscribe('watcher', '{shortfall}')$$);
SELECT clock_timestamp() AS earlier \gset
CALL given($$set_on_hand('S', 1, location => 'a')$$, $$increment('S', 1, location => 'a')$$, $$increment('S', 2, location => 'b')$$);
SELECT stands('S', 'a reserved 3 shortfall 1', 'b available 6');
SELECT level_is('S', 6, reserved => 3, shortfall => 1);
SELECT shows($$SELECT sku, detail FROM stock.take_events('watcher')$$, 'S {"location": "a", "shortfall": 2}');
SELECT refuses($$set_available('S', 1, location => 'a')$$, 'in_shortfall');
SELECT refuses(format($$set_on_hand('S', 9, counted_at => %L, location => 'a')$$, :'earlier'), 'stale_count');
SELECT accepts(format($$set_on_hand('S', 9, counted_at => %L, location => 'b')$$, :'earlier'), '{"available": 11}');
SELECT shows(format($$SELECT counted_at = %1$L, occurred_at = %1$L FROM stock.location_levels JOIN stock.movements USING (sku, location)
                      WHERE sku = 'S' AND kind = 'count' ORDER BY location$$, :'earlier'), 'false false', 'true true');
SELECT leaves($$place_order('s2', 'S', 11)$$, 'S@b:11');
CALL given($$set_location('a', sellable => false)$$);
SELECT refuses($$set_available('S', 1, location => 'a')$$, 'in_shortfall');
CALL given($$set_location('a', sellable => true)$$);

-- Archiving closes every location.
SELECT accepts($$archive_item('X')$$, '{"available": 14}');
SELECT refuses(format(template, place), 'archived')
FROM unnest(ARRAY[$$decrement('X', location => %L)$$, $$place_order('x', 'X', locations => ARRAY[%L])$$]) AS template,
     unnest('{a, b}'::text[]) AS place;
CALL given($$archive_item('X', false)$$);

-- The location counts for a key as it was given.
CALL given_stock('K@a:50');
SELECT accepts(format($$%1$s('K', 5, %1$L, location => 'a')$$, name)) FROM level_call;
SELECT replays(format($$%1$s('K', 5, %1$L, location => ' a')$$, name), '{"available": 5}') FROM level_call;
SELECT refuses(format($$%1$s('K', 5, %1$L, location => %2$L)$$, name, place), 'key_conflict')
FROM level_call, unnest('{b, nowhere, NULL}'::text[]) AS place;
CALL given($$increment('K', 1, 'unnamed')$$, $$increment('K', 1, location => 'b')$$);
SELECT replays($$increment('K', 1, 'unnamed')$$, '{"available": null, "version": null}');

-- In a batch of counts, a row's location wins over the call's.
CREATE FUNCTION counts(list text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_agg(jsonb_build_object('sku', sku, 'quantity', quantity, 'location', nullif(location, '-'))) FROM units(list)
$$;
CREATE FUNCTION counted(arguments text, VARIADIC want text[]) RETURNS text LANGUAGE sql AS $$
    SELECT shows(format('SELECT outcome, available FROM stock.set_on_hand_batch(%s)', arguments), VARIADIC want)
$$;
SELECT counted($$counts('X@b:2 X@-:1 X@cage:3 K@nowhere:1'), location => 'a'$$, 'ok 2', 'ok 1', 'ok 0', 'unknown_location NULL');
SELECT stands('X', 'a available 1', 'b available 2', 'cage withheld 3', 'default');
SELECT counted($$counts('X@-:7 ONE@-:7')$$, 'location_required NULL', 'ok 7');
SELECT counted($$counts('X@-:7 X@a:8'), location => 'nowhere'$$, 'unknown_location NULL', 'ok 8');
SELECT shows($$SELECT outcome FROM stock.set_on_hand_batch(counts('X@a:1 X@b:5 X@a:1 ONE@-:1 ONE@b:1 NONE@a:6 NONE@-:5'))$$,
             'duplicate_sku', 'ok', 'duplicate_sku', 'duplicate_sku', 'duplicate_sku', 'ok', 'ok');
SELECT stands('NONE', 'a available 6', 'b available 5');
SELECT counted($$counts('N1@a:1 N1@b:2 N2@nowhere:3'), create_missing => true$$, 'ok 1', 'ok 2', 'unknown_location NULL');
SELECT stands('N1', 'a available 1', 'b available 2');
SELECT is(stock.available('N2'), NULL, 'a row with an unknown location makes no item');
SELECT answers(format($$set_on_hand_batch('[{"sku": "ONE", "quantity": 1, "location": %s}]')$$, place),
               '{"outcome": "invalid", "writes": false}')
FROM unnest(ARRAY['""', '" "', '1.5', 'true', '["a"]', to_json(repeat('x', 256))::text]) AS place;

-- The connection forgets a location, and a level, that were rolled back.
BEGIN;
CALL given($$set_location('ghost', 1)$$, $$increment('ONE', 5, location => 'ghost')$$, $$place_order('g', 'ONE', 12)$$);
ROLLBACK;
SELECT refuses($$increment('ONE', 1, location => 'ghost')$$, 'unknown_location');
SELECT accepts($$set_location('GHOST')$$);
SELECT refuses($$place_order('g', 'ONE', 8)$$, 'insufficient', short('ONE 8/7'));

\ir lib/end.psql
