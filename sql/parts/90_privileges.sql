-- Nobody starts with anything, whatever ALTER DEFAULT PRIVILEGES says.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC'
        UNION
        SELECT a.grantee::regrole::text
        FROM pg_catalog.pg_default_acl d, pg_catalog.aclexplode(d.defaclacl) a
        WHERE a.grantee NOT IN (0, d.defaclrole) AND pg_catalog.pg_get_userbyid(d.defaclrole) = current_user
    LOOP
        EXECUTE 'REVOKE ALL ON SCHEMA stock FROM ' || grantee;
        EXECUTE 'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA stock FROM ' || grantee;
        EXECUTE 'REVOKE ALL ON ALL TABLES IN SCHEMA stock FROM ' || grantee;
        EXECUTE 'REVOKE ALL ON ALL SEQUENCES IN SCHEMA stock FROM ' || grantee;
    END LOOP;
END
$$;
