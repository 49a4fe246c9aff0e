/*
 * places.h
 *		Where some backend last wrote a row, for another that will need it soon.
 */
#ifndef STOCK_PLACES_H
#define STOCK_PLACES_H

#include "storage/itemptr.h"

extern void places_request_memory(void);
extern void places_attach(void);
extern bool place_get(uint64 hash, ItemPointer tid);
extern void place_put(uint64 hash, const ItemPointerData *tid);

#endif
