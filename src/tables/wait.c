/*
 * wait.c
 *		Waiting for a transaction or a heavyweight lock, up to a deadline.
 *
 * A wait goes through the lock manager, so lock_timeout, cancel, deadlock detection
 * and pg_blocking_pids() apply.  A poll does not, and is for a caller that must be
 * able to change its mind.  After either, the call reads with a new snapshot.
 */
#include "postgres.h"

#include "access/xact.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tables/call.h"
#include "tables/table.h"
#include "tables/wait.h"
#include "utils/resowner.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#define POLL_INTERVAL_MS 1
#define SHORTEST_WHILE_MS 100

/* What to wait for: a transaction if xid is valid, and otherwise a lock */
typedef struct Awaited
{
	TransactionId xid;
	LOCKTAG tag;
	LOCKMODE mode;
	ResourceOwner owner; /* of the lock */
} Awaited;

bool
deadline_has_passed(TimestampTz deadline)
{
	return deadline == NO_WAIT || (deadline != NO_DEADLINE && deadline <= GetCurrentTimestamp());
}

static void
block(const Awaited *awaited)
{
	if (TransactionIdIsValid(awaited->xid))
		XactLockTableWait(awaited->xid, NULL, NULL, XLTW_None);
	else
	{
		CurrentResourceOwner = awaited->owner;
		(void) LockAcquire(&awaited->tag, awaited->mode, false, false);
	}
}

/*
 * The lock manager lets a waiter go only by an error, so this sets a lock timeout and
 * catches it in a subtransaction, which needs no transaction id.
 */
static void
block_at_most(const Awaited *awaited, int timeout_ms)
{
	MemoryContext memory = CurrentMemoryContext;
	bool statement_is_timed = get_timeout_active(STATEMENT_TIMEOUT);
	int lock_timeout = LockTimeout;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		LockTimeout = timeout_ms;
		block(awaited);

		/* The timer may have gone off just as the wait ended. */
		CHECK_FOR_INTERRUPTS();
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
	LockTimeout = lock_timeout;
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = awaited->owner;

	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);

	/* Of two timeouts that come together, the server reports only the earlier. */
	if (error != NULL && statement_is_timed && !get_timeout_active(STATEMENT_TIMEOUT))
		ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED),
						errmsg("canceling statement due to statement timeout")));
}

/* Returns false if the wait may have been cut short by the deadline. */
static bool
await(const Awaited *awaited, TimestampTz deadline)
{
	int64 left_ms = deadline != NO_DEADLINE ? (deadline - GetCurrentTimestamp() + 999) / 1000 : 0;
	bool bounded = deadline != NO_DEADLINE && (LockTimeout == 0 || left_ms < LockTimeout);

	call_count_wait();
	if (bounded)
		block_at_most(awaited, (int) Min(Max(left_ms, 1), PG_INT32_MAX));
	else
		block(awaited);
	call_refresh();
	return !bounded;
}

/* Returns whether it got the lock. */
bool
wait_for_lock(LOCKTAG tag, LOCKMODE mode, TimestampTz deadline)
{
	LockAcquireResult result = LockAcquire(&tag, mode, false, true);

	if (result != LOCKACQUIRE_NOT_AVAIL || deadline_has_passed(deadline))
		return result != LOCKACQUIRE_NOT_AVAIL;
	if (await(&(Awaited){InvalidTransactionId, tag, mode, CurrentResourceOwner}, deadline))
		return true;

	/* A lock can be granted even as the wait for it times out, so ask. */
	result = LockAcquire(&tag, mode, false, true);
	if (result != LOCKACQUIRE_NOT_AVAIL && result != LOCKACQUIRE_OK)
		release_lock(tag, mode);
	return result != LOCKACQUIRE_NOT_AVAIL;
}

void
release_lock(LOCKTAG tag, LOCKMODE mode)
{
	(void) LockRelease(&tag, mode, false);
}

void
wait_for_transaction(TransactionId xid, TimestampTz deadline)
{
	(void) await(&(Awaited){.xid = xid, .owner = CurrentResourceOwner}, deadline);
}

/* Successive polls, or whiles, for the same transaction are one wait for lock_timeout. */
static TimestampTz
lock_timeout_at(Poll *poll, TransactionId xid)
{
	if (poll->xid != xid)
		*poll = (Poll){xid, GetCurrentTimestamp()};
	return LockTimeout > 0 ? TimestampTzPlusMilliseconds(poll->since, LockTimeout) : NO_DEADLINE;
}

static void
check_lock_timeout(TimestampTz timeout_at)
{
	if (deadline_has_passed(timeout_at))
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("canceling statement due to lock timeout")));
}

/* Each while is as long as all before it, until the server has time to look for a deadlock. */
void
wait_a_while_for_transaction(Poll *poll, TransactionId xid, TimestampTz deadline)
{
	TimestampTz timeout_at = lock_timeout_at(poll, xid);
	TimestampTz now = GetCurrentTimestamp();
	int64 while_ms =
		Max(Min((now - poll->since) / 1000, (int64) 2 * DeadlockTimeout), SHORTEST_WHILE_MS);

	check_lock_timeout(timeout_at);
	wait_for_transaction(
		xid, Min(TimestampTzPlusMilliseconds(now, while_ms), Min(timeout_at, deadline)));
}

void
poll_for_transaction(Poll *poll, TransactionId xid, TimestampTz deadline)
{
	TimestampTz timeout_at;

	if (poll->xid != xid)
		call_count_wait();
	timeout_at = lock_timeout_at(poll, xid);
	while (TransactionIdIsInProgress(xid) && !deadline_has_passed(deadline))
	{
		check_lock_timeout(timeout_at);
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_INTERVAL_MS,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	call_refresh();
}
