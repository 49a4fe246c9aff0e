/*
 * json.c
 *		Typed values out of jsonb.  Nothing here descends by itself, so depth
 *		costs nothing.
 */
#include "postgres.h"

#include <math.h>

#include "api/json.h"
#include "buckets/figures.h"
#include "domain/duration.h"
#include "domain/sales/block.h"
#include "shared/text.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* As much of an unknown field's name as a message shows */
#define SHOWN_BYTES 64

#define LARGE_DOCUMENT_BYTES 8192
#define WORK_BYTES_PER_BYTE 32
#define MOST_KEPT_BYTES ((size_t) 8 * 1024 * 1024)

static const Flaw *
must_be(const Json *json, const char *what)
{
	return json_given(json) ? flaw_of(ERRCODE_INVALID_PARAMETER_VALUE, psprintf("must be %s", what))
							: &flaw_null;
}

/*
 * The GNU C library returns a call's memory to the kernel afterwards, and the next call has to
 * fault it in again.  It keeps up to twice the largest block that has been freed, though.  So this
 * frees one that is about as large as the work on the document will need, and costs nothing
 * untouched.
 */
static void
have_memory_kept(size_t document_bytes)
{
	if (document_bytes >= LARGE_DOCUMENT_BYTES)
		pfree(palloc(Min(document_bytes * WORK_BYTES_PER_BYTE, MOST_KEPT_BYTES / 2)));
}

Json
json_of_argument(Argument arg, size_t most_bytes)
{
	Json json = {.value.type = jbvNull, .path = arg.path};

	if (arg_given(arg))
	{
		Jsonb *jsonb = (Jsonb *) arg_varlena(arg, most_bytes);

		have_memory_kept(VARSIZE(jsonb));
		if (!JsonbExtractScalar(&jsonb->root, &json.value))
			JsonbToJsonbValue(jsonb, &json.value);
	}
	return json;
}

JsonArray
json_elements(const Json *json, int most)
{
	JsonArray array = {.array = json};
	JsonbValue start;

	if (json->value.type != jbvBinary || !JsonContainerIsArray(json->value.val.binary.data))
		reject(must_be(json, "a JSON array"), &json->path);
	array.count = (int) JsonContainerSize(json->value.val.binary.data);
	if (array.count > most)
		reject(flaw_of(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
					   psprintf("must have at most %d elements", most)),
			   &json->path);
	array.iterator = JsonbIteratorInit(json->value.val.binary.data);
	(void) JsonbIteratorNext(&array.iterator, &start, true);
	return array;
}

bool
json_next(JsonArray *array, Json *element)
{
	CHECK_FOR_INTERRUPTS();
	element->path = (Path){&array->array->path, NULL, array->next++};
	return JsonbIteratorNext(&array->iterator, &element->value, true) == WJB_ELEM;
}

static int
find_name(const JsonbValue *key, const char *const *names, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (strlen(names[i]) == (size_t) key->val.string.len &&
			memcmp(names[i], key->val.string.val, key->val.string.len) == 0)
			return i;
	}
	return -1;
}

/* Sets a field for each name, even if the object has others as well, which is a flaw. */
const Flaw *
json_fields(const Json *json, const char *const *names, int count, Json *fields)
{
	const Flaw *flaw = NULL;
	JsonbIterator *iterator;
	JsonbValue key;

	for (int i = 0; i < count; i++)
		fields[i] = (Json){.value.type = jbvNull, .path = {&json->path, names[i], 0}};
	if (json->value.type != jbvBinary || !JsonContainerIsObject(json->value.val.binary.data))
		return must_be(json, "a JSON object");

	iterator = JsonbIteratorInit(json->value.val.binary.data);
	(void) JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		int i = find_name(&key, names, count);
		JsonbValue ignored;

		if (i < 0 && flaw == NULL)
			flaw = flaw_of(
				ERRCODE_INVALID_PARAMETER_VALUE,
				psprintf("has an unknown field \"%.*s\"",
						 clipped_length(key.val.string.val, key.val.string.len, SHOWN_BYTES),
						 key.val.string.val));
		(void) JsonbIteratorNext(&iterator, i >= 0 ? &fields[i].value : &ignored, true);
	}
	return flaw;
}

/* A short number such as 1e100000 is long in print; this keeps it from being printed. */
static bool
is_too_long(Numeric number)
{
	static Datum limit = 0;

	if (limit == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		limit = DirectFunctionCall3(numeric_in, CStringGetDatum("1e" CppAsString2(MAX_NAME_BYTES)),
									InvalidOid, Int32GetDatum(-1));
		MemoryContextSwitchTo(caller);
	}
	return DatumGetBool(DirectFunctionCall2(
		numeric_ge, DirectFunctionCall1(numeric_abs, NumericGetDatum(number)), limit));
}

/* A string as it is, or a whole number in digits.  The text is not terminated. */
static const Flaw *
string_or_whole_number(const Json *json, const char *what, const char **text, size_t *length)
{
	if (json->value.type == jbvString)
	{
		*text = json->value.val.string.val;
		*length = json->value.val.string.len;
		return NULL;
	}
	if (json->value.type != jbvNumeric)
		return must_be(json, what);
	if (is_too_long(json->value.val.numeric))
		return flaw_of(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, "has too many digits");
	*text = numeric_normalize(json->value.val.numeric);
	*length = strlen(*text);
	return strchr(*text, '.') == NULL ? NULL : must_be(json, what);
}

static const Flaw *
checked_name(const Json *json, NameCheck check, const char **name)
{
	const char *text = NULL;
	size_t length = 0;
	const Flaw *flaw = string_or_whole_number(json, "a string or a whole number", &text, &length);

	return flaw != NULL ? flaw : check(text, length, name);
}

const Flaw *
json_name(const Json *json, const char **name)
{
	return checked_name(json, check_name, name);
}

const Flaw *
json_sku(const Json *json, const char **sku)
{
	return checked_name(json, check_sku, sku);
}

/* Most quantities are small integers, which can be read without printing them. */
static bool
is_plain_integer(const Json *json, int64 *integer)
{
	bool too_large = false;

	if (json->value.type != jbvNumeric ||
		DatumGetInt32(
			DirectFunctionCall1(numeric_scale, NumericGetDatum(json->value.val.numeric))) != 0)
		return false;
	*integer = numeric_int4_opt_error(json->value.val.numeric, &too_large);
	return !too_large;
}

const Flaw *
json_units(const Json *json, int64 least, int64 *units)
{
	const char *what = "a whole number or a string of digits";
	const char *text = "";
	size_t length = 0;
	const Flaw *flaw;

	if (is_plain_integer(json, units))
		return check_units(*units, least);
	flaw = string_or_whole_number(json, what, &text, &length);
	if (flaw != NULL)
		return flaw;
	if (json->value.type == jbvNumeric && text[0] == '-')
		return check_units(-1, least);
	*units = 0;
	for (size_t i = 0; i < length; i++)
	{
		if (text[i] < '0' || text[i] > '9')
			return must_be(json, what);
		*units = Min(*units * 10 + (text[i] - '0'), MAX_UNITS + 1);
	}
	return length > 0 ? check_units(*units, least) : must_be(json, what);
}

const char *
json_text(const Json *json)
{
	if (json->value.type != jbvString)
		reject(must_be(json, "a string"), &json->path);
	return pnstrdup(json->value.val.string.val, json->value.val.string.len);
}

/*
 * Reads a string with a type's input function, and words a failure so that it
 * names the field.  The error needs no subtransaction, as another replaces it.
 */
static Datum
parse_string(const Json *json, PGFunction input, const char *what)
{
	MemoryContext memory = CurrentMemoryContext;
	Datum value;

	if (json->value.type != jbvString || json->value.val.string.len > MAX_NAME_BYTES)
		reject(must_be(json, what), &json->path);
	PG_TRY();
	{
		value = DirectFunctionCall3(input, CStringGetDatum(json_text(json)), InvalidOid,
									Int32GetDatum(-1));
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		FlushErrorState();
		reject(must_be(json, what), &json->path);
	}
	PG_END_TRY();
	return value;
}

/* A ttl, in microseconds */
int64
json_deadline(const Json *json)
{
	int64 duration;

	if (json->value.type == jbvNumeric)
	{
		double seconds = DatumGetFloat8(DirectFunctionCall1(
			numeric_float8_no_overflow, NumericGetDatum(json->value.val.numeric)));

		duration = (int64) rint(Max(Min(seconds, PG_INT32_MAX), -1) * USECS_PER_SEC);
	}
	else
		duration = duration_us(DatumGetIntervalP(
			parse_string(json, interval_in, "a number of seconds or an interval")));
	require(check_duration(duration, DURATION_DEADLINE), &json->path);
	return duration;
}

TimestampTz
json_time(const Json *json)
{
	TimestampTz time = DatumGetTimestampTz(parse_string(json, timestamptz_in, "a timestamp"));

	require(check_time(time), &json->path);
	return time;
}

/* Drivers often give amounts of money as strings. */
Numeric
json_number(const Json *json)
{
	Numeric number = json->value.type == jbvNumeric
						 ? json->value.val.numeric
						 : DatumGetNumeric(parse_string(json, numeric_in, "a number"));

	if (numeric_is_nan(number) || numeric_is_inf(number))
		reject(must_be(json, "a finite number"), &json->path);
	return number;
}

/* A mask, as in the text of an inet column, is ignored. */
inet *
json_ip(const Json *json)
{
	inet *ip = DatumGetInetP(parse_string(json, inet_in, "an IP address"));

	ip_bits(ip) = ip_maxbits(ip);
	return network_normalize(ip);
}

bool
json_bool(const Json *json)
{
	if (json->value.type != jbvBool)
		reject(must_be(json, "true or false"), &json->path);
	return json->value.val.boolean;
}
