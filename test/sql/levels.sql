-- Items, their levels, and counts.  The SET hides the warning of a server that has not preloaded the library.
SET client_min_messages = error;
SET debug_discard_caches = 0;
CREATE EXTENSION stock;
RESET ALL;

SELECT * FROM stock.create_item('TEE-M', 10);
SELECT * FROM stock.create_item('TEE-M ', 5);
SELECT * FROM stock.create_item('tee-m');

-- A key makes a retry harmless.
SELECT * FROM stock.decrement('TEE-M', 3, 'till-1');
SELECT * FROM stock.decrement('TEE-M', 3, 'till-1');
SELECT * FROM stock.decrement('TEE-M', 4, 'till-1');

-- A "no" is a row, and a malformed call an error.
SELECT * FROM stock.decrement('TEE-M', 8);
SELECT * FROM stock.decrement('TEE-S');
SELECT * FROM stock.decrement('TEE-M', 0);

-- Compare-and-set, and the pessimistic way.
SELECT * FROM stock.set_available('TEE-M', 10, expected_version => 1);
SELECT * FROM stock.decrement_cas('TEE-M', 2);
BEGIN;
SELECT * FROM stock.lock_item('TEE-M');
SELECT * FROM stock.increment('TEE-M', 100);
ROLLBACK;
SELECT stock.available('TEE-M'), stock.available('TEE-M', shop => 'other') AS elsewhere;

-- A count below what is promised is a shortfall, which the next delivery pays off.
SELECT outcome FROM stock.place_order('o1', 'TEE-M', 4);
SELECT * FROM stock.set_on_hand('TEE-M', 1, reason => 'stocktake');
SELECT * FROM stock.levels;
SELECT * FROM stock.increment('TEE-M', 5);
SELECT outcome FROM stock.set_on_hand('TEE-M', 9, counted_at => '2020-01-01 00:00+00');

-- That count has seen a delivery that is booked only now.
SELECT outcome, available, detail FROM stock.increment('TEE-M', 50, occurred_at => '2020-01-01 00:00+00');

SELECT sku, outcome, available FROM stock.set_on_hand_batch(
    '[{"sku": "TEE-M", "quantity": "12"}, {"sku": "MUG", "quantity": 3}, {"sku": "CAP", "quantity": -1}]',
    create_missing => true);

SELECT outcome FROM stock.archive_item('MUG');
SELECT outcome FROM stock.decrement('MUG');

SELECT kind, available_delta, reserved_delta, on_hand_delta, shortfall_delta
FROM stock.movements WHERE sku = 'TEE-M' ORDER BY id;
SELECT * FROM stock.audit();

DROP EXTENSION stock;
DROP SCHEMA stock;
