-- A flash sale.  Rate rules are left out, because they need the library preloaded.
SET client_min_messages = error;
SET debug_discard_caches = 0;
CREATE EXTENSION stock;
RESET ALL;

CREATE FUNCTION pg_temp.buy(key text, buyer text, quantity bigint, context jsonb, OUT outcome text, OUT detail jsonb)
LANGUAGE sql AS $$
    SELECT outcome, detail FROM stock.place_order(key, 'SNEAKER', quantity, buyer, NULL, 'drop', context)
$$;
\set member '{"tags": ["member"], "address": "1 High St", "ip": "192.0.2.1"}'

SELECT outcome FROM stock.create_item('SNEAKER', 10);
SELECT outcome FROM stock.set_sale('drop', '{SNEAKER}', quantity => 4, starts_at => now() + interval '1 day',
                                   per_buyer => 2, required_tags => '{member}', max_per_address => 1);
SELECT phase, remaining FROM stock.sale_status('drop');
SELECT outcome FROM pg_temp.buy('o1', 'ann', 1, :'member');
SELECT outcome FROM stock.place_order('o1', 'SNEAKER');

SELECT outcome FROM stock.set_sale('drop', unset => '{starts_at}');
SELECT * FROM pg_temp.buy('o1', 'ann', 2, '{"address": "1 High St"}');
SELECT * FROM pg_temp.buy('o1', 'ann', 2, :'member');
SELECT outcome FROM pg_temp.buy('o2', 'ann', 1, :'member');

SELECT outcome FROM stock.block(network => '192.0.2.0/24');
SELECT outcome FROM pg_temp.buy('o2', 'bob', 2, :'member');
SELECT outcome FROM stock.unblock(network => '192.0.2.0/24');

-- A second order to the address is accepted for review, and uses up the quota.
SELECT * FROM pg_temp.buy('o2', 'bob', 2, :'member');
SELECT outcome FROM pg_temp.buy('o3', 'cy', 1, :'member');
SELECT phase, remaining FROM stock.sale_status('drop');
SELECT order_key, buyer, address FROM stock.reviews;
SELECT outcome, status FROM stock.review_order('o2', approve => false);
SELECT sale_key, skus, quantity, sold FROM stock.sales;

SELECT outcome FROM stock.end_sale('drop');
SELECT outcome FROM pg_temp.buy('o3', 'cy', 1, :'member');
SELECT outcome FROM stock.place_order('o3', 'SNEAKER');
SELECT * FROM stock.audit();

DROP EXTENSION stock;
DROP SCHEMA stock;
