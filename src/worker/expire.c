/*
 * expire.c
 *		The worker's steps through its backlog of overdue orders.
 *
 * A step gathers a batch from one stretch, files the orders that it passes over,
 * and cancels the batch in one transaction.  shared/backlog.c says which is next.
 *
 * An item that clients hand from one to the next is never free, so the worker has
 * to queue for it.  It does so first in its transaction, and for a bounded time.  A
 * transaction that has outlasted such a wait is never waited for again.
 *
 * A batch that fails is tried again in parts: one order, and twice as many after
 * each success.
 */
#include "postgres.h"

#include "access/transam.h"
#include "domain/orders/expiry.h"
#include "domain/orders/order.h"
#include "pgstat.h"
#include "tables/call.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "worker/worker.h"

/* A turn is hard to come by, so more is done with it. */
#define ORDERS_PER_TURN (10 * ORDERS_PER_BATCH)

/* How long it queues for a turn.  No other order expires meanwhile. */
#define LONGEST_WAIT_MS 1000

/* How long one transaction goes on cancelling, and so keeps buyers from its buckets */
#define LONGEST_BATCH_US (200 * INT64CONST(1000))

/* A visit costs a new process, so the next one waits this long unless there is work left. */
#define PAUSE_US (200 * INT64CONST(1000))

/* After a failure, a stretch rests this many times as long as the attempt took. */
#define FAILURE_REST_FACTOR 10

typedef struct Attempt
{
	Visit *visit;
	Stretch *stretch;
	bool avoids_suspects;
	Batch batch;
} Attempt;

static bool
takes_turns(const Stretch *stretch)
{
	return stretch->kind == STRETCH_CONTENDED || stretch_has_failed(stretch);
}

/* The failing stretch of one of the order's items, or NULL */
static const Stretch *
find_suspect(Backlog *backlog, const OrderRow *order)
{
	for (int i = 0; i < order->lines.count; i++)
	{
		const Stretch *suspect =
			backlog_find(backlog, STRETCH_FAILING, item_id_of(order->lines.at[i].pool_id));

		if (suspect != NULL)
			return suspect;
	}
	return NULL;
}

/* Returns whether the order is a matter for another stretch, because of failures. */
static bool
leave_to_another(const Attempt *attempt, const OrderRow *order, Overdue *overdue)
{
	Backlog *backlog = &attempt->visit->backlog;
	const Stretch *suspect = find_suspect(backlog, order);
	StretchKind kind = attempt->stretch->kind;

	if (suspect != NULL)
		overdue->item_id = suspect->key;
	if (kind == STRETCH_FAILING)
		return suspect != attempt->stretch;
	if (kind == STRETCH_ROUND &&
		(stretch_covers(suspect, overdue->deadline) ||
		 stretch_covers(backlog_find(backlog, STRETCH_MIXED, 0), overdue->deadline)))
		return true;
	if (suspect == NULL || (kind != STRETCH_MIXED && !attempt->avoids_suspects))
		return false;
	(void) backlog_file(backlog, STRETCH_FAILING, suspect->key, overdue->deadline);
	return true;
}

static bool
choose(const OrderRow *order, Overdue *overdue, void *arg)
{
	const Attempt *attempt = arg;
	Backlog *backlog = &attempt->visit->backlog;
	Obstacle obstacle;

	if (leave_to_another(attempt, order, overdue))
		return false;
	obstacle = order_obstacle(order);
	if (obstacle.kind == OBSTACLE_NONE)
		return true;

	if (obstacle.kind == OBSTACLE_ROW ||
		(obstacle.kind == OBSTACLE_BUCKETS &&
		 TransactionIdPrecedes(obstacle.holder, backlog->outlasted)))
		(void) backlog_file(backlog, STRETCH_HELD, obstacle.holder, overdue->deadline);
	else if (takes_turns(attempt->stretch))
		overdue->contended = true;
	else
		(void) backlog_file(backlog, STRETCH_CONTENDED, 0, overdue->deadline);
	return overdue->contended;
}

static void
gather(void *arg)
{
	Attempt *attempt = arg;

	call_write("expiry", batch_gather, &attempt->batch);
}

/* Any one will do, and no order that keeps losing its turn can then starve the others. */
static const Overdue *
pick_contended(const Batch *batch)
{
	const Overdue *picked = NULL;
	int seen = 0;

	for (int i = 0; i < batch->count; i++)
	{
		if (batch->orders[i].contended && random() % ++seen == 0)
			picked = &batch->orders[i];
	}
	return picked;
}

static void
take_turn(void *arg)
{
	Attempt *attempt = arg;
	const Overdue *overdue = pick_contended(&attempt->batch);
	TransactionId next_xid = ReadNextTransactionId();
	OrderRow order;
	TimestampTz deadline;

	if (overdue == NULL || !overdue_find(overdue, &order))
		return;
	order_read_lines(&order);

	/* The wait must end by its deadline, not by an error. */
	(void) set_config_option("lock_timeout", psprintf("%d", 2 * LONGEST_WAIT_MS), PGC_SUSET,
							 PGC_S_OVERRIDE, GUC_ACTION_LOCAL, true, 0, false);
	deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LONGEST_WAIT_MS);
	if (!order_queue_to_expire(&order, deadline) && GetCurrentTimestamp() >= deadline)
		attempt->visit->backlog.outlasted = next_xid;
}

static void
cancel(void *arg)
{
	Attempt *attempt = arg;

	call_write("expiry", take_turn, attempt);
	call_write("expiry", batch_expire, &attempt->batch);
}

static void
check_for_restore(void *arg)
{
	Visit *visit = arg;

	if (visit_hindrance(visit)->restoring)
		report_set_text(
			visit->report.problem,
			"the worker is waiting for a restore to finish, or for stock.id_seq to be set above the ids in use");
}

/* Returns false if the visit has met a problem that concerns all orders. */
static bool
prepare(Attempt *attempt)
{
	Visit *visit = attempt->visit;
	const Stretch *stretch = attempt->stretch;
	const ErrorData *error;

	attempt->avoids_suspects = backlog_avoids_suspects(&visit->backlog);
	attempt->batch = (Batch){
		.next = stretch->next,
		.last = stretch_has_failed(stretch) ? stretch->from : stretch->to,
		.backward = stretch_has_failed(stretch),
		.most = stretch_has_failed(stretch)			 ? stretch->batch_size
				: stretch->kind == STRETCH_CONTENDED ? ORDERS_PER_TURN
													 : ORDERS_PER_BATCH,
		.choose = choose,
		.arg = attempt,
		.longest_us = LONGEST_BATCH_US,
	};
	error = worker_transact(gather, attempt);
	if (error != NULL && !batch_survive_error(&attempt->batch))
		visit_note_error(visit, error);
	else if (attempt->batch.count > 0 && !visit->hindrance.known)
		visit_note_error(visit, worker_transact(check_for_restore, visit));
	return visit->report.problem[0] == '\0';
}

static void
move_on(const Attempt *attempt)
{
	attempt->stretch->next = attempt->batch.next;
	if (attempt->batch.at_end)
		stretch_end_pass(attempt->stretch);
}

/* Orders that were taken from under it, or that it had no time for, get another turn. */
static void
after_success(Attempt *attempt, int64 took_us)
{
	const Batch *batch = &attempt->batch;
	Stretch *stretch = attempt->stretch;
	int64 expired = batch_finish(&attempt->batch);
	bool turn_was_in_vain = stretch->kind == STRETCH_CONTENDED && expired == 0;
	Stretch *contended = NULL;

	if (expired > 0)
		stretch->batch_size = Min(2 * stretch->batch_size, ORDERS_PER_BATCH);
	else
		stretch->wasted_us += took_us;
	move_on(attempt);

	for (int i = 0; i < batch->count; i++)
	{
		if (batch->orders[i].fate == FATE_LEFT)
			contended = backlog_file(&attempt->visit->backlog, STRETCH_CONTENDED, 0,
									 batch->orders[i].deadline);
	}
	if (contended != NULL && turn_was_in_vain)
		contended->rests_until = GetCurrentTimestamp() + PAUSE_US;
}

/* Counts an order that has failed by itself, in its item's stretch if there is room for one. */
static void
blame(Attempt *attempt, const Overdue *overdue, TimestampTz rests_until)
{
	Backlog *backlog = &attempt->visit->backlog;
	Stretch *stretch = attempt->stretch;
	Stretch *home = stretch->kind == STRETCH_FAILING ? stretch : NULL;
	Stretch *own = backlog_find(backlog, STRETCH_FAILING, overdue->item_id);

	/* Filing it again would send its stretch back to it, and the orders beyond might never be
	 * reached. */
	if (home == NULL && stretch_covers(own, overdue->deadline))
		home = own;
	if (home == NULL && overdue->item_id != 0)
		home = backlog_file(backlog, STRETCH_FAILING, overdue->item_id, overdue->deadline);
	if (home == NULL)
		home = stretch->kind == STRETCH_MIXED
				   ? stretch
				   : backlog_file(backlog, STRETCH_MIXED, 0, overdue->deadline);

	if (home == stretch)
		home->failures++;
	else
		home->failures_before = Max(home->failures_before, 1);
	move_on(attempt);
	home->rests_until = Max(home->rests_until, rests_until);
}

static void
after_failure(Attempt *attempt, const ErrorData *error, int64 took_us)
{
	Backlog *backlog = &attempt->visit->backlog;
	const Batch *batch = &attempt->batch;

	backlog_charge_failure(backlog);
	attempt->stretch->batch_size = 1;
	if (batch->count == 1)
	{
		failures_set_example(&attempt->visit->report.failures, batch->orders, error->message);
		blame(attempt, batch->orders, GetCurrentTimestamp() + FAILURE_REST_FACTOR * took_us);
	}
	else if (!stretch_has_failed(attempt->stretch))
	{
		(void) backlog_file(backlog, STRETCH_MIXED, 0, batch->orders[0].deadline);
		(void) backlog_file(backlog, STRETCH_MIXED, 0, batch->orders[batch->count - 1].deadline);
		move_on(attempt);
	}
}

static void
step(Visit *visit, Stretch *stretch)
{
	Attempt attempt = {.visit = visit, .stretch = stretch};
	TimestampTz start = GetCurrentTimestamp();
	const ErrorData *error = NULL;

	if (!prepare(&attempt))
		return;
	if (attempt.batch.count > 0)
		error = worker_transact(cancel, &attempt);
	if (error != NULL)
		after_failure(&attempt, error, GetCurrentTimestamp() - start);
	else
		after_success(&attempt, GetCurrentTimestamp() - start);
}

static void
look_ahead(void *arg)
{
	TimestampTz *deadline = arg;

	*deadline = expiry_next_deadline(*deadline);
}

static TimestampTz
next_visit(Visit *visit)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz due = backlog_due(&visit->backlog);
	TimestampTz deadline = backlog_find(&visit->backlog, STRETCH_FRESH, 0)->next.deadline;

	/* If the next order cannot be read, the step that gets to it will say so. */
	(void) worker_transact(look_ahead, &deadline);
	return due <= now ? now : Max(Min(due, deadline), now + PAUSE_US);
}

/* Takes steps until none is ready or the time is up.  Returns when to come again. */
TimestampTz
visit_expire(Visit *visit, TimestampTz until)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "stock expiry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	pgstat_report_activity(STATE_RUNNING, "expiring orders");
	do
	{
		Stretch *stretch;

		backlog_catch_up(&visit->backlog, database_take_noted(visit->database));
		stretch = backlog_next(&visit->backlog);
		if (stretch == NULL)
			break;
		step(visit, stretch);
		MemoryContextReset(memory);
	} while (visit->report.problem[0] == '\0' && GetCurrentTimestamp() < until);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);

	return visit->report.problem[0] == '\0' ? next_visit(visit) : DT_NOEND;
}
