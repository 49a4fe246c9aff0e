/*
 * recycle.c
 *		Using the room of an order's former versions again without waiting for VACUUM.
 *
 * The server prunes a page when somebody reads it, and lists its room as free only in VACUUM.
 * So an order that is paid soon after it was placed would leave pages behind that are mostly
 * dead.  A backend remembers the last few on which it left a version, and looks at each again
 * a little later.  It does so only near the table's end, so that rows stay in order of time.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "tables/table.h"
#include "utils/rel.h"

#define REMEMBERED 6
#define NEAR_PAGES 32
#define WORTH_BYTES (BLCKSZ / 8)

static BlockNumber left[REMEMBERED];
static int newest = 0;

static void
recycle(Relation rel, BlockNumber block)
{
	Buffer buffer = ReadBuffer(rel, block);
	Size room;

	heap_page_prune_opt(rel, buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	room = PageIsNew(BufferGetPage(buffer)) ? 0 : PageGetHeapFreeSpace(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
	if (room >= WORTH_BYTES)
		RecordPageWithFreeSpace(rel, block, room);
}

/* For an update that has left a version of a row in this block */
void
recycle_later(Relation rel, BlockNumber block)
{
	BlockNumber oldest;
	BlockNumber end;

	if (block == left[newest])
		return;
	newest = (newest + 1) % REMEMBERED;
	oldest = left[newest];
	left[newest] = block;
	end = RelationGetNumberOfBlocks(rel);
	if (oldest < end && end - oldest <= NEAR_PAGES)
		recycle(rel, oldest);
}
