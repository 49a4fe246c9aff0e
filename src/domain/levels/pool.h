/*
 * pool.h
 *		Pools: an item's level at one location.
 */
#ifndef STOCK_POOL_H
#define STOCK_POOL_H

#include "domain/levels/item.h"

/* What a call tells of an item */
typedef struct Shown
{
	bool known;
	int64 available;
	int64 version;
} Shown;

extern Numbers item_locations(const StockItem *item);
extern bool item_is_at(const StockItem *item, int64 location);
extern void item_hold_whole(StockItem *item);
extern Shown item_show(StockItem *item);

extern Pool *pool_get(StockItem *item, int64 location);
extern Pool *pool_by_id(int64 id);
extern Verdict pool_resolve(StockItem *item, const char *location, bool selling, Pool **pool);
extern const LocationRow *pool_location(const Pool *pool);
extern bool pool_exists(const Pool *pool);
extern bool pool_is_new(const Pool *pool);
extern void pool_open(Pool *pool);
extern void pool_list(const Pool *pool);
extern Level pool_level(const Pool *pool);
extern Counter *pool_allowance(const Pool *pool);
extern void pool_renew(const Pool *pool);
extern void pool_settle(const Pool *pool);
extern int64 pool_backordered(const Pool *pool);
extern int64 pool_unclaimed(const Pool *pool, int64 units);
extern Shown pool_show(const Pool *pool);

#endif
