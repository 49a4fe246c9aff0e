/*
 * visit.c
 *		One worker's visit to one database: expire what is overdue, tidy up, and
 *		say when to come again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/dbcommands.h"
#include "domain/expiry.h"
#include "domain/lease.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "shared/settings.h"
#include "storage/call.h"
#include "storage/catalog.h"
#include "storage/counter.h"
#include "storage/sql.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "worker/worker.h"

/* DROP DATABASE waits five seconds for other processes to leave. */
#define LONGEST_VISIT_US (2 * USECS_PER_SEC)
#define TABLE_LOCK_TIMEOUT "500ms"

/* A busy item is free only for moments, so a visit tries its orders several times. */
#define MAX_SWEEPS 20
#define PAUSE_US 5000
#define RETRY_US (200 * INT64CONST(1000))

#define TIDY_US (10 * USECS_PER_SEC)

typedef struct Visit
{
	Database *database;
	char database_name[NAMEDATALEN];
	TimestampTz started_at;
	Report report;
	ErrorData *error;
	Sweep sweep;
	bool may_work;
	bool more;
	TimestampTz next_deadline;
} Visit;

/*
 * pg_dump's output sets the sequence after loading every table, and replication
 * never does.  A parallel restore has no such order, so it is looked for as well.
 */
static const char *const restoring_query =
	"SELECT ((SELECT NOT is_called OR last_value < (SELECT max(id) FROM stock.item) FROM stock.id_seq)"
	"  OR EXISTS (SELECT FROM pg_stat_get_activity(NULL) a JOIN pg_authid r ON r.oid = a.usesysid"
	"             WHERE a.datid::bigint = $1 AND a.application_name = 'pg_restore' AND r.rolsuper)"
	"  OR EXISTS (SELECT FROM pg_stat_progress_copy p JOIN pg_class c ON c.oid = p.relid"
	"             WHERE p.datid::bigint = $1 AND p.command = 'COPY FROM' AND c.relnamespace = 'stock'::regnamespace)"
	" )::int::bigint";

/* The step runs as the tables' owner, if the extension is there. */
static void
in_transaction(void (*step)(Visit *visit), Visit *visit)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	strlcpy(visit->database_name, get_database_name(MyDatabaseId), NAMEDATALEN);
	visit->report.installed = catalog_installed();
	visit->more = false;
	if (visit->report.installed)
	{
		Oid user;
		int security;

		GetUserIdAndSecContext(&user, &security);
		SetUserIdAndSecContext(catalog_get()->owner, security | SECURITY_RESTRICTED_OPERATION);
		step(visit);
		SetUserIdAndSecContext(user, security);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
}

static void
look_ahead(Visit *visit)
{
	visit->next_deadline = expiry_next_deadline();
}

static void
look_around(Visit *visit)
{
	int64 restoring = 0;

	if (!stock_settings.expiry)
		return;
	look_ahead(visit);
	if (visit->next_deadline <= GetCurrentTimestamp())
		sql_numbers(restoring_query, MyDatabaseId, &restoring, 1);

	if (XactReadOnly)
		report_set_text(visit->report.problem, "the database is read-only");
	else if (restoring != 0)
		report_set_text(
			visit->report.problem,
			"the worker is waiting for a restore to finish, or for stock.id_seq to be set above the ids in use");
	else
		visit->may_work = true;
}

static void
sweep_some(Visit *visit)
{
	visit->more = sweep_step(&visit->sweep, PG_INT64_MAX);
}

static bool
time_is_up(const Visit *visit)
{
	return GetCurrentTimestamp() > visit->started_at + LONGEST_VISIT_US;
}

/* Returns whether it got to the end.  It goes on until it has expired something, so that no heap of
 * bad orders can stall it. */
static bool
expire(Visit *visit)
{
	pgstat_report_activity(STATE_RUNNING, "expiring orders");
	for (int sweeps = 1;; sweeps++)
	{
		visit->sweep = sweep_begin();
		do
			in_transaction(sweep_some, visit);
		while (visit->more && !(time_is_up(visit) && visit->sweep.expired > 0));

		visit->report.failures = visit->sweep.failures;
		if (visit->more || visit->sweep.skipped == 0 || sweeps == MAX_SWEEPS || time_is_up(visit))
			return !visit->more;
		pg_usleep(PAUSE_US);
	}
}

static void
merge_counters(void *arg pg_attribute_unused())
{
	ListCell *cell;

	foreach (cell, counters_idle())
		counter_merge_if_idle(*(int64 *) lfirst(cell));
}

/* One damaged counter must not fail the visit; audit() is what reports it. */
static void
tidy(Visit *visit)
{
	(void) call_try_write(merge_counters, NULL);
	if (visit->report.tidied_at < visit->started_at - TIDY_US && leases_forget_old())
		visit->report.tidied_at = visit->started_at;
}

static void
work(Visit *visit)
{
	in_transaction(look_around, visit);
	if (!visit->may_work)
		return;
	if (visit->next_deadline <= GetCurrentTimestamp())
	{
		if (!expire(visit))
		{
			database_note_deadline(GetCurrentTimestamp());
			return;
		}
		in_transaction(look_ahead, visit);
	}
	database_note_deadline(Max(visit->next_deadline, GetCurrentTimestamp() + RETRY_US));
	in_transaction(tidy, visit);
}

static void
work_or_note_error(Visit *visit)
{
	PG_TRY();
	{
		work(visit);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(TopMemoryContext);
		visit->error = CopyErrorData();
		report_set_text(visit->report.problem, visit->error->message);
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
}

/* Visits are frequent, so each trouble is logged only when it begins. */
static void
log_news(const Visit *visit, const Report *before)
{
	const ErrorData *error = visit->error;

	if (visit->report.problem[0] != '\0' && strcmp(visit->report.problem, before->problem) != 0)
		ereport(
			WARNING,
			(errmsg("stock cannot expire orders in database \"%s\": %s", visit->database_name,
					visit->report.problem),
			 error != NULL && error->detail != NULL ? errdetail_internal("%s", error->detail) : 0,
			 error != NULL && error->hint != NULL ? errhint("%s", error->hint) : 0));
	if (strcmp(visit->report.failures.order_key, before->failures.order_key) != 0)
		sweep_warn(&visit->sweep);
}

void
stock_worker_main(Datum database_oid)
{
	Visit visit = {.next_deadline = DT_NOEND};
	Report before;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database_oid), InvalidOid, 0);
	SetConfigOption("search_path", "pg_catalog, pg_temp", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("lock_timeout", TABLE_LOCK_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("jit", "off", PGC_SUSET, PGC_S_OVERRIDE);

	visit.database = database_mine();
	if (visit.database == NULL)
		return;
	before = database_report(visit.database);
	visit.started_at = GetCurrentTimestamp();
	visit.report = (Report){
		.at = visit.started_at, .tidied_at = before.tidied_at, .installed = before.installed};
	work_or_note_error(&visit);
	database_set_report(visit.database, &visit.report);
	log_news(&visit, &before);
}
