/*
 * inbound.c
 *		Announcing a delivery, and sending a transfer.
 *
 * An inbound's row is the claim on its key, and its lock covers its lines.  What is incoming
 * at a pool is the sum over its lines, and is stored nowhere else.
 */
#include "postgres.h"

#include "domain/levels/inbound.h"
#include "domain/names.h"
#include "domain/needs.h"
#include "tables/call.h"
#include "tables/row.h"
#include "utils/timestamp.h"

static List *
read_lines(IndexId index, InboundLineRow line, int equal)
{
	RowScan *scan = row_scan(index, &line.row, (Range){.equal = equal});
	List *lines = NIL;

	while (row_next(scan, &line.row))
		lines = lappend(lines, memcpy(palloc(sizeof(line)), &line, sizeof(line)));
	row_scan_end(scan);
	return lines;
}

/* As InboundLineRows, in the order of their SKUs */
List *
inbound_read_lines(const InboundRow *inbound)
{
	return read_lines(INBOUND_LINE_BY_SKU,
					  (InboundLineRow){.inbound_key = inbound->inbound_key, .shop = inbound->shop},
					  2);
}

/* For a call that only reads, and will ask inbound_lines_for() about no pools but these */
void
inbound_read_range(int64 first_id, int64 last_id)
{
	InboundLineRow line = {.pool_id = first_id};
	RowScan *scan = row_scan(INBOUND_LINE_IF_OPEN, &line.row, (Range){.bound = BOUND_AT_LEAST});

	while (row_next(scan, &line.row) && line.pool_id <= last_id)
		call_remember(MEMO_OPEN_LINES, line.pool_id, NULL,
					  lappend(call_recall(MEMO_OPEN_LINES, line.pool_id, NULL),
							  memcpy(palloc(sizeof(line)), &line, sizeof(line))));
	row_scan_end(scan);
	call_remember(MEMO_OPEN_LINES, 0, NULL, list_make1(NULL));
}

/* A pool's InboundLineRows that have units outstanding */
List *
inbound_lines_for(const Pool *pool)
{
	if (call_recall(MEMO_OPEN_LINES, 0, NULL) != NULL)
		return call_recall(MEMO_OPEN_LINES, pool->id, NULL);
	return read_lines(INBOUND_LINE_IF_OPEN, (InboundLineRow){.pool_id = pool->id}, 1);
}

int64
inbound_units_for(const Pool *pool)
{
	int64 units = 0;
	ListCell *cell;

	foreach (cell, inbound_lines_for(pool))
		units = add_units(units, ((const InboundLineRow *) lfirst(cell))->outstanding);
	return units;
}

Cause
inbound_cause(const char *kind, const InboundRequest *request)
{
	return (Cause){.kind = kind,
				   .idempotency_key = request->idempotency_key,
				   .reason = request->reason,
				   .inbound_key = request->inbound_key,
				   .occurred_at = request->occurred_at};
}

void
inbound_save(InboundRow *inbound)
{
	inbound->changed_at = GetCurrentTimestamp();
	row_update(&inbound->row);
}

int64
inbound_outstanding(const InboundRow *inbound, const InboundLineRow *line)
{
	return inbound->closed ? 0 : Max(line->quantity - line->received, 0);
}

/* Works out what is outstanding now.  The caller saves the inbound. */
void
inbound_save_line(InboundRow *inbound, InboundLineRow *line)
{
	inbound->open_lines -= line->outstanding > 0 ? 1 : 0;
	line->outstanding = inbound_outstanding(inbound, line);
	inbound->open_lines += line->outstanding > 0 ? 1 : 0;
	line->row.mine = true;
	row_update(&line->row);
}

/* Sets each line's pool to its origin, if it is a transfer, and returns their destinations too. */
static Verdict
resolve(const InboundRequest *request, Pool **destinations)
{
	Lines lines = request->lines;
	Verdict verdict = lines_resolve(request->shop, lines);

	for (int i = 0; i < lines.count && is_ok(verdict); i++)
	{
		if (request->from_location != NULL)
			verdict =
				pool_resolve(lines.at[i].item, request->from_location, false, &lines.at[i].pool);
		if (lines.at[i].pool != NULL)
		{
			lines.at[i].pool->licence = LICENCE_SAFETY_STOCK;
			lines.at[i].pool->occurred_at = request->occurred_at;
		}
		if (is_ok(verdict))
			verdict = pool_resolve(lines.at[i].item, request->location, false, &destinations[i]);
	}
	return verdict;
}

static Verdict
check_origin(const InboundRequest *request)
{
	return request->from_location != NULL ? lines_check_stock(request->lines, 0, 0) : ACCEPTED;
}

static bool
is_same_request(const InboundRow *inbound, const InboundRequest *request)
{
	const List *stored = inbound_read_lines(inbound);

	for (int i = 0; i < Min(list_length(stored), request->lines.count); i++)
	{
		const InboundLineRow *line = list_nth(stored, i);

		if (strcmp(line->sku, request->lines.at[i].sku) != 0 ||
			line->quantity != request->lines.at[i].quantity)
			return false;
	}
	return list_length(stored) == request->lines.count &&
		   same_text(inbound->from_location, request->from_location) &&
		   same_text(inbound->location, request->location);
}

static bool
moves_date(const InboundRow *inbound, const InboundRequest *request)
{
	return request->due_at != NO_TIME && request->due_at != inbound->due_at && !inbound->closed;
}

static Verdict
repeat(InboundRow *inbound, const InboundRequest *request)
{
	if (!is_same_request(inbound, request))
		return REFUSED(KEY_CONFLICT);
	if (!moves_date(inbound, request) || !row_lock(INBOUND_BY_KEY, &inbound->row) ||
		!moves_date(inbound, request))
		return REPLAYED;
	inbound->due_at = request->due_at;
	inbound_save(inbound);
	return ACCEPTED;
}

static void
hold(const InboundRequest *request, Pool *const *destinations)
{
	Needs needs = {0};

	for (int i = 0; i < request->lines.count; i++)
	{
		const Line *line = &request->lines.at[i];

		need_pool_to_exist(&needs, destinations[i]);
		if (line->pool != NULL)
			need_to_take(&needs, line->pool, line->quantity);
	}
	needs_hold(&needs);
	call_refresh();
	for (int i = 0; i < request->lines.count; i++)
	{
		const Line *line = &request->lines.at[i];

		pool_settle(line->pool != NULL ? line->pool : destinations[i]);
	}
}

static Verdict
write_lines(const InboundRequest *request, Pool *const *destinations)
{
	Cause cause = inbound_cause("transfer", request);
	bool counted = false;

	for (int i = 0; i < request->lines.count; i++)
	{
		const Line *line = &request->lines.at[i];
		InboundLineRow stored = {.pool_id = destinations[i]->id,
								 .quantity = line->quantity,
								 .outstanding = line->quantity,
								 .inbound_key = request->inbound_key,
								 .shop = request->shop,
								 .sku = line->sku};

		pool_open(destinations[i]);
		if (line->pool != NULL)
			counted |= ledger_take(line->pool, line->quantity, &cause);
		row_insert(TABLE_INBOUND_LINE, &stored.row);
	}
	return verdict_of_report(counted);
}

/* The key is looked at before a refusal too: what is lacking, its own first try may have taken. */
Verdict
inbound_open(const InboundRequest *request)
{
	TimestampTz now = GetCurrentTimestamp();
	InboundRow inbound = {.created_at = now,
						  .changed_at = now,
						  .due_at = request->due_at,
						  .open_lines = request->lines.count,
						  .inbound_key = request->inbound_key,
						  .shop = request->shop,
						  .from_location = request->from_location,
						  .location = request->location};
	Pool **destinations = palloc(request->lines.count * sizeof(Pool *));
	Verdict verdict = resolve(request, destinations);

	if (is_ok(verdict))
		verdict = check_origin(request);
	if (is_ok(verdict) ? row_claim(INBOUND_BY_KEY, &inbound.row, true) == CLAIM_EXISTS
					   : row_probe(INBOUND_BY_KEY, &inbound.row))
		return repeat(&inbound, request);
	if (!is_ok(verdict))
		return verdict;

	hold(request, destinations);
	verdict = check_origin(request);
	if (is_ok(verdict))
		return write_lines(request, destinations);
	row_delete(&inbound.row);
	return verdict;
}
