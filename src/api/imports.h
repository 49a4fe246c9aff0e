/*
 * imports.h
 *	  The JSON argument of import_orders.
 */
#ifndef STOCK_IMPORTS_H
#define STOCK_IMPORTS_H

#include "api/args.h"
#include "domain/orders/import.h"

extern Import *arg_imports(Argument arg, int *count);

#endif
