/*
 * needs.h
 *		What a call must hold before it changes anything.
 */
#ifndef STOCK_NEEDS_H
#define STOCK_NEEDS_H

#include "domain/tally.h"

typedef struct Needs
{
	List *list;
} Needs;

/* units is what may be taken; with zero, any bucket will do. */
extern void need_tally(Needs *needs, Tally *tally, int64 units);
extern void need_quota(Needs *needs, int64 sale_id, int64 units);
extern void need_item(Needs *needs, int64 item_id, int64 units);
extern void need_restock(Needs *needs, int64 item_id, int64 incoming);
extern void need_whole_quota(Needs *needs, int64 sale_id);
extern void need_whole_item(Needs *needs, int64 item_id);

extern void needs_hold(Needs *needs);

/* These are for needs that take no units. */
extern bool needs_hold_until(Needs *needs, TimestampTz deadline);
extern bool needs_try_hold(const Needs *needs);
extern bool needs_are_free(const Needs *needs);
extern int64 needs_blocked_counter(const Needs *needs);

#endif
