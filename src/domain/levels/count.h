/*
 * count.h
 *		Physical counts.
 */
#ifndef STOCK_COUNT_H
#define STOCK_COUNT_H

#include "domain/levels/ledger.h"

/* A row of a warehouse's list.  One whose verdict is not ok to begin with keeps it. */
typedef struct Count
{
	const char *sku;
	const char *location;
	bool identified; /* sku and location are valid, whatever the rest is */
	int64 quantity;
	Verdict verdict;
	Pool *pool;
} Count;

extern Verdict count_record(Pool *pool, int64 quantity, TimestampTz counted_at, Cause cause);
extern void counts_record(const char *shop, Count *counts, int ncounts, TimestampTz counted_at,
						  bool create_missing, const char *reason);

#endif
