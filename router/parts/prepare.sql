\echo Use "CREATE EXTENSION stock_router CASCADE" to load this file. \quit

-- The schemas of the required extensions, which others may write to, must not be searched.
SET LOCAL search_path = pg_catalog, pg_temp;

DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'stock') THEN
        RAISE EXCEPTION 'stock_router cannot share a database with stock'
            USING ERRCODE = 'duplicate_object', HINT = 'Create a database of its own for the router.';
    END IF;
END
$$;

CREATE SCHEMA stock_router;
COMMENT ON SCHEMA stock_router IS 'the administration of shards, and the router''s private objects';
