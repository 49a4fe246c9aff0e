/*
 * sourcing.c
 *		Which locations an order's units come from.
 *
 * A plan is made on one snapshot, without a lock.  The caller holds what the plan takes, and
 * then it is made again from the units that are held.  If those do not serve but others would,
 * the caller starts over (call_attempt()).  It gives its locks back to do so, since the new plan
 * may need pools that come earlier in the lock order.  So a refusal always rests on one snapshot.
 */
#include "postgres.h"

#include "domain/orders/sourcing.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "tables/call.h"

/* A name that comes again is dropped. */
Verdict
sourcing_resolve_locations(const char *shop, const List *names, Numbers *locations)
{
	Bitmapset *seen = NULL;
	ListCell *cell;

	*locations = (Numbers){0, names != NIL ? palloc(list_length(names) * sizeof(int16)) : NULL};
	foreach (cell, names)
	{
		const LocationRow *location;
		Verdict verdict = location_resolve(shop, lfirst(cell), &location);

		if (!is_ok(verdict))
			return verdict;
		if (!bms_is_member((int) location->number, seen))
			locations->at[locations->count++] = (int16) location->number;
		seen = bms_add_member(seen, (int) location->number);
	}
	return ACCEPTED;
}

bool
sourcing_may_be_plain(const Sourcing *sourcing)
{
	for (int i = 0; i < sourcing->lines.count; i++)
	{
		if (!item_is_plain(sourcing->lines.at[i].item))
			return false;
	}
	return sourcing->locations.count == 0;
}

static void
add_candidate(Sourcing *sourcing, int64 number)
{
	const LocationRow *location = location_by_number(sourcing->shop, number);

	if (location->sellable)
		sourcing->candidates = lappend(sourcing->candidates, unconstify(LocationRow *, location));
}

static int
compare_candidates(const ListCell *a, const ListCell *b)
{
	return locations_compare(lfirst(a), lfirst(b));
}

static void
find_candidates(Sourcing *sourcing)
{
	Bitmapset *stocked = NULL;

	sourcing->candidates = NIL;
	for (int i = 0; i < sourcing->locations.count; i++)
		add_candidate(sourcing, sourcing->locations.at[i]);
	if (sourcing->locations.count > 0)
		return;

	for (int i = 0; i < sourcing->lines.count; i++)
	{
		Numbers locations = item_locations(sourcing->lines.at[i].item);

		for (int n = 0; n < locations.count; n++)
			stocked = bms_add_member(stocked, locations.at[n]);
	}
	for (int number = -1; (number = bms_next_member(stocked, number)) >= 0;)
		add_candidate(sourcing, number);
	list_sort(sourcing->candidates, compare_candidates);
}

/* Up to so many of a line's units at a location */
static int64
units_at(const Line *line, const LocationRow *location, Supply supply, int64 wanted)
{
	return item_is_at(line->item, location->number)
			   ? pool_supply(pool_get(line->item, location->number), supply, wanted)
			   : 0;
}

/* The first of these locations at which so many of a line's units may be backordered, if any */
static const LocationRow *
backorder_location(const Sourcing *sourcing, const Line *line, const List *locations, Supply supply,
				   int64 units)
{
	Numbers possible = line->item->stored.backorder_locations;
	ListCell *cell;

	foreach (cell, sourcing->from_stock || possible.count == 0 ? NIL : locations)
	{
		const LocationRow *location = lfirst(cell);

		if (numbers_have(possible, location->number) &&
			allowance_covers(pool_get(line->item, location->number), supply, units))
			return location;
	}
	return NULL;
}

static bool
has_line(const Line *line, const LocationRow *location, Supply supply)
{
	return units_at(line, location, supply, line->quantity) == line->quantity;
}

/* There is room for one source of each line to begin with. */
static void
add_source(Sourcing *sourcing, const Line *line, const LocationRow *location, int64 units)
{
	int lines = sourcing->lines.count;

	if (sourcing->count > 0 && sourcing->count % lines == 0)
		sourcing->sources = repalloc(sourcing->sources, (sourcing->count + lines) * sizeof(Source));
	sourcing->sources[sourcing->count++] =
		(Source){line, pool_get(line->item, location->number), units, 0};
}

/* For the line whose sources were added last */
static void
add_backorder(Sourcing *sourcing, const Line *line, const LocationRow *location, int64 units)
{
	const Pool *pool = pool_get(line->item, location->number);
	int i = sourcing->count - 1;

	while (i >= 0 && sourcing->sources[i].line == line && sourcing->sources[i].pool != pool)
		i--;
	if (i < 0 || sourcing->sources[i].line != line)
	{
		i = sourcing->count;
		add_source(sourcing, line, location, 0);
	}
	sourcing->sources[i].backordered = units;
}

static bool
plan_at_one_location(Sourcing *sourcing, Supply supply)
{
	Lines lines = sourcing->lines;
	ListCell *cell;

	foreach (cell, sourcing->candidates)
	{
		int served = 0;

		while (served < lines.count && has_line(&lines.at[served], lfirst(cell), supply))
			served++;
		if (served < lines.count)
			continue;
		for (int i = 0; i < lines.count; i++)
			add_source(sourcing, &lines.at[i], lfirst(cell), lines.at[i].quantity);
		return true;
	}
	return false;
}

static bool
plan_line(Sourcing *sourcing, const Line *line, const List *locations, Supply supply)
{
	int64 missing = line->quantity;
	const LocationRow *awaited;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach (cell, list_length(locations) > 1 ? locations : NIL)
	{
		if (has_line(line, lfirst(cell), supply))
		{
			add_source(sourcing, line, lfirst(cell), line->quantity);
			return true;
		}
	}
	foreach (cell, locations)
	{
		int64 units = missing > 0 ? units_at(line, lfirst(cell), supply, missing) : 0;

		if (units > 0)
			add_source(sourcing, line, lfirst(cell), units);
		missing -= units;
	}
	awaited = missing > 0 ? backorder_location(sourcing, line, locations, supply, missing) : NULL;
	if (awaited != NULL)
		add_backorder(sourcing, line, awaited, missing);
	return missing == 0 || awaited != NULL;
}

static bool
plan_lines(Sourcing *sourcing, const List *locations, Supply supply)
{
	sourcing->count = 0;
	for (int i = 0; i < sourcing->lines.count; i++)
	{
		if (!plan_line(sourcing, &sourcing->lines.at[i], locations, supply))
			return false;
	}
	return true;
}

static bool
make_plan(Sourcing *sourcing, Supply supply)
{
	ListCell *cell;

	sourcing->count = 0;
	if (list_length(sourcing->candidates) <= 1)
		return plan_lines(sourcing, sourcing->candidates, supply);
	if (plan_at_one_location(sourcing, supply))
		return true;
	if (!sourcing->unsplit)
		return plan_lines(sourcing, sourcing->candidates, supply);
	foreach (cell, sourcing->candidates)
	{
		if (plan_lines(sourcing, list_make1(lfirst(cell)), supply))
			return true;
	}
	return false;
}

static int64
units_among(const Line *line, const List *locations, Supply supply)
{
	int64 units = 0;
	ListCell *cell;

	foreach (cell, locations)
		units = add_units(units, units_at(line, lfirst(cell), supply, COUNTLESS_UNITS));
	return units;
}

/* Of the candidates, the one that lacks the fewest units */
static List *
nearest_miss(const Sourcing *sourcing, Supply supply)
{
	int64 most = -1;
	List *nearest = NIL;
	ListCell *cell;

	foreach (cell, sourcing->candidates)
	{
		int64 units = 0;

		for (const Line *line = sourcing->lines.at;
			 line < sourcing->lines.at + sourcing->lines.count; line++)
			units += units_at(line, lfirst(cell), supply, line->quantity);
		if (units > most)
			nearest = list_make1(lfirst(cell));
		most = Max(most, units);
	}
	return nearest;
}

/* For a plan that fails on this supply, or for lack of quota */
static Verdict
refuse(const Sourcing *sourcing, Supply supply)
{
	const List *locations =
		sourcing->unsplit ? nearest_miss(sourcing, supply) : sourcing->candidates;
	Detail detail = {0};

	if (supply != SUPPLY_COMMITTED)
		detail_bool(&detail, "contended", true);
	for (const Line *line = sourcing->lines.at; line < sourcing->lines.at + sourcing->lines.count;
		 line++)
	{
		int64 missing = line->quantity - units_among(line, locations, supply);

		if ((missing > 0 &&
			 (backorder_location(sourcing, line, locations, supply, missing) == NULL ||
			  line->quantity - missing < units_among(line, locations, SUPPLY_COMMITTED))) ||
			(supply == SUPPLY_HELD && item_is_in_sale(line->item, sourcing->sale_id)))
			detail_short(&detail, line->sku, line->quantity,
						 units_among(line, locations, SUPPLY_COMMITTED));
	}
	return REFUSED_WITH(INSUFFICIENT, detail_finish(&detail));
}

static int64
units_backordered(const Sourcing *sourcing)
{
	int64 units = 0;

	for (int i = 0; i < sourcing->count; i++)
		units = add_units(units, sourcing->sources[i].backordered);
	return units;
}

/* Whether the plan backorders units that are in stock, though not held or not in reach */
static bool
overlooks_stock(const Sourcing *sourcing)
{
	Sourcing trial = *sourcing;

	if (units_backordered(sourcing) == 0)
		return false;
	trial.sources = palloc(trial.lines.count * sizeof(Source));
	return make_plan(&trial, SUPPLY_COMMITTED) &&
		   units_backordered(&trial) < units_backordered(sourcing);
}

static Verdict
plan_in_reach(Sourcing *sourcing)
{
	if (make_plan(sourcing, SUPPLY_IN_REACH) &&
		!(counters_held_by_earlier_call() && overlooks_stock(sourcing)))
		return ACCEPTED;
	return refuse(sourcing,
				  make_plan(sourcing, SUPPLY_COMMITTED) ? SUPPLY_IN_REACH : SUPPLY_COMMITTED);
}

static Verdict
check_plain(const Sourcing *sourcing)
{
	return lines_check_stock(sourcing->lines, sourcing->sale_id, sourcing->sale_units);
}

/* Makes a plan, or refuses.  Once there is one, this only says how a new one would come out. */
Verdict
sourcing_plan(Sourcing *sourcing)
{
	if (sourcing->sources == NULL)
	{
		sourcing->sources = palloc(sourcing->lines.count * sizeof(Source));
		sourcing->waits = call_waits();
		sourcing->is_plain = sourcing_may_be_plain(sourcing) &&
							 location_by_number(sourcing->shop, DEFAULT_LOCATION)->sellable;
		if (!sourcing->is_plain)
			find_candidates(sourcing);
		for (Line *line = sourcing->lines.at;
			 sourcing->is_plain && sourcing->count < sourcing->lines.count; line++)
		{
			line->pool = &line->item->home;
			sourcing->sources[sourcing->count++] = (Source){line, line->pool, line->quantity, 0};
		}
	}
	return sourcing->is_plain ? check_plain(sourcing) : plan_in_reach(sourcing);
}

/* What the plan takes */
void
sourcing_need(Needs *needs, const Sourcing *sourcing)
{
	for (const Source *source = sourcing->sources; source < sourcing->sources + sourcing->count;
		 source++)
	{
		if (sourcing->is_plain)
			need_plain_units(needs, source->line->item, source->units);
		else if (source->units > 0)
			need_units(needs, source->pool, source->units, source->units);
		if (source->backordered > 0)
			need_allowance(needs, source->pool,
						   (Demand){source->backordered, source->backordered, false});
	}
}

static void
need_allowances(Needs *needs, const Sourcing *sourcing, bool whole)
{
	for (const Line *line = sourcing->lines.at; line < sourcing->lines.at + sourcing->lines.count;
		 line++)
	{
		Numbers possible = line->item->stored.backorder_locations;
		ListCell *cell;

		foreach (cell, possible.count > 0 ? sourcing->candidates : NIL)
		{
			int64 number = ((const LocationRow *) lfirst(cell))->number;

			if (numbers_have(possible, number))
				need_allowance(needs, pool_get(line->item, number),
							   (Demand){1, line->quantity, whole});
		}
	}
}

/*
 * Adds an order to what its pools are wanted for, as far as a location that could serve all orders.
 * Returns whether there is one.
 */
static bool
want_pools(List **pools, const Sourcing *sourcing)
{
	bool serves_all = false;

	for (int n = 0; n < list_length(sourcing->candidates) && !serves_all; n++)
	{
		const LocationRow *location = list_nth(sourcing->candidates, n);

		CHECK_FOR_INTERRUPTS();
		serves_all = true;
		for (const Line *line = sourcing->lines.at;
			 line < sourcing->lines.at + sourcing->lines.count; line++)
		{
			Pool *pool = item_is_at(line->item, location->number)
							 ? pool_get(line->item, location->number)
							 : NULL;

			serves_all &=
				units_at(line, location, SUPPLY_IN_REACH, line->item->wanted) == line->item->wanted;
			if (pool != NULL && pool->wanted == 0)
				*pools = lappend(*pools, pool);
			if (pool != NULL)
				pool->wanted = add_units(pool->wanted, line->quantity);
		}
	}
	return serves_all;
}

/*
 * What the orders of a batch could take, whichever of them come first.  To hold those pools whole
 * keeps units from arriving there, which could make the batch start over without end.
 */
void
sourcings_need(Needs *needs, List *sourcings, bool whole)
{
	List *pools = NIL;
	ListCell *cell;

	foreach (cell, sourcings)
	{
		Sourcing *sourcing = lfirst(cell);

		if (sourcing->is_plain)
			find_candidates(sourcing);
		sourcing->is_plain = false;
		for (const Line *line = sourcing->lines.at;
			 line < sourcing->lines.at + sourcing->lines.count; line++)
			line->item->wanted = add_units(line->item->wanted, line->quantity);
	}
	foreach (cell, sourcings)
	{
		if (!want_pools(&pools, lfirst(cell)))
			need_allowances(needs, lfirst(cell), whole);
	}
	foreach (cell, pools)
	{
		Pool *pool = lfirst(cell);

		if (whole)
			need_whole_pool(needs, pool);
		else
			need_units(needs, pool, 1, pool->wanted);
	}
}

/*
 * After holding and a new snapshot, reads the items and the locations again.  Returns false if
 * the plan was plain and no longer can be.
 */
bool
sourcing_settle(Sourcing *sourcing)
{
	bool has_waited = sourcing->waits != call_waits();

	for (int i = 0; i < sourcing->lines.count; i++)
		item_settle(sourcing->lines.at[i].item);
	if (sourcing->is_plain)
		return sourcing_may_be_plain(sourcing) &&
			   (!has_waited || location_by_number(sourcing->shop, DEFAULT_LOCATION)->sellable);
	if (has_waited)
		find_candidates(sourcing);
	return true;
}

/* Makes the plan from what is held, or refuses.  Returns false if the caller must start over. */
bool
sourcing_confirm(Sourcing *sourcing, Verdict *verdict)
{
	if (sourcing->is_plain)
		*verdict = check_plain(sourcing);
	else if (!make_plan(sourcing, SUPPLY_HELD) || overlooks_stock(sourcing))
	{
		find_candidates(sourcing);
		*verdict = plan_in_reach(sourcing);
		return !is_ok(*verdict);
	}
	else if (sourcing->sale_id != 0 &&
			 counter_is_contended(quota_get(sourcing->sale_id), sourcing->sale_units))
		*verdict = refuse(sourcing, SUPPLY_HELD);
	else
		*verdict = ACCEPTED;
	return true;
}
