/*
 * verdict.c
 *		The outcome words, and building details.
 */
#include "postgres.h"

#include "domain/verdict.h"

#define OUTCOME_WORD(id, word) word,
const char *const outcome_words[NUM_OUTCOMES] = {OUTCOMES(OUTCOME_WORD)};

static JsonbValue
json_string(const char *text)
{
	return (JsonbValue){.type = jbvString,
						.val.string = {.len = (int) strlen(text), .val = unconstify(char *, text)}};
}

static void
push_name(Detail *detail, const char *name)
{
	JsonbValue key = json_string(name);

	if (detail->state == NULL)
		(void) pushJsonbValue(&detail->state, WJB_BEGIN_OBJECT, NULL);
	(void) pushJsonbValue(&detail->state, WJB_KEY, &key);
}

static void
push_field(Detail *detail, const char *name, JsonbValue value)
{
	push_name(detail, name);
	(void) pushJsonbValue(&detail->state, WJB_VALUE, &value);
}

/* A null pointer becomes JSON's null. */
void
detail_text(Detail *detail, const char *name, const char *value)
{
	push_field(detail, name, value != NULL ? json_string(value) : (JsonbValue){.type = jbvNull});
}

void
detail_bool(Detail *detail, const char *name, bool value)
{
	push_field(detail, name, (JsonbValue){.type = jbvBool, .val.boolean = value});
}

void
detail_number(Detail *detail, const char *name, int64 value)
{
	push_field(detail, name,
			   (JsonbValue){.type = jbvNumeric, .val.numeric = int64_to_numeric(value)});
}

void
detail_seconds(Detail *detail, const char *name, int64 microseconds)
{
	push_field(detail, name,
			   (JsonbValue){.type = jbvNumeric,
							.val.numeric = int64_div_fast_to_numeric(microseconds, 6)});
}

static void
begin_entry(Detail *detail, const char *list, const char *sku)
{
	if (!detail->in_list)
	{
		push_name(detail, list);
		(void) pushJsonbValue(&detail->state, WJB_BEGIN_ARRAY, NULL);
		detail->in_list = true;
	}
	(void) pushJsonbValue(&detail->state, WJB_BEGIN_OBJECT, NULL);
	detail_text(detail, "sku", sku);
}

void
detail_line(Detail *detail, const char *sku, int64 quantity)
{
	begin_entry(detail, "lines", sku);
	detail_number(detail, "quantity", quantity);
	(void) pushJsonbValue(&detail->state, WJB_END_OBJECT, NULL);
}

void
detail_short(Detail *detail, const char *sku, int64 requested, int64 available)
{
	begin_entry(detail, "short", sku);
	detail_number(detail, "requested", requested);
	detail_number(detail, "available", available);
	(void) pushJsonbValue(&detail->state, WJB_END_OBJECT, NULL);
}

/* NULL if nothing was added */
Jsonb *
detail_finish(Detail *detail)
{
	if (detail->state == NULL)
		return NULL;
	if (detail->in_list)
		(void) pushJsonbValue(&detail->state, WJB_END_ARRAY, NULL);
	return JsonbValueToJsonb(pushJsonbValue(&detail->state, WJB_END_OBJECT, NULL));
}

Jsonb *
detail_of(const char *name, const char *value)
{
	Detail detail = {0};

	detail_text(&detail, name, value);
	return detail_finish(&detail);
}
