-- Safety stock, backorders and alerts.

CREATE FUNCTION stock.set_policy(
    sku text, safety_stock bigint DEFAULT NULL, low_stock bigint DEFAULT NULL, backorder_limit bigint DEFAULT NULL,
    sell_incoming boolean DEFAULT NULL, location text DEFAULT NULL, unset text[] DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_set_policy';
COMMENT ON FUNCTION stock.set_policy IS 'set an item''s safety stock, backorders and alerts at a location';

CREATE FUNCTION stock.settle()
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_settle';
COMMENT ON FUNCTION stock.settle IS 'fill backorders and write alerts now, for all shops, and return how many';

CREATE FUNCTION stock.availability(
    skus text[] DEFAULT NULL, locations text[] DEFAULT NULL, shop text DEFAULT 'default')
RETURNS TABLE (sku text, state text, available bigint, backorderable bigint, due_at timestamptz) ROWS 50
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'stock_availability';
COMMENT ON FUNCTION stock.availability IS 'whether and when items can be had, for a listing page';

-- A row's date depends on all that are ahead of it.  A condition on sku or shop spares the other queues.
CREATE VIEW stock.backorders AS
SELECT l.shop, l.order_key, l.sku, {{location}} AS location, l.quantity, l.since,
       (SELECT due_at
        FROM (SELECT h.due_at, sum(n.outstanding) OVER (ORDER BY h.due_at) AS brought
              FROM stock.inbound_line n JOIN stock.inbound_record h USING (inbound_key, shop)
              WHERE n.pool_id = l.pool_id AND n.outstanding > 0) d,
             (SELECT l.queued + sum(shortfall - available) AS missing FROM stock.bucket WHERE counter_id = l.pool_id) b
        WHERE missing BETWEEN 1 AND brought
        ORDER BY due_at LIMIT 1) AS due_at
FROM (SELECT *, sum(quantity) OVER (PARTITION BY shop, sku, pool_id ORDER BY since, id) AS queued FROM stock.backorder) l;
COMMENT ON VIEW stock.backorders IS 'the units that orders wait for, and when they are due';
