/*
 * indexing.c
 *		The indexes of a new table that is being filled.
 *
 * Building an index reads the whole table, and most of ours take only a few of its rows.  So a
 * partial index gets its entries as the rows are written, for as long as they are few.  Every
 * other index is incomplete until builders make it anew.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "upgrade/builders.h"
#include "upgrade/indexing.h"
#include "utils/rel.h"

/* Adding an entry takes about as long as reading this many rows. */
#define ROWS_AN_ENTRY 32
#define ALWAYS_FEW 100

typedef struct KeptIndex
{
	Relation rel;
	IndexInfo *info;
	ExprState *predicate;
	int64 entries;
} KeptIndex;

struct Indexing
{
	Relation rel;
	EState *estate;
	int64 rows;
	List *kept;				   /* of KeptIndex */
	List *incomplete;		   /* of oids */
	ParallelContext *builders; /* of those, if no row has come since they were started */
};

static void
give_up(Indexing *indexing, Relation index)
{
	MemoryContext caller = MemoryContextSwitchTo(indexing->estate->es_query_cxt);

	indexing->incomplete = lappend_oid(indexing->incomplete, RelationGetRelid(index));
	index_close(index, NoLock);
	MemoryContextSwitchTo(caller);
}

/* The table must be empty. */
Indexing *
indexing_begin(Relation rel)
{
	Indexing *indexing = palloc(sizeof(Indexing));
	List *oids = RelationGetIndexList(rel);
	ListCell *cell;

	*indexing = (Indexing){.rel = rel, .estate = CreateExecutorState()};
	foreach (cell, oids)
	{
		KeptIndex *index = palloc0(sizeof(KeptIndex));

		index->rel = index_open(lfirst_oid(cell), AccessExclusiveLock);
		index->info = BuildIndexInfo(index->rel);
		index->predicate = ExecPrepareQual(index->info->ii_Predicate, indexing->estate);
		if (index->predicate != NULL && !index->info->ii_Unique)
			indexing->kept = lappend(indexing->kept, index);
		else
			give_up(indexing, index->rel);
	}
	return indexing;
}

static bool
takes(const Indexing *indexing, const KeptIndex *index, TupleTableSlot *row)
{
	ExprContext *context = GetPerTupleExprContext(indexing->estate);

	context->ecxt_scantuple = row;
	return ExecQualAndReset(index->predicate, context);
}

/* Ask before storing each row.  If the answer is yes, pass it to indexing_add() afterwards. */
bool
indexing_wants(Indexing *indexing, TupleTableSlot *row)
{
	ListCell *cell;

	if (indexing->builders != NULL)
	{
		builders_finish(indexing->builders);
		indexing->builders = NULL;
	}
	indexing->rows++;
	foreach (cell, indexing->kept)
	{
		if (takes(indexing, lfirst(cell), row))
			return true;
	}
	return false;
}

void
indexing_add(Indexing *indexing, TupleTableSlot *row)
{
	ListCell *cell;

	foreach (cell, indexing->kept)
	{
		KeptIndex *index = lfirst(cell);
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];

		if (!takes(indexing, index, row))
			continue;
		if (++index->entries > ALWAYS_FEW + indexing->rows / ROWS_AN_ENTRY)
		{
			give_up(indexing, index->rel);
			indexing->kept = foreach_delete_current(indexing->kept, cell);
			continue;
		}
		FormIndexDatum(index->info, row, indexing->estate, values, nulls);
		(void) index_insert(index->rel, values, nulls, &row->tts_tid, indexing->rel,
							UNIQUE_CHECK_NO, false, index->info);
	}
}

/* Starts on the incomplete indexes.  If another row does come, they are built again at the end. */
void
indexing_expect_end(Indexing *indexing)
{
	if (indexing->builders == NULL)
		indexing->builders = builders_start(RelationGetRelid(indexing->rel), indexing->incomplete);
}

void
indexing_end(Indexing *indexing)
{
	ListCell *cell;

	foreach (cell, indexing->kept)
		index_close(((KeptIndex *) lfirst(cell))->rel, NoLock);
	indexing_expect_end(indexing);
	builders_finish(indexing->builders);
	FreeExecutorState(indexing->estate);
}
