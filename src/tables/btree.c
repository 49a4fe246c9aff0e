/*
 * btree.c
 *		Short cuts into a B-tree: to one key, to the entry before a key, and to its last page.
 *
 * An index scan spends three times as much on learning that a key is new, or where its row is,
 * as a plain descent does.  Ours compares only integers, networks and text in bytewise order,
 * and leaves every doubt to a scan.  It follows the rules for readers in the server's
 * nbtree/README: one page locked at a time, and a step to the right after a split.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "shared/prefetch.h"
#include "storage/smgr.h"
#include "tables/codec.h"
#include "tables/compat.h"
#include "tables/table.h"
#include "utils/rel.h"

#define LONGEST_REST 255

typedef struct Probe
{
	Relation index;
	const Column *columns; /* the table's */
	const BoundIndex *key;
	const Row *record;

	/* The key's first column */
	const char *text; /* NULL for a number */
	size_t length;
	int64 number;

	bool wants_previous; /* the entry before the key, if that has the same first column */
	bool unsure;		 /* the key may be there */
	ItemPointer likeliest;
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

/* A column that has been cut off a page's bound stands for minus infinity. */
static pg_noinline int
compare_later_columns(const Probe *probe, IndexTuple entry)
{
	int order = 0;

	for (int i = 1; i < probe->key->nkeys && order == 0; i++)
	{
		const Column *column = &probe->columns[probe->key->columns[i]];
		bool isnull;

		if (i >= BTreeTupleGetNAtts(entry, probe->index))
			return 1;
		if (!codec_can_compare(column))
			break;
		order = codec_compare(column, probe->record,
							  index_getattr(entry, i + 1, RelationGetDescr(probe->index), &isnull));
	}
	return order;
}

static inline int
compare_first_column(Probe *probe, IndexTuple entry)
{
	const char *stored = (const char *) entry + IndexInfoFindDataOffset(entry->t_info);

	if (IndexTupleHasNulls(entry) || (probe->text != NULL && VARATT_IS_COMPRESSED(stored)))
	{
		probe->unsure = true;
		return 0;
	}
	return probe->text != NULL ? compare_bytes(probe->text, probe->length, stored)
							   : compare_numbers(probe->number, *(const int64 *) stored);
}

/* How the key compares with an entry */
static inline int
compare(Probe *probe, IndexTuple entry)
{
	int order = compare_first_column(probe, entry);

	return order != 0 || IndexTupleHasNulls(entry) ? order : compare_later_columns(probe, entry);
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

/* Entries with one key are in heap order, so the live one tends to be the last. */
static void
search_leaf(Probe *probe, Page page, OffsetNumber first)
{
	OffsetNumber place = first_not_below(probe, page, first);

	if (probe->wants_previous)
	{
		if (place == first)
			probe->unsure |= !P_LEFTMOST(opaque_of(page));
		else if (compare_first_column(probe, tuple_at(page, place - 1)) == 0)
			*probe->likeliest = *BTreeTupleGetMaxHeapTID(tuple_at(page, place - 1));
	}
	for (OffsetNumber offset = place;
		 offset <= PageGetMaxOffsetNumber(page) && compare(probe, tuple_at(page, offset)) == 0;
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
	search_leaf(probe, page, first);
	return InvalidBlockNumber;
}

/*
 * Locked for reading.  A leaf is seldom in the processor's cache, and a search would wait for a
 * dozen pieces of it in turn.  Asking for all of it at once takes less time.
 */
static Buffer
read_page(Relation index, BlockNumber block, bool is_leaf)
{
	Buffer buffer = ReadBuffer(index, block);

	if (is_leaf)
		prefetch(BufferGetPage(buffer), BLCKSZ);
	_bt_lockbuf(index, buffer, BT_READ);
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
	if (trail->is_good && trail->index == probe->index)
	{
		BTPageOpaque opaque = opaque_of(trail->parent);
		BlockNumber next = step(probe, trail->parent);

		/* A page does not say where the keys of its first child begin. */
		if (BlockNumberIsValid(next) && next != opaque->btpo_next &&
			(P_LEFTMOST(opaque) ||
			 next != BTreeTupleGetDownLink(tuple_at(trail->parent, P_FIRSTDATAKEY(opaque)))))
			return read_page(probe->index, next, true);
		probe->unsure = false;
	}
	return compat_btree_root(probe->index);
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

/* Returns whether it is unsure. */
static bool
descend(Table *table, IndexId index, const Row *record, bool wants_previous, ItemPointer likeliest)
{
	const BoundIndex *key = table_key(table, index);
	const Column *first = &table->def->columns[key->columns[0]];
	Probe probe = {.index = call_index(table, table->binding->positions[index]),
				   .columns = table->def->columns,
				   .key = key,
				   .record = record,
				   .wants_previous = wants_previous,
				   .likeliest = likeliest};
	Trail *trail = &table->trail;
	Buffer buffer;
	BlockNumber next;

	ItemPointerSetInvalid(likeliest);
	if (first->kind == COLUMN_TEXT)
	{
		probe.text = codec_text(first, record);
		probe.length = strlen(probe.text);
	}
	else if (first->kind == COLUMN_INT8)
		probe.number = codec_number(first, record);
	else
		return true;

	buffer = first_page(&probe, trail);
	if (!BufferIsValid(buffer))
		return false;
	if (!P_ISLEAF(opaque_of(BufferGetPage(buffer))) || trail->index != probe.index)
		trail->is_good = false;
	while ((next = step(&probe, BufferGetPage(buffer))) != InvalidBlockNumber)
	{
		bool to_leaf = opaque_of(BufferGetPage(buffer))->btpo_level == 1;

		follow(trail, probe.index, BufferGetPage(buffer), next);
		_bt_relbuf(probe.index, buffer);
		buffer = read_page(probe.index, next, to_leaf);
	}
	_bt_relbuf(probe.index, buffer);
	trail->index = probe.index;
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
