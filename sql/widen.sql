/*
 * No command adds parameters to a function, and dropping it would take users' grants, views and
 * functions with it.  So this appends them in the catalog, without names or defaults, and CREATE OR
 * REPLACE then does the rest.  A stored call gets its defaults only when it is planned.
 */
UPDATE pg_proc f
SET pronargs = cardinality(n.types),
    proargtypes = array_to_string(n.types::oid[], ' ')::oidvector,
    proallargtypes = CASE WHEN f.proargmodes IS NOT NULL THEN n.types::oid[] || f.proallargtypes[f.pronargs + 1:] END,
    proargmodes = CASE WHEN f.proargmodes IS NOT NULL
                       THEN array_fill('i'::"char", ARRAY[cardinality(n.types)]) || f.proargmodes[f.pronargs + 1:] END,
    proargnames = CASE WHEN f.proargnames IS NOT NULL
                       THEN f.proargnames[:f.pronargs] || array_fill(''::text, ARRAY[cardinality(n.types) - f.pronargs])
                            || f.proargnames[f.pronargs + 1:] END,
    pronargdefaults = 0,
    proargdefaults = NULL
FROM (VALUES {{signatures}}) n (name, types), pg_depend d, pg_extension e
WHERE f.pronamespace::regnamespace || '.' || f.proname = n.name AND f.pronargs < cardinality(n.types)
  AND (d.classid, d.objid, d.deptype, d.refobjid) = ('pg_proc'::regclass, f.oid, 'e', e.oid)
  AND e.extname IN ('stock', 'stock_router');
