/*
 * leases.c
 *		The SQL functions of sql/parts/50_leases.sql.
 */
#include "postgres.h"

#include "api/entry.h"
#include "domain/lease.h"
#include "shared/rate.h"

static int64
try_named_limit(FunctionCallInfo fcinfo)
{
	RateLimit limit = {.key = {.kind = RATE_NAMED, .name = arg_name(ARG(0, "key"))}};

	limit.rate = arg_rate(ARG(1, "rate"));
	limit.burst = arg_int_or(ARG(2, "burst"), 0);
	limit.key.shop = ARG_SHOP();
	return rate_try(&limit, 1);
}

STOCK_FUNCTION(rate_limit, 4, ACCESS_NO_TABLES)
{
	int64 retry_us = try_named_limit(fcinfo);
	NullableDatum fields[] = {FIELD(BoolGetDatum(retry_us == 0)), field_duration(retry_us)};

	reply_row(reply, fields, lengthof(fields));
	reply_count(reply, retry_us == 0 ? ACCEPTED : REFUSED(RATE_LIMITED));
}

static void
reply_lease(Reply *reply, Lease lease)
{
	NullableDatum fields[] = {
		FIELD(BoolGetDatum(lease.outcome == OUTCOME_OK)),
		field_text(outcome_words[lease.outcome]),
		{Int64GetDatum(lease.token), lease.outcome != OUTCOME_OK},
		field_time(lease.expires_at),
	};

	reply_row(reply, fields, lengthof(fields));
	reply_count(reply, (Verdict){.outcome = lease.outcome});
}

STOCK_FUNCTION(acquire_lease, 4, ACCESS_WRITE)
{
	const char *name = arg_name(ARG(0, "name"));
	int64 ttl_us = arg_duration(ARG(1, "ttl"), DURATION_DEADLINE);

	reply_lease(reply, lease_acquire(ARG_SHOP(), name, ttl_us,
									 arg_duration_or(ARG(2, "wait"), DURATION_WAIT, 0)));
}

STOCK_FUNCTION(renew_lease, 4, ACCESS_WRITE)
{
	const char *name = arg_name(ARG(0, "name"));
	int64 token = DatumGetInt64(arg_value(ARG(1, "token")));

	reply_lease(reply, lease_renew(ARG_SHOP(), name, token,
								   arg_duration(ARG(2, "ttl"), DURATION_DEADLINE)));
}

STOCK_FUNCTION(release_lease, 3, ACCESS_WRITE)
{
	const char *name = arg_name(ARG(0, "name"));

	reply_lease(reply, lease_release(ARG_SHOP(), name, DatumGetInt64(arg_value(ARG(1, "token")))));
}
