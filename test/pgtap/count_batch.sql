-- A warehouse's whole count in one call.
\ir lib/begin.psql

CALL given($$create_item('A', 10)$$, $$create_item('B', 10)$$, $$create_item('C', 10)$$, $$create_item('007', 10)$$,
           $$create_item('7', 10)$$, $$place_order('held', 'B', 8)$$);

-- One answer a row, in the order given.
SELECT shows($$SELECT sku, ok, outcome, available FROM stock.set_on_hand_batch(cart('C:0 NEW:4 B:5 A:12'))$$,
             'C true ok 0', 'NEW false unknown_sku NULL', 'B true ok 0', 'A true ok 12');
SELECT level_is('B', 0, reserved => 8, shortfall => 3);
SELECT is_empty($$SELECT * FROM stock.set_on_hand_batch('[]')$$, 'an empty count has no answers');

SELECT count(*) AS movements FROM stock.movements \gset
SELECT shows($$SELECT outcome FROM stock.set_on_hand_batch(cart('A:12 B:5'))$$, 'ok', 'ok');
SELECT is(count(*), :movements::bigint, 'a count that changes nothing writes no movement') FROM stock.movements;

SELECT shows($$SELECT sku, outcome, available FROM stock.set_on_hand_batch(
               '[{"sku": "007", "quantity": "0012"}, {"sku": 7, "quantity": 3.0}, {"sku": "\ufeffC ", "quantity": 1}]')$$,
             '007 ok 12', '7 ok 3', 'C ok 1');

-- A SKU that is listed twice is refused both times, even if the figures agree.
SELECT shows($$SELECT sku, outcome FROM stock.set_on_hand_batch(
               cart('A:1 C:2 A:1 7:5') || '[{"sku": " 7", "quantity": 6}]' || cart('NEW:1 NEW:1'), create_missing => true)$$,
             'A duplicate_sku', 'C ok', 'A duplicate_sku', '7 duplicate_sku', '7 duplicate_sku',
             'NEW duplicate_sku', 'NEW duplicate_sku');
SELECT shows($$SELECT stock.available('A'), stock.available('7'), stock.available('NEW')$$, '12 3 NULL');

-- A row with a bad quantity is a duplicate too, wherever it stands, and stays invalid itself.
SELECT shows($$SELECT sku, outcome, available FROM stock.set_on_hand_batch(
               cart('A:5 A:-2 7:-2 7:5 7:-3 NEW:1 C:2') || '[{"sku": "NEW"}, {"sku": "007", "quantity": 1, "bin": 4}]'
               || cart('007:2'), create_missing => true)$$,
             'A duplicate_sku NULL', 'A invalid NULL', '7 invalid NULL', '7 duplicate_sku NULL', '7 invalid NULL',
             'NEW duplicate_sku NULL', 'C ok 2', 'NEW invalid NULL', '007 invalid NULL', '007 duplicate_sku NULL');
SELECT shows($$SELECT stock.available('A'), stock.available('7'), stock.available('NEW')$$, '12 3 NULL');

-- But only at its own location.
CALL given($$set_location('north')$$, $$create_item('N', 1, location => 'north')$$);
SELECT shows(format($$SELECT outcome FROM stock.set_on_hand_batch(
                      '[{"sku": "N", "quantity": -2, "location": %s}, {"sku": "N", "quantity": 5}]')$$, place), 'invalid', want)
FROM (VALUES ('"north"', 'duplicate_sku'), ('null', 'duplicate_sku'), ('"default"', 'ok'), ('"nowhere"', 'ok'), ('""', 'ok'))
     AS cases (place, want);

-- A bad row says why, and does not stop its neighbours.
SELECT shows(format($$SELECT ok, outcome, detail ->> 'error' <> '' FROM stock.set_on_hand_batch(
                      jsonb_build_array(%L::jsonb) || cart('C:3'), create_missing => true)$$, bad),
             'false invalid true', 'true ok NULL')
FROM unnest(ARRAY['null', '5', '"A"', '[]', '{}', '{"sku": "A"}', '{"quantity": 1}', '{"sku": null, "quantity": 1}',
                  '{"sku": "", "quantity": 1}', '{"sku": " ", "quantity": 1}', '{"sku": 1.5, "quantity": 1}',
                  '{"sku": true, "quantity": 1}', '{"sku": "A", "quantity": null}', '{"sku": "A", "quantity": -1}',
                  '{"sku": "A", "quantity": 1.5}', '{"sku": "A", "quantity": ""}', '{"sku": "A", "quantity": "1,000"}',
                  '{"sku": "A", "quantity": "n/a"}', '{"sku": "A", "quantity": 1000000000000001}',
                  '{"sku": "A", "quantity": 1e40}', '{"sku": "A", "quantity": [1]}',
                  '{"sku": "A", "quantity": 1, "bin": 4}', '{"sku": "a", "quantity": 1}',
                  format('{"sku": "%s", "quantity": 1}', repeat('x', 256))]) AS bad;
SELECT level_is('A', 12);
SELECT shows($$SELECT sku FROM stock.set_on_hand_batch('[{"sku": "A", "quantity": -1}]')$$, 'A');

-- create_missing
SELECT shows($$SELECT sku, outcome, available
               FROM stock.set_on_hand_batch(cart('NEW:4 A:1 NONE:0 new:2'), create_missing => true)$$,
             'NEW ok 4', 'A ok 1', 'NONE ok 0', 'new invalid NULL');
SELECT accepts($$decrement('NEW', 4)$$);

-- counted_at applies to every row.
SELECT clock_timestamp() AS taken \gset
CALL given($$increment('A', 5)$$, $$set_on_hand('C', 9)$$);
SELECT shows(format($$SELECT sku, outcome, available FROM stock.set_on_hand_batch(cart('A:20 C:20 LATE:20'), %L, true)$$,
                    :'taken'),
             'A ok 25', 'C stale_count 9', 'LATE ok 20');
SELECT refuses($$set_on_hand('LATE', 1, counted_at => now() - interval '1 day')$$, 'stale_count');
SELECT rejects($$set_on_hand_batch(cart('A:1'), now() + '1 min')$$, 'counted_at');
SELECT rejects(format('set_on_hand_batch(%L)', counts), 'counts') FROM unnest(ARRAY['{}', '1', '"[]"', 'null']) AS counts;

-- So does reason.
SELECT shows($$SELECT outcome FROM stock.set_on_hand_batch(cart('A:29 FOUND:1'), NULL, true, reason => 'year end')$$, 'ok', 'ok');
SELECT shows($$SELECT sku, kind FROM stock.movements WHERE reason = 'year end' ORDER BY sku$$, 'A count', 'FOUND count');
SELECT rejects($$set_on_hand_batch('[]', reason => repeat('x', 1025))$$, 'reason');

-- The whole batch runs, however few of its answers are read.
SELECT shows($$SELECT (stock.set_on_hand_batch(cart('A:31 C:32'))).sku LIMIT 1$$, 'A');
SELECT level_is('C', 32);

\ir lib/end.psql
