/*
 * run.c
 *		Adding many entries with one key to a B-tree at once.
 *
 * The orders of a batch share their deadline, and often their SKU.  Such entries lie side by side,
 * so one search does for all that fit on the page, and one generic WAL record.  Everything else,
 * splits included, is left to the server.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/xlog.h"
#include "storage/predicate.h"
#include "tables/compat.h"
#include "tables/table.h"

/* About what the server's WAL record of an insertion has besides the entry */
#define RECORD_BYTES 48

/* Whether the key comes before the entry at the offset, or else before the next page's */
static bool
comes_before(Relation index, BTScanInsert key, Page page, OffsetNumber offset)
{
	if (offset <= PageGetMaxOffsetNumber(page))
		return _bt_compare(index, key, page, offset) < 0;
	return P_RIGHTMOST((BTPageOpaque) PageGetSpecialPointer(page)) ||
		   _bt_compare(index, key, page, P_HIKEY) <= 0;
}

/*
 * A generic record lists the bytes that have changed.  But a standby's page can have other entries
 * marked dead, and those marks would not move along with them.  So if any move, all of it is
 * logged.
 */
static bool
needs_image(Page page, OffsetNumber offset)
{
	return offset <= PageGetMaxOffsetNumber(page);
}

static void
add_entries(Relation index, const BTInsertStateData *place, OffsetNumber offset,
			const ItemPointerData *tids, int count)
{
	int flags = needs_image(BufferGetPage(place->buf), offset) ? GENERIC_XLOG_FULL_IMAGE : 0;
	GenericXLogState *record;
	Page page;

	CheckForSerializableConflictIn(index, NULL, BufferGetBlockNumber(place->buf));
	record = GenericXLogStart(index);
	page = GenericXLogRegisterBuffer(record, place->buf, flags);
	for (int i = 0; i < count; i++)
	{
		place->itup->t_tid = tids[i];
		if (PageAddItem(page, (Item) place->itup, place->itemsz, offset + i, false, false) ==
			InvalidOffsetNumber)
			elog(ERROR, "failed to add an entry to index \"%s\"", RelationGetRelationName(index));
	}
	(void) GenericXLogFinish(record);
}

/* Adds to the locked leaf as many as fit, unless they are too few to be worth it. */
static int
fill_leaf(Relation index, BTInsertStateData *place, ItemPointerData *tids, int count)
{
	Page page = BufferGetPage(place->buf);
	OffsetNumber offset = _bt_binsrch_insert(index, place);

	count = Min(count, (int) (PageGetExactFreeSpace(page) / (place->itemsz + sizeof(ItemIdData))));
	if (count < SHORTEST_RUN ||
		(needs_image(page, offset) && count * (place->itemsz + RECORD_BYTES) < BLCKSZ))
		return 0;

	/* If the first lies within a posting list, that list is at the offset, and this fails too. */
	place->itup_key->scantid = &tids[count - 1];
	if (!comes_before(index, place->itup_key, page, offset))
		return 0;
	add_entries(index, place, offset, tids, count);
	return count;
}

/*
 * For an index that is not unique, and rows in ascending order.  Returns how many it has added,
 * which is none or at least SHORTEST_RUN.  So it never adds one that is too large for the server.
 */
int
run_insert(Relation index, Relation rel, Datum *values, bool *nulls, ItemPointerData *tids,
		   int count)
{
	IndexTuple entry = index_form_tuple(RelationGetDescr(index), values, nulls);
	BTInsertStateData place = {.itup = entry, .itemsz = MAXALIGN(IndexTupleSize(entry))};
	int added = 0;

	entry->t_tid = tids[0];
	place.itup_key = _bt_mkscankey(index, entry);

	/* The check of a generic record's replay would take a B-tree's hints for damage. */
	if (place.itup_key->heapkeyspace && !wal_consistency_checking[RM_GENERIC_ID])
	{
		place.buf = compat_btree_leaf(index, rel, place.itup_key);
		added = fill_leaf(index, &place, tids, count);
		_bt_relbuf(index, place.buf);
	}
	pfree(place.itup_key);
	pfree(entry);
	return added;
}
