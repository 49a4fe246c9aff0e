-- Access, audit, repair, health, pruning, renaming and dropping.
SET client_min_messages = error;
CREATE EXTENSION stock;
RESET client_min_messages;
CREATE ROLE regress_stock_app;

SELECT outcome FROM stock.create_item('TEE', 5);

SET ROLE regress_stock_app;
\set VERBOSITY sqlstate
SELECT stock.available('TEE');
\set VERBOSITY default
RESET ROLE;

SELECT stock.grant_access('regress_stock_app', 'sell');
SET ROLE regress_stock_app;
SELECT outcome FROM stock.place_order('o1', 'TEE', 2);
SELECT sku, available, reserved FROM stock.levels;
SELECT outcome FROM stock.increment('TEE', 100);
UPDATE stock.bucket SET available = 100;
RESET ROLE;
SELECT stock.revoke_access('regress_stock_app');

-- A superuser's hand edit is found and mended.
UPDATE stock.bucket SET reserved = 0;
SELECT sku, problem FROM stock.audit();
SELECT outcome, available FROM stock.repair('TEE');

SELECT outcome FROM stock.set_on_hand('TEE', 1);
SELECT name, ok, detail FROM stock.health() WHERE name IN ('refunds_due', 'shortfalls');

-- Pruning folds the ledger into one row, and frees the keys.
SELECT outcome FROM stock.cancel_order('o1');
SELECT pg_sleep(0.01);
SELECT stock.prune('1 ms');
SELECT kind, on_hand_delta FROM stock.movements;
SELECT outcome, replayed FROM stock.place_order('o1', 'TEE');
SELECT * FROM stock.audit();

SELECT outcome FROM stock.rename_item('TEE', 'SHIRT');
SELECT order_key, sku FROM stock.order_lines;
SELECT stock.drop_shop('default') > 0 AS dropped_some;
SELECT stock.drop_shop('default');
SELECT count(*) FROM stock.levels;

DROP ROLE regress_stock_app;
DROP EXTENSION stock;
DROP SCHEMA stock;
