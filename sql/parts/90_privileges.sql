-- Nobody starts with a right to what this script has created, whatever ALTER DEFAULT PRIVILEGES says.
DO $$
DECLARE
    grantees CONSTANT text := concat_ws(', ', 'PUBLIC', string_agg(DISTINCT a.grantee::regrole::text, ', '))
                              FROM pg_default_acl d, aclexplode(d.defaclacl) a
                              WHERE a.grantee NOT IN (0, d.defaclrole) AND pg_get_userbyid(d.defaclrole) = current_user;
    own record;
BEGIN
    -- The relations of a router's private schema need nothing, because nobody may enter it.
    FOR own IN SELECT * FROM ({{members}}) m WHERE m.is_new AND (m.schema = 'stock' OR m.type = 'function') LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', own.object, grantees);
    END LOOP;

    -- The schema counts as new if this transaction made it and it holds nothing of anybody else.
    IF EXISTS (SELECT FROM pg_namespace n JOIN pg_extension e ON e.extnamespace = n.oid AND e.xmin = n.xmin
               WHERE e.extname IN ('stock', 'stock_router')
                 AND NOT EXISTS (SELECT FROM pg_depend d
                                 WHERE d.refclassid = 'pg_namespace'::regclass AND d.refobjid = n.oid
                                   AND d.classid <> 'pg_extension'::regclass
                                   AND (d.classid, d.objid) NOT IN (SELECT classid, objid FROM pg_depend
                                                                    WHERE refobjid = e.oid AND deptype = 'e'))) THEN
        EXECUTE 'REVOKE ALL ON SCHEMA stock FROM ' || grantees;
    END IF;
END
$$;

-- What an update adds to an access level goes to the roles that have all the rest of that level.
DO $$
DECLARE
    added record;
BEGIN
    FOR added IN
        WITH member AS ({{members}}), held AS (
            SELECT m.levels, a.grantee
            FROM member m
            LEFT JOIN pg_proc f ON m.type = 'function' AND f.oid = m.objid
            LEFT JOIN pg_class v ON m.type = 'view' AND v.oid = m.objid,
            LATERAL (SELECT DISTINCT grantee FROM aclexplode(coalesce(f.proacl, v.relacl))
                     WHERE privilege_type = m.privilege AND grantee NOT IN (0, coalesce(f.proowner, v.relowner))) a
            WHERE NOT m.is_new
        )
        SELECT m.classid, m.objid, m.privilege, m.object, h.grantee::regrole
        FROM member m JOIN held h ON m.levels[1] = ANY (h.levels)
        WHERE m.is_new
        GROUP BY m.classid, m.objid, m.privilege, m.object, m.levels, h.grantee
        HAVING count(*) = (SELECT count(*) FROM member o WHERE NOT o.is_new AND m.levels[1] = ANY (o.levels))
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s', added.privilege, added.object, added.grantee);

        -- The server has recorded that grant as a part of the extension, so pg_dump would leave it out.
        UPDATE pg_init_privs SET initprivs = initprivs[1:1] WHERE classoid = added.classid AND objoid = added.objid;
        DELETE FROM pg_shdepend
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND classid = added.classid AND objid = added.objid AND deptype = 'i';
    END LOOP;
END
$$;
