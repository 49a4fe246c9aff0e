/*
 * Each view with a shop reads a table that has one foreign partition per shard.  The table
 * is partitioned by the hash that routes calls, so the planner asks only the shards that a
 * condition on shop leaves.
 *
 * PostgreSQL adds a constant (hash_combine64) before it takes the remainder; this takes it
 * off.  The constant is part of the on-disk format of every hash-partitioned table.
 */
CREATE FUNCTION stock_router.partition_hash(shop text, seed bigint)
RETURNS bigint
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN stock_router.hash(shop) - x'49a0f4dd15e5a8e3'::bigint;

CREATE OPERATOR CLASS stock_router.shop_ops FOR TYPE text USING hash AS
    OPERATOR 1 =,
    FUNCTION 2 stock_router.partition_hash(text, bigint);

/*
 * Up to here the script has made stock's real tables and views, for the server to work out
 * the views' columns.  Now they make way.
 *
 * Text sorts bytewise on the shards and must sort so here.  But postgres_fdw sends no value
 * whose collation is not the default one, and a value that the planner carries across a join
 * takes on the column's.  So "C" is spelled out only where the default collation differs from it.
 */
DO $$
DECLARE
    bytewise CONSTANT boolean := datcollate ~* '^(C|POSIX|C\.UTF-?8)$'
                                 AND to_jsonb(d) ->> 'datlocprovider' IS DISTINCT FROM 'i'
                                 FROM pg_database d WHERE datname = current_database();
    -- The schema may hold other people's relations too.
    own CONSTANT oid[] := array_agg(d.objid)
                          FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
                          WHERE d.classid = 'pg_class'::regclass AND d.deptype = 'e' AND e.extname = 'stock_router';
    view record;
BEGIN
    FOR view IN
        SELECT c.relname AS name, obj_description(c.oid, 'pg_class') AS comment,
               string_agg(format('%I %s', a.attname, format_type(a.atttypid, a.atttypmod))
                          || CASE WHEN a.attcollation <> 0 AND NOT bytewise THEN ' COLLATE "C"' ELSE '' END,
                          ', ' ORDER BY a.attnum) AS columns
        FROM pg_class c
        JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.oid = ANY (own) AND c.relnamespace = 'stock'::regnamespace AND c.relkind = 'v'
        GROUP BY c.oid
        HAVING bool_or(a.attname = 'shop')
    LOOP
        EXECUTE format('CREATE TABLE stock_router.%I (%s) PARTITION BY HASH (shop stock_router.shop_ops)',
                       view.name, view.columns);
        EXECUTE format('DROP VIEW IF EXISTS stock.%I CASCADE', view.name);
        EXECUTE format('CREATE VIEW stock.%1$I AS TABLE stock_router.%1$I', view.name);
        EXECUTE format('COMMENT ON VIEW stock.%I IS %L', view.name, view.comment);
    END LOOP;

    EXECUTE (SELECT 'DROP TABLE ' || string_agg(oid::regclass::text, ', ')
             FROM pg_class WHERE oid = ANY (own) AND relkind = 'r');
END
$$;
