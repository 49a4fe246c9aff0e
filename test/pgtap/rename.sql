-- Giving an item another SKU.
\ir lib/begin.psql
\ir lib/backorders.psql

-- What the views with a SKU show of one, without the SKU.
CREATE FUNCTION picture(item text, of_shop text DEFAULT 'default') RETURNS text[] LANGUAGE sql AS $$
    SELECT array_agg(line ORDER BY line)
    FROM information_schema.columns,
         unnest(rows_of(format($q$SELECT %1$L, to_jsonb(v) - 'sku' FROM stock.%1$I AS v WHERE sku = %L AND shop = %L$q$,
                               table_name, item, of_shop))) AS line
    WHERE table_schema = 'stock' AND column_name = 'sku' AND table_name::text IN (SELECT viewname FROM pg_views WHERE schemaname = 'stock')
$$;

CALL given($$set_location('north')$$, $$create_item('B', 20)$$, $$create_item('M', 20)$$, $$create_item('B', 7, 'other')$$,
           $$place_order('pending', 'B', shop => 'other')$$, $$decrement('B', 1, 'till', shop => 'other')$$,
           $$decrement('B', 1, 'till')$$, $$increment('B', 2, 'note', location => 'north')$$, $$set_on_hand('B', 20, 'count', location => 'default')$$,
           $$set_policy('B', 1, backorder_limit => 9, location => 'north')$$, $$set_sale('drop', '{B}', 5, exclusive => false)$$,
           $$expect_inbound('po', cart('B:9 M:1'), 'north')$$, $$receive_inbound('po', cart('B:1'), 'first part')$$,
           $$place_order('waits', 'B', 5, locations => '{north}')$$, $$place_order('in sale', 'B', 2, sale_key => 'drop')$$,
           $$place_order('B', 'M')$$, $$amend_order('B', cart('B:1'), 'amendment')$$, $$subscribe('s')$$,
           $$set_on_hand('B', 1, location => 'north')$$, $$place_cart('pending', cart('B:2 M:1'))$$);
CALL given_paid('paid', 'B:3 M:3');
CALL given($$ship('paid', cart('B:1'), 'parcel')$$);
SELECT stock.settle() AS settled \gset
CREATE TABLE before AS SELECT picture('B') AS renamed, picture('M') AS neighbour, picture('B', 'other') AS abroad;

SELECT accepts($$rename_item(' B ', ' Z ')$$, jsonb_build_object('available', stock.available('B'), 'version', version_of('B')));
SELECT is(picture('Z'), renamed, 'levels, rules, history, orders and inbounds follow') FROM before;
SELECT is(picture('B'), NULL, 'and nothing stays behind');
SELECT is(picture('M'), neighbour, 'another item is as it was') FROM before;
SELECT is(picture('B', 'other'), abroad, 'and so is another shop''s') FROM before;
SELECT shows('SELECT skus FROM stock.sales', '["Z"]');
SELECT shows($$SELECT DISTINCT coalesce(sku, detail #>> '{lines, 0, sku}') FROM stock.take_events('s')$$, 'B');
SELECT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', 'the books are true');

SELECT refuses(call, 'unknown_sku')
FROM unnest(ARRAY[$$rename_item('B', 'Z')$$, $$decrement('B')$$, $$place_order('new', 'B')$$, $$rename_item('z', 'Y')$$]) AS call;
SELECT refuses(format($$rename_item('Z', %L)$$, taken), 'exists') FROM unnest('{M, m}'::text[]) AS taken;
SELECT replays($$rename_item('Z', 'Z')$$);
SELECT rejects($$rename_item('Z', ' ')$$, 'new_sku');
SELECT rejects($$create_item('z')$$, 'sku');

-- A retry replays under the new SKU only, also once the old one names another item.
CREATE TABLE retry AS SELECT unnest(ARRAY[
    $$decrement('%s', 1, 'till')$$, $$increment('%s', 2, 'note', location => 'north')$$,
    $$set_on_hand('%s', 20, 'count', location => 'default')$$, $$place_cart('pending', cart('%s:2 M:1'))$$,
    $$place_order('in sale', '%s', 2, sale_key => 'drop')$$, $$amend_order('B', cart('%s:1'), 'amendment')$$,
    $$ship('paid', cart('%s:1'), 'parcel')$$, $$expect_inbound('po', cart('%s:9 M:1'), 'north')$$,
    $$receive_inbound('po', cart('%s:1'), 'first part')$$]) AS call;
SELECT replays(format(call, 'Z')) FROM retry;
SELECT refuses(format(call, 'B'), 'key_conflict') FROM retry;
SELECT accepts($$create_item('B', 1)$$, '{"version": 1}');
SELECT refuses(format(call, 'B'), 'key_conflict') FROM retry;
SELECT replays($$decrement('B', 1, 'till', shop => 'other')$$);

-- What was open goes on, although the item now sorts after its neighbour.
BEGIN;
SELECT accepts(call) FROM unnest(ARRAY[
    $$amend_order('pending', cart('M:2 Z:1'))$$, $$confirm_payment('pending', 'p')$$, $$ship('paid', cart('M:1 Z:2'), 'second')$$,
    $$return_lines('paid', true)$$, $$receive_inbound('po')$$, $$cancel_order('in sale')$$]) AS call;
SELECT settles(1);
SELECT has_units('waits', 'Z@north:5+0');
COMMIT;
SELECT shows('SELECT sold FROM stock.sales', '0');
SELECT level_is('B', 1);

-- A change of case, a rollback, and two items that trade names in one transaction.
SELECT accepts($$rename_item('Z', 'z')$$);
SELECT refuses($$decrement('Z')$$, 'unknown_sku');
BEGIN;
CALL given($$rename_item('z', 'gone')$$, $$place_order('undone', 'gone')$$);
ROLLBACK;
SELECT refuses($$place_order('undone', 'gone')$$, 'unknown_sku');
SELECT accepts($$place_order('undone', 'z')$$);
BEGIN;
CALL given($$rename_item('B', 'spare')$$, $$rename_item('M', 'B')$$, $$rename_item('spare', 'M')$$);
SELECT accepts($$decrement('M')$$, '{"available": 0}');
SELECT holds('pending', 'B@default:2 z@default:1');
COMMIT;

-- A key of another item is left alone, whatever the SKUs have in common.
CALL given($$create_item('1', 9)$$, $$create_item('A 1', 9)$$, $$create_item('A 1 1', 9)$$, $$decrement('1', 1, 'k1')$$,
           $$decrement('A 1', 1, 'k2')$$, $$decrement('A 1 1', 1, 'k3', location => 'default')$$, $$rename_item('1', 'it''s 100%\')$$);
SELECT replays(call) FROM unnest(ARRAY[$$decrement('it''s 100%\', 1, 'k1')$$, $$decrement('A 1', 1, 'k2')$$,
                                       $$decrement('A 1 1', 1, 'k3', location => 'default')$$]) AS call;

BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT matches(error_of($$SELECT stock.rename_item('z', 'Y')$$), '^0A000: .*READ COMMITTED', 'it needs READ COMMITTED');
COMMIT;

\ir lib/end.psql
