\echo Use "CREATE EXTENSION stock" to load this file. \quit

-- Whoever owns the schema could swap the tables under the functions below.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper
            FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_roles r ON r.oid = n.nspowner
            WHERE n.nspname = 'stock') THEN
        RAISE EXCEPTION 'schema "stock" already exists and is not owned by a superuser'
            USING ERRCODE = 'insufficient_privilege', HINT = 'Rename or drop the schema, or change its owner.';
    END IF;
END
$$;

CREATE TYPE stock.order_status AS ENUM ('pending', 'paying', 'paid', 'cancelled');
COMMENT ON TYPE stock.order_status IS 'where an order stands';

CREATE TYPE stock.change AS (
    ok boolean, outcome text, replayed boolean, available bigint, version bigint, attempts integer, detail jsonb
);
COMMENT ON TYPE stock.change IS 'the answer to a change of an item or of a rule';

CREATE TYPE stock.receipt AS (
    ok boolean, outcome text, replayed boolean, order_key text, status stock.order_status,
    expires_at timestamptz, detail jsonb
);
COMMENT ON TYPE stock.receipt IS 'the answer to a call about an order';

CREATE TYPE stock.lease AS (ok boolean, outcome text, token bigint, expires_at timestamptz);
COMMENT ON TYPE stock.lease IS 'the answer to a call about a lease';
/*
 * The private tables.  src/storage/schema.h lists the same columns in the same
 * order, and the library checks them before it reads a row.
 *
 * There are no foreign keys: one to a hot row would make multixacts.  In an
 * index the name comes before the shop, so that a look-up by name alone uses it.
 * Text compares bytewise, so no locale or upgrade of one changes an answer.
 */

CREATE SEQUENCE stock.id_seq;
COMMENT ON SEQUENCE stock.id_seq IS 'private: ids of items, sales, orders, movements, subscribers and events';

CREATE TABLE stock.item (
    id              bigint PRIMARY KEY,
    exclusive_until timestamptz,                -- when the last of its exclusive sales ends
    archived        boolean NOT NULL,
    sku             text COLLATE "C" NOT NULL,
    shop            text COLLATE "C" NOT NULL,
    folded_sku      text COLLATE "C" NOT NULL,  -- in ASCII lower case
    sale_ids        bigint[],                   -- the sales that list it
    CONSTRAINT item_sku_key UNIQUE (sku, shop),
    CONSTRAINT item_folded_key UNIQUE (folded_sku, shop)
) USING heap;
COMMENT ON TABLE stock.item IS 'private: one row per SKU; its figures are in stock.bucket';

/*
 * A counter is an item's figures or a sale's quota: the sums over its buckets.
 * One bucket's reserved or allocated may be negative.  No figure is indexed, so
 * that updates stay heap-only.  src/storage/counter.c explains slot and depth.
 */
CREATE TABLE stock.bucket (
    counter_id bigint NOT NULL,
    slot       smallint NOT NULL,
    depth      smallint NOT NULL,
    available  bigint NOT NULL CHECK (available >= 0),
    reserved   bigint NOT NULL,
    allocated  bigint NOT NULL,
    shortfall  bigint NOT NULL CHECK (shortfall >= 0),
    version    bigint NOT NULL,
    changed_at timestamptz NOT NULL,
    counted_at timestamptz,                     -- slot 0 only: the time of the count that stands
    PRIMARY KEY (counter_id, slot)
) USING heap WITH (fillfactor = 90);
CREATE INDEX bucket_split_idx ON stock.bucket (counter_id) WHERE slot = 1;
COMMENT ON TABLE stock.bucket IS 'private: shares of an item''s figures or of a sale''s quota';

/*
 * lines has a row for each item that the order has ever had:
 * {item id, quantity first placed, quantity, shipped, cancelled, returned, units counted by the sale}.
 */
CREATE TABLE stock.order_record (
    id             bigint NOT NULL,
    created_at     timestamptz NOT NULL,
    changed_at     timestamptz NOT NULL,
    hold_until     timestamptz NOT NULL,        -- the deadline whenever it is pending
    expires_at     timestamptz,                 -- the deadline in force
    paying_since   timestamptz,
    paid_at        timestamptz,
    cancelled_at   timestamptz,
    sale_id        bigint,
    address_hash   bigint,                      -- set while it counts for its address
    status         stock.order_status NOT NULL,
    payment_failed boolean NOT NULL,            -- fail_payment made the last transition
    in_review      boolean NOT NULL,
    approved       boolean,                     -- how its review ended
    order_key      text COLLATE "C" NOT NULL,
    shop           text COLLATE "C" NOT NULL,
    buyer          text COLLATE "C",
    payment_ref    text COLLATE "C",
    cancel_reason  text COLLATE "C",
    address        text COLLATE "C",
    lines          bigint[] NOT NULL,
    PRIMARY KEY (order_key, shop)
) USING heap;
CREATE INDEX order_due_idx ON stock.order_record (expires_at) WHERE expires_at IS NOT NULL AND cancelled_at IS NULL;
CREATE INDEX order_paying_idx ON stock.order_record (paying_since) WHERE paying_since IS NOT NULL;
CREATE INDEX order_address_idx ON stock.order_record (sale_id, address_hash, created_at) WHERE address_hash IS NOT NULL;
CREATE INDEX order_review_idx ON stock.order_record (created_at) WHERE in_review;
COMMENT ON TABLE stock.order_record IS 'private: orders with their lines';

/*
 * The movement that first brings an item into an order carries the line's number.
 * That is how the lines of a SKU are found with no table or index of their own,
 * and why an order's movements stay for as long as the order does.
 */
CREATE TABLE stock.movement (
    item_id         bigint NOT NULL,
    at              timestamptz NOT NULL,
    id              bigint NOT NULL,
    available_delta bigint NOT NULL,
    reserved_delta  bigint NOT NULL,
    allocated_delta bigint NOT NULL,
    shortfall_delta bigint NOT NULL,
    order_id        bigint,
    line            integer,
    kind            text COLLATE "C" NOT NULL,
    actor           text COLLATE "C",
    order_key       text COLLATE "C",
    idempotency_key text COLLATE "C",
    reason          text COLLATE "C",
    PRIMARY KEY (item_id, at, id)
) USING heap;
CREATE INDEX movement_order_idx ON stock.movement (order_id) WHERE order_id IS NOT NULL;
-- One hot item must not make the planner scan the whole ledger for any other.
ALTER TABLE stock.movement ALTER item_id SET (n_distinct = -0.1);
COMMENT ON TABLE stock.movement IS 'private: the ledger';

CREATE TABLE stock.payment (
    created_at  timestamptz NOT NULL,
    changed_at  timestamptz NOT NULL,
    resolved_at timestamptz,
    refund_due  boolean NOT NULL,
    order_key   text COLLATE "C" NOT NULL,
    shop        text COLLATE "C" NOT NULL,
    payment_ref text COLLATE "C" NOT NULL,
    state       text COLLATE "C" NOT NULL,
    PRIMARY KEY (order_key, shop, payment_ref)
) USING heap;
CREATE INDEX payment_refund_idx ON stock.payment (created_at) WHERE refund_due;
COMMENT ON TABLE stock.payment IS 'private: every payment reference that an order has seen';

CREATE TABLE stock.request (
    created_at      timestamptz NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    shop            text COLLATE "C" NOT NULL,
    order_key       text COLLATE "C",
    fingerprint     text NOT NULL,              -- the operation and the arguments that count
    PRIMARY KEY (idempotency_key, shop)
) USING heap;
COMMENT ON TABLE stock.request IS 'private: idempotency keys other than order keys';

-- A sale's id is also the id of its quota's counter, whose reserved is the units sold.
CREATE TABLE stock.sale (
    id              bigint PRIMARY KEY,
    quantity        bigint,
    starts_at       timestamptz,
    ends_at         timestamptz,
    per_buyer       bigint,
    ttl             interval,
    min_account_age interval,
    address_window  interval,
    buyer_rate      float8,
    ip_rate         float8,
    max_per_address integer,
    exclusive       boolean NOT NULL,
    sale_key        text COLLATE "C" NOT NULL,
    shop            text COLLATE "C" NOT NULL,
    min_spend       numeric,
    required_tags   text[] COLLATE "C",
    item_ids        bigint[] NOT NULL,
    CONSTRAINT sale_name_key UNIQUE (sale_key, shop)
) USING heap;
COMMENT ON TABLE stock.sale IS 'private: the rules of sales';

CREATE TABLE stock.tally (
    sale_id    bigint NOT NULL,
    units      bigint NOT NULL CHECK (units >= 0),
    is_address boolean NOT NULL,
    subject    text COLLATE "C" NOT NULL,
    PRIMARY KEY (sale_id, is_address, subject)
) USING heap;
COMMENT ON TABLE stock.tally IS 'private: a buyer''s units in a sale, or the lock that orders to one address take';

CREATE TABLE stock.blocked_buyer (
    created_at timestamptz NOT NULL,
    until      timestamptz,
    shop       text COLLATE "C" NOT NULL,
    buyer      text COLLATE "C" NOT NULL,
    reason     text COLLATE "C",
    PRIMARY KEY (buyer, shop)
) USING heap;
COMMENT ON TABLE stock.blocked_buyer IS 'private: buyers on the block list';

CREATE TABLE stock.blocked_network (
    created_at timestamptz NOT NULL,
    until      timestamptz,
    shop       text COLLATE "C" NOT NULL,
    network    inet NOT NULL,
    mask_bits  smallint NOT NULL,
    reason     text COLLATE "C",
    PRIMARY KEY (shop, network)
) USING heap;
CREATE INDEX blocked_mask_idx ON stock.blocked_network (shop, mask_bits);
COMMENT ON TABLE stock.blocked_network IS 'private: networks on the block list';

CREATE TABLE stock.lease_record (
    token      bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    released   boolean NOT NULL,
    name       text COLLATE "C" NOT NULL,
    shop       text COLLATE "C" NOT NULL,
    PRIMARY KEY (name, shop)
) USING heap;
COMMENT ON TABLE stock.lease_record IS 'private: the latest lease of each name';

CREATE TABLE stock.subscriber (
    id         bigint NOT NULL,
    created_at timestamptz NOT NULL,
    shop       text COLLATE "C" NOT NULL,
    subscriber text COLLATE "C" NOT NULL,
    kinds      text[] COLLATE "C",
    PRIMARY KEY (shop, subscriber)
) USING heap;
COMMENT ON TABLE stock.subscriber IS 'private: who wants events';

CREATE TABLE stock.event (
    subscriber_id bigint NOT NULL,
    id            bigint NOT NULL,
    at            timestamptz NOT NULL,
    kind          text COLLATE "C" NOT NULL,
    order_key     text,
    sku           text,
    detail        jsonb,
    PRIMARY KEY (subscriber_id, id)
) USING heap;
COMMENT ON TABLE stock.event IS 'private: events that have not been taken';

DO $$
DECLARE
    relation oid;
BEGIN
    FOR relation IN
        SELECT c.oid
        FROM pg_catalog.pg_class c
        JOIN pg_catalog.pg_depend d ON d.classid = 'pg_catalog.pg_class'::regclass AND d.objid = c.oid
        WHERE d.deptype = 'e' AND c.relnamespace = 'stock'::regnamespace AND c.relkind IN ('r', 'S')
        ORDER BY c.relname
    LOOP
        PERFORM pg_catalog.pg_extension_config_dump(relation, '');
    END LOOP;
END
$$;
-- Items and their levels.

CREATE FUNCTION stock.create_item(
    sku text, quantity bigint DEFAULT 0, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_create_item';
COMMENT ON FUNCTION stock.create_item IS 'add an item';

CREATE FUNCTION stock.decrement(
    sku text, quantity bigint DEFAULT 1, idempotency_key text DEFAULT NULL,
    expected_version bigint DEFAULT NULL, reason text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_decrement';
COMMENT ON FUNCTION stock.decrement IS 'take units if enough are available';

CREATE FUNCTION stock.decrement_cas(
    sku text, quantity bigint DEFAULT 1, idempotency_key text DEFAULT NULL, max_attempts integer DEFAULT 5,
    retry_for interval DEFAULT '5 s', reason text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_decrement_cas';
COMMENT ON FUNCTION stock.decrement_cas IS 'take units by compare-and-swap on the version, with retries';

CREATE FUNCTION stock.increment(
    sku text, quantity bigint, idempotency_key text DEFAULT NULL, expected_version bigint DEFAULT NULL,
    reason text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_increment';
COMMENT ON FUNCTION stock.increment IS 'add units';

CREATE FUNCTION stock.set_available(
    sku text, quantity bigint, idempotency_key text DEFAULT NULL, expected_version bigint DEFAULT NULL,
    reason text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_set_available';
COMMENT ON FUNCTION stock.set_available IS 'set how many units may be sold';

CREATE FUNCTION stock.set_on_hand(
    sku text, quantity bigint, idempotency_key text DEFAULT NULL, expected_version bigint DEFAULT NULL,
    reason text DEFAULT NULL, counted_at timestamptz DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_set_on_hand';
COMMENT ON FUNCTION stock.set_on_hand IS 'record a physical count';

CREATE FUNCTION stock.set_on_hand_batch(
    counts jsonb, counted_at timestamptz DEFAULT NULL, create_missing boolean DEFAULT false,
    shop text DEFAULT 'default')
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
SELECT i.shop, i.sku, b.available, b.reserved, b.allocated,
       b.available + b.reserved + b.allocated - b.shortfall AS on_hand, b.shortfall, b.version, i.archived
FROM stock.item i,
LATERAL (SELECT coalesce(sum(available), 0)::bigint AS available, coalesce(sum(reserved), 0)::bigint AS reserved,
                coalesce(sum(allocated), 0)::bigint AS allocated, coalesce(sum(shortfall), 0)::bigint AS shortfall,
                coalesce(sum(version), 0)::bigint AS version
         FROM stock.bucket WHERE counter_id = i.id) b;
COMMENT ON VIEW stock.levels IS 'every item''s figures';

-- order_key comes from the order, so that a search by it starts there and goes on by order_id.
CREATE VIEW stock.movements AS
SELECT i.shop, m.id, i.sku, m.at, m.kind, o.order_key, m.idempotency_key, m.reason, m.actor,
       m.available_delta, m.reserved_delta, m.allocated_delta,
       m.available_delta + m.reserved_delta + m.allocated_delta - m.shortfall_delta AS on_hand_delta,
       m.shortfall_delta
FROM stock.movement m
JOIN stock.item i ON i.id = m.item_id
LEFT JOIN stock.order_record o ON o.order_key = m.order_key AND o.shop = i.shop AND o.id = m.order_id;
COMMENT ON VIEW stock.movements IS 'the ledger: an item''s deltas sum to its level';
-- Orders, from placement to return.

CREATE FUNCTION stock.place_order(
    order_key text, sku text, quantity bigint DEFAULT 1, buyer text DEFAULT NULL, ttl interval DEFAULT NULL,
    sale_key text DEFAULT NULL, context jsonb DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_place_order';
COMMENT ON FUNCTION stock.place_order IS 'reserve units of one item as a pending order';

CREATE FUNCTION stock.place_cart(
    order_key text, lines jsonb, buyer text DEFAULT NULL, ttl interval DEFAULT NULL, sale_key text DEFAULT NULL,
    context jsonb DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_place_cart';
COMMENT ON FUNCTION stock.place_cart IS 'reserve units of several items, all or nothing, as a pending order';

CREATE FUNCTION stock.place_batch(
    orders jsonb, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_place_batch';
COMMENT ON FUNCTION stock.place_batch IS 'place many orders, each as if by itself';

CREATE FUNCTION stock.cancel_order(
    order_key text, reason text DEFAULT NULL, force boolean DEFAULT false, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_cancel_order';
COMMENT ON FUNCTION stock.cancel_order IS 'cancel an unpaid order and give its units back';

CREATE FUNCTION stock.extend_order(
    order_key text, ttl interval, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_extend_order';
COMMENT ON FUNCTION stock.extend_order IS 'move a pending order''s deadline later';

CREATE FUNCTION stock.amend_order(
    order_key text, lines jsonb, idempotency_key text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_amend_order';
COMMENT ON FUNCTION stock.amend_order IS 'replace a pending order''s lines, all or nothing';

CREATE FUNCTION stock.ship(
    order_key text, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_ship';
COMMENT ON FUNCTION stock.ship IS 'record that paid units have left';

CREATE FUNCTION stock.cancel_lines(
    order_key text, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_cancel_lines';
COMMENT ON FUNCTION stock.cancel_lines IS 'make paid, unshipped units available again';

CREATE FUNCTION stock.return_lines(
    order_key text, restock boolean, lines jsonb DEFAULT NULL, idempotency_key text DEFAULT NULL,
    shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_return_lines';
COMMENT ON FUNCTION stock.return_lines IS 'record that shipped units have come back';

CREATE FUNCTION stock.expire_orders(
    max_orders bigint DEFAULT 1000)
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_expire_orders';
COMMENT ON FUNCTION stock.expire_orders IS 'cancel overdue orders of all shops and return how many';

CREATE VIEW stock.orders AS
SELECT o.shop, o.order_key, o.status, o.buyer, s.sale_key, o.created_at, o.expires_at, o.paid_at, o.cancelled_at,
       o.cancel_reason, o.payment_ref, o.in_review
FROM stock.order_record o
LEFT JOIN stock.sale s ON s.id = o.sale_id;
COMMENT ON VIEW stock.orders IS 'every order';

CREATE VIEW stock.order_lines AS
SELECT o.shop, o.order_key, i.sku, o.lines[m.line][3] AS quantity, o.lines[m.line][4] AS shipped,
       o.lines[m.line][5] AS cancelled, o.lines[m.line][6] AS returned,
       CASE WHEN o.status = 'paid' THEN o.lines[m.line][3] - o.lines[m.line][4] - o.lines[m.line][5] ELSE 0 END
           AS to_ship
FROM stock.movement m
JOIN stock.item i ON i.id = m.item_id
JOIN stock.order_record o ON o.order_key = m.order_key AND o.shop = i.shop AND o.id = m.order_id
WHERE o.lines[m.line][3] > 0;
COMMENT ON VIEW stock.order_lines IS 'the items of every order';
-- Payments.

CREATE FUNCTION stock.begin_payment(
    order_key text, payment_ref text DEFAULT NULL, pay_within interval DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_begin_payment';
COMMENT ON FUNCTION stock.begin_payment IS 'mark an order as being paid, which stops its expiry';

CREATE FUNCTION stock.fail_payment(
    order_key text, payment_ref text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_fail_payment';
COMMENT ON FUNCTION stock.fail_payment IS 'record a failed payment and make the order pending again';

CREATE FUNCTION stock.confirm_payment(
    order_key text, payment_ref text, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_confirm_payment';
COMMENT ON FUNCTION stock.confirm_payment IS 'mark an order as paid';

CREATE FUNCTION stock.resolve_payment(
    order_key text, payment_ref text, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_resolve_payment';
COMMENT ON FUNCTION stock.resolve_payment IS 'take a refunded payment off refunds_due';

CREATE VIEW stock.payments AS
SELECT shop, order_key, payment_ref, state, created_at, changed_at, resolved_at
FROM stock.payment;
COMMENT ON VIEW stock.payments IS 'every payment reference that an order has seen, and what became of it';

CREATE VIEW stock.refunds_due AS
SELECT shop, order_key, payment_ref, state, changed_at AS due_since
FROM stock.payment
WHERE refund_due;
COMMENT ON VIEW stock.refunds_due IS 'late, duplicate and rejected payments that have not been resolved';

CREATE VIEW stock.stuck_payments AS
SELECT shop, order_key, buyer, payment_ref, paying_since, expires_at
FROM stock.order_record
WHERE paying_since < statement_timestamp() - interval '1 hour';
COMMENT ON VIEW stock.stuck_payments IS 'orders that have been paying for over an hour';
-- Flash sales and the block list.

CREATE FUNCTION stock.set_sale(
    sale_key text, skus text[] DEFAULT NULL, quantity bigint DEFAULT NULL, starts_at timestamptz DEFAULT NULL,
    ends_at timestamptz DEFAULT NULL, per_buyer bigint DEFAULT NULL, ttl interval DEFAULT NULL,
    exclusive boolean DEFAULT NULL, required_tags text[] DEFAULT NULL, min_account_age interval DEFAULT NULL,
    min_spend numeric DEFAULT NULL, max_per_address integer DEFAULT NULL, address_window interval DEFAULT NULL,
    buyer_rate float8 DEFAULT NULL, ip_rate float8 DEFAULT NULL, unset text[] DEFAULT NULL,
    shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_set_sale';
COMMENT ON FUNCTION stock.set_sale IS 'create a sale or change its rules';

CREATE FUNCTION stock.end_sale(
    sale_key text, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_end_sale';
COMMENT ON FUNCTION stock.end_sale IS 'end a sale now';

CREATE FUNCTION stock.sale_status(
    sale_key text, shop text DEFAULT 'default')
RETURNS TABLE (phase text, server_time timestamptz, starts_at timestamptz, ends_at timestamptz,
               starts_in interval, remaining bigint) ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_sale_status';
COMMENT ON FUNCTION stock.sale_status IS 'a sale''s phase, countdown and remaining units';

CREATE FUNCTION stock.block(
    buyer text DEFAULT NULL, network inet DEFAULT NULL, until timestamptz DEFAULT NULL,
    reason text DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_block';
COMMENT ON FUNCTION stock.block IS 'refuse the orders of a buyer or a network';

CREATE FUNCTION stock.unblock(
    buyer text DEFAULT NULL, network inet DEFAULT NULL, shop text DEFAULT 'default')
RETURNS SETOF stock.change ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_unblock';
COMMENT ON FUNCTION stock.unblock IS 'take a buyer or a network off the block list';

CREATE FUNCTION stock.review_order(
    order_key text, approve boolean, shop text DEFAULT 'default')
RETURNS SETOF stock.receipt ROWS 1
LANGUAGE c AS 'MODULE_PATHNAME', 'stock_review_order';
COMMENT ON FUNCTION stock.review_order IS 'approve or reject an order that is in review';

CREATE VIEW stock.sales AS
SELECT s.shop, s.sale_key,
       ARRAY(SELECT i.sku FROM stock.item i WHERE i.id = ANY (s.item_ids) ORDER BY i.sku) AS skus,
       s.quantity, (SELECT sum(b.reserved)::bigint FROM stock.bucket b WHERE b.counter_id = s.id) AS sold,
       s.starts_at, s.ends_at, s.per_buyer, s.ttl, s.exclusive, s.required_tags, s.min_account_age, s.min_spend,
       s.max_per_address, s.address_window, s.buyer_rate, s.ip_rate
FROM stock.sale s;
COMMENT ON VIEW stock.sales IS 'every sale''s rules, and the units that count against its quota';

CREATE VIEW stock.reviews AS
SELECT o.shop, o.order_key, s.sale_key, o.buyer, o.address, o.status, o.created_at
FROM stock.order_record o
LEFT JOIN stock.sale s ON s.id = o.sale_id
WHERE o.in_review;
COMMENT ON VIEW stock.reviews IS 'orders that wait for review_order';

CREATE VIEW stock.blocks AS
SELECT *
FROM (SELECT shop, buyer, NULL::inet AS network, until, reason, created_at FROM stock.blocked_buyer
      UNION ALL
      SELECT shop, NULL, network, until, reason, created_at FROM stock.blocked_network) b
WHERE until IS NULL OR until > (SELECT clock_timestamp());
COMMENT ON VIEW stock.blocks IS 'the buyers and networks that are blocked now';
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
-- One statement, so one snapshot: a transaction's changes are seen whole or not at all.
CREATE FUNCTION stock.audit()
RETURNS TABLE (shop text, sku text, problem text, detail jsonb)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH level AS (
        SELECT counter_id AS id, sum(available) AS available, sum(reserved) AS reserved,
               sum(allocated) AS allocated, sum(shortfall) AS shortfall, count(*) AS buckets,
               -- A bucket of depth d is one 2^d-th of its counter.
               bool_and(CASE WHEN depth BETWEEN 0 AND 9 THEN slot BETWEEN 0 AND (1 << depth) - 1 ELSE false END)
                   AND sum(512 >> least(greatest(depth, 0), 9)) = 512 AND min(slot) = 0 AS complete
        FROM stock.bucket
        GROUP BY 1
    ), ledger AS (
        SELECT item_id AS id, sum(available_delta) AS available, sum(reserved_delta) AS reserved,
               sum(allocated_delta) AS allocated, sum(shortfall_delta) AS shortfall
        FROM stock.movement
        GROUP BY 1
    ), promised AS (
        SELECT o.lines[n][1] AS id,
               sum(o.lines[n][3]) FILTER (WHERE o.status <> 'paid') AS reserved,
               sum(o.lines[n][3]::numeric - o.lines[n][4] - o.lines[n][5]) FILTER (WHERE o.status = 'paid') AS allocated
        FROM stock.order_record o, generate_subscripts(o.lines, 1) n
        WHERE o.status <> 'cancelled'
        GROUP BY 1
    ), item AS (
        SELECT i.shop, i.sku, coalesce(l.buckets, 0) AS buckets, coalesce(l.complete, false) AS complete,
               ARRAY[coalesce(l.available, 0), coalesce(l.reserved, 0), coalesce(l.allocated, 0),
                     coalesce(l.shortfall, 0)] AS level,
               ARRAY[coalesce(m.available, 0), coalesce(m.reserved, 0), coalesce(m.allocated, 0),
                     coalesce(m.shortfall, 0)] AS ledger,
               ARRAY[coalesce(p.reserved, 0), coalesce(p.allocated, 0)] AS promised
        FROM stock.item i
        LEFT JOIN level l USING (id)
        LEFT JOIN ledger m USING (id)
        LEFT JOIN promised p USING (id)
    )
    SELECT shop, sku, p.problem,
           jsonb_build_object(
               'level', jsonb_build_object('available', level[1], 'reserved', level[2], 'allocated', level[3],
                                           'shortfall', level[4]),
               'ledger', jsonb_build_object('available', ledger[1], 'reserved', ledger[2], 'allocated', ledger[3],
                                            'shortfall', ledger[4]),
               'orders', jsonb_build_object('reserved', promised[1], 'allocated', promised[2]))
    FROM item,
    LATERAL (VALUES
        ('ledger_mismatch', level <> ledger),
        ('orders_mismatch', level[2:3] <> promised),
        ('impossible_level', 0 > ANY (level) OR level[4] > level[2] + level[3] OR (level[1] > 0 AND level[4] > 0)),
        ('broken_buckets', NOT complete OR (level[4] > 0 AND buckets > 1))
    ) p (problem, found)
    WHERE p.found
    ORDER BY 1, 2, 3
$$;
COMMENT ON FUNCTION stock.audit IS 'items whose level disagrees with their ledger or their orders';
CREATE FUNCTION stock.health()
RETURNS TABLE (name text, ok boolean, detail text, hint text)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
    WITH worker AS MATERIALIZED (
        SELECT * FROM stock.worker_state()
    ), this_database AS (
        SELECT oid FROM pg_database WHERE datname = current_database()
    ), holder AS (
        -- A prepared transaction's locks have no pid, so they are matched by the lock on its id.
        SELECT coalesce('process ' || a.pid, 'prepared transaction ' || quote_literal(p.gid)) AS who,
               coalesce(a.xact_start, p.prepared) AS since
        FROM pg_locks t
        JOIN pg_locks x ON x.virtualtransaction = t.virtualtransaction AND x.pid IS NOT DISTINCT FROM t.pid
                       AND x.locktype = 'transactionid' AND x.mode = 'ExclusiveLock'
        LEFT JOIN pg_stat_activity a ON a.pid = t.pid AND a.backend_xid = x.transactionid
        LEFT JOIN pg_prepared_xacts p ON p.transaction = x.transactionid
        WHERE t.database = (SELECT oid FROM this_database) AND t.relation = 'stock.bucket'::regclass
          AND t.mode = 'RowExclusiveLock'
    ), checks (n, name, problem, hint) AS (
        VALUES
        (1, 'preloaded',
         (SELECT 'the library is not in shared_preload_libraries' FROM worker WHERE NOT preloaded),
         'Add shared_preload_libraries = ''stock'' to postgresql.conf and restart the server.'),
        (2, 'worker',
         (SELECT problem FROM worker),
         'Preload the library, leave two of max_worker_processes free, and read the server log. '
         'Meanwhile, call stock.expire_orders().'),
        (3, 'expiry_enabled',
         (SELECT 'stock.expiry is off, so the worker is paused'
          WHERE NOT coalesce((SELECT split_part(setting, '=', 2)
                              FROM pg_db_role_setting, unnest(setconfig) setting
                              WHERE setdatabase = (SELECT oid FROM this_database) AND setrole = 0
                                AND setting ILIKE 'stock.expiry=%'),
                             current_setting('stock.expiry', true), 'on')::boolean),
         'When unpaid orders may expire again, reset stock.expiry with ALTER DATABASE or ALTER SYSTEM.'),
        (4, 'expiry_lag',
         (SELECT format('order %L of shop %L is overdue by %s', order_key, shop,
                        date_trunc('second', statement_timestamp() - expires_at))
          FROM stock.order_record
          WHERE expires_at < statement_timestamp() - interval '10 s' AND cancelled_at IS NULL
          ORDER BY expires_at LIMIT 1),
         'See the rows worker, expiry_enabled and expiry_failures; otherwise end the transaction that locks '
         'the order or its items.'),
        (5, 'expiry_failures',
         (SELECT format('orders that cannot be expired: %s, among them %L of shop %L: %s',
                        failing_orders, failing_order_key, failing_shop, failure)
          FROM worker WHERE failing_orders > 0),
         'Remove the cause of the error; the worker keeps trying.'),
        (6, 'stuck_payments',
         (SELECT format('orders paying for over an hour: %s, among them %L', count(*), min(order_key))
          FROM stock.stuck_payments HAVING count(*) > 0),
         'Ask the gateway about each row of stock.stuck_payments, then call stock.confirm_payment() or '
         'stock.fail_payment().'),
        (7, 'refunds_due',
         (SELECT format('payments to refund: %s, among them one of order %L', count(*), min(order_key))
          FROM stock.refunds_due HAVING count(*) > 0),
         'Refund each row of stock.refunds_due, then call stock.resolve_payment().'),
        (8, 'shortfalls',
         (SELECT format('items with more units promised than on hand: %s, among them %L', count(*), min(i.sku))
          FROM stock.bucket b JOIN stock.item i ON i.id = b.counter_id WHERE b.shortfall > 0 HAVING count(*) > 0),
         'Restock or recount the items that have a shortfall in stock.levels, or cancel some of their orders.'),
        (9, 'event_backlog',
         (SELECT format('subscriber %L of shop %L has %s events waiting, the oldest since %s',
                        subscriber, shop, backlog, oldest_at)
          FROM stock.subscribers
          WHERE backlog >= 10000 OR oldest_at < statement_timestamp() - interval '1 hour'
          ORDER BY backlog DESC LIMIT 1),
         'Restart the program that calls stock.take_events(), or call stock.unsubscribe().'),
        (10, 'long_transactions',
         (SELECT 'holding stock in a transaction open for over 30 s: ' || string_agg(DISTINCT who, ', ')
          FROM holder WHERE since < clock_timestamp() - interval '30 s'),
         'Commit or roll it back, or end it with pg_terminate_backend(). '
         'idle_in_transaction_session_timeout prevents this.'),
        (11, 'fsync',
         (SELECT 'fsync is off, so a power cut can corrupt the data' WHERE current_setting('fsync') = 'off'),
         'Set fsync = on.'),
        (12, 'synchronous_commit',
         (SELECT 'synchronous_commit is off, so a crash can lose acknowledged orders'
          WHERE current_setting('synchronous_commit') = 'off'),
         'Set synchronous_commit = on.')
    )
    SELECT name, problem IS NULL, problem, CASE WHEN problem IS NOT NULL THEN hint END
    FROM checks
    ORDER BY n
$$;
COMMENT ON FUNCTION stock.health IS 'one row per check, with what to do about each that fails';
/*
 * Every step skips locked rows, so prune waits for no one.  Whatever touches an
 * order moves its changed_at, so one that is touched while it is being chosen
 * fails the recheck that follows its lock.
 */
CREATE FUNCTION stock.prune(older_than interval, max_rows bigint DEFAULT 10000)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    cutoff timestamptz;
    room bigint;
    deleted bigint;
    order_ids bigint[];
    -- Rows that nothing needs any more: the table, and the condition on its row t, with the cutoff as $1.
    leftovers CONSTANT text[] := ARRAY[
        ['request', 't.created_at < $1 AND NOT EXISTS (
            SELECT FROM stock.order_record o
            WHERE o.order_key = t.order_key AND o.shop = t.shop AND o.created_at <= t.created_at)'],
        ['lease_record', 't.expires_at < $1 AND t.token < extract(epoch FROM $1) * 1000000'],
        ['blocked_buyer', 't.until < $1'],
        ['blocked_network', 't.until < $1'],
        ['event', 'NOT EXISTS (SELECT FROM stock.subscriber s WHERE s.id = t.subscriber_id)'],
        ['tally', 't.sale_id IN (SELECT id FROM stock.sale WHERE ends_at < $1
                                 EXCEPT SELECT sale_id FROM stock.order_record)']];
    leftover text[];
BEGIN
    max_rows := coalesce(max_rows, 10000);
    IF older_than IS NULL THEN
        RAISE EXCEPTION 'older_than must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF older_than <= interval '0' OR older_than > interval '5000 years' THEN
        RAISE EXCEPTION 'older_than must be above zero and at most 5000 years'
            USING ERRCODE = 'invalid_parameter_value';
    ELSIF max_rows <= 0 THEN
        RAISE EXCEPTION 'max_rows must be above zero' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    cutoff := clock_timestamp() - older_than;

    WITH gone AS (
        DELETE FROM stock.order_record
        WHERE ctid = ANY (ARRAY(
            SELECT o.ctid
            FROM stock.order_record o
            WHERE o.changed_at < cutoff
              AND (o.status = 'cancelled' OR o.status = 'paid' AND NOT EXISTS (
                       SELECT FROM generate_subscripts(o.lines, 1) n
                       WHERE o.lines[n][3] > o.lines[n][4] + o.lines[n][5]))
              AND NOT EXISTS (SELECT FROM stock.refunds_due r WHERE r.order_key = o.order_key AND r.shop = o.shop)
              AND NOT EXISTS (SELECT FROM stock.sale s
                              WHERE s.id = o.sale_id AND coalesce(s.ends_at, 'infinity') > clock_timestamp())
            LIMIT max_rows
            FOR UPDATE OF o SKIP LOCKED))
        RETURNING id, order_key, shop
    ), payments AS (
        DELETE FROM stock.payment p USING gone WHERE p.order_key = gone.order_key AND p.shop = gone.shop
    ), requests AS (
        DELETE FROM stock.request r USING gone WHERE r.order_key = gone.order_key AND r.shop = gone.shop
    )
    SELECT coalesce(array_agg(id), '{}') INTO order_ids FROM gone;
    room := max_rows - cardinality(order_ids);

    -- What leaves an item's ledger is added to its one carried_forward row, so the sums stand.
    WITH loose AS (
        SELECT m.ctid
        FROM stock.movement m
        WHERE m.order_id IS NULL AND m.at < cutoff AND m.kind <> 'carried_forward'
        LIMIT room
        FOR UPDATE SKIP LOCKED
    ), gone AS (
        DELETE FROM stock.movement
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM loose
                                UNION ALL
                                SELECT ctid FROM stock.movement WHERE order_id = ANY (order_ids)))
        RETURNING *
    ), earlier AS (
        DELETE FROM stock.movement
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM stock.movement
                                WHERE kind = 'carried_forward' AND item_id IN (SELECT item_id FROM gone)
                                FOR UPDATE SKIP LOCKED))
        RETURNING *
    ), carried AS (
        INSERT INTO stock.movement (item_id, at, id, available_delta, reserved_delta, allocated_delta,
                                    shortfall_delta, kind, actor)
        SELECT item_id, max(at), min(id), sum(available_delta), sum(reserved_delta), sum(allocated_delta),
               sum(shortfall_delta), 'carried_forward', session_user
        FROM (TABLE gone UNION ALL TABLE earlier) m
        GROUP BY item_id
    )
    SELECT room - count(*) INTO room FROM loose;

    FOREACH leftover SLICE 1 IN ARRAY leftovers LOOP
        EXIT WHEN room = 0;
        EXECUTE format('DELETE FROM stock.%1$I WHERE ctid = ANY (ARRAY(
                            SELECT t.ctid FROM stock.%1$I t WHERE %2$s LIMIT $2 FOR UPDATE OF t SKIP LOCKED))',
                       leftover[1], leftover[2])
            USING cutoff, room;
        GET DIAGNOSTICS deleted = ROW_COUNT;
        room := room - deleted;
    END LOOP;
    RETURN max_rows - room;
END
$$;
COMMENT ON FUNCTION stock.prune IS 'delete old finished orders, movements and keys, and return how many';
-- Access levels are ordinary privileges, so pg_dump carries them and \dp shows them.

CREATE FUNCTION stock.revoke_access(role text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF role IS NULL THEN
        RAISE EXCEPTION 'role must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = role) THEN
        RAISE EXCEPTION 'role "%" does not exist', left(role, 255) USING ERRCODE = 'invalid_parameter_value';
    ELSIF role = current_user::text THEN
        RAISE EXCEPTION 'role "%" owns the extension and always has full access', role
            USING ERRCODE = 'invalid_parameter_value';
    END IF;
    EXECUTE format('REVOKE ALL ON ALL FUNCTIONS IN SCHEMA stock FROM %I CASCADE', role);
    EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA stock FROM %I CASCADE', role);
    EXECUTE format('REVOKE ALL ON SCHEMA stock FROM %I CASCADE', role);
END
$$;
COMMENT ON FUNCTION stock.revoke_access IS 'take all access away from a role';

CREATE FUNCTION stock.grant_access(role text, level text)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    read_functions CONSTANT name[] := '{available, sale_status, health, stats_counters, worker_state}';
    sell_functions CONSTANT name[] := '{
        place_order, place_cart, place_batch, begin_payment, fail_payment, confirm_payment, cancel_order,
        extend_order, amend_order, ship, cancel_lines, return_lines, resolve_payment, decrement, decrement_cas,
        lock_item, acquire_lease, renew_lease, release_lease, rate_limit, take_events}';
    privilege text;
BEGIN
    IF level IS NULL THEN
        RAISE EXCEPTION 'level must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF level NOT IN ('read', 'sell', 'admin') THEN
        RAISE EXCEPTION 'level must be read, sell or admin' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    PERFORM stock.revoke_access(role);

    FOR privilege IN
        SELECT 'USAGE ON SCHEMA stock'
        UNION ALL
        SELECT coalesce('SELECT ON ' || v.oid::regclass, 'EXECUTE ON FUNCTION ' || f.oid::regprocedure)
        FROM pg_depend d
        LEFT JOIN pg_class v ON d.classid = 'pg_class'::regclass AND v.oid = d.objid AND v.relkind = 'v'
        LEFT JOIN pg_proc f ON d.classid = 'pg_proc'::regclass AND f.oid = d.objid
        WHERE d.deptype = 'e' AND 'stock'::regnamespace IN (v.relnamespace, f.pronamespace)
          AND (v.oid IS NOT NULL OR level = 'admin' OR f.proname = ANY (read_functions)
               OR level = 'sell' AND f.proname = ANY (sell_functions))
    LOOP
        EXECUTE format('GRANT %s TO %I', privilege, role);
    END LOOP;
END
$$;
COMMENT ON FUNCTION stock.grant_access IS 'give a role the level read, sell or admin, in place of the one it had';

-- Nobody starts with anything, whatever ALTER DEFAULT PRIVILEGES says.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC'
        UNION
        SELECT a.grantee::regrole::text
        FROM pg_catalog.pg_default_acl d, pg_catalog.aclexplode(d.defaclacl) a
        WHERE a.grantee NOT IN (0, d.defaclrole) AND pg_catalog.pg_get_userbyid(d.defaclrole) = current_user
    LOOP
        EXECUTE 'REVOKE ALL ON SCHEMA stock FROM ' || grantee;
        EXECUTE 'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA stock FROM ' || grantee;
        EXECUTE 'REVOKE ALL ON ALL TABLES IN SCHEMA stock FROM ' || grantee;
        EXECUTE 'REVOKE ALL ON ALL SEQUENCES IN SCHEMA stock FROM ' || grantee;
    END LOOP;
END
$$;
-- Tell the worker about this database, or warn that there is no worker.
CREATE FUNCTION stock.announce() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'stock_announce';
SELECT stock.announce();
DROP FUNCTION stock.announce();
