/*
 * repair.h
 *		Mending what audit() reports.
 */
#ifndef STOCK_REPAIR_H
#define STOCK_REPAIR_H

#include "domain/levels/level.h"

extern Change repair_item(const char *shop, const char *sku);

/* These return whether there was anything to mend. */
extern bool repair_backorders(Pool *pool, const PolicyRow *policy);
extern bool repair_inbounds(const StockItem *item);
extern bool repair_sales(const StockItem *item);

#endif
