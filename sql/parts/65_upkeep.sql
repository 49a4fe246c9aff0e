-- Moving in, and cleaning up.

CREATE FUNCTION stock.import_orders(
    orders jsonb, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_import_orders';
COMMENT ON FUNCTION stock.import_orders IS 'take over another system''s orders, answering for each';

CREATE FUNCTION stock.rename_item(
    sku text, new_sku text, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_rename_item';
COMMENT ON FUNCTION stock.rename_item IS 'give an item another SKU, in its history too';

CREATE FUNCTION stock.forget_buyer(
    buyer text, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_forget_buyer';
COMMENT ON FUNCTION stock.forget_buyer IS 'erase a buyer''s name and addresses';

CREATE FUNCTION stock.drop_shop(
    shop text, max_rows bigint DEFAULT 10000)
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_drop_shop';
COMMENT ON FUNCTION stock.drop_shop IS 'delete some of a shop''s data, and return how much; zero when it is gone';
