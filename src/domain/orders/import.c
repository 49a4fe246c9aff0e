/*
 * import.c
 *	  Taking over another system's orders.
 *
 * No rule refuses them, so each is written in full when its key is claimed.  Their units are
 * promised afterwards, in the caller's order, from pools that are held whole.  The movements are
 * written in the order of keys again, so that they go into both of their indexes in order.
 */
#include "postgres.h"

#include "domain/levels/policy.h"
#include "domain/names.h"
#include "domain/orders/import.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "shared/settings.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* An order's place in the order of keys.  Sorting seldom has to go to the key itself. */
typedef struct Turn
{
	uint64 prefix; /* the key's first bytes */
	Import *import;
} Turn;

typedef struct Turns
{
	int count;
	Turn *at;
} Turns;

static int
compare_lines(const void *a, const void *b)
{
	const OrderLine *first = a;
	const OrderLine *second = b;
	int order = strcmp(first->sku, second->sku);

	return order != 0 ? order : location_of(first->pool_id) - location_of(second->pool_id);
}

/* Sets one line for each pool, in the order of their SKUs. */
static Verdict
make_lines(const char *shop, const Import *import, TimestampTz at, OrderLines *lines)
{
	OrderLine *made = palloc(import->nlines * sizeof(OrderLine));

	for (int i = 0; i < import->nlines; i++)
	{
		const ImportLine *given = &import->lines[i];
		Line line = {.sku = given->sku};
		Verdict verdict = lines_resolve(shop, (Lines){1, &line});

		if (is_ok(verdict))
			verdict = pool_resolve(line.item, given->location, true, &line.pool);
		if (!is_ok(verdict))
			return verdict;
		made[i] = (OrderLine){.pool_id = line.pool->id,
							  .quantity = given->quantity,
							  .placed = given->quantity,
							  .shipped = given->shipped,
							  .moved_at = at,
							  .sku = given->sku};
	}

	qsort(made, import->nlines, sizeof(OrderLine), compare_lines);
	*lines = (OrderLines){1, made};
	for (const OrderLine *line = made + 1; line < made + import->nlines; line++)
	{
		OrderLine *last = &made[lines->count - 1];

		if (last->pool_id != line->pool_id)
			made[lines->count++] = *line;
		else
		{
			last->placed = last->quantity += line->quantity;
			last->shipped += line->shipped;
		}
	}
	return ACCEPTED;
}

static void
set_status(OrderRow *order, const Import *import, TimestampTz now)
{
	order->status = import->status;
	order->hold_until =
		import->expires_at != NO_TIME ? import->expires_at : now + stock_settings.order_ttl_us;
	order->expires_at = import->expires_at;
	order->paid_at = import->paid_at;
	order->payment_ref = import->payment_ref;

	if (order->status == ORDER_PENDING)
		order->expires_at = order->hold_until;
	else if (order->status == ORDER_PAYING)
		order->paying_since = order->created_at;
	else if (order->status == ORDER_CANCELLED)
		order->cancelled_at = Max(order->created_at, order->paid_at);
	else
	{
		order->expires_at = NO_TIME;
		order->paid_at = import->paid_at != NO_TIME ? import->paid_at : order->created_at;
	}
	if (order->payment_ref != NULL && order->status != ORDER_CANCELLED)
		order->payment_since = order->status == ORDER_PAID ? order->paid_at : order->created_at;
}

/* The units of each SKU, wherever they are */
static Lines
sum_lines(const Import *import)
{
	Line *all = palloc(import->nlines * sizeof(Line));
	Lines sums = {1, all};

	for (int i = 0; i < import->nlines; i++)
		all[i] = (Line){.sku = import->lines[i].sku, .quantity = import->lines[i].quantity};
	qsort(all, import->nlines, sizeof(Line), lines_compare);
	for (const Line *line = all + 1; line < all + import->nlines; line++)
	{
		if (strcmp(all[sums.count - 1].sku, line->sku) != 0)
			all[sums.count++] = *line;
		else
			all[sums.count - 1].quantity += line->quantity;
	}
	return sums;
}

/* A cancelled order has no sources. */
static Receipt
receipt_for(Verdict verdict, const OrderRow *order)
{
	return (Receipt){verdict, order, order->status != ORDER_CANCELLED};
}

static Receipt
answer_repeat(const OrderRow *order, const Import *import)
{
	if (!same_text(order->buyer, import->buyer) || !order_was_placed_with(order, sum_lines(import)))
		return (Receipt){.verdict = REFUSED(KEY_CONFLICT)};
	return receipt_for(REPLAYED, order);
}

/* The order as it will be written; or a refusal, and an order that has only its key. */
static Receipt
draft(const char *shop, const Import *import, TimestampTz now)
{
	TimestampTz created_at = import->created_at != NO_TIME ? import->created_at
							 : import->paid_at != NO_TIME  ? import->paid_at
														   : now;
	OrderLines lines;
	Verdict verdict = make_lines(shop, import, created_at, &lines);
	OrderRow *order = palloc(sizeof(OrderRow));

	if (!is_ok(verdict))
		*order = (OrderRow){.shop = shop, .order_key = import->order_key};
	else
	{
		*order = order_new(shop, import->order_key, created_at, lines);
		order->changed_at = now;
		order->buyer = import->buyer;
		set_status(order, import, now);
		order_sum_up(order);
	}
	return receipt_for(verdict, order);
}

static Receipt
claim(const Import *import)
{
	OrderRow *order = unconstify(OrderRow *, import->receipt.order);

	/* A repeat replays even if its item has got a second location since. */
	if (!is_ok(import->receipt.verdict))
	{
		if (!row_find(ORDER_BY_KEY, &order->row))
			return (Receipt){.verdict = import->receipt.verdict};
	}
	else if (row_claim(ORDER_BY_KEY, &order->row, true) == CLAIM_INSERTED)
	{
		order_write_lines(order, 0);
		order_note_deadline(order);
		return import->receipt;
	}
	order_read_lines(order);
	return answer_repeat(order, import);
}

static Turn
turn_of(Import *import)
{
	Turn turn = {.import = import};

	memcpy(&turn.prefix, import->order_key, strnlen(import->order_key, sizeof(turn.prefix)));
	turn.prefix = pg_ntoh64(turn.prefix);
	return turn;
}

static int
compare_turns(const void *a, const void *b)
{
	const Turn *first = a;
	const Turn *second = b;
	int order;

	if (first->prefix != second->prefix)
		return first->prefix < second->prefix ? -1 : 1;
	order = strcmp(first->import->order_key, second->import->order_key);
	return order != 0 ? order : first->import < second->import ? -1 : 1;
}

/* Drafting in the caller's order lays the orders out in memory as every later pass reads them. */
static Turns
claim_keys(const char *shop, Import *imports, int count)
{
	TimestampTz now = GetCurrentTimestamp();
	Turn *turns = palloc(count * sizeof(Turn));
	const OrderRow *last = NULL;
	int nturns = 0;

	for (Import *import = imports; import < imports + count; import++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!is_ok(import->receipt.verdict))
			continue;
		import->receipt = draft(shop, import, now);
		turns[nturns++] = turn_of(import);
	}
	qsort(turns, nturns, sizeof(Turn), compare_turns);
	entries_postpone(TABLE_ORDER);
	for (int i = 0; i < nturns; i++)
	{
		Import *import = turns[i].import;

		/* A repeat shares the first one's order, whose backorders are still to be worked out. */
		CHECK_FOR_INTERRUPTS();
		import->receipt = last != NULL && strcmp(last->order_key, import->order_key) == 0
							  ? answer_repeat(last, import)
							  : claim(import);
		last = import->receipt.order != NULL ? import->receipt.order : last;
	}
	entries_catch_up(TABLE_ORDER);
	return (Turns){nturns, turns};
}

/* NULL unless this call has written it */
static OrderRow *
new_order(const Import *import)
{
	Verdict verdict = import->receipt.verdict;

	return is_ok(verdict) && !verdict.replayed ? unconstify(OrderRow *, import->receipt.order)
											   : NULL;
}

static int64
open_units(const OrderRow *order, const OrderLine *line)
{
	return order->status != ORDER_CANCELLED ? line->quantity - line->shipped : 0;
}

static bool
takes_backorders(const Pool *pool)
{
	PolicyRow policy = policy_read(pool);

	return policy_takes_backorders(&policy);
}

static void
hold_pools(const Import *imports, int count)
{
	Needs needs = {0};

	for (const Import *import = imports; import < imports + count; import++)
	{
		const OrderRow *order = new_order(import);

		for (int i = 0; order != NULL && i < order->lines.count; i++)
		{
			Pool *pool = pool_by_id(order->lines.at[i].pool_id);

			if (pool->wanted > 0 || open_units(order, &order->lines.at[i]) == 0)
				continue;
			pool->wanted = 1;
			need_whole_pool(&needs, pool);
			need_whole_allowance(&needs, pool, takes_backorders);
		}
	}
	needs_hold(&needs);
	call_refresh();
}

/* Returns the line's movement, which is nothing if all its units are shipped or backordered. */
static Figures
promise_line(const OrderRow *order, OrderLine *line)
{
	Pool *pool = pool_by_id(line->pool_id);
	int64 units = open_units(order, line);
	bool firm = order_is_firm(order);
	Figures figures;

	if (units == 0)
		return (Figures){0};
	pool_open(pool);
	pool_renew(pool);
	pool->licence = LICENCE_SAFETY_STOCK;
	if (pool_allowance(pool) != NULL && takes_backorders(pool))
		line->backordered = units - pool_supply(pool, SUPPLY_COMMITTED, units);
	units -= line->backordered;
	figures = pool_level(pool).figures;
	if (figures.reserved + figures.allocated + pool_backordered(pool) + line->quantity >
		2 * MAX_UNITS)
		ledger_raise_overflow(pool->item);

	figures = counter_overpromise(pool->counter, firm ? 0 : units, firm ? units : 0,
								  pool_backordered(pool));
	if (line->backordered > 0)
		backorder_import(order, line);
	return figures;
}

/* Returns the movement of each line. */
static Figures *
promise_order(OrderRow *order)
{
	Figures *deltas = palloc(order->lines.count * sizeof(Figures));
	bool waits = false;

	for (int i = 0; i < order->lines.count; i++)
	{
		deltas[i] = promise_line(order, &order->lines.at[i]);
		waits |= order->lines.at[i].backordered > 0;
	}
	if (waits)
		order_save(order);
	return deltas;
}

static void
write_movements(const Import *import, TimestampTz now)
{
	const OrderRow *order = import->receipt.order;

	for (int i = 0; i < order->lines.count; i++)
	{
		const OrderLine *line = &order->lines.at[i];

		if (!figures_are_zero(import->deltas[i]))
			ledger_write((Account){line->pool_id, line->sku, order->shop}, import->deltas[i],
						 &(Cause){.kind = "import", .order_key = order->order_key, .at = now});
	}
}

/* Sets each one's receipt. */
void
orders_import(const char *shop, Import *imports, int count)
{
	Turns turns = claim_keys(shop, imports, count);
	TimestampTz now;

	hold_pools(imports, count);
	for (Import *import = imports; import < imports + count; import++)
	{
		CHECK_FOR_INTERRUPTS();
		if (new_order(import) != NULL)
			import->deltas = promise_order(new_order(import));
	}
	now = GetCurrentTimestamp();
	for (int i = 0; i < turns.count; i++)
	{
		if (new_order(turns.at[i].import) != NULL)
			write_movements(turns.at[i].import, now);
	}
}
