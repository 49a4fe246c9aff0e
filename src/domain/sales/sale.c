/*
 * sale.c
 *		Creating, changing, ending and watching a sale.
 *
 * A quota is a counter like an item's: on hand is the sale's quantity, reserved
 * is what it has sold, and a quota lowered below that is in shortfall.
 *
 * Each item's row says until when one of its sales is exclusive (listing.c),
 * so an ordinary order reads no sale.  Every other rule binds only orders that
 * name the sale, and those hold a part of its quota.  A change therefore holds the
 * whole quota, and only the items whose rows it alters.
 */
#include "postgres.h"

#include "domain/sales/listing.h"
#include "domain/sales/sale.h"
#include "lib/qunique.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* A sale of more items than this is no rush on any one of them, and is large from then on. */
#define MAX_RUSH_ITEMS 100

/* Nor is an item at more locations than this a rush on any one of them. */
#define MAX_RUSH_LOCATIONS 16

/* The items that a change to a sale must hold and write */
typedef struct Reach
{
	Ids leaving;
	Ids listed; /* those that come, or all */
	Ids barred; /* all, if a large sale is to be exclusive for longer; these are only held */
	bool rush;	/* the listed ones are to be split */
} Reach;

static int
compare_ids(const void *a, const void *b)
{
	int64 first = *(const int64 *) a;
	int64 second = *(const int64 *) b;

	return first < second ? -1 : first > second ? 1 : 0;
}

/* Sets a sorted list of the items' ids. */
static Verdict
resolve_skus(const char *shop, const List *skus, Ids *ids)
{
	ListCell *cell;

	*ids = (Ids){0, palloc(list_length(skus) * sizeof(int64))};
	foreach (cell, skus)
	{
		Line line = {.sku = lfirst(cell)};
		Verdict verdict = lines_resolve(shop, (Lines){1, &line});

		if (!is_ok(verdict))
			return verdict;
		ids->at[ids->count++] = line.item->stored.id;
	}
	qsort(ids->at, ids->count, sizeof(int64), compare_ids);
	ids->count = (int) qunique(ids->at, ids->count, sizeof(int64), compare_ids);
	return ACCEPTED;
}

static void
apply_edit(SaleRow *sale, const SaleEdit *edit)
{
#define APPLY(rule, member)                                                                        \
	sale->member = edit->changes[RULE_##rule] ? edit->values.member : sale->member
	APPLY(QUANTITY, quantity);
	APPLY(STARTS_AT, starts_at);
	APPLY(ENDS_AT, ends_at);
	APPLY(PER_BUYER, per_buyer);
	APPLY(TTL, ttl);
	APPLY(EXCLUSIVE, exclusive);
	APPLY(REQUIRED_TAGS, required_tags);
	APPLY(MIN_ACCOUNT_AGE, min_account_age);
	APPLY(MIN_SPEND, min_spend);
	APPLY(MAX_PER_ADDRESS, max_per_address);
	APPLY(ADDRESS_WINDOW, address_window);
	APPLY(BUYER_RATE, buyer_rate);
	APPLY(IP_RATE, ip_rate);
#undef APPLY
}

/* Of two sorted lists, the ids that only the first has */
static Ids
ids_except(Ids ids, Ids others)
{
	Ids rest = {0, palloc(ids.count * sizeof(int64))};

	for (int i = 0; i < ids.count; i++)
	{
		if (others.count == 0 ||
			bsearch(&ids.at[i], others.at, others.count, sizeof(int64), compare_ids) == NULL)
			rest.at[rest.count++] = ids.at[i];
	}
	return rest;
}

static bool
expects_rush(const SaleRow *sale)
{
	return sale_end_time(sale) > GetCurrentTimestamp();
}

static void
set_bar(SaleRow *sale)
{
	sale->bars_until = sale->exclusive ? sale_end_time(sale) : SetEpochTimestamp();
}

/* A sale that is being created had no items before.  This is where one becomes large. */
static Reach
reach_of(const SaleRow *before, SaleRow *after)
{
	bool moves = before->starts_at != after->starts_at || before->ends_at != after->ends_at;
	TimestampTz now = GetCurrentTimestamp();
	Ids former = ids_unpack(before->item_ids);
	Ids items = ids_unpack(after->item_ids);
	Reach reach = {.leaving = ids_except(former, items),
				   .rush = items.count <= MAX_RUSH_ITEMS && expects_rush(after)};

	if (items.count > MAX_RUSH_ITEMS || sale_is_large(after))
		set_bar(after);
	if (sale_is_large(after) && after->bars_until > Max(before->bars_until, now))
		reach.barred = items;
	if (sale_is_large(before) != sale_is_large(after) ||
		sale_exclusive_until(before) != sale_exclusive_until(after) || (reach.rush && moves))
	{
		reach.listed = items;
		reach.barred.count = 0;
	}
	else
		reach.listed = ids_except(items, former);
	return reach;
}

/* Waits for the orders in flight, so that none commits under rules that it has not seen. */
static void
hold_sale(const SaleRow *sale, Reach reach)
{
	Needs needs = {0};

	need_whole_quota(&needs, sale->id);
	for (int i = 0; i < reach.leaving.count; i++)
		need_whole_item(&needs, reach.leaving.at[i]);
	for (int i = 0; i < reach.listed.count; i++)
		need_whole_item(&needs, reach.listed.at[i]);
	for (int i = 0; i < reach.barred.count; i++)
		need_whole_item(&needs, reach.barred.at[i]);
	needs_hold(&needs);
}

static void
prepare_item_for_rush(StockItem *item, const SaleRow *sale)
{
	Numbers locations = item_locations(item);

	for (int i = 0; i < locations.count && locations.count <= MAX_RUSH_LOCATIONS; i++)
	{
		const Pool *pool = pool_get(item, locations.at[i]);

		counter_prepare_for_rush(pool->counter, sale->starts_at);
		if (pool_allowance(pool) != NULL)
			counter_prepare_for_rush(pool_allowance(pool), sale->starts_at);
	}
}

static void
write_sale(SaleRow *sale, Reach reach)
{
	if (sale_is_large(sale))
		set_bar(sale);
	row_update(&sale->row);
	(void) counter_set_on_hand(quota_get(sale->id),
							   sale->quantity > 0 ? sale->quantity : COUNTLESS_UNITS);
	if (expects_rush(sale))
		counter_prepare_for_rush(quota_get(sale->id), sale->starts_at);

	for (int i = 0; i < reach.leaving.count; i++)
		listing_remove(item_by_id(reach.leaving.at[i]), sale->id);
	for (int i = 0; i < reach.listed.count; i++)
	{
		listing_add(item_by_id(reach.listed.at[i]), sale);
		if (reach.rush)
			prepare_item_for_rush(item_by_id(reach.listed.at[i]), sale);
	}
}

/* Overwrites the record with the sale's locked row, or inserts it as a sale of no items. */
static void
lock_or_create(SaleRow *sale)
{
	sale->id = call_next_id();
	sale->bars_until = NO_TIME;
	sale->item_ids = ids_pack((Ids){0, &sale->id});
	if (row_claim_or_lock(SALE_BY_KEY, &sale->row) == CLAIM_INSERTED)
		counter_create(quota_get(sale->id));
}

Verdict
sale_set(const SaleEdit *edit)
{
	SaleRow before = edit->values;
	SaleRow sale;
	Ids items = {0};
	Reach reach;

	if (edit->skus != NIL)
	{
		Verdict verdict = resolve_skus(before.shop, edit->skus, &items);

		if (!is_ok(verdict))
			return verdict;
		lock_or_create(&before);
	}
	else if (!row_lock(SALE_BY_KEY, &before.row))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("skus must not be null when a sale is created"),
						errdetail("There is no sale \"%s\" yet.", before.sale_key)));

	sale = before;
	apply_edit(&sale, edit);
	if (edit->skus != NIL)
		sale.item_ids = ids_pack(items);
	reach = reach_of(&before, &sale);
	hold_sale(&sale, reach);
	write_sale(&sale, reach);
	return ACCEPTED;
}

Verdict
sale_end(const char *shop, const char *sale_key)
{
	Sale before = {.stored = {.sale_key = sale_key, .shop = shop}};
	SaleRow sale;
	Reach reach;

	if (!row_lock(SALE_BY_KEY, &before.stored.row))
		return REFUSED(UNKNOWN_SALE);
	sale = before.stored;
	sale.ends_at = GetCurrentTimestamp();
	if (sale_check_window(&before, sale.ends_at).outcome == OUTCOME_ENDED)
		return REPLAYED;
	reach = reach_of(&before.stored, &sale);
	hold_sale(&sale, reach);

	/* It ends after the orders that were waited for, unless its time has run out meanwhile. */
	sale.ends_at = GetCurrentTimestamp();
	if (sale_check_window(&before, sale.ends_at).outcome == OUTCOME_ENDED)
		sale.ends_at = before.stored.ends_at;
	write_sale(&sale, reach);
	return ACCEPTED;
}

static int64
available_in_pool(int64 pool_id)
{
	return location_of(pool_id) == DEFAULT_LOCATION
			   ? counter_level(counter_get(pool_id)).figures.available
			   : pool_level(pool_by_id(pool_id)).figures.available;
}

/* The pools of one location lie together, as their items do. */
static int64
available_at(const SaleRow *sale, Ids items, const LocationRow *location, int64 enough)
{
	Ids pools = {items.count, palloc(items.count * sizeof(int64))};
	int64 units;

	for (int i = 0; i < items.count; i++)
		pools.at[i] = pool_id_of(items.at[i], location->number);
	units = counters_available(sale->id + location->number, pools, available_in_pool, enough);
	pfree(pools.at);
	return units;
}

/* What can be ordered of a pool, in stock or not */
static int64
offer_of(Pool *pool)
{
	int64 allowance = allowance_left(pool);

	return pool_show(pool).available +
		   (allowance > 0 && pool_location(pool)->sellable ? allowance : 0);
}

/* What backorders add to the available units in the buckets of these items, or take from them */
static int64
backorder_balance(Ids items)
{
	BucketRow bucket = {.counter_id = ALLOWANCE_BIT};
	RowScan *scan = row_scan(BUCKET_BY_SLOT, &bucket.row, (Range){.bound = BOUND_AT_LEAST});
	int64 units = 0;

	while (row_next(scan, &bucket.row))
	{
		int64 item_id = item_id_of(bucket.counter_id);
		Pool *pool;

		if (bucket.slot != 0 ||
			bsearch(&item_id, items.at, items.count, sizeof(int64), compare_ids) == NULL)
			continue;
		pool = pool_by_id(bucket.counter_id - ALLOWANCE_BIT);
		if (pool_location(pool)->sellable)
			units = add_units(units, offer_of(pool) - pool_level(pool).figures.available);
	}
	row_scan_end(scan);
	return units;
}

static int64
units_remaining(const SaleRow *sale)
{
	int64 quota = counter_level(quota_get(sale->id)).figures.available;
	Ids items = quota > 0 ? ids_unpack(sale->item_ids) : (Ids){0};
	int64 units = 0;
	ListCell *cell;

	if (items.count <= FEW_COUNTERS)
	{
		for (int i = 0; i < items.count && units < quota; i++)
		{
			StockItem *item = item_by_id(items.at[i]);

			for (int n = 0; n < item_locations(item).count; n++)
				units = add_units(units, offer_of(pool_get(item, item_locations(item).at[n])));
		}
		return Min(units, quota);
	}
	units = backorder_balance(items);
	foreach (cell, locations_of_shop(sale->shop))
	{
		if (units < quota && ((const LocationRow *) lfirst(cell))->sellable)
			units += available_at(sale, items, lfirst(cell), quota - units);
	}
	return Min(units, quota);
}

SaleStatus
sale_read_status(const char *shop, const char *sale_key)
{
	SaleStatus status = {.phase = "unknown", .sale = sale_by_key(shop, sale_key)};
	Outcome window;

	status.now = GetCurrentTimestamp();
	if (status.sale == NULL)
		return status;
	status.remaining = units_remaining(&status.sale->stored);
	window = sale_check_window(status.sale, status.now).outcome;
	if (window == OUTCOME_NOT_STARTED)
		status.starts_in_us = status.sale->stored.starts_at - status.now;
	if (window == OUTCOME_OK)
		status.phase = status.remaining > 0 ? "live" : "sold_out";
	else
		status.phase = window == OUTCOME_ENDED ? "ended" : "upcoming";
	return status;
}
