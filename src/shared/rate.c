/*
 * rate.c
 *		Token buckets in a set-associative table of fixed size.
 *
 * A key is known by a 64-bit hash with a secret seed, so nobody can aim keys at
 * another's set.  Each set belongs to one of many locks.
 *
 * A new key replaces one whose bucket has filled up again, which loses nothing.
 * Failing that, it replaces the least used key that has not been refused, and of
 * those the newest, so a flood mostly evicts itself.  A key that has been refused
 * stays until its bucket is full; if a whole set is like that, the new key is
 * refused as well.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "miscadmin.h"
#include "shared/rate.h"
#include "shared/settings.h"
#include "shared/shmem.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#define TRANCHE "stock rate limits"
#define WAYS 16
#define PARTITIONS 128

/* A rate may be tiny, but a time must fit. */
#define LONGEST_US (1000.0 * 365 * USECS_PER_DAY)

typedef struct Entry
{
	uint64 hash;
	double used; /* tokens missing from a full bucket, at touched_at */
	TimestampTz touched_at;
	TimestampTz full_at;
	uint32 tries;
	bool refused;
} Entry;

typedef struct RateTable
{
	uint64 seed;
	Entry entries[FLEXIBLE_ARRAY_MEMBER];
} RateTable;

/* One limit of a try, while its lock is held */
typedef struct Attempt
{
	const RateLimit *limit;
	uint64 hash;
	int set;
	Entry *entry;
} Attempt;

static RateTable *table = NULL;
static LWLockPadded *locks = NULL;

static int
count_sets(void)
{
	return (stock_settings.rate_limit_keys + WAYS - 1) / WAYS;
}

static Size
table_size(void)
{
	return add_size(offsetof(RateTable, entries), mul_size(count_sets(), WAYS * sizeof(Entry)));
}

void
rate_request_memory(void)
{
	RequestAddinShmemSpace(table_size());
	RequestNamedLWLockTranche(TRANCHE, PARTITIONS);
}

void
rate_attach(void)
{
	bool found;

	table = ShmemInitStruct("stock rate limits", table_size(), &found);
	locks = GetNamedLWLockTranche(TRANCHE);
	if (found)
		return;
	memset(table, 0, table_size());
	if (!pg_strong_random(&table->seed, sizeof(table->seed)))
		elog(ERROR, "could not seed the rate limiter");
}

void
rate_require(void)
{
	if (table == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("rate limits need stock to be in shared_preload_libraries"),
						errhint(PRELOAD_HINT)));
}

static uint64
hash_key(const RateKey *key)
{
	uint64 hash = hash_bytes_uint32_extended(MyDatabaseId, table->seed + key->kind);

	hash = hash_bytes_extended((const unsigned char *) key->shop, (int) strlen(key->shop), hash);
	hash = hash_bytes_extended((const unsigned char *) key->name, (int) strlen(key->name), hash);
	return key->subject != NULL ? hash_bytes_extended(key->subject, (int) key->subject_size, hash)
								: hash;
}

static int64
time_to_earn(double tokens, double rate)
{
	return (int64) ceil(Min(tokens / rate * USECS_PER_SEC, LONGEST_US));
}

static bool
is_cheaper_to_lose(const Entry *entry, const Entry *other, TimestampTz now)
{
	if (other == NULL || entry->full_at <= now || other->full_at <= now)
		return other == NULL || entry->full_at < other->full_at;
	return entry->tries != other->tries ? entry->tries < other->tries
										: entry->touched_at > other->touched_at;
}

/* Finds or makes the key's entry.  Returns zero, or if there is no room, how long until there is.
 */
static int64
find_entry(Attempt *attempt, const Entry *in_use, TimestampTz now)
{
	Entry *set = &table->entries[(Size) attempt->set * WAYS];
	Entry *victim = NULL;
	TimestampTz room_at = DT_NOEND;

	for (Entry *entry = set; entry < set + WAYS; entry++)
	{
		if (entry->hash == attempt->hash)
		{
			attempt->entry = entry;
			return 0;
		}
		if (entry == in_use)
			continue;
		if (entry->refused && entry->full_at > now)
			room_at = Min(room_at, entry->full_at);
		else if (is_cheaper_to_lose(entry, victim, now))
			victim = entry;
	}
	attempt->entry = victim;
	if (victim == NULL)
		return room_at - now;
	*victim = (Entry){.hash = attempt->hash, .touched_at = now};
	return 0;
}

/* Brings the bucket up to date.  Returns zero, or how long until it has a token. */
static int64
refill(const Attempt *attempt, TimestampTz now)
{
	const RateLimit *limit = attempt->limit;
	double burst = limit->burst > 0 ? limit->burst : ceil(limit->rate);
	Entry *entry = attempt->entry;
	double seconds = (double) Max(now - entry->touched_at, 0) / USECS_PER_SEC;

	entry->used = Min(Max(entry->used - seconds * limit->rate, 0), burst);
	entry->touched_at = now;
	if (entry->used == 0)
		*entry = (Entry){.hash = entry->hash, .touched_at = now};
	if (entry->tries < PG_UINT32_MAX)
		entry->tries++;
	if (entry->used + 1 <= burst)
		return 0;
	entry->refused = true;
	return Max(time_to_earn(entry->used + 1 - burst, limit->rate), 1);
}

static int64
try_locked(Attempt *attempts, int count)
{
	TimestampTz now = GetCurrentTimestamp();
	int64 retry_us = 0;

	for (int i = 0; i < count; i++)
	{
		int64 wait_us = find_entry(&attempts[i], i > 0 ? attempts[0].entry : NULL, now);

		if (attempts[i].entry != NULL)
			wait_us = refill(&attempts[i], now);
		retry_us = Max(retry_us, wait_us);
	}
	for (int i = 0; i < count; i++)
	{
		Entry *entry = attempts[i].entry;

		if (entry == NULL)
			continue;
		entry->used += retry_us == 0 ? 1 : 0;
		entry->full_at = now + time_to_earn(entry->used, attempts[i].limit->rate);
	}
	return retry_us;
}

/*
 * Counts a try against all the limits, or against none.  Returns zero if it is
 * allowed, and otherwise the microseconds until it would be.
 */
int64
rate_try(const RateLimit *limits, int nlimits)
{
	Attempt attempts[MAX_LIMITS_PER_TRY];
	int first = PARTITIONS - 1;
	int last = 0;
	int64 retry_us;

	Assert(nlimits > 0 && nlimits <= MAX_LIMITS_PER_TRY);
	rate_require();
	for (int i = 0; i < nlimits; i++)
	{
		uint64 hash = hash_key(&limits[i].key);

		attempts[i] = (Attempt){&limits[i], hash, (int) (hash % count_sets()), NULL};
		first = Min(first, attempts[i].set % PARTITIONS);
		last = Max(last, attempts[i].set % PARTITIONS);
	}

	LWLockAcquire(&locks[first].lock, LW_EXCLUSIVE);
	if (last != first)
		LWLockAcquire(&locks[last].lock, LW_EXCLUSIVE);
	retry_us = try_locked(attempts, nlimits);
	if (last != first)
		LWLockRelease(&locks[last].lock);
	LWLockRelease(&locks[first].lock);
	return retry_us;
}
