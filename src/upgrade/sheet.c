/*
 * sheet.c
 *		Reading all of a table, and filling a new one, by the names of their columns.
 *
 * An update meets tables of other versions, which table_defs does not describe.  New rows are
 * written as COPY FREEZE writes them: a page at a time, and visible to every snapshot.
 */
#include "postgres.h"

#include "access/hio.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/spi.h"
#include "nodes/makefuncs.h"
#include "tables/catalog.h"
#include "upgrade/sheet.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#define ROWS_AT_ONCE 256

static STOCK_NORETURN void
altered(const Sheet *sheet, const char *column)
{
	catalog_mismatch(psprintf("Column \"%s\" of table \"%s\" is missing or altered.", column,
							  RelationGetRelationName(sheet->rel)));
}

/* Counted from zero, or -1 if there is none of that name */
static int
find_column(const Sheet *sheet, Field field)
{
	int column = SPI_fnumber(sheet->rel->rd_att, field.name) - 1;
	Form_pg_attribute found = column >= 0 ? TupleDescAttr(sheet->rel->rd_att, column) : NULL;

	if (found == NULL)
		return -1;
	if (OidIsValid(field.type) ? found->atttypid != field.type : !found->attbyval)
		altered(sheet, field.name);
	return column;
}

/* The table need not have all of the fields. */
Sheet *
sheet_open(const char *schema, const char *name, const Field *fields)
{
	Sheet *sheet = palloc0(sizeof(Sheet));
	int nfields = 0;

	sheet->rel =
		table_openrv(makeRangeVar(pstrdup(schema), pstrdup(name), -1), AccessExclusiveLock);
	if (sheet->rel->rd_tableam != GetHeapamTableAmRoutine())
		catalog_mismatch(psprintf("\"%s\" is not a heap table.", name));
	while (fields[nfields].name != NULL)
		nfields++;
	sheet->fields = fields;
	sheet->columns = palloc(nfields * sizeof(int));
	for (int i = 0; i < nfields; i++)
		sheet->columns[i] = find_column(sheet, fields[i]);
	sheet->row = table_slot_create(sheet->rel, NULL);
	return sheet;
}

/* Returns how many rows of the page the statement sees. */
static int
list_rows(const Sheet *sheet, Buffer buffer, HeapTupleData *rows)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last;
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	last = PageGetMaxOffsetNumber(page);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTuple row = &rows[count];

		if (!ItemIdIsNormal(item))
			continue;
		row->t_data = (HeapTupleHeader) PageGetItem(page, item);
		row->t_len = ItemIdGetLength(item);
		row->t_tableOid = RelationGetRelid(sheet->rel);
		ItemPointerSet(&row->t_self, BufferGetBlockNumber(buffer), offset);
		if (HeapTupleSatisfiesVisibility(row, GetActiveSnapshot(), buffer))
			count++;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return count;
}

/*
 * From the first page on.  What visit allocates lasts until it returns.
 *
 * The server's scan would fill shared buffers with a table that is about to be dropped.  Just after
 * a restart, the first touch of a buffer costs more than reading the page.
 */
void
sheet_visit(Sheet *sheet, RowVisitor visit, void *arg)
{
	BufferAccessStrategy ring = GetAccessStrategy(BAS_BULKREAD);
	BlockNumber blocks = RelationGetNumberOfBlocks(sheet->rel);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "stock old row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	for (BlockNumber block = 0; block < blocks; block++)
	{
		Buffer buffer = ReadBufferExtended(sheet->rel, MAIN_FORKNUM, block, RBM_NORMAL, ring);
		HeapTupleData rows[MaxHeapTuplesPerPage];
		int count = list_rows(sheet, buffer, rows);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
		{
			ExecStoreBufferHeapTuple(&rows[i], sheet->row, buffer);
			visit(sheet, arg);
			MemoryContextReset(memory);
		}
		ExecClearTuple(sheet->row);
		ReleaseBuffer(buffer);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	FreeAccessStrategy(ring);
}

/* Returns to a row that has been visited. */
void
sheet_fetch(Sheet *sheet, ItemPointer tid)
{
	if (!table_tuple_fetch_row_version(sheet->rel, tid, GetActiveSnapshot(), sheet->row))
		elog(ERROR, "a row of \"%s\" has gone", RelationGetRelationName(sheet->rel));
}

static inline int
column_of(const Sheet *sheet, int field)
{
	if (sheet->columns[field] < 0)
		altered(sheet, sheet->fields[field].name);
	return sheet->columns[field];
}

bool
sheet_is_null(const Sheet *sheet, int field)
{
	return slot_attisnull(sheet->row, column_of(sheet, field) + 1);
}

/* For a value that must be there */
Datum
sheet_get(const Sheet *sheet, int field)
{
	if (sheet_is_null(sheet, field))
		altered(sheet, sheet->fields[field].name);
	return sheet->row->tts_values[sheet->columns[field]];
}

/* For a table that has just been created.  It has the source's fields. */
Sheet *
sheet_open_new(const char *schema, const char *name, const Sheet *source)
{
	Sheet *sheet = sheet_open(schema, name, source->fields);
	TupleDesc desc = sheet->rel->rd_att;

	if (sheet->rel->rd_createSubid != GetCurrentSubTransactionId() ||
		RelationGetNumberOfBlocks(sheet->rel) > 0)
		elog(ERROR, "table \"%s\" is not new", name);
	sheet->source = source;
	sheet->namesakes = palloc(desc->natts * sizeof(int));
	for (int i = 0; i < desc->natts; i++)
		sheet->namesakes[i] = find_column(source, (Field){NameStr(TupleDescAttr(desc, i)->attname),
														  TupleDescAttr(desc, i)->atttypid});

	/* Without a ring, the pages are still in shared buffers when the indexes are built. */
	sheet->bulk = GetBulkInsertState();
	FreeAccessStrategy(sheet->bulk->strategy);
	sheet->bulk->strategy = NULL;

	sheet->indexing = indexing_begin(sheet->rel);
	sheet->rows = palloc(ROWS_AT_ONCE * sizeof(TupleTableSlot *));
	for (int i = 0; i < ROWS_AT_ONCE; i++)
		sheet->rows[i] = table_slot_create(sheet->rel, NULL);
	sheet->memory =
		AllocSetContextCreate(CurrentMemoryContext, "stock new rows", ALLOCSET_DEFAULT_SIZES);
	return sheet;
}

/* A column begins with the value of its namesake in the source's row, or else as NULL. */
void
sheet_begin_row(Sheet *sheet)
{
	TupleTableSlot *from = sheet->source->row;
	TupleTableSlot *to = ExecClearTuple(sheet->rows[sheet->nrows]);

	slot_getallattrs(from);
	for (int i = 0; i < to->tts_tupleDescriptor->natts; i++)
	{
		int namesake = sheet->namesakes[i];

		to->tts_isnull[i] = namesake < 0 || from->tts_isnull[namesake];
		to->tts_values[i] = namesake < 0 ? 0 : from->tts_values[namesake];
	}
}

void
sheet_set(Sheet *sheet, int field, Datum value, bool isnull)
{
	TupleTableSlot *row = sheet->rows[sheet->nrows];

	row->tts_values[column_of(sheet, field)] = value;
	row->tts_isnull[column_of(sheet, field)] = isnull;
}

static void
write_rows(Sheet *sheet)
{
	MemoryContext caller = MemoryContextSwitchTo(sheet->memory);

	table_multi_insert(sheet->rel, sheet->rows, sheet->nrows, GetCurrentCommandId(true),
					   TABLE_INSERT_SKIP_FSM | TABLE_INSERT_FROZEN, sheet->bulk);
	sheet->nrows = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sheet->memory);
}

void
sheet_end_row(Sheet *sheet)
{
	TupleTableSlot *row = sheet->rows[sheet->nrows++];
	TupleDesc desc = row->tts_tupleDescriptor;
	bool indexed;

	for (int i = 0; i < desc->natts; i++)
	{
		if (row->tts_isnull[i] && TupleDescAttr(desc, i)->attnotnull)
			altered(sheet, NameStr(TupleDescAttr(desc, i)->attname));
	}
	indexed = indexing_wants(sheet->indexing, ExecStoreVirtualTuple(row));
	ExecMaterializeSlot(row);
	if (indexed || sheet->nrows == ROWS_AT_ONCE)
		write_rows(sheet);
	if (indexed)
		indexing_add(sheet->indexing, row);
}

/* Has its indexes built meanwhile.  A further row is allowed, but wastes that work. */
void
sheet_expect_end(Sheet *sheet)
{
	if (sheet->nrows > 0)
		write_rows(sheet);
	indexing_expect_end(sheet->indexing);
}

void
sheet_close(Sheet *sheet)
{
	if (sheet->source != NULL)
	{
		sheet_expect_end(sheet);
		for (int i = 0; i < ROWS_AT_ONCE; i++)
			ExecDropSingleTupleTableSlot(sheet->rows[i]);
		FreeBulkInsertState(sheet->bulk);
		indexing_end(sheet->indexing);
	}
	ExecDropSingleTupleTableSlot(sheet->row);
	table_close(sheet->rel, NoLock);
}
