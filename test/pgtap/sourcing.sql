-- Which locations an order's units come from.
\ir lib/begin.psql
\ir lib/locations.psql

-- The order of preference is a, b, c, default.  They are made in another, and b and c tie.
CALL given($$set_location('c', 2)$$, $$set_location('cage', 0, false)$$, $$set_location('b', 2)$$, $$set_location('a', 1)$$);

CALL given_stock('W@a:10 W@b:15');
SELECT accepts($$place_order('w1', 'W', 13)$$, sources('W@b:13'));
SELECT accepts($$place_order('w2', 'W', 12)$$, sources('W@a:10 W@b:2'));
SELECT stands('W', 'a reserved 10', 'b reserved 15');
SELECT shows($$SELECT sku, quantity, backordered FROM stock.order_lines WHERE order_key = 'w2'$$, 'W 12 0');
SELECT shows($$SELECT kind, location, reserved_delta FROM stock.movements WHERE order_key = 'w2' ORDER BY 2$$,
             'reserve a 10', 'reserve b 2');

-- Each case is placed as a cart and in a batch, and cancelled again.
CALL given_stock('X@c:6 X@b:4 X@a:2 X@default:1 X@cage:50 Y@a:5 Y@b:1 Y@c:3 Z@default:4');
CREATE SEQUENCE try;
CREATE FUNCTION placements(lines text, locations text[], split bool) RETURNS SETOF text LANGUAGE sql AS $$
    VALUES (format('place_cart(%L, cart(%L), locations => %L, split => %L)', nextval('try'), lines, locations, split)),
           (format('place_batch(%L)', jsonb_build_array(jsonb_build_object(
                'order_key', nextval('try'), 'lines', cart(lines), 'locations', locations, 'split', split))))
$$;
CREATE FUNCTION takes(call text, want text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    receipt jsonb := answer(call);
BEGIN
    RETURN NEXT is(receipt #> '{detail, sources}', sources(want) -> 'detail.sources', one_line(call || ' takes ' || want));
    RETURN NEXT holds(receipt ->> 'order_key', (SELECT string_agg(unit, ' ' ORDER BY unit COLLATE "C")
                                                FROM string_to_table(want, ' ') AS unit));
    PERFORM stock.cancel_order(receipt ->> 'order_key');
END $$;

SELECT takes(call, want) FROM (VALUES
    -- The first location that has everything
    ('X:2', NULL, NULL, 'X@a:2'), ('X:3', NULL, NULL, 'X@b:3'), ('X:5', NULL, false, 'X@c:5'),
    ('Y:2 X:3', NULL, true, 'X@c:3 Y@c:2'), ('X:1 X:2', NULL, NULL, 'X@b:3'),
    ('X:1', '{c, a}', NULL, 'X@c:1'), ('X:3', '{a, cage, c, b}', false, 'X@c:3'), ('X:2', '{default, " b "}', NULL, 'X@b:2'),
    -- Each line whole
    ('X:3 Y:4', NULL, NULL, 'X@b:3 Y@a:4'),
    ('X:2 Z:1', NULL, NULL, 'X@a:2 Z@default:1'), ('X:3 Y:4', '{c, b, a}', NULL, 'X@c:3 Y@a:4'),
    -- A line from the locations in turn
    ('X:7', NULL, NULL, 'X@a:2 X@b:4 X@c:1'), ('X:13', NULL, NULL, 'X@a:2 X@b:4 X@c:6 X@default:1'),
    ('X:7 Y:2', '{b, c, a}', NULL, 'X@b:4 X@c:3 Y@c:2'), ('X:7', '{c, c, a, c}', NULL, 'X@c:6 X@a:1'),
    ('X:8 Y:9', '{default, c, b, a}', NULL, 'X@default:1 X@c:6 X@b:1 Y@c:3 Y@b:1 Y@a:5')
) AS cases (lines, locations, split, want), placements(lines, locations::text[], split) AS call;

-- With split, the refusal adds the allowed locations up.  Without, it shows the one that comes closest.
SELECT refuses(call, 'insufficient', short(want)) FROM (VALUES
    ('X:14', NULL, NULL, 'X 14/13'), ('X:7 Y:6', '{a, b}', NULL, 'X 7/6'), ('X:7 Y:7', '{a, b, a}', NULL, 'X 7/6 Y 7/6'),
    ('X:1', '{cage}', NULL, 'X 1/0'), ('Z:1', '{a}', NULL, 'Z 1/0'),
    ('X:7', NULL, false, 'X 7/6'), ('X:3 Y:4', NULL, false, 'X 3/2'), ('X:3 Y:4', '{b, c, a}', false, 'Y 4/3'),
    ('X:1 Y:1', '{cage}', false, 'X 1/0 Y 1/0')
) AS cases (lines, locations, split, want), placements(lines, locations::text[], split) AS call;
SELECT stands('X', 'a available 2', 'b available 4', 'c available 6', 'cage withheld 50', 'default available 1');

SELECT refuses(call, 'unknown_location', '{"detail.location": "B"}') FROM placements('X:1', '{a, B}', NULL) AS call;
SELECT refuses($$place_order('o', 'NONE', locations => '{nowhere}')$$, 'unknown_sku');
CALL given($$create_item('OLD', 1)$$, $$archive_item('OLD')$$);
SELECT refuses($$place_order('o', 'OLD', locations => '{nowhere}')$$, 'unknown_location');
SELECT rejects(call, 'locations', '22023') FROM placements('X:1', '{}', NULL) AS call;

-- An order that is all from default has no detail.
SELECT accepts($$place_order('z1', 'Z')$$, '{"detail": null}');
SELECT accepts($$place_cart('z2', cart('X:1 Z:1'), locations => '{a, default}')$$, '{"detail": null}');
SELECT holds('z2', 'X@default:1 Z@default:1');
CALL given($$cancel_order('z2')$$);
SELECT is_empty($$SELECT * FROM stock.order_sources WHERE order_key = 'z2'$$, 'a cancelled order has no sources');

-- A new priority holds from the next order on.
CALL given($$set_location('c', 0)$$);
SELECT takes($$place_order('first', 'X')$$, 'X@c:1');
CALL given($$set_location('c', 2)$$);
SELECT takes($$place_order('third', 'X')$$, 'X@a:1');

-- The orders of a batch see what those before them took.
SELECT shows($$SELECT outcome FROM stock.place_batch((
                   SELECT jsonb_agg(jsonb_build_object('order_key', 'batch' || n, 'lines', cart('Y:' || units)))
                   FROM unnest('{3, 3, 4, 3}'::int[]) WITH ORDINALITY AS o (units, n)))$$, 'ok', 'ok', 'insufficient', 'ok');
SELECT shows($$SELECT held_by('batch' || n) FROM generate_series(1, 4) AS n$$, 'Y@a:3', 'Y@c:3', 'NULL', 'Y@a:2 Y@b:1');

-- The list and split are part of the request.  A replay shows where the units are now.
SELECT accepts($$place_order('k', 'X', 5, locations => '{b, a}')$$, sources('X@b:4 X@a:1'));
SELECT replays(call, sources('X@b:4 X@a:1')) FROM unnest(ARRAY[
    $$place_order('k', 'X', 5, locations => '{b, a}', split => true)$$, $$place_cart('k', cart('X:5'), locations => '{b, " a", b}')$$,
    $$place_batch('[{"order_key": "k", "lines": [{"sku": "X", "quantity": 5}], "locations": ["b", "a"]}]')$$]) AS call;
SELECT refuses(format($$place_order('k', 'X', 5, locations => %L, split => %L)$$, locations, split), 'key_conflict', '{"detail": null}')
FROM (VALUES ('{a, b}', true), ('{b}', true), ('{b, a, c}', true), ('{b, nowhere}', true), (NULL, true), ('{b, a}', false))
    AS cases (locations, split);
SELECT refuses(call, 'key_conflict')
FROM unnest(ARRAY[$$place_order('z1', 'Z', split => false)$$, $$place_order('z1', 'Z', locations => '{default}')$$]) AS call;
CALL given($$move_order('k', 'c')$$, $$confirm_payment('k', 'p')$$, $$ship('k', cart('X:2'), 'parcel')$$);
SELECT replays($$place_order('k', 'X', 5, locations => '{b, a}')$$, sources('X@c:5'));

-- An amendment sources what it adds as an order of its own, and gives up the least preferred units.
CALL given_stock('P@a:3 P@b:3 P@c:9 Q@a:1 Q@b:4 Q@c:9');
CALL given($$subscribe('mailer', '{placed, amended, cancelled}')$$);
SELECT leaves($$place_order('m', 'P', 2, locations => '{b, a}')$$, 'P@b:2');
SELECT leaves(format($$amend_order('m', cart(%L))$$, lines), want) FROM (VALUES
    ('P:4', 'P@a:2 P@b:2'), ('P:6', 'P@a:3 P@b:3'), ('P:4 Q:5', 'P@a:1 P@b:3 Q@a:1 Q@b:4'), ('P:2 Q:4', 'P@b:2 Q@b:4'),
    ('Q:5', 'Q@a:1 Q@b:4')) AS cases (lines, want);
SELECT refuses($$amend_order('m', cart('P:7'))$$, 'insufficient');
SELECT replays($$amend_order('m', cart('Q:5'))$$);
SELECT replays($$place_order('m', 'P', 2, locations => '{b, a}')$$, sources('Q@b:4 Q@a:1'));
CALL make_overdue('m');
SELECT is(stock.expire_orders(), 1::bigint, 'the order expires');
SELECT stands('Q', 'a available 1', 'b available 4', 'c available 9');
SELECT shows($$SELECT detail -> 'lines' FROM stock.take_events('mailer') WHERE kind = 'cancelled'$$, cart('Q:5')::text);

-- Without split it stays where the order is, unless it keeps nothing.
SELECT leaves($$place_order('n', 'P', 2, locations => '{a, b}', split => false)$$, 'P@a:2');
SELECT leaves($$amend_order('n', cart('P:3 Q:1'))$$, 'P@a:3 Q@a:1');
SELECT refuses($$amend_order('n', cart('P:3 Q:2'))$$, 'insufficient');
SELECT leaves($$amend_order('n', cart('P:1'))$$, 'P@a:1');
SELECT leaves($$amend_order('n', cart('Q:2'))$$, 'Q@b:2');
SELECT leaves($$move_order('n', 'c')$$, 'Q@c:2');
SELECT leaves($$amend_order('n', cart('P:1 Q:3'))$$, 'P@c:1 Q@c:3');

-- A sale's limits, and its hold on its items, span the locations.
CALL given_stock('S@a:2 S@b:2 S@cage:9');
CALL given($$set_sale('drop', '{S}', per_buyer => 1)$$);
SELECT shows($$SELECT remaining FROM stock.sale_status('drop')$$, '4');
SELECT refuses($$place_order('s0', 'S', locations => '{b}')$$, 'sale_only');
SELECT accepts($$place_order('s1', 'S', 1, 'ann', sale_key => 'drop', locations => '{a}')$$);
SELECT refuses($$place_order('s2', 'S', 1, 'ann', sale_key => 'drop', locations => '{b}')$$, 'limit_reached');
CALL given($$set_sale('drop', quantity => 4, per_buyer => 3, max_per_address => 1)$$, $$increment('S', 5, location => 'c')$$);
SELECT accepts($$place_order('s2', 'S', 3, 'bob', NULL, 'drop', '{"address": "x"}', locations => '{a, b}')$$, sources('S@a:1 S@b:2'));
SELECT refuses($$place_order('s3', 'S', 1, 'cy', NULL, 'drop', '{"address": "x"}', locations => '{c}')$$, 'sale_sold_out');
SELECT leaves($$move_order('s2', 'c')$$, 'S@c:3');
SELECT shows('SELECT sold FROM stock.sales', '4');
CALL given($$cancel_order('s1')$$);
SELECT accepts($$place_order('s3', 'S', 1, 'cy', NULL, 'drop', '{"address": "x"}')$$, sources('S@a:1') || '{"detail.in_review": true}');
CALL given($$cancel_order('s2')$$, $$cancel_order('s3')$$, $$set_location('a', sellable => false)$$,
           $$set_location('b', sellable => false)$$, $$set_location('c', sellable => false)$$);
SELECT shows($$SELECT sold, phase, remaining FROM stock.sales, stock.sale_status(sale_key)$$, '0 sold_out 0');

\ir lib/end.psql
