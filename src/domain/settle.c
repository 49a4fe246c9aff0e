/*
 * settle.c
 *	  Filling backorders and writing alerts, for the pools that calls have marked.
 *
 * A call that may have brought units for a backorder, or crossed a threshold, inserts a mark,
 * which commits with it.  So nothing is missed after a crash, and a pool that has not changed
 * costs nothing.  A mark is deleted in the transaction that deals with it, under the lock on the
 * pool's policy, so nothing is done twice.
 *
 * Backordering leaves no mark.  Instead, a mark stays until the allowance has been held whole:
 * whoever backorders after that sees the units that it was left for.
 *
 * The newest marks come first, so that a large count does not hold up what follows it.  A pool
 * that is busy is tried again after all the others, and only then waited for, by polling.
 */
#include "postgres.h"

#include "domain/levels/policy.h"
#include "domain/levels/supply.h"
#include "domain/orders/fill.h"
#include "domain/settle.h"
#include "tables/call.h"
#include "tables/row.h"
#include "tables/wait.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define MARKS_AT_ONCE 5000

/* A pool with a mark as young as this goes ahead of those that have been failing or stuck. */
#define FRESH_US (3 * USECS_PER_SEC)

typedef enum Progress
{
	PROGRESS_SETTLED,
	PROGRESS_MORE, /* it has filled a batch of orders */
	PROGRESS_BUSY,
	PROGRESS_STUCK /* waiting would not help */
} Progress;

typedef struct Job
{
	int64 pool_id;
	int nmarks;
	int64 *marks; /* their ids, the oldest first */
	Filling filling;

	/* Of the last try */
	TimestampTz deadline;
	Progress progress;
	int64 done;
} Job;

static int
compare_marks(const void *a, const void *b)
{
	const UnsettledRow *first = a;
	const UnsettledRow *second = b;

	if (first->pool_id != second->pool_id)
		return first->pool_id < second->pool_id ? -1 : 1;
	return first->id < second->id ? -1 : 1;
}

/* At a random place, so that no pool is always behind the same others */
static List *
add_job(List *jobs, Job *job)
{
	ListCell *other;

	jobs = lappend(jobs, job);
	other = list_nth_cell(jobs, (int) (random() % jobs->length));
	llast(jobs) = lfirst(other);
	lfirst(other) = job;
	return jobs;
}

static void
read_marks(void *arg)
{
	Sweep *sweep = arg;
	UnsettledRow mark = {.id = sweep->before_id - 1};
	UnsettledRow *marks;
	RowScan *scan;
	int64 *ids;
	TimestampTz fresh_from = GetCurrentTimestamp() - FRESH_US;
	List *fresh = NIL;
	Job *job = NULL;
	int count = 0;

	sweep->read_all = true;
	if (table_is_unused(TABLE_UNSETTLED))
		return;
	marks = palloc(MARKS_AT_ONCE * sizeof(UnsettledRow));
	scan = row_scan(UNSETTLED_BY_ID, &mark.row,
					(Range){.bound = sweep->before_id != 0 ? BOUND_AT_MOST : BOUND_NONE,
							.backward = true,
							.sight = SIGHT_TRANSACTION});
	while (count < MARKS_AT_ONCE && row_next(scan, &marks[count].row))
		sweep->before_id = marks[count++].id;
	row_scan_end(scan);
	sweep->read_all = count < MARKS_AT_ONCE;

	qsort(marks, count, sizeof(UnsettledRow), compare_marks);
	ids = palloc(count * sizeof(int64));
	for (int i = 0; i < count; i++)
	{
		if (job == NULL || job->pool_id != marks[i].pool_id)
		{
			job = palloc(sizeof(Job));
			*job = (Job){.pool_id = marks[i].pool_id, .marks = &ids[i], .deadline = NO_WAIT};
		}
		job->marks[job->nmarks++] = marks[i].id;
		if (i + 1 < count && marks[i + 1].pool_id == job->pool_id)
			continue;
		if (marks[i].at >= fresh_from)
			fresh = add_job(fresh, job);
		else
			sweep->jobs = add_job(sweep->jobs, job);
	}
	sweep->jobs = list_concat(sweep->jobs, fresh);
	pfree(marks);
}

static int64
units_to_fill(Pool *pool)
{
	int64 units;

	call_refresh();
	pool_renew(pool);
	units = pool_level(pool).figures.available;
	return pool_location(pool)->sellable ? units - pool_unclaimed(pool, units) : 0;
}

static Progress
fill(Job *job, Pool *pool)
{
	int64 units = units_to_fill(pool);
	Progress progress = PROGRESS_SETTLED;

	if (units == 0)
		return progress;
	if (!counter_hold_until(pool->counter, (Demand){.want = units}, job->deadline))
	{
		counter_hold_free_units(pool->counter, units);
		progress = PROGRESS_BUSY;
	}
	if (!counter_is_held(pool->counter) ||
		!counter_hold_until(pool_allowance(pool), (Demand){0}, job->deadline))
		return PROGRESS_BUSY;
	counter_note_settled(pool->counter);
	call_refresh();
	if (fill_next(pool, &job->filling))
		return PROGRESS_MORE;
	return job->filling.kept > 0 && progress == PROGRESS_SETTLED ? PROGRESS_STUCK : progress;
}

static Progress
settle_backorders(Job *job, Pool *pool)
{
	Progress progress = fill(job, pool);

	if (progress != PROGRESS_SETTLED)
		return progress;
	if (!counter_hold_until(pool_allowance(pool), (Demand){.whole = true}, job->deadline))
		return PROGRESS_BUSY;
	if (units_to_fill(pool) > 0)
		return PROGRESS_BUSY;
	if (counter_owes_beside_units(pool->counter))
	{
		if (!counter_hold_until(pool->counter, (Demand){0}, job->deadline))
			return PROGRESS_BUSY;
		counter_cover_debt(pool->counter, pool_backordered(pool));
		call_refresh();
	}
	allowance_resize(pool);
	return PROGRESS_SETTLED;
}

/* The oldest stays while there is something left to do. */
static void
delete_marks(const Job *job)
{
	for (int i = job->progress == PROGRESS_SETTLED ? 0 : 1; i < job->nmarks; i++)
	{
		UnsettledRow mark = {.id = job->marks[i]};

		if (row_lock_until(UNSETTLED_BY_ID, &mark.row, NO_WAIT))
			row_delete(&mark.row);
	}
}

static void
settle_pool(void *arg)
{
	Job *job = arg;
	PolicyRow policy = {.pool_id = job->pool_id};
	int64 filled_before = job->filling.filled;

	job->progress = PROGRESS_SETTLED;
	if (row_lock_until(POLICY_BY_POOL, &policy.row, job->deadline))
	{
		Pool *pool = pool_by_id(job->pool_id);

		location_read_afresh(policy.shop, location_of(pool->id));
		if (pool_allowance(pool) != NULL)
			job->progress = settle_backorders(job, pool);
		job->done = job->filling.filled - filled_before + (policy_report(&policy, pool) ? 1 : 0);
	}
	else if (row_find(POLICY_BY_POOL, &policy.row))
	{
		job->progress = PROGRESS_BUSY;
		return;
	}
	delete_marks(job);
	job->nmarks = 1;
}

static void
run_job(Sweep *sweep, Job *job)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "stock settling", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	const char *error;

	job->done = 0;
	error = call_try_write(settle_pool, job);
	MemoryContextSwitchTo(caller);
	if (error != NULL)
	{
		if (sweep->failures++ == 0)
			sweep->failure = pstrdup(error);
		job->progress = PROGRESS_STUCK;
	}
	else
		sweep->done += job->done;
	MemoryContextDelete(memory);
}

/* For use in a transaction.  It may read further marks. */
bool
sweep_is_over(Sweep *sweep)
{
	if (sweep->jobs == NIL && !sweep->read_all)
		call_write("stock.settle()", read_marks, sweep);
	return sweep->jobs == NIL && (sweep->busy == NIL || sweep->patience_us <= 0);
}

/* Nothing else is held during the wait, if each step has a transaction of its own. */
static void
wait_for_busy_pool(Sweep *sweep)
{
	Job *job = llast(sweep->busy);
	TimestampTz start = GetCurrentTimestamp();

	job->deadline = start + Min(sweep->wait_us, sweep->patience_us);
	run_job(sweep, job);
	if (job->progress != PROGRESS_MORE)
	{
		sweep->busy = list_delete_last(sweep->busy);
		sweep->patience_us -= GetCurrentTimestamp() - start;
	}
}

/* As much as one short transaction should do.  A long queue takes turns with the other pools. */
void
sweep_step(Sweep *sweep)
{
	int64 done_before = sweep->done;

	if (sweep->jobs == NIL)
		wait_for_busy_pool(sweep);
	for (int i = 0;
		 i < sweep->most && sweep->jobs != NIL && sweep->done < done_before + sweep->most; i++)
	{
		Job *job = llast(sweep->jobs);

		sweep->jobs = list_delete_last(sweep->jobs);
		run_job(sweep, job);
		if (job->progress == PROGRESS_MORE)
			sweep->jobs = lcons(job, sweep->jobs);
		else if (job->progress == PROGRESS_BUSY)
		{
			job->filling = (Filling){0};
			sweep->busy = add_job(sweep->busy, job);
		}
	}
}

/* After a step has been rolled back, drops the jobs that are partway through their queues. */
void
sweep_forget_progress(Sweep *sweep)
{
	ListCell *cell;

	foreach (cell, sweep->jobs)
	{
		if (((const Job *) lfirst(cell))->progress == PROGRESS_MORE)
			sweep->jobs = foreach_delete_current(sweep->jobs, cell);
	}
	sweep->busy = NIL;
}

void
sweep_warn(const Sweep *sweep)
{
	if (sweep->failures > 0)
		ereport(WARNING, (errmsg("could not fill backorders or write alerts: %s", sweep->failure),
						  errdetail("Levels that could not be settled: " INT64_FORMAT ".",
									sweep->failures)));
}

/* Returns how many fills and alerts there were. */
int64
settle_all(void)
{
	Sweep sweep = {.wait_us = USECS_PER_SEC, .patience_us = USECS_PER_SEC, .most = MARKS_AT_ONCE};

	while (!sweep_is_over(&sweep))
		sweep_step(&sweep);
	sweep_warn(&sweep);
	return sweep.done;
}
