-- Leases and their fencing tokens.
\ir lib/begin.psql

CREATE FUNCTION token_of(lease text) RETURNS bigint LANGUAGE sql AS $$ SELECT token FROM stock.leases WHERE name = lease $$;

SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint AS microseconds \gset
SELECT sets_deadline($$acquire_lease('job', '1 h')$$, '1 h');
SELECT token_of('job') AS first \gset
SELECT cmp_ok(:first, '>=', :microseconds, 'a token is at least the clock');
SELECT refuses($$acquire_lease('job', '1 h')$$, 'held',
               (SELECT jsonb_build_object('token', NULL, 'expires_at', expires_at) FROM stock.leases));
SELECT clock_timestamp() AS started \gset
SELECT refuses($$acquire_lease('job', '1 h', '30 ms')$$, 'held');
SELECT cmp_ok(clock_timestamp() - :'started', '>=', '30 ms', 'the wait is waited out');

-- Only the holder's token renews or releases.
SELECT refuses(format(template, lease, token), 'not_holder')
FROM unnest(ARRAY[$$renew_lease(%L, %s, '1 h')$$, 'release_lease(%L, %s)']) AS template,
     (VALUES ('job', :first + 1), ('job', :first - 1), ('job', 1), ('other', :first)) AS wrong (lease, token);
SELECT sets_deadline(format($$renew_lease('job', %s, '2 h')$$, :first), '2 h');
SELECT accepts(format($$renew_lease('job', %s, '3 h')$$, :first), jsonb_build_object('token', :first));
SELECT accepts(format($$release_lease('job', %s)$$, :first));
SELECT is_empty('SELECT * FROM stock.leases', 'a released lease is not shown');
SELECT refuses(format($$release_lease('job', %s)$$, :first), 'not_holder');
SELECT refuses(format($$renew_lease('job', %s, '1 h')$$, :first), 'not_holder');

-- A's lease expires, B acquires it, and A comes back.
BEGIN;
SELECT token AS a, expires_at AS a_expires FROM stock.acquire_lease('job', '1 ms') \gset
CALL wait_past(:'a_expires');
SELECT is_empty('SELECT * FROM stock.leases', 'an expired lease is not shown');
SELECT refuses(format($$renew_lease('job', %s, '1 h')$$, :a), 'not_holder');
SELECT refuses(format($$release_lease('job', %s)$$, :a), 'not_holder');
COMMIT;
SELECT token AS b FROM stock.acquire_lease('job', '1 h') \gset
SELECT refuses(format($$release_lease('job', %s)$$, :a), 'not_holder');
SELECT refuses(format($$renew_lease('job', %s, '1 h')$$, :a), 'not_holder');
SELECT is(token_of('job'), :b, 'B keeps it');
SELECT ok(:first < :a AND :a < :b, 'tokens rise');

-- A waiter gets the lease when it runs out, with a deadline counted from then.
SELECT expires_at AS short_expires FROM stock.acquire_lease('short', '30 ms') \gset
SELECT shows(format($$SELECT outcome, expires_at >= %L::timestamptz + '1 h' FROM stock.acquire_lease('short', '1 h', '1 h')$$,
                    :'short_expires'), 'ok true');

-- Tokens rise within one microsecond, and when the clock is behind the last one.
SELECT shows($$SELECT count(DISTINCT l.token), bool_and(r.ok)
               FROM generate_series(1, 500) AS n, stock.acquire_lease('busy', n * interval '1 min') AS l,
                    stock.release_lease('busy', l.token) AS r$$, '500 true');
UPDATE stock.lease_record SET token = token + 1e12 WHERE name = 'busy' RETURNING token AS ahead \gset
SELECT accepts($$acquire_lease('busy', '1 h')$$, jsonb_build_object('token', :ahead + 1));

-- A release is part of its transaction.
BEGIN;
SELECT ok AS released FROM stock.release_lease('job', :b) \gset
ROLLBACK;
SELECT ok(:'released' AND token_of('job') = :b, 'a release that is rolled back leaves the lease held');

\ir lib/end.psql
