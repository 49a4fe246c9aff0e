/*
 * monitor.c
 *		The SQL functions over shared memory.  They are not counted themselves.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "api/entry.h"
#include "commands/dbcommands.h"
#include "shared/database.h"
#include "shared/shmem.h"
#include "utils/timestamp.h"

/* Copying or renaming a database keeps the worker out for a moment, which is no problem. */
#define UNREACHABLE_US (5 * USECS_PER_SEC)

EXPORT_SQL_FUNCTION(stock_stats_counters);
EXPORT_SQL_FUNCTION(stock_reset_stats);
EXPORT_SQL_FUNCTION(stock_worker_state);
EXPORT_SQL_FUNCTION(stock_announce);

static void
warn_unless_preloaded(void)
{
	if (!shmem_is_there())
		ereport(
			WARNING,
			(errmsg("stock is not in shared_preload_libraries"),
			 errdetail(
				 "Unpaid orders are cancelled only by stock.expire_orders(), and there are no rate limits or statistics."),
			 errhint(PRELOAD_HINT)));
}

static void
reply_counts(Reply *reply, FunctionId function, Outcome outcome, StatsCounts counts)
{
	NullableDatum fields[] = {
		field_text(function_names[function]),		field_text(outcome_words[outcome]),
		FIELD(Int64GetDatum((int64) counts.calls)), FIELD(Int64GetDatum((int64) counts.replays)),
		FIELD(Int64GetDatum((int64) counts.waits)), field_time(stats_since(database_stats())),
	};

	reply_row(reply, fields, lengthof(fields));
}

Datum
stock_stats_counters(PG_FUNCTION_ARGS)
{
	Reply reply = {.fcinfo = fcinfo};

	warn_unless_preloaded();
	reply_expect_many(&reply);
	for (int function = 0; function < NUM_FUNCTIONS; function++)
	{
		for (int outcome = 0; outcome < NUM_OUTCOMES; outcome++)
		{
			StatsCounts counts = stats_read(database_stats(), function, outcome);

			if (counts.calls > 0)
				reply_counts(&reply, function, outcome, counts);
		}
	}
	return (Datum) 0;
}

Datum
stock_reset_stats(PG_FUNCTION_ARGS pg_attribute_unused())
{
	warn_unless_preloaded();
	stats_reset(database_stats());
	PG_RETURN_VOID();
}

/* Every database tells of it, since nobody may be able to connect to that one and ask. */
static const char *
unreachable_problem(void)
{
	Oid oid = databases_find_unreachable(GetCurrentTimestamp() - UNREACHABLE_US);
	const char *name = OidIsValid(oid) ? get_database_name(oid) : NULL;

	return name != NULL
			   ? psprintf(
					 "the worker cannot connect to database \"%s\", which may be locked by an open transaction",
					 name)
			   : NULL;
}

/* A standby has no worker, and needs none. */
static const char *
worker_problem(const Report *report)
{
	if (!shmem_is_there())
		return "there is no worker, because the library is not preloaded";
	if (RecoveryInProgress())
		return NULL;
	if (launcher_state() == LAUNCHER_DOWN)
		return "the launcher is not running";
	if (launcher_state() == LAUNCHER_STARVED)
		return "no background worker slot is free";
	if (database_mine() == NULL)
		return "the server has more databases than stock.max_databases";
	return report->problem[0] != '\0' ? report->problem : unreachable_problem();
}

Datum
stock_worker_state(PG_FUNCTION_ARGS)
{
	Reply reply = {.fcinfo = fcinfo};
	Report report = database_mine() != NULL ? database_report(database_mine()) : (Report){0};
	bool failing = report.failures.count > 0;
	NullableDatum fields[] = {
		FIELD(BoolGetDatum(shmem_is_there())),
		field_text(worker_problem(&report)),
		field_time(report.at != 0 ? report.at : NO_TIME),
		FIELD(Int64GetDatum(report.failures.count)),
		field_text(failing ? report.failures.shop : NULL),
		field_text(failing ? report.failures.order_key : NULL),
		field_text(failing ? report.failures.message : NULL),
	};

	reply_row(&reply, fields, lengthof(fields));
	return reply.result;
}

/* Called by the install script */
Datum
stock_announce(PG_FUNCTION_ARGS pg_attribute_unused())
{
	warn_unless_preloaded();
	if (database_mine() != NULL)
		pg_atomic_write_u64(&database_mine()->announced_at, GetCurrentTimestamp());
	PG_RETURN_VOID();
}
