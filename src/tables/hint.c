/*
 * hint.c
 *		Where this backend last saw a row.
 *
 * A hint spares an index search, and keeps a look-up's cost level while dead
 * versions pile up behind an old snapshot or in one long transaction.  It proves
 * nothing: the reader checks whatever it finds there, so no hint ever has to be
 * taken back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "shared/places.h"
#include "tables/table.h"

#define HINT_SETS 2048
#define HINT_WAYS 4

typedef struct Hint
{
	uint32 tag;
	ItemPointerData tid;
} Hint;

/* Within a set, the most recently used comes first. */
static Hint hints[HINT_SETS][HINT_WAYS];

/* The way that has this hash, or else the last */
static int
find_way(const Hint *set, uint32 tag)
{
	int way = 0;

	while (way < HINT_WAYS - 1 && set[way].tag != tag)
		way++;
	return way;
}

bool
hint_get(IndexId index, uint64 hash, ItemPointer tid)
{
	const Hint *set = hints[hash % HINT_SETS];
	const Hint *hint = &set[find_way(set, hash >> 32)];

	/* In SERIALIZABLE, whether a call conflicts should not depend on what is preloaded. */
	if (index_defs[index].hints == HINTS_SHARED)
		return !IsolationIsSerializable() && place_get(hash, tid);
	*tid = hint->tid;
	return hint->tag == hash >> 32 && ItemPointerIsValid(tid);
}

void
hint_put(IndexId index, uint64 hash, const ItemPointerData *tid)
{
	Hint *set = hints[hash % HINT_SETS];

	if (index_defs[index].hints == HINTS_SHARED)
	{
		place_put(hash, tid);
		return;
	}
	for (int way = find_way(set, hash >> 32); way > 0; way--)
		set[way] = set[way - 1];
	set[0] = (Hint){hash >> 32, *tid};
}
