-- From 0.1.0 to the next version.  Orders and movements are copied into new tables.

LOCK stock.item, stock.order_record, stock.movement;

-- These would outlast the script, to the end of the caller's transaction.
CREATE TABLE stock.setting_0_1 AS
SELECT name, value, current_setting(name) AS earlier
FROM (VALUES ('work_mem', '256MB'), ('maintenance_work_mem', '256MB'), ('jit', 'off'),
             ('enable_nestloop', 'off'),         -- the planner takes the placements for far fewer than they are
             ('default_statistics_target', '10') -- a small sample will do until autovacuum takes a full one
     ) s (name, value);
SELECT set_config(name, value, true) FROM stock.setting_0_1;

-- What a DBA has added to the old tables goes with them.
DO $$
DECLARE
    old CONSTANT oid[] := ARRAY['stock.order_record'::regclass, 'stock.movement'::regclass];
    own CONSTANT name[] := '{order_record_pkey, order_due_idx, order_paying_idx, order_address_idx, order_review_idx,
                             movement_pkey, movement_order_idx}';
    added text;
BEGIN
    FOR added IN
        SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
        WHERE indrelid = ANY (old) AND c.relname <> ALL (own)
        UNION ALL
        SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = ANY (old) AND NOT tgisinternal
        UNION ALL
        SELECT format('ALTER TABLE %s ADD %s', conrelid::regclass, pg_get_constraintdef(oid)) FROM pg_constraint
        WHERE conrelid = ANY (old) AND contype IN ('c', 'f')
        UNION ALL
        SELECT format('ALTER PUBLICATION %I ADD TABLE %s', pubname, prrelid::regclass)
        FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = ANY (old)
    LOOP
        RAISE WARNING 'the update replaces a private table, and drops this addition to it: %', added
            USING HINT = 'Add it again if it fits the new columns.';
    END LOOP;
END
$$;

ALTER TABLE stock.order_record DROP CONSTRAINT order_record_pkey;
ALTER TABLE stock.movement DROP CONSTRAINT movement_pkey;
DROP INDEX stock.order_due_idx, stock.order_paying_idx, stock.order_review_idx, stock.movement_order_idx;
ALTER TABLE stock.order_record RENAME TO order_record_0_1;
ALTER TABLE stock.movement RENAME TO movement_0_1;

-- From PostgreSQL 18 on, NOT NULL constraints have names, which the new tables need.
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('ALTER TABLE %s RENAME CONSTRAINT %I TO old_%s', conrelid::regclass, conname, oid) FROM pg_constraint
        WHERE contype = 'n' AND conrelid IN ('stock.order_record_0_1'::regclass, 'stock.movement_0_1'::regclass)
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;

ALTER TABLE stock.bucket ADD stamp bigint, ADD kept bigint, ADD watch bigint, ADD awaited boolean, SET (fillfactor = 45);
ALTER TABLE stock.request ADD inbound_key text COLLATE "C";

-- A sale counts as large from its next change on.
ALTER TABLE stock.item ADD in_large_sale boolean, ADD locations smallint[], ADD backorder_locations smallint[],
                       ALTER locations SET STORAGE MAIN, SET (fillfactor = 90);
ALTER TABLE stock.sale ADD bars_until timestamptz;
CREATE INDEX sale_barring_idx ON stock.sale (shop, bars_until) WHERE bars_until IS NOT NULL;

{{parts/15_history}}

-- The movements that a line can stand for: all that placed one, unless they have been edited by hand.
CREATE VIEW stock.marked_0_1 AS
SELECT *, kind = 'reserve' AND available_delta = -reserved_delta AND allocated_delta = 0 AND shortfall_delta = 0
          AS is_placement
FROM stock.movement_0_1;
CREATE VIEW stock.placement_0_1 AS
SELECT order_id, line, item_id, reserved_delta AS placed, id, at, actor FROM stock.marked_0_1 WHERE is_placement;

-- A row of the old array lines is {item id, placed, quantity, shipped, cancelled, returned, sale units}.
INSERT INTO stock.order_record (
    created_at, changed_at, hold_until, expires_at, paying_since, paid_at, cancelled_at, sale_id, address_hash,
    pool_id, placed, quantity, shipped, cancelled, returned, sale_units, movement_id, moved_at,
    status, more_lines, has_payments, to_ship, finished, payment_failed, in_review, approved,
    order_key, shop, sku, actor, buyer, payment_ref, cancel_reason, address)
SELECT created_at, changed_at, hold_until, expires_at, paying_since, paid_at, cancelled_at, sale_id, address_hash,
       lines[1][1], lines[1][2], lines[1][3], nullif(lines[1][4], 0), nullif(lines[1][5], 0), nullif(lines[1][6], 0),
       nullif(lines[1][7], 0), m.id, m.at,
       status, nullif(array_length(lines, 1), 1) - 1, true, to_ship, status >= 'paid' AND NOT to_ship,
       payment_failed, in_review, approved, order_key, o.shop, i.sku, m.actor, buyer, payment_ref, cancel_reason,
       CASE WHEN in_review THEN address END
FROM (SELECT *, status = 'paid' AND CASE WHEN array_length(lines, 1) = 1 THEN lines[1][3] > lines[1][4] + lines[1][5]
                                         ELSE EXISTS (SELECT FROM generate_subscripts(lines, 1) n
                                                      WHERE lines[n][3] > lines[n][4] + lines[n][5]) END AS to_ship
      FROM stock.order_record_0_1) o
LEFT JOIN stock.item i ON i.id = lines[1][1]
LEFT JOIN stock.placement_0_1 m ON (m.order_id, m.line, m.item_id, m.placed) = (o.id, 1, lines[1][1], lines[1][2]);

INSERT INTO stock.order_line (pool_id, placed, quantity, shipped, cancelled, returned, sale_units, movement_id, moved_at,
                              number, order_key, shop, sku, actor)
SELECT l[1], nullif(l[2], 0), l[3], nullif(l[4], 0), nullif(l[5], 0), nullif(l[6], 0), nullif(l[7], 0), m.id, m.at,
       number, order_key, o.shop, i.sku, m.actor
FROM stock.order_record_0_1 o
CROSS JOIN LATERAL (SELECT (n + 6) / 7 AS number, array_agg(value ORDER BY n) AS l
                    FROM unnest(lines) WITH ORDINALITY v (value, n) WHERE n > 7 GROUP BY 1) line
LEFT JOIN stock.item i ON i.id = l[1]
LEFT JOIN stock.placement_0_1 m ON (m.order_id, m.line, m.item_id, m.placed) = (o.id, number, l[1], l[2])
WHERE array_length(lines, 1) > 1;

-- Counting shows, in much less time than the search, that a line stands for every placement.
INSERT INTO stock.movement (pool_id, at, id, available_delta, reserved_delta, allocated_delta, shortfall_delta,
                            sku, shop, kind, actor, order_key, idempotency_key, reason)
SELECT item_id, at, m.id, nullif(available_delta, 0), nullif(reserved_delta, 0), nullif(allocated_delta, 0),
       nullif(shortfall_delta, 0), i.sku, i.shop, kind, actor, order_key, idempotency_key, reason
FROM (SELECT * FROM stock.marked_0_1 WHERE NOT is_placement
      UNION ALL
      SELECT * FROM stock.marked_0_1 m
      WHERE (SELECT count(*) FROM stock.placement_0_1) <> (SELECT count(movement_id) FROM ({{lines}}) l)
        AND is_placement AND NOT EXISTS (SELECT FROM ({{lines}}) l WHERE l.movement_id = m.id)) m
LEFT JOIN stock.item i ON i.id = m.item_id;

{{parts/16_history_indexes}}

ANALYZE stock.order_record, stock.order_line, stock.movement;
COMMENT ON SEQUENCE stock.id_seq IS 'private: ids of items, sales, movements, subscribers and events';
COMMENT ON TABLE stock.payment IS 'private: the other payment references that an order has seen';

-- Of a payment that was seen only as it failed, both times are the same.
ALTER TABLE stock.payment ADD begun boolean, ADD outdated boolean;
UPDATE stock.payment p
SET begun = true,
    outdated = EXISTS (SELECT FROM stock.movement m
                       WHERE (m.order_key, m.shop, m.kind) = (p.order_key, p.shop, 'amend')
                         AND m.reserved_delta > 0 AND m.at > p.created_at) OR NULL
WHERE state IN ('in_progress', 'superseded', 'abandoned') OR (state IN ('failed', 'late') AND created_at < changed_at);

{{parts/12_deficit}}
{{parts/12_item_sale}}
{{parts/13_locations}}
{{parts/14_policies}}

-- An item's row keeps the 8 of its sales that end last.
INSERT INTO stock.item_sale
SELECT i.id, s.*
FROM stock.item i,
LATERAL (SELECT id, CASE WHEN exclusive THEN coalesce(ends_at, 'infinity') END
         FROM stock.sale WHERE id = ANY (i.sale_ids) ORDER BY ends_at DESC NULLS FIRST, id DESC OFFSET 8) s
WHERE cardinality(i.sale_ids) > 8;
UPDATE stock.item i
SET sale_ids = ARRAY(SELECT unnest(i.sale_ids) EXCEPT SELECT sale_id FROM stock.item_sale WHERE item_id = i.id ORDER BY 1)
WHERE cardinality(sale_ids) > 8;

{{definitions}}

-- Only this takes a table off the list of those that pg_dump saves.
ALTER EXTENSION stock DROP TABLE stock.order_record_0_1;
ALTER EXTENSION stock DROP TABLE stock.movement_0_1;
DROP VIEW stock.placement_0_1, stock.marked_0_1;
SELECT set_config(name, earlier, true) FROM stock.setting_0_1;
DROP TABLE stock.order_record_0_1, stock.movement_0_1, stock.setting_0_1;
