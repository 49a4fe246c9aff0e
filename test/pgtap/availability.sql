-- availability(): what a listing page shows.
\ir lib/begin.psql
\ir lib/backorders.psql
BEGIN;

-- Compares the rows as "sku state available backorderable", followed by the year of due_at.
CREATE FUNCTION lists(arguments text, VARIADIC want text[]) RETURNS text LANGUAGE sql AS $$
    SELECT is(rows_of(format('SELECT sku, state, available, backorderable, extract(year FROM due_at) FROM stock.availability(%s)',
                             arguments)), want, one_line(format('availability(%s) is %s', arguments, want)))
$$;

CALL given($$create_item('IN', 5)$$, $$create_item('OUT')$$, $$create_item('OLD', 2)$$, $$create_item('DROP', 3)$$,
           $$set_sale('drop', '{DROP, OLD}')$$, $$archive_item('OLD')$$, $$create_item('ABROAD', 1, 'other')$$);
CALL given_item('BOTH', 3, 'safety_stock => 1, backorder_limit => 4');
CALL given_item('PRE', 1, 'safety_stock => 1, backorder_limit => 4');

-- One row for each element, in the order asked.
SELECT lists($$'{PRE, OUT, in, " IN ", OLD, DROP, BOTH, ABROAD, PRE}'$$,
             'PRE backorder 0 4 NULL', 'OUT out_of_stock 0 0 NULL', 'in unknown_sku NULL NULL NULL', 'IN in_stock 5 0 NULL',
             'OLD archived 2 0 NULL', 'DROP sale_only 3 0 NULL', 'BOTH in_stock 2 4 NULL', 'ABROAD unknown_sku NULL NULL NULL',
             'PRE backorder 0 4 NULL');
SELECT bag_eq('SELECT * FROM stock.availability()', $$SELECT * FROM stock.availability('{IN, OUT, OLD, DROP, BOTH, PRE}')$$,
              'without SKUs it lists every item of the shop');
SELECT lists($$shop => 'other'$$, 'ABROAD in_stock 1 0 NULL');
SELECT is_empty(format('SELECT FROM stock.availability(%s)', arguments), format('availability(%s) has no rows', arguments))
FROM unnest(ARRAY[$$'{}'$$, $$shop => 'empty'$$]) AS arguments;

-- sale_only is said exactly when an ordinary order would hear it.
CREATE FUNCTION state_is(item text, want text) RETURNS text LANGUAGE sql AS $$
    SELECT is(ARRAY[(SELECT state FROM stock.availability(ARRAY[item])), (SELECT state FROM stock.availability() WHERE sku = item),
                    would_be(format($c$place_order('trial', %L)$c$, item))],
              ARRAY[want, want, CASE want WHEN 'in_stock' THEN 'ok' ELSE want END], format('%s is %s', item, want))
$$;
CALL given($$set_sale('drop', starts_at => '2100-01-01')$$);
SELECT state_is('DROP', 'sale_only');
CALL given($$set_sale('drop', exclusive => false)$$);
SELECT state_is('DROP', 'in_stock');
CALL given($$set_sale('drop', exclusive => true, unset => '{starts_at}')$$, $$end_sale('drop')$$);
SELECT state_is('DROP', 'in_stock');
CALL given($$create_item('ONE OF MANY', 1)$$);
SELECT shows($$SELECT count(*) FROM generate_series(1, 120) AS n, stock.create_item('MANY' || n) WHERE ok$$, '120');
CALL given($$set_sale('large', ARRAY(SELECT 'MANY' || generate_series(1, 120)) || '{ONE OF MANY}')$$);
SELECT state_is('ONE OF MANY', 'sale_only');
SELECT state_is('MANY7', 'sale_only');
CALL given($$end_sale('large')$$);
SELECT state_is('ONE OF MANY', 'in_stock');

-- due_at is that of the inbound that would cover one more unit, whether or not that unit can be ordered.
CALL given($$expect_inbound('second', cart('PRE:2 OUT:1 IN:1'), NULL, '2102-01-01')$$, $$expect_inbound('undated', cart('PRE:9'))$$,
           $$expect_inbound('first', cart('PRE:2'), NULL, '2101-01-01')$$, $$place_order('p1', 'PRE')$$);
SELECT lists($$'{PRE, OUT, IN}'$$, 'PRE backorder 0 3 2101', 'OUT out_of_stock 0 0 2102', 'IN in_stock 5 0 NULL');
CALL given($$decrement('PRE')$$);
SELECT lists($$'{PRE}'$$, 'PRE backorder 0 3 2102');
CALL given($$place_order('p2', 'PRE', 3)$$);
SELECT lists($$'{PRE}'$$, 'PRE out_of_stock 0 0 NULL');
CALL given($$increment('PRE', 4)$$);
SELECT lists($$'{PRE}'$$, 'PRE backorder 0 3 2101');
SELECT settles(2);
SELECT lists($$'{PRE}'$$, 'PRE backorder 0 3 2101');
CALL given($$close_inbound('first')$$, $$place_order('p3', 'PRE')$$, $$set_policy('PRE', backorder_limit => 1)$$);
SELECT lists($$'{PRE}'$$, 'PRE out_of_stock 0 0 NULL');
CALL given($$place_order('in', 'IN', 5)$$, $$set_on_hand('IN', 4)$$);
SELECT lists($$'{IN}'$$, 'IN out_of_stock 0 0 NULL');

-- Sums over the sellable locations asked for.  An overdrawn allowance takes nothing from another.
CALL given($$set_location('a', 1)$$, $$set_location('b', 2)$$, $$set_location('c', 3)$$, $$set_location('cage', sellable => false)$$);
CALL given_stock('X@a:2 X@default:1 X@cage:50');
CALL given($$set_policy('X', backorder_limit => 70, location => 'cage')$$, $$set_policy('X', sell_incoming => true, location => 'b')$$,
           $$set_policy('X', backorder_limit => 3, location => 'c')$$, $$place_order('x', 'X', 3, locations => '{c}')$$,
           $$set_policy('X', backorder_limit => 1, location => 'c')$$, $$expect_inbound('to b', cart('X:6'), 'b', '2104-01-01')$$,
           $$expect_inbound('to c', cart('X:4'), 'c', '2103-01-01')$$, $$expect_inbound('to cage', cart('X:4'), 'cage', '2101-01-01')$$);
SELECT lists(format($$'{X}', %L$$, list), 'X ' || want) FROM (VALUES
    (NULL, 'in_stock 3 6 NULL'), ('{a}', 'in_stock 2 0 NULL'), ('{" a ", a, b}', 'in_stock 2 6 NULL'), ('{b}', 'backorder 0 6 2104'),
    ('{c}', 'out_of_stock 0 0 2103'), ('{b, c, cage}', 'backorder 0 6 2103'), ('{cage}', 'out_of_stock 0 0 NULL')) AS cases (list, want);
SELECT lists($$'{BOTH}', '{a}'$$, 'BOTH out_of_stock 0 0 NULL');
SELECT bag_eq(format('SELECT * FROM stock.availability(NULL, %L)', list),
              format($$SELECT * FROM stock.availability(ARRAY(SELECT sku FROM stock.levels WHERE shop = 'default'), %L)$$, list),
              format('all items at %s are as when they are named', coalesce(list, 'every location')))
FROM unnest(ARRAY[NULL, '{default}', '{b, c}', '{cage}']) AS list;
SELECT bag_eq('SELECT sku, available FROM stock.availability()',
              $$SELECT sku, available::bigint FROM stock.levels WHERE shop = 'default'$$, 'available is that of levels');

SELECT rejects(call, argument, state) FROM (VALUES
    ($$availability('{X}', '{a, nowhere}')$$, 'locations?', '22023'), ($$availability('{}', '{nowhere}')$$, 'locations?', '22023'),
    ($$availability('{X}', '{}')$$, 'locations', '22023'), ($$availability('{X}', '{a}', 'other')$$, 'locations?', '22023'),
    ($$availability('{" "}')$$, 'skus', '22023'), ($$availability(array_fill('X'::text, '{10001}'))$$, 'skus', '22...'),
    ($$availability('{X}', array_fill('a'::text, '{1001}'))$$, 'locations', '22...')) AS cases (call, argument, state);
SELECT shows($$SELECT count(*), min(available) FROM stock.availability(array_fill('X'::text, '{10000}'), array_fill('a'::text, '{1000}'))$$,
             '10000 2');
COMMIT;

-- It only reads.
BEGIN READ ONLY;
SELECT count(*) AS items FROM stock.availability() \gset
SELECT state FROM stock.availability('{X}') \gset
SELECT pg_current_xact_id_if_assigned() IS NULL AS free \gset
COMMIT;
SELECT is(ARRAY[:'items', :'state', :'free'], '{128, in_stock, t}', 'it works in a read-only transaction, and takes no transaction id');

\ir lib/end.psql
