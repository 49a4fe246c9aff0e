/*
 * needs.h
 *		What a call must hold before it changes anything.
 */
#ifndef STOCK_NEEDS_H
#define STOCK_NEEDS_H

#include "domain/levels/supply.h"
#include "domain/sales/tally.h"

typedef struct Needs
{
	List *list;
	bool for_batch; /* whose other orders go on when an item falls short */
} Needs;

typedef bool (*PoolTest)(const Pool *pool);

typedef enum ObstacleKind
{
	OBSTACLE_NONE,
	OBSTACLE_GATE,	  /* a counter's gate is closed */
	OBSTACLE_BUCKETS, /* all of a counter's buckets are held */
	OBSTACLE_ROW	  /* a row is locked for which needs_hold_until() does not wait */
} ObstacleKind;

typedef struct Obstacle
{
	ObstacleKind kind;
	TransactionId holder; /* of the row, or the youngest of the buckets' */
} Obstacle;

/* units is what may be taken; with zero, any bucket will do. */
extern void need_tally(Needs *needs, Tally *tally, int64 units);
extern void need_quota(Needs *needs, int64 sale_id, int64 units);
extern void need_line(Needs *needs, const char *shop, const OrderLine *line);
extern void need_backorder(Needs *needs, const char *shop, const OrderLine *line);
extern void need_units(Needs *needs, Pool *pool, int64 least, int64 units);
extern void need_plain_units(Needs *needs, StockItem *item, int64 units);
extern void need_to_take(Needs *needs, Pool *pool, int64 units);
extern void need_allowance(Needs *needs, Pool *pool, Demand demand);
extern void need_whole_allowance(Needs *needs, const Pool *pool, PoolTest test);
extern void need_whole_quota(Needs *needs, int64 sale_id);
extern void need_whole_item(Needs *needs, int64 item_id);

/* These are for pools that may be new. */
extern void need_pool_to_exist(Needs *needs, const Pool *pool);
extern void need_restock(Needs *needs, Pool *pool, int64 incoming, const TimestampTz *occurred_at);
extern void need_whole_pool(Needs *needs, const Pool *pool);

extern void needs_hold(Needs *needs);

/* These are for needs that take no units. */
extern bool needs_hold_until(Needs *needs, TimestampTz deadline);
extern bool needs_try_hold(const Needs *needs);
extern Obstacle needs_obstacle(const Needs *needs);

#endif
