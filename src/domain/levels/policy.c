/*
 * policy.c
 *	  A pool's rules: safety stock, backorders and alerts.
 *
 * An order of units that are in stock reads no policy.  What it has to know is in the buckets,
 * and in the item's row, which lists the locations that take backorders.
 *
 * A policy's row is locked before its pool.  That lock also covers what has been reported.
 */
#include "postgres.h"

#include "domain/event.h"
#include "domain/levels/policy.h"
#include "domain/needs.h"
#include "tables/call.h"
#include "tables/row.h"

/* For a call that only reads, and will ask about many pools in this range */
void
policies_read_range(int64 first_id, int64 last_id)
{
	PolicyRow policy = {.pool_id = first_id};
	RowScan *scan = row_scan(POLICY_BY_POOL, &policy.row, (Range){.bound = BOUND_AT_LEAST});

	while (row_next(scan, &policy.row) && policy.pool_id <= last_id)
	{
		if (policy_takes_backorders(&policy))
			call_remember(MEMO_POLICY, policy.pool_id, NULL,
						  memcpy(palloc(sizeof(policy)), &policy, sizeof(policy)));
	}
	row_scan_end(scan);
}

/* One with no rules if the pool has none */
PolicyRow
policy_read(const Pool *pool)
{
	PolicyRow policy = {
		.pool_id = pool->id, .low_stock = NO_NUMBER, .shop = pool->item->stored.shop};
	const PolicyRow *known = call_recall(MEMO_POLICY, pool->id, NULL);

	if (known != NULL)
		return *known;
	(void) row_find(POLICY_BY_POOL, &policy.row);
	return policy;
}

CounterRules
policy_counter_rules(const PolicyRow *policy, const Pool *pool)
{
	return (CounterRules){policy->safety_stock, policy->low_stock + 1,
						  pool_allowance(pool) != NULL};
}

/* Says in the item's row whether the pool has an allowance.  The item's default pool is held whole.
 */
void
policy_list_allowance(Pool *pool, bool listed)
{
	ItemRow *item = &pool->item->stored;

	if (listed == (pool_allowance(pool) != NULL))
		return;
	item_edit(pool->item);
	item->backorder_locations = numbers_toggle(item->backorder_locations, location_of(pool->id));
}

static int64
available_now(Pool *pool)
{
	pool_renew(pool);
	return pool_show(pool).available;
}

/* Writes the alert that is due, if any, and returns whether one was.  The policy is locked. */
bool
policy_report(PolicyRow *policy, Pool *pool)
{
	int64 before = policy->reported;
	Detail detail = {0};
	int64 available;
	EventKind kind;

	if (policy->low_stock == NO_NUMBER)
		return false;
	available = available_now(pool);
	policy->reported = fullness_of(available, policy->low_stock + 1);
	if (policy->reported == before)
		return false;
	row_update(&policy->row);
	if (before == FULLNESS_LOW && policy->reported == FULLNESS_OK)
		return false;

	kind = policy->reported == FULLNESS_OUT ? EVENT_OUT_OF_STOCK
		   : before == FULLNESS_OUT			? EVENT_BACK_IN_STOCK
											: EVENT_LOW_STOCK;
	detail_text(&detail, "location", pool_location(pool)->location);
	detail_number(&detail, "available", available);
	if (event_is_wanted(policy->shop, kind))
		event_emit(policy->shop, kind, NULL, pool->item->stored.sku, detail_finish(&detail));
	return true;
}

/* Returns whether anything changes. */
static bool
apply_edit(PolicyRow *policy, const PolicyEdit *edit)
{
	bool changed = false;

#define APPLY(rule, member)                                                                        \
	changed |= edit->changes[POLICY_##rule] && policy->member != edit->values.member;              \
	policy->member = edit->changes[POLICY_##rule] ? edit->values.member : policy->member
	APPLY(SAFETY_STOCK, safety_stock);
	APPLY(LOW_STOCK, low_stock);
	APPLY(BACKORDER_LIMIT, backorder_limit);
	APPLY(SELL_INCOMING, sell_incoming);
#undef APPLY
	return changed;
}

/* An allowance's counter stays once it is there, since a buyer with an older snapshot may want it.
 */
static void
hold(Pool *pool, const PolicyRow *policy)
{
	Counter *allowance = counter_get(allowance_id_of(pool->id));
	Needs needs = {0};
	int64 stamp;
	bool exists = counter_read_stamp(allowance, &stamp);

	need_whole_pool(&needs, pool);
	if (policy_takes_backorders(policy) != (pool_allowance(pool) != NULL))
		need_whole_pool(&needs, &pool->item->home);
	if (exists)
		need_whole_allowance(&needs, pool, NULL);
	needs_hold(&needs);
	if (!exists && policy_takes_backorders(policy))
		counter_create(allowance);
	call_refresh();
}

static void
change_rules(Pool *pool, PolicyRow *before, PolicyRow policy)
{
	bool rewatched = policy.low_stock != before->low_stock;

	hold(pool, &policy);
	location_read_afresh(policy.shop, location_of(pool->id));
	pool_open(pool);
	if (rewatched)
		(void) policy_report(before, pool);

	policy_list_allowance(pool, policy_takes_backorders(&policy) || pool_backordered(pool) > 0);
	counter_set_rules(pool->counter, policy_counter_rules(&policy, pool), pool_backordered(pool));
	if (rewatched)
		policy.reported = fullness_of(available_now(pool), policy.low_stock + 1);
	policy.row = before->row;
	row_update(&policy.row);
	if (pool_allowance(pool) != NULL)
		allowance_resize(pool);
}

Change
policy_set(const PolicyEdit *edit)
{
	StockItem *item = item_by_sku(edit->values.shop, edit->sku);
	Pool *pool = NULL;
	Verdict verdict =
		item != NULL ? pool_resolve(item, edit->location, false, &pool) : REFUSED(UNKNOWN_SKU);
	PolicyRow before;
	PolicyRow policy;

	if (pool == NULL)
		return (Change){.verdict = verdict};
	policy = before = policy_read(pool);
	if (!apply_edit(&policy, edit))
		return (Change){.verdict = REPLAYED, .shown = pool_show(pool)};

	if (before.low_stock == NO_NUMBER && policy.low_stock != NO_NUMBER)
		locations_keep_sellability(policy.shop);
	(void) row_claim_or_lock(POLICY_BY_POOL, &before.row);
	call_refresh();
	item_read_again(item);
	pool_renew(pool);
	policy = before;
	if (apply_edit(&policy, edit))
		change_rules(pool, &before, policy);
	else
		verdict = REPLAYED;
	return (Change){.verdict = verdict, .shown = pool_show(pool)};
}
