/*
 * imports.c
 *	  The JSON argument of import_orders.
 */
#include "postgres.h"

#include "api/documents.h"
#include "api/imports.h"
#include "api/json.h"
#include "tables/schema.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define MAX_IMPORTS 100000

static void
forbid_if(bool wrong, const Json *json, const char *complaint)
{
	require(wrong ? flaw_of(ERRCODE_INVALID_PARAMETER_VALUE, complaint) : NULL, &json->path);
}

static void
read_line(const Json *json, OrderStatus status, ImportLine *line)
{
	enum
	{
		SKU,
		QUANTITY,
		SHIPPED,
		LOCATION
	};
	static const char *const names[] = {"sku", "quantity", "shipped", "location"};
	Json fields[lengthof(names)];

	require(json_fields(json, names, lengthof(names), fields), &json->path);
	require(json_sku(&fields[SKU], &line->sku), &fields[SKU].path);
	require(json_units(&fields[QUANTITY], 1, &line->quantity), &fields[QUANTITY].path);
	if (json_given(&fields[SHIPPED]))
		require(json_units(&fields[SHIPPED], 0, &line->shipped), &fields[SHIPPED].path);
	if (json_given(&fields[LOCATION]))
		require(json_sku(&fields[LOCATION], &line->location), &fields[LOCATION].path);
	forbid_if(line->shipped > line->quantity, &fields[SHIPPED], "must be at most the quantity");
	forbid_if(line->shipped > 0 && status != ORDER_PAID, &fields[SHIPPED],
			  "must be zero unless the order is paid");
}

static void
read_lines(const Json *json, Import *import)
{
	JsonArray array = json_elements(json, MAX_CART_LINES);
	Json element;

	require(array.count == 0 ? &flaw_empty : NULL, &json->path);
	import->lines = palloc0(array.count * sizeof(ImportLine));
	while (json_next(&array, &element))
		read_line(&element, import->status, &import->lines[import->nlines++]);
}

static TimestampTz
time_up_to(const Json *json, TimestampTz latest)
{
	TimestampTz time = json_given(json) ? json_time(json) : NO_TIME;

	forbid_if(time > latest, json, "must not be in the future");
	return time;
}

static void
read_order(const Json *json, Import *import)
{
	enum
	{
		ORDER_KEY,
		STATUS,
		LINES,
		BUYER,
		CREATED_AT,
		EXPIRES_AT,
		PAID_AT,
		PAYMENT_REF
	};
	static const char *const names[] = {"order_key",  "status",		"lines",   "buyer",
										"created_at", "expires_at", "paid_at", "payment_ref"};
	Json fields[lengthof(names)];
	const Flaw *shape = json_fields(json, names, lengthof(names), fields);
	const Flaw *keyless = json_name(&fields[ORDER_KEY], &import->order_key);
	TimestampTz now = GetCurrentTimestamp();
	const char *status = NULL;

	require(shape, &json->path);
	require(keyless, &fields[ORDER_KEY].path);
	require(json_name(&fields[STATUS], &status), &fields[STATUS].path);
	import->status =
		choice_of(status, order_status_names, NUM_ORDER_STATUSES, &fields[STATUS].path);
	read_lines(&fields[LINES], import);
	if (json_given(&fields[BUYER]))
		require(json_name(&fields[BUYER], &import->buyer), &fields[BUYER].path);
	if (json_given(&fields[PAYMENT_REF]))
		require(json_name(&fields[PAYMENT_REF], &import->payment_ref), &fields[PAYMENT_REF].path);
	import->created_at = time_up_to(&fields[CREATED_AT], now);
	import->paid_at = time_up_to(&fields[PAID_AT], now);
	import->expires_at = time_up_to(&fields[EXPIRES_AT], DT_NOEND);
	forbid_if(import->paid_at != NO_TIME && import->status < ORDER_PAID, &fields[PAID_AT],
			  "must be null for an unpaid order");
	forbid_if(import->payment_ref != NULL && import->status == ORDER_PENDING, &fields[PAYMENT_REF],
			  "must be null for a pending order");
}

/* Reading takes nothing but memory, so its errors need no subtransaction. */
static void
read_or_refuse(const Json *json, Import *import)
{
	MemoryContext memory = CurrentMemoryContext;

	PG_TRY();
	{
		read_order(json, import);
		import->receipt.verdict = ACCEPTED;
	}
	PG_CATCH();
	{
		const ErrorData *error;

		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		import->receipt.verdict = REFUSED_WITH(INVALID, detail_of("error", error->message));
	}
	PG_END_TRY();
}

/* A bad row gets a verdict that says why. */
Import *
arg_imports(Argument arg, int *count)
{
	Json json = json_of_argument(arg, MaxAllocSize);
	JsonArray array = json_elements(&json, MAX_IMPORTS);
	Import *imports = palloc0(array.count * sizeof(Import));
	Json element;

	for (int i = 0; json_next(&array, &element); i++)
		read_or_refuse(&element, &imports[i]);
	*count = array.count;
	return imports;
}
