-- How SKUs and other names are compared.
\ir lib/begin.psql

CALL given($$create_item('TEE-M', 1000)$$);

-- Surrounding white space goes, whichever kind and whichever side.
CREATE TABLE pasted AS
SELECT row_number() OVER () AS n, sku
FROM unnest(ARRAY[' ', E'\t', E'\n', E'\r\n', E'\f', E'\x0b', U&'\00A0', U&'\FEFF', U&'\FEFF \00A0\0009']) AS pad,
     unnest(ARRAY[pad || 'TEE-M', 'TEE-M' || pad, pad || 'TEE-M' || pad]) AS sku;

SELECT is(stock.available(sku), 1000::bigint, format('%s is TEE-M', to_json(sku))) FROM pasted;
SELECT refuses(format('create_item(%L)', sku), 'exists') FROM pasted;

-- Every way in trims.
CREATE FUNCTION padded() RETURNS text LANGUAGE sql AS $$ SELECT U&'\FEFF TEE-M\00A0 ' $$;
CREATE FUNCTION padded_lines(quantity int) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_build_array(jsonb_build_object('sku', padded(), 'quantity', quantity))
$$;
SELECT answers(call, '{"outcome": "ok"}') FROM unnest(ARRAY[
    $$decrement(padded())$$, $$decrement_cas(padded())$$, $$increment(padded(), 1)$$, $$set_available(padded(), 50)$$,
    $$set_on_hand(padded(), 60)$$, $$set_on_hand_batch(padded_lines(70))$$, $$lock_item(padded())$$,
    $$archive_item(padded(), false)$$, $$repair(padded())$$, $$place_order('o1', padded())$$,
    $$place_cart('o2', padded_lines(1))$$, $$amend_order('o2', padded_lines(3))$$, $$confirm_payment('o2', 'p')$$,
    $$ship('o2', padded_lines(1), 's')$$, $$cancel_lines('o2', padded_lines(1), 'c')$$,
    $$return_lines('o2', true, padded_lines(1), 'r')$$,
    $$place_batch(jsonb_build_array(jsonb_build_object('order_key', 'o3', 'lines', padded_lines(1))))$$,
    $$set_sale('s', ARRAY[padded(), 'TEE-M'], exclusive => false)$$]) AS call;
SELECT shows($$SELECT sku FROM stock.levels UNION SELECT sku FROM stock.order_lines$$, 'TEE-M');
SELECT replays($$place_order('o1', 'TEE-M')$$);
SELECT accepts($$place_cart('o4', padded_lines(1) || cart('TEE-M:2'))$$);
SELECT shows($$SELECT sku, quantity FROM stock.order_lines WHERE order_key = 'o4'$$, 'TEE-M 3');

SELECT accepts($$create_item(E' TEE L\n')$$);
SELECT shows($$SELECT to_json(sku)::text FROM stock.levels WHERE sku LIKE '%L%'$$, '"TEE L"');
SELECT refuses($$decrement('TEE  L')$$, 'unknown_sku');
SELECT rejects(format('create_item(%L)', blank), 'sku') FROM unnest(ARRAY[' ', E'\t\n', U&'\00A0', U&'\FEFF ']) AS blank;

-- A character whose last byte is that of a no-break space or a BOM is not white space.
SELECT accepts(format('create_item(%L, 1)', sku)) FROM unnest(ARRAY[U&'voil\00E0', U&'que\00BF', U&'\00A1x']) AS sku;
SELECT shows($$SELECT sku FROM stock.levels WHERE available = 1 ORDER BY sku$$, U&'que\00BF', U&'voil\00E0', U&'\00A1x');

-- Case matters on look-up, and a near twin cannot be created.
SELECT is(stock.available('tee-m'), NULL, 'another case is another SKU');
SELECT refuses($$place_order('o5', 'Tee-M')$$, 'unknown_sku');
SELECT rejects($$create_item('tee-m')$$, 'TEE-M');
SELECT rejects($$create_item(' Tee-m ', 4)$$, 'TEE-M');
SELECT accepts($$create_item('tee-m', shop => 'other')$$);

-- Only ASCII has case; nothing is normalised, and no character is special.
SELECT accepts(format('create_item(%L, 2)', sku))
FROM unnest(ARRAY[U&'\00C9', U&'\00E9', U&'e\0301', '007', '7', '[', '{', '%', '_', $$'; --$$, '"\', 'NULL']) AS sku;
SELECT shows($$SELECT count(*) FILTER (WHERE r.ok AND r.available = 0)
               FROM stock.levels AS l, stock.decrement(l.sku, 2) AS r WHERE l.available = 2$$, '12');
SELECT refuses($$place_order('o5', '"\')$$, 'insufficient',
               '{"detail.short": [{"sku": "\"\\", "requested": 1, "available": 0}]}');

-- Keys, buyers and shops are taken as they come.
CALL given($$set_sale('one each', '{TEE-M}', per_buyer => 1, exclusive => false)$$);
SELECT accepts(format(template, name))
FROM unnest(ARRAY['key', 'KEY', 'key ', ' key', U&'\FEFFkey', ' ']) AS name,
     unnest(ARRAY[$$place_order(%1$L, 'TEE-M', buyer => %1$L, sale_key => 'one each')$$,
                  $$decrement('TEE-M', 1, %L)$$, $$create_item('TEE-M', shop => %L)$$,
                  $$acquire_lease(%L, '1 h')$$, $$subscribe(%L)$$]) AS template;

\ir lib/end.psql
