/*
 * policy.h
 *	  A pool's rules: safety stock, backorders and alerts.
 */
#ifndef STOCK_POLICY_H
#define STOCK_POLICY_H

#include "domain/levels/level.h"

/* In the order of set_policy's arguments */
typedef enum PolicyRule
{
	POLICY_SAFETY_STOCK,
	POLICY_LOW_STOCK,
	POLICY_BACKORDER_LIMIT,
	POLICY_SELL_INCOMING,
	NUM_POLICY_RULES
} PolicyRule;

typedef struct PolicyEdit
{
	const char *sku;
	const char *location;
	PolicyRow values; /* a rule that is being unset has its absent value here */
	bool changes[NUM_POLICY_RULES];
} PolicyEdit;

static inline bool
policy_takes_backorders(const PolicyRow *policy)
{
	return policy->backorder_limit > 0 || policy->sell_incoming;
}

extern void policies_read_range(int64 first_id, int64 last_id);
extern PolicyRow policy_read(const Pool *pool);
extern CounterRules policy_counter_rules(const PolicyRow *policy, const Pool *pool);
extern void policy_list_allowance(Pool *pool, bool listed);
extern bool policy_report(PolicyRow *policy, Pool *pool);
extern Change policy_set(const PolicyEdit *edit);

#endif
