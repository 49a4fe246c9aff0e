-- Two shops never meet.
\ir lib/begin.psql
\ir lib/calls.psql

SELECT set_eq($$SELECT function, jsonb_object_keys(arguments) FROM example$$,
              $$SELECT function, name FROM parameter
                WHERE name <> 'shop' AND function <> 'drop_shop' AND function IN (SELECT function FROM parameter WHERE name = 'shop')$$,
              'there is an example of every function that takes a shop, with all its arguments');

-- What the views show of one shop.
CREATE FUNCTION picture(of_shop text) RETURNS text[] LANGUAGE sql AS $$
    SELECT array_agg(line ORDER BY line)
    FROM pg_class, unnest(rows_of(format('SELECT * FROM %s WHERE shop = %L', oid::regclass, of_shop))) AS line
    WHERE relnamespace = 'stock'::regnamespace AND relkind = 'v' AND relname <> 'stats'
$$;

-- The same names, keys and buyers get the same answers in each new shop, and the first shop notices nothing.
CREATE TABLE first AS SELECT run_examples('default') AS answers;
SELECT shows($$SELECT r ->> 'outcome' FROM first, jsonb_array_elements(answers) AS r WHERE r -> 'ok' = 'false'$$,
             'late_payment', 'not_holder', 'not_holder');
ALTER TABLE first ADD picture text[];
UPDATE first SET picture = picture('default');

SELECT is(run_examples(shop), answers, format('shop %L gives the same answers', shop))
FROM first, unnest(ARRAY['other', 'Default', 'default ', 'defaul', U&'\00E9', $$o'; --$$, repeat('s', 255)]) AS shop;
SELECT is(picture('default'), picture, 'the first shop is as it was') FROM first;
SELECT is(cardinality(picture('other')), cardinality(picture), 'another shows as many rows') FROM first;
SELECT is(picture('nowhere'), NULL, 'an unused shop shows none');

-- What exists in one shop is unknown in another.
SELECT refuses($$decrement('A', 1, 'k1', shop => 'empty')$$, 'unknown_sku');
SELECT refuses($$cancel_order('o1', shop => 'empty')$$, 'unknown_order');
SELECT refuses($$create_item('W', 1, 'empty', 'north')$$, 'unknown_location');
SELECT refuses($$close_inbound('i1', shop => 'empty')$$, 'unknown_inbound');
SELECT refuses($$end_sale('drop', shop => 'empty')$$, 'unknown_sale');
SELECT refuses($$set_sale('drop', '{A}', shop => 'empty')$$, 'unknown_sku');
SELECT refuses(format($$release_lease('job', %s, 'empty')$$, token), 'not_holder') FROM stock.leases WHERE shop = 'default';
SELECT refuses($$set_policy('P', 1, shop => 'empty')$$, 'unknown_sku');
SELECT shows($$SELECT state FROM stock.availability('{P}', shop => 'empty')$$, 'unknown_sku');
SELECT refuses($$defer_payment('o1', 'empty')$$, 'unknown_order');
SELECT refuses($$rename_item('A', 'Z', 'empty')$$, 'unknown_sku');
SELECT refuses($$import_orders('[{"order_key": "o7", "status": "paid", "lines": [{"sku": "U", "quantity": 2}]}]', 'empty')$$, 'unknown_sku');
SELECT replays($$forget_buyer('ann', 'empty')$$);
SELECT is(stock.available('A', 'empty'), NULL, 'no level');
SELECT is_empty($$SELECT * FROM stock.take_events('mailer', shop => 'empty')$$, 'no events');
SELECT shows($$SELECT phase FROM stock.sale_status('drop', 'empty')$$, 'unknown');

-- A shop and a name are not glued together.
CALL given($$create_item('bc', 1, 'a')$$, $$create_item('c', 1, 'ab')$$, $$place_order('bc', 'bc', shop => 'a')$$,
           $$acquire_lease('bc', '1 h', shop => 'a')$$);
SELECT accepts($$place_order('c', 'c', shop => 'ab')$$);
SELECT accepts($$acquire_lease('c', '1 h', shop => 'ab')$$);
SELECT answers(call, '{"allowed": true}')
FROM unnest(ARRAY[$$rate_limit('bc', 0.001, shop => 'a')$$, $$rate_limit('c', 0.001, shop => 'ab')$$,
                  $$rate_limit('a', 0.001, shop => 'bc')$$]) AS call;

-- Nor do sales of one name share their rules, counts or rates.
CALL given($$create_item('S', 9, 'x')$$, $$create_item('S', 9, 'y')$$, $$create_item('S', 9, 'z')$$,
           $$set_sale('s', '{S}', 1, per_buyer => 1, buyer_rate => 0.001, ip_rate => 0.001, shop => 'x')$$,
           $$set_sale('s', '{S}', 1, per_buyer => 1, buyer_rate => 0.001, ip_rate => 0.001, shop => 'y')$$);
SELECT accepts(format($$place_order('o', 'S', 1, 'ann', NULL, 's', '{"ip": "192.0.2.1"}', %L)$$, shop))
FROM unnest('{x, y}'::text[]) AS shop;
SELECT accepts($$place_order('o', 'S', shop => 'z')$$);

\ir lib/end.psql
