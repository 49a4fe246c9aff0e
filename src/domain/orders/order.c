/*
 * order.c
 *		What the calls about an order share: its lock, its states, and the one
 *		way by which its units go back.
 *
 * Every change to an order, its payments included, is made under the lock on its
 * row and updates that row.  That is why no unit goes back twice.
 */
#include "postgres.h"

#include "domain/orders/order.h"
#include "domain/request.h"
#include "shared/database.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* clang-format off */
static const Outcome transitions[NUM_STEPS][NUM_ORDER_STATUSES] = {
	/*                pending           paying                       paid                       cancelled */
	[STEP_PAY] =     {OUTCOME_OK,       OUTCOME_OK,                  OUTCOME_ALREADY_PAID,      OUTCOME_ALREADY_CANCELLED},
	[STEP_CONFIRM] = {OUTCOME_OK,       OUTCOME_OK,                  OUTCOME_DUPLICATE_PAYMENT, OUTCOME_LATE_PAYMENT},
	[STEP_CANCEL] =  {OUTCOME_OK,       OUTCOME_PAYMENT_IN_PROGRESS, OUTCOME_ALREADY_PAID,      OUTCOME_ALREADY_CANCELLED},
	[STEP_EDIT] =    {OUTCOME_OK,       OUTCOME_PAYMENT_IN_PROGRESS, OUTCOME_ALREADY_PAID,      OUTCOME_ALREADY_CANCELLED},
	[STEP_FULFIL] =  {OUTCOME_NOT_PAID, OUTCOME_NOT_PAID,            OUTCOME_OK,                OUTCOME_NOT_PAID},
};
/* clang-format on */

Verdict
order_check_step(const OrderRow *order, Step step)
{
	return (Verdict){.outcome = transitions[step][order->status]};
}

/* Claims the request's key if it has one, locks the order and acts.  operation names it in the
 * key's fingerprint. */
Receipt
order_act(OrderAction action, const char *operation, const OrderRequest *request)
{
	RequestRow key = {.idempotency_key = request->idempotency_key,
					  .shop = request->shop,
					  .order_key = request->order_key};
	OrderRow *order = palloc(sizeof(OrderRow));
	Receipt receipt = {REFUSED(UNKNOWN_ORDER), NULL};

	*order = (OrderRow){.order_key = request->order_key, .shop = request->shop};
	if (key.idempotency_key != NULL)
		key.fingerprint = lines_fingerprint(operation, request->order_key, request->lines);
	if (request_is_repeat(&key, true, &receipt.verdict))
	{
		receipt.order = row_find(ORDER_BY_KEY, &order->row) ? order : NULL;
		return receipt;
	}

	if (row_lock(ORDER_BY_KEY, &order->row))
	{
		order_read_lines(order);
		receipt = (Receipt){action(order, request), order};
	}
	if (!is_ok(receipt.verdict))
		request_withdraw(&key);
	return receipt;
}

/* Sets the status and the columns that follow from it. */
void
order_enter(OrderRow *order, OrderStatus status)
{
	TimestampTz now = GetCurrentTimestamp();

	order->paying_since = status != ORDER_PAYING		  ? NO_TIME
						  : order->status == ORDER_PAYING ? order->paying_since
														  : now;
	order->status = status;
	order->payment_failed = false;
	if (status == ORDER_CANCELLED)
	{
		order->cancelled_at = now;
		order->in_review = false;
		order->address_hash = 0;
	}
	else
		order->expires_at = status == ORDER_PENDING ? order->hold_until : NO_TIME;
	if (status == ORDER_PAID)
		order->paid_at = now;
}

/* Tells the worker, after the order's row has been written. */
void
order_note_deadline(const OrderRow *order)
{
	if (order->expires_at != NO_TIME && order->status != ORDER_CANCELLED)
		database_note_deadline(order->expires_at);
}

void
order_save(OrderRow *order)
{
	order_write_lines(order, (int) order->more_lines);
	order_sum_up(order);
	order->changed_at = GetCurrentTimestamp();
	row_update(&order->row);
	order_note_deadline(order);
}

void
order_announce(const OrderRow *order, News news)
{
	Detail detail = {0};

	if (!event_is_wanted(order->shop, news.kind))
		return;
	detail_text(&detail, "buyer", order->buyer);
	if (news.payment_ref != NULL)
		detail_text(&detail, "payment_ref", news.payment_ref);
	if (news.kind == EVENT_CANCELLED)
		detail_text(&detail, "reason", order->cancel_reason);
	if (news.kind == EVENT_RETURNED)
		detail_bool(&detail, "restock", news.restock);
	for (int i = 0; i < order->lines.count; i++)
	{
		int64 units = news.units != NULL ? news.units[i] : order->lines.at[i].quantity;

		if (units > 0)
			detail_line(&detail, order->lines.at[i].sku, units);
	}
	event_emit(order->shop, news.kind, order->order_key, NULL, detail_finish(&detail));
}

/* Changes the figures of a line's item by these amounts. */
void
order_move(const OrderRow *order, const OrderLine *line, int64 on_hand, int64 reserved,
		   int64 allocated, Cause cause)
{
	cause.order_key = order->order_key;
	ledger_move((Account){line->item_id, line->sku, order->shop}, on_hand, reserved, allocated,
				&cause);
}

/* The functions below take so many units of each line, as an array like this one. */
int64 *
order_quantities(const OrderRow *order)
{
	int64 *units = palloc(order->lines.count * sizeof(int64));

	for (int i = 0; i < order->lines.count; i++)
		units[i] = order->lines.at[i].quantity;
	return units;
}

void
order_need_items(Needs *needs, const OrderRow *order, const int64 *units)
{
	for (int i = 0; i < order->lines.count; i++)
	{
		if (units[i] > 0)
			need_item(needs, &order->lines.at[i], 0);
	}
}

static int64
sale_units_among(const OrderRow *order, const int64 *units)
{
	int64 sum = 0;

	for (int i = 0; i < order->lines.count; i++)
		sum += Min(order->lines.at[i].sale_units, units[i]);
	return sum;
}

/* What order_uncount() needs */
void
order_need_counts(Needs *needs, const OrderRow *order, const int64 *units)
{
	if (sale_units_among(order, units) > 0)
		sale_need_counts(needs, order->sale_id, order->buyer);
}

/* These units no longer count against the sale's quota or the buyer's limit. */
void
order_uncount(OrderRow *order, const int64 *units)
{
	sale_add_to_counts(order->sale_id, order->buyer, -sale_units_among(order, units));
	for (int i = 0; i < order->lines.count; i++)
		order->lines.at[i].sale_units -= Min(order->lines.at[i].sale_units, units[i]);
}

Needs
order_needs_to_give_back(const OrderRow *order, const int64 *units)
{
	Needs needs = {0};

	order_need_counts(&needs, order, units);
	order_need_items(&needs, order, units);
	return needs;
}

/* Makes reserved or allocated units available again.  The items and counts are held. */
void
order_give_back(OrderRow *order, const int64 *units, Cause cause)
{
	bool paid = order->status == ORDER_PAID;

	for (int i = 0; i < order->lines.count; i++)
	{
		if (units[i] > 0)
			order_move(order, &order->lines.at[i], 0, paid ? 0 : -units[i], paid ? -units[i] : 0,
					   cause);
	}
	order_uncount(order, units);
}
