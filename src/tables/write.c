/*
 * write.c
 *		Inserting, updating and deleting rows.
 *
 * A plain table is written directly, with its constraints checked and its
 * indexes kept up here.  Any other goes through SQL, so that the triggers and
 * indexes that a DBA adds take effect.  So does a row that breaks a constraint,
 * which gets it the server's own error.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "executor/executor.h"
#include "tables/codec.h"
#include "tables/compat.h"
#include "tables/table.h"
#include "utils/rel.h"

/* Puts the record in the binding's slot. */
static TupleTableSlot *
encode(const Table *table, const Row *record)
{
	TupleTableSlot *slot = table->binding->slot;

	ExecClearTuple(slot);
	ResetExprContext(table->binding->econtext);
	for (int i = 0; i < table->def->ncolumns; i++)
		slot->tts_values[i] = codec_encode(&table->def->columns[i], record, &slot->tts_isnull[i]);
	for (int i = table->def->ncolumns; i < slot->tts_tupleDescriptor->natts; i++)
		slot->tts_isnull[i] = true;
	return ExecStoreVirtualTuple(slot);
}

static bool
meets_constraints(const Table *table, const TupleTableSlot *slot)
{
	ListCell *cell;

	for (int i = 0; i < table->def->ncolumns; i++)
	{
		if (slot->tts_isnull[i] && TupleDescAttr(table->rel->rd_att, i)->attnotnull)
			return false;
	}
	foreach (cell, table->binding->checks)
	{
		if (!ExecCheck(lfirst(cell), table->binding->econtext))
			return false;
	}
	return true;
}

static void
insert_index_entries(Table *table, const TupleTableSlot *slot, ItemPointer tid, CmdType command,
					 bool only_summaries)
{
	for (int position = 0; position < table->binding->nindexes; position++)
	{
		const BoundIndex *index = &table->binding->indexes[position];
		Datum values[INDEX_MAX_KEYS];
		bool nulls[INDEX_MAX_KEYS];

		/*
		 * No update changes a unique key of ours.  Checking it again would visit
		 * every dead version of the row, which makes a long transaction quadratic.
		 */
		bool same_key = command == CMD_UPDATE && index->own && index->info->ii_Unique;
		IndexUniqueCheck check =
			index->info->ii_Unique && !same_key ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO;

		if ((only_summaries && !index->summarizes) ||
			!ExecQual(index->predicate, table->binding->econtext))
			continue;
		for (int i = 0; i < index->info->ii_NumIndexAttrs; i++)
		{
			values[i] = slot->tts_values[index->info->ii_IndexAttrNumbers[i] - 1];
			nulls[i] = slot->tts_isnull[index->info->ii_IndexAttrNumbers[i] - 1];
		}
		(void) index_insert(call_index(table, position), values, nulls, tid, table->rel, check,
							command == CMD_UPDATE, call_index_info(table, position));
	}
}

static void
write_directly(Table *table, CmdType command, Row *record, const TupleTableSlot *slot)
{
	HeapTuple tuple = heap_form_tuple(table->rel->rd_att, slot->tts_values, slot->tts_isnull);
	bool summaries_changed = false;

	CheckCmdReplicaIdentity(table->rel, command);
	if (command == CMD_INSERT)
		simple_heap_insert(table->rel, tuple);
	else
		summaries_changed = compat_heap_update(table->rel, &record->tid, tuple);
	if (!HeapTupleIsHeapOnly(tuple) || summaries_changed)
		insert_index_entries(table, slot, &tuple->t_self, command, HeapTupleIsHeapOnly(tuple));
	record->tid = tuple->t_self;
	heap_freetuple(tuple);
}

static void
write_row(Table *table, CmdType command, Row *record)
{
	TupleTableSlot *slot = encode(table, record);

	CHECK_FOR_INTERRUPTS();
	if (table->binding->plain && meets_constraints(table, slot))
		write_directly(table, command, record, slot);
	else
		sql_write(table, command, record, slot->tts_values, slot->tts_isnull);
	record->table = table->id;
	record->mine = true;
	call_wrote();

	for (int index = 0; index < NUM_INDEXES; index++)
	{
		if (index_defs[index].table == table->id && index_defs[index].hinted)
			hint_put(key_hash(index, record), &record->tid);
	}
}

static Table *
table_of_locked(const Row *record)
{
	if (!record->mine)
		elog(ERROR, "attempted to change a row of \"%s\" without locking it",
			 table_defs[record->table].name);
	return call_table(record->table);
}

void
row_insert(TableId table, Row *record)
{
	write_row(call_table(table), CMD_INSERT, record);
}

void
row_update(Row *record)
{
	write_row(table_of_locked(record), CMD_UPDATE, record);
}

void
row_delete(Row *record)
{
	Table *table = table_of_locked(record);

	if (table->binding->plain)
	{
		CheckCmdReplicaIdentity(table->rel, CMD_DELETE);
		simple_heap_delete(table->rel, &record->tid);
	}
	else
		sql_write(table, CMD_DELETE, record, NULL, NULL);
	call_wrote();
}
