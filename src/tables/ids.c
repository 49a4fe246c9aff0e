/*
 * ids.c
 *		Drawing ids from stock.id_seq without changing what lastval() returns.
 *
 * nextval() makes its sequence the one that lastval() reports, and the server
 * has no way to undo that.  An application that inserts a row of its own, places
 * an order and then asks for lastval() would get an id of ours, or an error.
 * setval() has no such effect, but writes WAL each time.
 *
 * So this advances the sequence's one tuple by the rules of commands/sequence.c,
 * and can be mixed with nextval() and setval().  WAL holds a value that is ahead
 * of the ids given out, and log_cnt says by how many.  Recovery sets the sequence
 * to that value, so a crash skips some ids and repeats none.  A transaction that
 * stores an id commits after the record that covers it, and thus flushes it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "commands/sequence.h"
#include "storage/bufmgr.h"
#include "tables/catalog.h"
#include "tables/compat.h"
#include "tables/ids.h"
#include "utils/rel.h"

#define IDS_LOGGED_AHEAD 32

static HeapTupleHeader
tuple_of(Page page)
{
	return (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, FirstOffsetNumber));
}

static Form_pg_sequence_data
state_of(Page page)
{
	HeapTupleData tuple = {.t_data = tuple_of(page)};

	return (Form_pg_sequence_data) GETSTRUCT(&tuple);
}

/* Recovery starts at the last checkpoint, so a record from before that covers nothing. */
static bool
next_are_logged(Page page, int count)
{
	Form_pg_sequence_data state = state_of(page);

	return state->is_called && state->log_cnt >= count && PageGetLSN(page) > GetRedoRecPtr();
}

/* Recovery builds the page anew from the tuple as it is now. */
static void
log_page(Relation sequence, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	xl_seq_rec record = {compat_relation_file(sequence)};
	XLogRecPtr end;

	XLogBeginInsert();
	XLogRegisterBuffer(0, buffer, REGBUF_WILL_INIT);
	XLogRegisterData((char *) &record, sizeof(record));
	XLogRegisterData((char *) tuple_of(page),
					 ItemIdGetLength(PageGetItemId(page, FirstOffsetNumber)));
	end = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
	PageSetLSN(page, end);
}

static inline Buffer
lock_page(Relation sequence)
{
	Buffer buffer;

	if (sequence->rd_rel->relkind != RELKIND_SEQUENCE)
		catalog_mismatch("\"id_seq\" is not a sequence.");
	buffer = ReadBuffer(sequence, 0);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	return buffer;
}

int64
ids_last(Relation sequence)
{
	Buffer buffer = lock_page(sequence);
	Form_pg_sequence_data state = state_of(BufferGetPage(buffer));
	int64 id = state->is_called ? state->last_value : state->last_value - 1;

	UnlockReleaseBuffer(buffer);
	return id;
}

/* Returns the first of so many.  The caller has the sequence open with RowExclusiveLock. */
int64
ids_draw(Relation sequence, int count)
{
	Buffer buffer;
	Form_pg_sequence_data state;
	bool logged;
	int64 last;
	int64 ahead;

	buffer = lock_page(sequence);
	state = state_of(BufferGetPage(buffer));
	if (state->last_value >= PG_INT64_MAX - IDS_LOGGED_AHEAD - count)
		ereport(ERROR, (errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
						errmsg("sequence \"stock.id_seq\" has reached its maximum value")));
	last = state->last_value + (state->is_called ? count : count - 1);
	logged = next_are_logged(BufferGetPage(buffer), count);
	ahead = logged ? state->log_cnt - count : IDS_LOGGED_AHEAD;

	START_CRIT_SECTION();
	MarkBufferDirty(buffer);
	state->is_called = true;
	if (!logged && RelationNeedsWAL(sequence))
	{
		state->last_value = last + ahead;
		state->log_cnt = 0;
		log_page(sequence, buffer);
	}
	state->last_value = last;
	state->log_cnt = ahead;
	END_CRIT_SECTION();

	UnlockReleaseBuffer(buffer);
	return last - count + 1;
}
