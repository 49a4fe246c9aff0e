/*
 * rowlock.c
 *		Row locks, and claims on keys.
 *
 * Locks that last until commit are row locks, of which there can be any number.  A
 * claim's heavyweight lock is let go at once.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "storage/procarray.h"
#include "tables/call.h"
#include "tables/table.h"
#include "tables/wait.h"

/* Locks this very version.  If that fails because there is a newer one, the next read sees it. */
static TM_Result
lock_version(Row *record, LockTupleMode mode, LockWaitPolicy policy)
{
	Table *table = call_table(record->table);
	TM_FailureData failure;
	TM_Result result;

	if (record->mine)
		return TM_Ok;
	result = table_tuple_lock(table->rel, &record->tid, call_snapshot(), call_slot(table),
							  GetCurrentCommandId(true), mode, policy, 0, &failure);
	ExecClearTuple(call_slot(table));

	record->mine = result == TM_Ok && mode != LockTupleShare;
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
	return lock_version(record, LockTupleNoKeyExclusive, LockWaitSkip) == TM_Ok;
}

/* The same, but only to keep the row from being changed */
bool
row_try_share(Row *record)
{
	return lock_version(record, LockTupleShare, LockWaitSkip) == TM_Ok;
}

static bool
lock_or_wait(Row *record)
{
	TM_Result result = lock_version(record, LockTupleNoKeyExclusive, LockWaitSkip);

	if (result == TM_WouldBlock)
	{
		call_count_wait();
		result = lock_version(record, LockTupleNoKeyExclusive, LockWaitBlock);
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

/* The same, up to a deadline.  It polls, so that no deadlock detector sees it. */
bool
row_lock_until(IndexId index, Row *record, TimestampTz deadline)
{
	Poll poll = {0};

	while (row_find(index, record))
	{
		if (!row_is_busy(record) && row_try_lock(record))
			return true;
		if (deadline_has_passed(deadline))
			break;
		if (row_is_busy(record))
			poll_for_transaction(&poll, record->locker, deadline);
		CHECK_FOR_INTERRUPTS();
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

/* Waits for the holder of a busy row, without locking the row. */
void
row_await(const Row *record)
{
	wait_for_transaction(record->locker, NO_DEADLINE);
}

/* Finds a row, after waiting for any transaction that has inserted its key and is still open. */
bool
row_probe(IndexId index, Row *record)
{
	TransactionId inserter;
	Presence presence;

	while ((presence = key_probe(index, record, &inserter)) == KEY_UNCOMMITTED)
		wait_for_transaction(inserter, NO_DEADLINE);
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
		wait_for_transaction(inserter, NO_DEADLINE);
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
