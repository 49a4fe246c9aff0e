/*
 * worker.h
 *		The launcher, and the workers that it sends to each database.
 */
#ifndef STOCK_WORKER_H
#define STOCK_WORKER_H

#include "shared/database.h"
#include "tables/call.h"
#include "tables/compat.h"

/* What stands against writing to the database */
typedef struct Hindrance
{
	bool known;
	bool read_only;
	bool restoring;
	bool subscribed; /* logical replication is writing the buckets */
} Hindrance;

/* One worker's stay in one database */
typedef struct Visit
{
	Database *database;
	Report report;
	Backlog backlog;
	Hindrance hindrance;
	const char *detail; /* of the report's problem, for the log */
	const char *hint;
} Visit;

/* launcher.c */
extern void launcher_register(void);
extern PGDLLEXPORT void stock_launcher_main(Datum arg);

/* visit.c */
extern PGDLLEXPORT void stock_worker_main(Datum database_oid);
extern const Hindrance *visit_hindrance(Visit *visit);
extern bool visit_may_tidy(Visit *visit);
extern void visit_note_error(Visit *visit, const ErrorData *error);

/* expire.c */
extern TimestampTz visit_expire(Visit *visit, TimestampTz until);

/* settle.c */
extern bool visit_settle(Visit *visit, TimestampTz until);

/* tidy.c */
extern void visit_tidy(Visit *visit, TimestampTz until);

/* transaction.c */
extern void worker_override_settings(void);
extern const ErrorData *worker_transact(CallAction step, void *arg);

#endif
