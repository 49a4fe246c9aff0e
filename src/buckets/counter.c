/*
 * counter.c
 *		A counter's figures as a call sees and changes them.
 *
 * hold.c says why this cannot oversell, and bucket.c how it is stored.
 */
#include "postgres.h"

#include "buckets/bucket.h"
#include "buckets/counter.h"
#include "shared/database.h"
#include "tables/call.h"
#include "utils/timestamp.h"

/* How far a counter is split ahead of a rush.  Buyers who still have to wait split it further. */
#define RUSH_DEPTH 4

Counter *
counter_get(int64 id)
{
	Counter *counter = call_recall(MEMO_COUNTER, id, NULL);

	if (counter == NULL)
	{
		counter = palloc(sizeof(Counter));
		*counter = (Counter){.id = id,
							 .has_siblings = id != item_id_of(id),
							 .counted_at = NO_TIME,
							 .busy_until = NO_TIME};
		call_remember(MEMO_COUNTER, id, NULL, counter);
	}
	return counter;
}

Counter *
quota_get(int64 sale_id)
{
	Counter *counter = counter_get(sale_id);

	counter->is_quota = true;
	return counter;
}

void
counter_note_siblings(Counter *counter)
{
	counter->has_siblings = true;
}

/* Makes it a new, empty counter at version 0, held whole. */
void
counter_create_unused(Counter *counter)
{
	BucketRow root = {.counter_id = counter->id, .counted_at = NO_TIME};

	bucket_adopt(counter, &root);
	counter->rest = (Level){0};
	counter->knows_rest = counter->whole = counter->changed = true;
}

/* Takes a counter that is held whole to its first version, where this call's changes leave it. */
void
counter_begin_use(Counter *counter)
{
	counter->own.version++;
	counter->changed = counter->is_new = true;
}

void
counter_create(Counter *counter)
{
	counter_create_unused(counter);
	counter_begin_use(counter);
}

static int64
known_available(const Counter *counter)
{
	return counter->own.figures.available + counter->rest.figures.available;
}

/* Whether so many units are available, held or not.  Reads as few buckets as will tell. */
bool
counter_has(Counter *counter, int64 units)
{
	BucketRow bucket;

	if (known_available(counter) < units && !counter->knows_rest && counter->held == NIL &&
		bucket_read_usual(counter, &bucket))
	{
		counter->rest = (Level){bucket.figures, bucket.version};
		counter->knows_rest = bucket_is_all(counter, &bucket);
	}
	return known_available(counter) >= units || counter_level(counter).figures.available >= units;
}

int64
counter_held_units(const Counter *counter)
{
	return counter->own.figures.available;
}

/* Of a counter of which something is held */
bool
counter_in_shortfall(const Counter *counter)
{
	return counter->own.figures.shortfall > 0;
}

/* The sums over all buckets */
Level
counter_level(Counter *counter)
{
	Level level = counter->own;

	if (!counter->knows_rest)
	{
		Survey survey;

		buckets_survey(counter, &survey);
	}
	level_add_bucket(
		&level, &(BucketRow){.figures = counter->rest.figures, .version = counter->rest.version},
		1);
	return level;
}

/* Each refusal reads every bucket of a sold-out counter, so this asks the worker to merge them. */
void
counter_note_refusal(const Counter *counter)
{
	if (counter->nsurveyed > 1 && known_available(counter) == 0)
		database_note_deadline(GetCurrentTimestamp() + 2 * IDLE_SOLD_OUT_US);
}

/* Has the buckets that are not held read again. */
void
counter_forget_level(Counter *counter)
{
	buckets_forget(counter);
}

/* From a bucket that it holds, or else from any.  Returns false if the counter has none. */
bool
counter_read_stamp(Counter *counter, int64 *stamp)
{
	BucketRow bucket;

	if (counter->held != NIL)
		bucket = *(BucketRow *) linitial(counter->held);
	else if (!bucket_read_usual(counter, &bucket))
		return false;
	*stamp = counter->stamp != 0 ? counter->stamp : bucket.stamp;
	return true;
}

static Figures
set_own(Counter *counter, Figures figures)
{
	Figures delta = figures_minus(figures, counter->own.figures);

	if (counter->held == NIL)
		elog(ERROR, "attempted to change counter " INT64_FORMAT " without holding it", counter->id);
	if (figures_are_zero(delta))
		return delta;

	counter->own.figures = figures;
	counter->own.version += counter->is_new ? 0 : 1;
	counter->changed = true;
	if (delta.available > 0 && list_length(counter->held) > 1 && counter->layout == LAYOUT_KEEP)
		counter->layout = LAYOUT_SPREAD;
	return delta;
}

/*
 * Changes what is on hand and what is promised by these amounts, and returns the
 * change in the figures.  Units that this frees pay off a shortfall first; units
 * that it needs must be in the held buckets.
 */
Figures
counter_move(Counter *counter, int64 on_hand, int64 reserved, int64 allocated)
{
	Figures own = counter->own.figures;
	Figures after = figures_from(figures_on_hand(own) + on_hand, own.reserved + reserved,
								 own.allocated + allocated);

	if (after.shortfall > own.shortfall)
		elog(ERROR, "attempted to take units of counter " INT64_FORMAT " that are not held",
			 counter->id);
	return set_own(counter, after);
}

static BucketRow *
root_of_whole(const Counter *counter)
{
	if (!counter->whole)
		elog(ERROR, "counter " INT64_FORMAT " is not held whole", counter->id);
	return linitial(counter->held);
}

/* The one way into a shortfall */
Figures
counter_set_on_hand(Counter *counter, int64 on_hand)
{
	Figures own = counter->own.figures;

	(void) root_of_whole(counter);
	return set_own(counter, figures_from(on_hand, own.reserved, own.allocated));
}

void
counter_renew_stamp(Counter *counter)
{
	(void) root_of_whole(counter);
	if (counter->stamp == 0)
		counter->stamp = call_next_id();
	counter->changed = true;
}

/* Replaces the buckets with one that has these figures. */
void
counter_rebuild(Counter *counter, Figures figures)
{
	counter_renew_stamp(counter);
	counter->own = (Level){figures, counter->own.version + 1};
	counter->layout = LAYOUT_MERGE;
}

TimestampTz
counter_counted_at(const Counter *counter)
{
	return Max(root_of_whole(counter)->counted_at, counter->counted_at);
}

void
counter_set_counted_at(Counter *counter, TimestampTz counted_at)
{
	(void) root_of_whole(counter);
	counter->counted_at = counted_at;
	counter->changed = true;
}

/* Splits the counter, and keeps the worker from merging it before the rush has begun. */
void
counter_prepare_for_rush(Counter *counter, TimestampTz starts_at)
{
	(void) root_of_whole(counter);
	counter->layout = LAYOUT_SPLIT;
	counter->split_depth = RUSH_DEPTH;
	counter->busy_until = Max(starts_at, GetCurrentTimestamp());
	counter->changed = true;
}
