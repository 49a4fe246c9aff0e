/*
 * backorders.c
 *	  Making a pool's queue and its allowance agree with the orders' lines.
 */
#include "postgres.h"

#include "domain/levels/policy.h"
#include "domain/levels/supply.h"
#include "domain/repair/repair.h"
#include "tables/call.h"
#include "tables/sql.h"

/*
 * Gives each order whose entries for pool $1 are wrong a single one, at its earliest place.
 * Returns the backordered units, and the number of such orders.
 */
static const char *const requeue_query =
	"WITH item AS (SELECT shop, sku FROM stock.item WHERE id = $1 & ((1::bigint << 48) - 1)),"
	" line AS (SELECT order_key, o.created_at, l.backordered"
	"  FROM (SELECT shop, sku, order_key, pool_id, backordered FROM stock.order_record"
	"        UNION ALL SELECT shop, sku, order_key, pool_id, backordered FROM stock.order_line) l"
	"  JOIN item USING (shop, sku) JOIN stock.order_record o USING (order_key, shop)"
	"  WHERE l.pool_id = $1 AND l.backordered > 0 AND o.status <> 'cancelled'),"
	" wrong AS (SELECT * FROM line"
	"  FULL JOIN (SELECT order_key, sum(quantity) AS queued, min(since) AS since"
	"             FROM stock.backorder WHERE pool_id = $1 GROUP BY 1) q USING (order_key)"
	"  WHERE backordered IS DISTINCT FROM queued),"
	" gone AS (DELETE FROM stock.backorder WHERE pool_id = $1 AND order_key IN (SELECT order_key FROM wrong) RETURNING 1),"
	" added AS (INSERT INTO stock.backorder"
	"  SELECT $1, coalesce(since, created_at), -row_number() OVER (), backordered, order_key, shop, sku"
	"  FROM wrong, item WHERE backordered > 0 AND (SELECT count(*) FROM gone) >= 0)"
	" SELECT (SELECT sum(backordered) FROM line)::bigint, count(*) FROM wrong";

/* For a pool that is held whole, as is its item's default one */
bool
repair_backorders(Pool *pool, const PolicyRow *policy)
{
	Counter *allowance = counter_get(allowance_id_of(pool->id));
	bool was_listed = pool_allowance(pool) != NULL;
	int64 stamp = 0;
	bool exists = counter_read_stamp(allowance, &stamp);
	bool sound = !(exists || was_listed) || counter_hold_damaged(allowance);
	int64 found[2];
	Figures figures;
	bool requeued = false;
	bool needed;

	/* The query may have seen the cancel of a credit that has only just committed. */
	do
	{
		sql_numbers(requeue_query, pool->id, found, lengthof(found));
		call_refresh();
		requeued |= found[1] > 0;
	} while (counter_is_held(allowance) && allowance_redeem_credits(allowance));
	needed = policy_takes_backorders(policy) || found[0] > 0;
	if (needed && !counter_is_held(allowance))
		sound = counter_hold_damaged(allowance);
	policy_list_allowance(pool, was_listed || needed);
	if (!counter_is_held(allowance))
		return requeued;

	(void) counter_read_stamp(allowance, &stamp);
	figures = figures_from(Max(stamp, 1) - 1, found[0], 0, 0);
	if (sound && stamp > 0 &&
		figures_are_zero(figures_minus(figures, counter_level(allowance).figures)))
		return requeued || (needed && !was_listed);
	counter_rebuild(allowance, figures_from(0, found[0], 0, 0));
	counter_set_stamp(allowance, 1);
	return true;
}
