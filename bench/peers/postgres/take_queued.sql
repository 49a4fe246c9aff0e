-- Waiters on a row lock all wake and follow the row to its new version.  An advisory
-- lock keeps them in one queue and wakes one at a time.
PERFORM pg_advisory_xact_lock(hashtext(p_sku));
UPDATE item SET available = available - p_quantity, reserved = reserved + p_quantity
WHERE sku = p_sku AND slot = 0 AND available >= p_quantity;
