/*
 * sales.c
 *		Mending the quotas and the buyers' counts of an item's sales.
 */
#include "postgres.h"

#include "domain/levels/ledger.h"
#include "domain/needs.h"
#include "domain/repair/repair.h"
#include "tables/row.h"
#include "tables/sql.h"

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
						  Max(truth[0], truth[1] != 0 ? shown.reserved : 0), 0, 0);
	if (sound && figures_are_zero(figures_minus(mended, shown)))
		return false;
	counter_rebuild(quota, mended);
	return true;
}

bool
repair_sales(const StockItem *item)
{
	List *sales = lock_sales(item);
	bool mended = false;
	ListCell *cell;

	foreach (cell, sales)
		mended |= mend_tallies(lfirst(cell));
	foreach (cell, sales)
		mended |= mend_quota(lfirst(cell));
	return mended;
}
