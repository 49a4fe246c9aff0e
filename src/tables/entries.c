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

typedef struct Postponed
{
	ItemPointerData tid;
	bool nulls[MAX_KEY_COLUMNS];
	Datum values[MAX_KEY_COLUMNS];
} Postponed;

/* Whether a BRIN index has just been told the same of this page, as happens in a batch */
static bool
is_summarized(Table *table, const BoundIndex *index, ItemPointer tid, const Datum *values,
			  const bool *nulls)
{
	Summarized news = {index, ItemPointerGetBlockNumber(tid), 0, {0}};
	bool same;

	for (int i = 0; i < index->info->ii_NumIndexAttrs; i++)
	{
		if (i == MAX_KEY_COLUMNS ||
			!TupleDescAttr(table->rel->rd_att, index->info->ii_IndexAttrNumbers[i] - 1)->attbyval)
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

static inline void
insert_entry(Table *table, int position, Datum *values, bool *nulls, ItemPointer tid,
			 IndexUniqueCheck check, bool unchanged)
{
	BoundIndex *index = &table->binding->indexes[position];

	if (!index->summarizes)
		index_aim_at_end(call_index(table, position), &index->aim);
	(void) index_insert(call_index(table, position), values, nulls, tid, table->rel, check,
						unchanged, call_index_info(table, position));
}

static void
postpone(Table *table, int position, const Datum *values, const bool *nulls, ItemPointer tid)
{
	const IndexInfo *info = table->binding->indexes[position].info;
	Postponed *entry = palloc(sizeof(Postponed));

	entry->tid = *tid;
	for (int i = 0; i < info->ii_NumIndexAttrs; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(table->rel->rd_att, info->ii_IndexAttrNumbers[i] - 1);

		entry->nulls[i] = nulls[i];
		entry->values[i] =
			nulls[i] || column->attbyval ? values[i] : datumCopy(values[i], false, column->attlen);
	}
	table->postponed[position] = lappend(table->postponed[position], entry);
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
		insert_entry(table, position, values, nulls, tid,
					 info->ii_Unique && !same_key ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO,
					 same_key && table->id != TABLE_ORDER);
	}
}

/*
 * Until entries_catch_up(), the call can find the table's new rows only by their unique keys.
 *
 * Orders go to the end of their other indexes, which the server reaches without a search.  That
 * fails for the earlier of two batches while both write there.  Entries that come in one burst
 * seldom meet another's, and find their page still in the processor's cache.
 */
void
entries_postpone(TableId id)
{
	Table *table = call_table(id);

	table->postponed = palloc0(table->binding->nindexes * sizeof(List *));
}

void
entries_catch_up(TableId id)
{
	Table *table = call_table(id);

	for (int position = 0; position < table->binding->nindexes; position++)
	{
		ListCell *cell;

		foreach (cell, table->postponed[position])
		{
			Postponed *entry = lfirst(cell);

			CHECK_FOR_INTERRUPTS();
			insert_entry(table, position, entry->values, entry->nulls, &entry->tid, UNIQUE_CHECK_NO,
						 false);
		}
	}
	table->postponed = NULL;
}
