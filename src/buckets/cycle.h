/*
 * cycle.h
 *		Whether waiting for a transaction would be a deadlock.
 */
#ifndef STOCK_CYCLE_H
#define STOCK_CYCLE_H

#include "tables/wait.h"

/* One caller's checks, and what it has told other checkers about itself */
typedef struct CycleCheck
{
	bool polls;		   /* it will give way by itself, so only other pollers need know of it */
	int64 wants_whole; /* a counter's id, or zero */
	LockData *locks;
	int ndeclared;
	LOCKTAG declared[2];
} CycleCheck;

extern void cycle_check_begin(CycleCheck *check);
extern bool cycle_check_waits_for_me(const CycleCheck *check, TransactionId xid);
extern void cycle_check_end(CycleCheck *check, TransactionId awaited);
extern void cycle_check_withdraw(CycleCheck *check);

#endif
