-- Rate limits and leases.

CREATE FUNCTION stock.rate_limit(
    key text, rate float8, burst integer DEFAULT NULL, shop text DEFAULT 'default')
RETURNS TABLE (allowed boolean, retry_after interval) ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_rate_limit';
COMMENT ON FUNCTION stock.rate_limit IS 'count one try against a limit of so many a second';

CREATE FUNCTION stock.acquire_lease(
    name text, ttl interval, wait interval DEFAULT '0 s', shop text DEFAULT 'default')
RETURNS SETOF stock.lease ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_acquire_lease';
COMMENT ON FUNCTION stock.acquire_lease IS 'take a named lock that outlives the transaction';

CREATE FUNCTION stock.renew_lease(
    name text, token bigint, ttl interval, shop text DEFAULT 'default')
RETURNS SETOF stock.lease ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_renew_lease';
COMMENT ON FUNCTION stock.renew_lease IS 'give a lease that is held a new deadline';

CREATE FUNCTION stock.release_lease(
    name text, token bigint, shop text DEFAULT 'default')
RETURNS SETOF stock.lease ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_release_lease';
COMMENT ON FUNCTION stock.release_lease IS 'give up a lease';

CREATE VIEW stock.leases AS
SELECT shop, name, token, expires_at
FROM stock.lease_record
WHERE NOT released AND expires_at > (SELECT clock_timestamp());
COMMENT ON VIEW stock.leases IS 'the leases that are held now';
