/*
 * drop.c
 *	  Deleting a shop, in bounded steps.
 *
 * The audit compares inbounds, sales and items with their history, so those go first, each with
 * its counters.  What is left is then nobody's history, and can go in any portions.
 */
#include "postgres.h"

#include "domain/upkeep/upkeep.h"
#include "tables/row.h"
#include "tables/sql.h"

/* $1 is the shop, and $2 the most rows. */
#define SOME(table, condition)                                                                     \
	"ctid = ANY (ARRAY(SELECT ctid FROM stock." table " WHERE " condition                          \
	" LIMIT $2::bigint FOR UPDATE))"
#define DELETE_SOME(table, condition) "DELETE FROM stock." table " WHERE " SOME(table, condition)
#define DELETE_FROM(table) DELETE_SOME(table, "shop = $1")

/* clang-format off */
static const char *const steps[] = {
	/* The worker must not try to expire an order whose items are gone. */
	"UPDATE stock.order_record SET expires_at = NULL"
	" WHERE " SOME("order_record", "shop = $1 AND expires_at IS NOT NULL AND cancelled_at IS NULL"),

	DELETE_FROM("inbound_line"),
	DELETE_FROM("inbound_record"),

	"WITH sales AS (" DELETE_FROM("sale") " RETURNING id),"
	" quotas AS (DELETE FROM stock.bucket WHERE counter_id = ANY (ARRAY(TABLE sales)))"
	" TABLE sales",
	DELETE_SOME("tally", "sale_id NOT IN (SELECT id FROM stock.sale)"),

	"WITH items AS (" DELETE_FROM("item") " RETURNING id, locations),"
	" pools (ids) AS (SELECT array_agg(id + (number::bigint << 48)) FROM items, unnest(0::smallint || locations) number),"
	" buckets AS (DELETE FROM stock.bucket WHERE counter_id = ANY (ARRAY("
	"   SELECT id + bit FROM pools, unnest(ids) id, unnest(ARRAY[0, 1::bigint << 62]) bit))),"
	" policies AS (DELETE FROM stock.policy WHERE pool_id = ANY ((TABLE pools)::bigint[])),"
	" deficits AS (DELETE FROM stock.deficit WHERE pool_id = ANY ((TABLE pools)::bigint[])),"
	" marks AS (DELETE FROM stock.unsettled WHERE pool_id IN (SELECT unnest(ids) FROM pools)),"
	" listings AS (DELETE FROM stock.item_sale WHERE item_id = ANY (ARRAY(SELECT id FROM items)))"
	" SELECT id FROM items",

	DELETE_FROM("backorder"),
	DELETE_FROM("order_record"),
	DELETE_FROM("order_line"),
	DELETE_FROM("payment"),
	DELETE_FROM("movement"),
	DELETE_FROM("request"),
	DELETE_FROM("location_record"),
	DELETE_FROM("blocked_buyer"),
	DELETE_FROM("blocked_network"),
	DELETE_FROM("lease_record"),
	DELETE_SOME("event", "subscriber_id = ANY (ARRAY(SELECT id FROM stock.subscriber WHERE shop = $1))"),
	DELETE_FROM("subscriber"),
};
/* clang-format on */

/* Returns how many rows it has dealt with, an item or a sale counting as one. */
int64
drop_shop(const char *shop, int64 most)
{
	int64 done = 0;

	table_announce_change(TABLE_LOCATION);
	for (size_t i = 0; i < lengthof(steps) && done < most; i++)
	{
		const char *const parameters[] = {shop, psprintf(INT64_FORMAT, most - done)};

		done += sql_run(steps[i], parameters, lengthof(parameters));
	}
	return done;
}
