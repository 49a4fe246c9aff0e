/*
 * hold.c
 *		Locking a counter's buckets: why two buyers cannot get the same unit.
 *
 * Every available unit is in exactly one bucket row.  A caller takes units only
 * out of row versions that it has read and then locked while they were still the
 * latest, and keeps those locks until it commits.  So nothing is oversold, and
 * buyers who hold different buckets do not wait for each other.
 *
 * A caller is refused only if the sum over all buckets, in one snapshot, is too
 * small.  That takes no lock and writes nothing.  If the sum will do, then:
 *
 * - When one free bucket has enough, it takes that one.
 * - When the free buckets do not have enough, it waits for a transaction that
 *   holds one, and starts again.  It holds no bucket meanwhile, since a row lock
 *   cannot be given back.
 * - When it needs several, it gathers them, and may then wait while it holds
 *   some.  The counter's gate lets one caller at a time do that.  Any other
 *   holder is done with this counter, so it can only be waiting for a later one
 *   in the lock order (domain/needs.c), and there is no cycle.  Callers who find
 *   no bucket queue at the gate too, so a gatherer is not starved.
 *
 * Gathering every bucket excludes all other writers, because only its holder can
 * split a bucket.  A caller that had to wait, or found few free, splits the bucket
 * that it got.  That is how a hot item spreads; the worker merges it once it is idle.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/bucket.h"
#include "storage/call.h"
#include "storage/row.h"
#include "utils/timestamp.h"

/*
 * How often a gatherer waits empty-handed before it starts to hold buckets.  The
 * transaction that it waits for may want more of this counter in its next call.
 */
#define PATIENT_WAITS 2

#define MAX_GUESSES 8

/* With more buckets busy than this, and few free, guesses fail too often. */
#define CROWDED 16

/* How many drained buckets a caller that had to wait refills from its own */
#define MAX_REFILLS 3

#define IDLE_US USECS_PER_MINUTE

/* One caller's attempt on one counter */
typedef struct Search
{
	Counter *counter;
	int waits;
	bool in_gate;
	bool locked_any;

	/* The buckets that it does not hold, each list from a random one on */
	Survey survey;
	BucketRow *free[MAX_BUCKETS];
	BucketRow *busy[MAX_BUCKETS];
	int nfree;
	int nbusy;
} Search;

static void
begin_search(Search *search, Counter *counter)
{
	search->counter = counter;
	search->waits = 0;
	search->in_gate = false;
	search->locked_any = false;
}

static void
end_search(Search *search)
{
	if (search->in_gate)
		gate_leave(search->counter->id);
}

/* Surveys the counter, and adopts the buckets that earlier calls of this transaction have locked.
 */
static void
look(Search *search)
{
	int start;

	CHECK_FOR_INTERRUPTS();
	buckets_survey(search->counter, &search->survey);
	start = search->survey.count > 1 ? (int) (random() % search->survey.count) : 0;
	search->nfree = search->nbusy = 0;
	for (int i = 0; i < search->survey.count; i++)
	{
		BucketRow *bucket = &search->survey.buckets[(start + i) % search->survey.count];

		if (bucket->row.mine)
			bucket_adopt(search->counter, bucket);
		else if (row_is_busy(&bucket->row))
			search->busy[search->nbusy++] = bucket;
		else
			search->free[search->nfree++] = bucket;
	}
}

static bool
take(Search *search, BucketRow *bucket)
{
	if (!row_try_lock(&bucket->row))
		return false;
	bucket_adopt(search->counter, bucket);
	search->locked_any = true;
	return true;
}

static BucketRow *
first_with(BucketRow *const *buckets, int count, int64 units)
{
	for (int i = 0; i < count; i++)
	{
		if (buckets[i]->figures.available >= units)
			return buckets[i];
	}
	return NULL;
}

static void
enter_gate(Search *search)
{
	gate_enter(search->counter->id);
	search->in_gate = true;
	call_refresh();
}

/* A transaction that holds a bucket stays out of the gate's queue: the gatherer may be waiting for
 * it. */
static void
await(Search *search, const BucketRow *bucket)
{
	search->waits++;
	if (search->in_gate || search->counter->held != NIL || !gate_pass(search->counter->id))
		row_await(&bucket->row);
}

/*
 * The fast path: the bucket that this backend used last is free and has enough.
 * Failing that, a few guesses at another are much cheaper than a survey.
 */
static bool
hold_usual(Counter *counter, int64 units)
{
	BucketRow bucket;

	if (counter->held != NIL)
		return counter->own.figures.available >= units;
	if (!bucket_read_usual(counter, &bucket))
		return false;
	for (int guesses = 0; bucket.figures.available < units || !row_try_lock(&bucket.row); guesses++)
	{
		if (guesses == MAX_GUESSES || bucket.row.mine || !bucket_read_random(&bucket))
			return false;
	}
	bucket_adopt(counter, &bucket);
	bucket_make_usual(&bucket);
	counter->whole = bucket.depth == 0;
	counter_forget_level(counter);
	return true;
}

/* Takes free buckets until they have the units.  Returns false if it lost a race for one. */
static bool
gather_free(Search *search, int64 units)
{
	for (int i = 0; i < search->nfree && search->counter->own.figures.available < units; i++)
	{
		if (search->free[i]->figures.available > 0 && !take(search, search->free[i]))
			return false;
	}
	return true;
}

/* One step towards holding so many units, which the survey has shown to exist */
static void
pursue(Search *search, int64 units)
{
	int64 missing = units - search->counter->own.figures.available;
	BucketRow *free = first_with(search->free, search->nfree, missing);
	BucketRow *busy = first_with(search->busy, search->nbusy, missing);
	BucketRow *any_busy = busy != NULL ? busy : first_with(search->busy, search->nbusy, 1);
	int64 free_units = 0;

	for (int i = 0; i < search->nfree; i++)
		free_units += search->free[i]->figures.available;

	if (free != NULL)
		(void) take(search, free);
	else if (search->in_gate)
	{
		if (gather_free(search, units) && free_units < missing)
			await(search, any_busy);
	}
	else if ((search->nfree > 0 && free_units >= missing) ||
			 (busy == NULL && search->waits >= PATIENT_WAITS))
		enter_gate(search);
	else
		await(search, any_busy);
}

/* Leaves more buckets worth having: drained ones refilled, or else a new one. */
static void
make_room(Search *search, int64 want)
{
	Counter *counter = search->counter;
	int64 spare = counter->own.figures.available - want;
	int64 depth = ((BucketRow *) linitial(counter->held))->depth;
	int refills = 0;

	for (int i = 0; i < search->nfree && refills < MAX_REFILLS && spare / (refills + 2) >= want;
		 i++)
	{
		BucketRow *bucket = search->free[i];

		if (bucket->figures.available < want && !bucket->row.mine && take(search, bucket))
			refills++;
	}
	if (refills > 0)
		counter->layout = LAYOUT_SPREAD;
	else if (depth < MAX_DEPTH && list_length(counter->held) == 1)
	{
		counter->layout = LAYOUT_SPLIT;
		counter->split_depth = (int) depth + 1;
	}
}

static bool
is_crowded(const Search *search)
{
	return search->nbusy > CROWDED && search->nbusy > 2 * search->nfree;
}

static bool
holds_enough(const Counter *counter, int64 units)
{
	return counter->held != NIL && counter->own.figures.available >= units;
}

/*
 * Holds buckets with want units, or with all that there are if that is fewer; or
 * gives up when there are fewer than least.  With no units wanted, it holds any
 * one bucket, which is what paying and cancelling need.
 */
void
counter_hold_units(Counter *counter, int64 least, int64 want)
{
	Search search;
	int64 total;

	if (hold_usual(counter, want))
		return;

	begin_search(&search, counter);
	do
	{
		look(&search);
		total = counter_level(counter).figures.available;
		if (total < least)
			break;
		if (!holds_enough(counter, Min(want, total)))
			pursue(&search, Min(want, total));
	} while (!holds_enough(counter, Min(want, total)));
	end_search(&search);

	if (total < least)
		return;
	if (search.waits > 0 || (want > 0 && is_crowded(&search)))
		make_room(&search, want);
	bucket_make_usual(llast(counter->held));
}

/* Holds any one bucket, unless that would mean waiting. */
bool
counter_try_hold(Counter *counter)
{
	Search search;

	if (hold_usual(counter, 0))
		return true;

	begin_search(&search, counter);
	look(&search);
	for (int i = 0; i < search.nfree && counter->held == NIL; i++)
	{
		if (take(&search, search.free[i]))
			bucket_make_usual(search.free[i]);
	}
	return counter->held != NIL;
}

/* Having locked the very versions that a survey showed, nobody can have split one. */
static bool
take_all_free(Search *search)
{
	bool took_all = true;

	for (int i = 0; i < search->nfree; i++)
		took_all &= take(search, search->free[i]);
	search->counter->whole = took_all && search->nbusy == 0;
	return search->counter->whole;
}

static void
hold_whole(Counter *counter, const int64 *version)
{
	Search search;

	begin_search(&search, counter);
	while (!counter->whole)
	{
		look(&search);

		/* Once it has locked something it goes on: it must not come back to the gate holding
		 * buckets. */
		if (version != NULL && !search.locked_any && counter_level(counter).version != *version)
			break;

		if (search.in_gate || (search.nbusy == 0 && search.nfree <= 1))
		{
			if (!take_all_free(&search) && search.nbusy > 0)
				await(&search, search.busy[0]);
		}
		else if (search.nbusy > 0 && search.waits < PATIENT_WAITS)
			await(&search, search.busy[0]);
		else
			enter_gate(&search);
	}
	end_search(&search);
}

void
counter_hold_whole(Counter *counter)
{
	hold_whole(counter, NULL);
}

/* Holds the whole counter if its version is this one.  If it is not, it tries to hold nothing. */
bool
counter_hold_whole_at(Counter *counter, int64 version)
{
	hold_whole(counter, &version);
	return counter->whole && counter->own.version == version;
}

bool
counter_is_held_whole(const Counter *counter)
{
	return counter->whole;
}

/* Locks the stored buckets up to the first that is not to be had.  Returns whether that was all. */
static bool
take_stored(Search *search)
{
	BucketRow bucket = {.counter_id = search->counter->id};
	RowScan *scan = row_scan(BUCKET_BY_SLOT, &bucket.row, (Range){.equal = 1});
	bool took_all = true;

	while (took_all && row_next(scan, &bucket.row))
	{
		if (bucket_is_held(search->counter, bucket.slot))
			continue;
		took_all = (search->in_gate || bucket.row.mine) && take(search, &bucket);
	}
	row_scan_end(scan);

	if (!took_all && !search->in_gate)
		enter_gate(search);
	else if (!took_all && row_is_busy(&bucket.row))
		await(search, &bucket);
	return took_all;
}

/* Holds whatever buckets there are, trusting none of them.  Returns whether they were complete. */
bool
counter_hold_damaged(Counter *counter)
{
	Search search;
	bool sound;

	begin_search(&search, counter);
	while (!take_stored(&search))
		CHECK_FOR_INTERRUPTS();
	end_search(&search);

	sound = buckets_form_tree(counter->held) &&
			!(counter_in_shortfall(counter) && list_length(counter->held) > 1);
	if (!bucket_is_held(counter, 0))
		bucket_adopt(counter, &(BucketRow){.counter_id = counter->id, .counted_at = NO_TIME});
	counter->whole = true;
	counter_forget_level(counter);
	return sound;
}

static void
merge_if_idle(Counter *counter, TimestampTz now)
{
	Search search;
	int64 idle_us;

	begin_search(&search, counter);
	look(&search);
	idle_us = counter_level(counter).figures.available > 0 ? IDLE_US : IDLE_SOLD_OUT_US;
	for (int i = 0; i < search.nfree; i++)
	{
		if (search.free[i]->changed_at > now - idle_us)
			return;
	}
	if (search.nbusy == 0 && take_all_free(&search))
	{
		counter->layout = LAYOUT_MERGE;
		counter->changed = true;
	}
}

/* Never waits, so it may take counters in any order. */
void
counters_merge_idle(void)
{
	TimestampTz now = GetCurrentTimestamp();
	BucketRow bucket = {0};
	RowScan *scan = row_scan(BUCKET_IF_SPLIT, &bucket.row, (Range){0});

	while (row_next(scan, &bucket.row))
	{
		if (bucket.changed_at <= now - (bucket.figures.available > 0 ? IDLE_US : IDLE_SOLD_OUT_US))
			merge_if_idle(counter_get(bucket.counter_id), now);
	}
	row_scan_end(scan);
}
