/*
 * bucket.h
 *		The inside of a counter, shared by counter.c, hold.c and bucket.c.
 */
#ifndef STOCK_BUCKET_H
#define STOCK_BUCKET_H

#include "storage/counter.h"

/* Part of the stored format: audit() has the same bound. */
#define MAX_DEPTH 9
#define MAX_BUCKETS (1 << MAX_DEPTH)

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

	List *held;		 /* the BucketRows that are locked, as stored */
	Level own;		 /* their sum, with this call's changes */
	Level rest;		 /* the sum of those others that have been read */
	bool knows_rest; /* ... which is all of them */
	bool whole;		 /* there are no others, and slot 0 comes first in held */

	bool is_new; /* made by this call */
	bool changed;
	Layout layout;
	int split_depth;
	TimestampTz counted_at; /* a new one, or NO_TIME */
	TimestampTz busy_until; /* not to be thought idle before then */
};

/* The buckets that a counter does not hold, in one snapshot */
typedef struct Survey
{
	int count;
	BucketRow buckets[MAX_BUCKETS];
} Survey;

extern bool bucket_read_usual(const Counter *counter, BucketRow *bucket);
extern bool bucket_read_random(BucketRow *bucket);
extern void bucket_make_usual(const BucketRow *bucket);
extern void buckets_survey(Counter *counter, Survey *survey);
extern bool buckets_form_tree(const List *buckets);
extern bool bucket_is_held(const Counter *counter, int64 slot);
extern void bucket_adopt(Counter *counter, const BucketRow *bucket);
extern void level_add_bucket(Level *level, const BucketRow *bucket, int sign);

#endif
