/*
 * events.c
 *		The SQL functions of sql/parts/60_events.sql.
 */
#include "postgres.h"

#include "api/entry.h"

#define DEFAULT_EVENTS 100
#define MAX_KINDS 100

STOCK_FUNCTION(subscribe, 3, ACCESS_WRITE)
{
	const char *subscriber = arg_name(ARG(0, "subscriber"));
	List *kinds = arg_some_names(ARG(1, "kinds"), MAX_KINDS, check_name);
	ListCell *cell;

	foreach (cell, kinds)
		(void) choice_of(lfirst(cell), event_kind_names, NUM_EVENT_KINDS, &ARG(1, "kinds").path);
	reply_verdict(reply, events_subscribe(ARG_SHOP(), subscriber, kinds));
}

STOCK_FUNCTION(unsubscribe, 2, ACCESS_WRITE)
{
	reply_verdict(reply, events_unsubscribe(ARG_SHOP(), arg_name(ARG(0, "subscriber"))));
}

static void
reply_event(const EventRow *event, void *reply)
{
	NullableDatum fields[] = {
		FIELD(Int64GetDatum(event->id)), field_time(event->at),	 field_text(event->kind),
		field_text(event->order_key),	 field_text(event->sku), field_json(event->detail),
	};

	reply_row(reply, fields, lengthof(fields));
}

STOCK_FUNCTION(take_events, 3, ACCESS_WRITE)
{
	const char *subscriber = arg_name(ARG(0, "subscriber"));
	int64 most = arg_limit_or(ARG(1, "max_events"), DEFAULT_EVENTS);

	reply_expect_many(reply);
	events_take(ARG_SHOP(), subscriber, most, reply_event, reply);
	reply_count(reply, ACCEPTED);
}
