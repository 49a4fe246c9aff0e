-- Every order is for one unit.
CREATE TEMPORARY TABLE result AS
SELECT (SELECT shard FROM stock.shard_of(shop)), count(*) FILTER (WHERE status = 'paid') AS sold,
       count(*) FILTER (WHERE status = 'cancelled') AS expired,
       greatest(count(*) FILTER (WHERE status <> 'cancelled') - :units, 0) AS oversold
FROM stock.orders
GROUP BY shop;

\pset footer off
SELECT coalesce(shard::text, 'all') AS shard, shard % 2 + 1 AS server, count(*) AS shops, count(*) * :units AS units,
       sum(sold) AS sold, sum(expired) AS "expired, resold", sum(oversold) AS oversold
FROM result
GROUP BY ROLLUP (result.shard)
ORDER BY result.shard;

DO $$
BEGIN
    ASSERT NOT EXISTS (SELECT FROM result WHERE oversold > 0), 'a shop has oversold';
    ASSERT NOT EXISTS (SELECT FROM stock.audit()), 'the audit has found a problem';
END
$$;
\echo Audit: no problems on any shard.
