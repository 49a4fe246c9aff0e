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
