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

/*
 * The router checks access itself, with stock's own grant_access, and then reaches the shards
 * as the extension's owner.  So no one else may enter the schema stock_router, whatever
 * ALTER DEFAULT PRIVILEGES says.
 */
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_namespace n, aclexplode(n.nspacl) a
        WHERE n.nspname = 'stock_router' AND a.grantee <> n.nspowner
    LOOP
        EXECUTE 'REVOKE ALL ON SCHEMA stock_router FROM ' || grantee;
    END LOOP;
END
$$;
