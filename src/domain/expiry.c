/*
 * expiry.c
 *		A sweep over the overdue orders of all shops, oldest first.
 *
 * It waits for no order and no item, and goes on past an order whose cancellation
 * raises an error.  A step cancels its orders together, in one subtransaction, so
 * that each item is written once; only if that fails does each get its own.
 */
#include "postgres.h"

#include "domain/expiry.h"
#include "domain/order.h"
#include "storage/call.h"
#include "storage/row.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define ORDERS_PER_STEP 500

typedef enum Fate
{
	FATE_SKIPPED,
	FATE_EXPIRED,
	FATE_FAILED
} Fate;

typedef struct Overdue
{
	OrderRow order;
	TimestampTz deadline;
	Fate fate;
} Overdue;

typedef struct Batch
{
	Sweep *sweep;
	Overdue *orders;
	int count;
	int most;
} Batch;

Sweep
sweep_begin(void)
{
	return (Sweep){.until = GetCurrentTimestamp(), .reached = NO_TIME};
}

static void
find_overdue(void *arg)
{
	Batch *batch = arg;
	const Sweep *sweep = batch->sweep;
	OrderRow order = {.expires_at = sweep->reached};
	RowScan *scan = row_scan(ORDER_BY_DEADLINE, &order.row,
							 (Range){.bound = BOUND_AT_LEAST, .sight = SIGHT_TRANSACTION});
	int64 to_pass = sweep->left_there;

	while (batch->count < batch->most && row_next(scan, &order.row) &&
		   order.expires_at <= sweep->until)
	{
		if (order.expires_at != sweep->reached || to_pass-- <= 0)
			batch->orders[batch->count++] = (Overdue){order, order.expires_at, FATE_SKIPPED};
	}
	row_scan_end(scan);
}

static void
expire_together(void *arg)
{
	const Batch *batch = arg;

	for (Overdue *overdue = batch->orders; overdue < batch->orders + batch->count; overdue++)
	{
		OrderRow *order = &overdue->order;

		if (!row_is_busy(&order->row) && row_try_lock(&order->row) && order_is_overdue(order) &&
			order_try_expire(order))
			overdue->fate = FATE_EXPIRED;
	}
}

/* The record has to be read again: the failed attempt may have changed it. */
static void
expire_alone(void *arg)
{
	Overdue *overdue = arg;

	if (row_find(ORDER_BY_KEY, &overdue->order.row))
		expire_together(&(Batch){.orders = overdue, .count = 1});
}

static void
expire_one_by_one(const Batch *batch)
{
	Failures *failures = &batch->sweep->failures;

	for (Overdue *overdue = batch->orders; overdue < batch->orders + batch->count; overdue++)
	{
		const char *error;

		overdue->fate = FATE_SKIPPED;
		error = call_try_write(expire_alone, overdue);
		if (error == NULL)
			continue;
		overdue->fate = FATE_FAILED;
		if (failures->count++ == 0)
		{
			report_set_text(failures->shop, overdue->order.shop);
			report_set_text(failures->order_key, overdue->order.order_key);
			report_set_text(failures->message, error);
		}
	}
}

static void
advance(Sweep *sweep, const Batch *batch)
{
	uint64 expired = 0;

	for (const Overdue *overdue = batch->orders; overdue < batch->orders + batch->count; overdue++)
	{
		if (overdue->deadline != sweep->reached)
			sweep->left_there = 0;
		sweep->reached = overdue->deadline;
		sweep->left_there += overdue->fate != FATE_EXPIRED ? 1 : 0;
		sweep->skipped += overdue->fate == FATE_SKIPPED ? 1 : 0;
		expired += overdue->fate == FATE_EXPIRED ? 1 : 0;
	}
	sweep->expired += (int64) expired;
	stats_count(FUNCTION_expiry, OUTCOME_EXPIRED, (StatsCounts){.calls = expired});
}

/* Cancels up to so many orders.  Returns whether there may be more. */
bool
sweep_step(Sweep *sweep, int64 most)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "stock sweep", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Batch batch = {.sweep = sweep, .most = (int) Min(most, ORDERS_PER_STEP)};

	batch.orders = palloc(batch.most * sizeof(Overdue));
	call_write("expiry", find_overdue, &batch);
	if (batch.count > 0 && call_try_write(expire_together, &batch) != NULL)
		expire_one_by_one(&batch);
	advance(sweep, &batch);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return batch.count == batch.most;
}

void
sweep_warn(const Sweep *sweep)
{
	const Failures *failures = &sweep->failures;

	if (failures->count > 0)
		ereport(WARNING, (errmsg("could not expire order \"%s\" of shop \"%s\": %s",
								 failures->order_key, failures->shop, failures->message),
						  errdetail("Orders that could not be expired: " INT64_FORMAT ".",
									failures->count)));
}

static void
find_next_deadline(void *arg)
{
	OrderRow order = {0};

	if (row_first(ORDER_BY_DEADLINE, &order.row, (Range){.sight = SIGHT_UNCOMMITTED}))
		*(TimestampTz *) arg = order.expires_at;
}

/* The earliest deadline, even of an order that is not committed yet; DT_NOEND if there is none. */
TimestampTz
expiry_next_deadline(void)
{
	TimestampTz deadline = DT_NOEND;

	call_read(find_next_deadline, &deadline);
	return deadline;
}
