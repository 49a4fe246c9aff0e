/*
 * btree.h
 *		Short cuts into a B-tree.
 */
#ifndef STOCK_BTREE_H
#define STOCK_BTREE_H

#include "tables/key.h"
#include "tables/table.h"

/* Where a new entry belongs, on a leaf that is locked for writing */
typedef struct Gap
{
	Buffer buffer;
	OffsetNumber offset;
} Gap;

extern bool index_may_have(Table *table, IndexId index, const Row *record, ItemPointer likeliest);
extern bool index_find_previous(Table *table, IndexId index, const Row *record, ItemPointer tid);
extern bool index_lock_gap(const SearchKey *key, Trail *trail, Gap *gap);
extern bool gap_reaches(const Gap *gap, const SearchKey *key);

#endif
