/*
 * check.c
 *		What makes a value acceptable, and the error if it is not.
 */
#include "postgres.h"

#include "api/check.h"
#include "buckets/figures.h"
#include "domain/names.h"
#include "shared/settings.h"

#define LONGEST_AGE_US (USECS_PER_DAY * 366 * 5000)

const Flaw flaw_null = {ERRCODE_NULL_VALUE_NOT_ALLOWED, "must not be null"};
const Flaw flaw_empty = {ERRCODE_INVALID_PARAMETER_VALUE, "must not be empty"};

const Flaw *
flaw_of(int sqlstate, const char *complaint)
{
	Flaw *flaw = palloc(sizeof(Flaw));

	*flaw = (Flaw){sqlstate, complaint};
	return flaw;
}

/* For example: orders[2].lines[0].quantity must be above zero */
char *
flaw_message(const Flaw *flaw, const Path *path)
{
	char *message = psprintf(" %s", flaw->complaint);

	for (; path != NULL; path = path->parent)
	{
		if (path->name == NULL)
			message = psprintf("[%d]%s", path->index, message);
		else
			message = psprintf("%s%s%s", path->parent != NULL ? "." : "", path->name, message);
	}
	return message;
}

void
reject(const Flaw *flaw, const Path *path)
{
	ereport(ERROR, (errcode(flaw->sqlstate), errmsg("%s", flaw_message(flaw, path))));
}

const Flaw *
check_size(size_t bytes, size_t most)
{
	return bytes <= most ? NULL
						 : flaw_of(ERRCODE_STRING_DATA_RIGHT_TRUNCATION,
								   psprintf("must be at most %zu bytes long", most));
}

/* Sets a terminated copy if the text will do. */
const Flaw *
check_name(const char *text, size_t length, const char **name)
{
	if (length == 0)
		return &flaw_empty;
	if (length <= MAX_NAME_BYTES)
		*name = pnstrdup(text, length);
	return check_size(length, MAX_NAME_BYTES);
}

const Flaw *
check_sku(const char *text, size_t length, const char **sku)
{
	text = trim_space(text, &length);
	return check_name(text, length, sku);
}

/* least is zero or one. */
const Flaw *
check_units(int64 units, int64 least)
{
	if (units < least)
		return flaw_of(ERRCODE_INVALID_PARAMETER_VALUE,
					   least > 0 ? "must be above zero" : "must not be negative");
	if (units > MAX_UNITS)
		return flaw_of(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
					   psprintf("must be at most " INT64_FORMAT, MAX_UNITS));
	return NULL;
}

const Flaw *
check_duration(int64 duration_us, DurationKind kind)
{
	if (duration_us > (kind == DURATION_AGE ? LONGEST_AGE_US : MAX_DEADLINE_US))
		return flaw_of(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, kind == DURATION_AGE
															   ? "must be at most 5000 years"
															   : "must be at most 366 days");
	return check_units(Min(duration_us, 1), kind == DURATION_WAIT ? 0 : 1);
}

const Flaw *
check_time(TimestampTz time)
{
	return TIMESTAMP_NOT_FINITE(time) ? flaw_of(ERRCODE_INVALID_PARAMETER_VALUE, "must be finite")
									  : NULL;
}
