/*
 * read.c
 *		Finding rows: by a hint, by a key or by a range of keys.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "pgstat.h"
#include "shared/places.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "storage/procarray.h"
#include "storage/smgr.h"
#include "tables/btree.h"
#include "tables/call.h"
#include "tables/catalog.h"
#include "tables/codec.h"
#include "tables/compat.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#define UNUSED_FOR_US (100 * INT64CONST(1000))
#define PRUNE_BELOW_FREE_BYTES (BLCKSZ / 4)

struct RowScan
{
	Table *table;
	IndexScanDesc scan;
	Range range;
	Snapshot snapshot;
	SnapshotData dirty;
	MemoryContext row_memory; /* if the range is fleeting */
};

/* A visible tuple in a pinned buffer */
typedef struct Sighting
{
	HeapTupleData tuple;
	Row row;
	bool too_new; /* for the transaction's snapshot */
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
} Sighting;

void
raise_conflict(void)
{
	ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to concurrent update")));
}

static void
note_locker(Row *row, TransactionId xid, bool exclusive)
{
	if (!TransactionIdIsCurrentTransactionId(xid))
		row->locker = xid;
	else if (exclusive)
		row->mine = true;
}

static void
note_multixact(Row *row, HeapTupleHeader header)
{
	MultiXactMember *members;
	int count = GetMultiXactIdMembers(HeapTupleHeaderGetRawXmax(header), &members,
									  HEAP_LOCKED_UPGRADED(header->t_infomask),
									  HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask));

	for (int i = 0; i < count; i++)
	{
		if (members[i].status != MultiXactStatusForKeyShare &&
			TransactionIdIsInProgress(members[i].xid))
			note_locker(row, members[i].xid, members[i].status != MultiXactStatusForShare);
	}
}

/* Reads what needs the buffer's content lock. */
static void
inspect(const Table *table, Sighting *seen, Buffer buffer)
{
	HeapTupleHeader header = seen->tuple.t_data;
	Snapshot transaction_snapshot = call_transaction_snapshot();
	uint16 mask = header->t_infomask;

	seen->too_new = transaction_snapshot != NULL &&
					!HeapTupleSatisfiesVisibility(&seen->tuple, transaction_snapshot, buffer);
	seen->row = (Row){
		.table = table->id,
		.tid = seen->tuple.t_self,
		.mine = !HeapTupleHeaderXminCommitted(header) &&
				TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(header)),
	};
	if (mask & HEAP_XMAX_INVALID)
		return;
	seen->row.doomed = (header->t_infomask2 & HEAP_KEYS_UPDATED) != 0 &&
					   ItemPointerEquals(&header->t_ctid, &seen->tuple.t_self);
	if (mask & HEAP_XMAX_IS_MULTI)
		note_multixact(&seen->row, header);
	else if (!HEAP_XMAX_IS_KEYSHR_LOCKED(mask))
		note_locker(&seen->row, HeapTupleHeaderGetRawXmax(header), !HEAP_XMAX_IS_SHR_LOCKED(mask));
}

static void
deform(const Table *table, Sighting *seen)
{
	heap_deform_tuple(&seen->tuple, RelationGetDescr(table->rel), seen->values, seen->nulls);
}

static void
deliver(const Table *table, const Sighting *seen, Row *record)
{
	if (seen->too_new)
		raise_conflict();
	*record = seen->row;
	codec_decode(table->def, record, seen->values, seen->nulls);
}

/*
 * VACUUM may have cut a remembered block off.  It does so under a lock that ours
 * excludes, and resets every backend's cached size before it lets go.
 */
static bool
block_exists(Relation rel, BlockNumber block)
{
	BlockNumber known = RelationGetSmgr(rel)->smgr_cached_nblocks[MAIN_FORKNUM];

	return (known != InvalidBlockNumber && block < known) || block < RelationGetNumberOfBlocks(rel);
}

/* An item's buckets tend to share a page, and so do neighbouring items. */
static Buffer
read_block(Table *table, BlockNumber block)
{
	if (BufferIsValid(table->last_buffer) && table->last_block == block &&
		ReadRecentBuffer(compat_relation_file(table->rel), MAIN_FORKNUM, block, table->last_buffer))
	{
		pgstat_count_buffer_read(table->rel);
		pgstat_count_buffer_hit(table->rel);
	}
	else
		table->last_buffer = ReadBuffer(table->rel, block);
	table->last_block = block;
	return table->last_buffer;
}

/* Follows updates within a page to a visible tuple, of whatever row. */
static bool
find_on_page(Relation rel, Buffer buffer, OffsetNumber offset, HeapTuple tuple)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	Snapshot snapshot = call_snapshot();

	tuple->t_tableOid = RelationGetRelid(rel);
	for (int hops = 0; hops < (int) MaxHeapTuplesPerPage; hops++)
	{
		ItemId line;
		ItemPointer next;

		if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page))
			return false;
		line = PageGetItemId(page, offset);
		if (ItemIdIsRedirected(line))
		{
			offset = ItemIdGetRedirect(line);
			continue;
		}
		if (!ItemIdIsNormal(line))
			return false;

		tuple->t_data = (HeapTupleHeader) PageGetItem(page, line);
		tuple->t_len = ItemIdGetLength(line);
		ItemPointerSet(&tuple->t_self, block, offset);
		if (HeapTupleSatisfiesVisibility(tuple, snapshot, buffer))
		{
			PredicateLockTID(rel, &tuple->t_self, snapshot, HeapTupleHeaderGetXmin(tuple->t_data));
			HeapCheckForSerializableConflictOut(true, rel, tuple, buffer, snapshot);
			return true;
		}

		next = &tuple->t_data->t_ctid;
		if (ItemPointerGetBlockNumberNoCheck(next) != block ||
			ItemPointerGetOffsetNumberNoCheck(next) == offset)
			return false;
		offset = ItemPointerGetOffsetNumberNoCheck(next);
	}
	return false;
}

/* For a key column of a hinted index */
static inline bool
has_value(const Column *column, const Row *record, Datum value)
{
	if (column->kind == COLUMN_TEXT)
		return compare_text(codec_text(column, record), strlen(codec_text(column, record)),
							value) == 0;
	return codec_number(column, record) ==
		   (column->kind == COLUMN_INT2 ? DatumGetInt16(value) : DatumGetInt64(value));
}

static bool
has_key(const Table *table, const BoundIndex *key, const Sighting *seen, const Row *record)
{
	for (int i = 0; i < key->nkeys; i++)
	{
		int column = key->columns[i];

		if (seen->nulls[column] ||
			!has_value(&table->def->columns[column], record, seen->values[column]))
			return false;
	}
	return true;
}

/*
 * A snapshot shows one version of a unique key, so a visible tuple with that key is the row.
 * Without a key to check, only the very tuple at the hint will do.
 */
static bool
find_by_hint(Table *table, const BoundIndex *key, ItemPointer hint, Row *record)
{
	Sighting seen;
	Buffer buffer;
	bool found;

	if (!block_exists(table->rel, ItemPointerGetBlockNumber(hint)))
		return false;
	buffer = read_block(table, ItemPointerGetBlockNumber(hint));
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	found = find_on_page(table->rel, buffer, ItemPointerGetOffsetNumber(hint), &seen.tuple);
	if (found)
		inspect(table, &seen, buffer);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	if (found)
	{
		deform(table, &seen);
		found = key != NULL ? has_key(table, key, &seen, record)
							: ItemPointerEquals(&seen.tuple.t_self, hint);
	}
	if (found)
		deliver(table, &seen, record);

	/*
	 * As an index scan would; without it a hot row's updates could not stay on their page.  The
	 * server would prune a page of buckets after every update, because of their low fillfactor.
	 */
	if (PageGetExactFreeSpace(BufferGetPage(buffer)) < PRUNE_BELOW_FREE_BYTES)
		heap_page_prune_opt(table->rel, buffer);
	ReleaseBuffer(buffer);
	return found;
}

static inline void
set_scan_key(ScanKey scan_key, const Table *table, const BoundIndex *key, int i,
			 StrategyNumber strategy, const Row *record)
{
	bool isnull;
	Datum value = codec_encode(&table->def->columns[key->columns[i]], record, &isnull);

	ScanKeyInit(scan_key, (AttrNumber) (i + 1), strategy, key->compare[i][strategy], value);
}

/* last, if it is not NULL, bounds the range's last column from above. */
static void
begin_scan(RowScan *scan, IndexId index, const Row *record, const Row *last, Range range)
{
	static const StrategyNumber strategies[] = {
		[BOUND_AT_MOST] = BTLessEqualStrategyNumber,
		[BOUND_AT_LEAST] = BTGreaterEqualStrategyNumber,
		[BOUND_ABOVE] = BTGreaterStrategyNumber,
	};
	Table *table = call_table(index_defs[index].table);
	Relation index_rel = call_index(table, table->binding->positions[index]);
	const BoundIndex *key = table_key(table, index);
	int nkeys = range.equal + (range.bound != BOUND_NONE ? 1 : 0);
	ScanKeyData keys[MAX_KEY_COLUMNS + 1];

	if (nkeys > key->nkeys)
		elog(ERROR, "index \"%s\" has too few columns", index_defs[index].name);
	for (int i = 0; i < nkeys; i++)
		set_scan_key(&keys[i], table, key, i,
					 i < range.equal ? BTEqualStrategyNumber : strategies[range.bound], record);
	if (last != NULL)
		set_scan_key(&keys[nkeys++], table, key, range.equal, BTLessEqualStrategyNumber, last);

	scan->table = table;
	scan->range = range;
	scan->row_memory = NULL;
	if (range.fleeting)
		scan->row_memory =
			AllocSetContextCreate(CurrentMemoryContext, "stock row", ALLOCSET_DEFAULT_SIZES);
	if (range.sight == SIGHT_UNCOMMITTED)
	{
		InitDirtySnapshot(scan->dirty);
		scan->snapshot = &scan->dirty;
	}
	else if (range.sight == SIGHT_NEWEST)
		scan->snapshot = RegisterSnapshot(GetLatestSnapshot());
	else if (range.sight == SIGHT_ALL)
		scan->snapshot = SnapshotAny;
	else if (range.sight == SIGHT_TRANSACTION && call_transaction_snapshot() != NULL)
		scan->snapshot = RegisterSnapshot(call_transaction_snapshot());
	else
		scan->snapshot = RegisterSnapshot(call_snapshot());
	scan->scan = compat_index_beginscan(table->rel, index_rel, scan->snapshot, nkeys);
	index_rescan(scan->scan, keys, nkeys, NULL, 0);
}

static void
end_scan(RowScan *scan)
{
	index_endscan(scan->scan);
	if (scan->row_memory != NULL)
		MemoryContextDelete(scan->row_memory);
	if (scan->snapshot->snapshot_type == SNAPSHOT_MVCC)
		UnregisterSnapshot(scan->snapshot);
}

RowScan *
row_scan(IndexId index, const Row *key, Range range)
{
	RowScan *scan = palloc(sizeof(RowScan));

	begin_scan(scan, index, key, NULL, range);
	return scan;
}

/* From one key to another, which differ only in the index's last column */
RowScan *
row_scan_between(IndexId index, const Row *first, const Row *last, Range range)
{
	RowScan *scan = palloc(sizeof(RowScan));

	range.equal = table_key(call_table(index_defs[index].table), index)->nkeys - 1;
	range.bound = BOUND_AT_LEAST;
	begin_scan(scan, index, first, last, range);
	return scan;
}

/* A row that is gone from the latest snapshot, but not from the transaction's, is a conflict too.
 */
static void
check_not_removed(const RowScan *scan, ItemPointerData tid)
{
	Snapshot snapshot = call_transaction_snapshot();

	if (snapshot != NULL && scan->range.sight == SIGHT_LATEST &&
		table_index_fetch_tuple_check(scan->table->rel, &tid, snapshot, NULL))
		raise_conflict();
}

/* Moves to the next index entry that leads to a visible tuple; sets *any if there was an entry at
 * all. */
static TupleTableSlot *
advance(RowScan *scan, bool *any)
{
	while (index_getnext_tid(scan->scan, scan->range.backward ? BackwardScanDirection
															  : ForwardScanDirection) != NULL)
	{
		TupleTableSlot *slot = call_slot(scan->table);
		ItemPointerData tid = scan->scan->xs_heaptid;

		*any = true;
		if (index_fetch_heap(scan->scan, slot))
		{
			/* One tuple for each entry will do, though a dirty snapshot may show more. */
			scan->scan->xs_heap_continue = false;
			return slot;
		}
		check_not_removed(scan, tid);
		CHECK_FOR_INTERRUPTS();
	}
	return NULL;
}

bool
row_next(RowScan *scan, Row *record)
{
	MemoryContext caller = CurrentMemoryContext;
	bool any;
	TupleTableSlot *slot = advance(scan, &any);
	Sighting seen;
	Buffer buffer;

	CHECK_FOR_INTERRUPTS();
	if (slot == NULL)
		return false;
	buffer = ((BufferHeapTupleTableSlot *) slot)->buffer;
	seen.tuple = *ExecFetchSlotHeapTuple(slot, false, NULL);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	inspect(scan->table, &seen, buffer);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	deform(scan->table, &seen);
	if (scan->row_memory != NULL)
	{
		MemoryContextReset(scan->row_memory);
		MemoryContextSwitchTo(scan->row_memory);
	}
	deliver(scan->table, &seen, record);
	MemoryContextSwitchTo(caller);
	ExecClearTuple(slot);
	return true;
}

/* For a scan with SIGHT_ALL of an index that ends in a bigint */
bool
row_next_version(RowScan *scan, Version *version)
{
	TupleTableSlot *slot = call_slot(scan->table);
	Form_pg_index index = scan->scan->indexRelation->rd_index;
	TransactionId xid = InvalidTransactionId;
	HeapTuple tuple;
	HTSV_Result state;
	Buffer buffer;
	bool isnull;

	CHECK_FOR_INTERRUPTS();
	if (!index_getnext_slot(scan->scan, ForwardScanDirection, slot))
		return false;
	buffer = ((BufferHeapTupleTableSlot *) slot)->buffer;
	tuple = ExecFetchSlotHeapTuple(slot, false, NULL);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	state = HeapTupleSatisfiesVacuum(tuple, FirstNormalTransactionId, buffer);
	if (state == HEAPTUPLE_DELETE_IN_PROGRESS)
		xid = HeapTupleHeaderGetUpdateXid(tuple->t_data);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	version->key =
		DatumGetInt64(slot_getattr(slot, index->indkey.values[index->indnkeyatts - 1], &isnull));
	version->gone = state == HEAPTUPLE_DEAD || state == HEAPTUPLE_RECENTLY_DEAD;
	version->own_deleter = TransactionIdIsCurrentTransactionId(xid) ? xid : InvalidTransactionId;
	ExecClearTuple(slot);
	return true;
}

void
row_scan_end(RowScan *scan)
{
	end_scan(scan);
	pfree(scan);
}

/*
 * Whether a table has never had a row, or has been vacuumed down to none, which is
 * quicker to learn than that a key is missing.  SERIALIZABLE needs the search, for
 * its predicate lock.
 */
bool
table_is_unused(TableId table)
{
	return !IsolationIsSerializable() && !block_exists(call_table(table)->rel, 0);
}

/*
 * Every order asks this, so a yes is believed for a moment.  A new subscriber ends that at
 * once, by an invalidation; one that comes by COPY or by replication, within the moment.
 */
bool
subscribers_are_unused(void)
{
	static TimestampTz seen_at = 0;
	static uint64 seen_at_changes;
	TimestampTz now = GetCurrentTimestamp();

	AcceptInvalidationMessages();
	if (seen_at_changes == catalog_table_changes(TABLE_SUBSCRIBER) && now >= seen_at &&
		now < seen_at + UNUSED_FOR_US && !IsolationIsSerializable())
		return true;
	seen_at_changes = catalog_table_changes(TABLE_SUBSCRIBER);
	seen_at = table_is_unused(TABLE_SUBSCRIBER) ? now : 0;
	return seen_at != 0;
}

/* The first row of a range whose key is in the record */
bool
row_first(IndexId index, Row *record, Range range)
{
	RowScan scan;
	bool found;

	if (table_is_unused(index_defs[index].table))
		return false;
	begin_scan(&scan, index, record, NULL, range);
	found = row_next(&scan, record);
	end_scan(&scan);
	return found;
}

/*
 * In an index of two columns, the last row that has the key's first column and at most its second.
 * If the entry's tuple is vacuumed away meanwhile, whatever takes its place is too new to be seen.
 */
bool
row_last_up_to(IndexId index, Row *record)
{
	Table *table = call_table(index_defs[index].table);
	ItemPointerData tid;

	if (table_is_unused(table->id))
		return false;
	if (!IsolationIsSerializable() && index_find_previous(table, index, record, &tid))
	{
		if (!ItemPointerIsValid(&tid))
			return false;
		if (find_by_hint(table, NULL, &tid, record))
			return true;
	}
	return row_first(index, record, (Range){.equal = 1, .bound = BOUND_AT_MOST, .backward = true});
}

/* False if no row has the key.  Worth asking before row_find() where that is nearly always so. */
bool
row_may_exist(IndexId index, const Row *record)
{
	TableId table = index_defs[index].table;
	ItemPointerData likeliest;

	return IsolationIsSerializable() ||
		   (!table_is_unused(table) &&
			index_may_have(call_table(table), index, record, &likeliest));
}

uint64
key_hash(IndexId index, const Row *record)
{
	const Table *table = call_table(index_defs[index].table);
	const BoundIndex *key = table_key(table, index);
	uint64 hash = index;

	for (int i = 0; i < key->nkeys; i++)
		hash = codec_hash(&table->def->columns[key->columns[i]], record, hash);
	return hash;
}

/*
 * An index entry is a hint too, and stays one through all updates within the row's page.  So
 * backends share it, which spares most descents in a catalogue too large for their own hints.  A
 * call shares only its first descent, so that a pass over all items crowds no other hints out.
 */
static bool
find_by_entry(Table *table, IndexId index, uint64 hash, Row *record)
{
	const BoundIndex *key = table_key(table, index);
	bool shares = index_defs[index].hints == HINTS_OWN &&
				  !trail_is_begun(&table->indexes[table->binding->positions[index]].trail);
	ItemPointerData hint;

	if (IsolationIsSerializable() || table_is_unused(table->id))
		return false;
	if (shares && place_get(hash, &hint) && find_by_hint(table, key, &hint, record))
		return true;
	if (!index_may_have(table, index, record, &hint) || !ItemPointerIsValid(&hint))
		return false;
	if (shares)
		place_put(hash, &hint);
	return find_by_hint(table, key, &hint, record);
}

/* The row with the record's key in a unique index */
bool
row_find(IndexId index, Row *record)
{
	Table *table = call_table(index_defs[index].table);

	/* The live entry tends to be the last. */
	Range range = {.equal = table_key(table, index)->nkeys, .backward = true};
	ItemPointerData hint;
	uint64 hash;

	if (index_defs[index].hints == HINTS_NONE)
		return row_first(index, record, range);

	hash = key_hash(index, record);
	if (!(hint_get(index, hash, &hint) &&
		  find_by_hint(table, table_key(table, index), &hint, record)) &&
		!find_by_entry(table, index, hash, record) && !row_first(index, record, range))
		return false;
	hint_put(index, hash, &record->tid);
	return true;
}

/* Like row_find(), for a row that an earlier call has read at this place */
bool
row_find_again(IndexId index, Row *record, ItemPointerData tid)
{
	Table *table = call_table(index_defs[index].table);

	return (ItemPointerIsValid(&tid) &&
			find_by_hint(table, table_key(table, index), &tid, record)) ||
		   row_find(index, record);
}

/*
 * Whether anyone has this key, even uncommitted.  Usually the index has no entry
 * for it, which settles the matter.  Otherwise a dirty snapshot can miss a row
 * that is being updated, so it is trusted only to name an inserter, and a new
 * snapshot taken afterwards says whether the row is there.
 */
Presence
key_probe(IndexId index, Row *record, TransactionId *inserter)
{
	Table *table = call_table(index_defs[index].table);
	bool any = false;
	ItemPointerData likeliest;
	TupleTableSlot *slot;
	RowScan scan;

	if (!IsolationIsSerializable() && !index_may_have(table, index, record, &likeliest))
		return KEY_ABSENT;
	begin_scan(&scan, index, record, NULL,
			   (Range){.equal = table_key(table, index)->nkeys,
					   .backward = true,
					   .sight = SIGHT_UNCOMMITTED});
	slot = advance(&scan, &any);
	*inserter = slot != NULL ? scan.dirty.xmin : InvalidTransactionId;
	if (slot != NULL)
		ExecClearTuple(slot);
	end_scan(&scan);

	/* In SERIALIZABLE, only a read with an MVCC snapshot leaves a predicate lock on the gap. */
	if (!any && !IsolationIsSerializable())
		return KEY_ABSENT;
	call_refresh();
	if (row_find(index, record))
		return KEY_PRESENT;
	return TransactionIdIsValid(*inserter) ? KEY_UNCOMMITTED : KEY_ABSENT;
}
