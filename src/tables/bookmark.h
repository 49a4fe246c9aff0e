/*
 * bookmark.h
 *		Reading a subscriber's events without passing over those that have been taken.
 */
#ifndef STOCK_BOOKMARK_H
#define STOCK_BOOKMARK_H

#include "tables/records.h"

/* Returns whether it wants another. */
typedef bool (*EventVisitor)(EventRow *event, void *arg);

extern int64 bookmark_begin_insert(void);
extern void bookmark_end_insert(void);
extern void bookmark_visit(int64 subscriber_id, EventVisitor visit, void *arg);

#endif
