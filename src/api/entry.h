/*
 * entry.h
 *		What every SQL function has in common: its scope, its rows, and being counted.
 */
#ifndef STOCK_ENTRY_H
#define STOCK_ENTRY_H

#include "api/args.h"
#include "domain/levels/level.h"
#include "domain/orders/order.h"
#include "shared/stats.h"
#include "utils/tuplestore.h"

typedef enum Access
{
	ACCESS_WRITE,
	ACCESS_READ,
	ACCESS_NO_TABLES
} Access;

/* A call in progress, and its answer */
typedef struct Reply
{
	FunctionCallInfo fcinfo;
	FunctionId function;
	uint64 waits_counted;
	Datum result;
	TupleDesc desc;
	Tuplestorestate *rows;
} Reply;

typedef void (*Body)(FunctionCallInfo fcinfo, Reply *reply);

extern Datum entry_run(FunctionCallInfo fcinfo, FunctionId function, const char *name, int nargs,
					   Access access, Body body);

/*
 * Defines stock_<name>, followed by its body.  A call through a signature
 * with another number of arguments is refused.
 */
#define STOCK_FUNCTION(name, nargs, access)                                                        \
	static void name##_body(FunctionCallInfo fcinfo, Reply *reply);                                \
	EXPORT_SQL_FUNCTION(stock_##name);                                                             \
	Datum stock_##name(PG_FUNCTION_ARGS)                                                           \
	{                                                                                              \
		return entry_run(fcinfo, FUNCTION_##name, "stock." #name "()", nargs, access,              \
						 name##_body);                                                             \
	}                                                                                              \
	static void name##_body(FunctionCallInfo fcinfo, Reply *reply)

/* The shop is the last argument, unless the function has gained more since its release. */
#define ARG_SHOP_AT(n) ((n) < PG_NARGS() ? arg_name(ARG(n, "shop")) : "default")
#define ARG_SHOP() ARG_SHOP_AT(fcinfo->flinfo->fn_nargs - 1)

/* Fields of a result row */
#define FIELD(datum) ((NullableDatum){datum, false})
#define NULL_FIELD ((NullableDatum){0, true})

extern NullableDatum field_text(const char *text);
extern NullableDatum field_time(TimestampTz time);
extern NullableDatum field_duration(int64 duration_us);
extern NullableDatum field_json(const Jsonb *json);

extern void reply_count(Reply *reply, Verdict verdict);
extern void reply_expect_many(Reply *reply);
extern void reply_row(Reply *reply, const NullableDatum *fields, int nfields);
extern void reply_change(Reply *reply, Change change);
extern void reply_verdict(Reply *reply, Verdict verdict);
extern void reply_receipt(Reply *reply, const char *order_key, Receipt receipt);

#endif
