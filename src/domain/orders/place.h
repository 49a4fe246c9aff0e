/*
 * place.h
 *		Placing orders.
 */
#ifndef STOCK_PLACE_H
#define STOCK_PLACE_H

#include "domain/orders/order.h"

typedef struct Placement
{
	const char *order_key;
	Lines lines;
	int64 ttl_us; /* zero for the default */
	const char *sale_key;
	Facts facts;
	List *locations; /* their names; NIL for all */
	bool unsplit;
	bool rate_tried; /* once, however often the order starts over */
	Verdict rate_verdict;
	Receipt receipt; /* the answer */
} Placement;

extern void orders_place(const char *shop, Placement *placements, int count);

#endif
