-- The refusals that a crowd hears take no transaction id and write no WAL.
\ir lib/begin.psql

CALL given($$create_item('NONE')$$, $$create_item('GONE', 3)$$, $$create_item('SOME', 50)$$, $$subscribe('all')$$,
           $$set_sale('units', '{GONE}', 9, per_buyer => 5, max_per_address => 1, buyer_rate => 1000, exclusive => false)$$,
           $$set_sale('quota', '{SOME}', 1, per_buyer => 5, max_per_address => 1, exclusive => false)$$,
           $$set_sale('early', '{SOME}', 9, now() + '1 day', per_buyer => 5, buyer_rate => 1000, exclusive => false)$$,
           $$set_sale('late', '{SOME}', 9, ends_at => now(), per_buyer => 5, exclusive => false)$$,
           $$set_sale('slow', '{SOME}', buyer_rate => 0.001, exclusive => false)$$,
           $$set_sale('club', '{SOME}', required_tags => '{member}', exclusive => false)$$,
           $$set_sale('single', '{SOME}', per_buyer => 1, exclusive => false)$$,
           $$place_order('o1', 'GONE', 3)$$, $$place_order('o2', 'SOME', 1, 'ann', NULL, 'quota', '{"address": "x"}')$$,
           $$place_order('o3', 'SOME', 1, 'ann', sale_key => 'slow')$$,
           $$place_order('o4', 'SOME', 1, 'ann', sale_key => 'single')$$, $$block('bot', '198.51.100.0/24')$$);

CALL given($$set_location('a')$$, $$set_location('b')$$, $$create_item('FAR', 2, location => 'a')$$,
           $$increment('FAR', 2, location => 'b')$$, $$place_order('o5', 'FAR', 3)$$);

-- Each call gets a transaction of its own, and runs once beforehand, so that any clean-up of pages is behind it.
CREATE TABLE crowd (call text, outcome text);
CREATE FUNCTION cost_of(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text := verdict(call);
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, WAL, FORMAT JSON) SELECT * FROM stock.' || call INTO plan;
    RETURN format('%s, %s WAL records, %s', outcome, plan #> '{0, Plan, WAL Records}',
                  CASE WHEN pg_current_xact_id_if_assigned() IS NULL THEN 'no id' ELSE 'an id' END);
END $$;

INSERT INTO crowd VALUES
    ($$decrement('NONE')$$, 'insufficient'),
    ($$decrement('GONE', 1, 'key')$$, 'insufficient'),
    ($$decrement('SOME', 99, 'key')$$, 'insufficient'),
    ($$decrement_cas('GONE', 1, 'key')$$, 'insufficient'),
    ($$place_order('new', 'NONE')$$, 'insufficient'),
    ($$place_cart('new', cart('SOME:1 GONE:1'))$$, 'insufficient'),
    ($$place_batch('[{"order_key": "new", "lines": [{"sku": "GONE", "quantity": 1}]}]')$$, 'insufficient'),
    ($$place_order('new', 'GONE', 1, 'bob', NULL, 'units', '{"address": "y"}')$$, 'insufficient'),
    ($$place_order('new', 'SOME', 1, 'bob', NULL, 'quota', '{"address": "y"}')$$, 'sale_sold_out'),
    ($$place_order('new', 'SOME', 1, 'bob', NULL, 'early')$$, 'not_started'),
    ($$place_order('new', 'SOME', 1, 'bob', NULL, 'late')$$, 'ended'),
    ($$place_order('new', 'SOME', 1, 'ann', NULL, 'slow')$$, 'rate_limited'),
    ($$place_order('new', 'SOME', 1, 'bob', NULL, 'club')$$, 'not_eligible'),
    ($$place_order('new', 'SOME', 1, 'ann', NULL, 'single')$$, 'limit_reached'),
    ($$place_order('new', 'SOME', 1, 'bot')$$, 'blocked'),
    ($$place_order('new', 'SOME', context => '{"ip": "198.51.100.7"}')$$, 'blocked'),
    ($$place_order('new', 'UNKNOWN')$$, 'unknown_sku'),
    ($$place_order('new', 'FAR', 2)$$, 'insufficient'),
    ($$place_order('new', 'FAR', locations => '{a, default}')$$, 'insufficient'),
    ($$place_cart('new', cart('FAR:1 SOME:1'), split => false)$$, 'insufficient'),
    ($$decrement('FAR', 1, 'key', location => 'a')$$, 'insufficient'),
    ($$place_order('o5', 'FAR', 3)$$, 'ok replayed'),
    ($$place_order('o1', 'GONE', 3)$$, 'ok replayed');

SELECT format('SELECT is(cost_of(%1$L), %2$L, %1$L)', call, outcome || ', 0 WAL records, no id') FROM crowd \gexec
SELECT matches(cost_of($$decrement('SOME')$$), '^ok, [1-9]\d* WAL records, an id$', 'a sale does cost both');

\ir lib/end.psql
