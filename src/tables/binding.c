/*
 * binding.c
 *		Checks a table against its definition, and prepares once what the
 *		executor would prepare for every statement.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/transam.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "tables/binding.h"
#include "tables/catalog.h"
#include "tables/codec.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

static Binding *bindings[NUM_TABLES];

static void
check_columns(const TableDef *def, Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);

	if (rel->rd_rel->relkind != RELKIND_RELATION || rel->rd_rel->relam != HEAP_TABLE_AM_OID)
		catalog_mismatch(psprintf("\"%s\" is not a heap table.", def->name));

	if (desc->natts > MAX_COLUMNS)
		catalog_mismatch(psprintf("Table \"%s\" has had too many columns added.", def->name));

	for (int i = 0; i < Max(desc->natts, def->ncolumns); i++)
	{
		Form_pg_attribute column = i < desc->natts ? TupleDescAttr(desc, i) : NULL;

		if (i >= def->ncolumns)
		{
			if (!column->attisdropped)
				catalog_mismatch(psprintf("Table \"%s\" has an unknown column \"%s\".", def->name,
										  NameStr(column->attname)));
		}
		else if (column == NULL || strcmp(NameStr(column->attname), def->columns[i].name) != 0 ||
				 column->atttypid != codec_type(def->columns[i].kind))
			catalog_mismatch(psprintf("Column \"%s\" of table \"%s\" is missing or altered.",
									  def->columns[i].name, def->name));
	}
}

static bool
is_user_function(Oid function, void *context pg_attribute_unused())
{
	return function >= FirstNormalObjectId;
}

static bool
runs_user_code(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, CoerceToDomain) || check_functions_in_node(node, is_user_function, context) ||
		   expression_tree_walker(node, runs_user_code, context);
}

static void
bind_constraints(Binding *binding, TupleDesc desc)
{
	const TupleConstr *constraints = desc->constr;

	for (int i = 0; i < desc->natts; i++)
	{
		if (TupleDescAttr(desc, i)->attnotnull)
			binding->required = lappend_int(binding->required, i);
	}
	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		Expr *check = stringToNode(constraints->check[i].ccbin);

		if (runs_user_code((Node *) check, NULL))
			binding->plain = false;
		else
			binding->checks = lappend(binding->checks,
									  ExecInitCheck(list_make1(expression_planner(check)), NULL));
	}
}

static Ordering
ordering_of(Relation index, int i)
{
	RegProcedure function = index_getprocid(index, (AttrNumber) (i + 1), BTORDER_PROC);

	if (function == F_BTTEXT_PATTERN_CMP ||
		(function == F_BTTEXTCMP && index->rd_indcollation[i] == C_COLLATION_OID))
		return BY_BYTES;
	return function == F_BTINT8CMP || function == F_TIMESTAMPTZ_CMP ? BY_INT8 : BY_FUNCTION;
}

/* Only of a B-tree with few columns, each in ascending order with its nulls last */
static void
bind_key(BoundIndex *bound, Relation index)
{
	int nkeys = IndexRelationGetNumberOfKeyAttributes(index);

	for (int i = 0; i < nkeys; i++)
	{
		if (i == MAX_KEY_COLUMNS || index->rd_indoption[i] != 0)
			return;
		bound->columns[i] = index->rd_index->indkey.values[i] - 1;
		bound->orderings[i] = ordering_of(index, i);
	}
	bound->nkeys = nkeys;
}

static void
bind_own(BoundIndex *bound, Relation index)
{
	bound->own = true;
	for (int i = 0; i < bound->nkeys; i++)
	{
		Oid type = index->rd_opcintype[i];

		for (int16 strategy = 1; strategy <= BTMaxStrategyNumber; strategy++)
			bound->compare[i][strategy] =
				get_opcode(get_opfamily_member(index->rd_opfamily[i], type, type, strategy));
	}
}

static bool
is_as_defined(const IndexDef *def, const BoundIndex *bound, Relation index)
{
	const TableDef *table = &table_defs[def->table];
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < bound->nkeys; i++)
		appendStringInfo(&columns, "%s%s", i > 0 ? ", " : "",
						 table->columns[bound->columns[i]].name);
	return index->rd_index->indisvalid && strcmp(columns.data, def->columns) == 0;
}

/* Scans compare with the C collation, so the index must be in that order. */
static bool
is_bytewise(Relation index)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		if (OidIsValid(index->rd_indcollation[i]) && index->rd_indcollation[i] != C_COLLATION_OID)
			return false;
	}
	return true;
}

/* An order is in few of its table's indexes, and a look at one column tells that soonest. */
static void
bind_predicate(BoundIndex *bound, List *clauses)
{
	const Node *first = clauses != NIL ? linitial(clauses) : NULL;
	bool tests_null = first != NULL && IsA(first, NullTest) &&
					  ((const NullTest *) first)->nulltesttype == IS_NOT_NULL &&
					  !((const NullTest *) first)->argisrow;
	const Node *column = tests_null ? (const Node *) ((const NullTest *) first)->arg : first;

	if (column != NULL && IsA(column, Var) && ((const Var *) column)->varattno > 0)
	{
		bound->guard = ((const Var *) column)->varattno - 1;
		bound->guard_is_flag = !tests_null;
		clauses = list_copy_tail(clauses, 1);
	}
	bound->predicate = ExecInitQual(clauses, NULL);
}

static void
bind_index(Binding *binding, TableId table, Relation index)
{
	BoundIndex *bound = &binding->indexes[binding->nindexes];
	IndexInfo *info = BuildIndexInfo(index);
	bool summarizes = index->rd_rel->relam == BRIN_AM_OID;
	bool simple = (index->rd_rel->relam == BTREE_AM_OID || summarizes) &&
				  index->rd_index->indimmediate && info->ii_Expressions == NIL &&
				  info->ii_ExclusionOps == NULL &&
				  !runs_user_code((Node *) info->ii_Predicate, NULL);

	if (!info->ii_ReadyForInserts)
		return;
	bound->oid = RelationGetRelid(index);
	bound->info = info;
	bound->summarizes = summarizes;
	bound->guard = -1;
	if (simple)
		bind_predicate(bound, info->ii_Predicate);
	else
		binding->plain = false;
	if (simple && !summarizes)
		bind_key(bound, index);

	for (int id = 0; id < NUM_INDEXES; id++)
	{
		if (index_defs[id].table == table &&
			strcmp(index_defs[id].name, RelationGetRelationName(index)) == 0 &&
			is_as_defined(&index_defs[id], bound, index) && is_bytewise(index))
		{
			bind_own(bound, index);
			binding->positions[id] = binding->nindexes;
			if (index_defs[id].hints != HINTS_NONE)
				binding->hinted = lappend_int(binding->hinted, id);
		}
	}
	binding->nindexes++;
}

static void
bind_indexes(Binding *binding, TableId table, Relation rel, LOCKMODE lockmode)
{
	List *oids = RelationGetIndexList(rel);
	ListCell *cell;

	binding->indexes = palloc0(list_length(oids) * sizeof(BoundIndex));
	for (int id = 0; id < NUM_INDEXES; id++)
		binding->positions[id] = -1;
	foreach (cell, oids)
	{
		Relation index = index_open(lfirst_oid(cell), lockmode);

		bind_index(binding, table, index);
		index_close(index, lockmode);
	}
}

static const char *
missing_index(const Binding *binding, TableId table)
{
	for (int id = 0; id < NUM_INDEXES; id++)
	{
		if (index_defs[id].table == table && binding->positions[id] < 0)
			return index_defs[id].name;
	}
	return NULL;
}

/* The binding lives in the transaction's memory until it is known to be good. */
static Binding *
bind_table(TableId table, Relation rel, LOCKMODE lockmode)
{
	MemoryContext memory =
		AllocSetContextCreate(TopTransactionContext, "stock table", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Binding *binding = palloc0(sizeof(Binding));

	binding->memory = memory;
	binding->relid = RelationGetRelid(rel);
	binding->changes = catalog_table_changes(table);
	check_columns(&table_defs[table], rel);
	binding->plain = rel->trigdesc == NULL && rel->rd_rules == NULL && !rel->rd_rel->relispartition;
	bind_constraints(binding, rel->rd_att);
	binding->slot = MakeSingleTupleTableSlot(CreateTupleDescCopy(rel->rd_att), &TTSOpsVirtual);
	binding->econtext = CreateStandaloneExprContext();
	binding->econtext->ecxt_scantuple = binding->slot;
	bind_indexes(binding, table, rel, lockmode);
	MemoryContextSwitchTo(caller);
	return binding;
}

/*
 * The binding of a table that the caller has open.  It stays usable until the transaction ends.
 *
 * The caller's lock keeps out every change but the concurrent ones to indexes, and those wait
 * for this transaction before they rely on it.  So a binding that has all its indexes is good
 * even if an invalidation arrived while it was made.  The next call will replace it.
 */
const Binding *
binding_get(TableId table, Relation rel, LOCKMODE lockmode)
{
	const int max_attempts = 10;
	Binding *binding = bindings[table];

	if (likely(binding != NULL && binding->relid == RelationGetRelid(rel) &&
			   binding->changes == catalog_table_changes(table)))
		return binding;

	for (int attempt = 1;; attempt++)
	{
		const char *missing;

		binding = bind_table(table, rel, lockmode);
		missing = missing_index(binding, table);
		if (missing == NULL)
			break;

		/*
		 * REINDEX CONCURRENTLY may have swapped two names while they were being read.  Under
		 * debug_discard_caches every attempt meets an invalidation, which is why they are counted.
		 */
		if (binding->changes == catalog_table_changes(table) || attempt == max_attempts)
			catalog_mismatch(psprintf("Index \"%s\" is missing or altered.", missing));
	}

	/* An outer call, whose trigger made this one, may still be using the old binding. */
	if (bindings[table] != NULL)
		MemoryContextSetParent(bindings[table]->memory, TopTransactionContext);
	MemoryContextSetParent(binding->memory, CacheMemoryContext);
	bindings[table] = binding;
	return binding;
}
