-- Flash sales and the block list.

CREATE FUNCTION stock.set_sale(
    sale_key text, skus text[] DEFAULT NULL, quantity bigint DEFAULT NULL, starts_at timestamptz DEFAULT NULL,
    ends_at timestamptz DEFAULT NULL, per_buyer bigint DEFAULT NULL, ttl interval DEFAULT NULL,
    exclusive boolean DEFAULT NULL, required_tags text[] DEFAULT NULL, min_account_age interval DEFAULT NULL,
    min_spend numeric DEFAULT NULL, max_per_address integer DEFAULT NULL, address_window interval DEFAULT NULL,
    buyer_rate float8 DEFAULT NULL, ip_rate float8 DEFAULT NULL, unset text[] DEFAULT NULL,
    shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_set_sale';
COMMENT ON FUNCTION stock.set_sale IS 'create a sale or change its rules';

CREATE FUNCTION stock.end_sale(
    sale_key text, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_end_sale';
COMMENT ON FUNCTION stock.end_sale IS 'end a sale now';

CREATE FUNCTION stock.sale_status(
    sale_key text, shop text DEFAULT 'default')
RETURNS TABLE (phase text, server_time timestamptz, starts_at timestamptz, ends_at timestamptz,
               starts_in interval, remaining bigint) ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_sale_status';
COMMENT ON FUNCTION stock.sale_status IS 'a sale''s phase, countdown and remaining units';

CREATE FUNCTION stock.block(
    buyer text DEFAULT NULL, network inet DEFAULT NULL, until timestamptz DEFAULT NULL,
    reason text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_block';
COMMENT ON FUNCTION stock.block IS 'refuse the orders of a buyer or a network';

CREATE FUNCTION stock.unblock(
    buyer text DEFAULT NULL, network inet DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_unblock';
COMMENT ON FUNCTION stock.unblock IS 'take a buyer or a network off the block list';

CREATE FUNCTION stock.review_order(
    order_key text, approve boolean, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_review_order';
COMMENT ON FUNCTION stock.review_order IS 'approve or reject an order that is in review';

CREATE VIEW stock.sales AS
SELECT s.shop, s.sale_key,
       ARRAY(SELECT i.sku FROM stock.item i WHERE i.id = ANY (s.item_ids) ORDER BY i.sku) AS skus,
       s.quantity, (SELECT sum(b.reserved)::bigint FROM stock.bucket b WHERE b.counter_id = s.id) AS sold,
       s.starts_at, s.ends_at, s.per_buyer, s.ttl, s.exclusive, s.required_tags, s.min_account_age, s.min_spend,
       s.max_per_address, s.address_window, s.buyer_rate, s.ip_rate
FROM stock.sale s;
COMMENT ON VIEW stock.sales IS 'every sale''s rules, and the units that count against its quota';

CREATE VIEW stock.reviews AS
SELECT o.shop, o.order_key, s.sale_key, o.buyer, o.address, o.status, o.created_at
FROM stock.order_record o
LEFT JOIN stock.sale s ON s.id = o.sale_id
WHERE o.in_review;
COMMENT ON VIEW stock.reviews IS 'orders that wait for review_order';

CREATE VIEW stock.blocks AS
SELECT *
FROM (SELECT shop, buyer, NULL::inet AS network, until, reason, created_at FROM stock.blocked_buyer
      UNION ALL
      SELECT shop, NULL, network, until, reason, created_at FROM stock.blocked_network) b
WHERE until IS NULL OR until > (SELECT clock_timestamp());
COMMENT ON VIEW stock.blocks IS 'the buyers and networks that are blocked now';
