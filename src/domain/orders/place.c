/*
 * place.c
 *		Placing orders.  A single order is a batch of one.
 *
 * 1. Screen each order against what is committed.  This locks and writes nothing,
 *    and for a refused order only a look at its key is left to do.
 * 2. Claim the keys, in sorted order, by inserting the orders' rows.
 * 3. Hold the tallies, quotas and units that all the orders together could take.
 * 4. Judge the orders again, in the caller's order, each against what the ones
 *    before it have left; and delete the rows of keys that ended up unused.
 *
 * The row that claims a key is written as the order will be, and is its first movement too.
 * Unless there has been a wait, accepting the order therefore writes nothing more.
 *
 * Every rule is read again after step 3.  That includes which lines belong to the
 * order's sale, so it holds quota for all of them.
 */
#include "postgres.h"

#include "domain/duration.h"
#include "domain/names.h"
#include "domain/orders/place.h"
#include "domain/sales/block.h"
#include "miscadmin.h"
#include "shared/settings.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

typedef enum KeyState
{
	KEY_FREE,
	KEY_CLAIMED,
	KEY_USED
} KeyState;

/* Shared by the orders of a batch that have the same key */
typedef struct Key
{
	KeyState state;
	OrderRow order;
	const struct Attempt *drafted_for;
} Key;

typedef struct Attempt
{
	const char *shop;
	Placement *placement;
	Key *key;
	Verdict screened;
	uint64 waits_when_screened;
	bool rate_tried;

	/* Set once the buyer is known not to be blocked and the names to exist */
	OrderLines lines;
	Sale *sale;
	int64 sale_units;
	int64 address_hash;
} Attempt;

static int64
sale_id_of(const Attempt *attempt)
{
	return attempt->sale != NULL ? attempt->sale->stored.id : 0;
}

/* Works out which lines count for the sale.  Returns whether that has changed. */
static bool
assign_to_sale(Attempt *attempt)
{
	bool changed = false;

	attempt->sale_units = 0;
	for (int i = 0; attempt->sale != NULL && i < attempt->lines.count; i++)
	{
		const Line *line = &attempt->placement->lines.at[i];
		int64 units = item_is_in_sale(line->item, attempt->sale->stored.id) ? line->quantity : 0;

		changed |= units != attempt->lines.at[i].sale_units;
		attempt->lines.at[i].sale_units = units;
		attempt->sale_units += units;
	}
	return changed;
}

static bool
is_blocked(const Attempt *attempt)
{
	return block_applies(attempt->shop, attempt->placement->facts.buyer,
						 attempt->placement->facts.ip);
}

/* The checks that come before the names are known to exist */
static Verdict
admit(Attempt *attempt)
{
	const Placement *placement = attempt->placement;
	Verdict verdict;

	attempt->waits_when_screened = call_waits();
	if (is_blocked(attempt))
		return REFUSED(BLOCKED);
	if (placement->sale_key != NULL &&
		(attempt->sale = sale_by_key(attempt->shop, placement->sale_key)) == NULL)
		return REFUSED(UNKNOWN_SALE);
	verdict = lines_resolve(attempt->shop, placement->lines);
	if (!is_ok(verdict))
		return verdict;

	attempt->lines =
		(OrderLines){placement->lines.count, palloc(placement->lines.count * sizeof(OrderLine))};
	for (int i = 0; i < placement->lines.count; i++)
	{
		const Line *line = &placement->lines.at[i];

		attempt->lines.at[i] = (OrderLine){.item_id = line->item->stored.id,
										   .quantity = line->quantity,
										   .placed = line->quantity,
										   .sku = line->sku};
	}
	(void) assign_to_sale(attempt);
	if (attempt->sale != NULL && placement->facts.address != NULL)
		attempt->address_hash = hash_address(placement->facts.address);
	return ACCEPTED;
}

static Verdict
judge_by_sale(Attempt *attempt, bool try_rates, TimestampTz now)
{
	const Facts *facts = &attempt->placement->facts;
	Verdict verdict = ACCEPTED;

	if (try_rates && !attempt->rate_tried && sale_has_rates(attempt->sale))
	{
		attempt->rate_tried = true;
		verdict = sale_try_rates(attempt->sale, facts);
	}
	if (is_ok(verdict))
		verdict = sale_check_window(attempt->sale, now);
	if (is_ok(verdict))
		verdict = sale_check_eligible(attempt->sale, facts, now);
	return is_ok(verdict) ? sale_check_limits(attempt->sale, facts->buyer, attempt->sale_units)
						  : verdict;
}

/* The first refusal wins. */
static Verdict
judge(Attempt *attempt, bool try_rates)
{
	Lines lines = attempt->placement->lines;
	TimestampTz now = GetCurrentTimestamp();
	Verdict verdict = lines_check_archived(lines);

	if (is_ok(verdict) && attempt->sale != NULL && attempt->sale_units == 0)
		verdict = REFUSED(NOT_IN_SALE);
	if (is_ok(verdict))
		verdict = sale_check_exclusive(attempt->sale, lines, now);
	if (is_ok(verdict) && attempt->sale != NULL)
		verdict = judge_by_sale(attempt, try_rates, now);
	return is_ok(verdict) ? lines_check_stock(lines, sale_id_of(attempt), attempt->sale_units)
						  : verdict;
}

/* For a key whose order has just been read */
static void
find_used(Key *key)
{
	key->state = KEY_USED;
	order_read_lines(&key->order);
}

/* Looks for the key without claiming it, and waits for a first try that is still open. */
static void
probe_key(const Attempt *attempt)
{
	Key *key = attempt->key;

	key->order.order_key = attempt->placement->order_key;
	key->order.shop = attempt->shop;
	if (row_probe(ORDER_BY_KEY, &key->order.row))
		find_used(key);
}

/*
 * A replay is no try at a sale.  In a batch it is not yet known which orders will
 * replay earlier ones, so their rates are left to step 4.
 */
static void
screen(Attempt *attempt, bool alone)
{
	attempt->screened = admit(attempt);
	if (!is_ok(attempt->screened))
		return;
	if (alone && attempt->sale != NULL && sale_has_rates(attempt->sale))
		probe_key(attempt);
	if (attempt->key->state != KEY_USED)
		attempt->screened = judge(attempt, alone);
}

static int64
ttl_of(const Attempt *attempt)
{
	if (attempt->placement->ttl_us > 0)
		return attempt->placement->ttl_us;
	if (attempt->sale != NULL && attempt->sale->stored.ttl != NULL)
		return duration_us(attempt->sale->stored.ttl);
	return stock_settings.order_ttl_us;
}

static bool
may_be_accepted(const Attempt *attempt)
{
	return is_ok(attempt->screened) && attempt->key->state != KEY_USED;
}

/* Gives the lines the ids and the time of their movements, in the caller's order. */
static void
stamp(const Attempt *attempts, int count)
{
	TimestampTz now = GetCurrentTimestamp();
	const char *actor;
	int nlines = 0;
	int64 id;

	for (const Attempt *attempt = attempts; attempt < attempts + count; attempt++)
		nlines += may_be_accepted(attempt) ? attempt->lines.count : 0;
	if (nlines == 0)
		return;
	id = call_next_ids(nlines);
	actor = ledger_actor();
	for (const Attempt *attempt = attempts; attempt < attempts + count; attempt++)
	{
		for (int i = 0; may_be_accepted(attempt) && i < attempt->lines.count; i++)
		{
			attempt->lines.at[i].movement_id = id++;
			attempt->lines.at[i].moved_at = now;
			attempt->lines.at[i].actor = actor;
		}
	}
}

/* Fills in the key's order as of its stamp, keeping its row. */
static void
draft(const Attempt *attempt)
{
	Key *key = attempt->key;
	TimestampTz now = attempt->lines.at[0].moved_at;

	key->order = (OrderRow){
		.row = key->order.row,
		.created_at = now,
		.changed_at = now,
		.hold_until = now + ttl_of(attempt),
		.expires_at = now + ttl_of(attempt),
		.paying_since = NO_TIME,
		.paid_at = NO_TIME,
		.cancelled_at = NO_TIME,
		.payment_since = NO_TIME,
		.sale_id = sale_id_of(attempt),
		.status = ORDER_PENDING,
		.order_key = attempt->placement->order_key,
		.shop = attempt->shop,
		.buyer = attempt->placement->facts.buyer,
		.lines = attempt->lines,
	};
	order_sum_up(&key->order);
	key->drafted_for = attempt;
}

static void
claim_key(const Attempt *attempt)
{
	Key *key = attempt->key;

	draft(attempt);
	if (row_claim(ORDER_BY_KEY, &key->order.row, true) == CLAIM_INSERTED)
		key->state = KEY_CLAIMED;
	else
		find_used(key);
}

/* By key; of those with one key, first the first that passed the screen. */
static int
compare_attempts(const void *a, const void *b)
{
	const Attempt *first = *(Attempt *const *) a;
	const Attempt *second = *(Attempt *const *) b;
	int order = strcmp(first->placement->order_key, second->placement->order_key);

	if (order != 0)
		return order;
	if (is_ok(first->screened) != is_ok(second->screened))
		return is_ok(first->screened) ? -1 : 1;
	return first < second ? -1 : 1;
}

/* A refused order's key is looked at too: what it lacks, its own first try may have taken. */
static void
claim_keys(Attempt *attempts, int count)
{
	Attempt **sorted = palloc(count * sizeof(Attempt *));

	for (int i = 0; i < count; i++)
		sorted[i] = &attempts[i];
	qsort(sorted, count, sizeof(Attempt *), compare_attempts);
	for (int i = 0; i < count; i++)
	{
		Attempt *attempt = sorted[i];

		if (i > 0 &&
			strcmp(sorted[i - 1]->placement->order_key, attempt->placement->order_key) == 0)
			attempt->key = sorted[i - 1]->key;
		else if (attempt->key->state == KEY_FREE && is_ok(attempt->screened))
			claim_key(attempt);
		else if (attempt->key->state == KEY_FREE)
			probe_key(attempt);
	}
}

static void
add_needs(Needs *needs, const Attempt *attempt)
{
	const char *buyer = attempt->placement->facts.buyer;
	int64 sale_id = sale_id_of(attempt);

	if (sale_id != 0 && buyer != NULL)
		need_tally(needs, tally_of_buyer(sale_id, buyer), attempt->sale_units);
	if (attempt->address_hash != 0)
		need_tally(needs, tally_of_address(sale_id, attempt->address_hash), 0);
	for (int i = 0; i < attempt->lines.count; i++)
	{
		if (sale_id != 0)
			need_quota(needs, sale_id, attempt->lines.at[i].quantity);
		need_item(needs, &attempt->lines.at[i], attempt->lines.at[i].quantity);
	}
}

static void
hold_for(const Attempt *attempts, int count)
{
	Needs needs = {0};

	for (const Attempt *attempt = attempts; attempt < attempts + count; attempt++)
	{
		if (attempt->key->state == KEY_CLAIMED && is_ok(attempt->screened))
			add_needs(&needs, attempt);
	}
	if (needs.list == NIL)
		return;
	needs_hold(&needs);
	call_refresh();
}

/* Whether the row that claimed the key can stand as the order */
static bool
draft_stands(const Attempt *attempt)
{
	const Key *key = attempt->key;

	return key->drafted_for == attempt &&
		   key->order.first.movement_id == attempt->lines.at[0].movement_id &&
		   key->order.hold_until - key->order.created_at == ttl_of(attempt) &&
		   attempt->address_hash == 0;
}

static void
accept_order(const Attempt *attempt)
{
	OrderRow *order = &attempt->key->order;

	for (int i = 0; i < attempt->lines.count; i++)
		(void) counter_move(attempt->placement->lines.at[i].item->counter, 0,
							attempt->lines.at[i].quantity, 0);
	if (attempt->sale != NULL)
		sale_add_to_counts(attempt->sale->stored.id, attempt->placement->facts.buyer,
						   attempt->sale_units);

	if (!draft_stands(attempt))
	{
		draft(attempt);
		if (attempt->address_hash != 0)
		{
			order->in_review = sale_address_is_used_up(attempt->sale, attempt->address_hash);
			order->address_hash = attempt->address_hash;
			order->address = attempt->placement->facts.address;
		}
		row_update(&order->row);
	}
	order_write_lines(order, 0);
	attempt->key->state = KEY_USED;
	order_note_deadline(order);
	order_announce(order, (News){.kind = EVENT_PLACED});
	if (order->in_review)
		order_announce(order, (News){.kind = EVENT_IN_REVIEW});
}

/* The sale is looked up again, since the first try's transaction may have created it. */
static bool
is_same_request(const Attempt *attempt, const OrderRow *order)
{
	const Placement *placement = attempt->placement;
	const Sale *sale =
		placement->sale_key != NULL ? sale_by_key(attempt->shop, placement->sale_key) : NULL;
	int count = placement->lines.count;

	if (!same_text(order->buyer, placement->facts.buyer) ||
		(sale != NULL ? sale->stored.id != order->sale_id
					  : placement->sale_key != NULL || order->sale_id != 0))
		return false;

	/* The lines first placed come first, in the order of their SKUs. */
	if (count > order->lines.count ||
		(count < order->lines.count && order->lines.at[count].placed > 0))
		return false;
	for (int i = 0; i < count; i++)
	{
		if (strcmp(placement->lines.at[i].sku, order->lines.at[i].sku) != 0 ||
			placement->lines.at[i].quantity != order->lines.at[i].placed)
			return false;
	}
	return true;
}

static Receipt
repeat(const Attempt *attempt)
{
	const OrderRow *order = &attempt->key->order;

	if (!is_same_request(attempt, order))
		return (Receipt){REFUSED(KEY_CONFLICT), NULL};
	return (Receipt){order->status == ORDER_CANCELLED ? REFUSED(ALREADY_CANCELLED) : REPLAYED,
					 order};
}

static Receipt
decide(Attempt *attempt, bool alone)
{
	Verdict verdict;

	if (attempt->key->state == KEY_USED)
		return repeat(attempt);
	if (attempt->lines.count == 0 || (alone && !is_ok(attempt->screened)))
		return (Receipt){attempt->screened, NULL};

	if (attempt->sale != NULL)
		sale_settle(attempt->sale);
	for (int i = 0; i < attempt->lines.count; i++)
		item_settle(attempt->placement->lines.at[i].item);
	if (assign_to_sale(attempt) && attempt->key->drafted_for == attempt)
		attempt->key->drafted_for = NULL;
	if (attempt->waits_when_screened != call_waits() && is_blocked(attempt))
		return (Receipt){REFUSED(BLOCKED), NULL};
	verdict = judge(attempt, true);

	/* Nothing is held for an order that failed the screen, so that refusal stands if no other does.
	 */
	if (is_ok(verdict))
		verdict = attempt->screened;
	if (!is_ok(verdict))
		return (Receipt){verdict, NULL};
	accept_order(attempt);
	return (Receipt){ACCEPTED, &attempt->key->order};
}

/* Sets each placement's receipt. */
void
orders_place(const char *shop, Placement *placements, int count)
{
	Attempt *attempts = palloc(count * sizeof(Attempt));
	Key *keys = palloc0(count * sizeof(Key));
	uint64 waits;

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		attempts[i] = (Attempt){.shop = shop, .placement = &placements[i], .key = &keys[i]};
		screen(&attempts[i], count == 1);
	}
	stamp(attempts, count);
	waits = call_waits();
	claim_keys(attempts, count);
	hold_for(attempts, count);

	/* The time spent waiting must not come off the deadlines. */
	if (waits != call_waits())
		stamp(attempts, count);
	for (int i = 0; i < count; i++)
		placements[i].receipt = decide(&attempts[i], count == 1);
	for (int i = 0; i < count; i++)
	{
		if (keys[i].state == KEY_CLAIMED)
			row_delete(&keys[i].order.row);
	}
}
