/*
 * fill.c
 *	  Giving a pool's units to its backorders, in turn.
 *
 * The pool is held before the orders, against the lock order, so this waits for no order.  One
 * that is locked is passed over, and its share is left in the pool.
 */
#include "postgres.h"

#include "domain/orders/fill.h"
#include "domain/orders/order.h"
#include "tables/call.h"
#include "tables/row.h"

#define ENTRIES_AT_ONCE 1000

typedef struct Fill
{
	OrderRow order;
	int64 units;
} Fill;

static bool
comes_after(const BackorderRow *entry, const Filling *filling)
{
	return entry->since != filling->since || entry->id > filling->id;
}

/* The next BackorderRows, as far as so many units reach */
static List *
next_entries(const Pool *pool, const Filling *filling, int64 units)
{
	BackorderRow entry = {.pool_id = pool->id, .since = filling->since};
	RowScan *scan =
		row_scan(BACKORDER_BY_TURN, &entry.row,
				 (Range){.equal = 1, .bound = filling->id != 0 ? BOUND_AT_LEAST : BOUND_NONE});
	List *entries = NIL;

	while (units > 0 && list_length(entries) < ENTRIES_AT_ONCE && row_next(scan, &entry.row))
	{
		if (!comes_after(&entry, filling))
			continue;
		entries = lappend(entries, memcpy(palloc(sizeof(entry)), &entry, sizeof(entry)));
		units -= entry.quantity;
	}
	row_scan_end(scan);
	return entries;
}

/* Locks an entry and its order, which joins the list.  NULL if somebody else has got to either. */
static Fill *
lock_entry(BackorderRow *entry, List **fills)
{
	Fill *fill = call_recall(MEMO_FILL, 0, entry->order_key);

	if (fill == NULL)
	{
		fill = palloc(sizeof(Fill));
		*fill = (Fill){.order = {.order_key = entry->order_key, .shop = entry->shop}};
		if (!row_lock_until(ORDER_BY_KEY, &fill->order.row, NO_TIME))
			return NULL;
		call_remember(MEMO_FILL, 0, entry->order_key, fill);
		*fills = lappend(*fills, fill);
	}
	return row_try_lock(&entry->row) ? fill : NULL;
}

static void
fill_order(const Pool *pool, OrderRow *order, int64 filled)
{
	int64 *units;
	int i;

	order_read_lines(order);
	i = order_add_line(order, pool);
	if (order->status == ORDER_CANCELLED || order->lines.at[i].backordered < filled)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("order \"%s\" disagrees with stock.backorder", order->order_key),
				 errhint("stock.audit() names damaged items, and stock.repair() mends them.")));
	order->lines.at[i].backordered -= filled;
	order_promise(order, &order->lines.at[i], filled, (Cause){.kind = "fill"});
	order_save(order);

	units = order_no_units(order);
	units[i] = filled;
	order_announce(order, (News){.kind = EVENT_BACKORDER_FILLED,
								 .units = units,
								 .location = pool_location(pool)->location});
}

/* Returns how many orders got units. */
static int
fill_orders(const Pool *pool, List *fills)
{
	int filled = 0;
	ListCell *cell;

	if (fills == NIL)
		return 0;
	orders_postpone_entries();
	foreach (cell, fills)
	{
		Fill *fill = lfirst(cell);

		if (fill->units == 0)
			continue;
		fill_order(pool, &fill->order, fill->units);
		filled++;
	}
	orders_catch_up_entries();
	return filled;
}

/*
 * Fills the next orders from the units that are held, along with a bucket of the allowance.
 * Returns whether it stopped short of those units.
 */
bool
fill_next(Pool *pool, Filling *filling)
{
	int64 units = counter_held_units(pool->counter) - filling->kept;
	List *entries = next_entries(pool, filling, units);
	List *fills = NIL;
	ListCell *cell;

	foreach (cell, entries)
	{
		BackorderRow *entry = lfirst(cell);
		int64 share = Min(entry->quantity, units);
		Fill *fill = lock_entry(entry, &fills);

		units -= share;
		filling->since = entry->since;
		filling->id = entry->id;
		if (fill == NULL)
			filling->kept += share;
		else
		{
			fill->units += share;
			backorder_shorten(entry, share);
		}
	}
	filling->filled += fill_orders(pool, fills);
	return list_length(entries) == ENTRIES_AT_ONCE && units > 0;
}
