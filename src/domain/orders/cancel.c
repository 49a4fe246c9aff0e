/*
 * cancel.c
 *		Cancelling an unpaid order, on request or because its time is up.
 */
#include "postgres.h"

#include "domain/names.h"
#include "domain/orders/order.h"
#include "domain/orders/payment_ref.h"
#include "shared/database.h"
#include "tables/row.h"
#include "utils/timestamp.h"

#define REASON_EXPIRED "expired"
#define REASON_PAYMENT_TIMEOUT "payment_timeout"

static void
cancel_held(OrderRow *order, const int64 *units, const char *reason)
{
	order_give_back(order, units, (Cause){.kind = "release", .reason = reason});
	if (order->status == ORDER_PAYING)
		payment_ref_set_state(order, order->payment_ref, PAYMENT_ABANDONED);
	order_enter(order, ORDER_CANCELLED);
	order->cancel_reason = reason;
	order_save(order);
	order_announce(order, (News){.kind = EVENT_CANCELLED});
}

/* For a pending or paying order */
void
order_cancel_now(OrderRow *order, const char *reason)
{
	int64 *units = order_units_left(order);
	Needs needs = order_needs_to_give_back(order, units);

	needs_hold(&needs);
	cancel_held(order, units, reason);
}

bool
order_is_overdue(const OrderRow *order)
{
	return order->status != ORDER_CANCELLED && order->expires_at != NO_TIME &&
		   order->expires_at <= GetCurrentTimestamp();
}

static const char *
expiry_reason(const OrderRow *order)
{
	return order->status == ORDER_PAYING ? REASON_PAYMENT_TIMEOUT : REASON_EXPIRED;
}

/* Whether it has been cancelled because its time was up.  A caller may give the same reasons. */
bool
order_has_run_out(const OrderRow *order)
{
	return order->status == ORDER_CANCELLED && order->expires_at != NO_TIME &&
		   order->expires_at <= order->cancelled_at &&
		   (same_text(order->cancel_reason, REASON_EXPIRED) ||
			same_text(order->cancel_reason, REASON_PAYMENT_TIMEOUT));
}

/* Cancels on the spot an order that the worker has not got to. */
bool
order_expire_if_overdue(OrderRow *order)
{
	if (!order_is_overdue(order))
		return false;
	order_cancel_now(order, expiry_reason(order));
	stats_count(database_stats(), FUNCTION_expiry, OUTCOME_EXPIRED, (StatsCounts){.calls = 1});
	return true;
}

/* What keeps an order from being cancelled without a wait.  Writes nothing. */
Obstacle
order_obstacle(const OrderRow *order)
{
	Needs needs;

	if (row_is_busy(&order->row))
		return (Obstacle){OBSTACLE_ROW, order->row.locker};
	needs = order_needs_to_give_back(order, order_units_left(order));
	return needs_obstacle(&needs);
}

/* Holds what cancelling the order needs, apart from its row.  Returns false if it gave up. */
bool
order_queue_to_expire(const OrderRow *order, TimestampTz deadline)
{
	Needs needs = order_needs_to_give_back(order, order_units_left(order));

	return needs_hold_until(&needs, deadline);
}

/*
 * Cancels an overdue order, unless that would mean waiting.  It looks before it locks, and
 * locks the order last, so that it writes nothing for each order of an item that is held.
 */
bool
order_try_expire(OrderRow *order)
{
	int64 *units = order_units_left(order);
	Needs needs = order_needs_to_give_back(order, units);

	if (row_is_busy(&order->row) || needs_obstacle(&needs).kind != OBSTACLE_NONE ||
		!needs_try_hold(&needs) || !row_try_lock(&order->row))
		return false;
	cancel_held(order, units, expiry_reason(order));
	return true;
}

static bool
has_shipped(const OrderRow *order)
{
	for (int i = 0; i < order->lines.count; i++)
	{
		if (order->lines.at[i].shipped > 0)
			return true;
	}
	return false;
}

/* What has shipped of a deferred order is still to be paid for. */
static Verdict
cancel_the_rest(OrderRow *order, const char *reason)
{
	Verdict verdict = order_cancel_lines(order, &(OrderRequest){.reason = reason});

	return is_ok(verdict) ? verdict : REPLAYED;
}

Verdict
order_cancel(OrderRow *order, const OrderRequest *request)
{
	Verdict verdict = order_check_step(order, STEP_CANCEL);
	bool forced = verdict.outcome == OUTCOME_PAYMENT_IN_PROGRESS && request->force;

	if (verdict.outcome == OUTCOME_ALREADY_CANCELLED)
		return REPLAYED;
	if (!is_ok(verdict) && !forced)
		return verdict;
	if (has_shipped(order))
		return cancel_the_rest(order, request->reason);
	order_cancel_now(order, request->reason);
	return ACCEPTED;
}
