-- Copies again each order that has changed since the copy was made, with its placements, and every
-- new movement.  An old row whose transaction id has come round again is merely copied twice.
CREATE VIEW stock_0_2.meanwhile AS
SELECT age(pg_snapshot_xmax(pg_current_snapshot())::xid) - 1000000 AS youngest, -- our own ids may lie beyond that xmax
       age(xid::xid) AS oldest
FROM stock_0_2.horizon;
CREATE TABLE stock_0_2.old_order AS
SELECT * FROM stock.order_record
WHERE age(xmin) BETWEEN (SELECT youngest FROM stock_0_2.meanwhile) AND (SELECT oldest FROM stock_0_2.meanwhile);
CREATE TABLE stock_0_2.old_movement AS
SELECT * FROM stock.movement
WHERE age(xmin) BETWEEN (SELECT youngest FROM stock_0_2.meanwhile) AND (SELECT oldest FROM stock_0_2.meanwhile)
  AND kind <> 'reserve';

-- These are few, so each is looked up.  The planner would sooner read whole tables again.
SET LOCAL enable_nestloop = on;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
INSERT INTO stock_0_2.old_movement
SELECT m.* FROM stock_0_2.old_order o JOIN stock.movement m ON m.order_id = o.id WHERE m.kind = 'reserve';
DELETE FROM stock_0_2.order_record n USING stock_0_2.old_order o WHERE (n.order_key, n.shop) = (o.order_key, o.shop);
DELETE FROM stock_0_2.order_line n USING stock_0_2.old_order o WHERE (n.order_key, n.shop) = (o.order_key, o.shop);
DELETE FROM stock_0_2.movement n USING stock_0_2.old_movement m JOIN stock.item i ON i.id = m.item_id
WHERE (n.sku, n.at, n.id) = (i.sku, m.at, m.id);
PERFORM set_config(name, value, true) FROM {{updates/copy_0_1/settings}};

CREATE VIEW stock_0_2.new_line AS
SELECT l.* FROM stock_0_2.old_order o,
LATERAL (SELECT movement_id FROM ({{lines in stock_0_2}}) l WHERE (order_key, shop) = (o.order_key, o.shop) OFFSET 0) l;
{{updates/copy_0_1/rows}}
DROP VIEW stock_0_2.meanwhile;
DROP TABLE stock_0_2.old_order, stock_0_2.old_movement;
