/*
 * stats.c
 *		A database's counts of calls: an open-addressed table of atomic counters,
 *		so that counting takes no lock.  Without shared memory, stats is NULL.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "shared/stats.h"
#include "utils/timestamp.h"

#define FUNCTION_NAME(name) #name,
const char *const function_names[NUM_FUNCTIONS] = {COUNTED_FUNCTIONS(FUNCTION_NAME)};

void
stats_init(Stats *stats)
{
	pg_atomic_init_u64(&stats->since, GetCurrentTimestamp());
	for (int i = 0; i < STATS_ENTRIES; i++)
	{
		pg_atomic_init_u32(&stats->entries[i].tag, 0);
		pg_atomic_init_u64(&stats->entries[i].calls, 0);
		pg_atomic_init_u64(&stats->entries[i].replays, 0);
		pg_atomic_init_u64(&stats->entries[i].waits, 0);
	}
}

static StatsEntry *
find_entry(Stats *stats, FunctionId function, int outcome, bool create)
{
	uint32 tag = 1 + outcome * NUM_FUNCTIONS + function;

	for (uint32 i = 0; stats != NULL && i < STATS_ENTRIES; i++)
	{
		StatsEntry *entry =
			&stats->entries[(murmurhash32(tag) % STATS_ENTRIES + i) % STATS_ENTRIES];
		uint32 found = pg_atomic_read_u32(&entry->tag);

		if (found == 0 && !create)
			break;
		if ((found == 0 && pg_atomic_compare_exchange_u32(&entry->tag, &found, tag)) ||
			found == tag)
			return entry;
	}
	return NULL;
}

static void
add(pg_atomic_uint64 *counter, uint64 amount)
{
	if (amount > 0)
		(void) pg_atomic_fetch_add_u64(counter, (int64) amount);
}

void
stats_count(Stats *stats, FunctionId function, int outcome, StatsCounts counts)
{
	StatsEntry *entry = find_entry(stats, function, outcome, true);

	if (entry == NULL)
		return;
	add(&entry->calls, counts.calls);
	add(&entry->replays, counts.replays);
	add(&entry->waits, counts.waits);
}

StatsCounts
stats_read(Stats *stats, FunctionId function, int outcome)
{
	StatsEntry *entry = find_entry(stats, function, outcome, false);

	if (entry == NULL)
		return (StatsCounts){0};
	return (StatsCounts){pg_atomic_read_u64(&entry->calls), pg_atomic_read_u64(&entry->replays),
						 pg_atomic_read_u64(&entry->waits)};
}

/* For a database that has counts */
TimestampTz
stats_since(Stats *stats)
{
	return (TimestampTz) pg_atomic_read_u64(&stats->since);
}

void
stats_reset(Stats *stats)
{
	if (stats == NULL)
		return;
	pg_atomic_write_u64(&stats->since, GetCurrentTimestamp());
	for (int i = 0; i < STATS_ENTRIES; i++)
	{
		pg_atomic_write_u64(&stats->entries[i].calls, 0);
		pg_atomic_write_u64(&stats->entries[i].replays, 0);
		pg_atomic_write_u64(&stats->entries[i].waits, 0);
	}
}
