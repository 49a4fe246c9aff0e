-- The rows of health() that one session can cause and cure.
\ir lib/begin.psql

CREATE FUNCTION is_well(check_name text) RETURNS text LANGUAGE sql AS $$
    SELECT is((SELECT ok FROM stock.health() WHERE name = check_name), true, check_name || ' is ok')
$$;
CREATE FUNCTION complains(check_name text, about text, advice text) RETURNS text LANGUAGE sql AS $$
    SELECT alike((SELECT concat_ws(' | ', ok::text, detail, hint) FROM stock.health() WHERE name = check_name),
                 format('false | %%%s%% | %%%s%%', about, advice), format('%s names %s and advises %s', check_name, about, advice))
$$;

SELECT shows('SELECT name FROM stock.health()', 'preloaded', 'worker', 'expiry_enabled', 'expiry_lag', 'expiry_failures',
             'stuck_payments', 'refunds_due', 'shortfalls', 'event_backlog', 'long_transactions', 'fsync', 'synchronous_commit',
             'overdue_inbound', 'overdrawn_allowance', 'settling');
SELECT is_well(name)
FROM unnest('{preloaded, expiry_lag, expiry_failures, stuck_payments, refunds_due, shortfalls, event_backlog,
              long_transactions, synchronous_commit, overdue_inbound, overdrawn_allowance, settling}'::text[]) AS name;
SELECT complains('expiry_enabled', 'stock.expiry', 'stock.expiry');
SELECT is(ok, current_setting('fsync')::bool, 'fsync follows the setting') FROM stock.health() WHERE name = 'fsync';
SET synchronous_commit = off;
SELECT complains('synchronous_commit', 'off', 'synchronous_commit = on');
SET synchronous_commit = local;
SELECT is_well('synchronous_commit');

CALL given($$create_item('TEE', 5, 'far')$$, $$place_order('tardy', 'TEE', shop => 'far')$$,
           $$place_order('silent', 'TEE', shop => 'far')$$, $$begin_payment('silent', 'p', shop => 'far')$$);

CALL age_order('tardy', '16 min');
SELECT complains('expiry_lag', 'tardy', 'worker');
SELECT is(stock.expire_orders(), 1::bigint, 'it is expired');
SELECT is_well('expiry_lag');

SELECT records($$confirm_payment('tardy', 'p', 'far')$$, 'late_payment');
SELECT complains('refunds_due', 'tardy', 'resolve_payment');
CALL given($$resolve_payment('tardy', 'p', 'far')$$);
SELECT is_well('refunds_due');

CALL age_order('silent', '61 min');
SELECT complains('stuck_payments', 'silent', 'fail_payment');
SELECT is_well('expiry_lag');
CALL given($$confirm_payment('silent', 'p', 'far')$$);
SELECT is_well('stuck_payments');

CALL given($$set_on_hand('TEE', 0, shop => 'far')$$);
SELECT complains('shortfalls', 'TEE', 'recount');
CALL given($$increment('TEE', 20000, shop => 'far')$$);
SELECT is_well('shortfalls');

CALL given($$set_location('north', shop => 'far')$$, $$create_item('MUG', 2, 'far', 'north')$$,
           $$place_order('mug', 'MUG', shop => 'far')$$, $$set_on_hand('MUG', 0, shop => 'far')$$);
SELECT complains('shortfalls', 'MUG', 'recount');
CALL given($$increment('MUG', 5, shop => 'far', location => 'default')$$);
SELECT complains('shortfalls', 'MUG', 'recount');
CALL given($$move_order('mug', 'default', shop => 'far')$$);
SELECT is_well('shortfalls');

-- An inbound is overdue until it gets a later date, arrives whole, or is closed.
CALL given($$expect_inbound('undated', cart('MUG:1'), 'north', shop => 'far')$$,
           $$expect_inbound('slow', cart('MUG:2'), 'north', now() - interval '1 s', 'far')$$);
SELECT complains('overdue_inbound', 'slow', 'close_inbound');
CALL given($$expect_inbound('slow', cart('MUG:2'), 'north', now() + '1 day', 'far')$$);
SELECT is_well('overdue_inbound');
CALL given($$send_transfer('lorry', cart('MUG:2'), 'default', 'north', '2020-01-01', shop => 'far')$$,
           $$receive_inbound('lorry', cart('MUG:1'), 'half', shop => 'far')$$);
SELECT complains('overdue_inbound', 'lorry', 'receive_inbound');
CALL given($$receive_inbound('lorry', shop => 'far')$$, $$expect_inbound('never', cart('MUG:1'), 'north', '2020-01-01', 'far')$$,
           $$close_inbound('never', shop => 'far')$$);
SELECT is_well('overdue_inbound');

-- An allowance is overdrawn until it grows, or its backorders are given up or have their units.
BEGIN;
CALL given($$create_item('PRE', 0, 'far')$$, $$set_policy('PRE', safety_stock => 1, sell_incoming => true, shop => 'far')$$,
           $$expect_inbound('pre', cart('PRE:5'), shop => 'far')$$, $$place_order('pre', 'PRE', 4, shop => 'far')$$);
SELECT is_well(name) FROM unnest('{overdrawn_allowance, shortfalls}'::text[]) AS name;
CALL given($$close_inbound('pre', shop => 'far')$$);
SELECT complains('overdrawn_allowance', 'PRE', '');
CALL given($$set_policy('PRE', backorder_limit => 4, shop => 'far')$$);
SELECT is_well('overdrawn_allowance');
CALL given($$set_policy('PRE', backorder_limit => 2, shop => 'far')$$, $$amend_order('pre', cart('PRE:3'), shop => 'far')$$);
SELECT complains('overdrawn_allowance', 'PRE', '');
CALL given($$increment('PRE', 2, shop => 'far')$$);
SELECT is_well('overdrawn_allowance');

SELECT is_well('settling');
UPDATE stock.unsettled SET at = at - interval '11 s';
SELECT complains('settling', 'PRE', 'settle');
SELECT is(stock.settle(), 1::bigint, 'the order is filled');
SELECT is_well('settling');
COMMIT;

CALL given($$subscribe('mailer', shop => 'far')$$);
SELECT shows($$SELECT count(*) FROM generate_series(1, 10000) AS n, stock.place_order(n::text, 'TEE', shop => 'far') WHERE ok$$,
             '10000');
SELECT complains('event_backlog', 'mailer', 'take_events');
SELECT shows($$SELECT count(*) FROM stock.take_events('mailer', 9999, 'far')$$, '9999');
SELECT is_well('event_backlog');
UPDATE stock.event SET at = at - interval '61 min';
SELECT complains('event_backlog', 'mailer', 'unsubscribe');

\ir lib/end.psql
