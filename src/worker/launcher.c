/*
 * launcher.c
 *		Sends a short-lived worker to each database when there is work for it.
 *
 * The launcher is connected to no database, and no worker stays for long, so
 * databases can be dropped, renamed and copied.  A database gets a visit at the
 * earliest deadline that its backends have noted.  It also gets one every so often
 * regardless, because orders can arrive by a restore or a copy as well.
 *
 * A worker that cannot connect would keep a slot, perhaps the only one, from the
 * other databases.  So none is sent to a database that is locked, and one that hangs
 * for another reason is stopped when its slot is needed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "shared/database.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "storage/lwlock.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "worker/worker.h"

#define TICK_MS 200
#define RESTART_S 1

/* Other users of max_worker_processes, such as parallel queries, keep the rest. */
#define MAX_WORKERS 4

/* A visit costs a new process, so routine ones get rarer with many databases. */
#define ROUTINE_US USECS_PER_SEC
#define ROUTINE_US_PER_DATABASE (50 * INT64CONST(1000))

/* A database without the extension is visited this many times less often. */
#define RARER 10

/* For this long after CREATE EXTENSION began, a database is taken to have it. */
#define ANNOUNCEMENT_US USECS_PER_MINUTE

/* The time to connect is doubled after each hang, in case the machine is merely slow. */
#define CONNECT_US USECS_PER_SEC
#define MAX_DOUBLINGS 4

/* After a hang, the database waits this many times as long as it has kept the slot. */
#define SHUN_FACTOR 4

/* datconnlimit of a database whose DROP was interrupted */
#define HALF_DROPPED (-2)

typedef struct Worker
{
	BackgroundWorkerHandle *handle;
	Oid database; /* InvalidOid if this entry is free */
	bool hangs;	  /* it is taking too long to connect */
	bool stopped;
} Worker;

typedef struct Candidate
{
	Oid oid;
	Database *database;
	bool installed;
	TimestampTz due;
} Candidate;

static Worker workers[MAX_WORKERS];

static BackgroundWorker
describe(const char *type, const char *function, int restart_s)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = restart_s,
		.bgw_library_name = "stock",
	};

	strlcpy(worker.bgw_name, type, BGW_MAXLEN);
	strlcpy(worker.bgw_type, type, BGW_MAXLEN);
	strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
	return worker;
}

void
launcher_register(void)
{
	BackgroundWorker launcher = describe("stock launcher", "stock_launcher_main", RESTART_S);

	RegisterBackgroundWorker(&launcher);
}

static List *
list_databases(void)
{
	MemoryContext memory = CurrentMemoryContext;
	List *oids = NIL;
	TableScanDesc scan;
	HeapTuple tuple;
	Relation rel;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(memory);
	rel = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(rel, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (database->datallowconn && database->datconnlimit != HALF_DROPPED)
			oids = lappend_oid(oids, database->oid);
	}
	table_endscan(scan);
	table_close(rel, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(memory);
	return oids;
}

static Worker *
find_worker(Oid database)
{
	for (int i = 0; i < MAX_WORKERS; i++)
	{
		if (workers[i].database == database)
			return &workers[i];
	}
	return NULL;
}

static void
note_unreachable(Database *database, TimestampTz since)
{
	uint64 reachable = 0;

	(void) pg_atomic_compare_exchange_u64(&database->unreachable_since, &reachable, since);
}

static int64
time_to_connect_us(const Database *database)
{
	return CONNECT_US << Min(database->hangs, MAX_DOUBLINGS);
}

/* Notes whether a worker has connected, has ended without doing so, or is hanging. */
static void
watch(Worker *worker, bool ended)
{
	Database *database = database_get(worker->database);
	bool connected =
		(TimestampTz) pg_atomic_read_u64(&database->connected_at) >= database->launched_at;

	worker->hangs = !connected && !worker->stopped &&
					GetCurrentTimestamp() > database->launched_at + time_to_connect_us(database);
	if (connected)
		database->hangs = 0;
	else if (ended || worker->hangs)
		note_unreachable(database, database->launched_at);
}

static void
stop_hanging_workers(void)
{
	for (Worker *worker = workers; worker < workers + MAX_WORKERS; worker++)
	{
		Database *database;

		if (!worker->hangs)
			continue;
		TerminateBackgroundWorker(worker->handle);
		worker->stopped = true;
		database = database_get(worker->database);
		database->shunned_until =
			GetCurrentTimestamp() + SHUN_FACTOR * time_to_connect_us(database);
		database->hangs++;
	}
}

/* Returns how many are still running. */
static int
reap_workers(void)
{
	int running = 0;

	for (Worker *worker = workers; worker < workers + MAX_WORKERS; worker++)
	{
		pid_t pid;
		bool ended;

		if (!OidIsValid(worker->database))
			continue;
		ended = GetBackgroundWorkerPid(worker->handle, &pid) == BGWH_STOPPED;
		watch(worker, ended);
		if (ended)
		{
			pfree(worker->handle);
			*worker = (Worker){0};
		}
		running += ended ? 0 : 1;
	}
	return running;
}

/* Whether a new connection would wait for the lock that it takes on its database */
static bool
is_locked(Oid database)
{
	MemoryContext memory = CurrentMemoryContext;
	LOCKTAG tag;
	bool locked;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	StartTransactionCommand();
	locked = LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL;
	CommitTransactionCommand();
	MemoryContextSwitchTo(memory);
	return locked;
}

/* The deadline is cleared here, so that a worker that dies young is not replaced at once. */
static bool
launch(const Candidate *candidate)
{
	BackgroundWorker description = describe("stock worker", "stock_worker_main", BGW_NEVER_RESTART);
	Worker *worker = find_worker(InvalidOid);
	TimestampTz now = GetCurrentTimestamp();
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	TimestampTz deadline = database_take_deadline(candidate->database);

	description.bgw_main_arg = ObjectIdGetDatum(candidate->oid);
	description.bgw_notify_pid = MyProcPid;
	if (RegisterDynamicBackgroundWorker(&description, &worker->handle))
	{
		worker->database = candidate->oid;
		candidate->database->launched_at = now;
	}
	else
		database_lower_deadline(candidate->database, deadline);
	MemoryContextSwitchTo(caller);
	return OidIsValid(worker->database);
}

static int
compare_due(const ListCell *a, const ListCell *b)
{
	return timestamptz_cmp_internal(((Candidate *) lfirst(a))->due, ((Candidate *) lfirst(b))->due);
}

/* The databases that have a slot, in the order in which they are due */
static List *
schedule(const List *oids, TimestampTz now)
{
	List *candidates = NIL;
	int installed = 0;
	ListCell *cell;

	foreach (cell, oids)
	{
		Candidate *candidate = palloc(sizeof(Candidate));

		*candidate =
			(Candidate){.oid = lfirst_oid(cell), .database = database_get(lfirst_oid(cell))};
		if (candidate->database == NULL)
			continue;
		candidate->installed = database_report(candidate->database).installed ||
							   (TimestampTz) pg_atomic_read_u64(
								   &candidate->database->announced_at) > now - ANNOUNCEMENT_US;
		installed += candidate->installed ? 1 : 0;
		candidates = lappend(candidates, candidate);
	}
	foreach (cell, candidates)
	{
		Candidate *candidate = lfirst(cell);
		int64 routine_us =
			Max(ROUTINE_US,
				ROUTINE_US_PER_DATABASE * (candidate->installed ? installed : list_length(oids)));

		candidate->due = Min(Min(candidate->database->launched_at, now) +
								 routine_us * (candidate->installed ? 1 : RARER),
							 database_next_deadline(candidate->database));
	}
	list_sort(candidates, compare_due);
	return candidates;
}

static void
tick(void)
{
	uint64 generation = databases_generation();
	List *oids = list_databases();
	int running = reap_workers();
	TimestampTz now = GetCurrentTimestamp();
	bool refused = false;
	ListCell *cell;

	/* A worker of a dropped database may still be writing to its slot. */
	List *in_use = list_copy(oids);

	for (int i = 0; i < MAX_WORKERS; i++)
		in_use = lappend_oid(in_use, workers[i].database);
	databases_keep_only(in_use, generation);

	foreach (cell, schedule(oids, now))
	{
		const Candidate *candidate = lfirst(cell);

		if (refused || candidate->due > now)
			break;
		if (find_worker(candidate->oid) != NULL || candidate->database->shunned_until > now)
			continue;
		if (is_locked(candidate->oid))
		{
			note_unreachable(candidate->database, now);
			continue;
		}
		refused = running == MAX_WORKERS || !launch(candidate);
		running += refused ? 0 : 1;
	}
	if (refused)
		stop_hanging_workers();
	launcher_set_state(refused && running == 0 ? LAUNCHER_STARVED : LAUNCHER_RUNNING);
}

static void
on_launcher_exit(int code pg_attribute_unused(), Datum arg pg_attribute_unused())
{
	LWLockReleaseAll();
	launcher_set_state(LAUNCHER_DOWN);
}

void
stock_launcher_main(Datum arg pg_attribute_unused())
{
	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "stock launcher", ALLOCSET_DEFAULT_SIZES);

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	launcher_set_state(LAUNCHER_RUNNING);
	worker_override_settings();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	before_shmem_exit(on_launcher_exit, (Datum) 0);

	for (;;)
	{
		MemoryContextSwitchTo(memory);
		tick();
		MemoryContextReset(memory);

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, TICK_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
	}
}
