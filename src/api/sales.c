/*
 * sales.c
 *		The SQL functions that run a sale and keep the block list.
 */
#include "postgres.h"

#include "api/entry.h"
#include "domain/sales/block.h"
#include "shared/rate.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#define MAX_SALE_SKUS 100000
#define MAX_TAGS 1000

/* set_sale's rules are its arguments from here on. */
#define FIRST_RULE 2
#define RULE(rule) ARG(FIRST_RULE + RULE_##rule, rule_names[RULE_##rule])

static const char *const rule_names[NUM_SALE_RULES] = {
	[RULE_QUANTITY] = "quantity",
	[RULE_STARTS_AT] = "starts_at",
	[RULE_ENDS_AT] = "ends_at",
	[RULE_PER_BUYER] = "per_buyer",
	[RULE_TTL] = "ttl",
	[RULE_EXCLUSIVE] = "exclusive",
	[RULE_REQUIRED_TAGS] = "required_tags",
	[RULE_MIN_ACCOUNT_AGE] = "min_account_age",
	[RULE_MIN_SPEND] = "min_spend",
	[RULE_MAX_PER_ADDRESS] = "max_per_address",
	[RULE_ADDRESS_WINDOW] = "address_window",
	[RULE_BUYER_RATE] = "buyer_rate",
	[RULE_IP_RATE] = "ip_rate",
};

static const Interval *
rule_interval(Argument arg, DurationKind kind)
{
	return arg_duration_or(arg, kind, 0) > 0 ? DatumGetIntervalP(arg.datum.value) : NULL;
}

/* A rule that no order could be checked against is refused now, not when the sale opens. */
static double
rule_rate(Argument arg)
{
	double rate = arg_given(arg) ? arg_rate(arg) : 0;

	if (rate > 0)
		rate_require();
	return rate;
}

static Numeric
rule_amount(Argument arg)
{
	Numeric amount;

	if (!arg_given(arg))
		return NULL;
	amount = (Numeric) arg_varlena(arg, MAX_NAME_BYTES);
	if (numeric_is_nan(amount) || numeric_is_inf(amount) ||
		DatumGetBool(DirectFunctionCall2(numeric_lt, NumericGetDatum(amount),
										 NumericGetDatum(int64_to_numeric(0)))))
		reject(flaw_of(ERRCODE_INVALID_PARAMETER_VALUE,
					   "must be a finite number that is not negative"),
			   &arg.path);
	return amount;
}

static void
read_rules(FunctionCallInfo fcinfo, SaleRow *rules)
{
	rules->quantity = arg_given(RULE(QUANTITY)) ? arg_units(RULE(QUANTITY), 1) : 0;
	rules->starts_at = arg_optional_time(RULE(STARTS_AT));
	rules->ends_at = arg_optional_time(RULE(ENDS_AT));
	rules->per_buyer = arg_given(RULE(PER_BUYER)) ? arg_units(RULE(PER_BUYER), 1) : 0;
	rules->ttl = rule_interval(RULE(TTL), DURATION_DEADLINE);
	rules->exclusive = arg_bool_or(RULE(EXCLUSIVE), true);
	rules->required_tags = arg_names(RULE(REQUIRED_TAGS), MAX_TAGS, check_name);
	rules->min_account_age = rule_interval(RULE(MIN_ACCOUNT_AGE), DURATION_AGE);
	rules->min_spend = rule_amount(RULE(MIN_SPEND));
	rules->max_per_address = arg_int_or(RULE(MAX_PER_ADDRESS), 0);
	rules->address_window = rule_interval(RULE(ADDRESS_WINDOW), DURATION_AGE);
	rules->buyer_rate = rule_rate(RULE(BUYER_RATE));
	rules->ip_rate = rule_rate(RULE(IP_RATE));

	if (rules->ends_at != NO_TIME && rules->ends_at <= rules->starts_at)
		reject(flaw_of(ERRCODE_INVALID_PARAMETER_VALUE, "must be after starts_at"),
			   &RULE(ENDS_AT).path);
}

STOCK_FUNCTION(set_sale, 17, ACCESS_WRITE)
{
	SaleEdit edit = {.values.sale_key = arg_name(ARG(0, "sale_key"))};

	edit.skus = arg_some_names(ARG(1, "skus"), MAX_SALE_SKUS, check_sku);
	read_rules(fcinfo, &edit.values);
	arg_rule_changes(ARG(FIRST_RULE + NUM_SALE_RULES, "unset"), &fcinfo->args[FIRST_RULE],
					 rule_names, NUM_SALE_RULES, edit.changes);
	edit.values.shop = ARG_SHOP();
	reply_verdict(reply, sale_set(&edit));
}

STOCK_FUNCTION(end_sale, 2, ACCESS_WRITE)
{
	reply_verdict(reply, sale_end(ARG_SHOP(), arg_name(ARG(0, "sale_key"))));
}

STOCK_FUNCTION(sale_status, 2, ACCESS_READ)
{
	SaleStatus status = sale_read_status(ARG_SHOP(), arg_name(ARG(0, "sale_key")));
	bool known = status.sale != NULL;
	NullableDatum fields[] = {
		field_text(status.phase),
		field_time(status.now),
		field_time(known ? status.sale->stored.starts_at : NO_TIME),
		field_time(known ? status.sale->stored.ends_at : NO_TIME),
		known ? field_duration(status.starts_in_us) : NULL_FIELD,
		{Int64GetDatum(status.remaining), !known},
	};

	reply_row(reply, fields, lengthof(fields));
	reply_count(reply, known ? ACCEPTED : REFUSED(UNKNOWN_SALE));
}

static BlockRow
read_entry(FunctionCallInfo fcinfo)
{
	BlockRow entry = {.buyer = arg_optional_name(ARG(0, "buyer"))};

	if (!PG_ARGISNULL(1))
		entry.network = network_normalize(PG_GETARG_INET_PP(1));
	else if (entry.buyer == NULL)
		reject(flaw_of(ERRCODE_NULL_VALUE_NOT_ALLOWED, "and network must not both be null"),
			   &ARG(0, "buyer").path);
	entry.shop = ARG_SHOP();
	return entry;
}

STOCK_FUNCTION(block, 5, ACCESS_WRITE)
{
	BlockRow entry = read_entry(fcinfo);

	entry.until = arg_optional_time(ARG(2, "until"));
	entry.reason = arg_reason(ARG(3, "reason"));
	reply_verdict(reply, block_add(entry));
}

STOCK_FUNCTION(unblock, 3, ACCESS_WRITE)
{
	reply_verdict(reply, block_remove(read_entry(fcinfo)));
}
