/*
 * support.c
 *		Leaving out the arguments that a call does not use.
 *
 * The executor sets up every argument anew for each call, and an order passes mostly defaults.
 * So the planner drops those at the end of the list.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "nodes/supportnodes.h"
#include "tables/compat.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

EXPORT_SQL_FUNCTION(stock_omit_defaults);

static List *
defaults_of(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	List *defaults;
	Datum stored;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	stored = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proargdefaults, &isnull);
	defaults = isnull ? NIL : stringToNode(TextDatumGetCString(stored));
	ReleaseSysCache(tuple);
	return defaults;
}

/*
 * For functions in which NULL stands for the default of every optional argument but the shop,
 * and perhaps the first.  Only defaults may go, since the planner may put them back itself.
 */
Datum
stock_omit_defaults(PG_FUNCTION_ARGS)
{
	const Node *request = (Node *) PG_GETARG_POINTER(0);
	FuncExpr *call;
	List *defaults;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);
	call = copyObject(((const SupportRequestSimplify *) request)->fcall);
	defaults = defaults_of(call->funcid);
	while (list_length(defaults) > 1 && equal(llast(call->args), llast(defaults)))
	{
		call->args = list_delete_last(call->args);
		defaults = list_delete_last(defaults);
	}
	PG_RETURN_POINTER(call);
}
