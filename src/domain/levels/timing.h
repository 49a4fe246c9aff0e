/*
 * timing.h
 *	  What the count that stands makes of a movement that is reported late.
 */
#ifndef STOCK_TIMING_H
#define STOCK_TIMING_H

#include "domain/levels/pool.h"

extern bool pool_has_counted(const Pool *pool);
extern void pool_date_count(Pool *pool, TimestampTz counted_at, int64 deficit);
extern void pool_prepare_to_receive(Pool *pool, const TimestampTz *occurred_at);
extern int64 pool_pay_deficit(const Pool *pool, int64 units);
extern Verdict verdict_of_report(bool counted);

#endif
