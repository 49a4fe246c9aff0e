-- The level of item i at each of its locations.  The LIMIT only makes the planner expect one, not ten.
SELECT coalesce(r.location, 'default') AS location,
       CASE WHEN r.sellable IS FALSE THEN 0 ELSE b.free END AS available, b.reserved, b.allocated,
       CASE WHEN r.sellable IS FALSE THEN b.free ELSE 0 END AS withheld, b.shortfall,
       b.free + b.reserved + b.allocated - b.shortfall AS on_hand, 0::bigint AS backordered,
       (SELECT coalesce(sum(outstanding), 0)::bigint FROM stock.inbound_line
        WHERE pool_id = p.id AND outstanding > 0) AS incoming,
       b.version, b.counted_at
FROM (SELECT number, i.id + (number::bigint << 48) AS id
      FROM unnest(coalesce(i.locations, '{0}')) number LIMIT cardinality(i.locations)) p
LEFT JOIN stock.location_record r ON r.shop = i.shop AND r.number = p.number,
LATERAL (SELECT coalesce(sum(available), 0)::bigint AS free, coalesce(sum(reserved), 0)::bigint AS reserved,
                coalesce(sum(allocated), 0)::bigint AS allocated, coalesce(sum(shortfall), 0)::bigint AS shortfall,
                coalesce(sum(version), 0)::bigint AS version, max(counted_at) AS counted_at
         FROM stock.bucket WHERE counter_id = p.id) b
