/*
 * fulfil.c
 *		After payment: shipping, cancelling and returning units, and reviews.
 */
#include "postgres.h"

#include "domain/orders/order.h"
#include "domain/orders/payment_ref.h"

typedef enum Movement
{
	SHIP,
	CANCEL,
	RETURN
} Movement;

static int64
units_left(const OrderLine *line, Movement movement)
{
	return movement == RETURN ? line->shipped - line->returned
							  : line->quantity - line->shipped - line->cancelled;
}

static int64 *
units_moved(OrderLine *line, Movement movement)
{
	return movement == SHIP		? &line->shipped
		   : movement == CANCEL ? &line->cancelled
								: &line->returned;
}

static Verdict
choose_all(const OrderRow *order, Movement movement, int64 *units)
{
	bool any_left = false;
	bool any_moved = false;

	for (int i = 0; i < order->lines.count; i++)
	{
		units[i] = units_left(&order->lines.at[i], movement);
		any_left |= units[i] > 0;
		any_moved |= *units_moved(&order->lines.at[i], movement) > 0;
	}
	return any_left ? ACCEPTED : any_moved ? REPLAYED : REFUSED(EXCEEDS_ORDER);
}

/* Works out the units of each line that are to move.  Returns whether there are any. */
static bool
choose_units(const OrderRow *order, Lines lines, Movement movement, int64 **units, Verdict *verdict)
{
	*units = palloc0(order->lines.count * sizeof(int64));
	*verdict = order_check_step(order, STEP_FULFIL);
	if (is_ok(*verdict) && lines.count == 0)
		*verdict = choose_all(order, movement, *units);

	for (int n = 0; n < lines.count && is_ok(*verdict); n++)
	{
		const Line *line = &lines.at[n];
		int i = order_find_line(order, line->sku);

		if (i < 0 || line->quantity > units_left(&order->lines.at[i], movement))
			*verdict = REFUSED_WITH(EXCEEDS_ORDER, detail_of("sku", line->sku));
		else
			(*units)[i] = line->quantity;
	}
	return is_ok(*verdict) && !verdict->replayed;
}

static Verdict
finish(OrderRow *order, Movement movement, News news)
{
	for (int i = 0; i < order->lines.count; i++)
		*units_moved(&order->lines.at[i], movement) += news.units[i];
	order_save(order);
	order_announce(order, news);
	return ACCEPTED;
}

static Cause
cause_of(const char *kind, const OrderRow *order, const OrderRequest *request)
{
	return (Cause){.kind = kind,
				   .order_key = order->order_key,
				   .idempotency_key = request->idempotency_key,
				   .reason = request->reason};
}

/* Allocated units are on hand, except in a shortfall, when the held bucket is the only one. */
static Verdict
check_on_hand(const OrderRow *order, const int64 *units)
{
	Detail detail = {0};

	for (int i = 0; i < order->lines.count; i++)
	{
		Counter *counter = counter_get(order->lines.at[i].item_id);
		int64 on_hand;

		if (units[i] == 0 || !counter_in_shortfall(counter))
			continue;
		on_hand = figures_on_hand(counter_level(counter).figures);
		if (on_hand < units[i])
			detail_short(&detail, order->lines.at[i].sku, units[i], on_hand);
	}
	return detail.list_name != NULL ? REFUSED_WITH(INSUFFICIENT, detail_finish(&detail)) : ACCEPTED;
}

Verdict
order_ship(OrderRow *order, const OrderRequest *request)
{
	Cause cause = cause_of("ship", order, request);
	Needs needs = {0};
	Verdict verdict;
	int64 *units;

	if (!choose_units(order, request->lines, SHIP, &units, &verdict))
		return verdict;
	if (order->in_review)
		return REFUSED(IN_REVIEW);

	order_need_items(&needs, order, units);
	needs_hold(&needs);
	verdict = check_on_hand(order, units);
	if (!is_ok(verdict))
		return verdict;
	for (int i = 0; i < order->lines.count; i++)
	{
		if (units[i] > 0)
			order_move(order, &order->lines.at[i], -units[i], 0, -units[i], cause);
	}
	return finish(order, SHIP, (News){.kind = EVENT_SHIPPED, .units = units});
}

Verdict
order_cancel_lines(OrderRow *order, const OrderRequest *request)
{
	Cause cause = cause_of("cancel_lines", order, request);
	Needs needs;
	Verdict verdict;
	int64 *units;

	if (!choose_units(order, request->lines, CANCEL, &units, &verdict))
		return verdict;
	needs = order_needs_to_give_back(order, units);
	needs_hold(&needs);
	order_give_back(order, units, cause);
	return finish(order, CANCEL, (News){.kind = EVENT_LINES_CANCELLED, .units = units});
}

Verdict
order_return_lines(OrderRow *order, const OrderRequest *request)
{
	Cause cause = cause_of("return", order, request);
	bool restock = request->restock;
	Needs needs = {0};
	Verdict verdict;
	int64 *units;

	if (!choose_units(order, request->lines, RETURN, &units, &verdict))
		return verdict;
	order_need_counts(&needs, order, units);
	for (int i = 0; restock && i < order->lines.count; i++)
	{
		if (units[i] > 0)
			need_restock(&needs, &order->lines.at[i], units[i]);
	}
	needs_hold(&needs);

	for (int i = 0; restock && i < order->lines.count; i++)
	{
		if (units[i] > 0)
			ledger_add(item_by_id(order->lines.at[i].item_id), units[i], &cause);
	}
	order_uncount(order, units);
	return finish(order, RETURN,
				  (News){.kind = EVENT_RETURNED, .units = units, .restock = restock});
}

static void
reject(OrderRow *order)
{
	const OrderRequest all_lines = {.reason = "rejected"};

	order->address_hash = 0;
	if (order->status != ORDER_PAID)
		order_cancel_now(order, all_lines.reason);
	else
	{
		(void) order_cancel_lines(order, &all_lines);
		payment_ref_set_state(order, order->payment_ref, PAYMENT_REJECTED);
	}
}

Verdict
order_review(OrderRow *order, const OrderRequest *request)
{
	Approval decision = request->approve ? APPROVAL_GIVEN : APPROVAL_REFUSED;

	if (!order->in_review)
		return order->approved == decision ? REPLAYED : REFUSED(NOT_IN_REVIEW);
	order->in_review = false;
	order->approved = decision;
	if (decision == APPROVAL_REFUSED)
		reject(order);
	order_save(order);
	return ACCEPTED;
}
