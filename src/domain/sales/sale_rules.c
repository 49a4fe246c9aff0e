/*
 * sale_rules.c
 *		A sale's rules, as orders meet them.
 */
#include "postgres.h"

#include "domain/duration.h"
#include "domain/sales/sale.h"
#include "shared/rate.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

static Sale *
sale_of(const SaleRow *stored)
{
	Sale *sale = palloc(sizeof(Sale));

	*sale = (Sale){*stored, false};
	return sale;
}

/* NULL if it is unknown.  A call that looks sales up by key deals with one shop. */
Sale *
sale_by_key(const char *shop, const char *sale_key)
{
	Sale *sale = call_recall(MEMO_SALE, 0, sale_key);
	SaleRow stored = {.sale_key = sale_key, .shop = shop};

	if (sale == NULL && row_find(SALE_BY_KEY, &stored.row))
	{
		sale = sale_of(&stored);
		call_remember(MEMO_SALE, 0, sale_key, sale);
	}
	return sale;
}

static void
read_sale(IndexId index, SaleRow *stored)
{
	if (!row_find(index, &stored->row))
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("sale " INT64_FORMAT " is missing from stock.sale", stored->id)));
}

Sale *
sale_by_id(int64 id)
{
	SaleRow stored = {.id = id};

	read_sale(SALE_BY_ID, &stored);
	return sale_of(&stored);
}

/* Like item_settle(): whoever changes the rules holds the whole quota. */
void
sale_settle(Sale *sale)
{
	if (!sale->settled)
		read_sale(SALE_BY_KEY, &sale->stored);
	sale->settled = true;
}

bool
sale_has_rates(const Sale *sale)
{
	return sale->stored.buyer_rate > 0 || sale->stored.ip_rate > 0;
}

/* The large sales of the item's shop that are exclusive now; read again once items are held. */
static List *
barring_sales(const StockItem *item, TimestampTz now)
{
	List **sales = call_recall(MEMO_BARRING_SALES, item->settled, NULL);
	SaleRow stored = {.shop = item->stored.shop, .bars_until = now};
	RowScan *scan;

	if (sales != NULL)
		return *sales;
	sales = palloc0(sizeof(List *));
	scan = row_scan(SALE_BY_BAR, &stored.row, (Range){.equal = 1, .bound = BOUND_ABOVE});
	while (row_next(scan, &stored.row))
		*sales = lappend(*sales, sale_of(&stored));
	row_scan_end(scan);
	call_remember(MEMO_BARRING_SALES, item->settled, NULL, sales);
	return *sales;
}

static bool
is_exclusive(const StockItem *item, TimestampTz now)
{
	List *sales = item->stored.in_large_sale ? barring_sales(item, now) : NIL;
	ListCell *cell;

	foreach (cell, sales)
	{
		const SaleRow *sale = &((Sale *) lfirst(cell))->stored;

		if (now < sale->bars_until && item_is_in_sale(item, sale->id))
			return true;
	}
	return now < item->stored.exclusive_until;
}

/* sale is the one that the order names, or NULL. */
Verdict
sale_check_exclusive(const Sale *sale, Lines lines, TimestampTz now)
{
	for (const Line *line = lines.at; line < lines.at + lines.count; line++)
	{
		if ((sale == NULL || !item_is_in_sale(line->item, sale->stored.id)) &&
			is_exclusive(line->item, now))
			return REFUSED_WITH(SALE_ONLY, detail_of("sku", line->sku));
	}
	return ACCEPTED;
}

/* Counts a try.  A rate whose fact is missing is left to sale_check_eligible(). */
Verdict
sale_try_rates(const Sale *sale, const Facts *facts)
{
	const SaleRow *rules = &sale->stored;
	RateLimit limits[MAX_LIMITS_PER_TRY];
	Detail detail = {0};
	int count = 0;
	int64 retry_us;

	rate_require();
	if (rules->buyer_rate > 0 && facts->buyer != NULL)
		limits[count++] = (RateLimit){
			.key = {RATE_SALE_BUYER, rules->shop, rules->sale_key, facts->buyer,
					strlen(facts->buyer)},
			.rate = rules->buyer_rate,
		};
	if (rules->ip_rate > 0 && facts->ip != NULL)
		limits[count++] = (RateLimit){
			.key = {RATE_SALE_IP, rules->shop, rules->sale_key, ip_addr(facts->ip),
					ip_addrsize(facts->ip)},
			.rate = rules->ip_rate,
		};
	retry_us = count > 0 ? rate_try(limits, count) : 0;
	if (retry_us == 0)
		return ACCEPTED;
	detail_seconds(&detail, "retry_after", retry_us);
	return REFUSED_WITH(RATE_LIMITED, detail_finish(&detail));
}

Verdict
sale_check_window(const Sale *sale, TimestampTz now)
{
	if (now >= sale_end_time(&sale->stored))
		return REFUSED(ENDED);
	return now < sale->stored.starts_at ? REFUSED(NOT_STARTED) : ACCEPTED;
}

static bool
has_all_tags(const List *tags, const List *required)
{
	ListCell *wanted;

	foreach (wanted, required)
	{
		int i = 0;

		while (i < list_length(tags) && strcmp(list_nth(tags, i), lfirst(wanted)) != 0)
			i++;
		if (i == list_length(tags))
			return false;
	}
	return true;
}

static bool
is_at_least(Numeric value, Numeric least)
{
	return value != NULL && DatumGetBool(DirectFunctionCall2(numeric_ge, NumericGetDatum(value),
															 NumericGetDatum(least)));
}

/* The first fact that a rule needs and that is missing or falls short */
static const char *
failing_fact(const SaleRow *rules, const Facts *facts, TimestampTz now)
{
	if ((rules->per_buyer > 0 || rules->buyer_rate > 0) && facts->buyer == NULL)
		return "buyer";
	if (rules->ip_rate > 0 && facts->ip == NULL)
		return "ip";
	if (rules->max_per_address > 0 && facts->address == NULL)
		return "address";
	if (!has_all_tags(facts->tags, rules->required_tags))
		return "tags";
	if (rules->min_account_age != NULL &&
		(facts->registered_at == NO_TIME ||
		 facts->registered_at > now - duration_us(rules->min_account_age)))
		return "registered_at";
	if (rules->min_spend != NULL && !is_at_least(facts->spend, rules->min_spend))
		return "spend";
	return NULL;
}

Verdict
sale_check_eligible(const Sale *sale, const Facts *facts, TimestampTz now)
{
	const char *fact = failing_fact(&sale->stored, facts, now);

	return fact != NULL ? REFUSED_WITH(NOT_ELIGIBLE, detail_of("fact", fact)) : ACCEPTED;
}

/* Whether the buyer may have, and the sale may sell, so many more units */
Verdict
sale_check_limits(const Sale *sale, const char *buyer, int64 units)
{
	const SaleRow *rules = &sale->stored;

	if (rules->per_buyer > 0 && buyer == NULL)
		return REFUSED_WITH(NOT_ELIGIBLE, detail_of("fact", "buyer"));
	if (rules->per_buyer > 0 &&
		tally_units(tally_of_buyer(rules->id, buyer)) + units > rules->per_buyer)
		return REFUSED(LIMIT_REACHED);
	if (counter_has(quota_get(rules->id), units))
		return ACCEPTED;
	counter_note_refusal(quota_get(rules->id));
	return REFUSED(SALE_SOLD_OUT);
}

/* Whether one more order to this address needs a review.  The caller holds the address. */
bool
sale_address_is_used_up(const Sale *sale, int64 address_hash)
{
	const SaleRow *rules = &sale->stored;
	OrderRow order = {.sale_id = rules->id, .address_hash = address_hash};
	Range range = {.equal = 2, .fleeting = true};
	int64 count = 0;
	RowScan *scan;

	if (rules->max_per_address == 0)
		return false;
	if (rules->address_window != NULL)
	{
		order.created_at = GetCurrentTimestamp() - duration_us(rules->address_window);
		range.bound = BOUND_ABOVE;
	}
	scan = row_scan(ORDER_BY_ADDRESS, &order.row, range);
	while (count < rules->max_per_address && row_next(scan, &order.row))
		count++;
	row_scan_end(scan);
	return count == rules->max_per_address;
}

/* Enough to give units back */
void
sale_need_counts(Needs *needs, int64 sale_id, const char *buyer)
{
	if (buyer != NULL)
		need_tally(needs, tally_of_buyer(sale_id, buyer), 0);
	need_quota(needs, sale_id, 0);
}

/* units may be negative.  The counts are kept while no rule uses them, since one can be added. */
void
sale_add_to_counts(int64 sale_id, const char *buyer, int64 units)
{
	if (units == 0)
		return;
	if (buyer != NULL)
		tally_add(tally_of_buyer(sale_id, buyer), units);
	(void) counter_move(quota_get(sale_id), 0, units, 0);
}
