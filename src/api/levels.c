/*
 * levels.c
 *		The SQL functions of sql/parts/20_levels.sql.
 */
#include "postgres.h"

#include "api/documents.h"
#include "api/entry.h"
#include "utils/timestamp.h"

#define DEFAULT_ATTEMPTS 5
#define DEFAULT_RETRY_US (5 * USECS_PER_SEC)

/* The three arguments that all of them begin with, and the shop */
static LevelRequest
read_request(FunctionCallInfo fcinfo, int64 least)
{
	LevelRequest request = {.sku = arg_sku(ARG(0, "sku")), .counted_at = NO_TIME};

	request.quantity = arg_units(ARG(1, "quantity"), least);
	request.idempotency_key = arg_optional_name(ARG(2, "idempotency_key"));
	request.shop = ARG_SHOP();
	return request;
}

static LevelRequest
read_versioned_request(FunctionCallInfo fcinfo, int64 least)
{
	LevelRequest request = read_request(fcinfo, least);

	request.has_version = !PG_ARGISNULL(3);
	request.expected_version = request.has_version ? PG_GETARG_INT64(3) : 0;
	request.reason = arg_reason(ARG(4, "reason"));
	return request;
}

static TimestampTz
arg_counted_at(Argument arg)
{
	TimestampTz counted_at = arg_optional_time(arg);

	if (counted_at > GetCurrentTimestamp())
		reject(flaw_of(ERRCODE_INVALID_PARAMETER_VALUE, "must not be in the future"), &arg.path);
	return counted_at;
}

STOCK_FUNCTION(create_item, 3, ACCESS_WRITE)
{
	const char *sku = arg_sku(ARG(0, "sku"));

	reply_change(reply, level_create(ARG_SHOP(), sku, arg_units(ARG(1, "quantity"), 0)));
}

STOCK_FUNCTION(decrement, 6, ACCESS_WRITE)
{
	LevelRequest request = read_versioned_request(fcinfo, 1);

	reply_change(reply, level_decrement(&request));
}

STOCK_FUNCTION(decrement_cas, 7, ACCESS_WRITE)
{
	LevelRequest request = read_request(fcinfo, 1);

	request.max_attempts = arg_int_or(ARG(3, "max_attempts"), DEFAULT_ATTEMPTS);
	request.retry_for_us =
		arg_duration_or(ARG(4, "retry_for"), DURATION_DEADLINE, DEFAULT_RETRY_US);
	request.reason = arg_reason(ARG(5, "reason"));
	reply_change(reply, level_decrement(&request));
}

STOCK_FUNCTION(increment, 6, ACCESS_WRITE)
{
	LevelRequest request = read_versioned_request(fcinfo, 1);

	reply_change(reply, level_increment(&request));
}

STOCK_FUNCTION(set_available, 6, ACCESS_WRITE)
{
	LevelRequest request = read_versioned_request(fcinfo, 0);

	reply_change(reply, level_set_available(&request));
}

STOCK_FUNCTION(set_on_hand, 7, ACCESS_WRITE)
{
	LevelRequest request = read_versioned_request(fcinfo, 0);

	request.counted_at = arg_counted_at(ARG(5, "counted_at"));
	reply_change(reply, level_set_on_hand(&request));
}

STOCK_FUNCTION(set_on_hand_batch, 4, ACCESS_WRITE)
{
	TimestampTz counted_at = arg_counted_at(ARG(1, "counted_at"));
	int ncounts;
	Count *counts = arg_counts(ARG(0, "counts"), &ncounts);

	reply_expect_many(reply);
	counts_record(ARG_SHOP(), counts, ncounts, counted_at,
				  arg_bool_or(ARG(2, "create_missing"), false));
	for (const Count *count = counts; count < counts + ncounts; count++)
	{
		NullableDatum fields[] = {
			field_text(count->sku),
			FIELD(BoolGetDatum(is_ok(count->verdict))),
			field_text(outcome_words[count->verdict.outcome]),
			count->item != NULL
				? FIELD(Int64GetDatum(counter_level(count->item->counter).figures.available))
				: NULL_FIELD,
			field_json(count->verdict.detail),
		};

		reply_row(reply, fields, lengthof(fields));
		reply_count(reply, count->verdict);
	}
}

STOCK_FUNCTION(lock_item, 2, ACCESS_WRITE)
{
	reply_change(reply, level_lock(ARG_SHOP(), arg_sku(ARG(0, "sku"))));
}

STOCK_FUNCTION(archive_item, 3, ACCESS_WRITE)
{
	reply_change(reply, level_archive(ARG_SHOP(), arg_sku(ARG(0, "sku")),
									  arg_bool_or(ARG(1, "archived"), true)));
}

STOCK_FUNCTION(repair, 2, ACCESS_WRITE)
{
	reply_change(reply, level_repair(ARG_SHOP(), arg_sku(ARG(0, "sku"))));
}

STOCK_FUNCTION(available, 2, ACCESS_READ)
{
	StockItem *item = item_by_sku(ARG_SHOP(), arg_sku(ARG(0, "sku")));

	fcinfo->isnull = item == NULL;
	if (item != NULL)
		reply->result = Int64GetDatum(counter_level(item->counter).figures.available);
	reply_count(reply, item != NULL ? ACCEPTED : REFUSED(UNKNOWN_SKU));
}
