/*
 * gate.c
 *		The gate through which a counter's buckets are locked.
 *
 * A row lock cannot be given back, but a gate can be opened again.  So a caller that
 * needs others to keep off a counter's buckets uses its gate:
 *
 * - Whoever locks a bucket passes the gate while it does so.
 * - A closed gate stops newcomers.  Transactions that hold a bucket already still pass,
 *   since the closer may be waiting for them to finish.  Closers take turns.
 * - A sealed gate stops everyone, so that its closer can lock several buckets and lose
 *   no race for one.
 * - Expiry passes a closed gate too, and has precedence: the closer lets it go first.
 *
 * Nobody waits for a transaction while passing a gate or keeping it sealed.  A gate has
 * several lanes, each a heavyweight lock, so that buyers do not all meet at one
 * partition of the lock table.
 */
#include "postgres.h"

#include "buckets/gate.h"

#define LANES 8

/* CLOSED conflicts with NEWCOMER but not with HOLDER, and SEALED with both. */
#define HOLDER AccessShareLock
#define NEWCOMER RowExclusiveLock
#define CLOSED ShareLock
#define SEALED AccessExclusiveLock

static LOCKTAG
lane(const Gate *gate, int number)
{
	return lock_tag(LOCK_KIND_FIRST_LANE + number % LANES, gate->counter_id);
}

static LOCKTAG
turn(const Gate *gate)
{
	return lock_tag(LOCK_KIND_TURN, gate->counter_id);
}

/* For the caller whose turn it is, which waits only for those who are passing */
static void
lock_lanes(const Gate *gate, LOCKMODE mode)
{
	for (int i = 0; i < LANES; i++)
		(void) wait_for_lock(lane(gate, i), mode, NO_DEADLINE);
}

static void
release_lanes(const Gate *gate, LOCKMODE mode)
{
	for (int i = 0; i < LANES; i++)
		release_lock(lane(gate, i), mode);
}

/* Returns whether the caller may now lock a bucket. */
bool
gate_pass(Gate *gate, bool is_holder, TimestampTz deadline)
{
	LOCKMODE mode = is_holder ? HOLDER : NEWCOMER;

	if (gate->passing == NoLock && !gate->closed &&
		wait_for_lock(lane(gate, MyProcPid), mode, is_holder ? NO_DEADLINE : deadline))
		gate->passing = mode;
	return gate->passing != NoLock || gate->closed;
}

/* Returns whether this caller has it closed. */
bool
gate_close(Gate *gate, TimestampTz deadline)
{
	if (gate->closed)
		return true;
	gate_step_back(gate);
	gate->closed = wait_for_lock(turn(gate), ExclusiveLock, deadline);
	if (gate->closed)
		lock_lanes(gate, CLOSED);
	return gate->closed;
}

bool
gate_seal(Gate *gate, TimestampTz deadline)
{
	if (!gate->sealed && gate_close(gate, deadline))
	{
		lock_lanes(gate, SEALED);
		gate->sealed = true;
	}
	return gate->sealed;
}

static LOCKTAG
precedence(const Gate *gate)
{
	return lock_tag(LOCK_KIND_PRECEDENCE, gate->counter_id);
}

/* For a caller that needs any one bucket, and will give up soon.  It waits only for gate_yield().
 */
void
gate_claim_precedence(const Gate *gate)
{
	(void) wait_for_lock(precedence(gate), ExclusiveLock, NO_DEADLINE);
}

void
gate_drop_precedence(const Gate *gate)
{
	release_lock(precedence(gate), ExclusiveLock);
}

/* For a closer that has found buckets free, which whoever has precedence is about to take */
void
gate_yield(const Gate *gate, TimestampTz deadline)
{
	if (gate->closed && !gate->sealed && wait_for_lock(precedence(gate), ShareLock, deadline))
		release_lock(precedence(gate), ShareLock);
}

/* Gives up what must not be kept during a wait.  A closed gate stays closed. */
void
gate_step_back(Gate *gate)
{
	if (gate->passing != NoLock)
		release_lock(lane(gate, MyProcPid), gate->passing);
	if (gate->sealed)
		release_lanes(gate, SEALED);
	gate->passing = NoLock;
	gate->sealed = false;
}

/* The lanes go first, so that those who queue in them get a try before the next closer. */
void
gate_leave(Gate *gate)
{
	gate_step_back(gate);
	if (gate->closed)
	{
		release_lanes(gate, CLOSED);
		release_lock(turn(gate), ExclusiveLock);
	}
	gate->closed = false;
}
