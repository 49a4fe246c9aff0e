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
#include "storage/lmgr.h"
#include "tables/catalog.h"
#include "tables/summary.h"
#include "tables/table.h"
#include "utils/fmgrprotos.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

/*
 * From the newest back to the first that has a summary.  The pages that have come since the
 * last time, and two ranges before them, may still be being filled.  They are left alone, since
 * each new row would then have to widen a summary.
 */
static void
summarize_index(Table *table, Relation index, BlockNumber size, TimestampTz until)
{
	int64 pages = BrinGetPagesPerRange(index);
	int64 block = (int64) size - 1 - 2 * pages;
	Oid relid = RelationGetRelid(table->rel);

	if (block < 0 || !ConditionalLockRelationOid(relid, ShareUpdateExclusiveLock))
		return;
	while (block >= 0 && GetCurrentTimestamp() < until &&
		   DatumGetInt32(DirectFunctionCall2(brin_summarize_range,
											 ObjectIdGetDatum(RelationGetRelid(index)),
											 Int64GetDatum(block))) > 0)
		block -= pages;
}

/* The caller must own the tables, and keeps their sizes until the next time. */
void
tables_summarize(BlockNumber *sizes, TimestampTz until)
{
	static const TableId growing[GROWING_TABLES] = {TABLE_ORDER, TABLE_LINE, TABLE_MOVEMENT};

	for (size_t i = 0; i < lengthof(growing); i++)
	{
		Table *table = call_table(growing[i]);
		BlockNumber before = sizes[i];

		sizes[i] = RelationGetNumberOfBlocks(table->rel);
		for (int position = 0; position < table->binding->nindexes; position++)
		{
			if (table->binding->indexes[position].summarizes)
				summarize_index(table, call_index(table, position), Min(before, sizes[i]), until);
		}
	}
}
