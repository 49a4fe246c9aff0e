/*
 * rename.c
 *	  Giving an item another SKU.
 *
 * Calls lock items in the order of their SKUs, and many rows repeat the SKU, so no other call may
 * be under way.
 */
#include "postgres.h"

#include "access/xact.h"
#include "domain/upkeep/upkeep.h"
#include "tables/call.h"
#include "tables/row.h"
#include "tables/sql.h"
#include "utils/formatting.h"

/* $1 is the shop, $2 the SKU and $3 the new one. */
#define RENAME_IN(table) "UPDATE stock." table " SET sku = $3 WHERE sku = $2 AND shop = $1"

/* How lines_fingerprint() writes a name */
#define COUNTED(name) "(' ' || octet_length(" name ") || ':' || " name " || ' ')"
#define SUBJECT COUNTED("coalesce(order_key, inbound_key)")
#define LINES_START "(strpos(fingerprint, " SUBJECT ") + length(" SUBJECT ") - 1)"

/* clang-format off */
static const char *const statements[] = {
	"UPDATE stock.item SET sku = $3, folded_sku = lower($3 COLLATE \"C\") WHERE sku = $2 AND shop = $1",
	RENAME_IN("order_record"),
	RENAME_IN("order_line"),
	RENAME_IN("movement"),
	RENAME_IN("inbound_line"),
	RENAME_IN("backorder"),

	/* The request of a call about one item ends in its SKU.  Only its length tells where a location's name ends. */
	"UPDATE stock.request SET fingerprint = left(fingerprint, -length($2)) || $3"
	" WHERE shop = $1 AND order_key IS NULL AND inbound_key IS NULL AND right(fingerprint, length($2)) = $2"
	"   AND EXISTS (SELECT FROM regexp_matches(left(fingerprint, -length($2)),"
	"                                          '^[a-z_]+(?:@-?[0-9]+)?(?:[+]at ([0-9]+):(.*))? [0-9]+ $') place"
	"               WHERE place[1] IS NULL OR place[1]::int = octet_length(place[2]))",

	"UPDATE stock.request"
	" SET fingerprint = left(fingerprint, " LINES_START " - 1)"
	"                   || replace(substr(fingerprint, " LINES_START "), " COUNTED("$2") ", " COUNTED("$3") ")"
	" WHERE shop = $1 AND strpos(substr(fingerprint, " LINES_START "), " COUNTED("$2") ") > 0",
};
/* clang-format on */

Change
rename_item(const char *shop, const char *sku, const char *new_sku)
{
	const char *const names[] = {shop, sku, new_sku};
	ItemRow taken = {.folded_sku = asc_tolower(new_sku, strlen(new_sku)), .shop = shop};
	StockItem *item;

	/* The statements would miss what the calls that this waits for have written. */
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("stock.rename_item() must run in READ COMMITTED")));
	call_exclude_others();
	item = item_by_sku(shop, sku);
	if (item == NULL)
		return (Change){.verdict = REFUSED(UNKNOWN_SKU)};
	if (strcmp(sku, new_sku) == 0)
		return (Change){.verdict = REPLAYED, .shown = item_show(item)};
	if (row_find(ITEM_BY_FOLDED_SKU, &taken.row) && taken.id != item->stored.id)
		return (Change){.verdict = REFUSED(EXISTS), .shown = item_show(item)};

	for (size_t i = 0; i < lengthof(statements); i++)
		(void) sql_run(statements[i], names, lengthof(names));
	table_announce_change(TABLE_ITEM);
	return (Change){.verdict = ACCEPTED, .shown = item_show(item)};
}
