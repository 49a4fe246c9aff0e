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
judge(Operation operation, StockItem *item, const LevelRequest *request)
{
	Line line = {request->sku, request->quantity, item};

	if (operation == DECREMENT && item->stored.archived)
		return REFUSED(ARCHIVED);
	if (request->has_version && counter_level(item->counter).version != request->expected_version)
		return REFUSED(VERSION_CONFLICT);
	if (operation == SET_AVAILABLE && request->quantity > 0 &&
		counter_level(item->counter).figures.shortfall > 0)
		return REFUSED(IN_SHORTFALL);
	return operation == DECREMENT ? lines_check_stock((Lines){1, &line}, 0, 0) : ACCEPTED;
}

/* It stands as a count made now, so that a count made earlier and sent later is stale. */
static void
set_available(StockItem *item, int64 quantity, const Cause *cause)
{
	Figures figures = counter_level(item->counter).figures;

	ledger_set_on_hand(item, figures_on_hand(figures) - figures.available + quantity, cause);
	counter_set_counted_at(item->counter, GetCurrentTimestamp());
}

/* For an item that is held, or that has been found wanting while trying to hold it */
static Verdict
judge_and_apply(Operation operation, StockItem *item, const LevelRequest *request)
{
	Cause cause = {.kind = operation_names[operation],
				   .idempotency_key = request->idempotency_key,
				   .reason = request->reason};
	Verdict verdict;

	call_refresh();
	item_settle(item);
	verdict = judge(operation, item, request);
	if (!is_ok(verdict))
		return verdict;

	if (operation == DECREMENT)
		ledger_move(account_of(item), -request->quantity, 0, 0, &cause);
	else if (operation == INCREMENT)
		ledger_add(item, request->quantity, &cause);
	else if (operation == SET_AVAILABLE)
		set_available(item, request->quantity, &cause);
	else
		verdict = count_record(item, request->quantity, request->counted_at, &cause);
	return verdict;
}

static Verdict
hold_and_apply(Operation operation, StockItem *item, const LevelRequest *request)
{
	if (request->has_version)
	{
		if (!counter_hold_whole_at(item->counter, request->expected_version))
			return REFUSED(VERSION_CONFLICT);
	}
	else if (operation == DECREMENT)
		counter_hold_units(item->counter, request->quantity, request->quantity);
	else if (operation == INCREMENT)
		counter_hold_for_restock(item->counter, request->quantity);
	else
		counter_hold_whole(item->counter);
	return judge_and_apply(operation, item, request);
}

/* Reads, and swaps if the version still stands; backs off and reads again if not. */
static Verdict
compare_and_swap(StockItem *item, const LevelRequest *request, int *attempts)
{
	TimestampTz deadline = GetCurrentTimestamp() + request->retry_for_us;
	int64 backoff_us = FIRST_BACKOFF_US;

	while (!counter_hold_for_swap(item->counter, counter_level(item->counter).version,
								  request->quantity, deadline))
	{
		int64 left_us = deadline - GetCurrentTimestamp();
		Verdict verdict;

		if (*attempts >= request->max_attempts || left_us <= 0 ||
			counter_is_contended(item->counter, request->quantity))
			return REFUSED(VERSION_CONFLICT);
		call_sleep(Min(backoff_us, left_us));
		backoff_us = Min(backoff_us * 2, LONGEST_BACKOFF_US);

		++*attempts;
		counter_forget_level(item->counter);
		verdict = judge(DECREMENT, item, request);
		if (!is_ok(verdict))
			return verdict;
	}
	return judge_and_apply(DECREMENT, item, request);
}

static char *
fingerprint(Operation operation, const LevelRequest *request)
{
	if (request->idempotency_key == NULL)
		return NULL;
	if (request->counted_at != NO_TIME)
		return psprintf("%s@" INT64_FORMAT " " INT64_FORMAT " %s", operation_names[operation],
						request->counted_at, request->quantity, request->sku);
	return psprintf("%s " INT64_FORMAT " %s", operation_names[operation], request->quantity,
					request->sku);
}

static Change
change_level(Operation operation, const LevelRequest *request)
{
	Change change = {.item = item_by_sku(request->shop, request->sku)};
	RequestRow key = {.idempotency_key = request->idempotency_key,
					  .shop = request->shop,
					  .fingerprint = fingerprint(operation, request)};

	change.verdict =
		change.item != NULL ? judge(operation, change.item, request) : REFUSED(UNKNOWN_SKU);
	if (request_is_repeat(&key, is_ok(change.verdict), &change.verdict))
	{
		/* The first try may have committed since the item was read. */
		change.item = item_by_sku(request->shop, request->sku);
		if (change.item != NULL)
			counter_forget_level(change.item->counter);
		return change;
	}

	change.attempts = change.item != NULL ? 1 : 0;
	if (change.item == NULL || !is_ok(change.verdict))
		return change;
	if (request->max_attempts > 0)
		change.verdict = compare_and_swap(change.item, request, &change.attempts);
	else
		change.verdict = hold_and_apply(operation, change.item, request);
	if (!is_ok(change.verdict))
		request_withdraw(&key);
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
	Change change = change_level(SET_ON_HAND, request);

	if (change.verdict.outcome == OUTCOME_INVALID)
		ledger_raise_overflow(change.item);
	return change;
}

Change
level_create(const char *shop, const char *sku, int64 quantity)
{
	Change change = {0};

	change.verdict.outcome = item_create(shop, sku, &change.item);
	if (change.verdict.outcome == OUTCOME_INVALID)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s", item_clash_message(sku, change.item))));
	if (is_ok(change.verdict) && quantity > 0)
		set_available(change.item, quantity, &(Cause){.kind = "create"});
	return change;
}

Change
level_lock(const char *shop, const char *sku)
{
	StockItem *item = item_by_sku(shop, sku);

	if (item == NULL)
		return (Change){.verdict = REFUSED(UNKNOWN_SKU)};
	counter_hold_whole(item->counter);
	return (Change){.verdict = ACCEPTED, .item = item};
}

Change
level_archive(const char *shop, const char *sku, bool archived)
{
	Change change = level_lock(shop, sku);

	if (change.item == NULL)
		return change;
	item_lock_row(change.item);
	change.verdict.replayed = change.item->stored.archived == archived;
	change.item->stored.archived = archived;
	if (!change.verdict.replayed)
		row_update(&change.item->stored.row);
	return change;
}
