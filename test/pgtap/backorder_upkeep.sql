-- audit, repair and prune, for levels that have rules and backorders.
\ir lib/begin.psql
\ir lib/backorders.psql
BEGIN;

CALL given($$set_location('north')$$);
CALL given_item('BYSTANDER', 1, '2, 3, 4, true');
CALL given($$place_order('bystander', 'BYSTANDER', 2)$$, $$create_item('PLAIN', 999)$$);
SELECT replays($$repair('BYSTANDER')$$);

-- Of 3 units, 2 are safety stock.  One order holds 1 and waits for 2, a paid cart waits for 3, and 2 more can be sold.
-- In an edit, $1 is the level, $2 its allowance, and $3 the SKU, which is also the first order's key.
CREATE FUNCTION mends(edit text, problem text, place text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    item text := md5(edit || place);
    about text := one_line(format('%s at %s: ', edit, place));
    pool bigint;
    shown bigint;
    level stock.location_levels;
BEGIN
    CALL given_stock(format('%s@%s:3', item, place));
    CALL given(format('set_policy(%L, 2, 1, 7)', item), format('place_order(%1$L, %1$L, 3)', item));
    CALL given_paid(item || ' cart', item || ':3 PLAIN:1');
    PERFORM stock.settle();
    SELECT pool_id INTO STRICT pool FROM stock.backorder WHERE order_key = item;
    EXECUTE edit USING pool, pool + (1::bigint << 62), item;
    SELECT on_hand INTO shown FROM stock.levels WHERE sku = item;

    RETURN NEXT is(rows_of('SELECT DISTINCT sku FROM stock.audit()'), ARRAY[item], about || 'audit names the item');
    RETURN NEXT is(rows_of(format($q$SELECT DISTINCT detail ->> 'location' FROM stock.audit() WHERE problem ~ %L$q$, problem)),
                   ARRAY[coalesce(nullif(place, 'default'), 'NULL')], about || problem || ', with a location unless it is default');
    RETURN NEXT is(verdict(format('repair(%L)', item)), 'ok', about || 'repair');
    RETURN NEXT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', about || 'all agrees');
    RETURN NEXT is(verdict(format('repair(%L)', item)), 'ok replayed', about || 'once');

    -- The rules hold again, exactly, and the whole queue is filled.
    SELECT * INTO STRICT level FROM stock.location_levels WHERE sku = item AND location = place;
    RETURN NEXT is(level.on_hand::bigint, shown, about || 'on_hand stays');
    RETURN NEXT can_sell(item, greatest(greatest(shown - level.reserved - coalesce(level.safety_stock, 0), 0)
                                        + coalesce(level.backorder_limit, 0) - level.backordered, 0)::bigint, place);
    PERFORM stock.increment(item, 20, location => place), stock.settle();
    RETURN NEXT is(rows_of(format('SELECT backordered, withheld FROM stock.levels WHERE sku = %L', item)),
                   ARRAY['0 ' || coalesce(level.safety_stock, 0)], about || 'a delivery fills the queue');
END $$;

SELECT mends(edit, problem, place) FROM (VALUES
    ('UPDATE stock.backorder SET quantity = 1 WHERE order_key = $3', 'backorders_mismatch'),
    ('UPDATE stock.backorder SET quantity = 9 WHERE order_key = $3', 'backorders_mismatch'),
    ('UPDATE stock.backorder SET quantity = 5 - quantity WHERE pool_id = $1', 'backorders_mismatch'),
    ($$UPDATE stock.backorder SET order_key = 'nobody' WHERE order_key = $3$$, 'backorders_mismatch'),
    ('DELETE FROM stock.backorder WHERE order_key = $3', 'backorders_mismatch'),
    ('DELETE FROM stock.backorder WHERE pool_id = $1', 'backorders_mismatch'),
    ('UPDATE stock.order_record SET backordered = 1 WHERE order_key = $3', 'backorders_mismatch'),
    ($$UPDATE stock.order_record SET status = 'cancelled', cancelled_at = now() WHERE order_key = $3$$, 'backorders_mismatch'),
    ('DELETE FROM stock.order_record WHERE order_key = $3', 'backorders_mismatch'),
    ('UPDATE stock.bucket SET reserved = reserved + 1 WHERE counter_id = $2 AND slot = 0', 'backorders_mismatch'),
    ('DELETE FROM stock.bucket WHERE counter_id = $2', 'backorders_mismatch'),
    ('UPDATE stock.bucket SET available = available + 7 WHERE counter_id = $2 AND slot = 0', 'backorders_mismatch|policy_mismatch'),
    ('UPDATE stock.item SET backorder_locations = NULL WHERE sku = $3', 'backorders_mismatch|policy_mismatch'),
    ('UPDATE stock.policy SET safety_stock = 1 WHERE pool_id = $1', 'policy_mismatch'),
    ('UPDATE stock.policy SET safety_stock = NULL WHERE pool_id = $1', 'policy_mismatch'),
    ('DELETE FROM stock.policy WHERE pool_id = $1', 'policy_mismatch'),
    ('WITH gone AS (DELETE FROM stock.policy WHERE pool_id = $1)
      UPDATE stock.bucket SET kept = NULL, watch = NULL WHERE counter_id = $1', 'policy_mismatch'),
    ('UPDATE stock.bucket SET kept = kept + 1 WHERE counter_id = $1 AND slot = 0', 'policy_mismatch'),
    ('UPDATE stock.bucket SET watch = DEFAULT WHERE counter_id = $1', 'policy_mismatch'),
    ('UPDATE stock.bucket SET awaited = DEFAULT WHERE counter_id = $1', 'backorders_mismatch|policy_mismatch')
) AS cases (edit, problem), unnest('{default, north}'::text[]) AS place;
SELECT stands('BYSTANDER', 'default withheld 1 backordered 2');

-- The allowance is worked out from the rules, so an edited limit simply holds.
UPDATE stock.policy SET backorder_limit = 9 WHERE pool_id = (SELECT id FROM stock.item WHERE sku = 'BYSTANDER');
SELECT can_sell('BYSTANDER', 7);

-- Other damage is mended around the rules, and the queue keeps its order.
CALL given_item('Q', 2, 'safety_stock => 2, backorder_limit => 9');
CALL given($$place_order('q2', 'Q', 2)$$, $$place_order('q1', 'Q', 2)$$, $$increment('Q', 1)$$);
SELECT is_empty('SELECT * FROM stock.audit()', 'an unsettled level is no damage');
SELECT replays($$repair('Q')$$);
UPDATE stock.bucket SET available = available + 2 WHERE counter_id = (SELECT id FROM stock.item WHERE sku = 'Q') AND slot = 0;
SELECT accepts($$repair('Q')$$, '{"available": 0}');
SELECT settles(2);
SELECT queue_is('Q', 'q1:1');
SELECT stands('Q', 'default reserved 3 withheld 2 backordered 1');

-- Pruning keeps an order that waits, however old, and the rules.
CREATE FUNCTION prune_all() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    CALL wait_past(clock_timestamp() + '1 ms');
    RETURN stock.prune('1 ms');
END $$;
CALL given_item('P', 2, '1, 0, 9');
CALL given_paid('p filled', 'P:2');
CALL given_paid('p waits', 'P:2');
CALL given_paid('p cart', 'P:1 PLAIN:1');
CALL given_paid('p called off', 'P:1');
CALL given($$place_order('p cancelled', 'P')$$, $$cancel_order('p cancelled')$$, $$cancel_lines('p called off')$$, $$increment('P', 2)$$);
SELECT is(stock.settle(), 3::bigint, 'two fills and an alert');
CALL given($$ship('p filled')$$, $$ship('p waits', NULL, 'parcel 1')$$, $$ship('p cart', NULL, 'parcel 2')$$);
CREATE TABLE levels_before AS TABLE stock.location_levels;
SELECT cmp_ok(prune_all(), '>', 0::bigint, 'history is pruned');
SELECT shows($$SELECT order_key FROM stock.orders WHERE order_key LIKE 'p %' ORDER BY 1$$, 'p cart', 'p waits');
SELECT bag_eq('TABLE stock.location_levels', 'TABLE levels_before', 'levels and rules are as they were');
SELECT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', 'the books are true');
SELECT queue_is('P', 'p waits:1 p cart:1');
SELECT replays($$ship('p waits', NULL, 'parcel 1')$$);

-- It goes once it has shipped, with its fills.
CALL given($$increment('P', 2)$$);
SELECT cmp_ok(prune_all(), '>', 0::bigint, 'a delivery is pruned before it is handed out');
SELECT settles(2);
CALL given($$ship('p waits')$$, $$ship('p cart')$$);
SELECT is(prune_all(), 2::bigint, 'both orders go');
SELECT shows($$SELECT kind, on_hand_delta FROM stock.movements WHERE sku = 'P'$$, 'carried_forward 1');
SELECT can_sell('P', 9);

COMMIT;
\ir lib/end.psql
