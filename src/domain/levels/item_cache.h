/*
 * item_cache.h
 *		The rows of the items that this backend sells most.
 */
#ifndef STOCK_ITEM_CACHE_H
#define STOCK_ITEM_CACHE_H

#include "domain/levels/item.h"

extern bool item_cache_find(ItemRow *stored, int64 *stamp);

#endif
