-- Items and their levels.

CREATE FUNCTION stock.create_item(
    sku text, quantity bigint DEFAULT 0, shop text DEFAULT 'default', location text DEFAULT NULL)
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_create_item';
COMMENT ON FUNCTION stock.create_item IS 'add an item';

CREATE FUNCTION stock.decrement(
    sku text, quantity bigint DEFAULT 1, idempotency_key text DEFAULT NULL,
    expected_version bigint DEFAULT NULL, reason text DEFAULT NULL, shop text DEFAULT 'default',
    location text DEFAULT NULL, occurred_at timestamptz DEFAULT NULL, force boolean DEFAULT false)
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_decrement';
COMMENT ON FUNCTION stock.decrement IS 'take units if enough are available';

CREATE FUNCTION stock.decrement_cas(
    sku text, quantity bigint DEFAULT 1, idempotency_key text DEFAULT NULL, max_attempts integer DEFAULT 5,
    retry_for interval DEFAULT '5 s', reason text DEFAULT NULL, shop text DEFAULT 'default', location text DEFAULT NULL)
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_decrement_cas';
COMMENT ON FUNCTION stock.decrement_cas IS 'take units by compare-and-swap on the version, with retries';

CREATE FUNCTION stock.increment(
    sku text, quantity bigint, idempotency_key text DEFAULT NULL, expected_version bigint DEFAULT NULL,
    reason text DEFAULT NULL, shop text DEFAULT 'default', location text DEFAULT NULL,
    occurred_at timestamptz DEFAULT NULL)
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_increment';
COMMENT ON FUNCTION stock.increment IS 'add units';

CREATE FUNCTION stock.set_available(
    sku text, quantity bigint, idempotency_key text DEFAULT NULL, expected_version bigint DEFAULT NULL,
    reason text DEFAULT NULL, shop text DEFAULT 'default', location text DEFAULT NULL)
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_set_available';
COMMENT ON FUNCTION stock.set_available IS 'set how many units may be sold';

CREATE FUNCTION stock.set_on_hand(
    sku text, quantity bigint, idempotency_key text DEFAULT NULL, expected_version bigint DEFAULT NULL,
    reason text DEFAULT NULL, counted_at timestamptz DEFAULT NULL, shop text DEFAULT 'default',
    location text DEFAULT NULL)
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_set_on_hand';
COMMENT ON FUNCTION stock.set_on_hand IS 'record a physical count';

CREATE FUNCTION stock.set_on_hand_batch(
    counts jsonb, counted_at timestamptz DEFAULT NULL, create_missing boolean DEFAULT false,
    shop text DEFAULT 'default', location text DEFAULT NULL, reason text DEFAULT NULL)
RETURNS TABLE (sku text, ok boolean, outcome text, available bigint, detail jsonb)
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_set_on_hand_batch';
COMMENT ON FUNCTION stock.set_on_hand_batch IS 'record many physical counts, answering for each';

CREATE FUNCTION stock.lock_item(
    sku text, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_lock_item';
COMMENT ON FUNCTION stock.lock_item IS 'keep other transactions from changing an item until this one ends';

CREATE FUNCTION stock.archive_item(
    sku text, archived boolean DEFAULT true, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_archive_item';
COMMENT ON FUNCTION stock.archive_item IS 'stop or resume selling an item';

CREATE FUNCTION stock.available(
    sku text, shop text DEFAULT 'default')
RETURNS bigint
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'stock_available';
COMMENT ON FUNCTION stock.available IS 'the units of an item that may be sold, or NULL if it is unknown';

CREATE FUNCTION stock.repair(
    sku text, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_repair';
COMMENT ON FUNCTION stock.repair IS 'make an item that audit reports agree with its orders and its ledger';

CREATE VIEW stock.levels AS
SELECT i.shop, i.sku, s.available, s.reserved, s.allocated, s.on_hand, s.shortfall, s.version, i.archived,
       s.withheld, s.backordered, s.incoming
FROM stock.item i,
LATERAL (SELECT sum(available)::bigint AS available, sum(reserved)::bigint AS reserved, sum(allocated)::bigint AS allocated,
                sum(on_hand)::bigint AS on_hand, sum(shortfall)::bigint AS shortfall, sum(version)::bigint AS version,
                sum(withheld)::bigint AS withheld, sum(backordered)::bigint AS backordered, sum(incoming)::bigint AS incoming
         FROM ({{pools}}) p) s;
COMMENT ON VIEW stock.levels IS 'every item''s figures';

CREATE VIEW stock.movements AS
SELECT shop, id, sku, at, kind, order_key, idempotency_key, reason, actor,
       available_delta, reserved_delta, allocated_delta,
       available_delta + reserved_delta + allocated_delta - shortfall_delta AS on_hand_delta, shortfall_delta,
       {{location}} AS location, coalesce(occurred_at, at) AS occurred_at, inbound_key
FROM (SELECT shop, id, sku, at, kind, order_key, idempotency_key, reason, actor,
             coalesce(available_delta, 0) AS available_delta, coalesce(reserved_delta, 0) AS reserved_delta,
             coalesce(allocated_delta, 0) AS allocated_delta, coalesce(shortfall_delta, 0) AS shortfall_delta,
             pool_id, occurred_at, inbound_key
      FROM stock.movement
      UNION ALL
      SELECT shop, movement_id, sku, moved_at, 'reserve'::text, order_key, NULL::text, NULL::text, actor,
             -placed, placed, 0::bigint, 0::bigint, pool_id, NULL::timestamptz, NULL::text
      FROM ({{lines}}) l
      UNION ALL
      SELECT shop, allocation_id, sku, paid_at, 'allocate'::text, order_key, NULL::text, NULL::text, allocated_by,
             0::bigint, -allocated, allocated, 0::bigint, pool_id, NULL::timestamptz, NULL::text
      FROM stock.order_record
      UNION ALL
      SELECT shop, shipment_id, sku, shipped_at, 'ship'::text, order_key, shipment_key, NULL::text, shipped_by,
             0::bigint, 0::bigint, -shipment_units, 0::bigint, pool_id, NULL::timestamptz, NULL::text
      FROM stock.order_record) l
WHERE id IS NOT NULL;
COMMENT ON VIEW stock.movements IS 'the ledger: an item''s deltas sum to its level';
