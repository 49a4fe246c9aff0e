/*
 * entry.c
 *		What every SQL function has in common: its scope, its rows, and being counted.
 *
 * These functions are not SECURITY DEFINER.  Reading and writing rows checks no
 * privileges, so the right to execute a function is all that it takes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "api/entry.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "shared/database.h"
#include "tables/call.h"
#include "tables/catalog.h"
#include "tables/durable.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#define MAX_FIELDS 8

typedef struct Invocation
{
	Body body;
	Reply reply;
} Invocation;

static void
invoke(void *arg)
{
	Invocation *invocation = arg;

	invocation->body(invocation->reply.fcinfo, &invocation->reply);
}

static void
run_in_scope(Invocation *invocation, const char *name, Access access)
{
	if (access == ACCESS_NO_TABLES)
		invoke(invocation);
	else if (access == ACCESS_READ)
		call_read(invoke, invocation);
	else
		call_write(name, invoke, invocation);
}

Datum
entry_run(FunctionCallInfo fcinfo, FunctionId function, const char *name, int nargs, Access access,
		  Body body)
{
	uint64 waits = call_waits();
	Invocation invocation = {body,
							 {.fcinfo = fcinfo, .function = function, .waits_counted = waits}};

	if (fcinfo->flinfo->fn_nargs != nargs)
		catalog_mismatch(
			psprintf("Function \"%s\" has another signature.", function_names[function]));
	PG_TRY();
	{
		run_in_scope(&invocation, name, access);
	}
	PG_CATCH();
	{
		stats_count(database_stats(), function, OUTCOME_ERROR,
					(StatsCounts){.calls = 1, .waits = call_waits() - waits});
		PG_RE_THROW();
	}
	PG_END_TRY();
	return invocation.reply.result;
}

NullableDatum
field_text(const char *text)
{
	return text != NULL ? FIELD(CStringGetTextDatum(text)) : NULL_FIELD;
}

NullableDatum
field_time(TimestampTz time)
{
	return time != NO_TIME ? FIELD(TimestampTzGetDatum(time)) : NULL_FIELD;
}

NullableDatum
field_duration(int64 duration_us)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = duration_us;
	return FIELD(IntervalPGetDatum(interval));
}

NullableDatum
field_json(const Jsonb *json)
{
	return json != NULL ? FIELD(PointerGetDatum(json)) : NULL_FIELD;
}

/* Whether the answer tells the caller that some earlier call has taken effect */
static bool
vouches_for_earlier_call(Verdict verdict)
{
	return verdict.replayed || verdict.outcome == OUTCOME_ALREADY_CANCELLED ||
		   verdict.outcome == OUTCOME_ALREADY_PAID || verdict.outcome == OUTCOME_EXISTS;
}

/* Every answer passes through here.  It is counted, with the waits since the last one. */
void
reply_count(Reply *reply, Verdict verdict)
{
	if (vouches_for_earlier_call(verdict))
		durable_at_commit();
	stats_count(database_stats(), reply->function, verdict.outcome,
				(StatsCounts){1, verdict.replayed ? 1 : 0, call_waits() - reply->waits_counted});
	reply->waits_counted = call_waits();
}

static TupleDesc
result_desc(FunctionCallInfo fcinfo)
{
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		catalog_mismatch("A function has another result type.");
	return BlessTupleDesc(desc);
}

/* Before the rows of a function that may give any number */
void
reply_expect_many(Reply *reply)
{
	ReturnSetInfo *set = (ReturnSetInfo *) reply->fcinfo->resultinfo;
	MemoryContext caller;

	if (set == NULL || !IsA(set, ReturnSetInfo) || (set->allowedModes & SFRM_Materialize) == 0)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("set-valued function called in context that cannot accept a set")));
	caller = MemoryContextSwitchTo(set->econtext->ecxt_per_query_memory);
	set->returnMode = SFRM_Materialize;
	set->setDesc = reply->desc = result_desc(reply->fcinfo);
	set->setResult = reply->rows =
		tuplestore_begin_heap((set->allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
	MemoryContextSwitchTo(caller);
}

/* A function scan has looked a named type up already. */
static TupleDesc
lone_row_desc(FunctionCallInfo fcinfo)
{
	const ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;

	if (set != NULL && IsA(set, ReturnSetInfo) && set->expectedDesc != NULL &&
		set->expectedDesc->tdtypeid != RECORDOID)
		return set->expectedDesc;
	return result_desc(fcinfo);
}

/* A lone row is returned as a plain value, which the executor takes for a set of one. */
void
reply_row(Reply *reply, const NullableDatum *fields, int nfields)
{
	Datum values[MAX_FIELDS];
	bool nulls[MAX_FIELDS];

	Assert(nfields <= MAX_FIELDS);
	if (reply->desc == NULL)
		reply->desc = lone_row_desc(reply->fcinfo);
	if (reply->desc->natts != nfields)
		catalog_mismatch("A function has another result type.");
	for (int i = 0; i < nfields; i++)
	{
		values[i] = fields[i].value;
		nulls[i] = fields[i].isnull;
	}
	if (reply->rows != NULL)
		tuplestore_putvalues(reply->rows, reply->desc, values, nulls);
	else
		reply->result = HeapTupleGetDatum(heap_form_tuple(reply->desc, values, nulls));
}

void
reply_change(Reply *reply, Change change)
{
	NullableDatum fields[] = {
		FIELD(BoolGetDatum(is_ok(change.verdict))),
		field_text(outcome_words[change.verdict.outcome]),
		FIELD(BoolGetDatum(change.verdict.replayed)),
		{Int64GetDatum(change.shown.available), !change.shown.known},
		{Int64GetDatum(change.shown.version), !change.shown.known},
		{Int32GetDatum(change.attempts), reply->function != FUNCTION_decrement_cas},
		field_json(change.verdict.detail),
	};

	reply_row(reply, fields, lengthof(fields));
	reply_count(reply, change.verdict);
}

/* A change that is about no item */
void
reply_verdict(Reply *reply, Verdict verdict)
{
	reply_change(reply, (Change){.verdict = verdict});
}

void
reply_receipt(Reply *reply, const char *order_key, Receipt receipt)
{
	const OrderRow *order = receipt.order;
	NullableDatum fields[] = {
		FIELD(BoolGetDatum(is_ok(receipt.verdict))),
		field_text(outcome_words[receipt.verdict.outcome]),
		FIELD(BoolGetDatum(receipt.verdict.replayed)),
		field_text(order_key),
		order != NULL ? FIELD(ObjectIdGetDatum(catalog_get()->statuses[order->status]))
					  : NULL_FIELD,
		field_time(order != NULL ? order->expires_at : NO_TIME),
		field_json(receipt_detail(receipt)),
	};

	reply_row(reply, fields, lengthof(fields));
	reply_count(reply, receipt.verdict);
}
