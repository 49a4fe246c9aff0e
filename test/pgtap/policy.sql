-- set_policy, and the safety stock that it sets.
\ir lib/begin.psql
\ir lib/backorders.psql
BEGIN;

CREATE FUNCTION rules_are(item text, VARIADIC want text[]) RETURNS text LANGUAGE sql AS $$
    SELECT is(rows_of(format('SELECT location, safety_stock, low_stock, backorder_limit, sell_incoming
                              FROM stock.location_levels WHERE sku = %L ORDER BY 1', item)),
              want, format('the rules of %s are %s', item, want))
$$;

-- NULL keeps a rule and unset removes it.  Each change is one version, and none is a movement.
CALL given($$create_item('R', 10)$$);
SELECT rules_are('R', 'default NULL NULL NULL NULL');
SELECT replays(call, '{"available": 10, "version": 1}')
FROM unnest(ARRAY[$$set_policy('R')$$, $$set_policy('R', 0, NULL, 0, false)$$, $$set_policy('R', unset => '{}')$$,
                  $$set_policy('R', unset => '{safety_stock, low_stock, backorder_limit, sell_incoming}')$$]) AS call;
SELECT accepts($$set_policy('R', 2, 3, 4, true)$$, '{"available": 8, "version": 2}');
SELECT replays($$set_policy(' R ', 2, 3, 4, true)$$, '{"available": 8, "version": 2}');
SELECT rules_are('R', 'default 2 3 4 true');
SELECT accepts($$set_policy('R', low_stock => 0)$$, '{"available": 8, "version": 3}');
SELECT accepts($$set_policy('R', backorder_limit => 5)$$, '{"version": 4}');
SELECT rules_are('R', 'default 2 0 5 true');
SELECT accepts($$set_policy('R', 1, unset => '{low_stock, sell_incoming}')$$, '{"available": 9, "version": 5}');
SELECT rules_are('R', 'default 1 NULL 5 NULL');
SELECT accepts($$set_policy('R', sell_incoming => true)$$, '{"version": 6}');
SELECT accepts($$set_policy('R', 0, NULL, 0, false)$$, '{"available": 10, "version": 7}');
SELECT rules_are('R', 'default NULL NULL NULL NULL');
SELECT shows($$SELECT kind FROM stock.movements WHERE sku = 'R'$$, 'create');
SELECT refuses($$decrement('R', expected_version => 1)$$, 'version_conflict');
CALL given($$archive_item('R')$$);
SELECT accepts($$set_policy('R', 4)$$, '{"available": 6}');

SELECT refuses($$set_policy('NOTHING', 1)$$, 'unknown_sku');
SELECT refuses($$set_policy('R', 1, shop => 'other')$$, 'unknown_sku');
SELECT refuses($$set_policy('R', 1, location => 'nowhere')$$, 'unknown_location', '{"detail.location": "nowhere"}');
SELECT rejects(format(call, rule), rule, state)
FROM unnest('{safety_stock, low_stock, backorder_limit}'::text[]) AS rule,
     (VALUES ($$set_policy('R', %s => -1)$$, '22023'), ($$set_policy('R', %s => 1000000000000001)$$, '22003'),
             ($$set_policy('R', %1$s => 0, unset => '{%1$s}')$$, '22023')) AS cases (call, state);
SELECT rejects($$set_policy('R', sell_incoming => false, unset => '{sell_incoming}')$$, 'sell_incoming', '22023');
SELECT rejects(format($$set_policy('R', unset => '{%s}')$$, name), 'unset', '22023')
FROM unnest('{colour, location, sku, Safety_Stock}'::text[]) AS name;

-- Every figure at its limit.
CALL given_item('HUGE', 1000000000000000, '1000000000000000, 1000000000000000, 1000000000000000, true');
SELECT gets($$place_order('huge', 'HUGE', 1000000000000000)$$, 'HUGE:0+1000000000000000');
SELECT can_sell('HUGE', 0);
SELECT accepts($$set_policy('HUGE', 0)$$, '{"available": 0}');
SELECT settles(1);
SELECT stands('HUGE', 'default reserved 1000000000000000');

-- Orders cannot take safety stock.  The till and a transfer can, and what comes back replaces it first.
CALL given($$set_location('a', 1)$$, $$set_location('b', 2)$$);
CALL given_item('A', 10, 'safety_stock => 3');
SELECT stands('A', 'default available 7 withheld 3');
SELECT is(stock.available('A'), 7::bigint, 'available() leaves it out');
SELECT refuses($$place_order('a', 'A', 8)$$, 'insufficient', short('A 8/7'));
SELECT gets($$place_order('a', 'A', 6)$$, 'A:6+0');
SELECT refuses($$amend_order('a', cart('A:8'))$$, 'insufficient');
SELECT refuses(call, 'insufficient', short('A 5/4'))
FROM unnest(ARRAY[$$decrement('A', 5)$$, $$decrement_cas('A', 5)$$, $$send_transfer('t', cart('A:5'), 'default', 'a')$$]) AS call;
SELECT accepts($$decrement('A', 2)$$, '{"available": 0}');
SELECT stands('A', 'default reserved 6 withheld 2');
SELECT accepts($$decrement_cas('A')$$, '{"available": 0}');
SELECT accepts($$send_transfer('t', cart('A:1'), 'default', 'a')$$);
SELECT stands('A', 'a incoming 1', 'default reserved 6');
SELECT gets($$amend_order('a', cart('A:5'))$$, 'A:5+0');
SELECT accepts($$receive_inbound('t', location => 'default')$$);
SELECT stands('A', 'a', 'default reserved 5 withheld 2');
SELECT accepts($$cancel_order('a')$$);
SELECT stands('A', 'a', 'default available 4 withheld 3');

-- A count does not erase the buffer.
CALL given_item('C', 0, 'safety_stock => 2');
CALL given($$subscribe('ears', '{shortfall}')$$);
SELECT accepts($$set_on_hand('C', 10)$$, '{"available": 8}');
SELECT accepts($$set_on_hand('C', 1)$$, '{"available": 0}');
SELECT stands('C', 'default withheld 1');
SELECT answers($$set_on_hand_batch(cart('C:0'))$$, '{"outcome": "ok", "available": 0}');
SELECT is_empty($$SELECT kind FROM stock.take_events('ears') UNION ALL SELECT name FROM stock.health() WHERE name = 'shortfalls' AND NOT ok
                  UNION ALL SELECT kind FROM stock.movements WHERE shortfall_delta <> 0$$, 'missing safety stock is no shortfall');
SELECT answers($$set_on_hand_batch(cart('C:10'))$$, '{"outcome": "ok", "available": 8}');

-- A count takes available units, then the buffer, and only then makes a shortfall.  Units come back the other way round.
CALL given_paid('c', 'C:4');
SELECT accepts($$set_on_hand('C', 5)$$, '{"available": 0}');
SELECT stands('C', 'default allocated 4 withheld 1');
SELECT accepts($$set_on_hand('C', 3)$$);
SELECT stands('C', 'default allocated 4 shortfall 1');
SELECT shows($$SELECT kind, detail FROM stock.take_events('ears')$$, 'shortfall {"shortfall": 1}');
SELECT refuses($$set_available('C', 1)$$, 'in_shortfall');
SELECT refuses($$ship('c')$$, 'insufficient');
SELECT accepts($$ship('c', cart('C:3'), 'parcel')$$);
SELECT accepts($$increment('C', 2)$$, '{"available": 0}');
SELECT stands('C', 'default allocated 1 withheld 1');
SELECT accepts($$ship('c')$$);
SELECT accepts($$return_lines('c', true, cart('C:2'), 'back')$$);
SELECT stands('C', 'default available 1 withheld 2');

-- Raising it takes nothing from an order, and lowering it frees what was there.
CALL given($$create_item('U', 10)$$, $$place_order('u', 'U', 7)$$);
SELECT accepts($$set_policy('U', 5)$$, '{"available": 0}');
SELECT stands('U', 'default reserved 7 withheld 3');
SELECT accepts($$set_policy('U', 4)$$, '{"available": 0}');
SELECT accepts($$set_policy('U', 1)$$, '{"available": 2}');
SELECT accepts($$set_policy('U', unset => '{safety_stock}')$$, '{"available": 3}');
CALL given($$set_on_hand('U', 5)$$, $$set_policy('U', 3)$$, $$set_policy('U', 1)$$);
SELECT stands('U', 'default reserved 7 shortfall 2');
CALL make_overdue('u');
SELECT is(stock.expire_orders(), 1::bigint, 'the order expires');
SELECT stands('U', 'default available 4 withheld 1');

-- set_available changes on_hand by the least that will do.
CALL given_item('S', 1, 'safety_stock => 3');
SELECT answers($$set_available('S', 0)$$, '{"ok": true, "available": 0}');
SELECT stands('S', 'default withheld 1');
SELECT accepts($$set_available('S', 4)$$, '{"available": 4}');
SELECT stands('S', 'default available 4 withheld 3');
SELECT accepts($$set_available('S', 0)$$, '{"available": 0}');
SELECT stands('S', 'default withheld 3');
SELECT shows($$SELECT available_delta, on_hand_delta FROM stock.movements WHERE sku = 'S' ORDER BY id$$, '1 1', '6 6', '-4 -4');

-- A sale spreads its item over many buckets.  The buffer is exact all the same.
CALL given_item('HOT', 100, 'safety_stock => 7');
CALL given($$set_sale('hot', '{HOT}', exclusive => false)$$);
SELECT shows($$SELECT remaining FROM stock.sale_status('hot')$$, '93');
SELECT shows($$SELECT count(*) FROM generate_series(1, 100) AS n, stock.place_order('hot' || n, 'HOT') WHERE ok$$, '93');
SELECT shows($$SELECT count(*) FROM generate_series(1, 10) AS n, stock.decrement('HOT', 1, 'till' || n) WHERE ok$$, '7');
SELECT shows($$SELECT count(*) FROM generate_series(1, 20) AS n, stock.cancel_order('hot' || n) WHERE ok$$, '20');
SELECT stands('HOT', 'default available 13 reserved 73 withheld 7');

-- Each location has its own rules.
CALL given_stock('X@a:5');
SELECT accepts($$set_policy('X', 2)$$, '{"available": 3}');
SELECT accepts($$set_policy('X', 1, location => ' b ')$$, '{"available": 0, "version": 2}');
SELECT rules_are('X', 'a 2 NULL NULL NULL', 'b 1 NULL NULL NULL');
SELECT refuses(call, 'location_required') FROM unnest(ARRAY[$$set_policy('X', 3)$$, $$set_on_hand('X', 3)$$]) AS call;
CALL given_stock('X@b:5');
SELECT gets($$place_order('x', 'X', 4)$$, 'X@b:4+0');
SELECT refuses($$move_order('x', 'a')$$, 'insufficient', short('X 4/3'));
SELECT refuses($$place_order('more', 'X', 4)$$, 'insufficient', short('X 4/3'));
SELECT shows($$SELECT available, withheld, on_hand FROM stock.levels WHERE sku = 'X'$$, '3 3 10');
CALL given($$set_location('a', sellable => false)$$);
SELECT stands('X', 'a withheld 5', 'b reserved 4 withheld 1');
SELECT accepts($$decrement('X', 4, location => 'a')$$);
CALL given($$set_location('a', sellable => true)$$);
SELECT stands('X', 'a withheld 1', 'b reserved 4 withheld 1');

-- A rule alone gives an item its only location, and counts after it is gone.
CALL given($$create_item('Y')$$, $$set_policy('Y', low_stock => 1, location => 'b')$$, $$set_policy('Y', unset => '{low_stock}')$$,
           $$increment('Y', 2)$$);
SELECT shows($$SELECT location FROM stock.location_levels WHERE sku = 'Y' AND available = 2$$, 'b');
SELECT replays($$set_policy('Y', 0, location => 'a')$$);

COMMIT;
\ir lib/end.psql
