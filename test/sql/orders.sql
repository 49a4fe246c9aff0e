-- An order from placement to return.
SET client_min_messages = error;
SET debug_discard_caches = 0;
CREATE EXTENSION stock;
RESET ALL;

SELECT outcome FROM stock.create_item('TEE', 5);
SELECT outcome FROM stock.create_item('MUG', 2);

-- A cart is all or nothing.
SELECT outcome, detail FROM stock.place_cart('o1', '[{"sku": "TEE", "quantity": 2}, {"sku": "MUG", "quantity": 3}]');
SELECT outcome, status FROM stock.place_cart('o1', '[{"sku": "TEE", "quantity": 2}, {"sku": "MUG", "quantity": 1}]');
SELECT outcome, status FROM stock.amend_order('o1', '[{"sku": "TEE", "quantity": 3}, {"sku": "MUG", "quantity": 1}]');
SELECT outcome, expires_at > now() + interval '1 hour' AS extended FROM stock.extend_order('o1', '2 hours');

-- The first payment fails, and the second is confirmed twice.
SELECT outcome, status FROM stock.begin_payment('o1', 'pay-1');
SELECT outcome, status FROM stock.cancel_order('o1');
SELECT outcome, status FROM stock.fail_payment('o1', 'pay-1');
SELECT outcome, status, replayed FROM stock.confirm_payment('o1', 'pay-2');
SELECT outcome, status, replayed FROM stock.confirm_payment('o1', 'pay-2');

SELECT outcome FROM stock.ship('o1', '[{"sku": "TEE", "quantity": 2}]', 'parcel-1');
SELECT outcome FROM stock.cancel_lines('o1', '[{"sku": "MUG", "quantity": 1}]', 'change-1');
SELECT outcome FROM stock.return_lines('o1', true, '[{"sku": "TEE", "quantity": 3}]', 'return-1');
SELECT outcome FROM stock.return_lines('o1', true, '[{"sku": "TEE", "quantity": 1}]', 'return-1');
SELECT * FROM stock.order_lines ORDER BY sku;

-- An unpaid order expires.  Until COMMIT the background worker, if there is one, cannot get there first.
BEGIN;
SELECT outcome FROM stock.place_order('o2', 'MUG', 2, ttl => '1 ms');
SELECT pg_sleep(0.01);
SELECT stock.expire_orders();
COMMIT;

-- Its units are sold again, so its payment has to be refunded.
SELECT order_key, outcome, replayed FROM stock.place_batch('[
    {"order_key": "o3", "lines": [{"sku": "MUG", "quantity": 2}], "ttl": "1 day"},
    {"order_key": "o4", "lines": [{"sku": "MUG", "quantity": 1}]},
    {"order_key": "o3", "lines": [{"sku": "MUG", "quantity": 2}]}]');
SELECT outcome, status FROM stock.confirm_payment('o2', 'pay-3');
SELECT order_key, payment_ref, state FROM stock.refunds_due;
SELECT outcome FROM stock.resolve_payment('o2', 'pay-3');

-- Cash on delivery, for an order that came from another system.
SELECT order_key, outcome, detail FROM stock.import_orders('[
    {"order_key": "o5", "status": "pending", "lines": [{"sku": "TEE", "quantity": 1}], "buyer": "ann"},
    {"order_key": "o6", "status": "lost", "lines": [{"sku": "TEE", "quantity": 1}]}]');
SELECT outcome, status FROM stock.defer_payment('o5');
SELECT outcome, status FROM stock.ship('o5');
SELECT outcome FROM stock.forget_buyer('ann');
SELECT outcome, status FROM stock.confirm_payment('o5', 'courier-1');
SELECT outcome FROM stock.forget_buyer('ann');

SELECT order_key, status, cancel_reason, payment_ref FROM stock.orders ORDER BY order_key;
SELECT sku, available, reserved, allocated, on_hand FROM stock.levels ORDER BY sku;
SELECT * FROM stock.audit();

DROP EXTENSION stock;
DROP SCHEMA stock;
