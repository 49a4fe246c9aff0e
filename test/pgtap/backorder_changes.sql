-- What can happen to an order that has backordered units, at one location and at several.
\ir lib/begin.psql
\ir lib/backorders.psql
BEGIN;

-- A smaller backorder makes no stock, and keeps its place.
CALL given_item('A', 0, 'backorder_limit => 4');
CALL given($$place_order('a1', 'A', 1)$$, $$place_order('a2', 'A', 2)$$, $$place_order('a3', 'A', 1)$$);
SELECT gets($$amend_order('a2', cart('A:1'))$$, 'A:0+1');
SELECT settles(0);
SELECT stands('A', 'default backordered 3');
SELECT can_sell('A', 1);
CALL given($$increment('A', 2)$$);
SELECT settles(2);
SELECT queue_is('A', 'a3:1');

-- Nor does any other way of giving one up.  In a call, $ is the SKU.
CREATE FUNCTION frees_allowance(call text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    item text := md5(call);
BEGIN
    CALL given_item(item, 0, 'backorder_limit => 3');
    CALL given(format('place_order(%1$L, %1$L, 2)', item), format($c$place_order('%1$s next', %1$L)$c$, item));
    IF call ~ '^cancel_lines' THEN
        CALL given(format('confirm_payment(%1$L, %1$L)', item));
    ELSIF call ~ '^(expire|extend|begin)' THEN
        CALL make_overdue(item);
    END IF;
    EXECUTE 'SELECT * FROM stock.' || replace(call, '$', item);
    RETURN NEXT is(stock.settle(), 0::bigint, call || ' fills nobody');
    RETURN NEXT queue_is(item, item || ' next:1');
    RETURN NEXT stands(item, 'default backordered 1');
    RETURN NEXT can_sell(item, 2);
    RETURN NEXT is_empty(format('SELECT FROM stock.movements WHERE sku = %1$L AND order_key IS NOT NULL
                                 UNION ALL SELECT FROM stock.order_lines WHERE order_key = %1$L AND backordered > 0', item),
                         call || ' leaves no movement and no backordered line');
END $$;
CALL given($$create_item('PLAIN', 99)$$);
SELECT frees_allowance(call) FROM unnest(ARRAY[
    $c$cancel_order('$')$c$, $c$amend_order('$', cart('PLAIN:1'))$c$, $c$cancel_lines('$')$c$, 'expire_orders()',
    $c$extend_order('$', '1 h')$c$, $c$begin_payment('$')$c$]) AS call;

-- Units that had arrived for it first make up the safety stock that the till has taken.
CREATE FUNCTION restores_safety_stock(call text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    item text := md5('safety ' || call);
BEGIN
    CALL given_item(item, 2, 'safety_stock => 2, backorder_limit => 5');
    CALL given(format('place_order(%1$L, %1$L, 3)', item), format('increment(%L, 3)', item), format('decrement(%L, 2)', item),
               replace(call, '$', item));
    RETURN NEXT stands(item, 'default available 1 withheld 2');
    RETURN NEXT gets(format($c$place_order('%1$s next', %1$L, 3)$c$, item), item || ':1+2');
END $$;
SELECT restores_safety_stock(call) FROM unnest(ARRAY[$c$cancel_order('$')$c$, $c$amend_order('$', cart('PLAIN:1'))$c$]) AS call;

-- Units that an amendment adds queue anew.  It gives up the latest backordered first, and held ones last.
CALL given_item('M', 2, 'backorder_limit => 6');
SELECT gets($$place_order('m1', 'M', 1)$$, 'M:1+0');
SELECT gets($$amend_order('m1', cart('M:4'))$$, 'M:2+2');
SELECT gets($$place_order('m2', 'M', 1)$$, 'M:0+1');
SELECT refuses($$amend_order('m1', cart('M:8'))$$, 'insufficient');
SELECT gets($$amend_order('m1', cart('M:7'), 'more')$$, 'M:2+5');
SELECT replays(call) FROM unnest(ARRAY[$$amend_order('m1', cart('M:7'), 'more')$$, $$amend_order('m1', cart('M:7'))$$,
                                       $$place_order('m1', 'M', 1)$$]) AS call;
SELECT queue_is('M', 'm1:2 m2:1 m1:3');
SELECT gets($$amend_order('m1', cart('M:5 PLAIN:1'))$$, 'M:2+3 PLAIN:1+0');
SELECT queue_is('M', 'm1:2 m2:1 m1:1');
SELECT gets($$amend_order('m1', cart('M:3'))$$, 'M:2+1');
SELECT queue_is('M', 'm1:1 m2:1');
SELECT gets($$amend_order('m1', cart('M:1'))$$, 'M:1+0');
SELECT stands('M', 'default reserved 1 withheld 1 backordered 1');
SELECT gets($$amend_order('m1', cart('M:2'))$$, 'M:1+1');
SELECT settles(1);
SELECT has_units('m2', 'M:1+0');

-- An order with two places in the queue is filled in one step.
CALL given($$amend_order('m1', cart('M:4'))$$, $$increment('M', 3)$$);
SELECT settles(1);
SELECT shows($$SELECT reserved_delta FROM stock.movements WHERE order_key = 'm1' AND kind = 'fill'$$, '3');

-- Units that had arrived for a cancelled order go to the next, and then on sale.
CALL given_item('G', 1, 'backorder_limit => 9');
CALL given($$place_order('g1', 'G', 3)$$, $$place_order('g2', 'G', 2)$$, $$increment('G', 2)$$, $$cancel_order('g1')$$);
SELECT stands('G', 'default available 1 withheld 2 backordered 2');
SELECT can_sell('G', 10);
SELECT settles(1);
SELECT movements_of('g1', 'reserve G -1 1 0', 'release G 1 -1 0');
CALL given($$cancel_order('g2')$$);
SELECT movements_of('g2', 'fill G -2 2 0', 'release G 2 -2 0');
SELECT records($$confirm_payment('g2', 'late')$$, 'late_payment');
SELECT stands('G', 'default available 3');

-- A backorder does not ship.
CALL given_item('S', 1, 'backorder_limit => 9');
CALL given($$place_order('s', 'S', 3)$$, $$subscribe('ears', '{paid, shipped, lines_cancelled}')$$);
SELECT refuses($$ship('s')$$, 'not_paid');
CALL given($$begin_payment('s', 'p')$$, $$confirm_payment('s', 'p')$$);
SELECT stands('S', 'default allocated 1 backordered 2');
SELECT shows($$SELECT quantity, to_ship, backordered FROM stock.order_lines WHERE order_key = 's'$$, '3 1 2');
SELECT shows($$SELECT quantity FROM stock.pick_list WHERE order_key = 's'$$, '1');
SELECT refuses($$ship('s', location => 'nowhere')$$, 'unknown_location');
SELECT rejects($$ship('s')$$, 'idempotency_key', '22004');
SELECT refuses($$ship('s', cart('S:3'), 's1')$$, 'backordered', '{"detail.sku": "S"}');
SELECT refuses($$ship('s', cart('S:4'), 's1')$$, 'exceeds_order');
SELECT refuses($$ship('s', cart('S:3 T:1'), 's1')$$, 'exceeds_order', '{"detail.sku": "T"}');
SELECT gets($$ship('s', NULL, 's1')$$, 'S:0+2');
SELECT refuses($$ship('s', NULL, 's2')$$, 'backordered');
SELECT replays($$ship('s', NULL, 's1')$$);
SELECT is_empty($$SELECT FROM stock.pick_list WHERE order_key = 's'$$, 'there is nothing to pick');
SELECT refuses($$return_lines('s', true, cart('S:2'), 'back')$$, 'exceeds_order');
SELECT shows($$SELECT kind, detail #> '{lines, 0, quantity}' FROM stock.take_events('ears') ORDER BY id$$, 'paid 3', 'shipped 1');

-- Not even when its units are in the building; and a retry of the first parcel does not ship the second.
CALL given($$increment('S', 2)$$);
SELECT refuses($$ship('s', NULL, 's2')$$, 'backordered');
SELECT settles(1);
SELECT replays($$ship('s', NULL, 's1')$$);
SELECT gets($$ship('s')$$, NULL);
SELECT movements_of('s', 'reserve S -1 1 0', 'allocate S 0 -1 1', 'ship S 0 0 -1', 'fill S -2 0 2', 'ship S 0 0 -2');

-- Orders that are filled before, during and after their payment.
CALL given($$place_order('before', 'S', 2)$$, $$place_order('during', 'S', 1)$$, $$begin_payment('during', 'p')$$,
           $$place_order('after', 'S', 1)$$, $$confirm_payment('after', 'p')$$, $$increment('S', 4)$$);
SELECT settles(3);
SELECT stands('S', 'default reserved 3 allocated 1');
CALL given($$confirm_payment('before', 'p')$$, $$cancel_order('during', force => true)$$);
SELECT stands('S', 'default available 1 allocated 3');
SELECT movements_of('before', 'fill S -2 2 0', 'allocate S 0 -2 2');
SELECT movements_of('after', 'fill S -1 0 1');

-- cancel_lines gives up backordered units first.
CALL given_item('C', 2, 'backorder_limit => 3');
CALL given_paid('c', 'C:5 PLAIN:1');
SELECT refuses($$cancel_lines('c', cart('C:6'), 'c1')$$, 'exceeds_order');
SELECT gets($$cancel_lines('c', cart('C:2'), 'c1')$$, 'C:2+1 PLAIN:1+0');
SELECT replays($$cancel_lines('c', cart('C:2'), 'c1')$$);
SELECT can_sell('C', 2);
SELECT rejects($$ship('c')$$, 'idempotency_key', '22004');
SELECT gets($$ship('c', cart('PLAIN:1'), 'c2')$$, 'C:2+1');
SELECT gets($$cancel_lines('c', cart('C:2'), 'c3')$$, 'C:1+0');
SELECT stands('C', 'default available 1 allocated 1');
SELECT shows($$SELECT quantity, cancelled, to_ship, backordered FROM stock.order_lines WHERE sku = 'C'$$, '5 4 1 0');
SELECT shows($$SELECT detail -> 'lines' FROM stock.take_events('ears') WHERE kind = 'lines_cancelled'$$,
             '[{"sku": "C", "quantity": 2}]', '[{"sku": "C", "quantity": 2}]');

-- Backordered units count for a sale's quota and for per_buyer, once.
CREATE FUNCTION sale_is(want text) RETURNS text LANGUAGE sql AS $$
    SELECT shows($q$SELECT sold, remaining, phase FROM stock.sales, stock.sale_status(sale_key) WHERE sale_key = 'drop'$q$, want)
$$;
CALL given_item('D', 1, 'backorder_limit => 4');
CALL given($$set_sale('drop', '{D}', 6, per_buyer => 3, max_per_address => 1)$$);
CREATE FUNCTION buy(key text, units int, buyer text) RETURNS text LANGUAGE sql AS $$
    SELECT format($c$place_order(%L, 'D', %s, %L, sale_key => 'drop', context => '{"address": "one house"}')$c$, key, units, buyer)
$$;
SELECT sale_is('0 5 live');
SELECT refuses($$place_order('d0', 'D', 2)$$, 'sale_only');
SELECT gets(buy('d1', 3, 'ann'), 'D:1+2');
SELECT refuses(call, 'limit_reached') FROM unnest(ARRAY[buy('d2', 1, 'ann'), $$amend_order('d1', cart('D:4'))$$]) AS call;
SELECT refuses(buy('d2', 3, 'bob'), 'insufficient');
SELECT gets(buy('d2', 2, 'bob'), 'D:0+2');
SELECT sale_is('5 0 sold_out');
CALL given($$set_policy('D', backorder_limit => 50)$$);
SELECT sale_is('5 1 live');
SELECT refuses(buy('d3', 2, 'cy'), 'sale_sold_out');
CALL given($$increment('D', 1)$$, $$amend_order('d1', cart('D:2'))$$);
SELECT settles(1);
SELECT sale_is('4 2 live');
SELECT gets(buy('d3', 1, 'ann'), 'D:0+1');

-- A rejected review gives them up, paid or not.
CALL given($$confirm_payment('d2', 'p')$$);
SELECT gets(format('review_order(%L, false)', key), NULL) FROM unnest('{d2, d3}'::text[]) AS key;
SELECT sale_is('2 4 live');
SELECT stands('D', 'default reserved 2');
SELECT gets(buy('d4', 3, 'bob'), 'D:0+3');
CALL given($$end_sale('drop')$$, $$increment('D', 3)$$);
SELECT settles(1);

-- Several locations: all stock comes before any allowance, and the rest of a line waits at one location.
CALL given($$set_location('a', 1)$$, $$set_location('b', 2)$$, $$set_location('c', 3)$$);
CALL given_stock('X@a:1 X@b:2 Y@a:1 Y@b:5');
CALL given($$set_policy('X', backorder_limit => 2, location => 'a')$$, $$set_policy('X', backorder_limit => 3, location => 'b')$$,
           $$set_policy('X', backorder_limit => 4, location => 'c')$$);
CREATE FUNCTION would_get(call text, want text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    have text;
BEGIN
    have := verdict(call);
    have := coalesce(units_of('x'), have);
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN is(have, want, format('%s would get %s', call, want));
END $$;
SELECT would_get(format($$place_cart('x', cart(%L), locations => %L, split => %L)$$, lines, list, split), want) FROM (VALUES
    ('X:2', NULL, true, 'X@b:2+0'),
    ('X:3', NULL, true, 'X@a:1+0 X@b:2+0'),
    ('X:5', NULL, true, 'X@a:1+2 X@b:2+0'),
    ('X:6', NULL, true, 'X@a:1+0 X@b:2+3'),
    ('X:7', NULL, true, 'X@a:1+0 X@b:2+0 X@c:0+4'),
    ('X:8', NULL, true, 'insufficient'),
    ('X:4', '{c, b, a}', true, 'X@a:1+0 X@b:2+0 X@c:0+1'),
    ('X:3', '{a}', true, 'X@a:1+2'),
    ('X:4', '{a}', true, 'insufficient'),
    ('X:1', '{default}', true, 'insufficient'),
    ('X:4 Y:2', NULL, true, 'X@a:1+1 X@b:2+0 Y@b:2+0'),
    ('X:2', NULL, false, 'X@b:2+0'),
    ('X:3', NULL, false, 'X@a:1+2'),
    ('X:4', NULL, false, 'X@b:2+2'),
    ('X:4', '{c, b}', false, 'X@c:0+4'),
    ('X:6', NULL, false, 'insufficient'),
    ('X:3 Y:2', NULL, false, 'X@b:2+1 Y@b:2+0'),
    ('X:3 Y:2', '{a, c}', false, 'insufficient')) AS cases (lines, list, split, want);
SELECT refuses($$place_order('x', 'X', 8)$$, 'insufficient', short('X 8/3'));
SELECT accepts($$place_order('x', 'X', 6, locations => '{c, b, a}')$$, '{"detail.sources": [
    {"sku": "X", "location": "c", "quantity": 0, "backordered": 3},
    {"sku": "X", "location": "b", "quantity": 2, "backordered": 0},
    {"sku": "X", "location": "a", "quantity": 1, "backordered": 0}]}');
SELECT gets($$amend_order('x', cart('X:8'))$$, 'X@a:1+0 X@b:2+2 X@c:0+3');
SELECT shows($$SELECT available, reserved, backordered FROM stock.levels WHERE sku = 'X'$$, '0 3 5');
SELECT gets($$amend_order('x', cart('X:7'))$$, 'X@a:1+0 X@b:2+1 X@c:0+3');

-- Units fill only the queue of their own location.
CALL given_stock('X@a:3');
SELECT settles(0);
SELECT stands('X', 'a available 3 reserved 1', 'b reserved 2 backordered 1', 'c backordered 3');

-- A move takes stock, never an allowance or the units of a queue, and gives up backordered units first.
SELECT refuses($$move_order('x', 'c', cart('X:1'))$$, 'insufficient', short('X 1/0'));
SELECT refuses($$move_order('x', 'a', cart('X:8'))$$, 'exceeds_order');
SELECT refuses($$move_order('x', 'a')$$, 'insufficient');
SELECT replays($$move_order('x', 'b', cart('X:2'))$$);
SELECT gets($$move_order('x', 'a', cart('X:3'))$$, 'X@a:3+0 X@b:2+0 X@c:0+2');
SELECT can_sell('X', 3, 'b');
CALL given_stock('X@c:1');
CALL given($$place_order('other', 'X', locations => '{a}')$$);
SELECT refuses($$move_order('other', 'c')$$, 'insufficient', short('X 1/0'));
CALL given($$subscribe('ears', '{backorder_filled}')$$, $$confirm_payment('x', 'p')$$);
SELECT settles(1);
SELECT shows($$SELECT order_key, detail ->> 'location' FROM stock.take_events('ears') WHERE kind = 'backorder_filled'$$, 'x c');

-- Each location ships what it holds.
SELECT rejects($$ship('x', location => 'a')$$, 'idempotency_key', '22004');
SELECT refuses($$ship('x', cart('X:2'), 'x1', location => 'c')$$, 'backordered', '{"detail.sku": "X"}');
SELECT refuses($$ship('x', cart('X:3'), 'x1', location => 'b')$$, 'exceeds_order');
SELECT gets($$ship('x', NULL, 'x1', location => 'c')$$, 'X@a:3+0 X@b:2+0 X@c:0+1');
SELECT refuses($$ship('x', NULL, 'x2', location => 'c')$$, 'backordered');
SELECT shows($$SELECT location, quantity FROM stock.pick_list WHERE order_key = 'x' ORDER BY 1$$, 'a 3', 'b 2');

-- A location that is not sellable takes no backorder and fills none, until it is sellable again.
CALL given($$set_location('c', sellable => false)$$);
SELECT can_sell('X', 0, 'c');
CALL given_stock('X@c:3');
SELECT settles(0);
SELECT refuses($$set_available('X', 1, location => 'c')$$, 'not_sellable');
SELECT stands('X', 'a reserved 1 allocated 3', 'b allocated 2', 'c withheld 3 backordered 1');
CALL given($$set_location('c', sellable => true)$$);
SELECT gets($$place_order('later', 'X', 3, locations => '{c}')$$, 'X@c:2+1');
SELECT settles(1);
SELECT queue_is('X', 'later:1');

-- The units that a move frees go to the queue that it leaves behind, and a move can serve a whole backorder.
CALL given_stock('X@a:1');
SELECT gets($$move_order('later', 'a', cart('X:1'))$$, 'X@a:1+0 X@c:2+0');
CALL given($$place_order('last', 'X', 2, locations => '{c}')$$);
CALL given_stock('X@a:2');
SELECT gets($$move_order('later', 'a')$$, 'X@a:3+0');
SELECT settles(1);
SELECT has_units('last', 'X@c:2+0');

COMMIT;
\ir lib/end.psql
