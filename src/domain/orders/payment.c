/*
 * payment.c
 *		An order's payment: begun, failed, deferred, confirmed, refunded.
 *
 * Gateways repeat their messages and send them out of order, so what became of
 * each reference is kept, and decides what a later message about it means.
 */
#include "postgres.h"

#include "domain/names.h"
#include "domain/orders/order.h"
#include "domain/orders/payment_ref.h"
#include "shared/settings.h"
#include "tables/call.h"
#include "utils/timestamp.h"

static bool
is_spent(PaymentState state)
{
	return state == PAYMENT_FAILED || state == PAYMENT_SUPERSEDED || state == PAYMENT_OUTDATED;
}

/* A missing reference, on either side, matches. */
static bool
is_in_progress(const OrderRow *order, const char *ref, PaymentState state)
{
	return order->status == ORDER_PAYING && !is_spent(state) &&
		   (ref == NULL || order->payment_ref == NULL || strcmp(ref, order->payment_ref) == 0);
}

/* Makes ref the order's payment, in place of any other. */
static void
switch_payment(OrderRow *order, const char *ref, PaymentState state)
{
	if (!same_text(order->payment_ref, ref))
		payment_ref_set_state(order, order->payment_ref, PAYMENT_SUPERSEDED);
	payment_ref_set_state(order, ref, state);
	order->payment_ref = ref;
}

/* A deferred order is paying without any payment having begun. */
static bool
begins_for_deferred(const OrderRow *order, const char *ref)
{
	return order_is_deferred(order) && ref != NULL && order->payment_ref == NULL;
}

Verdict
order_begin_payment(OrderRow *order, const OrderRequest *request)
{
	const char *ref = request->payment_ref;
	int64 pay_within_us =
		request->duration_us > 0 ? request->duration_us : stock_settings.payment_timeout_us;
	Verdict verdict = order_check_step(order, STEP_PAY);
	PaymentState state;

	if (!is_ok(verdict))
		return verdict;
	state = payment_ref_state(order, ref);
	if (is_in_progress(order, ref, state) && !begins_for_deferred(order, ref) &&
		!(request->retry && payment_ref_is_outdated(order, ref)))
		return REPLAYED;
	if (order_expire_if_overdue(order))
		return REFUSED(EXPIRED);
	if (is_spent(state) && (!request->retry || state == PAYMENT_OUTDATED))
		return REFUSED(STALE_PAYMENT);

	switch_payment(order, ref, PAYMENT_IN_PROGRESS);
	order_enter(order, ORDER_PAYING);
	if (pay_within_us > 0 && !order_is_deferred(order))
		order->expires_at = GetCurrentTimestamp() + pay_within_us;
	order_save(order);
	order_announce(order, (News){.kind = EVENT_PAYING, .payment_ref = ref});
	return ACCEPTED;
}

static bool
repeats_failure(const OrderRow *order, const char *ref, PaymentState state)
{
	if (ref != NULL && (order->status == ORDER_PENDING || begins_for_deferred(order, ref)))
		return state == PAYMENT_FAILED;
	return order->payment_failed && (ref == NULL || state == PAYMENT_FAILED);
}

Verdict
order_fail_payment(OrderRow *order, const OrderRequest *request)
{
	const char *ref = request->payment_ref;
	PaymentState state = payment_ref_state(order, ref);
	Verdict verdict = order_check_step(order, STEP_PAY);

	if (repeats_failure(order, ref, state))
		return REPLAYED;
	if (!is_ok(verdict))
		return verdict;
	if (state == PAYMENT_OUTDATED)
		return REFUSED(STALE_PAYMENT);
	if (order->status == ORDER_PAYING && !begins_for_deferred(order, ref) &&
		!is_in_progress(order, ref, state))
	{
		if (state != PAYMENT_FAILED)
		{
			payment_ref_set_state(order, ref, PAYMENT_FAILED);
			order_save(order);
		}
		return REFUSED(STALE_PAYMENT);
	}

	ref = ref != NULL ? ref : order->payment_ref;
	payment_ref_set_state(order, ref, PAYMENT_FAILED);
	order->payment_ref = NULL;
	order_enter(order, order_is_deferred(order) ? ORDER_PAYING : ORDER_PENDING);
	order_announce(order, (News){.kind = EVENT_PAYMENT_FAILED, .payment_ref = ref});
	(void) order_expire_if_overdue(order);
	order->payment_failed = true;
	order_save(order);
	return ACCEPTED;
}

/* The money has been taken for an order that cannot use it. */
static Verdict
owe_refund(OrderRow *order, const char *ref, Outcome why, Jsonb *detail)
{
	PaymentState before = payment_ref_state(order, ref);
	PaymentState state = why == OUTCOME_LATE_PAYMENT		? PAYMENT_LATE
						 : why == OUTCOME_DUPLICATE_PAYMENT ? PAYMENT_DUPLICATE
															: PAYMENT_OUTDATED;
	EventKind kind = state == PAYMENT_LATE		  ? EVENT_LATE_PAYMENT
					 : state == PAYMENT_DUPLICATE ? EVENT_DUPLICATE_PAYMENT
												  : EVENT_OUTDATED_PAYMENT;

	/* A repeat gets the first answer, although the order may have been paid or revived since. */
	if (before == PAYMENT_OUTDATED)
		why = OUTCOME_OUTDATED_PAYMENT;
	else if (before == PAYMENT_LATE)
		why = OUTCOME_LATE_PAYMENT;
	if (payment_ref_is_to_refund(before))
		return (Verdict){why, true, detail};
	payment_ref_set_state(order, ref, state);
	if (state == PAYMENT_OUTDATED && same_text(order->payment_ref, ref))
		order->payment_ref = NULL;
	order_save(order);
	order_announce(order, (News){.kind = kind, .payment_ref = ref});
	return (Verdict){why, false, detail};
}

/* Holds what allocate() needs, and returns the units. */
static int64 *
hold_reserved(const OrderRow *order)
{
	int64 *units = order_units_held(order);
	Needs needs = {0};

	order_need_pools(&needs, order, units);
	needs_hold(&needs);
	return units;
}

/* Once it is paid, the order's own row is the movement of its first line. */
static void
allocate(OrderRow *order, const int64 *units)
{
	for (int i = 0; i < order->lines.count; i++)
	{
		if (units[i] == 0)
			continue;
		if (i > 0 || order->status != ORDER_PAID)
		{
			order_move(order, &order->lines.at[i], 0, -units[i], units[i],
					   (Cause){.kind = "allocate"});
			continue;
		}
		(void) counter_move(counter_get(order->lines.at[i].pool_id), 0, -units[i], units[i]);
		order->allocation_id = call_next_id();
		order->allocated = units[i];
		order->allocated_by = ledger_actor();
	}
}

static void
pay(OrderRow *order, const char *ref)
{
	const int64 *units = order_is_firm(order) ? NULL : hold_reserved(order);

	switch_payment(order, ref, PAYMENT_PAID);
	order_enter(order, ORDER_PAID);
	if (units != NULL)
		allocate(order, units);
}

/* The deadline does not matter: an order that has not been cancelled still holds its units. */
Verdict
order_confirm_payment(OrderRow *order, const OrderRequest *request)
{
	const char *ref = request->payment_ref;
	Verdict verdict = order_check_step(order, STEP_CONFIRM);
	bool outdated;

	if (order->status == ORDER_PAID && same_text(order->payment_ref, ref))
		return REPLAYED;
	outdated = payment_ref_is_outdated(order, ref);
	if (is_ok(verdict) && outdated)
		return owe_refund(order, ref, OUTCOME_OUTDATED_PAYMENT, NULL);
	if (!is_ok(verdict) && (!request->revive || outdated || payment_ref_is_refunded(order, ref) ||
							!order_revive(order, &verdict.detail)))
		return owe_refund(order, ref, verdict.outcome, verdict.detail);

	pay(order, ref);
	order_save(order);
	order_announce(order, (News){.kind = EVENT_PAID, .payment_ref = ref});
	return ACCEPTED;
}

Verdict
order_defer_payment(OrderRow *order, const OrderRequest *request pg_attribute_unused())
{
	Verdict verdict = order_check_step(order, STEP_PAY);
	const int64 *units;

	if (!is_ok(verdict))
		return verdict;
	if (order_is_deferred(order))
		return REPLAYED;
	if (order_expire_if_overdue(order))
		return REFUSED(EXPIRED);

	units = hold_reserved(order);
	order->deferred_at = GetCurrentTimestamp();
	order_enter(order, ORDER_PAYING);
	allocate(order, units);
	order_save(order);
	order_announce(order, (News){.kind = EVENT_PAYING, .payment_ref = order->payment_ref});
	return ACCEPTED;
}

Verdict
order_resolve_payment(OrderRow *order, const OrderRequest *request)
{
	if (!payment_ref_is_to_refund(payment_ref_state(order, request->payment_ref)))
		return REFUSED(NOTHING_DUE);
	if (!payment_ref_resolve(order, request->payment_ref))
		return REPLAYED;
	order_save(order);
	return ACCEPTED;
}
