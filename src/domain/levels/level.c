/*
 * level.c
 *		The calls that change one item outside any order.
 *
 * Each is judged twice: first without a lock, so that a refusal writes nothing,
 * and again once its key is claimed and the item is held.
 */
#include "postgres.h"

#include "domain/levels/count.h"
#include "domain/levels/level.h"
#include "domain/needs.h"
#include "domain/request.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

#define FIRST_BACKOFF_US 2000
#define LONGEST_BACKOFF_US 250000

typedef enum Operation
{
	DECREMENT,
	INCREMENT,
	SET_AVAILABLE,
	SET_ON_HAND
} Operation;

/* In the ledger, and in stored fingerprints */
static const char *const operation_names[] = {"decrement", "increment", "set_available",
											  MOVEMENT_COUNT};

static Verdict
judge(Operation operation, Pool *pool, const LevelRequest *request)
{
	Line line = {
		.sku = request->sku, .quantity = request->quantity, .item = pool->item, .pool = pool};

	if (operation == DECREMENT && pool->item->stored.archived)
		return REFUSED(ARCHIVED);
	if (request->has_version && pool_level(pool).version != request->expected_version)
		return REFUSED(VERSION_CONFLICT);
	if (operation == SET_AVAILABLE && request->quantity > 0)
	{
		if (figures_shortfall(pool_level(pool).figures) > 0)
			return REFUSED(IN_SHORTFALL);
		if (!pool_location(pool)->sellable)
			return REFUSED(NOT_SELLABLE);
		if (pool_backordered(pool) > 0)
			return REFUSED(BACKORDERED);
	}
	return operation == DECREMENT ? lines_check_stock((Lines){1, &line}, 0, 0) : ACCEPTED;
}

/* It stands as a count made now, so that a count made earlier and sent later is stale. */
static void
set_and_date(Pool *pool, int64 on_hand, const Cause *cause)
{
	ledger_set_on_hand(pool, on_hand, cause);
	pool_date_count(pool, GetCurrentTimestamp(), 0);
}

/* The nearest number on hand that leaves so many available */
static int64
on_hand_for(const Pool *pool, int64 available)
{
	Figures figures = pool_level(pool).figures;

	return figures_on_hand(figures) + (available > 0 ? figures.shortfall : 0) + available -
		   pool_show(pool).available;
}

/* For a pool that is held, or that has been found wanting while trying to hold it */
static Verdict
judge_and_apply(Operation operation, Pool *pool, const LevelRequest *request)
{
	Cause cause = {.kind = operation_names[operation],
				   .idempotency_key = request->idempotency_key,
				   .reason = request->reason,
				   .occurred_at = request->occurred_at};
	Verdict verdict;

	call_refresh();
	pool_settle(pool);
	verdict = judge(operation, pool, request);
	if (!is_ok(verdict))
		return verdict;

	if (operation == DECREMENT)
		verdict = verdict_of_report(ledger_take(pool, request->quantity, &cause));
	else if (operation == INCREMENT)
		verdict = verdict_of_report(ledger_add(pool, request->quantity, &cause));
	else if (operation == SET_AVAILABLE)
		set_and_date(pool, on_hand_for(pool, request->quantity), &cause);
	else
		verdict = count_record(pool, request->quantity, request->counted_at, cause);
	if (pool_allowance(pool) != NULL)
		pool_renew(pool);
	return verdict;
}

static Verdict
hold_and_apply(Operation operation, Pool *pool, const LevelRequest *request)
{
	Needs needs = {0};

	if (request->has_version && pool_exists(pool))
	{
		if (!counter_hold_whole_at(pool->counter, request->expected_version))
			return REFUSED(VERSION_CONFLICT);
	}
	else if (operation == DECREMENT)
		need_to_take(&needs, pool, request->quantity);
	else if (operation == INCREMENT)
		need_restock(&needs, pool, request->quantity, request->occurred_at);
	else
		need_whole_pool(&needs, pool);
	needs_hold(&needs);
	return judge_and_apply(operation, pool, request);
}

/* Reads, and swaps if the version still stands; backs off and reads again if not. */
static Verdict
compare_and_swap(Pool *pool, const LevelRequest *request, int *attempts)
{
	TimestampTz deadline = GetCurrentTimestamp() + request->retry_for_us;
	int64 backoff_us = FIRST_BACKOFF_US;

	pool_prepare_to_give(pool);
	while (!counter_hold_for_swap(pool->counter, counter_level(pool->counter).version,
								  request->quantity, deadline))
	{
		int64 left_us = deadline - GetCurrentTimestamp();
		Verdict verdict;

		if (*attempts >= request->max_attempts || left_us <= 0 ||
			counter_is_contended(pool->counter, request->quantity))
			return REFUSED(VERSION_CONFLICT);
		call_sleep(Min(backoff_us, left_us));
		backoff_us = Min(backoff_us * 2, LONGEST_BACKOFF_US);

		++*attempts;
		pool_renew(pool);
		verdict = judge(DECREMENT, pool, request);
		if (!is_ok(verdict))
			return verdict;
	}
	return judge_and_apply(DECREMENT, pool, request);
}

static char *
fingerprint(Operation operation, const LevelRequest *request)
{
	const char *name = operation_names[operation];

	if (request->idempotency_key == NULL)
		return NULL;
	if (request->counted_at != NO_TIME)
		name = psprintf("%s@" INT64_FORMAT, name, request->counted_at);
	return psprintf("%s " INT64_FORMAT " %s", request_at_location(name, request->location),
					request->quantity, request->sku);
}

/* Sets the pool, or NULL if it refuses. */
static Verdict
find_pool(Operation operation, const LevelRequest *request, Pool **pool)
{
	StockItem *item = item_by_sku(request->shop, request->sku);

	*pool = NULL;
	return item != NULL ? pool_resolve(item, request->location, operation == DECREMENT, pool)
						: REFUSED(UNKNOWN_SKU);
}

/* The first try may have committed since the item was read. */
static Shown
show_anew(Operation operation, const LevelRequest *request)
{
	StockItem *item = item_by_sku(request->shop, request->sku);
	Pool *pool;

	if (item != NULL)
		item_settle(item);
	(void) find_pool(operation, request, &pool);
	if (pool != NULL)
		pool_renew(pool);
	return pool_show(pool);
}

static Change
change_level(Operation operation, const LevelRequest *request)
{
	RequestRow key = {.idempotency_key = request->idempotency_key,
					  .shop = request->shop,
					  .fingerprint = fingerprint(operation, request)};
	Pool *pool;
	Change change = {.verdict = find_pool(operation, request, &pool)};

	if (pool != NULL)
	{
		pool->licence = request->force ? LICENCE_ALL : LICENCE_SAFETY_STOCK;
		pool->occurred_at = request->occurred_at;
		change.verdict = judge(operation, pool, request);
	}
	if (request_is_repeat(&key, is_ok(change.verdict), &change.verdict))
		return (Change){.verdict = change.verdict, .shown = show_anew(operation, request)};
	if (pool == NULL)
		return change;

	change.attempts = 1;
	if (is_ok(change.verdict))
	{
		change.verdict = request->max_attempts > 0
							 ? compare_and_swap(pool, request, &change.attempts)
							 : hold_and_apply(operation, pool, request);
		if (!is_ok(change.verdict))
			request_withdraw(&key);
	}
	if (change.verdict.outcome == OUTCOME_INVALID)
		ledger_raise_overflow(pool->item);
	change.shown = pool_show(pool);
	return change;
}

/* By compare-and-swap if the request has max_attempts */
Change
level_decrement(const LevelRequest *request)
{
	return change_level(DECREMENT, request);
}

Change
level_increment(const LevelRequest *request)
{
	return change_level(INCREMENT, request);
}

Change
level_set_available(const LevelRequest *request)
{
	return change_level(SET_AVAILABLE, request);
}

Change
level_set_on_hand(const LevelRequest *request)
{
	return change_level(SET_ON_HAND, request);
}

Change
level_create(const LevelRequest *request)
{
	const LocationRow *location;
	Verdict verdict = location_resolve(request->shop, request->location, &location);
	StockItem *item;
	Pool *pool;

	if (!is_ok(verdict))
		return (Change){.verdict = verdict};
	verdict.outcome = item_create(request->shop, request->sku,
								  location != NULL ? location->number : DEFAULT_LOCATION, &item);
	if (verdict.outcome == OUTCOME_INVALID)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s", item_clash_message(request->sku, item))));
	(void) pool_resolve(item, request->location, false, &pool);
	if (is_ok(verdict) && request->quantity > 0)
		set_and_date(pool, request->quantity, &(Cause){.kind = "create"});
	return (Change){.verdict = verdict, .shown = pool_show(pool)};
}

/* NULL if it is unknown */
static StockItem *
lock_item(const char *shop, const char *sku)
{
	StockItem *item = item_by_sku(shop, sku);
	Needs needs = {0};

	if (item != NULL)
		need_whole_item(&needs, item->stored.id);
	needs_hold(&needs);
	return item;
}

Change
level_lock(const char *shop, const char *sku)
{
	StockItem *item = lock_item(shop, sku);

	return (Change){.verdict = item != NULL ? ACCEPTED : REFUSED(UNKNOWN_SKU),
					.shown = item_show(item)};
}

Change
level_archive(const char *shop, const char *sku, bool archived)
{
	StockItem *item = lock_item(shop, sku);
	Verdict verdict = REPLAYED;

	if (item == NULL)
		return (Change){.verdict = REFUSED(UNKNOWN_SKU)};
	item_lock_row(item);
	if (item->stored.archived != archived)
	{
		item->stored.archived = archived;
		row_update(&item->stored.row);
		verdict = ACCEPTED;
	}
	return (Change){.verdict = verdict, .shown = item_show(item)};
}
