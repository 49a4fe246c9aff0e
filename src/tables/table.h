/*
 * table.h
 *		What the files of this directory share.  The domain does not include this.
 */
#ifndef STOCK_TABLE_H
#define STOCK_TABLE_H

#include "storage/lock.h"
#include "tables/binding.h"
#include "tables/row.h"

/* What a BRIN index was last told */
typedef struct Summarized
{
	const BoundIndex *index;
	BlockNumber block;
	int nulls; /* a bit for each column */
	Datum values[MAX_KEY_COLUMNS];
} Summarized;

/* Where a call's descents of a B-tree have led.  No such page is reused while the call lasts. */
typedef struct Trail
{
	BlockNumber leaf;	   /* the last one, or zero */
	bool is_likely;		   /* to get the next entry */
	struct Waypoint *path; /* the pages above, from the second descent on */
} Trail;

static inline bool
trail_is_begun(const Trail *trail)
{
	return trail->leaf != 0;
}

typedef struct OpenIndex
{
	Relation rel;	 /* opened on first use */
	IndexInfo *info; /* of a BRIN index that has been written to */
	Trail trail;
} OpenIndex;

/* A table that the current call has open */
typedef struct Table
{
	TableId id;
	const TableDef *def;
	Relation rel;
	const Binding *binding;
	OpenIndex *indexes; /* in the binding's order */
	Summarized summarized;
	List **postponed;		/* the entries that each index has yet to get, or NULL */
	BlockNumber last_block; /* that a hint has led to */
	Buffer last_buffer;		/* where that was; it is not pinned */
	TupleTableSlot *slot;	/* made on first use */
} Table;

/* call.c */
extern Table *call_table(TableId id);
extern Relation call_index(Table *table, int position);
extern IndexInfo *call_index_info(Table *table, int position);
extern TupleTableSlot *call_slot(Table *table);
extern Snapshot call_snapshot(void);
extern Snapshot call_transaction_snapshot(void);
extern void call_wrote(void);
extern void call_set_in_user_code(bool in_user_code);
extern void call_count_wait(void);

/* read.c */
typedef enum Presence
{
	KEY_ABSENT,
	KEY_PRESENT,
	KEY_UNCOMMITTED
} Presence;

extern Presence key_probe(IndexId index, Row *record, TransactionId *inserter);
extern uint64 key_hash(IndexId index, const Row *record);
extern void raise_conflict(void);

/* entries.c */
extern void entries_insert(Table *table, ItemPointer tid, CmdType command, bool only_summaries);
extern void entries_add_postponed(Table *table);

/* leaf.c */
extern int leaf_add(Table *table, int position, Datum *values, bool *nulls, ItemPointerData *tids,
					int count, bool unique);

/* recycle.c */
extern void recycle_later(Relation rel, BlockNumber block);

/* hint.c */
extern bool hint_get(IndexId index, uint64 hash, ItemPointer tid);
extern void hint_put(IndexId index, uint64 hash, const ItemPointerData *tid);

/* sql.c */
extern void sql_write(Table *table, CmdType command, Row *record, const Datum *values,
					  const bool *nulls);

static inline const BoundIndex *
table_key(const Table *table, IndexId index)
{
	return &table->binding->indexes[table->binding->positions[index]];
}

#endif
