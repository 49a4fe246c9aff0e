/*
 * expiry.h
 *		A sweep over the overdue orders of all shops.
 */
#ifndef STOCK_EXPIRY_H
#define STOCK_EXPIRY_H

#include "shared/database.h"

typedef struct Sweep
{
	TimestampTz until;
	TimestampTz reached; /* the deadline at which the next step starts */
	int64 left_there;	 /* orders with that very deadline that it has passed over */
	int64 expired;
	int64 skipped; /* because they or their items were locked */
	Failures failures;
} Sweep;

extern Sweep sweep_begin(void);
extern bool sweep_step(Sweep *sweep, int64 most);
extern void sweep_warn(const Sweep *sweep);
extern TimestampTz expiry_next_deadline(void);

#endif
