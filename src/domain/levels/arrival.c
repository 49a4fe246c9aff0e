/*
 * arrival.c
 *		The end of an inbound: its units arrive, or they never will.
 */
#include "postgres.h"

#include "domain/levels/inbound.h"
#include "domain/levels/policy.h"
#include "domain/needs.h"
#include "domain/request.h"
#include "tables/call.h"
#include "tables/row.h"

typedef struct Arrival
{
	InboundLineRow *line;
	int64 units;
	Pool *pool;
} Arrival;

static List *
add_arrival(List *arrivals, InboundLineRow *line, int64 units)
{
	Arrival *arrival = palloc(sizeof(Arrival));

	*arrival = (Arrival){line, units, pool_by_id(line->pool_id)};
	return lappend(arrivals, arrival);
}

static Verdict
choose_all(const InboundRow *inbound, List **arrivals)
{
	bool all_came = true;
	ListCell *cell;

	foreach (cell, inbound_read_lines(inbound))
	{
		InboundLineRow *line = lfirst(cell);

		all_came &= line->received >= line->quantity;
		if (line->outstanding > 0)
			*arrivals = add_arrival(*arrivals, line, line->outstanding);
	}
	return *arrivals != NIL ? ACCEPTED : all_came ? REPLAYED : REFUSED(INBOUND_CLOSED);
}

static Verdict
choose_some(const InboundRow *inbound, Lines lines, List **arrivals)
{
	if (inbound->closed)
		return REFUSED(INBOUND_CLOSED);
	for (const Line *line = lines.at; line < lines.at + lines.count; line++)
	{
		InboundLineRow *stored = palloc(sizeof(InboundLineRow));

		*stored = (InboundLineRow){
			.inbound_key = inbound->inbound_key, .shop = inbound->shop, .sku = line->sku};
		if (!row_find(INBOUND_LINE_BY_SKU, &stored->row) || line->quantity > stored->outstanding)
			return REFUSED_WITH(EXCEEDS_INBOUND, detail_of("sku", line->sku));
		*arrivals = add_arrival(*arrivals, stored, line->quantity);
	}
	return ACCEPTED;
}

/*
 * Units that were on sale as incoming become stock.  A backorder that is still open may have bought
 * them, so it has to commit before another order can take them.
 */
static bool
sells_incoming(const Pool *pool)
{
	return policy_read(pool).sell_incoming;
}

static Verdict
receive(InboundRow *inbound, const InboundRequest *request)
{
	Cause cause = inbound_cause("receive", request);
	const LocationRow *elsewhere;
	Verdict verdict = location_resolve(request->shop, request->location, &elsewhere);
	List *arrivals = NIL;
	Needs needs = {0};
	bool counted = false;
	ListCell *cell;

	if (is_ok(verdict))
		verdict = request->lines.count == 0 ? choose_all(inbound, &arrivals)
											: choose_some(inbound, request->lines, &arrivals);
	if (!is_ok(verdict) || verdict.replayed)
		return verdict;

	foreach (cell, arrivals)
	{
		Arrival *arrival = lfirst(cell);

		if (elsewhere != NULL)
			arrival->pool = pool_get(arrival->pool->item, elsewhere->number);
		need_restock(&needs, arrival->pool, arrival->units, request->occurred_at);
		need_whole_allowance(&needs, arrival->pool, sells_incoming);
	}
	needs_hold(&needs);
	call_refresh();
	foreach (cell, arrivals)
	{
		Arrival *arrival = lfirst(cell);

		counted |= ledger_add(arrival->pool, arrival->units, &cause);
		arrival->line->received += arrival->units;
		inbound_save_line(inbound, arrival->line);
	}
	inbound_save(inbound);
	return verdict_of_report(counted);
}

Verdict
inbound_receive(const InboundRequest *request)
{
	RequestRow key = {.idempotency_key = request->idempotency_key,
					  .shop = request->shop,
					  .inbound_key = request->inbound_key};
	InboundRow inbound = {.inbound_key = request->inbound_key, .shop = request->shop};
	Verdict verdict = REFUSED(UNKNOWN_INBOUND);

	if (key.idempotency_key != NULL)
		key.fingerprint =
			lines_fingerprint(request_at_location("receive_inbound", request->location),
							  request->inbound_key, request->lines);
	if (request_is_repeat(&key, true, &verdict))
		return verdict;
	if (row_lock(INBOUND_BY_KEY, &inbound.row))
		verdict = receive(&inbound, request);
	if (!is_ok(verdict))
		request_withdraw(&key);
	return verdict;
}

/* No level changes, but the ledger tells of the units that were given up, and why. */
Verdict
inbound_close(const InboundRequest *request)
{
	InboundRow inbound = {.inbound_key = request->inbound_key, .shop = request->shop};
	Cause cause = inbound_cause("close_inbound", request);
	ListCell *cell;

	if (!row_lock(INBOUND_BY_KEY, &inbound.row))
		return REFUSED(UNKNOWN_INBOUND);
	if (inbound.closed)
		return REPLAYED;
	inbound.closed = true;
	foreach (cell, inbound_read_lines(&inbound))
	{
		InboundLineRow *line = lfirst(cell);

		if (line->outstanding == 0)
			continue;
		ledger_write((Account){line->pool_id, line->sku, line->shop}, (Figures){0}, &cause);
		inbound_save_line(&inbound, line);
	}
	inbound_save(&inbound);
	return ACCEPTED;
}
