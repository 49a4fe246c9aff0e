/*
 * needs.c
 *		The one lock order.
 *
 * A call first claims its keys, in sorted order: an idempotency key, then order
 * keys or the row of the order or sale that it is about.  It then lists all else
 * that it needs, and takes that here, each thing once: buyers' tallies, addresses,
 * quotas, and items by id.  Nothing is taken later that could mean a wait, so
 * transactions of one call each cannot deadlock.
 */
#include "postgres.h"

#include "domain/needs.h"
#include "domain/values.h"
#include "storage/counter.h"

typedef enum Rank
{
	RANK_BUYER,
	RANK_ADDRESS,
	RANK_QUOTA,
	RANK_ITEM
} Rank;

typedef struct Need
{
	Rank rank;
	bool whole;
	int64 id;
	Tally *tally;
	int64 units;
} Need;

static void
add_need(Needs *needs, Need need)
{
	needs->list = lappend(needs->list, memcpy(palloc(sizeof(Need)), &need, sizeof(Need)));
}

void
need_tally(Needs *needs, Tally *tally, int64 units)
{
	add_need(needs, (Need){tally->stored.is_address ? RANK_ADDRESS : RANK_BUYER, false,
						   tally->stored.sale_id, tally, units});
}

void
need_quota(Needs *needs, int64 sale_id, int64 units)
{
	add_need(needs, (Need){.rank = RANK_QUOTA, .id = sale_id, .units = units});
}

void
need_item(Needs *needs, int64 item_id, int64 units)
{
	add_need(needs, (Need){.rank = RANK_ITEM, .id = item_id, .units = units});
}

void
need_whole_quota(Needs *needs, int64 sale_id)
{
	add_need(needs, (Need){.rank = RANK_QUOTA, .id = sale_id, .whole = true});
}

void
need_whole_item(Needs *needs, int64 item_id)
{
	add_need(needs, (Need){.rank = RANK_ITEM, .id = item_id, .whole = true});
}

static int
compare_needs(const ListCell *a, const ListCell *b)
{
	const Need *first = lfirst(a);
	const Need *second = lfirst(b);

	if (first->rank != second->rank)
		return first->rank < second->rank ? -1 : 1;
	if (first->id != second->id)
		return first->id < second->id ? -1 : 1;
	return first->tally != NULL
			   ? strcmp(first->tally->stored.subject, second->tally->stored.subject)
			   : 0;
}

/* Waits for everything.  Of a counter with too few units, it holds what could serve any need. */
void
needs_hold(Needs *needs)
{
	List *list = needs->list;

	list_sort(list, compare_needs);
	for (int i = 0; i < list_length(list);)
	{
		const ListCell *first = list_nth_cell(list, i);
		Need all = *(Need *) lfirst(first);
		int64 least = all.units;

		while (++i < list_length(list) && compare_needs(first, list_nth_cell(list, i)) == 0)
		{
			const Need *more = list_nth(list, i);

			least = Min(least, more->units);
			all.units = add_units(all.units, more->units);
			all.whole |= more->whole;
		}

		if (all.tally != NULL)
			tally_hold(all.tally, all.units);
		else if (all.whole)
			counter_hold_whole(counter_get(all.id));
		else
			counter_hold_units(counter_get(all.id), least, all.units);
	}
}

/* For needs that take no units.  It never waits, so the order does not matter. */
bool
needs_try_hold(const Needs *needs)
{
	ListCell *cell;

	foreach (cell, needs->list)
	{
		const Need *need = lfirst(cell);

		Assert(need->units == 0 && !need->whole);
		if (!(need->tally != NULL ? tally_try_hold(need->tally)
								  : counter_try_hold(counter_get(need->id))))
			return false;
	}
	return true;
}
