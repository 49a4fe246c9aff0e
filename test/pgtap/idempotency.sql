-- The same key with the same request replays; with another request it conflicts.
\ir lib/begin.psql

CALL given($$create_item('A', 1000)$$, $$create_item('B', 1000)$$, $$set_sale('s1', '{A, B}', exclusive => false)$$,
           $$set_sale('s2', '{A, B}', exclusive => false)$$, $$place_cart('open', cart('A:1'))$$,
           $$place_cart('open2', cart('A:1'))$$);
CALL given_paid('paid', 'A:100 B:100');
CALL given_paid('paid2', 'A:100 B:100');
CALL given($$ship('paid', cart('A:50 B:50'), 'first')$$, $$ship('paid2', cart('A:50 B:50'), 'first2')$$);

-- Every request differs from every other in its operation or in an argument that counts.  %L is the key.
-- "same" lists other ways to write it.
CREATE TABLE request (n serial, call text, same text[] DEFAULT '{}');
INSERT INTO request (call, same) VALUES
    ($$decrement('A', 1, %L)$$, ARRAY[$$decrement(' A ', idempotency_key => %L)$$, $$decrement('A', 1, %L, 1, 'why')$$,
                                      $$decrement_cas('A', 1, %L, 9, '1 s', 'why')$$]),
    ($$decrement_cas('A', 2, %L)$$, ARRAY[$$decrement('A', 2, %L)$$, $$decrement_cas('A', 2, %L, 1, '1 ms')$$]),
    ($$increment('A', 1, %L)$$, ARRAY[$$increment('A', 1, %L, 1, 'why')$$]),
    ($$set_available('A', 500, %L)$$, ARRAY[$$set_available('A', 500, %L, 1, 'why')$$]),
    ($$set_on_hand('A', 500, %L)$$, ARRAY[$$set_on_hand('A', 500, %L, 1, 'why')$$]),
    ($$amend_order('open', cart('A:1 B:2'), %L)$$, ARRAY[$$amend_order('open', cart('B:1 A:1 B:1'), %L)$$]),
    ($$ship('paid', cart('A:1 B:2'), %L)$$, ARRAY[$$ship('paid', cart('B:2 A:1'), %L)$$]),
    ($$cancel_lines('paid', cart('A:1 B:2'), %L)$$, ARRAY[$$cancel_lines('paid', cart('B:2 A:1'), %L)$$]),
    ($$return_lines('paid', true, cart('A:1 B:2'), %L)$$, ARRAY[$$return_lines('paid', true, cart('B:2 A:1'), %L)$$]);
INSERT INTO request (call) VALUES
    ($$decrement('B', 1, %L)$$), ($$increment('A', 2, %L)$$), ($$increment('B', 1, %L)$$),
    ($$set_available('A', 501, %L)$$), ($$set_available('B', 500, %L)$$), ($$set_on_hand('A', 501, %L)$$),
    (format($$set_on_hand('C', 500, %%L, counted_at => %L)$$, now() - interval '2 h')),
    (format($$set_on_hand('C', 500, %%L, counted_at => %L)$$, now() - interval '1 h')),
    ($$set_on_hand('C', 500, %L)$$),
    ($$amend_order('open', cart('A:2 B:1'), %L)$$), ($$amend_order('open2', cart('A:1 B:2'), %L)$$),
    ($$ship('paid', cart('A:1'), %L)$$), ($$ship('paid2', cart('A:1 B:2'), %L)$$),
    ($$return_lines('paid', false, cart('A:1 B:2'), %L)$$), ($$ship('paid2', NULL, %L)$$),
    ($$cancel_lines('paid', NULL, %L)$$), ($$return_lines('paid', true, NULL, %L)$$);
CALL given($$create_item('C')$$);

-- Makes each request under a key of its own, and then every other under that key.
CREATE FUNCTION check_requests() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    r request;
BEGIN
    FOR r IN SELECT * FROM request ORDER BY n LOOP
        RETURN NEXT accepts(format(r.call, 'key-' || r.n));
    END LOOP;
    FOR r IN SELECT * FROM request ORDER BY n LOOP
        RETURN QUERY SELECT replays(format(call, 'key-' || r.n)) FROM unnest(r.call || r.same) AS call;
        RETURN NEXT is_empty(format($q$SELECT call FROM request WHERE n <> %s AND verdict(format(call, %L)) <> 'key_conflict'$q$,
                                    r.n, 'key-' || r.n),
                             one_line('every other request conflicts with ' || r.call));
    END LOOP;
END $$;

SELECT check_requests();
SELECT refuses($$decrement('UNKNOWN', 1, 'key-1')$$, 'key_conflict');
SELECT refuses($$increment('A', 1, 'key-1')$$, 'key_conflict');
SELECT replays($$decrement_cas('A', 1, 'key-1')$$, jsonb_build_object('available', stock.available('A'), 'attempts', 0));

-- The same for order keys, which are a namespace of their own.
TRUNCATE request RESTART IDENTITY;
INSERT INTO request (call, same) VALUES
    ($$place_order(%L, 'A')$$, ARRAY[$$place_cart(%L, cart('A:1'))$$, $$place_order(%L, 'A', ttl => '1 day')$$,
                                     $$place_order(%L, 'A', context => '{"ip": "192.0.2.1"}')$$,
                                     $$place_batch(jsonb_build_array(jsonb_build_object('order_key', %L, 'lines', cart('A:1'))))$$]),
    ($$place_cart(%L, cart('A:2'))$$, ARRAY[$$place_order(%L, 'A', 2)$$, $$place_cart(%L, cart('A:1 A:1'))$$]),
    ($$place_cart(%L, cart('A:1 B:2'))$$, ARRAY[$$place_cart(%L, cart('B:2 A:1'))$$]);
INSERT INTO request (call) VALUES
    ($$place_order(%L, 'B')$$), ($$place_cart(%L, cart('A:2 B:1'))$$), ($$place_order(%L, 'A', buyer => 'ann')$$),
    ($$place_order(%L, 'A', buyer => 'Ann')$$), ($$place_order(%L, 'A', sale_key => 's1')$$),
    ($$place_order(%L, 'A', sale_key => 's2')$$), ($$place_order(%L, 'A', buyer => 'ann', sale_key => 's1')$$);
SELECT check_requests();
SELECT refuses($$place_order('key-1', 'UNKNOWN')$$, 'key_conflict');
SELECT refuses($$place_order('key-1', 'A', sale_key => 'unknown')$$, 'key_conflict');
SELECT accepts($$decrement('A', 1, 'open')$$);

-- Where one name ends and the next begins is part of the request.
CALL given($$create_item('X', 50)$$, $$create_item('X1', 50)$$, $$create_item('X 1', 50)$$, $$decrement('X', 11, 'join')$$);
SELECT refuses($$decrement('X1', 1, 'join')$$, 'key_conflict');
SELECT refuses($$decrement('X 1', 1, 'join')$$, 'key_conflict');

-- A time is the same request in any time zone and date style.
CALL given($$create_item('TZ')$$, $$set_on_hand('TZ', 1, 'tz', counted_at => '2020-01-01 12:00+00')$$);
SET timezone = 'Asia/Tokyo';
SET datestyle = 'German';
SELECT replays($$set_on_hand('TZ', 1, 'tz', counted_at => '2020-01-01 12:00+00')$$);
SET timezone = 'UTC';
SET datestyle = 'ISO';

-- A replay wins over whatever would refuse the request now.
CALL given($$create_item('LAST', 2)$$, $$set_sale('drop', '{LAST}', quantity => 1, per_buyer => 1, buyer_rate => 0.001)$$,
           $$place_order('won', 'LAST', 1, 'ann', sale_key => 'drop')$$, $$decrement('LAST', 1, 'taken')$$);
CREATE FUNCTION still_replays(change text) RETURNS SETOF text LANGUAGE sql AS $$
    CALL given(change);
    SELECT replays($c$place_order('won', 'LAST', 1, 'ann', sale_key => 'drop')$c$)
    UNION ALL SELECT replays($c$decrement('LAST', 1, 'taken')$c$, '{"available": 0}');
$$;
SELECT still_replays(change) FROM unnest(ARRAY[
    $$lock_item('LAST')$$, $$set_sale('drop', required_tags => '{member}')$$, $$set_sale('drop', '{B}')$$,
    $$end_sale('drop')$$, $$archive_item('LAST')$$, $$block('ann')$$]) AS change;

-- A refusal is not remembered, so its key may go to the same request or to another.
CALL given($$create_item('LOW')$$);
SELECT refuses($$decrement('LOW', 1, 'later')$$, 'insufficient');
SELECT refuses($$increment('LOW', 1, 'later', 99)$$, 'version_conflict');
SELECT refuses($$ship('open', NULL, 'later')$$, 'not_paid');
SELECT refuses($$amend_order('open', cart('LOW:1'), 'later')$$, 'insufficient');
SELECT refuses($$place_order('later', 'LOW')$$, 'insufficient');
CALL given($$increment('LOW', 3)$$);
SELECT accepts($$decrement('LOW', 1, 'later')$$);
SELECT accepts($$place_order('later', 'LOW', 2)$$);

-- A call that changed nothing is remembered all the same.
SELECT accepts($$set_available('LOW', 0, 'same')$$);
CALL given($$increment('LOW', 3)$$);
SELECT replays($$set_available('LOW', 0, 'same')$$, '{"available": 3}');

CALL given($$cancel_order('later')$$);
SELECT refuses($$place_order('later', 'LOW', 2)$$, 'already_cancelled', '{"status": "cancelled"}');
SELECT refuses($$place_order('later', 'LOW', 1)$$, 'key_conflict');

\ir lib/end.psql
