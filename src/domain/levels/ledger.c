/*
 * ledger.c
 *		Changing an item's figures, always together with a movement.
 *
 * The exceptions are placing, paying and shipping an order, whose rows can stand for movements.
 */
#include "postgres.h"

#include "domain/event.h"
#include "domain/levels/ledger.h"
#include "miscadmin.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

const char *
ledger_actor(void)
{
	char *name = call_recall(MEMO_ACTOR, 0, NULL);

	if (name == NULL)
	{
		name = GetUserNameFromId(GetSessionUserId(), true);
		call_remember(MEMO_ACTOR, 0, NULL, name);
	}
	return name;
}

void
ledger_write(Account account, Figures delta, const Cause *cause)
{
	MovementRow movement = {
		.pool_id = account.pool_id,
		.at = cause->at != 0 ? cause->at : GetCurrentTimestamp(),
		.id = call_next_id(),
		.delta = delta,
		.sku = account.sku,
		.shop = account.shop,
		.kind = cause->kind,
		.actor = ledger_actor(),
		.order_key = cause->order_key,
		.idempotency_key = cause->idempotency_key,
		.reason = cause->reason,
		.inbound_key = cause->inbound_key,
		.occurred_at = cause->occurred_at != NULL ? *cause->occurred_at : NO_TIME,
	};

	row_insert(TABLE_MOVEMENT, &movement.row);
}

/* Changes what is on hand and what is promised by these amounts. */
void
ledger_move(Account account, int64 on_hand, int64 reserved, int64 allocated, const Cause *cause)
{
	ledger_write(account, counter_move(counter_get(account.pool_id), on_hand, reserved, allocated),
				 cause);
}

char *
ledger_overflow_message(const StockItem *item)
{
	return psprintf("quantity would take the level of \"%s\" above " INT64_FORMAT, item->stored.sku,
					MAX_UNITS);
}

void
ledger_raise_overflow(const StockItem *item)
{
	ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
					errmsg("%s", ledger_overflow_message(item))));
}

/* Tells subscribers if this change has deepened the shortfall of a pool that is held whole. */
void
ledger_announce_shortfall(Pool *pool, Figures delta)
{
	const ItemRow *item = &pool->item->stored;
	Detail detail = {0};

	if (delta.shortfall <= 0 || !event_is_wanted(item->shop, EVENT_SHORTFALL))
		return;
	detail_number(&detail, "shortfall", figures_shortfall(counter_level(pool->counter).figures));
	if (location_of(pool->id) != DEFAULT_LOCATION)
		detail_text(&detail, "location", pool_location(pool)->location);
	event_emit(item->shop, EVENT_SHORTFALL, NULL, item->sku, detail_finish(&detail));
}

/* For a pool that is held whole.  Writes no movement if nothing changes. */
void
ledger_set_on_hand(Pool *pool, int64 on_hand, const Cause *cause)
{
	Figures delta;

	if (on_hand > MAX_UNITS)
		ledger_raise_overflow(pool->item);
	pool_open(pool);
	delta = counter_set_on_hand(pool->counter, on_hand);
	if (!figures_are_zero(delta))
		ledger_write(account_of(pool), delta, cause);
	ledger_announce_shortfall(pool, delta);
}

/* Records a movement as it was reported, and then what makes the ledger agree with its effect. */
static void
write_corrected(const Pool *pool, Figures reported, Figures effect, const Cause *cause)
{
	TimestampTz counted_at = counter_counted_at(pool->counter);
	Cause correction = *cause;

	correction.kind = MOVEMENT_CORRECTION;
	correction.occurred_at = &counted_at;
	ledger_write(account_of(pool), reported, cause);
	ledger_write(account_of(pool), figures_minus(effect, reported), &correction);
}

/* Units come in.  The pool is held for a restock of so many. */
bool
ledger_add(Pool *pool, int64 units, const Cause *cause)
{
	int64 added = units;
	bool counted = false;

	pool_open(pool);
	if (pool->occurred_at != NULL)
	{
		call_refresh();
		counted = pool_has_counted(pool);
		added = counted ? 0 : units - pool_pay_deficit(pool, units);
	}
	if (figures_on_hand(counter_level(pool->counter).figures) + added > MAX_UNITS)
		ledger_raise_overflow(pool->item);
	if (added == units)
		ledger_move(account_of(pool), units, 0, 0, cause);
	else
		write_corrected(pool, (Figures){.available = units},
						counter_move(pool->counter, added, 0, 0), cause);
	return counted;
}

/* Units leave, other than for an order. */
bool
ledger_take(Pool *pool, int64 units, const Cause *cause)
{
	Figures delta;

	if (pool->occurred_at != NULL)
		call_refresh();
	if (pool_has_counted(pool))
	{
		write_corrected(pool, (Figures){.available = -units}, (Figures){0}, cause);
		return true;
	}
	delta = counter_draw(pool->counter, units, pool_backordered(pool));
	ledger_write(account_of(pool), delta, cause);
	ledger_announce_shortfall(pool, delta);
	return false;
}

/* Allocated units had left by the time of the count, so only the promise ends. */
void
ledger_ship_counted(Pool *pool, int64 units, const Cause *cause)
{
	write_corrected(pool, (Figures){.allocated = -units}, counter_move(pool->counter, 0, 0, -units),
					cause);
}
