/*
 * payment_ref.c
 *		The payment references that an order has seen, and what became of each.
 */
#include "postgres.h"

#include "domain/orders/payment_ref.h"
#include "tables/row.h"
#include "utils/timestamp.h"

static const char *const state_names[PAYMENT_UNSEEN] = {
	[PAYMENT_IN_PROGRESS] = "in_progress",
	[PAYMENT_FAILED] = "failed",
	[PAYMENT_SUPERSEDED] = "superseded",
	[PAYMENT_ABANDONED] = "abandoned",
	[PAYMENT_PAID] = "paid",
	[PAYMENT_LATE] = "late",
	[PAYMENT_DUPLICATE] = "duplicate",
	[PAYMENT_REJECTED] = "rejected",
};

static PaymentRow
key_of(const OrderRow *order, const char *ref)
{
	return (PaymentRow){.resolved_at = NO_TIME,
						.order_key = order->order_key,
						.shop = order->shop,
						.payment_ref = ref};
}

PaymentState
payment_ref_state(const OrderRow *order, const char *ref)
{
	PaymentRow payment = key_of(order, ref);
	int state = 0;

	if (ref == NULL || !row_find(PAYMENT_BY_REF, &payment.row))
		return PAYMENT_UNSEEN;
	while (state < PAYMENT_UNSEEN && strcmp(payment.state, state_names[state]) != 0)
		state++;
	return state;
}

/* Whether or not the refund has been made */
bool
payment_ref_is_to_refund(PaymentState state)
{
	return state >= PAYMENT_LATE && state != PAYMENT_UNSEEN;
}

void
payment_ref_set_state(const OrderRow *order, const char *ref, PaymentState state)
{
	PaymentRow payment = key_of(order, ref);
	bool seen;

	if (ref == NULL)
		return;
	seen = row_lock(PAYMENT_BY_REF, &payment.row);
	payment.changed_at = GetCurrentTimestamp();
	payment.state = state_names[state];
	payment.refund_due = payment_ref_is_to_refund(state);
	if (seen)
		row_update(&payment.row);
	else
	{
		payment.created_at = payment.changed_at;
		row_insert(TABLE_PAYMENT, &payment.row);
	}
}

/* Returns whether a refund was still due. */
bool
payment_ref_resolve(const OrderRow *order, const char *ref)
{
	PaymentRow payment = key_of(order, ref);

	if (!row_lock(PAYMENT_BY_REF, &payment.row) || !payment.refund_due)
		return false;
	payment.refund_due = false;
	payment.resolved_at = GetCurrentTimestamp();
	row_update(&payment.row);
	return true;
}
