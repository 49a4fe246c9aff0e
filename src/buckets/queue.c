/*
 * queue.c
 *		How a caller waits for buckets that other transactions hold.
 *
 * A buyer waits for the youngest transaction that could help, as the least likely to be
 * idle, and stands in nobody's way meanwhile.  If another could help too, it looks again now
 * and then.
 *
 * A caller that needs several buckets would never find them all free on a busy item.  It
 * first waits, like a buyer, for the transactions that were there before it.  Then it
 * drains the counter: it closes the gate, and lets the holders finish.  If that takes too
 * long, one of them may be idle, so it opens the gate and starts over with more patience.
 * A buyer that keeps losing races does the same.  Only while one transaction holds every
 * bucket of an item does the gate stay closed without a bound, as nobody could go on anyway.
 *
 * A transaction's first call waits only in the lock order (domain/needs.c), and holds
 * nothing of the counter that it waits for.  A later call can step out of that order even
 * if it takes items by SKU, in three ways:
 *
 * - It needs more of an item of which it holds a bucket.  Only waits of this kind can form
 *   a cycle on one item, so the one that would close it can tell, and gives up instead.
 * - It needs a quota while it holds an item.  Here a first call may close the cycle, and
 *   that must not give up.  So this caller polls, and keeps checking.  If it only gives
 *   units back, it adds a spare bucket and does not wait at all.
 * - It needs units of an item that it holds at another location.  It polls likewise.
 *
 * A later call may also need a pool while it holds that item's allowance, which comes after the
 * pools.  So whoever waits for an allowance while holding a part of its item polls, and gives
 * way: a first call starts over, and one that only gives units back writes a credit.
 *
 * Any other later call that would close a cycle fails at once as a deadlock, so that those
 * who were waiting already go on.  Expiry must not cause one, so once it holds anything it
 * polls, where no deadlock detector sees it, until its deadline.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "buckets/search.h"
#include "pgstat.h"
#include "tables/call.h"
#include "utils/timestamp.h"

/*
 * The first drain lasts twice as long as the wait before it, within these bounds.  Each further
 * one lasts twice as long as the last, up to a day or so.
 */
#define SHORTEST_DRAIN_US (50 * INT64CONST(1000))
#define LONGEST_FIRST_DRAIN_US (500 * INT64CONST(1000))
#define MAX_DOUBLINGS 20

/* How many waits a buyer may lose before it closes the gate */
#define PATIENT_WAITS 2

/* How long a caller polls for one transaction before it looks again */
#define POLL_US (10 * INT64CONST(1000))

static bool
may_hold_sibling(const Search *search)
{
	return search->counter->has_siblings && buckets_of_item_may_be_held(search->counter);
}

/* Whether a call that does not give way could close a cycle with this one */
static bool
is_late(const Search *search)
{
	if (search->counter->is_quota)
		return buckets_held_by_earlier_call();
	if (counter_is_allowance(search->counter))
		return search->counter->follows_sibling ||
			   (!search->asked.whole && may_hold_sibling(search));
	return (search->goal.want > 0 || search->goal.version != NULL) && may_hold_sibling(search);
}

static bool
must_poll(const Search *search)
{
	if (search->goal.jumps_queue)
		return search->counter->is_quota || TransactionIdIsValid(GetTopTransactionIdIfAny());
	return is_late(search);
}

/* Whoever has closed the gate may be waiting for a caller that is out of the lock order. */
static bool
is_out_of_order(const Search *search)
{
	return search_is_holder(search) || is_late(search) || search->goal.jumps_queue;
}

/*
 * Returns whether the caller may now lock buckets.  Anyone may wait at a gate while buckets are
 * free, because its closer then only polls, and only for a drain.
 */
bool
queue_enter_gate(Search *search, bool for_several)
{
	Gate *gate = &search->gate;
	TimestampTz deadline = search->goal.deadline;

	if (is_out_of_order(search))
		return (for_several && gate_seal(gate, NO_WAIT)) ||
			   gate_pass(gate, search_is_holder(search) || search->goal.jumps_queue, deadline);
	gate_yield(gate, deadline);
	return for_several ? gate_seal(gate, deadline) : gate_pass(gate, false, deadline);
}

static bool
is_old(const Search *search, const BucketRow *bucket)
{
	return !search->draining && TransactionIdPrecedes(bucket->row.locker, search->old_before);
}

/* Whether the goal cannot be reached without a holder that may be idle */
static bool
needs_old_holder(const Search *search)
{
	int64 units = units_in(search->free, search->nfree);
	int nyoung = 0;

	for (int i = 0; i < search->nbusy; i++)
	{
		if (!is_old(search, search->busy[i]))
		{
			units += search->busy[i]->figures.available;
			nyoung++;
		}
	}
	return search->goal.whole ? nyoung < search->nbusy : nyoung == 0 || units < search->missing;
}

static bool
needs_several(const Search *search)
{
	return search->goal.whole || first_with(search->busy, search->nbusy, search->missing) == NULL;
}

/* Whether no bucket can come free before one transaction ends.  A quota can gain a spare. */
static bool
one_holds_all(const Search *search)
{
	for (int i = 1; i < search->nbusy; i++)
	{
		if (search->busy[i]->row.locker != search->busy[0]->row.locker)
			return false;
	}
	return search->nfree == 0 && !search_is_holder(search) && !search->counter->is_quota;
}

/* A caller that holds other items comes first, since others may be waiting for those. */
static bool
is_urgent(const Search *search)
{
	return search->waits >= PATIENT_WAITS ||
		   (search->nfree == 0 &&
			(buckets_held_by_earlier_call() || search->goal.deadline != NO_DEADLINE));
}

static bool
should_close_gate(const Search *search)
{
	bool several = needs_several(search);

	if (search->goal.only_await ||
		(is_late(search) && buckets_held_by_earlier_call() && !search->goal.jumps_queue) ||
		!(several || is_urgent(search)))
		return false;
	return one_holds_all(search) || !needs_old_holder(search) ||
		   (!several && search->drains_failed == 0);
}

/* The index of the youngest busy bucket that would help, of those that are old if so asked */
static int
youngest_useful(const Search *search, bool only_old)
{
	int64 units = search->goal.whole ? 0 : needs_several(search) ? 1 : search->missing;
	int youngest = -1;

	for (int i = 0; i < search->nbusy; i++)
	{
		const BucketRow *bucket = search->busy[i];

		if (bucket->figures.available >= units && (!only_old || is_old(search, bucket)) &&
			(youngest < 0 ||
			 TransactionIdFollows(bucket->row.locker, search->busy[youngest]->row.locker)))
			youngest = i;
	}
	return youngest;
}

static TransactionId
choose_holder(const Search *search)
{
	int i = youngest_useful(search, needs_several(search) && needs_old_holder(search));

	return i >= 0 ? search->busy[i]->row.locker : InvalidTransactionId;
}

/* Drops from the busy buckets those whose holders wait for this transaction. */
static void
drop_cyclic(Search *search)
{
	TransactionId checked = InvalidTransactionId;
	bool cyclic = false;
	int kept = 0;

	for (int i = 0; i < search->nbusy; i++)
	{
		BucketRow *bucket = search->busy[i];

		if (bucket->row.locker != checked)
			cyclic = cycle_check_waits_for_me(&search->check, bucket->row.locker);
		checked = bucket->row.locker;
		if (!cyclic)
			search->busy[kept++] = bucket;
	}
	search->nbusy = kept;
}

static bool
is_within_reach(const Search *search, int nbusy_before)
{
	if (search->goal.whole)
		return search->nbusy == nbusy_before;
	return search->nbusy > 0 &&
		   units_in(search->free, search->nfree) + units_in(search->busy, search->nbusy) >=
			   search->missing;
}

/* Like choose_holder(), but none if the goal cannot be reached without closing a cycle */
static TransactionId
choose_safe_holder(Search *search)
{
	TransactionId holder = choose_holder(search);
	int nbusy = search->nbusy;

	search->check.polls = is_late(search);
	search->check.wants_whole = search->goal.whole ? search->counter->id : 0;
	cycle_check_begin(&search->check);
	if (search->goal.whole || cycle_check_waits_for_me(&search->check, holder))
	{
		drop_cyclic(search);
		holder = is_within_reach(search, nbusy) ? choose_holder(search) : InvalidTransactionId;
	}
	cycle_check_end(&search->check, holder);
	return holder;
}

static void
raise_deadlock(void)
{
	pgstat_report_deadlock();
	ereport(
		ERROR,
		(errcode(ERRCODE_T_R_DEADLOCK_DETECTED), errmsg("deadlock detected"),
		 errdetail("The call needs stock that is held by a transaction that waits for this one."),
		 errhint(
			 "Take items in the order of their SKUs, and call stock.lock_item() before any other call on an item that you will count or lock.")));
}

/* Makes do with the units that can be had without a cycle.  Returns whether those are any use. */
static bool
give_way(Search *search)
{
	Goal *goal = &search->goal;
	bool needs_any = goal->want == 0 && goal->version == NULL;
	int64 *out_of_reach = palloc(sizeof(int64));

	if (needs_any && counter_is_allowance(search->counter) && is_late(search))
		return false;
	if (needs_any || !is_out_of_order(search))
		raise_deadlock();
	search->counter->contended = search->gave_way = true;
	goal->want = search->counter->own.figures.available + units_in(search->free, search->nfree) +
				 units_in(search->busy, search->nbusy);
	*out_of_reach = counter_level(search->counter).figures.available - goal->want;
	call_remember(MEMO_OUT_OF_REACH, search->counter->id, NULL, out_of_reach);
	return !goal->whole && goal->want >= Max(goal->least, 1);
}

/* Holders that are here now count as old from here on. */
static void
age_holders(Search *search)
{
	search->old_before = XidFromFullTransactionId(ReadNextFullTransactionId());
}

static int64
drain_us(const Search *search)
{
	int64 first_us = Min(Max(2 * search->open_wait_us, SHORTEST_DRAIN_US), LONGEST_FIRST_DRAIN_US);

	return first_us << Min(search->drains_failed, MAX_DOUBLINGS);
}

static void
open_gate(Search *search)
{
	gate_leave(&search->gate);
	search->draining = false;
}

/* Returns whether the gate has just been closed, which calls for another look. */
static bool
set_gate(Search *search)
{
	bool was_closed = search->gate.closed;

	/* Behind another closer, a caller would not see that it has closed a cycle. */
	bool takes_turns = !is_out_of_order(search) && !may_hold_sibling(search);

	if (search->draining && deadline_has_passed(search->drain_until))
	{
		search->drains_failed++;
		search->draining = false;
		age_holders(search);
	}
	if (!should_close_gate(search))
	{
		open_gate(search);
		return false;
	}
	if (!gate_close(&search->gate, takes_turns ? search->goal.deadline : NO_WAIT))
		return takes_turns;

	/* Whoever came in while this caller waited for its turn gets the time of a drain too. */
	if (!search->draining && (!was_closed || !one_holds_all(search)))
	{
		search->draining = true;
		search->drain_until = GetCurrentTimestamp() + drain_us(search);
	}
	if (!was_closed)
		call_refresh();
	return !was_closed;
}

/* Whether a transaction other than this holder could, by ending, let the caller go on */
static bool
has_other_hope(const Search *search, TransactionId holder)
{
	for (int i = 0; i < search->nbusy && !search->goal.whole; i++)
	{
		if (search->busy[i]->row.locker != holder &&
			search->busy[i]->figures.available >= Min(search->missing, 1))
			return true;
	}
	return false;
}

static void
await_holder(Search *search, TransactionId holder)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz deadline = search->goal.deadline;

	search->waits++;
	if (must_poll(search) || (search->gate.closed && !one_holds_all(search)))
		poll_for_transaction(&search->poll, holder, Min(now + POLL_US, deadline));
	else if (has_other_hope(search, holder))
		wait_a_while_for_transaction(&search->poll, holder, deadline);
	else
		wait_for_transaction(holder, deadline);
	if (!search->gate.closed)
		search->open_wait_us += GetCurrentTimestamp() - now;
}

/* One step of waiting, when the free buckets will not do.  Returns false to give up. */
bool
queue_await_holders(Search *search)
{
	TransactionId holder;

	gate_step_back(&search->gate);
	if (search->counter->is_quota && is_late(search) && search->missing <= 0 &&
		!search->goal.whole && spare_add(search->counter))
		return true;
	if (deadline_has_passed(search->goal.deadline))
		return false;
	if (!TransactionIdIsValid(search->old_before))
		age_holders(search);
	if (search->goal.only_await && !needs_old_holder(search))
		return false;

	search->counter->was_awaited = true;
	if (set_gate(search))
		return true;
	holder = (buckets_held_by_earlier_call() || is_late(search)) && !search->goal.jumps_queue
				 ? choose_safe_holder(search)
				 : choose_holder(search);
	if (!TransactionIdIsValid(holder))
		return give_way(search);
	await_holder(search, holder);
	return true;
}
