-- A loser has already waited for the winner's commit, so backing off would only add delay.
DECLARE
    seen bigint;
BEGIN
    LOOP
        SELECT version INTO seen FROM item WHERE sku = p_sku AND slot = 0 AND available >= p_quantity;
        EXIT WHEN NOT FOUND;
        UPDATE item SET available = available - p_quantity, reserved = reserved + p_quantity, version = seen + 1
        WHERE sku = p_sku AND slot = 0 AND version = seen;
        EXIT WHEN FOUND;
    END LOOP;
END;
