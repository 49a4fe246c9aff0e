/*
 * settings.c
 *		The stock.* settings.
 */
#include "postgres.h"

#include <math.h>

#include "shared/settings.h"
#include "tables/compat.h"

Settings stock_settings = {.expiry = true, .rate_limit_keys = 65536, .max_databases = 1024};

/* Durations are strings: an integer of milliseconds ends at 24 days, and cannot say "off". */
static char *order_ttl = NULL;
static char *payment_timeout = NULL;

/* Zero for off, and negative if it is no duration or too long */
static int64
parse_duration(const char *value)
{
	double seconds;

	if (pg_strcasecmp(value, "off") == 0)
		return 0;
	if (!parse_real(value, &seconds, GUC_UNIT_S, NULL) || seconds < 0 ||
		seconds * USECS_PER_SEC > MAX_DEADLINE_US)
		return -1;
	return (int64) rint(seconds * USECS_PER_SEC);
}

static bool
check_order_ttl(char **value, void **extra pg_attribute_unused(),
				GucSource source pg_attribute_unused())
{
	if (parse_duration(*value) > 0)
		return true;
	GUC_check_errdetail(
		"It must be a duration above zero and at most 366d, in ms, s, min, h or d.");
	return false;
}

static bool
check_payment_timeout(char **value, void **extra pg_attribute_unused(),
					  GucSource source pg_attribute_unused())
{
	if (parse_duration(*value) >= 0)
		return true;
	GUC_check_errdetail("It must be \"off\" or a duration of at most 366d, in ms, s, min, h or d.");
	return false;
}

static void
assign_order_ttl(const char *value, void *extra pg_attribute_unused())
{
	stock_settings.order_ttl_us = parse_duration(value);
}

static void
assign_payment_timeout(const char *value, void *extra pg_attribute_unused())
{
	stock_settings.payment_timeout_us = parse_duration(value);
}

static void
define_size(const char *name, const char *description, int *value, int least, int most)
{
	DefineCustomIntVariable(name, description, NULL, value, *value, least, most, PGC_POSTMASTER, 0,
							NULL, NULL, NULL);
}

void
settings_define(void)
{
	DefineCustomStringVariable("stock.order_ttl", "How long a pending order holds its units.",
							   "Used when neither the call nor the order's sale gives a ttl.",
							   &order_ttl, "15min", PGC_USERSET, 0, check_order_ttl,
							   assign_order_ttl, NULL);
	DefineCustomStringVariable(
		"stock.payment_timeout", "How long an order may stay paying before it is cancelled.",
		"Used when begin_payment is given no pay_within.", &payment_timeout, "off", PGC_USERSET, 0,
		check_payment_timeout, assign_payment_timeout, NULL);
	DefineCustomBoolVariable("stock.expiry", "Lets the background worker cancel overdue orders.",
							 NULL, &stock_settings.expiry, true, PGC_SUSET, 0, NULL, NULL, NULL);

	/* Only a preloaded library may define these, and only then may it claim the prefix. */
	if (!process_shared_preload_libraries_in_progress)
		return;
	define_size("stock.rate_limit_keys",
				"How many keys the rate limiter tracks, in all databases together.",
				&stock_settings.rate_limit_keys, 16, 1 << 26);
	define_size("stock.max_databases",
				"How many databases the background worker and the statistics serve.",
				&stock_settings.max_databases, 1, 1 << 16);
	MarkGUCPrefixReserved("stock");
}
