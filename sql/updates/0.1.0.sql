-- From 0.1.0 to the next version.  Orders and movements are copied into new tables.

-- An older snapshot would not show the orders that commit while this waits for its locks.
DO $$
BEGIN
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE EXCEPTION 'the update from stock 0.1.0 must run at READ COMMITTED'
            USING ERRCODE = 'feature_not_supported', HINT = 'Run it after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
END
$$;
LOCK stock.item, stock.order_record, stock.movement;

-- These would outlast the script, to the end of the caller's transaction.
CREATE TABLE stock.setting_0_1 AS
SELECT name, value, current_setting(name) AS earlier
FROM (VALUES ('jit', 'off'),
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

-- The views use the old tables until they are replaced.
CREATE SCHEMA stock_0_1;
ALTER TABLE stock.order_record SET SCHEMA stock_0_1;
ALTER TABLE stock.movement SET SCHEMA stock_0_1;

{{parts/15_history}}
{{parts/16_history_indexes}}
CREATE FUNCTION stock_0_1.copy(paid stock.order_status, cancelled stock.order_status, kilobytes integer, index text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'stock_copy_from_0_1';
SELECT stock_0_1.copy('paid', 'cancelled', greatest(setting::integer, 256 * 1024), $${{parts/18_payment_index}}$$)
FROM pg_settings WHERE name = 'maintenance_work_mem';
DROP FUNCTION stock_0_1.copy;
ANALYZE stock.order_record, stock.order_line, stock.movement;

ALTER TABLE stock.bucket ADD stamp bigint, ADD kept bigint, ADD watch bigint, ADD awaited boolean, SET (fillfactor = 45);
ALTER TABLE stock.request ADD inbound_key text COLLATE "C";

-- A sale counts as large from its next change on.
ALTER TABLE stock.item ADD in_large_sale boolean, ADD locations smallint[], ADD backorder_locations smallint[],
                       ALTER locations SET STORAGE MAIN, SET (fillfactor = 90);
ALTER TABLE stock.sale ADD bars_until timestamptz;
CREATE INDEX sale_barring_idx ON stock.sale (shop, bars_until) WHERE bars_until IS NOT NULL;

{{parts/17_lookup_indexes}}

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
ALTER EXTENSION stock DROP TABLE stock_0_1.order_record;
ALTER EXTENSION stock DROP TABLE stock_0_1.movement;
SELECT set_config(name, earlier, true) FROM stock.setting_0_1;
DROP TABLE stock_0_1.order_record, stock_0_1.movement, stock.setting_0_1;
DROP SCHEMA stock_0_1;
