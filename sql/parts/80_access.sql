-- Access levels are ordinary privileges, so pg_dump carries them and \dp shows them.

CREATE FUNCTION stock.revoke_access(role text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own record;
BEGIN
    IF role IS NULL THEN
        RAISE EXCEPTION 'role must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = role) THEN
        RAISE EXCEPTION 'role "%" does not exist', left(role, 255) USING ERRCODE = 'invalid_parameter_value';
    ELSIF role = current_user::text THEN
        RAISE EXCEPTION 'role "%" owns the extension and always has full access', role
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    FOR own IN SELECT * FROM ({{members}}) m WHERE m.schema = 'stock' LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %I CASCADE', own.object, role);
    END LOOP;

    -- The role still needs the schema if it owns, or was granted, something else there.
    IF NOT EXISTS (SELECT FROM pg_shdepend s
                   WHERE s.refclassid = 'pg_authid'::regclass AND s.refobjid = quote_ident(role)::regrole
                     AND CASE WHEN s.dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
                              THEN (pg_identify_object(s.classid, s.objid, 0)).schema = 'stock' END) THEN
        EXECUTE format('REVOKE USAGE ON SCHEMA stock FROM %I CASCADE', role);
    END IF;
END
$$;
COMMENT ON FUNCTION stock.revoke_access IS 'take all access away from a role';

CREATE FUNCTION stock.grant_access(role text, level text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    own record;
BEGIN
    IF level IS NULL THEN
        RAISE EXCEPTION 'level must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF level NOT IN ('read', 'sell', 'admin') THEN
        RAISE EXCEPTION 'level must be read, sell or admin' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    PERFORM stock.revoke_access(role);

    EXECUTE format('GRANT USAGE ON SCHEMA stock TO %I', role);
    FOR own IN SELECT * FROM ({{members}}) m WHERE level = ANY (m.levels) LOOP
        EXECUTE format('GRANT %s ON %s TO %I', own.privilege, own.object, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION stock.grant_access IS 'give a role the level read, sell or admin, in place of the one it had';
