-- An item that has been in many sales: it costs no more, and each of them still counts.
\ir lib/begin.psql

-- The least of a few tries, in which $n stands for the try's number
CREATE FUNCTION buffers(call text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
    fewest int;
BEGIN
    FOR n IN 1..3 LOOP
        EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM stock.' || replace(call, '$n', n::text) INTO plan;
        fewest := least(fewest, (plan #> '{0, Plan, Shared Hit Blocks}')::int + (plan #> '{0, Plan, Shared Read Blocks}')::int);
    END LOOP;
    RETURN fewest;
END $$;
CREATE FUNCTION costs_no_more(call text, leeway int) RETURNS text LANGUAGE sql AS $$
    SELECT cmp_ok(buffers(replace(call, '$sku', 'MANY')), '<=', buffers(replace(call, '$sku', 'FEW')) + leeway, call)
$$;
CREATE PROCEDURE add_sales(sku text, prefix text, count int, ends_at timestamptz, exclusive bool DEFAULT true) LANGUAGE sql AS $$
    SELECT stock.set_sale(prefix || n, ARRAY[sku], ends_at => ends_at, exclusive => exclusive) FROM generate_series(1, count) AS n
$$;

-- Half of MANY's sales are ended by end_sale, and half by the clock after the last of them was made.
CALL given($$create_item('MANY', 100)$$, $$create_item('FEW', 100)$$);
CALL add_sales('FEW', 'few', 10, now());
CALL add_sales('MANY', 'stopped', 300, NULL);
SELECT count(*) AS stopped FROM generate_series(1, 300) AS n, stock.end_sale('stopped' || n) \gset
SELECT clock_timestamp() + '2 s' AS deadline \gset
CALL add_sales('MANY', 'timed', 300, :'deadline');
CALL wait_past(:'deadline');
CALL given($$place_order('first', 'MANY')$$, $$place_order('first few', 'FEW')$$);

SELECT is(max(pg_column_size(sale_ids)), min(pg_column_size(sale_ids)), 'the row that each order reads has not grown')
FROM stock.item;
SELECT costs_no_more($$place_order('$sku $n', '$sku')$$, 1);
SELECT costs_no_more($$set_sale('$sku $n', '{$sku}')$$, 30);
SELECT costs_no_more($$place_order('in sale $sku $n', '$sku', sale_key => '$sku 1')$$, 1);
SELECT costs_no_more($$end_sale('$sku $n')$$, 30);

-- A sale for which the item's row has no room left
CALL given($$create_item('A', 100)$$, $$create_item('B', 100)$$, $$set_sale('old', '{A}', 10)$$,
           $$place_order('open', 'A', 3, 'ann', sale_key => 'old')$$, $$end_sale('old')$$);
CALL add_sales('A', 'later', 12, now());
CALL add_sales('B', 'other', 12, now());
SELECT refuses($$place_order('o1', 'A', sale_key => 'old')$$, 'ended');
SELECT refuses($$place_order('o1', 'B', sale_key => 'old')$$, 'not_in_sale');
SELECT refuses($$amend_order('open', cart('A:4'))$$, 'ended');
SELECT accepts($$amend_order('open', cart('A:2 B:1'))$$);
SELECT shows($$SELECT skus::text, sold FROM stock.sales WHERE sale_key = 'old'$$, '{A} 2');

UPDATE stock.tally SET units = 1 WHERE subject = 'ann';
SELECT shows($$SELECT sku, problem FROM stock.audit()$$, 'A tally_mismatch');
SELECT accepts($$repair('A')$$);

SELECT accepts($$place_order('o1', 'A')$$);
CALL given($$set_sale('old', ends_at => now() + '1 h')$$);
SELECT refuses($$place_order('o2', 'A')$$, 'sale_only');
SELECT accepts($$place_order('o2', 'A', sale_key => 'old')$$);

-- It still binds the item when sales that end later have crowded it out, and as those change.
CALL add_sales('A', 'open', 8, NULL, exclusive => false);
SELECT refuses($$place_order('o3', 'A')$$, 'sale_only');
SELECT accepts($$place_order('o3', 'A', sale_key => 'old')$$);
CALL given($$set_sale('open1', '{B}')$$);
SELECT refuses($$place_order('o4', 'A', sale_key => 'open1')$$, 'not_in_sale');
SELECT refuses($$place_order('o4', 'A')$$, 'sale_only');
SELECT accepts($$place_order('o4', 'A', sale_key => 'old')$$);
CALL given($$set_sale('old', '{B}')$$);
SELECT refuses($$place_order('o5', 'A', sale_key => 'old')$$, 'not_in_sale');
SELECT accepts($$place_order('o5', 'A')$$);
SELECT shows($$SELECT DISTINCT outcome FROM generate_series(1, 12) AS n, stock.place_order('o6', 'A', sale_key => 'later' || n)$$,
             'ended');

\ir lib/end.psql
