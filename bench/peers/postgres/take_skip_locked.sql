-- Each backend starts at a bucket of its own among the 256, so it seldom has to skip one.
-- Units that are scattered over several buckets are not gathered.
UPDATE item SET available = available - p_quantity, reserved = reserved + p_quantity
WHERE sku = p_sku AND slot = (
    SELECT slot FROM item
    WHERE sku = p_sku AND slot >= pg_backend_pid() % 256 AND available >= p_quantity
    ORDER BY slot LIMIT 1 FOR UPDATE SKIP LOCKED);
IF NOT FOUND THEN
    UPDATE item SET available = available - p_quantity, reserved = reserved + p_quantity
    WHERE sku = p_sku AND slot = (
        SELECT slot FROM item WHERE sku = p_sku AND available >= p_quantity ORDER BY slot LIMIT 1 FOR UPDATE);
END IF;
