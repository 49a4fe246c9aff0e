/*
 * item.h
 *		Items, and lists of so many units of each.
 */
#ifndef STOCK_ITEM_H
#define STOCK_ITEM_H

#include "buckets/counter.h"
#include "domain/levels/location.h"
#include "domain/levels/numbers.h"

/* Part of the stored format: sales/listing.c says where an item's further sales are. */
#define MAX_SALES_IN_ROW 8

#define NO_STAMP (-1)

/* Which of a pool's units a call may take */
typedef enum Licence
{
	LICENCE_AVAILABLE,
	LICENCE_SAFETY_STOCK, /* that too */
	LICENCE_ALL
} Licence;

/* An item at a location; see pool.h */
typedef struct Pool
{
	struct StockItem *item;
	int64 id;
	Counter *counter;
	Licence licence;
	const TimestampTz *occurred_at; /* of what the call reports; NULL for now */
	int64 wanted;					/* by the orders of a batch */
	int64 limit;					/* of its backorders, or NO_NUMBER; see allowance.c */
	uint64 refreshes;				/* when that was worked out */
} Pool;

typedef struct StockItem
{
	ItemRow stored;
	Pool home;	   /* at the default location.  It has a counter even if it is not stocked there. */
	int64 stamp;   /* of that counter's buckets when the row was read, if that is known */
	int64 wanted;  /* by the orders of a batch */
	bool settled;  /* read again since something of it was held */
	bool edited;   /* its row will be written */
	bool relisted; /* its locations are in memory of their own */
} StockItem;

typedef struct Line
{
	const char *sku;
	int64 quantity;
	StockItem *item; /* set by lines_resolve() */
	Pool *pool;		 /* where it concerns just one */
	int64 sale_units;
} Line;

/* In bytewise order of SKU, each SKU once */
typedef struct Lines
{
	int count;
	Line *at;
} Lines;

/* Whether it has one counter, at the default location */
static inline bool
item_is_plain(const StockItem *item)
{
	return item->stored.locations.count == 0 && item->stored.backorder_locations.count == 0;
}

static inline bool
item_may_overflow(const StockItem *item)
{
	return item->stored.sale_ids.count >= MAX_SALES_IN_ROW;
}

extern StockItem *item_look_up(const char *shop, const char *sku);
extern StockItem *item_by_sku(const char *shop, const char *sku);
extern StockItem *item_by_id(int64 id);
extern Outcome item_create(const char *shop, const char *sku, int64 location, StockItem **item);
extern char *item_clash_message(const char *sku, const StockItem *existing);
extern StockItem *item_of_row(const ItemRow *stored);
extern void item_read_again(StockItem *item);
extern void item_settle(StockItem *item);
extern void item_lock_row(StockItem *item);
extern void item_edit(StockItem *item);
extern bool item_is_in_sale(const StockItem *item, int64 sale_id);
extern List *item_sales(const StockItem *item);

extern int lines_compare(const void *a, const void *b);
extern Verdict lines_resolve(const char *shop, Lines lines);
extern int64 lines_assign_to_sale(Lines lines, int64 sale_id);
extern Verdict lines_check_archived(Lines lines);
extern char *lines_fingerprint(const char *operation, const char *subject, Lines lines);

#endif
