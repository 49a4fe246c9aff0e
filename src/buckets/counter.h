/*
 * counter.h
 *		An item's figures, or a sale's quota, spread over bucket rows.
 *
 * A call first holds what it needs of each counter, then moves units in memory.
 * The buckets are written when the call ends.
 */
#ifndef STOCK_COUNTER_H
#define STOCK_COUNTER_H

#include "buckets/figures.h"

/* What a pool's buckets know of its policy */
typedef struct CounterRules
{
	int64 kept;
	int64 watch;  /* the fewest units that are not low, or zero */
	bool awaited; /* units that come in may be for backorders */
} CounterRules;

/* counter.c: reading and changing */
extern Counter *counter_get(int64 id);
extern void **counter_owner(Counter *counter);
extern Counter *quota_get(int64 sale_id);
extern void counter_prefetch(const Counter *counter);
extern void counter_note_siblings(Counter *counter);
extern void counter_follow_sibling(Counter *allowance);
extern void counter_create(Counter *counter);
extern void counter_create_unused(Counter *counter);
extern void counter_begin_use(Counter *counter);
extern int64 counter_held_units(const Counter *counter);
extern bool counter_has(Counter *counter, int64 units);
extern bool counter_in_shortfall(const Counter *counter);
extern Level counter_level(Counter *counter);
extern void counter_note_refusal(const Counter *counter);
extern void counter_forget_level(Counter *counter);
extern void counter_renew_level(Counter *counter);
extern TimestampTz counter_counted_at(const Counter *counter);
extern void counter_forget_stamp(Counter *counter);
extern bool counter_read_stamp(Counter *counter, int64 *stamp);
extern Figures counter_move(Counter *counter, int64 on_hand, int64 reserved, int64 allocated);
extern Figures counter_draw(Counter *counter, int64 units, int64 claimed);
extern bool counter_owes_beside_units(Counter *counter);
extern void counter_cover_debt(Counter *counter, int64 claimed);
extern void counter_outdate_readers(Counter *counter);
extern bool counter_is_claimable(const Counter *counter);
extern void counter_set_reviser(Counter *counter, Reviser revise, void *arg);
extern void counter_mark_unsettled(int64 id);
extern void counter_note_settled(Counter *counter);

/* These need the whole counter to be held. */
extern void counter_set_rules(Counter *counter, CounterRules rules, int64 claimed);
extern bool counter_has_rules(const Counter *counter, CounterRules rules);
extern void counter_set_stamp(Counter *counter, int64 stamp);
extern Figures counter_set_on_hand(Counter *counter, int64 on_hand);
extern void counter_renew_stamp(Counter *counter);
extern void counter_rebuild(Counter *counter, Figures figures);
extern Figures counter_overpromise(Counter *counter, int64 reserved, int64 allocated,
								   int64 claimed);
extern void counter_set_counted_at(Counter *counter, TimestampTz counted_at);
extern void counter_prepare_for_rush(Counter *counter, TimestampTz starts_at);

/* hold.c: locking */
extern void counter_hold_units(Counter *counter, int64 least, int64 want);
extern bool counter_hold_until(Counter *counter, Demand demand, TimestampTz deadline);
extern void counter_hold_free_units(Counter *counter, int64 want);
extern void counter_hold_for_restock(Counter *counter, int64 units);
extern void counter_hold_whole(Counter *counter);
extern bool counter_hold_whole_at(Counter *counter, int64 version);
extern bool counter_hold_for_swap(Counter *counter, int64 version, int64 units,
								  TimestampTz deadline);
extern bool counter_hold_damaged(Counter *counter);
extern void counter_await(Counter *counter, int64 least, int64 want, bool whole);
extern bool counter_is_free(Counter *counter, TransactionId *holder);
extern bool counters_held_by_earlier_call(void);
extern bool counter_is_held(const Counter *counter);
extern bool counter_is_whole(const Counter *counter);
extern bool counter_is_contended(const Counter *counter, int64 units);
extern bool counter_was_contended(const Counter *counter, int64 *out_of_reach);

/* credit.c */
extern void allowance_give_back(Counter *allowance, int64 units);
extern bool allowance_redeem_credits(Counter *allowance);

/* total.c */
/* So few counters are better read by key, which is not slowed by dead versions of their buckets. */
#define FEW_COUNTERS 32

typedef int64 (*UnitsOf)(int64 counter_id);

extern int64 counters_available(int64 set_id, Ids ids, UnitsOf units_of, int64 enough);
extern void counters_read_range(int64 first_id, int64 last_id);

/* spread.c */
extern List *counters_idle(void);
extern void counter_merge_if_idle(int64 id);

#endif
