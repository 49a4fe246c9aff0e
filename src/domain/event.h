/*
 * event.h
 *		Events, kept for subscribers until they take them.
 */
#ifndef STOCK_EVENT_H
#define STOCK_EVENT_H

#include "domain/verdict.h"
#include "tables/records.h"

typedef enum EventKind
{
	EVENT_PLACED,
	EVENT_AMENDED,
	EVENT_PAYING,
	EVENT_PAYMENT_FAILED,
	EVENT_PAID,
	EVENT_CANCELLED,
	EVENT_LATE_PAYMENT,
	EVENT_DUPLICATE_PAYMENT,
	EVENT_SHIPPED,
	EVENT_LINES_CANCELLED,
	EVENT_RETURNED,
	EVENT_IN_REVIEW,
	EVENT_SHORTFALL,
	EVENT_BACKORDER_FILLED,
	EVENT_LOW_STOCK,
	EVENT_OUT_OF_STOCK,
	EVENT_BACK_IN_STOCK,
	EVENT_OUTDATED_PAYMENT,
	NUM_EVENT_KINDS
} EventKind;

typedef void (*EventReceiver)(const EventRow *event, void *arg);

extern const char *const event_kind_names[NUM_EVENT_KINDS];

extern bool event_is_wanted(const char *shop, EventKind kind);
extern void event_emit(const char *shop, EventKind kind, const char *order_key, const char *sku,
					   Jsonb *detail);
extern Verdict events_subscribe(const char *shop, const char *name, List *kinds);
extern Verdict events_unsubscribe(const char *shop, const char *name);
extern void events_take(const char *shop, const char *name, int64 most, EventReceiver receive,
						void *arg);

#endif
