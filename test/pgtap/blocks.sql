-- The block list: buyers, and IPv4 and IPv6 networks.
\ir lib/begin.psql

CALL given($$create_item('A', 100000)$$, $$place_order('earlier', 'A', 1, 'ann')$$);
CREATE SEQUENCE order_number;

CREATE FUNCTION is_blocked(buyer text, ip text) RETURNS bool LANGUAGE sql AS $$
    SELECT CASE outcome WHEN 'blocked' THEN true WHEN 'ok' THEN false END
    FROM stock.place_order(nextval('order_number')::text, 'A', 1, buyer, context => jsonb_build_object('ip', ip))
$$;
CREATE FUNCTION keeps_out(blocked text[], allowed text[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT is(is_blocked(NULL, ip), ip = ANY (blocked), ip || CASE WHEN ip = ANY (blocked) THEN ' is blocked' ELSE ' is not' END)
    FROM unnest(blocked || allowed) AS ip
$$;

-- A buyer.  It binds orders outside any sale, and leaves those already placed.
SELECT accepts($$block('ann', reason => 'chargebacks')$$);
SELECT replays($$block('ann', reason => 'chargebacks')$$);
SELECT refuses($$place_order('o', 'A', 1, 'ann')$$, 'blocked');
SELECT shows($$SELECT is_blocked('Ann', NULL), is_blocked('ann ', NULL), is_blocked(NULL, NULL)$$, 'false false false');
SELECT accepts($$confirm_payment('earlier', 'p')$$);
SELECT accepts($$unblock('ann')$$);
SELECT replays($$unblock('ann')$$);
SELECT accepts($$place_order('o', 'A', 1, 'ann')$$);

-- A buyer and a network are two entries.
SELECT accepts($$block('bob', '192.0.2.64/26', '2999-01-01', 'bot')$$);
SELECT shows('SELECT buyer, network, until::date, reason FROM stock.blocks ORDER BY 1',
             'bob NULL 2999-01-01 bot', 'NULL 192.0.2.64/26 2999-01-01 bot');
SELECT shows($$SELECT is_blocked('bob', '198.51.100.1'), is_blocked('cy', '192.0.2.70')$$, 'true true');
CALL given($$unblock('bob')$$);
SELECT keeps_out('{192.0.2.64, 192.0.2.127, ::ffff:192.0.2.64}', '{192.0.2.63, 192.0.2.128, c000:240::, ::192.0.2.64}');
SELECT accepts($$unblock('nobody', '192.0.2.64/26')$$);

-- Host bits of a network are ignored, and a mapped address is its IPv4 address.
CALL given($$block(network => '198.51.100.77/24')$$, $$block(network => '::ffff:203.0.113.9')$$,
           $$block(network => '::ffff:203.0.113.128/121')$$, $$block(network => '2001:db8:1::/48')$$,
           $$block(network => '2001:db8:2::1')$$);
SELECT keeps_out('{198.51.100.1, 203.0.113.9, 203.0.113.200, 2001:db8:1::, 2001:DB8:1:ffff:ffff:ffff:ffff:ffff, 2001:db8:2::1}',
                 '{203.0.113.8, 2001:db8::ffff, 2001:db8:2::, 2001:db8:2::2, 32.1.13.184}');
SELECT accepts($$unblock(network => '198.51.100.0/24')$$);
SELECT keeps_out('{}', '{198.51.100.77}');

-- A mask on the buyer's address does not hide it.
SELECT keeps_out('{203.0.113.9/8, 2001:db8:2::1/16}', '{203.0.113.8/8}');

-- An entry ends at "until", and blocking again replaces it.
BEGIN;
CALL given($$block('dee', '192.0.2.1', clock_timestamp() + '2 ms')$$);
CALL wait_past(clock_timestamp() + '2 ms');
SELECT shows($$SELECT is_blocked('dee', '192.0.2.1'), count(*) FROM stock.blocks WHERE until IS NOT NULL$$, 'false 0');
COMMIT;
SELECT accepts($$block('dee', '192.0.2.1')$$);
SELECT shows($$SELECT is_blocked('dee', NULL), is_blocked(NULL, '192.0.2.1')$$, 'true true');
SELECT accepts($$block('dee', '192.0.2.1', '2020-01-01')$$);
SELECT shows($$SELECT is_blocked('dee', '192.0.2.1')$$, 'false');

-- Nested networks: neither a neighbour nor an expired entry hides the network around it, and unblock takes one entry.
CALL given($$block(network => '10.0.0.0/8')$$, $$block(network => '10.1.0.0/16', until => '2020-01-01')$$,
           $$block(network => '10.1.1.0/24')$$, $$block(network => '10.1.1.1', until => '2020-01-01')$$,
           $$block(network => '10.0.0.0/24')$$);
SELECT keeps_out('{10.1.1.1, 10.1.1.2, 10.1.2.1, 10.2.0.0, 10.0.1.0, 10.255.255.255}', '{9.255.255.255, 11.0.0.0}');
SELECT replays($$unblock(network => '10.2.0.0/16')$$);
CALL given($$unblock(network => '10.0.0.0/8')$$);
SELECT keeps_out('{10.1.1.1, 10.0.0.255}', '{10.1.2.1, 10.0.1.0}');

-- All of one family is not the other.
CALL given($$block(network => '0.0.0.0/0')$$);
SELECT keeps_out('{0.0.0.0, 255.255.255.255}', '{::, 2001:db8:3::1}');
CALL given($$unblock(network => '0.0.0.0/0')$$, $$block(network => '::/0')$$);
SELECT keeps_out('{::, ffff::1}', '{11.0.0.0}');
CALL given($$block(network => '::/0', until => '2020-01-01')$$);
SELECT keeps_out('{}', '{::, ffff::1}');

-- Random, heavily nested networks, a third of them expired, against PostgreSQL's own containment.
SELECT setseed(0.5) \gset
CREATE VIEW random_address AS
SELECT base + (random() * 4095)::int AS ip, CASE family(base) WHEN 4 THEN 32 ELSE 128 END AS bits
FROM unnest('{172.16.0.0, 2001:db8:4::}'::inet[]) AS base, generate_series(1, 300);
SELECT shows($$SELECT bool_and(ok)
               FROM random_address, stock.block(NULL, set_masklen(ip, bits - (random() ^ 4 * 8)::int),
                                                CASE WHEN random() < 0.33 THEN timestamptz '2020-01-01' END)$$, 'true');
CREATE TABLE probe AS
SELECT ip, is_blocked(NULL, host(ip)) AS have, EXISTS (SELECT FROM stock.blocks WHERE network >>= ip) AS want
FROM random_address;
SELECT is_empty('SELECT * FROM probe WHERE have IS DISTINCT FROM want', 'an address is blocked just when a network holds it');
SELECT shows('SELECT count(*) > 30 FROM probe GROUP BY family(ip), want', 'true', 'true', 'true', 'true');

-- A network is found from any page of a long list, also where a page's first entries are gone.
CREATE VIEW host AS SELECT n, inet '100.64.0.0' + n AS ip FROM generate_series(1, 1500) n;
CALL given($$block(network => '100.64.0.0/16')$$);
SELECT shows('SELECT bool_and(ok) FROM host, stock.block(network => ip)', 'true');
SELECT shows('SELECT bool_and(ok) FROM host, stock.unblock(network => ip) WHERE n % 50 <> 0', 'true');
VACUUM (INDEX_CLEANUP on) stock.blocked_network;
SELECT shows('SELECT bool_and(is_blocked(NULL, host(ip))) FROM host WHERE n % 5 = 1', 'true');

-- Another shop's list comes just before this one's in the index.
CALL given($$block(network => '0.0.0.0/0', shop => 'another')$$);
SELECT keeps_out('{}', '{1.2.3.4}');

\ir lib/end.psql
