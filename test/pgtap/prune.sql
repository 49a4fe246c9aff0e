-- prune deletes what is old and finished, and nothing else.
\ir lib/begin.psql

CREATE FUNCTION prune_all(max_rows int DEFAULT NULL) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    CALL wait_past(clock_timestamp() + '1 ms');
    RETURN stock.prune('1 ms', max_rows);
END $$;

CALL given($$create_item('A', 100)$$, $$create_item('B', 100)$$, $$create_item('A', 5, 'other')$$,
           $$set_sale('running', '{B}', 5, per_buyer => 2, exclusive => false)$$,
           $$set_sale('over', '{B}', exclusive => false)$$, $$decrement('A', 3, 'till')$$,
           $$place_order('pending', 'A')$$, $$place_order('paying', 'A')$$, $$begin_payment('paying', 'p')$$,
           $$place_order('cancelled', 'A')$$, $$amend_order('cancelled', cart('B:1'), 'amendment')$$,
           $$cancel_order('cancelled')$$, $$place_order('refund due', 'A')$$, $$cancel_order('refund due')$$,
           $$place_order('abroad', 'A', shop => 'other')$$, $$cancel_order('abroad', shop => 'other')$$);
SELECT records($$confirm_payment('refund due', 'p')$$, 'late_payment');
CALL given_paid('unshipped', 'A:2');
CALL given_paid('half shipped', 'A:2 B:1');
CALL given_paid('shipped', 'A:2 B:1');
CALL given_paid('called off', 'A:2');
CALL given_paid('in a running sale', 'B:2', $$'ann', sale_key => 'running'$$);
CALL given_paid('in an ended sale', 'B:2', $$'ann', sale_key => 'over'$$);
CALL given($$ship('half shipped', cart('A:2'), 'parcel 1')$$, $$ship('shipped', cart('A:2 B:1'), 'parcel 2')$$,
           $$cancel_lines('called off')$$, $$ship('in a running sale')$$, $$ship('in an ended sale')$$, $$end_sale('over')$$);

SELECT fingerprint() AS before \gset
SELECT is(stock.prune('1 day'), 0::bigint, 'nothing is a day old');
SELECT is(fingerprint(), :'before', 'so nothing changes');

-- In small steps, each of which leaves the books true.
CREATE TABLE levels_before AS TABLE stock.levels;
SELECT is(prune_all(2), 2::bigint, 'max_rows bounds a call');
SELECT is(count(*), 9::bigint, 'two of the eleven orders have gone') FROM stock.orders;
SELECT format('SELECT ok(prune_all(1) <= 1, %L)', 'step ' || n),
       $$SELECT is_empty('SELECT sku FROM stock.audit() UNION ALL SELECT sku FROM unbalanced_items()', 'leaves the books true')$$
FROM generate_series(1, 6) AS n \gexec
SELECT cmp_ok(prune_all(), '>', 0::bigint, 'the rest goes at once');
SELECT is(prune_all(), 0::bigint, 'and then there is nothing');

SELECT shows('SELECT order_key FROM stock.orders ORDER BY 1',
             'half shipped', 'in a running sale', 'paying', 'pending', 'refund due', 'unshipped');
SELECT bag_eq('TABLE stock.levels', 'TABLE levels_before', 'levels and versions are as they were');
SELECT set_eq('SELECT order_key FROM stock.order_lines', 'SELECT order_key FROM stock.orders', 'kept orders keep their lines');
SELECT set_has('SELECT order_key FROM stock.orders', 'SELECT order_key FROM stock.payments', 'payments go with their order');
SELECT shows('SELECT shop, sku, kind FROM stock.movements WHERE order_key IS NULL ORDER BY 1, 2',
             'default A carried_forward', 'default B carried_forward', 'other A carried_forward');

-- The keys of what went are free; those of what stayed still protect it.
SELECT refuses($$return_lines('shipped', true)$$, 'unknown_order');
SELECT accepts($$place_order('shipped', 'B', 7)$$);
SELECT accepts($$begin_payment('shipped', 'pay-shipped')$$);
SELECT shows($$SELECT sku, quantity FROM stock.order_lines WHERE order_key = 'shipped'$$, 'B 7');
SELECT accepts(format($$increment('A', 1, %L)$$, key)) FROM unnest('{till, amendment, parcel 2}'::text[]) AS key;
SELECT replays($$ship('half shipped', cart('A:2'), 'parcel 1')$$);
SELECT refuses($$place_order('more', 'B', 1, 'ann', sale_key => 'running')$$, 'limit_reached');

-- Those that stayed go once they are finished, and their age counts from then.
CALL age_order('pending', '2 days');
CALL given($$cancel_order('pending')$$, $$resolve_payment('refund due', 'p')$$, $$ship('half shipped')$$, $$end_sale('running')$$);
SELECT is(stock.prune('1 day'), 0::bigint, 'an old order that has only just finished stays');
CALL given($$acquire_lease('expired', '1 ms')$$, $$acquire_lease('held', '1 h')$$, $$block('gone', '192.0.2.1', '2020-01-01')$$,
           $$block('kept')$$, $$subscribe('slow')$$, $$cancel_order('paying', force => true)$$);
SELECT max(token) AS token FROM stock.lease_record \gset
CALL wait_past(clock_timestamp() + '1 ms');
SELECT cmp_ok(prune_all(), '>', 0::bigint, 'a second round');
SELECT shows('SELECT order_key FROM stock.orders ORDER BY 1', 'shipped', 'unshipped');
SELECT shows($$SELECT name FROM stock.lease_record UNION ALL SELECT buyer FROM stock.blocked_buyer
               UNION ALL SELECT host(network) FROM stock.blocked_network$$, 'held', 'kept');
SELECT shows($$SELECT kind, order_key FROM stock.take_events('slow')$$, 'cancelled paying');
SELECT cmp_ok(token, '>', :token, 'tokens still rise') FROM stock.acquire_lease('expired', '1 h');
SELECT shows($$SELECT count(*) FROM stock.movements WHERE kind = 'carried_forward'$$, '3');

-- An order's keys go with it, even when it uses up max_rows.
SELECT prune_all() \gset
CALL given($$place_order('again', 'A', 2)$$, $$confirm_payment('again', 'p')$$, $$ship('again', NULL, 'parcel again')$$);
SELECT is(prune_all(1), 1::bigint, 'the order goes');
CALL given($$place_order('again', 'A', 2)$$, $$confirm_payment('again', 'p')$$);
SELECT shows($$SELECT outcome, replayed FROM stock.ship('again', NULL, 'parcel again')$$, 'ok false');

\ir lib/end.psql
