-- Copies again each order that has changed since the copy was made, with its placements, and every
-- new movement.  An old row whose transaction id has come round again is merely copied twice.
CREATE TABLE stock_0_2.old_order AS
SELECT * FROM stock.order_record WHERE age(xmin) <= (SELECT age(xid::xid) FROM stock_0_2.horizon);
CREATE TABLE stock_0_2.old_movement AS
SELECT * FROM stock.movement WHERE age(xmin) <= (SELECT age(xid::xid) FROM stock_0_2.horizon);
ANALYZE stock_0_2.old_order;

SET LOCAL enable_nestloop = on;
INSERT INTO stock_0_2.old_movement
SELECT * FROM stock.movement
WHERE order_id IN (SELECT id FROM stock_0_2.old_order) AND kind = 'reserve'
  AND age(xmin) > (SELECT age(xid::xid) FROM stock_0_2.horizon);
ANALYZE stock_0_2.old_movement;

DELETE FROM stock_0_2.order_record WHERE (order_key, shop) IN (SELECT order_key, shop FROM stock_0_2.old_order);
DELETE FROM stock_0_2.order_line WHERE (order_key, shop) IN (SELECT order_key, shop FROM stock_0_2.old_order);
DELETE FROM stock_0_2.movement
WHERE (sku, at, id) IN (SELECT i.sku, m.at, m.id FROM stock_0_2.old_movement m JOIN stock.item i ON i.id = m.item_id);
SET LOCAL enable_nestloop = off;

{{updates/copy_0_1/rows}}
DROP TABLE stock_0_2.old_order, stock_0_2.old_movement;
