/*
 * Every step skips locked rows, so prune waits for no one.  Whatever touches an
 * order moves its changed_at, so one that is touched while it is being chosen
 * fails the recheck that follows its lock.
 */
CREATE FUNCTION stock.prune(older_than interval, max_rows bigint DEFAULT 10000)
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
AS $$
DECLARE
    cutoff timestamptz;
    room bigint;
    deleted bigint;
    order_ids bigint[];
    -- Rows that nothing needs any more: the table, and the condition on its row t, with the cutoff as $1.
    leftovers CONSTANT text[] := ARRAY[
        ['request', 't.created_at < $1 AND NOT EXISTS (
            SELECT FROM stock.order_record o
            WHERE o.order_key = t.order_key AND o.shop = t.shop AND o.created_at <= t.created_at)'],
        ['lease_record', 't.expires_at < $1 AND t.token < extract(epoch FROM $1) * 1000000'],
        ['blocked_buyer', 't.until < $1'],
        ['blocked_network', 't.until < $1'],
        ['event', 'NOT EXISTS (SELECT FROM stock.subscriber s WHERE s.id = t.subscriber_id)'],
        ['tally', 't.sale_id IN (SELECT id FROM stock.sale WHERE ends_at < $1
                                 EXCEPT SELECT sale_id FROM stock.order_record)']];
    leftover text[];
BEGIN
    max_rows := coalesce(max_rows, 10000);
    IF older_than IS NULL THEN
        RAISE EXCEPTION 'older_than must not be null' USING ERRCODE = 'null_value_not_allowed';
    ELSIF older_than <= interval '0' OR older_than > interval '5000 years' THEN
        RAISE EXCEPTION 'older_than must be above zero and at most 5000 years'
            USING ERRCODE = 'invalid_parameter_value';
    ELSIF max_rows <= 0 THEN
        RAISE EXCEPTION 'max_rows must be above zero' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    cutoff := clock_timestamp() - older_than;

    WITH gone AS (
        DELETE FROM stock.order_record
        WHERE ctid = ANY (ARRAY(
            SELECT o.ctid
            FROM stock.order_record o
            WHERE o.changed_at < cutoff
              AND (o.status = 'cancelled' OR o.status = 'paid' AND NOT EXISTS (
                       SELECT FROM generate_subscripts(o.lines, 1) n
                       WHERE o.lines[n][3] > o.lines[n][4] + o.lines[n][5]))
              AND NOT EXISTS (SELECT FROM stock.refunds_due r WHERE r.order_key = o.order_key AND r.shop = o.shop)
              AND NOT EXISTS (SELECT FROM stock.sale s
                              WHERE s.id = o.sale_id AND coalesce(s.ends_at, 'infinity') > clock_timestamp())
            LIMIT max_rows
            FOR UPDATE OF o SKIP LOCKED))
        RETURNING id, order_key, shop
    ), payments AS (
        DELETE FROM stock.payment p USING gone WHERE p.order_key = gone.order_key AND p.shop = gone.shop
    ), requests AS (
        DELETE FROM stock.request r USING gone WHERE r.order_key = gone.order_key AND r.shop = gone.shop
    )
    SELECT coalesce(array_agg(id), '{}') INTO order_ids FROM gone;
    room := max_rows - cardinality(order_ids);

    -- What leaves an item's ledger is added to its one carried_forward row, so the sums stand.
    WITH loose AS (
        SELECT m.ctid
        FROM stock.movement m
        WHERE m.order_id IS NULL AND m.at < cutoff AND m.kind <> 'carried_forward'
        LIMIT room
        FOR UPDATE SKIP LOCKED
    ), gone AS (
        DELETE FROM stock.movement
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM loose
                                UNION ALL
                                SELECT ctid FROM stock.movement WHERE order_id = ANY (order_ids)))
        RETURNING *
    ), earlier AS (
        DELETE FROM stock.movement
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM stock.movement
                                WHERE kind = 'carried_forward' AND item_id IN (SELECT item_id FROM gone)
                                FOR UPDATE SKIP LOCKED))
        RETURNING *
    ), carried AS (
        INSERT INTO stock.movement (item_id, at, id, available_delta, reserved_delta, allocated_delta,
                                    shortfall_delta, kind, actor)
        SELECT item_id, max(at), min(id), sum(available_delta), sum(reserved_delta), sum(allocated_delta),
               sum(shortfall_delta), 'carried_forward', session_user
        FROM (TABLE gone UNION ALL TABLE earlier) m
        GROUP BY item_id
    )
    SELECT room - count(*) INTO room FROM loose;

    FOREACH leftover SLICE 1 IN ARRAY leftovers LOOP
        EXIT WHEN room = 0;
        EXECUTE format('DELETE FROM stock.%1$I WHERE ctid = ANY (ARRAY(
                            SELECT t.ctid FROM stock.%1$I t WHERE %2$s LIMIT $2 FOR UPDATE OF t SKIP LOCKED))',
                       leftover[1], leftover[2])
            USING cutoff, room;
        GET DIAGNOSTICS deleted = ROW_COUNT;
        room := room - deleted;
    END LOOP;
    RETURN max_rows - room;
END
$$;
COMMENT ON FUNCTION stock.prune IS 'delete old finished orders, movements and keys, and return how many';
