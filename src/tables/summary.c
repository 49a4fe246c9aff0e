/*
 * summary.c
 *		Keeping the BRIN indexes of growing tables useful between vacuums.
 *
 * A search by time reads every range of pages that has no summary yet.  VACUUM comes too
 * seldom on a large table, and autosummarize fills its queue under load.
 */
#include "postgres.h"

#include "access/brin.h"
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "tables/catalog.h"
#include "tables/summary.h"
#include "tables/table.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

/* When many backends insert, the server extends a table by up to half as many pages at once. */
#define MAX_PAGES_AHEAD 1024

/* Where the empty pages near the table's end begin, to within a step */
static int64
end_of_rows(Relation rel, int64 step)
{
	int64 size = RelationGetNumberOfBlocks(rel);
	int64 end = size;

	for (int64 block = size - step; block >= Max(size - MAX_PAGES_AHEAD, 0); block -= step)
	{
		if (GetRecordedFreeSpace(rel, block) > BLCKSZ - BLCKSZ / 8)
			end = block;
	}
	return end;
}

/*
 * From the newest back to the first that has a summary.  The last two ranges that have rows
 * are still being filled.  They and the empty ones after them are left alone, since each new row
 * would then have to widen a summary.
 */
static void
summarize_index(Table *table, Relation index, TimestampTz until)
{
	int64 pages = BrinGetPagesPerRange(index);
	int64 block = end_of_rows(table->rel, pages) - 1 - 2 * pages;
	Oid relid = RelationGetRelid(table->rel);

	if (block < 0 || !ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
		return;
	while (block >= 0 && GetCurrentTimestamp() < until &&
		   DatumGetInt32(DirectFunctionCall2(brin_summarize_range,
											 ObjectIdGetDatum(RelationGetRelid(index)),
											 Int64GetDatum(block))) > 0)
		block -= pages;
}

/* The caller must own the tables. */
void
tables_summarize(TimestampTz until)
{
	static const TableId growing[] = {TABLE_ORDER, TABLE_LINE, TABLE_MOVEMENT};

	for (size_t i = 0; i < lengthof(growing); i++)
	{
		Table *table = call_table(growing[i]);

		for (int position = 0; position < table->binding->nindexes; position++)
		{
			if (table->binding->indexes[position].summarizes)
				summarize_index(table, call_index(table, position), until);
		}
	}
}
