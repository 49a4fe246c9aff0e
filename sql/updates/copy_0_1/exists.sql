-- Whether there is a copy.  Only the extension's owner can make a schema a member.
EXISTS (SELECT FROM pg_depend d JOIN pg_extension e ON (d.refclassid, d.refobjid) = (e.tableoid, e.oid)
        WHERE (d.classid, d.objid, d.deptype, e.extname)
              = ('pg_namespace'::regclass, to_regnamespace('stock_0_2'), 'e', 'stock'))
