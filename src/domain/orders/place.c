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
 * order's sale, so it holds quota for all of them.  If the units have gone to other locations
 * by then, it starts over from step 1.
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

/* How often a batch starts over before it holds its pools whole */
#define PATIENT_ROUNDS 2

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

	/* Set once the buyer is known not to be blocked and the names to exist */
	Sourcing sourcing;
	Sale *sale;
	int64 address_hash;

	OrderLines lines; /* as planned */
} Attempt;

typedef struct Placing
{
	const char *shop;
	Placement *placements;
	int count;
	int rounds;
} Placing;

static bool
is_admitted(const Attempt *attempt)
{
	return attempt->sourcing.lines.count > 0;
}

static int64
sale_units_of(const Sourcing *sourcing, int i)
{
	const Source *source = &sourcing->sources[i];

	return i == 0 || source[-1].line != source->line ? source->line->sale_units : 0;
}

static bool
lines_follow_plan(const Attempt *attempt)
{
	const Sourcing *sourcing = &attempt->sourcing;

	for (int i = 0; i < Min(sourcing->count, attempt->lines.count); i++)
	{
		const OrderLine *line = &attempt->lines.at[i];

		if (line->pool_id != sourcing->sources[i].pool->id ||
			line->quantity - line->backordered != sourcing->sources[i].units ||
			line->backordered != sourcing->sources[i].backordered ||
			line->sale_units != sale_units_of(sourcing, i))
			return false;
	}
	return sourcing->count == attempt->lines.count;
}

static void
make_lines(Attempt *attempt)
{
	const Sourcing *sourcing = &attempt->sourcing;

	attempt->lines = (OrderLines){sourcing->count, palloc(sourcing->count * sizeof(OrderLine))};
	for (int i = 0; i < sourcing->count; i++)
	{
		const Source *source = &sourcing->sources[i];

		attempt->lines.at[i] = (OrderLine){.pool_id = source->pool->id,
										   .quantity = source->units + source->backordered,
										   .placed = source->units + source->backordered,
										   .backordered = source->backordered,
										   .sale_units = sale_units_of(sourcing, i),
										   .sku = source->line->sku};
	}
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
	Sourcing *sourcing = &attempt->sourcing;
	Verdict verdict;

	attempt->waits_when_screened = call_waits();
	if (is_blocked(attempt))
		return REFUSED(BLOCKED);
	if (placement->sale_key != NULL &&
		(attempt->sale = sale_by_key(attempt->shop, placement->sale_key)) == NULL)
		return REFUSED(UNKNOWN_SALE);
	verdict = lines_resolve(attempt->shop, placement->lines);
	if (is_ok(verdict) && placement->locations != NIL)
		verdict =
			sourcing_resolve_locations(attempt->shop, placement->locations, &sourcing->locations);
	if (!is_ok(verdict))
		return verdict;

	sourcing->shop = attempt->shop;
	sourcing->lines = placement->lines;
	sourcing->unsplit = placement->unsplit;
	sourcing->sale_id = attempt->sale != NULL ? attempt->sale->stored.id : 0;
	if (attempt->sale != NULL && placement->facts.address != NULL)
		attempt->address_hash = hash_address(placement->facts.address);
	return ACCEPTED;
}

static Verdict
judge_by_sale(Attempt *attempt, bool try_rates, TimestampTz now)
{
	Placement *placement = attempt->placement;
	const Facts *facts = &placement->facts;
	Verdict verdict = ACCEPTED;

	if (try_rates && sale_has_rates(attempt->sale))
	{
		if (!placement->rate_tried)
			placement->rate_verdict = sale_try_rates(attempt->sale, facts);
		placement->rate_tried = true;
		verdict = placement->rate_verdict;
	}
	if (is_ok(verdict))
		verdict = sale_check_window(attempt->sale, now);
	if (is_ok(verdict))
		verdict = sale_check_eligible(attempt->sale, facts, now);
	return is_ok(verdict)
			   ? sale_check_limits(attempt->sale, facts->buyer, attempt->sourcing.sale_units)
			   : verdict;
}

/* All rules but those of stock.  The first refusal wins. */
static Verdict
judge(Attempt *attempt, bool try_rates)
{
	Lines lines = attempt->placement->lines;
	TimestampTz now = GetCurrentTimestamp();
	Verdict verdict = lines_check_archived(lines);

	attempt->sourcing.sale_units = lines_assign_to_sale(lines, attempt->sourcing.sale_id);
	if (is_ok(verdict) && attempt->sale != NULL && attempt->sourcing.sale_units == 0)
		verdict = REFUSED(NOT_IN_SALE);
	if (is_ok(verdict))
		verdict = sale_check_exclusive(attempt->sale, lines, now);
	if (is_ok(verdict) && attempt->sale != NULL)
		verdict = judge_by_sale(attempt, try_rates, now);
	return verdict;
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
	if (attempt->key->state == KEY_USED)
		return;
	attempt->screened = judge(attempt, alone);
	if (is_ok(attempt->screened))
		attempt->screened = sourcing_plan(&attempt->sourcing);
	if (is_ok(attempt->screened))
		make_lines(attempt);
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

/*
 * Gives the lines the ids and the time of their movements, in the caller's order.  A line with
 * backordered units stands for no movement, since it does not reserve what was placed.
 */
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
			attempt->lines.at[i].movement_id = attempt->lines.at[i].backordered == 0 ? id++ : 0;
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
	OrderRow *order = &key->order;
	Row row = order->row;

	*order = order_new(attempt->shop, attempt->placement->order_key, now, attempt->lines);
	order->row = row;
	order->hold_until = order->expires_at = now + ttl_of(attempt);
	order->sale_id = attempt->sourcing.sale_id;
	order->buyer = attempt->placement->facts.buyer;
	order->locations = attempt->sourcing.locations;
	order->unsplit = attempt->sourcing.unsplit;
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
	if (count > 1)
		entries_postpone(TABLE_ORDER);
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
	if (count > 1)
		entries_catch_up(TABLE_ORDER);
}

static void
need_sale(Needs *needs, const Attempt *attempt)
{
	const Sourcing *sourcing = &attempt->sourcing;
	const char *buyer = attempt->placement->facts.buyer;

	if (buyer != NULL)
		need_tally(needs, tally_of_buyer(sourcing->sale_id, buyer), sourcing->sale_units);
	if (attempt->address_hash != 0)
		need_tally(needs, tally_of_address(sourcing->sale_id, attempt->address_hash), 0);
	for (int i = 0; i < sourcing->lines.count; i++)
		need_quota(needs, sourcing->sale_id, sourcing->lines.at[i].quantity);
}

/*
 * Whether an order could go to other locations than its plan says.  One that has been refused
 * counts too: planning it again reads levels anew, by which a plain order would be misjudged.
 */
static bool
has_choice(const Attempt *attempts, int count)
{
	for (const Attempt *attempt = attempts; attempt < attempts + count; attempt++)
	{
		if (may_be_accepted(attempt)
				? !attempt->sourcing.is_plain
				: count > 1 && is_admitted(attempt) && !sourcing_may_be_plain(&attempt->sourcing))
			return true;
	}
	return false;
}

/* Returns false if the orders must start over. */
static bool
hold_for(Attempt *attempts, const Placing *placing)
{
	bool plans_stand = placing->count == 1 || !has_choice(attempts, placing->count);
	List *sourcings = NIL;
	Needs needs = {.for_batch = placing->count > 1};

	for (Attempt *attempt = attempts; attempt < attempts + placing->count; attempt++)
	{
		if (!may_be_accepted(attempt))
			continue;
		if (attempt->sale != NULL)
			need_sale(&needs, attempt);
		if (plans_stand)
			sourcing_need(&needs, &attempt->sourcing);
		else
			sourcings = lappend(sourcings, &attempt->sourcing);
	}
	if (sourcings != NIL)
		sourcings_need(&needs, sourcings,
					   placing->rounds > PATIENT_ROUNDS && !counters_held_by_earlier_call());
	if (needs.list == NIL)
		return true;
	needs_hold(&needs);

	call_refresh();
	for (Attempt *attempt = attempts; attempt < attempts + placing->count; attempt++)
	{
		if (may_be_accepted(attempt) && !sourcing_settle(&attempt->sourcing))
			return false;
	}
	return true;
}

/* Whether the row that claimed the key can stand as the order */
static bool
draft_stands(const Attempt *attempt)
{
	const Key *key = attempt->key;

	return key->drafted_for == attempt &&
		   key->order.first.movement_id == attempt->lines.at[0].movement_id &&
		   key->order.first.moved_at == attempt->lines.at[0].moved_at &&
		   key->order.hold_until - key->order.created_at == ttl_of(attempt) &&
		   attempt->address_hash == 0;
}

static void
take_units(const OrderRow *order, const Sourcing *sourcing)
{
	for (int i = 0; i < sourcing->count; i++)
	{
		const Source *source = &sourcing->sources[i];

		if (source->backordered == 0)
			(void) counter_move(source->pool->counter, 0, source->units, 0);
		else
		{
			order_promise(order, &order->lines.at[i], source->units, (Cause){.kind = "reserve"});
			backorder_add(order, &order->lines.at[i], source->backordered);
		}
	}
}

static void
accept_order(Attempt *attempt)
{
	OrderRow *order = &attempt->key->order;

	if (!lines_follow_plan(attempt))
	{
		make_lines(attempt);
		stamp(attempt, 1);
		attempt->key->drafted_for = NULL;
	}
	if (attempt->sale != NULL)
		sale_add_to_counts(attempt->sale->stored.id, attempt->placement->facts.buyer,
						   attempt->sourcing.sale_units);

	if (!draft_stands(attempt))
	{
		draft(attempt);
		if (attempt->address_hash != 0)
		{
			order->in_review = sale_address_is_used_up(attempt->sale, attempt->address_hash);
			order->address_hash = attempt->address_hash;
			order->address = order->in_review ? attempt->placement->facts.address : NULL;
		}
		row_update(&order->row);
	}
	order_write_lines(order, 0);
	take_units(order, &attempt->sourcing);
	attempt->key->state = KEY_USED;
	order_note_deadline(order);
	order_announce(order, (News){.kind = EVENT_PLACED});
	if (order->in_review)
		order_announce(order, (News){.kind = EVENT_IN_REVIEW});
}

/* The names are looked up again, since the first try's transaction may have created them. */
static bool
is_same_request(const Attempt *attempt, const OrderRow *order)
{
	const Placement *placement = attempt->placement;
	const Sale *sale =
		placement->sale_key != NULL ? sale_by_key(attempt->shop, placement->sale_key) : NULL;
	Numbers locations;

	if (!same_text(order->buyer, placement->facts.buyer) ||
		(sale != NULL ? sale->stored.id != order->sale_id
					  : placement->sale_key != NULL || order->sale_id != 0))
		return false;
	if (!is_ok(sourcing_resolve_locations(attempt->shop, placement->locations, &locations)) ||
		order->unsplit != placement->unsplit || order->locations.count != locations.count ||
		(locations.count > 0 &&
		 memcmp(order->locations.at, locations.at, locations.count * sizeof(int16)) != 0))
		return false;
	return order_was_placed_with(order, placement->lines);
}

static Receipt
repeat(const Attempt *attempt)
{
	const OrderRow *order = &attempt->key->order;

	if (!is_same_request(attempt, order))
		return (Receipt){.verdict = REFUSED(KEY_CONFLICT)};
	return (Receipt){order->status == ORDER_CANCELLED ? REFUSED(ALREADY_CANCELLED) : REPLAYED,
					 order, true};
}

/* Sets the receipt, or returns false if the orders must start over. */
static bool
decide(Attempt *attempt, bool alone)
{
	Receipt *receipt = &attempt->placement->receipt;
	Verdict *verdict = &receipt->verdict;

	*receipt =
		attempt->key->state == KEY_USED ? repeat(attempt) : (Receipt){.verdict = attempt->screened};
	if (attempt->key->state == KEY_USED || !is_admitted(attempt) ||
		(alone && !is_ok(attempt->screened)))
		return true;

	if (attempt->sale != NULL)
		sale_settle(attempt->sale);
	*verdict = attempt->waits_when_screened != call_waits() && is_blocked(attempt)
				   ? REFUSED(BLOCKED)
				   : judge(attempt, true);
	if (!is_ok(*verdict))
		return true;

	/* Nothing is held for an order that failed the screen, so that refusal stands if no other does.
	 */
	if (!is_ok(attempt->screened))
	{
		*verdict = sourcing_plan(&attempt->sourcing);
		*verdict = is_ok(*verdict) ? attempt->screened : *verdict;
		return true;
	}

	if (!sourcing_confirm(&attempt->sourcing, verdict))
		return false;
	if (is_ok(*verdict))
	{
		accept_order(attempt);
		*receipt = (Receipt){ACCEPTED, &attempt->key->order, !attempt->sourcing.is_plain};
	}
	return true;
}

/*
 * An order that needs one pool and nothing else holds nothing when that fails it.  A batch that
 * starts over may need a key, a quota or an earlier item, for an order that it had refused.
 */
static bool
may_have_to_give_back(const Attempt *attempts, int count)
{
	if (count > 1)
		return true;
	return has_choice(attempts, count) &&
		   (attempts->sale != NULL || attempts->lines.count > 1 ||
			attempts->placement->lines.at[0].item->stored.backorder_locations.count > 0);
}

static bool
try_placing(void *arg)
{
	Placing *placing = arg;
	int count = placing->count;
	Attempt *attempts = palloc(count * sizeof(Attempt));
	Key *keys = palloc0(count * sizeof(Key));
	uint64 waits;
	bool done;

	placing->rounds++;
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		attempts[i] =
			(Attempt){.shop = placing->shop, .placement = &placing->placements[i], .key = &keys[i]};
		screen(&attempts[i], count == 1);
	}
	if (may_have_to_give_back(attempts, count))
		call_make_undoable();
	stamp(attempts, count);
	waits = call_waits();
	claim_keys(attempts, count);
	done = hold_for(attempts, placing);

	/* The time spent waiting must not come off the deadlines. */
	if (waits != call_waits())
		stamp(attempts, count);
	for (int i = 0; i < count && done; i++)
		done = decide(&attempts[i], count == 1);
	for (int i = 0; i < count; i++)
	{
		if (keys[i].state == KEY_CLAIMED)
			row_delete(&keys[i].order.row);
	}
	return done;
}

/* Sets each placement's receipt. */
void
orders_place(const char *shop, Placement *placements, int count)
{
	call_attempt(try_placing, &(Placing){.shop = shop, .placements = placements, .count = count});
}
