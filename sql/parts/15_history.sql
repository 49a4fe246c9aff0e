/*
 * Orders and the ledger.  Placing a simple order writes one row, which is the order, its
 * first line, and the movement that reserved that line's units.  Each further line is a row
 * of order_line, and is its own movement in the same way.  sql/lines.sql joins the two.
 * Later the order's row is also the movement that allocated its first line, and as a rule the
 * first that shipped some of it.
 *
 * A line and a movement repeat their item's SKU and shop, since only then can a view return
 * the latest rows of a SKU in the order of an index.  A number that is mostly zero is NULL
 * instead, which takes no room.
 */
CREATE TABLE stock.order_record (
    -- Each update compares the columns that indexes use, and reaches the early ones soonest.
    created_at     timestamptz NOT NULL,
    changed_at     timestamptz NOT NULL,
    moved_at       timestamptz,                 -- of the first line
    to_ship        boolean NOT NULL,            -- it is paid or deferred, and holds units
    finished       boolean NOT NULL,            -- it is cancelled, or paid and all shipped or cancelled
    in_review      boolean NOT NULL,
    order_key      text COLLATE "C" NOT NULL,
    shop           text COLLATE "C" NOT NULL,
    sku            text COLLATE "C" NOT NULL,   -- of the first line
    buyer          text COLLATE "C",
    payment_ref    text COLLATE "C",
    expires_at     timestamptz,                 -- the deadline in force
    paying_since   timestamptz,
    paid_at        timestamptz,
    shipped_at     timestamptz,
    cancelled_at   timestamptz,
    allocation_id  bigint,                      -- with paid_at, the movement that allocated the first line
    shipment_id    bigint,                      -- with shipped_at, a movement that shipped some of it
    sale_id        bigint,
    address_hash   bigint,                      -- set while it counts for its address

    -- The rest of the first line, as in order_line
    pool_id        bigint NOT NULL,
    quantity       bigint NOT NULL,
    placed         bigint,
    shipped        bigint,
    cancelled      bigint,
    returned       bigint,
    sale_units     bigint,
    movement_id    bigint,

    allocated      bigint,                      -- the allocation's units
    shipment_units bigint,
    hold_until     timestamptz NOT NULL,        -- the deadline whenever it is pending
    payment_since  timestamptz,                 -- when payment_ref was first seen, unless that has a row in payment
    status         stock.order_status NOT NULL,
    more_lines     integer,                     -- how many rows it has in order_line
    has_payments   boolean NOT NULL,            -- it may have rows in payment
    payment_failed boolean NOT NULL,            -- fail_payment made the last transition
    approved       boolean,                     -- how its review ended
    actor          text COLLATE "C",            -- of the first line
    allocated_by   text COLLATE "C",            -- the allocation's actor
    shipped_by     text COLLATE "C",
    shipment_key   text COLLATE "C",            -- its idempotency_key
    cancel_reason  text COLLATE "C",
    address        text COLLATE "C",            -- while a review has yet to be made
    unsplit        boolean,
    locations      smallint[],                  -- the numbers of those on its list
    backordered    bigint,                      -- of the first line
    deferred_at    timestamptz
) USING heap;
COMMENT ON TABLE stock.order_record IS 'private: orders, each with its first line';

-- A line is an item at one location.  One that an amendment removes stays, with a quantity of zero.
CREATE TABLE stock.order_line (
    pool_id     bigint NOT NULL,
    quantity    bigint NOT NULL,
    placed      bigint,                         -- the quantity first ordered
    shipped     bigint,
    cancelled   bigint,
    returned    bigint,
    sale_units  bigint,                         -- the units that the order's sale counts
    movement_id bigint,                         -- with moved_at and actor, the movement that reserved all the placed units
    moved_at    timestamptz,
    number      integer NOT NULL,               -- from 2
    order_key   text COLLATE "C" NOT NULL,
    shop        text COLLATE "C" NOT NULL,
    sku         text COLLATE "C" NOT NULL,
    actor       text COLLATE "C",
    repeats     boolean,                        -- an earlier line has the same item
    backordered bigint                          -- of its quantity, the units that it waits for
) USING heap;
COMMENT ON TABLE stock.order_line IS 'private: the lines of an order after its first';

CREATE TABLE stock.movement (
    pool_id         bigint NOT NULL,
    at              timestamptz NOT NULL,
    id              bigint NOT NULL,
    available_delta bigint,
    reserved_delta  bigint,
    allocated_delta bigint,
    shortfall_delta bigint,
    sku             text COLLATE "C" NOT NULL,
    shop            text COLLATE "C" NOT NULL,
    kind            text COLLATE "C" NOT NULL,
    actor           text COLLATE "C",
    order_key       text COLLATE "C",
    idempotency_key text COLLATE "C",
    reason          text COLLATE "C",
    inbound_key     text COLLATE "C",
    occurred_at     timestamptz
) USING heap;
COMMENT ON TABLE stock.movement IS 'private: the ledger, apart from the movements that orders and lines stand for';
