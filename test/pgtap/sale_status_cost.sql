-- sale_status of a sale with many items: what it counts, and how many buffers that takes.
\ir lib/begin.psql

CREATE FUNCTION status_buffers(sale text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM stock.sale_status(%L)', sale) INTO plan;
    RETURN (plan #> '{0, Plan, Shared Hit Blocks}')::int + (plan #> '{0, Plan, Shared Read Blocks}')::int;
END $$;
CREATE FUNCTION remains(sale text, want bigint) RETURNS text LANGUAGE sql AS $$
    SELECT is(remaining, want, format('%s units of sale %s remain', want, sale)) FROM stock.sale_status(sale)
$$;
CREATE FUNCTION skus(first int, last int, step int DEFAULT 1) RETURNS text[] LANGUAGE sql AS $$
    SELECT array_agg('S' || n) FROM generate_series(first, last, step) AS n
$$;
CREATE PROCEDURE fill(skus text[], units bigint) LANGUAGE sql AS $$
    SELECT stock.set_available(sku, units) FROM unnest(skus) AS sku
$$;

SELECT count(*) AS items FROM unnest(skus(1, 5000)) AS sku, stock.create_item(sku) \gset
CALL given($$set_sale('all', skus(1, 5000), 1000)$$);
SELECT remains('all', 0);

CALL fill('{S900, S3000, S5000}', 400);
-- This transaction cannot be rid of the versions that set_sale left, but can put them beside the new ones.
CLUSTER stock.bucket USING bucket_pkey;
SELECT cmp_ok(status_buffers('all'), '<', (pg_total_relation_size('stock.bucket') / current_setting('block_size')::int)::int + 120,
              'finding the stock of a few items reads each page once');
SELECT cmp_ok(status_buffers('all'), '<', 50, 'and the next call goes straight to them');
SELECT remains('all', 1000);

-- What the connection remembers never changes the answer.
CALL fill('{S3000}', 0);
SELECT remains('all', 800);
CALL fill('{S1}', 7);
SELECT remains('all', 807);
CALL given($$set_sale('all', skus(2, 4000))$$);
SELECT remains('all', 400);
CALL given($$set_sale('all', skus(1, 40))$$);
SELECT remains('all', 7);

CALL fill('{S1, S900}', 0);
CALL fill(skus(4501, 5000), 3);
CALL given($$set_sale('all', skus(1, 5000))$$);
CLUSTER stock.bucket USING bucket_pkey;
SELECT remains('all', 1000);
SELECT cmp_ok(status_buffers('all'), '<', 50, 'stock in many of the last items is found again at once');

-- Items between a sale's own do not count, and every bucket of a split item does.
CALL given($$set_sale('sparse', skus(50, 5000, 50))$$, $$set_sale('close', skus(2, 5000, 2))$$);
SELECT remains('sparse', 30);
SELECT remains('close', 750);

\ir lib/end.psql
