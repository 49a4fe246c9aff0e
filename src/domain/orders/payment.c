/*
 * payment.c
 *		An order's payment: begun, failed, confirmed, refunded.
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
	return state == PAYMENT_FAILED || state == PAYMENT_SUPERSEDED;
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
	if (is_in_progress(order, ref, state))
		return REPLAYED;
	if (order_expire_if_overdue(order))
		return REFUSED(EXPIRED);
	if (is_spent(state))
		return REFUSED(STALE_PAYMENT);

	switch_payment(order, ref, PAYMENT_IN_PROGRESS);
	order_enter(order, ORDER_PAYING);
	if (pay_within_us > 0)
		order->expires_at = GetCurrentTimestamp() + pay_within_us;
	order_save(order);
	order_announce(order, (News){.kind = EVENT_PAYING, .payment_ref = ref});
	return ACCEPTED;
}

static bool
repeats_failure(const OrderRow *order, const char *ref, PaymentState state)
{
	if (order->status == ORDER_PENDING && ref != NULL)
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
	if (order->status == ORDER_PAYING && !is_in_progress(order, ref, state))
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
	order_enter(order, ORDER_PENDING);
	order_announce(order, (News){.kind = EVENT_PAYMENT_FAILED, .payment_ref = ref});
	(void) order_expire_if_overdue(order);
	order->payment_failed = true;
	order_save(order);
	return ACCEPTED;
}

/* The money has been taken for an order that cannot use it. */
static Verdict
owe_refund(OrderRow *order, const char *ref, Verdict verdict)
{
	bool late = verdict.outcome == OUTCOME_LATE_PAYMENT;

	verdict.replayed = payment_ref_is_to_refund(payment_ref_state(order, ref));
	if (!verdict.replayed)
	{
		payment_ref_set_state(order, ref, late ? PAYMENT_LATE : PAYMENT_DUPLICATE);
		order_save(order);
		order_announce(order, (News){.kind = late ? EVENT_LATE_PAYMENT : EVENT_DUPLICATE_PAYMENT,
									 .payment_ref = ref});
	}
	return verdict;
}

/* The order's own row is the movement of its first line. */
static void
allocate(OrderRow *order, const int64 *units)
{
	if (units[0] > 0)
	{
		(void) counter_move(counter_get(order->lines.at[0].pool_id), 0, -units[0], units[0]);
		order->allocation_id = call_next_id();
		order->allocated = units[0];
		order->allocated_by = ledger_actor();
	}
	for (int i = 1; i < order->lines.count; i++)
	{
		if (units[i] > 0)
			order_move(order, &order->lines.at[i], 0, -units[i], units[i],
					   (Cause){.kind = "allocate"});
	}
}

/* The deadline does not matter: an order that has not been cancelled still holds its units. */
Verdict
order_confirm_payment(OrderRow *order, const OrderRequest *request)
{
	const char *ref = request->payment_ref;
	Verdict verdict = order_check_step(order, STEP_CONFIRM);
	int64 *units = order_units_held(order);
	Needs needs = {0};

	if (order->status == ORDER_PAID && same_text(order->payment_ref, ref))
		return REPLAYED;
	if (!is_ok(verdict))
		return owe_refund(order, ref, verdict);

	order_need_pools(&needs, order, units);
	needs_hold(&needs);
	switch_payment(order, ref, PAYMENT_PAID);
	order_enter(order, ORDER_PAID);
	allocate(order, units);
	order_save(order);
	order_announce(order, (News){.kind = EVENT_PAID, .payment_ref = ref});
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
