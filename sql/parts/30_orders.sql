-- Orders, from placement to return.

CREATE FUNCTION stock.place_order(
    order_key text, sku text, quantity bigint DEFAULT 1, buyer text DEFAULT NULL, ttl interval DEFAULT NULL,
    sale_key text DEFAULT NULL, context jsonb DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_place_order';
COMMENT ON FUNCTION stock.place_order IS 'reserve units of one item as a pending order';

CREATE FUNCTION stock.place_cart(
    order_key text, lines jsonb, buyer text DEFAULT NULL, ttl interval DEFAULT NULL, sale_key text DEFAULT NULL,
    context jsonb DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_place_cart';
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
    order_key text, lines jsonb, idempotency_key text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_amend_order';
COMMENT ON FUNCTION stock.amend_order IS 'replace a pending order''s lines, all or nothing';

CREATE FUNCTION stock.ship(
    order_key text, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_ship';
COMMENT ON FUNCTION stock.ship IS 'record that paid units have left';

CREATE FUNCTION stock.cancel_lines(
    order_key text, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_cancel_lines';
COMMENT ON FUNCTION stock.cancel_lines IS 'make paid, unshipped units available again';

CREATE FUNCTION stock.return_lines(
    order_key text, restock boolean, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL,
    shop text DEFAULT 'default')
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
       o.cancel_reason, o.payment_ref, o.in_review
FROM stock.order_record o
LEFT JOIN stock.sale s ON s.id = o.sale_id;
COMMENT ON VIEW stock.orders IS 'every order';

CREATE VIEW stock.order_lines AS
SELECT o.shop, o.order_key, i.sku, o.lines[m.line][3] AS quantity, o.lines[m.line][4] AS shipped,
       o.lines[m.line][5] AS cancelled, o.lines[m.line][6] AS returned,
       CASE WHEN o.status = 'paid' THEN o.lines[m.line][3] - o.lines[m.line][4] - o.lines[m.line][5] ELSE 0 END
           AS to_ship
FROM stock.movement m
JOIN stock.item i ON i.id = m.item_id
JOIN stock.order_record o ON o.order_key = m.order_key AND o.shop = i.shop AND o.id = m.order_id
WHERE o.lines[m.line][3] > 0;
COMMENT ON VIEW stock.order_lines IS 'the items of every order';
