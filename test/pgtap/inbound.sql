-- Purchase orders and transfers.
\ir lib/begin.psql
\ir lib/locations.psql

CALL given($$set_location('a')$$, $$set_location('b')$$, $$set_location('cage', sellable => false)$$);
CALL given_stock('X@a:20 Y@a:5 P@b:1 Q@default:0');

CREATE FUNCTION inbound_is(key text, VARIADIC want text[]) RETURNS text LANGUAGE sql AS $$
    SELECT shows(format('SELECT sku, from_location, location, quantity, received, outstanding, closed
                         FROM stock.inbound WHERE inbound_key = %L ORDER BY 1', key), VARIADIC want)
$$;

-- On the road, units are on hand nowhere.  Seven arrive well, and three go to the cage.
SELECT accepts($$send_transfer('t', cart('X:4 X:6'), 'a', 'b')$$, '{"available": null, "version": null}');
SELECT stands('X', 'a available 10', 'b incoming 10');
SELECT shows($$SELECT on_hand, incoming FROM stock.levels WHERE sku = 'X'$$, '10 10');
SELECT refuses($$place_order('o', 'X', locations => '{b}')$$, 'insufficient');
SELECT rejects($$receive_inbound('t', cart('X:7'))$$, 'idempotency_key', '22004');
SELECT accepts($$receive_inbound('t', cart('X:7'), 'r1')$$);
SELECT inbound_is('t', 'X a b 10 7 3 false');
SELECT refuses(format($$receive_inbound('t', cart(%L), 'k')$$, lines), 'exceeds_inbound', jsonb_build_object('detail.sku', sku))
FROM (VALUES ('X:4', 'X'), ('X:2 X:2', 'X'), ('X:1 Y:1', 'Y')) AS cases (lines, sku);
SELECT accepts($$receive_inbound('t', cart('X:3'), 'r2', 'cage')$$);
SELECT stands('X', 'a available 10', 'b available 7', 'cage withheld 3');
SELECT refuses($$receive_inbound('t', cart('X:1'), 'r3')$$, 'exceeds_inbound');
SELECT replays($$receive_inbound('t')$$);
SELECT inbound_is('t', 'X a b 10 10 0 false');
SELECT shows($$SELECT kind, location, idempotency_key, available_delta, on_hand_delta FROM stock.movements
               WHERE inbound_key = 't' ORDER BY id$$, 'transfer a NULL -10 -10', 'receive b r1 7 7', 'receive cage r2 3 3');

-- A transfer leaves whole or not at all.  It takes withheld units and those of archived items, but not an order's.
CALL given($$place_order('held', 'Y', 2)$$, $$archive_item('X')$$);
SELECT refuses($$send_transfer('u', cart('X:1 Y:4'), 'a', 'b')$$, 'insufficient', short('Y 4/3'));
SELECT refuses($$send_transfer('u', cart('X:4 Y:1'), 'cage', 'b')$$, 'insufficient', short('X 4/3 Y 1/0'));
SELECT accepts($$send_transfer('u', cart('X:3'), 'cage', 'default')$$);
SELECT accepts($$receive_inbound('u')$$);
SELECT stands('X', 'a available 10', 'b available 7', 'cage', 'default available 3');
CALL given($$archive_item('X', false)$$);
SELECT rejects($$send_transfer('v', cart('X:1'), 'a', ' a ')$$, 'from_location|to_location', '22023');

-- A purchase order with no location goes to each item's only one.
SELECT accepts($$expect_inbound('po', cart('P:10 Q:4'), due_at => '2999-01-01')$$, '{"available": null, "version": null}');
SELECT inbound_is('po', 'P NULL b 10 0 10 false', 'Q NULL default 4 0 4 false');
SELECT accepts($$expect_inbound('po2', cart('P:5'), 'a')$$);
SELECT accepts($$expect_inbound('po3', cart('P:1'))$$);
SELECT stands('P', 'a incoming 5', 'b available 1 incoming 11');
SELECT refuses(call, outcome, detail::jsonb) FROM (VALUES
    ($$expect_inbound('new', cart('X:1 NONE:1'), 'nowhere')$$, 'unknown_sku', '{"detail.sku": "NONE"}'),
    ($$expect_inbound('new', cart('X:1'), 'nowhere')$$, 'unknown_location', '{"detail.location": "nowhere"}'),
    ($$expect_inbound('new', cart('P:1 X:1'))$$, 'location_required', '{"detail.sku": "X"}'),
    ($$send_transfer('new', cart('NONE:1'), 'a', 'nowhere')$$, 'unknown_sku', '{"detail.sku": "NONE"}'),
    ($$send_transfer('new', cart('X:99'), 'a', 'nowhere')$$, 'unknown_location', '{"detail.location": "nowhere"}'),
    ($$send_transfer('new', cart('X:1'), 'nowhere', 'a')$$, 'unknown_location', '{"detail.location": "nowhere"}'),
    ($$receive_inbound('po', location => 'nowhere')$$, 'unknown_location', '{"detail.location": "nowhere"}'),
    ($$receive_inbound('new', location => 'nowhere')$$, 'unknown_inbound', '{}'),
    ($$close_inbound('new')$$, 'unknown_inbound', '{}'),
    ($$receive_inbound('po', shop => 'other')$$, 'unknown_inbound', '{}')) AS cases (call, outcome, detail);

-- Closing gives up the rest, and says why in the ledger.
CALL given($$receive_inbound('po', cart('P:6 Q:4'), 'r4')$$);
SELECT accepts($$close_inbound('po', 'discontinued')$$);
SELECT inbound_is('po', 'P NULL b 10 6 0 true', 'Q NULL default 4 4 0 true');
SELECT stands('P', 'a incoming 5', 'b available 7 incoming 1');
SELECT shows($$SELECT sku, location, on_hand_delta, reason, inbound_key FROM stock.movements WHERE kind = 'close_inbound'$$,
             'P b 0 discontinued po');
SELECT replays($$close_inbound('po')$$);
SELECT refuses(call, 'inbound_closed') FROM unnest(ARRAY[$$receive_inbound('po')$$, $$receive_inbound('po', cart('P:1'), 'k')$$]) AS call;

-- A lost transfer does not come back to its origin.
CALL given($$send_transfer('lost', cart('Y:3'), 'a', 'b')$$, $$close_inbound('lost')$$);
SELECT stands('Y', 'a reserved 2', 'b');

-- An inbound's key stands for its function, lines and locations, whatever has happened since.
SELECT replays(call) FROM unnest(ARRAY[
    $$send_transfer('t', cart('X:10'), 'a', 'b', occurred_at => now())$$, $$send_transfer('lost', cart('Y:3'), ' a', 'b')$$,
    $$expect_inbound('po', cart('Q:4 P:10'))$$, $$expect_inbound('po', cart('P:10 Q:4'), due_at => '2998-01-01')$$,
    $$receive_inbound('po', cart('Q:4 P:6'), 'r4', occurred_at => now())$$, $$receive_inbound('t', cart('X:3'), 'r2', 'cage')$$]) AS call;
SELECT refuses(call, 'key_conflict') FROM unnest(ARRAY[
    $$send_transfer('t', cart('X:9'), 'a', 'b')$$, $$send_transfer('t', cart('X:10'), 'b', 'a')$$,
    $$send_transfer('t', cart('X:10'), 'a', 'cage')$$, $$send_transfer('t', cart('X:10'), 'cage', 'b')$$,
    $$send_transfer('t', cart('X:10 NONE:1'), 'a', 'b')$$, $$expect_inbound('t', cart('X:10'), 'b')$$,
    $$expect_inbound('po', cart('P:10'))$$, $$expect_inbound('po3', cart('P:1'), 'b')$$, $$expect_inbound('po2', cart('P:5'))$$,
    $$send_transfer('po2', cart('P:5'), 'b', 'a')$$, $$receive_inbound('t', cart('X:3'), 'r2')$$,
    $$receive_inbound('t', cart('X:6'), 'r1')$$, $$receive_inbound('u', cart('X:7'), 'r1')$$, $$receive_inbound('t', NULL, 'r1')$$,
    $$increment('X', 7, 'r1', location => 'b')$$]) AS call;

-- It has a namespace of its own.
SELECT accepts(call) FROM unnest(ARRAY[
    $$expect_inbound('held', cart('Q:1'))$$, $$expect_inbound('r1', cart('Q:1'))$$, $$place_order('t', 'Q')$$,
    $$increment('Q', 1, 't')$$]) AS call;

-- A repeat moves the date, and nothing else.
CALL given($$send_transfer('due', cart('X:1'), 'a', 'b', '2998-01-01')$$);
SELECT unnest(ARRAY[accepts(format(template, '2999-06-01')), replays(format(template, '2999-06-01')),
                    replays(format(template, NULL))])
FROM unnest(ARRAY[$$expect_inbound('po2', cart('P:5'), 'a', %L)$$, $$send_transfer('due', cart('X:1'), 'a', 'b', %L)$$]) AS template;
SELECT shows($$SELECT inbound_key, outstanding, due_at::date FROM stock.inbound WHERE due_at IS NOT NULL AND NOT closed ORDER BY 1$$,
             'due 1 2999-06-01', 'po2 5 2999-06-01');
SELECT stands('X', 'a available 9', 'b available 7 incoming 1', 'cage', 'default available 3');

-- Units that arrive pay off the shortfall of their own location.
CALL given_stock('S@a:3 S@b:9');
CALL given($$place_order('s', 'S', 3)$$, $$set_on_hand('S', 1, location => 'a')$$, $$send_transfer('rescue', cart('S:5'), 'b', 'a')$$);
SELECT stands('S', 'a reserved 3 shortfall 2 incoming 5', 'b available 4');
SELECT accepts($$receive_inbound('rescue')$$);
SELECT stands('S', 'a available 3 reserved 3', 'b available 4');

-- A count applies what left and arrived after it.
CALL given_stock('C@a:10 C@b:10');
SELECT clock_timestamp() AS counted \gset
CALL given($$send_transfer('c', cart('C:4'), 'a', 'b')$$, $$receive_inbound('c', cart('C:3'), 'r5')$$);
SELECT accepts(format($$set_on_hand('C', 8, counted_at => %L, location => %L)$$, :'counted', place))
FROM unnest('{a, b}'::text[]) AS place;
SELECT stands('C', 'a available 4', 'b available 11 incoming 1');

-- The ledger keeps the time at which it happened.
SELECT clock_timestamp() AS sent \gset
CALL given(format($$send_transfer('late', cart('C:1'), 'a', 'b', occurred_at => %L)$$, :'sent'),
           format($$receive_inbound('late', occurred_at => %L)$$, :'sent'));
SELECT shows(format($$SELECT inbound_key, occurred_at = %L, occurred_at = at FROM stock.movements
                      WHERE inbound_key IN ('c', 'late') ORDER BY id$$, :'sent'),
             'c false true', 'c false true', 'late true false', 'late true false');
SELECT rejects(call, 'occurred_at', '22023') FROM unnest(ARRAY[
    $$send_transfer('v', cart('C:1'), 'a', 'b', occurred_at => now() + '1 min')$$,
    $$receive_inbound('c', occurred_at => now() + '1 min')$$]) AS call;

\ir lib/end.psql
