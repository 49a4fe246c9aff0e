/*
 * sql.h
 *		Cold queries, run as the tables' owner.
 */
#ifndef STOCK_SQL_H
#define STOCK_SQL_H

extern void sql_numbers(const char *query, int64 parameter, int64 *results, int nresults);

#endif
