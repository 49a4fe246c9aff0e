-- An everyday query reads a handful of pages, however many orders there are.
\ir lib/begin.psql

CALL given($$create_item('HOT', 1000000)$$, $$create_item('COLD', 10)$$, $$create_item('EXTRA', 1000000)$$,
           $$set_sale('drop', '{HOT}', per_buyer => 5, max_per_address => 1)$$, $$place_order('cold', 'COLD')$$);

-- Every view that has a SKU, an order key or an inbound key, searched by it, with the shop and without.
CREATE TABLE lookup AS
SELECT format('SELECT * FROM %s WHERE %s = %L%s', attrelid::regclass, attname, value, shop) AS query
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
JOIN (VALUES ('sku', 'COLD'), ('sku', 'UNKNOWN'), ('order_key', 'order 1'), ('order_key', 'cold'),
             ('inbound_key', 'delivery 1')) AS v (name, value) ON name = attname,
     unnest(ARRAY['', $$ AND shop = 'default'$$]) AS shop
WHERE relnamespace = 'stock'::regnamespace AND relkind = 'v';
INSERT INTO lookup VALUES
    ($$SELECT * FROM stock.levels WHERE sku = 'HOT'$$), ($$SELECT stock.available('HOT')$$),
    ($$SELECT * FROM stock.location_levels WHERE sku = 'HOT'$$), ('SELECT * FROM stock.inbound WHERE outstanding > 0'),
    ($$SELECT * FROM stock.order_lines WHERE sku = 'HOT' AND order_key = 'order 1'$$),
    ($$SELECT * FROM stock.movements WHERE sku = 'HOT' AND order_key = 'order 1'$$),
    ($$SELECT * FROM stock.sales WHERE sale_key = 'drop'$$), ($$SELECT * FROM stock.sale_status('drop')$$),
    ($$SELECT * FROM stock.movements WHERE sku = 'HOT' ORDER BY at DESC LIMIT 20$$),
    ($$SELECT * FROM stock.movements WHERE shop = 'default' AND sku = 'HOT' ORDER BY at DESC, id DESC LIMIT 20$$),
    ($$SELECT * FROM stock.movements WHERE sku = 'EXTRA' AND kind = 'increment' ORDER BY at LIMIT 20$$),
    ($$SELECT * FROM stock.orders JOIN stock.order_lines USING (shop, order_key) WHERE buyer = 'buyer 4'$$),
    ($$SELECT * FROM stock.payments WHERE payment_ref = 'failed 4'$$),
    ($$SELECT * FROM stock.payments WHERE payment_ref = 'paid 4000'$$),
    ($$SELECT stock.prune('1 day')$$),
    ('SELECT * FROM stock.refunds_due'), ('SELECT * FROM stock.stuck_payments'), ('SELECT * FROM stock.reviews'),
    ('SELECT stock.expire_orders()'), ($$SELECT * FROM stock.place_order('cold', 'COLD')$$),
    ($$SELECT * FROM stock.set_on_hand('HOT', 1000000, counted_at => now())$$),
    ($$SELECT * FROM stock.place_order(gen_random_uuid()::text, 'HOT', 1, 'ann', NULL, 'drop', '{"address": "7"}')$$);

-- The hot item owns nearly every order and movement.  A third of the orders are carts, and have a failed payment.
-- Most are paid and shipped, and the last 20 wait to be.
DO $$
BEGIN
    PERFORM stock.place_cart('order ' || n, cart(CASE WHEN n % 3 = 1 THEN 'EXTRA:1 HOT:1' ELSE 'HOT:1' END), 'buyer ' || n,
                             '1 day', 'drop', jsonb_build_object('address', n::text))
    FROM generate_series(1, 18000) AS n;
    PERFORM stock.expect_inbound('delivery ' || n, cart('HOT:1')) FROM generate_series(1, 6000) AS n;
    PERFORM stock.receive_inbound('delivery ' || n) FROM generate_series(1, 5998) AS n;
    PERFORM stock.fail_payment('order ' || n, 'failed ' || n) FROM generate_series(1, 18000, 3) AS n;
    PERFORM stock.confirm_payment('order ' || n, 'paid ' || n) FROM generate_series(3001, 18000) AS n;
    PERFORM stock.ship('order ' || n, NULL, 'parcel ' || n) FROM generate_series(3001, 17980) AS n;
    PERFORM stock.increment('EXTRA', 1, 'restock ' || n) FROM generate_series(1, 8000) AS n;
END $$;
VACUUM ANALYZE;
SELECT cmp_ok(pg_relation_size(name) / current_setting('block_size')::int, '>', 60::bigint, name || ' is too big to scan')
FROM unnest('{stock.order_record, stock.order_line, stock.movement, stock.payment, stock.request, stock.inbound_record,
              stock.inbound_line}'::regclass[]) AS name;

-- The plan that a prepared statement settles on cannot know which SKU it will get.
SET plan_cache_mode = force_generic_plan;
SELECT format('PREPARE by_sku_%1$s AS SELECT * FROM stock.%1$s WHERE shop = $1 AND sku = $2', view),
       format('INSERT INTO lookup VALUES (%L)', format($$EXECUTE by_sku_%s('default', 'COLD')$$, view))
FROM unnest('{levels, location_levels, order_lines, order_sources, movements, inbound}'::text[]) AS view \gexec

CREATE VIEW verdicts AS
SELECT cmp_ok(pages_read(query), '<=', CASE WHEN query ~ 'stock\.\w+\(' THEN 100 ELSE 30 END, query) FROM lookup;
TABLE verdicts;

SELECT shows('SELECT count(*) FROM stock.pick_list', '26');
SELECT cmp_ok(pages_read('TABLE stock.pick_list'), '<=', 250, 'the pick list costs what it returns');

-- Time is indexed by ranges of 32 pages, in three tables.
SELECT clock_timestamp() AS moment \gset
SELECT shows($$SELECT count(*) FROM generate_series(1, 20) AS n, stock.place_order('new ' || n, 'EXTRA') WHERE ok$$, '20');
SELECT cmp_ok(pages_read(format(query, :'moment')), '<=', 250, query)
FROM unnest('{SELECT * FROM stock.orders WHERE created_at > %L, SELECT * FROM stock.movements WHERE at > %L}'::text[]) query;

-- The same in a shop with many items.
SELECT shows($$SELECT count(*) FROM generate_series(1, 5000) AS n, stock.create_item('item ' || n) WHERE ok$$, '5000');
ANALYZE stock.item, stock.bucket;
TABLE verdicts;

\ir lib/end.psql
