/*
 * import.h
 *	  Taking over another system's orders.
 */
#ifndef STOCK_IMPORT_H
#define STOCK_IMPORT_H

#include "domain/orders/order.h"

typedef struct ImportLine
{
	const char *sku;
	const char *location;
	int64 quantity;
	int64 shipped;
} ImportLine;

/* A time that is not given is NO_TIME.  One whose verdict is not ok to begin with is left alone. */
typedef struct Import
{
	const char *order_key;
	OrderStatus status;
	int nlines;
	ImportLine *lines;
	const char *buyer;
	const char *payment_ref;
	TimestampTz created_at;
	TimestampTz expires_at;
	TimestampTz paid_at;
	Figures *deltas; /* of a new order's lines, once their units are promised */
	Receipt receipt;
} Import;

extern void orders_import(const char *shop, Import *imports, int count);

#endif
