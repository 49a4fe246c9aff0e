/*
 * figures.h
 *		Arithmetic on units and on the figures of a level.
 */
#ifndef STOCK_FIGURES_H
#define STOCK_FIGURES_H

#include "tables/records.h"

/* Of a quantity, and of a level */
#define MAX_UNITS INT64CONST(1000000000000000)

/* Sums over many lines stop here, well short of overflow. */
#define COUNTLESS_UNITS (4000 * MAX_UNITS)

static inline int64
add_units(int64 a, int64 b)
{
	return Min(a + b, COUNTLESS_UNITS);
}

/* bucket.h has its inside, and counter.h its uses. */
typedef struct Counter Counter;

/*
 * An item has a counter at each of its locations, whose id has the location's number above the
 * item's id.  The default location is number zero.  This is part of the stored format.
 */
#define LOCATION_SHIFT 48

static inline int64
pool_id_of(int64 item_id, int64 location)
{
	return item_id + (location << LOCATION_SHIFT);
}

static inline int64
item_id_of(int64 pool_id)
{
	return pool_id & ((INT64CONST(1) << LOCATION_SHIFT) - 1);
}

static inline int16
location_of(int64 pool_id)
{
	return (int16) (pool_id >> LOCATION_SHIFT);
}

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

#endif
