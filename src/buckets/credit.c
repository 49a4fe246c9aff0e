/*
 * credit.c
 *		Giving units back to an allowance without holding any of its buckets.
 *
 * A cancel cannot be refused.  Where its wait for a bucket would be a deadlock, it writes a
 * credit instead: a row after the buckets, whose one figure lessens what is reserved.  Its units
 * become available only when a holder of the whole counter redeems it.  So a credit may commit
 * beside such a holder, and beside a debt.
 */
#include "postgres.h"

#include "buckets/bucket.h"
#include "buckets/counter.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/* As BucketRows */
static List *
read_credits(const Counter *allowance)
{
	BucketRow credit = {.counter_id = allowance->id, .slot = MAX_BUCKETS};
	RowScan *scan =
		row_scan(BUCKET_BY_SLOT, &credit.row, (Range){.equal = 1, .bound = BOUND_AT_LEAST});
	List *credits = NIL;

	while (row_next(scan, &credit.row))
		credits = lappend(credits, memcpy(palloc(sizeof(credit)), &credit, sizeof(credit)));
	row_scan_end(scan);
	return credits;
}

/* This transaction's one credit, which is empty if it is new */
static BucketRow
own_credit(const Counter *allowance)
{
	int64 slot = MAX_BUCKETS;
	ListCell *cell;

	foreach (cell, read_credits(allowance))
	{
		const BucketRow *credit = lfirst(cell);

		if (credit->row.mine)
			return *credit;
		slot = credit->slot + 1;
	}
	for (; slot <= PG_INT16_MAX; slot++)
	{
		BucketRow credit = {.counter_id = allowance->id,
							.slot = slot,
							.changed_at = GetCurrentTimestamp(),
							.counted_at = NO_TIME};

		if (row_claim(BUCKET_BY_SLOT, &credit.row, false) == CLAIM_INSERTED)
		{
			counter_mark_unsettled(allowance->id & ~ALLOWANCE_BIT);
			return credit;
		}
	}
	ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("too many cancelled backorders of an item have yet to be settled"),
					errhint("Call stock.settle().")));
}

/* After a hold of any one bucket, whether or not that got one */
void
allowance_give_back(Counter *allowance, int64 units)
{
	BucketRow credit;

	if (counter_is_held(allowance))
	{
		(void) counter_move(allowance, 0, -units, 0);
		return;
	}
	credit = own_credit(allowance);
	credit.figures.reserved -= units;
	row_update(&credit.row);
	buckets_forget(allowance);
}

/* For an allowance that is held whole.  Returns whether it had any. */
bool
allowance_redeem_credits(Counter *allowance)
{
	List *credits = read_credits(allowance);
	ListCell *cell;

	foreach (cell, credits)
	{
		BucketRow *credit = lfirst(cell);

		(void) counter_move(allowance, 0, Min(credit->figures.reserved, 0), 0);
		credit->row.mine = true;
		row_delete(&credit->row);
	}
	buckets_forget(allowance);
	return credits != NIL;
}
