-- Each limit: at it the call works, past it there is an error.  arguments.sql goes past them for every parameter.
\ir lib/begin.psql

-- Names of 255 bytes that do not compress, all in one row and one index entry.
CREATE FUNCTION noise(bytes int, seed text DEFAULT '') RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT left(string_agg(md5(seed || n), ''), bytes) FROM generate_series(0, bytes / 32) AS n
$$;
SELECT accepts(format(template, noise(255), noise(1024))) FROM unnest(ARRAY[
    'subscribe(%1$L, shop => %1$L)', 'create_item(%1$L, 9, %1$L)', 'decrement(%1$L, 1, %1$L, NULL, %2$L, %1$L)',
    'set_sale(%1$L, ARRAY[%1$L], per_buyer => 5, required_tags => ARRAY[%1$L], buyer_rate => 9, shop => %1$L)',
    $$place_order(%1$L, %1$L, 1, %1$L, NULL, %1$L, '{"tags": ["%1$s"]}', %1$L)$$,
    'begin_payment(%1$L, %1$L, shop => %1$L)', 'cancel_order(%1$L, %2$L, true, %1$L)',
    'block(%1$L, reason => %2$L, shop => %1$L)', $$acquire_lease(%1$L, '1 h', shop => %1$L)$$]) AS template;
SELECT accepts(format(template, noise(255), noise(1024))) FROM unnest(ARRAY[
    'set_location(%1$L, shop => %1$L)', $$send_transfer(%1$L, cart('%1$s:2'), 'default', %1$L, shop => %1$L)$$,
    $$receive_inbound(%1$L, cart('%1$s:1'), reverse(%1$L), %1$L, shop => %1$L)$$, 'close_inbound(%1$L, %2$L, %1$L)']) AS template;
SELECT shows($$SELECT order_key = noise(255), buyer = noise(255), payment_ref = noise(255), cancel_reason = noise(1024)
               FROM stock.orders$$, 'true true true true');
SELECT shows($$SELECT reason = noise(1024) FROM stock.movements WHERE kind = 'decrement'$$, 'true');
SELECT shows($$SELECT detail ->> 'reason' = noise(1024) FROM stock.take_events(noise(255), shop => noise(255))
               WHERE kind = 'cancelled'$$, 'true');
SELECT answers(format('rate_limit(%L, 0.001, shop => noise(255))', noise(254) || last), '{"allowed": true}')
FROM unnest('{a, b}'::text[]) AS last;

-- The limit is in bytes, and for a SKU it applies after trimming.
SELECT accepts($$create_item(repeat(U&'\20AC', 85))$$);
SELECT rejects($$create_item(repeat(U&'\20AC', 85) || 'x')$$, 'sku', '22001');
SELECT accepts($$create_item(' ' || repeat('x', 255) || ' ')$$);
SELECT rejects($$decrement('A', reason => repeat(U&'\00E9', 513))$$, 'reason', '22001');

-- A quantity and a level go up to 10^15.
\set most 1000000000000000
SELECT accepts(format($$create_item('MAX', %s)$$, :most), jsonb_build_object('available', :most));
SELECT rejects($$increment('MAX', 1)$$, 'quantity', '22003');
SELECT accepts(format($$set_sale('max', '{MAX}', %1$s, per_buyer => %1$s, exclusive => false)$$, :most));
SELECT accepts(format($$place_order('all', 'MAX', %s, 'ann', sale_key => 'max')$$, :most));
SELECT rejects($$increment('MAX', 1)$$, 'quantity', '22003');
SELECT rejects($$set_available('MAX', 1)$$, 'quantity', '22003');
SELECT accepts(format($$set_on_hand('MAX', %s)$$, :most));
SELECT accepts($$set_on_hand('MAX', 0)$$);
SELECT level_is('MAX', 0, reserved => :most, shortfall => :most);
SELECT accepts(format($$increment('MAX', %s)$$, :most));
CALL given($$confirm_payment('all', 'p')$$, $$ship('all')$$);
SELECT accepts(format($$set_available('MAX', %s)$$, :most));
SELECT rejects($$return_lines('all', true, cart('MAX:1'), 'k')$$, 'quantity|lines|restock', '22003');
SELECT accepts(format($$decrement('MAX', %s)$$, :most), '{"available": 0}');
SELECT accepts($$return_lines('all', true)$$);
SELECT level_is('MAX', :most);

-- That limit is for each location.
CALL given($$set_location('depot')$$, format($$create_item('TWICE', %s)$$, :most), $$expect_inbound('more', cart('TWICE:1'))$$);
SELECT accepts(format($$increment('TWICE', %s, location => 'depot')$$, :most));
SELECT level_is('TWICE', 2 * :most);
SELECT rejects($$receive_inbound('more')$$, 'quantity|lines', '22003');

-- It holds for a sum of lines too, and for a count with what came in since.
SELECT rejects(format($$place_cart('sum', cart('MAX:%s MAX:1'))$$, :most), 'quantity|lines', '22003');
SELECT accepts(format($$place_cart('sum', cart('MAX:%s MAX:1'))$$, :most - 1));
CALL given($$create_item('LATE')$$, $$increment('LATE', 1)$$);
SELECT rejects(format($$set_on_hand('LATE', %s, counted_at => '2020-01-01')$$, :most), 'quantity', '22003');
SELECT shows(format($$SELECT outcome FROM stock.set_on_hand_batch(cart('LATE:%s NEW:%1$s'), '2020-01-01', true)$$, :most),
             'invalid', 'ok');

-- Totals across lines and orders can pass 2^63.
CREATE FUNCTION many_lines(prefix text, lines int, quantity bigint DEFAULT 1) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_agg(jsonb_build_object('sku', prefix || n, 'quantity', quantity)) FROM generate_series(1, lines) AS n
$$;
CREATE FUNCTION many_orders(prefix text, orders int, lines jsonb) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_agg(jsonb_build_object('order_key', prefix || n, 'lines', lines)) FROM generate_series(1, orders) AS n
$$;
CREATE FUNCTION outcomes(call text) RETURNS text[] LANGUAGE sql AS $$
    SELECT rows_of(format('SELECT outcome, count(*) FROM stock.%s GROUP BY 1 ORDER BY 1', call))
$$;
SELECT is(outcomes(format($$place_batch(many_orders('greedy', 10000, cart('NEW:%s')))$$, :most)),
          '{insufficient 9999, ok 1}', 'a batch may have 10,000 orders, each for 10^15');
SELECT rejects($$place_batch(many_orders('more', 10001, cart('LATE:1')))$$, 'orders');

-- A cart has up to 1,000 lines, from placement to return.
SELECT is(outcomes(format($$set_on_hand_batch(many_lines('L', 1001, %s), create_missing => true)$$, :most)), '{ok 1001}',
          'a thousand and one items');
SELECT rejects(format(template, $$many_lines('L', 1001)$$), 'lines')
FROM unnest(ARRAY[$$place_cart('big', %s)$$, $$amend_order('big', %s)$$, $$ship('big', %s, 'k')$$,
                  $$cancel_lines('big', %s, 'k')$$, $$return_lines('big', true, %s, 'k')$$, $$move_order('big', 'default', %s)$$,
                  $$place_batch(many_orders('big', 1, %s))$$]) AS template;
SELECT rejects($$place_cart('big', cart(trim(repeat('L1:1 ', 1001))))$$, 'lines');
SELECT accepts(call) FROM unnest(ARRAY[
    $$set_sale('wide', ARRAY(SELECT 'L' || generate_series(1, 1000)), exclusive => false)$$,
    format($$place_cart('big', many_lines('L', 1000, %s), 'ann', sale_key => 'wide')$$, :most),
    $$amend_order('big', many_lines('L', 1001, 3) - 0, 'big-1')$$, $$confirm_payment('big', 'p')$$,
    $$ship('big', many_lines('L', 1001, 2) - 0, 'big-2')$$, $$cancel_lines('big')$$, $$return_lines('big', true)$$]) AS call;
SELECT shows($$SELECT count(*), sum(shipped), sum(cancelled), sum(returned) FROM stock.order_lines WHERE order_key = 'big'$$,
             '1000 2000 1000 2000');

-- A batch has up to 100,000 lines or counts.
SELECT is(outcomes($$place_batch(many_orders('wide', 100, cart(trim(repeat('L1:1 ', 1000)))))$$), '{ok 100}',
          'a batch may have 100,000 lines');
SELECT rejects($$place_batch(many_orders('wider', 100, many_lines('L', 1000)) || many_orders('one', 1, cart('L1:1')))$$,
               'orders');
SELECT is(outcomes($$set_on_hand_batch(many_lines('L', 100000, 5))$$), '{ok 1001, unknown_sku 98999}',
          'a count may have 100,000 rows');
SELECT rejects($$set_on_hand_batch(many_lines('L', 100001))$$, 'counts');

-- An inbound has up to 10,000 lines.
CALL given($$set_location('depot', shop => 'wide')$$);
SELECT is(outcomes($$set_on_hand_batch(many_lines('L', 10000, 2), NULL, true, 'wide')$$), '{ok 10000}', 'ten thousand items');
SELECT rejects(format(template, $$many_lines('L', 10001)$$), 'lines', '22003')
FROM unnest(ARRAY[$$expect_inbound('i', %s)$$, $$send_transfer('i', %s, 'default', 'depot')$$,
                  $$receive_inbound('i', %s, 'k')$$]) AS template;
SELECT accepts(call) FROM unnest(ARRAY[
    $$expect_inbound('bought', many_lines('L', 10000), shop => 'wide')$$,
    $$send_transfer('sent', many_lines('L', 10000, 2), 'default', 'depot', shop => 'wide')$$,
    $$receive_inbound('sent', many_lines('L', 10000), 'k', shop => 'wide')$$, $$close_inbound('sent', shop => 'wide')$$]) AS call;
SELECT shows($$SELECT location, sum(on_hand), sum(incoming) FROM stock.location_levels WHERE shop = 'wide' GROUP BY 1 ORDER BY 1$$,
             'default 0 10000', 'depot 10000 0');

-- A shop has up to 10,000 locations, default among them, and an order can list 1,000.
CREATE FUNCTION stores(first int, last int) RETURNS text[] LANGUAGE sql AS $$
    SELECT array_agg('store ' || n ORDER BY n) FROM generate_series(first, last) AS n
$$;
SELECT shows($$SELECT count(*) FROM unnest(stores(1, 9999)) AS store, stock.set_location(store, shop => 'chain') WHERE ok$$, '9999');
SELECT rejects($$set_location('one more', shop => 'chain')$$, 'locations?', '22003');
SELECT accepts(format($$set_location(%L, 1, shop => 'chain')$$, place)) FROM unnest('{store 1, default}'::text[]) AS place;
SELECT is(outcomes($$set_on_hand_batch((SELECT jsonb_agg(jsonb_build_object('sku', 'A', 'quantity', 1, 'location', store))
                                        FROM unnest(stores(8999, 9999)) AS store), NULL, true, 'chain')$$),
          '{ok 1001}', 'an item in a thousand and one stores');
SELECT rejects(call, 'locations', '22003') FROM unnest(ARRAY[
    $$place_order('o', 'A', locations => stores(1, 1001))$$, $$place_cart('o', cart('A:1'), locations => stores(1, 1001))$$,
    $$place_batch(jsonb_set(many_orders('o', 1, cart('A:1')), '{0, locations}', to_jsonb(stores(1, 1001))))$$]) AS call;
SELECT refuses($$place_order('listed', 'A', 1001, shop => 'chain', locations => stores(9000, 9999))$$, 'insufficient');
SELECT accepts(call) FROM unnest(ARRAY[
    $$place_order('listed', 'A', 1000, shop => 'chain', locations => stores(9000, 9999))$$, $$cancel_order('listed', shop => 'chain')$$,
    $$place_order('all', 'A', 1001, shop => 'chain')$$, $$confirm_payment('all', 'p', 'chain')$$, $$ship('all', shop => 'chain')$$]) AS call;
SELECT shows($$SELECT count(*), sum(shipped) FROM stock.order_sources WHERE shop = 'chain'$$, '1001 1001');

-- Lists of names are bounded too.
SELECT accepts($$set_sale('wide', array_fill('L1'::text, '{100000}'), required_tags => array_fill('t'::text, '{1000}'))$$);
SELECT rejects($$set_sale('wide', array_fill('L1'::text, '{100001}'))$$, 'skus');
SELECT rejects($$set_sale('wide', required_tags => array_fill('t'::text, '{1001}'))$$, 'required_tags');

-- A context has up to 8 kB of text.
CREATE FUNCTION context_of(bytes int) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_object('address', noise(bytes - length('{"address": ""}')))
$$;
CALL given($$create_item('A', 100)$$, $$set_sale('post', '{A}', max_per_address => 1, exclusive => false)$$);
SELECT accepts($$place_order('c1', 'A', sale_key => 'post', context => context_of(8192))$$);
SELECT accepts($$place_order('c2', 'A', sale_key => 'post', context => context_of(8192))$$, '{"detail.in_review": true}');
SELECT shows($$SELECT address = context_of(8192) ->> 'address' FROM stock.reviews$$, 'true');
SELECT rejects($$place_order('c3', 'A', context => context_of(8193))$$, 'context');
SELECT rejects($$place_batch(jsonb_set(many_orders('c', 1, cart('A:1')), '{0, context}', context_of(8193)))$$, 'context');

-- A duration runs from a microsecond to 366 days.
SELECT sets_deadline(format(template, span), span::interval)
FROM unnest(ARRAY['1 microsecond', '366 days']) AS span,
     unnest(ARRAY[$$place_order(%1$L, 'A', ttl => %1$L)$$, $$acquire_lease(%1$L, %1$L, %1$L)$$]) AS template;
SELECT sets_deadline(call, '366 days') FROM unnest(ARRAY[
    $$extend_order('c1', '366 days')$$, $$begin_payment('c1', 'p', '8784 hours')$$,
    $$renew_lease('366 days', (SELECT token FROM stock.leases WHERE name = '366 days'), '366 days')$$]) AS call;
SELECT accepts($$decrement_cas('A', max_attempts => 2147483647, retry_for => '366 days')$$);
SELECT accepts($$set_sale('post', ttl => '366 days', min_account_age => '20 years', address_window => '20 years',
                          starts_at => '4713-01-01 BC', ends_at => '294276-01-01')$$);
SELECT shows($$SELECT phase FROM stock.sale_status('post')$$, 'live');
SELECT refuses($$place_order('c3', 'A', sale_key => 'post', context => '{"address": "x", "registered_at": "294276-01-01"}')$$,
               'not_eligible');
SELECT accepts($$place_order('c3', 'A', sale_key => 'post', context => '{"address": "x", "registered_at": "4713-01-01 BC"}')$$);

-- Arguments that come from a table may be compressed, out of line, or have a short header.
CREATE TABLE stored (storage text, sku text, name text, reason text, lines jsonb, context jsonb, orders jsonb, skus text[],
                     spend numeric, network inet, huge text) WITH (toast_tuple_target = 128);
CREATE FUNCTION store(storage text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (SELECT 'ALTER TABLE stored ' || string_agg(format('ALTER %I SET STORAGE %s', attname, storage), ', ')
             FROM pg_attribute WHERE attrelid = 'stored'::regclass AND attnum > 0);
    INSERT INTO stored
    VALUES (storage, rpad(storage, 255, 's'), rpad(storage, 255, 'n'), repeat('r', 1024),
            cart(trim(repeat(rpad(storage, 255, 's') || ':1 ', 100))), jsonb_build_object('address', repeat('a', 8000)),
            many_orders(storage, 100, cart(rpad(storage, 255, 's') || ':1')), array_fill(rpad(storage, 255, 's'), '{100}'),
            1.5, '192.0.2.0/24', repeat('x', 1000000));
END $$;
SELECT count(store(storage)) AS stored FROM unnest('{extended, external}'::text[]) AS storage \gset
SELECT shows($$SELECT storage, pg_column_size(sku) < 100, pg_column_size(lines) < 10000 FROM stored ORDER BY 1$$,
             'extended true true', 'external false false');
SELECT shows(format('SELECT bool_and(r.ok) FROM stored AS s, stock.%s AS r', call), 'true') FROM unnest(ARRAY[
    'create_item(s.sku, 500)', 'create_item(s.sku, 500, s.name)', 'decrement(s.sku, 1, s.name, NULL, s.reason, s.name)',
    'set_sale(s.name, s.skus, exclusive => false, max_per_address => 1)',
    'place_cart(s.name, s.lines, s.name, NULL, s.name, s.context)', 'place_batch(s.orders)', 'confirm_payment(s.name, s.name)',
    'ship(s.name, s.lines, s.name)', 'set_sale(s.name, required_tags => s.skus, min_spend => s.spend)',
    'block(s.name, s.network, NULL, s.reason)']) AS call;
SELECT throws_ok(format('SELECT * FROM stored AS s, stock.%s', call), '22001', NULL, call)
FROM unnest(ARRAY['decrement(s.huge)', 'decrement(s.sku, 1, s.huge)', 'decrement(s.sku, reason => s.huge)',
                  'decrement(s.sku, shop => s.huge)']) AS call;
-- What was stored from them does not point into that table.
DROP TABLE stored;
SELECT shows($$SELECT length(skus[1]), length(required_tags[1]), min_spend FROM stock.sales WHERE min_spend > 0$$,
             '255 255 1.5', '255 255 1.5');
SELECT shows($$SELECT DISTINCT reason = repeat('r', 1024) FROM stock.blocks WHERE shop = 'default'$$, 'true');

\ir lib/end.psql
