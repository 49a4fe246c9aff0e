/*
 * Every step skips locked rows, so prune waits for no one but rename_item.  Whatever touches an
 * order moves its changed_at, so one that is touched while it is being chosen
 * fails the recheck that follows its lock.
 */
CREATE FUNCTION stock.prune(older_than interval, max_rows bigint DEFAULT 10000)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    cutoff timestamptz;
    room bigint;
    deleted bigint;
    -- Rows that nothing needs any more: the table, and the condition on its row, with the cutoff as $1.
    leftovers text[] := ARRAY[
        ['request', 'order_key IS NULL AND inbound_key IS NULL AND created_at < $1'],
        ['lease_record', 'expires_at < $1 AND token < extract(epoch FROM $1) * 1000000'],
        ['deficit', 'entered_at < $1'],
        ['blocked_buyer', 'until < $1'],
        ['blocked_network', 'until < $1']];
    leftover text[];
BEGIN
    max_rows := coalesce(max_rows, 10000);
    IF older_than IS NULL THEN
        RAISE EXCEPTION 'older_than must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF older_than <= interval '0' OR older_than > interval '5000 years' THEN
        RAISE EXCEPTION 'older_than must be above zero and at most 5000 years'
            USING ERRCODE = 'invalid_parameter_value';
    ELSIF max_rows <= 0 THEN
        RAISE EXCEPTION 'max_rows must be above zero' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    LOCK stock.bucket IN ROW SHARE MODE;
    cutoff := clock_timestamp() - older_than;

    -- What leaves a pool's ledger is added to its one carried_forward row, so the sums stand.
    WITH orders AS (
        DELETE FROM stock.order_record
        WHERE ctid = ANY (ARRAY(
            SELECT o.ctid
            FROM stock.order_record o
            WHERE o.finished AND o.changed_at < cutoff
              AND NOT EXISTS (SELECT FROM stock.refunds_due r WHERE r.order_key = o.order_key AND r.shop = o.shop)
              AND NOT EXISTS (SELECT FROM stock.sale s
                              WHERE s.id = o.sale_id AND coalesce(s.ends_at, 'infinity') > clock_timestamp())
            ORDER BY o.changed_at
            LIMIT max_rows
            FOR UPDATE OF o SKIP LOCKED))
        RETURNING order_key, shop, pool_id, sku, moved_at, movement_id, placed, paid_at, allocation_id, allocated,
                  shipped_at, shipment_id, shipment_units
    ), payments AS (
        DELETE FROM stock.payment p USING orders o WHERE p.order_key = o.order_key AND p.shop = o.shop
    ), requests AS (
        DELETE FROM stock.request r USING orders o WHERE r.order_key = o.order_key AND r.shop = o.shop
    ), lines AS (
        DELETE FROM stock.order_line l USING orders o WHERE l.order_key = o.order_key AND l.shop = o.shop
        RETURNING l.shop, l.pool_id, l.sku, l.moved_at, l.movement_id, l.placed
    ), inbounds AS (
        DELETE FROM stock.inbound_record
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM stock.inbound_record WHERE open_lines = 0 AND changed_at < cutoff
                                ORDER BY changed_at LIMIT (SELECT max_rows - count(*) FROM orders) FOR UPDATE SKIP LOCKED))
        RETURNING inbound_key, shop
    ), inbound_lines AS (
        DELETE FROM stock.inbound_line l USING inbounds i WHERE l.inbound_key = i.inbound_key AND l.shop = i.shop
    ), inbound_requests AS (
        DELETE FROM stock.request r USING inbounds i WHERE r.inbound_key = i.inbound_key AND r.shop = i.shop
    ), remaining (slots) AS (
        SELECT max_rows - (SELECT count(*) FROM orders) - (SELECT count(*) FROM inbounds)
    ), loose AS (
        SELECT ctid
        FROM stock.movement
        WHERE order_key IS NULL AND inbound_key IS NULL AND kind <> 'carried_forward' AND at < cutoff
        ORDER BY at
        LIMIT (TABLE remaining)
        FOR UPDATE SKIP LOCKED
    ), movements AS (
        DELETE FROM stock.movement
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM loose
                                UNION ALL
                                SELECT m.ctid FROM stock.movement m JOIN orders USING (order_key, shop)
                                UNION ALL
                                SELECT m.ctid FROM stock.movement m JOIN inbounds USING (inbound_key, shop)))
        RETURNING pool_id, sku, shop, at, id, available_delta, reserved_delta, allocated_delta, shortfall_delta
    ), gone AS (
        TABLE movements
        UNION ALL
        SELECT pool_id, sku, shop, moved_at, movement_id, -placed, placed, NULL, NULL
        FROM (SELECT shop, pool_id, sku, moved_at, movement_id, placed FROM orders UNION ALL TABLE lines) l
        WHERE movement_id IS NOT NULL
        UNION ALL
        SELECT pool_id, sku, shop, paid_at, allocation_id, NULL, -allocated, allocated, NULL
        FROM orders
        WHERE allocation_id IS NOT NULL
        UNION ALL
        SELECT pool_id, sku, shop, shipped_at, shipment_id, NULL, NULL, -shipment_units, NULL
        FROM orders
        WHERE shipment_id IS NOT NULL
    ), earlier AS (
        DELETE FROM stock.movement
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM stock.movement
                                WHERE order_key IS NULL AND kind = 'carried_forward'
                                  AND pool_id IN (SELECT pool_id FROM gone)
                                FOR UPDATE SKIP LOCKED))
        RETURNING pool_id, sku, shop, at, id, available_delta, reserved_delta, allocated_delta, shortfall_delta
    ), carried AS (
        INSERT INTO stock.movement (pool_id, sku, shop, at, id, available_delta, reserved_delta, allocated_delta,
                                    shortfall_delta, kind, actor)
        SELECT pool_id, sku, shop, max(at), min(id), sum(available_delta), sum(reserved_delta), sum(allocated_delta),
               sum(shortfall_delta), 'carried_forward', session_user
        FROM (TABLE gone UNION ALL TABLE earlier) m
        GROUP BY pool_id, sku, shop
    )
    SELECT (TABLE remaining) - (SELECT count(*) FROM loose) INTO room;

    -- Events that outlived their subscriber, and the tallies of an ended sale that has no orders left.
    -- Each recursion steps from one id to the next through the table's key.
    leftovers := leftovers || ARRAY(
        WITH RECURSIVE heard (id) AS (
            SELECT min(subscriber_id) FROM stock.event
            UNION ALL
            SELECT (SELECT min(subscriber_id) FROM stock.event WHERE subscriber_id > h.id) FROM heard h WHERE h.id > 0
        ), counted (id) AS (
            SELECT min(sale_id) FROM stock.tally
            UNION ALL
            SELECT (SELECT min(sale_id) FROM stock.tally WHERE sale_id > c.id) FROM counted c WHERE c.id > 0
        )
        SELECT ARRAY['event', 'subscriber_id = ' || id]
        FROM heard WHERE id > 0 AND id NOT IN (SELECT id FROM stock.subscriber)
        UNION ALL
        SELECT ARRAY['tally', 'sale_id = ' || id]
        FROM counted JOIN stock.sale s USING (id)
        WHERE s.ends_at < cutoff
          AND (SELECT sale_id FROM stock.order_record WHERE sale_id >= s.id ORDER BY sale_id LIMIT 1) IS DISTINCT FROM s.id);

    FOREACH leftover SLICE 1 IN ARRAY leftovers LOOP
        EXIT WHEN room = 0;
        EXECUTE format('DELETE FROM stock.%1$I WHERE ctid = ANY (ARRAY(
                            SELECT ctid FROM stock.%1$I WHERE %2$s LIMIT $2 FOR UPDATE SKIP LOCKED))',
                       leftover[1], leftover[2])
            USING cutoff, room;
        GET DIAGNOSTICS deleted = ROW_COUNT;
        room := room - deleted;
    END LOOP;
    RETURN max_rows - room;
END
$$;
COMMENT ON FUNCTION stock.prune IS 'delete old finished orders and inbounds, movements and keys, and return how many';
