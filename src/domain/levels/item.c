/*
 * item.c
 *		Finding and creating items, and the checks that lines of them must pass.
 */
#include "postgres.h"

#include "domain/levels/item.h"
#include "domain/levels/item_cache.h"
#include "lib/stringinfo.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/formatting.h"

/* Its item by SKU and by id, and its counters at a few locations */
#define MEMOS_OF_A_LINE 5

static void
note_locations(const StockItem *item)
{
	if (!item_is_plain(item))
		counter_note_siblings(item->home.counter);
}

static StockItem *
remember(const ItemRow *stored, int64 stamp)
{
	StockItem *item = call_recall(MEMO_ITEM, stored->id, NULL);

	if (item == NULL)
	{
		item = palloc(sizeof(StockItem));
		*item = (StockItem){.stored = *stored,
							.home = {.item = item,
									 .id = stored->id,
									 .counter = counter_get(stored->id),
									 .limit = NO_NUMBER},
							.stamp = stamp};
		note_locations(item);
		call_remember(MEMO_ITEM, stored->id, NULL, item);
	}
	return item;
}

StockItem *
item_of_row(const ItemRow *stored)
{
	return remember(stored, NO_STAMP);
}

/* NULL if it is unknown.  For a SKU that the call is unlikely to ask for again. */
StockItem *
item_look_up(const char *shop, const char *sku)
{
	ItemRow stored = {.sku = sku, .shop = shop};
	int64 stamp;

	if (!item_cache_find(&stored, &stamp))
		return NULL;

	/* These are likelier to stay in the processor's cache than the row's copies of them. */
	stored.sku = sku;
	stored.shop = shop;
	return remember(&stored, stamp);
}

/* The same, for any.  A call that looks items up by SKU deals with one shop. */
StockItem *
item_by_sku(const char *shop, const char *sku)
{
	StockItem *item = call_recall(MEMO_SKU, 0, sku);

	if (item == NULL && (item = item_look_up(shop, sku)) != NULL)
		call_remember(MEMO_SKU, 0, sku, item);
	return item;
}

static void
require_row(bool found, int64 id)
{
	if (!found)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("item " INT64_FORMAT " is missing from stock.item", id)));
}

StockItem *
item_by_id(int64 id)
{
	StockItem *item = call_recall(MEMO_ITEM, id, NULL);
	ItemRow stored = {.id = id};

	if (item != NULL)
		return item;
	require_row(row_find(ITEM_BY_ID, &stored.row), id);
	return remember(&stored, NO_STAMP);
}

/*
 * Adds an item that is empty at one location, held whole.  If the SKU is taken, *item is the item
 * that has it, and the outcome is exists, or invalid where the two differ in case.
 */
Outcome
item_create(const char *shop, const char *sku, int64 location, StockItem **item)
{
	ItemRow stored = {
		.id = call_next_id(),
		.exclusive_until = NO_TIME,
		.sku = sku,
		.shop = shop,
		.folded_sku = asc_tolower(sku, strlen(sku)),
	};
	Claim claim;

	if (location != DEFAULT_LOCATION)
	{
		stored.locations = (Numbers){1, palloc(sizeof(int16))};
		stored.locations.at[0] = (int16) location;
	}
	claim = row_claim(ITEM_BY_FOLDED_SKU, &stored.row, true);
	*item = remember(&stored, NO_STAMP);
	if (claim == CLAIM_EXISTS)
		return strcmp(stored.sku, sku) == 0 ? OUTCOME_EXISTS : OUTCOME_INVALID;
	if (location != DEFAULT_LOCATION)
		counter_create_unused((*item)->home.counter);
	counter_create(counter_get(pool_id_of(stored.id, location)));
	return OUTCOME_OK;
}

char *
item_clash_message(const char *sku, const StockItem *existing)
{
	return psprintf("sku \"%s\" differs only in case from the existing \"%s\"", sku,
					existing->stored.sku);
}

static bool
has_same_stamp(const StockItem *item)
{
	Counter *counter = item->home.counter;
	int64 stamp;

	if (item->stamp == NO_STAMP)
		return false;
	if (!counter_is_held(counter))
		counter_forget_stamp(counter);
	return counter_read_stamp(counter, &stamp) && stamp == item->stamp;
}

void
item_read_again(StockItem *item)
{
	require_row(row_find(ITEM_BY_SKU, &item->stored.row), item->stored.id);
	item->stamp = NO_STAMP;
	note_locations(item);
}

/*
 * Reads the item again, after one of its counters has been held and the snapshot renewed.
 * Whoever changes more of the row than its locations holds them all, so that stands until commit.
 * For the default location the hold's own snapshot will do, as a change rewrites those buckets.
 */
void
item_settle(StockItem *item)
{
	if (!item->settled && !has_same_stamp(item))
		item_read_again(item);
	item->settled = true;
}

/* Before changing the row of an item whose counter at the default location is held whole */
void
item_lock_row(StockItem *item)
{
	counter_renew_stamp(item->home.counter);
	call_refresh();
	require_row(row_lock(ITEM_BY_SKU, &item->stored.row), item->stored.id);
	item->settled = true;
}

static void
write_item(void *arg)
{
	row_update(&((StockItem *) arg)->stored.row);
}

/* The same, for any number of changes, which are written when the call ends */
void
item_edit(StockItem *item)
{
	if (item->edited)
		return;
	item_lock_row(item);
	call_at_end(write_item, item);
	item->edited = true;
}

static inline bool
lists_sale(const ItemRow *stored, int64 sale_id)
{
	/* The latest sale comes last, and is the likeliest. */
	for (int i = stored->sale_ids.count - 1; i >= 0; i--)
	{
		if (stored->sale_ids.at[i] == sale_id)
			return true;
	}
	return false;
}

/* Until the item is settled, the sale may also have moved into a newer version of its row. */
static pg_noinline bool
is_in_overflow(const StockItem *item, int64 sale_id)
{
	ItemSaleRow overflow = {.item_id = item->stored.id, .sale_id = sale_id};
	ItemRow latest = item->stored;

	return row_find(ITEM_SALE_BY_SALE, &overflow.row) ||
		   (!item->settled && row_find(ITEM_BY_SKU, &latest.row) && lists_sale(&latest, sale_id));
}

/* The sale may be zero. */
bool
item_is_in_sale(const StockItem *item, int64 sale_id)
{
	return lists_sale(&item->stored, sale_id) ||
		   (item_may_overflow(item) && sale_id != 0 && is_in_overflow(item, sale_id));
}

static List *
append_sale(List *sales, int64 id)
{
	SaleRow *sale = palloc0(sizeof(SaleRow));

	sale->id = id;
	return lappend(sales, sale);
}

/* All the item's sales, as SaleRows that have only their ids */
List *
item_sales(const StockItem *item)
{
	ItemSaleRow overflow = {.item_id = item->stored.id};
	RowScan *scan = row_scan(ITEM_SALE_BY_SALE, &overflow.row, (Range){.equal = 1});
	List *sales = NIL;

	while (row_next(scan, &overflow.row))
		sales = append_sale(sales, overflow.sale_id);
	row_scan_end(scan);
	for (int i = 0; i < item->stored.sale_ids.count; i++)
		sales = append_sale(sales, item->stored.sale_ids.at[i]);
	return sales;
}

/* For qsort() */
int
lines_compare(const void *a, const void *b)
{
	return strcmp(((const Line *) a)->sku, ((const Line *) b)->sku);
}

Verdict
lines_resolve(const char *shop, Lines lines)
{
	if (lines.count > 1)
		call_expect_memos(MEMOS_OF_A_LINE * lines.count);
	for (Line *line = lines.at; line < lines.at + lines.count; line++)
	{
		line->item = item_by_sku(shop, line->sku);
		if (line->item == NULL)
			return REFUSED_WITH(UNKNOWN_SKU, detail_of("sku", line->sku));
	}
	return ACCEPTED;
}

/* Sets the lines' sale units, and returns their sum.  The sale may be zero. */
int64
lines_assign_to_sale(Lines lines, int64 sale_id)
{
	int64 sum = 0;

	for (Line *line = lines.at; sale_id != 0 && line < lines.at + lines.count; line++)
	{
		line->sale_units = item_is_in_sale(line->item, sale_id) ? line->quantity : 0;
		sum += line->sale_units;
	}
	return sum;
}

Verdict
lines_check_archived(Lines lines)
{
	for (const Line *line = lines.at; line < lines.at + lines.count; line++)
	{
		if (line->item->stored.archived)
			return REFUSED_WITH(ARCHIVED, detail_of("sku", line->sku));
	}
	return ACCEPTED;
}

/* Names come with their length, so that no two requests read alike. */
char *
lines_fingerprint(const char *operation, const char *subject, Lines lines)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%s %zu:%s", operation, strlen(subject), subject);
	for (const Line *line = lines.at; line < lines.at + lines.count; line++)
		appendStringInfo(&text, " %zu:%s " INT64_FORMAT, strlen(line->sku), line->sku,
						 line->quantity);
	return text.data;
}
