/*
 * sql.c
 *		Statements that go through the executor, as the tables' owner and with a
 *		search_path that nobody else can put anything in.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "tables/catalog.h"
#include "tables/codec.h"
#include "tables/sql.h"
#include "tables/table.h"
#include "utils/builtins.h"
#include "utils/rel.h"

typedef struct Parameters
{
	int count;
	Oid types[MAX_COLUMNS + 1];
	Datum values[MAX_COLUMNS + 1];
	char nulls[MAX_COLUMNS + 1];
} Parameters;

/* What to go back to.  After an error, the abort does that. */
typedef struct Caller
{
	Oid user;
	int security;
	int guc_level;
} Caller;

/* Returns the parameter's number. */
static int
add_parameter(Parameters *parameters, Oid type, Datum value, bool isnull)
{
	parameters->types[parameters->count] = type;
	parameters->values[parameters->count] = value;
	parameters->nulls[parameters->count] = isnull ? 'n' : ' ';
	return ++parameters->count;
}

static Caller
execute(const char *query, Parameters *parameters)
{
	Caller caller;
	int result;

	GetUserIdAndSecContext(&caller.user, &caller.security);
	SetUserIdAndSecContext(catalog_get()->owner, caller.security | SECURITY_LOCAL_USERID_CHANGE);
	caller.guc_level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);

	SPI_connect();
	result = SPI_execute_with_args(query, parameters->count, parameters->types, parameters->values,
								   parameters->nulls, false, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", query, SPI_result_code_string(result));
	return caller;
}

static void
finish(Caller caller)
{
	SPI_finish();
	AtEOXact_GUC(true, caller.guc_level);
	SetUserIdAndSecContext(caller.user, caller.security);
}

static Datum
result_value(uint64 row, int column, bool *isnull)
{
	return SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column + 1, isnull);
}

/* Runs a query that has a bigint for $1 and gives rows of bigints, as arrays.  NULL counts as zero.
 */
List *
sql_rows(const char *query, int64 parameter)
{
	MemoryContext memory = CurrentMemoryContext;
	Parameters parameters = {0};
	List *rows = NIL;
	Caller caller;

	(void) add_parameter(&parameters, INT8OID, Int64GetDatum(parameter), false);
	caller = execute(query, &parameters);
	MemoryContextSwitchTo(memory);
	for (uint64 row = 0; row < SPI_processed; row++)
	{
		int64 *numbers = palloc(SPI_tuptable->tupdesc->natts * sizeof(int64));

		for (int i = 0; i < SPI_tuptable->tupdesc->natts; i++)
		{
			bool isnull;
			Datum value = result_value(row, i, &isnull);

			numbers[i] = isnull ? 0 : DatumGetInt64(value);
		}
		rows = lappend(rows, numbers);
	}
	finish(caller);
	return rows;
}

/* The same for a query that gives one row */
void
sql_numbers(const char *query, int64 parameter, int64 *results, int nresults)
{
	const List *rows = sql_rows(query, parameter);

	if (list_length(rows) != 1)
		elog(ERROR, "\"%s\" did not return one row", query);
	memcpy(results, linitial(rows), nresults * sizeof(int64));
}

/* Runs a query that has a bigint for $1 and gives rows of a text and a bigint, neither NULL. */
List *
sql_named_numbers(const char *query, int64 parameter)
{
	MemoryContext memory = CurrentMemoryContext;
	Parameters parameters = {0};
	List *rows = NIL;
	Caller caller;

	(void) add_parameter(&parameters, INT8OID, Int64GetDatum(parameter), false);
	caller = execute(query, &parameters);
	MemoryContextSwitchTo(memory);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		NamedNumber *row = palloc(sizeof(NamedNumber));
		bool isnull;

		row->name = SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1);
		row->number = DatumGetInt64(result_value(i, 1, &isnull));
		rows = lappend(rows, row);
	}
	finish(caller);
	return rows;
}

/* Runs a statement that has these strings as parameters.  Returns how many rows it gave or changed.
 */
int64
sql_run(const char *query, const char *const *texts, int count)
{
	Parameters parameters = {0};
	Caller caller;
	int64 rows;

	for (int i = 0; i < count; i++)
		(void) add_parameter(&parameters, TEXTOID, CStringGetTextDatum(texts[i]), false);
	caller = execute(query, &parameters);
	rows = (int64) SPI_processed;
	finish(caller);
	return rows;
}

static char *
build_statement(const Table *table, CmdType command, Row *record, Parameters *parameters)
{
	const char *name = quote_qualified_identifier("stock", table->def->name);
	StringInfoData columns;
	StringInfoData values;
	int tid;

	initStringInfo(&columns);
	initStringInfo(&values);
	for (int i = 0; i < parameters->count; i++)
	{
		appendStringInfo(&columns, "%s%s", i > 0 ? ", " : "",
						 quote_identifier(table->def->columns[i].name));
		appendStringInfo(&values, "%s$%d", i > 0 ? ", " : "", i + 1);
	}
	if (command == CMD_INSERT)
		return psprintf("INSERT INTO %s (%s) VALUES (%s) RETURNING ctid", name, columns.data,
						values.data);

	tid = add_parameter(parameters, TIDOID, PointerGetDatum(&record->tid), false);
	if (command == CMD_DELETE)
		return psprintf("DELETE FROM ONLY %s WHERE ctid = $%d RETURNING ctid", name, tid);
	return psprintf("UPDATE ONLY %s SET (%s) = (%s) WHERE ctid = $%d RETURNING ctid", name,
					columns.data, values.data, tid);
}

/* A rule could send the row elsewhere, and prune's statements allow none. */
static void
refuse_rules(const Table *table)
{
	if (table->rel->rd_rules != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot write to table \"stock.%s\" because it has a rule",
							   table->def->name),
						errhint("Drop the rule, and use a trigger or stock.subscribe() instead.")));
}

/* Writes one row.  values is NULL for a deletion. */
void
sql_write(Table *table, CmdType command, Row *record, const Datum *values, const bool *nulls)
{
	Parameters parameters = {0};
	Caller caller;
	bool isnull;

	refuse_rules(table);
	for (int i = 0; values != NULL && i < table->def->ncolumns; i++)
		(void) add_parameter(&parameters, codec_type(table->def->columns[i].kind), values[i],
							 nulls[i]);
	call_set_in_user_code(true);
	caller = execute(build_statement(table, command, record, &parameters), &parameters);
	call_set_in_user_code(false);
	if (SPI_processed != 1)
		ereport(
			ERROR,
			(errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
			 errmsg("a trigger on table \"stock.%s\" skipped a change", table->def->name),
			 errhint(
				 "A BEFORE trigger on a table of stock must return the row or raise an error.")));
	record->tid = *(ItemPointer) DatumGetPointer(result_value(0, 0, &isnull));
	finish(caller);
}
