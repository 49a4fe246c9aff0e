-- The forms that JSON arguments may take.
\ir lib/begin.psql

CALL given($$create_item('A', 10000)$$, $$create_item('42', 10000)$$, $$create_item('12345678901234567890123', 10)$$,
           $$place_order('open', 'A')$$, $$place_order('two', 'A', 2)$$, $$place_order('numbered', '42', 2)$$);
CALL given_paid('paid', 'A:10');

-- A form is right if it replays the plain order.
SELECT replays(format($$place_cart('two', '[{"sku": "A", "quantity": %s}]')$$, quantity))
FROM unnest(ARRAY['2', '2.0', '2.000000000000000000000', '0.2e1', '"2"', '"002"', '"0000000000000000000000002"']) AS quantity;
SELECT replays(format($$place_cart('numbered', '[{"sku": %s, "quantity": 2}]')$$, sku))
FROM unnest(ARRAY['42', '42.0', '4.2e1', '"42"', '" 42\u00a0"']) AS sku;
SELECT accepts($$place_cart('long', '[{"sku": 12345678901234567890123, "quantity": 1}]')$$);
SELECT refuses($$place_cart('padded', '[{"sku": "042", "quantity": 1}]')$$, 'unknown_sku');
SELECT accepts($$place_cart('thousands', '[{"sku": "A", "quantity": 1e3}, {"sku": "A", "quantity": "1001"}]')$$);
SELECT shows($$SELECT quantity FROM stock.order_lines WHERE order_key = 'thousands'$$, '2001');

-- Every function that takes lines reads them alike, and a good line beside a bad one changes nothing.
CREATE TABLE bad_lines (lines text, argument text);
INSERT INTO bad_lines
SELECT format('[{"sku": "A", "quantity": 5}, {"sku": "A", "quantity": %s}]', quantity), 'quantity'
FROM unnest(ARRAY['0', '-1', '0.0', '1.5', '0.999999999999999999999', '1e-3', '1e16', '1e100', '1e100000', '-1e100',
                  '18446744073709551617', 'null', 'true', '[1]', '{}', '""', '"0"', '"-1"', '"+1"', '"1.0"', '"1e2"', '" 1"',
                  '"1 "', '"0x1"', '"1_0"', '"two"', '"\u0662"', '"18446744073709551617"', '"NaN"']) AS quantity
UNION ALL
SELECT format('[{"sku": %s, "quantity": 1}]', sku), 'sku'
FROM unnest(ARRAY['null', '""', '" "', '1.5', '1e300', 'true', '["A"]', '{}', to_json(repeat('x', 256))::text]) AS sku
UNION ALL VALUES
    ('[{"sku": "A"}]', 'quantity'), ('[{"quantity": 1}]', 'sku'), ('[{"sku": "A", "qty": 1}]', 'qty|quantity'),
    ('[{"sku": "A", "quantity": 1, "price": 5}]', 'price'), ('[{"sku": "A", "quantity": 1, "SKU": "B"}]', 'SKU'),
    ('[]', 'lines'), ('{"sku": "A", "quantity": 1}', 'lines'), ('[[]]', 'lines'), ('["A"]', 'lines'), ('[null]', 'lines'),
    ('"[]"', 'lines'), ('7', 'lines');

SELECT rejects(format(template, lines), argument)
FROM bad_lines,
     unnest(ARRAY[$$place_cart('new', %L)$$, $$amend_order('open', %L)$$, $$ship('paid', %L, 'k')$$,
                  $$cancel_lines('paid', %L, 'k')$$, $$return_lines('paid', true, %L, 'k')$$,
                  $$move_order('paid', 'default', %L)$$, $$expect_inbound('new', %L)$$,
                  $$send_transfer('new', %L, 'default', 'north')$$, $$receive_inbound('new', %L, 'k')$$,
                  $$place_batch('[{"order_key": "new", "lines": %s}]')$$]) AS template;
SELECT rejects($$place_cart('new', 'null')$$, 'lines');

-- The orders of a batch.
CREATE FUNCTION batch_of(fields jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT format('place_batch(%L)', jsonb_build_array(
        jsonb_build_object('order_key', md5(fields::text), 'lines', cart('A:1')) || fields))
$$;
CALL given($$set_sale('7', '{A}', exclusive => false)$$);

SELECT accepts(batch_of('{"order_key": 1001, "buyer": 5.0, "sale_key": 7}'), '{"order_key": "1001"}');
SELECT replays($$place_order('1001', 'A', 1, '5', sale_key => '7')$$);
SELECT accepts(batch_of('{"order_key": " k ", "buyer": " b "}'), '{"order_key": " k "}');
SELECT replays($$place_order(' k ', 'A', 1, ' b ')$$);
CALL given($$set_location('12')$$, $$increment('42', 1, location => '12')$$);
SELECT accepts(batch_of('{"order_key": "store", "lines": [{"sku": 42, "quantity": 1}], "locations": [12], "split": false}'));
SELECT replays($$place_order('store', '42', locations => '{12}', split => false)$$);
SELECT answers($$set_on_hand_batch('[{"sku": 42, "quantity": 4, "location": 12}]')$$, '{"available": 3}');
SELECT sets_deadline(batch_of('{"buyer": null, "ttl": null, "sale_key": null, "context": null}'), '15 min');
SELECT sets_deadline(batch_of(jsonb_build_object('ttl', ttl::jsonb)), span::interval)
FROM (VALUES ('90', '90 s'), ('90.5', '90.5 s'), ('"90"', '90 s'), ('"20 min"', '20 min'), ('"PT20M"', '20 min'),
             ('"P1DT1H"', '25 h'), ('"01:30:00"', '90 min'), ('31622400', '366 days')) AS forms (ttl, span);

SELECT rejects(batch_of(jsonb_build_object(field, value::jsonb)), field)
FROM (SELECT 'ttl', unnest(ARRAY['0', '-5', '31622401', '1e30', '1e400', '1e-400', 'true', '[]', '{}', '""', '"soon"', '"0"',
                                 '"-1 min"', '"367 days"', '"999999999999 years"', '"infinity"'])
      UNION ALL
      SELECT field, unnest(ARRAY['""', '1.5', 'true', '[]', '{}', to_json(repeat('x', 256))::text])
      FROM unnest('{order_key, buyer, sale_key}'::text[]) AS field
      UNION ALL
      SELECT 'locations', unnest(ARRAY['"default"', '{}', '[]', '[null]', '[""]', '[" "]', '[true]', '[1.5]', '[["default"]]',
                                       to_json(ARRAY[repeat('x', 256)])::text])
      UNION ALL
      SELECT 'split', unnest(ARRAY['"true"', '0', '[]', '{}'])
      UNION ALL
      VALUES ('order_key', 'null'), ('lines', 'null'), ('context', '[]'), ('context', '"text"'), ('shop', '"other"'),
             ('sku', '"A"')) AS cases (field, value);
SELECT rejects(format('place_batch(%L)', orders), argument)
FROM (VALUES ('[{"lines": [{"sku": "A", "quantity": 1}]}]', 'order_key'), ('[{"order_key": "k"}]', 'lines'),
             ('{}', 'orders'), ('null', 'orders'), ('[1]', 'orders'), ('[[]]', 'orders')) AS cases (orders, argument);

-- The context is checked whether or not a rule needs it.
SELECT accepts(format($$place_order(%1$L, 'A', context => %1$L)$$, context))
FROM unnest(ARRAY['{}', '{"ip": "2001:db8::1"}', '{"tags": []}', '{"spend": 0}', '{"spend": 19.99}',
                  '{"ip": null, "address": null, "registered_at": null, "spend": null, "tags": null}',
                  '{"ip": "192.0.2.1", "address": "1 High St", "registered_at": "2020-01-01T00:00:00Z", "spend": 5, "tags": ["a"]}'
            ]) AS context;
SELECT rejects(format($$place_order('new', 'A', context => %L)$$, jsonb_build_object(fact, value::jsonb)), fact)
FROM (SELECT 'ip', unnest(ARRAY['""', '"localhost"', '"192.0.2.256"', '"192.0.2.1, 192.0.2.2"', '":::"', '1', '[]', 'true'])
      UNION ALL SELECT 'registered_at', unnest(ARRAY['""', '"last spring"', '"2020-13-01"', '"infinity"', '"-infinity"', '[]', 'true'])
      UNION ALL SELECT 'spend', unnest(ARRAY['""', '"a lot"', '"NaN"', '"Infinity"', '[]', 'true'])
      UNION ALL SELECT 'tags', unnest(ARRAY['"member"', '{}', '[null]', '[["member"]]', '[true]', '1'])
      UNION ALL SELECT 'address', unnest(ARRAY['[]', '{}', 'true'])
      UNION ALL VALUES ('email', '"a"'), ('IP', '"192.0.2.1"')) AS cases (fact, value);

-- Deep nesting is an error like any other.
CREATE FUNCTION nested(opening text, closing text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT (repeat(opening, 3000) || '1' || repeat(closing, 3000))::jsonb
$$;
SELECT rejects(format(template, deep), argument)
FROM unnest(ARRAY[$$nested('[', ']')$$, $$nested('{"tags":', '}')$$, $$nested('[{"sku":', '}]')$$]) AS deep,
     (VALUES ($$place_cart('new', %s)$$, 'lines|sku'), ($$place_order('new', 'A', context => %s)$$, 'context'),
             ($$place_order('new', 'A', context => jsonb_build_object('tags', %s))$$, 'context|tags'),
             ('place_batch(%s)', 'orders')) AS calls (template, argument);
SELECT answers($$set_on_hand_batch(nested('[{"sku":', '}]'))$$, '{"outcome": "invalid", "writes": false}');

\ir lib/end.psql
