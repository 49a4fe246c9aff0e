-- Shortens the update from stock 0.1.0, by copying orders and movements while 0.1.0 still takes calls.
-- Run it as the superuser who will run ALTER EXTENSION stock UPDATE, before the server is restarted:
--
--     psql -Xq -d shop -f stock_prepare_update.sql
--
-- With -v discard=on it only drops an earlier copy.

\set ON_ERROR_STOP on

-- An earlier copy's files go only at commit.
BEGIN;
{{parts/00_prologue}}
DO $$
DECLARE
    version CONSTANT text := (SELECT extversion FROM pg_extension WHERE extname = 'stock');
BEGIN
    IF version IS DISTINCT FROM '0.1.0' THEN
        RAISE EXCEPTION 'this script is for stock 0.1.0, and database "%" has %',
                        current_database(), coalesce('stock ' || version, 'no stock')
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    IF {{updates/copy_0_1/exists}} THEN
        {{updates/copy_0_1/discard}}
    END IF;
END
$$;
COMMIT;

\if :{?discard}
\else
\set discard off
\endif
\if :discard
\quit
\endif

BEGIN ISOLATION LEVEL REPEATABLE READ;
{{parts/00_prologue}}
DO $$
DECLARE
    grantee text;
BEGIN
    PERFORM set_config(name, value, true) FROM {{updates/copy_0_1/settings}};
    {{updates/copy_0_1/make}}
    FOR grantee IN
        SELECT coalesce(nullif(a.grantee, 0)::regrole::text, 'PUBLIC')
        FROM pg_default_acl d, aclexplode(d.defaclacl) a
        WHERE a.grantee <> d.defaclrole AND pg_get_userbyid(d.defaclrole) = current_user
    LOOP
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA stock_0_2 FROM %1$s; REVOKE ALL ON SCHEMA stock_0_2 FROM %1$s', grantee);
    END LOOP;
END
$$;

-- As members of the extension they stay out of dumps, in which transaction ids would mean nothing.
ALTER EXTENSION stock ADD SCHEMA stock_0_2;
ALTER EXTENSION stock ADD TABLE stock_0_2.order_record;
ALTER EXTENSION stock ADD TABLE stock_0_2.order_line;
ALTER EXTENSION stock ADD TABLE stock_0_2.movement;
ALTER EXTENSION stock ADD TABLE stock_0_2.horizon;
COMMIT;

-- Otherwise the update would be the first to read these pages, and would have to write them all again.
VACUUM stock_0_2.order_record, stock_0_2.order_line, stock_0_2.movement;
