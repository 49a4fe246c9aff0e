-- From 0.1.0 to the next version, which has the view pick_list.
DO $$
DECLARE
    text_type CONSTANT text := 'text COLLATE ' || attcollation::regcollation
                               FROM pg_attribute WHERE attrelid = 'stock_router.orders'::regclass AND attname = 'shop';
    shard integer;
BEGIN
    EXECUTE format('CREATE TABLE stock_router.pick_list (shop %1$s, order_key %1$s, sku %1$s, location %1$s,
                                                         quantity bigint, since timestamptz)
                    PARTITION BY HASH (shop stock_router.shop_ops)', text_type);
    FOR shard IN SELECT s.shard FROM stock_router.shards s LOOP
        EXECUTE format($q$CREATE FOREIGN TABLE stock_router.%I PARTITION OF stock_router.pick_list
                          FOR VALUES WITH (MODULUS %s, REMAINDER %s)
                          SERVER %I OPTIONS (schema_name 'stock', table_name 'pick_list')$q$,
                       'pick_list_' || shard, stock_router.shard_count(), shard, stock_router.server_name(shard));

        -- Like the others, it belongs to the declaration of the shards, not to the extension.
        EXECUTE format('ALTER EXTENSION stock_router DROP FOREIGN TABLE stock_router.%I', 'pick_list_' || shard);
    END LOOP;
END
$$;
CREATE VIEW stock.pick_list AS TABLE stock_router.pick_list;
