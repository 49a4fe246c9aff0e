-- Like expire_orders, this gives each shard what is left of the bound.
CREATE FUNCTION {{signature}}
LANGUAGE plpgsql
AS $$
DECLARE
    bound CONSTANT bigint := coalesce(max_rows, {{default max_rows}});
    pruned bigint := 0;
    shard integer;
BEGIN
    FOR shard IN SELECT * FROM stock_router.all_shards() ORDER BY random() LOOP
        pruned := pruned + stock_router.prune(shard, older_than, bound - pruned);
        EXIT WHEN pruned >= bound;
    END LOOP;
    RETURN pruned;
END
$$;
