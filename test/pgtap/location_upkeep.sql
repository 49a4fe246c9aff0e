-- audit, repair and prune, for items at several locations and for inbounds.
\ir lib/begin.psql
\ir lib/locations.psql

CALL given($$set_location('a', 1)$$, $$set_location('b', 2)$$, $$set_location('cage', sellable => false)$$);

CREATE FUNCTION pool_of(item text, place text) RETURNS bigint LANGUAGE sql AS $$
    SELECT id + (number::bigint << 48) FROM stock.item i, stock.location_record WHERE i.sku = item AND location = place
$$;

-- Of 4 units at a and 10 at b, an order holds 4 and 2.  A transfer has taken 5 from b, of which 2 have reached the cage.
-- In an edit, $1 is the level at b, $2 that at a, and $3 the SKU, which is also every key.
CREATE FUNCTION mends(edit text, problem text, about jsonb) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    item text := md5(edit);
    name text := one_line(edit) || ': ';
    on_hand bigint;
BEGIN
    CALL given_stock(format('%1$s@a:4 %1$s@b:2', item));
    CALL given(format('place_order(%1$L, %1$L, 6)', item), format($c$increment(%L, 8, location => 'b')$c$, item),
               format($c$send_transfer(%L, cart(%L), 'b', 'a')$c$, item, item || ':5'),
               format($c$receive_inbound(%1$L, cart(%2$L), %1$L, 'cage')$c$, item, item || ':2'));
    EXECUTE edit USING pool_of(item, 'b'), pool_of(item, 'a'), item;

    RETURN NEXT is(rows_of('SELECT DISTINCT sku FROM stock.audit()'), ARRAY[item], name || 'audit names the item');
    RETURN NEXT isnt_empty(format('SELECT FROM stock.audit() WHERE problem = %L AND detail @> %L', problem,
                                  replace(about::text, '$3', item)), name || problem);
    RETURN NEXT is(verdict(format('repair(%L)', item)), 'ok', name || 'repair');
    RETURN NEXT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', name || 'all agrees');
    RETURN NEXT is(verdict(format('repair(%L)', item)), 'ok replayed', name || 'once');

    -- The item works again.
    PERFORM stock.cancel_order(item), stock.receive_inbound(item);
    SELECT sum(l.on_hand) INTO on_hand FROM stock.location_levels AS l WHERE sku = item AND location <> 'cage';
    RETURN NEXT is(verdict(format($c$place_order('again %1$s', %1$L, %2$s)$c$, item, on_hand)), 'ok', name || 'every unit can be sold');
END $$;

SELECT mends(edit, problem, about::jsonb) FROM (VALUES
    ('UPDATE stock.bucket SET available = available + 7 WHERE counter_id = $1 AND slot = 0', 'ledger_mismatch', '{"location": "b"}'),
    ('UPDATE stock.bucket SET reserved = reserved + CASE counter_id WHEN $1 THEN 1 ELSE -1 END WHERE counter_id IN ($1, $2) AND slot = 0',
     'orders_mismatch', '{"location": "a"}'),
    ('UPDATE stock.bucket SET shortfall = 1 WHERE counter_id = $1 AND slot = 0', 'impossible_level', '{"location": "b"}'),
    ('UPDATE stock.bucket SET depth = 6 WHERE counter_id = $1', 'broken_buckets', '{"location": "b"}'),
    ('DELETE FROM stock.bucket WHERE counter_id = $1', 'ledger_mismatch', '{"location": "b"}'),
    ($$UPDATE stock.movement SET pool_id = $2 WHERE pool_id = $1 AND kind = 'increment'$$, 'ledger_mismatch', '{"location": "a"}'),
    ('UPDATE stock.order_line SET quantity = 1 WHERE order_key = $3', 'orders_mismatch', '{}'),
    ('UPDATE stock.item SET locations = NULL WHERE sku = $3', 'unlisted_location', '{"location": "b"}'),
    ('UPDATE stock.item SET locations = locations[2:] WHERE sku = $3', 'unlisted_location', '{}'),
    ('UPDATE stock.inbound_line SET received = 4, outstanding = 1 WHERE sku = $3', 'inbound_mismatch', '{"inbound_key": "$3"}'),
    ('UPDATE stock.inbound_line SET quantity = 9, outstanding = 7 WHERE sku = $3', 'inbound_mismatch', '{"inbound_key": "$3"}'),
    ('UPDATE stock.inbound_line SET outstanding = 1 WHERE sku = $3', 'inbound_mismatch', '{"inbound_key": "$3"}')
) AS cases (edit, problem, about);
SELECT shows('SELECT DISTINCT quantity, received, outstanding FROM stock.inbound', '5 5 0');

-- The correction is made where the damage is.
CALL given_stock('X@a:3 X@b:4');
UPDATE stock.bucket SET available = 6 WHERE counter_id = pool_of('X', 'b');
SELECT accepts($$repair('X')$$, '{"available": 9}');
SELECT shows($$SELECT location, on_hand_delta FROM stock.movements WHERE sku = 'X' AND kind = 'repair'$$, 'b 2');

-- Pruning, from a clean slate.
SELECT format('TRUNCATE %s', string_agg(name::text, ', ')) FROM private_table WHERE name <> 'stock.location_record'::regclass \gexec
CREATE FUNCTION prune_all(max_rows int DEFAULT NULL) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    CALL wait_past(clock_timestamp() + '1 ms');
    RETURN stock.prune('1 ms', max_rows);
END $$;

CALL given_stock('X@a:30 X@b:30 Y@a:9');
CALL given_paid('split', 'X:35');
CALL given($$move_order('split', 'b', cart('X:10'))$$, $$ship('split')$$, $$return_lines('split', true, cart('X:1'), 'back', location => 'cage')$$,
           $$send_transfer('done', cart('X:2 Y:2'), 'a', 'b')$$, $$receive_inbound('done', NULL, 'receipt 1')$$,
           $$expect_inbound('closed', cart('X:5'), 'a')$$, $$close_inbound('closed')$$,
           $$send_transfer('open', cart('X:3'), 'b', 'a')$$, $$receive_inbound('open', cart('X:1'), 'receipt 2')$$,
           $$place_order('pending', 'X', 22)$$);
CREATE TABLE levels_before AS TABLE stock.location_levels;
SELECT is(stock.prune('1 day'), 0::bigint, 'nothing is a day old');
SELECT format('SELECT is(prune_all(1), 1::bigint, %L)', 'step ' || n),
       $$SELECT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', 'leaves the books true')$$
FROM generate_series(1, 6) AS n \gexec
SELECT is(prune_all(), 0::bigint, 'that was an order, two inbounds and three movements');
SELECT bag_eq('TABLE stock.location_levels', 'TABLE levels_before', 'every level is as it was');
SELECT shows($$SELECT sku, location, kind FROM stock.movements WHERE order_key IS NULL ORDER BY 1, 2, 3$$,
             'X a carried_forward', 'X a receive', 'X b carried_forward', 'X b transfer', 'X cage carried_forward',
             'Y a carried_forward', 'Y b carried_forward');
SELECT shows('SELECT DISTINCT order_key FROM stock.order_sources UNION ALL SELECT inbound_key FROM stock.inbound', 'pending', 'open');

-- An open inbound keeps its receipts' keys, and a pruned one frees them with its own.
SELECT replays($$receive_inbound('open', cart('X:1'), 'receipt 2')$$);
SELECT refuses($$receive_inbound('done')$$, 'unknown_inbound');
SELECT accepts(call) FROM unnest(ARRAY[$$expect_inbound('done', cart('Y:7'), 'a')$$, $$receive_inbound('done', NULL, 'receipt 1')$$]) AS call;

-- Its age counts from its last change.
UPDATE stock.inbound_record SET created_at = created_at - interval '2 days', changed_at = changed_at - interval '2 days';
CALL given($$receive_inbound('open')$$);
SELECT is(stock.prune('1 day'), 1::bigint, 'an old inbound that has only just arrived stays');
SELECT shows('SELECT inbound_key FROM stock.inbound', 'open');

-- A level has still seen units when its ledger has been folded to zero.
CALL given_stock('Z@a:1 Z@b:1');
CALL given($$decrement('Z', location => 'a')$$);
SELECT cmp_ok(prune_all(), '>', 0::bigint, 'the ledger is folded');
SELECT refuses($$set_on_hand('Z', 5)$$, 'location_required');

\ir lib/end.psql
