/*
 * needs.c
 *		The one lock order.
 *
 * A call first claims its keys, in sorted order: an idempotency key, then order
 * keys or the row of the order or sale that it is about.  It then lists all else
 * that it needs, and takes that here, each thing once: buyers' tallies, addresses,
 * quotas, items by SKU, and of an item its pools by location and then their allowances.
 * Nothing is taken later that could mean a wait, so transactions of one call each cannot
 * deadlock.  buckets/queue.c deals with the calls that follow a transaction's first.
 */
#include "postgres.h"

#include "access/transam.h"
#include "domain/levels/timing.h"
#include "domain/needs.h"
#include "shared/prefetch.h"
#include "tables/call.h"

#define WHOLE ((Demand){.whole = true})

typedef enum Rank
{
	RANK_BUYER,
	RANK_ADDRESS,
	RANK_QUOTA,
	RANK_ITEM
} Rank;

typedef struct Need
{
	Rank rank;
	bool whole;
	bool may_become_whole; /* once the needs before it are held */
	int64 id;
	Counter *counter; /* if the caller had it at hand */
	Tally *tally;
	int64 units;
	int64 least; /* the smallest of the needs that this one sums */
	int64 incoming;
	const char *sku; /* of an item */
	const char *shop;
	StockItem *whole_item; /* if all its pools are needed */
	StockItem *plain_item; /* if the caller starts over should that be no longer so */
	const Pool *new_pool;  /* if it did not exist when it was asked for */
	const Pool *tested;	   /* if the need depends on its rules */
	PoolTest test;
} Need;

static void
add_need(Needs *needs, Need need)
{
	needs->list = lappend(needs->list, memcpy(palloc(sizeof(Need)), &need, sizeof(Need)));
}

void
need_tally(Needs *needs, Tally *tally, int64 units)
{
	add_need(needs, (Need){.rank = tally->stored.is_address ? RANK_ADDRESS : RANK_BUYER,
						   .id = tally->stored.sale_id,
						   .tally = tally,
						   .units = units});
}

void
need_quota(Needs *needs, int64 sale_id, int64 units)
{
	add_need(needs, (Need){.rank = RANK_QUOTA, .id = sale_id, .units = units, .least = units});
}

/* Any bucket of the line's pool */
void
need_line(Needs *needs, const char *shop, const OrderLine *line)
{
	add_need(needs, (Need){.rank = RANK_ITEM, .id = line->pool_id, .sku = line->sku, .shop = shop});
}

/*
 * Any bucket of that pool's allowance.  Safety stock may have been drawn on to spare the
 * backorder's units, or be so at this moment, and giving those up makes it good.
 */
void
need_backorder(Needs *needs, const char *shop, const OrderLine *line)
{
	if (counter_level(counter_get(line->pool_id)).figures.kept > 0)
		need_line(needs, shop, line);
	add_need(needs, (Need){.rank = RANK_ITEM,
						   .id = allowance_id_of(line->pool_id),
						   .sku = line->sku,
						   .shop = shop});
}

static inline Need
need_of(const Pool *pool, Demand demand)
{
	return (Need){.rank = RANK_ITEM,
				  .whole = demand.whole,
				  .id = pool->id,
				  .counter = pool->counter,
				  .units = demand.want,
				  .least = demand.least,
				  .sku = pool->item->stored.sku,
				  .shop = pool->item->stored.shop};
}

static Need
need_of_allowance(const Pool *pool, Demand demand)
{
	Need need = need_of(pool, demand);

	need.id = allowance_id_of(pool->id);
	need.counter = counter_get(need.id);
	return need;
}

/* Fewer than least are of no use. */
void
need_units(Needs *needs, Pool *pool, int64 least, int64 units)
{
	pool_prepare_to_give(pool);
	add_need(needs, need_of(pool, (Demand){least, units, false}));
}

/* The same, of an item that is plain.  See needs_hold() for when it has ceased to be. */
void
need_plain_units(Needs *needs, StockItem *item, int64 units)
{
	need_units(needs, &item->home, units, units);
	((Need *) llast(needs->list))->plain_item = item;
}

/* What ledger_take() needs */
void
need_to_take(Needs *needs, Pool *pool, int64 units)
{
	if (!pool_has_counted(pool))
		need_units(needs, pool, units, units);
}

/* For an attempt that can be undone: rather than close a cycle, this may hold too little. */
void
need_allowance(Needs *needs, Pool *pool, Demand demand)
{
	Need need = need_of_allowance(pool, demand);

	if (allowance_rests_on_arrivals(pool, Max(demand.want, pool->wanted)))
	{
		need_units(needs, pool, 0, 1);
		need.may_become_whole = true;
		need.least = 0;
	}
	allowance_prepare_to_give(pool);
	add_need(needs, need);
}

/* For a pool that is needed too.  Its rules may change until it is held, so a test waits for that.
 */
void
need_whole_allowance(Needs *needs, const Pool *pool, PoolTest test)
{
	Need need = need_of_allowance(pool, WHOLE);

	need.tested = test != NULL ? pool : NULL;
	need.test = test;
	add_need(needs, need);
}

static bool
is_void(const Need *need)
{
	return need->tested != NULL &&
		   (pool_allowance(need->tested) == NULL || !need->test(need->tested));
}

/* What pool_open() needs */
void
need_pool_to_exist(Needs *needs, const Pool *pool)
{
	if (!pool_exists(pool))
		add_need(needs, need_of(&pool->item->home, WHOLE));
}

static void
add_pool_need(Needs *needs, const Pool *pool, Need need)
{
	need_pool_to_exist(needs, pool);
	if (pool != &pool->item->home && !pool_exists(pool))
		need.new_pool = pool;
	add_need(needs, need);
}

void
need_restock(Needs *needs, Pool *pool, int64 incoming, const TimestampTz *occurred_at)
{
	Need need = need_of(pool, (Demand){0});

	pool_prepare_to_receive(pool, occurred_at);
	need.incoming = incoming;
	add_pool_need(needs, pool, need);
}

void
need_whole_pool(Needs *needs, const Pool *pool)
{
	add_pool_need(needs, pool, need_of(pool, WHOLE));
}

void
need_whole_quota(Needs *needs, int64 sale_id)
{
	add_need(needs, (Need){.rank = RANK_QUOTA, .id = sale_id, .whole = true});
}

/* For a call that needs nothing else of the item */
void
need_whole_item(Needs *needs, int64 item_id)
{
	StockItem *item = item_by_id(item_id);
	Need need = need_of(&item->home, WHOLE);

	need.whole_item = item;
	add_need(needs, need);
}

static int
compare_needs(const ListCell *a, const ListCell *b)
{
	const Need *first = lfirst(a);
	const Need *second = lfirst(b);

	if (first->rank != second->rank)
		return first->rank < second->rank ? -1 : 1;
	if (item_id_of(first->id) != item_id_of(second->id) && first->rank == RANK_ITEM)
		return strcmp(first->sku, second->sku);
	if (first->id != second->id && first->rank == RANK_ITEM &&
		((first->id ^ second->id) & ALLOWANCE_BIT) == 0)
		return locations_compare_for_locking(first->shop, location_of(first->id & ~ALLOWANCE_BIT),
											 location_of(second->id & ~ALLOWANCE_BIT));
	if (first->id != second->id)
		return first->id < second->id ? -1 : 1;
	return first->tally != NULL
			   ? strcmp(first->tally->stored.subject, second->tally->stored.subject)
			   : 0;
}

/* Puts the needs in lock order, and sums those for one thing. */
static void
arrange(Needs *needs)
{
	List *list = needs->list;
	int count = 0;

	list_sort(list, compare_needs);
	for (int i = 0; i < list_length(list); i++)
	{
		Need *need = list_nth(list, i);

		if (count > 0 && compare_needs(list_nth_cell(list, count - 1), list_nth_cell(list, i)) == 0)
		{
			Need *sum = list_nth(list, count - 1);

			sum->least = Min(sum->least, need->least);
			sum->units = add_units(sum->units, need->units);
			sum->incoming = add_units(sum->incoming, need->incoming);
			sum->whole |= need->whole;
			sum->may_become_whole |= need->may_become_whole;
			if (need->plain_item != NULL)
				sum->plain_item = need->plain_item;
		}
		else
			lfirst(list_nth_cell(list, count++)) = need;
	}
	needs->list = list_truncate(list, count);
}

static Counter *
counter_of(const Need *need)
{
	if (need->counter != NULL)
		return need->counter;
	return need->rank == RANK_QUOTA ? quota_get(need->id) : counter_get(need->id);
}

/* A long list does not stay in the processor's cache, and lock order is not that of memory. */
static inline void
prefetch_needs_after(const List *list, int i)
{
	if (i + 2 >= list_length(list))
		return;
	prefetch(list_nth(list, i + 2), sizeof(Need));
	counter_prefetch(((const Need *) list_nth(list, i + 1))->counter);
}

/*
 * Waits for what would hold up the later counters before it locks the first, so that the
 * earlier ones are not kept from their other buyers meanwhile.
 */
static void
await_later_counters(const List *list)
{
	for (int i = 0; i < list_length(list); i++)
	{
		const Need *need = list_nth(list, i);
		StockItem *item = need->whole_item;

		prefetch_needs_after(list, i);
		if (i > 0 && ((const Need *) list_nth(list, i - 1))->tally == NULL &&
			need->new_pool == NULL && !is_void(need))
			counter_await(counter_of(need), need->least, need->units,
						  need->whole || need->may_become_whole);
		for (int n = 0; item != NULL && n < item->stored.locations.count; n++)
			counter_await(pool_get(item, item->stored.locations.at[n])->counter, 0, 0, true);
		for (int n = 0; item != NULL && n < item->stored.backorder_locations.count; n++)
			counter_await(pool_allowance(pool_get(item, item->stored.backorder_locations.at[n])), 0,
						  0, true);
	}
}

/* Whoever takes units of an allowance can start over, and whoever gives some back has credits. */
static bool
may_give_way(const Need *need)
{
	return (need->id & ALLOWANCE_BIT) != 0 && (need->units > 0 || !need->whole);
}

/*
 * Waits for everything.  Of a counter with too few units, it holds what could serve any need.
 *
 * It stops at a plain item that has got locations or backorders, or that fails a single order.
 * A caller that starts over keeps its locks, and must hold no later item when it waits for this.
 */
void
needs_hold(Needs *needs)
{
	int64 held_item = 0;
	ListCell *cell;

	arrange(needs);
	if (!counters_held_by_earlier_call())
		await_later_counters(needs->list);
	foreach (cell, needs->list)
	{
		const Need *need = lfirst(cell);

		prefetch_needs_after(needs->list, foreach_current_index(cell));
		if (need->tested != NULL)
		{
			call_refresh();
			item_settle(need->tested->item);
		}
		if (is_void(need) || (need->new_pool != NULL && pool_is_new(need->new_pool)))
			continue;
		if (item_id_of(need->id) == held_item && may_give_way(need))
			counter_follow_sibling(counter_of(need));
		held_item = item_id_of(need->id);
		if (need->tally != NULL)
			tally_hold(need->tally, need->units);
		else if (need->whole_item != NULL)
			item_hold_whole(need->whole_item);
		else if (need->whole)
			counter_hold_whole(counter_of(need));
		else if (need->incoming > 0)
			counter_hold_for_restock(counter_of(need), need->incoming);
		else
			counter_hold_units(counter_of(need), need->least, need->units);

		if (need->plain_item == NULL)
			continue;
		item_settle(need->plain_item);
		if (!item_is_plain(need->plain_item) ||
			(!needs->for_batch && counter_held_units(counter_of(need)) < need->units))
			return;
	}
}

/* It never waits, so the order does not matter. */
bool
needs_try_hold(const Needs *needs)
{
	ListCell *cell;

	foreach (cell, needs->list)
	{
		const Need *need = lfirst(cell);

		Assert(need->units == 0 && !need->whole);
		if (!(need->tally != NULL ? tally_try_hold(need->tally)
								  : counter_hold_until(counter_of(need), (Demand){0}, NO_TIME)))
			return false;
	}
	return true;
}

/* Waits for the counters that are busy before it takes what is free, so as to hold little
 * meanwhile. */
bool
needs_hold_until(Needs *needs, TimestampTz deadline)
{
	ListCell *cell;

	arrange(needs);
	foreach (cell, needs->list)
	{
		const Need *need = lfirst(cell);
		TransactionId holder;

		if (need->tally == NULL && !counter_is_free(counter_of(need), &holder) &&
			!counter_hold_until(counter_of(need), (Demand){0}, deadline))
			return false;
	}
	return needs_try_hold(needs);
}

/*
 * What would keep needs_try_hold() from succeeding.  Of several counters it tells of the one
 * that has been held longest, as that is the least worth waiting for.  Writes nothing.
 */
Obstacle
needs_obstacle(const Needs *needs)
{
	Obstacle worst = {OBSTACLE_NONE, InvalidTransactionId};
	ListCell *cell;

	foreach (cell, needs->list)
	{
		const Need *need = lfirst(cell);
		TransactionId holder;

		if (need->tally != NULL)
		{
			if (!tally_is_free(need->tally))
				return (Obstacle){OBSTACLE_ROW, need->tally->stored.row.locker};
		}
		else if (!counter_is_free(counter_of(need), &holder) &&
				 (!TransactionIdIsValid(worst.holder) ||
				  (TransactionIdIsValid(holder) && TransactionIdPrecedes(holder, worst.holder))))
			worst =
				(Obstacle){TransactionIdIsValid(holder) ? OBSTACLE_BUCKETS : OBSTACLE_GATE, holder};
	}
	return worst;
}
