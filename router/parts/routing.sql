/*
 * A shop lives on shard hash(shop) % shard_count().  The hash is the first 32 bits of the
 * SHA-256 of the shop's name in UTF-8: no version, platform or encoding has a say in it.
 * Changing it would strand the data of every existing cluster.
 *
 * It is STABLE only because convert_to() is, and would not be inlined otherwise.
 */
CREATE FUNCTION stock_router.hash(shop text)
RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ('x' || encode(sha256(convert_to(shop, 'UTF8')), 'hex'))::bit(32)::bigint;

-- The list of shards is the definition of PL/Proxy's cluster, whose options p0, p1, ... are connection strings.
CREATE VIEW stock_router.shards AS
SELECT substr(option_name, 2)::integer AS shard, option_value AS conninfo
FROM pg_foreign_server, pg_options_to_table(srvoptions)
WHERE srvname = 'stock_router' AND option_name ~ '^p\d+$';
COMMENT ON VIEW stock_router.shards IS 'where each shard is';

CREATE FUNCTION stock_router.shard_count()
RETURNS integer
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    shards CONSTANT integer := count(*) FROM stock_router.shards;
BEGIN
    IF shards = 0 THEN
        RAISE EXCEPTION 'the router has no shards'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Call stock_router.create_shards().';
    END IF;
    RETURN shards;
END
$$;

CREATE FUNCTION stock_router.all_shards()
RETURNS SETOF integer ROWS 16
LANGUAGE sql STABLE
RETURN generate_series(0, stock_router.shard_count() - 1);

CREATE FUNCTION stock.shard_of(shop text DEFAULT 'default')
RETURNS TABLE (shard integer, conninfo text) ROWS 1
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF shop IS NULL THEN
        RAISE EXCEPTION 'shop must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    shard := stock_router.hash(shop) % stock_router.shard_count();
    RETURN QUERY SELECT * FROM stock_router.shards s WHERE s.shard = shard_of.shard;
END
$$;
COMMENT ON FUNCTION stock.shard_of(text) IS 'the number and the connection string of the shard that owns a shop';

/*
 * Does for the router, which has no C code, what its namesake in src/api/json.c does for a shard:
 * a freed block of this size has the C library keep a batch's memory for the next one.  The
 * expression is a constant, so a session works it out only once, for its plan.
 */
CREATE FUNCTION stock_router.have_memory_kept(batch jsonb)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF pg_column_size(batch) >= 8192 THEN
        PERFORM octet_length(repeat(repeat(' ', 1024), 4096));
    END IF;
END
$$;

/*
 * Raises an error that came out of PL/Proxy as the caller should see it.  A shard's own error
 * loses the prefixes that PL/Proxy gave it.  A failed connection, which PL/Proxy calls an
 * internal error, gets the SQLSTATE that postgres_fdw gives it.
 */
CREATE FUNCTION stock_router.raise_error(route bigint, code text, message text, detail text, hint text)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    shard CONSTANT integer := route % stock_router.shard_count();
    libpq_failure CONSTANT text[] := regexp_match(message, '^PL/Proxy function [^]]*\] (PQ\w+): (.*)');
BEGIN
    message := regexp_replace(message, '^stock_router\.[^]]*\] REMOTE [^:]*: ', '');
    detail := regexp_replace(detail, '^Remote detail: ', '');
    hint := regexp_replace(hint, '^Remote hint: ', '');

    IF libpq_failure[1] LIKE 'PQconnect%' THEN
        RAISE EXCEPTION 'could not connect to shard %', shard
            USING ERRCODE = 'sqlclient_unable_to_establish_sqlconnection', DETAIL = rtrim(libpq_failure[2], E'\n'),
                  HINT = 'The call did not reach this shard. Repeat it later.';
    ELSIF message ~ '^PL/Proxy function [^:]*: query timeout$' THEN
        RAISE EXCEPTION 'shard % did not answer within query_timeout', shard
            USING ERRCODE = 'connection_failure', HINT = 'The call may have taken effect. Repeat it with the same key.';
    -- Class 57P is how a server ends a session, and class 08 how PgBouncer does.
    ELSIF libpq_failure IS NOT NULL OR code LIKE '57P%' OR code LIKE '08%' THEN
        RAISE EXCEPTION 'lost the connection to shard %', shard
            USING ERRCODE = 'connection_failure', DETAIL = rtrim(coalesce(libpq_failure[2], message), E'\n'),
                  HINT = 'The call may have taken effect. Repeat it with the same key.';
    -- RAISE cannot leave out a field by its value.
    ELSIF detail = '' AND hint = '' THEN
        RAISE USING ERRCODE = code, MESSAGE = message;
    ELSIF detail = '' THEN
        RAISE USING ERRCODE = code, MESSAGE = message, HINT = hint;
    ELSIF hint = '' THEN
        RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = detail;
    END IF;
    RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = detail, HINT = hint;
END
$$;
