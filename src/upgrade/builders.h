/*
 * builders.h
 *		Building several indexes at once, each in a process of its own.
 */
#ifndef STOCK_BUILDERS_H
#define STOCK_BUILDERS_H

#include "access/parallel.h"

extern ParallelContext *builders_start(Oid table, List *indexes);
extern ParallelContext *builders_start_command(const char *command);
extern void builders_finish(ParallelContext *builders);

#endif
