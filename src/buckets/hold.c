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
 * - When the free buckets have enough together, it seals the counter's gate and
 *   takes as many as it needs, all or none.
 * - Otherwise it waits for a transaction that holds one, and starts again.  It has
 *   locked nothing meanwhile, since a row lock cannot be given back.  queue.c says
 *   how it waits, and why that neither starves nor deadlocks.
 *
 * Holding every bucket excludes all other writers, because only its holder can
 * split a bucket.
 */
#include "postgres.h"

#include "access/transam.h"
#include "buckets/search.h"
#include "tables/call.h"
#include "tables/row.h"

#define MAX_GUESSES 8

void
search_begin(Search *search, Counter *counter, Goal goal)
{
	/* The lists are large, and search_look() fills them. */
	memset(search, 0, offsetof(Search, free));
	search->counter = counter;
	search->goal = goal;
	search->asked = (Demand){goal.least, goal.want, goal.whole};
	search->gate.counter_id = counter->id;
}

void
search_end(Search *search)
{
	gate_leave(&search->gate);
	cycle_check_withdraw(&search->check);
}

/* Surveys the counter, and adopts the buckets that this transaction has locked before. */
void
search_look(Search *search)
{
	Counter *counter = search->counter;
	Survey *survey = &search->survey;
	int start;

	CHECK_FOR_INTERRUPTS();
	if (search->goal.distrust)
		buckets_survey_stored(counter, survey);
	else
		buckets_survey(counter, survey);

	start = survey->count > 1 ? (int) (random() % survey->count) : 0;
	search->nfree = search->nbusy = 0;
	for (int i = 0; i < survey->count; i++)
	{
		BucketRow *bucket = &survey->buckets[(start + i) % survey->count];

		counter->is_claimable |= bucket->awaited;
		if (bucket->row.mine)
			bucket_adopt(counter, bucket);
		else if (row_is_busy(&bucket->row))
			search->busy[search->nbusy++] = bucket;
		else
			search->free[search->nfree++] = bucket;
	}
}

bool
search_take(Search *search, BucketRow *bucket)
{
	if (!row_try_lock(&bucket->row))
		return false;
	bucket_adopt(search->counter, bucket);
	return true;
}

static inline Demand
revised(const Counter *counter, Demand asked)
{
	return counter->revise != NULL ? counter->revise(asked, counter->revise_arg) : asked;
}

/* Adapts the goal to what the last look showed.  Returns whether it is still worth pursuing. */
static bool
review_goal(Search *search)
{
	Goal *goal = &search->goal;
	Counter *counter = search->counter;
	Demand demand = revised(counter, search->asked);
	Level level = counter_level(counter);

	goal->least = demand.least;
	goal->want = search->gave_way ? Min(goal->want, demand.want) : demand.want;
	goal->whole = demand.whole || (goal->whole_unless_holder && !search_is_holder(search));
	search->missing =
		Min(goal->want - counter->own.figures.available, counter->rest.figures.available);

	/* Restocks in other buckets are unseen, but together they cannot pass the limit from here. */
	if (goal->incoming > 0)
		goal->whole |= figures_on_hand(level.figures) + goal->incoming > MAX_UNITS / MAX_BUCKETS;

	return (goal->least == 0 || level.figures.available >= goal->least) &&
		   (goal->version == NULL || level.version == *goal->version);
}

static bool
is_reached(const Search *search)
{
	return search->goal.whole ? search->nfree + search->nbusy == 0
							  : search_is_holder(search) && search->missing <= 0;
}

static bool
free_buckets_will_do(const Search *search)
{
	return search->goal.whole
			   ? search->nbusy == 0
			   : search->nfree > 0 && units_in(search->free, search->nfree) >= search->missing;
}

/* The free bucket that will do by itself, if there is one */
static BucketRow *
sole_choice(const Search *search)
{
	if (search->goal.whole)
		return search->nfree == 1 ? search->free[0] : NULL;
	return first_with(search->free, search->nfree, search->missing);
}

/* Takes as many free buckets as the goal needs.  Returns false if it lost a race for one. */
static bool
take_several(Search *search)
{
	int64 missing = search->missing;

	for (int i = 0; i < search->nfree && (search->goal.whole || missing > 0); i++)
	{
		BucketRow *bucket = search->free[i];

		if (!search->goal.whole && bucket->figures.available == 0)
			continue;
		if (!search_take(search, bucket))
			return false;
		missing -= bucket->figures.available;
	}
	return true;
}

/*
 * Returns whether it reached the goal.  Several buckets are taken only on a look made
 * behind the sealed gate, so that they are all still free.
 */
bool
search_pursue(Search *search)
{
	for (;;)
	{
		bool was_sealed = search->gate.sealed;
		uint64 waits = call_waits();
		BucketRow *sole;

		search_look(search);
		if (!review_goal(search))
			return false;
		if (is_reached(search))
			break;
		if (!free_buckets_will_do(search))
		{
			if (!queue_await_holders(search))
				return false;
			continue;
		}

		sole = sole_choice(search);
		if (!queue_enter_gate(search, sole == NULL && !search->goal.only_await))
		{
			if (deadline_has_passed(search->goal.deadline))
				return false;
		}
		else if (search->goal.only_await)
			return false;
		else if (search->gate.sealed && !was_sealed)
			call_refresh();
		else if (waits == call_waits() &&
				 (sole != NULL ? search_take(search, sole) : take_several(search)))
			break;
	}

	/* Having locked the very versions that a look showed, nobody can have split one. */
	search->counter->whole |= search->goal.whole;
	return true;
}

static bool
hold(Counter *counter, Goal goal)
{
	Search search;
	bool reached;

	search_begin(&search, counter, goal);
	if (goal.jumps_queue)
		gate_claim_precedence(&search.gate);
	reached = search_pursue(&search);
	if (goal.jumps_queue)
		gate_drop_precedence(&search.gate);
	if (reached && !search.goal.whole)
		spread_after_hold(&search);
	search_end(&search);
	return reached;
}

/*
 * Locks this bucket, or in its place one of a few guesses, which cost much less than a look.  Each
 * may have been read with a later snapshot than the demand, in which backorders claim more.
 */
static bool
take_or_guess(Counter *counter, BucketRow *bucket, Demand asked, int64 units)
{
	for (int guesses = 0;; guesses++)
	{
		if (bucket->awaited)
		{
			Demand demand;

			counter->is_claimable = true;
			demand = revised(counter, asked);
			if (demand.whole)
				return false;
			units = demand.want;
		}
		if (bucket->figures.available >= units && row_try_lock(&bucket->row))
			return true;
		if (guesses == MAX_GUESSES || bucket->row.mine || !bucket_read_random(bucket))
			return false;
	}
}

/*
 * The fast path: the bucket that this backend used last is free and has enough.  Nobody
 * gathers a lone bucket, so an order for a quiet item is spared the gate.
 */
static bool
hold_usual(Counter *counter, Demand asked, int64 units)
{
	Gate gate = {.counter_id = counter->id};
	BucketRow bucket;
	bool taken;

	if (counter->held != NIL)
		return counter->own.figures.available >= units;
	if (!bucket_read_usual(counter, &bucket))
		return false;
	taken = (bucket.depth == 0 || bucket.row.mine || gate_pass(&gate, false, NO_WAIT)) &&
			take_or_guess(counter, &bucket, asked, units);
	gate_leave(&gate);
	if (taken)
	{
		bucket_adopt(counter, &bucket);
		bucket_make_usual(&bucket);
		counter->whole = bucket_is_all(counter, &bucket);
	}
	counter_forget_level(counter);
	return taken;
}

/*
 * Holds buckets with want units, or with all that there are if that is fewer; or
 * gives up when there are fewer than least.  With no units wanted, it holds any
 * one bucket, which is what paying and cancelling need.
 */
void
counter_hold_units(Counter *counter, int64 least, int64 want)
{
	Demand asked = {least, want, false};
	Demand demand = revised(counter, asked);

	if (demand.whole || !hold_usual(counter, asked, demand.want))
		(void) hold(counter, (Goal){.want = want, .least = least, .deadline = NO_DEADLINE});
}

/*
 * With a deadline that has passed, this waits for no transaction.  With another it goes ahead of
 * the whole-item calls that are queueing, which could take any time.
 */
bool
counter_hold_until(Counter *counter, Demand demand, TimestampTz deadline)
{
	return (demand.whole ? counter->whole : hold_usual(counter, demand, demand.want)) ||
		   hold(counter, (Goal){.whole = demand.whole,
								.want = demand.want,
								.jumps_queue = deadline != NO_WAIT,
								.deadline = deadline});
}

/* Holds as many of these units as no other transaction has locked. */
void
counter_hold_free_units(Counter *counter, int64 want)
{
	Search search;
	int64 units;

	search_begin(&search, counter, (Goal){.deadline = NO_WAIT});
	search_look(&search);
	units = counter->own.figures.available + units_in(search.free, search.nfree);
	search_end(&search);
	if (units > 0)
		(void) counter_hold_until(counter, (Demand){.want = Min(units, want)}, NO_WAIT);
}

/* Holds a bucket to add so many units to; or all, if that takes the level anywhere near its limit.
 */
void
counter_hold_for_restock(Counter *counter, int64 units)
{
	(void) hold(counter, (Goal){.incoming = units, .deadline = NO_DEADLINE});
}

/* A whole-item call queues behind those that wait already, even for a lone bucket. */
static bool
hold_lone(Counter *counter)
{
	Gate gate = {.counter_id = counter->id};
	BucketRow bucket;
	bool taken = counter->held == NIL && bucket_read_usual(counter, &bucket) &&
				 bucket_is_all(counter, &bucket) && gate_pass(&gate, false, NO_WAIT) &&
				 hold_usual(counter, (Demand){0}, 0);

	gate_leave(&gate);
	return taken;
}

/* For a quota, the caller has locked the sale's row, which keeps spares from being added. */
void
counter_hold_whole(Counter *counter)
{
	if (!counter->whole && !hold_lone(counter))
		(void) hold(counter, (Goal){.whole = true, .deadline = NO_DEADLINE});
}

/* Holds the whole counter if its version is this one, and otherwise nothing more. */
bool
counter_hold_whole_at(Counter *counter, int64 version)
{
	return hold(counter, (Goal){.whole = true, .version = &version, .deadline = NO_DEADLINE});
}

/*
 * The same, up to a deadline.  Transactions that hold a part of the counter already could
 * never all get the whole, so such a one holds only the units that it will take.
 */
bool
counter_hold_for_swap(Counter *counter, int64 version, int64 units, TimestampTz deadline)
{
	return hold(counter, (Goal){.whole_unless_holder = true,
								.want = units,
								.least = units,
								.version = &version,
								.deadline = deadline});
}

/* Holds whatever buckets there are, trusting none of them.  Returns whether they were complete. */
bool
counter_hold_damaged(Counter *counter)
{
	int held_before;
	bool sound;

	if (counter->is_quota)
		(void) row_lock(SALE_BY_ID, &(SaleRow){.id = counter->id}.row);

	/* There may be more of them than one survey has room for. */
	do
	{
		held_before = list_length(counter->held);
		(void) hold(counter, (Goal){.whole = true, .distrust = true, .deadline = NO_DEADLINE});
	} while (list_length(counter->held) - held_before >= MAX_SLOTS);

	sound = buckets_form_tree(counter) &&
			!(counter_in_shortfall(counter) && list_length(counter->held) > 1);
	if (!bucket_is_held(counter, 0))
		bucket_adopt(counter, &(BucketRow){.counter_id = counter->id, .counted_at = NO_TIME});
	counter_forget_level(counter);
	return sound;
}

static bool
usual_is_free(Counter *counter, int64 units, bool whole)
{
	BucketRow bucket;

	return bucket_read_usual(counter, &bucket) && !row_is_busy(&bucket.row) &&
		   (whole ? bucket_is_all(counter, &bucket) : bucket.figures.available >= units);
}

/* Waits, locking nothing, for the transactions that would now be in the way of such a hold. */
void
counter_await(Counter *counter, int64 least, int64 want, bool whole)
{
	if (counter->held == NIL && !usual_is_free(counter, want, whole))
		(void) hold(counter, (Goal){.whole = whole,
									.want = want,
									.least = least,
									.only_await = true,
									.deadline = NO_DEADLINE});
}

/*
 * Whether a bucket was to be had without a wait when this call first asked.  If all were held,
 * *holder is the youngest transaction that had one, and otherwise invalid.  Writes nothing.
 */
bool
counter_is_free(Counter *counter, TransactionId *holder)
{
	if (counter->held == NIL && !counter->asked_if_free)
	{
		Search search;

		search_begin(&search, counter, (Goal){.deadline = NO_WAIT});
		search_look(&search);
		counter->was_free = search.nfree > 0 && gate_pass(&search.gate, false, NO_WAIT);
		counter->asked_if_free = true;
		for (int i = 0; search.nfree == 0 && i < search.nbusy; i++)
		{
			if (TransactionIdFollows(search.busy[i]->row.locker, counter->youngest_holder))
				counter->youngest_holder = search.busy[i]->row.locker;
		}
		search_end(&search);
	}
	*holder = counter->youngest_holder;
	return counter->held != NIL || counter->was_free;
}

bool
counters_held_by_earlier_call(void)
{
	return buckets_held_by_earlier_call();
}

bool
counter_is_held(const Counter *counter)
{
	return counter->held != NIL;
}

bool
counter_is_whole(const Counter *counter)
{
	return counter->whole;
}

/* Whether so many units are out of reach because waiting for them would have been a deadlock */
bool
counter_is_contended(const Counter *counter, int64 units)
{
	return counter->contended && counter->own.figures.available < units;
}

/* Whether this call, in any attempt, has found it a deadlock to wait, and for how many units */
bool
counter_was_contended(const Counter *counter, int64 *out_of_reach)
{
	const int64 *units =
		buckets_held_by_earlier_call() ? call_recall(MEMO_OUT_OF_REACH, counter->id, NULL) : NULL;

	*out_of_reach = units != NULL ? *units : 0;
	return units != NULL;
}
