/*
 * btree.c
 *		Short cuts into a B-tree: to one key, to the entry before a key, and to a new entry's gap.
 *
 * An index scan spends three times as much on learning that a key is new, or where its row is,
 * as a plain descent does.  Ours leaves every doubt to the server.  It follows the rules in the
 * server's nbtree/README: one page locked at a time, and a step to the right after a split.
 */
#include "postgres.h"

#include "shared/prefetch.h"
#include "storage/smgr.h"
#include "tables/btree.h"
#include "tables/compat.h"
#include "utils/rel.h"

#define THE_ROOT BTREE_METAPAGE /* wherever that is */
#define PATH_DEPTH 3
#define VISITS_TO_COPY 3

typedef struct Probe
{
	const SearchKey *key;
	bool wants_previous; /* the entry before the key, if that has the same first column */
	bool unsure;		 /* the key may be there */
	ItemPointer likeliest;
} Probe;

/* The page that descents have last passed at one depth */
typedef struct Waypoint
{
	BlockNumber block;
	int visits; /* in a row */
	Page copy;	/* which is good after enough of those */
} Waypoint;

static BTPageOpaque
opaque_of(Page page)
{
	return (BTPageOpaque) PageGetSpecialPointer(page);
}

static IndexTuple
tuple_at(Page page, OffsetNumber offset)
{
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

/* The first offset from low on whose entry is not below the key, or one past the last */
static OffsetNumber
first_not_below(const SearchKey *key, Page page, OffsetNumber low)
{
	OffsetNumber high = PageGetMaxOffsetNumber(page) + 1;

	while (low < high)
	{
		OffsetNumber middle = low + (high - low) / 2;

		if (key_compare(key, tuple_at(page, middle)) > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Entries with one key are in heap order, so the live one tends to be the last. */
static void
search_leaf(Probe *probe, Page page, OffsetNumber first)
{
	OffsetNumber place = first_not_below(probe->key, page, first);

	if (probe->wants_previous)
	{
		if (place == first)
			probe->unsure |= !P_LEFTMOST(opaque_of(page));
		else if (key_compare_first(probe->key, tuple_at(page, place - 1)) == 0)
			*probe->likeliest = *BTreeTupleGetMaxHeapTID(tuple_at(page, place - 1));
	}
	for (OffsetNumber offset = place; offset <= PageGetMaxOffsetNumber(page) &&
									  key_compare(probe->key, tuple_at(page, offset)) == 0;
		 offset++)
	{
		probe->unsure = true;
		if (!ItemIdIsDead(PageGetItemId(page, offset)))
			*probe->likeliest = *BTreeTupleGetMaxHeapTID(tuple_at(page, offset));
	}
}

/* The page to go to from this one, or none if the search ends here */
static BlockNumber
step(Probe *probe, Page page)
{
	BTPageOpaque opaque = opaque_of(page);
	OffsetNumber first = P_FIRSTDATAKEY(opaque);
	int to_high_key = -1;

	if (!P_IGNORE(opaque) && !P_RIGHTMOST(opaque))
		to_high_key = key_compare(probe->key, tuple_at(page, P_HIKEY));
	if (to_high_key > 0)
		return opaque->btpo_next;

	/* With the high key's value, entries may go on in the next page. */
	probe->unsure |= P_IGNORE(opaque) || to_high_key == 0;
	if (probe->unsure)
		return InvalidBlockNumber;

	/* An inner page's first entry has no key: it stands for minus infinity. */
	if (!P_ISLEAF(opaque))
		return BTreeTupleGetDownLink(
			tuple_at(page, first_not_below(probe->key, page, first + 1) - 1));
	search_leaf(probe, page, first);
	return InvalidBlockNumber;
}

/*
 * A leaf that a descent leads to is seldom in the processor's cache, and a search would wait for a
 * dozen pieces of it in turn.  Asking for all of it at once takes less time.
 */
static Buffer
lock_page(Relation index, BlockNumber block, bool is_cold, int access)
{
	Buffer buffer = ReadBuffer(index, block);

	if (is_cold)
		prefetch(BufferGetPage(buffer), BLCKSZ);
	_bt_lockbuf(index, buffer, access);
	_bt_checkpage(index, buffer);
	return buffer;
}

/* Of a page that is locked for reading */
static Buffer
relock(Relation index, Buffer buffer, int access)
{
	if (access != BT_READ)
	{
		_bt_unlockbuf(index, buffer);
		_bt_lockbuf(index, buffer, access);
	}
	return buffer;
}

static Page
copy_of(const Waypoint *point, BlockNumber block)
{
	return point->block == block && point->visits >= VISITS_TO_COPY ? point->copy : NULL;
}

static void
note_visit(Waypoint *point, BlockNumber block, Page page)
{
	point->visits = point->block == block ? point->visits + 1 : 1;
	point->block = block;
	if (point->visits < VISITS_TO_COPY)
		return;
	if (point->copy == NULL)
		point->copy = palloc(BLCKSZ);
	memcpy(point->copy, page, BLCKSZ);
}

/* When a descent has missed its page, because a copy may be outdated */
static void
drop_copies(Trail *trail)
{
	for (int depth = 0; trail->path != NULL && depth < PATH_DEPTH; depth++)
		trail->path[depth].visits = 0;
}

/*
 * The leaf that the pages above it name for the key.  There is none if the index is empty, or the
 * probe unsure.
 *
 * A batch passes the same pages again and again, and reads copies of those.  A copy is as good as
 * the page to a reader who pauses before going on: a page that is deleted meanwhile is not reused
 * while the statement's snapshot lives.
 */
static Buffer
lock_leaf(Probe *probe, Trail *trail, int access)
{
	Relation index = probe->key->index;
	BlockNumber block = THE_ROOT;
	bool is_leaf = false;

	if (trail_is_begun(trail) && trail->path == NULL)
		trail->path = palloc0(PATH_DEPTH * sizeof(Waypoint));
	for (int depth = 0; !is_leaf && !probe->unsure; depth++)
	{
		Waypoint *point = trail->path != NULL && depth < PATH_DEPTH ? &trail->path[depth] : NULL;
		Page page = point != NULL ? copy_of(point, block) : NULL;
		Buffer buffer = InvalidBuffer;

		if (page == NULL)
		{
			buffer = block == THE_ROOT ? compat_btree_root(index)
									   : lock_page(index, block, false, BT_READ);
			if (!BufferIsValid(buffer))
				return InvalidBuffer;
			page = BufferGetPage(buffer);
			if (P_ISLEAF(opaque_of(page)))
				return relock(index, buffer, access);
			if (point != NULL)
				note_visit(point, block, page);
		}
		block = step(probe, page);
		if (probe->unsure || block == opaque_of(page)->btpo_next)
			drop_copies(trail);
		else
			is_leaf = opaque_of(page)->btpo_level == 1;
		if (BufferIsValid(buffer))
			_bt_relbuf(index, buffer);
	}
	return is_leaf ? lock_page(index, block, true, access) : InvalidBuffer;
}

/* Returns whether it is unsure.  The key's next entry will try the leaf that this ends on. */
static bool
descend(Table *table, IndexId id, const Row *record, bool wants_previous, ItemPointer likeliest)
{
	int position = table->binding->positions[id];
	Relation index = call_index(table, position);
	SearchKey key;
	Probe probe = {.key = &key, .wants_previous = wants_previous, .likeliest = likeliest};
	Trail *trail = &table->indexes[position].trail;
	Buffer buffer;
	BlockNumber next;

	ItemPointerSetInvalid(likeliest);
	key_of_record(&key, index, table_key(table, id), table->def->columns, record);
	buffer = lock_leaf(&probe, trail, BT_READ);
	if (!BufferIsValid(buffer))
		return probe.unsure;
	while ((next = step(&probe, BufferGetPage(buffer))) != InvalidBlockNumber)
	{
		drop_copies(trail);
		_bt_relbuf(index, buffer);
		buffer = lock_page(index, next, false, BT_READ);
	}
	if (P_IGNORE(opaque_of(BufferGetPage(buffer))))
		drop_copies(trail);
	trail->leaf = BufferGetBlockNumber(buffer);
	trail->is_likely = true;
	_bt_relbuf(index, buffer);
	return probe.unsure;
}

/*
 * False means that the index has no entry with the record's key.  True means only that it may
 * have one, and *likeliest is then where the row may well be, or invalid.
 */
bool
index_may_have(Table *table, IndexId index, const Row *record, ItemPointer likeliest)
{
	return descend(table, index, record, false, likeliest);
}

/*
 * Of the entries that have the key's first column, finds the last one up to the key, for which a
 * scan would read half a leaf.  *tid is invalid if there is none.  Fails if only a scan can tell.
 */
bool
index_find_previous(Table *table, IndexId index, const Row *record, ItemPointer tid)
{
	return !descend(table, index, record, true, tid);
}

/* Whether the key comes before the entry after the gap, or before the page's upper bound */
bool
gap_reaches(const Gap *gap, const SearchKey *key)
{
	Page page = BufferGetPage(gap->buffer);

	if (gap->offset <= PageGetMaxOffsetNumber(page))
		return key_compare(key, tuple_at(page, gap->offset)) < 0;
	return P_RIGHTMOST(opaque_of(page)) || key_compare(key, tuple_at(page, P_HIKEY)) < 0;
}

/*
 * A page does not say where its keys begin, so a gap needs an entry before it, unless no page is
 * to the left.  Then it does not matter how the page was found.
 */
static bool
find_gap(const SearchKey *key, Gap *gap)
{
	Page page = BufferGetPage(gap->buffer);
	BTPageOpaque opaque = opaque_of(page);
	OffsetNumber first = P_FIRSTDATAKEY(opaque);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	if (!P_ISLEAF(opaque) || P_IGNORE(opaque) || P_INCOMPLETE_SPLIT(opaque))
		return false;
	gap->offset = last >= first && key_compare(key, tuple_at(page, last)) > 0
					  ? last + 1
					  : first_not_below(key, page, first);
	return (gap->offset > first || P_LEFTMOST(opaque)) && gap_reaches(gap, key);
}

/*
 * Releases the leaf if it fails.  An index's target block outlasts the call, and is good only while
 * it is the last leaf.  The server names one only in a tall tree, but checks any before it uses it.
 */
static bool
try_leaf(const SearchKey *key, Buffer buffer, bool must_be_last, Gap *gap)
{
	bool is_last = P_RIGHTMOST(opaque_of(BufferGetPage(buffer)));

	gap->buffer = buffer;
	if ((is_last || !must_be_last) && find_gap(key, gap))
	{
		RelationSetTargetBlock(key->index,
							   is_last ? BufferGetBlockNumber(buffer) : InvalidBlockNumber);
		return true;
	}
	_bt_relbuf(key->index, buffer);
	return false;
}

/*
 * Fails if only the server can tell where the key belongs, as when an entry is equal to it.  So a
 * key without a row gets a gap only if no entry has that key, and the gap is on the page that the
 * server locks to check that the key is unique.
 */
bool
index_lock_gap(const SearchKey *key, Trail *trail, Gap *gap)
{
	BlockNumber guess = trail->is_likely ? trail->leaf : RelationGetTargetBlock(key->index);
	Buffer buffer;

	if (BlockNumberIsValid(guess) &&
		try_leaf(key, lock_page(key->index, guess, false, BT_WRITE), !trail->is_likely, gap))
		return true;
	buffer = lock_leaf(&(Probe){.key = key}, trail, BT_WRITE);
	if (!BufferIsValid(buffer))
		return false;
	trail->is_likely = trail->leaf == BufferGetBlockNumber(buffer);
	trail->leaf = BufferGetBlockNumber(buffer);
	if (try_leaf(key, buffer, false, gap))
		return true;
	drop_copies(trail);
	return false;
}
