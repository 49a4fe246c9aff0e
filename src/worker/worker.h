/*
 * worker.h
 *		The launcher, and the workers that it sends to each database.
 */
#ifndef STOCK_WORKER_H
#define STOCK_WORKER_H

#include "storage/compat.h"

extern void launcher_register(void);
extern PGDLLEXPORT void stock_launcher_main(Datum arg);
extern PGDLLEXPORT void stock_worker_main(Datum database_oid);

#endif
