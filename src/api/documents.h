/*
 * documents.h
 *		The JSON arguments: lines, a context, a batch of orders, a list of counts.
 */
#ifndef STOCK_DOCUMENTS_H
#define STOCK_DOCUMENTS_H

#include "api/args.h"
#include "domain/levels/count.h"
#include "domain/orders/place.h"

#define MAX_CART_LINES 1000

extern Lines arg_lines(Argument arg);
extern Lines arg_inbound_lines(Argument arg);
extern const char *arg_parcel_key(Argument key, Lines lines);
extern List *arg_locations(Argument arg);
extern void arg_context(Argument arg, Facts *facts);
extern Placement *arg_orders(Argument arg, int *count);
extern Count *arg_counts(Argument arg, const char *location, int *count);

#endif
