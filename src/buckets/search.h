/*
 * search.h
 *		One caller's attempt to hold buckets of one counter, shared by hold.c,
 *		queue.c and spread.c.
 */
#ifndef STOCK_SEARCH_H
#define STOCK_SEARCH_H

#include "buckets/bucket.h"
#include "buckets/counter.h"
#include "buckets/cycle.h"
#include "buckets/gate.h"

typedef struct Goal
{
	bool whole;
	int64 want;	 /* units, or all that there are if that is fewer; zero for any one bucket */
	int64 least; /* give up when there are fewer */
	const int64 *version; /* give up when the counter is at another */
	bool whole_unless_holder;
	int64 incoming;	  /* units that the caller will add */
	bool distrust;	  /* the buckets may be damaged */
	bool only_await;  /* take nothing, and wait only for those who were there first */
	bool jumps_queue; /* passes a closed gate, and does not wait for its turn to close it */
	TimestampTz deadline;
} Goal;

typedef struct Search
{
	Counter *counter;
	Goal goal;
	Demand asked; /* before the counter's reviser had its say */
	Gate gate;

	/* queue.c */
	int waits;
	TransactionId old_before; /* a holder with an earlier id may well be idle */
	int drains_failed;
	int64 open_wait_us;
	bool draining;
	bool gave_way; /* the goal has been cut to what can be had without a deadlock */
	TimestampTz drain_until;
	Poll poll;
	CycleCheck check;

	/* From the last look: the buckets that it does not hold, each list from a random one on */
	int64 missing; /* the units that it has yet to hold */
	int nfree;
	int nbusy;
	BucketRow *free[MAX_SLOTS];
	BucketRow *busy[MAX_SLOTS];
	Survey survey;
} Search;

/* hold.c */
extern void search_begin(Search *search, Counter *counter, Goal goal);
extern void search_look(Search *search);
extern bool search_take(Search *search, BucketRow *bucket);
extern bool search_pursue(Search *search);
extern void search_end(Search *search);

/* queue.c */
extern bool queue_enter_gate(Search *search, bool for_several);
extern bool queue_await_holders(Search *search);

/* spread.c */
extern void spread_after_hold(Search *search);
extern bool spare_add(const Counter *quota);

static inline bool
search_is_holder(const Search *search)
{
	return search->counter->held != NIL;
}

static inline int64
units_in(BucketRow *const *buckets, int count)
{
	int64 units = 0;

	for (int i = 0; i < count; i++)
		units += buckets[i]->figures.available;
	return units;
}

static inline BucketRow *
first_with(BucketRow *const *buckets, int count, int64 units)
{
	for (int i = 0; i < count; i++)
	{
		if (buckets[i]->figures.available >= units)
			return buckets[i];
	}
	return NULL;
}

#endif
