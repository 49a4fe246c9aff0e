/*
 * expiry.h
 *		Finding and cancelling the overdue orders of all shops, a batch at a time.
 */
#ifndef STOCK_EXPIRY_H
#define STOCK_EXPIRY_H

#include "shared/database.h"
#include "tables/records.h"

#define ORDERS_PER_BATCH 500

typedef enum Fate
{
	FATE_LEFT,
	FATE_EXPIRED,
	FATE_GONE /* paid, cancelled or extended by somebody else */
} Fate;

typedef struct Overdue
{
	const char *shop;
	const char *order_key;
	ItemPointerData tid; /* where it was, or invalid */
	TimestampTz deadline;
	int64 item_id;	/* the item to suspect if it fails, or zero */
	bool contended; /* what it needs is worth queueing for */
	Fate fate;
} Overdue;

/* Says whether an order joins the batch, and may fill in what it knows.  It must not write. */
typedef bool (*Chooser)(const OrderRow *order, Overdue *overdue, void *arg);

typedef struct Batch
{
	/* Set by the caller */
	Bookmark next; /* gathering moves it on */
	TimestampTz last;
	bool backward;
	int most;
	Chooser choose;
	void *arg;
	int64 longest_us; /* how long cancelling may go on, or zero */

	Overdue *orders;
	int count;
	bool at_end;

	/* How far gathering has got with an order, in case it raises an error */
	OrderRow reading;
	Overdue choosing;
} Batch;

/* Each of these two is the body of a call that writes. */
extern void batch_gather(void *arg);
extern void batch_expire(void *arg);

extern bool overdue_find(const Overdue *overdue, OrderRow *order);
extern bool batch_survive_error(Batch *batch);
extern void batch_undo(Batch *batch);
extern int64 batch_finish(Batch *batch);

extern void failures_set_example(Failures *failures, const Overdue *overdue, const char *message);
extern void failures_warn(const Failures *failures);

extern int64 expiry_sweep(int64 most);
extern TimestampTz expiry_next_deadline(TimestampTz from);

#endif
