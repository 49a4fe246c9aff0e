/*
 * bucket.c
 *		How a counter's buckets are numbered, read and written.
 *
 * Buckets are numbered as in extendible hashing.  A counter starts as slot 0 at
 * depth 0, and splitting slot s at depth d gives slots s and s + 2^d, both at
 * depth d + 1.  Only a bucket's holder can split it, so new slots never collide,
 * and the depths in any one snapshot say exactly which slots exist in it.  All
 * of a counter can therefore be read by key, and so by hints, without a scan
 * over dead versions.
 */
#include "postgres.h"

#include "access/xact.h"
#include "buckets/bucket.h"
#include "buckets/counter.h"
#include "common/int.h"
#include "port/pg_bitutils.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

#define USUAL_SLOTS 256

/* The bucket of a counter that this backend used last.  Sticking to it keeps backends apart. */
static struct
{
	int64 counter_id;
	int64 slot;
} usual[USUAL_SLOTS];

/* The last transaction in which a call ended holding a bucket */
static FullTransactionId holder_xid;

/* The items of those buckets, each as one of 64 bits */
static uint64 held_items;

static inline uint64
item_bit(const Counter *counter)
{
	return UINT64CONST(1) << (item_id_of(counter->id) % 64);
}

static inline int
usual_place(int64 id)
{
	return (int) ((uint64) (id + location_of(id) * INT64CONST(37)) % USUAL_SLOTS);
}

static void
raise_damaged(const char *problem)
{
	ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("the stored figures of an item or a sale %s", problem),
					errhint("stock.audit() names damaged items, and stock.repair() mends them.")));
}

static void
add_to(int64 *sum, int64 term)
{
	if (pg_add_s64_overflow(*sum, term, sum))
		raise_damaged("are out of range");
}

/* Adds a bucket to a level, or with a sign of -1 takes it away. */
void
level_add_bucket(Level *level, const BucketRow *bucket, int sign)
{
	add_to(&level->figures.available, sign * bucket->figures.available);
	add_to(&level->figures.reserved, sign * bucket->figures.reserved);
	add_to(&level->figures.allocated, sign * bucket->figures.allocated);
	add_to(&level->figures.shortfall, sign * bucket->figures.shortfall);
	add_to(&level->figures.kept, sign * bucket->figures.kept);
	add_to(&level->version, sign * bucket->version);
}

static bool
read_bucket(int64 id, int64 slot, BucketRow *bucket)
{
	bucket->counter_id = id;
	bucket->slot = slot;
	return row_find(BUCKET_BY_SLOT, &bucket->row);
}

static bool
read_usual(int64 id, BucketRow *bucket)
{
	int i = usual_place(id);

	if (usual[i].counter_id == id && usual[i].slot > 0)
	{
		if (read_bucket(id, usual[i].slot, bucket))
			return true;
		usual[i].slot = 0; /* it has been merged */
	}
	return read_bucket(id, 0, bucket);
}

/* A call reads it once.  If that version is no longer the latest, locking it will fail. */
bool
bucket_read_usual(Counter *counter, BucketRow *bucket)
{
	if (!ItemPointerIsValid(&counter->usual.row.tid) || counter->usual_at_waits != call_waits())
	{
		if (!read_usual(counter->id, &counter->usual))
			return false;
		counter->usual_at_waits = call_waits();
	}
	*bucket = counter->usual;
	return true;
}

/* Reads, in a bucket's place, one of those that there would be if all were as deep. */
bool
bucket_read_random(BucketRow *bucket)
{
	return bucket->depth > 0 && bucket->depth <= MAX_DEPTH &&
		   read_bucket(bucket->counter_id, random() % (1 << bucket->depth), bucket);
}

void
bucket_make_usual(const BucketRow *bucket)
{
	int i = usual_place(bucket->counter_id);

	usual[i].counter_id = bucket->counter_id;
	usual[i].slot = bucket->slot;
}

/* The depth at which a slot came into being */
static int
birth_depth(int64 slot)
{
	return slot == 0 ? 0 : pg_leftmost_one_pos64(slot) + 1;
}

static bool
is_well_placed(const BucketRow *bucket)
{
	return bucket->slot >= 0 && bucket->depth >= birth_depth(bucket->slot) &&
		   bucket->depth <= MAX_DEPTH;
}

static bool
is_spare(const Counter *counter, const BucketRow *bucket)
{
	return counter->is_quota && bucket->slot >= MAX_BUCKETS && bucket->slot < MAX_SLOTS &&
		   bucket->depth == MAX_DEPTH;
}

/* Whether the held buckets are all those of a sound counter: together they cover every slot once.
 */
bool
buckets_form_tree(const Counter *counter)
{
	bool covered[MAX_BUCKETS] = {0};
	int ncovered = 0;
	ListCell *cell;

	foreach (cell, counter->held)
	{
		const BucketRow *bucket = lfirst(cell);

		if (is_spare(counter, bucket))
			continue;
		if (!is_well_placed(bucket))
			return false;
		for (int64 slot = bucket->slot; slot < MAX_BUCKETS; slot += INT64CONST(1) << bucket->depth)
		{
			if (covered[slot])
				return false;
			covered[slot] = true;
			ncovered++;
		}
	}
	return ncovered == MAX_BUCKETS;
}

/*
 * Adds to a survey the stored buckets from this slot on, as far as it has room.  Credits count
 * in the level, but are not to be held.
 */
static void
survey_from(Counter *counter, Survey *survey, int64 slot)
{
	BucketRow bucket = {.counter_id = counter->id, .slot = slot};
	RowScan *scan =
		row_scan(BUCKET_BY_SLOT, &bucket.row, (Range){.equal = 1, .bound = BOUND_AT_LEAST});

	while (survey->count < MAX_SLOTS && row_next(scan, &bucket.row))
	{
		if (bucket_is_held(counter, bucket.slot))
			continue;
		if (!counter_is_allowance(counter) || bucket.slot < MAX_BUCKETS)
			survey->buckets[survey->count++] = bucket;
		level_add_bucket(&counter->rest, &bucket, 1);
	}
	row_scan_end(scan);
}

/* Forgets what has been read of the buckets that are not held. */
void
buckets_forget(Counter *counter)
{
	counter->rest = (Level){0};
	counter->knows_rest = counter->whole && !counter_may_have_credits(counter);
	counter->refreshes = call_refreshes();
	ItemPointerSetInvalid(&counter->usual.row.tid);
}

static void
begin_survey(Counter *counter, Survey *survey)
{
	buckets_forget(counter);
	counter->knows_rest = true;
	survey->count = 0;
}

/* Like buckets_survey(), for a counter whose buckets may be numbered anyhow */
void
buckets_survey_stored(Counter *counter, Survey *survey)
{
	begin_survey(counter, survey);
	survey_from(counter, survey, PG_INT16_MIN);
}

/* Reads the buckets that are not held, and sums them as the counter's rest. */
void
buckets_survey(Counter *counter, Survey *survey)
{
	bool holds_any = counter->held != NIL;
	const BucketRow *held[MAX_SLOTS];
	int slots[MAX_BUCKETS];
	int nslots = 1;
	ListCell *cell;

	if (holds_any)
		memset(held, 0, sizeof(held));
	foreach (cell, counter->held)
		held[((BucketRow *) lfirst(cell))->slot % MAX_SLOTS] = lfirst(cell);

	slots[0] = 0;
	begin_survey(counter, survey);
	for (int i = 0; i < nslots; i++)
	{
		const BucketRow *bucket = holds_any ? held[slots[i]] : NULL;

		if (bucket == NULL)
		{
			bucket = &survey->buckets[survey->count];
			if (!read_bucket(counter->id, slots[i], &survey->buckets[survey->count++]))
				raise_damaged("are incomplete");
			level_add_bucket(&counter->rest, bucket, 1);
		}
		if (!is_well_placed(bucket))
			raise_damaged("are malformed");
		for (int depth = birth_depth(slots[i]); depth < bucket->depth; depth++)
			slots[nslots++] = slots[i] + (1 << depth);
	}
	if (counter->is_quota || counter_may_have_credits(counter))
		survey_from(counter, survey, MAX_BUCKETS);
	counter->nsurveyed = survey->count;
}

/* Whether this transaction has locked a bucket of a counter that the call is not about */
bool
buckets_include_mine(int64 counter_id)
{
	BucketRow bucket = {.counter_id = counter_id};
	RowScan *scan =
		row_scan(BUCKET_BY_SLOT, &bucket.row, (Range){.equal = 1, .sight = SIGHT_TRANSACTION});

	while (row_next(scan, &bucket.row) && !bucket.row.mine)
		;
	row_scan_end(scan);
	return bucket.row.mine;
}

/* After a rollback to a savepoint, it may no longer hold any. */
bool
buckets_held_by_earlier_call(void)
{
	return FullTransactionIdIsValid(holder_xid) &&
		   FullTransactionIdEquals(holder_xid, GetTopFullTransactionIdIfAny());
}

/* By an earlier call, at any location */
bool
buckets_of_item_may_be_held(const Counter *counter)
{
	return (held_items & item_bit(counter)) != 0 && buckets_held_by_earlier_call();
}

bool
bucket_is_held(const Counter *counter, int64 slot)
{
	ListCell *cell;

	foreach (cell, counter->held)
	{
		if (((BucketRow *) lfirst(cell))->slot == slot)
			return true;
	}
	return false;
}

/* A time in the future marks a coming rush, and only a new plan for that takes it back. */
static void
store(Counter *counter, BucketRow *bucket, TimestampTz now)
{
	bucket->changed_at =
		Max(now, counter->busy_until != NO_TIME ? counter->busy_until : bucket->changed_at);
	if (counter->stamp != 0)
		bucket->stamp = counter->stamp;
	if (ItemPointerIsValid(&bucket->row.tid))
		row_update(&bucket->row);
	else
		row_insert(TABLE_BUCKET, &bucket->row);
}

/* The new buckets start empty; the list grows as it is walked. */
static void
split(Counter *counter)
{
	for (int i = 0; i < list_length(counter->held); i++)
	{
		BucketRow *bucket = list_nth(counter->held, i);

		while (bucket->depth < counter->split_depth)
		{
			BucketRow *sibling = palloc(sizeof(BucketRow));

			*sibling = (BucketRow){
				.counter_id = counter->id,
				.slot = bucket->slot + (INT64CONST(1) << bucket->depth),
				.depth = bucket->depth + 1,
				.counted_at = NO_TIME,
				.stamp = bucket->stamp,
				.watch = bucket->watch,
				.awaited = bucket->awaited,
			};
			bucket->depth++;
			counter->held = lappend(counter->held, sibling);
		}
	}
}

static void
merge(Counter *counter)
{
	Assert(counter->whole);
	for (int i = 1; i < list_length(counter->held); i++)
		row_delete(&((BucketRow *) list_nth(counter->held, i))->row);
	counter->held = list_truncate(counter->held, 1);
	((BucketRow *) linitial(counter->held))->depth = 0;
}

/* Gives each held bucket its share of the available units, and the first all that is left. */
static void
distribute(Counter *counter)
{
	BucketRow *first = linitial(counter->held);
	int64 even_share = counter->own.figures.available / list_length(counter->held);
	TimestampTz now = GetCurrentTimestamp();
	Level left = counter->own;

	for (int i = list_length(counter->held) - 1; i > 0; i--)
	{
		BucketRow *bucket = list_nth(counter->held, i);
		int64 share = counter->layout == LAYOUT_KEEP
						  ? Min(bucket->figures.available, left.figures.available)
						  : even_share;

		if (share != bucket->figures.available || counter->layout == LAYOUT_SPLIT ||
			counter->stamp != 0 || counter->rewrites_all)
		{
			bucket->figures.available = share;
			store(counter, bucket, now);
		}
		level_add_bucket(&left, bucket, -1);
	}
	first->figures = left.figures;
	first->version = left.version;
	if (counter->counted_at != NO_TIME)
		first->counted_at = counter->counted_at;
	store(counter, first, now);
}

/*
 * Whether the change may fill a backorder or call for an alert.  The held buckets stay locked, so
 * if they alone have plenty, before and after, then so has the counter.
 */
static bool
unsettles(const Counter *counter)
{
	const BucketRow *first = linitial(counter->held);
	int64 after = counter->own.figures.available;
	int64 before = 0;
	ListCell *cell;

	if ((first->watch == 0 && !first->awaited) || counter->is_settled)
		return false;
	foreach (cell, counter->held)
		before += ((const BucketRow *) lfirst(cell))->figures.available;
	if (first->awaited && after > before)
		return true;
	if (first->watch == 0 || before == after)
		return false;
	return counter->whole ? fullness_of(before, first->watch) != fullness_of(after, first->watch)
						  : Min(before, after) < first->watch;
}

static void
write_buckets(void *arg)
{
	Counter *counter = arg;

	held_items = (buckets_held_by_earlier_call() ? held_items : 0) | item_bit(counter);
	holder_xid = GetTopFullTransactionIdIfAny();
	if (!counter->changed)
		return;
	if (unsettles(counter))
		counter_mark_unsettled(counter->id);

	/* A debt lives in a lone bucket, so that every unit that comes back meets it. */
	if (counter->own.figures.shortfall > 0)
		counter->layout = counter->whole ? LAYOUT_MERGE : LAYOUT_KEEP;

	if (counter->layout == LAYOUT_MERGE)
		merge(counter);
	else if (counter->layout == LAYOUT_SPLIT)
		split(counter);
	distribute(counter);
}

/* Moves a bucket that this transaction has locked from the counter's rest to what it holds. */
void
bucket_adopt(Counter *counter, const BucketRow *bucket)
{
	BucketRow *copy = memcpy(palloc(sizeof(BucketRow)), bucket, sizeof(BucketRow));

	if (counter->held == NIL)
		call_at_end(write_buckets, counter);
	counter->held = bucket->slot == 0 ? lcons(copy, counter->held) : lappend(counter->held, copy);
	level_add_bucket(&counter->own, bucket, 1);
	level_add_bucket(&counter->rest, bucket, -1);
}
