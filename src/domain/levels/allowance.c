/*
 * allowance.c
 *	  How many more units of a pool may be backordered.
 *
 * The allowance is a counter, so that buyers of a pre-order do not wait for each other.  Its
 * reserved is the backordered units, and it has on hand as many as may be so: its capacity.
 *
 * The true capacity moves with the pool's rules, its inbounds and its level.  The calls that
 * change those do not touch the allowance.  Instead each buyer works the capacity out, on the
 * snapshot in which it reads the buckets, whose stamp says what they were last sized for:
 *
 * - If that is too much, the buyer holds the excess as well, and leaves it.
 * - If it is too little, the buyer makes do while it can, and then holds the whole counter.
 *
 * Whoever holds the whole counter resizes it, and redeems its credits (buckets/credit.c).
 *
 * Units that have arrived for backorders add to the capacity, but only for a buyer that holds
 * them.  Otherwise an open transaction, which did not see those backorders, may have taken them.
 */
#include "postgres.h"

#include "domain/levels/inbound.h"
#include "domain/levels/policy.h"
#include "domain/levels/supply.h"
#include "tables/call.h"

/* How many backordered units may lack an arrival.  No order changes it. */
static int64
limit_of(Pool *pool)
{
	PolicyRow policy;

	if (pool->limit != NO_NUMBER && pool->refreshes == call_refreshes())
		return pool->limit;
	pool_renew(pool);
	policy = policy_read(pool);
	pool->limit = policy.backorder_limit;
	if (policy.sell_incoming)
		pool->limit += Max(inbound_units_for(pool) - pool_level(pool).figures.shortfall, 0);
	pool->refreshes = call_refreshes();
	return pool->limit;
}

static int64
capacity_of(Pool *pool, Supply supply)
{
	int64 limit = limit_of(pool);
	int64 units = pool_units(pool, supply);

	return Min(limit + units - pool_unclaimed(pool, units), MAX_UNITS);
}

static int64
room_in(Pool *pool, Supply supply)
{
	int64 capacity = pool_allowance(pool) != NULL ? capacity_of(pool, supply) : 0;

	return capacity - pool_backordered(pool);
}

/* What the counter has on hand beyond the capacity */
static int64
excess_of(Pool *pool)
{
	int64 capacity = capacity_of(pool, SUPPLY_HELD);
	int64 stamp = 0;

	(void) counter_read_stamp(pool_allowance(pool), &stamp);
	return stamp - 1 - capacity;
}

/* It may be negative.  Zero for a pool that takes no backorders. */
int64
allowance_left(Pool *pool)
{
	return room_in(pool, SUPPLY_COMMITTED);
}

/* Whether backordering so many units may depend on arrivals that an order would not hold anyway */
bool
allowance_rests_on_arrivals(Pool *pool, int64 units)
{
	int64 available = pool_units(pool, SUPPLY_COMMITTED);

	return available > 0 && pool_unclaimed(pool, available) == 0 &&
		   room_in(pool, SUPPLY_HELD) < units;
}

/* For an allowance that is held whole */
void
allowance_resize(Pool *pool)
{
	Counter *allowance = pool_allowance(pool);

	(void) allowance_redeem_credits(allowance);
	if (excess_of(pool) == 0)
		return;
	(void) counter_set_on_hand(allowance, capacity_of(pool, SUPPLY_HELD));
	counter_set_stamp(allowance, capacity_of(pool, SUPPLY_HELD) + 1);
}

/* A call that has found part of the counter out of its reach makes do with the rest. */
static Demand
revise(Demand asked, void *arg)
{
	Pool *pool = arg;
	Counter *allowance = pool_allowance(pool);
	int64 excess = asked.want > 0 ? Max(excess_of(pool), 0) : 0;
	int64 out_of_reach;

	if (!counter_has(allowance, asked.want + excess) &&
		room_in(pool, SUPPLY_HELD) >= Max(asked.least, 1) &&
		!counter_has(allowance, room_in(pool, SUPPLY_HELD) + excess) &&
		!counter_was_contended(allowance, &out_of_reach))
		return (Demand){.want = asked.want, .whole = true};
	return (Demand){asked.least > 0 ? asked.least + excess : 0, asked.want + excess, asked.whole};
}

/* Before its units are held */
void
allowance_prepare_to_give(Pool *pool)
{
	counter_set_reviser(pool_allowance(pool), revise, pool);
}

bool
allowance_covers(Pool *pool, Supply supply, int64 units)
{
	Counter *allowance = pool_allowance(pool);
	int64 out_of_reach = 0;
	bool contended;
	int64 excess;

	if (allowance == NULL || (supply == SUPPLY_HELD && !counter_is_held(allowance)))
		return false;
	if (counter_is_whole(allowance) &&
		(excess_of(pool) != 0 || counter_held_units(allowance) < units))
		allowance_resize(pool);
	excess = excess_of(pool);
	if (supply == SUPPLY_HELD)
		return counter_held_units(allowance) >= units + Max(excess, 0);

	contended = supply == SUPPLY_IN_REACH && counter_was_contended(allowance, &out_of_reach);
	if (counter_has(allowance, units + Max(excess, 0) + out_of_reach))
		return true;
	counter_note_refusal(allowance);
	return !contended && room_in(pool, supply) >= units;
}
