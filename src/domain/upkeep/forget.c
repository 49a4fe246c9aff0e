/*
 * forget.c
 *	  Erasing a buyer.
 */
#include "postgres.h"

#include "domain/upkeep/upkeep.h"
#include "tables/row.h"
#include "tables/sql.h"

/* $1 is the shop, and $2 the buyer. */
#define ORDERS "stock.order_record o WHERE o.buyer = $2 AND o.shop = $1"
#define HAS_ENDED "coalesce(s.ends_at <= clock_timestamp(), false)"
#define IS_OPEN                                                                                                     \
	"(NOT o.finished"                                                                                               \
	" OR EXISTS (SELECT FROM stock.payment p WHERE (p.order_key, p.shop) = (o.order_key, o.shop) AND p.refund_due)" \
	" OR EXISTS (SELECT FROM stock.sale s WHERE s.id = o.sale_id AND NOT " HAS_ENDED "))"

static const char *const open_orders = "SELECT FROM " ORDERS " AND " IS_OPEN " LIMIT 1";

/* In the lock order.  An order that has come in since the check is left alone. */
static const char *const erasures[] = {
	"DELETE FROM stock.tally t USING stock.sale s"
	" WHERE s.shop = $1 AND " HAS_ENDED
	" AND t.sale_id = s.id AND NOT t.is_address AND t.subject = $2",

	/* A cancelled order no longer says which hash was its own, and an ended sale needs none. */
	"DELETE FROM stock.tally WHERE is_address"
	" AND sale_id IN (SELECT sale_id FROM " ORDERS " AND NOT " IS_OPEN ")",

	"UPDATE stock.order_record o SET buyer = NULL, address = NULL, address_hash = NULL"
	" WHERE o.buyer = $2 AND o.shop = $1 AND NOT " IS_OPEN,

	"DELETE FROM stock.blocked_buyer WHERE buyer = $2 AND shop = $1",

	/* Events that have outlived their subscriber belong to no shop. */
	"UPDATE stock.event SET detail = jsonb_set(detail, '{buyer}', 'null') WHERE detail ->> 'buyer' = $2"
	" AND subscriber_id NOT IN (SELECT id FROM stock.subscriber WHERE shop <> $1)",
};

Verdict
forget_buyer(const char *shop, const char *buyer)
{
	const char *const names[] = {shop, buyer};
	int64 rows = 0;

	if (!table_is_unused(TABLE_ORDER))
	{
		if (sql_run(open_orders, names, lengthof(names)) > 0)
			return REFUSED(OPEN_ORDERS);
		(void) sql_run("SELECT FROM " ORDERS " ORDER BY order_key FOR NO KEY UPDATE", names,
					   lengthof(names));
		if (sql_run(open_orders, names, lengthof(names)) > 0)
			return REFUSED(OPEN_ORDERS);
	}
	for (size_t i = 0; i < lengthof(erasures); i++)
		rows += sql_run(erasures[i], names, lengthof(names));
	return rows > 0 ? ACCEPTED : REPLAYED;
}
