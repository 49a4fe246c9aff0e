CREATE FUNCTION {{signature}}
LANGUAGE sql
AS $$
    SELECT function, outcome, sum(calls)::bigint, sum(replays)::bigint, sum(waits)::bigint, min(since)
    FROM stock_router.all_shards() shard, stock_router.stats_counters(shard)
    GROUP BY 1, 2
    ORDER BY 1, 2
$$;
