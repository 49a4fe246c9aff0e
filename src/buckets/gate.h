/*
 * gate.h
 *		The gate through which a counter's buckets are locked.
 */
#ifndef STOCK_GATE_H
#define STOCK_GATE_H

#include "tables/wait.h"

/* What one caller holds of a counter's gate */
typedef struct Gate
{
	int64 counter_id;
	LOCKMODE passing; /* NoLock unless it is on its way through */
	bool closed;
	bool sealed;
} Gate;

extern bool gate_pass(Gate *gate, bool is_holder, TimestampTz deadline);
extern bool gate_close(Gate *gate, TimestampTz deadline);
extern bool gate_seal(Gate *gate, TimestampTz deadline);
extern void gate_claim_precedence(const Gate *gate);
extern void gate_drop_precedence(const Gate *gate);
extern void gate_yield(const Gate *gate, TimestampTz deadline);
extern void gate_step_back(Gate *gate);
extern void gate_leave(Gate *gate);

#endif
