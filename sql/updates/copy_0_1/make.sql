-- Copies all orders and movements of 0.1.0 into new tables, in a schema of their own.
CREATE SCHEMA stock_0_2;

-- Whatever this copy misses is written by a transaction with this id or a later one.
CREATE TABLE stock_0_2.horizon AS SELECT pg_snapshot_xmin(pg_current_snapshot()) AS xid;

{{parts/15_history in stock_0_2}}
CREATE VIEW stock_0_2.old_order AS TABLE stock.order_record;
CREATE VIEW stock_0_2.old_movement AS TABLE stock.movement;
CREATE VIEW stock_0_2.new_line AS {{lines in stock_0_2}};
{{updates/copy_0_1/rows}}
DROP VIEW stock_0_2.old_order, stock_0_2.old_movement;

{{parts/16_history_indexes in stock_0_2}}
ANALYZE stock_0_2.order_record, stock_0_2.order_line, stock_0_2.movement;
