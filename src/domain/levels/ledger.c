/*
 * ledger.c
 *		Changing an item's figures, always together with a movement.
 *
 * The exceptions are placing and paying an order, whose rows stand for movements themselves.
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
		.item_id = account.item_id,
		.at = GetCurrentTimestamp(),
		.id = call_next_id(),
		.delta = delta,
		.sku = account.sku,
		.shop = account.shop,
		.kind = cause->kind,
		.actor = ledger_actor(),
		.order_key = cause->order_key,
		.idempotency_key = cause->idempotency_key,
		.reason = cause->reason,
	};

	row_insert(TABLE_MOVEMENT, &movement.row);
}

/* Changes what is on hand and what is promised by these amounts. */
void
ledger_move(Account account, int64 on_hand, int64 reserved, int64 allocated, const Cause *cause)
{
	ledger_write(account, counter_move(counter_get(account.item_id), on_hand, reserved, allocated),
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

/* Tells subscribers if this change has deepened the shortfall of an item that is held whole. */
void
ledger_announce_shortfall(StockItem *item, Figures delta)
{
	Detail detail = {0};

	if (delta.shortfall <= 0 || !event_is_wanted(item->stored.shop, EVENT_SHORTFALL))
		return;
	detail_number(&detail, "shortfall", counter_level(item->counter).figures.shortfall);
	event_emit(item->stored.shop, EVENT_SHORTFALL, NULL, item->stored.sku, detail_finish(&detail));
}

/* For an item that is held whole.  Writes no movement if nothing changes. */
void
ledger_set_on_hand(StockItem *item, int64 on_hand, const Cause *cause)
{
	Figures delta;

	if (on_hand > MAX_UNITS)
		ledger_raise_overflow(item);
	delta = counter_set_on_hand(item->counter, on_hand);
	if (!figures_are_zero(delta))
		ledger_write(account_of(item), delta, cause);
	ledger_announce_shortfall(item, delta);
}

/* Units come in.  The item is held for a restock of so many. */
void
ledger_add(StockItem *item, int64 units, const Cause *cause)
{
	if (figures_on_hand(counter_level(item->counter).figures) + units > MAX_UNITS)
		ledger_raise_overflow(item);
	ledger_move(account_of(item), units, 0, 0, cause);
}
