/*
 * documents.c
 *		The JSON arguments: lines, a context, a batch of orders, a list of counts.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "api/documents.h"
#include "api/json.h"
#include "buckets/figures.h"
#include "domain/names.h"

#define MAX_INBOUND_LINES 10000
#define MAX_LISTED_LOCATIONS 1000
#define MAX_BATCH_ORDERS 10000
#define MAX_BATCH_LINES 100000
#define MAX_CONTEXT_BYTES 8192

/* Stored sizes that nothing within the limits above reaches; more is refused unread. */
#define MAX_STORED_CONTEXT ((size_t) 8 * MAX_CONTEXT_BYTES)
#define MAX_STORED_LINE ((size_t) 1024)
#define MAX_STORED_COUNTS ((size_t) 640 * MAX_BATCH_LINES)
#define MAX_STORED_BATCH (MAX_STORED_COUNTS + (size_t) 2 * MAX_CONTEXT_BYTES * MAX_BATCH_ORDERS)

/* In a string, JSON's text takes at most six bytes for each one stored. */
#define SURELY_SHORT_CONTEXT (MAX_CONTEXT_BYTES / 8)

/*
 * Reads {"sku", "quantity"}, and "location" too for a count.  Returns a count's flaw as a message,
 * and raises any other.
 */
static const char *
read_line(const Json *json, Line *line, Count *count)
{
	static const char *const names[] = {"sku", "quantity", "location"};
	Json fields[lengthof(names)];
	const Flaw *shape = json_fields(json, names, count != NULL ? 3 : 2, fields);
	const Flaw *flaw = json_sku(&fields[0], &line->sku);
	const Path *path = &fields[0].path;
	const Flaw *place = NULL;

	if (count != NULL)
	{
		if (json_given(&fields[2]))
			place = json_sku(&fields[2], &count->location);
		count->identified = flaw == NULL && place == NULL;
	}
	if (shape != NULL)
	{
		flaw = shape;
		path = &json->path;
	}
	else if (flaw == NULL)
	{
		flaw = json_units(&fields[1], count != NULL ? 0 : 1, &line->quantity);
		path = &fields[1].path;
	}
	if (flaw == NULL && place != NULL)
	{
		flaw = place;
		path = &fields[2].path;
	}
	if (count == NULL)
		require(flaw, path);
	return flaw != NULL ? flaw_message(flaw, path) : NULL;
}

/* Sorts the lines and sums those of one SKU.  Adds how many there were to *total. */
static Lines
read_lines(const Json *json, int most, int *total)
{
	JsonArray array = json_elements(json, most);
	Line *read = palloc0(array.count * sizeof(Line));
	Lines lines = {0, read};
	Json element;

	if (array.count == 0)
		reject(&flaw_empty, &json->path);
	for (int i = 0; json_next(&array, &element); i++)
		(void) read_line(&element, &read[i], NULL);
	*total += array.count;

	qsort(read, array.count, sizeof(Line), lines_compare);
	for (int i = 0; i < array.count; i++)
	{
		if (lines.count == 0 || lines_compare(&lines.at[lines.count - 1], &read[i]) != 0)
			lines.at[lines.count++] = read[i];
		else if ((lines.at[lines.count - 1].quantity += read[i].quantity) > MAX_UNITS)
			reject(flaw_of(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
						   psprintf("must have a quantity of at most " INT64_FORMAT
									" for \"%s\" in all",
									MAX_UNITS, read[i].sku)),
				   &json->path);
	}
	return lines;
}

static Lines
lines_of_argument(Argument arg, int most)
{
	Json json = json_of_argument(arg, MAX_STORED_LINE * most);
	int total = 0;

	return read_lines(&json, most, &total);
}

Lines
arg_lines(Argument arg)
{
	return lines_of_argument(arg, MAX_CART_LINES);
}

Lines
arg_inbound_lines(Argument arg)
{
	return lines_of_argument(arg, MAX_INBOUND_LINES);
}

/* Without a key, a retry that names lines could not be told from a second parcel. */
const char *
arg_parcel_key(Argument key, Lines lines)
{
	if (lines.count > 0 && !arg_given(key))
		reject(flaw_of(ERRCODE_NULL_VALUE_NOT_ALLOWED, "must not be null when lines are given"),
			   &key.path);
	return arg_optional_name(key);
}

List *
arg_locations(Argument arg)
{
	return arg_some_names(arg, MAX_LISTED_LOCATIONS, check_sku);
}

static List *
read_locations(const Json *json)
{
	JsonArray array = json_elements(json, MAX_LISTED_LOCATIONS);
	List *names = NIL;
	Json element;

	if (array.count == 0)
		reject(&flaw_empty, &json->path);
	while (json_next(&array, &element))
	{
		const char *name = NULL;

		require(json_sku(&element, &name), &element.path);
		names = lappend(names, unconstify(char *, name));
	}
	return names;
}

/* The limit is on the context as text, which is only worth printing if it might be near. */
static void
check_context_size(const Json *json)
{
	size_t bytes = json->value.val.binary.len;

	if (bytes > SURELY_SHORT_CONTEXT && bytes <= MAX_STORED_CONTEXT)
		bytes = strlen(JsonbToCString(NULL, json->value.val.binary.data, 0));
	require(check_size(bytes, MAX_CONTEXT_BYTES), &json->path);
}

static List *
read_tags(const Json *json)
{
	JsonArray array = json_elements(json, MAX_CONTEXT_BYTES);
	List *tags = NIL;
	Json element;

	while (json_next(&array, &element))
		tags = lappend(tags, unconstify(char *, json_text(&element)));
	return tags;
}

/* A blank address is none. */
static const char *
read_address(const Json *json)
{
	const char *address = json_text(json);
	size_t length = strlen(address);

	(void) trim_space(address, &length);
	return length > 0 ? address : NULL;
}

static void
read_context(const Json *json, Facts *facts)
{
	enum
	{
		IP,
		ADDRESS,
		REGISTERED_AT,
		SPEND,
		TAGS
	};
	static const char *const names[] = {"ip", "address", "registered_at", "spend", "tags"};
	Json fields[lengthof(names)];

	facts->registered_at = NO_TIME;
	if (!json_given(json))
		return;
	require(json_fields(json, names, lengthof(names), fields), &json->path);
	if (json_given(&fields[IP]))
		facts->ip = json_ip(&fields[IP]);
	if (json_given(&fields[ADDRESS]))
		facts->address = read_address(&fields[ADDRESS]);
	if (json_given(&fields[REGISTERED_AT]))
		facts->registered_at = json_time(&fields[REGISTERED_AT]);
	if (json_given(&fields[SPEND]))
		facts->spend = json_number(&fields[SPEND]);
	if (json_given(&fields[TAGS]))
		facts->tags = read_tags(&fields[TAGS]);
	check_context_size(json);
}

void
arg_context(Argument arg, Facts *facts)
{
	Json json;

	if (arg_given(arg) && toast_raw_datum_size(arg.datum.value) > MAX_STORED_CONTEXT)
		require(check_size(MAX_STORED_CONTEXT, MAX_CONTEXT_BYTES), &arg.path);
	json = json_of_argument(arg, MAX_STORED_CONTEXT);
	read_context(&json, facts);
}

static void
read_order(const Json *json, Placement *placement, int *total_lines)
{
	enum
	{
		ORDER_KEY,
		LINES,
		BUYER,
		TTL,
		SALE_KEY,
		CONTEXT,
		LOCATIONS,
		SPLIT
	};
	static const char *const names[] = {"order_key", "lines",	"buyer",	 "ttl",
										"sale_key",	 "context", "locations", "split"};
	Json fields[lengthof(names)];

	require(json_fields(json, names, lengthof(names), fields), &json->path);
	require(json_name(&fields[ORDER_KEY], &placement->order_key), &fields[ORDER_KEY].path);
	placement->lines = read_lines(&fields[LINES], MAX_CART_LINES, total_lines);
	if (json_given(&fields[BUYER]))
		require(json_name(&fields[BUYER], &placement->facts.buyer), &fields[BUYER].path);
	if (json_given(&fields[TTL]))
		placement->ttl_us = json_deadline(&fields[TTL]);
	if (json_given(&fields[SALE_KEY]))
		require(json_name(&fields[SALE_KEY], &placement->sale_key), &fields[SALE_KEY].path);
	if (json_given(&fields[LOCATIONS]))
		placement->locations = read_locations(&fields[LOCATIONS]);
	if (json_given(&fields[SPLIT]))
		placement->unsplit = !json_bool(&fields[SPLIT]);
	read_context(&fields[CONTEXT], &placement->facts);
}

Placement *
arg_orders(Argument arg, int *count)
{
	Json json = json_of_argument(arg, MAX_STORED_BATCH);
	JsonArray array = json_elements(&json, MAX_BATCH_ORDERS);
	Placement *placements = palloc0(array.count * sizeof(Placement));
	int total_lines = 0;
	Json element;

	for (int i = 0; json_next(&array, &element); i++)
	{
		read_order(&element, &placements[i], &total_lines);
		if (total_lines > MAX_BATCH_LINES)
			reject(flaw_of(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
						   "must have at most " CppAsString2(MAX_BATCH_LINES) " lines in all"),
				   &arg.path);
	}
	*count = array.count;
	return placements;
}

/* A bad row gets a verdict that says why.  The location is for the rows that name none. */
Count *
arg_counts(Argument arg, const char *location, int *count)
{
	Json json = json_of_argument(arg, MAX_STORED_COUNTS);
	JsonArray array = json_elements(&json, MAX_BATCH_LINES);
	Count *counts = palloc(array.count * sizeof(Count));
	Json element;

	for (int i = 0; json_next(&array, &element); i++)
	{
		Line line = {0};
		const char *error;

		counts[i] = (Count){.location = location, .verdict = ACCEPTED};
		error = read_line(&element, &line, &counts[i]);
		counts[i].sku = line.sku;
		counts[i].quantity = line.quantity;
		if (error != NULL)
			counts[i].verdict = REFUSED_WITH(INVALID, detail_of("error", error));
	}
	*count = array.count;
	return counts;
}
