UPDATE item SET available = available - p_quantity, reserved = reserved + p_quantity
WHERE sku = p_sku AND slot = 0 AND available >= p_quantity;
