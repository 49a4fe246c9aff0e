/*
 * amend.c
 *		Changing an order's deadline or its lines.  To revive an order is to amend it from nothing.
 */
#include "postgres.h"

#include "domain/orders/order.h"
#include "domain/orders/payment_ref.h"
#include "tables/call.h"
#include "utils/timestamp.h"

typedef struct Amendment
{
	OrderRow *order;
	const OrderRequest *request;
	bool revives;
	Verdict verdict;
	Sale *sale;
	int64 *given_up; /* by line */
	Sourcing added;	 /* the units by which items grow */
	int16 kept_location;
	int64 sale_units_given_up;
} Amendment;

static Verdict
check_editable(OrderRow *order, const OrderRequest *request)
{
	Verdict verdict = order_check_step(order, STEP_EDIT);

	if (request->paid && order_is_firm(order))
		return ACCEPTED;
	return is_ok(verdict) && order_expire_if_overdue(order) ? REFUSED(EXPIRED) : verdict;
}

Verdict
order_extend(OrderRow *order, const OrderRequest *request)
{
	Verdict verdict = check_editable(order, request);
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

		if (order->lines.at[i].quantity - order->lines.at[i].cancelled == amendment->given_up[i] ||
			(keeps_any && order_compare_locations(order, location, amendment->kept_location) >= 0))
			continue;
		amendment->kept_location = location;
		keeps_any = true;
	}
	if (keeps_any)
		amendment->added.locations = (Numbers){1, &amendment->kept_location};
}

/* Sets the units that each line gives up, or refuses.  Returns the units by which items grow. */
static Lines
compare_lines(Amendment *amendment)
{
	const OrderRow *order = amendment->order;
	Lines wanted = amendment->request->lines;
	Lines added = {
		0, memcpy(palloc(wanted.count * sizeof(Line)), wanted.at, wanted.count * sizeof(Line))};
	int64 *left = order_units_left(order);
	int64 *quantities = order_quantities(order);
	ListCell *cell;

	foreach (cell, order_items_by_preference(order))
	{
		const ItemLines *own = lfirst(cell);
		Line *line =
			bsearch(&(Line){.sku = own->sku}, added.at, wanted.count, sizeof(Line), lines_compare);
		int64 more = (line != NULL ? line->quantity : 0) - item_lines_sum(own, quantities);

		if (line != NULL)
			line->quantity = Max(more, 0);
		if (more < 0 && item_lines_give_up(order, own, -more, left, amendment->given_up) > 0 &&
			is_ok(amendment->verdict))
			amendment->verdict = REFUSED_WITH(EXCEEDS_ORDER, detail_of("sku", own->sku));
	}
	for (int i = 0; i < wanted.count; i++)
	{
		if (added.at[i].quantity > 0)
			added.at[added.count++] = added.at[i];
	}
	return added;
}

/*
 * A line that goes stays in the list with no units, so that the others keep their numbers.
 * Returns whether anything changes.
 */
static bool
plan_lines(Amendment *amendment)
{
	const OrderRow *order = amendment->order;
	bool changes;

	amendment->given_up = order_no_units(order);
	amendment->added = (Sourcing){.shop = order->shop,
								  .lines = amendment->revives ? amendment->request->lines
															  : compare_lines(amendment),
								  .locations = order->locations,
								  .unsplit = order->unsplit,
								  .sale_id = order->sale_id};
	amendment->sale_units_given_up = order_sale_units_among(order, amendment->given_up);
	if (order->unsplit && !amendment->revives)
		keep_together(amendment);

	changes = amendment->added.lines.count > 0;
	for (int i = 0; i < order->lines.count; i++)
		changes |= amendment->given_up[i] > 0;
	return changes;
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
	if (is_ok(verdict) && sale_units > 0 && !amendment->revives)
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
	if (!amendment->revives)
		order_need_items(&needs, order, order_units_left(order));
	sourcing_need(&needs, added);
	needs_hold(&needs);

	call_refresh();
	if (amendment->sale != NULL)
		sale_settle(amendment->sale);
}

/* Makes a cancelled order a paid one of no units.  One that ran out while in review is so again. */
static void
reopen(OrderRow *order)
{
	for (int i = 0; i < order->lines.count; i++)
		order->lines.at[i].quantity = 0;
	order_enter(order, ORDER_PAID);
	order->cancelled_at = NO_TIME;
	order->cancel_reason = order->payment_ref = NULL;
	order->in_review = order->address != NULL;
}

static void
apply(const Amendment *amendment)
{
	OrderRow *order = amendment->order;
	Lines added = amendment->added.lines;
	const List *items;

	if (amendment->revives)
		reopen(order);
	sale_add_to_counts(order->sale_id, order->buyer, amendment->added.sale_units);
	(void) order_drop_sale_units(order, amendment->given_up);
	order_exchange(order, amendment->given_up, &amendment->added,
				   (Cause){.kind = amendment->revives ? "revive" : "amend",
						   .idempotency_key = amendment->request->idempotency_key});
	items = order_items(order);
	for (const Line *line = added.at; line < added.at + added.count; line++)
	{
		if (line->sale_units > 0)
			order->lines.at[linitial_int(item_lines_of(items, line->sku)->indexes)].sale_units +=
				line->sale_units;
	}
	if (amendment->revives)
		return;
	if (added.count > 0 && order->status != ORDER_PAID)
		payment_refs_outdate(order);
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
	if (!plan_lines(amendment))
	{
		verdict->replayed = is_ok(*verdict) && request->idempotency_key == NULL;
		return true;
	}
	if (is_ok(*verdict))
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
	if (is_ok(*verdict) && !amendment->revives)
		*verdict = check_editable(order, request);
	if (is_ok(*verdict))
		apply(amendment);
	return true;
}

Verdict
order_amend(OrderRow *order, const OrderRequest *request)
{
	Amendment amendment = {
		.order = order, .request = request, .verdict = check_editable(order, request)};

	if (is_ok(amendment.verdict))
		call_attempt(try_amend, &amendment);
	return amendment.verdict;
}

/*
 * Makes an order whose time has run out a paid one, if the rules allow.  The caller saves it.
 * Sets the detail of a refusal that is worth another try.
 */
bool
order_revive(OrderRow *order, Jsonb **detail)
{
	OrderRequest request = {.lines.at = palloc(order->lines.count * sizeof(Line))};
	Amendment amendment = {.order = order, .request = &request, .revives = true};
	const int64 *quantities = order_quantities(order);
	ListCell *cell;

	if (!order_has_run_out(order))
		return false;
	foreach (cell, order_items(order))
	{
		const ItemLines *lines = lfirst(cell);

		if (item_lines_sum(lines, quantities) > 0)
			request.lines.at[request.lines.count++] =
				(Line){.sku = lines->sku, .quantity = item_lines_sum(lines, quantities)};
	}
	qsort(request.lines.at, request.lines.count, sizeof(Line), lines_compare);
	call_attempt(try_amend, &amendment);
	if (is_contended_refusal(amendment.verdict))
		*detail = amendment.verdict.detail;
	return is_ok(amendment.verdict);
}
