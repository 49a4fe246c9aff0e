-- Every parameter of every function, with each bad value of its type: an error of class 22 that names it.
\ir lib/begin.psql
\ir lib/calls.psql

INSERT INTO example (function, arguments) VALUES
    ('expire_orders', '{"max_orders": 1}'), ('prune', '{"older_than": "1 day", "max_rows": 1}'),
    ('grant_access', '{"role": "pg_monitor", "level": "read"}'), ('revoke_access', '{"role": "pg_monitor"}');

CREATE VIEW target AS
SELECT p.*, e.arguments
FROM parameter AS p
JOIN ((SELECT DISTINCT ON (function) function, arguments FROM example ORDER BY function, step)
      UNION ALL VALUES ('drop_shop'::name, '{"shop": "default"}'::jsonb)) AS e USING (function);

CREATE FUNCTION with_value(t target, value text) RETURNS text LANGUAGE sql AS $$
    SELECT call_text(t.function, t.arguments || jsonb_build_object(t.name, value))
$$;

CREATE TABLE bad_value (function name, name name, value text, state text);
INSERT INTO bad_value
SELECT function, name, value, state
FROM target AS t,
LATERAL (
    SELECT NULL, '22004' WHERE NOT optional OR name = 'shop' OR name = 'quantity' AND function <> 'set_sale'
    UNION ALL SELECT '', '22023' WHERE type = 'text'::regtype AND name <> 'reason'
    UNION ALL SELECT repeat('x', 256), '22...' WHERE type = 'text'::regtype AND name <> 'reason'
    UNION ALL SELECT repeat(U&'\00E9', 128), '22...' WHERE type = 'text'::regtype AND name <> 'reason'
    UNION ALL SELECT repeat('x', 1025), '22001' WHERE name = 'reason'
    UNION ALL SELECT unnest('{-1, -2147483648}'::text[]), '22...'
        WHERE type IN ('int'::regtype, 'bigint') AND name NOT IN ('expected_version', 'token', 'priority')
    UNION ALL SELECT '0', '22...'
        WHERE type IN ('int'::regtype, 'bigint') AND name NOT IN ('expected_version', 'token', 'priority')
          AND function NOT IN ('create_item', 'set_available', 'set_on_hand', 'set_policy')
    UNION ALL SELECT unnest('{1000000000000001, 9223372036854775807}'::text[]), '22003'
        WHERE name IN ('quantity', 'per_buyer', 'safety_stock', 'low_stock', 'backorder_limit')
    UNION ALL SELECT unnest('{-1 microsecond, -1 day, 1 day -25 hours, -178000000 years}'::text[]), '22...'
        WHERE type = 'interval'::regtype
    UNION ALL SELECT unnest('{0, 1 day -24 hours}'::text[]), '22...' WHERE type = 'interval'::regtype AND name <> 'wait'
    UNION ALL SELECT unnest('{178000000 years, 2147483647 days}'::text[]), '22...' WHERE type = 'interval'::regtype
    UNION ALL SELECT unnest('{366 days 1 microsecond, 8785 hours, 2 years}'::text[]), '22...'
        WHERE name IN ('ttl', 'pay_within', 'wait', 'retry_for')
    UNION ALL SELECT unnest('{infinity, -infinity}'::text[]), '22...' WHERE type = 'timestamptz'::regtype
    UNION ALL SELECT unnest('{NaN, Infinity, -Infinity, -1}'::text[]), '22...' WHERE type IN ('float8'::regtype, 'numeric')
    UNION ALL SELECT unnest('{0, -0}'::text[]), '22...' WHERE type = 'float8'::regtype
    UNION ALL SELECT unnest(ARRAY['{NULL}', '{""}', format('{%s}', repeat('x', 256))]), '22...' WHERE type = 'text[]'::regtype
    UNION ALL SELECT unnest(ARRAY['1', '"text"', 'true', '{"colour": "red"}']), '22023' WHERE type = 'jsonb'::regtype
) AS bad (value, state);

SELECT set_eq($$SELECT function, name FROM bad_value$$,
              $$SELECT function, name FROM parameter
                WHERE NOT optional OR type NOT IN ('bool'::regtype, 'inet') AND name NOT IN ('expected_version', 'priority')$$,
              'every parameter that can be wrong has a bad value');

-- An error comes before any answer, whether the things named are unknown or the call would be a replay.
CREATE FUNCTION reject_all() RETURNS SETOF text LANGUAGE sql AS $$
    SELECT rejects(with_value(t, b.value), name, b.state) FROM target AS t JOIN bad_value AS b USING (function, name)
$$;
SELECT reject_all();
SELECT isnt(run_examples('default'), NULL, 'with their own arguments the calls work');
SELECT stock.settle() AS leaves_the_worker_nothing \gset
SELECT fingerprint() AS before \gset
SELECT reject_all();
SELECT is(fingerprint(), :'before', 'nothing has changed');

-- Nor does a malformed call use up a try.
SELECT rejects($$rate_limit('fresh', 0.001, 0)$$, 'burst');
SELECT answers($$rate_limit('fresh', 0.001, 1)$$, '{"allowed": true}');

-- NULL for an optional argument means its default.
SELECT is(error_of('SELECT * FROM stock.' || with_value(t, NULL)), 'no error', format('%s takes a NULL %s', function, name))
FROM target AS t
WHERE optional AND name NOT IN ('shop', 'quantity')
  AND NOT (name = 'idempotency_key' AND function IN ('ship', 'cancel_lines', 'return_lines', 'receive_inbound'));
CALL given($$create_item('N', 10)$$, $$place_order('n', 'N')$$, $$begin_payment('n')$$);
SELECT accepts($$decrement_cas('N', 1, NULL, NULL, NULL, NULL)$$, '{"attempts": 1}');
SELECT refuses($$cancel_order('n', NULL, NULL)$$, 'payment_in_progress');
SELECT answers($$set_on_hand_batch(cart('MISSING:1'), NULL, NULL)$$, '{"outcome": "unknown_sku"}');
SELECT refuses($$acquire_lease('job', '1 h', NULL)$$, 'held');
SELECT accepts($$archive_item('N', NULL)$$);
SELECT refuses($$decrement('N')$$, 'archived');

-- Arguments that are wrong only together, or only for what they say.
SELECT rejects(call, argument) FROM (VALUES
    ($$block()$$, 'buyer'), ($$block(reason => 'r')$$, 'network'), ($$unblock()$$, 'buyer'),
    ($$set_sale('new')$$, 'skus'), ($$set_sale('new', quantity => 1)$$, 'skus'), ($$set_sale('new', '{}')$$, 'skus'),
    ($$set_sale('new', '{" "}')$$, 'skus'), ($$set_sale('drop', '{}')$$, 'skus'),
    ($$set_sale('new', '{A}', starts_at => '2030-01-02', ends_at => '2030-01-01')$$, 'starts_at|ends_at'),
    ($$set_sale('new', '{A}', starts_at => '2030-01-01', ends_at => '2030-01-01')$$, 'starts_at|ends_at'),
    ($$set_sale('drop', unset => '{colour}')$$, 'unset'), ($$set_sale('drop', unset => '{skus}')$$, 'unset'),
    ($$set_sale('drop', quantity => 1, unset => '{quantity}')$$, 'quantity'),
    ($$subscribe('s', '{placed, exploded}')$$, 'kinds'),
    ($$grant_access('pg_monitor', 'owner')$$, 'level'), ($$grant_access('no such role', 'read')$$, 'role'),
    ($$grant_access('public', 'read')$$, 'role'), ($$revoke_access('no such role')$$, 'role')) AS cases (call, argument);

\ir lib/end.psql
