-- A caller's search_path and temporary tables change nothing.
\ir lib/begin.psql
\ir lib/calls.psql

-- Everything there is, by qualified names alone.
CREATE FUNCTION exercise(shop text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    call text;
    result text;
    results text[];
    path text := pg_catalog.current_setting('search_path');
BEGIN
    FOREACH call IN ARRAY public.calls_for(shop) LOOP
        EXECUTE call INTO result;
        results := pg_catalog.array_append(results, result);
    END LOOP;
    ASSERT path OPERATOR(pg_catalog.=) pg_catalog.current_setting('search_path');
    RETURN results;
END $$;

CREATE FUNCTION calls_for(shop text) RETURNS text[] LANGUAGE sql SET search_path = public AS $$
    SELECT ARRAY(SELECT format('SELECT r.* FROM stock.%s AS r', call_text(function, arguments || jsonb_build_object('shop', shop)))
                 FROM example WHERE function <> 'take_events' ORDER BY step)
        || ARRAY(SELECT format('SELECT pg_catalog.count(*) FROM stock.%I WHERE shop OPERATOR(pg_catalog.=) %L', relname, shop)
                 FROM pg_class WHERE relnamespace = 'stock'::regnamespace AND relkind = 'v' AND relname <> 'stats' ORDER BY 1)
        || ARRAY[format($c$SELECT kind FROM stock.take_events('mailer', 1, %L)$c$, shop),
                 format($c$SELECT ok FROM stock.place_order('late', 'A', ttl => '1 microsecond', shop => %L,
                           context => '{"registered_at": "2020-01-01", "spend": 1}')$c$, shop),
                 'SELECT pg_catalog.pg_sleep(0.001)', 'SELECT stock.expire_orders()', $c$SELECT stock.prune('1 day')$c$,
                 format($c$SELECT stock.settle() FROM stock.increment('P', 1, shop => %L)$c$, shop),
                 'SELECT pg_catalog.count(*) FROM stock.audit()', 'SELECT pg_catalog.count(*) FROM stock.health()',
                 'SELECT stock.reset_stats()', 'SELECT pg_catalog.count(*) FROM stock.worker_state()',
                 $c$SELECT stock.grant_access('pg_monitor', 'sell')$c$, $c$SELECT stock.revoke_access('pg_monitor')$c$]
$$;

-- A schema that shadows the common operators and functions of pg_catalog with ones that fail.
CREATE SCHEMA shadow;
DO $$
DECLARE
    o record;
    body text := $b$LANGUAGE plpgsql AS 'BEGIN RAISE ''shadow called''; END'$b$;
    types regtype[] := '{bool, int2, int4, int8, numeric, text, name, oid, tid, timestamptz, interval, jsonb, anyarray}';
BEGIN
    FOR o IN SELECT oid, oprname, oprleft::regtype AS l, oprright::regtype AS r, oprresult::regtype AS result
             FROM pg_operator WHERE oprleft = ANY (types) AND oprright = ANY (types) LOOP
        EXECUTE format('CREATE FUNCTION shadow.op%s(%s, %s) RETURNS %s %s', o.oid, o.l, o.r, o.result, body);
        EXECUTE format('CREATE OPERATOR shadow.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = shadow.op%s)', o.oprname, o.l, o.r, o.oid);
    END LOOP;
    FOR o IN SELECT proname, oidvectortypes(proargtypes) AS arguments, prorettype::regtype AS result
             FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND proargtypes::regtype[] <@ types
               AND proname IN ('sum', 'min', 'max', 'now', 'clock_timestamp', 'statement_timestamp', 'generate_subscripts',
                               'unnest', 'cardinality', 'current_setting', 'format', 'lower') LOOP
        EXECUTE format('CREATE FUNCTION shadow.%s(%s) RETURNS %s %s', o.proname, o.arguments, o.result, body);
    END LOOP;
END $$;

SELECT exercise('plain') AS plain \gset

-- A new connection, so that nothing has been looked up or planned yet.  pgTAP's state does not survive it, which is why
-- no test has run so far.
\connect
SET client_min_messages = warning;
SELECT * FROM no_plan();
SELECT format('CREATE TEMPORARY TABLE %I (LIKE %s)', relname, oid::regclass)
FROM pg_class WHERE relnamespace = 'stock'::regnamespace AND relkind IN ('r', 'v') \gexec
SELECT format('CREATE TEMPORARY TABLE %I ()', name)
FROM unnest('{id_seq, change, receipt, lease, order_status, pg_roles, pg_depend, pg_locks, numeric, int8, inet}'::text[]) AS name \gexec

SET search_path = pg_temp, shadow, pg_catalog;
SELECT public.exercise('hostile') AS hostile \gset
DO $$
BEGIN
    PERFORM 1 + 1;
EXCEPTION WHEN raise_exception THEN
    PERFORM pg_catalog.set_config('test.trap', SQLERRM, false);
END $$;
RESET search_path;

SELECT is(current_setting('test.trap'), 'shadow called', 'the shadows do catch an unqualified operator');
SELECT is(:'hostile'::text[], :'plain', 'every call and view gives the same answer among them');
SELECT is(sum(pg_relation_size(oid)), 0::numeric, 'and nothing was written to a temporary table')
FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relkind = 'r' AND relname NOT LIKE '\_\_t%';
SELECT format('DROP TABLE pg_temp.%I', relname)
FROM pg_class WHERE relnamespace = pg_my_temp_schema() AND relkind = 'r' AND relname NOT LIKE '\_\_t%' \gexec

\ir lib/end.psql
