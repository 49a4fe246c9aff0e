-- occurred_at: messages that come after a count, deficits, and units that are gone although orders hold them.
\ir lib/begin.psql
\ir lib/backorders.psql

CREATE FUNCTION t(hour time) RETURNS timestamptz LANGUAGE sql AS $$ SELECT (date '2024-03-01' + hour)::timestamptz $$;

-- Set-up: a new item that was counted at 08:00.
CREATE PROCEDURE given_shelf(item text, units bigint) LANGUAGE plpgsql AS $$
BEGIN
    CALL given(format('create_item(%L)', item), format($c$set_on_hand(%L, %s, counted_at => t('08:00'))$c$, item, units));
END $$;

-- An item's last movements, as "kind hour available/allocated/shortfall/on_hand".
CREATE FUNCTION ledger_ends(item text, VARIADIC want text[]) RETURNS text LANGUAGE sql AS $$
    SELECT is(array_agg(format('%s %s %s/%s/%s/%s', kind,
                               CASE WHEN occurred_at < t('24:00') THEN to_char(occurred_at, 'HH24:MI') ELSE 'now' END,
                               available_delta, allocated_delta, shortfall_delta, on_hand_delta) COLLATE "default" ORDER BY id),
              want, format('the ledger of %s ends in %s', item, array_to_string(want, ', ')))
    FROM (SELECT * FROM stock.movements WHERE sku = item ORDER BY id DESC LIMIT cardinality(want)) AS m
$$;

-- For each order of the messages: a shelf of 10 at 08:00, the set-up, the messages, and once more those that were
-- refused.  Every order must leave "on_hand available allocated shortfall" at the location default.
CREATE FUNCTION in_any_order(title text, setup text[], messages text[], want text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    turns int[];
    turn int;
    item text;
    call text;
    refused text[];
    have text;
    wrong text[] := '{}';
BEGIN
    FOR turns IN WITH RECURSIVE p (list) AS (
                     SELECT '{}'::int[]
                     UNION ALL SELECT list || n FROM p, generate_subscripts(messages, 1) AS n WHERE n <> ALL (list))
                 SELECT list FROM p WHERE cardinality(list) = cardinality(messages) LOOP
        item := md5(title || turns::text);
        CALL given_shelf(item, 10);
        FOREACH call IN ARRAY setup LOOP
            CALL given(format(call, item));
        END LOOP;
        refused := '{}';
        FOREACH turn IN ARRAY turns LOOP
            call := format(messages[turn], item);
            IF verdict(call) NOT IN ('ok', 'stale_count') THEN
                refused := refused || call;
            END IF;
        END LOOP;
        CALL given(VARIADIC refused);
        SELECT concat_ws(' ', on_hand, available, allocated, shortfall) INTO have
        FROM stock.location_levels WHERE sku = item AND location = 'default';
        IF have IS DISTINCT FROM want THEN
            wrong := wrong || format('%s gives %s', turns, have);
        END IF;
    END LOOP;
    RETURN is(wrong, '{}', format('%s: %s in any order', title, want));
END $$;

CALL given($$set_location('north')$$, $$set_location('cage', sellable => false)$$, $$subscribe('s', '{shortfall}')$$);

SELECT in_any_order(title, setup, messages, want)
FROM (SELECT ARRAY['place_order(%1$L, %1$L, 4)', $$confirm_payment(%L, 'p')$$] AS paid,
             $$set_on_hand(%%L, %s, counted_at => t(%L), location => 'default')$$ AS count) AS shared,
LATERAL (VALUES
    ('a receipt that the count saw', '{}',
     ARRAY[$$increment(%L, 50, occurred_at => t('09:00'))$$, format(count, 60, '10:00')], '60 60 0 0'),
    ('a parcel that the count saw', paid,
     ARRAY[$$ship(%L, occurred_at => t('09:00'))$$, format(count, 6, '10:00')], '6 6 0 0'),
    ('a parcel of a deferred order', ARRAY['place_order(%1$L, %1$L, 4)', 'defer_payment(%L)'],
     ARRAY[$$ship(%L, occurred_at => t('09:00'))$$, format(count, 6, '10:00')], '6 6 0 0'),
    ('a parcel after the count', paid,
     ARRAY[$$ship(%L, occurred_at => t('11:00'))$$, format(count, 9, '10:00')], '5 5 0 0'),
    ('a parcel that emptied the shelf', paid,
     ARRAY[$$ship(%L, occurred_at => t('09:00'))$$, $$decrement(%L, 6, occurred_at => t('09:30'))$$, format(count, 0, '10:00')],
     '0 0 0 0'),
    ('a till sale that the count saw', '{}',
     ARRAY[$$decrement(%L, 3, occurred_at => t('09:00'))$$, format(count, 7, '10:00')], '7 7 0 0'),
    ('a return that the count saw', paid,
     ARRAY[$$ship(%L, occurred_at => t('08:30'))$$, $$return_lines(%L, true, occurred_at => t('09:00'))$$,
           format(count, 10, '10:00')], '10 10 0 0'),
    ('a return after the count', paid,
     ARRAY[$$ship(%L, occurred_at => t('08:30'))$$, $$return_lines(%L, true, occurred_at => t('11:00'))$$,
           format(count, 6, '10:00')], '10 10 0 0'),
    ('a purchase order', ARRAY[$$expect_inbound(%1$L, cart(%1$L || ':50'))$$],
     ARRAY[$$receive_inbound(%L, occurred_at => t('09:00'))$$, format(count, 60, '10:00')], '60 60 0 0'),
    ('a transfer', '{}',
     ARRAY[$$send_transfer(%1$L, cart(%1$L || ':8'), 'default', 'north', occurred_at => t('09:00'))$$, format(count, 2, '10:00')],
     '2 2 0 0'),
    ('the instant of the count', '{}',
     ARRAY[$$increment(%L, 5, occurred_at => t('10:00'))$$, $$increment(%L, 1, occurred_at => t('10:00:00.000001'))$$,
           format(count, 15, '10:00')], '16 16 0 0'),
    ('two counts around a receipt', '{}',
     ARRAY[format(count, 9, '09:00'), $$increment(%L, 50, occurred_at => t('09:30'))$$, format(count, 58, '10:00'),
           $$decrement(%L, 3, occurred_at => t('11:00'))$$], '55 55 0 0'),
    ('a sale of units that came after the count', '{}',
     ARRAY[$$decrement(%L, 9, occurred_at => t('09:00'))$$, format(count, 1, '10:00'),
           $$increment(%L, 20, occurred_at => t('10:30'))$$, $$decrement(%L, 8, occurred_at => t('11:00'))$$], '13 13 0 0'),
    ('a parcel of units that came after the count', paid,
     ARRAY[format(count, 1, '10:00'), $$increment(%L, 5, occurred_at => t('10:30'))$$, $$ship(%L, occurred_at => t('11:00'))$$],
     '2 2 0 0'),
    ('a till sale of paid units', paid,
     ARRAY[$$decrement(%L, 8, occurred_at => t('09:00'), force => true)$$, format(count, 2, '10:00'),
           $$increment(%L, 1, occurred_at => t('11:00'))$$], '3 0 4 1'),
    ('with safety stock', ARRAY['set_policy(%L, 3)'],
     ARRAY[$$decrement(%L, 9, occurred_at => t('09:00'))$$, format(count, 1, '10:00'),
           $$increment(%L, 4, occurred_at => t('11:00'))$$], '5 2 0 0')
) AS cases (title, setup, messages, want);
SELECT count(*) AS drained FROM stock.take_events('s', 10000) \gset

-- What a count has seen is recorded with a correction, and moves neither level nor version.
CALL given_shelf('A', 10);
SELECT jsonb_build_object('available', 10, 'version', version_of('A'), 'detail.counted', true) AS seen \gset
SELECT accepts($$increment('A', 50, 'note', reason => 'late', occurred_at => t('07:00'))$$, :'seen');
SELECT ledger_ends('A', 'increment 07:00 50/0/0/50', 'correction 08:00 -50/0/0/-50');
SELECT shows($$SELECT kind, reason, at > t('24:00') FROM stock.movements WHERE idempotency_key = 'note' ORDER BY id$$,
             'increment late true', 'correction late true');
SELECT replays($$increment('A', 50, 'note', occurred_at => t('09:00'))$$, '{"available": 10, "detail": null}');
SELECT accepts($$decrement('A', 99, 'till', occurred_at => t('08:00'))$$, :'seen');
SELECT ledger_ends('A', 'decrement 08:00 -99/0/0/-99', 'correction 08:00 99/0/0/99');
SELECT replays($$decrement('A', 99, 'till', force => true)$$, '{"detail": null}');
SELECT refuses($$decrement('A', 98, 'till', occurred_at => t('08:00'))$$, 'key_conflict');
SELECT accepts($$decrement('A', 99, occurred_at => t('07:00'), force => true)$$, :'seen');
SELECT refuses($$decrement('A', 1, expected_version => 99, occurred_at => t('07:00'))$$, 'version_conflict');
SELECT refuses($$increment('A', 1, expected_version => 99, occurred_at => t('07:00'))$$, 'version_conflict');
SELECT refuses($$decrement('A', 11, occurred_at => t('08:01'))$$, 'insufficient');
SELECT accepts($$decrement('A', 1, occurred_at => t('08:01'))$$, '{"available": 9, "detail": null}');
SELECT accepts($$increment('A', 1, occurred_at => NULL)$$, '{"available": 10, "detail": null}');
SELECT ledger_ends('A', 'decrement 08:01 -1/0/0/-1', 'increment now 1/0/0/1');

-- Such a shipment frees the promise only, and such a return adds nothing.
CALL given_paid('a', 'A:4');
SELECT accepts($$ship('a', cart('A:3'), 'parcel', occurred_at => t('07:00'))$$, '{"detail.counted": true}');
SELECT ledger_ends('A', 'ship 07:00 0/-3/0/-3', 'correction 08:00 3/0/0/3');
SELECT level_is('A', 9, allocated => 1);
SELECT replays($$ship('a', cart('A:3'), 'parcel')$$, '{"detail": null}');
SELECT accepts($$return_lines('a', true, cart('A:2'), 'back', occurred_at => t('07:30'))$$, '{"detail.counted": true}');
SELECT ledger_ends('A', 'return 07:30 2/0/0/2', 'correction 08:00 -2/0/0/-2');
SELECT accepts($$return_lines('a', false, occurred_at => t('07:30'))$$);
SELECT level_is('A', 9, allocated => 1);
SELECT shows($$SELECT shipped, returned, to_ship FROM stock.order_lines WHERE order_key = 'a'$$, '3 3 1');
SELECT shows($$SELECT order_key, idempotency_key FROM stock.movements WHERE sku = 'A' AND kind = 'correction'
               AND order_key IS NOT NULL ORDER BY id$$, 'a parcel', 'a back');
SELECT refuses($$ship('a', cart('A:2'), 'more', occurred_at => t('07:00'))$$, 'exceeds_order');

-- The shortfall that a count made of a parcel goes with the parcel's message.
CALL given_shelf('B', 4);
CALL given_paid('b', 'B:4');
CALL given($$set_on_hand('B', 0, counted_at => t('10:00'))$$);
SELECT level_is('B', 0, allocated => 4, shortfall => 4);
SELECT refuses($$ship('b', occurred_at => t('11:00'))$$, 'insufficient');
SELECT accepts($$ship('b', occurred_at => t('09:00'))$$, '{"detail.counted": true}');
SELECT level_is('B', 0);

-- Each line goes by the count of its own item and location.
CALL given_shelf('C', 10);
CALL given_shelf('D', 10);
CALL given($$set_on_hand('C', 10, counted_at => t('10:00'))$$, $$set_on_hand('D', 10, counted_at => t('10:00'), location => 'north')$$,
           $$set_on_hand('D', 0, counted_at => t('12:00'), location => 'cage')$$);
CALL given_paid('cd', 'C:2 D:12');
SELECT accepts($$ship('cd', occurred_at => t('09:00'))$$, '{"detail.counted": true}');
SELECT stands('C', 'default available 10');
SELECT stands('D', 'cage', 'default', 'north available 10');
SELECT accepts($$return_lines('cd', true, cart('D:1'), 'r1', location => 'cage', occurred_at => t('11:00'))$$, '{"detail.counted": true}');
SELECT accepts($$return_lines('cd', true, cart('D:1'), 'r2', location => 'north', occurred_at => t('11:00'))$$, '{"detail": null}');
SELECT accepts($$increment('D', 3, location => 'default', occurred_at => t('09:00'))$$, '{"available": 3, "detail": null}');
SELECT accepts($$increment('D', 3, location => 'north', occurred_at => t('09:00'))$$, '{"available": 11, "detail.counted": true}');
SELECT refuses($$increment('D', 3, occurred_at => t('07:00'))$$, 'location_required');

-- A parcel that the count has seen leave is the reason for that location's shortfall, so it is not passed over.
CALL given_shelf('PICK', 2);
CALL given($$set_on_hand('PICK', 2, counted_at => t('08:00'), location => 'north')$$,
           $$place_order('pick', 'PICK', 4, locations => '{default, north}')$$, $$confirm_payment('pick', 'paid')$$,
           $$set_on_hand('PICK', 0, counted_at => t('10:00'), location => 'default')$$);
SELECT accepts($$ship('pick', cart('PICK:2'), 'first half', occurred_at => t('09:00'))$$, '{"detail.counted": true}');
SELECT stands('PICK', 'default', 'north allocated 2');

-- A transfer goes by the count at its origin, and its receipt by the count where it arrives.
SELECT accepts($$send_transfer('van', cart('D:30'), 'north', 'default', occurred_at => t('09:00'))$$, '{"detail.counted": true}');
SELECT stands('D', 'cage', 'default available 3 incoming 30', 'north available 11');
SELECT accepts($$receive_inbound('van', cart('D:5'), 'broken', 'cage', t('09:30'))$$, '{"detail.counted": true}');
SELECT accepts($$receive_inbound('van', occurred_at => t('09:30'))$$, '{"detail": null}');
SELECT stands('D', 'cage', 'default available 28', 'north available 11');
SELECT shows($$SELECT kind, location, on_hand_delta FROM stock.movements WHERE inbound_key = 'van' ORDER BY id$$,
             'transfer north -30', 'correction north 30', 'receive cage 5', 'correction cage -5', 'receive default 25');

-- create_item with units and set_available stand as counts.
CALL given($$create_item('FULL', 5)$$, $$create_item('EMPTY')$$);
SELECT accepts($$increment('FULL', 2, occurred_at => t('09:00'))$$, '{"available": 5, "detail.counted": true}');
SELECT accepts($$increment('EMPTY', 2, occurred_at => t('09:00'))$$, '{"available": 2, "detail": null}');
CALL given($$set_available('EMPTY', 2)$$);
SELECT accepts($$decrement('EMPTY', 1, occurred_at => t('10:00'))$$, '{"available": 2, "detail.counted": true}');
SELECT accepts($$decrement('EMPTY', 1, occurred_at => clock_timestamp())$$, '{"available": 1, "detail": null}');

-- A receipt that was counted fills no backorder, and one that was not does.
BEGIN;
CALL given_shelf('W', 0);
CALL given($$set_policy('W', backorder_limit => 5)$$, $$place_order('w', 'W', 3)$$, $$increment('W', 2, occurred_at => t('07:00'))$$);
SELECT settles(0);
SELECT has_units('w', 'W:0+3');
CALL given($$increment('W', 2, occurred_at => t('09:00'))$$);
SELECT settles(1);
SELECT has_units('w', 'W:2+1');
COMMIT;

-- A deficit: 30 left after a count of 10, so 20 must have come that nobody has reported yet.
CREATE PROCEDURE given_deficit(item text) LANGUAGE plpgsql AS $$
BEGIN
    CALL given_shelf(item, 100);
    CALL given(format($c$decrement(%L, 30, occurred_at => t('11:00'))$c$, item),
               format($c$set_on_hand(%L, 10, counted_at => t('10:00'))$c$, item));
END $$;
CALL given_deficit('E');
SELECT level_is('E', 0);
SELECT accepts($$increment('E', 7, occurred_at => t('09:00'))$$, '{"available": 0, "detail.counted": true}');
SELECT accepts($$increment('E', 1)$$, '{"available": 1}');
SELECT accepts($$increment('E', 15, occurred_at => t('10:30'))$$, jsonb_build_object('available', 1, 'version', version_of('E'), 'detail', NULL));
SELECT ledger_ends('E', 'increment 10:30 15/0/0/15', 'correction 10:00 -15/0/0/-15');
SELECT accepts($$increment('E', 8, occurred_at => t('12:00'))$$, '{"available": 4, "detail": null}');
SELECT ledger_ends('E', 'increment 12:00 8/0/0/8', 'correction 10:00 -5/0/0/-5');
SELECT accepts($$increment('E', 8, occurred_at => t('10:30'))$$, '{"available": 12}');

-- Every kind of receipt pays it, at its own location, and a later count replaces it.
CREATE FUNCTION after_deficit(steps text[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    item text := md5(steps::text);
    step text;
BEGIN
    CALL given_deficit(item);
    FOREACH step IN ARRAY steps LOOP
        CALL given(format(step, item));
    END LOOP;
    RETURN stock.available(item);
END $$;
SELECT is(after_deficit(steps), want::bigint, one_line(format('a deficit of 20, then %s: %s', steps, want)))
FROM (VALUES ($$increment(%L, 25, occurred_at => t('10:30'))$$)) AS late (receipt), LATERAL (VALUES
    (ARRAY[receipt], 5),
    (ARRAY[$$expect_inbound(%1$L, cart(%1$L || ':25'))$$, $$receive_inbound(%L, occurred_at => t('10:30'))$$], 5),
    (ARRAY[$$increment(%L, 25, location => 'north')$$, 'place_order(%1$L, %1$L, 25)', 'defer_payment(%L)', 'ship(%L)',
           $$return_lines(%L, true, location => 'default', occurred_at => t('10:30'))$$], 5),
    (ARRAY[$$increment(%L, 25, location => 'north', occurred_at => t('10:30'))$$], 25),
    (ARRAY[$$set_on_hand(%L, 20, counted_at => t('10:15'))$$, receipt], 15),
    (ARRAY[$$set_on_hand(%L, 40, counted_at => t('10:15'))$$, receipt], 35),
    (ARRAY[$$set_on_hand_batch(cart(%L || ':40'), t('10:15'))$$, receipt], 35),
    (ARRAY[receipt, $$set_on_hand(%L, 10, counted_at => t('10:00'))$$], 5),
    (ARRAY['set_available(%L, 3)', receipt], 3),
    (ARRAY['repair(%L)', receipt], 5)) AS cases (steps, want);
SELECT count(*) AS drained FROM stock.take_events('s', 10000) \gset

-- force takes what is available, then safety stock, then orders' units, and no more than is on hand.
CALL given_item('F', 10, '2');
CALL given($$place_order('cart', 'F', 3)$$);
CALL given_paid('sold', 'F:2');
SELECT refuses($$decrement('F', 6)$$, 'insufficient', short('F 6/5'));
SELECT refuses($$decrement('F', 6, force => NULL)$$, 'insufficient');
SELECT refuses($$decrement('F', 11, force => true)$$, 'insufficient', short('F 11/10'));
SELECT accepts($$decrement('F', 4, force => true)$$, '{"available": 0}');
SELECT stands('F', 'default reserved 3 allocated 2 withheld 1');
SELECT is_empty($$SELECT * FROM stock.take_events('s')$$, 'no order has lost a unit yet');
SELECT accepts($$decrement('F', 3, 'forced', force => true)$$, jsonb_build_object('version', version_of('F') + 1));
SELECT stands('F', 'default reserved 3 allocated 2 shortfall 2');
SELECT ledger_ends('F', 'decrement now -1/0/2/-3');
SELECT shows($$SELECT kind, sku, detail FROM stock.take_events('s')$$, 'shortfall F {"shortfall": 2}');
SELECT replays($$decrement('F', 3, 'forced')$$);
SELECT refuses($$decrement('F', 4, force => true)$$, 'insufficient', short('F 4/3'));
SELECT accepts($$decrement('F', 3, force => true)$$);
SELECT shows($$SELECT kind, sku, detail FROM stock.take_events('s')$$, 'shortfall F {"shortfall": 5}');
SELECT refuses($$decrement('F', 1, force => true)$$, 'insufficient', short('F 1/0'));
CALL given($$cancel_order('cart')$$, $$increment('F', 5)$$);
SELECT stands('F', 'default available 1 allocated 2 withheld 2');
SELECT refuses($$decrement('F', 1, expected_version => 1, force => true)$$, 'version_conflict');
CALL given($$archive_item('F')$$);
SELECT refuses(call, 'archived')
FROM unnest(ARRAY[$$decrement('F', force => true)$$, $$decrement('F', occurred_at => t('07:00'))$$]) AS call;

-- It takes units that wait for a fill, and stays at its location.
BEGIN;
CALL given_item('G', 0, 'backorder_limit => 5');
CALL given($$place_order('g', 'G', 3)$$, $$increment('G', 3)$$);
SELECT refuses($$decrement('G', 2)$$, 'insufficient');
SELECT accepts($$decrement('G', 2, force => true)$$);
SELECT settles(1);
SELECT has_units('g', 'G:1+2');
SELECT can_sell('G', 3);
COMMIT;
CALL given_stock('H@north:2 H@default:9');
CALL given($$place_order('h', 'H', 2, locations => '{north}')$$);
SELECT refuses($$decrement('H', 3, location => 'north', force => true)$$, 'insufficient', short('H 3/2'));
SELECT accepts($$decrement('H', 1, location => 'north', force => true)$$);
SELECT stands('H', 'default available 9', 'north reserved 2 shortfall 1');
SELECT shows($$SELECT sku, detail FROM stock.take_events('s')$$, 'H {"location": "north", "shortfall": 1}');

SELECT rejects(format(call, $$occurred_at => now() + '1 min'$$), 'occurred_at', '22023')
FROM unnest(ARRAY[$$increment('A', 1, %s)$$, $$increment('A', 50, 'note', %s)$$, $$decrement('A', %s)$$, $$decrement('NONE', %s)$$,
                  $$ship('a', %s)$$, $$return_lines('a', true, %s)$$, $$receive_inbound('van', %s)$$,
                  $$send_transfer('next', cart('A:1'), 'default', 'north', %s)$$]) AS call;

-- Corrections balance the books before and after prune, which also forgets an old deficit.
CALL given_deficit('OLD');
SELECT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', 'the books are true');
SELECT is(stock.prune('1 day'), 0::bigint, 'prune goes by when a movement was entered');
CALL wait_past(clock_timestamp() + '1 ms');
SELECT cmp_ok(stock.prune('1 ms', 100000), '>', 0::bigint, 'history is pruned');
SELECT is_empty('TABLE stock.deficit', 'and deficits with it');
SELECT accepts($$increment('OLD', 25, occurred_at => t('10:30'))$$, '{"available": 25}');
SELECT accepts($$increment('OLD', 25, occurred_at => t('09:30'))$$, '{"available": 25, "detail.counted": true}');

\ir lib/end.psql
