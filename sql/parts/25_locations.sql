-- Locations, and units on their way to one.

CREATE FUNCTION stock.set_location(
    location text, priority integer DEFAULT NULL, sellable boolean DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_set_location';
COMMENT ON FUNCTION stock.set_location IS 'add a location or change its settings';

CREATE FUNCTION stock.expect_inbound(
    inbound_key text, lines jsonb, location text DEFAULT NULL, due_at timestamptz DEFAULT NULL,
    shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_expect_inbound';
COMMENT ON FUNCTION stock.expect_inbound IS 'announce a supplier''s delivery';

CREATE FUNCTION stock.send_transfer(
    inbound_key text, lines jsonb, from_location text, to_location text, due_at timestamptz DEFAULT NULL,
    occurred_at timestamptz DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_send_transfer';
COMMENT ON FUNCTION stock.send_transfer IS 'take units off one location and expect them at another';

CREATE FUNCTION stock.receive_inbound(
    inbound_key text, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL, location text DEFAULT NULL,
    occurred_at timestamptz DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_receive_inbound';
COMMENT ON FUNCTION stock.receive_inbound IS 'record that units of a delivery or a transfer have arrived';

CREATE FUNCTION stock.close_inbound(
    inbound_key text, reason text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_close_inbound';
COMMENT ON FUNCTION stock.close_inbound IS 'stop expecting the rest of a delivery or a transfer';

CREATE VIEW stock.locations AS
SELECT shop, location, priority, sellable
FROM stock.location_record
UNION ALL
SELECT DISTINCT shop, 'default', 100, true
FROM stock.item i
WHERE NOT EXISTS (SELECT FROM stock.location_record WHERE shop = i.shop AND number = 0);
COMMENT ON VIEW stock.locations IS 'every location and its settings';

CREATE VIEW stock.location_levels AS
SELECT i.shop, i.sku, p.location, p.available, p.reserved, p.allocated, p.withheld, p.shortfall, p.on_hand, p.backordered,
       p.incoming, p.version, p.counted_at, r.safety_stock, r.low_stock, r.backorder_limit, r.sell_incoming
FROM stock.item i, LATERAL ({{pools}}) p
LEFT JOIN stock.policy r ON r.pool_id = p.id;
COMMENT ON VIEW stock.location_levels IS 'every item''s figures at each of its locations';

CREATE VIEW stock.inbound AS
SELECT l.shop, l.inbound_key, l.sku, h.from_location, {{location}} AS location, l.quantity, l.received, l.outstanding,
       h.due_at, h.closed
FROM stock.inbound_line l
JOIN stock.inbound_record h USING (inbound_key, shop);
COMMENT ON VIEW stock.inbound IS 'the lines of deliveries and transfers';
