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
	[PAYMENT_OUTDATED] = "outdated",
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

static bool
find_row(const OrderRow *order, const char *ref, PaymentRow *payment)
{
	*payment = key_of(order, ref);
	return ref != NULL && order->has_payments && row_find(PAYMENT_BY_REF, &payment->row);
}

PaymentState
payment_ref_state(const OrderRow *order, const char *ref)
{
	PaymentRow payment;
	int state = 0;

	if (is_in_order_row(order, ref))
		return order->status == ORDER_PAID ? PAYMENT_PAID : PAYMENT_IN_PROGRESS;
	if (!find_row(order, ref, &payment))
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
	payment.begun |= in_order_row || state == PAYMENT_IN_PROGRESS;
	payment.outdated &= state != PAYMENT_IN_PROGRESS;
	if (has_row)
		row_update(&payment.row);
	else
		row_insert(TABLE_PAYMENT, &payment.row);
	order->has_payments = true;
	if (in_order_row)
		order->payment_since = NO_TIME;
}

/* Whether the order has grown since the payment was last begun */
bool
payment_ref_is_outdated(const OrderRow *order, const char *ref)
{
	PaymentRow payment;

	return find_row(order, ref, &payment) && payment.outdated;
}

bool
payment_ref_is_refunded(const OrderRow *order, const char *ref)
{
	PaymentRow payment;

	return find_row(order, ref, &payment) && payment.resolved_at != NO_TIME;
}

/* For an unpaid order that has grown.  The caller saves it. */
void
payment_refs_outdate(OrderRow *order)
{
	PaymentRow payment = key_of(order, order->payment_ref);
	RowScan *scan;

	if (order->payment_since != NO_TIME)
	{
		payment.created_at = payment.changed_at = order->payment_since;
		payment.state = state_names[PAYMENT_IN_PROGRESS];
		payment.begun = true;
		row_insert(TABLE_PAYMENT, &payment.row);
		order->payment_since = NO_TIME;
		order->has_payments = true;
	}
	if (!order->has_payments)
		return;
	scan = row_scan(PAYMENT_BY_REF, &payment.row, (Range){.equal = 2});
	while (row_next(scan, &payment.row))
	{
		if (!payment.begun || payment.outdated)
			continue;
		payment.outdated = payment.row.mine = true;
		row_update(&payment.row);
	}
	row_scan_end(scan);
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
