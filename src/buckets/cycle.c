/*
 * cycle.c
 *		Whether waiting for a transaction would be a deadlock.
 *
 * The server finds a deadlock a second late, and can only abort somebody.  A call that
 * knows beforehand can wait for another transaction instead, or refuse.  So it takes a
 * copy of the lock table and follows who waits for whom.
 *
 * Checks take turns, and each ends by declaring whom its caller will wait for, in the
 * form of a lock that conflicts with nothing.  Of two callers that would wait for each
 * other, exactly the second therefore sees the cycle.  A caller that needs a whole
 * counter declares that too: it will wait for every holder, not only the present one.  One
 * that polls does not, since it will give way itself.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "buckets/bucket.h"
#include "buckets/cycle.h"
#include "storage/procarray.h"

static bool
is_of_kind(const LockInstanceData *lock, LockKind kind)
{
	return lock->locktag.locktag_type == LOCKTAG_ADVISORY && lock->locktag.locktag_field4 == kind;
}

/* Adds to the list the processes that stand in the way of this request. */
static List *
add_blockers(List *pids, const LockData *locks, LOCKTAG tag, LOCKMODE mode)
{
	LOCKMASK conflicts = GetLockTagsMethodTable(&tag)->conflictTab[mode];

	for (const LockInstanceData *lock = locks->locks; lock < locks->locks + locks->nelements;
		 lock++)
	{
		if ((lock->holdMask & conflicts) != 0 && lock->pid != 0 &&
			memcmp(&lock->locktag, &tag, sizeof(LOCKTAG)) == 0)
			pids = list_append_unique_int(pids, lock->pid);
	}
	return pids;
}

/*
 * Adds the process of a transaction that is still running.  A subtransaction's lock on its id
 * goes when it is released, so this goes by the lock of its top level.
 */
static List *
add_owner(List *pids, const LockData *locks, TransactionId xid)
{
	LOCKTAG tag;

	if (!TransactionIdIsInProgress(xid))
		return pids;
	SET_LOCKTAG_TRANSACTION(tag, SubTransGetTopmostTransaction(xid));
	return add_blockers(pids, locks, tag, ShareLock);
}

/* Adds those for whom a process waits, or has declared that it will. */
static List *
add_awaited(List *pids, const CycleCheck *check, int pid)
{
	const LockData *locks = check->locks;

	for (const LockInstanceData *lock = locks->locks; lock < locks->locks + locks->nelements;
		 lock++)
	{
		uint64 id = lock_tag_id(&lock->locktag);

		/* This caller has the turn to check only for a moment. */
		if (lock->pid != pid || is_of_kind(lock, LOCK_KIND_CYCLE_CHECK))
			continue;
		if (lock->waitLockMode != NoLock)
			pids = add_blockers(pids, locks, lock->locktag, lock->waitLockMode);
		else if (is_of_kind(lock, LOCK_KIND_WAITS_FOR) ||
				 (is_of_kind(lock, LOCK_KIND_POLLS_FOR) && check->polls))
			pids = add_owner(pids, locks, (TransactionId) id);
		else if (is_of_kind(lock, LOCK_KIND_WANTS_WHOLE) &&
				 lock->locktag.locktag_field1 == MyDatabaseId && buckets_include_mine((int64) id))
			pids = list_append_unique_int(pids, MyProcPid);
	}
	return pids;
}

static void
take_turn(void)
{
	LOCKTAG tag = lock_tag(LOCK_KIND_CYCLE_CHECK, 0);

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}

void
cycle_check_begin(CycleCheck *check)
{
	take_turn();
	check->locks = GetLockStatusData();
}

/* Whether a running transaction waits for this one, directly or through others */
bool
cycle_check_waits_for_me(const CycleCheck *check, TransactionId xid)
{
	List *pids = add_owner(NIL, check->locks, xid);
	bool found = false;

	for (int i = 0; i < list_length(pids) && !found; i++)
	{
		pids = add_awaited(pids, check, list_nth_int(pids, i));
		found = list_member_int(pids, MyProcPid);
	}
	list_free(pids);
	return found;
}

static void
declare(CycleCheck *check, LockKind kind, uint64 id)
{
	check->declared[check->ndeclared] = lock_tag(kind, id);
	(void) wait_for_lock(check->declared[check->ndeclared], ShareLock, NO_DEADLINE);
	check->ndeclared++;
}

/* For a caller that is done waiting */
void
cycle_check_withdraw(CycleCheck *check)
{
	while (check->ndeclared > 0)
		release_lock(check->declared[--check->ndeclared], ShareLock);
}

/* awaited is the transaction that the caller will now wait for, if any. */
void
cycle_check_end(CycleCheck *check, TransactionId awaited)
{
	cycle_check_withdraw(check);
	if (TransactionIdIsValid(awaited))
	{
		declare(check, check->polls ? LOCK_KIND_POLLS_FOR : LOCK_KIND_WAITS_FOR, awaited);
		if (check->wants_whole != 0 && !check->polls)
			declare(check, LOCK_KIND_WANTS_WHOLE, check->wants_whole);
	}
	release_lock(lock_tag(LOCK_KIND_CYCLE_CHECK, 0), ExclusiveLock);
	pfree(check->locks->locks);
	pfree(check->locks);
}
