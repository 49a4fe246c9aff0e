-- Access levels: a role of each can do that and no more.
\ir lib/begin.psql
\ir lib/calls.psql

-- Roles belong to the cluster, so they are made in a transaction that is never committed.
BEGIN;
CREATE ROLE "regress_stock ""app""; --";
CREATE ROLE regress_stock_member IN ROLE "regress_stock ""app""; --";
\set app 'regress_stock "app"; --'

CREATE TYPE level AS ENUM ('none', 'read', 'sell', 'admin');
CREATE TABLE needs (level level, function name);
INSERT INTO needs
SELECT 'read'::level, unnest('{available, availability, sale_status, health, stats_counters, worker_state}'::name[])
UNION ALL
SELECT 'sell', unnest('{place_order, place_cart, place_batch, begin_payment, fail_payment, confirm_payment, cancel_order,
                        extend_order, amend_order, ship, cancel_lines, return_lines, resolve_payment, decrement,
                        decrement_cas, lock_item, acquire_lease, renew_lease, release_lease, rate_limit,
                        take_events, move_order, defer_payment}'::name[])
UNION ALL
SELECT 'admin', unnest('{create_item, increment, set_available, set_on_hand, set_on_hand_batch, archive_item, expire_orders,
                         set_sale, end_sale, block, unblock, review_order, subscribe, unsubscribe, reset_stats, audit,
                         repair, prune, grant_access, revoke_access, set_location, expect_inbound, send_transfer,
                         receive_inbound, close_inbound, set_policy, settle, import_orders, rename_item, forget_buyer,
                         drop_shop}'::name[]);
SELECT bag_eq('SELECT function FROM needs',
              $$SELECT proname FROM pg_proc WHERE pronamespace = 'stock'::regnamespace AND prorettype <> 'internal'::regtype$$,
              'every function belongs to exactly one level');

-- Every statement to try, with the lowest level that may run it, or NULL if only the owner may.
CREATE TABLE attempt AS
SELECT level, 'SELECT * FROM stock.' || coalesce(
           (SELECT call_text(function, arguments) FROM example AS e WHERE e.function = n.function ORDER BY step LIMIT 1),
           function || CASE function WHEN 'prune' THEN $$('1 day')$$ WHEN 'grant_access' THEN $$('pg_monitor', 'read')$$
                                     WHEN 'revoke_access' THEN $$('pg_monitor')$$ WHEN 'drop_shop' THEN $$('default')$$
                                     ELSE '()' END) AS statement
FROM needs AS n
UNION ALL
SELECT CASE WHEN relkind = 'v' AND template = 'TABLE %s' THEN 'read'::level END, format(template, oid::regclass, first_column)
FROM pg_class, LATERAL (SELECT attname AS first_column FROM pg_attribute WHERE attrelid = oid AND attnum = 1) AS a,
     unnest(ARRAY['TABLE %s', 'INSERT INTO %s DEFAULT VALUES', 'UPDATE %s SET %I = NULL', 'DELETE FROM %s', 'TRUNCATE %s',
                  'LOCK TABLE %s']) AS template
WHERE relnamespace = 'stock'::regnamespace AND relkind IN ('r', 'v')
UNION ALL
SELECT NULL, unnest(ARRAY[$$SELECT nextval('stock.id_seq')$$, 'CREATE TABLE stock.extra ()', 'SET stock.expiry = on']);

CREATE FUNCTION can_do_exactly(who text, has level) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    a attempt;
    result text;
    wrong text[] := '{}';
BEGIN
    FOR a IN SELECT * FROM attempt LOOP
        PERFORM set_config('role', who, true);
        result := error_of(a.statement);
        RESET ROLE;
        -- Writing to a view that cannot be updated, or truncating one, fails before the privileges are looked at.
        IF (CASE WHEN a.level <= has THEN result <> 'no error' ELSE result !~ '^(42501|55000|42809|0A000)' END) THEN
            wrong := wrong || (a.statement || ' -> ' || result);
        END IF;
    END LOOP;
    RETURN is(wrong, '{}', format('%s can do exactly what level %s allows', one_line(who), has));
END $$;

CREATE FUNCTION grants(who text, level level) RETURNS text LANGUAGE sql AS $$
    SELECT stock.grant_access(who, level::text);
    SELECT can_do_exactly(who, level);
$$;

SELECT run_examples('default') AS answers \gset
SELECT can_do_exactly(:'app', 'none');
-- Up, and down again: a grant replaces the last.
SELECT grants(:'app', level) FROM unnest('{read, sell, admin, read, admin, sell}'::level[]) AS level;
SELECT can_do_exactly('regress_stock_member', 'sell');
SELECT lives_ok(format('SELECT stock.revoke_access(%L)', :'app'));
SELECT can_do_exactly(:'app', 'none');
SELECT is_empty(format('SELECT objid FROM pg_shdepend WHERE refobjid = quote_ident(%L)::regrole', :'app'),
                'no privilege is left behind');

-- With no right to any table, a role gets the owner's answers, and the ledger names the login role.
SELECT lives_ok(format($$SELECT stock.grant_access(%L, 'admin')$$, :'app'));
GRANT SELECT ON example, parameter TO PUBLIC;
SET SESSION AUTHORIZATION regress_stock_member;
SET ROLE :"app";
SELECT run_examples('theirs') AS their_answers, current_user AS still \gset
RESET SESSION AUTHORIZATION;
SELECT is(:'their_answers'::jsonb, :'answers', 'an admin can do all that the owner did');
SELECT is(:'still'::text, :'app', 'and is still itself afterwards');
SELECT shows($$SELECT DISTINCT actor FROM stock.movements WHERE shop = 'theirs'$$, 'regress_stock_member');
SELECT rejects(format('revoke_access(%L)', current_user), 'role');

-- Default privileges do not leak into a new installation.
CREATE FUNCTION grantees_after_reinstall() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    grantees bigint;
BEGIN
    ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC, regress_stock_member;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO PUBLIC, regress_stock_member;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO regress_stock_member;
    ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC, regress_stock_member;
    DROP SCHEMA stock CASCADE;
    CREATE EXTENSION stock;
    SELECT count(DISTINCT grantee) INTO grantees
    FROM (SELECT relacl FROM pg_class WHERE relnamespace = 'stock'::regnamespace
          UNION ALL SELECT proacl FROM pg_proc WHERE pronamespace = 'stock'::regnamespace
          UNION ALL SELECT nspacl FROM pg_namespace WHERE nspname = 'stock') AS objects (acl), aclexplode(acl);
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN grantees;
END $$;
SELECT is(grantees_after_reinstall(), 1::bigint, 'only the owner starts with privileges');

\ir lib/end.psql
ROLLBACK;
