/*
 * total.c
 *		The available units of many counters together, counted as far as the caller cares.
 *
 * A look-up for each counter is dear when most are empty, so their buckets are read in one
 * pass over the index.  Each backend remembers where it found units last time, and looks
 * there first.  That only orders the search, so it never has to be taken back.
 */
#include "postgres.h"

#include "buckets/bucket.h"
#include "buckets/counter.h"
#include "tables/call.h"
#include "tables/row.h"

/* Passing over this many buckets of other counters costs about as much as a new search. */
#define MAX_STRAYS 16

#define REMEMBERED_SETS 64

/* The first counters of a set that had units, by their places in it */
typedef struct Finds
{
	int64 set_id;
	int count;
	int places[FEW_COUNTERS];
} Finds;

typedef struct Total
{
	Ids ids;
	UnitsOf units_of;
	int64 enough;
	int64 units;
	Finds finds;
} Total;

static Finds remembered[REMEMBERED_SETS];

static void
add(Total *total, int place, int64 units)
{
	Finds *finds = &total->finds;

	total->units = add_units(total->units, Min(units, COUNTLESS_UNITS));
	if (units > 0 && finds->count < FEW_COUNTERS &&
		(finds->count == 0 || finds->places[finds->count - 1] != place))
		finds->places[finds->count++] = place;
}

static void
add_by_key(Total *total, int place)
{
	if (total->units < total->enough && place < total->ids.count)
		add(total, place, total->units_of(total->ids.at[place]));
}

/* Adds counters from this place on, while they lie close together.  Returns the next place. */
static int
add_neighbours(Total *total, int place, int end)
{
	BucketRow bucket = {.counter_id = total->ids.at[place]};
	RowScan *scan = row_scan(BUCKET_BY_SLOT, &bucket.row, (Range){.bound = BOUND_AT_LEAST});
	int strays = 0;

	while (place < end && strays < MAX_STRAYS && total->units < total->enough)
	{
		bool found = row_next(scan, &bucket.row);

		while (place < end && (!found || total->ids.at[place] < bucket.counter_id))
			place++;
		strays++;
		if (place < end && total->ids.at[place] == bucket.counter_id)
		{
			add(total, place, bucket.figures.available);
			strays = 0;
		}
	}
	row_scan_end(scan);
	return place;
}

static void
add_range(Total *total, int place, int end)
{
	while (place < end && total->units < total->enough)
		place = add_neighbours(total, place, end);
}

/*
 * The sum over these counters, or enough if that is less.  The ids are sorted, and set_id is
 * the same whenever the caller asks about much the same ones.  units_of reads one of them, which
 * may not exist.
 */
int64
counters_available(int64 set_id, Ids ids, UnitsOf units_of, int64 enough)
{
	Finds *last = &remembered[(uint64) set_id % REMEMBERED_SETS];
	int known = last->set_id == set_id ? last->count : 0;
	int start = known > 0 ? Min(last->places[0], ids.count) : 0;
	Total total = {.ids = ids, .units_of = units_of, .enough = enough};

	/* A full list was probably cut short, and then only says where to start. */
	for (int i = 0; i < known && known < FEW_COUNTERS; i++)
		add_by_key(&total, last->places[i]);
	if (total.units < enough)
	{
		total = (Total){.ids = ids, .units_of = units_of, .enough = enough, .finds.set_id = set_id};
		add_range(&total, start, ids.count);
		add_range(&total, 0, start);
		*last = total.finds;
	}
	return Min(total.units, enough);
}

/* Reads in one pass those counters in a range that the call has got, and has yet to read. */
void
counters_read_range(int64 first_id, int64 last_id)
{
	BucketRow bucket = {.counter_id = first_id};
	RowScan *scan = row_scan(BUCKET_BY_SLOT, &bucket.row, (Range){.bound = BOUND_AT_LEAST});

	while (row_next(scan, &bucket.row) && bucket.counter_id <= last_id)
	{
		Counter *counter = call_recall(MEMO_COUNTER, bucket.counter_id, NULL);

		if (counter == NULL)
			continue;
		level_add_bucket(&counter->rest, &bucket, 1);
		counter->knows_rest = true;
	}
	row_scan_end(scan);
}
