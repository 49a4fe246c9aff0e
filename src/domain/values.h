/*
 * values.h
 *		What the rules mean by a duration, by white space and by the same address.
 */
#ifndef STOCK_VALUES_H
#define STOCK_VALUES_H

#include "storage/counter.h"

/* Sums over many lines stop here, well short of overflow. */
#define COUNTLESS_UNITS (4000 * MAX_UNITS)

static inline int64
add_units(int64 a, int64 b)
{
	return Min(a + b, COUNTLESS_UNITS);
}

static inline bool
same_text(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

extern int64 duration_us(const Interval *interval);
extern const char *trim_space(const char *text, size_t *length);
extern int64 hash_address(const char *address);

#endif
