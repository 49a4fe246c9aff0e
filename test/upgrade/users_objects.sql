-- What users may have built on a release, in a database with stock or with stock_router.
--
-- The schema app gets a twin of every view, and a BEGIN ATOMIC twin of every function.  The
-- schema crossed gets a view over every function, and a BEGIN ATOMIC function over every view.
-- The role guest is granted each function and view by itself.

SELECT stock.grant_access('reader', 'read');
SELECT stock.grant_access('seller', 'sell');
SELECT stock.grant_access('keeper', 'admin');
GRANT USAGE ON SCHEMA stock TO guest;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA stock TO guest WITH GRANT OPTION;
GRANT SELECT (sku, available) ON stock.levels TO clerk;
CREATE SCHEMA app AUTHORIZATION keeper;
CREATE SCHEMA crossed AUTHORIZATION keeper;

SELECT format('GRANT SELECT ON stock.%I TO guest', viewname) FROM pg_views WHERE schemaname = 'stock'
\gexec

SET ROLE keeper;

SELECT format('CREATE VIEW app.%1$I AS TABLE stock.%1$I', viewname),
       format('CREATE FUNCTION crossed.%1$I() RETURNS bigint
               BEGIN ATOMIC SELECT count(*) FROM (TABLE stock.%1$I) v; END', viewname)
FROM pg_views WHERE schemaname = 'stock'
\gexec

SELECT format('CREATE FUNCTION app.%1$I(%2$s) RETURNS %3$s BEGIN ATOMIC SELECT * FROM stock.%1$I(%4$s); END',
              proname, pg_get_function_arguments(oid), pg_get_function_result(oid),
              (SELECT string_agg('$' || n, ', ') FROM generate_series(1, pronargs) n))
FROM pg_proc WHERE pronamespace = 'stock'::regnamespace
\gexec

-- These calls rely on the defaults.  A view cannot have a column of type void.
SELECT format('CREATE VIEW crossed.%1$I AS SELECT %2$s FROM stock.%1$I(%3$s)',
              proname, CASE prorettype WHEN 'void'::regtype THEN 'true AS done' ELSE '*' END,
              CASE WHEN proname IN ('block', 'unblock') THEN $$'eve'$$
                   WHEN proname = 'set_sale' THEN $$'1', '{1}'$$ ELSE (
                  SELECT string_agg(quote_literal(
                      CASE WHEN name = 'role' THEN 'clerk'
                           WHEN name = 'level' THEN 'read'
                           WHEN name IN ('lines', 'counts') THEN '[{"sku": "1", "quantity": 1}]'
                           WHEN name = 'orders' THEN '[{"order_key": "1", "lines": [{"sku": "1", "quantity": 1}]}]'
                           WHEN name IN ('ttl', 'older_than') THEN '1 day'
                           ELSE '1' END), ', ')
                  FROM unnest(proargnames[:pronargs - pronargdefaults]) name) END)
FROM pg_proc WHERE pronamespace = 'stock'::regnamespace
\gexec
