/*
 * Declaring and moving shards.  For N shards there are:
 *
 *   the server stock_router                  PL/Proxy's cluster, for calls
 *   the servers stock_shard_0 to _N-1        postgres_fdw's, for views
 *   a user mapping for each server           the router's login on the shards
 *   a foreign table for each view and shard  a partition of the table behind that view
 *
 * None of these belongs to the extension, so pg_dump saves them like any other object.
 * The mappings are for PUBLIC so that they hold whoever restores the dump.  That lets no
 * one in: only the extension's owner may use the servers and the tables.
 */

/*
 * Splits a libpq connection string into options, and adds time limits so that a host that
 * falls silent is given up.  PL/Proxy ignores connect_timeout; tcp_user_timeout does its work.
 */
CREATE FUNCTION stock_router.connection_options(conninfo text)
RETURNS TABLE (name text, value text)
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    pair CONSTANT text := $re$\s*(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)+))(?:\s+|$)$re$;
    options jsonb;
BEGIN
    IF conninfo IS NULL THEN
        RAISE EXCEPTION 'conninfo must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF regexp_replace(conninfo, pair, '', 'g') <> '' THEN
        RAISE EXCEPTION 'conninfo must be a list of keyword=value' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    SELECT jsonb_object_agg(m[1], regexp_replace(coalesce(m[2], m[3]), '\\(.)', '\1', 'g')) INTO options
    FROM regexp_matches(conninfo, pair, 'g') m;

    IF options ?| '{user, password}' THEN
        RAISE EXCEPTION 'conninfo must not hold a user or a password, because every role can read it'
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Use the arguments login and password.';
    ELSIF coalesce(options ->> 'dbname', '') = '' THEN
        RAISE EXCEPTION 'conninfo must hold a dbname' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    RETURN QUERY SELECT * FROM jsonb_each_text(
        '{"connect_timeout": 5, "tcp_user_timeout": 5000, "keepalives_idle": 2, "keepalives_interval": 1}' || options);
END
$$;

CREATE FUNCTION stock_router.server_name(shard integer)
RETURNS text
LANGUAGE sql STABLE
RETURN format('stock_shard_%s', shard);

CREATE FUNCTION stock_router.all_servers()
RETURNS SETOF text
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT 'stock_router' UNION ALL SELECT stock_router.server_name(shard) FROM stock_router.all_shards() shard;
END;

-- Points both engines at a shard's database.
CREATE FUNCTION stock_router.set_address(shard integer, conninfo text)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    server CONSTANT text := stock_router.server_name(shard);
    address text;
    additions text;
    removals text;
BEGIN
    SELECT string_agg(name || '=' || CASE WHEN value ~ '^[^\s''\\]+$' THEN value
                                          ELSE '''' || regexp_replace(value, '[''\\]', '\\\&', 'g') || '''' END, ' '),
           string_agg(format('ADD %I %L', name, value), ', ')
    INTO address, additions
    FROM stock_router.connection_options(conninfo);

    IF EXISTS (SELECT FROM stock_router.shards s WHERE s.conninfo = address AND s.shard <> set_address.shard) THEN
        RAISE EXCEPTION 'shard % would share its database with another shard', shard
            USING ERRCODE = 'invalid_parameter_value';
    END IF;

    SELECT string_agg(format('DROP %I', option_name), ', ') INTO removals
    FROM pg_foreign_server, pg_options_to_table(srvoptions)
    WHERE srvname = server;

    -- With "extensions", a condition on an order's status is sent to the shard as well.
    EXECUTE format('ALTER SERVER %I OPTIONS (%s)', server, concat_ws(', ', removals, additions,
                   $q$ADD extensions 'stock_router', ADD fetch_size '1000', ADD updatable 'false'$q$));
    EXECUTE format('ALTER SERVER stock_router OPTIONS (%s p%s %L)',
                   CASE WHEN shard < stock_router.shard_count() THEN 'SET' ELSE 'ADD' END, shard, address);
END
$$;

CREATE FUNCTION stock_router.remote_is_admin(integer)
RETURNS boolean
LANGUAGE plproxy
AS $$
    CLUSTER 'stock_router';
    RUN ON $1;
    SELECT pg_catalog.has_function_privilege('stock.audit()', 'EXECUTE');
$$;

-- Says why the router cannot use a shard, or returns NULL.
CREATE FUNCTION stock_router.shard_problem(shard integer)
RETURNS text
LANGUAGE plpgsql SET client_min_messages = warning
AS $$
BEGIN
    RETURN CASE WHEN NOT stock_router.remote_is_admin(shard) THEN 'the router''s login lacks the level admin' END;
EXCEPTION WHEN OTHERS THEN
    RETURN btrim(regexp_replace(SQLERRM, '^[^]]*\] [^:]*: |\s+', ' ', 'g'));
END
$$;

CREATE FUNCTION stock_router.remote_shops(integer)
RETURNS SETOF text
LANGUAGE plproxy
AS $$
    CLUSTER 'stock_router';
    RUN ON $1;
    SELECT DISTINCT shop FROM stock.levels;
$$;

-- The shops that have items on a shard that is not theirs, where no routed call can reach them.
CREATE FUNCTION stock_router.strays(shard integer)
RETURNS TABLE (shop text, owner integer)
LANGUAGE sql
BEGIN ATOMIC
    SELECT shop, owner
    FROM stock_router.remote_shops(shard) shop,
    LATERAL (SELECT stock_router.hash(shop) % (SELECT stock_router.shard_count())) o (owner)
    WHERE owner <> shard;
END;

-- Both engines see a change of their catalogs before it commits, so a mistake here never takes effect.
CREATE FUNCTION stock_router.check_shard(shard integer)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    problem CONSTANT text := stock_router.shard_problem(shard);
    stray record;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE EXCEPTION 'cannot use shard %: %', shard, problem
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'A shard is a database with the extension stock, where the login has the level admin.';
    END IF;
    SELECT * INTO stray FROM stock_router.strays(shard) LIMIT 1;
    IF FOUND THEN
        RAISE EXCEPTION 'cannot use shard %: it holds shop "%", which belongs on shard %', shard, stray.shop, stray.owner
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'The number and the order of the shards must stay as they were first declared.';
    END IF;
END
$$;

CREATE FUNCTION stock_router.set_login(login text, password text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    server text;
BEGIN
    IF login IS NULL THEN
        RAISE EXCEPTION 'login must not be null' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    FOR server IN SELECT * FROM stock_router.all_servers() LOOP
        IF EXISTS (SELECT FROM pg_user_mappings WHERE srvname = server AND umuser = 0) THEN
            EXECUTE format('DROP USER MAPPING FOR PUBLIC SERVER %I', server);
        END IF;
        EXECUTE format('CREATE USER MAPPING FOR PUBLIC SERVER %I OPTIONS (%s)', server,
                       concat_ws(', ', 'user ' || quote_literal(login), 'password ' || quote_literal(password)));
    END LOOP;
    PERFORM stock_router.check_shard(shard) FROM stock_router.all_shards() shard;
END
$$;
COMMENT ON FUNCTION stock_router.set_login IS 'change the role and the password with which the router logs in to the shards';

-- The tables behind the views.
CREATE VIEW stock_router.parents AS
SELECT relname AS name FROM pg_class WHERE relnamespace = to_regnamespace('stock_router') AND relkind = 'p';

CREATE FUNCTION stock_router.create_shards(conninfos text[], login text DEFAULT NULL, password text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    shard integer := 0;
    conninfo text;
    view name;
BEGIN
    IF coalesce(cardinality(conninfos), 0) = 0 THEN
        RAISE EXCEPTION 'conninfos must name at least one shard' USING ERRCODE = 'invalid_parameter_value';
    ELSIF EXISTS (SELECT FROM stock_router.shards) THEN
        RAISE EXCEPTION 'the router already has shards'
            USING ERRCODE = 'duplicate_object', HINT = 'Call stock_router.move_shard() to move one.';
    END IF;

    -- PL/Proxy accepts no cluster without a shard.
    CREATE SERVER stock_router FOREIGN DATA WRAPPER plproxy OPTIONS (modular_mapping '1', p0 '');

    FOREACH conninfo IN ARRAY conninfos LOOP
        EXECUTE format('CREATE SERVER %I FOREIGN DATA WRAPPER postgres_fdw', stock_router.server_name(shard));
        PERFORM stock_router.set_address(shard, conninfo);
        FOR view IN SELECT name FROM stock_router.parents LOOP
            EXECUTE format($q$CREATE FOREIGN TABLE stock_router.%I PARTITION OF stock_router.%I
                              FOR VALUES WITH (MODULUS %s, REMAINDER %s)
                              SERVER %I OPTIONS (schema_name 'stock', table_name %2$L)$q$,
                           view || '_' || shard, view, cardinality(conninfos), shard, stock_router.server_name(shard));
        END LOOP;
        shard := shard + 1;
    END LOOP;
    PERFORM stock_router.set_login(coalesce(login, current_user::text), password);
END
$$;
COMMENT ON FUNCTION stock_router.create_shards IS 'declare the shards, numbered from 0 in the order given';

CREATE FUNCTION stock_router.move_shard(shard integer, conninfo text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF shard IS NULL OR shard NOT BETWEEN 0 AND stock_router.shard_count() - 1 THEN
        RAISE EXCEPTION 'shard must be between 0 and %', stock_router.shard_count() - 1
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    PERFORM stock_router.set_address(shard, conninfo);
    PERFORM stock_router.check_shard(shard);
END
$$;
COMMENT ON FUNCTION stock_router.move_shard IS 'send a shard''s calls to another database, which already holds its data';

CREATE FUNCTION stock_router.drop_shards()
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning
AS $$
BEGIN
    EXECUTE (SELECT format('DROP SERVER %s CASCADE', string_agg(quote_ident(server), ', '))
             FROM stock_router.all_servers() server);
END
$$;
COMMENT ON FUNCTION stock_router.drop_shards IS 'make the router forget its shards, whose data stays as it is';
