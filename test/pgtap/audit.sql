-- After a hand edit of the private tables, audit names the item and repair mends it.
\ir lib/begin.psql

CALL given($$create_item('BYSTANDER', 5)$$, $$place_order('bystander', 'BYSTANDER')$$);
SELECT replays($$repair('BYSTANDER')$$);

-- The item has 10 units: 5 available, 2 reserved and 3 allocated.  In an edit, $1 is its id and $2 its SKU.
CREATE FUNCTION mends(edit text, spread bool) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    item text := md5(edit || spread);
    about text := one_line(format('%s (spread: %s): ', edit, spread));
    before stock.levels;
    after stock.levels;
BEGIN
    CALL given(format('create_item(%L, 10)', item));
    IF spread THEN
        CALL given(format('set_sale(%L, %L, exclusive => false)', item, ARRAY[item]));
    END IF;
    CALL given(format('place_order(%1$L, %1$L, 2)', item));
    CALL given_paid(item || ' paid', item || ':3');
    EXECUTE edit USING (SELECT id FROM stock.item AS i WHERE sku = item), item;

    SELECT * INTO before FROM stock.levels WHERE sku = item;
    RETURN NEXT is(rows_of('SELECT DISTINCT shop, sku FROM stock.audit()'), ARRAY['default ' || item], about || 'audit names it');
    RETURN NEXT is(verdict(format('repair(%L)', item)), 'ok', about || 'repair');
    SELECT * INTO after FROM stock.levels WHERE sku = item;
    RETURN NEXT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', about || 'all agrees');
    RETURN NEXT ok(after.on_hand = greatest(before.on_hand, 0) AND after.version > before.version,
                   about || 'on_hand stays and the version rises');
    RETURN NEXT is(verdict(format('repair(%L)', item)), 'ok replayed', about || 'once');

    -- The item works again.
    PERFORM stock.cancel_order(item), stock.cancel_lines(item || ' paid'), stock.increment(item, 1);
    RETURN NEXT is(verdict(format('decrement(%L, %s)', item, after.on_hand + 1)), 'ok', about || 'every unit can be sold');
END $$;

SELECT mends(edit, spread)
FROM unnest(ARRAY[
         'UPDATE stock.bucket SET available = available + 7 WHERE counter_id = $1 AND slot = 0',
         'UPDATE stock.bucket SET available = 0 WHERE counter_id = $1',
         'UPDATE stock.bucket SET reserved = reserved + 4 WHERE counter_id = $1 AND slot = 0',
         'UPDATE stock.bucket SET reserved = 0, allocated = 0, available = 0 WHERE counter_id = $1',
         'UPDATE stock.bucket SET allocated = allocated - 50 WHERE counter_id = $1 AND slot = 0',
         'UPDATE stock.bucket SET shortfall = 2 WHERE counter_id = $1 AND slot = 0',
         'UPDATE stock.bucket SET depth = 6 WHERE counter_id = $1',
         'UPDATE stock.bucket SET depth = -1 WHERE counter_id = $1',
         'INSERT INTO stock.bucket VALUES ($1, 16, 5, 3, 0, 0, 0, 0, now())',
         'INSERT INTO stock.bucket VALUES ($1, 512, 9, 0, 0, 0, 0, 0, now())',
         'DELETE FROM stock.bucket WHERE counter_id = $1 AND slot = 0',
         'DELETE FROM stock.bucket WHERE counter_id = $1',
         $$UPDATE stock.movement SET available_delta = 99 WHERE pool_id = $1 AND kind = 'create'$$,
         $$DELETE FROM stock.movement WHERE pool_id = $1 AND kind = 'create'$$,
         $$UPDATE stock.order_record SET allocation_id = NULL WHERE pool_id = $1$$,
         $$UPDATE stock.order_record SET status = 'cancelled', cancelled_at = now() WHERE order_key = $2$$,
         'UPDATE stock.order_record SET quantity = 20 WHERE order_key = $2',
         $$DELETE FROM stock.order_record WHERE order_key = $2 || ' paid'$$]) AS edit,
     unnest('{false, true}'::bool[]) AS spread;

-- The sale has a quantity of 8, of which ann has 2 and bob 3.  In an edit, $1 is its id.
CREATE FUNCTION mends_sale(edit text, expected text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    sale text := md5(edit);
    about text := one_line(edit) || ': ';
BEGIN
    CALL given(format('create_item(%L, 50)', sale || '-1'), format('create_item(%L, 50)', sale || '-2'),
               format('set_sale(%L, %L, quantity => 8, per_buyer => 3)', sale, ARRAY[sale || '-1', sale || '-2']),
               format($c$place_order(%L, %L, 2, 'ann', sale_key => %L)$c$, sale || 'ann', sale || '-1', sale),
               format($c$place_order(%L, %L, 3, 'bob', sale_key => %L)$c$, sale || 'bob', sale || '-2', sale));
    EXECUTE edit USING (SELECT id FROM stock.sale AS s WHERE sale_key = sale);

    RETURN NEXT is(rows_of(format($q$SELECT sku, detail ->> 'sale_key' FROM stock.audit() WHERE problem = %L$q$, expected)),
                   ARRAY[format('%1$s-1 %1$s', sale)], about || 'audit names the sale and an item of it');
    RETURN NEXT is(verdict(format('repair(%L)', sale || '-2')), 'ok', about || 'repair of any of its items');
    RETURN NEXT is_empty('SELECT * FROM stock.audit()', about || 'all agrees');
    RETURN NEXT is(verdict(format('repair(%L)', sale || '-1')), 'ok replayed', about || 'once');
    RETURN NEXT is(ARRAY(SELECT (stock.place_order(sale || n, sale || '-1', units, buyer, sale_key => sale)).ok
                         FROM unnest('{2, 1, 3, 2}'::int[], '{ann, ann, cy, cy}'::text[]) WITH ORDINALITY AS o (units, buyer, n)),
                   '{false, true, false, true}', about || 'both limits hold again, exactly');
END $$;

SELECT mends_sale(edit, problem) FROM (VALUES
    ('UPDATE stock.bucket SET available = available + 7 WHERE counter_id = $1 AND slot = 0', 'quota_mismatch'),
    ('UPDATE stock.bucket SET available = available + reserved, reserved = 0 WHERE counter_id = $1', 'quota_mismatch'),
    ('UPDATE stock.bucket SET reserved = reserved + available, available = 0 WHERE counter_id = $1', 'quota_mismatch'),
    ('UPDATE stock.bucket SET allocated = 1 WHERE counter_id = $1 AND slot = 0', 'quota_mismatch'),
    ('UPDATE stock.bucket SET depth = 99 WHERE counter_id = $1', 'broken_quota'),
    ('DELETE FROM stock.bucket WHERE counter_id = $1 AND slot = 0', 'broken_quota'),
    ('DELETE FROM stock.bucket WHERE counter_id = $1', 'broken_quota'),
    ('INSERT INTO stock.bucket VALUES ($1, 512, 3, 0, 0, 0, 0, 0, now())', 'broken_quota'),
    ('UPDATE stock.tally SET units = 3 WHERE sale_id = $1', 'tally_mismatch'),
    ('DELETE FROM stock.tally WHERE sale_id = $1', 'tally_mismatch'),
    ($$INSERT INTO stock.tally VALUES ($1, 3, false, 'cy')$$, 'tally_mismatch')) AS cases (edit, problem);

-- Neither a quota's spare bucket nor a sale whose orders have been pruned is damage.
BEGIN;
CALL given($$create_item('OLD', 9)$$, $$set_sale('old', '{OLD}', quantity => 5)$$,
           $$place_order('old', 'OLD', 2, 'ann', sale_key => 'old')$$, $$place_order('kept', 'OLD', 1, 'ann', sale_key => 'old')$$,
           $$confirm_payment('old', 'p')$$, $$ship('old')$$, $$end_sale('old')$$);
INSERT INTO stock.bucket SELECT id, 512, 9, 0, 0, 0, 0, 0, now() FROM stock.sale WHERE sale_key = 'old';
CALL age_order('old', '2 days');
SELECT stock.prune('1 day') AS pruned \gset
SELECT count(*) AS problems FROM stock.audit() \gset
SELECT replayed FROM stock.repair('OLD') \gset
UPDATE stock.tally SET units = 0 WHERE sale_id = (SELECT id FROM stock.sale WHERE sale_key = 'old');
SELECT string_agg(problem, ' ') AS too_low FROM stock.audit() \gset
ROLLBACK;
SELECT is(ARRAY[:pruned, :problems], '{1, 0}', 'audit accepts a spare bucket and a pruned sale');
SELECT ok(:'replayed', 'and repair leaves them alone');
SELECT is(:'too_low'::text, 'tally_mismatch', 'but a count below the orders that remain is damage');

-- The correction is in the ledger, and the report gives the figures.
CALL given($$create_item('A', 10, 'other')$$);
UPDATE stock.bucket SET available = 12 WHERE counter_id = (SELECT id FROM stock.item WHERE shop = 'other');
SELECT shows($$SELECT shop, sku, problem, detail #> '{level, available}', detail #> '{ledger, available}' FROM stock.audit()$$,
             'other A ledger_mismatch 12 10');
SELECT accepts($$repair('A', 'other')$$, '{"available": 12}');
SELECT shows($$SELECT kind, available_delta, on_hand_delta FROM stock.movements WHERE shop = 'other' ORDER BY id$$,
             'create 10 10', 'repair 2 2');

-- Sums past 2^63 are reported, not raised.
BEGIN;
UPDATE stock.movement SET available_delta = 9223372036854775807 WHERE pool_id = (SELECT id FROM stock.item WHERE shop = 'other');
SELECT string_agg(sku, ' ') AS reported FROM stock.audit() \gset
ROLLBACK;
SELECT is(:'reported'::text, 'A', 'audit survives an overflowing ledger');

-- Until it is mended, damage that a call cannot work around is an error, not a wrong answer or a crash.
CALL given($$create_item('D', 160)$$, $$set_sale('d', '{D}', exclusive => false)$$, $$place_order('d', 'D', sale_key => 'd')$$);
SELECT id FROM stock.item WHERE sku = 'D' \gset
SELECT matches(error_of(format(edit, :id) || '; SELECT * FROM stock.' || call), '^XX001', edit) FROM (VALUES
    ('DELETE FROM stock.bucket WHERE counter_id = %s AND slot = 3', $$decrement('D', 150)$$),
    ('UPDATE stock.bucket SET depth = 99 WHERE counter_id = %s', $$decrement('D', 150)$$),
    ('UPDATE stock.bucket SET available = 2 ^ 62 WHERE counter_id = %s', $$available('D')$$),
    ('DELETE FROM stock.item WHERE id = %s', $$set_sale('d', exclusive => true)$$),
    ('DELETE FROM stock.sale', $$amend_order('d', cart('D:2'))$$),
    ('UPDATE stock.order_record SET more_lines = 2', $$cancel_order('d')$$),
    ('UPDATE stock.order_record SET more_lines = -1', $$cancel_order('d')$$)) AS cases (edit, call);
SELECT throws_ok('UPDATE stock.bucket SET available = -1', '23514', NULL, 'no edit makes available negative');
SELECT level_is('BYSTANDER', 4, reserved => 1);

\ir lib/end.psql
