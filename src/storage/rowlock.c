/*
 * rowlock.c
 *		Row locks, claims on keys, and the gates of counters.
 *
 * Every wait goes through the lock manager, so lock_timeout, cancel, deadlock
 * detection and pg_blocking_pids() apply.  Locks that last until commit are row
 * locks, of which there can be any number.  The two kinds of heavyweight lock
 * here are let go within the call, and a backend has at most one at a time.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/call.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "storage/table.h"

/* They show in pg_locks as advisory locks with these objsubids; SQL's own use 1 and 2. */
#define LOCK_KIND_KEY 0x534B
#define LOCK_KIND_GATE 0x5347

static LOCKTAG
lock_tag(uint16 kind, uint64 id)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (id >> 32), (uint32) id, kind);
	return tag;
}

/* Locks this very version.  If that fails because there is a newer one, the next read sees it. */
static TM_Result
lock_version(Row *record, LockWaitPolicy policy)
{
	Table *table = call_table(record->table);
	TM_FailureData failure;
	TM_Result result;

	if (record->mine)
		return TM_Ok;
	result =
		table_tuple_lock(table->rel, &record->tid, call_snapshot(), call_slot(table),
						 GetCurrentCommandId(true), LockTupleNoKeyExclusive, policy, 0, &failure);
	ExecClearTuple(call_slot(table));

	record->mine = result == TM_Ok;
	if ((result == TM_Updated || result == TM_Deleted) && IsolationUsesXactSnapshot())
		raise_conflict();
	if (result != TM_Ok || policy == LockWaitBlock)
		call_refresh();
	return result;
}

/* Locks the version that was read, unless someone holds it or it is no longer the latest. */
bool
row_try_lock(Row *record)
{
	return lock_version(record, LockWaitSkip) == TM_Ok;
}

static bool
lock_or_wait(Row *record)
{
	TM_Result result = lock_version(record, LockWaitSkip);

	if (result == TM_WouldBlock)
	{
		call_count_wait();
		result = lock_version(record, LockWaitBlock);
	}
	return result == TM_Ok;
}

/* Finds the latest version of a row and locks it. */
bool
row_lock(IndexId index, Row *record)
{
	while (row_find(index, record))
	{
		if (lock_or_wait(record))
			return true;
	}
	return false;
}

/* Whether the transaction that held the row when it was read still does */
bool
row_is_busy(const Row *record)
{
	return !record->mine && TransactionIdIsValid(record->locker) &&
		   TransactionIdIsInProgress(record->locker);
}

static void
await_transaction(TransactionId xid)
{
	call_count_wait();
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
	call_refresh();
}

/* Waits for the holder of a busy row, without locking the row. */
void
row_await(const Row *record)
{
	await_transaction(record->locker);
}

/* Finds a row, after waiting for any transaction that has inserted its key and is still open. */
bool
row_probe(IndexId index, Row *record)
{
	TransactionId inserter;
	Presence presence;

	while ((presence = key_probe(index, record, &inserter)) == KEY_UNCOMMITTED)
		await_transaction(inserter);
	return presence == KEY_PRESENT;
}

/*
 * Inserts the record unless its key exists, in which case it reads that row.
 *
 * A lock on the key's hash makes probing and inserting one step, so two first
 * uses of a key never get as far as a unique violation.  Once the row is there,
 * it is the claim.
 */
Claim
row_claim(IndexId index, Row *record, bool wait)
{
	LOCKTAG tag = lock_tag(LOCK_KIND_KEY, key_hash(index, record));

	for (;;)
	{
		TransactionId inserter;
		Presence presence;

		(void) LockAcquire(&tag, ExclusiveLock, false, false);
		presence = key_probe(index, record, &inserter);
		if (presence == KEY_ABSENT)
			row_insert(index_defs[index].table, record);
		LockRelease(&tag, ExclusiveLock, false);

		if (presence != KEY_UNCOMMITTED)
			return presence == KEY_ABSENT ? CLAIM_INSERTED : CLAIM_EXISTS;
		if (!wait)
			return CLAIM_BUSY;
		await_transaction(inserter);
	}
}

/* Like row_claim(), and an existing row ends up locked. */
Claim
row_claim_or_lock(IndexId index, Row *record)
{
	size_t size = table_defs[index_defs[index].table].record_size;
	void *proposed = memcpy(palloc(size), record, size);

	while (row_claim(index, record, true) == CLAIM_EXISTS)
	{
		if (lock_or_wait(record))
			return CLAIM_EXISTS;
		memcpy(record, proposed, size);
	}
	return CLAIM_INSERTED;
}

static bool
lock_gate(const LOCKTAG *tag, LOCKMODE mode)
{
	if (LockAcquire(tag, mode, false, true) != LOCKACQUIRE_NOT_AVAIL)
		return false;
	call_count_wait();
	(void) LockAcquire(tag, mode, false, false);
	call_refresh();
	return true;
}

/* Becomes the one caller that may wait for a counter's buckets while holding some. */
void
gate_enter(int64 counter_id)
{
	LOCKTAG tag = lock_tag(LOCK_KIND_GATE, counter_id);

	(void) lock_gate(&tag, ExclusiveLock);
}

void
gate_leave(int64 counter_id)
{
	LOCKTAG tag = lock_tag(LOCK_KIND_GATE, counter_id);

	LockRelease(&tag, ExclusiveLock, false);
}

/* Queues behind whoever is in the gate.  Returns whether there was anyone. */
bool
gate_pass(int64 counter_id)
{
	LOCKTAG tag = lock_tag(LOCK_KIND_GATE, counter_id);
	bool waited = lock_gate(&tag, ShareLock);

	LockRelease(&tag, ShareLock, false);
	return waited;
}
