-- Events are written and taken in the caller's transaction.
SET client_min_messages = error;
SET debug_discard_caches = 0;
CREATE EXTENSION stock;
RESET ALL;

SELECT outcome FROM stock.create_item('TEE', 5);
SELECT outcome FROM stock.subscribe('log');
SELECT outcome FROM stock.subscribe('mailer', '{paid}');
SELECT outcome FROM stock.place_order('o1', 'TEE');
SELECT outcome FROM stock.confirm_payment('o1', 'pay-1');
SELECT outcome FROM stock.place_order('o2', 'TEE');
SELECT outcome FROM stock.cancel_order('o2', 'wrong size');
SELECT subscriber, backlog FROM stock.subscribers ORDER BY subscriber;

SELECT kind, order_key, detail ->> 'reason' AS reason FROM stock.take_events('log') ORDER BY id;

-- A rollback delivers them again.
BEGIN;
SELECT kind, order_key FROM stock.take_events('mailer');
ROLLBACK;
SELECT kind, order_key FROM stock.take_events('mailer');
SELECT kind, order_key FROM stock.take_events('mailer');
SELECT outcome FROM stock.unsubscribe('mailer');

DROP EXTENSION stock;
DROP SCHEMA stock;
