-- Every call on an order in every state: its answer, the order's status afterwards, and where the units are.
\ir lib/begin.psql

-- Each state is reached from a fresh order for 2 of an item's 10 units.
CREATE TABLE state (name text PRIMARY KEY, steps text[]);
INSERT INTO state VALUES
    ('pending',        '{}'),
    ('overdue',        ARRAY['overdue']),
    ('paying',         ARRAY[$$begin_payment(%L, 'p1')$$]),
    ('paying overdue', ARRAY[$$begin_payment(%L, 'p1')$$, 'overdue']),
    ('timed out',      ARRAY[$$begin_payment(%L, 'p1', '1 h')$$, 'overdue']),
    ('failed',         ARRAY[$$begin_payment(%L, 'p1')$$, $$fail_payment(%L, 'p1')$$]),
    ('deferred',       ARRAY[$$begin_payment(%L, 'p1')$$, 'defer_payment(%L)', 'overdue']),
    ('delivered',      ARRAY[$$begin_payment(%L, 'p1')$$, 'defer_payment(%L)', 'ship(%L)']),
    ('revived',        ARRAY['overdue', 'expire', $$confirm_payment(%L, 'p1', revive => true)$$]),
    ('paid',           ARRAY[$$confirm_payment(%L, 'p1')$$]),
    ('shipped',        ARRAY[$$confirm_payment(%L, 'p1')$$, 'ship(%L)']),
    ('cancelled',      ARRAY['cancel_order(%L)']),
    ('forced',         ARRAY[$$begin_payment(%L, 'p1')$$, 'cancel_order(%L, force => true)']),
    ('expired',        ARRAY['overdue', 'expire']);

CREATE TABLE action (name text PRIMARY KEY, template text);
INSERT INTO action VALUES
    ('place',        'place_order(%1$L, %1$L, 2)'),
    ('begin p1',     $$begin_payment(%L, 'p1')$$),
    ('begin p2',     $$begin_payment(%L, 'p2')$$),
    ('begin',        'begin_payment(%L)'),
    ('retry p1',     $$begin_payment(%L, 'p1', retry => true)$$),
    ('defer',        'defer_payment(%L)'),
    ('revive p1',    $$confirm_payment(%L, 'p1', revive => true)$$),
    ('amend paid',   $$amend_order(%1$L, cart(%1$L || ':3'), paid => true)$$),
    ('fail p1',      $$fail_payment(%L, 'p1')$$),
    ('fail p2',      $$fail_payment(%L, 'p2')$$),
    ('fail',         'fail_payment(%L)'),
    ('confirm p1',   $$confirm_payment(%L, 'p1')$$),
    ('confirm p2',   $$confirm_payment(%L, 'p2')$$),
    ('cancel',       'cancel_order(%L)'),
    ('force',        'cancel_order(%L, force => true)'),
    ('extend',       $$extend_order(%L, '1 day')$$),
    ('amend',        $$amend_order(%1$L, cart(%1$L || ':3'))$$),
    ('ship',         'ship(%L)'),
    ('cancel_lines', 'cancel_lines(%L)'),
    ('return',       'return_lines(%L, true)'),
    ('resolve',      $$resolve_payment(%L, 'p1')$$),
    ('approve',      'review_order(%L, true)'),
    ('reject',       'review_order(%L, false)');

-- "answer" is an outcome word, "replay", or a word with "!" for a refusal that records something.
-- "units" is available/reserved/allocated afterwards.
CREATE TABLE expected (states text[], actions text[], answer text, status text, units text);
INSERT INTO expected VALUES
    ('{pending, overdue, failed}', '{place}',                    'replay',              'pending',   '8/2/0'),
    ('{pending, overdue, failed}', '{confirm p1, confirm p2}',   'ok',                  'paid',      '8/0/2'),
    ('{pending, overdue, failed}', '{cancel, force}',            'ok',                  'cancelled', '10/0/0'),
    ('{pending, overdue, failed}', '{ship, cancel_lines, return}', 'not_paid',          'pending',   '8/2/0'),
    ('{pending, failed}',          '{begin p2, begin}',          'ok',                  'paying',    '8/2/0'),
    ('{pending, failed}',          '{fail p2, extend}',          'ok',                  'pending',   '8/2/0'),
    ('{pending, failed}',          '{amend}',                    'ok',                  'pending',   '7/3/0'),
    ('{pending}',                  '{begin p1}',                 'ok',                  'paying',    '8/2/0'),
    ('{pending}',                  '{fail p1, fail}',            'ok',                  'pending',   '8/2/0'),
    ('{failed}',                   '{begin p1}',                 'stale_payment',       'pending',   '8/2/0'),
    ('{failed}',                   '{fail p1, fail}',            'replay',              'pending',   '8/2/0'),
    ('{overdue}', '{begin p1, begin p2, begin, extend, amend}',  'expired!',            'cancelled', '10/0/0'),
    ('{overdue}',                  '{fail p1, fail p2, fail}',   'ok',                  'cancelled', '10/0/0'),

    ('{paying, paying overdue, timed out}', '{place, begin p1, begin}', 'replay',       'paying',    '8/2/0'),
    ('{paying, paying overdue, timed out}', '{fail p2}',         'stale_payment!',      'paying',    '8/2/0'),
    ('{paying, paying overdue, timed out}', '{confirm p1, confirm p2}', 'ok',           'paid',      '8/0/2'),
    ('{paying, paying overdue, timed out}', '{cancel, extend, amend}', 'payment_in_progress', 'paying', '8/2/0'),
    ('{paying, paying overdue, timed out}', '{force}',           'ok',                  'cancelled', '10/0/0'),
    ('{paying, paying overdue, timed out}', '{ship, cancel_lines, return}', 'not_paid', 'paying',    '8/2/0'),
    ('{paying, paying overdue}',   '{begin p2}',                 'ok',                  'paying',    '8/2/0'),
    ('{timed out}',                '{begin p2}',                 'expired!',            'cancelled', '10/0/0'),
    ('{paying}',                   '{fail p1, fail}',            'ok',                  'pending',   '8/2/0'),
    ('{paying overdue, timed out}', '{fail p1, fail}',           'ok',                  'cancelled', '10/0/0'),

    ('{paid, shipped}',            '{place, confirm p1}',        'replay',              'paid',      NULL),
    ('{paid, shipped}', '{begin p1, begin p2, begin, fail p1, fail p2, fail, cancel, force, extend, amend}',
                                                                 'already_paid',        'paid',      NULL),
    ('{paid, shipped}',            '{confirm p2}',               'duplicate_payment!',  'paid',      NULL),
    ('{paid}',                     '{ship}',                     'ok',                  'paid',      '8/0/0'),
    ('{paid}',                     '{cancel_lines}',             'ok',                  'paid',      '10/0/0'),
    ('{paid}',                     '{return}',                   'exceeds_order',       'paid',      '8/0/2'),
    ('{shipped}',                  '{ship}',                     'replay',              'paid',      '8/0/0'),
    ('{shipped}',                  '{cancel_lines}',             'exceeds_order',       'paid',      '8/0/0'),
    ('{shipped}',                  '{return}',                   'ok',                  'paid',      '10/0/0'),

    ('{cancelled, forced, expired}', '{place, begin p1, begin p2, begin, fail p1, fail p2, fail, extend, amend}',
                                                                 'already_cancelled',   'cancelled', '10/0/0'),
    ('{cancelled, forced, expired}', '{confirm p1, confirm p2}', 'late_payment!',       'cancelled', '10/0/0'),
    ('{cancelled, forced, expired}', '{cancel, force}',          'replay',              'cancelled', '10/0/0'),
    ('{cancelled, forced, expired}', '{ship, cancel_lines, return}', 'not_paid',        'cancelled', '10/0/0'),

    ('{pending, failed}',          '{retry p1}',                 'ok',                  'paying',    '8/2/0'),
    ('{pending, failed}',          '{amend paid}',               'ok',                  'pending',   '7/3/0'),
    ('{pending, failed, paying, paying overdue}', '{defer}',     'ok',                  'paying',    '8/0/2'),
    ('{pending, overdue, failed, paying, paying overdue, timed out, expired}', '{revive p1}', 'ok', 'paid', '8/0/2'),
    ('{overdue}',                  '{retry p1, amend paid}',     'expired!',            'cancelled', '10/0/0'),
    ('{overdue, timed out}',       '{defer}',                    'expired!',            'cancelled', '10/0/0'),
    ('{paying, paying overdue, timed out}', '{retry p1}',        'replay',              'paying',    '8/2/0'),
    ('{paying, paying overdue, timed out}', '{amend paid}',      'payment_in_progress', 'paying',    '8/2/0'),
    ('{paid, shipped}',            '{retry p1, defer}',          'already_paid',        'paid',      NULL),
    ('{paid, shipped}',            '{revive p1}',                'replay',              'paid',      NULL),
    ('{paid}',                     '{amend paid}',               'ok',                  'paid',      '7/0/3'),
    ('{shipped}',                  '{amend paid}',               'ok',                  'paid',      '7/0/1'),
    ('{cancelled, forced, expired}', '{retry p1, defer, amend paid}', 'already_cancelled', 'cancelled', '10/0/0'),
    ('{cancelled, forced}',        '{revive p1}',                'late_payment!',       'cancelled', '10/0/0'),

    ('{deferred, delivered}',      '{place, defer, begin p1, retry p1, begin}', 'replay', 'paying',  NULL),
    ('{deferred, delivered}',      '{begin p2, fail p1, fail}',  'ok',                  'paying',    NULL),
    ('{deferred, delivered}',      '{fail p2}',                  'stale_payment!',      'paying',    NULL),
    ('{deferred, delivered}',      '{confirm p1, confirm p2, revive p1}', 'ok',         'paid',      NULL),
    ('{deferred, delivered}',      '{cancel, extend, amend}',    'payment_in_progress', 'paying',    NULL),
    ('{deferred}',                 '{force}',                    'ok',                  'cancelled', '10/0/0'),
    ('{deferred}',                 '{amend paid}',               'ok',                  'paying',    '7/0/3'),
    ('{deferred}',                 '{ship}',                     'ok',                  'paying',    '8/0/0'),
    ('{deferred}',                 '{cancel_lines}',             'ok',                  'paying',    '10/0/0'),
    ('{deferred}',                 '{return}',                   'exceeds_order',       'paying',    '8/0/2'),
    ('{delivered}',                '{force, ship}',              'replay',              'paying',    '8/0/0'),
    ('{delivered}',                '{amend paid}',               'ok',                  'paying',    '7/0/1'),
    ('{delivered}',                '{cancel_lines}',             'exceeds_order',       'paying',    '8/0/0'),
    ('{delivered}',                '{return}',                   'ok',                  'paying',    '10/0/0');

-- A revived order is like one that was paid in time.
UPDATE expected SET states = states || '{revived}' WHERE 'paid' = ANY (states);

-- A NULL status or units means "as before".
INSERT INTO expected SELECT array_agg(name), '{resolve}', 'nothing_due' FROM state;
INSERT INTO expected SELECT array_agg(name), '{approve, reject}', 'not_in_review' FROM state;

CREATE VIEW cell AS
SELECT state, action, answer, status, units FROM expected, unnest(states) AS state, unnest(actions) AS action;

SELECT bag_eq('SELECT state, action FROM cell', 'SELECT state.name AS state, action.name FROM state, action',
              'the table has every state with every action, once');

CREATE FUNCTION standing(key text, OUT status text, OUT units text) LANGUAGE sql AS $$
    SELECT o.status::text, concat_ws('/', l.available, l.reserved, l.allocated)
    FROM stock.orders AS o JOIN stock.levels AS l USING (shop)
    WHERE shop = 'default' AND o.order_key = key AND l.sku = key
$$;

CREATE FUNCTION check_cell(c cell) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    key text := replace(c.state || '/' || c.action, ' ', '_');
    call text := format((SELECT template FROM action WHERE name = c.action), key);
    step text;
    want record;
    status jsonb;
BEGIN
    CALL given(format('create_item(%L, 10)', key), format('place_order(%1$L, %1$L, 2)', key));
    FOREACH step IN ARRAY (SELECT steps FROM state WHERE name = c.state) LOOP
        CASE step
            WHEN 'overdue' THEN CALL make_overdue(key);
            WHEN 'expire' THEN PERFORM stock.expire_orders();
            ELSE CALL given(format(step, key));
        END CASE;
    END LOOP;

    SELECT coalesce(c.status, s.status) AS status, coalesce(c.units, s.units) AS units INTO want FROM standing(key) AS s;
    status := jsonb_build_object('order_key', key, 'status', want.status);
    RETURN NEXT CASE
        WHEN c.answer = 'ok' THEN accepts(call, status)
        WHEN c.answer = 'replay' THEN replays(call, status)
        WHEN c.answer LIKE '%!' THEN records(call, rtrim(c.answer, '!'), status)
        ELSE refuses(call, c.answer, status)
    END;
    RETURN NEXT is(standing(key)::text, want::text, format('%s leaves %s', key, want));
END $$;

SELECT check_cell(cell) FROM cell;

SELECT refuses(format(template, 'nobody'), 'unknown_order', '{"order_key": "nobody", "status": null, "expires_at": null}')
FROM action WHERE name <> 'place';

\ir lib/end.psql
