/*
 * indexing.h
 *		The indexes of a new table that is being filled.
 */
#ifndef STOCK_INDEXING_H
#define STOCK_INDEXING_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

typedef struct Indexing Indexing;

extern Indexing *indexing_begin(Relation rel);
extern bool indexing_wants(Indexing *indexing, TupleTableSlot *row);
extern void indexing_add(Indexing *indexing, TupleTableSlot *row);
extern void indexing_expect_end(Indexing *indexing);
extern void indexing_end(Indexing *indexing);

#endif
