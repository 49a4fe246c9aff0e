/*
 * call.c
 *		A call's open tables, snapshot and memory of what it has read.
 *
 * A call that writes reads the latest committed state plus its transaction's own
 * changes, at every isolation level, and takes a new snapshot after each wait.
 * Above READ COMMITTED, read.c raises a serialization failure when a row so read
 * is not the one that the transaction's snapshot shows.  So an answer is right
 * in both snapshots, or there is none.
 *
 * A call that only reads uses its statement's snapshot, as a view does.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "pgstat.h"
#include "shared/database.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/sinval.h"
#include "tables/call.h"
#include "tables/catalog.h"
#include "tables/ids.h"
#include "tables/table.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#define USUAL_MEMOS 16

/* Each takes a place in the server's lock table until the transaction ends. */
#define MAX_BEQUEATHED_LOCKS 32

typedef struct MemoKey
{
	MemoKind kind;
	int64 id;
	const char *name;
} MemoKey;

typedef struct MemoEntry
{
	MemoKey key;
	void *value;
	uint32 hash;
	char status;
} MemoEntry;

static inline uint32
memo_key_hash(MemoKey key)
{
	uint32 hash = murmurhash32((uint32) (key.id ^ key.id >> 32) * 32 + key.kind);

	return key.name != NULL
			   ? hash ^ hash_bytes((const unsigned char *) key.name, (int) strlen(key.name))
			   : hash;
}

static inline bool
memo_key_equal(MemoKey a, MemoKey b)
{
	return a.kind == b.kind && a.id == b.id && (a.name == NULL || strcmp(a.name, b.name) == 0);
}

#define SH_PREFIX memo
#define SH_ELEMENT_TYPE MemoEntry
#define SH_KEY_TYPE MemoKey
#define SH_KEY key
#define SH_HASH_KEY(table, key) memo_key_hash(key)
#define SH_EQUAL(table, a, b) memo_key_equal(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Deferred
{
	CallAction action;
	void *arg;
} Deferred;

typedef struct Call
{
	LOCKMODE lockmode;
	Snapshot snapshot;
	uint64 invalidations;		   /* how many had come when the call began */
	Snapshot transaction_snapshot; /* if rows must be checked against it */
	Table *tables[NUM_TABLES];
	Relation sequence;
	memo_hash *memo;
	List *deferred;
	bool in_user_code;
	bool undoable; /* the attempt in progress has a subtransaction */
} Call;

/* Calls nest in an expiry sweep, and when a trigger on one of the tables reads. */
static Call *current = NULL;

static uint64 waits = 0;
static uint64 refreshes = 0;

static void
close_table(Table *table)
{
	if (table->slot != NULL)
		ExecDropSingleTupleTableSlot(table->slot);
	for (int i = 0; i < table->binding->nindexes; i++)
	{
		const OpenIndex *index = &table->indexes[i];

		if (index->info != NULL)
			compat_index_insert_cleanup(index->rel, index->info);
		if (index->rel != NULL)
			index_close(index->rel, NoLock);
	}
	table_close(table->rel, NoLock);
}

static void
run_deferred(Call *call)
{
	ListCell *cell;

	foreach (cell, call->deferred)
	{
		Deferred *deferred = lfirst(cell);

		deferred->action(deferred->arg);
	}
	call->deferred = NIL;
}

/* After an error, the resource owner releases what this would. */
static void
finish(Call *call)
{
	run_deferred(call);
	for (int i = 0; i < NUM_TABLES; i++)
	{
		if (call->tables[i] != NULL)
			close_table(call->tables[i]);
	}
	if (call->sequence != NULL)
		relation_close(call->sequence, NoLock);
	UnregisterSnapshot(call->snapshot);
}

static void
run(Call *call, CallAction body, void *arg)
{
	Call *outer = current;

	(void) catalog_get();
	call->memo = memo_create(CurrentMemoryContext, USUAL_MEMOS, NULL);
	current = call;
	PG_TRY();
	{
		body(arg);
		finish(call);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();
}

/* Runs body in a scope that may write.  name is for the error where that is not allowed. */
void
call_write(const char *name, CallAction body, void *arg)
{
	Call call = {.lockmode = RowExclusiveLock, .invalidations = SharedInvalidMessageCounter};

	/* The outer call holds locks and unwritten changes that this one would know nothing of. */
	if (current != NULL && current->in_user_code)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot call %s from a trigger on a table of stock", name),
			 errhint("Subscribe to events with stock.subscribe(), and act on them afterwards.")));
	PreventCommandIfReadOnly(name);
	PreventCommandIfParallelMode(name);
	CommandCounterIncrement();
	if (IsolationUsesXactSnapshot())
	{
		call.transaction_snapshot = GetTransactionSnapshot();
		database_note_strict_call();
	}
	call.snapshot = RegisterSnapshot(GetLatestSnapshot());
	run(&call, body, arg);
}

/* A cancel, a timeout or a conflict is about the whole transaction, not about one row. */
static bool
concerns_transaction(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_OPERATOR_INTERVENTION ||
		   ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_TRANSACTION_ROLLBACK ||
		   sqlstate == ERRCODE_LOCK_NOT_AVAILABLE;
}

/* Like call_write(), in a subtransaction.  Returns the message of the error that undid it, if any.
 */
const char *
call_try_write(CallAction body, void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		call_write("stock", body, arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;

	if (error != NULL && concerns_transaction(error->sqlerrcode))
		ReThrowError(error);
	return error != NULL ? error->message : NULL;
}

/* The call's tables, snapshots and memory belong to the transaction outside, so that they last. */
static void
switch_subtransaction(void (*step)(void))
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	step();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	current->undoable = !current->undoable;
}

static void
begin_subtransaction(void)
{
	BeginInternalSubTransaction(NULL);
}

/* For an attempt that has yet to lock or write: if it fails, it gives back its locks too. */
void
call_make_undoable(void)
{
	if (!current->undoable)
		switch_subtransaction(begin_subtransaction);
}

static void
forget_attempt(void)
{
	memo_hash *former = current->memo;
	memo_iterator iterator;
	MemoEntry *entry;

	current->memo = memo_create(CurrentMemoryContext, USUAL_MEMOS, NULL);
	memo_start_iterate(former, &iterator);
	while ((entry = memo_iterate(former, &iterator)) != NULL)
	{
		if (entry->key.kind >= MEMO_FIRST_LASTING)
			call_remember(entry->key.kind, entry->key.id, entry->key.name, entry->value);
	}
	memo_destroy(former);
	current->deferred = NIL;
}

/*
 * Whoever waits for a subtransaction that has been released waits for the whole transaction, even
 * if the caller rolls back to its savepoint.  So the lock on its id is passed to that savepoint.
 */
static void
bequeath_id_lock(void)
{
	static FullTransactionId top_xid;
	static int bequeathed;
	TransactionId xid = GetCurrentTransactionIdIfAny();

	if (!TransactionIdIsValid(xid) || GetCurrentTransactionNestLevel() <= 2)
		return;
	if (!FullTransactionIdEquals(top_xid, GetTopFullTransactionId()))
		bequeathed = 0;
	top_xid = GetTopFullTransactionId();
	if (bequeathed < MAX_BEQUEATHED_LOCKS)
	{
		bequeathed++;
		XactLockTableInsert(xid);
	}
}

static void
repeat_attempt(CallAttempt attempt, void *arg)
{
	while (!attempt(arg))
	{
		if (current->undoable)
			switch_subtransaction(RollbackAndReleaseCurrentSubTransaction);
		else
			run_deferred(current);
		forget_attempt();
		call_refresh();
		CHECK_FOR_INTERRUPTS();
	}
	if (current->undoable)
	{
		run_deferred(current);
		bequeath_id_lock();
		switch_subtransaction(ReleaseCurrentSubTransaction);
	}
}

/*
 * Runs an attempt until it returns true, each time with no memory of what the last one read.
 * One that returns false has changed nothing, or has been made undoable.  This must be the last
 * of the call's writing.
 */
void
call_attempt(CallAttempt attempt, void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	PG_TRY();
	{
		repeat_attempt(attempt, arg);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (!current->undoable)
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		CurrentResourceOwner = owner;
		error = CopyErrorData();
		FlushErrorState();
		switch_subtransaction(RollbackAndReleaseCurrentSubTransaction);
		ReThrowError(error);
	}
	PG_END_TRY();
}

void
call_read(CallAction body, void *arg)
{
	Call call = {.lockmode = AccessShareLock, .snapshot = RegisterSnapshot(GetActiveSnapshot())};

	run(&call, body, arg);
}

bool
call_may_write(void)
{
	return current->lockmode == RowExclusiveLock;
}

/* From now on, see what others have committed so far. */
void
call_refresh(void)
{
	Snapshot old = current->snapshot;

	Assert(call_may_write());
	current->snapshot = RegisterSnapshot(GetLatestSnapshot());
	UnregisterSnapshot(old);
	refreshes++;
}

/* Two reads that get the same number here are of one snapshot. */
uint64
call_refreshes(void)
{
	return refreshes;
}

/* Makes the last write visible.  The snapshot is this call's private copy. */
void
call_wrote(void)
{
	CommandCounterIncrement();
	current->snapshot->curcid = GetCurrentCommandId(false);
}

/* A trigger may read by any index. */
void
call_set_in_user_code(bool in_user_code)
{
	for (int i = 0; in_user_code && i < NUM_TABLES; i++)
	{
		if (current->tables[i] != NULL && current->tables[i]->postponed != NULL)
			entries_add_postponed(current->tables[i]);
	}
	current->in_user_code = in_user_code;
}

Snapshot
call_snapshot(void)
{
	return current->snapshot;
}

Snapshot
call_transaction_snapshot(void)
{
	return current->transaction_snapshot;
}

/* Runs action when the body has succeeded: for writes that are gathered in memory first. */
void
call_at_end(CallAction action, void *arg)
{
	Deferred *deferred = palloc(sizeof(Deferred));

	*deferred = (Deferred){action, arg};
	current->deferred = lappend(current->deferred, deferred);
}

/* Taking a lock can bring the news that the table has been replaced. */
static Oid
lock_table(TableId id)
{
	for (;;)
	{
		Oid relid = catalog_get()->tables[id];

		if (!ConditionalLockRelationOid(relid, current->lockmode))
		{
			call_count_wait();
			LockRelationOid(relid, current->lockmode);
			if (call_may_write())
				call_refresh();
		}
		if (relid == catalog_get()->tables[id])
			return relid;
	}
}

static inline bool
is_about_items(TableId id)
{
	return id != TABLE_LEASE && id != TABLE_SUBSCRIBER && id != TABLE_EVENT &&
		   id != TABLE_BLOCKED_BUYER && id != TABLE_BLOCKED_NETWORK;
}

/*
 * Waits for every transaction that has made a call about items, and keeps new ones out.  All of
 * those lock the table of buckets first, so this cannot deadlock with them.  The caller announces
 * a change, which makes any call that it has only just missed take a new snapshot.
 */
void
call_exclude_others(void)
{
	LockRelationOid(catalog_get()->tables[TABLE_BUCKET], ExclusiveLock);
	call_refresh();
}

Table *
call_table(TableId id)
{
	Table *table = current->tables[id];

	if (table == NULL)
	{
		if (id != TABLE_BUCKET && current->tables[TABLE_BUCKET] == NULL && call_may_write() &&
			is_about_items(id))
			(void) call_table(TABLE_BUCKET);
		table = palloc0(sizeof(Table));
		table->id = id;
		table->def = &table_defs[id];
		table->rel = table_open(lock_table(id), NoLock);
		table->binding = binding_get(id, table->rel, current->lockmode);
		table->indexes = palloc0(table->binding->nindexes * sizeof(OpenIndex));
		current->tables[id] = table;
		if (id == TABLE_BUCKET && call_may_write() &&
			current->invalidations != SharedInvalidMessageCounter)
			call_refresh();
	}
	return table;
}

Relation
call_index(Table *table, int position)
{
	OpenIndex *index = &table->indexes[position];

	if (index->rel == NULL)
		index->rel = index_open(table->binding->indexes[position].oid, current->lockmode);
	return index->rel;
}

/* BRIN keeps things in its IndexInfo that last only as long as the index is open. */
IndexInfo *
call_index_info(Table *table, int position)
{
	const BoundIndex *bound = &table->binding->indexes[position];
	OpenIndex *index = &table->indexes[position];

	if (!bound->summarizes)
		return bound->info;
	if (index->info == NULL)
	{
		index->info = memcpy(palloc(sizeof(IndexInfo)), bound->info, sizeof(IndexInfo));
		index->info->ii_Context = CurrentMemoryContext;
	}
	return index->info;
}

/* Leave it empty after use: it pins a buffer, which keeps the page from being pruned. */
TupleTableSlot *
call_slot(Table *table)
{
	if (table->slot == NULL)
		table->slot = table_slot_create(table->rel, NULL);
	return table->slot;
}

static inline Relation
open_sequence(void)
{
	if (current->sequence == NULL)
		current->sequence = relation_open(catalog_get()->sequence, RowExclusiveLock);
	return current->sequence;
}

/* Every id that any backend gets from now on is greater.  bookmark.c relies on that. */
int64
call_last_id(void)
{
	return ids_last(open_sequence());
}

/* Returns the first of so many successive ids. */
int64
call_next_ids(int count)
{
	return ids_draw(open_sequence(), count);
}

int64
call_next_id(void)
{
	return call_next_ids(1);
}

/* Sleeps for a random time between half of longest_us and all of it, and can be cancelled. */
void
call_sleep(int64 longest_us)
{
	int64 sleep_us = longest_us - random() % (longest_us / 2 + 1);

	call_count_wait();
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 (sleep_us + 999) / 1000, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	call_refresh();
}

void
call_count_wait(void)
{
	waits++;
}

/* How often this process has waited */
uint64
call_waits(void)
{
	return waits;
}

/* Makes room in one step.  A large table tends to double once it is three quarters full. */
void
call_expect_memos(int count)
{
	uint64 size = (current->memo->members + (uint64) count) * 3 / 2;

	if (size > current->memo->size)
		memo_grow(current->memo, size);
}

/* A kind is used either always with a name or never. */
void *
call_recall(MemoKind kind, int64 id, const char *name)
{
	MemoEntry *entry = memo_lookup(current->memo, (MemoKey){kind, id, name});

	return entry != NULL ? entry->value : NULL;
}

void
call_remember(MemoKind kind, int64 id, const char *name, void *value)
{
	bool found;

	memo_insert(current->memo, (MemoKey){kind, id, name}, &found)->value = value;
}
