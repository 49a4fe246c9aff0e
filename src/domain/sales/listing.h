/*
 * listing.h
 *		Keeping an item's record of its sales.
 */
#ifndef STOCK_LISTING_H
#define STOCK_LISTING_H

#include "domain/levels/item.h"

/* The item must be held whole, and the sale's own row written. */
extern void listing_add(StockItem *item, const SaleRow *sale);
extern void listing_remove(StockItem *item, int64 sale_id);

#endif
