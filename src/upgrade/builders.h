/*
 * builders.h
 *		Building several indexes at once, each in a process of its own.
 */
#ifndef STOCK_BUILDERS_H
#define STOCK_BUILDERS_H

#include "access/parallel.h"
#include "utils/relcache.h"

extern ParallelContext *builders_start(Relation table, List *indexes);
extern void builders_finish(ParallelContext *builders);

#endif
