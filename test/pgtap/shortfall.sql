-- A count below what is promised, and how the debt is paid off.
\ir lib/begin.psql

CALL given($$create_item('A', 10)$$, $$place_order('two', 'A', 2)$$, $$place_order('six', 'A', 6)$$);
SELECT accepts($$set_on_hand('A', 5)$$, '{"available": 0}');
SELECT level_is('A', 0, reserved => 8, shortfall => 3);
SELECT accepts($$cancel_order('two')$$);
SELECT level_is('A', 0, reserved => 6, shortfall => 1);

SELECT refuses(call, 'insufficient')
FROM unnest(ARRAY[$$decrement('A')$$, $$decrement_cas('A')$$, $$place_order('new', 'A')$$,
                  $$amend_order('six', cart('A:7'))$$]) AS call;
SELECT refuses($$set_available('A', 1)$$, 'in_shortfall', '{"available": 0}');
SELECT accepts($$set_available('A', 0)$$);
SELECT level_is('A', 0, reserved => 6, shortfall => 1);

-- The order keeps its units and can be paid, but only what is on the shelf can ship.
SELECT accepts($$confirm_payment('six', 'p')$$);
SELECT level_is('A', 0, allocated => 6, shortfall => 1);
SELECT refuses($$ship('six')$$, 'insufficient', '{"detail.short": [{"sku": "A", "requested": 6, "available": 5}]}');
SELECT accepts($$ship('six', cart('A:5'), 'parcel-1')$$);
SELECT level_is('A', 0, allocated => 1, shortfall => 1);
SELECT refuses($$ship('six')$$, 'insufficient');
SELECT accepts($$increment('A', 3)$$, '{"available": 2}');
SELECT accepts($$ship('six')$$);
SELECT level_is('A', 2);

-- Four units come in or back, in every way there is, to an item that owes fewer, as many, or more.
CREATE FUNCTION pays_off(way text, owed int, spread bool) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    item text := md5(way || owed || spread);
BEGIN
    CALL given(format('create_item(%L, 40)', item));
    IF spread THEN
        CALL given(format('set_sale(%L, %L, exclusive => false)', item, ARRAY[item]));
    END IF;
    CALL given(format('place_order(%1$L || ''big'', %1$L, 12)', item), format('place_order(%1$L, %1$L, 4)', item));
    CALL given_paid(item || 'paid', item || ':4');
    CALL given_paid(item || 'shipped', item || ':4');
    CALL given(format('ship(%L)', item || 'shipped'), format('set_on_hand(%L, %s)', item, 20 - owed));

    IF way LIKE 'expire_orders%' OR way LIKE '%_payment%' THEN
        CALL make_overdue(item);
    END IF;
    PERFORM answer(format(way, item, 24 - owed));
    RETURN is((SELECT ARRAY[available, shortfall]::int[] FROM stock.levels WHERE sku = item),
              ARRAY[greatest(4 - owed, 0), greatest(owed - 4, 0)],
              format('%s with %s owed, spread: %s', way, owed, spread));
END $$;

SELECT pays_off(way, owed, spread)
FROM unnest(ARRAY['increment(%L, 4)', 'set_on_hand(%L, %s)', 'cancel_order(%L)', 'expire_orders()', 'begin_payment(%L)',
                  'fail_payment(%L)', $$amend_order(%1$L || 'big', cart(%1$L || ':8'))$$,
                  $$cancel_lines(%L || 'paid')$$, $$return_lines(%L || 'shipped', true)$$]) AS way,
     unnest('{1, 4, 7}'::int[]) AS owed,
     unnest('{false, true}'::bool[]) AS spread;

-- A sale does not hide the debt from units that come back.
CALL given($$create_item('B', 64)$$, $$place_order('b1', 'B', 32)$$, $$place_order('b2', 'B', 32)$$,
           $$set_on_hand('B', 0)$$, $$set_sale('late', '{B}')$$, $$cancel_order('b1')$$);
SELECT level_is('B', 0, reserved => 32, shortfall => 32);
SELECT shows($$SELECT phase, remaining FROM stock.sale_status('late')$$, 'sold_out 0');
SELECT shows($$SELECT kind, available_delta, reserved_delta, on_hand_delta, shortfall_delta
               FROM stock.movements WHERE sku = 'B' AND shortfall_delta <> 0 ORDER BY id$$,
             'count 0 0 -64 64', 'release 0 -32 0 -32');

\ir lib/end.psql
