/*
 * sheet.h
 *		Reading all of a table, and filling a new one, by the names of their columns.
 */
#ifndef STOCK_SHEET_H
#define STOCK_SHEET_H

#include "access/heapam.h"
#include "upgrade/indexing.h"

/* A column that is read or set on its own.  It is referred to by its place in a list of these. */
typedef struct Field
{
	const char *name; /* NULL ends the list */
	Oid type;		  /* InvalidOid for any that is passed by value */
} Field;

/* A table, and the row of it that is at hand */
typedef struct Sheet
{
	Relation rel;
	const Field *fields;
	int *columns; /* of each field, counted from zero, or -1 */
	TupleTableSlot *row;

	/* If it is being filled */
	const struct Sheet *source;
	int *namesakes; /* of each column, in the source, or -1 */
	BulkInsertState bulk;
	Indexing *indexing;
	TupleTableSlot **rows;
	int nrows;
	MemoryContext memory;
} Sheet;

typedef void (*RowVisitor)(Sheet *sheet, void *arg);

extern Sheet *sheet_open(const char *schema, const char *name, const Field *fields);
extern void sheet_visit(Sheet *sheet, RowVisitor visit, void *arg);
extern void sheet_fetch(Sheet *sheet, ItemPointer tid);
extern bool sheet_is_null(const Sheet *sheet, int field);
extern Datum sheet_get(const Sheet *sheet, int field);

extern Sheet *sheet_open_new(const char *schema, const char *name, const Sheet *source);
extern void sheet_begin_row(Sheet *sheet);
extern void sheet_set(Sheet *sheet, int field, Datum value, bool isnull);
extern void sheet_end_row(Sheet *sheet);
extern void sheet_expect_end(Sheet *sheet);

extern void sheet_close(Sheet *sheet);

#endif
