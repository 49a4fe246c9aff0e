/*
 * event.c
 *		Events: a row for each subscriber, written and removed in the callers'
 *		own transactions.
 */
#include "postgres.h"

#include "domain/event.h"
#include "tables/bookmark.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

const char *const event_kind_names[NUM_EVENT_KINDS] = {
	[EVENT_PLACED] = "placed",
	[EVENT_AMENDED] = "amended",
	[EVENT_PAYING] = "paying",
	[EVENT_PAYMENT_FAILED] = "payment_failed",
	[EVENT_PAID] = "paid",
	[EVENT_CANCELLED] = "cancelled",
	[EVENT_LATE_PAYMENT] = "late_payment",
	[EVENT_DUPLICATE_PAYMENT] = "duplicate_payment",
	[EVENT_SHIPPED] = "shipped",
	[EVENT_LINES_CANCELLED] = "lines_cancelled",
	[EVENT_RETURNED] = "returned",
	[EVENT_IN_REVIEW] = "in_review",
	[EVENT_SHORTFALL] = "shortfall",
	[EVENT_BACKORDER_FILLED] = "backorder_filled",
	[EVENT_LOW_STOCK] = "low_stock",
	[EVENT_OUT_OF_STOCK] = "out_of_stock",
	[EVENT_BACK_IN_STOCK] = "back_in_stock",
	[EVENT_OUTDATED_PAYMENT] = "outdated_payment",
};

/* A shop's SubscriberRows, by the kinds that they want */
typedef struct Audience
{
	List *of[NUM_EVENT_KINDS];
} Audience;

typedef struct Taker
{
	int64 wanted;
	EventReceiver receive; /* NULL to throw them away */
	void *arg;
} Taker;

static bool
wants(const List *kinds, EventKind kind)
{
	ListCell *cell;

	foreach (cell, kinds)
	{
		if (strcmp(lfirst(cell), event_kind_names[kind]) == 0)
			return true;
	}
	return kinds == NIL;
}

static const Audience *
audience_of(const char *shop)
{
	Audience *audience = call_recall(MEMO_SUBSCRIBERS, 0, shop);
	SubscriberRow subscriber = {.shop = shop};
	RowScan *scan;

	if (audience != NULL)
		return audience;
	audience = palloc0(sizeof(Audience));
	call_remember(MEMO_SUBSCRIBERS, 0, shop, audience);
	if (subscribers_are_unused())
		return audience;

	scan = row_scan(SUBSCRIBER_BY_NAME, &subscriber.row, (Range){.equal = 1});
	while (row_next(scan, &subscriber.row))
	{
		SubscriberRow *copy = memcpy(palloc(sizeof(subscriber)), &subscriber, sizeof(subscriber));

		for (int kind = 0; kind < NUM_EVENT_KINDS; kind++)
		{
			if (wants(subscriber.kinds, kind))
				audience->of[kind] = lappend(audience->of[kind], copy);
		}
	}
	row_scan_end(scan);
	return audience;
}

/* Ask this before building an event's detail. */
bool
event_is_wanted(const char *shop, EventKind kind)
{
	return audience_of(shop)->of[kind] != NIL;
}

void
event_emit(const char *shop, EventKind kind, const char *order_key, const char *sku, Jsonb *detail)
{
	const List *subscribers = audience_of(shop)->of[kind];
	EventRow event = {
		.at = GetCurrentTimestamp(),
		.kind = event_kind_names[kind],
		.order_key = order_key,
		.sku = sku,
		.detail = detail,
	};
	ListCell *cell;

	event.id = bookmark_begin_insert();
	foreach (cell, subscribers)
	{
		event.subscriber_id = ((SubscriberRow *) lfirst(cell))->id;
		row_insert(TABLE_EVENT, &event.row);
	}
	bookmark_end_insert();
}

/* kinds is NIL for all of them. */
Verdict
events_subscribe(const char *shop, const char *name, List *kinds)
{
	SubscriberRow subscriber = {.id = call_next_id(),
								.created_at = GetCurrentTimestamp(),
								.shop = shop,
								.subscriber = name,
								.kinds = kinds};
	bool same = true;

	if (row_claim_or_lock(SUBSCRIBER_BY_NAME, &subscriber.row) == CLAIM_INSERTED)
	{
		table_announce_change(TABLE_SUBSCRIBER); /* see subscribers_are_unused() */
		return ACCEPTED;
	}
	for (int kind = 0; kind < NUM_EVENT_KINDS; kind++)
		same &= wants(kinds, kind) == wants(subscriber.kinds, kind);
	if (same)
		return REPLAYED;
	subscriber.kinds = kinds;
	row_update(&subscriber.row);
	return ACCEPTED;
}

/* Deletes an event unless somebody else is taking it.  Returns whether more are wanted. */
static bool
take_event(EventRow *event, void *arg)
{
	Taker *taker = arg;

	if (row_is_busy(&event->row) || !row_try_lock(&event->row))
		return true;
	row_delete(&event->row);
	if (taker->receive != NULL)
		taker->receive(event, taker->arg);
	return --taker->wanted > 0;
}

/*
 * Events that are in flight can outlive their subscriber.  Nobody gets them, as a
 * new subscriber of that name has a new id, and prune() deletes them.
 */
Verdict
events_unsubscribe(const char *shop, const char *name)
{
	SubscriberRow subscriber = {.shop = shop, .subscriber = name};

	if (!row_lock(SUBSCRIBER_BY_NAME, &subscriber.row))
		return REPLAYED;
	row_delete(&subscriber.row);
	bookmark_visit(subscriber.id, take_event, &(Taker){.wanted = PG_INT64_MAX});
	return ACCEPTED;
}

void
events_take(const char *shop, const char *name, int64 most, EventReceiver receive, void *arg)
{
	SubscriberRow subscriber = {.shop = shop, .subscriber = name};

	if (row_find(SUBSCRIBER_BY_NAME, &subscriber.row))
		bookmark_visit(subscriber.id, take_event, &(Taker){most, receive, arg});
}
