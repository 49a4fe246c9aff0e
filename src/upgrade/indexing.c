/*
 * indexing.c
 *		The indexes of a new table that is being filled.
 *
 * Building an index reads the whole table, and most of ours take only a few of its rows.  So a
 * partial index gets its entries as the rows are written, for as long as they are few.  Every
 * other index is incomplete until it is built anew at the end.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "upgrade/indexing.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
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
	List *kept;		  /* of KeptIndex */
	List *incomplete; /* of oids */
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

/* Ask once about each row.  If the answer is yes, pass the row to indexing_add() once it is stored.
 */
bool
indexing_wants(Indexing *indexing, TupleTableSlot *row)
{
	ListCell *cell;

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

void
indexing_end(Indexing *indexing)
{
	const char *schema = get_namespace_name(RelationGetNamespace(indexing->rel));
	ListCell *cell;

	foreach (cell, indexing->kept)
		index_close(((KeptIndex *) lfirst(cell))->rel, NoLock);
	SPI_connect();
	foreach (cell, indexing->incomplete)
	{
		const char *name = quote_qualified_identifier(schema, get_rel_name(lfirst_oid(cell)));

		if (SPI_execute(psprintf("REINDEX INDEX %s", name), false, 0) != SPI_OK_UTILITY)
			elog(ERROR, "could not build index %s", name);
	}
	SPI_finish();
	FreeExecutorState(indexing->estate);
}
