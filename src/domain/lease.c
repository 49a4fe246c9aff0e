/*
 * lease.c
 *		Named locks that outlive their transaction, with fencing tokens.
 *
 * A token is the clock in microseconds since 1970, or one above the name's last
 * token if that is more.  So tokens keep rising after the row is lost, whether to
 * a restore or to the deletion of old leases, unless the clock goes back.
 */
#include "postgres.h"

#include "domain/lease.h"
#include "miscadmin.h"
#include "tables/call.h"
#include "tables/row.h"
#include "tables/sql.h"
#include "utils/timestamp.h"

#define FIRST_POLL_US 1000
#define LONGEST_POLL_US 20000
#define FORGET_AT_ONCE 10000

static int64
clock_token(TimestampTz now)
{
	return now + (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;
}

static bool
is_held(const LeaseRow *lease)
{
	return !lease->released && lease->expires_at > GetCurrentTimestamp();
}

static void
begin_term(LeaseRow *lease, int64 ttl_us)
{
	TimestampTz now = GetCurrentTimestamp();

	lease->token = Max(lease->token + 1, clock_token(now));
	lease->expires_at = now + ttl_us;
	lease->released = false;
}

/*
 * Reads the name's row, or inserts one for a new term, and locks it unless the
 * lease is held.  A holder that has not committed is a holder, so it waits only
 * for whoever is deleting an old lease.
 */
static Claim
claim_name(LeaseRow *lease, int64 ttl_us)
{
	for (;;)
	{
		Claim claim = CLAIM_EXISTS;

		*lease = (LeaseRow){.name = lease->name, .shop = lease->shop};
		if (!row_find(LEASE_BY_NAME, &lease->row))
		{
			begin_term(lease, ttl_us);
			claim = row_claim(LEASE_BY_NAME, &lease->row, false);
		}
		if (claim != CLAIM_EXISTS)
			return claim;
		if (is_held(lease) || (row_is_busy(&lease->row) && !lease->row.doomed))
			return CLAIM_BUSY;
		if (row_is_busy(&lease->row))
			row_await(&lease->row);
		else if (row_try_lock(&lease->row))
			return CLAIM_EXISTS;
		CHECK_FOR_INTERRUPTS();
	}
}

static Lease
try_acquire(const char *shop, const char *name, int64 ttl_us)
{
	LeaseRow lease = {.name = name, .shop = shop};
	Claim claim = claim_name(&lease, ttl_us);

	if (claim == CLAIM_BUSY)
		return (Lease){OUTCOME_HELD, 0,
					   ItemPointerIsValid(&lease.row.tid) && is_held(&lease) ? lease.expires_at
																			 : NO_TIME};
	if (claim == CLAIM_EXISTS)
	{
		begin_term(&lease, ttl_us);
		row_update(&lease.row);
	}
	return (Lease){OUTCOME_OK, lease.token, lease.expires_at};
}

/* It polls, holding nothing, because a committed holder has no lock to queue on. */
Lease
lease_acquire(const char *shop, const char *name, int64 ttl_us, int64 wait_us)
{
	TimestampTz deadline = GetCurrentTimestamp() + wait_us;

	for (int64 poll_us = FIRST_POLL_US;; poll_us = Min(poll_us * 2, LONGEST_POLL_US))
	{
		Lease lease = try_acquire(shop, name, ttl_us);
		int64 left_us = deadline - GetCurrentTimestamp();

		if (lease.outcome == OUTCOME_OK || left_us <= 0)
			return lease;
		call_sleep(Min(poll_us, left_us));
	}
}

/* Looks before it locks, so that a former holder does not wait for its successor. */
static bool
lock_as_holder(LeaseRow *lease, int64 token)
{
	return row_find(LEASE_BY_NAME, &lease->row) && lease->token == token && is_held(lease) &&
		   row_lock(LEASE_BY_NAME, &lease->row) && lease->token == token && is_held(lease);
}

static Lease
end_term_after(const char *shop, const char *name, int64 token, int64 ttl_us)
{
	LeaseRow lease = {.name = name, .shop = shop};

	if (!lock_as_holder(&lease, token))
		return (Lease){OUTCOME_NOT_HOLDER, 0, NO_TIME};
	lease.expires_at = GetCurrentTimestamp() + ttl_us;
	lease.released = ttl_us == 0;
	row_update(&lease.row);
	return (Lease){OUTCOME_OK, lease.token, lease.expires_at};
}

Lease
lease_renew(const char *shop, const char *name, int64 token, int64 ttl_us)
{
	return end_term_after(shop, name, token, ttl_us);
}

Lease
lease_release(const char *shop, const char *name, int64 token)
{
	return end_term_after(shop, name, token, 0);
}

/* Deletes leases that ended an hour ago and whose token the clock has passed.  Returns whether that
 * was all. */
bool
leases_forget_old(void)
{
	int64 deleted;

	sql_numbers(
		"WITH gone AS (DELETE FROM stock.lease_record WHERE ctid = ANY (ARRAY("
		"  SELECT ctid FROM stock.lease_record WHERE expires_at < now() - interval '1 hour' AND token < $1"
		"  LIMIT " CppAsString2(FORGET_AT_ONCE) " FOR UPDATE SKIP LOCKED)) RETURNING 1) "
												"SELECT count(*) FROM gone",
		clock_token(GetCurrentTimestamp()), &deleted, 1);
	return deleted < FORGET_AT_ONCE;
}
