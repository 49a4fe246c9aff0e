/*
 * upkeep.c
 *	  The SQL functions of sql/parts/65_upkeep.sql.
 */
#include "postgres.h"

#include "api/entry.h"
#include "api/imports.h"
#include "domain/upkeep/upkeep.h"

#define DEFAULT_ROWS 10000

STOCK_FUNCTION(import_orders, 2, ACCESS_WRITE)
{
	int count;
	Import *imports = arg_imports(ARG(0, "orders"), &count);

	reply_expect_many(reply);
	orders_import(ARG_SHOP(), imports, count);
	for (int i = 0; i < count; i++)
		reply_receipt(reply, imports[i].order_key, imports[i].receipt);
}

STOCK_FUNCTION(rename_item, 3, ACCESS_WRITE)
{
	const char *sku = arg_sku(ARG(0, "sku"));
	const char *new_sku = arg_sku(ARG(1, "new_sku"));

	reply_change(reply, rename_item(ARG_SHOP(), sku, new_sku));
}

STOCK_FUNCTION(forget_buyer, 2, ACCESS_WRITE)
{
	reply_verdict(reply, forget_buyer(ARG_SHOP(), arg_name(ARG(0, "buyer"))));
}

STOCK_FUNCTION(drop_shop, 2, ACCESS_WRITE)
{
	const char *shop = ARG_SHOP_AT(0);

	reply->result = Int64GetDatum(drop_shop(shop, arg_limit_or(ARG(1, "max_rows"), DEFAULT_ROWS)));
	reply_count(reply, ACCEPTED);
}
