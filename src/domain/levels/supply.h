/*
 * supply.h
 *	  What can be had of a pool: its units, and its allowance for backorders.
 */
#ifndef STOCK_SUPPLY_H
#define STOCK_SUPPLY_H

#include "domain/levels/pool.h"

/* Which units a plan may count on */
typedef enum Supply
{
	SUPPLY_COMMITTED,
	SUPPLY_IN_REACH, /* those for which waiting is not known to be a deadlock */
	SUPPLY_HELD
} Supply;

/* supply.c */
extern void pool_prepare_to_give(Pool *pool);
extern int64 pool_units(const Pool *pool, Supply supply);
extern int64 pool_supply(const Pool *pool, Supply supply, int64 wanted);
extern Verdict lines_check_stock(Lines lines, int64 sale_id, int64 sale_units);

/* allowance.c */
extern void allowance_prepare_to_give(Pool *pool);
extern bool allowance_covers(Pool *pool, Supply supply, int64 units);
extern int64 allowance_left(Pool *pool);
extern bool allowance_rests_on_arrivals(Pool *pool, int64 units);
extern void allowance_resize(Pool *pool);

#endif
