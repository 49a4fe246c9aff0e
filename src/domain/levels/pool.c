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

/* Where the number is, or would be */
static int
place_among(Numbers numbers, int64 number)
{
	int low = 0;
	int high = numbers.count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (numbers.at[middle] < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool
item_is_at(const StockItem *item, int64 location)
{
	Numbers locations = item_locations(item);
	int place = place_among(locations, location);

	return place < locations.count && locations.at[place] == location;
}

void
item_hold_whole(StockItem *item)
{
	counter_hold_whole(item->home.counter);
	call_refresh();
	item_settle(item);
	for (int i = 0; i < item->stored.locations.count; i++)
		counter_hold_whole(pool_get(item, item->stored.locations.at[i])->counter);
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
	Pool *pool = location == DEFAULT_LOCATION ? &item->home : call_recall(MEMO_POOL, id, NULL);

	if (pool == NULL)
	{
		pool = palloc(sizeof(Pool));
		*pool = (Pool){item, id, counter_get(id), call_refreshes(), 0};
		call_remember(MEMO_POOL, id, NULL, pool);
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

static void
write_item(void *arg)
{
	row_update(&((StockItem *) arg)->stored.row);
}

/* Adds a pool to those that the item's row lists. */
void
pool_list(const Pool *pool)
{
	StockItem *item = pool->item;
	Numbers before;
	int16 *after;
	int place;

	if (!item->relisted)
	{
		item_lock_row(item);
		call_at_end(write_item, item);
	}
	before = item_locations(item);
	place = place_among(before, location_of(pool->id));
	after = palloc((before.count + 1) * sizeof(int16));
	memcpy(after, before.at, place * sizeof(int16));
	after[place] = location_of(pool->id);
	memcpy(after + place + 1, before.at + place, (before.count - place) * sizeof(int16));
	if (item->relisted)
		pfree(before.at);
	item->stored.locations = (Numbers){before.count + 1, after};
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

/* The pool may be NULL. */
Shown
pool_show(const Pool *pool)
{
	Level level;

	if (pool == NULL)
		return (Shown){0};
	level = pool_level(pool);
	return (Shown){
		true,
		level.figures.available > 0 && pool_location(pool)->sellable ? level.figures.available : 0,
		level.version};
}

/* The sale may be zero. */
static bool
is_contended(const Line *line, int64 sale_id, int64 sale_units)
{
	return counter_is_contended(line->pool->counter, line->quantity) ||
		   (sale_id != 0 && counter_is_contended(quota_get(sale_id), sale_units) &&
			item_is_in_sale(line->item, sale_id));
}

static void
add_short(Detail *detail, const Line *line)
{
	detail_short(detail, line->sku, line->quantity, pool_level(line->pool).figures.available);
	counter_note_refusal(line->pool->counter);
}

/*
 * Whether the units exist in each line's pool, and if so whether the call could get at them and
 * at so many of this sale's quota.
 */
Verdict
lines_check_stock(Lines lines, int64 sale_id, int64 sale_units)
{
	Detail detail = {0};
	bool exist;

	for (const Line *line = lines.at; line < lines.at + lines.count; line++)
	{
		if (!pool_exists(line->pool) || !counter_has(line->pool->counter, line->quantity))
			add_short(&detail, line);
	}
	exist = detail.list_name == NULL;
	for (const Line *line = lines.at; exist && line < lines.at + lines.count; line++)
	{
		if (!is_contended(line, sale_id, sale_units))
			continue;
		if (detail.list_name == NULL)
			detail_bool(&detail, "contended", true);
		add_short(&detail, line);
	}
	return detail.list_name != NULL ? REFUSED_WITH(INSUFFICIENT, detail_finish(&detail)) : ACCEPTED;
}
