-- The server puts the schema stock on a script's path, and others may have defined operators there.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Whoever owns the schema could swap the tables under the functions below.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner WHERE n.nspname = 'stock') THEN
        RAISE EXCEPTION 'schema "stock" already exists and is not owned by a superuser'
            USING ERRCODE = 'insufficient_privilege', HINT = 'Rename or drop the schema, or change its owner.';
    END IF;
END
$$;
