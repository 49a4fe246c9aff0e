/*
 * item.c
 *		Mending an item whose rows have been edited by hand.
 */
#include "postgres.h"

#include "domain/levels/ledger.h"
#include "domain/levels/policy.h"
#include "domain/repair/repair.h"
#include "nodes/bitmapset.h"
#include "tables/row.h"
#include "tables/sql.h"

/* For each location of item $1: its number, what orders hold there, and what the ledger says */
static const char *const truth_query =
	"SELECT coalesce(r.number, 0)::bigint, sum(t.reserved)::bigint, sum(t.allocated)::bigint, sum(t.d1)::bigint,"
	"       sum(t.d2)::bigint, sum(t.d3)::bigint, sum(t.d4)::bigint"
	" FROM stock.item i CROSS JOIN LATERAL ("
	"  SELECT s.location, CASE WHEN NOT firm THEN s.held END, CASE WHEN firm THEN s.held END, 0, 0, 0, 0"
	"  FROM stock.order_sources s JOIN stock.order_record o USING (order_key, shop),"
	"       LATERAL (SELECT o.status = 'paid' OR o.deferred_at IS NOT NULL) f (firm)"
	"  WHERE s.sku = i.sku AND s.shop = i.shop"
	"  UNION ALL SELECT m.location, 0, 0, available_delta, reserved_delta, allocated_delta, shortfall_delta"
	"  FROM stock.movements m WHERE m.sku = i.sku AND m.shop = i.shop"
	" ) t (location, reserved, allocated, d1, d2, d3, d4)"
	" LEFT JOIN stock.location_record r ON r.shop = i.shop AND r.location = t.location"
	" WHERE i.id = $1 GROUP BY 1";

typedef struct Truth
{
	int64 location;
	int64 reserved;
	int64 allocated;
	int64 ledger[4];
} Truth;

/* The locations at which item $1 has a counter that has been in use */
static const char *const counters_query =
	"SELECT n.number::bigint FROM stock.item i,"
	" LATERAL (SELECT 0 UNION SELECT number FROM stock.location_record WHERE shop = i.shop) n (number)"
	" WHERE i.id = $1 AND EXISTS (SELECT FROM stock.bucket WHERE version > 0"
	"                             AND counter_id = i.id + (n.number::bigint << " CppAsString2(
		LOCATION_SHIFT) "))";

static Truth
truth_at(const List *truths, int64 location)
{
	ListCell *cell;

	foreach (cell, truths)
	{
		if (((const Truth *) lfirst(cell))->location == location)
			return *(const Truth *) lfirst(cell);
	}
	return (Truth){0};
}

static bool
mend_figures(Pool *pool, bool sound, Truth truth)
{
	Figures shown = counter_level(pool->counter).figures;
	Figures mended = figures_from(Max(figures_on_hand(shown), 0), Max(truth.reserved, 0),
								  Max(truth.allocated, 0), Max(shown.kept, 0));
	Figures correction =
		figures_minus(figures_in_ledger(mended), (Figures){truth.ledger[0], truth.ledger[1],
														   truth.ledger[2], truth.ledger[3], 0});

	if (sound && shown.kept >= 0 && figures_are_zero(correction) &&
		figures_are_zero(figures_minus(figures_in_ledger(mended), figures_in_ledger(shown))))
		return false;
	counter_rebuild(pool->counter, mended);
	ledger_write(account_of(pool), correction, &(Cause){.kind = MOVEMENT_REPAIR});
	ledger_announce_shortfall(pool, correction);
	return true;
}

static bool
mend_pool(Pool *pool, bool sound, Truth truth)
{
	PolicyRow policy = policy_read(pool);
	bool mended = mend_figures(pool, sound, truth);

	mended |= repair_backorders(pool, &policy);
	if (!counter_has_rules(pool->counter, policy_counter_rules(&policy, pool)))
	{
		counter_set_rules(pool->counter, policy_counter_rules(&policy, pool),
						  pool_backordered(pool));
		mended = true;
	}

	/* Only a pool with a policy is settled.  Waiting for a rival's would break the lock order. */
	if (pool_allowance(pool) != NULL && !ItemPointerIsValid(&policy.row.tid))
	{
		(void) row_claim(POLICY_BY_POOL, &policy.row, false);
		mended = true;
	}
	if (mended && (pool_allowance(pool) != NULL || ItemPointerIsValid(&policy.row.tid)))
		counter_mark_unsettled(pool->id);
	return mended;
}

static bool
list_stray_pools(StockItem *item)
{
	bool any = false;
	ListCell *cell;

	foreach (cell, sql_rows(counters_query, item->stored.id))
	{
		const Pool *pool = pool_get(item, *(const int64 *) lfirst(cell));

		if (pool_exists(pool))
			continue;
		pool_list(pool);
		any = true;
	}
	return any;
}

static bool
mend_item(StockItem *item)
{
	bool home_is_sound = counter_hold_damaged(item->home.counter);
	Bitmapset *unsound = home_is_sound ? NULL : bms_make_singleton(DEFAULT_LOCATION);
	const List *truths;
	Numbers locations;
	bool mended;

	/* The item's own row may have been edited, which a backend with a copy would not notice. */
	item_lock_row(item);
	mended = list_stray_pools(item);
	locations = locations_in_lock_order(item->stored.shop, item_locations(item));
	for (int i = 0; i < locations.count; i++)
	{
		if (locations.at[i] != DEFAULT_LOCATION &&
			!counter_hold_damaged(pool_get(item, locations.at[i])->counter))
			unsound = bms_add_member(unsound, locations.at[i]);
	}

	truths = sql_rows(truth_query, item->stored.id);
	if (!pool_exists(&item->home))
		mended |= mend_pool(&item->home, home_is_sound, truth_at(truths, DEFAULT_LOCATION));
	for (int i = 0; i < locations.count; i++)
		mended |=
			mend_pool(pool_get(item, locations.at[i]), !bms_is_member(locations.at[i], unsound),
					  truth_at(truths, locations.at[i]));
	return mended;
}

/* It takes the inbounds, the sales' rows, their tallies, their quotas and the item in the lock
 * order. */
Change
repair_item(const char *shop, const char *sku)
{
	StockItem *item = item_by_sku(shop, sku);
	bool mended;

	if (item == NULL)
		return (Change){.verdict = REFUSED(UNKNOWN_SKU)};
	mended = repair_inbounds(item);
	mended |= repair_sales(item);
	mended |= mend_item(item);
	return (Change){.verdict = mended ? ACCEPTED : REPLAYED, .shown = item_show(item)};
}
