/*
 * expiry.c
 *		Finding and cancelling the overdue orders of all shops, a batch at a time.
 *
 * Gathering a batch only reads, so an order that is passed over costs no lock, no
 * transaction id and no WAL.  The batch is then cancelled in one call, so that each
 * item is written once.  Neither waits for an order or an item.
 */
#include "postgres.h"

#include "domain/orders/expiry.h"
#include "domain/orders/order.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/*
 * How many orders one gathering reads.  To go on among orders that share a deadline,
 * it has to skip those that it has passed, so there it reads as many again.
 */
#define FEWEST_READS 5000
#define MOST_READS 100000

static void
pass(Batch *batch, TimestampTz deadline)
{
	batch->next =
		(Bookmark){deadline, deadline == batch->next.deadline ? batch->next.passed + 1 : 1};
}

/* The names are copied, because the record that they point into does not last. */
static void
add(Batch *batch, Overdue overdue)
{
	overdue.shop = pstrdup(overdue.shop);
	overdue.order_key = pstrdup(overdue.order_key);
	batch->orders[batch->count++] = overdue;
}

static Overdue
describe(const OrderRow *order)
{
	return (Overdue){.shop = order->shop,
					 .order_key = order->order_key,
					 .tid = order->row.tid,
					 .deadline = order->expires_at,
					 .item_id = item_id_of(order->first.pool_id)};
}

static bool
read_next(Batch *batch, RowScan *scan)
{
	OrderRow *order = &batch->reading;

	*order = (OrderRow){0};
	batch->at_end =
		!row_next(scan, &order->row) ||
		(batch->backward ? order->expires_at < batch->last : order->expires_at > batch->last);
	return !batch->at_end;
}

static void
consider(Batch *batch)
{
	OrderRow *order = &batch->reading;

	/* The call remembers a buyer's tally by this name. */
	if (order->sale_id != 0 && order->buyer != NULL)
		order->buyer = pstrdup(order->buyer);

	pass(batch, order->expires_at);
	batch->choosing = describe(order);
	order_read_lines(order);
	if (batch->choose(order, &batch->choosing, batch->arg))
		add(batch, batch->choosing);
	batch->choosing = (Overdue){0};
}

void
batch_gather(void *arg)
{
	Batch *batch = arg;
	Bookmark start = batch->next;
	int64 reads = Min(Max(start.passed, FEWEST_READS), MOST_READS);
	RowScan *scan = row_scan(ORDER_BY_DEADLINE, &(OrderRow){.expires_at = start.deadline}.row,
							 (Range){.bound = batch->backward ? BOUND_AT_MOST : BOUND_AT_LEAST,
									 .backward = batch->backward,
									 .sight = SIGHT_TRANSACTION,
									 .fleeting = true});

	batch->orders = palloc(batch->most * sizeof(Overdue));
	while (batch->count < batch->most && reads > 0 && read_next(batch, scan))
	{
		if (batch->reading.expires_at == start.deadline && start.passed-- > 0)
			continue;
		consider(batch);
		reads--;
	}
	row_scan_end(scan);
	batch->reading = (OrderRow){0};
}

/*
 * After gathering has raised an error, ends the batch with the order that it was at,
 * whose cancel will fail in the same way.  Returns false if it was at none.
 */
bool
batch_survive_error(Batch *batch)
{
	const OrderRow *order = &batch->reading;

	if (batch->choosing.shop != NULL)
		add(batch, batch->choosing);
	else if (order->shop != NULL && order->order_key != NULL)
	{
		/* A row that cannot be read cannot be skipped either, so its whole deadline is. */
		batch->next = (Bookmark){order->expires_at + (batch->backward ? -1 : 1), 0};
		batch->at_end = batch->backward ? batch->next.deadline < batch->last
										: batch->next.deadline > batch->last;
		add(batch, (Overdue){.shop = order->shop,
							 .order_key = order->order_key,
							 .deadline = order->expires_at});
	}
	else
		return false;
	return true;
}

/* The order as it is now, without its lines */
bool
overdue_find(const Overdue *overdue, OrderRow *order)
{
	*order = (OrderRow){.order_key = overdue->order_key, .shop = overdue->shop};
	return row_find_again(ORDER_BY_KEY, &order->row, overdue->tid);
}

static Fate
expire(const Overdue *overdue)
{
	OrderRow *order = palloc(sizeof(OrderRow));

	if (!overdue_find(overdue, order) || !order_is_overdue(order))
		return FATE_GONE;
	order_read_lines(order);
	return order_try_expire(order) ? FATE_EXPIRED : FATE_LEFT;
}

void
batch_expire(void *arg)
{
	const Batch *batch = arg;
	TimestampTz until =
		batch->longest_us > 0 ? GetCurrentTimestamp() + batch->longest_us : DT_NOEND;

	orders_postpone_entries();
	for (int i = 0; i < batch->count && (i == 0 || GetCurrentTimestamp() < until); i++)
		batch->orders[i].fate = expire(&batch->orders[i]);
	orders_catch_up_entries();
}

/* The cancels have been rolled back. */
void
batch_undo(Batch *batch)
{
	for (int i = 0; i < batch->count; i++)
		batch->orders[i].fate = FATE_LEFT;
}

/* Takes the orders that are gone out of the bookmark's count.  Returns how many have expired. */
int64
batch_finish(Batch *batch)
{
	uint64 expired = 0;

	for (const Overdue *overdue = batch->orders; overdue < batch->orders + batch->count; overdue++)
	{
		if (overdue->fate != FATE_LEFT && overdue->deadline == batch->next.deadline)
			batch->next.passed--;
		expired += overdue->fate == FATE_EXPIRED ? 1 : 0;
	}
	stats_count(database_stats(), FUNCTION_expiry, OUTCOME_EXPIRED,
				(StatsCounts){.calls = expired});
	return (int64) expired;
}

void
failures_set_example(Failures *failures, const Overdue *overdue, const char *message)
{
	report_set_text(failures->shop, overdue->shop);
	report_set_text(failures->order_key, overdue->order_key);
	report_set_text(failures->message, message);
}

void
failures_warn(const Failures *failures)
{
	if (failures->count > 0)
		ereport(WARNING, (errmsg("could not expire order \"%s\" of shop \"%s\": %s",
								 failures->order_key, failures->shop, failures->message),
						  errdetail("Orders that could not be expired: " INT64_FORMAT ".",
									failures->count)));
}

static bool
choose_free(const OrderRow *order, Overdue *overdue pg_attribute_unused(),
			void *arg pg_attribute_unused())
{
	return order_obstacle(order).kind == OBSTACLE_NONE;
}

static void
expire_one_by_one(const Batch *batch, Failures *failures)
{
	for (Overdue *overdue = batch->orders; overdue < batch->orders + batch->count; overdue++)
	{
		Batch alone = {.orders = overdue, .count = 1};
		const char *error = call_try_write(batch_expire, &alone);

		if (error == NULL)
			continue;
		batch_undo(&alone);
		if (failures->count++ == 0)
			failures_set_example(failures, overdue, error);
	}
}

static int64
expire_next(Batch *batch, Failures *failures)
{
	const char *error = call_try_write(batch_gather, batch);

	if (error != NULL && !batch_survive_error(batch))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("could not look for overdue orders: %s", error)));
	if (batch->count > 0 && call_try_write(batch_expire, batch) != NULL)
		expire_one_by_one(batch, failures);
	return batch_finish(batch);
}

/* Cancels up to so many orders, oldest first.  It tries every order that is free, once. */
int64
expiry_sweep(int64 most)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "stock expiry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Batch batch = {.next = {NO_TIME, 0}, .last = GetCurrentTimestamp()};
	Failures failures = {0};
	int64 expired = 0;

	while (expired < most && !batch.at_end)
	{
		batch = (Batch){.next = batch.next,
						.last = batch.last,
						.most = (int) Min(most - expired, ORDERS_PER_BATCH),
						.choose = choose_free};
		expired += expire_next(&batch, &failures);
		MemoryContextReset(memory);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	failures_warn(&failures);
	return expired;
}

static void
find_next_deadline(void *arg)
{
	OrderRow *order = arg;

	if (!row_first(ORDER_BY_DEADLINE, &order->row, (Range){.bound = BOUND_AT_LEAST}))
		order->expires_at = DT_NOEND;
}

/* The earliest deadline from this one on; DT_NOEND if there is none. */
TimestampTz
expiry_next_deadline(TimestampTz from)
{
	OrderRow order = {.expires_at = from};

	call_read(find_next_deadline, &order);
	return order.expires_at;
}
