-- Orders, from placement to return.

CREATE FUNCTION stock.omit_defaults(internal)
RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'stock_omit_defaults';
COMMENT ON FUNCTION stock.omit_defaults IS 'private: planner support';

CREATE FUNCTION stock.place_order(
    order_key text, sku text, quantity bigint DEFAULT 1, buyer text DEFAULT NULL, ttl interval DEFAULT NULL,
    sale_key text DEFAULT NULL, context jsonb DEFAULT NULL, shop text DEFAULT 'default',
    locations text[] DEFAULT NULL, split boolean DEFAULT true)
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c SUPPORT stock.omit_defaults AS 'MODULE_PATHNAME', 'stock_place_order';
COMMENT ON FUNCTION stock.place_order IS 'reserve units of one item as a pending order';

CREATE FUNCTION stock.place_cart(
    order_key text, lines jsonb, buyer text DEFAULT NULL, ttl interval DEFAULT NULL, sale_key text DEFAULT NULL,
    context jsonb DEFAULT NULL, shop text DEFAULT 'default', locations text[] DEFAULT NULL, split boolean DEFAULT true)
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c SUPPORT stock.omit_defaults AS 'MODULE_PATHNAME', 'stock_place_cart';
COMMENT ON FUNCTION stock.place_cart IS 'reserve units of several items, all or nothing, as a pending order';

CREATE FUNCTION stock.place_batch(
    orders jsonb, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_place_batch';
COMMENT ON FUNCTION stock.place_batch IS 'place many orders, each as if by itself';

CREATE FUNCTION stock.cancel_order(
    order_key text, reason text DEFAULT NULL, force boolean DEFAULT false, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_cancel_order';
COMMENT ON FUNCTION stock.cancel_order IS 'cancel an unpaid order and give its units back';

CREATE FUNCTION stock.extend_order(
    order_key text, ttl interval, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_extend_order';
COMMENT ON FUNCTION stock.extend_order IS 'move a pending order''s deadline later';

CREATE FUNCTION stock.amend_order(
    order_key text, lines jsonb, idempotency_key text DEFAULT NULL, shop text DEFAULT 'default', paid boolean DEFAULT false)
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_amend_order';
COMMENT ON FUNCTION stock.amend_order IS 'replace an order''s lines, all or nothing';

CREATE FUNCTION stock.move_order(
    order_key text, location text, lines jsonb DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_move_order';
COMMENT ON FUNCTION stock.move_order IS 'hold an order''s units at another location';

CREATE FUNCTION stock.ship(
    order_key text, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL, shop text DEFAULT 'default',
    location text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL)
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_ship';
COMMENT ON FUNCTION stock.ship IS 'record that paid units have left';

CREATE FUNCTION stock.cancel_lines(
    order_key text, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL, shop text DEFAULT 'default',
    reason text DEFAULT NULL)
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_cancel_lines';
COMMENT ON FUNCTION stock.cancel_lines IS 'make paid, unshipped units available again';

CREATE FUNCTION stock.return_lines(
    order_key text, restock boolean, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL,
    shop text DEFAULT 'default', location text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL)
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_return_lines';
COMMENT ON FUNCTION stock.return_lines IS 'record that shipped units have come back';

CREATE FUNCTION stock.expire_orders(
    max_orders bigint DEFAULT 1000)
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_expire_orders';
COMMENT ON FUNCTION stock.expire_orders IS 'cancel overdue orders of all shops and return how many';

CREATE VIEW stock.orders AS
SELECT o.shop, o.order_key, o.status, o.buyer, s.sale_key, o.created_at, o.expires_at, o.paid_at, o.cancelled_at,
       o.cancel_reason, o.payment_ref, o.in_review, o.deferred_at IS NOT NULL AND o.status = 'paying' AS deferred
FROM stock.order_record o
LEFT JOIN stock.sale s ON s.id = o.sale_id;
COMMENT ON VIEW stock.orders IS 'every order';

-- An item's first line adds those that repeat it, since a GROUP BY would read all of a SKU's orders for a LIMIT.
CREATE VIEW stock.order_lines AS
SELECT l.shop, l.order_key, l.sku, s.quantity, s.shipped, s.cancelled, s.returned,
       CASE WHEN o.to_ship THEN s.quantity - s.shipped - s.cancelled - s.backordered ELSE 0 END AS to_ship, s.backordered
FROM ({{lines}}) l
LEFT JOIN stock.order_record o USING (order_key, shop),
LATERAL (SELECT l.quantity + coalesce(sum(r.quantity), 0)::bigint AS quantity,
                l.shipped + coalesce(sum(r.shipped), 0)::bigint AS shipped,
                l.cancelled + coalesce(sum(r.cancelled), 0)::bigint AS cancelled,
                l.returned + coalesce(sum(r.returned), 0)::bigint AS returned,
                l.backordered + coalesce(sum(r.backordered), 0)::bigint AS backordered
         FROM stock.order_line r WHERE r.repeats AND (r.order_key, r.shop, r.sku) = (l.order_key, l.shop, l.sku)) s
WHERE NOT l.repeats AND s.quantity > 0;
COMMENT ON VIEW stock.order_lines IS 'the items of every order';

CREATE VIEW stock.order_sources AS
SELECT l.shop, l.order_key, l.sku, {{location}} AS location,
       l.quantity - l.shipped - l.cancelled - l.backordered AS held, l.backordered, l.shipped
FROM ({{lines}}) l
JOIN stock.order_record o USING (order_key, shop)
WHERE o.status <> 'cancelled' AND l.quantity > l.cancelled;
COMMENT ON VIEW stock.order_sources IS 'where the units of every order are held, or were shipped from';

CREATE VIEW stock.pick_list AS
SELECT o.shop, o.order_key, l.sku, {{location}} AS location,
       l.quantity - l.shipped - l.cancelled - l.backordered AS quantity, coalesce(o.deferred_at, o.paid_at) AS since
FROM stock.order_record o
JOIN ({{lines}}) l USING (order_key, shop)
WHERE o.to_ship AND NOT o.in_review AND l.quantity > l.shipped + l.cancelled + l.backordered;
COMMENT ON VIEW stock.pick_list IS 'the units of orders that may ship now';
