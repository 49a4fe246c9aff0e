/*
 * timing.c
 *	  What the count that stands makes of a movement that is reported late.
 *
 * If the movement occurred by the time of the count, the count has seen it.  Counts only move
 * forward, so that answer needs no lock.  The opposite one stands once a bucket is held.
 *
 * If more has left since a count than it found, a receipt must be missing.  The level is then
 * zero, and the difference is kept as a deficit, which changes only while the pool is held whole.
 * A new stamp then writes every bucket, so that whoever has looked already has to look again.
 */
#include "postgres.h"

#include "domain/levels/timing.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* Whether the count has seen what the call reports */
bool
pool_has_counted(const Pool *pool)
{
	return pool->occurred_at != NULL && *pool->occurred_at <= counter_counted_at(pool->counter);
}

/* For a pool that is held whole */
void
pool_date_count(Pool *pool, TimestampTz counted_at, int64 deficit)
{
	DeficitRow stored = {.pool_id = pool->id};
	int64 stamp = 0;

	/* A deficit comes with a stamp, and most pools have never had either. */
	(void) counter_read_stamp(pool->counter, &stamp);
	counter_set_counted_at(pool->counter, counted_at);
	if (stamp != 0 && row_lock(DEFICIT_BY_POOL, &stored.row))
		row_delete(&stored.row);
	if (deficit == 0)
		return;
	stored =
		(DeficitRow){.pool_id = pool->id, .units = deficit, .entered_at = GetCurrentTimestamp()};
	row_insert(TABLE_DEFICIT, &stored.row);
	counter_renew_stamp(pool->counter);
}

/* The deficit that this call's receipt has to pay, if any */
static bool
find_deficit(const Pool *pool, DeficitRow *deficit)
{
	deficit->pool_id = pool->id;
	return pool->occurred_at != NULL && row_find(DEFICIT_BY_POOL, &deficit->row) &&
		   *pool->occurred_at < deficit->entered_at && !pool_has_counted(pool);
}

static Demand
revise(Demand asked, void *pool)
{
	DeficitRow deficit;

	asked.whole |= find_deficit(pool, &deficit);
	return asked;
}

/* Before the pool is held for a restock */
void
pool_prepare_to_receive(Pool *pool, const TimestampTz *occurred_at)
{
	pool->occurred_at = occurred_at;
	if (occurred_at != NULL)
		counter_set_reviser(pool->counter, revise, pool);
}

/* Returns how many of the units that have come in go to it. */
int64
pool_pay_deficit(const Pool *pool, int64 units)
{
	DeficitRow deficit;
	int64 paid;

	if (!find_deficit(pool, &deficit) || !row_lock(DEFICIT_BY_POOL, &deficit.row))
		return 0;
	counter_renew_stamp(pool->counter);
	paid = Min(units, deficit.units);
	deficit.units -= paid;
	if (deficit.units > 0)
		row_update(&deficit.row);
	else
		row_delete(&deficit.row);
	return paid;
}

/* Accepts a call, and says whether a count had seen any of it. */
Verdict
verdict_of_report(bool counted)
{
	Detail detail = {0};

	if (counted)
		detail_bool(&detail, "counted", true);
	return (Verdict){OUTCOME_OK, false, detail_finish(&detail)};
}
