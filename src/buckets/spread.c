/*
 * spread.c
 *		How many buckets a counter has, and which of them have its units.
 *
 * A caller that had to wait, or found few buckets free, splits the one that it got.  That
 * is how a hot item spreads; the worker merges it again once it is idle.
 *
 * A quota can also have spare buckets, outside the numbering of bucket.c.  A transaction
 * that must give units back to a quota, and may not wait for one of its buckets, inserts
 * a spare.  Once that commits, it is a bucket like any other.
 */
#include "postgres.h"

#include "buckets/search.h"
#include "shared/database.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* With more buckets busy than this, and few free, guesses fail too often. */
#define CROWDED 16

/* How many drained buckets a caller that had to wait refills from its own */
#define MAX_REFILLS 3

#define IDLE_US USECS_PER_MINUTE

/* Takes up to so many of the free buckets that have fewer units than these. */
static void
take_drained(Search *search, int64 units, int64 most)
{
	Counter *counter = search->counter;

	for (int i = 0; i < search->nfree && most > 0; i++)
	{
		BucketRow *bucket = search->free[i];

		if (bucket->figures.available < units && !bucket->row.mine &&
			gate_pass(&search->gate, true, NO_DEADLINE) && search_take(search, bucket))
		{
			counter->layout = LAYOUT_SPREAD;
			most--;
		}
	}
}

/* Leaves more buckets worth having: drained ones refilled, or else a new one. */
static void
make_room(Search *search)
{
	Counter *counter = search->counter;
	int64 want = search->goal.want;
	int64 depth = ((BucketRow *) linitial(counter->held))->depth;

	/* Each bucket should then have enough for another such caller. */
	if (want > 0)
		take_drained(search, want, Min(counter->own.figures.available / want - 2, MAX_REFILLS));
	if (depth < MAX_DEPTH && list_length(counter->held) == 1)
	{
		counter->layout = LAYOUT_SPLIT;
		counter->split_depth = (int) depth + 1;
	}
}

static bool
is_crowded(const Search *search)
{
	return search->goal.want > 0 && search->nbusy > CROWDED && search->nbusy > 2 * search->nfree;
}

static const BucketRow *
richest_held(const Counter *counter)
{
	const BucketRow *richest = linitial(counter->held);
	ListCell *cell;

	foreach (cell, counter->held)
	{
		if (((BucketRow *) lfirst(cell))->figures.available > richest->figures.available)
			richest = lfirst(cell);
	}
	return richest;
}

/*
 * For a search that has just reached its goal.  A restock also fills the empty buckets,
 * which no buyer could use, but leaves one free for those who pay or cancel.
 */
void
spread_after_hold(Search *search)
{
	Counter *counter = search->counter;

	bucket_make_usual(richest_held(counter));
	if (search->goal.incoming > 0)
		take_drained(search, 1, Min(search->goal.incoming - 1, search->nfree - 2));
	if (counter->was_awaited || is_crowded(search))
		make_room(search);
}

/*
 * Inserts a spare bucket, for the next look to adopt.  A debt must live in a lone bucket, so
 * this is not possible while the quota is in shortfall.  Whoever might put it there has locked
 * the sale's row, and so waits for the spare to commit or keeps it from being added.
 */
bool
spare_add(const Counter *quota)
{
	SaleRow sale = {.id = quota->id};
	BucketRow root = {.counter_id = quota->id};

	if (!row_find(SALE_BY_ID, &sale.row) || !row_try_share(&sale.row))
		return false;
	call_refresh();
	if (!row_find(BUCKET_BY_SLOT, &root.row) || root.figures.shortfall > 0)
		return false;
	for (int slot = MAX_BUCKETS; slot < MAX_SLOTS; slot++)
	{
		BucketRow spare = {.counter_id = quota->id,
						   .slot = slot,
						   .depth = MAX_DEPTH,
						   .changed_at = GetCurrentTimestamp(),
						   .counted_at = NO_TIME};

		if (row_claim(BUCKET_BY_SLOT, &spare.row, false) == CLAIM_INSERTED)
			return true;
	}
	return false;
}

/* Above READ COMMITTED a merge is a conflict, so where that is in use, it is never hurried. */
static bool
is_idle(const BucketRow *bucket, int64 available, TimestampTz now)
{
	bool hurry = available == 0 && database_last_strict_call() <= now - IDLE_US;

	return bucket->changed_at <= now - (hurry ? IDLE_SOLD_OUT_US : IDLE_US);
}

/* The ids, as pointers to int64, of the split counters that may be idle */
List *
counters_idle(void)
{
	TimestampTz now = GetCurrentTimestamp();
	BucketRow bucket = {0};
	RowScan *scan = row_scan(BUCKET_IF_SPLIT, &bucket.row, (Range){0});
	List *ids = NIL;

	while (row_next(scan, &bucket.row))
	{
		if (is_idle(&bucket, bucket.figures.available, now))
			ids = lappend(ids, memcpy(palloc(sizeof(int64)), &bucket.counter_id, sizeof(int64)));
	}
	row_scan_end(scan);
	return ids;
}

/* Waits for no transaction, so counters may come in any order. */
void
counter_merge_if_idle(int64 id)
{
	Counter *counter =
		row_find(SALE_BY_ID, &(SaleRow){.id = id}.row) ? quota_get(id) : counter_get(id);
	TimestampTz now = GetCurrentTimestamp();
	Search search;
	bool idle;

	search_begin(&search, counter, (Goal){.whole = true, .deadline = NO_WAIT});
	search_look(&search);
	idle = search.nbusy == 0;
	for (int i = 0; i < search.nfree; i++)
		idle &= is_idle(search.free[i], counter->rest.figures.available, now);
	if (idle && search_pursue(&search))
	{
		counter->layout = LAYOUT_MERGE;
		counter->changed = true;
	}
	search_end(&search);
}
