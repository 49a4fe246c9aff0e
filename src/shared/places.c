/*
 * places.c
 *		Where some backend last wrote or found a row, for another that will need it soon.
 *
 * An order is paid, and an item sold, through whichever connection is free, so these hints
 * (tables/hint.c) are shared.  Each is one word: a part of the key's hash, a block and an offset.
 * Without preloading there are none.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "shared/places.h"
#include "storage/shmem.h"

#define PLACES (1 << 19)
#define TAG_MASK (~UINT64CONST(0) << 48)

static pg_atomic_uint64 *places = NULL;

void
places_request_memory(void)
{
	RequestAddinShmemSpace(PLACES * sizeof(pg_atomic_uint64));
}

void
places_attach(void)
{
	bool found;

	places = ShmemInitStruct("stock places", PLACES * sizeof(pg_atomic_uint64), &found);
	for (int i = 0; !found && i < PLACES; i++)
		pg_atomic_init_u64(&places[i], 0);
}

static pg_atomic_uint64 *
word_of(uint64 hash)
{
	return &places[(hash + MyDatabaseId) % PLACES];
}

bool
place_get(uint64 hash, ItemPointer tid)
{
	uint64 word = places != NULL ? pg_atomic_read_u64(word_of(hash)) : 0;

	ItemPointerSet(tid, (BlockNumber) (word >> 16), (OffsetNumber) word);
	return (word & TAG_MASK) == (hash & TAG_MASK) && ItemPointerIsValid(tid);
}

void
place_put(uint64 hash, const ItemPointerData *tid)
{
	if (places != NULL)
		pg_atomic_write_u64(word_of(hash), (hash & TAG_MASK) |
											   (uint64) ItemPointerGetBlockNumber(tid) << 16 |
											   ItemPointerGetOffsetNumber(tid));
}
