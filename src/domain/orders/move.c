/*
 * move.c
 *		Moving an order's unshipped units to another location.
 */
#include "postgres.h"

#include "domain/orders/order.h"
#include "tables/call.h"

typedef struct Move
{
	OrderRow *order;
	const OrderRequest *request;
	int16 location;
	Lines taken;	 /* there */
	int64 *given_up; /* by line */
	Verdict verdict;
} Move;

/* So that the order holds so many of an item there.  elsewhere is what each line has to give. */
static void
plan_item(Move *move, const ItemLines *lines, int64 wanted, const int64 *left,
		  const int64 *elsewhere)
{
	int64 missing = wanted - (item_lines_sum(lines, left) - item_lines_sum(lines, elsewhere));

	if (missing <= 0)
		return;
	(void) item_lines_give_up(move->order, lines, missing, elsewhere, move->given_up);
	move->taken.at[move->taken.count++] = (Line){.sku = lines->sku, .quantity = missing};
}

static Verdict
plan(Move *move)
{
	const OrderRow *order = move->order;
	const List *items = order_items_by_preference(order);
	Lines wanted = move->request->lines;
	int64 *left = order_units_left(order);
	int64 *elsewhere = order_no_units(order);

	for (int i = 0; i < order->lines.count; i++)
		elsewhere[i] = location_of(order->lines.at[i].pool_id) != move->location
						   ? left[i]
						   : order->lines.at[i].backordered;
	move->given_up = order_no_units(order);
	move->taken.at = palloc(list_length(items) * sizeof(Line));

	for (int n = 0; wanted.count == 0 && n < list_length(items); n++)
		plan_item(move, list_nth(items, n), item_lines_sum(list_nth(items, n), left), left,
				  elsewhere);
	for (const Line *line = wanted.at; line < wanted.at + wanted.count; line++)
	{
		const ItemLines *lines = item_lines_of(items, line->sku);

		if (line->quantity > item_lines_sum(lines, left))
			return REFUSED_WITH(EXCEEDS_ORDER, detail_of("sku", line->sku));
		plan_item(move, lines, line->quantity, left, elsewhere);
	}
	qsort(move->taken.at, move->taken.count, sizeof(Line), lines_compare);
	return move->taken.count > 0 ? ACCEPTED : REPLAYED;
}

static bool
try_move(void *arg)
{
	Move *move = arg;
	OrderRow *order = move->order;
	Sourcing sourcing = {.shop = order->shop,
						 .lines = move->taken,
						 .locations = {1, &move->location},
						 .from_stock = true};
	Needs needs = {0};

	move->verdict = lines_resolve(order->shop, move->taken);
	if (is_ok(move->verdict))
		move->verdict = sourcing_plan(&sourcing);
	if (!is_ok(move->verdict))
		return true;

	call_make_undoable();
	sourcing_need(&needs, &sourcing);
	order_need_items(&needs, order, move->given_up);
	needs_hold(&needs);
	call_refresh();
	if (!sourcing_settle(&sourcing) || !sourcing_confirm(&sourcing, &move->verdict))
		return false;
	if (is_ok(move->verdict))
	{
		order_exchange(order, move->given_up, &sourcing, (Cause){.kind = "move"});
		order_save(order);
	}
	return true;
}

Verdict
order_relocate(OrderRow *order, const OrderRequest *request)
{
	Move move = {.order = order, .request = request};
	const LocationRow *location;

	move.verdict = location_resolve(order->shop, request->location, &location);
	if (!is_ok(move.verdict))
		return move.verdict;
	if (order->status == ORDER_CANCELLED)
		return REFUSED(ALREADY_CANCELLED);
	move.location = (int16) location->number;
	move.verdict = plan(&move);
	if (is_ok(move.verdict) && !move.verdict.replayed)
		call_attempt(try_move, &move);
	return move.verdict;
}
