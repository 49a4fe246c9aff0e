/*
 * lines.c
 *		Reading and writing an order's lines.
 *
 * A line is an item at one location.  The first is in the order's own row, and the others
 * are rows of their own.
 * They change only together with the order's row, so its lock covers them too.
 */
#include "postgres.h"

#include "domain/orders/order.h"
#include "tables/row.h"
#include "utils/memutils.h"

/* A pending one with no deadline as yet */
OrderRow
order_new(const char *shop, const char *order_key, TimestampTz created_at, OrderLines lines)
{
	return (OrderRow){.created_at = created_at,
					  .changed_at = created_at,
					  .expires_at = NO_TIME,
					  .paying_since = NO_TIME,
					  .paid_at = NO_TIME,
					  .shipped_at = NO_TIME,
					  .cancelled_at = NO_TIME,
					  .payment_since = NO_TIME,
					  .deferred_at = NO_TIME,
					  .status = ORDER_PENDING,
					  .order_key = order_key,
					  .shop = shop,
					  .lines = lines};
}

bool
order_was_placed_with(const OrderRow *order, Lines lines)
{
	const OrderLine *stored = order->lines.at;
	const OrderLine *end = stored + order->lines.count;
	int count = 0;

	for (; stored < end && stored->placed > 0; count++)
	{
		Line placed = {.sku = stored->sku};
		const Line *line = bsearch(&placed, lines.at, lines.count, sizeof(Line), lines_compare);

		while (stored < end && strcmp(stored->sku, placed.sku) == 0)
			placed.quantity += (stored++)->placed;
		if (line == NULL || line->quantity != placed.quantity)
			return false;
	}
	return count == lines.count;
}

/* For an order that has just been read */
void
order_read_lines(OrderRow *order)
{
	LineRow stored = {.order_key = order->order_key, .shop = order->shop};
	int most = (int) Min(Max(order->more_lines, 0), MaxAllocSize / sizeof(LineRow));
	RowScan *scan;

	order->lines = (OrderLines){1, palloc((most + 1) * sizeof(OrderLine))};
	order->lines.at[0] = order->first;
	if (order->more_lines == 0)
		return;

	order->line_rows = palloc(most * sizeof(LineRow));
	scan = row_scan(LINE_BY_NUMBER, &stored.row, (Range){.equal = 2});
	while (order->lines.count <= most && row_next(scan, &stored.row))
	{
		order->line_rows[order->lines.count - 1] = stored;
		order->lines.at[order->lines.count++] = stored.line;
	}
	row_scan_end(scan);
	if (order->lines.count != order->more_lines + 1)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("lines of order \"%s\" are missing from stock.order_line",
							   order->order_key)));
}

static bool
has_changed(const OrderLine *line, const OrderLine *stored)
{
	return line->quantity != stored->quantity || line->shipped != stored->shipped ||
		   line->cancelled != stored->cancelled || line->returned != stored->returned ||
		   line->sale_units != stored->sale_units || line->backordered != stored->backordered;
}

/* The views show an item under its first line, and add the lines that repeat it. */
static bool
repeats_item(const OrderRow *order, int index)
{
	const OrderLine *line = &order->lines.at[index];

	/* An item's lines that were placed lie together. */
	for (int i = index - 1; i >= (line->placed > 0 ? index - 1 : 0); i--)
	{
		if (item_id_of(order->lines.at[i].pool_id) == item_id_of(line->pool_id))
			return true;
	}
	return false;
}

/* Writes the lines after the first that are new or have changed.  So many are stored already. */
void
order_write_lines(OrderRow *order, int nstored)
{
	int nrows = order->lines.count - 1;

	if (nrows > nstored)
	{
		LineRow *rows = palloc(nrows * sizeof(LineRow));

		order->line_rows =
			nstored > 0 ? memcpy(rows, order->line_rows, nstored * sizeof(LineRow)) : rows;
	}
	for (int i = 0; i < nrows; i++)
	{
		const OrderLine *line = &order->lines.at[i + 1];
		LineRow *stored = &order->line_rows[i];

		if (i >= nstored)
		{
			*stored = (LineRow){.line = *line,
								.number = i + 2,
								.repeats = repeats_item(order, i + 1),
								.order_key = order->order_key,
								.shop = order->shop};
			row_insert(TABLE_LINE, &stored->row);
		}
		else if (has_changed(line, &stored->line))
		{
			stored->line = *line;
			stored->row.mine = true;
			row_update(&stored->row);
		}
	}
}

/* Sets the columns of the order's row that follow from its lines and its status. */
void
order_sum_up(OrderRow *order)
{
	bool units_left = false;
	bool units_held = false;

	for (const OrderLine *line = order->lines.at; line < order->lines.at + order->lines.count;
		 line++)
	{
		units_left |= line->quantity > line->shipped + line->cancelled;
		units_held |= line->quantity > line->shipped + line->cancelled + line->backordered;
	}
	order->first = order->lines.at[0];
	order->more_lines = order->lines.count - 1;
	order->to_ship = order_is_firm(order) && units_held;
	order->finished =
		order->status == ORDER_CANCELLED || (order->status == ORDER_PAID && !units_left);
}

/* The index of the order's line for a pool, which is a new one with no units if it has none */
int
order_add_line(OrderRow *order, const Pool *pool)
{
	OrderLines *lines = &order->lines;

	for (int i = 0; i < lines->count; i++)
	{
		if (lines->at[i].pool_id == pool->id)
			return i;
	}
	lines->at = repalloc(lines->at, (lines->count + 1) * sizeof(OrderLine));
	lines->at[lines->count] =
		(OrderLine){.pool_id = pool->id, .moved_at = NO_TIME, .sku = pool->item->stored.sku};
	return lines->count++;
}
