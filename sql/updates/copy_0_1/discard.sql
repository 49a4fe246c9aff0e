-- Drops the copy.
ALTER EXTENSION stock DROP TABLE stock_0_2.order_record;
ALTER EXTENSION stock DROP TABLE stock_0_2.order_line;
ALTER EXTENSION stock DROP TABLE stock_0_2.movement;
ALTER EXTENSION stock DROP TABLE stock_0_2.horizon;
ALTER EXTENSION stock DROP SCHEMA stock_0_2;
DROP TABLE stock_0_2.order_record, stock_0_2.order_line, stock_0_2.movement, stock_0_2.horizon;
DROP SCHEMA stock_0_2;
