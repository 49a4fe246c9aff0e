/*
 * leaf.c
 *		Adding entries to a B-tree's leaf that has room for them.
 *
 * The server would search from the root for each entry, and compare through function calls.  It
 * still does everything else: splits, the removal of dead entries, and the check of a key that may
 * not be unique.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/nbtxlog.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "tables/btree.h"
#include "utils/rel.h"

/* Far below the server's limit, for which it has the error */
#define LARGEST_ENTRY (BLCKSZ / 8)

/* Fewer entries are added sooner one by one. */
#define SHORTEST_RUN 12

/* About what the WAL record of one entry has besides that */
#define RECORD_BYTES 48

static void
add_to_page(Relation index, Page page, OffsetNumber offset, IndexTuple entry)
{
	if (PageAddItem(page, (Item) entry, MAXALIGN(IndexTupleSize(entry)), offset, false, false) ==
		InvalidOffsetNumber)
		elog(ERROR, "failed to add an entry to index \"%s\"", RelationGetRelationName(index));
}

/* With the WAL record that the server writes for this */
static void
add_one(Relation index, const Gap *gap, IndexTuple entry)
{
	Page page = BufferGetPage(gap->buffer);
	xl_btree_insert record = {.offnum = gap->offset};

	START_CRIT_SECTION();
	add_to_page(index, page, gap->offset, entry);
	MarkBufferDirty(gap->buffer);
	if (RelationNeedsWAL(index))
	{
		XLogRecPtr end;

		XLogBeginInsert();
		XLogRegisterData((char *) &record, SizeOfBtreeInsert);
		XLogRegisterBuffer(0, gap->buffer, REGBUF_STANDARD);
		XLogRegisterBufData(0, (char *) entry, IndexTupleSize(entry));
		end = XLogInsert(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF);
		PageSetLSN(page, end);
	}
	END_CRIT_SECTION();
}

/*
 * A generic record lists the bytes that have changed.  But a standby's page can have other entries
 * marked dead, and those marks would not move along with them.  So if any move, all of it is
 * logged.
 */
static bool
needs_image(const Gap *gap)
{
	return gap->offset <= PageGetMaxOffsetNumber(BufferGetPage(gap->buffer));
}

/* The check of a generic record's replay would take a B-tree's hints for damage. */
static bool
is_worth_a_run(const Gap *gap, int count, size_t size)
{
	return count >= SHORTEST_RUN && !wal_consistency_checking[RM_GENERIC_ID] &&
		   (!needs_image(gap) || count * (size + RECORD_BYTES) >= BLCKSZ);
}

/* With one generic WAL record */
static void
add_run(Relation index, const Gap *gap, IndexTuple entry, const ItemPointerData *tids, int count)
{
	GenericXLogState *record = GenericXLogStart(index);
	Page page = GenericXLogRegisterBuffer(record, gap->buffer,
										  needs_image(gap) ? GENERIC_XLOG_FULL_IMAGE : 0);

	for (int i = 0; i < count; i++)
	{
		entry->t_tid = tids[i];
		add_to_page(index, page, gap->offset + i, entry);
	}
	(void) GenericXLogFinish(record);
}

static int
fill_gap(SearchKey *key, const Gap *gap, IndexTuple entry, ItemPointerData *tids, int count)
{
	size_t size = MAXALIGN(IndexTupleSize(entry));
	size_t room = PageGetExactFreeSpace(BufferGetPage(gap->buffer));

	count = Min(count, (int) (room / (size + sizeof(ItemIdData))));
	if (count == 0)
		return 0;
	CheckForSerializableConflictIn(key->index, NULL, BufferGetBlockNumber(gap->buffer));
	key->tid = &tids[count - 1];
	if (is_worth_a_run(gap, count, size) && gap_reaches(gap, key))
	{
		add_run(key->index, gap, entry, tids, count);
		return count;
	}
	add_one(key->index, gap, entry);
	return 1;
}

/*
 * Adds the entries of the first few rows, which have one key and are in ascending order.  Returns
 * how many; if none, the first is for the server.  A key that must be unique has just one row.
 */
int
leaf_add(Table *table, int position, Datum *values, bool *nulls, ItemPointerData *tids, int count,
		 bool unique)
{
	Relation index = call_index(table, position);
	IndexTuple entry = index_form_tuple(RelationGetDescr(index), values, nulls);
	int added = 0;
	SearchKey key;
	Gap gap;

	entry->t_tid = tids[0];
	key_of_values(&key, index, &table->binding->indexes[position], values, nulls);
	key.tid = unique ? NULL : &tids[0];
	if (IndexTupleSize(entry) <= LARGEST_ENTRY &&
		index_lock_gap(&key, &table->indexes[position].trail, &gap))
	{
		added = fill_gap(&key, &gap, entry, tids, count);
		_bt_relbuf(index, gap.buffer);
	}
	pfree(entry);
	return added;
}
