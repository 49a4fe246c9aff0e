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
#include "shared/prefetch.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* How far a counter is split ahead of a rush.  Buyers who still have to wait split it further. */
#define RUSH_DEPTH 4

/* How soon after a mark the worker is wanted */
#define SETTLE_AFTER_US (200 * INT64CONST(1000))

Counter *
counter_get(int64 id)
{
	Counter *counter = call_recall(MEMO_COUNTER, id, NULL);

	if (counter == NULL)
	{
		counter = palloc(sizeof(Counter));
		*counter = (Counter){.id = id,
							 .has_siblings = id != item_id_of(id),
							 .refreshes = call_refreshes(),
							 .counted_at = NO_TIME,
							 .busy_until = NO_TIME};
		call_remember(MEMO_COUNTER, id, NULL, counter);
	}
	return counter;
}

/* Where the caller may keep what the counter counts for, so as to need no memo of its own */
void **
counter_owner(Counter *counter)
{
	return &counter->owner;
}

Counter *
quota_get(int64 sale_id)
{
	Counter *counter = counter_get(sale_id);

	counter->is_quota = true;
	return counter;
}

void
counter_prefetch(const Counter *counter)
{
	if (counter != NULL)
		prefetch(counter, sizeof(Counter));
}

void
counter_note_siblings(Counter *counter)
{
	counter->has_siblings = true;
}

/* For an allowance.  If waiting for it would be a deadlock, the hold gives up. */
void
counter_follow_sibling(Counter *allowance)
{
	allowance->follows_sibling = true;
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
		counter->knows_rest = bucket_is_all(counter, &bucket) && !counter_may_have_credits(counter);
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
	return figures_shortfall(counter->own.figures) > 0;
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

/* The same, if they were read with an earlier snapshot */
void
counter_renew_level(Counter *counter)
{
	if (counter->refreshes != call_refreshes())
		buckets_forget(counter);
}

/* The level stays as it was read: after a hold that gave up, it is what refuses the call. */
void
counter_forget_stamp(Counter *counter)
{
	ItemPointerSetInvalid(&counter->usual.row.tid);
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

/* Returns the change as the ledger has it. */
static Figures
set_own(Counter *counter, Figures figures)
{
	Figures before = counter->own.figures;

	if (counter->held == NIL)
		elog(ERROR, "attempted to change counter " INT64_FORMAT " without holding it", counter->id);
	if (figures_are_zero(figures_minus(figures, before)))
		return (Figures){0};

	counter->own.figures = figures;
	counter->own.version += counter->is_new ? 0 : 1;
	counter->changed = true;
	if (figures.available > before.available && list_length(counter->held) > 1 &&
		counter->layout == LAYOUT_KEEP)
		counter->layout = LAYOUT_SPREAD;
	return figures_minus(figures_in_ledger(figures), figures_in_ledger(before));
}

/*
 * Changes what is on hand and what is promised by these amounts, and returns the
 * change in the figures.  Units that this frees pay off a shortfall first; units
 * that it needs must be in the held buckets.
 */
Figures
counter_move(Counter *counter, int64 on_hand, int64 reserved, int64 allocated)
{
	Figures after = figures_shift(counter->own.figures, on_hand - reserved - allocated);

	after.reserved += reserved;
	after.allocated += allocated;
	if (after.shortfall > counter->own.figures.shortfall)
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

Figures
counter_set_on_hand(Counter *counter, int64 on_hand)
{
	Figures own = counter->own.figures;

	(void) root_of_whole(counter);
	return set_own(counter, figures_shift(own, on_hand - figures_on_hand(own)));
}

/* So many units go, and the claimed ones among the available only after the safety stock. */
static Figures
shift_around_claims(Figures figures, int64 units, int64 claimed)
{
	int64 spared = Min(claimed, figures.available);
	int64 lost;

	figures.available -= spared;
	figures = figures_shift(figures, -units);
	lost = Min(spared, figures_shortfall(figures));
	figures.shortfall -= lost;
	figures.available += spared - lost;
	return figures;
}

/* Takes units off hand, sparing as long as it can so many that are claimed. */
Figures
counter_draw(Counter *counter, int64 units, int64 claimed)
{
	if (!counter->whole)
		return counter_move(counter, -units, 0, 0);
	return set_own(counter, shift_around_claims(counter->own.figures, units, claimed));
}

/* The same for units that are promised, whether or not they are there */
Figures
counter_overpromise(Counter *counter, int64 reserved, int64 allocated, int64 claimed)
{
	Figures figures = shift_around_claims(counter->own.figures, reserved + allocated, claimed);

	(void) root_of_whole(counter);
	figures.reserved += reserved;
	figures.allocated += allocated;
	return set_own(counter, figures);
}

/* Whether it lacks safety stock and yet has available units, which counter_draw() has spared */
bool
counter_owes_beside_units(Counter *counter)
{
	BucketRow bucket = {.figures = counter->own.figures};

	return (counter->held != NIL || bucket_read_usual(counter, &bucket)) &&
		   bucket.figures.shortfall > 0 && bucket.figures.available > 0;
}

/* Makes those safety stock, as far as they are no longer claimed.  That is no new version. */
void
counter_cover_debt(Counter *counter, int64 claimed)
{
	Figures *own = &counter->own.figures;
	int64 units = Min(own->shortfall, Max(own->available - claimed, 0));

	own->available -= units;
	own->shortfall -= units;
	counter->changed |= units > 0;
}

/* Makes one new version, and writes every bucket. */
void
counter_set_rules(Counter *counter, CounterRules rules, int64 claimed)
{
	Figures figures = counter->own.figures;
	int64 more = rules.kept - figures.kept;
	int64 version = counter->own.version;
	ListCell *cell;

	counter_renew_stamp(counter);
	figures.kept = rules.kept;
	(void) set_own(counter, shift_around_claims(figures, more, claimed));
	counter->own.version = version + 1;
	foreach (cell, counter->held)
	{
		((BucketRow *) lfirst(cell))->watch = rules.watch;
		((BucketRow *) lfirst(cell))->awaited = rules.awaited;
	}
}

bool
counter_has_rules(const Counter *counter, CounterRules rules)
{
	ListCell *cell;

	foreach (cell, counter->held)
	{
		const BucketRow *bucket = lfirst(cell);

		if (bucket->watch != rules.watch || bucket->awaited != rules.awaited)
			return false;
	}
	return counter->own.figures.kept == rules.kept;
}

/* The stamp is above zero. */
void
counter_set_stamp(Counter *counter, int64 stamp)
{
	(void) root_of_whole(counter);
	counter->stamp = stamp;
	counter->changed = true;
}

void
counter_renew_stamp(Counter *counter)
{
	counter_set_stamp(counter, counter->stamp != 0 ? counter->stamp : call_next_id());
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
	BucketRow root = {.counter_id = counter->id, .counted_at = NO_TIME};

	if (counter->whole)
		return Max(root_of_whole(counter)->counted_at, counter->counted_at);
	(void) row_find(BUCKET_BY_SLOT, &root.row);
	return root.counted_at;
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

/* Whoever has read the held units will fail to lock them, and so looks again. */
void
counter_outdate_readers(Counter *counter)
{
	if (counter->own.figures.available > 0)
		counter->rewrites_all = counter->changed = true;
}

/* For a reviser: whether the buckets say that their units may be for backorders */
bool
counter_is_claimable(const Counter *counter)
{
	return counter->is_claimable;
}

/* From now on, this says what a hold of units must get. */
void
counter_set_reviser(Counter *counter, Reviser revise, void *arg)
{
	counter->revise = revise;
	counter->revise_arg = arg;
}

/* Leaves a mark for domain/settle.c, which commits with the change. */
void
counter_mark_unsettled(int64 id)
{
	UnsettledRow mark = {.id = call_next_id(), .at = GetCurrentTimestamp(), .pool_id = id};

	row_insert(TABLE_UNSETTLED, &mark.row);
	database_note_deadline(mark.at + SETTLE_AFTER_US);
}

/* This call's changes need no mark. */
void
counter_note_settled(Counter *counter)
{
	counter->is_settled = true;
}
