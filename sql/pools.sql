-- The level of item i at each of its locations.  The LIMIT only makes the planner expect one, not ten.
SELECT p.id, coalesce(r.location, 'default') AS location, a.available, b.reserved, b.allocated,
       b.free + greatest(b.kept - b.debt, 0) - a.available AS withheld, greatest(b.debt - b.kept, 0) AS shortfall,
       b.free + b.reserved + b.allocated + b.kept - b.debt AS on_hand, b.backordered,
       (SELECT coalesce(sum(outstanding), 0)::bigint FROM stock.inbound_line
        WHERE pool_id = p.id AND outstanding > 0) AS incoming,
       b.version, b.counted_at, b.free, b.debt
FROM (SELECT number, i.id + (number::bigint << 48) AS id
      FROM unnest(coalesce(i.locations, '{0}')) number LIMIT cardinality(i.locations)) p
LEFT JOIN stock.location_record r ON r.shop = i.shop AND r.number = p.number,
LATERAL (SELECT coalesce(sum(available), 0)::bigint AS free, coalesce(sum(reserved), 0)::bigint AS reserved,
                coalesce(sum(allocated), 0)::bigint AS allocated, coalesce(sum(shortfall), 0)::bigint AS debt,
                coalesce(sum(kept), 0)::bigint AS kept, coalesce(sum(version), 0)::bigint AS version,
                max(counted_at) AS counted_at,
                CASE WHEN p.number = ANY (i.backorder_locations)
                     THEN (SELECT coalesce(sum(reserved), 0)::bigint FROM stock.bucket WHERE counter_id = p.id + (1::bigint << 62))
                     ELSE 0 END AS backordered
         FROM stock.bucket WHERE counter_id = p.id) b,
LATERAL (SELECT CASE WHEN r.sellable IS FALSE THEN 0 ELSE greatest(b.free - b.backordered, 0) END) a (available)
