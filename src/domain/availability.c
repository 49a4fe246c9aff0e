/*
 * availability.c
 *	  What a listing page says of each item.
 */
#include "postgres.h"

#include "domain/availability.h"
#include "domain/levels/inbound.h"
#include "domain/levels/policy.h"
#include "domain/orders/sourcing.h"
#include "domain/sales/sale.h"
#include "nodes/bitmapset.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* A whole catalogue is read in calls of so many items, which bounds its memory. */
#define ITEMS_AT_ONCE 2000

typedef struct Reader
{
	const Enquiry *enquiry;
	Numbers locations;
	TimestampTz now;
	bool reads_all;
	int64 last_item_id; /* zero when all have been read */

	/* No pool from the first up to the second has an open inbound. */
	int64 gap_start;
	int64 gap_end;
} Reader;

typedef struct Delivery
{
	TimestampTz due_at;
	int64 units;
} Delivery;

static Reader
begin_reading(const Enquiry *enquiry)
{
	Reader reader = {.enquiry = enquiry, .now = GetCurrentTimestamp()};
	ListCell *cell;

	foreach (cell, enquiry->locations)
	{
		if (location_by_name(enquiry->shop, lfirst(cell)) == NULL)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("locations has \"%s\", which is not a location of the shop",
								   (const char *) lfirst(cell))));
	}
	(void) sourcing_resolve_locations(enquiry->shop, enquiry->locations, &reader.locations);
	return reader;
}

/* Most pools have none, and one search tells that of many. */
static bool
has_open_inbound(Reader *reader, const Pool *pool)
{
	InboundLineRow next = {.pool_id = pool->id};

	if (reader->reads_all)
		return inbound_lines_for(pool) != NIL;
	if (pool->id < reader->gap_start || pool->id > reader->gap_end)
	{
		reader->gap_start = pool->id;
		reader->gap_end =
			row_first(INBOUND_LINE_IF_OPEN, &next.row, (Range){.bound = BOUND_AT_LEAST})
				? next.pool_id
				: PG_INT64_MAX;
	}
	return pool->id == reader->gap_end;
}

static int
compare_deliveries(const void *a, const void *b)
{
	TimestampTz first = ((const Delivery *) a)->due_at;
	TimestampTz second = ((const Delivery *) b)->due_at;

	return first < second ? -1 : first > second ? 1 : 0;
}

/* DT_NOEND if it has no date */
static TimestampTz
due_at_of(const InboundLineRow *line)
{
	InboundRow *inbound = call_recall(MEMO_DUE_AT, 0, line->inbound_key);

	if (inbound == NULL)
	{
		inbound = palloc(sizeof(InboundRow));
		*inbound =
			(InboundRow){.due_at = NO_TIME, .inbound_key = line->inbound_key, .shop = line->shop};
		(void) row_find(INBOUND_BY_KEY, &inbound->row);
		call_remember(MEMO_DUE_AT, 0, line->inbound_key, inbound);
	}
	return inbound->due_at != NO_TIME ? inbound->due_at : DT_NOEND;
}

/* When one more unit would be there, of a pool that has none available; DT_NOEND if nobody knows */
static TimestampTz
next_unit_due(const Pool *pool)
{
	Figures figures = pool_level(pool).figures;
	int64 missing = figures.shortfall + pool_backordered(pool) - figures.available + 1;
	const List *lines = inbound_lines_for(pool);
	Delivery *deliveries = palloc(list_length(lines) * sizeof(Delivery));

	for (int i = 0; i < list_length(lines); i++)
	{
		const InboundLineRow *line = list_nth(lines, i);

		deliveries[i] = (Delivery){due_at_of(line), line->outstanding};
	}
	qsort(deliveries, list_length(lines), sizeof(Delivery), compare_deliveries);
	for (int i = 0; i < list_length(lines); i++)
	{
		missing -= deliveries[i].units;
		if (missing <= 0)
			return deliveries[i].due_at;
	}
	return DT_NOEND;
}

static List *
sellable_pools(const Reader *reader, StockItem *item)
{
	Numbers locations = reader->locations.count > 0 ? reader->locations : item_locations(item);
	List *pools = NIL;

	for (int i = 0; i < locations.count; i++)
	{
		if (item_is_at(item, locations.at[i]) &&
			location_by_number(item->stored.shop, locations.at[i])->sellable)
			pools = lappend(pools, pool_get(item, locations.at[i]));
	}
	return pools;
}

static const char *
state_of(const Reader *reader, StockItem *item, const Availability *found)
{
	Line line = {.sku = item->stored.sku, .item = item};

	if (item->stored.archived)
		return "archived";
	if (!is_ok(sale_check_exclusive(NULL, (Lines){1, &line}, reader->now)))
		return "sale_only";
	return found->available > 0		  ? "in_stock"
		   : found->backorderable > 0 ? "backorder"
									  : "out_of_stock";
}

static void
tell(Reader *reader, StockItem *item)
{
	Availability found = {.sku = item->stored.sku, .known = true};
	List *pools = sellable_pools(reader, item);
	TimestampTz due_at = DT_NOEND;
	ListCell *cell;

	foreach (cell, pools)
	{
		int64 allowance = allowance_left(lfirst(cell));

		found.available = add_units(found.available, pool_show(lfirst(cell)).available);
		found.backorderable = add_units(found.backorderable, Max(allowance, 0));
	}
	foreach (cell, found.available == 0 ? pools : NIL)
	{
		TimestampTz here =
			has_open_inbound(reader, lfirst(cell)) ? next_unit_due(lfirst(cell)) : DT_NOEND;

		due_at = Min(due_at, here);
	}
	found.due_at = due_at != DT_NOEND ? due_at : NO_TIME;
	found.state = state_of(reader, item, &found);
	reader->enquiry->receive(&found, reader->enquiry->arg);
}

void
availability_of_skus(const Enquiry *enquiry, const List *skus)
{
	Reader reader = begin_reading(enquiry);
	ListCell *cell;

	foreach (cell, skus)
	{
		StockItem *item = item_by_sku(enquiry->shop, lfirst(cell));

		if (item != NULL)
			tell(&reader, item);
		else
			enquiry->receive(
				&(Availability){.sku = lfirst(cell), .state = "unknown_sku", .due_at = NO_TIME},
				enquiry->arg);
	}
}

/* A location's pools lie in the order of their items' ids, so each page is read about once. */
static void
read_ahead(const List *items)
{
	int64 first_id = ((const StockItem *) linitial(items))->stored.id;
	int64 last_id = ((const StockItem *) llast(items))->stored.id;
	Bitmapset *stocked = NULL;
	bool backorders = false;
	ListCell *cell;

	foreach (cell, items)
	{
		Numbers locations = item_locations(lfirst(cell));

		/* This makes the counters known to the call. */
		for (int i = 0; i < locations.count; i++)
		{
			backorders |= pool_allowance(pool_get(lfirst(cell), locations.at[i])) != NULL;
			stocked = bms_add_member(stocked, locations.at[i]);
		}
	}
	for (int number = -1; (number = bms_next_member(stocked, number)) >= 0;)
	{
		int64 first = pool_id_of(first_id, number);
		int64 last = pool_id_of(last_id, number);

		counters_read_range(first, last);
		inbound_read_range(first, last);
		if (!backorders)
			continue;
		counters_read_range(allowance_id_of(first), allowance_id_of(last));
		policies_read_range(first, last);
	}
}

static void
tell_next_items(void *arg)
{
	Reader *reader = arg;
	ItemRow stored = {.id = reader->last_item_id};
	RowScan *scan = row_scan(ITEM_BY_ID, &stored.row, (Range){.bound = BOUND_ABOVE});
	List *items = NIL;
	ListCell *cell;
	int count = 0;

	for (; count < ITEMS_AT_ONCE && row_next(scan, &stored.row); count++)
	{
		if (strcmp(stored.shop, reader->enquiry->shop) == 0)
			items = lappend(items, item_of_row(&stored));
	}
	row_scan_end(scan);
	reader->last_item_id = count == ITEMS_AT_ONCE ? stored.id : 0;
	if (items == NIL)
		return;
	read_ahead(items);
	foreach (cell, items)
		tell(reader, lfirst(cell));
}

void
availability_of_all(const Enquiry *enquiry)
{
	Reader reader = begin_reading(enquiry);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "stock availability", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	reader.reads_all = true;
	do
	{
		call_read(tell_next_items, &reader);
		MemoryContextReset(memory);
	} while (reader.last_item_id != 0);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}
