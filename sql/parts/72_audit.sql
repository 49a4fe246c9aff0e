-- One statement, so one snapshot: a transaction's changes are seen whole or not at all.
CREATE FUNCTION stock.audit()
RETURNS TABLE (shop text, sku text, problem text, detail jsonb)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH level AS (
        SELECT counter_id AS id, sum(available) AS available, sum(reserved) AS reserved,
               sum(allocated) AS allocated, sum(shortfall) AS shortfall, coalesce(sum(kept), 0) AS kept, count(*) AS buckets,
               min(coalesce(watch, 0)) AS least_watch, max(coalesce(watch, 0)) AS most_watch,
               count(*) FILTER (WHERE awaited) AS awaited, min(stamp) AS stamp,
               sum(version) > 0 AS used,
               -- A bucket of depth d is one 2^d-th of its counter.  Only a quota may have spares beside those.
               bool_and(CASE WHEN depth BETWEEN 0 AND 9 THEN slot BETWEEN 0 AND (1 << depth) - 1 OR spare ELSE false END)
                   AND sum(512 >> least(greatest(depth, 0), 9)) FILTER (WHERE NOT spare) = 512
                   AND min(slot) = 0 AS complete,
               bool_or(spare) AS has_spares
        FROM stock.bucket, LATERAL (SELECT slot BETWEEN 512 AND 1023 AND depth = 9) s (spare)
        WHERE counter_id < 1::bigint << 62 OR slot < 512
        GROUP BY 1
    ), credit AS (
        SELECT counter_id AS id, sum(reserved) AS reserved FROM stock.bucket WHERE counter_id >= 1::bigint << 62 AND slot >= 512
        GROUP BY 1
    ), ledger AS (
        SELECT shop, sku, location, sum(available_delta) AS available, sum(reserved_delta) AS reserved,
               sum(allocated_delta) AS allocated, sum(shortfall_delta) AS shortfall
        FROM stock.movements
        GROUP BY 1, 2, 3
    ), promised AS (
        SELECT l.pool_id AS id,
               sum(l.quantity::numeric - l.backordered) FILTER (WHERE NOT firm) AS reserved,
               sum(l.quantity::numeric - l.shipped - l.cancelled - l.backordered) FILTER (WHERE firm) AS allocated,
               sum(l.backordered) AS backordered
        FROM stock.order_record o JOIN ({{lines}}) l USING (order_key, shop),
        LATERAL (SELECT o.status = 'paid' OR o.deferred_at IS NOT NULL) f (firm)
        WHERE o.status <> 'cancelled'
        GROUP BY 1
    ), misqueued AS (
        SELECT DISTINCT pool_id AS id
        FROM (SELECT l.pool_id, order_key, l.backordered
              FROM stock.order_record o JOIN ({{lines}}) l USING (order_key, shop)
              WHERE l.backordered > 0 AND o.status <> 'cancelled') l
        FULL JOIN (SELECT pool_id, order_key, sum(quantity) AS queued FROM stock.backorder GROUP BY 1, 2) q USING (pool_id, order_key)
        WHERE backordered IS DISTINCT FROM queued
    ), pool AS (
        -- Every item has a counter at the default location.
        SELECT shop, sku, pool_id AS id, {{location}} AS location, listed, has_allowance
        FROM (SELECT i.shop, i.sku, p.id AS pool_id, p.id >> 48 = ANY (coalesce(i.locations, '{0}')) AS listed,
                     coalesce(p.id >> 48 = ANY (i.backorder_locations), false) AS has_allowance
              FROM (SELECT id + (unnest(0::smallint || locations)::bigint << 48) FROM stock.item
                    UNION SELECT id FROM level WHERE id < 1::bigint << 62) p (id)
              JOIN stock.item i ON i.id = p.id & ((1::bigint << 48) - 1)) l
    ), item AS (
        SELECT i.shop, i.sku, i.location, l.used AND NOT i.listed AS unlisted,
               coalesce(l.buckets, 0) AS buckets, coalesce(l.complete AND NOT l.has_spares, false) AS complete,
               ARRAY[coalesce(l.available + greatest(l.kept - l.shortfall, 0), 0), coalesce(l.reserved, 0),
                     coalesce(l.allocated, 0), greatest(l.shortfall - l.kept, 0)] AS level,
               l.shortfall > 0 AS in_debt,
               ARRAY[coalesce(m.available, 0), coalesce(m.reserved, 0), coalesce(m.allocated, 0),
                     coalesce(m.shortfall, 0)] AS ledger,
               ARRAY[coalesce(p.reserved, 0), coalesce(p.allocated, 0)] AS promised,
               -- An allowance has on hand one less than its stamp.
               q.id IS NOT NULL OR coalesce(a.reserved, 0) + coalesce(c.reserved, 0) <> coalesce(p.backordered, 0)
                   OR (p.backordered <> 0 AND NOT i.has_allowance)
                   OR (i.has_allowance AND (a.complete AND a.available + a.reserved - a.shortfall = a.stamp - 1
                                            AND (a.shortfall = 0 OR a.buckets = 1)) IS NOT TRUE) AS misqueued,
               l.kept <> coalesce(r.safety_stock, 0) OR coalesce(r.low_stock + 1, 0) <> ANY (ARRAY[l.least_watch, l.most_watch])
                   OR l.awaited <> CASE WHEN i.has_allowance THEN l.buckets ELSE 0 END
                   OR (i.has_allowance AND r.pool_id IS NULL)
                   OR ((r.backorder_limit > 0 OR r.sell_incoming) AND NOT i.has_allowance) AS misruled
        FROM pool i
        LEFT JOIN level l USING (id)
        LEFT JOIN ledger m USING (shop, sku, location)
        LEFT JOIN promised p USING (id)
        LEFT JOIN misqueued q USING (id)
        LEFT JOIN stock.policy r ON r.pool_id = i.id
        LEFT JOIN level a ON a.id = i.id + (1::bigint << 62)
        LEFT JOIN credit c ON c.id = a.id
    ), inbound AS (
        SELECT i.*, coalesce(m.sent, 0) AS sent, coalesce(m.arrived, 0) AS arrived
        FROM stock.inbound i
        LEFT JOIN (SELECT shop, inbound_key, sku, -sum(on_hand_delta) FILTER (WHERE kind = 'transfer') AS sent,
                          sum(on_hand_delta) FILTER (WHERE kind = 'receive') AS arrived
                   FROM stock.movements WHERE inbound_key IS NOT NULL GROUP BY 1, 2, 3) m USING (shop, inbound_key, sku)
    ), bought AS (
        SELECT o.sale_id AS id, o.buyer, sum(l.sale_units) AS units
        FROM stock.order_record o JOIN ({{lines}}) l USING (order_key, shop)
        WHERE o.sale_id IS NOT NULL
        GROUP BY 1, 2
    ), unpruned AS (
        -- A sale's counts still include the orders that prune() has deleted.  Those of a sale that
        -- is younger than a movement from after the last pruned one are certainly all there.
        SELECT CASE WHEN c.at IS NULL THEN 0 ELSE (SELECT min(id) FROM stock.movements m WHERE m.at > c.at) END AS first_id
        FROM (SELECT max(at) AS at FROM stock.movement WHERE order_key IS NULL AND kind = 'carried_forward') c
    ), miscounted AS (
        SELECT id, count(*) AS buyers
        FROM (SELECT * FROM bought WHERE buyer IS NOT NULL) b
        FULL JOIN (SELECT sale_id AS id, subject AS buyer, units FROM stock.tally WHERE NOT is_address) t USING (id, buyer)
        WHERE coalesce(t.units, 0) < coalesce(b.units, 0)
           OR coalesce(t.units, 0) > coalesce(b.units, 0) AND id > (TABLE unpruned)
        GROUP BY 1
    ), sale AS (
        -- A sale with no quantity has a quota of 4 * 10^18.
        SELECT s.shop, i.sku, s.sale_key, coalesce(s.quantity, 4e18) AS quantity, id > (TABLE unpruned) AS unpruned,
               l.available, l.reserved, l.allocated, l.shortfall, l.buckets, l.complete,
               coalesce(b.units, 0) AS ordered, coalesce(m.buyers, 0) AS miscounted
        FROM stock.sale s
        LEFT JOIN (SELECT id, min(sku) AS sku
                   FROM (SELECT unnest(sale_ids) AS id, sku FROM stock.item
                         UNION ALL
                         SELECT sale_id, sku FROM stock.item_sale JOIN stock.item ON id = item_id) i
                   GROUP BY 1) i USING (id)
        LEFT JOIN level l USING (id)
        LEFT JOIN (SELECT id, sum(units) AS units FROM bought GROUP BY 1) b USING (id)
        LEFT JOIN miscounted m USING (id)
    )
    SELECT shop, sku, p.problem,
           jsonb_build_object(
               'level', jsonb_build_object('available', level[1], 'reserved', level[2], 'allocated', level[3],
                                           'shortfall', level[4]),
               'ledger', jsonb_build_object('available', ledger[1], 'reserved', ledger[2], 'allocated', ledger[3],
                                            'shortfall', ledger[4]),
               'orders', jsonb_build_object('reserved', promised[1], 'allocated', promised[2]))
           || CASE WHEN location = 'default' THEN '{}' ELSE jsonb_build_object('location', location) END
    FROM item,
    LATERAL (VALUES
        ('ledger_mismatch', level <> ledger),
        ('orders_mismatch', level[2:3] <> promised),
        ('impossible_level', 0 > ANY (level) OR level[4] > level[2] + level[3] OR (level[1] > 0 AND level[4] > 0)),
        ('broken_buckets', NOT complete OR (in_debt AND buckets > 1)),
        ('unlisted_location', unlisted),
        ('backorders_mismatch', misqueued),
        ('policy_mismatch', misruled)
    ) p (problem, found)
    WHERE p.found
    UNION ALL
    SELECT shop, sku, 'inbound_mismatch',
           jsonb_build_object('inbound_key', inbound_key, 'ledger', jsonb_build_object('sent', sent, 'received', arrived),
                              'line', jsonb_build_object('quantity', quantity, 'received', received, 'outstanding', outstanding))
    FROM inbound
    WHERE received <> arrived OR (from_location IS NOT NULL AND quantity <> sent)
       OR outstanding <> CASE WHEN closed THEN 0 ELSE greatest(quantity::numeric - received, 0) END
    UNION ALL
    SELECT shop, sku, p.problem,
           jsonb_build_object('sale_key', sale_key, 'quota', jsonb_build_object('available', available, 'sold', reserved),
                              'orders', jsonb_build_object('sold', ordered), 'miscounted_buyers', miscounted)
    FROM sale,
    LATERAL (VALUES
        ('quota_mismatch', reserved < ordered OR (reserved > ordered AND unpruned) OR allocated <> 0
                           OR available <> greatest(quantity - reserved, 0) OR shortfall <> greatest(reserved - quantity, 0)),
        ('broken_quota', complete IS NOT TRUE OR (shortfall > 0 AND buckets > 1)),
        ('tally_mismatch', miscounted > 0)
    ) p (problem, found)
    WHERE p.found
    ORDER BY 1, 2, 3
$$;
COMMENT ON FUNCTION stock.audit IS 'items and sales whose figures disagree with their ledger or their orders';
