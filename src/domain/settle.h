/*
 * settle.h
 *	  Filling backorders and writing alerts, for the pools that calls have marked.
 */
#ifndef STOCK_SETTLE_H
#define STOCK_SETTLE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* One pass over the marks.  The caller sets the first three members, and zeroes the rest. */
typedef struct Sweep
{
	int64 wait_us;	   /* for each pool that is busy */
	int64 patience_us; /* for all of them */
	int most;		   /* pools in a step */

	int64 before_id; /* of the marks that have been read; zero if none */
	bool read_all;
	List *jobs;
	List *busy; /* the jobs that have to wait */

	int64 done; /* fills and alerts */
	int64 failures;
	const char *failure; /* the first one's message */
} Sweep;

extern bool sweep_is_over(Sweep *sweep);
extern void sweep_step(Sweep *sweep);
extern void sweep_forget_progress(Sweep *sweep);
extern void sweep_warn(const Sweep *sweep);
extern int64 settle_all(void);

#endif
