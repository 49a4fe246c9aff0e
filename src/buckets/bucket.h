/*
 * bucket.h
 *		The inside of a counter, for the files that implement one.
 */
#ifndef STOCK_BUCKET_H
#define STOCK_BUCKET_H

#include "buckets/figures.h"

/* Part of the stored format: audit() has the same bound. */
#define MAX_DEPTH 9
#define MAX_BUCKETS (1 << MAX_DEPTH)

/* The slots from MAX_BUCKETS up to this are a quota's spares.  An allowance has credits there. */
#define MAX_SLOTS (2 * MAX_BUCKETS)

/* A sold-out counter is merged as soon as it is this idle, since each refusal reads all its
 * buckets. */
#define IDLE_SOLD_OUT_US (100 * INT64CONST(1000))

/* What to do with the held buckets when they are written */
typedef enum Layout
{
	LAYOUT_KEEP,
	LAYOUT_SPREAD, /* share their units evenly */
	LAYOUT_SPLIT,  /* halve those above split_depth until they reach it, then spread */
	LAYOUT_MERGE
} Layout;

struct Counter
{
	int64 id;
	void *owner; /* see counter_owner() */
	bool is_quota;
	bool has_siblings;	  /* its item has other counters */
	bool follows_sibling; /* ... one of which this call holds, and can give back */

	List *held;		 /* the BucketRows that are locked, as stored */
	Level own;		 /* their sum, with this call's changes */
	Level rest;		 /* the sum of those others that have been read */
	bool knows_rest; /* ... which is all of them */
	int nsurveyed;	 /* how many those were */
	bool whole;		 /* there are no others, and slot 0 comes first in held */

	uint64 refreshes;  /* when rest was begun */
	bool is_claimable; /* a bucket that a hold has read says that backorders may wait for units */
	Reviser revise;
	void *revise_arg;

	BucketRow usual;	   /* as last read, if it has a tid */
	uint64 usual_at_waits; /* ... and there has been no wait since */
	bool was_awaited;
	bool contended; /* holding more would have been a deadlock */
	bool asked_if_free;
	bool was_free;
	TransactionId youngest_holder; /* if no bucket was free */

	int64 stamp; /* a new one, or zero */

	bool is_new; /* made by this call */
	bool changed;
	bool rewrites_all; /* of the held buckets, changed or not */
	bool is_settled;   /* the call itself sees to backorders and alerts */
	Layout layout;
	int split_depth;
	TimestampTz counted_at; /* a new one, or NO_TIME */
	TimestampTz busy_until; /* not to be thought idle before then */
};

/* The buckets that a counter does not hold, in one snapshot */
typedef struct Survey
{
	int count;
	BucketRow buckets[MAX_SLOTS];
} Survey;

/* Whether a counter that has this bucket has no other */
static inline bool
bucket_is_all(const Counter *counter, const BucketRow *bucket)
{
	return bucket->depth == 0 && !counter->is_quota;
}

static inline bool
counter_is_allowance(const Counter *counter)
{
	return (counter->id & ALLOWANCE_BIT) != 0;
}

/* Whether it may have credits, as told by all its buckets.  They only undo what is reserved. */
static inline bool
counter_may_have_credits(const Counter *counter)
{
	return counter_is_allowance(counter) &&
		   counter->own.figures.reserved + counter->rest.figures.reserved > 0;
}

extern bool bucket_read_usual(Counter *counter, BucketRow *bucket);
extern bool bucket_read_random(BucketRow *bucket);
extern void bucket_make_usual(const BucketRow *bucket);
extern void buckets_survey(Counter *counter, Survey *survey);
extern void buckets_survey_stored(Counter *counter, Survey *survey);
extern bool buckets_form_tree(const Counter *counter);
extern void buckets_forget(Counter *counter);
extern bool buckets_held_by_earlier_call(void);
extern bool buckets_of_item_may_be_held(const Counter *counter);
extern bool buckets_include_mine(int64 counter_id);
extern bool bucket_is_held(const Counter *counter, int64 slot);
extern void bucket_adopt(Counter *counter, const BucketRow *bucket);
extern void level_add_bucket(Level *level, const BucketRow *bucket, int sign);

#endif
