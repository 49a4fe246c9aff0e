/*
 * location.c
 *		A shop's locations.
 *
 * They are numbered as they come, and other tables know them by number.  The default
 * location has a row only once the shop has set a location.
 *
 * Every order asks about a location and few calls change one, so backends keep copies, which a
 * change invalidates as it commits.  It waits for no order: one that is under way comes before it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "buckets/counter.h"
#include "common/hashfn.h"
#include "domain/levels/location.h"
#include "tables/call.h"
#include "tables/catalog.h"
#include "tables/row.h"
#include "tables/wait.h"
#include "utils/formatting.h"
#include "utils/inval.h"

#define DEFAULT_NAME "default"
#define DEFAULT_PRIORITY 100
#define MAX_LOCATIONS 10000

#define COPIES 1024
#define NAME_BYTES 64

typedef struct Copy
{
	uint64 table_changes;
	int32 priority;
	int16 number;
	bool sellable;
	char name[NAME_BYTES];
	char shop[NAME_BYTES]; /* empty if there is no copy */
} Copy;

/* What a call has read.  It reads that again after a wait. */
typedef struct Known
{
	LocationRow stored;
	uint64 waits;
	char name[NAME_BYTES];
} Known;

static Copy copies_by_number[COPIES];
static Copy copies_by_name[COPIES];

static LocationRow
new_location(const char *shop, const char *name, int64 number)
{
	return (LocationRow){.priority = DEFAULT_PRIORITY,
						 .number = number,
						 .sellable = true,
						 .location = name,
						 .shop = shop,
						 .folded = asc_tolower(name, strlen(name))};
}

/* By the record's name in any case, if it has one, and otherwise by its number */
static bool
read_location(LocationRow *location, Sight sight)
{
	const char *name = location->location;
	Range range = {.equal = 2, .backward = true, .sight = sight};
	IndexId index = name != NULL ? LOCATION_BY_FOLDED_NAME : LOCATION_BY_NUMBER;

	if (name != NULL)
		location->folded = asc_tolower(name, strlen(name));
	if (sight == SIGHT_LATEST ? row_find(index, &location->row)
							  : row_first(index, &location->row, range))
		return true;
	if (name != NULL ? strcmp(location->folded, DEFAULT_NAME) != 0
					 : location->number != DEFAULT_LOCATION)
		return false;
	*location = new_location(location->shop, DEFAULT_NAME, DEFAULT_LOCATION);
	return true;
}

static uint32
hash_name(const char *name)
{
	return hash_bytes((const unsigned char *) name, (int) strlen(name));
}

static bool
is_copy_of(const Copy *copy, const LocationRow *wanted)
{
	return copy->table_changes == catalog_table_changes(TABLE_LOCATION) &&
		   strcmp(copy->shop, wanted->shop) == 0 &&
		   (wanted->location != NULL ? strcmp(copy->name, wanted->location) == 0
									 : copy->number == wanted->number);
}

/* A copy is read with a snapshot that is newer than the count of changes that it goes by. */
static bool
read_through_copy(Known *known)
{
	LocationRow *location = &known->stored;
	uint32 hash = hash_name(location->shop);
	Copy *copy = location->location != NULL
					 ? &copies_by_name[(hash ^ hash_name(location->location)) % COPIES]
					 : &copies_by_number[(hash + location->number) % COPIES];
	uint64 changes;

	AcceptInvalidationMessages();
	if (is_copy_of(copy, location))
	{
		location->priority = copy->priority;
		location->number = copy->number;
		location->sellable = copy->sellable;
		location->location = memcpy(known->name, copy->name, NAME_BYTES);
		return true;
	}

	changes = catalog_table_changes(TABLE_LOCATION);
	if (!read_location(location, SIGHT_NEWEST))
		return false;
	if (strlen(location->shop) < NAME_BYTES && strlen(location->location) < NAME_BYTES)
	{
		*copy = (Copy){.table_changes = changes,
					   .priority = (int32) location->priority,
					   .number = (int16) location->number,
					   .sellable = location->sellable};
		strlcpy(copy->name, location->location, NAME_BYTES);
		strlcpy(copy->shop, location->shop, NAME_BYTES);
	}
	return true;
}

/* A call that only reads, or does so above READ COMMITTED, has to go by its snapshot. */
static const LocationRow *
look_up(const char *shop, int64 number, const char *name)
{
	MemoKind kind = name != NULL ? MEMO_LOCATION_NAME : MEMO_LOCATION;
	Known *known = call_recall(kind, number, name);

	/* One call of the worker's can be about several shops. */
	if (known != NULL && known->waits == call_waits() &&
		(known->stored.shop == shop || strcmp(known->stored.shop, shop) == 0))
		return &known->stored;
	known = palloc(sizeof(Known));
	known->stored = (LocationRow){.number = number, .location = name, .shop = shop};
	known->waits = call_waits();
	if (!(call_may_write() && !IsolationUsesXactSnapshot()
			  ? read_through_copy(known)
			  : read_location(&known->stored, SIGHT_LATEST)) ||
		(name != NULL && strcmp(name, known->stored.location) != 0))
		return NULL;
	call_remember(kind, number, name, known);
	return &known->stored;
}

const LocationRow *
location_by_number(const char *shop, int64 number)
{
	const LocationRow *location = look_up(shop, number, NULL);

	if (location == NULL)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("location %d of shop \"%s\" is missing from stock.location_record",
							   (int) number, shop)));
	return location;
}

/* For a call that must not miss a change whose news is still on its way to the copies */
void
location_read_afresh(const char *shop, int64 number)
{
	Known *known = palloc(sizeof(Known));

	known->stored = (LocationRow){.number = number, .shop = shop};
	known->waits = call_waits();
	if (read_location(&known->stored, SIGHT_LATEST))
		call_remember(MEMO_LOCATION, number, NULL, known);
}

/* NULL if it is unknown */
const LocationRow *
location_by_name(const char *shop, const char *name)
{
	return look_up(shop, 0, name);
}

/* No name is no location, and no refusal. */
Verdict
location_resolve(const char *shop, const char *name, const LocationRow **location)
{
	*location = name != NULL ? location_by_name(shop, name) : NULL;
	return name != NULL && *location == NULL
			   ? REFUSED_WITH(UNKNOWN_LOCATION, detail_of("location", name))
			   : ACCEPTED;
}

/* As LocationRows, the default first */
List *
locations_of_shop(const char *shop)
{
	LocationRow location = {.number = DEFAULT_LOCATION, .shop = shop};
	List *locations =
		list_make1(unconstify(LocationRow *, location_by_number(shop, DEFAULT_LOCATION)));
	RowScan *scan =
		row_scan(LOCATION_BY_NUMBER, &location.row, (Range){.equal = 1, .bound = BOUND_ABOVE});

	while (row_next(scan, &location.row))
		locations =
			lappend(locations, memcpy(palloc(sizeof(location)), &location, sizeof(location)));
	row_scan_end(scan);
	return locations;
}

/* The one that is used first is the lesser. */
int
locations_compare(const LocationRow *a, const LocationRow *b)
{
	if (a->priority != b->priority)
		return a->priority < b->priority ? -1 : 1;
	return strcmp(a->location, b->location);
}

static const char *
name_in_lock_order(const char *shop, int64 number)
{
	const LocationRow *location = number != DEFAULT_LOCATION ? look_up(shop, number, NULL) : NULL;

	return location != NULL ? location->location : "";
}

/* The default is locked first, and the rest by name, which is an order that users can keep to. */
int
locations_compare_for_locking(const char *shop, int64 a, int64 b)
{
	int order = strcmp(name_in_lock_order(shop, a), name_in_lock_order(shop, b));

	return order != 0 ? order : (a > b) - (a < b);
}

static int
compare_numbers(const void *a, const void *b, void *shop)
{
	return locations_compare_for_locking(shop, *(const int16 *) a, *(const int16 *) b);
}

/* Returns a sorted copy. */
Numbers
locations_in_lock_order(const char *shop, Numbers locations)
{
	size_t size = locations.count * sizeof(int16);

	if (locations.count > 1)
	{
		locations.at = memcpy(palloc(size), locations.at, size);
		qsort_arg(locations.at, locations.count, sizeof(int16), compare_numbers,
				  unconstify(char *, shop));
	}
	return locations;
}

/* Whether the shop has a location of this name, which it then reads */
static bool
find_exactly(LocationRow *location, const char *shop, const char *name)
{
	*location = (LocationRow){.location = name, .shop = shop};
	if (!read_location(location, SIGHT_LATEST))
		return false;
	if (strcmp(location->location, name) != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("location \"%s\" differs only in case from the existing \"%s\"",
							   name, location->location)));
	return true;
}

/* Whoever adds a location holds the row of the default one, so that numbers are given out in turn.
 */
static void
lock_default(LocationRow *location, const char *shop)
{
	*location = new_location(shop, DEFAULT_NAME, DEFAULT_LOCATION);
	(void) row_claim_or_lock(LOCATION_BY_FOLDED_NAME, &location->row);
	call_refresh();
}

static int64
next_number(const char *shop)
{
	LocationRow last = {.shop = shop};

	(void) row_first(LOCATION_BY_NUMBER, &last.row, (Range){.equal = 1, .backward = true});
	if (last.number + 1 >= MAX_LOCATIONS)
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
						errmsg("cannot add a location: a shop may have at most %d locations",
							   MAX_LOCATIONS)));
	return last.number + 1;
}

/* Returns whether anything has changed. */
static bool
apply_settings(LocationRow *location, const int32 *priority, const bool *sellable)
{
	LocationRow before = *location;

	location->priority = priority != NULL ? *priority : before.priority;
	location->sellable = sellable != NULL ? *sellable : before.sellable;
	return location->priority != before.priority || location->sellable != before.sellable;
}

static void
lock_sellability(const char *shop, LOCKMODE mode)
{
	(void) wait_for_lock(lock_tag(LOCK_KIND_SELLABLE, hash_name(shop)), mode, NO_DEADLINE);
	call_refresh();
}

/* For whoever adds rules, which a change that is under way would miss.  It lasts until commit. */
void
locations_keep_sellability(const char *shop)
{
	lock_sellability(shop, ShareLock);
}

/* What is available there has changed, for every pool that has rules. */
static void
unsettle_pools(const LocationRow *location)
{
	PolicyRow policy = {.pool_id = pool_id_of(0, location->number)};
	RowScan *scan =
		row_scan(POLICY_BY_POOL, &policy.row,
				 (Range){.bound = BOUND_AT_LEAST, .sight = SIGHT_NEWEST, .fleeting = true});

	while (row_next(scan, &policy.row) && location_of(policy.pool_id) == location->number)
	{
		if (strcmp(policy.shop, location->shop) == 0)
			counter_mark_unsettled(policy.pool_id);
	}
	row_scan_end(scan);
}

/* For a row that is locked.  Returns whether anything has changed. */
static bool
change_settings(LocationRow *location, const int32 *priority, const bool *sellable)
{
	bool was_sellable = location->sellable;

	if (!apply_settings(location, priority, sellable))
		return false;
	row_update(&location->row);
	if (location->sellable != was_sellable)
	{
		lock_sellability(location->shop, ExclusiveLock);
		unsettle_pools(location);
	}
	return true;
}

Verdict
location_set(const char *shop, const char *name, const int32 *priority, const bool *sellable)
{
	LocationRow location;
	bool exists = find_exactly(&location, shop, name);

	if (exists && !apply_settings(&location, priority, sellable))
		return REPLAYED;
	if (!exists || location.number == DEFAULT_LOCATION)
	{
		lock_default(&location, shop);
		exists = find_exactly(&location, shop, name);
	}

	if (!exists || !row_lock(LOCATION_BY_NUMBER, &location.row))
	{
		location = new_location(shop, name, next_number(shop));
		(void) apply_settings(&location, priority, sellable);
		row_insert(TABLE_LOCATION, &location.row);
	}
	else if (!change_settings(&location, priority, sellable))
		return REPLAYED;
	table_announce_change(TABLE_LOCATION);
	return ACCEPTED;
}
