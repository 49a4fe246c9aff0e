/*
 * repair.c
 *		Mending an item, and the counts of its sales, whose rows have been edited by hand.
 */
#include "postgres.h"

#include "domain/levels/ledger.h"
#include "domain/levels/level.h"
#include "domain/needs.h"
#include "tables/row.h"
#include "tables/sql.h"

static const char *const truth_query =
	"SELECT promised.*, ledger.* FROM stock.item i,"
	" LATERAL (SELECT sum(l.quantity) FILTER (WHERE o.status <> 'paid')::bigint,"
	"                 sum(l.quantity - l.shipped - l.cancelled) FILTER (WHERE o.status = 'paid')::bigint"
	"  FROM stock.order_lines l JOIN stock.order_record o USING (order_key, shop)"
	"  WHERE l.sku = i.sku AND l.shop = i.shop AND o.status <> 'cancelled') promised,"
	" LATERAL (SELECT sum(available_delta)::bigint, sum(reserved_delta)::bigint,"
	"                 sum(allocated_delta)::bigint, sum(shortfall_delta)::bigint"
	"  FROM stock.movements m WHERE m.sku = i.sku AND m.shop = i.shop) ledger"
	" WHERE i.id = $1";

/* Whether prune() may have deleted orders of sale $1.  audit() has the reason. */
#define SALE_MAY_BE_PRUNED                                                                         \
	"(SELECT c.at IS NOT NULL"                                                                     \
	"        AND NOT EXISTS (SELECT FROM stock.movements m WHERE m.id < $1 AND m.at > c.at)"       \
	" FROM (SELECT max(at) AS at FROM stock.movement"                                              \
	"       WHERE order_key IS NULL AND kind = '" MOVEMENT_CARRIED_FORWARD "') c)"

/* The buyer and the counted units of each line of sale $1 */
#define SALE_LINES                                                                                 \
	"(SELECT buyer, sale_units FROM stock.order_record WHERE sale_id = $1"                         \
	" UNION ALL SELECT o.buyer, l.sale_units"                                                      \
	" FROM stock.order_record o JOIN stock.order_line l USING (order_key, shop)"                   \
	" WHERE o.sale_id = $1) l"

static const char *const sold_query =
	"SELECT sum(sale_units)::bigint, " SALE_MAY_BE_PRUNED "::int::bigint FROM " SALE_LINES;

/* The buyers whose tallies are wrong, each with its units */
static const char *const miscounted_query =
	"SELECT buyer, coalesce(o.units, 0)::bigint"
	" FROM (SELECT buyer, sum(sale_units) AS units FROM " SALE_LINES
	"       WHERE buyer IS NOT NULL GROUP BY 1) o"
	" FULL JOIN (SELECT subject AS buyer, units FROM stock.tally"
	"            WHERE sale_id = $1 AND NOT is_address) t USING (buyer)"
	" WHERE coalesce(t.units, 0) < coalesce(o.units, 0)"
	"    OR coalesce(t.units, 0) > coalesce(o.units, 0) AND NOT " SALE_MAY_BE_PRUNED;

static int
compare_ids(const ListCell *a, const ListCell *b)
{
	int64 first = ((const SaleRow *) lfirst(a))->id;
	int64 second = ((const SaleRow *) lfirst(b))->id;

	return first < second ? -1 : first > second ? 1 : 0;
}

/* The item's sales that exist, locked, in the order of their ids */
static List *
lock_sales(const StockItem *item)
{
	List *sales = item_sales(item);
	ListCell *cell;

	list_sort(sales, compare_ids);
	foreach (cell, sales)
	{
		if (!row_lock(SALE_BY_ID, &((SaleRow *) lfirst(cell))->row))
			sales = foreach_delete_current(sales, cell);
	}
	return sales;
}

/* A buyer's orders stand still only once its tally is held, so they are counted again then. */
static bool
mend_tallies(const SaleRow *sale)
{
	Needs needs = {0};
	ListCell *cell;

	foreach (cell, sql_named_numbers(miscounted_query, sale->id))
		need_tally(&needs, tally_of_buyer(sale->id, ((NamedNumber *) lfirst(cell))->name), 0);
	if (needs.list == NIL)
		return false;
	needs_hold(&needs);

	foreach (cell, sql_named_numbers(miscounted_query, sale->id))
	{
		const NamedNumber *truth = lfirst(cell);
		Tally *tally = tally_of_buyer(sale->id, truth->name);

		if (tally->held)
			tally_add(tally, truth->number - tally_units(tally));
	}
	return true;
}

static bool
mend_quota(const SaleRow *sale)
{
	Counter *quota = quota_get(sale->id);
	bool sound = counter_hold_damaged(quota);
	Figures shown = counter_level(quota).figures;
	Figures mended;
	int64 truth[2];

	sql_numbers(sold_query, sale->id, truth, lengthof(truth));
	mended = figures_from(sale->quantity > 0 ? sale->quantity : COUNTLESS_UNITS,
						  Max(truth[0], truth[1] != 0 ? shown.reserved : 0), 0);
	if (sound && figures_are_zero(figures_minus(mended, shown)))
		return false;
	counter_rebuild(quota, mended);
	return true;
}

static bool
mend_item(StockItem *item)
{
	int64 truth[6];
	Figures shown;
	Figures mended;
	Figures correction;
	bool sound;

	sound = counter_hold_damaged(item->counter);
	sql_numbers(truth_query, item->stored.id, truth, lengthof(truth));

	/* The item's own row may have been edited, which a backend with a copy would not notice. */
	counter_renew_stamp(item->counter);
	shown = counter_level(item->counter).figures;
	mended = figures_from(Max(figures_on_hand(shown), 0), Max(truth[0], 0), Max(truth[1], 0));
	correction = figures_minus(mended, (Figures){truth[2], truth[3], truth[4], truth[5]});
	if (sound && figures_are_zero(correction) && figures_are_zero(figures_minus(mended, shown)))
		return false;

	counter_rebuild(item->counter, mended);
	ledger_write(account_of(item), correction, &(Cause){.kind = MOVEMENT_REPAIR});
	ledger_announce_shortfall(item, correction);
	return true;
}

/* It takes the sales' rows, their tallies, their quotas and the item in the lock order. */
Change
level_repair(const char *shop, const char *sku)
{
	StockItem *item = item_by_sku(shop, sku);
	bool mended = false;
	List *sales;
	ListCell *cell;

	if (item == NULL)
		return (Change){.verdict = REFUSED(UNKNOWN_SKU)};
	sales = lock_sales(item);
	foreach (cell, sales)
		mended |= mend_tallies(lfirst(cell));
	foreach (cell, sales)
		mended |= mend_quota(lfirst(cell));
	mended |= mend_item(item);
	return (Change){.verdict = mended ? ACCEPTED : REPLAYED, .item = item};
}
