/*
 * support.c
 *		Leaving out the arguments that a call does not use.
 *
 * The executor sets up every argument anew for each call, and an order passes mostly defaults.
 * So the planner drops those at the end of the list, and the function's entry puts them back.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "api/support.h"
#include "catalog/pg_proc.h"
#include "nodes/supportnodes.h"
#include "tables/compat.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#define DEFAULT_SHOP "default"

static bool
is_null(const Node *arg)
{
	return IsA(arg, Const) && ((const Const *) arg)->constisnull;
}

static bool
is_default_shop(const Node *arg)
{
	return IsA(arg, Const) && !is_null(arg) &&
		   strcmp(TextDatumGetCString(((const Const *) arg)->constvalue), DEFAULT_SHOP) == 0;
}

EXPORT_SQL_FUNCTION(stock_omit_defaults);

static int
count_required(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	int count;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	count = ((Form_pg_proc) GETSTRUCT(tuple))->pronargs -
			((Form_pg_proc) GETSTRUCT(tuple))->pronargdefaults;
	ReleaseSysCache(tuple);
	return count;
}

/*
 * For functions whose last argument is the shop, and whose other optional ones default to NULL,
 * except perhaps the first.  Only defaults may go, since the planner may put them back itself.
 */
Datum
stock_omit_defaults(PG_FUNCTION_ARGS)
{
	const Node *request = (Node *) PG_GETARG_POINTER(0);
	FuncExpr *call;
	int kept;

	if (!IsA(request, SupportRequestSimplify) ||
		!is_default_shop(llast(((const SupportRequestSimplify *) request)->fcall->args)))
		PG_RETURN_POINTER(NULL);
	call = copyObject(((const SupportRequestSimplify *) request)->fcall);
	kept = count_required(call->funcid) + 1;
	do
		call->args = list_delete_last(call->args);
	while (list_length(call->args) > kept && is_null(llast(call->args)));
	PG_RETURN_POINTER(call);
}

FunctionCallInfo
restore_defaults(FunctionCallInfo fcinfo, int nargs)
{
	FunctionCallInfo whole = palloc(SizeForFunctionCallInfo(nargs));

	memcpy(whole, fcinfo, SizeForFunctionCallInfo(PG_NARGS()));
	for (whole->nargs = PG_NARGS(); whole->nargs < nargs - 1; whole->nargs++)
		whole->args[whole->nargs] = (NullableDatum){0, true};
	whole->args[whole->nargs++] = (NullableDatum){CStringGetTextDatum(DEFAULT_SHOP), false};
	return whole;
}
