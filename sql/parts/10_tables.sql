/*
 * The private tables.  src/tables/schema.h lists the same columns in the same
 * order, and the library checks them before it reads a row.
 *
 * There are no foreign keys: one to a hot row would make multixacts.  In an
 * index the name comes before the shop, so that a look-up by name alone uses it.
 * Text compares bytewise, so no locale or upgrade of one changes an answer.
 */

CREATE SEQUENCE stock.id_seq;
COMMENT ON SEQUENCE stock.id_seq IS 'private: ids of items, sales, movements, subscribers and events';

CREATE TABLE stock.item (
    id              bigint PRIMARY KEY,
    exclusive_until timestamptz,                -- when the last of its exclusive sales ends, large ones apart
    archived        boolean NOT NULL,
    sku             text COLLATE "C" NOT NULL,
    shop            text COLLATE "C" NOT NULL,
    folded_sku      text COLLATE "C" NOT NULL,  -- in ASCII lower case
    sale_ids        bigint[],                   -- up to 8 of its sales; the rest are in stock.item_sale
    in_large_sale   boolean,                    -- it may be in one
    locations       smallint[],                 -- the numbers of those where it has a level; NULL for just the default
    backorder_locations smallint[],             -- the numbers of those where it has an allowance
    CONSTRAINT item_sku_key UNIQUE (sku, shop),
    CONSTRAINT item_folded_key UNIQUE (folded_sku, shop)
) USING heap WITH (fillfactor = 90);
ALTER TABLE stock.item ALTER locations SET STORAGE MAIN;
COMMENT ON TABLE stock.item IS 'private: one row per SKU; its figures are in stock.bucket';

/*
 * A counter is a pool's figures or a sale's quota: the sums over its buckets.  A pool is an
 * item at a location, and its id is the item's plus 2^48 times the location's number.
 * A pool's allowance for backorders is a counter too, whose id is the pool's plus 2^62.
 * One bucket's reserved or allocated may be negative.  No figure is indexed, so
 * that updates stay heap-only, and a page has room for a count to update all its rows.
 * src/buckets/bucket.c explains slot and depth.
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
    stamp      bigint,                          -- renewed in all of an item's buckets when the item's row changes
    kept       bigint,                          -- safety stock; what is missing of it is part of shortfall
    watch      bigint,                          -- in all of a pool's buckets: its low_stock + 1
    awaited    boolean,                         -- in all of a pool's buckets: it has an allowance
    PRIMARY KEY (counter_id, slot)
) USING heap WITH (fillfactor = 45);
CREATE INDEX bucket_split_idx ON stock.bucket (counter_id) WHERE slot = 1;
COMMENT ON TABLE stock.bucket IS 'private: shares of an item''s figures or of a sale''s quota';

-- An order's own row has its payment that is in progress or has paid, unless that has a row here.
CREATE TABLE stock.payment (
    created_at  timestamptz NOT NULL,
    changed_at  timestamptz NOT NULL,
    resolved_at timestamptz,
    refund_due  boolean NOT NULL,
    order_key   text COLLATE "C" NOT NULL,
    shop        text COLLATE "C" NOT NULL,
    payment_ref text COLLATE "C" NOT NULL,
    state       text COLLATE "C" NOT NULL,
    begun       boolean,
    outdated    boolean,                        -- the order has grown since it was last begun
    PRIMARY KEY (order_key, shop, payment_ref)
) USING heap;
CREATE INDEX payment_refund_idx ON stock.payment (created_at) WHERE refund_due;
COMMENT ON TABLE stock.payment IS 'private: the other payment references that an order has seen';

CREATE TABLE stock.request (
    created_at      timestamptz NOT NULL,
    idempotency_key text COLLATE "C" NOT NULL,
    shop            text COLLATE "C" NOT NULL,
    order_key       text COLLATE "C",
    fingerprint     text NOT NULL,              -- the operation and the arguments that count
    inbound_key     text COLLATE "C",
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
    bars_until      timestamptz,                -- large sales only: how long it is exclusive; long ago if it is not
    CONSTRAINT sale_name_key UNIQUE (sale_key, shop)
) USING heap;
CREATE INDEX sale_barring_idx ON stock.sale (shop, bars_until) WHERE bars_until IS NOT NULL;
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
