-- Shortens the update from stock 0.1.0, by copying orders and movements while 0.1.0 still takes calls.
-- Run it as the superuser who will run ALTER EXTENSION stock UPDATE, before the server is restarted:
--
--     psql -Xq -d shop -f stock_prepare_update.sql

\set ON_ERROR_STOP on
BEGIN ISOLATION LEVEL REPEATABLE READ;
{{parts/00_prologue}}
DO $$
DECLARE
    version CONSTANT text := (SELECT extversion FROM pg_extension WHERE extname = 'stock');
    command text;
BEGIN
    IF version IS DISTINCT FROM '0.1.0' THEN
        RAISE EXCEPTION 'this script is for stock 0.1.0, and database "%" has %',
                        current_database(), coalesce('stock ' || version, 'no stock')
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    PERFORM set_config(name, value, true) FROM {{updates/copy_0_1/settings}};
    IF {{updates/copy_0_1/exists}} THEN
        {{updates/copy_0_1/discard}}
    END IF;
    {{updates/copy_0_1/make}}

    -- As members of the extension they stay out of dumps, in which transaction ids would mean nothing.
    ALTER EXTENSION stock ADD SCHEMA stock_0_2;
    FOR command IN
        SELECT format('ALTER EXTENSION stock ADD TABLE %s', oid::regclass) FROM pg_class
        WHERE relnamespace = 'stock_0_2'::text::regnamespace AND relkind = 'r'
        UNION ALL
        SELECT format('REVOKE ALL ON SCHEMA stock_0_2 FROM %s', coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM pg_namespace, aclexplode(nspacl) WHERE nspname = 'stock_0_2' AND grantee <> nspowner
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
COMMIT;

-- Otherwise the update would be the first to read these pages, and would have to write them all again.
VACUUM stock_0_2.order_record, stock_0_2.order_line, stock_0_2.movement;
