/*
 * inbound.h
 *		Units on their way: a supplier's delivery, or a transfer between locations.
 */
#ifndef STOCK_INBOUND_H
#define STOCK_INBOUND_H

#include "domain/levels/ledger.h"

typedef struct InboundRequest
{
	const char *shop;
	const char *inbound_key;
	Lines lines;			   /* empty to receive all that remain */
	const char *from_location; /* NULL for a supplier's delivery */
	const char *location;
	TimestampTz due_at;
	const TimestampTz *occurred_at;
	const char *idempotency_key;
	const char *reason;
} InboundRequest;

/* inbound.c */
extern Verdict inbound_open(const InboundRequest *request);
extern List *inbound_read_lines(const InboundRow *inbound);
extern void inbound_read_range(int64 first_id, int64 last_id);
extern List *inbound_lines_for(const Pool *pool);
extern int64 inbound_units_for(const Pool *pool);
extern Cause inbound_cause(const char *kind, const InboundRequest *request);
extern int64 inbound_outstanding(const InboundRow *inbound, const InboundLineRow *line);
extern void inbound_save(InboundRow *inbound);
extern void inbound_save_line(InboundRow *inbound, InboundLineRow *line);

/* arrival.c */
extern Verdict inbound_receive(const InboundRequest *request);
extern Verdict inbound_close(const InboundRequest *request);

#endif
