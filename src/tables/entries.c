/*
 * entries.c
 *		The index entries of rows that are written directly.
 */
#include "postgres.h"

#include "access/genam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "tables/table.h"
#include "utils/datum.h"
#include "utils/rel.h"

/* Postponed entries that have one key, and their rows in ascending order */
typedef struct Run
{
	Datum values[MAX_KEY_COLUMNS];
	bool nulls[MAX_KEY_COLUMNS];
	int count;
	int room;
	ItemPointerData tids[FLEXIBLE_ARRAY_MEMBER];
} Run;

#define RUN_SIZE(room) (offsetof(Run, tids) + (room) * sizeof(ItemPointerData))

static inline Form_pg_attribute
column_of(const Table *table, const IndexInfo *info, int i)
{
	return TupleDescAttr(table->rel->rd_att, info->ii_IndexAttrNumbers[i] - 1);
}

/* Whether a BRIN index has just been told the same of this page, as happens in a batch */
static bool
is_summarized(Table *table, const BoundIndex *index, ItemPointer tid, const Datum *values,
			  const bool *nulls)
{
	Summarized news = {index, ItemPointerGetBlockNumber(tid), 0, {0}};
	bool same;

	for (int i = 0; i < index->info->ii_NumIndexAttrs; i++)
	{
		if (i == MAX_KEY_COLUMNS || !column_of(table, index->info, i)->attbyval)
			return false;
		news.nulls |= nulls[i] ? 1 << i : 0;
		news.values[i] = nulls[i] ? 0 : values[i];
	}
	same = news.index == table->summarized.index && news.block == table->summarized.block &&
		   news.nulls == table->summarized.nulls &&
		   memcmp(news.values, table->summarized.values, sizeof(news.values)) == 0;
	table->summarized = news;
	return same;
}

static inline bool
belongs_in(const Binding *binding, const BoundIndex *index)
{
	const TupleTableSlot *slot = binding->slot;

	if (index->guard >= 0 &&
		(slot->tts_isnull[index->guard] ||
		 (index->guard_is_flag && !DatumGetBool(slot->tts_values[index->guard]))))
		return false;
	return ExecQual(index->predicate, binding->econtext);
}

/* For rows with one key, in ascending order */
static inline void
insert_entries(Table *table, int position, Datum *values, bool *nulls, ItemPointerData *tids,
			   int count, bool unique, bool unchanged)
{
	while (count > 0)
	{
		int added = table->binding->indexes[position].nkeys > 0
						? leaf_add(table, position, values, nulls, tids, count, unique)
						: 0;

		if (added == 0)
		{
			(void) index_insert(call_index(table, position), values, nulls, tids, table->rel,
								unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, unchanged,
								call_index_info(table, position));
			added = 1;
		}
		tids += added;
		count -= added;
		CHECK_FOR_INTERRUPTS();
	}
}

static bool
continues(const Table *table, const IndexInfo *info, Run *run, const Datum *values,
		  const bool *nulls, ItemPointer tid)
{
	for (int i = 0; i < info->ii_NumIndexAttrs; i++)
	{
		Form_pg_attribute column = column_of(table, info, i);

		if (nulls[i] != run->nulls[i] ||
			(!nulls[i] && values[i] != run->values[i] &&
			 !datumIsEqual(values[i], run->values[i], column->attbyval, column->attlen)))
			return false;
	}
	return ItemPointerCompare(&run->tids[run->count - 1], tid) < 0;
}

static Run *
begin_run(const Table *table, const IndexInfo *info, const Datum *values, const bool *nulls)
{
	Run *run = palloc(RUN_SIZE(1));

	*run = (Run){.room = 1};
	for (int i = 0; i < info->ii_NumIndexAttrs; i++)
	{
		Form_pg_attribute column = column_of(table, info, i);

		run->nulls[i] = nulls[i];
		run->values[i] = nulls[i] ? 0 : datumCopy(values[i], column->attbyval, column->attlen);
	}
	return run;
}

static void
postpone(Table *table, int position, const Datum *values, const bool *nulls, ItemPointer tid)
{
	const IndexInfo *info = table->binding->indexes[position].info;
	List **runs = &table->postponed[position];
	Run *run;

	if (*runs == NIL || !continues(table, info, llast(*runs), values, nulls, tid))
		*runs = lappend(*runs, begin_run(table, info, values, nulls));
	run = llast(*runs);
	if (run->count == run->room)
	{
		run->room *= 4;
		llast(*runs) = run = repalloc(run, RUN_SIZE(run->room));
	}
	run->tids[run->count++] = *tid;
}

/* For the row whose values are in the binding's slot */
void
entries_insert(Table *table, ItemPointer tid, CmdType command, bool only_summaries)
{
	const TupleTableSlot *slot = table->binding->slot;

	for (int position = 0; position < table->binding->nindexes; position++)
	{
		const BoundIndex *index = &table->binding->indexes[position];
		const IndexInfo *info = index->info;
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];
		bool same_key;

		if ((only_summaries && !index->summarizes) || !belongs_in(table->binding, index))
			continue;
		for (int i = 0; i < info->ii_NumIndexAttrs; i++)
		{
			values[i] = slot->tts_values[info->ii_IndexAttrNumbers[i] - 1];
			nulls[i] = slot->tts_isnull[info->ii_IndexAttrNumbers[i] - 1];
		}
		if (index->summarizes && is_summarized(table, index, tid, values, nulls))
			continue;
		if (table->postponed != NULL && !index->summarizes && !info->ii_Unique &&
			info->ii_NumIndexAttrs <= MAX_KEY_COLUMNS)
		{
			postpone(table, position, values, nulls, tid);
			continue;
		}

		/*
		 * No update changes a unique key of ours.  Checking it again would visit every dead
		 * version of the row, which makes a long transaction quadratic.  An order has too few
		 * versions to be worth a search for dead ones before a split.
		 */
		same_key = command == CMD_UPDATE && index->own && info->ii_Unique;
		insert_entries(table, position, values, nulls, tid, 1, info->ii_Unique && !same_key,
					   same_key && table->id != TABLE_ORDER);
	}
}

/*
 * Until entries_catch_up(), the call can find the table's new rows only by their unique keys.
 * Their other entries then come in one burst, in which those with one key can be added together.
 */
void
entries_postpone(TableId id)
{
	Table *table = call_table(id);

	Assert(table->postponed == NULL);
	table->postponed = palloc0(table->binding->nindexes * sizeof(List *));
}

void
entries_add_postponed(Table *table)
{
	for (int position = 0; position < table->binding->nindexes; position++)
	{
		ListCell *cell;

		foreach (cell, table->postponed[position])
		{
			Run *run = lfirst(cell);

			insert_entries(table, position, run->values, run->nulls, run->tids, run->count, false,
						   false);
		}
		table->postponed[position] = NIL;
	}
}

void
entries_catch_up(TableId id)
{
	Table *table = call_table(id);

	entries_add_postponed(table);
	table->postponed = NULL;
}
