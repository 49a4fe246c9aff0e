/*
 * payment_ref.c
 *		The payment references that an order has seen, and what became of each.
 *
 * Most orders see one, which is in progress and then pays.  For as long as that is all there
 * is to say, the order's row says it.  Any other reference is a row of its own.
 */
#include "postgres.h"

#include "domain/names.h"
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

static bool
is_in_order_row(const OrderRow *order, const char *ref)
{
	return order->payment_since != NO_TIME && same_text(order->payment_ref, ref);
}

PaymentState
payment_ref_state(const OrderRow *order, const char *ref)
{
	PaymentRow payment = key_of(order, ref);
	int state = 0;

	if (is_in_order_row(order, ref))
		return order->status == ORDER_PAID ? PAYMENT_PAID : PAYMENT_IN_PROGRESS;
	if (ref == NULL || !order->has_payments || !row_find(PAYMENT_BY_REF, &payment.row))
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

/* The caller saves the order.  A reference that is in progress or has paid is to become its own. */
void
payment_ref_set_state(OrderRow *order, const char *ref, PaymentState state)
{
	PaymentRow payment = key_of(order, ref);
	bool in_order_row = is_in_order_row(order, ref);
	bool has_row;

	if (ref == NULL)
		return;
	has_row = !in_order_row && order->has_payments && row_lock(PAYMENT_BY_REF, &payment.row);
	payment.changed_at = GetCurrentTimestamp();
	if (!has_row)
		payment.created_at = in_order_row ? order->payment_since : payment.changed_at;
	if (!has_row && (state == PAYMENT_IN_PROGRESS || state == PAYMENT_PAID))
	{
		order->payment_since = payment.created_at;
		return;
	}

	payment.state = state_names[state];
	payment.refund_due = payment_ref_is_to_refund(state);
	if (has_row)
		row_update(&payment.row);
	else
		row_insert(TABLE_PAYMENT, &payment.row);
	order->has_payments = true;
	if (in_order_row)
		order->payment_since = NO_TIME;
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
