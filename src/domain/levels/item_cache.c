/*
 * item_cache.c
 *		The rows of the items that this backend sells most.
 *
 * A call reads one of its item's buckets anyway.  Whoever changes the item's row gives all
 * its buckets at the default location a new stamp, so a bucket with the stamp that a copy of
 * the row was made under shows that the copy is still right.  No invalidation is needed, and
 * a rollback does no harm.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "domain/levels/item_cache.h"
#include "tables/call.h"
#include "tables/catalog.h"
#include "tables/row.h"
#include "utils/memutils.h"

#define ENTRIES 64
#define NAME_BYTES 64

typedef struct Entry
{
	uint32 last_asked; /* the hash of a SKU */
	uint64 table_changes;
	int64 stamp;
	ItemRow stored;		  /* without its names; its id is zero if there is none */
	MemoryContext memory; /* for its lists of locations, or NULL */
	int64 sale_ids[MAX_SALES_IN_ROW];
	char sku[NAME_BYTES];
	char shop[NAME_BYTES];
} Entry;

static Entry entries[ENTRIES];

/* Reading the bucket may bring the news that the tables have been replaced. */
static bool
is_copy_of(const Entry *entry, const ItemRow *wanted)
{
	int64 stamp;

	return entry->stored.id != 0 && strcmp(entry->sku, wanted->sku) == 0 &&
		   strcmp(entry->shop, wanted->shop) == 0 &&
		   counter_read_stamp(counter_get(entry->stored.id), &stamp) && stamp == entry->stamp &&
		   entry->table_changes == catalog_table_changes(TABLE_ITEM);
}

static Numbers
copy_numbers(Entry *entry, Numbers numbers)
{
	size_t size = numbers.count * sizeof(int16);

	if (size > 0 && entry->memory == NULL)
		entry->memory = AllocSetContextCreate(TopMemoryContext, "stock item", ALLOCSET_SMALL_SIZES);
	if (size > 0)
		numbers.at = memcpy(MemoryContextAlloc(entry->memory, size), numbers.at, size);
	return numbers;
}

static void
keep(Entry *entry, const ItemRow *stored, int64 stamp)
{
	Numbers locations;
	Numbers backorder_locations;

	/* The call may still be using the former lists. */
	entry->stored.id = 0;
	if (entry->memory != NULL)
		MemoryContextSetParent(entry->memory, TopTransactionContext);
	entry->memory = NULL;
	locations = copy_numbers(entry, stored->locations);
	backorder_locations = copy_numbers(entry, stored->backorder_locations);
	entry->stored = (ItemRow){.id = stored->id,
							  .exclusive_until = stored->exclusive_until,
							  .archived = stored->archived,
							  .in_large_sale = stored->in_large_sale,
							  .locations = locations,
							  .backorder_locations = backorder_locations,
							  .sale_ids = {stored->sale_ids.count, NULL}};
	entry->stamp = stamp;
	entry->table_changes = catalog_table_changes(TABLE_ITEM);
	for (int i = 0; i < stored->sale_ids.count; i++)
		entry->sale_ids[i] = stored->sale_ids.at[i];
	strlcpy(entry->sku, stored->sku, NAME_BYTES);
	strlcpy(entry->shop, stored->shop, NAME_BYTES);
}

static bool
fits(const ItemRow *stored)
{
	return strlen(stored->sku) < NAME_BYTES && strlen(stored->shop) < NAME_BYTES &&
		   stored->sale_ids.count <= MAX_SALES_IN_ROW;
}

/*
 * Like row_find() by SKU, though the record may lose its names and not say where the row is.  Sets
 * the stamp that goes with the row, or NO_STAMP.  An item is copied when it is asked for twice
 * running, so a pass over a catalogue pays nothing.  Above READ COMMITTED, reading a bucket can be
 * a conflict.  A call that only reads may be a trigger's, which sees a changed row before its new
 * stamp.
 */
bool
item_cache_find(ItemRow *stored, int64 *stamp)
{
	uint32 hash = hash_bytes((const unsigned char *) stored->sku, (int) strlen(stored->sku));
	Entry *entry = &entries[hash % ENTRIES];
	bool again = entry->last_asked == hash && !IsolationUsesXactSnapshot() && call_may_write();
	uint64 waits = call_waits();

	entry->last_asked = hash;
	if (again && is_copy_of(entry, stored))
	{
		*stored = entry->stored;
		if (stored->sale_ids.count > 0)
			stored->sale_ids.at =
				memcpy(palloc(sizeof(entry->sale_ids)), entry->sale_ids, sizeof(entry->sale_ids));
		*stamp = entry->stamp;
		return true;
	}

	*stamp = NO_STAMP;
	if (!row_find(ITEM_BY_SKU, &stored->row))
		return false;

	/* After a wait for a table's lock, the two rows could be of different snapshots. */
	if (again && fits(stored) && counter_read_stamp(counter_get(stored->id), stamp) &&
		waits == call_waits())
		keep(entry, stored, *stamp);
	else
		*stamp = NO_STAMP;
	return true;
}
