/*
 * ledger.h
 *		Changing an item's figures, always together with a movement.
 */
#ifndef STOCK_LEDGER_H
#define STOCK_LEDGER_H

#include "domain/levels/item.h"

/* The kinds of movement that correct the books, rather than record units coming or going */
#define MOVEMENT_COUNT "count"
#define MOVEMENT_REPAIR "repair"

/* Written by prune() in place of the movements that it deletes */
#define MOVEMENT_CARRIED_FORWARD "carried_forward"

typedef struct Cause
{
	const char *kind;
	const OrderRow *order;
	int new_line; /* the line's number from 1, if this brings the item into the order */
	const char *idempotency_key;
	const char *reason;
} Cause;

extern void ledger_move(int64 item_id, int64 on_hand, int64 reserved, int64 allocated,
						const Cause *cause);
extern void ledger_add(StockItem *item, int64 units, const Cause *cause);
extern void ledger_set_on_hand(StockItem *item, int64 on_hand, const Cause *cause);
extern void ledger_write(int64 item_id, Figures delta, const Cause *cause);
extern void ledger_announce_shortfall(StockItem *item, Figures delta);
extern char *ledger_overflow_message(const StockItem *item);
extern void ledger_raise_overflow(const StockItem *item);

#endif
