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
	Sale *sale;
	OrderLines lines; /* the order's, as they will be */
	Lines added;	  /* the units by which lines grow */
	bool adds_to_sale;
	int64 sale_change; /* net, so that one size can be swapped for another at the limit */
	bool changes;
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

static int64
quantity_before(const OrderRow *order, int i)
{
	return i < order->lines.count ? order->lines.at[i].quantity : 0;
}

/* A line that goes stays in the list with no units, so that the others keep their numbers. */
static void
plan_lines(Amendment *amendment, Lines wanted)
{
	const OrderRow *order = amendment->order;
	OrderLines *lines = &amendment->lines;

	*amendment = (Amendment){.order = amendment->order, .sale = amendment->sale};
	*lines = (OrderLines){order->lines.count,
						  palloc0((order->lines.count + wanted.count) * sizeof(OrderLine))};
	amendment->added.at = palloc(wanted.count * sizeof(Line));
	for (int i = 0; i < order->lines.count; i++)
	{
		lines->at[i] = order->lines.at[i];
		lines->at[i].quantity = 0;
	}

	for (const Line *line = wanted.at; line < wanted.at + wanted.count; line++)
	{
		int found = order_find_line(order, line->sku);
		int i = found >= 0 ? found : lines->count++;
		int64 more = line->quantity - quantity_before(order, i);

		if (found < 0)
			lines->at[i] = (OrderLine){
				.item_id = line->item->stored.id, .moved_at = NO_TIME, .sku = line->sku};
		lines->at[i].quantity = line->quantity;
		if (more <= 0)
			continue;
		amendment->added.at[amendment->added.count++] = (Line){line->sku, more, line->item};
		if (item_is_in_sale(line->item, order->sale_id))
		{
			lines->at[i].sale_units += more;
			amendment->sale_change += more;
			amendment->adds_to_sale = true;
		}
	}

	for (int i = 0; i < lines->count; i++)
	{
		int64 fewer = quantity_before(order, i) - lines->at[i].quantity;
		int64 uncounted = Min(Max(fewer, 0), lines->at[i].sale_units);

		lines->at[i].sale_units -= uncounted;
		amendment->sale_change -= uncounted;
		amendment->changes |= fewer != 0;
	}
}

static Verdict
judge(const Amendment *amendment)
{
	TimestampTz now = GetCurrentTimestamp();
	Verdict verdict = lines_check_archived(amendment->added);

	if (is_ok(verdict))
		verdict = sale_check_exclusive(amendment->sale, amendment->added, now);
	if (is_ok(verdict) && amendment->adds_to_sale)
		verdict = sale_check_window(amendment->sale, now);
	if (is_ok(verdict) && amendment->sale_change > 0)
		verdict =
			sale_check_limits(amendment->sale, amendment->order->buyer, amendment->sale_change);
	return is_ok(verdict) ? lines_check_stock(amendment->added, amendment->order->sale_id,
											  amendment->sale_change)
						  : verdict;
}

/*
 * Holds quota for every added unit, since its item may join the sale meanwhile; and
 * the lines that stay, so that the order can be cancelled if the wait outlasts it.
 */
static void
hold(const Amendment *amendment)
{
	const OrderRow *order = amendment->order;
	Needs needs = {0};

	if (amendment->sale != NULL)
		sale_need_counts(&needs, order->sale_id, order->buyer);
	for (int i = 0; amendment->sale != NULL && i < amendment->added.count; i++)
		need_quota(&needs, order->sale_id, amendment->added.at[i].quantity);
	for (int i = 0; i < amendment->lines.count; i++)
	{
		const OrderLine *line = &amendment->lines.at[i];

		if (line->quantity > 0 || quantity_before(order, i) > 0)
			need_item(&needs, line, Max(line->quantity - quantity_before(order, i), 0));
	}
	needs_hold(&needs);

	call_refresh();
	if (amendment->sale != NULL)
		sale_settle(amendment->sale);
	for (int i = 0; i < amendment->added.count; i++)
		item_settle(amendment->added.at[i].item);
}

static void
apply(const Amendment *amendment, const char *idempotency_key)
{
	OrderRow *order = amendment->order;

	for (int i = 0; i < amendment->lines.count; i++)
	{
		const OrderLine *line = &amendment->lines.at[i];
		int64 change = line->quantity - quantity_before(order, i);

		if (change != 0)
			order_move(order, line, 0, change, 0,
					   (Cause){.kind = "amend", .idempotency_key = idempotency_key});
	}
	sale_add_to_counts(order->sale_id, order->buyer, amendment->sale_change);
	order->lines = amendment->lines;
	order_save(order);
	order_announce(order, (News){.kind = EVENT_AMENDED});
}

Verdict
order_amend(OrderRow *order, const OrderRequest *request)
{
	Amendment amendment = {.order = order};
	Verdict verdict = check_editable(order);

	if (is_ok(verdict))
		verdict = lines_resolve(order->shop, request->lines);
	if (!is_ok(verdict))
		return verdict;

	amendment.sale = order->sale_id != 0 ? sale_by_id(order->sale_id) : NULL;
	plan_lines(&amendment, request->lines);
	if (!amendment.changes)
		return request->idempotency_key == NULL ? REPLAYED : ACCEPTED;
	verdict = judge(&amendment);
	if (!is_ok(verdict))
		return verdict;

	hold(&amendment);
	plan_lines(&amendment, request->lines);
	verdict = judge(&amendment);
	if (is_ok(verdict))
		verdict = check_editable(order);
	if (is_ok(verdict))
		apply(&amendment, request->idempotency_key);
	return verdict;
}
