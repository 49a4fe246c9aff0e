/*
 * Every change of an order's status writes a new entry in each index that the order is in.  So
 * only three B-trees take a new order, and the others hold just the orders that need them.
 * Searches by time use BRIN, which costs a new row no entry.  Shipments have a B-tree, or a search
 * of the ledger would read the newest orders a third time.  text_pattern_ops compares as "C"
 * does, in fewer instructions.  Deduplication would go over the last page of a SKU again and again.
 */
ALTER TABLE stock.order_record ADD PRIMARY KEY (order_key, shop);
CREATE INDEX order_sku_idx ON stock.order_record (sku text_pattern_ops, moved_at) WITH (deduplicate_items = off);
CREATE INDEX order_due_idx ON stock.order_record (expires_at) WHERE expires_at IS NOT NULL AND cancelled_at IS NULL;
CREATE INDEX order_paying_idx ON stock.order_record (payment_ref text_pattern_ops, paying_since)
    WHERE paying_since IS NOT NULL;
CREATE INDEX order_allocation_idx ON stock.order_record (sku text_pattern_ops, paid_at) WHERE allocation_id IS NOT NULL;
CREATE INDEX order_shipment_idx ON stock.order_record (sku text_pattern_ops, shipped_at) WHERE shipment_id IS NOT NULL;
CREATE INDEX order_shipped_idx ON stock.order_record (shipped_at) WHERE shipment_id IS NOT NULL;
CREATE INDEX order_to_ship_idx ON stock.order_record (paid_at) WHERE to_ship;
CREATE INDEX order_finished_idx ON stock.order_record (changed_at) WHERE finished;
CREATE INDEX order_review_idx ON stock.order_record (created_at) WHERE in_review;
CREATE INDEX order_sale_idx ON stock.order_record (sale_id, address_hash, created_at) WHERE sale_id IS NOT NULL;
CREATE INDEX order_of_buyer_idx ON stock.order_record (buyer text_pattern_ops) WHERE buyer IS NOT NULL;
CREATE INDEX order_payment_idx ON stock.order_record (payment_ref text_pattern_ops)
    WHERE payment_ref IS NOT NULL AND paying_since IS NULL;
CREATE INDEX order_time_idx ON stock.order_record USING brin (created_at, moved_at, paid_at) WITH (pages_per_range = 32);

ALTER TABLE stock.order_line ADD PRIMARY KEY (order_key, shop, number);
CREATE INDEX line_sku_idx ON stock.order_line (sku text_pattern_ops, moved_at);
CREATE INDEX line_repeat_idx ON stock.order_line (order_key, shop, sku) WHERE repeats;
CREATE INDEX line_time_idx ON stock.order_line USING brin (moved_at) WITH (pages_per_range = 32);

ALTER TABLE stock.movement ADD PRIMARY KEY (sku, at, id);
CREATE INDEX movement_order_idx ON stock.movement (order_key text_pattern_ops) WHERE order_key IS NOT NULL;
CREATE INDEX movement_inbound_idx ON stock.movement (inbound_key, sku) WHERE inbound_key IS NOT NULL;
CREATE INDEX movement_pool_idx ON stock.movement (pool_id, at) WHERE pool_id >= 1::bigint << 48;
CREATE INDEX movement_loose_idx ON stock.movement (at) WHERE order_key IS NULL AND inbound_key IS NULL AND kind <> 'carried_forward';
CREATE INDEX movement_carried_idx ON stock.movement (pool_id) WHERE order_key IS NULL AND kind = 'carried_forward';
CREATE INDEX movement_time_idx ON stock.movement USING brin (at) WITH (pages_per_range = 32);

-- One hot item must not make the planner scan a whole table for any other.
ALTER TABLE stock.order_record ALTER sku SET (n_distinct = -0.1);
ALTER TABLE stock.order_line ALTER sku SET (n_distinct = -0.1);
ALTER TABLE stock.movement ALTER sku SET (n_distinct = -0.1);
