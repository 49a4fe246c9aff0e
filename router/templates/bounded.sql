-- Each shard gets what is left of the bound.  The order is random, so that one backlog cannot always use it up.
CREATE FUNCTION {{signature}}
LANGUAGE plpgsql
AS $$
DECLARE
    done bigint := 0;
    on_shard bigint;
    shard integer;
BEGIN
    {{bound}} := coalesce({{bound}}, {{default}});
    FOR shard IN SELECT * FROM stock_router.all_shards() ORDER BY random() LOOP
        on_shard := stock_router.{{name}}({{arguments}});
        done := done + on_shard;
        {{bound}} := {{bound}} - on_shard;
        EXIT WHEN {{bound}} <= 0;
    END LOOP;
    RETURN done;
END
$$;
