/*
 * records.h
 *		The private tables' rows, as plain structs.
 *
 * NULL is a null pointer, NO_TIME in a time, and zero in a number that is
 * positive whenever it is there.  sql/parts/1*.sql describe the columns.
 */
#ifndef STOCK_RECORDS_H
#define STOCK_RECORDS_H

#include <sys/socket.h>

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/inet.h"
#include "utils/jsonb.h"
#include "utils/numeric.h"

/* Earlier than every time */
#define NO_TIME DT_NOBEGIN

typedef enum TableId
{
	TABLE_ITEM,
	TABLE_BUCKET,
	TABLE_ORDER,
	TABLE_LINE,
	TABLE_MOVEMENT,
	TABLE_PAYMENT,
	TABLE_REQUEST,
	TABLE_SALE,
	TABLE_ITEM_SALE,
	TABLE_TALLY,
	TABLE_BLOCKED_BUYER,
	TABLE_BLOCKED_NETWORK,
	TABLE_LEASE,
	TABLE_SUBSCRIBER,
	TABLE_EVENT,
	TABLE_LOCATION,
	TABLE_INBOUND,
	TABLE_INBOUND_LINE,
	TABLE_POLICY,
	TABLE_BACKORDER,
	TABLE_UNSETTLED,
	TABLE_DEFICIT,
	NUM_TABLES
} TableId;

/* The indexes that rows are looked up by, with their columns */
typedef enum IndexId
{
	ITEM_BY_ID,				 /* id */
	ITEM_BY_SKU,			 /* sku, shop */
	ITEM_BY_FOLDED_SKU,		 /* folded_sku, shop */
	BUCKET_BY_SLOT,			 /* counter_id, slot */
	BUCKET_IF_SPLIT,		 /* counter_id; one bucket of each counter that has several */
	ORDER_BY_KEY,			 /* order_key, shop */
	ORDER_BY_DEADLINE,		 /* expires_at; orders that can expire */
	ORDER_BY_ADDRESS,		 /* sale_id, address_hash, created_at */
	ORDER_BY_SHIPMENT,		 /* sku, shipped_at; orders that stand for one */
	LINE_BY_NUMBER,			 /* order_key, shop, number */
	MOVEMENT_BY_SKU,		 /* sku, at, id */
	MOVEMENT_BY_POOL,		 /* pool_id, at; away from the default location */
	PAYMENT_BY_REF,			 /* order_key, shop, payment_ref */
	REQUEST_BY_KEY,			 /* idempotency_key, shop */
	SALE_BY_ID,				 /* id */
	SALE_BY_KEY,			 /* sale_key, shop */
	SALE_BY_BAR,			 /* shop, bars_until */
	ITEM_SALE_BY_SALE,		 /* item_id, sale_id */
	ITEM_SALE_BY_END,		 /* item_id, exclusive_until */
	TALLY_BY_SUBJECT,		 /* sale_id, is_address, subject */
	BLOCK_BY_BUYER,			 /* buyer, shop */
	BLOCK_BY_NETWORK,		 /* shop, network */
	BLOCK_BY_MASK,			 /* shop, mask_bits */
	LEASE_BY_NAME,			 /* name, shop */
	SUBSCRIBER_BY_NAME,		 /* shop, subscriber */
	EVENT_BY_SUBSCRIBER,	 /* subscriber_id, id */
	LOCATION_BY_NUMBER,		 /* shop, number */
	LOCATION_BY_FOLDED_NAME, /* folded, shop */
	INBOUND_BY_KEY,			 /* inbound_key, shop */
	INBOUND_LINE_BY_SKU,	 /* inbound_key, shop, sku */
	INBOUND_LINE_IF_OPEN,	 /* pool_id */
	POLICY_BY_POOL,			 /* pool_id */
	BACKORDER_BY_TURN,		 /* pool_id, since, id */
	BACKORDER_BY_ORDER,		 /* order_key, shop, id */
	UNSETTLED_BY_ID,		 /* id */
	DEFICIT_BY_POOL,		 /* pool_id */
	NUM_INDEXES
} IndexId;

/* The first member of every record: which version of which row it is */
typedef struct Row
{
	TableId table;
	ItemPointerData tid;
	bool mine;			  /* this transaction has written or locked it */
	bool doomed;		  /* whoever holds it is deleting it */
	TransactionId locker; /* another one that may still hold it */
} Row;

typedef struct Ids
{
	int count;
	int64 *at;
} Ids;

/* Of locations */
typedef struct Numbers
{
	int count;
	int16 *at;
} Numbers;

/* Ids as stored, for a list that is long and seldom needed; see ids_unpack() */
typedef struct varlena PackedIds;

/* Safety stock is a promise like the others, and the first to go unmet. */
typedef struct Figures
{
	int64 available;
	int64 reserved;
	int64 allocated;
	int64 shortfall; /* includes missing safety stock */
	int64 kept;		 /* the safety stock that there should be */
} Figures;

typedef struct ItemRow
{
	Row row;
	int64 id;
	TimestampTz exclusive_until;
	bool archived;
	const char *sku;
	const char *shop;
	const char *folded_sku;
	Ids sale_ids;
	bool in_large_sale;
	Numbers locations;
	Numbers backorder_locations;
} ItemRow;

typedef struct LocationRow
{
	Row row;
	int64 priority;
	int64 number;
	bool sellable;
	const char *location;
	const char *shop;
	const char *folded;
} LocationRow;

typedef struct BucketRow
{
	Row row;
	int64 counter_id;
	int64 slot;
	int64 depth;
	Figures figures;
	int64 version;
	TimestampTz changed_at;
	TimestampTz counted_at;
	int64 stamp;
	int64 watch;
	bool awaited;
} BucketRow;

#define NO_NUMBER (-1)

typedef struct PolicyRow
{
	Row row;
	int64 pool_id;
	int64 safety_stock;
	int64 low_stock; /* or NO_NUMBER */
	int64 backorder_limit;
	int64 reported; /* a Fullness */
	bool sell_incoming;
	const char *shop;
} PolicyRow;

typedef struct BackorderRow
{
	Row row;
	int64 pool_id;
	TimestampTz since;
	int64 id;
	int64 quantity;
	const char *order_key;
	const char *shop;
	const char *sku;
} BackorderRow;

typedef struct UnsettledRow
{
	Row row;
	int64 id;
	TimestampTz at;
	int64 pool_id;
} UnsettledRow;

typedef struct DeficitRow
{
	Row row;
	int64 pool_id;
	int64 units;
	TimestampTz entered_at;
} DeficitRow;

typedef enum OrderStatus
{
	ORDER_PENDING,
	ORDER_PAYING,
	ORDER_PAID,
	ORDER_CANCELLED,
	NUM_ORDER_STATUSES
} OrderStatus;

typedef enum Approval
{
	APPROVAL_NONE,
	APPROVAL_REFUSED,
	APPROVAL_GIVEN
} Approval;

/* What an order's row has of its first line, and a LineRow of another */
typedef struct OrderLine
{
	int64 pool_id;
	int64 quantity;
	int64 placed;
	int64 shipped;
	int64 cancelled;
	int64 returned;
	int64 sale_units;
	int64 backordered;
	int64 movement_id;
	TimestampTz moved_at;
	const char *sku;
	const char *actor;
} OrderLine;

typedef struct LineRow
{
	Row row;
	OrderLine line;
	int64 number;
	bool repeats;
	const char *order_key;
	const char *shop;
} LineRow;

typedef struct OrderLines
{
	int count;
	OrderLine *at;
} OrderLines;

typedef struct OrderRow
{
	Row row;
	TimestampTz created_at;
	TimestampTz changed_at;
	TimestampTz hold_until;
	TimestampTz expires_at;
	TimestampTz paying_since;
	TimestampTz paid_at;
	TimestampTz shipped_at;
	TimestampTz cancelled_at;
	TimestampTz payment_since;
	TimestampTz deferred_at;
	int64 sale_id;
	int64 address_hash;
	OrderLine first;
	int64 allocation_id;
	int64 allocated;
	const char *allocated_by;
	int64 shipment_id;
	int64 shipment_units;
	const char *shipped_by;
	const char *shipment_key;
	OrderStatus status;
	int64 more_lines;
	bool has_payments;
	bool to_ship;
	bool finished;
	bool payment_failed;
	bool in_review;
	Approval approved;
	const char *order_key;
	const char *shop;
	const char *buyer;
	const char *payment_ref;
	const char *cancel_reason;
	const char *address;
	Numbers locations;
	bool unsplit;

	/* These are no columns; lines.c sets them. */
	OrderLines lines;	/* all of them, with the call's changes */
	LineRow *line_rows; /* more_lines of them, as stored */
} OrderRow;

typedef struct MovementRow
{
	Row row;
	int64 pool_id;
	TimestampTz at;
	int64 id;
	Figures delta;
	const char *sku;
	const char *shop;
	const char *kind;
	const char *actor;
	const char *order_key;
	const char *idempotency_key;
	const char *reason;
	TimestampTz occurred_at;
	const char *inbound_key;
} MovementRow;

typedef struct InboundRow
{
	Row row;
	TimestampTz created_at;
	TimestampTz changed_at;
	TimestampTz due_at;
	int64 open_lines;
	bool closed;
	const char *inbound_key;
	const char *shop;
	const char *from_location;
	const char *location;
} InboundRow;

typedef struct InboundLineRow
{
	Row row;
	int64 pool_id;
	int64 quantity;
	int64 received;
	int64 outstanding;
	const char *inbound_key;
	const char *shop;
	const char *sku;
} InboundLineRow;

typedef struct PaymentRow
{
	Row row;
	TimestampTz created_at;
	TimestampTz changed_at;
	TimestampTz resolved_at;
	bool refund_due;
	bool begun;
	bool outdated;
	const char *order_key;
	const char *shop;
	const char *payment_ref;
	const char *state;
} PaymentRow;

typedef struct RequestRow
{
	Row row;
	TimestampTz created_at;
	const char *idempotency_key;
	const char *shop;
	const char *order_key;
	const char *fingerprint;
	const char *inbound_key;
} RequestRow;

typedef struct SaleRow
{
	Row row;
	int64 id;
	int64 quantity;
	TimestampTz starts_at;
	TimestampTz ends_at;
	int64 per_buyer;
	const Interval *ttl;
	const Interval *min_account_age;
	const Interval *address_window;
	double buyer_rate;
	double ip_rate;
	int64 max_per_address;
	bool exclusive;
	const char *sale_key;
	const char *shop;
	Numeric min_spend;
	List *required_tags;
	PackedIds *item_ids;
	TimestampTz bars_until;
} SaleRow;

typedef struct ItemSaleRow
{
	Row row;
	int64 item_id;
	int64 sale_id;
	TimestampTz exclusive_until;
} ItemSaleRow;

typedef struct TallyRow
{
	Row row;
	int64 sale_id;
	int64 units;
	bool is_address;
	const char *subject;
} TallyRow;

/* A row of either block list */
typedef struct BlockRow
{
	Row row;
	TimestampTz created_at;
	TimestampTz until;
	const char *shop;
	const char *buyer;
	inet *network;
	int64 mask_bits;
	const char *reason;
} BlockRow;

typedef struct LeaseRow
{
	Row row;
	int64 token;
	TimestampTz expires_at;
	bool released;
	const char *name;
	const char *shop;
} LeaseRow;

typedef struct SubscriberRow
{
	Row row;
	int64 id;
	TimestampTz created_at;
	const char *shop;
	const char *subscriber;
	List *kinds;
} SubscriberRow;

typedef struct EventRow
{
	Row row;
	int64 subscriber_id;
	int64 id;
	TimestampTz at;
	const char *kind;
	const char *order_key;
	const char *sku;
	Jsonb *detail;
} EventRow;

extern PackedIds *ids_pack(Ids ids);
extern Ids ids_unpack(PackedIds *packed);

#endif
