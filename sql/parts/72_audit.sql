-- One statement, so one snapshot: a transaction's changes are seen whole or not at all.
CREATE FUNCTION stock.audit()
RETURNS TABLE (shop text, sku text, problem text, detail jsonb)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH level AS (
        SELECT counter_id AS id, sum(available) AS available, sum(reserved) AS reserved,
               sum(allocated) AS allocated, sum(shortfall) AS shortfall, count(*) AS buckets,
               -- A bucket of depth d is one 2^d-th of its counter.
               bool_and(CASE WHEN depth BETWEEN 0 AND 9 THEN slot BETWEEN 0 AND (1 << depth) - 1 ELSE false END)
                   AND sum(512 >> least(greatest(depth, 0), 9)) = 512 AND min(slot) = 0 AS complete
        FROM stock.bucket
        GROUP BY 1
    ), ledger AS (
        SELECT item_id AS id, sum(available_delta) AS available, sum(reserved_delta) AS reserved,
               sum(allocated_delta) AS allocated, sum(shortfall_delta) AS shortfall
        FROM stock.movement
        GROUP BY 1
    ), promised AS (
        SELECT o.lines[n][1] AS id,
               sum(o.lines[n][3]) FILTER (WHERE o.status <> 'paid') AS reserved,
               sum(o.lines[n][3]::numeric - o.lines[n][4] - o.lines[n][5]) FILTER (WHERE o.status = 'paid') AS allocated
        FROM stock.order_record o, generate_subscripts(o.lines, 1) n
        WHERE o.status <> 'cancelled'
        GROUP BY 1
    ), item AS (
        SELECT i.shop, i.sku, coalesce(l.buckets, 0) AS buckets, coalesce(l.complete, false) AS complete,
               ARRAY[coalesce(l.available, 0), coalesce(l.reserved, 0), coalesce(l.allocated, 0),
                     coalesce(l.shortfall, 0)] AS level,
               ARRAY[coalesce(m.available, 0), coalesce(m.reserved, 0), coalesce(m.allocated, 0),
                     coalesce(m.shortfall, 0)] AS ledger,
               ARRAY[coalesce(p.reserved, 0), coalesce(p.allocated, 0)] AS promised
        FROM stock.item i
        LEFT JOIN level l USING (id)
        LEFT JOIN ledger m USING (id)
        LEFT JOIN promised p USING (id)
    )
    SELECT shop, sku, p.problem,
           jsonb_build_object(
               'level', jsonb_build_object('available', level[1], 'reserved', level[2], 'allocated', level[3],
                                           'shortfall', level[4]),
               'ledger', jsonb_build_object('available', ledger[1], 'reserved', ledger[2], 'allocated', ledger[3],
                                            'shortfall', ledger[4]),
               'orders', jsonb_build_object('reserved', promised[1], 'allocated', promised[2]))
    FROM item,
    LATERAL (VALUES
        ('ledger_mismatch', level <> ledger),
        ('orders_mismatch', level[2:3] <> promised),
        ('impossible_level', 0 > ANY (level) OR level[4] > level[2] + level[3] OR (level[1] > 0 AND level[4] > 0)),
        ('broken_buckets', NOT complete OR (level[4] > 0 AND buckets > 1))
    ) p (problem, found)
    WHERE p.found
    ORDER BY 1, 2, 3
$$;
COMMENT ON FUNCTION stock.audit IS 'items whose level disagrees with their ledger or their orders';
