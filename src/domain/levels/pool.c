/*
 * pool.c
 *		Pools: an item's level at one location.
 *
 * Each is a counter, whose id follows from the item's and the location's.  The item's row lists
 * the locations that have one, unless that is just the default.  The counter at the default
 * location exists even while it is not listed.  It comes first in the lock order, and whoever
 * adds a pool holds it whole.
 */
#include "postgres.h"

#include "domain/levels/pool.h"
#include "tables/call.h"
#include "tables/row.h"

/* In ascending order */
Numbers
item_locations(const StockItem *item)
{
	static int16 only_default = DEFAULT_LOCATION;

	return item->stored.locations.count > 0 ? item->stored.locations : (Numbers){1, &only_default};
}

bool
item_is_at(const StockItem *item, int64 location)
{
	return numbers_have(item_locations(item), location);
}

void
item_hold_whole(StockItem *item)
{
	Numbers locations;

	counter_hold_whole(item->home.counter);
	call_refresh();
	item_settle(item);
	locations = locations_in_lock_order(item->stored.shop, item->stored.locations);
	for (int i = 0; i < locations.count; i++)
		counter_hold_whole(pool_get(item, locations.at[i])->counter);
	locations = locations_in_lock_order(item->stored.shop, item->stored.backorder_locations);
	for (int i = 0; i < locations.count; i++)
		counter_hold_whole(pool_allowance(pool_get(item, locations.at[i])));
}

/* The sums over its locations.  The item may be NULL. */
Shown
item_show(StockItem *item)
{
	Shown sum = {.known = item != NULL};

	for (int i = 0; item != NULL && i < item_locations(item).count; i++)
	{
		Shown shown = pool_show(pool_get(item, item_locations(item).at[i]));

		sum.available = add_units(sum.available, shown.available);
		sum.version += shown.version;
	}
	return sum;
}

/* It may not exist yet. */
Pool *
pool_get(StockItem *item, int64 location)
{
	int64 id = pool_id_of(item->stored.id, location);
	Counter *counter;
	Pool *pool;

	if (location == DEFAULT_LOCATION)
		return &item->home;
	counter = counter_get(id);
	pool = *counter_owner(counter);
	if (pool == NULL)
	{
		pool = *counter_owner(counter) = palloc(sizeof(Pool));
		*pool = (Pool){.item = item, .id = id, .counter = counter, .limit = NO_NUMBER};
	}
	return pool;
}

Pool *
pool_by_id(int64 id)
{
	return pool_get(item_by_id(item_id_of(id)), location_of(id));
}

/* A level is at version 1 until it changes, unless it began with units. */
static bool
has_been_used(const Pool *pool)
{
	Level level = pool_level(pool);

	return level.version > 1 || !figures_are_zero(level.figures);
}

/* Counts the item's pools that have been used, as far as two, and sets one of them. */
static int
count_used(StockItem *item, bool only_sellable, Pool **found)
{
	Numbers locations = item_locations(item);
	int count = 0;

	for (int i = 0; i < locations.count && count < 2; i++)
	{
		Pool *pool = pool_get(item, locations.at[i]);

		if ((!only_sellable || pool_location(pool)->sellable) && has_been_used(pool))
		{
			*found = pool;
			count++;
		}
	}
	return count;
}

/* The pool at the location of this name, or with none the item's only one.  NULL if it refuses. */
Verdict
pool_resolve(StockItem *item, const char *location, bool selling, Pool **pool)
{
	Numbers locations = item_locations(item);
	const LocationRow *named;
	Verdict verdict = location_resolve(item->stored.shop, location, &named);

	*pool = NULL;
	if (!is_ok(verdict))
		return verdict;
	*pool = pool_get(item, named != NULL		  ? named->number
						   : locations.count == 1 ? locations.at[0]
												  : DEFAULT_LOCATION);
	if (named != NULL || locations.count == 1 || count_used(item, false, pool) < 2 ||
		(selling && count_used(item, true, pool) == 1))
		return ACCEPTED;
	*pool = NULL;
	return REFUSED_WITH(LOCATION_REQUIRED, detail_of("sku", item->stored.sku));
}

const LocationRow *
pool_location(const Pool *pool)
{
	return location_by_number(pool->item->stored.shop, location_of(pool->id));
}

bool
pool_exists(const Pool *pool)
{
	return item_is_at(pool->item, location_of(pool->id));
}

/* For a caller that holds what need_pool_to_exist() asks for: somebody may have added it meanwhile.
 */
bool
pool_is_new(const Pool *pool)
{
	if (!pool_exists(pool) && !pool->item->settled)
	{
		call_refresh();
		item_settle(pool->item);
	}
	return !pool_exists(pool);
}

/* Adds a pool to those that the item's row lists. */
void
pool_list(const Pool *pool)
{
	StockItem *item = pool->item;
	Numbers before;

	item_edit(item);
	before = item_locations(item);
	item->stored.locations = numbers_toggle(before, location_of(pool->id));
	if (item->relisted)
		pfree(before.at);
	item->relisted = true;
}

/* Before anything is written about a pool that may be new.  A new one is then held whole. */
void
pool_open(Pool *pool)
{
	if (!pool_is_new(pool))
		return;
	pool_list(pool);
	if (pool == &pool->item->home)
		counter_begin_use(pool->counter);
	else
		counter_create(pool->counter);
}

Level
pool_level(const Pool *pool)
{
	return pool_exists(pool) ? counter_level(pool->counter) : (Level){0};
}

/* NULL unless it takes backorders, or has some waiting; see allowance.c */
Counter *
pool_allowance(const Pool *pool)
{
	return numbers_have(pool->item->stored.backorder_locations, location_of(pool->id))
			   ? counter_get(allowance_id_of(pool->id))
			   : NULL;
}

/* Its level and its backorders are read again, if they were read with an earlier snapshot. */
void
pool_renew(const Pool *pool)
{
	Counter *allowance = pool_allowance(pool);

	counter_renew_level(pool->counter);
	if (allowance != NULL)
		counter_renew_level(allowance);
}

/*
 * After a hold and a new snapshot.  A hold of units has read the backorders itself.  If it gave up
 * for them, they are what refuses the call, even if the item takes none by now.
 */
void
pool_settle(const Pool *pool)
{
	if (counter_is_held(pool->counter) || pool_allowance(pool) == NULL)
		item_settle(pool->item);
	if (counter_is_whole(pool->counter))
		pool_renew(pool);
}

int64
pool_backordered(const Pool *pool)
{
	Counter *allowance = pool_allowance(pool);

	return allowance != NULL ? counter_level(allowance).figures.reserved : 0;
}

/* Of so many of its available units, those that backorders leave */
int64
pool_unclaimed(const Pool *pool, int64 units)
{
	return units > 0 ? Max(units - pool_backordered(pool), 0) : 0;
}

/* The pool may be NULL. */
Shown
pool_show(const Pool *pool)
{
	Level level;
	int64 units;

	if (pool == NULL)
		return (Shown){0};
	level = pool_level(pool);
	units = pool_unclaimed(pool, level.figures.available);
	return (Shown){true, units > 0 && pool_location(pool)->sellable ? units : 0, level.version};
}
