-- Events.

CREATE FUNCTION stock.subscribe(
    subscriber text, kinds text[] DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_subscribe';
COMMENT ON FUNCTION stock.subscribe IS 'start keeping events for a subscriber, or change its kinds';

CREATE FUNCTION stock.unsubscribe(
    subscriber text, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_unsubscribe';
COMMENT ON FUNCTION stock.unsubscribe IS 'remove a subscriber and its events';

CREATE FUNCTION stock.take_events(
    subscriber text, max_events bigint DEFAULT 100, shop text DEFAULT 'default')
RETURNS TABLE (id bigint, at timestamptz, kind text, order_key text, sku text, detail jsonb) ROWS 100
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_take_events';
COMMENT ON FUNCTION stock.take_events IS 'remove and return a subscriber''s events';

CREATE VIEW stock.subscribers AS
SELECT s.shop, s.subscriber, s.kinds, e.backlog, e.oldest_at, s.created_at
FROM stock.subscriber s,
LATERAL (SELECT count(*) AS backlog, min(at) AS oldest_at FROM stock.event WHERE subscriber_id = s.id) e;
COMMENT ON VIEW stock.subscribers IS 'every subscriber and the events that wait for it';
