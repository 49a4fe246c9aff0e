-- Setting up a sale, its window, its quota and its cap per buyer.
\ir lib/begin.psql

CALL given($$create_item('A', 10)$$, $$create_item('B', 10)$$, $$create_item('PLAIN', 100)$$);

CREATE FUNCTION status_is(sale text, want text) RETURNS text LANGUAGE sql AS $$
    SELECT is(concat_ws(' ', phase, remaining), want, format('sale %s is %s', sale, want)) FROM stock.sale_status(sale)
$$;
CREATE FUNCTION buy(key text, lines text, buyer text DEFAULT 'ann', sale text DEFAULT 'drop') RETURNS text LANGUAGE sql AS $$
    SELECT format('place_cart(%L, cart(%L), %L, sale_key => %L)', key, lines, buyer, sale)
$$;

SELECT shows($$SELECT phase, server_time >= now(), starts_at, ends_at, starts_in, remaining FROM stock.sale_status('drop')$$,
             'unknown true NULL NULL NULL NULL');
SELECT refuses($$set_sale('drop', '{A, Z}')$$, 'unknown_sku');
SELECT refuses($$end_sale('drop')$$, 'unknown_sale');

-- Rules left NULL stay, and those named in unset go, one at a time.
CREATE TABLE rule (name text, value text);
INSERT INTO rule VALUES
    ('quantity', '5'), ('starts_at', '2020-01-01T00:00:00+00:00'), ('ends_at', '2999-01-01T00:00:00+00:00'),
    ('per_buyer', '2'), ('ttl', '00:05:00'), ('exclusive', 'false'), ('required_tags', '{member}'),
    ('min_account_age', '7 days'), ('min_spend', '19.99'), ('max_per_address', '3'), ('address_window', '01:00:00'),
    ('buyer_rate', '0.5'), ('ip_rate', '2.5');
CREATE FUNCTION rules_of(sale text) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_strip_nulls(to_jsonb(s)) - '{shop, sale_key, sold}'::text[] FROM stock.sales AS s WHERE sale_key = sale
$$;
CALL given($$create_item('R1')$$, $$create_item('R2')$$);
SELECT accepts($$set_sale('rules', '{R2, R1, R2}')$$);
SELECT is(rules_of('rules'), '{"skus": ["R1", "R2"], "exclusive": true}', 'a new sale is exclusive and has no other rule');
SELECT answers(format($$set_sale('rules', %I => %L)$$, name, value), '{"ok": true, "writes": true}') FROM rule;
SELECT is(rules_of('rules'), '{"skus": ["R1", "R2"], "quantity": 5, "starts_at": "2020-01-01T00:00:00+00:00",
    "ends_at": "2999-01-01T00:00:00+00:00", "per_buyer": 2, "ttl": "00:05:00", "exclusive": false,
    "required_tags": ["member"], "min_account_age": "7 days", "min_spend": 19.99, "max_per_address": 3,
    "address_window": "01:00:00", "buyer_rate": 0.5, "ip_rate": 2.5}', 'rules add up');
CREATE FUNCTION unsets(rule text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    before jsonb := rules_of('rules');
BEGIN
    CALL given(format($c$set_sale('rules', unset => %L)$c$, ARRAY[rule]));
    RETURN is(rules_of('rules'), before - rule || CASE rule WHEN 'exclusive' THEN '{"exclusive": true}' ELSE '{}' END::jsonb,
              format('unset removes %s alone', rule));
END $$;
SELECT unsets(name) FROM rule;
SELECT refuses($$set_sale('rules', '{R1, Z}', quantity => 1)$$, 'unknown_sku');

-- The window.
SELECT accepts($$set_sale('drop', '{A, B}', 5, now() + '1 h', now() + '2 h', per_buyer => 3)$$);
SELECT status_is('drop', 'upcoming 5');
SELECT shows($$SELECT starts_in = starts_at - server_time, ends_at - starts_at FROM stock.sale_status('drop')$$, 'true 01:00:00');
SELECT refuses(buy('o1', 'A:1'), 'not_started');
BEGIN;
CALL given($$set_sale('drop', starts_at => clock_timestamp() + '2 ms')$$);
CALL wait_past(clock_timestamp() + '2 ms');
SELECT status_is('drop', 'live 5');     -- by the wall clock, not by now()
SELECT shows($$SELECT starts_in FROM stock.sale_status('drop')$$, '00:00:00');
SELECT accepts(buy('o1', 'A:1 B:1 PLAIN:50'));
COMMIT;

-- The quota and the cap span the sale's SKUs, and leave other lines out.
SELECT shows($$SELECT sale_key FROM stock.orders$$, 'drop');
SELECT status_is('drop', 'live 3');
SELECT refuses(buy('o2', 'A:1 B:1'), 'limit_reached');
SELECT refuses(buy('o2', 'A:4', 'bob'), 'limit_reached');
SELECT refuses(buy('o2', 'A:1 PLAIN:51'), 'insufficient');
SELECT accepts(buy('o2', 'B:1'));
SELECT refuses(buy('o3', 'A:2 B:1', 'bob'), 'sale_sold_out');
SELECT accepts(buy('o3', 'A:2', 'bob'));
SELECT status_is('drop', 'sold_out 0');
SELECT refuses(buy('o4', 'A:1', 'cy'), 'sale_sold_out');
SELECT accepts($$decrement('A')$$);      -- rules bind orders only

-- Paid units count; cancelled, expired and returned ones do not.
CALL given($$confirm_payment('o3', 'p')$$, $$ship('o3', cart('A:1'), 'parcel')$$);
SELECT status_is('drop', 'sold_out 0');
CALL given($$cancel_order('o2')$$);
SELECT status_is('drop', 'live 1');
CALL make_overdue('o1');
SELECT is(stock.expire_orders(), 1::bigint, 'an order expires');
SELECT status_is('drop', 'live 3');
SELECT refuses(buy('o4', 'A:2', 'bob'), 'limit_reached');
CALL given($$cancel_lines('o3')$$);
SELECT status_is('drop', 'live 4');
CALL given($$return_lines('o3', false)$$);
SELECT status_is('drop', 'live 5');
SELECT accepts(buy('o4', 'A:3', 'bob'));
SELECT accepts(buy('o5', 'B:2'));

-- Counts are kept when the rules change, even while no rule uses them.
CALL given($$set_sale('drop', quantity => 7)$$);
SELECT status_is('drop', 'live 2');
CALL given($$set_sale('drop', quantity => 2)$$, $$cancel_order('o5')$$);
SELECT status_is('drop', 'sold_out 0');
SELECT refuses(buy('o6', 'B:1'), 'sale_sold_out');
CALL given($$set_sale('drop', unset => '{quantity, per_buyer}')$$);
SELECT status_is('drop', 'live 15');
SELECT accepts(buy('o6', 'B:4'));
CALL given($$set_sale('drop', quantity => 100, per_buyer => 5)$$);
SELECT shows($$SELECT sold FROM stock.sales WHERE sale_key = 'drop'$$, '7');
SELECT refuses(buy('o7', 'B:2'), 'limit_reached');

-- With more quota than units, it is the units that remain.
SELECT status_is('drop', 'live 11');
CALL given($$set_available('A', 0)$$, $$set_available('B', 0)$$);
SELECT status_is('drop', 'sold_out 0');
SELECT refuses(buy('o7', 'B:1'), 'insufficient');
CALL given($$set_available('A', 20)$$, $$set_available('B', 20)$$);

-- An order gives back what it took, even after its SKU has left the sale or joined it.
CALL given(buy('o7', 'A:1 PLAIN:2', 'cy'), $$set_sale('drop', '{B, PLAIN}')$$, $$cancel_order('o7')$$, $$cancel_order('o4')$$);
SELECT shows($$SELECT sold FROM stock.sales WHERE sale_key = 'drop'$$, '4');
SELECT refuses(buy('o8', 'A:1'), 'not_in_sale');
SELECT accepts($$place_order('o8', 'A')$$);

-- An exclusive sale keeps its items to itself until it ends.
SELECT refuses($$place_order('o9', 'B')$$, 'sale_only');
SELECT refuses($$place_cart('o9', cart('A:1 B:1'))$$, 'sale_only');
CALL given($$set_sale('other', '{A}', starts_at => now() + '1 day')$$);
SELECT refuses($$place_order('o9', 'A')$$, 'sale_only');
SELECT refuses(buy('o9', 'A:1 B:1', 'dee'), 'sale_only');
CALL given($$set_sale('beside', '{A, B}', exclusive => false)$$);
SELECT accepts(buy('o9', 'A:1 B:1', 'dee', 'beside'));     -- it names one of each item's sales
SELECT accepts($$end_sale('other')$$);
SELECT status_is('other', 'ended ' || stock.available('A'));
SELECT refuses(buy('o10', 'A:1', 'dee', 'other'), 'ended');
SELECT accepts($$place_order('o10', 'A')$$);
CALL given($$set_sale('drop', exclusive => false)$$);
SELECT accepts($$place_order('o11', 'B', 9, 'ann')$$);
SELECT shows($$SELECT sold FROM stock.sales WHERE sale_key = 'drop'$$, '4');

-- Of two exclusive sales, the one that ends last decides.
CALL given($$set_sale('drop', unset => '{exclusive}')$$,
           $$set_sale('brief', '{B}', ends_at => clock_timestamp() + '2 ms')$$);
CALL wait_past(clock_timestamp() + '2 ms');
SELECT refuses(buy('o12', 'B:1', 'dee', 'brief'), 'ended');
SELECT refuses($$place_order('o12', 'B')$$, 'sale_only');

-- The end: open orders finish, and ending it again does not move the time.
SELECT accepts($$end_sale('drop')$$);
SELECT replays($$end_sale('drop')$$);
SELECT shows($$SELECT phase, ends_at <= server_time FROM stock.sale_status('drop')$$, 'ended true');
SELECT refuses(buy('o12', 'B:1', 'dee'), 'ended');
SELECT accepts($$place_order('o12', 'B')$$);
SELECT accepts(call) FROM unnest(ARRAY[$$begin_payment('o6')$$, $$confirm_payment('o6', 'p')$$, $$ship('o6')$$]) AS call;
CALL given($$set_sale('drop', unset => '{ends_at}')$$);
SELECT accepts(buy('o13', 'B:1', 'dee'));
SELECT refuses($$place_order('o14', 'B')$$, 'sale_only');

\ir lib/end.psql
