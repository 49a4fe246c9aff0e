/*
 * schema.c
 *		The columns and indexes of sql/parts/1*.sql, in the same order.
 */
#include "postgres.h"

#include "tables/schema.h"

/* clang-format off */
#define COLUMN(record, member, kind) {#member, COLUMN_##kind, offsetof(record, member)}
#define PART(record, part, member, kind) {#member, COLUMN_##kind, offsetof(record, part.member)} /* NOLINT(bugprone-macro-parentheses) */
#define DELTA(member) {#member "_delta", COLUMN_OPTIONAL_INT8, offsetof(MovementRow, delta.member)}
#define LINE_NUMBERS(record, part) \
	PART(record, part, pool_id, INT8), \
	PART(record, part, quantity, INT8), \
	PART(record, part, placed, OPTIONAL_INT8), \
	PART(record, part, shipped, OPTIONAL_INT8), \
	PART(record, part, cancelled, OPTIONAL_INT8), \
	PART(record, part, returned, OPTIONAL_INT8), \
	PART(record, part, sale_units, OPTIONAL_INT8), \
	PART(record, part, movement_id, OPTIONAL_INT8)
#define TABLE(name, record, columns) {name, sizeof(record), columns, lengthof(columns)}

static const Column item_columns[] = {
	COLUMN(ItemRow, id, INT8),
	COLUMN(ItemRow, exclusive_until, TIME),
	COLUMN(ItemRow, archived, BOOL),
	COLUMN(ItemRow, sku, TEXT),
	COLUMN(ItemRow, shop, TEXT),
	COLUMN(ItemRow, folded_sku, TEXT),
	COLUMN(ItemRow, sale_ids, IDS),
	COLUMN(ItemRow, in_large_sale, BOOL),
	COLUMN(ItemRow, locations, NUMBERS),
	COLUMN(ItemRow, backorder_locations, NUMBERS),
};

static const Column location_columns[] = {
	COLUMN(LocationRow, priority, INT4),
	COLUMN(LocationRow, number, INT2),
	COLUMN(LocationRow, sellable, BOOL),
	COLUMN(LocationRow, location, TEXT),
	COLUMN(LocationRow, shop, TEXT),
	COLUMN(LocationRow, folded, TEXT),
};

static const Column bucket_columns[] = {
	COLUMN(BucketRow, counter_id, INT8),
	COLUMN(BucketRow, slot, INT2),
	COLUMN(BucketRow, depth, INT2),
	PART(BucketRow, figures, available, INT8),
	PART(BucketRow, figures, reserved, INT8),
	PART(BucketRow, figures, allocated, INT8),
	PART(BucketRow, figures, shortfall, INT8),
	COLUMN(BucketRow, version, INT8),
	COLUMN(BucketRow, changed_at, TIME),
	COLUMN(BucketRow, counted_at, TIME),
	COLUMN(BucketRow, stamp, OPTIONAL_INT8),
	PART(BucketRow, figures, kept, OPTIONAL_INT8),
	COLUMN(BucketRow, watch, OPTIONAL_INT8),
	COLUMN(BucketRow, awaited, OPTIONAL_BOOL),
};

static const Column policy_columns[] = {
	COLUMN(PolicyRow, pool_id, INT8),
	COLUMN(PolicyRow, safety_stock, OPTIONAL_INT8),
	COLUMN(PolicyRow, low_stock, NATURAL),
	COLUMN(PolicyRow, backorder_limit, OPTIONAL_INT8),
	COLUMN(PolicyRow, reported, INT2),
	COLUMN(PolicyRow, sell_incoming, OPTIONAL_BOOL),
	COLUMN(PolicyRow, shop, TEXT),
};

static const Column backorder_columns[] = {
	COLUMN(BackorderRow, pool_id, INT8),
	COLUMN(BackorderRow, since, TIME),
	COLUMN(BackorderRow, id, INT8),
	COLUMN(BackorderRow, quantity, INT8),
	COLUMN(BackorderRow, order_key, TEXT),
	COLUMN(BackorderRow, shop, TEXT),
	COLUMN(BackorderRow, sku, TEXT),
};

static const Column unsettled_columns[] = {
	COLUMN(UnsettledRow, id, INT8),
	COLUMN(UnsettledRow, at, TIME),
	COLUMN(UnsettledRow, pool_id, INT8),
};

static const Column deficit_columns[] = {
	COLUMN(DeficitRow, pool_id, INT8),
	COLUMN(DeficitRow, units, INT8),
	COLUMN(DeficitRow, entered_at, TIME),
};

static const Column order_columns[] = {
	COLUMN(OrderRow, created_at, TIME),
	COLUMN(OrderRow, changed_at, TIME),
	PART(OrderRow, first, moved_at, TIME),
	COLUMN(OrderRow, to_ship, BOOL),
	COLUMN(OrderRow, finished, BOOL),
	COLUMN(OrderRow, in_review, BOOL),
	COLUMN(OrderRow, order_key, TEXT),
	COLUMN(OrderRow, shop, TEXT),
	PART(OrderRow, first, sku, TEXT),
	COLUMN(OrderRow, buyer, TEXT),
	COLUMN(OrderRow, payment_ref, TEXT),
	COLUMN(OrderRow, expires_at, TIME),
	COLUMN(OrderRow, paying_since, TIME),
	COLUMN(OrderRow, paid_at, TIME),
	COLUMN(OrderRow, shipped_at, TIME),
	COLUMN(OrderRow, cancelled_at, TIME),
	COLUMN(OrderRow, allocation_id, OPTIONAL_INT8),
	COLUMN(OrderRow, shipment_id, OPTIONAL_INT8),
	COLUMN(OrderRow, sale_id, OPTIONAL_INT8),
	COLUMN(OrderRow, address_hash, OPTIONAL_INT8),
	LINE_NUMBERS(OrderRow, first),
	COLUMN(OrderRow, allocated, OPTIONAL_INT8),
	COLUMN(OrderRow, shipment_units, OPTIONAL_INT8),
	COLUMN(OrderRow, hold_until, TIME),
	COLUMN(OrderRow, payment_since, TIME),
	COLUMN(OrderRow, status, STATUS),
	COLUMN(OrderRow, more_lines, OPTIONAL_INT4),
	COLUMN(OrderRow, has_payments, BOOL),
	COLUMN(OrderRow, payment_failed, BOOL),
	COLUMN(OrderRow, approved, APPROVAL),
	PART(OrderRow, first, actor, TEXT),
	COLUMN(OrderRow, allocated_by, TEXT),
	COLUMN(OrderRow, shipped_by, TEXT),
	COLUMN(OrderRow, shipment_key, TEXT),
	COLUMN(OrderRow, cancel_reason, TEXT),
	COLUMN(OrderRow, address, TEXT),
	COLUMN(OrderRow, unsplit, OPTIONAL_BOOL),
	COLUMN(OrderRow, locations, NUMBERS),
	PART(OrderRow, first, backordered, OPTIONAL_INT8),
	COLUMN(OrderRow, deferred_at, TIME),
};

static const Column line_columns[] = {
	LINE_NUMBERS(LineRow, line),
	PART(LineRow, line, moved_at, TIME),
	COLUMN(LineRow, number, OPTIONAL_INT4),
	COLUMN(LineRow, order_key, TEXT),
	COLUMN(LineRow, shop, TEXT),
	PART(LineRow, line, sku, TEXT),
	PART(LineRow, line, actor, TEXT),
	COLUMN(LineRow, repeats, OPTIONAL_BOOL),
	PART(LineRow, line, backordered, OPTIONAL_INT8),
};

static const Column movement_columns[] = {
	COLUMN(MovementRow, pool_id, INT8),
	COLUMN(MovementRow, at, TIME),
	COLUMN(MovementRow, id, INT8),
	DELTA(available),
	DELTA(reserved),
	DELTA(allocated),
	DELTA(shortfall),
	COLUMN(MovementRow, sku, TEXT),
	COLUMN(MovementRow, shop, TEXT),
	COLUMN(MovementRow, kind, TEXT),
	COLUMN(MovementRow, actor, TEXT),
	COLUMN(MovementRow, order_key, TEXT),
	COLUMN(MovementRow, idempotency_key, TEXT),
	COLUMN(MovementRow, reason, TEXT),
	COLUMN(MovementRow, inbound_key, TEXT),
	COLUMN(MovementRow, occurred_at, TIME),
};

static const Column inbound_columns[] = {
	COLUMN(InboundRow, created_at, TIME),
	COLUMN(InboundRow, changed_at, TIME),
	COLUMN(InboundRow, due_at, TIME),
	COLUMN(InboundRow, open_lines, INT4),
	COLUMN(InboundRow, closed, BOOL),
	COLUMN(InboundRow, inbound_key, TEXT),
	COLUMN(InboundRow, shop, TEXT),
	COLUMN(InboundRow, from_location, TEXT),
	COLUMN(InboundRow, location, TEXT),
};

static const Column inbound_line_columns[] = {
	COLUMN(InboundLineRow, pool_id, INT8),
	COLUMN(InboundLineRow, quantity, INT8),
	COLUMN(InboundLineRow, received, INT8),
	COLUMN(InboundLineRow, outstanding, INT8),
	COLUMN(InboundLineRow, inbound_key, TEXT),
	COLUMN(InboundLineRow, shop, TEXT),
	COLUMN(InboundLineRow, sku, TEXT),
};

static const Column payment_columns[] = {
	COLUMN(PaymentRow, created_at, TIME),
	COLUMN(PaymentRow, changed_at, TIME),
	COLUMN(PaymentRow, resolved_at, TIME),
	COLUMN(PaymentRow, refund_due, BOOL),
	COLUMN(PaymentRow, order_key, TEXT),
	COLUMN(PaymentRow, shop, TEXT),
	COLUMN(PaymentRow, payment_ref, TEXT),
	COLUMN(PaymentRow, state, TEXT),
	COLUMN(PaymentRow, begun, OPTIONAL_BOOL),
	COLUMN(PaymentRow, outdated, OPTIONAL_BOOL),
};

static const Column request_columns[] = {
	COLUMN(RequestRow, created_at, TIME),
	COLUMN(RequestRow, idempotency_key, TEXT),
	COLUMN(RequestRow, shop, TEXT),
	COLUMN(RequestRow, order_key, TEXT),
	COLUMN(RequestRow, fingerprint, TEXT),
	COLUMN(RequestRow, inbound_key, TEXT),
};

static const Column sale_columns[] = {
	COLUMN(SaleRow, id, INT8),
	COLUMN(SaleRow, quantity, OPTIONAL_INT8),
	COLUMN(SaleRow, starts_at, TIME),
	COLUMN(SaleRow, ends_at, TIME),
	COLUMN(SaleRow, per_buyer, OPTIONAL_INT8),
	COLUMN(SaleRow, ttl, INTERVAL),
	COLUMN(SaleRow, min_account_age, INTERVAL),
	COLUMN(SaleRow, address_window, INTERVAL),
	COLUMN(SaleRow, buyer_rate, FLOAT8),
	COLUMN(SaleRow, ip_rate, FLOAT8),
	COLUMN(SaleRow, max_per_address, OPTIONAL_INT4),
	COLUMN(SaleRow, exclusive, BOOL),
	COLUMN(SaleRow, sale_key, TEXT),
	COLUMN(SaleRow, shop, TEXT),
	COLUMN(SaleRow, min_spend, NUMERIC),
	COLUMN(SaleRow, required_tags, TEXTS),
	COLUMN(SaleRow, item_ids, PACKED_IDS),
	COLUMN(SaleRow, bars_until, TIME),
};

static const Column item_sale_columns[] = {
	COLUMN(ItemSaleRow, item_id, INT8),
	COLUMN(ItemSaleRow, sale_id, INT8),
	COLUMN(ItemSaleRow, exclusive_until, TIME),
};

static const Column tally_columns[] = {
	COLUMN(TallyRow, sale_id, INT8),
	COLUMN(TallyRow, units, INT8),
	COLUMN(TallyRow, is_address, BOOL),
	COLUMN(TallyRow, subject, TEXT),
};

static const Column blocked_buyer_columns[] = {
	COLUMN(BlockRow, created_at, TIME),
	COLUMN(BlockRow, until, TIME),
	COLUMN(BlockRow, shop, TEXT),
	COLUMN(BlockRow, buyer, TEXT),
	COLUMN(BlockRow, reason, TEXT),
};

static const Column blocked_network_columns[] = {
	COLUMN(BlockRow, created_at, TIME),
	COLUMN(BlockRow, until, TIME),
	COLUMN(BlockRow, shop, TEXT),
	COLUMN(BlockRow, network, INET),
	COLUMN(BlockRow, mask_bits, INT2),
	COLUMN(BlockRow, reason, TEXT),
};

static const Column lease_columns[] = {
	COLUMN(LeaseRow, token, INT8),
	COLUMN(LeaseRow, expires_at, TIME),
	COLUMN(LeaseRow, released, BOOL),
	COLUMN(LeaseRow, name, TEXT),
	COLUMN(LeaseRow, shop, TEXT),
};

static const Column subscriber_columns[] = {
	COLUMN(SubscriberRow, id, INT8),
	COLUMN(SubscriberRow, created_at, TIME),
	COLUMN(SubscriberRow, shop, TEXT),
	COLUMN(SubscriberRow, subscriber, TEXT),
	COLUMN(SubscriberRow, kinds, TEXTS),
};

static const Column event_columns[] = {
	COLUMN(EventRow, subscriber_id, INT8),
	COLUMN(EventRow, id, INT8),
	COLUMN(EventRow, at, TIME),
	COLUMN(EventRow, kind, TEXT),
	COLUMN(EventRow, order_key, TEXT),
	COLUMN(EventRow, sku, TEXT),
	COLUMN(EventRow, detail, JSONB),
};
/* clang-format on */

StaticAssertDecl(lengthof(order_columns) <= MAX_COLUMNS, "the widest table must fit MAX_COLUMNS");

const TableDef table_defs[NUM_TABLES] = {
	[TABLE_ITEM] = TABLE("item", ItemRow, item_columns),
	[TABLE_BUCKET] = TABLE("bucket", BucketRow, bucket_columns),
	[TABLE_ORDER] = TABLE("order_record", OrderRow, order_columns),
	[TABLE_LINE] = TABLE("order_line", LineRow, line_columns),
	[TABLE_MOVEMENT] = TABLE("movement", MovementRow, movement_columns),
	[TABLE_PAYMENT] = TABLE("payment", PaymentRow, payment_columns),
	[TABLE_REQUEST] = TABLE("request", RequestRow, request_columns),
	[TABLE_SALE] = TABLE("sale", SaleRow, sale_columns),
	[TABLE_ITEM_SALE] = TABLE("item_sale", ItemSaleRow, item_sale_columns),
	[TABLE_TALLY] = TABLE("tally", TallyRow, tally_columns),
	[TABLE_BLOCKED_BUYER] = TABLE("blocked_buyer", BlockRow, blocked_buyer_columns),
	[TABLE_BLOCKED_NETWORK] = TABLE("blocked_network", BlockRow, blocked_network_columns),
	[TABLE_LEASE] = TABLE("lease_record", LeaseRow, lease_columns),
	[TABLE_SUBSCRIBER] = TABLE("subscriber", SubscriberRow, subscriber_columns),
	[TABLE_EVENT] = TABLE("event", EventRow, event_columns),
	[TABLE_LOCATION] = TABLE("location_record", LocationRow, location_columns),
	[TABLE_INBOUND] = TABLE("inbound_record", InboundRow, inbound_columns),
	[TABLE_INBOUND_LINE] = TABLE("inbound_line", InboundLineRow, inbound_line_columns),
	[TABLE_POLICY] = TABLE("policy", PolicyRow, policy_columns),
	[TABLE_BACKORDER] = TABLE("backorder", BackorderRow, backorder_columns),
	[TABLE_UNSETTLED] = TABLE("unsettled", UnsettledRow, unsettled_columns),
	[TABLE_DEFICIT] = TABLE("deficit", DeficitRow, deficit_columns),
};

const IndexDef index_defs[NUM_INDEXES] = {
	[ITEM_BY_ID] = {"item_pkey", "id", TABLE_ITEM, HINTS_OWN},
	[ITEM_BY_SKU] = {"item_sku_key", "sku, shop", TABLE_ITEM, HINTS_OWN},
	[ITEM_BY_FOLDED_SKU] = {"item_folded_key", "folded_sku, shop", TABLE_ITEM, HINTS_NONE},
	[BUCKET_BY_SLOT] = {"bucket_pkey", "counter_id, slot", TABLE_BUCKET, HINTS_OWN},
	[BUCKET_IF_SPLIT] = {"bucket_split_idx", "counter_id", TABLE_BUCKET, HINTS_NONE},
	[ORDER_BY_KEY] = {"order_record_pkey", "order_key, shop", TABLE_ORDER, HINTS_SHARED},
	[ORDER_BY_DEADLINE] = {"order_due_idx", "expires_at", TABLE_ORDER, HINTS_NONE},
	[ORDER_BY_ADDRESS] = {"order_sale_idx", "sale_id, address_hash, created_at", TABLE_ORDER,
						  HINTS_NONE},
	[ORDER_BY_SHIPMENT] = {"order_shipment_idx", "sku, shipped_at", TABLE_ORDER, HINTS_NONE},
	[LINE_BY_NUMBER] = {"order_line_pkey", "order_key, shop, number", TABLE_LINE, HINTS_NONE},
	[MOVEMENT_BY_SKU] = {"movement_pkey", "sku, at, id", TABLE_MOVEMENT, HINTS_NONE},
	[MOVEMENT_BY_POOL] = {"movement_pool_idx", "pool_id, at", TABLE_MOVEMENT, HINTS_NONE},
	[PAYMENT_BY_REF] = {"payment_pkey", "order_key, shop, payment_ref", TABLE_PAYMENT, HINTS_NONE},
	[REQUEST_BY_KEY] = {"request_pkey", "idempotency_key, shop", TABLE_REQUEST, HINTS_NONE},
	[SALE_BY_ID] = {"sale_pkey", "id", TABLE_SALE, HINTS_OWN},
	[SALE_BY_KEY] = {"sale_name_key", "sale_key, shop", TABLE_SALE, HINTS_OWN},
	[SALE_BY_BAR] = {"sale_barring_idx", "shop, bars_until", TABLE_SALE, HINTS_NONE},
	[ITEM_SALE_BY_SALE] = {"item_sale_pkey", "item_id, sale_id", TABLE_ITEM_SALE, HINTS_NONE},
	[ITEM_SALE_BY_END] = {"item_sale_end_idx", "item_id, exclusive_until", TABLE_ITEM_SALE,
						  HINTS_NONE},
	[TALLY_BY_SUBJECT] = {"tally_pkey", "sale_id, is_address, subject", TABLE_TALLY, HINTS_NONE},
	[BLOCK_BY_BUYER] = {"blocked_buyer_pkey", "buyer, shop", TABLE_BLOCKED_BUYER, HINTS_NONE},
	[BLOCK_BY_NETWORK] = {"blocked_network_pkey", "shop, network", TABLE_BLOCKED_NETWORK,
						  HINTS_NONE},
	[BLOCK_BY_MASK] = {"blocked_mask_idx", "shop, mask_bits", TABLE_BLOCKED_NETWORK, HINTS_NONE},
	[LEASE_BY_NAME] = {"lease_record_pkey", "name, shop", TABLE_LEASE, HINTS_OWN},
	[SUBSCRIBER_BY_NAME] = {"subscriber_pkey", "shop, subscriber", TABLE_SUBSCRIBER, HINTS_NONE},
	[EVENT_BY_SUBSCRIBER] = {"event_pkey", "subscriber_id, id", TABLE_EVENT, HINTS_NONE},
	[LOCATION_BY_NUMBER] = {"location_record_pkey", "shop, number", TABLE_LOCATION, HINTS_OWN},
	[LOCATION_BY_FOLDED_NAME] = {"location_folded_key", "folded, shop", TABLE_LOCATION, HINTS_OWN},
	[INBOUND_BY_KEY] = {"inbound_record_pkey", "inbound_key, shop", TABLE_INBOUND, HINTS_NONE},
	[INBOUND_LINE_BY_SKU] = {"inbound_line_pkey", "inbound_key, shop, sku", TABLE_INBOUND_LINE,
							 HINTS_NONE},
	[INBOUND_LINE_IF_OPEN] = {"inbound_open_idx", "pool_id", TABLE_INBOUND_LINE, HINTS_NONE},
	[POLICY_BY_POOL] = {"policy_pkey", "pool_id", TABLE_POLICY, HINTS_OWN},
	[BACKORDER_BY_TURN] = {"backorder_pkey", "pool_id, since, id", TABLE_BACKORDER, HINTS_NONE},
	[BACKORDER_BY_ORDER] = {"backorder_order_idx", "order_key, shop, id", TABLE_BACKORDER,
							HINTS_NONE},
	[UNSETTLED_BY_ID] = {"unsettled_pkey", "id", TABLE_UNSETTLED, HINTS_NONE},
	[DEFICIT_BY_POOL] = {"deficit_pkey", "pool_id", TABLE_DEFICIT, HINTS_NONE},
};

const char *const order_status_names[NUM_ORDER_STATUSES] = {"pending", "paying", "paid",
															"cancelled"};
