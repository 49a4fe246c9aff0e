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
