/*
 * count.c
 *		Physical counts, one at a time or a warehouse's whole list.
 */
#include "postgres.h"

#include "domain/levels/count.h"
#include "domain/needs.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* Adds the units that came in or left after a time.  Fails if the ledger no longer tells. */
static bool
add_later_movements(const StockItem *item, TimestampTz after, int64 *on_hand)
{
	MovementRow movement = {.sku = item->stored.sku, .at = after};
	RowScan *scan = row_scan(MOVEMENT_BY_SKU, &movement.row,
							 (Range){.equal = 1, .bound = BOUND_ABOVE, .fleeting = true});
	bool complete = true;

	while (complete && row_next(scan, &movement.row))
	{
		/* Another shop may have an item of the same name. */
		if (movement.item_id != item->stored.id)
			continue;
		complete = strcmp(movement.kind, MOVEMENT_CARRIED_FORWARD) != 0;
		if (strcmp(movement.kind, MOVEMENT_COUNT) != 0 &&
			strcmp(movement.kind, MOVEMENT_REPAIR) != 0)
			*on_hand += figures_on_hand(movement.delta);
	}
	row_scan_end(scan);
	return complete;
}

/* For an item that is held whole.  A count that would take it past the limit is invalid. */
Verdict
count_record(StockItem *item, int64 quantity, TimestampTz counted_at, const Cause *cause)
{
	int64 on_hand = quantity;

	if (counted_at == NO_TIME)
		counted_at = GetCurrentTimestamp();
	else if (counted_at < counter_counted_at(item->counter) ||
			 !add_later_movements(item, counted_at, &on_hand))
		return REFUSED(STALE_COUNT);
	if (on_hand > MAX_UNITS)
		return REFUSED_WITH(INVALID, detail_of("error", ledger_overflow_message(item)));

	ledger_set_on_hand(item, Max(on_hand, 0), cause);
	counter_set_counted_at(item->counter, counted_at);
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

static void
refuse_duplicates(Count *counts, int ncounts)
{
	for (Count *count = counts; count < counts + ncounts; count++)
	{
		Count *first;

		if (!is_ok(count->verdict))
			continue;
		first = call_recall(MEMO_COUNTED_SKU, 0, count->sku);
		if (first != NULL)
			first->verdict = count->verdict = REFUSED(DUPLICATE_SKU);
		else
			call_remember(MEMO_COUNTED_SKU, 0, count->sku, count);
	}
}

static void
create_items(const char *shop, List *missing)
{
	ListCell *cell;

	list_sort(missing, compare_folded);
	foreach (cell, missing)
	{
		Count *count = lfirst(cell);
		StockItem *item;

		if (item_create(shop, count->sku, &item) == OUTCOME_INVALID)
			count->verdict =
				REFUSED_WITH(INVALID, detail_of("error", item_clash_message(count->sku, item)));
		else
			count->item = item;
	}
}

static void
find_items(const char *shop, Count *counts, int ncounts, bool create_missing)
{
	List *missing = NIL;

	for (Count *count = counts; count < counts + ncounts; count++)
	{
		if (!is_ok(count->verdict))
			continue;
		count->item = item_by_sku(shop, count->sku);
		if (count->item == NULL && create_missing)
			missing = lappend(missing, count);
		else if (count->item == NULL)
			count->verdict = REFUSED(UNKNOWN_SKU);
	}
	create_items(shop, missing);
}

/* Sets each row's verdict, and its item if it got as far as one. */
void
counts_record(const char *shop, Count *counts, int ncounts, TimestampTz counted_at,
			  bool create_missing)
{
	Needs needs = {0};

	refuse_duplicates(counts, ncounts);
	find_items(shop, counts, ncounts, create_missing);
	for (const Count *count = counts; count < counts + ncounts; count++)
	{
		if (count->item != NULL)
			need_whole_item(&needs, count->item->stored.id);
	}
	needs_hold(&needs);
	for (Count *count = counts; count < counts + ncounts; count++)
	{
		if (count->item != NULL)
			count->verdict = count_record(count->item, count->quantity, counted_at,
										  &(Cause){.kind = MOVEMENT_COUNT});
	}
}
