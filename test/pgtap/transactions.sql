-- A call is part of its caller's transaction.
\ir lib/begin.psql
\ir lib/calls.psql

SELECT run_examples('model') AS answers \gset
SELECT fingerprint() AS before \gset

-- pgTAP counts its tests in the transaction too, so results are carried past a rollback in psql variables.
BEGIN;
SELECT run_examples('rolled back') AS inside, fingerprint() <> :'before' AS changed \gset
ROLLBACK;
SELECT is(:'inside'::jsonb, :'answers', 'a transaction sees its own calls');
SELECT ok(:'changed' AND fingerprint() = :'before', 'and ROLLBACK undoes every one');

BEGIN;
SAVEPOINT s;
SELECT run_examples('savepoint') AS inside \gset
ROLLBACK TO s;
COMMIT;
SELECT is(fingerprint(), :'before', 'so does ROLLBACK TO');

BEGIN;
SELECT run_examples('abandoned') AS inside \gset
PREPARE TRANSACTION 'stock_pgtap';
SELECT is(fingerprint(), :'before', 'a prepared transaction shows nothing yet');
ROLLBACK PREPARED 'stock_pgtap';
SELECT is(fingerprint(), :'before', 'and can be rolled back');
BEGIN;
SELECT run_examples('prepared') AS inside \gset
PREPARE TRANSACTION 'stock_pgtap';
COMMIT PREPARED 'stock_pgtap';
SELECT is(stock.available('A', 'prepared'), stock.available('A', 'model'), 'or committed');

-- rename_item is an error above READ COMMITTED, as rename.sql shows.
DELETE FROM example WHERE function = 'rename_item';
SELECT run_examples('read committed') AS answers \gset
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT is(run_examples('repeatable read'), :'answers', 'REPEATABLE READ gives the same answers');
COMMIT;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT is(run_examples('serializable'), :'answers', 'SERIALIZABLE gives the same answers');
COMMIT;

-- Only the rate counters remember what was rolled back.
SELECT answers($$rate_limit('login', 0.001, 1, 'rolled back')$$, '{"allowed": false}');
DELETE FROM example WHERE function = 'rate_limit';
SELECT is(run_examples('rolled back'), run_examples('new'), 'its items, keys, sales and leases are free');

-- Savepoints, with the last units and a key used again.
CALL given($$create_item('A', 3)$$, $$set_sale('drop', '{A}', 3, per_buyer => 2, exclusive => false)$$);
BEGIN;
CALL given($$place_order('kept', 'A', 1, 'ann', sale_key => 'drop')$$);
SAVEPOINT outer_point;
CALL given($$place_order('undone', 'A', 1, 'ann', sale_key => 'drop')$$);
SAVEPOINT inner_point;
CALL given($$decrement('A', 1, 'key')$$, $$cancel_order('kept')$$, $$archive_item('A')$$, $$block('ann')$$,
           $$end_sale('drop')$$, $$create_item('GHOST', 1)$$, $$decrement('GHOST')$$);
RELEASE inner_point;
ROLLBACK TO outer_point;
SELECT level_is('A', 2, reserved => 1);
SELECT refuses($$decrement('GHOST')$$, 'unknown_sku');
SELECT accepts($$create_item('ghost', 5)$$);
SELECT accepts($$place_cart('undone', cart('A:1 ghost:1'), 'ann', sale_key => 'drop')$$);
SELECT refuses($$decrement('A', 2, 'key')$$, 'insufficient');
SELECT accepts($$increment('A', 2, 'key')$$, '{"available": 3}');
COMMIT;
SELECT level_is('A', 3, reserved => 2);

-- An exception block is a savepoint too; more than 64 of them overflow the backend's cache of their ids.
CALL given($$create_item('B', 100)$$);
DO $$
BEGIN
    FOR n IN 0..199 LOOP
        BEGIN
            CALL given(format($c$place_order('b%s', 'B')$c$, n / 2));
            PERFORM 1 / (n % 2);
        EXCEPTION WHEN division_by_zero THEN
            NULL;
        END;
    END LOOP;
END $$;
SELECT level_is('B', 0, reserved => 100);

-- An order on a full page is locked by a refusal, changed in a savepoint that is undone, and changed again.
CALL given($$create_item('D', 100)$$);
SELECT count(*) AS placed FROM generate_series(1, 100) AS n, stock.place_order('d' || n, 'D') \gset
BEGIN;
SELECT outcome AS locking FROM stock.ship('d50') \gset
SAVEPOINT s;
CALL given($$cancel_order('d50')$$);
ROLLBACK TO s;
RELEASE s;
CALL given($$confirm_payment('d50', 'card')$$);
COMMIT;
SELECT level_is('D', 0, reserved => 99, allocated => 1);

-- Many calls in one statement each see those before them.
CALL given($$create_item('C', 3)$$);
SELECT shows($$SELECT r.outcome, r.replayed, r.available
               FROM unnest('{a, a, b, c, d, b}'::text[]) AS key, stock.decrement('C', 1, 'c-' || key) AS r$$,
             'ok false 2', 'ok true 2', 'ok false 1', 'ok false 0', 'insufficient false 0', 'ok true 0');
SELECT shows($$SELECT count(*) FILTER (WHERE r.ok AND NOT r.replayed)
               FROM stock.orders AS o, stock.cancel_order(o.order_key) AS r
               WHERE o.shop = 'default' AND o.order_key LIKE 'b%'$$, '100');
SELECT level_is('B', 100);

-- A call runs to its end even if its cursor does not.
BEGIN;
DECLARE receipts CURSOR FOR SELECT ok FROM stock.place_order('cursor', 'B');
FETCH receipts \gset
COMMIT;
SELECT level_is('B', 99, reserved => 1);

-- A read-only transaction can read everything and write nothing.
BEGIN READ ONLY;
SELECT string_agg(DISTINCT function, ' ') AS allowed
FROM example WHERE error_of('SELECT * FROM stock.' || call_text(function, arguments)) NOT LIKE '25006: %' \gset
SELECT error_of('SELECT stock.expire_orders()') AS expiry, error_of($$SELECT stock.prune('1 day')$$) AS pruning,
       error_of('SELECT stock.settle()') AS settling,
       string_agg(DISTINCT error_of('SELECT * FROM ' || source), ', ') AS reads
FROM (SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'stock'::regnamespace AND relkind = 'v'
      UNION ALL VALUES ('stock.audit()'), ('stock.health()')) AS sources (source) \gset
COMMIT;
SELECT is(:'allowed'::text, 'availability available sale_status', 'only the reading functions run in a read-only transaction');
SELECT alike(:'expiry'::text, '25006: %', 'expire_orders does not');
SELECT alike(:'pruning'::text, '25006: %', 'nor does prune');
SELECT alike(:'settling'::text, '25006: %', 'nor settle');
SELECT is(:'reads'::text, 'no error', 'the views, audit and health do');

-- The planner's wish for parallel workers changes nothing.
SELECT set_config(name, 'on', false) AS parallel FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query') \gset
SELECT ok AS parallel_ok FROM stock.decrement('B') \gset
SELECT stock.available('B') AS parallel_available \gset
SELECT is(ARRAY[:'parallel_ok', :'parallel_available'], '{t, 98}', 'calls work when parallel plans are forced');
SELECT is_empty($$SELECT * FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'$$, 'no lock is left behind');

\ir lib/end.psql
