CREATE TABLE stock.policy (
    pool_id         bigint PRIMARY KEY,
    safety_stock    bigint,
    low_stock       bigint,
    backorder_limit bigint,
    reported        smallint NOT NULL,          -- what subscribers last heard: 0 out, 1 low, 2 ok
    sell_incoming   boolean,
    shop            text COLLATE "C" NOT NULL
) USING heap;
COMMENT ON TABLE stock.policy IS 'private: the rules of an item at a location';

CREATE TABLE stock.backorder (
    pool_id   bigint NOT NULL,
    since     timestamptz NOT NULL,
    id        bigint NOT NULL,
    quantity  bigint NOT NULL CHECK (quantity > 0),
    order_key text COLLATE "C" NOT NULL,
    shop      text COLLATE "C" NOT NULL,
    sku       text COLLATE "C" NOT NULL,
    PRIMARY KEY (pool_id, since, id)
) USING heap;
CREATE INDEX backorder_order_idx ON stock.backorder (order_key, shop, id);
COMMENT ON TABLE stock.backorder IS 'private: the queues of backordered units';

CREATE TABLE stock.unsettled (
    id      bigint PRIMARY KEY,
    at      timestamptz NOT NULL,
    pool_id bigint NOT NULL
) USING heap;
COMMENT ON TABLE stock.unsettled IS 'private: changes that may fill a backorder or call for an alert';
