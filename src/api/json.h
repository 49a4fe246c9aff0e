/*
 * json.h
 *		Typed values out of jsonb.
 */
#ifndef STOCK_JSON_H
#define STOCK_JSON_H

#include "api/args.h"

/* A value and where it is.  A field that is absent is null. */
typedef struct Json
{
	JsonbValue value;
	Path path;
} Json;

typedef struct JsonArray
{
	const Json *array;
	JsonbIterator *iterator;
	int count;
	int next;
} JsonArray;

static inline bool
json_given(const Json *json)
{
	return json->value.type != jbvNull;
}

extern Json json_of_argument(Argument arg, size_t most_bytes);
extern JsonArray json_elements(const Json *json, int most);
extern bool json_next(JsonArray *array, Json *element);
extern const Flaw *json_fields(const Json *json, const char *const *names, int count, Json *fields);

extern const Flaw *json_name(const Json *json, const char **name);
extern const Flaw *json_sku(const Json *json, const char **sku);
extern const Flaw *json_units(const Json *json, int64 least, int64 *units);
extern const char *json_text(const Json *json);
extern int64 json_deadline(const Json *json);
extern TimestampTz json_time(const Json *json);
extern Numeric json_number(const Json *json);
extern inet *json_ip(const Json *json);
extern bool json_bool(const Json *json);

#endif
