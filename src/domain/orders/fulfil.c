/*
 * fulfil.c
 *		After payment: shipping, cancelling and returning units, and reviews.
 */
#include "postgres.h"

#include "domain/orders/order.h"
#include "domain/orders/payment_ref.h"
#include "tables/call.h"
#include "utils/timestamp.h"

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
							  : line->quantity - line->shipped - line->cancelled -
									(movement == SHIP ? line->backordered : 0);
}

static int64 *
units_moved(OrderLine *line, Movement movement)
{
	return movement == SHIP		? &line->shipped
		   : movement == CANCEL ? &line->cancelled
								: &line->returned;
}

/* With no location, every line is. */
static bool
is_at(const OrderLine *line, const LocationRow *location)
{
	return location == NULL || location_of(line->pool_id) == location->number;
}

/* Of these lines, or of all, the units that a parcel from this location has to wait for */
static int64
units_awaited(const OrderRow *order, const ItemLines *lines, const LocationRow *location)
{
	int64 units = 0;

	for (int i = 0; i < order->lines.count; i++)
	{
		if (is_at(&order->lines.at[i], location) &&
			(lines == NULL || list_member_int(lines->indexes, i)))
			units += order->lines.at[i].backordered;
	}
	return units;
}

/* With nothing left to move, it is a replay if some have been moved where this call would. */
static Verdict
choose_all(const OrderRow *order, Movement movement, const LocationRow *only, const int64 *room)
{
	bool any_left = false;
	bool any_moved = false;

	for (int i = 0; i < order->lines.count; i++)
	{
		any_left |= room[i] > 0;
		any_moved |=
			is_at(&order->lines.at[i], only) && *units_moved(&order->lines.at[i], movement) > 0;
	}
	if (!any_left && movement == SHIP && units_awaited(order, NULL, only) > 0)
		return REFUSED(BACKORDERED);
	return any_left ? ACCEPTED : any_moved ? REPLAYED : REFUSED(EXCEEDS_ORDER);
}

/* The line's pool, if its count has seen the parcel leave */
static Pool *
pool_that_counted(const OrderLine *line, const OrderRequest *request)
{
	Pool *pool = request->occurred_at != NULL ? pool_by_id(line->pool_id) : NULL;

	if (pool != NULL)
		pool->occurred_at = request->occurred_at;
	return pool != NULL && pool_has_counted(pool) ? pool : NULL;
}

/*
 * Promised units are on hand, except in a shortfall, when the pool has one bucket.  They were,
 * too, if they left before the count.  An imported line with nothing promised may have no pool.
 */
static int64
units_on_hand(const OrderLine *line, int64 promised, const OrderRequest *request)
{
	Figures figures;

	if (promised == 0)
		return 0;
	figures = counter_level(counter_get(line->pool_id)).figures;
	return figures.shortfall > 0 && pool_that_counted(line, request) == NULL
			   ? Min(figures_on_hand(figures), promised)
			   : promised;
}

/* Where a parcel has a choice, it passes over the units that are missing. */
static int64
draw_on_hand(const OrderRow *order, const OrderRequest *request, const ItemLines *lines,
			 int64 wanted, const int64 *room, int64 *units)
{
	int64 *on_hand;
	ListCell *cell;

	if (list_length(lines->indexes) < 2)
		return wanted;
	on_hand = order_no_units(order);
	foreach (cell, lines->indexes)
		on_hand[lfirst_int(cell)] =
			units_on_hand(&order->lines.at[lfirst_int(cell)], room[lfirst_int(cell)], request);
	return item_lines_draw(lines, wanted, on_hand, units);
}

static Verdict
choose_some(const OrderRow *order, const OrderRequest *request, Movement movement,
			const LocationRow *only, const int64 *room, int64 *units)
{
	Lines lines = request->lines;
	const List *items = order_items_by_preference(order);
	const char *awaited = NULL;

	for (const Line *line = lines.at; line < lines.at + lines.count; line++)
	{
		const ItemLines *own = item_lines_of(items, line->sku);
		int64 wanted = movement == SHIP
						   ? draw_on_hand(order, request, own, line->quantity, room, units)
						   : line->quantity;

		wanted = movement == CANCEL ? item_lines_give_up(order, own, wanted, room, units)
									: item_lines_draw(own, wanted, room, units);
		if (wanted > 0 && (movement != SHIP || wanted > units_awaited(order, own, only)))
			return REFUSED_WITH(EXCEEDS_ORDER, detail_of("sku", line->sku));
		if (wanted > 0 && awaited == NULL)
			awaited = line->sku;
	}

	/* This tells the caller to come back, so it is not for a parcel that can never go. */
	return awaited != NULL ? REFUSED_WITH(BACKORDERED, detail_of("sku", awaited)) : ACCEPTED;
}

/* Works out the units of each line that are to move.  Returns whether there are any. */
static bool
choose_units(const OrderRow *order, const OrderRequest *request, Movement movement, int64 **units,
			 Verdict *verdict)
{
	int64 *room = order_no_units(order);
	const LocationRow *only;

	*verdict = location_resolve(order->shop, request->location, &only);
	if (is_ok(*verdict))
		*verdict = order_check_step(order, STEP_FULFIL);
	if (!is_ok(*verdict))
		return false;

	/* Without a key, a retry could send off units that have arrived since the first try. */
	if (movement == SHIP && request->idempotency_key == NULL &&
		units_awaited(order, NULL, NULL) > 0)
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				 errmsg("idempotency_key must not be null while the order has backordered units")));

	only = movement == SHIP ? only : NULL;
	for (int i = 0; i < order->lines.count; i++)
		room[i] = is_at(&order->lines.at[i], only) ? units_left(&order->lines.at[i], movement) : 0;
	*units = request->lines.count == 0 ? room : order_no_units(order);
	*verdict = request->lines.count == 0
				   ? choose_all(order, movement, only, room)
				   : choose_some(order, request, movement, only, room, *units);
	return is_ok(*verdict) && !verdict->replayed;
}

static void
finish(OrderRow *order, Movement movement, News news)
{
	for (int i = 0; i < order->lines.count; i++)
		*units_moved(&order->lines.at[i], movement) += news.units[i];
	order_save(order);
	order_announce(order, news);
}

static Cause
cause_of(const char *kind, const OrderRow *order, const OrderRequest *request)
{
	return (Cause){.kind = kind,
				   .order_key = order->order_key,
				   .idempotency_key = request->idempotency_key,
				   .reason = request->reason,
				   .occurred_at = request->occurred_at};
}

static Verdict
check_on_hand(const OrderRow *order, const OrderRequest *request, const int64 *units)
{
	Detail detail = {0};

	for (int i = 0; i < order->lines.count; i++)
	{
		const OrderLine *line = &order->lines.at[i];
		int64 on_hand = counter_in_shortfall(counter_get(line->pool_id))
							? units_on_hand(line, units[i], request)
							: units[i];

		if (on_hand < units[i])
			detail_short(&detail, line->sku, units[i], on_hand);
	}
	return detail.list_name != NULL ? REFUSED_WITH(INSUFFICIENT, detail_finish(&detail)) : ACCEPTED;
}

/*
 * The order's own row is the movement if it can say all of it, which saves a row and an entry in
 * an index of random keys.  Away from the default location, counts need an index by pool.
 */
static void
ship_line(OrderRow *order, int i, int64 units, const Cause *cause)
{
	const OrderLine *line = &order->lines.at[i];

	if (i > 0 || order->shipment_id != 0 || location_of(line->pool_id) != DEFAULT_LOCATION ||
		cause->occurred_at != NULL)
	{
		order_move(order, line, -units, 0, -units, *cause);
		return;
	}
	(void) counter_move(counter_get(line->pool_id), -units, 0, -units);
	order->shipped_at = GetCurrentTimestamp();
	order->shipment_id = call_next_id();
	order->shipment_units = units;
	order->shipped_by = ledger_actor();
	order->shipment_key = cause->idempotency_key;
}

Verdict
order_ship(OrderRow *order, const OrderRequest *request)
{
	Cause cause = cause_of("ship", order, request);
	bool counted = false;
	Needs needs = {0};
	Verdict verdict;
	int64 *units;

	if (!choose_units(order, request, SHIP, &units, &verdict))
		return verdict;
	if (order->in_review)
		return REFUSED(IN_REVIEW);

	order_need_pools(&needs, order, units);
	needs_hold(&needs);
	if (request->occurred_at != NULL)
		call_refresh();
	verdict = check_on_hand(order, request, units);
	if (!is_ok(verdict))
		return verdict;
	for (int i = 0; i < order->lines.count; i++)
	{
		Pool *pool = units[i] > 0 ? pool_that_counted(&order->lines.at[i], request) : NULL;

		counted |= pool != NULL;
		if (pool != NULL)
			ledger_ship_counted(pool, units[i], &cause);
		else if (units[i] > 0)
			ship_line(order, i, units[i], &cause);
	}
	finish(order, SHIP, (News){.kind = EVENT_SHIPPED, .units = units});
	return verdict_of_report(counted);
}

Verdict
order_cancel_lines(OrderRow *order, const OrderRequest *request)
{
	Cause cause = cause_of("cancel_lines", order, request);
	Needs needs;
	Verdict verdict;
	int64 *units;

	if (!choose_units(order, request, CANCEL, &units, &verdict))
		return verdict;
	needs = order_needs_to_give_back(order, units);
	needs_hold(&needs);
	order_give_back(order, units, cause);
	finish(order, CANCEL, (News){.kind = EVENT_LINES_CANCELLED, .units = units});
	return ACCEPTED;
}

/* Where a line's units are put when they come back */
static Pool *
pool_for_return(const OrderLine *line, const OrderRequest *request)
{
	Pool *shipped_from = pool_by_id(line->pool_id);

	return request->location == NULL
			   ? shipped_from
			   : pool_get(shipped_from->item,
						  location_by_name(request->shop, request->location)->number);
}

/* Units that go to one location make one movement, wherever they were shipped from. */
static int64 *
units_to_restock(const OrderRow *order, const OrderRequest *request, const int64 *units)
{
	int64 *restocked = order_no_units(order);
	ListCell *cell;

	if (request->restock && request->location == NULL)
		memcpy(restocked, units, order->lines.count * sizeof(int64));
	foreach (cell, request->restock && request->location != NULL ? order_items(order) : NIL)
	{
		const ItemLines *lines = lfirst(cell);

		restocked[linitial_int(lines->indexes)] = item_lines_sum(lines, units);
	}
	return restocked;
}

Verdict
order_return_lines(OrderRow *order, const OrderRequest *request)
{
	Cause cause = cause_of("return", order, request);
	bool counted = false;
	Needs needs = {0};
	Verdict verdict;
	int64 *restocked;
	int64 *units;

	if (!choose_units(order, request, RETURN, &units, &verdict))
		return verdict;
	restocked = units_to_restock(order, request, units);
	order_need_counts(&needs, order, units);
	for (int i = 0; i < order->lines.count; i++)
	{
		if (restocked[i] > 0)
			need_restock(&needs, pool_for_return(&order->lines.at[i], request), restocked[i],
						 request->occurred_at);
	}
	needs_hold(&needs);

	for (int i = 0; i < order->lines.count; i++)
	{
		if (restocked[i] > 0)
			counted |=
				ledger_add(pool_for_return(&order->lines.at[i], request), restocked[i], &cause);
	}
	order_uncount(order, units);
	finish(order, RETURN,
		   (News){.kind = EVENT_RETURNED, .units = units, .restock = request->restock});
	return verdict_of_report(counted);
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
	order->address = NULL;
	order->approved = decision;
	if (decision == APPROVAL_REFUSED)
		reject(order);
	order_save(order);
	return ACCEPTED;
}
