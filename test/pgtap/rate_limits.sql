-- rate_limit, and the rates of a sale.  A rate of 0.001 earns no new try while this file runs.
\ir lib/begin.psql

CREATE FUNCTION allowed_of(tries int, key text, rate float8, burst int DEFAULT NULL) RETURNS int LANGUAGE sql AS $$
    SELECT count(*) FILTER (WHERE (r).allowed)
    FROM (SELECT stock.rate_limit(key, rate, burst) AS r FROM generate_series(1, tries)) AS t
$$;

SELECT answers($$rate_limit('one', 0.001)$$, '{"allowed": true, "retry_after": "00:00:00", "writes": false}');
SELECT shows($$SELECT allowed, retry_after BETWEEN '500 s' AND '1000 s' FROM stock.rate_limit('one', 0.001)$$, 'false true');
SELECT is(allowed_of(50, 'one', 0.001), 0, 'it stays refused');
SELECT shows($$SELECT retry_after <= '1000 s' FROM stock.rate_limit('one', 0.001)$$, 'true');     -- refusals cost nothing
SELECT is(allowed_of(9, 'One', 0.001, 5), 5, 'another key has its own burst');

-- The burst defaults to the rate, rounded up.  What is earned meanwhile is allowed for.
CREATE FUNCTION has_burst(rate float8, burst int, given_burst int DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
    allowed int := allowed_of(burst + 10, 'rate ' || rate, rate, given_burst);
BEGIN
    RETURN ok(allowed BETWEEN burst AND burst + rate * extract(epoch FROM clock_timestamp() - started),
              format('rate %s has a burst of %s', rate, burst));
END $$;
SELECT has_burst(rate, burst) FROM (VALUES (0.5, 1), (1, 1), (1.01, 2), (3, 3), (6.5, 7), (30, 30)) AS cases (rate, burst);

-- Waiting for retry_after is enough, and waiting longer does not grow the burst.
DO $$
DECLARE
    verdict record;
BEGIN
    FOR n IN 1..10000 LOOP
        SELECT * INTO verdict FROM stock.rate_limit('quick', 30, 1);
        EXIT WHEN NOT verdict.allowed;
    END LOOP;
    ASSERT NOT verdict.allowed;
    CALL wait_past(clock_timestamp() + verdict.retry_after);
END $$;
SELECT answers($$rate_limit('quick', 30, 1)$$, '{"allowed": true}');
SELECT has_burst(100, 2, 2);
CALL wait_past(clock_timestamp() + '100 ms');
SELECT has_burst(100, 2, 2);

-- Extreme rates do not overflow.
SELECT is(allowed_of(3, 'tiny', 1e-300), 1, 'a tiny rate');
SELECT shows($$SELECT retry_after > '1 day' FROM stock.rate_limit('tiny', 1e-300)$$, 'true');
SELECT is(allowed_of(100, 'huge', 1e300), 100, 'a huge rate');
SELECT is(allowed_of(100, 'deep', 0.001, 2147483647), 100, 'a huge burst');

BEGIN;
SELECT allowed AS first_try FROM stock.rate_limit('undone', 0.001) \gset
ROLLBACK;
SELECT ok(:'first_try' AND allowed_of(1, 'undone', 0.001) = 0, 'ROLLBACK does not give a try back');

-- In a sale.
CALL given($$create_item('A', 100)$$, $$set_sale('buyers', '{A}', buyer_rate => 0.001)$$,
           $$set_sale('addresses', '{A}', ip_rate => 0.001)$$,
           $$set_sale('both', '{A}', buyer_rate => 0.001, ip_rate => 0.001)$$);
CREATE FUNCTION try(sale text, buyer text, ip text, lines text DEFAULT 'A:1') RETURNS text LANGUAGE sql AS $$
    SELECT format('place_cart(%L, cart(%L), %L, NULL, %L, %L)', gen_random_uuid(), lines, buyer, sale, jsonb_build_object('ip', ip))
$$;

SELECT accepts(try('buyers', 'ann', '192.0.2.1'));
SELECT refuses(try('buyers', 'ann', '192.0.2.2'), 'rate_limited');
SELECT ok((answer(try('buyers', 'ann', NULL)) #> '{detail, retry_after}')::float8 BETWEEN 500 AND 1000, 'retry_after is in seconds');
SELECT accepts(try('buyers', 'bob', '192.0.2.1'));
SELECT is(allowed_of(1, 'ann', 0.001), 1, 'rate_limit has keys of its own');

SELECT accepts(try('addresses', 'ann', '192.0.2.1'));
SELECT refuses(try('addresses', 'bob', '192.0.2.1'), 'rate_limited');
SELECT refuses(try('addresses', 'bob', '::ffff:192.0.2.1'), 'rate_limited');
SELECT refuses(try('addresses', 'bob', '192.0.2.1/24'), 'rate_limited');
SELECT accepts(try('addresses', 'ann', '2001:db8::1'));
SELECT refuses(try('addresses', 'ann', '2001:DB8:0::0001'), 'rate_limited');

-- A try refused further down counts.  One refused further up does not, and neither does a replay.
SELECT refuses(try('buyers', 'cy', NULL, 'A:999'), 'insufficient');
SELECT refuses(try('buyers', 'cy', NULL), 'rate_limited');
SELECT refuses(try('buyers', 'dee', NULL, 'A:1 UNKNOWN:1'), 'unknown_sku');
SELECT accepts(try('buyers', 'dee', NULL));
CALL given($$set_sale('replays', '{A}')$$, $$place_order('again', 'A', 1, 'ann', sale_key => 'replays')$$,
           $$set_sale('replays', buyer_rate => 0.001)$$);
SELECT replays($$place_order('again', 'A', 1, 'ann', sale_key => 'replays')$$);
SELECT accepts(try('replays', 'ann', NULL));

-- A try that one rate refuses is not charged to the other.
SELECT accepts(try('both', 'ann', '192.0.2.1'));
SELECT refuses(try('both', 'ann', '192.0.2.2'), 'rate_limited');
SELECT refuses(try('both', 'bob', '192.0.2.1'), 'rate_limited');
SELECT accepts(try('both', 'bob', '192.0.2.2'));
SELECT accepts(try('both', '192.0.2.1', '192.0.2.3'));

\ir lib/end.psql
