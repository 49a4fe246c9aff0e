-- One row for each shard, in their order.
CREATE FUNCTION {{signature}}
LANGUAGE sql
AS $$
    SELECT w.* FROM stock_router.all_shards() shard, stock_router.worker_state(shard) w ORDER BY shard
$$;
