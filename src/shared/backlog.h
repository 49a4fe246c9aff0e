/*
 * backlog.h
 *		What one visit of the worker leaves for the next: the stretches of deadlines
 *		in which there may be overdue orders.
 */
#ifndef STOCK_BACKLOG_H
#define STOCK_BACKLOG_H

#include "datatype/timestamp.h"

#define MAX_HELD_STRETCHES 16
#define MAX_FAILING_STRETCHES 8

/* A place among the orders, sorted by deadline */
typedef struct Bookmark
{
	TimestampTz deadline;
	int64 passed; /* orders with that very deadline that have been passed over */
} Bookmark;

typedef enum StretchKind
{
	STRETCH_NONE,
	STRETCH_FRESH,	   /* has just fallen due */
	STRETCH_UNREAD,	   /* fell due earlier, and has not been looked at */
	STRETCH_ROUND,	   /* all that is older than the fresh stretch */
	STRETCH_CONTENDED, /* needs something that is worth queueing for */
	STRETCH_MIXED,	   /* was in a batch that failed */
	STRETCH_FAILING,   /* has the item that is its key, an order of which has failed */
	STRETCH_HELD	   /* waits for the transaction that is its key; zero once that has ended */
} StretchKind;

/* There is at most one of each kind but the last two. */
#define MAX_STRETCHES (STRETCH_MIXED + MAX_FAILING_STRETCHES + MAX_HELD_STRETCHES)

typedef struct Stretch
{
	StretchKind kind;
	int batch_size;
	int64 key;
	TimestampTz from; /* both ends are included */
	TimestampTz to;
	Bookmark next;
	TimestampTz rests_until;
	uint64 turn;		   /* its place in the queue */
	int64 wasted_us;	   /* in this pass, on steps that expired nothing */
	int64 failures;		   /* orders that have failed by themselves in this pass */
	int64 failures_before; /* ... and in the last */
} Stretch;

/* All zeroes is a valid start. */
typedef struct Backlog
{
	Stretch stretches[MAX_STRETCHES];
	uint64 turns;
	TimestampTz in_debt_until; /* for failed transactions */
	TransactionId outlasted;   /* transactions before this one have outlasted a wait */
} Backlog;

extern bool stretch_has_failed(const Stretch *stretch);
extern bool stretch_covers(const Stretch *stretch, TimestampTz deadline);
extern void stretch_end_pass(Stretch *stretch);

extern Stretch *backlog_find(Backlog *backlog, StretchKind kind, int64 key);
extern Stretch *backlog_file(Backlog *backlog, StretchKind kind, int64 key, TimestampTz deadline);
extern void backlog_catch_up(Backlog *backlog, TimestampTz noted);
extern void backlog_release_held(Backlog *backlog);
extern Stretch *backlog_next(Backlog *backlog);
extern TimestampTz backlog_due(Backlog *backlog);

extern void backlog_charge_failure(Backlog *backlog);
extern bool backlog_avoids_suspects(const Backlog *backlog);
extern int64 backlog_failures(const Backlog *backlog);

#endif
