-- place_batch: each order as if it were placed by itself.
\ir lib/begin.psql

CALL given($$create_item('A', 5)$$, $$create_item('B', 1)$$, $$place_order('old', 'A')$$, $$place_order('gone', 'A')$$,
           $$cancel_order('gone')$$);

-- batch('k1 A:1', 'k2 A:1 B:2') is two orders.
CREATE FUNCTION batch(VARIADIC orders text[]) RETURNS jsonb LANGUAGE sql AS $$
    SELECT jsonb_agg(jsonb_build_object('order_key', split_part(o, ' ', 1), 'lines', cart(substring(o FROM ' (.*)'))))
    FROM unnest(orders) AS o
$$;

SELECT is_empty($$SELECT * FROM stock.place_batch('[]')$$, 'an empty batch has no receipts');
SELECT rejects($$place_batch(batch('fine A:1', 'bad A:0'))$$, 'quantity');

-- The order of the batch decides who gets the last units, not the order of the keys.
SELECT shows($$SELECT order_key, outcome, replayed, status, detail #>> '{short, 0, available}'
               FROM stock.place_batch(batch('z A:2', 'y A:3', 'z A:2', 'z A:1', 'x A:1 B:2', 'old A:1', 'old B:1', 'gone A:1',
                                            'w NONE:1', 'y A:1 B:1', 'v B:1', 'u A:1', 't A:1'))$$,
             'z ok false pending NULL', 'y insufficient false NULL 2', 'z ok true pending NULL',
             'z key_conflict false NULL NULL', 'x insufficient false NULL 1', 'old ok true pending NULL',
             'old key_conflict false NULL NULL', 'gone already_cancelled false cancelled NULL',
             'w unknown_sku false NULL NULL', 'y ok false pending NULL', 'v insufficient false NULL 0',
             'u ok false pending NULL', 't insufficient false NULL 0');
SELECT shows('SELECT order_key FROM stock.orders ORDER BY 1', 'gone', 'old', 'u', 'y', 'z');
SELECT level_is('A', 0, reserved => 5);

-- Random orders, with repeated keys, carts, two sales and every rule: in batches in one shop, one by one in another.
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql AS $$
    SELECT choices[1 + floor(random() * cardinality(choices))::int]
$$;
CREATE TABLE wish (round int, n int, request jsonb);
CREATE TABLE receipt (shop text, round int, n bigint, body jsonb);

CREATE PROCEDURE play(round int) LANGUAGE plpgsql AS $$
DECLARE
    shop text;
BEGIN
    FOREACH shop IN ARRAY ARRAY['batched ' || round, 'single ' || round] LOOP
        PERFORM stock.set_on_hand_batch(cart('A:30 B:15 C:40 D:5 OLD:9'), NULL, true, shop), stock.archive_item('OLD', true, shop),
                stock.subscribe('all', NULL, shop), stock.block('b0', '192.0.2.0', shop => shop);
        PERFORM stock.set_sale('one', '{A, B}', 25, per_buyer => 5, exclusive => round % 2 = 0, max_per_address => 2, shop => shop);
        PERFORM stock.set_sale('two', '{B, C}', exclusive => false, required_tags => '{member}', buyer_rate => 0.001, shop => shop);
    END LOOP;

    INSERT INTO wish
    SELECT round, n, jsonb_build_object(
        'order_key', 'k' || floor(random() * 90), 'buyer', 'b' || floor(random() * 12), 'sale_key', pick('one', 'one', 'two', NULL),
        'lines', cart(concat_ws(' ', pick('A:1', 'A:3', 'B:1', 'B:2', 'C:4', 'D:2'),
                                pick(NULL, NULL, NULL, NULL, 'A:1', 'C:2', 'D:1', pick('OLD:1', 'NONE:1')))),
        'context', jsonb_build_object('ip', '192.0.2.' || floor(random() * 30), 'address', pick('x', 'X', 'y', 'z'),
                                      'tags', jsonb_build_array(pick('member', 'member', 'guest'))))
    FROM generate_series(1, 100) AS n;
    INSERT INTO wish SELECT w.round, n + 100, request FROM wish AS w WHERE w.round = play.round AND random() < 0.3;

    INSERT INTO receipt
    SELECT 'batched', play.round, r.ordinality, to_jsonb(r) - 'expires_at' - 'ordinality' #- '{detail, retry_after}'
    FROM stock.place_batch((SELECT jsonb_agg(request ORDER BY n) FROM wish AS w WHERE w.round = play.round), 'batched ' || round)
        WITH ORDINALITY AS r;
    INSERT INTO receipt
    SELECT 'single', play.round, w.n, to_jsonb(r) - 'expires_at' #- '{detail, retry_after}'
    FROM (SELECT row_number() OVER (ORDER BY n) AS n, request AS q FROM wish AS w WHERE w.round = play.round ORDER BY 1) AS w,
         stock.place_cart(q ->> 'order_key', q -> 'lines', q ->> 'buyer', NULL, q ->> 'sale_key', q -> 'context',
                          'single ' || play.round) AS r;
END $$;

SELECT setseed(0.25) \gset
SELECT format('CALL play(%s)', round) FROM generate_series(1, 12) AS round \gexec

SELECT bag_eq(format(query, 'batched'), format(query, 'single'), 'a batch gives the same ' || what)
FROM (VALUES
    ('receipts', 'SELECT round, n, body FROM receipt WHERE shop = %L'),
    ('levels', $$SELECT right(shop, 2), sku, available, reserved FROM stock.levels WHERE shop ^@ %L$$),
    ('orders', $$SELECT right(shop, 2), order_key, buyer, sale_key, in_review FROM stock.orders WHERE shop ^@ %L$$),
    ('lines', $$SELECT right(shop, 2), order_key, sku, quantity FROM stock.order_lines WHERE shop ^@ %L$$),
    ('ledger', $$SELECT right(shop, 2), order_key, sku, kind, available_delta FROM stock.movements WHERE shop ^@ %L$$),
    ('quotas', $$SELECT right(shop, 2), sale_key, sold FROM stock.sales WHERE shop ^@ %L$$),
    ('events', $$SELECT right(shop, 2), backlog FROM stock.subscribers WHERE shop ^@ %L$$)) AS views (what, query);
SELECT set_has($$SELECT body ->> 'outcome' FROM receipt
                 UNION SELECT 'replay' FROM receipt WHERE body -> 'replayed' = 'true'
                 UNION SELECT 'review' FROM receipt WHERE body -> 'detail' ? 'in_review'$$,
               $$SELECT unnest('{ok, replay, review, key_conflict, blocked, unknown_sku, archived, not_in_sale, sale_only,
                                 rate_limited, not_eligible, limit_reached, sale_sold_out, insufficient}'::text[])$$,
               'the random orders met every kind of answer');

\ir lib/end.psql
