/*
 * count.c
 *		Physical counts, one at a time or a warehouse's whole list.
 */
#include "postgres.h"

#include "domain/levels/count.h"
#include "domain/needs.h"
#include "shared/prefetch.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* Its item by id, its counter, and that it has been counted */
#define MEMOS_OF_A_ROW 3

/* Of the movements that orders stand for, only these change what is on hand. */
static int64
units_shipped_after(const Pool *pool, TimestampTz after)
{
	OrderRow order = {.first.sku = pool->item->stored.sku, .shipped_at = after};
	RowScan *scan = row_scan(ORDER_BY_SHIPMENT, &order.row,
							 (Range){.equal = 1, .bound = BOUND_ABOVE, .fleeting = true});
	int64 units = 0;

	while (row_next(scan, &order.row))
		units += order.first.pool_id == pool->id ? order.shipment_units : 0;
	row_scan_end(scan);
	return units;
}

/* Adds the units that came in or left after a time.  Fails if the ledger no longer tells. */
static bool
add_later_movements(const Pool *pool, TimestampTz after, int64 *on_hand)
{
	MovementRow movement = {.pool_id = pool->id, .sku = pool->item->stored.sku, .at = after};
	bool at_default = location_of(pool->id) == DEFAULT_LOCATION;
	RowScan *scan = row_scan(at_default ? MOVEMENT_BY_SKU : MOVEMENT_BY_POOL, &movement.row,
							 (Range){.equal = 1, .bound = BOUND_ABOVE, .fleeting = true});
	bool complete = true;

	while (complete && row_next(scan, &movement.row))
	{
		/* A SKU has other locations, and another shop may have it too. */
		if (movement.pool_id != pool->id)
			continue;
		complete = strcmp(movement.kind, MOVEMENT_CARRIED_FORWARD) != 0;
		if ((movement.occurred_at == NO_TIME || movement.occurred_at > after) &&
			strcmp(movement.kind, MOVEMENT_CORRECTION) != 0 &&
			strcmp(movement.kind, MOVEMENT_COUNT) != 0 &&
			strcmp(movement.kind, MOVEMENT_REPAIR) != 0)
			*on_hand += figures_on_hand(movement.delta);
	}
	row_scan_end(scan);
	if (complete && at_default)
		*on_hand -= units_shipped_after(pool, after);
	return complete;
}

/* For a pool that is held whole.  A count that would take it past the limit is invalid. */
Verdict
count_record(Pool *pool, int64 quantity, TimestampTz counted_at, Cause cause)
{
	int64 on_hand = quantity;

	if (counted_at == NO_TIME)
		counted_at = cause.at != 0 ? cause.at : GetCurrentTimestamp();
	else if (!pool_is_new(pool) && (counted_at < counter_counted_at(pool->counter) ||
									!add_later_movements(pool, counted_at, &on_hand)))
		return REFUSED(STALE_COUNT);
	if (on_hand > MAX_UNITS)
		return REFUSED_WITH(INVALID, detail_of("error", ledger_overflow_message(pool->item)));

	cause.occurred_at = &counted_at;
	ledger_set_on_hand(pool, Max(on_hand, 0), &cause);
	pool_date_count(pool, counted_at, Max(-on_hand, 0));
	return ACCEPTED;
}

static int
fold_ascii(char c)
{
	return pg_ascii_tolower((unsigned char) c);
}

/* The order in which SKUs are claimed; those that differ only in case stay in the list's order. */
static int
compare_folded(const ListCell *a, const ListCell *b)
{
	const Count *first = lfirst(a);
	const Count *second = lfirst(b);
	size_t i = 0;

	while (first->sku[i] != '\0' && fold_ascii(first->sku[i]) == fold_ascii(second->sku[i]))
		i++;
	if (fold_ascii(first->sku[i]) != fold_ascii(second->sku[i]))
		return fold_ascii(first->sku[i]) - fold_ascii(second->sku[i]);
	return first < second ? -1 : 1;
}

/* The number of the location that a row is about, as far as that is known; otherwise -1 */
static int64
location_in(const char *shop, const Count *count)
{
	const LocationRow *named;

	if (count->pool != NULL)
		return location_of(count->pool->id);
	if (count->location == NULL)
		return count->verdict.outcome == OUTCOME_LOCATION_REQUIRED ? -1 : DEFAULT_LOCATION;
	named = location_by_name(shop, count->location);
	return named != NULL ? named->number : -1;
}

/* An invalid row goes on saying what is wrong with it. */
static void
refuse_as_duplicate(Count *count)
{
	if (count->verdict.outcome != OUTCOME_INVALID)
		count->verdict = REFUSED(DUPLICATE_SKU);
	count->pool = NULL;
}

static void
refuse_if_duplicate(Count *count, int64 location)
{
	Count *first = location >= 0 ? call_recall(MEMO_COUNTED_SKU, location, count->sku) : NULL;

	if (first != NULL)
	{
		refuse_as_duplicate(first);
		refuse_as_duplicate(count);
	}
	else
		call_remember(MEMO_COUNTED_SKU, location, count->sku, count);
}

static void
create_items(const char *shop, List *missing)
{
	ListCell *cell;

	list_sort(missing, compare_folded);
	foreach (cell, missing)
	{
		Count *count = lfirst(cell);
		int64 location = location_in(shop, count);
		StockItem *item;

		if (!is_ok(count->verdict))
			continue;
		if (item_create(shop, count->sku, location, &item) == OUTCOME_INVALID)
			count->verdict =
				REFUSED_WITH(INVALID, detail_of("error", item_clash_message(count->sku, item)));
		else if (count->location == NULL && counter_is_held(item->home.counter))
			count->pool = &item->home;
		else
			count->verdict = pool_resolve(item, count->location, false, &count->pool);

		/* A rival has created the item elsewhere. */
		if (location_in(shop, count) != location)
			refuse_if_duplicate(count, location_in(shop, count));
	}
}

static void
find_pools(const char *shop, Count *counts, int ncounts, bool create_missing)
{
	List *missing = NIL;

	for (Count *count = counts; count < counts + ncounts; count++)
	{
		const LocationRow *location;
		StockItem *item;
		Verdict as_read = count->verdict;

		if (!count->identified)
			continue;
		item = item_look_up(shop, count->sku);
		if (item != NULL)
			count->verdict = pool_resolve(item, count->location, false, &count->pool);
		else if (!create_missing)
			count->verdict = REFUSED(UNKNOWN_SKU);
		else
		{
			count->verdict = location_resolve(shop, count->location, &location);
			missing = lappend(missing, count);
		}
		refuse_if_duplicate(count, location_in(shop, count));

		/* A row with a bad quantity came this far only to put its duplicates in doubt. */
		if (!is_ok(as_read))
		{
			count->verdict = as_read;
			count->pool = NULL;
		}
	}
	create_items(shop, missing);
}

/* The pools of a long list do not stay in the processor's cache. */
static void
prefetch_pools_after(const Count *count, const Count *end)
{
	if (end - count <= 2 || count[1].pool == NULL || count[2].pool == NULL)
		return;
	prefetch(count[2].pool, sizeof(Pool));
	prefetch(count[1].pool->item, sizeof(StockItem));
	counter_prefetch(count[1].pool->counter);
}

/* Sets each row's verdict, and its pool if it got as far as one. */
void
counts_record(const char *shop, Count *counts, int ncounts, TimestampTz counted_at,
			  bool create_missing, const char *reason)
{
	Cause cause = {.kind = MOVEMENT_COUNT, .reason = reason};
	Needs needs = {0};

	call_expect_memos(MEMOS_OF_A_ROW * ncounts);
	find_pools(shop, counts, ncounts, create_missing);
	for (const Count *count = counts; count < counts + ncounts; count++)
	{
		if (count->pool != NULL)
			need_whole_pool(&needs, count->pool);
	}
	needs_hold(&needs);
	cause.at = GetCurrentTimestamp();

	/* A row reads only its own pool's movements, and no two rows have one pool. */
	entries_postpone(TABLE_MOVEMENT);
	for (Count *count = counts; count < counts + ncounts; count++)
	{
		prefetch_pools_after(count, counts + ncounts);
		if (count->pool != NULL)
			count->verdict = count_record(count->pool, count->quantity, counted_at, cause);
	}
	entries_catch_up(TABLE_MOVEMENT);
}
