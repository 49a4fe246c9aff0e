/*
 * database.h
 *		What backends, the launcher and its workers share about each database.
 */
#ifndef STOCK_DATABASE_H
#define STOCK_DATABASE_H

#include "nodes/pg_list.h"
#include "shared/backlog.h"
#include "shared/stats.h"

#define REPORT_TEXT 256

/* The orders whose cancellation raised an error, and one of them */
typedef struct Failures
{
	int64 count;
	char shop[REPORT_TEXT];
	char order_key[REPORT_TEXT];
	char message[REPORT_TEXT];
} Failures;

/* What a worker found */
typedef struct Report
{
	TimestampTz at; /* zero before the first visit */
	TimestampTz tidied_at;
	TimestampTz merge_failed_at;
	TimestampTz settle_failed_at;
	bool installed;
	char problem[REPORT_TEXT]; /* why it could not do its work */
	Failures failures;
} Report;

typedef struct Database
{
	pg_atomic_uint64 next_deadline;		/* when a worker is wanted */
	pg_atomic_uint64 earliest_noted;	/* since a worker last asked */
	pg_atomic_uint64 announced_at;		/* by CREATE EXTENSION, which may commit much later */
	pg_atomic_uint64 strict_call_at;	/* the latest above READ COMMITTED */
	pg_atomic_uint64 connected_at;		/* by the latest worker that got so far */
	pg_atomic_uint64 unreachable_since; /* zero while workers can connect */

	/* Only the launcher uses these. */
	TimestampTz launched_at;
	TimestampTz shunned_until;
	int hangs; /* workers in a row that it has had to stop */

	Report report;
	Backlog backlog;
	Stats stats;
} Database;

typedef enum LauncherState
{
	LAUNCHER_DOWN,
	LAUNCHER_RUNNING,
	LAUNCHER_STARVED /* of worker slots */
} LauncherState;

extern void databases_request_memory(void);
extern void databases_attach(void);
extern uint64 databases_generation(void);
extern void databases_keep_only(const List *oids, uint64 generation);

extern Oid databases_find_unreachable(TimestampTz since);

extern Database *database_get(Oid oid);
extern Database *database_mine(void);
extern Stats *database_stats(void);
extern void database_note_deadline(TimestampTz deadline);
extern void database_note_strict_call(void);
extern TimestampTz database_last_strict_call(void);
extern void database_lower_deadline(Database *database, TimestampTz deadline);
extern TimestampTz database_take_deadline(Database *database);
extern TimestampTz database_take_noted(Database *database);
extern TimestampTz database_next_deadline(Database *database);
extern void report_set_text(char target[REPORT_TEXT], const char *text);
extern Report database_report(const Database *database);
extern Backlog database_backlog(const Database *database);
extern void database_set_report(Database *database, const Report *report, const Backlog *backlog);

extern void launcher_set_state(LauncherState state);
extern LauncherState launcher_state(void);

#endif
