/*
 * tally.c
 *		A sale's count of one buyer's units, or its lock on one address.
 *
 * Only orders of the same buyer, or to the same address, meet at such a row.
 */
#include "postgres.h"

#include "domain/sales/tally.h"
#include "tables/call.h"
#include "tables/row.h"

static Tally *
tally_get(int64 sale_id, bool is_address, const char *subject)
{
	MemoKind kind = is_address ? MEMO_ADDRESS_TALLY : MEMO_BUYER_TALLY;
	Tally *tally = call_recall(kind, sale_id, subject);

	if (tally == NULL)
	{
		tally = palloc(sizeof(Tally));
		*tally =
			(Tally){.stored = {.sale_id = sale_id, .is_address = is_address, .subject = subject}};
		call_remember(kind, sale_id, subject, tally);
	}
	return tally;
}

Tally *
tally_of_buyer(int64 sale_id, const char *buyer)
{
	return tally_get(sale_id, false, buyer);
}

Tally *
tally_of_address(int64 sale_id, int64 address_hash)
{
	return tally_get(sale_id, true, psprintf(INT64_FORMAT, address_hash));
}

int64
tally_units(Tally *tally)
{
	if (!tally->read && row_find(TALLY_BY_SUBJECT, &tally->stored.row))
		tally->units = tally->stored.units;
	tally->read = true;
	return tally->units;
}

static void
write_tally(void *arg)
{
	Tally *tally = arg;

	if (tally->units == tally->stored.units)
		return;
	tally->stored.units = tally->units;
	if (tally->units > 0)
		row_update(&tally->stored.row);
	else
		row_delete(&tally->stored.row);
}

static void
begin_holding(Tally *tally, Claim claim)
{
	tally->units = claim == CLAIM_EXISTS ? tally->stored.units : 0;
	tally->read = tally->held = true;
	call_at_end(write_tally, tally);
}

/* A new row is written with the units that it will probably end with, which saves an update. */
void
tally_hold(Tally *tally, int64 likely_units)
{
	if (tally->held)
		return;
	tally->stored.units = likely_units;
	begin_holding(tally, row_claim_or_lock(TALLY_BY_SUBJECT, &tally->stored.row));
}

bool
tally_is_free(Tally *tally)
{
	(void) tally_units(tally);
	return !row_is_busy(&tally->stored.row);
}

bool
tally_try_hold(Tally *tally)
{
	Claim claim;

	if (tally->held)
		return true;
	tally->stored.units = 0;
	claim = row_claim(TALLY_BY_SUBJECT, &tally->stored.row, false);
	if (claim != CLAIM_BUSY && row_try_lock(&tally->stored.row))
		begin_holding(tally, claim);
	return tally->held;
}

void
tally_add(Tally *tally, int64 units)
{
	if (!tally->held)
		elog(ERROR, "attempted to change a tally without holding it");
	tally->units = Max(tally->units + units, 0);
}
