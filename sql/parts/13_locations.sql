-- The default location is number 0.  It has a row only once its shop has set a location.
CREATE TABLE stock.location_record (
    priority integer NOT NULL,
    number   smallint NOT NULL,
    sellable boolean NOT NULL,
    location text COLLATE "C" NOT NULL,
    shop     text COLLATE "C" NOT NULL,
    folded   text COLLATE "C" NOT NULL,         -- the name in ASCII lower case
    PRIMARY KEY (shop, number),
    CONSTRAINT location_folded_key UNIQUE (folded, shop)
) USING heap;
COMMENT ON TABLE stock.location_record IS 'private: the locations of shops';

CREATE TABLE stock.inbound_record (
    created_at    timestamptz NOT NULL,
    changed_at    timestamptz NOT NULL,
    due_at        timestamptz,
    open_lines    integer NOT NULL,             -- those with units outstanding
    closed        boolean NOT NULL,
    inbound_key   text COLLATE "C" NOT NULL,
    shop          text COLLATE "C" NOT NULL,
    from_location text COLLATE "C",
    location      text COLLATE "C",             -- as the call gave it
    PRIMARY KEY (inbound_key, shop)
) USING heap;
CREATE INDEX inbound_due_idx ON stock.inbound_record (due_at) WHERE open_lines > 0;
CREATE INDEX inbound_finished_idx ON stock.inbound_record (changed_at) WHERE open_lines = 0;
COMMENT ON TABLE stock.inbound_record IS 'private: deliveries and transfers';

CREATE TABLE stock.inbound_line (
    pool_id     bigint NOT NULL,                -- the destination
    quantity    bigint NOT NULL,
    received    bigint NOT NULL,
    outstanding bigint NOT NULL,
    inbound_key text COLLATE "C" NOT NULL,
    shop        text COLLATE "C" NOT NULL,
    sku         text COLLATE "C" NOT NULL,
    PRIMARY KEY (inbound_key, shop, sku)
) USING heap;
CREATE INDEX inbound_sku_idx ON stock.inbound_line (sku);
ALTER TABLE stock.inbound_line ALTER sku SET (n_distinct = -0.1);
CREATE INDEX inbound_open_idx ON stock.inbound_line (pool_id) WHERE outstanding > 0;
COMMENT ON TABLE stock.inbound_line IS 'private: the items of deliveries and transfers';
