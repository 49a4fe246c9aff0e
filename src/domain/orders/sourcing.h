/*
 * sourcing.h
 *		Which locations an order's units come from.
 */
#ifndef STOCK_SOURCING_H
#define STOCK_SOURCING_H

#include "domain/needs.h"

typedef struct Source
{
	const Line *line;
	Pool *pool;
	int64 units; /* from stock */
	int64 backordered;
} Source;

typedef struct Sourcing
{
	/* Set by the caller */
	const char *shop;
	Lines lines;
	Numbers locations; /* the best first; empty for all, by priority */
	bool unsplit;
	bool from_stock; /* nothing may be backordered */
	int64 sale_id;	 /* whose quota it needs too, or zero */
	int64 sale_units;

	/* The plan, line by line and then by preference */
	int count;
	Source *sources;

	bool is_plain;	  /* all it can do is take every line from the default location */
	List *candidates; /* the sellable LocationRows, the best first */
	uint64 waits;	  /* when those were read */
} Sourcing;

extern Verdict sourcing_resolve_locations(const char *shop, const List *names, Numbers *locations);
extern Verdict sourcing_plan(Sourcing *sourcing);
extern bool sourcing_may_be_plain(const Sourcing *sourcing);
extern void sourcing_need(Needs *needs, const Sourcing *sourcing);
extern void sourcings_need(Needs *needs, List *sourcings, bool whole);
extern bool sourcing_settle(Sourcing *sourcing);
extern bool sourcing_confirm(Sourcing *sourcing, Verdict *verdict);

#endif
