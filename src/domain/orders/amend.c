/*
 * amend.c
 *		Changing a pending order's deadline or lines.
 */
#include "postgres.h"

#include "domain/orders/order.h"
#include "tables/call.h"
#include "utils/timestamp.h"

typedef struct Amendment
{
	OrderRow *order;
	const OrderRequest *request;
	Verdict verdict;
	Sale *sale;
	int64 *given_up; /* by line */
	Sourcing added;	 /* the units by which items grow */
	int16 kept_location;
	int64 sale_units_given_up;
} Amendment;

static Verdict
check_editable(OrderRow *order)
{
	Verdict verdict = order_check_step(order, STEP_EDIT);

	return is_ok(verdict) && order_expire_if_overdue(order) ? REFUSED(EXPIRED) : verdict;
}

Verdict
order_extend(OrderRow *order, const OrderRequest *request)
{
	Verdict verdict = check_editable(order);
	TimestampTz deadline = GetCurrentTimestamp() + request->duration_us;

	if (is_ok(verdict) && deadline > order->hold_until)
	{
		order->hold_until = order->expires_at = deadline;
		order_save(order);
	}
	return verdict;
}

/* An order that may not be split stays where it is, unless none of its units do. */
static void
keep_together(Amendment *amendment)
{
	const OrderRow *order = amendment->order;
	bool keeps_any = false;

	for (int i = 0; i < order->lines.count; i++)
	{
		int16 location = location_of(order->lines.at[i].pool_id);

		if (order->lines.at[i].quantity == amendment->given_up[i] ||
			(keeps_any && order_compare_locations(order, location, amendment->kept_location) >= 0))
			continue;
		amendment->kept_location = location;
		keeps_any = true;
	}
	if (keeps_any)
		amendment->added.locations = (Numbers){1, &amendment->kept_location};
}

/*
 * A line that goes stays in the list with no units, so that the others keep their numbers.
 * Returns whether anything changes.
 */
static bool
plan_lines(Amendment *amendment, Lines wanted)
{
	const OrderRow *order = amendment->order;
	const List *items = order_items_by_preference(order);
	int64 *before = order_units_left(order);
	Lines added = {0, palloc(wanted.count * sizeof(Line))};
	bool gives_up = false;

	amendment->given_up = order_units_left(order);
	for (const Line *line = wanted.at; line < wanted.at + wanted.count; line++)
	{
		const ItemLines *own = item_lines_of(items, line->sku);
		int64 more = line->quantity - item_lines_sum(own, before);
		ListCell *cell;

		foreach (cell, own->indexes)
			amendment->given_up[lfirst_int(cell)] = 0;
		if (more > 0)
			added.at[added.count++] =
				(Line){.sku = line->sku, .quantity = more, .item = line->item};
		else
			(void) item_lines_give_up(order, own, -more, before, amendment->given_up);
	}
	for (int i = 0; i < order->lines.count; i++)
		gives_up |= amendment->given_up[i] > 0;

	amendment->sale_units_given_up = order_sale_units_among(order, amendment->given_up);
	amendment->added = (Sourcing){.shop = order->shop,
								  .lines = added,
								  .locations = order->locations,
								  .unsplit = order->unsplit,
								  .sale_id = order->sale_id};
	if (order->unsplit)
		keep_together(amendment);
	return gives_up || added.count > 0;
}

/* The sale's limits see the net change, so that one size can be swapped for another at the limit.
 */
static Verdict
judge(Amendment *amendment)
{
	Sourcing *added = &amendment->added;
	int64 sale_units = lines_assign_to_sale(added->lines, added->sale_id);
	TimestampTz now = GetCurrentTimestamp();
	Verdict verdict = lines_check_archived(added->lines);

	added->sale_units = sale_units - amendment->sale_units_given_up;
	if (is_ok(verdict))
		verdict = sale_check_exclusive(amendment->sale, added->lines, now);
	if (is_ok(verdict) && sale_units > 0)
		verdict = sale_check_window(amendment->sale, now);
	if (is_ok(verdict) && added->sale_units > 0)
		verdict = sale_check_limits(amendment->sale, amendment->order->buyer, added->sale_units);
	return verdict;
}

/*
 * Holds quota for every added unit, since its item may join the sale meanwhile; and
 * the lines that stay, so that the order can be cancelled if the wait outlasts it.
 */
static void
hold(const Amendment *amendment)
{
	const OrderRow *order = amendment->order;
	const Sourcing *added = &amendment->added;
	Needs needs = {0};

	if (!added->is_plain)
		call_make_undoable();
	if (amendment->sale != NULL)
		sale_need_counts(&needs, order->sale_id, order->buyer);
	for (int i = 0; amendment->sale != NULL && i < added->lines.count; i++)
		need_quota(&needs, order->sale_id, added->lines.at[i].quantity);
	order_need_items(&needs, order, order_units_left(order));
	sourcing_need(&needs, added);
	needs_hold(&needs);

	call_refresh();
	if (amendment->sale != NULL)
		sale_settle(amendment->sale);
}

static void
apply(const Amendment *amendment)
{
	OrderRow *order = amendment->order;
	Lines added = amendment->added.lines;
	const List *items;

	sale_add_to_counts(order->sale_id, order->buyer, amendment->added.sale_units);
	(void) order_drop_sale_units(order, amendment->given_up);
	order_exchange(
		order, amendment->given_up, &amendment->added,
		(Cause){.kind = "amend", .idempotency_key = amendment->request->idempotency_key});
	items = order_items(order);
	for (const Line *line = added.at; line < added.at + added.count; line++)
	{
		if (line->sale_units > 0)
			order->lines.at[linitial_int(item_lines_of(items, line->sku)->indexes)].sale_units +=
				line->sale_units;
	}
	order_save(order);
	order_announce(order, (News){.kind = EVENT_AMENDED});
}

static bool
try_amend(void *arg)
{
	Amendment *amendment = arg;
	OrderRow *order = amendment->order;
	const OrderRequest *request = amendment->request;
	Verdict *verdict = &amendment->verdict;

	*verdict = lines_resolve(order->shop, request->lines);
	if (!is_ok(*verdict))
		return true;
	amendment->sale = order->sale_id != 0 ? sale_by_id(order->sale_id) : NULL;
	if (!plan_lines(amendment, request->lines))
	{
		verdict->replayed = request->idempotency_key == NULL;
		return true;
	}
	*verdict = judge(amendment);
	if (is_ok(*verdict))
		*verdict = sourcing_plan(&amendment->added);
	if (!is_ok(*verdict))
		return true;

	hold(amendment);
	if (!sourcing_settle(&amendment->added))
		return false;
	*verdict = judge(amendment);
	if (is_ok(*verdict) && !sourcing_confirm(&amendment->added, verdict))
		return false;
	if (is_ok(*verdict))
		*verdict = check_editable(order);
	if (is_ok(*verdict))
		apply(amendment);
	return true;
}

Verdict
order_amend(OrderRow *order, const OrderRequest *request)
{
	Amendment amendment = {.order = order, .request = request, .verdict = check_editable(order)};

	if (is_ok(amendment.verdict))
		call_attempt(try_amend, &amendment);
	return amendment.verdict;
}
