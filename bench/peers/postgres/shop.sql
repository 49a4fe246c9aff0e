/*
 * A shop written by hand in PL/pgSQL.  It does the least that an order needs, with
 * one index for each table.  The versions differ only in how they take units:
 * one of the take_*.sql files goes in place of the marker in place_order.
 */

-- The one-row versions have only slot 0.  Half-empty pages keep updates heap-only.
CREATE TABLE item (
    sku       text NOT NULL,
    slot      integer NOT NULL DEFAULT 0,
    available bigint NOT NULL,
    reserved  bigint NOT NULL DEFAULT 0,
    allocated bigint NOT NULL DEFAULT 0,
    version   bigint NOT NULL DEFAULT 1,
    PRIMARY KEY (sku, slot)
) WITH (fillfactor = 50);

CREATE TABLE orders (
    order_key   text PRIMARY KEY,
    sku         text NOT NULL,
    quantity    bigint NOT NULL,
    status      text NOT NULL DEFAULT 'pending',
    created_at  timestamptz NOT NULL DEFAULT now(),
    expires_at  timestamptz,
    payment_ref text
);

CREATE TABLE ledger (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at              timestamptz NOT NULL DEFAULT now(),
    sku             text NOT NULL,
    order_key       text,
    available_delta bigint NOT NULL,
    reserved_delta  bigint NOT NULL DEFAULT 0,
    allocated_delta bigint NOT NULL DEFAULT 0
);

-- The item comes last, so that its row is locked for as short a time as can be.
CREATE FUNCTION place_order(p_key text, p_sku text, p_quantity bigint DEFAULT 1, p_ttl interval DEFAULT '1 day')
RETURNS TABLE (outcome text) ROWS 1 LANGUAGE plpgsql AS $$
DECLARE
    entry bigint;
BEGIN
    INSERT INTO orders (order_key, sku, quantity, expires_at)
    VALUES (p_key, p_sku, p_quantity, now() + p_ttl)
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RETURN QUERY SELECT CASE WHEN sku = p_sku AND quantity = p_quantity THEN 'ok' ELSE 'key_conflict' END
                     FROM orders WHERE order_key = p_key;
        RETURN;
    END IF;

    INSERT INTO ledger (sku, order_key, available_delta, reserved_delta)
    VALUES (p_sku, p_key, -p_quantity, p_quantity)
    RETURNING id INTO entry;

    /* TAKE */

    IF FOUND THEN
        outcome := 'ok';
    ELSE
        DELETE FROM ledger WHERE id = entry;
        DELETE FROM orders WHERE order_key = p_key;
        outcome := 'insufficient';
    END IF;
    RETURN NEXT;
END $$;

CREATE FUNCTION begin_payment(p_key text, p_ref text)
RETURNS TABLE (outcome text) ROWS 1 LANGUAGE plpgsql AS $$
BEGIN
    UPDATE orders SET status = 'paying', payment_ref = p_ref WHERE order_key = p_key AND status = 'pending';
    outcome := CASE WHEN FOUND THEN 'ok' ELSE 'refused' END;
    RETURN NEXT;
END $$;

CREATE FUNCTION confirm_payment(p_key text, p_ref text)
RETURNS TABLE (outcome text) ROWS 1 LANGUAGE plpgsql AS $$
DECLARE
    paid record;
BEGIN
    UPDATE orders SET status = 'paid', payment_ref = p_ref, expires_at = NULL
    WHERE order_key = p_key AND status IN ('pending', 'paying')
    RETURNING sku, quantity INTO paid;
    IF FOUND THEN
        INSERT INTO ledger (sku, order_key, available_delta, reserved_delta, allocated_delta)
        VALUES (paid.sku, p_key, 0, -paid.quantity, paid.quantity);
        UPDATE item SET reserved = reserved - paid.quantity, allocated = allocated + paid.quantity
        WHERE sku = paid.sku AND slot = 0;
    END IF;
    outcome := CASE WHEN FOUND THEN 'ok' ELSE 'refused' END;
    RETURN NEXT;
END $$;

-- What such a shop runs from cron.
CREATE PROCEDURE expire_orders() LANGUAGE sql AS $$
    WITH expired AS (
        UPDATE orders SET status = 'cancelled' WHERE status = 'pending' AND expires_at < now()
        RETURNING sku, order_key, quantity
    ), entered AS (
        INSERT INTO ledger (sku, order_key, available_delta, reserved_delta)
        SELECT sku, order_key, quantity, -quantity FROM expired
    )
    UPDATE item SET available = available + e.quantity, reserved = reserved - e.quantity
    FROM (SELECT sku, sum(quantity) AS quantity FROM expired GROUP BY sku) e
    WHERE item.sku = e.sku AND slot = 0
$$;

CREATE PROCEDURE create_items(skus text[], units bigint, slots integer) LANGUAGE sql AS $$
    INSERT INTO item (sku, slot, available)
    SELECT sku, slot, units / slots FROM unnest(skus) sku, generate_series(0, slots - 1) slot;
    INSERT INTO ledger (sku, available_delta) SELECT sku, units / slots * slots FROM unnest(skus) sku;
$$;

CREATE VIEW audit AS
SELECT sku, i.level, l.ledger, o.promised
FROM (SELECT sku, ARRAY[sum(available), sum(reserved), sum(allocated)] AS level FROM item GROUP BY sku) i
LEFT JOIN (SELECT sku, ARRAY[sum(available_delta), sum(reserved_delta), sum(allocated_delta)] AS ledger
           FROM ledger GROUP BY sku) l USING (sku)
LEFT JOIN (SELECT sku, sum(quantity) AS promised FROM orders WHERE status <> 'cancelled' GROUP BY sku) o USING (sku)
WHERE level IS DISTINCT FROM ledger OR level[2] + level[3] <> coalesce(promised, 0) OR 0 > ANY (level);
