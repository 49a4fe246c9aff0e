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

typedef struct Probe
{
	const SearchKey *key;
	bool wants_previous; /* the entry before the key, if that has the same first column */
	bool unsure;		 /* the key may be there */
	ItemPointer likeliest;
} Probe;

/* Who has named a leaf */
typedef enum LeafSource
{
	FROM_SERVER,
	FROM_CALL,
	FROM_DESCENT
} LeafSource;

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

/*
 * A batch asks for keys that lie close together, so the last key's parent page often leads to the
 * next one's leaf too.  Its copy is as good as the page to a reader who pauses before going down:
 * a leaf that is deleted meanwhile is not reused while the statement's snapshot lives.
 */
static Buffer
first_page(Probe *probe, const Trail *trail)
{
	Relation index = probe->key->index;

	if (trail->is_good && trail->index == index)
	{
		BTPageOpaque opaque = opaque_of(trail->parent);
		BlockNumber next = step(probe, trail->parent);

		/* A page does not say where the keys of its first child begin. */
		if (BlockNumberIsValid(next) && next != opaque->btpo_next &&
			(P_LEFTMOST(opaque) ||
			 next != BTreeTupleGetDownLink(tuple_at(trail->parent, P_FIRSTDATAKEY(opaque)))))
			return lock_page(index, next, true, BT_READ);
		probe->unsure = false;
	}
	return compat_btree_root(index);
}

/* Only a repeated search of an index leaves a copy.  One that goes right drops it as outdated. */
static void
follow(Trail *trail, Relation index, Page page, BlockNumber next)
{
	if (next == opaque_of(page)->btpo_next)
		trail->is_good = false;
	else if (trail->index == index && opaque_of(page)->btpo_level == 1)
	{
		if (trail->parent == NULL)
			trail->parent = palloc(BLCKSZ);
		memcpy(trail->parent, page, BLCKSZ);
		trail->is_good = true;
	}
}

/* Returns whether it is unsure.  The key's next entry will try the leaf that this ends on. */
static bool
descend(Table *table, IndexId id, const Row *record, bool wants_previous, ItemPointer likeliest)
{
	int position = table->binding->positions[id];
	Relation index = call_index(table, position);
	SearchKey key;
	Probe probe = {.key = &key, .wants_previous = wants_previous, .likeliest = likeliest};
	Trail *trail = &table->trail;
	Buffer buffer;
	BlockNumber next;

	ItemPointerSetInvalid(likeliest);
	key_of_record(&key, index, table_key(table, id), table->def->columns, record);
	buffer = first_page(&probe, trail);
	if (!BufferIsValid(buffer))
		return false;
	if (!P_ISLEAF(opaque_of(BufferGetPage(buffer))) || trail->index != index)
		trail->is_good = false;
	while ((next = step(&probe, BufferGetPage(buffer))) != InvalidBlockNumber)
	{
		bool to_leaf = opaque_of(BufferGetPage(buffer))->btpo_level == 1;

		follow(trail, index, BufferGetPage(buffer), next);
		_bt_relbuf(index, buffer);
		buffer = lock_page(index, next, to_leaf, BT_READ);
	}
	table->indexes[position].finger = (Finger){BufferGetBlockNumber(buffer), true};
	_bt_relbuf(index, buffer);
	trail->index = index;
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

/* The leaf that the pages above it name for the key, or none */
static BlockNumber
find_leaf(const SearchKey *key)
{
	Probe probe = {.key = key};
	Buffer buffer = compat_btree_root(key->index);

	while (BufferIsValid(buffer))
	{
		Page page = BufferGetPage(buffer);
		BTPageOpaque opaque = opaque_of(page);
		BlockNumber next = P_ISLEAF(opaque) ? BufferGetBlockNumber(buffer) : step(&probe, page);
		bool is_last = opaque->btpo_level <= 1 && next != opaque->btpo_next;

		_bt_relbuf(key->index, buffer);
		if (is_last || !BlockNumberIsValid(next))
			return next;
		buffer = lock_page(key->index, next, false, BT_READ);
	}
	return InvalidBlockNumber;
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
 * An index's target block outlasts the call, and is good only while it is the last leaf.  The
 * server names one only in a tall tree, but checks any before it uses it.
 */
static bool
try_leaf(const SearchKey *key, BlockNumber block, LeafSource source, Gap *gap)
{
	bool is_last;

	if (!BlockNumberIsValid(block))
		return false;
	gap->buffer = lock_page(key->index, block, source == FROM_DESCENT, BT_WRITE);
	is_last = P_RIGHTMOST(opaque_of(BufferGetPage(gap->buffer)));
	if ((is_last || source != FROM_SERVER) && find_gap(key, gap))
	{
		RelationSetTargetBlock(key->index, is_last ? block : InvalidBlockNumber);
		return true;
	}
	_bt_relbuf(key->index, gap->buffer);
	return false;
}

/*
 * Fails if only the server can tell where the key belongs, as when an entry is equal to it.  So a
 * key without a row gets a gap only if no entry has that key, and the gap is on the page that the
 * server locks to check that the key is unique.
 */
bool
index_lock_gap(const SearchKey *key, Finger *finger, Gap *gap)
{
	BlockNumber leaf;

	if (finger->is_likely ? try_leaf(key, finger->leaf, FROM_CALL, gap)
						  : try_leaf(key, RelationGetTargetBlock(key->index), FROM_SERVER, gap))
		return true;
	leaf = find_leaf(key);
	*finger = (Finger){leaf, leaf == finger->leaf};
	return try_leaf(key, leaf, FROM_DESCENT, gap);
}
