CREATE FUNCTION {{signature}}
LANGUAGE plpgsql
AS $$
DECLARE
    bound CONSTANT bigint := coalesce(max_orders, {{default max_orders}});
    expired bigint := 0;
    shard integer;
BEGIN
    -- In random order, so that one shard's backlog cannot always use up the bound.
    FOR shard IN SELECT * FROM stock_router.all_shards() ORDER BY random() LOOP
        expired := expired + stock_router.expire_orders(shard, bound - expired);
        EXIT WHEN expired >= bound;
    END LOOP;
    RETURN expired;
END
$$;
