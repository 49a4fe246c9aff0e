/*
 * compat.h
 *		Every difference between PostgreSQL 14 and 18 that the extension meets.
 */
#ifndef STOCK_COMPAT_H
#define STOCK_COMPAT_H

#include "access/genam.h"
#include "access/heapam.h"
#include "access/nbtree.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/smgr.h"
#include "utils/guc.h"
#include "utils/rel.h"

#if PG_VERSION_NUM < 140000
#error "stock needs PostgreSQL 14 or later"
#endif

/* The library is built with hidden symbols, as servers from 16 on do by themselves. */
#if PG_VERSION_NUM < 160000 && defined(__GNUC__) && !defined(WIN32)
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
#endif

/* Before 16, PG_FUNCTION_INFO_V1 does not export the function itself. */
#define EXPORT_SQL_FUNCTION(name)                                                                  \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                               \
	PG_FUNCTION_INFO_V1(name)

#if PG_VERSION_NUM >= 180000
#define STOCK_NORETURN pg_noreturn
#else
#define STOCK_NORETURN pg_attribute_noreturn()
#endif

#if PG_VERSION_NUM >= 160000
#define compat_relation_file(rel) ((rel)->rd_locator)
#else
#define compat_relation_file(rel) ((rel)->rd_node)
#endif

#if PG_VERSION_NUM < 150000
#define MarkGUCPrefixReserved(prefix) EmitWarningsOnPlaceholders(prefix)
#endif

/* This came with 14.7. */
#if PG_VERSION_NUM < 140007
static inline SMgrRelation
RelationGetSmgr(Relation rel)
{
	RelationOpenSmgr(rel);
	return rel->rd_smgr;
}
#endif

/* Enters an index in the catalogs, and leaves its file empty. */
static inline Oid
compat_define_index(Oid table, IndexStmt *statement)
{
	return DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid,
#if PG_VERSION_NUM >= 160000
					   -1,
#endif
					   false, true, true, true, false)
		.objectId;
}

/* Has the server call request() when it takes requests for shared memory. */
static inline void
compat_on_shmem_request(void (*request)(void), void (**previous)(void))
{
#if PG_VERSION_NUM >= 150000
	*previous = shmem_request_hook;
	shmem_request_hook = request;
#else
	*previous = NULL;
	request();
#endif
}

/* Returns whether BRIN indexes need to hear of the new tuple even if it is heap-only. */
static inline bool
compat_heap_update(Relation rel, ItemPointer old, HeapTuple tuple)
{
#if PG_VERSION_NUM >= 160000
	TU_UpdateIndexes update_indexes;

	simple_heap_update(rel, old, tuple, &update_indexes);
	return update_indexes == TU_Summarizing;
#else
	simple_heap_update(rel, old, tuple);
	return false;
#endif
}

static inline void
compat_index_insert_cleanup(Relation index, struct IndexInfo *info)
{
#if PG_VERSION_NUM >= 170000
	index_insert_cleanup(index, info);
#endif
}

/* Locked for reading; invalid if the index is empty */
static inline Buffer
compat_btree_root(Relation index)
{
#if PG_VERSION_NUM >= 160000
	return _bt_getroot(index, NULL, BT_READ);
#else
	return _bt_getroot(index, BT_READ);
#endif
}

static inline IndexScanDesc
compat_index_beginscan(Relation rel, Relation index, Snapshot snapshot, int nkeys)
{
#if PG_VERSION_NUM >= 180000
	return index_beginscan(rel, index, snapshot, NULL, nkeys, 0);
#else
	return index_beginscan(rel, index, snapshot, nkeys, 0);
#endif
}

#endif
