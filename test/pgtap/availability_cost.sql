-- How many buffers availability() takes among 20,000 quiet items at one location.
\ir lib/begin.psql

-- Every 397th item, so that no two of the 50 share a page.
CREATE VIEW page AS SELECT * FROM stock.availability(ARRAY(SELECT 'S' || n * 397 FROM generate_series(1, 50) AS n));
CREATE VIEW catalogue AS SELECT * FROM stock.availability() ORDER BY state;
CREATE FUNCTION stays_cheap(about text) RETURNS SETOF text LANGUAGE sql AS $$
    VALUES (cmp_ok(pages_read('TABLE page'), '<', 400, '50 items ' || about)),
           (cmp_ok(pages_read('TABLE catalogue'), '<', 2000, 'all items by state ' || about))
$$;

-- Every tenth is out of stock.
SELECT count(*) AS items FROM generate_series(1, 20000) AS n, stock.create_item('S' || n, n % 10) \gset
VACUUM ANALYZE;
SELECT shows('SELECT state, count(*) FROM catalogue GROUP BY 1 ORDER BY 1', 'in_stock 18000', 'out_of_stock 2000');
SELECT stays_cheap('with no rules');

-- 1,000 of those are expected, as are 1,000 that are in stock, and 500 can be ordered.
CALL given($$expect_inbound('po', (SELECT jsonb_agg(jsonb_build_object('sku', 'S' || n, 'quantity', 5))
                                   FROM generate_series(1, 20000) AS n WHERE n % 20 IN (1, 10)), due_at => '2100-01-01')$$);
SELECT count(*) AS rules FROM generate_series(10, 20000, 40) AS n, stock.set_policy('S' || n, sell_incoming => true) \gset
SELECT stock.settle() AS settled \gset
VACUUM ANALYZE;
SELECT shows('SELECT state, count(*), count(due_at) AS due FROM catalogue GROUP BY 1 ORDER BY 1',
             'backorder 500 500', 'in_stock 18000 0', 'out_of_stock 1500 500');
SELECT shows('SELECT state, count(*), count(due_at) AS due FROM page GROUP BY 1 ORDER BY 1',
             'backorder 2 2', 'in_stock 45 0', 'out_of_stock 3 1');
SELECT stays_cheap('with open inbounds and allowances');

\ir lib/end.psql
