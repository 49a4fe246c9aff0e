/*
 * counter.h
 *		An item's figures, or a sale's quota, spread over bucket rows.
 *
 * A call first holds what it needs of each counter, then moves units in memory.
 * The buckets are written when the call ends.
 */
#ifndef STOCK_COUNTER_H
#define STOCK_COUNTER_H

#include "storage/records.h"

/* Of a quantity, and of a level */
#define MAX_UNITS INT64CONST(1000000000000000)

typedef struct Counter Counter;

typedef struct Level
{
	Figures figures;
	int64 version;
} Level;

static inline int64
figures_on_hand(Figures figures)
{
	return figures.available + figures.reserved + figures.allocated - figures.shortfall;
}

/* The figures that follow from what is on hand and what is promised */
static inline Figures
figures_from(int64 on_hand, int64 reserved, int64 allocated)
{
	int64 unpromised = on_hand - reserved - allocated;

	return (Figures){Max(unpromised, 0), reserved, allocated, Max(-unpromised, 0)};
}

static inline Figures
figures_minus(Figures a, Figures b)
{
	return (Figures){a.available - b.available, a.reserved - b.reserved, a.allocated - b.allocated,
					 a.shortfall - b.shortfall};
}

static inline bool
figures_are_zero(Figures figures)
{
	return figures.available == 0 && figures.reserved == 0 && figures.allocated == 0 &&
		   figures.shortfall == 0;
}

/* counter.c: reading and changing */
extern Counter *counter_get(int64 id);
extern Counter *quota_get(int64 sale_id);
extern void counter_create(Counter *counter);
extern bool counter_has(Counter *counter, int64 units);
extern bool counter_in_shortfall(const Counter *counter);
extern Level counter_level(Counter *counter);
extern void counter_forget_level(Counter *counter);
extern Figures counter_move(Counter *counter, int64 on_hand, int64 reserved, int64 allocated);

/* These need the whole counter to be held. */
extern Figures counter_set_on_hand(Counter *counter, int64 on_hand);
extern void counter_rebuild(Counter *counter, Figures figures);
extern TimestampTz counter_counted_at(const Counter *counter);
extern void counter_set_counted_at(Counter *counter, TimestampTz counted_at);
extern void counter_prepare_for_rush(Counter *counter, TimestampTz starts_at);

/* hold.c: locking */
extern void counter_hold_units(Counter *counter, int64 least, int64 want);
extern bool counter_hold_any_until(Counter *counter, TimestampTz deadline);
extern void counter_hold_for_restock(Counter *counter, int64 units);
extern void counter_hold_whole(Counter *counter);
extern bool counter_hold_whole_at(Counter *counter, int64 version);
extern bool counter_hold_for_swap(Counter *counter, int64 version, int64 units,
								  TimestampTz deadline);
extern bool counter_hold_damaged(Counter *counter);
extern void counter_await(Counter *counter, int64 least, int64 want, bool whole);
extern bool counter_is_free(Counter *counter, TransactionId *holder);
extern bool counter_is_held_whole(const Counter *counter);
extern bool counter_is_contended(const Counter *counter, int64 units);

/* bucket.c */
extern bool buckets_held_by_earlier_call(void);

/* spread.c */
extern List *counters_idle(void);
extern void counter_merge_if_idle(int64 id);

#endif
