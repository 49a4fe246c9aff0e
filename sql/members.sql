-- The extension's own functions and relations.  The schema may hold other people's too.
--
--   object     how GRANT names it
--   privilege  what an access level is granted on it
--   levels     the access levels that have that privilege
--   is_new     whether the running install or update script created it
SELECT d.classid, d.objid, o.schema, o.type,
       CASE WHEN o.type IN ('function', 'sequence') THEN o.type ELSE 'table' END || ' ' || o.identity AS object,
       CASE o.type WHEN 'function' THEN 'EXECUTE' ELSE 'SELECT' END AS privilege,
       CASE WHEN o.schema <> 'stock' OR o.type NOT IN ('function', 'view') OR f.prorettype = 'internal'::regtype THEN '{}'
            WHEN o.type = 'view' OR f.proname = ANY (read_functions) THEN '{read, sell, admin}'
            WHEN f.proname = ANY (sell_functions) THEN '{sell, admin}'
            ELSE '{admin}' END::text[] AS levels,
       d.xmin = e.xmin AS is_new
FROM pg_extension e
JOIN pg_depend d ON d.refclassid = 'pg_extension'::regclass AND d.refobjid = e.oid AND d.deptype = 'e'
LEFT JOIN pg_proc f ON d.classid = 'pg_proc'::regclass AND f.oid = d.objid,
LATERAL pg_identify_object(d.classid, d.objid, 0) o,
(SELECT '{available, availability, sale_status, health, stats_counters, worker_state, shard_of}'::name[] AS read_functions,
        '{place_order, place_cart, place_batch, begin_payment, fail_payment, confirm_payment, defer_payment, cancel_order,
          extend_order, amend_order, move_order, ship, cancel_lines, return_lines, resolve_payment, decrement, decrement_cas,
          lock_item, acquire_lease, renew_lease, release_lease, rate_limit, take_events}'::name[] AS sell_functions) l
WHERE e.extname IN ('stock', 'stock_router') AND o.type IN ('function', 'view', 'table', 'sequence')
