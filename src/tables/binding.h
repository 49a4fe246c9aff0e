/*
 * binding.h
 *		What a backend keeps about a table from one call to the next.
 */
#ifndef STOCK_BINDING_H
#define STOCK_BINDING_H

#include "access/stratnum.h"
#include "nodes/execnodes.h"
#include "storage/lockdefs.h"
#include "tables/schema.h"

#define MAX_KEY_COLUMNS 3

/* How the values of an index's column are compared */
typedef enum Ordering
{
	BY_FUNCTION,
	BY_BYTES,
	BY_INT8
} Ordering;

typedef struct BoundIndex
{
	Oid oid;
	IndexInfo *info;
	bool summarizes; /* a BRIN index */

	/* Of a B-tree that key.c can search; otherwise nkeys is zero */
	int nkeys;
	int columns[MAX_KEY_COLUMNS]; /* counted from zero */
	Ordering orderings[MAX_KEY_COLUMNS];

	/* Of a partial index, if the table is plain: a column that must be set or true, and the rest */
	int guard; /* counted from zero, or -1 */
	bool guard_is_flag;
	ExprState *predicate;

	/* The rest is set for the indexes of index_defs only. */
	bool own;
	RegProcedure compare[MAX_KEY_COLUMNS][BTMaxStrategyNumber + 1];
} BoundIndex;

typedef struct Binding
{
	MemoryContext memory;
	Oid relid;
	uint64 changes;
	int nindexes;
	BoundIndex *indexes;
	int positions[NUM_INDEXES]; /* in indexes, by IndexId */

	/* A plain table has nothing on it that runs user-defined code or needs the executor. */
	bool plain;
	List *required; /* the NOT NULL columns, counted from zero */
	List *checks;	/* ExprStates */
	List *hinted;	/* IndexIds */
	TupleTableSlot *slot;
	ExprContext *econtext;
} Binding;

extern const Binding *binding_get(TableId table, Relation rel, LOCKMODE lockmode);

#endif
