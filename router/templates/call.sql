-- Values travel as text, so both sides write them in styles that any session reads alike.
CREATE FUNCTION stock_router.remote_{{name}}({{types}})
RETURNS {{result}}
LANGUAGE plproxy
AS $$
    CLUSTER 'stock_router';
    RUN ON $1;
    SELECT {{columns}}
    FROM stock.{{name}}({{by_name}}) r
    WHERE {{in_iso_style}};
$$;

-- PL/Proxy keeps one result for the whole cluster, so this reads it to the end before another call can start.
CREATE FUNCTION {{signature}}
LANGUAGE plpgsql
SET DateStyle = ISO SET IntervalStyle = iso_8601 SET extra_float_digits = 3
SET client_min_messages = warning  -- PL/Proxy reports each reconnection as a notice
AS $$
DECLARE
    route CONSTANT bigint := {{route}};
    error_detail text;
    error_hint text;
BEGIN
    IF {{writes}} AND current_setting('transaction_read_only') = 'on' THEN
        RAISE EXCEPTION 'cannot execute stock.{{name}}() in a read-only transaction'
            USING ERRCODE = 'read_only_sql_transaction';
    END IF;
    {{before}}{{return}} stock_router.remote_{{name}}({{arguments}});
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS error_detail = PG_EXCEPTION_DETAIL, error_hint = PG_EXCEPTION_HINT;
    PERFORM stock_router.raise_error(route, SQLSTATE, SQLERRM, error_detail, error_hint);
END
$$;
