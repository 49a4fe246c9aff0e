-- An order that has units at several locations: moving, shipping, cancelling and returning them.
\ir lib/begin.psql
\ir lib/locations.psql

CALL given($$set_location('c', 3)$$, $$set_location('b', 2)$$, $$set_location('a', 1)$$, $$set_location('cage', 0, false)$$);

-- A move needs the units at its destination.
CALL given_stock('M@a:2 M@b:1 M@cage:9');
CALL given($$place_order('m', 'M', 2, locations => '{a}')$$, $$subscribe('all')$$);
SELECT refuses($$move_order('m', 'b')$$, 'insufficient', short('M 2/1') || '{"status": "pending"}');
SELECT refuses(format($$move_order('m', %L)$$, place), 'insufficient', short('M 2/0')) FROM unnest('{cage, c, default}'::text[]) AS place;
CALL given($$set_on_hand('M', 5, location => 'b')$$);
SELECT leaves($$move_order('m', 'b')$$, 'M@b:2');
SELECT stands('M', 'a available 2', 'b available 3 reserved 2', 'cage withheld 9');
SELECT shows($$SELECT location, available_delta, reserved_delta, on_hand_delta FROM stock.movements
               WHERE kind = 'move' AND order_key = 'm' ORDER BY 1$$, 'a 2 -2 0', 'b -2 2 0');
SELECT is_empty($$SELECT * FROM stock.take_events('all')$$, 'a move is no event');
SELECT replays(call) FROM unnest(ARRAY[$$move_order('m', ' b')$$, $$move_order('m', 'b', cart('M:1'))$$]) AS call;
SELECT refuses($$move_order('none', 'nowhere')$$, 'unknown_order');
SELECT refuses($$move_order('m', 'a', cart('M:3'))$$, 'exceeds_order', '{"detail.sku": "M"}');
SELECT refuses($$move_order('m', 'a', cart('M:1 OTHER:1'))$$, 'exceeds_order', '{"detail.sku": "OTHER"}');

-- Neither an archived item nor a deadline stops it, and the units go back to where they were held last.
CALL given($$archive_item('M')$$);
CALL make_overdue('m');
SELECT leaves($$move_order('m', 'a', cart('M:1'))$$, 'M@a:1 M@b:1');
SELECT is(stock.expire_orders(), 1::bigint, 'the order still expires');
SELECT stands('M', 'a available 2', 'b available 5', 'cage withheld 9');
SELECT refuses($$move_order('m', 'b')$$, 'already_cancelled');
SELECT refuses($$move_order('m', 'nowhere')$$, 'unknown_location', '{"detail.location": "nowhere", "status": "cancelled"}');

-- Lines say what is to be there afterwards.  The least preferred units are given up, and all lines move or none.
CALL given_stock('X@a:3 X@b:3 Y@a:2 Y@c:1');
CALL given_paid('o', 'X:6 Y:2', $$locations => '{b, a}'$$);
CALL given_stock('X@c:9 X@b:1');
SELECT refuses($$move_order('o', 'c')$$, 'insufficient', short('Y 2/1'));
SELECT leaves($$move_order('o', 'c', cart('X:2'))$$, 'X@a:1 X@b:3 X@c:2 Y@a:2');
SELECT replays($$move_order('o', 'c', cart('X:2'))$$);
SELECT refuses($$move_order('o', 'b', cart('X:5'))$$, 'insufficient', short('X 2/1'));
SELECT leaves($$move_order('o', 'b', cart('X:4'))$$, 'X@a:1 X@b:4 X@c:1 Y@a:2');
SELECT stands('X', 'a available 2 allocated 1', 'b allocated 4', 'c available 8 allocated 1');
SELECT shows($$SELECT sku, location, quantity FROM stock.pick_list ORDER BY 1, 2$$, 'X a 1', 'X b 4', 'X c 1', 'Y a 2');

-- A location ships its own units.  With none named they go by the list, and cancelling starts from its other end.
SELECT refuses($$ship('o', cart('X:2'), 'k', location => 'a')$$, 'exceeds_order', '{"detail.sku": "X"}');
SELECT refuses($$ship('o', location => 'default')$$, 'exceeds_order');
SELECT refuses($$ship('o', location => 'nowhere')$$, 'unknown_location');
SELECT leaves($$ship('o', cart('X:1'), 'parcel-1')$$, 'X@a:1 X@b:3 X@c:1 Y@a:2');
SELECT leaves($$ship('o', cart('Y:1'), 'parcel-2', location => 'a')$$, 'X@a:1 X@b:3 X@c:1 Y@a:1');
SELECT replays($$ship('o', cart('Y:1'), 'parcel-2', location => 'a')$$);
SELECT refuses(format($$ship('o', cart('Y:1'), 'parcel-2', location => %L)$$, place), 'key_conflict')
FROM unnest('{b, NULL}'::text[]) AS place;
SELECT leaves($$cancel_lines('o', cart('X:1'), 'change', reason => 'not wanted')$$, 'X@a:1 X@b:3 Y@a:1');
SELECT replays($$cancel_lines('o', cart('X:1'), 'change', reason => 'another')$$);
SELECT shows($$SELECT location, reason FROM stock.movements WHERE kind = 'cancel_lines'$$, 'c not wanted');
SELECT leaves($$ship('o', location => 'a')$$, 'X@b:3');
SELECT replays($$ship('o', location => 'a')$$);
SELECT refuses($$ship('o', location => 'c')$$, 'exceeds_order');
SELECT refuses($$move_order('o', 'c', cart('X:4'))$$, 'exceeds_order');
SELECT leaves($$move_order('o', 'c', cart('X:1'))$$, 'X@b:2 X@c:1');
SELECT count(*) AS earlier FROM stock.take_events('all') \gset
SELECT leaves($$ship('o')$$, NULL);
SELECT shows($$SELECT kind, detail -> 'lines' FROM stock.take_events('all')$$, 'shipped ' || cart('X:3')::text);
SELECT replays($$move_order('o', 'a')$$);
SELECT shows($$SELECT sku, location, held, backordered, shipped FROM stock.order_sources WHERE order_key = 'o' ORDER BY 1, 2$$,
             'X a 0 0 1', 'X b 0 0 3', 'X c 0 0 1', 'Y a 0 0 2');
SELECT shows($$SELECT sku, quantity, shipped, cancelled, to_ship FROM stock.order_lines WHERE order_key = 'o' ORDER BY 1$$,
             'X 6 5 1 0', 'Y 2 2 0 0');
SELECT is_empty('TABLE stock.pick_list', 'nothing is left to pick');

-- Returned units go to the location that is named, or else back to where they came from.
SELECT accepts($$return_lines('o', true, cart('Y:2'), 'return-1', location => 'cage')$$);
SELECT stands('Y', 'a', 'c available 1', 'cage withheld 2');
SELECT shows($$SELECT available, on_hand FROM stock.levels WHERE sku = 'Y'$$, '1 3');
SELECT replays($$return_lines('o', true, cart('Y:2'), 'return-1', location => 'cage')$$);
SELECT refuses($$return_lines('o', true, cart('Y:2'), 'return-1')$$, 'key_conflict');
SELECT refuses($$return_lines('o', true, cart('Y:1'), 'k', location => 'a')$$, 'exceeds_order');
SELECT refuses($$return_lines('o', false, location => 'nowhere')$$, 'unknown_location');
SELECT accepts($$return_lines('o', false, cart('X:1'), 'return-2', location => 'cage')$$);
SELECT accepts($$return_lines('o', true, cart('X:3'), 'return-3')$$);
SELECT stands('X', 'a available 3', 'b available 3', 'c available 8');
SELECT accepts($$return_lines('o', true)$$);
SELECT stands('X', 'a available 3', 'b available 3', 'c available 9');
SELECT shows($$SELECT sum(returned) FROM stock.order_lines WHERE order_key = 'o'$$, '7');

-- A location ships only what it has on hand, and a move cures its shortfall.
CALL given_stock('S@a:3 S@b:2');
CALL given_paid('s', 'S:5');
CALL given($$set_on_hand('S', 1, location => 'a')$$, $$increment('S', 9, location => 'b')$$);
SELECT refuses(call, 'insufficient') FROM unnest(ARRAY[
    $$ship('s')$$, $$ship('s', cart('S:2'), 'k', location => 'a')$$, $$ship('s', cart('S:4'), 'k')$$]) AS call;
SELECT leaves($$ship('s', cart('S:2'), 'parcel-3')$$, 'S@a:2 S@b:1');
SELECT leaves($$move_order('s', 'b')$$, 'S@b:3');
SELECT stands('S', 'a', 'b available 7 allocated 3');

-- A location that was closed still ships what it holds.
CALL given($$set_location('b', sellable => false)$$);
SELECT replays($$move_order('s', 'b')$$);
SELECT leaves($$ship('s', location => 'b')$$, NULL);
CALL given($$set_location('b', sellable => true)$$);

-- An order with no list goes by the priorities of the moment.
CALL given_stock('P@a:2 P@b:2');
CALL given_paid('p', 'P:4');
CALL given($$set_location('a', 9)$$);
SELECT leaves($$ship('p', cart('P:1'), 'parcel-4')$$, 'P@a:2 P@b:1');
SELECT leaves($$cancel_lines('p', cart('P:1'), 'change-2')$$, 'P@a:1 P@b:1');

-- A rejected order frees its units everywhere.
CALL given_stock('R@a:2 R@b:2');
CALL given($$set_sale('drop', '{R}', max_per_address => 1)$$, $$place_order('r1', 'R', 1, NULL, NULL, 'drop', '{"address": "x"}')$$);
CALL given_paid('r2', 'R:3', $$sale_key => 'drop', context => '{"address": "x"}'$$);
SELECT is_empty($$SELECT * FROM stock.pick_list WHERE order_key = 'r2'$$, 'an order in review is not picked');
SELECT leaves($$review_order('r2', false)$$, NULL);
SELECT stands('R', 'a available 2', 'b available 1 reserved 1');

\ir lib/end.psql
