-- What shared memory knows about this database.

CREATE FUNCTION stock.stats_counters()
RETURNS TABLE (function text, outcome text, calls bigint, replays bigint, waits bigint, since timestamptz) ROWS 50
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_stats_counters';
COMMENT ON FUNCTION stock.stats_counters IS 'the rows of the view stats';

CREATE FUNCTION stock.reset_stats()
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_reset_stats';
COMMENT ON FUNCTION stock.reset_stats IS 'set this database''s stats to zero';

CREATE FUNCTION stock.worker_state()
RETURNS TABLE (preloaded boolean, problem text, last_visit timestamptz, failing_orders bigint,
               failing_shop text, failing_order_key text, failure text) ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_worker_state';
COMMENT ON FUNCTION stock.worker_state IS 'how the background worker is doing in this database';

CREATE VIEW stock.stats AS
SELECT * FROM stock.stats_counters();
COMMENT ON VIEW stock.stats IS 'calls by function and outcome, their waits, and expiries';
