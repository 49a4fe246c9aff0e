/*
 * supply.c
 *	  Which of a pool's units a call may take.
 *
 * Units that have come in for backorders lie in the buckets as available until the orders are
 * filled.  So a taker holds as many more as are backordered, and leaves those.  Whatever other
 * takers do meanwhile, the backorders' units are then still there.
 *
 * Safety stock, and units that orders hold, can be taken only from a pool that is held whole.
 */
#include "postgres.h"

#include "domain/levels/supply.h"
#include "domain/levels/timing.h"

static bool
has_unclaimed(const Pool *pool, int64 units)
{
	return counter_has(pool->counter, units) &&
		   (pool_allowance(pool) == NULL ||
			counter_has(pool->counter, units + pool_backordered(pool)));
}

static int64
units_to_take(const Pool *pool)
{
	Figures figures = pool_level(pool).figures;

	if (pool->licence == LICENCE_ALL)
		return figures_on_hand(figures);
	return pool_unclaimed(pool, figures.available) +
		   (pool->licence == LICENCE_SAFETY_STOCK ? figures_safety(figures) : 0);
}

static Demand
revise(Demand asked, void *arg)
{
	const Pool *pool = arg;
	int64 claimed;

	/* It may have begun to take backorders while the call waited. */
	if (counter_is_claimable(pool->counter) && pool_allowance(pool) == NULL && !pool->item->settled)
		item_read_again(pool->item);
	if (asked.want == 0 || (pool->licence == LICENCE_AVAILABLE && pool_allowance(pool) == NULL))
		return asked;
	pool_renew(pool);
	claimed = pool_backordered(pool);
	if (pool->licence != LICENCE_AVAILABLE && !has_unclaimed(pool, asked.want) &&
		units_to_take(pool) >= asked.want)
		return (Demand){.want = asked.want, .whole = true};
	return (Demand){asked.least > 0 ? asked.least + claimed : 0, asked.want + claimed, asked.whole};
}

/* Before its units are held */
void
pool_prepare_to_give(Pool *pool)
{
	counter_set_reviser(pool->counter, revise, pool);
}

static int64
units_out_of_reach(const Pool *pool, Supply supply)
{
	int64 units = 0;

	if (supply == SUPPLY_IN_REACH)
		(void) counter_was_contended(pool->counter, &units);
	return units;
}

/* Its available units, claimed or not */
int64
pool_units(const Pool *pool, Supply supply)
{
	if (supply == SUPPLY_HELD)
		return counter_held_units(pool->counter);
	return Max(pool_level(pool).figures.available - units_out_of_reach(pool, supply), 0);
}

/* Up to so many of its units, for an order */
int64
pool_supply(const Pool *pool, Supply supply, int64 wanted)
{
	int64 out_of_reach = units_out_of_reach(pool, supply);
	int64 units;

	pool_renew(pool);
	if (supply == SUPPLY_HELD)
		return Min(pool_unclaimed(pool, counter_held_units(pool->counter)), wanted);
	if (has_unclaimed(pool, wanted + out_of_reach))
		return wanted;
	counter_note_refusal(pool->counter);
	units = units_to_take(pool) - out_of_reach;
	return Min(Max(units, 0), wanted);
}

/* The sale may be zero. */
static bool
is_contended(const Line *line, int64 sale_id, int64 sale_units)
{
	const Pool *pool = line->pool;

	return (counter_is_contended(pool->counter, COUNTLESS_UNITS) &&
			!counter_is_whole(pool->counter) &&
			pool_unclaimed(pool, counter_held_units(pool->counter)) < line->quantity &&
			!pool_has_counted(pool)) ||
		   (sale_id != 0 && counter_is_contended(quota_get(sale_id), sale_units) &&
			item_is_in_sale(line->item, sale_id));
}

static void
add_short(Detail *detail, const Line *line)
{
	detail_short(detail, line->sku, line->quantity, units_to_take(line->pool));
	counter_note_refusal(line->pool->counter);
}

/*
 * Whether the units exist in each line's pool, and if so whether the call could get at them and
 * at so many of this sale's quota.  After a hold that gave up, it goes by what that saw.
 */
Verdict
lines_check_stock(Lines lines, int64 sale_id, int64 sale_units)
{
	Detail detail = {0};
	bool exist;

	for (const Line *line = lines.at; line < lines.at + lines.count; line++)
	{
		if (!pool_exists(line->pool) ||
			(!has_unclaimed(line->pool, line->quantity) &&
			 units_to_take(line->pool) < line->quantity && !pool_has_counted(line->pool)))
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
