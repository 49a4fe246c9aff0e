-- Tell the worker about this database, or warn that there is no worker.
CREATE FUNCTION stock.announce() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'stock_announce';
SELECT stock.announce();
DROP FUNCTION stock.announce();
