/*
 * visit.c
 *		One worker's visit to one database: settle, expire what is overdue, tidy up,
 *	  and say when to come again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/dbcommands.h"
#include "domain/orders/expiry.h"
#include "postmaster/bgworker.h"
#include "shared/settings.h"
#include "tables/sql.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "worker/worker.h"

/* No step begins later than this.  DROP DATABASE waits five seconds for other processes to leave.
 */
#define SETTLING_US (500 * INT64CONST(1000))
#define EXPIRING_US (1500 * INT64CONST(1000))
#define TIDYING_US (500 * INT64CONST(1000))

#define TABLE_LOCK_TIMEOUT "500ms"

/*
 * pg_dump's output sets the sequence after loading every table, and replication
 * never does.  A parallel restore has no such order, so it is looked for as well.
 */
static const char *const hindrance_query =
	"SELECT ((SELECT NOT is_called OR last_value < (SELECT max(id) FROM stock.item) FROM stock.id_seq)"
	"  OR EXISTS (SELECT FROM pg_stat_get_activity(NULL) a JOIN pg_authid r ON r.oid = a.usesysid"
	"             WHERE a.datid::bigint = $1 AND a.application_name = 'pg_restore' AND r.rolsuper)"
	"  OR EXISTS (SELECT FROM pg_stat_progress_copy p JOIN pg_class c ON c.oid = p.relid"
	"             WHERE p.datid::bigint = $1 AND p.command = 'COPY FROM' AND c.relnamespace = 'stock'::regnamespace)"
	" )::int::bigint,"
	" (SELECT count(*) FROM pg_subscription_rel r JOIN pg_subscription s ON s.oid = r.srsubid"
	"  WHERE r.srrelid = 'stock.bucket'::regclass AND s.subenabled)";

static char database_name[NAMEDATALEN];

/* For use in a transaction.  It is found out only when there is something to write. */
const Hindrance *
visit_hindrance(Visit *visit)
{
	int64 found[2];

	if (!visit->hindrance.known)
	{
		sql_numbers(hindrance_query, MyDatabaseId, found, lengthof(found));
		visit->hindrance = (Hindrance){.known = true,
									   .read_only = visit->hindrance.read_only,
									   .restoring = found[0] != 0,
									   .subscribed = found[1] != 0};
	}
	return &visit->hindrance;
}

bool
visit_may_tidy(Visit *visit)
{
	return !visit_hindrance(visit)->restoring && !visit_hindrance(visit)->subscribed;
}

/* Makes an error that concerns no one order the visit's problem.  error may be NULL. */
void
visit_note_error(Visit *visit, const ErrorData *error)
{
	if (error == NULL || visit->report.problem[0] != '\0')
		return;
	report_set_text(visit->report.problem, error->message);
	if (error->detail != NULL)
		visit->detail = MemoryContextStrdup(TopMemoryContext, error->detail);
	if (error->hint != NULL)
		visit->hint = MemoryContextStrdup(TopMemoryContext, error->hint);
}

static void
read_database_name(void)
{
	StartTransactionCommand();
	strlcpy(database_name, get_database_name(MyDatabaseId), NAMEDATALEN);
	CommitTransactionCommand();
}

static void
look_around(void *arg)
{
	Visit *visit = arg;

	visit->report.installed = true;
	visit->hindrance.read_only = XactReadOnly;
	backlog_release_held(&visit->backlog);
}

static void
work(Visit *visit)
{
	const ErrorData *error = worker_transact(look_around, visit);

	/* The error is most likely that the extension is of another version. */
	visit->report.installed |= error != NULL;
	visit_note_error(visit, error);
	if (error != NULL || !visit->report.installed || !stock_settings.expiry)
		visit->backlog = (Backlog){0};
	if (error != NULL || !visit->report.installed)
		return;

	if (stock_settings.expiry && visit->hindrance.read_only)
		report_set_text(visit->report.problem, "the database is read-only");
	if (visit->hindrance.read_only)
		return;
	if (visit_settle(visit, GetCurrentTimestamp() + SETTLING_US))
		database_lower_deadline(visit->database, GetCurrentTimestamp());
	if (stock_settings.expiry)
		database_lower_deadline(visit->database,
								visit_expire(visit, GetCurrentTimestamp() + EXPIRING_US));
	if (visit->report.problem[0] == '\0')
		visit_tidy(visit, GetCurrentTimestamp() + TIDYING_US);
}

/* Visits are frequent, so each trouble is logged only when it begins. */
static void
log_news(const Visit *visit, const Report *before)
{
	if (visit->report.problem[0] != '\0' && strcmp(visit->report.problem, before->problem) != 0)
		ereport(WARNING, (errmsg("stock cannot expire orders in database \"%s\": %s", database_name,
								 visit->report.problem),
						  visit->detail != NULL ? errdetail_internal("%s", visit->detail) : 0,
						  visit->hint != NULL ? errhint("%s", visit->hint) : 0));
	if (before->failures.count == 0)
		failures_warn(&visit->report.failures);
}

void
stock_worker_main(Datum database_oid)
{
	Visit visit = {0};
	Report before;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	worker_override_settings();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database_oid), InvalidOid, 0);
	read_database_name();
	SetConfigOption("lock_timeout", TABLE_LOCK_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE);

	visit.database = database_mine();
	if (visit.database == NULL)
		return;
	pg_atomic_write_u64(&visit.database->connected_at, GetCurrentTimestamp());
	pg_atomic_write_u64(&visit.database->unreachable_since, 0);

	before = visit.report = database_report(visit.database);
	visit.backlog = database_backlog(visit.database);
	visit.report.at = GetCurrentTimestamp();
	visit.report.installed = false;
	visit.report.problem[0] = '\0';
	work(&visit);
	visit.report.failures.count = backlog_failures(&visit.backlog);
	database_set_report(visit.database, &visit.report, &visit.backlog);
	log_news(&visit, &before);
}
