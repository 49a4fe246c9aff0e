CREATE FUNCTION {{signature}}
LANGUAGE sql
AS $$
    SELECT a.*
    FROM stock_router.all_shards() shard,
    LATERAL (SELECT shop COLLATE "C", sku COLLATE "C", problem, detail FROM stock_router.audit(shard)
             UNION ALL
             SELECT shop, NULL, 'wrong_shard', jsonb_build_object('found_on', shard, 'belongs_on', owner)
             FROM stock_router.strays(shard)) a
    ORDER BY 1, 2, 3
$$;
