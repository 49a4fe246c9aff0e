/*
 * verdict.c
 *		The outcome words, and building details.
 */
#include "postgres.h"

#include "domain/verdict.h"
#include "utils/memutils.h"

#define OUTCOME_WORD(id, word) word,
const char *const outcome_words[NUM_OUTCOMES] = {OUTCOMES(OUTCOME_WORD)};

static JsonbValue
json_string(const char *text)
{
	return (JsonbValue){.type = jbvString,
						.val.string = {.len = (int) strlen(text), .val = unconstify(char *, text)}};
}

#define SMALL_NUMBERS 16
#define MAX_FIELDS 6

/* jsonb keeps an object's fields in this order. */
static bool
comes_before(const JsonbValue *a, const JsonbValue *b)
{
	if (a->val.string.len != b->val.string.len)
		return a->val.string.len < b->val.string.len;
	return memcmp(a->val.string.val, b->val.string.val, a->val.string.len) < 0;
}

/* Building the value directly costs a refusal half of what pushJsonbValue() would. */
static void
push_field(Detail *detail, const char *name, JsonbValue value)
{
	JsonbPair field = {.key = json_string(name), .value = value};
	JsonbValue *object = &detail->object;
	int at = object->val.object.nPairs++;

	if (at == MAX_FIELDS)
		elog(ERROR, "a detail has too many fields");
	if (at == 0)
		object->val.object.pairs = palloc(MAX_FIELDS * sizeof(JsonbPair));
	object->type = jbvObject;
	for (; at > 0 && comes_before(&field.key, &object->val.object.pairs[at - 1].key); at--)
		object->val.object.pairs[at] = object->val.object.pairs[at - 1];
	object->val.object.pairs[at] = field;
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

/* Most quantities are small, so each of those is converted once. */
static Numeric
numeric_of(int64 value)
{
	static Numeric small[SMALL_NUMBERS];

	if (value < 0 || value >= SMALL_NUMBERS)
		return int64_to_numeric(value);
	if (small[value] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		small[value] = int64_to_numeric(value);
		MemoryContextSwitchTo(caller);
	}
	return small[value];
}

void
detail_number(Detail *detail, const char *name, int64 value)
{
	push_field(detail, name, (JsonbValue){.type = jbvNumeric, .val.numeric = numeric_of(value)});
}

void
detail_seconds(Detail *detail, const char *name, int64 microseconds)
{
	push_field(detail, name,
			   (JsonbValue){.type = jbvNumeric,
							.val.numeric = int64_div_fast_to_numeric(microseconds, 6)});
}

void
detail_add_entry(Detail *detail, const char *list_name, const Detail *entry)
{
	JsonbValue *list = &detail->list;
	int count = list->val.array.nElems++;

	/* It doubles whenever it is full. */
	if (count == 0)
		list->val.array.elems = palloc(sizeof(JsonbValue));
	else if ((count & (count - 1)) == 0)
		list->val.array.elems = repalloc(list->val.array.elems, 2 * sizeof(JsonbValue) * count);
	list->type = jbvArray;
	list->val.array.elems[count] = entry->object;
	detail->list_name = list_name;
}

void
detail_line(Detail *detail, const char *sku, int64 quantity)
{
	Detail entry = {0};

	detail_text(&entry, "sku", sku);
	detail_number(&entry, "quantity", quantity);
	detail_add_entry(detail, "lines", &entry);
}

void
detail_short(Detail *detail, const char *sku, int64 requested, int64 available)
{
	Detail entry = {0};

	detail_text(&entry, "sku", sku);
	detail_number(&entry, "available", available);
	detail_number(&entry, "requested", requested);
	detail_add_entry(detail, "short", &entry);
}

/* NULL if nothing was added */
Jsonb *
detail_finish(Detail *detail)
{
	if (detail->list_name != NULL)
		push_field(detail, detail->list_name, detail->list);
	return detail->object.type == jbvObject ? JsonbValueToJsonb(&detail->object) : NULL;
}

bool
is_contended_refusal(Verdict verdict)
{
	return verdict.detail != NULL &&
		   getKeyJsonValueFromContainer(&verdict.detail->root, "contended", strlen("contended"),
										NULL) != NULL;
}

Jsonb *
detail_of(const char *name, const char *value)
{
	Detail detail = {0};

	detail_text(&detail, name, value);
	return detail_finish(&detail);
}
