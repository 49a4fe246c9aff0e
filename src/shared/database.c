/*
 * database.c
 *		A fixed number of shared slots, one for each database.
 *
 * Anyone may claim a database's slot, and the launcher frees those of dropped
 * databases.  One lock covers the list of owners, the reports and the backlogs; the rest is
 * atomic, so the order path never takes it after a backend's first call.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "shared/database.h"
#include "shared/settings.h"
#include "shared/text.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#define TRANCHE "stock databases"

/* A launcher that has been silent for this long counts as down. */
#define HEARTBEAT_US (10 * USECS_PER_SEC)

typedef struct Owner
{
	Oid oid;
	uint64 generation; /* when it claimed the slot */
} Owner;

typedef struct Registry
{
	LauncherState launcher;
	TimestampTz heartbeat;
	uint64 generation; /* claims so far */
	Owner owners[FLEXIBLE_ARRAY_MEMBER];
} Registry;

static Registry *registry = NULL;
static Database *slots = NULL; /* each is set up when claimed */
static LWLock *lock = NULL;

/* The earliest deadline that the current transaction has noted */
static TimestampTz noted_here = DT_NOEND;

static Size
registry_size(void)
{
	return add_size(offsetof(Registry, owners),
					mul_size(stock_settings.max_databases, sizeof(Owner)));
}

static Size
slots_size(void)
{
	return mul_size(stock_settings.max_databases, sizeof(Database));
}

void
databases_request_memory(void)
{
	RequestAddinShmemSpace(add_size(registry_size(), slots_size()));
	RequestNamedLWLockTranche(TRANCHE, 1);
}

void
databases_attach(void)
{
	bool found;

	slots = ShmemInitStruct("stock database slots", slots_size(), &found);
	registry = ShmemInitStruct("stock database registry", registry_size(), &found);
	if (!found)
		memset(registry, 0, registry_size());
	lock = &GetNamedLWLockTranche(TRANCHE)->lock;
}

static Database *
find_slot(Oid oid)
{
	for (int i = 0; i < stock_settings.max_databases; i++)
	{
		if (registry->owners[i].oid == oid)
			return &slots[i];
	}
	return NULL;
}

/* A database's slot, claimed if need be; NULL if none is left. */
Database *
database_get(Oid oid)
{
	Database *database;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	database = find_slot(oid);
	if (database == NULL && (database = find_slot(InvalidOid)) != NULL)
	{
		registry->owners[database - slots] = (Owner){oid, ++registry->generation};
		memset(database, 0, sizeof(Database));
		pg_atomic_init_u64(&database->next_deadline, DT_NOEND);
		pg_atomic_init_u64(&database->earliest_noted, DT_NOEND);
		pg_atomic_init_u64(&database->announced_at, 0);
		pg_atomic_init_u64(&database->strict_call_at, 0);
		pg_atomic_init_u64(&database->connected_at, 0);
		pg_atomic_init_u64(&database->unreachable_since, 0);
		stats_init(&database->stats);
	}
	LWLockRelease(lock);
	return database;
}

/* This backend's database, which cannot be dropped under it; NULL also without preloading. */
Database *
database_mine(void)
{
	static Database *mine = NULL;

	if (unlikely(mine == NULL) && registry != NULL)
		mine = database_get(MyDatabaseId);
	return mine;
}

Stats *
database_stats(void)
{
	return database_mine() != NULL ? &database_mine()->stats : NULL;
}

void
database_note_strict_call(void)
{
	if (database_mine() != NULL)
		pg_atomic_write_u64(&database_mine()->strict_call_at, GetCurrentTimestamp());
}

/* Zero if there has been none */
TimestampTz
database_last_strict_call(void)
{
	return database_mine() != NULL
			   ? (TimestampTz) pg_atomic_read_u64(&database_mine()->strict_call_at)
			   : 0;
}

uint64
databases_generation(void)
{
	uint64 generation;

	LWLockAcquire(lock, LW_SHARED);
	generation = registry->generation;
	LWLockRelease(lock);
	return generation;
}

/* Frees the slots of databases that are not on a list begun at this generation. */
void
databases_keep_only(const List *oids, uint64 generation)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	for (int i = 0; i < stock_settings.max_databases; i++)
	{
		Owner *owner = &registry->owners[i];

		if (OidIsValid(owner->oid) && owner->generation <= generation &&
			!list_member_oid(oids, owner->oid))
			owner->oid = InvalidOid;
	}
	LWLockRelease(lock);
}

/* A database that has the extension, and that no worker has got into since then; or InvalidOid */
Oid
databases_find_unreachable(TimestampTz since)
{
	Oid oid = InvalidOid;

	LWLockAcquire(lock, LW_SHARED);
	for (int i = 0; i < stock_settings.max_databases && !OidIsValid(oid); i++)
	{
		Oid owner = registry->owners[i].oid;

		if (OidIsValid(owner) && (slots[i].report.installed || owner == MyDatabaseId))
		{
			TimestampTz first = (TimestampTz) pg_atomic_read_u64(&slots[i].unreachable_since);

			oid = first != 0 && first <= since ? owner : InvalidOid;
		}
	}
	LWLockRelease(lock);
	return oid;
}

static void
lower(pg_atomic_uint64 *time, TimestampTz to)
{
	uint64 known = pg_atomic_read_u64(time);

	while (to < (TimestampTz) known && !pg_atomic_compare_exchange_u64(time, &known, to))
		;
}

/* Asks for a visit by this time. */
void
database_lower_deadline(Database *database, TimestampTz deadline)
{
	lower(&database->next_deadline, deadline);
}

static void
publish_noted(XactEvent event, void *arg pg_attribute_unused())
{
	if (noted_here == DT_NOEND ||
		(event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE))
		return;
	lower(&database_mine()->earliest_noted, noted_here);
	database_lower_deadline(database_mine(), noted_here);
	noted_here = DT_NOEND;
}

/*
 * Asks for a visit by this time, at which the orders from this deadline on are read.
 *
 * The request is made when the transaction has ended, so that its orders are visible.
 * The launcher and the worker clear what has been noted before the worker looks, so
 * either it finds the orders or the request is still there afterwards.
 */
void
database_note_deadline(TimestampTz deadline)
{
	static bool listening = false;

	if (database_mine() == NULL)
		return;
	if (unlikely(!listening))
	{
		RegisterXactCallback(publish_noted, NULL);
		listening = true;
	}
	noted_here = Min(noted_here, deadline);
}

/* Returns the earliest deadline that backends have noted, and clears it. */
TimestampTz
database_take_noted(Database *database)
{
	return (TimestampTz) pg_atomic_exchange_u64(&database->earliest_noted, DT_NOEND);
}

/* Returns the deadline, and clears it. */
TimestampTz
database_take_deadline(Database *database)
{
	return (TimestampTz) pg_atomic_exchange_u64(&database->next_deadline, DT_NOEND);
}

TimestampTz
database_next_deadline(Database *database)
{
	return (TimestampTz) pg_atomic_read_u64(&database->next_deadline);
}

void
report_set_text(char target[REPORT_TEXT], const char *text)
{
	strlcpy(target, text, clipped_length(text, (int) strlen(text), REPORT_TEXT - 1) + 1);
}

Report
database_report(const Database *database)
{
	Report report;

	LWLockAcquire(lock, LW_SHARED);
	report = database->report;
	LWLockRelease(lock);
	return report;
}

Backlog
database_backlog(const Database *database)
{
	Backlog backlog;

	LWLockAcquire(lock, LW_SHARED);
	backlog = database->backlog;
	LWLockRelease(lock);
	return backlog;
}

void
database_set_report(Database *database, const Report *report, const Backlog *backlog)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	database->report = *report;
	database->backlog = *backlog;
	LWLockRelease(lock);
}

void
launcher_set_state(LauncherState state)
{
	TimestampTz now = GetCurrentTimestamp();

	LWLockAcquire(lock, LW_EXCLUSIVE);
	registry->launcher = state;
	registry->heartbeat = now;
	LWLockRelease(lock);
}

LauncherState
launcher_state(void)
{
	TimestampTz now = GetCurrentTimestamp();
	LauncherState state;

	LWLockAcquire(lock, LW_SHARED);
	state = registry->heartbeat > now - HEARTBEAT_US ? registry->launcher : LAUNCHER_DOWN;
	LWLockRelease(lock);
	return state;
}
