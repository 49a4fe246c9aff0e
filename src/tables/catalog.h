/*
 * catalog.h
 *		The extension's objects in the current database.
 */
#ifndef STOCK_CATALOG_H
#define STOCK_CATALOG_H

#include "tables/compat.h"
#include "tables/schema.h"

typedef struct Catalog
{
	Oid schema;
	Oid owner;
	Oid sequence;
	Oid tables[NUM_TABLES];
	Oid status_type;
	Oid statuses[NUM_ORDER_STATUSES];
} Catalog;

extern bool catalog_installed(void);
extern const Catalog *catalog_get(void);
extern uint64 catalog_table_changes(TableId table);
extern STOCK_NORETURN void catalog_mismatch(const char *detail);

#endif
