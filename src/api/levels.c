/*
 * levels.c
 *		The SQL functions of sql/parts/20_levels.sql.
 */
#include "postgres.h"

#include "api/documents.h"
#include "api/entry.h"
#include "domain/repair/repair.h"

#define DEFAULT_ATTEMPTS 5
#define DEFAULT_RETRY_US (5 * USECS_PER_SEC)

/* The three arguments that all of them begin with, and the shop with the location after it */
static LevelRequest
read_request(FunctionCallInfo fcinfo, int64 least, int shop)
{
	LevelRequest request = {.sku = arg_sku(ARG(0, "sku")), .counted_at = NO_TIME};

	request.quantity = arg_units(ARG(1, "quantity"), least);
	request.idempotency_key = arg_optional_name(ARG(2, "idempotency_key"));
	request.shop = ARG_SHOP_AT(shop);
	request.location = arg_location(ARG(shop + 1, "location"));
	return request;
}

static LevelRequest
read_versioned_request(FunctionCallInfo fcinfo, int64 least, int shop)
{
	LevelRequest request = read_request(fcinfo, least, shop);

	request.has_version = !PG_ARGISNULL(3);
	request.expected_version = request.has_version ? PG_GETARG_INT64(3) : 0;
	request.reason = arg_reason(ARG(4, "reason"));
	return request;
}

STOCK_FUNCTION(create_item, 4, ACCESS_WRITE)
{
	LevelRequest request = {.sku = arg_sku(ARG(0, "sku"))};

	request.quantity = arg_units(ARG(1, "quantity"), 0);
	request.shop = ARG_SHOP_AT(2);
	request.location = arg_location(ARG(3, "location"));
	reply_change(reply, level_create(&request));
}

STOCK_FUNCTION(decrement, 9, ACCESS_WRITE)
{
	LevelRequest request = read_versioned_request(fcinfo, 1, 5);

	request.occurred_at = arg_occurred_at(ARG(7, "occurred_at"));
	request.force = arg_bool_or(ARG(8, "force"), false);
	reply_change(reply, level_decrement(&request));
}

STOCK_FUNCTION(decrement_cas, 8, ACCESS_WRITE)
{
	LevelRequest request = read_request(fcinfo, 1, 6);

	request.max_attempts = arg_int_or(ARG(3, "max_attempts"), DEFAULT_ATTEMPTS);
	request.retry_for_us =
		arg_duration_or(ARG(4, "retry_for"), DURATION_DEADLINE, DEFAULT_RETRY_US);
	request.reason = arg_reason(ARG(5, "reason"));
	reply_change(reply, level_decrement(&request));
}

STOCK_FUNCTION(increment, 8, ACCESS_WRITE)
{
	LevelRequest request = read_versioned_request(fcinfo, 1, 5);

	request.occurred_at = arg_occurred_at(ARG(7, "occurred_at"));
	reply_change(reply, level_increment(&request));
}

STOCK_FUNCTION(set_available, 7, ACCESS_WRITE)
{
	LevelRequest request = read_versioned_request(fcinfo, 0, 5);

	reply_change(reply, level_set_available(&request));
}

STOCK_FUNCTION(set_on_hand, 8, ACCESS_WRITE)
{
	LevelRequest request = read_versioned_request(fcinfo, 0, 6);

	request.counted_at = arg_past_time(ARG(5, "counted_at"));
	reply_change(reply, level_set_on_hand(&request));
}

STOCK_FUNCTION(set_on_hand_batch, 6, ACCESS_WRITE)
{
	TimestampTz counted_at = arg_past_time(ARG(1, "counted_at"));
	int ncounts;
	Count *counts = arg_counts(ARG(0, "counts"), arg_location(ARG(4, "location")), &ncounts);

	reply_expect_many(reply);
	counts_record(ARG_SHOP_AT(3), counts, ncounts, counted_at,
				  arg_bool_or(ARG(2, "create_missing"), false), arg_reason(ARG(5, "reason")));
	for (const Count *count = counts; count < counts + ncounts; count++)
	{
		NullableDatum fields[] = {
			field_text(count->sku),
			FIELD(BoolGetDatum(is_ok(count->verdict))),
			field_text(outcome_words[count->verdict.outcome]),
			{Int64GetDatum(pool_show(count->pool).available), count->pool == NULL},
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
	reply_change(reply, repair_item(ARG_SHOP(), arg_sku(ARG(0, "sku"))));
}

STOCK_FUNCTION(available, 2, ACCESS_READ)
{
	StockItem *item = item_by_sku(ARG_SHOP(), arg_sku(ARG(0, "sku")));

	fcinfo->isnull = item == NULL;
	if (item != NULL)
		reply->result = Int64GetDatum(item_show(item).available);
	reply_count(reply, item != NULL ? ACCEPTED : REFUSED(UNKNOWN_SKU));
}
