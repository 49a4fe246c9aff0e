/*
 * btree.c
 *		Two short cuts into a B-tree: past a key that is new, and to its last page.
 *
 * Nearly every order's key is new, and an index scan spends three times as much on learning
 * that as a plain descent does.  Ours compares only the first column, which must be text in
 * bytewise order, and leaves every doubt to a scan.  It follows the rules for readers in the
 * server's nbtree/README: one page locked at a time, and a step to the right after a split.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "storage/smgr.h"
#include "tables/compat.h"
#include "tables/table.h"
#include "utils/rel.h"

#define LONGEST_REST 255

typedef struct Probe
{
	const char *key;
	size_t length;
	bool unsure;
} Probe;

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

/* How the key compares with an entry's first column */
static int
compare(Probe *probe, IndexTuple entry)
{
	const char *stored = (const char *) entry + IndexInfoFindDataOffset(entry->t_info);
	size_t length;
	int order;

	if (IndexTupleHasNulls(entry) || VARATT_IS_COMPRESSED(stored))
	{
		probe->unsure = true;
		return 0;
	}
	length = VARSIZE_ANY_EXHDR(stored);
	order = memcmp(probe->key, VARDATA_ANY(stored), Min(probe->length, length));
	return order != 0 ? order : (probe->length > length) - (probe->length < length);
}

/* The first offset from low on whose entry is not below the key, or one past the last */
static OffsetNumber
first_not_below(Probe *probe, Page page, OffsetNumber low)
{
	OffsetNumber high = PageGetMaxOffsetNumber(page) + 1;

	while (low < high)
	{
		OffsetNumber middle = low + (high - low) / 2;

		if (compare(probe, tuple_at(page, middle)) > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The page to go to from this one, or none if the search ends here */
static BlockNumber
step(Probe *probe, Page page)
{
	BTPageOpaque opaque = opaque_of(page);
	OffsetNumber first = P_FIRSTDATAKEY(opaque);
	int to_high_key = -1;
	OffsetNumber found;

	if (!P_IGNORE(opaque) && !P_RIGHTMOST(opaque))
		to_high_key = compare(probe, tuple_at(page, P_HIKEY));
	if (to_high_key > 0)
		return opaque->btpo_next;

	/* With the high key's value, entries may go on in the next page. */
	probe->unsure |= P_IGNORE(opaque) || to_high_key == 0;
	if (probe->unsure)
		return InvalidBlockNumber;

	/* An inner page's first entry has no key: it stands for minus infinity. */
	if (!P_ISLEAF(opaque))
		return BTreeTupleGetDownLink(tuple_at(page, first_not_below(probe, page, first + 1) - 1));
	found = first_not_below(probe, page, first);
	probe->unsure |=
		found <= PageGetMaxOffsetNumber(page) && compare(probe, tuple_at(page, found)) == 0;
	return InvalidBlockNumber;
}

/*
 * A batch asks in the keys' order, so the last key's parent page often leads to the next one's
 * leaf too.  Its copy is as good as the page to a reader who pauses before going down: a leaf
 * that is deleted meanwhile is not reused while the statement's snapshot lives.
 */
static Buffer
first_page(Relation index, Probe *probe, const Trail *trail)
{
	if (trail->is_good && trail->index == index && strcmp(trail->key, probe->key) <= 0)
	{
		BlockNumber next = step(probe, trail->parent);

		if (BlockNumberIsValid(next) && next != opaque_of(trail->parent)->btpo_next)
		{
			Buffer buffer = ReadBuffer(index, next);

			_bt_lockbuf(index, buffer, BT_READ);
			return buffer;
		}
		probe->unsure = false;
	}
	return compat_btree_root(index);
}

/* A call's first search leaves no copy, and one that has to go right drops it as outdated. */
static void
follow(Trail *trail, Page page, BlockNumber next)
{
	if (next == opaque_of(page)->btpo_next)
		trail->is_good = false;
	else if (trail->key != NULL && opaque_of(page)->btpo_level == 1)
	{
		if (trail->parent == NULL)
			trail->parent = palloc(BLCKSZ);
		memcpy(trail->parent, page, BLCKSZ);
		trail->is_good = true;
	}
}

/* False means only that there may be an entry with this text in its first column. */
bool
index_surely_lacks(Relation index, const char *key, Trail *trail)
{
	Probe probe = {key, strlen(key), false};
	Buffer buffer = first_page(index, &probe, trail);
	BlockNumber next;

	if (!BufferIsValid(buffer))
		return true;
	if (!P_ISLEAF(opaque_of(BufferGetPage(buffer))) || trail->index != index)
		trail->is_good = false;
	while ((next = step(&probe, BufferGetPage(buffer))) != InvalidBlockNumber)
	{
		follow(trail, BufferGetPage(buffer), next);
		buffer = _bt_relandgetbuf(index, buffer, next, BT_READ);
	}
	_bt_relbuf(index, buffer);
	trail->index = index;
	trail->key = key;
	return !probe.unsure;
}

/* In a tree of two levels, the last leaf; otherwise none.  The server notices if it has split. */
static BlockNumber
last_leaf(Relation index)
{
	Buffer buffer = compat_btree_root(index);
	BlockNumber leaf = InvalidBlockNumber;
	Page page;

	if (!BufferIsValid(buffer))
		return leaf;
	page = BufferGetPage(buffer);
	if (opaque_of(page)->btpo_level == 1)
		leaf = BTreeTupleGetDownLink(tuple_at(page, PageGetMaxOffsetNumber(page)));
	_bt_relbuf(index, buffer);
	return leaf;
}

/*
 * The server tries a new entry on an index's target block first, and drops that block if the
 * entry does not belong at the very end.  It names one only in a tree of three levels or more.
 * This names one in a smaller tree, such as that of the open orders' deadlines, and does so
 * ever more seldom where entries turn out to land elsewhere.
 */
void
index_aim_at_end(Relation index, Aim *aim)
{
	if (BlockNumberIsValid(RelationGetTargetBlock(index)))
		aim->misses = 0;
	else if (aim->rest-- <= 0)
	{
		RelationSetTargetBlock(index, last_leaf(index));
		aim->rest = Min((1 << aim->misses) - 1, LONGEST_REST);
		aim->misses += aim->rest < LONGEST_REST ? 1 : 0;
	}
}
