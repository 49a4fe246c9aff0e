/*
 * row.h
 *		Reading, locking and writing records, within a call.
 *
 * To look a row up, fill in the members that the index has as columns and pass
 * the record.  If the row is found, it overwrites the whole record.
 */
#ifndef STOCK_ROW_H
#define STOCK_ROW_H

#include "tables/records.h"

/* read.c */

typedef enum Bound
{
	BOUND_NONE,
	BOUND_AT_MOST,
	BOUND_AT_LEAST,
	BOUND_ABOVE
} Bound;

typedef enum Sight
{
	SIGHT_LATEST,
	SIGHT_TRANSACTION, /* above READ COMMITTED, pass over newer rows instead of failing */
	SIGHT_NEWEST,	   /* committed by now, though the call keeps its snapshot */
	SIGHT_UNCOMMITTED,
	SIGHT_ALL /* for row_next_version() */
} Sight;

typedef struct Range
{
	int equal;	 /* how many leading columns must equal the key's */
	Bound bound; /* on the next column */
	bool backward;
	Sight sight;
	bool fleeting; /* what a record points to lasts only until the next is read */
} Range;

/* A version of a row, whether or not any snapshot shows it */
typedef struct Version
{
	int64 key;				   /* the index's last column */
	bool gone;				   /* no snapshot that is taken from now on will show it */
	TransactionId own_deleter; /* the part of this transaction that has deleted it, if any */
} Version;

typedef struct RowScan RowScan;

extern bool table_is_unused(TableId table);
extern bool subscribers_are_unused(void);
extern bool row_may_exist(IndexId index, const Row *record);
extern bool row_find(IndexId index, Row *record);
extern bool row_find_again(IndexId index, Row *record, ItemPointerData tid);
extern RowScan *row_scan(IndexId index, const Row *key, Range range);
extern RowScan *row_scan_between(IndexId index, const Row *first, const Row *last, Range range);
extern bool row_next(RowScan *scan, Row *record);
extern bool row_next_version(RowScan *scan, Version *version);
extern void row_scan_end(RowScan *scan);
extern bool row_first(IndexId index, Row *record, Range range);
extern bool row_last_up_to(IndexId index, Row *record);

/* rowlock.c */

typedef enum Claim
{
	CLAIM_INSERTED,
	CLAIM_EXISTS,
	CLAIM_BUSY /* only if told not to wait */
} Claim;

extern bool row_lock(IndexId index, Row *record);
extern bool row_lock_until(IndexId index, Row *record, TimestampTz deadline);
extern bool row_try_lock(Row *record);
extern bool row_try_share(Row *record);
extern bool row_is_busy(const Row *record);
extern void row_await(const Row *record);
extern bool row_probe(IndexId index, Row *record);
extern Claim row_claim(IndexId index, Row *record, bool wait);
extern Claim row_claim_or_lock(IndexId index, Row *record);

/* write.c.  A row must be locked, or new, before it is updated or deleted. */

extern void row_insert(TableId table, Row *record);
extern void row_update(Row *record);
extern void row_delete(Row *record);
extern void table_announce_change(TableId table);

/* entries.c */

extern void entries_postpone(TableId id);
extern void entries_catch_up(TableId id);

#endif
