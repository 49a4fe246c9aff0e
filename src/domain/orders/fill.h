/*
 * fill.h
 *	  Giving a pool's units to its backorders, in turn.
 */
#ifndef STOCK_FILL_H
#define STOCK_FILL_H

#include "domain/levels/pool.h"

/* How far filling has got in a pool's queue.  It starts as zeroes. */
typedef struct Filling
{
	TimestampTz since; /* with id, the last entry that has been dealt with */
	int64 id;
	int64 kept;	  /* the shares of the locked orders up to there */
	int64 filled; /* orders */
} Filling;

extern bool fill_next(Pool *pool, Filling *filling);

#endif
