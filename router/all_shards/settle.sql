CREATE FUNCTION {{signature}}
LANGUAGE sql
AS $$
    SELECT coalesce(sum(stock_router.settle(shard)), 0)::bigint FROM stock_router.all_shards() shard
$$;
