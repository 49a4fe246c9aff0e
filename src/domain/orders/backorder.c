/*
 * backorder.c
 *	  Each pool's queue of backordered units.
 *
 * An entry changes only with its order's line, under the order's lock, and with a bucket of the
 * pool's allowance held or a credit written.
 */
#include "postgres.h"

#include "domain/orders/order.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

#define MOMENT_US (100 * INT64CONST(1000))

static Counter *
allowance_of(int64 pool_id)
{
	return counter_get(allowance_id_of(pool_id));
}

static void
enqueue(const OrderRow *order, const OrderLine *line, int64 units, TimestampTz since)
{
	BackorderRow entry = {.pool_id = line->pool_id,
						  .since = since,
						  .id = call_next_id(),
						  .quantity = units,
						  .order_key = order->order_key,
						  .shop = order->shop,
						  .sku = line->sku};

	row_insert(TABLE_BACKORDER, &entry.row);
}

/*
 * Queues units that the line counts as backordered already.  They may rest on the pool's held
 * units, which a taker must then not get on what it read before this commits.
 */
void
backorder_add(const OrderRow *order, const OrderLine *line, int64 units)
{
	(void) counter_move(allowance_of(line->pool_id), 0, units, 0);
	counter_outdate_readers(counter_get(line->pool_id));
	enqueue(order, line, units, GetCurrentTimestamp());
}

/* Queues all such units, as of the order's own time and whatever the allowance, which is held
 * whole. */
void
backorder_import(const OrderRow *order, const OrderLine *line)
{
	(void) counter_overpromise(allowance_of(line->pool_id), line->backordered, 0, 0);
	enqueue(order, line, line->backordered, order->created_at);
}

/* The caller sees to the order's line. */
void
backorder_shorten(BackorderRow *entry, int64 units)
{
	allowance_give_back(allowance_of(entry->pool_id), units);
	entry->row.mine = true;
	entry->quantity -= units;
	if (entry->quantity > 0)
		row_update(&entry->row);
	else
		row_delete(&entry->row);
}

/* Gives up the line's units that were backordered last. */
void
backorder_drop(const OrderRow *order, OrderLine *line, int64 units)
{
	Counter *pool = counter_get(line->pool_id);
	BackorderRow entry = {.order_key = order->order_key, .shop = order->shop};
	RowScan *scan = row_scan(BACKORDER_BY_ORDER, &entry.row, (Range){.equal = 2, .backward = true});

	line->backordered -= units;
	while (units > 0 && row_next(scan, &entry.row))
	{
		int64 dropped = entry.pool_id == line->pool_id ? Min(units, entry.quantity) : 0;

		if (dropped > 0)
			backorder_shorten(&entry, dropped);
		units -= dropped;
	}
	row_scan_end(scan);

	/*
	 * The pool is held already, unless it got its safety stock while this waited.  That is out of
	 * the lock order, so after a moment it is left to the worker.
	 */
	if (counter_owes_beside_units(pool) &&
		counter_hold_until(pool, (Demand){0}, GetCurrentTimestamp() + MOMENT_US))
		counter_cover_debt(pool, counter_level(allowance_of(line->pool_id)).figures.reserved);
}
