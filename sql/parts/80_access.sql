-- Access levels are ordinary privileges, so pg_dump carries them and \dp shows them.

CREATE FUNCTION stock.revoke_access(role text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF role IS NULL THEN
        RAISE EXCEPTION 'role must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = role) THEN
        RAISE EXCEPTION 'role "%" does not exist', left(role, 255) USING ERRCODE = 'invalid_parameter_value';
    ELSIF role = current_user::text THEN
        RAISE EXCEPTION 'role "%" owns the extension and always has full access', role
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    EXECUTE format('REVOKE ALL ON ALL FUNCTIONS IN SCHEMA stock FROM %I CASCADE', role);
    EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA stock FROM %I CASCADE', role);
    EXECUTE format('REVOKE ALL ON SCHEMA stock FROM %I CASCADE', role);
END
$$;
COMMENT ON FUNCTION stock.revoke_access IS 'take all access away from a role';

CREATE FUNCTION stock.grant_access(role text, level text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    read_functions CONSTANT name[] := '{available, sale_status, health, stats_counters, worker_state}';
    sell_functions CONSTANT name[] := '{
        place_order, place_cart, place_batch, begin_payment, fail_payment, confirm_payment, cancel_order,
        extend_order, amend_order, ship, cancel_lines, return_lines, resolve_payment, decrement, decrement_cas,
        lock_item, acquire_lease, renew_lease, release_lease, rate_limit, take_events}';
    privilege text;
BEGIN
    IF level IS NULL THEN
        RAISE EXCEPTION 'level must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF level NOT IN ('read', 'sell', 'admin') THEN
        RAISE EXCEPTION 'level must be read, sell or admin' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    PERFORM stock.revoke_access(role);

    FOR privilege IN
        SELECT 'USAGE ON SCHEMA stock'
        UNION ALL
        SELECT coalesce('SELECT ON ' || v.oid::regclass, 'EXECUTE ON FUNCTION ' || f.oid::regprocedure)
        FROM pg_depend d
        LEFT JOIN pg_class v ON d.classid = 'pg_class'::regclass AND v.oid = d.objid AND v.relkind = 'v'
        LEFT JOIN pg_proc f ON d.classid = 'pg_proc'::regclass AND f.oid = d.objid
        WHERE d.deptype = 'e' AND 'stock'::regnamespace IN (v.relnamespace, f.pronamespace)
          AND (v.oid IS NOT NULL OR level = 'admin' OR f.proname = ANY (read_functions)
               OR level = 'sell' AND f.proname = ANY (sell_functions))
    LOOP
        EXECUTE format('GRANT %s TO %I', privilege, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION stock.grant_access IS 'give a role the level read, sell or admin, in place of the one it had';
