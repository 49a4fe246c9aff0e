/*
 * schema.h
 *		The tables as this library expects them, and the objects that stand for
 *		them in the current database.
 */
#ifndef STOCK_SCHEMA_H
#define STOCK_SCHEMA_H

#include "tables/records.h"

/* With room for columns that have been added and dropped */
#define MAX_COLUMNS 64

/* A column's SQL type and the C type of its member */
typedef enum ColumnKind
{
	COLUMN_INT2,		  /* int64 */
	COLUMN_INT4,		  /* int64 */
	COLUMN_INT8,		  /* int64 */
	COLUMN_OPTIONAL_INT4, /* int64, zero for NULL */
	COLUMN_OPTIONAL_INT8, /* int64, zero for NULL */
	COLUMN_NATURAL,		  /* int64, NO_NUMBER for NULL */
	COLUMN_FLOAT8,		  /* double, zero for NULL */
	COLUMN_BOOL,
	COLUMN_OPTIONAL_BOOL, /* false for NULL */
	COLUMN_APPROVAL,
	COLUMN_STATUS,
	COLUMN_TIME,
	COLUMN_INTERVAL,
	COLUMN_TEXT,
	COLUMN_TEXTS, /* a List of strings, NIL for NULL */
	COLUMN_IDS,	  /* Ids, empty for NULL */
	COLUMN_PACKED_IDS,
	COLUMN_NUMBERS, /* Numbers, empty for NULL */
	COLUMN_NUMERIC,
	COLUMN_INET,
	COLUMN_JSONB
} ColumnKind;

typedef struct Column
{
	const char *name;
	ColumnKind kind;
	size_t offset; /* in the record */
} Column;

typedef struct TableDef
{
	const char *name;
	size_t record_size;
	const Column *columns;
	int ncolumns;
} TableDef;

/* Who remembers where an index's rows are */
typedef enum Hinting
{
	HINTS_NONE,
	HINTS_OWN,	 /* each backend, for rows that it reads again and again; then all together */
	HINTS_SHARED /* all together, for rows that are read a few times soon after they are written */
} Hinting;

typedef struct IndexDef
{
	const char *name;
	const char *columns;
	TableId table;
	Hinting hints;
} IndexDef;

extern const TableDef table_defs[NUM_TABLES];
extern const IndexDef index_defs[NUM_INDEXES];
extern const char *const order_status_names[NUM_ORDER_STATUSES];

#endif
