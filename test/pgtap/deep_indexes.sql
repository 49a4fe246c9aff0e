-- Keys are found wherever they lie in an index: on a page's edge, among many shops' equal keys, and three levels down.
\ir lib/begin.psql

-- Long keys that differ only at their ends, some of them a prefix of others, make few entries to a page.
CREATE TABLE key AS
SELECT repeat('k', 180) || n AS order_key, 'default' AS shop, n FROM generate_series(1, 6000) AS n
UNION ALL
SELECT repeat('k', 180) || n * 1000, 'shop ' || s, n FROM generate_series(1, 6) AS n, generate_series(1, 150) AS s;
SELECT count(*) AS shops FROM (SELECT DISTINCT shop FROM key) AS shops, stock.create_item('A', 10000, shop => shop) \gset

CREATE FUNCTION batches(condition text) RETURNS text LANGUAGE sql AS $$
    SELECT format($q$SELECT outcome, replayed, count(*)
                     FROM (SELECT shop, jsonb_agg(jsonb_build_object('order_key', order_key, 'lines', cart('A:1'))) AS orders
                           FROM key WHERE %s GROUP BY shop) AS batch, stock.place_batch(orders, shop)
                     GROUP BY 1, 2 ORDER BY 1, 2$q$, condition)
$$;

SELECT shows(batches('n % 2 = 0'), 'ok false 3450');
SELECT shows(batches('true'), 'ok false 3450', 'ok true 3450');
SELECT shows(batches('n % 97 = 1'), 'ok true 212');
SELECT shows($$SELECT replayed, count(*) FROM key, stock.place_order(key.order_key, 'A', shop => shop) GROUP BY 1$$, 'true 6900');

-- A rewritten table leaves every hint wrong.
CLUSTER stock.order_record USING order_record_pkey;
SELECT shows($$SELECT status, count(*) FROM key, stock.cancel_order(key.order_key, shop => shop) GROUP BY 1$$, 'cancelled 6900');
SELECT shows('SELECT available, count(*) FROM stock.levels GROUP BY 1', '10000 151');

\ir lib/end.psql
