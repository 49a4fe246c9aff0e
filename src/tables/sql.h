/*
 * sql.h
 *		Cold queries, run as the tables' owner.
 */
#ifndef STOCK_SQL_H
#define STOCK_SQL_H

#include "nodes/pg_list.h"

typedef struct NamedNumber
{
	const char *name;
	int64 number;
} NamedNumber;

extern int64 sql_run(const char *query, const char *const *texts, int count);
extern List *sql_named_numbers(const char *query, int64 parameter);
extern List *sql_rows(const char *query, int64 parameter);
extern void sql_numbers(const char *query, int64 parameter, int64 *results, int nresults);

#endif
