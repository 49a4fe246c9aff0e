-- From 0.1.0 to the next version, which has more views, and more columns in some.
DO $$
DECLARE
    text_type CONSTANT text := 'text COLLATE ' || attcollation::regcollation
                               FROM pg_attribute WHERE attrelid = 'stock_router.orders'::regclass AND attname = 'shop';
    view text;
    columns text;
    shard integer;
BEGIN
    FOR view, columns IN VALUES
        ('levels', 'withheld bigint, backordered bigint, incoming bigint'),
        ('movements', 'location text, occurred_at timestamptz, inbound_key text'),
        ('orders', 'deferred boolean'),
        ('order_lines', 'backordered bigint'),
        ('pick_list', 'order_key text, sku text, location text, quantity bigint, since timestamptz'),
        ('locations', 'location text, priority integer, sellable boolean'),
        ('location_levels', 'sku text, location text, available bigint, reserved bigint, allocated bigint, withheld bigint,
                             shortfall bigint, on_hand bigint, backordered bigint, incoming bigint, version bigint,
                             counted_at timestamptz, safety_stock bigint, low_stock bigint, backorder_limit bigint,
                             sell_incoming boolean'),
        ('order_sources', 'order_key text, sku text, location text, held bigint, backordered bigint, shipped bigint'),
        ('backorders', 'order_key text, sku text, location text, quantity bigint, since timestamptz, due_at timestamptz'),
        ('inbound', 'inbound_key text, sku text, from_location text, location text, quantity bigint, received bigint,
                     outstanding bigint, due_at timestamptz, closed boolean')
    LOOP
        IF to_regclass('stock_router.' || view) IS NULL THEN
            EXECUTE format('CREATE TABLE stock_router.%I (shop %s) PARTITION BY HASH (shop stock_router.shop_ops)',
                           view, text_type);
            FOR shard IN SELECT s.shard FROM stock_router.shards s LOOP
                EXECUTE format($q$CREATE FOREIGN TABLE stock_router.%I PARTITION OF stock_router.%I
                                  FOR VALUES WITH (MODULUS %s, REMAINDER %s)
                                  SERVER %I OPTIONS (schema_name 'stock', table_name %2$L)$q$,
                               view || '_' || shard, view, stock_router.shard_count(), shard, stock_router.server_name(shard));

                -- Like the others, it belongs to the declaration of the shards, not to the extension.
                EXECUTE format('ALTER EXTENSION stock_router DROP FOREIGN TABLE stock_router.%I', view || '_' || shard);
            END LOOP;
        END IF;
        EXECUTE format('ALTER TABLE stock_router.%I ADD %s', view, replace(replace(columns, ' text', ' ' || text_type), ',', ', ADD'));
        EXECUTE format('CREATE OR REPLACE VIEW stock.%1$I AS TABLE stock_router.%1$I', view);
    END LOOP;
END
$$;
