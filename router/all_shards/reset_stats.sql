CREATE FUNCTION {{signature}}
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM stock_router.reset_stats(shard) FROM stock_router.all_shards() shard;
END
$$;
