/*
 * policies.c
 *	  The SQL functions of sql/parts/27_policies.sql.
 */
#include "postgres.h"

#include "api/documents.h"
#include "api/entry.h"
#include "domain/availability.h"
#include "domain/levels/policy.h"
#include "domain/settle.h"

#define MAX_LISTED_SKUS 10000

/* set_policy's rules are its arguments from here on. */
#define FIRST_RULE 1
#define RULE(rule) ARG(FIRST_RULE + POLICY_##rule, rule_names[POLICY_##rule])

static const char *const rule_names[NUM_POLICY_RULES] = {
	[POLICY_SAFETY_STOCK] = "safety_stock",
	[POLICY_LOW_STOCK] = "low_stock",
	[POLICY_BACKORDER_LIMIT] = "backorder_limit",
	[POLICY_SELL_INCOMING] = "sell_incoming",
};

static int64
units_or(Argument arg, int64 fallback)
{
	return arg_given(arg) ? arg_units(arg, 0) : fallback;
}

STOCK_FUNCTION(set_policy, 8, ACCESS_WRITE)
{
	PolicyEdit edit = {.sku = arg_sku(ARG(0, "sku"))};

	edit.values.safety_stock = units_or(RULE(SAFETY_STOCK), 0);
	edit.values.low_stock = units_or(RULE(LOW_STOCK), NO_NUMBER);
	edit.values.backorder_limit = units_or(RULE(BACKORDER_LIMIT), 0);
	edit.values.sell_incoming = arg_bool_or(RULE(SELL_INCOMING), false);
	edit.location = arg_location(ARG(5, "location"));
	arg_rule_changes(ARG(6, "unset"), &fcinfo->args[FIRST_RULE], rule_names, NUM_POLICY_RULES,
					 edit.changes);
	edit.values.shop = ARG_SHOP();
	reply_change(reply, policy_set(&edit));
}

STOCK_FUNCTION(settle, 0, ACCESS_WRITE)
{
	(void) fcinfo;
	reply->result = Int64GetDatum(settle_all());
	reply_count(reply, ACCEPTED);
}

static void
reply_availability(const Availability *found, void *reply)
{
	NullableDatum fields[] = {
		field_text(found->sku),
		field_text(found->state),
		{Int64GetDatum(found->available), !found->known},
		{Int64GetDatum(found->backorderable), !found->known},
		field_time(found->due_at),
	};

	reply_row(reply, fields, lengthof(fields));
}

STOCK_FUNCTION(availability, 3, ACCESS_READ)
{
	const List *skus = arg_names(ARG(0, "skus"), MAX_LISTED_SKUS, check_sku);
	Enquiry enquiry = {.locations = arg_locations(ARG(1, "locations")),
					   .receive = reply_availability,
					   .arg = reply};

	enquiry.shop = ARG_SHOP();
	reply_expect_many(reply);
	if (PG_ARGISNULL(0))
		availability_of_all(&enquiry);
	else
		availability_of_skus(&enquiry, skus);
	reply_count(reply, ACCEPTED);
}
