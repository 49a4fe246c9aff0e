/*
 * write.c
 *		Inserting, updating and deleting rows.
 *
 * A plain table is written directly, with its constraints checked here and its
 * indexes kept up by entries.c.  Any other goes through SQL, so that the triggers and
 * indexes that a DBA adds take effect.  So does a row that breaks a constraint,
 * which gets it the server's own error.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "tables/codec.h"
#include "tables/compat.h"
#include "tables/table.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

/* Puts the record's values in the binding's slot.  Some may lie in packed, as may the tuple. */
static HeapTuple
encode(const Table *table, const Row *record, PackedRow *packed)
{
	TupleTableSlot *slot = table->binding->slot;
	HeapTuple tuple = &packed->tuple;

	ExecClearTuple(slot);
	ResetExprContext(table->binding->econtext);
	if (!codec_pack(table->def, table->rel->rd_att, record, packed, slot->tts_values,
					slot->tts_isnull))
	{
		for (int i = 0; i < table->def->ncolumns; i++)
			slot->tts_values[i] =
				codec_encode(&table->def->columns[i], record, &slot->tts_isnull[i]);
		for (int i = table->def->ncolumns; i < slot->tts_tupleDescriptor->natts; i++)
			slot->tts_isnull[i] = true;
		tuple = heap_form_tuple(table->rel->rd_att, slot->tts_values, slot->tts_isnull);
	}
	(void) ExecStoreVirtualTuple(slot);
	return tuple;
}

static bool
meets_constraints(const Table *table)
{
	const TupleTableSlot *slot = table->binding->slot;
	ListCell *cell;

	foreach (cell, table->binding->required)
	{
		if (slot->tts_isnull[lfirst_int(cell)])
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
write_directly(Table *table, CmdType command, Row *record, HeapTuple tuple)
{
	bool summaries_changed = false;

	CheckCmdReplicaIdentity(table->rel, command);
	if (command == CMD_INSERT)
		simple_heap_insert(table->rel, tuple);
	else
		summaries_changed = compat_heap_update(table->rel, &record->tid, tuple);
	if (!HeapTupleIsHeapOnly(tuple) || summaries_changed)
		entries_insert(table, &tuple->t_self, command, HeapTupleIsHeapOnly(tuple));
	if (command == CMD_UPDATE && table->id == TABLE_ORDER)
		recycle_later(table->rel, ItemPointerGetBlockNumber(&record->tid));
	record->tid = tuple->t_self;
}

static void
note_written(const Table *table, Row *record)
{
	ListCell *cell;

	record->table = table->id;
	record->mine = true;
	call_wrote();
	foreach (cell, table->binding->hinted)
		hint_put(lfirst_int(cell), key_hash(lfirst_int(cell), record), &record->tid);
}

static void
write_row(Table *table, CmdType command, Row *record)
{
	const TupleTableSlot *slot = table->binding->slot;
	PackedRow packed;
	HeapTuple tuple = encode(table, record, &packed);

	CHECK_FOR_INTERRUPTS();
	if (table->binding->plain && meets_constraints(table))
		write_directly(table, command, record, tuple);
	else
		sql_write(table, command, record, slot->tts_values, slot->tts_isnull);
	note_written(table, record);
}

static Table *
table_of_locked(const Row *record)
{
	if (!record->mine)
		elog(ERROR, "attempted to change a row of \"%s\" without locking it",
			 table_defs[record->table].name);
	return call_table(record->table);
}

#ifdef USE_ASSERT_CHECKING
/*
 * Say a row has been locked, and then updated in a subtransaction that was rolled back.  If the
 * next update needs another page, heap_update() asserts that the row's MultiXact lists no updater,
 * although an aborted one does no harm.  A plain UPDATE fails there too.  A stronger lock gives the
 * row a new MultiXact, without that member.  There is no stronger one still, so this works once
 * for a row in a transaction.
 */
static void
shed_aborted_update(Table *table, ItemPointerData tid)
{
	TupleTableSlot *slot = call_slot(table);
	TM_FailureData failure;

	if (table_tuple_fetch_row_version(table->rel, &tid, SnapshotAny, slot))
	{
		uint16 mask = ExecFetchSlotHeapTuple(slot, false, NULL)->t_data->t_infomask;

		if ((mask & HEAP_XMAX_IS_MULTI) && !HEAP_XMAX_IS_LOCKED_ONLY(mask))
			(void) table_tuple_lock(table->rel, &tid, call_snapshot(), slot,
									GetCurrentCommandId(true), LockTupleExclusive, LockWaitSkip, 0,
									&failure);
	}
	ExecClearTuple(slot);
}
#endif

void
row_insert(TableId table, Row *record)
{
	write_row(call_table(table), CMD_INSERT, record);
}

void
row_update(Row *record)
{
	Table *table = table_of_locked(record);

#ifdef USE_ASSERT_CHECKING
	shed_aborted_update(table, record->tid);
#endif
	write_row(table, CMD_UPDATE, record);
}

/* At commit, makes every backend drop what it has kept of the table's rows. */
void
table_announce_change(TableId table)
{
	CacheInvalidateRelcache(call_table(table)->rel);
	CommandCounterIncrement();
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
