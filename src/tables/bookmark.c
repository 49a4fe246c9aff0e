/*
 * bookmark.c
 *		Where a subscriber can still have events, as far as this backend knows.
 *
 * A deleted event stays in the index for as long as any snapshot might see it, so a reader
 * that always began at the lowest id would pass over all that had ever been taken.  Nor can
 * it begin after the last event that it saw: a lower id may commit later, or come back when
 * its taker rolls back.
 *
 * So a bookmark lists the stretches of ids that are still worth reading.  After a read, the
 * same ids are sifted for row versions of any kind, and only those that somebody may yet see
 * as an event stay in the list.  What this transaction has deleted stays too, but is passed
 * over until the transaction ends or the deletion is rolled back.
 *
 * Sifting cannot see an event whose id has been drawn and whose row is still to come.  Its
 * writer holds a share lock meanwhile, for which nobody ever waits.  An id is settled, and
 * may be sifted, once all who held that lock after it was drawn have been seen without it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tables/bookmark.h"
#include "tables/call.h"
#include "tables/table.h"
#include "tables/wait.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* Passing over this many deleted events costs about as much as a new search. */
#define MIN_GAP 16

/* With more than this, all are forgotten, which gets rid of those whose subscribers are gone. */
#define MAX_BOOKMARKS 10000

typedef struct Stretch
{
	int64 first;
	int64 last;
	TransactionId deleter; /* if this backend had deleted all its events and not yet committed */
} Stretch;

typedef struct Bookmark
{
	int64 subscriber_id;
	int count;
	Stretch *stretches; /* in order; the last has no end */
} Bookmark;

/* All that this backend knows of one incarnation of the table */
typedef struct Shelf
{
	Oid file;
	HTAB *bookmarks;
	int64 settled_id;
	int64 drawn_id; /* will be settled when these writers have been seen without the lock */
	int nwriters;
	VirtualTransactionId *writers;
} Shelf;

static MemoryContext shelf_memory = NULL;
static Shelf shelf;

static LOCKTAG
insert_tag(void)
{
	return lock_tag(LOCK_KIND_EVENT, 0);
}

/* Returns the id for an event, whose rows must be inserted before bookmark_end_insert(). */
int64
bookmark_begin_insert(void)
{
	LOCKTAG tag = insert_tag();

	(void) LockAcquire(&tag, ShareLock, false, false);
	return call_next_id();
}

void
bookmark_end_insert(void)
{
	LOCKTAG tag = insert_tag();

	LockRelease(&tag, ShareLock, false);
}

/* Returns a lasting copy of data, and frees the one that it replaces. */
static void *
shelve(void *former, const void *data, size_t size)
{
	void *copy = memcpy(MemoryContextAlloc(shelf_memory, size), data, size);

	if (former != NULL)
		pfree(former);
	return copy;
}

/* TRUNCATE, a restore or a new install can bring the same ids back. */
static void
open_shelf(int64 drawn_id)
{
	Oid file = call_table(TABLE_EVENT)->rel->rd_rel->relfilenode;
	HASHCTL options = {.keysize = sizeof(int64), .entrysize = sizeof(Bookmark)};

	if (shelf.file == file && shelf.drawn_id <= drawn_id &&
		hash_get_num_entries(shelf.bookmarks) < MAX_BOOKMARKS)
		return;
	if (shelf_memory == NULL)
		shelf_memory =
			AllocSetContextCreate(TopMemoryContext, "stock bookmarks", ALLOCSET_SMALL_SIZES);
	shelf = (Shelf){0};
	MemoryContextReset(shelf_memory);
	options.hcxt = shelf_memory;
	shelf.bookmarks =
		hash_create("stock bookmarks", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	shelf.file = file;
}

static bool
is_among(VirtualTransactionId writer, const VirtualTransactionId *writers, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (VirtualTransactionIdEquals(writer, writers[i]))
			return true;
	}
	return false;
}

/* drawn_id must have been read before this looks at the lock. */
static void
settle_ids(int64 drawn_id)
{
	LOCKTAG tag = insert_tag();
	int count;
	VirtualTransactionId *writers = GetLockConflicts(&tag, ExclusiveLock, &count);
	int left = 0;

	for (int i = 0; i < shelf.nwriters; i++)
	{
		if (is_among(shelf.writers[i], writers, count))
			shelf.writers[left++] = shelf.writers[i];
	}
	shelf.nwriters = left;
	if (left > 0)
		return;

	shelf.settled_id = count == 0 ? drawn_id : shelf.drawn_id;
	shelf.writers = shelve(shelf.writers, writers, count * sizeof(VirtualTransactionId));
	shelf.nwriters = count;
	shelf.drawn_id = drawn_id;
}

static List *
append_stretch(List *stretches, Stretch stretch)
{
	return lappend(stretches, memcpy(palloc(sizeof(Stretch)), &stretch, sizeof(Stretch)));
}

/* Shows visit the stretch's events.  Returns the id at which it had enough, or else zero. */
static int64
read_stretch(int64 subscriber_id, Stretch stretch, EventVisitor visit, void *arg)
{
	EventRow event = {.subscriber_id = subscriber_id, .id = stretch.first};
	EventRow last = {.subscriber_id = subscriber_id, .id = stretch.last};
	RowScan *scan = row_scan_between(EVENT_BY_SUBSCRIBER, &event.row, &last.row,
									 (Range){.sight = SIGHT_TRANSACTION, .fleeting = true});
	bool wanted = true;

	while (wanted && row_next(scan, &event.row))
		wanted = visit(&event, arg);
	row_scan_end(scan);
	return wanted ? 0 : event.id;
}

/* Appends to kept the parts of a range of settled ids that have, or may again have, events. */
static List *
sift(List *kept, int64 subscriber_id, int64 first_id, int64 last_id)
{
	EventRow first = {.subscriber_id = subscriber_id, .id = first_id};
	EventRow last = {.subscriber_id = subscriber_id, .id = last_id};
	RowScan *scan =
		row_scan_between(EVENT_BY_SUBSCRIBER, &first.row, &last.row, (Range){.sight = SIGHT_ALL});
	Stretch *latest = kept != NIL ? llast(kept) : NULL;
	int64 gap = latest != NULL && latest->last == first_id - 1 ? 0 : MIN_GAP;
	Version version;

	while (row_next_version(scan, &version))
	{
		if (version.gone)
		{
			gap++;
			continue;
		}
		if (gap >= MIN_GAP || latest->deleter != version.own_deleter)
			kept = append_stretch(kept, (Stretch){version.key, 0, version.own_deleter});
		latest = llast(kept);
		latest->last = version.key;
		gap = 0;
	}
	row_scan_end(scan);

	/* Leave no room before the next stretch, so that the two can become one. */
	if (gap < MIN_GAP && TransactionIdIsValid(latest->deleter))
		latest->last = last_id;
	return kept;
}

/* Appends to kept what is left of a stretch that has been read up to an id. */
static List *
keep_rest(List *kept, int64 subscriber_id, Stretch stretch, int64 read_id)
{
	int64 sifted_id = Min(read_id, shelf.settled_id);

	if (sifted_id >= stretch.first)
		kept = sift(kept, subscriber_id, stretch.first, sifted_id);
	if (sifted_id < stretch.last)
		kept = append_stretch(
			kept, (Stretch){.first = Max(stretch.first, sifted_id + 1), .last = stretch.last});
	return kept;
}

static void
store(int64 subscriber_id, const List *kept)
{
	Stretch *stretches = MemoryContextAlloc(shelf_memory, list_length(kept) * sizeof(Stretch));
	bool found;
	Bookmark *bookmark = hash_search(shelf.bookmarks, &subscriber_id, HASH_ENTER, &found);

	for (int i = 0; i < list_length(kept); i++)
		stretches[i] = *(Stretch *) list_nth(kept, i);
	if (found)
		pfree(bookmark->stretches);
	*bookmark = (Bookmark){subscriber_id, list_length(kept), stretches};
}

/* Shows visit the events that the transaction can see, by id.  It may delete them. */
void
bookmark_visit(int64 subscriber_id, EventVisitor visit, void *arg)
{
	Bookmark unread = {subscriber_id, 1, &(Stretch){.first = 1, .last = PG_INT64_MAX}};
	int64 drawn_id = call_last_id();
	const Bookmark *bookmark;
	int64 enough_at = 0;
	List *kept = NIL;

	open_shelf(drawn_id);
	settle_ids(drawn_id);
	bookmark = hash_search(shelf.bookmarks, &subscriber_id, HASH_FIND, NULL);
	if (bookmark == NULL)
		bookmark = &unread;

	for (int i = 0; i < bookmark->count; i++)
	{
		Stretch stretch = bookmark->stretches[i];

		if (enough_at != 0 || TransactionIdIsCurrentTransactionId(stretch.deleter))
			kept = append_stretch(kept, stretch);
		else
		{
			enough_at = read_stretch(subscriber_id, stretch, visit, arg);
			kept =
				keep_rest(kept, subscriber_id, stretch, enough_at != 0 ? enough_at : stretch.last);
		}
	}
	store(subscriber_id, kept);
}
