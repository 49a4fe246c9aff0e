/*
 * ledger.h
 *		Changing an item's figures, always together with a movement.
 */
#ifndef STOCK_LEDGER_H
#define STOCK_LEDGER_H

#include "domain/levels/timing.h"

/* The kinds of movement that correct the books, rather than record units coming or going */
#define MOVEMENT_COUNT "count"
#define MOVEMENT_CORRECTION "correction" /* offsets a movement that a count has seen */
#define MOVEMENT_REPAIR "repair"

/* Written by prune() in place of the movements that it deletes */
#define MOVEMENT_CARRIED_FORWARD "carried_forward"

/* Whose figures move */
typedef struct Account
{
	int64 pool_id;
	const char *sku;
	const char *shop;
} Account;

typedef struct Cause
{
	const char *kind;
	const char *order_key;
	const char *idempotency_key;
	const char *reason;
	const char *inbound_key;
	const TimestampTz *occurred_at; /* NULL for now */
	TimestampTz at; /* zero for now.  Movements that share one are cheaper to index. */
} Cause;

static inline Account
account_of(const Pool *pool)
{
	return (Account){pool->id, pool->item->stored.sku, pool->item->stored.shop};
}

extern const char *ledger_actor(void);
extern void ledger_move(Account account, int64 on_hand, int64 reserved, int64 allocated,
						const Cause *cause);
extern void ledger_ship_counted(Pool *pool, int64 units, const Cause *cause);
extern void ledger_set_on_hand(Pool *pool, int64 on_hand, const Cause *cause);
extern void ledger_write(Account account, Figures delta, const Cause *cause);
extern void ledger_announce_shortfall(Pool *pool, Figures delta);
extern char *ledger_overflow_message(const StockItem *item);
extern void ledger_raise_overflow(const StockItem *item);

/* These return whether a count had seen the movement. */
extern bool ledger_add(Pool *pool, int64 units, const Cause *cause);
extern bool ledger_take(Pool *pool, int64 units, const Cause *cause);

#endif
