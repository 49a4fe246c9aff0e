/*
 * inbounds.c
 *		Making an item's inbound lines agree with the ledger.
 */
#include "postgres.h"

#include "domain/levels/inbound.h"
#include "domain/repair/repair.h"
#include "tables/call.h"
#include "tables/row.h"
#include "tables/sql.h"

/* The keys of the inbounds that have a line of item $1 */
static const char *const inbounds_query =
	"SELECT l.inbound_key, 0::bigint FROM stock.item i JOIN stock.inbound_line l USING (sku, shop)"
	" WHERE i.id = $1 ORDER BY 1";

/* Those keys again, each with the units of the item in its movements of one kind */
#define INBOUND_UNITS_QUERY(kind)                                                                       \
	"SELECT l.inbound_key, (SELECT abs(coalesce(sum(on_hand_delta), 0))::bigint FROM stock.movements m" \
	"  WHERE (m.inbound_key, m.shop, m.sku, m.kind) = (l.inbound_key, l.shop, l.sku, '" kind "'))"      \
	" FROM stock.item i JOIN stock.inbound_line l USING (sku, shop) WHERE i.id = $1"

static int64
count_open_lines(const InboundRow *inbound)
{
	int64 count = 0;
	ListCell *cell;

	foreach (cell, inbound_read_lines(inbound))
		count += ((const InboundLineRow *) lfirst(cell))->outstanding > 0 ? 1 : 0;
	return count;
}

/* An inbound that is not locked has only just been made. */
static bool
mend_inbound_lines(const StockItem *item, const char *query, bool sent)
{
	bool mended = false;
	ListCell *cell;

	foreach (cell, sql_named_numbers(query, item->stored.id))
	{
		const NamedNumber *truth = lfirst(cell);
		InboundRow inbound = {.inbound_key = truth->name, .shop = item->stored.shop};
		InboundLineRow line = {
			.inbound_key = truth->name, .shop = item->stored.shop, .sku = item->stored.sku};
		int64 *units = sent ? &line.quantity : &line.received;

		call_refresh();
		if (!row_find(INBOUND_BY_KEY, &inbound.row) || !inbound.row.mine ||
			!row_find(INBOUND_LINE_BY_SKU, &line.row) || (sent && inbound.from_location == NULL) ||
			(*units == truth->number && line.outstanding == inbound_outstanding(&inbound, &line)))
			continue;
		*units = truth->number;
		inbound_save_line(&inbound, &line);
		inbound.open_lines = count_open_lines(&inbound);
		inbound_save(&inbound);
		mended = true;
	}
	return mended;
}

bool
repair_inbounds(const StockItem *item)
{
	bool mended;
	ListCell *cell;

	foreach (cell, sql_named_numbers(inbounds_query, item->stored.id))
		(void) row_lock(INBOUND_BY_KEY,
						&(InboundRow){.inbound_key = ((NamedNumber *) lfirst(cell))->name,
									  .shop = item->stored.shop}
							 .row);
	mended = mend_inbound_lines(item, INBOUND_UNITS_QUERY("transfer"), true);
	return mend_inbound_lines(item, INBOUND_UNITS_QUERY("receive"), false) || mended;
}
