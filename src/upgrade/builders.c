/*
 * builders.c
 *		Building several indexes at once, each in a process of its own.
 *
 * REINDEX shares out the sort of one index, but merges and writes it in one process, and its caller
 * can do nothing else meanwhile.  Here parallel workers take whole indexes from a list.
 *
 * The indexes must be new in this subtransaction.  Then they can be emptied and filled in
 * place, as TRUNCATE does it, and no catalog needs writing, which a worker may not do.  Their
 * sizes in pg_class are left to ANALYZE.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/storage.h"
#include "parser/parser.h"
#include "tables/compat.h"
#include "upgrade/builders.h"
#include "utils/inval.h"

#define KEY_JOBS 1

typedef struct Jobs
{
	Oid table;
	uint32 count;
	pg_atomic_uint32 next;
	Oid indexes[FLEXIBLE_ARRAY_MEMBER];
} Jobs;

extern PGDLLEXPORT void stock_builder_main(dsm_segment *segment, shm_toc *toc);

/* Builds indexes until all have been taken. */
void
stock_builder_main(dsm_segment *segment, shm_toc *toc)
{
	Jobs *jobs = shm_toc_lookup(toc, KEY_JOBS, false);
	Relation table = table_open(jobs->table, ShareLock);
	uint32 job;

	while ((job = pg_atomic_fetch_add_u32(&jobs->next, 1)) < jobs->count)
	{
		Relation index = index_open(jobs->indexes[job], AccessExclusiveLock);

		(void) index->rd_indam->ambuild(table, index, BuildIndexInfo(index));
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
}

static void
empty_index(Oid oid)
{
	Relation index = index_open(oid, AccessExclusiveLock);

	RelationTruncate(index, 0);
	CacheInvalidateRelcache(index); /* which may hold a copy of the metapage */
	index_close(index, NoLock);
}

/*
 * The indexes are given by their oids.  Until builders_finish(), the caller is in parallel mode,
 * and must not write to this table.  It may insert into others.
 */
ParallelContext *
builders_start(Oid table, List *indexes)
{
	Size size = offsetof(Jobs, indexes) + list_length(indexes) * sizeof(Oid);
	int workers = IsUnderPostmaster ? max_parallel_maintenance_workers : 0;
	ParallelContext *builders;
	Jobs *jobs;
	ListCell *cell;

	EnterParallelMode();
	builders =
		CreateParallelContext("stock", "stock_builder_main", Min(workers, list_length(indexes)));
	shm_toc_estimate_chunk(&builders->estimator, size);
	shm_toc_estimate_keys(&builders->estimator, 1);
	InitializeParallelDSM(builders);

	jobs = shm_toc_allocate(builders->toc, size);
	jobs->table = table;
	jobs->count = 0;
	pg_atomic_init_u32(&jobs->next, 0);
	foreach (cell, indexes)
	{
		empty_index(lfirst_oid(cell));
		jobs->indexes[jobs->count++] = lfirst_oid(cell);
	}
	shm_toc_insert(builders->toc, KEY_JOBS, jobs);
	LaunchParallelWorkers(builders);
	return builders;
}

/*
 * The same for a CREATE INDEX on an older table.  Another index must already have its columns, so
 * that no HOT update has changed them.
 */
ParallelContext *
builders_start_command(const char *command)
{
	RawStmt *parsed = linitial_node(RawStmt, raw_parser(command, RAW_PARSE_DEFAULT));
	IndexStmt *statement = castNode(IndexStmt, parsed->stmt);
	Oid table = RangeVarGetRelid(statement->relation, ShareLock, false);
	Oid index = compat_define_index(table, statement);

	CommandCounterIncrement();
	return builders_start(table, list_make1_oid(index));
}

/* Builds those that no worker has taken, and waits for the others. */
void
builders_finish(ParallelContext *builders)
{
	stock_builder_main(builders->seg, builders->toc);
	WaitForParallelWorkersToFinish(builders);
	DestroyParallelContext(builders);
	ExitParallelMode();
}
