/*
 * tidy.c
 *		The worker's housekeeping: merging idle counters, summarizing new pages, and
 *		deleting old leases.
 *
 * It goes on while expiry is paused, but not in a database that a restore or a
 * subscription is writing to.  An error here does not fail the visit: audit() is
 * what reports a damaged counter.
 */
#include "postgres.h"

#include "buckets/counter.h"
#include "domain/lease.h"
#include "pgstat.h"
#include "tables/summary.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "worker/worker.h"

#define COUNTERS_PER_TRANSACTION 100
#define LEASES_EVERY_US (10 * USECS_PER_SEC)

/* A failure that is not damage costs a transaction id, so merging then pauses. */
#define FAILURE_PAUSE_US USECS_PER_SEC

/* For this long after such a failure, each counter has a transaction of its own. */
#define CAUTION_US (10 * USECS_PER_SEC)

typedef struct Merging
{
	Visit *visit;
	List *ids;

	/* Positions in that list */
	int done;
	int at;
	int end;
} Merging;

static void
list_idle(void *arg)
{
	((Merging *) arg)->ids = counters_idle();
}

static void
find_idle(void *arg)
{
	Merging *merging = arg;

	call_write("tidying", list_idle, merging);
	if (merging->ids != NIL && !visit_may_tidy(merging->visit))
		merging->ids = NIL;
}

static void
merge_one(void *arg)
{
	counter_merge_if_idle(*(int64 *) arg);
}

/* Each counter has a call of its own, so that an error is known to be that counter's. */
static void
merge_some(void *arg)
{
	Merging *merging = arg;

	for (merging->at = merging->done; merging->at < merging->end; merging->at++)
		call_write("tidying", merge_one, list_nth(merging->ids, merging->at));
}

/* Goes past the next few counters, or up to and past a damaged one.  Returns whether it did. */
static bool
merge_next(Merging *merging, int most)
{
	const ErrorData *error;
	int damaged = 0;

	merging->end = Min(merging->done + most, list_length(merging->ids));
	merging->at = merging->done;
	error = worker_transact(merge_some, merging);
	if (error != NULL && error->sqlerrcode == ERRCODE_DATA_CORRUPTED && merging->at < merging->end)
	{
		damaged = 1;
		merging->end = merging->at;
		error = worker_transact(merge_some, merging);
	}
	merging->done = merging->end + damaged;
	return error == NULL;
}

/* A counter whose merge keeps failing then cannot starve those behind it. */
static List *
rotate_at_random(List *ids)
{
	int start = (int) (random() % list_length(ids));
	List *tail = list_copy_tail(ids, start);

	return list_concat(tail, list_truncate(ids, start));
}

static void
merge_counters(Visit *visit, TimestampTz until)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "stock merging", ALLOCSET_DEFAULT_SIZES);
	int64 since_failure_us = GetCurrentTimestamp() - visit->report.merge_failed_at;
	Merging merging = {.visit = visit};
	MemoryContext caller;
	bool ok = true;

	if (since_failure_us < FAILURE_PAUSE_US || worker_transact(find_idle, &merging) != NULL ||
		merging.ids == NIL)
		return;

	merging.ids = rotate_at_random(merging.ids);
	caller = MemoryContextSwitchTo(memory);
	while (ok && merging.done < list_length(merging.ids) && GetCurrentTimestamp() < until)
	{
		ok = merge_next(&merging, since_failure_us < CAUTION_US ? 1 : COUNTERS_PER_TRANSACTION);
		MemoryContextReset(memory);
	}
	MemoryContextSwitchTo(caller);
	if (!ok)
		visit->report.merge_failed_at = GetCurrentTimestamp();
}

static void
summarize(void *until)
{
	tables_summarize(*(TimestampTz *) until);
}

static void
summarize_in_call(void *until)
{
	call_write("summarizing", summarize, until);
}

static void
forget_leases(void *arg)
{
	Visit *visit = arg;

	if (visit_may_tidy(visit) && !leases_forget_old())
		visit->report.tidied_at = 0;
}

void
visit_tidy(Visit *visit, TimestampTz until)
{
	pgstat_report_activity(STATE_RUNNING, "tidying up");
	merge_counters(visit, until);
	(void) worker_transact(summarize_in_call, &until);
	if (visit->report.tidied_at < visit->report.at - LEASES_EVERY_US)
	{
		visit->report.tidied_at = visit->report.at;
		if (worker_transact(forget_leases, visit) != NULL)
			visit->report.tidied_at = visit->report.at;
	}
}
