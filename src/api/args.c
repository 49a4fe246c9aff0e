/*
 * args.c
 *		Reading and checking SQL arguments.
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "api/args.h"
#include "catalog/pg_type.h"
#include "domain/duration.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#define MAX_REASON_BYTES 1024
#define MAX_UNSET 1000

/* With the white space around it */
#define MAX_RAW_SKU_BYTES 65536

Datum
arg_value(Argument arg)
{
	require(arg.datum.isnull ? &flaw_null : NULL, &arg.path);
	return arg.datum.value;
}

/* The size is checked first, so that a huge value is neither fetched nor decompressed. */
struct varlena *
arg_varlena(Argument arg, size_t most_bytes)
{
	require(check_size(toast_raw_datum_size(arg_value(arg)) - VARHDRSZ, most_bytes), &arg.path);
	return PG_DETOAST_DATUM(arg.datum.value);
}

bool
arg_bool_or(Argument arg, bool fallback)
{
	return arg_given(arg) ? DatumGetBool(arg.datum.value) : fallback;
}

int64
arg_units(Argument arg, int64 least)
{
	require(check_units(DatumGetInt64(arg_value(arg)), least), &arg.path);
	return DatumGetInt64(arg.datum.value);
}

/* Any bigint above zero */
int64
arg_limit_or(Argument arg, int64 fallback)
{
	int64 limit = arg_given(arg) ? DatumGetInt64(arg.datum.value) : fallback;

	require(check_units(Min(limit, 1), 1), &arg.path);
	return limit;
}

/* Any integer above zero */
int
arg_int_or(Argument arg, int fallback)
{
	if (!arg_given(arg))
		return fallback;
	require(check_units(DatumGetInt32(arg.datum.value), 1), &arg.path);
	return DatumGetInt32(arg.datum.value);
}

double
arg_rate(Argument arg)
{
	double rate = DatumGetFloat8(arg_value(arg));

	if (!isfinite(rate) || rate <= 0)
		reject(flaw_of(ERRCODE_INVALID_PARAMETER_VALUE, "must be a finite number above zero"),
			   &arg.path);
	return rate;
}

int64
arg_duration(Argument arg, DurationKind kind)
{
	int64 duration = duration_us(DatumGetIntervalP(arg_value(arg)));

	require(check_duration(duration, kind), &arg.path);
	return duration;
}

int64
arg_duration_or(Argument arg, DurationKind kind, int64 fallback_us)
{
	return arg_given(arg) ? arg_duration(arg, kind) : fallback_us;
}

TimestampTz
arg_optional_time(Argument arg)
{
	if (!arg_given(arg))
		return NO_TIME;
	require(check_time(DatumGetTimestampTz(arg.datum.value)), &arg.path);
	return DatumGetTimestampTz(arg.datum.value);
}

TimestampTz
arg_past_time(Argument arg)
{
	TimestampTz time = arg_optional_time(arg);

	if (time > GetCurrentTimestamp())
		reject(flaw_of(ERRCODE_INVALID_PARAMETER_VALUE, "must not be in the future"), &arg.path);
	return time;
}

/* NULL for now */
const TimestampTz *
arg_occurred_at(Argument arg)
{
	TimestampTz time = arg_past_time(arg);

	return arg_given(arg) ? memcpy(palloc(sizeof(time)), &time, sizeof(time)) : NULL;
}

const char *
arg_name(Argument arg)
{
	const text *value = arg_varlena(arg, MAX_NAME_BYTES);
	const char *name = NULL;

	require(check_name(VARDATA(value), VARSIZE(value) - VARHDRSZ, &name), &arg.path);
	return name;
}

const char *
arg_optional_name(Argument arg)
{
	return arg_given(arg) ? arg_name(arg) : NULL;
}

const char *
arg_sku(Argument arg)
{
	const text *value;
	const char *sku = NULL;

	if (toast_raw_datum_size(arg_value(arg)) > MAX_RAW_SKU_BYTES)
		require(check_size(MAX_RAW_SKU_BYTES, MAX_NAME_BYTES), &arg.path);
	value = DatumGetTextPP(arg.datum.value);
	require(check_sku(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value), &sku), &arg.path);
	return sku;
}

/* NULL if it is not given */
const char *
arg_location(Argument arg)
{
	return arg_given(arg) ? arg_sku(arg) : NULL;
}

const char *
arg_reason(Argument arg)
{
	return arg_given(arg) ? text_to_cstring(arg_varlena(arg, MAX_REASON_BYTES)) : NULL;
}

/* The elements of a text[]; NIL if it is null or empty. */
List *
arg_names(Argument arg, int most, NameCheck check)
{
	List *names = NIL;
	ArrayType *array;
	Datum *elements;
	bool *nulls;
	int count;

	if (!arg_given(arg))
		return NIL;
	array = (ArrayType *) arg_varlena(arg, (size_t) most * 2 * MAX_NAME_BYTES);
	if (ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) > most)
		reject(flaw_of(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
					   psprintf("must have at most %d elements", most)),
			   &arg.path);

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		Path path = {&arg.path, NULL, i + 1};
		const char *name = NULL;
		const text *element;

		require(nulls[i] ? &flaw_null : NULL, &path);
		element = DatumGetTextPP(elements[i]);
		require(check(VARDATA_ANY(element), VARSIZE_ANY_EXHDR(element), &name), &path);
		names = lappend(names, unconstify(char *, name));
	}
	return names;
}

/* NIL only if it is null */
List *
arg_some_names(Argument arg, int most, NameCheck check)
{
	List *names = arg_names(arg, most, check);

	require(arg_given(arg) && names == NIL ? &flaw_empty : NULL, &arg.path);
	return names;
}

/* The position of a name in a list of choices */
int
choice_of(const char *name, const char *const *choices, int nchoices, const Path *path)
{
	StringInfoData complaint;

	for (int i = 0; i < nchoices; i++)
	{
		if (strcmp(name, choices[i]) == 0)
			return i;
	}
	initStringInfo(&complaint);
	appendStringInfo(&complaint, "has \"%s\", which is not one of", name);
	for (int i = 0; i < nchoices; i++)
		appendStringInfo(&complaint, "%s %s", i > 0 ? "," : "", choices[i]);
	reject(flaw_of(ERRCODE_INVALID_PARAMETER_VALUE, complaint.data), path);
}

/* Which of these rules a call changes: those that it gives a value, and those that it unsets */
void
arg_rule_changes(Argument unset, const NullableDatum *values, const char *const *names, int count,
				 bool *changes)
{
	ListCell *cell;

	for (int rule = 0; rule < count; rule++)
		changes[rule] = !values[rule].isnull;
	foreach (cell, arg_names(unset, MAX_UNSET, check_name))
	{
		int rule = choice_of(lfirst(cell), names, count, &unset.path);

		if (!values[rule].isnull)
			reject(flaw_of(ERRCODE_INVALID_PARAMETER_VALUE,
						   psprintf("names %s, which is also being set", names[rule])),
				   &unset.path);
		changes[rule] = true;
	}
}
