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
	if (step == STEP_FULFIL && order_is_deferred(order))
		return ACCEPTED;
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
	Receipt receipt = {.verdict = REFUSED(UNKNOWN_ORDER)};

	*order = (OrderRow){.order_key = request->order_key, .shop = request->shop};
	if (key.idempotency_key != NULL)
		key.fingerprint = lines_fingerprint(request_at_location(operation, request->location),
											request->order_key, request->lines);
	if (request_is_repeat(&key, true, &receipt.verdict))
	{
		receipt.order = row_find(ORDER_BY_KEY, &order->row) ? order : NULL;
		return receipt;
	}

	if (row_lock(ORDER_BY_KEY, &order->row))
	{
		order_read_lines(order);
		receipt = (Receipt){.verdict = action(order, request), .order = order};
	}
	if (!is_ok(receipt.verdict))
		request_withdraw(&key);
	return receipt;
}

const Jsonb *
receipt_detail(Receipt receipt)
{
	Detail detail = {0};

	if (!is_ok(receipt.verdict) || receipt.order == NULL || receipt.verdict.detail != NULL)
		return receipt.verdict.detail;
	if (receipt.order->in_review)
		detail_bool(&detail, "in_review", true);
	if (receipt.with_sources)
		order_describe_sources(receipt.order, &detail);
	return detail_finish(&detail);
}

/* Sets the status and the columns that follow from it. */
void
order_enter(OrderRow *order, OrderStatus status)
{
	TimestampTz now = GetCurrentTimestamp();

	order->paying_since = status != ORDER_PAYING || order->deferred_at != NO_TIME ? NO_TIME
						  : order->status == ORDER_PAYING ? order->paying_since
														  : now;
	order->status = status;
	order->payment_failed = false;
	if (status == ORDER_CANCELLED)
	{
		order->cancelled_at = now;
		order->deferred_at = NO_TIME;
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

/* Around changes to many orders, which read no movement and find orders only by their keys */
void
orders_postpone_entries(void)
{
	entries_postpone(TABLE_ORDER);
	entries_postpone(TABLE_MOVEMENT);
}

void
orders_catch_up_entries(void)
{
	entries_catch_up(TABLE_ORDER);
	entries_catch_up(TABLE_MOVEMENT);
}

void
order_announce(const OrderRow *order, News news)
{
	Detail detail = {0};
	ListCell *cell;

	if (!event_is_wanted(order->shop, news.kind))
		return;
	detail_text(&detail, "buyer", order->buyer);
	if (news.payment_ref != NULL)
		detail_text(&detail, "payment_ref", news.payment_ref);
	if (news.location != NULL)
		detail_text(&detail, "location", news.location);
	if (news.kind == EVENT_PAYING && order_is_deferred(order))
		detail_bool(&detail, "deferred", true);
	if (news.kind == EVENT_CANCELLED)
		detail_text(&detail, "reason", order->cancel_reason);
	if (news.kind == EVENT_RETURNED)
		detail_bool(&detail, "restock", news.restock);
	if (news.units == NULL)
		news.units = order_quantities(order);
	foreach (cell, order_items(order))
	{
		const ItemLines *lines = lfirst(cell);

		if (item_lines_sum(lines, news.units) > 0)
			detail_line(&detail, lines->sku, item_lines_sum(lines, news.units));
	}
	event_emit(order->shop, news.kind, order->order_key, NULL, detail_finish(&detail));
}

/* Changes the figures of a line's pool by these amounts. */
void
order_move(const OrderRow *order, const OrderLine *line, int64 on_hand, int64 reserved,
		   int64 allocated, Cause cause)
{
	cause.order_key = order->order_key;
	ledger_move((Account){line->pool_id, line->sku, order->shop}, on_hand, reserved, allocated,
				&cause);
}

/* The functions below take so many units of each line, as an array like this one. */
int64 *
order_no_units(const OrderRow *order)
{
	return palloc0(order->lines.count * sizeof(int64));
}

int64 *
order_quantities(const OrderRow *order)
{
	int64 *units = order_no_units(order);

	for (int i = 0; i < order->lines.count; i++)
		units[i] = order->lines.at[i].quantity;
	return units;
}

/* Those that are neither shipped nor cancelled */
int64 *
order_units_left(const OrderRow *order)
{
	int64 *units = palloc(order->lines.count * sizeof(int64));

	for (int i = 0; i < order->lines.count; i++)
		units[i] =
			order->lines.at[i].quantity - order->lines.at[i].shipped - order->lines.at[i].cancelled;
	return units;
}

/* The same, without those that are backordered */
int64 *
order_units_held(const OrderRow *order)
{
	int64 *units = order_units_left(order);

	for (int i = 0; i < order->lines.count; i++)
		units[i] -= order->lines.at[i].backordered;
	return units;
}

/* To change units that the order holds */
void
order_need_pools(Needs *needs, const OrderRow *order, const int64 *units)
{
	for (int i = 0; i < order->lines.count; i++)
	{
		if (units[i] > 0)
			need_line(needs, order->shop, &order->lines.at[i]);
	}
}

/* To give units up, of which a line's backordered ones go first */
void
order_need_items(Needs *needs, const OrderRow *order, const int64 *units)
{
	for (int i = 0; i < order->lines.count; i++)
	{
		const OrderLine *line = &order->lines.at[i];

		if (units[i] > line->backordered)
			need_line(needs, order->shop, line);
		if (units[i] > 0 && line->backordered > 0)
			need_backorder(needs, order->shop, line);
	}
}

/* An item's first line has all its sale units, since those do not go by location. */
static int64
sale_units_among(const OrderRow *order, const int64 *units, bool uncount)
{
	int64 sum = 0;
	ListCell *cell;

	foreach (cell, order->sale_id != 0 ? order_items(order) : NIL)
	{
		const ItemLines *lines = lfirst(cell);
		OrderLine *first = &order->lines.at[linitial_int(lines->indexes)];
		int64 counted = Min(first->sale_units, item_lines_sum(lines, units));

		sum += counted;
		first->sale_units -= uncount ? counted : 0;
	}
	return sum;
}

int64
order_sale_units_among(const OrderRow *order, const int64 *units)
{
	return sale_units_among(order, units, false);
}

/* Takes them off the order's lines, and returns how many there were. */
int64
order_drop_sale_units(OrderRow *order, const int64 *units)
{
	return sale_units_among(order, units, true);
}

/* What order_uncount() needs */
void
order_need_counts(Needs *needs, const OrderRow *order, const int64 *units)
{
	if (order_sale_units_among(order, units) > 0)
		sale_need_counts(needs, order->sale_id, order->buyer);
}

/* These units no longer count against the sale's quota or the buyer's limit. */
void
order_uncount(OrderRow *order, const int64 *units)
{
	sale_add_to_counts(order->sale_id, order->buyer, -order_drop_sale_units(order, units));
}

Needs
order_needs_to_give_back(const OrderRow *order, const int64 *units)
{
	Needs needs = {0};

	order_need_counts(&needs, order, units);
	order_need_items(&needs, order, units);
	return needs;
}

/* Changes by so many the units that the order holds of a line's pool. */
void
order_promise(const OrderRow *order, const OrderLine *line, int64 units, Cause cause)
{
	bool firm = order_is_firm(order);

	if (units != 0)
		order_move(order, line, 0, firm ? 0 : units, firm ? units : 0, cause);
}

static void
give_up(const OrderRow *order, OrderLine *line, int64 units, Cause cause)
{
	int64 awaited = Min(units, line->backordered);

	if (awaited > 0)
		backorder_drop(order, line, awaited);
	order_promise(order, line, awaited - units, cause);
}

/* Makes reserved or allocated units available again.  The items and counts are held. */
void
order_give_back(OrderRow *order, const int64 *units, Cause cause)
{
	for (int i = 0; i < order->lines.count; i++)
		give_up(order, &order->lines.at[i], units[i], cause);
	order_uncount(order, units);
}

/* Takes units off the order's lines and adds those of a plan, as if it had been placed so. */
void
order_exchange(OrderRow *order, const int64 *given_up, const Sourcing *taken, Cause cause)
{
	for (int i = 0; i < order->lines.count; i++)
	{
		order->lines.at[i].quantity -= given_up[i];
		give_up(order, &order->lines.at[i], given_up[i], cause);
	}
	for (const Source *source = taken->sources; source < taken->sources + taken->count; source++)
	{
		int i = order_add_line(order, source->pool);
		OrderLine *line = &order->lines.at[i];

		line->quantity += source->units + source->backordered;
		line->backordered += source->backordered;
		order_promise(order, line, source->units, cause);
		if (source->backordered > 0)
			backorder_add(order, line, source->backordered);
	}
}
