-- Deleting a shop.
\ir lib/begin.psql
\ir lib/calls.psql

-- One transaction, so that the worker cannot empty stock.unsettled.
BEGIN;

-- Gives a shop rows in every private table.  Returns the answers, apart from rate_limit's, whose counters are in memory.
CREATE FUNCTION fill(shop text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    answers jsonb := run_examples(shop);
BEGIN
    PERFORM stock.set_sale('sale ' || n, '{A}', shop => shop) FROM generate_series(1, 9) AS n;
    PERFORM stock.increment('P', 1, shop => shop), stock.set_policy('W', backorder_limit => 5, location => 'north', shop => shop);
    PERFORM stock.import_orders('[{"order_key": "overdue", "status": "pending", "expires_at": "2024-01-01",
                                   "lines": [{"sku": "P", "quantity": 1}, {"sku": "W", "quantity": 1, "location": "north"}]}]', shop);
    RETURN (SELECT jsonb_agg(a) FROM jsonb_array_elements(answers) AS a WHERE NOT a ? 'allowed');
END $$;

SELECT fingerprint() AS empty \gset
SELECT is(stock.drop_shop('doomed'), 0::bigint, 'an unused shop has nothing to drop');
SELECT fill('kept') AS answers \gset
CALL given($$cancel_order('overdue', shop => 'kept')$$);
SELECT fingerprint() AS only_kept \gset
CREATE VIEW size AS SELECT name, (rows_of(format('SELECT count(*) FROM %s', name)))[1]::bigint AS rows FROM private_table;
CREATE TABLE before AS TABLE size;
SELECT is(fill('doomed'), :'answers', 'a second shop is filled');
SELECT is_empty('TABLE size INTERSECT TABLE before', 'it has rows in every table');

-- Drops a shop, and returns what was wrong after any step.
CREATE FUNCTION faults_of_dropping(shop text, max_rows bigint) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    done bigint;
    faults text[] := '{}';
BEGIN
    FOR step IN 1 .. 1000 LOOP
        done := stock.drop_shop(shop, max_rows);
        IF done = 0 THEN
            RETURN faults;
        END IF;
        faults := faults || ARRAY(SELECT format('step %s: %s', step, a) FROM stock.audit() AS a
                                  UNION ALL SELECT format('step %s: %s rows', step, done) WHERE done NOT BETWEEN 1 AND max_rows
                                  UNION ALL SELECT format('step %s: %s', step, error)
                                  FROM error_of('SELECT stock.expire_orders(), stock.settle(), count(*) FROM stock.health()') AS error
                                  WHERE error <> 'no error');
    END LOOP;
    RETURN faults || 'no end'::text;
END $$;

SELECT is(faults_of_dropping('doomed', 1), '{}', 'row by row, the audit stays empty and the upkeep works');
SELECT bag_eq('TABLE size', 'TABLE before', 'no row of it is left');
SELECT is(fingerprint(), :'only_kept', 'and the other shop is untouched');
SELECT refuses($$place_order('o1', 'A', shop => 'doomed')$$, 'unknown_sku');
SELECT refuses($$create_item('W', 1, 'doomed', 'north')$$, 'unknown_location');

SELECT is(fill('doomed'), :'answers', 'the name can be used afresh');
SELECT is(faults_of_dropping('doomed', 7), '{}', 'in larger steps');
SELECT is(fingerprint(), :'only_kept', 'with the same result');
SELECT is(fill('doomed'), :'answers', 'and once more');
SELECT cmp_ok(stock.drop_shop('doomed', NULL), '>', 50::bigint, 'by default a small shop goes at once');
SELECT is(stock.drop_shop('doomed'), 0::bigint, 'and then there is nothing');
SELECT is(fingerprint(), :'only_kept', 'with the same result');
SELECT is(stock.drop_shop(shop), 0::bigint, format('%L is another shop', shop)) FROM unnest('{Kept, "kept ", kep, %}'::text[]) AS shop;
SELECT cmp_ok(stock.drop_shop('kept'), '>', 0::bigint, 'the last shop goes');
SELECT is(fingerprint(), :'empty', 'and every table is empty');
COMMIT;

-- It is part of the caller's transaction.
CALL given($$create_item('A', 5)$$, $$place_order('o', 'A')$$);
BEGIN;
SELECT stock.drop_shop('default') AS dropped \gset
ROLLBACK;
SELECT accepts($$confirm_payment('o', 'p')$$);
SELECT level_is('A', 4, allocated => 1);
SELECT cmp_ok(stock.drop_shop('default'), '>', 0::bigint, 'the shop default can be dropped too');
SELECT refuses($$decrement('A')$$, 'unknown_sku');
SELECT accepts($$create_item('a', 1)$$, '{"version": 1}');
SELECT matches(error_of('SELECT stock.drop_shop()'), '^42883', 'but only by name');

\ir lib/end.psql
