/*
 * stats.h
 *		Counts of calls, by function and outcome.
 */
#ifndef STOCK_STATS_H
#define STOCK_STATS_H

#include "datatype/timestamp.h"
#include "port/atomics.h"

/* clang-format off */
#define COUNTED_FUNCTIONS(X) \
	X(create_item) X(decrement) X(decrement_cas) X(increment) X(set_available) X(set_on_hand) \
	X(set_on_hand_batch) X(lock_item) X(archive_item) X(available) X(repair) \
	X(set_location) X(move_order) X(set_policy) X(settle) X(availability) \
	X(expect_inbound) X(send_transfer) X(receive_inbound) X(close_inbound) \
	X(place_order) X(place_cart) X(place_batch) X(cancel_order) X(extend_order) X(amend_order) \
	X(ship) X(cancel_lines) X(return_lines) X(expire_orders) \
	X(begin_payment) X(fail_payment) X(confirm_payment) X(resolve_payment) \
	X(set_sale) X(end_sale) X(sale_status) X(block) X(unblock) X(review_order) \
	X(rate_limit) X(acquire_lease) X(renew_lease) X(release_lease) \
	X(subscribe) X(unsubscribe) X(take_events) \
	X(defer_payment) X(import_orders) X(rename_item) X(forget_buyer) X(drop_shop) \
	X(expiry)

#define FUNCTION_ID(name) FUNCTION_##name,
typedef enum FunctionId
{
	COUNTED_FUNCTIONS(FUNCTION_ID)
	NUM_FUNCTIONS
} FunctionId;
/* clang-format on */

/* More than there are pairs of a function and an outcome that it can give */
#define STATS_ENTRIES 512

typedef struct StatsCounts
{
	uint64 calls;
	uint64 replays;
	uint64 waits;
} StatsCounts;

typedef struct StatsEntry
{
	pg_atomic_uint32 tag; /* zero while unused, then fixed */
	pg_atomic_uint64 calls;
	pg_atomic_uint64 replays;
	pg_atomic_uint64 waits;
} StatsEntry;

typedef struct Stats
{
	pg_atomic_uint64 since;
	StatsEntry entries[STATS_ENTRIES];
} Stats;

extern const char *const function_names[NUM_FUNCTIONS];

extern void stats_init(Stats *stats);
extern void stats_count(Stats *stats, FunctionId function, int outcome, StatsCounts counts);
extern StatsCounts stats_read(Stats *stats, FunctionId function, int outcome);
extern TimestampTz stats_since(Stats *stats);
extern void stats_reset(Stats *stats);

#endif
