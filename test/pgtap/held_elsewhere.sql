-- Calls that meet another open transaction.  A prepared one stands in for it: it keeps its locks and never moves.
\ir lib/begin.psql

CALL given($$create_item('LAST', 2)$$, $$create_item('FREE', 100)$$, $$create_item('HOT', 32)$$, $$subscribe('mailer')$$,
           $$set_sale('drop', '{HOT}', per_buyer => 99, exclusive => false)$$,
           $$place_order('locked order', 'FREE')$$, $$place_order('locked item', 'LAST')$$,
           $$place_order('locked buyer', 'HOT', 1, 'ann', sale_key => 'drop')$$,
           $$place_order('free', 'FREE')$$, $$place_order('free bucket', 'HOT')$$);
SELECT format('CALL make_overdue(%L)', order_key) FROM stock.orders ORDER BY created_at \gexec

BEGIN;
SELECT order_key AS locked FROM stock.order_record WHERE order_key = 'locked order' FOR UPDATE \gset
SELECT count(*) AS taken FROM stock.take_events('mailer', 2) \gset
CALL given($$decrement('LAST', 1, 'key')$$, $$place_order('in flight', 'HOT', 1, 'ann', sale_key => 'drop')$$,
           $$acquire_lease('job', '1 h')$$);
PREPARE TRANSACTION 'stock_pgtap_other';

-- If a test fails, the locks must still go, so nothing below may stop the file.
\set ON_ERROR_STOP off
SET lock_timeout = '10ms';

-- These need what it holds, and wait in the lock manager.
SELECT matches(error_of('SELECT * FROM stock.' || call), '^55P03', call || ' waits') FROM unnest(ARRAY[
    $$decrement('LAST')$$, $$place_order('new', 'LAST')$$, $$lock_item('HOT')$$, $$set_available('HOT', 1)$$,
    $$decrement('HOT', 30)$$, $$decrement('FREE', 1, 'key')$$, $$place_order('in flight', 'FREE')$$,
    $$cancel_order('locked order')$$, $$place_order('new', 'HOT', 1, 'ann', sale_key => 'drop')$$, $$repair('LAST')$$]) AS call;

-- These do not.
SELECT is(stock.available('LAST'), 1::bigint, 'a reader sees what is committed');
SELECT refuses($$decrement('LAST', 2)$$, 'insufficient');
SELECT refuses($$decrement('HOT', 31)$$, 'insufficient');
SELECT accepts($$place_order('beside', 'HOT', 5, 'bob', sale_key => 'drop')$$);
SELECT refuses($$acquire_lease('job', '1 h', '20 ms')$$, 'held', '{"token": null}');
SELECT is(count(*), 4::bigint, 'a taker gets the events that the other has not') FROM stock.take_events('mailer');
SELECT is(stock.expire_orders(), 2::bigint, 'expiry goes past what is locked');
SELECT shows($$SELECT order_key FROM stock.orders WHERE status = 'cancelled' ORDER BY 1$$, 'free', 'free bucket');

RESET lock_timeout;
\set ON_ERROR_STOP on
ROLLBACK PREPARED 'stock_pgtap_other';
SELECT is(stock.expire_orders(), 3::bigint, 'expiry comes back for the rest');
SELECT accepts($$decrement('LAST', 2, 'key')$$);

\ir lib/end.psql
