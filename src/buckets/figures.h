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

/* A pool that takes backorders has a second counter, which comes after all of its item's pools. */
#define ALLOWANCE_BIT (INT64CONST(1) << 62)

static inline int64
allowance_id_of(int64 pool_id)
{
	return pool_id | ALLOWANCE_BIT;
}

typedef struct Level
{
	Figures figures;
	int64 version;
} Level;

static inline int64
figures_on_hand(Figures figures)
{
	return figures.available + figures.reserved + figures.allocated + figures.kept -
		   figures.shortfall;
}

/* The safety stock that is there */
static inline int64
figures_safety(Figures figures)
{
	return Max(figures.kept - figures.shortfall, 0);
}

/* The units that orders hold and that are not there */
static inline int64
figures_shortfall(Figures figures)
{
	return Max(figures.shortfall - figures.kept, 0);
}

/* The ledger knows nothing of safety stock. */
static inline Figures
figures_in_ledger(Figures figures)
{
	return (Figures){figures.available + figures_safety(figures), figures.reserved,
					 figures.allocated, figures_shortfall(figures), 0};
}

/* So many units come free, or go.  They pay off a shortfall first, and make one last. */
static inline Figures
figures_shift(Figures figures, int64 units)
{
	int64 paid = units >= 0 ? Min(units, figures.shortfall) : Min(units + figures.available, 0);

	figures.shortfall -= paid;
	figures.available += units - paid;
	return figures;
}

/* The figures that follow from what is on hand and what is promised */
static inline Figures
figures_from(int64 on_hand, int64 reserved, int64 allocated, int64 kept)
{
	return figures_shift((Figures){0, reserved, allocated, 0, kept},
						 on_hand - reserved - allocated - kept);
}

static inline Figures
figures_minus(Figures a, Figures b)
{
	return (Figures){a.available - b.available, a.reserved - b.reserved, a.allocated - b.allocated,
					 a.shortfall - b.shortfall, a.kept - b.kept};
}

static inline bool
figures_are_zero(Figures figures)
{
	return (figures.available | figures.reserved | figures.allocated | figures.shortfall |
			figures.kept) == 0;
}

/* Part of the stored format */
typedef enum Fullness
{
	FULLNESS_OUT,
	FULLNESS_LOW,
	FULLNESS_OK
} Fullness;

/* watch is the fewest units that are not low. */
static inline Fullness
fullness_of(int64 available, int64 watch)
{
	return available == 0 ? FULLNESS_OUT : available < watch ? FULLNESS_LOW : FULLNESS_OK;
}

/* What a caller must hold of a counter in order to take units */
typedef struct Demand
{
	int64 least; /* it gives up when there are fewer */
	int64 want;
	bool whole;
} Demand;

/* Works that out anew for each snapshot, where it is not just the units that the caller takes. */
typedef Demand (*Reviser)(Demand asked, void *arg);

#endif
