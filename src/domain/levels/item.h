/*
 * item.h
 *		Items, and lists of so many units of each.
 */
#ifndef STOCK_ITEM_H
#define STOCK_ITEM_H

#include "buckets/counter.h"
#include "domain/verdict.h"

/* Part of the stored format: sales/listing.c says where an item's further sales are. */
#define MAX_SALES_IN_ROW 8

#define NO_STAMP (-1)

typedef struct StockItem
{
	ItemRow stored;
	Counter *counter;
	int64 stamp;  /* of its buckets when its row was read, if that is known */
	bool settled; /* read again since its counter was held */
} StockItem;

typedef struct Line
{
	const char *sku;
	int64 quantity;
	StockItem *item; /* set by lines_resolve() */
} Line;

/* In bytewise order of SKU, each SKU once */
typedef struct Lines
{
	int count;
	Line *at;
} Lines;

static inline bool
item_may_overflow(const StockItem *item)
{
	return item->stored.sale_ids.count >= MAX_SALES_IN_ROW;
}

extern StockItem *item_by_sku(const char *shop, const char *sku);
extern StockItem *item_by_id(int64 id);
extern Outcome item_create(const char *shop, const char *sku, StockItem **item);
extern char *item_clash_message(const char *sku, const StockItem *existing);
extern void item_settle(StockItem *item);
extern void item_lock_row(StockItem *item);
extern bool item_is_in_sale(const StockItem *item, int64 sale_id);
extern List *item_sales(const StockItem *item);

extern Verdict lines_resolve(const char *shop, Lines lines);
extern Verdict lines_check_archived(Lines lines);
extern Verdict lines_check_stock(Lines lines, int64 sale_id, int64 sale_units);
extern char *lines_fingerprint(const char *operation, const char *order_key, Lines lines);

#endif
