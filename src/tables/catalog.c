/*
 * catalog.c
 *		Finds the extension's objects, and forgets them when they change.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "tables/catalog.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

static Catalog catalog;

/* Invalidations seen so far.  What was looked up at an earlier count is out of date. */
static uint64 changes = 1;
static uint64 changes_when_loaded = 0;
static uint64 table_changes[NUM_TABLES];

static void
on_relation_change(Datum arg pg_attribute_unused(), Oid relid)
{
	for (int i = 0; i < NUM_TABLES; i++)
	{
		if (!OidIsValid(relid) || relid == catalog.tables[i])
		{
			table_changes[i]++;
			changes++;
		}
	}
}

/* An update of the extension may change nothing but functions. */
static void
on_function_change(Datum arg pg_attribute_unused(), int cache pg_attribute_unused(),
				   uint32 hash pg_attribute_unused())
{
	changes++;
}

void
catalog_mismatch(const char *detail)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg("the stock library does not match the extension in this database"),
		 errdetail_internal("%s", detail),
		 errhint(
			 "After installing a new version, restart the server and run ALTER EXTENSION stock UPDATE. "
			 "Undo any change to the columns and indexes that the extension created.")));
}

static void
load_extension(void)
{
	Relation rel = table_open(ExtensionRelationId, AccessShareLock);
	const char *version = "none";
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("stock"));
	scan = systable_beginscan(rel, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
	{
		Form_pg_extension extension = (Form_pg_extension) GETSTRUCT(tuple);
		bool isnull;

		catalog.schema = extension->extnamespace;
		version = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_extension_extversion, rel->rd_att, &isnull));
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);

	if (strcmp(version, STOCK_VERSION) != 0)
		catalog_mismatch(psprintf("The library's version is %s, and the extension's is %s.",
								  STOCK_VERSION, version));
}

static Oid
require(Oid oid, const char *name)
{
	if (!OidIsValid(oid))
		catalog_mismatch(psprintf("\"%s\" is missing.", name));
	return oid;
}

static Oid
relation_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

static void
load_objects(void)
{
	for (int i = 0; i < NUM_TABLES; i++)
		catalog.tables[i] =
			require(get_relname_relid(table_defs[i].name, catalog.schema), table_defs[i].name);
	catalog.sequence = require(get_relname_relid("id_seq", catalog.schema), "id_seq");
	catalog.owner = relation_owner(catalog.tables[TABLE_BUCKET]);

	catalog.status_type =
		require(GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("order_status"),
								ObjectIdGetDatum(catalog.schema)),
				"order_status");
	for (int i = 0; i < NUM_ORDER_STATUSES; i++)
		catalog.statuses[i] = require(GetSysCacheOid2(ENUMTYPOIDNAME, Anum_pg_enum_oid,
													  ObjectIdGetDatum(catalog.status_type),
													  CStringGetDatum(order_status_names[i])),
									  order_status_names[i]);
}

bool
catalog_installed(void)
{
	return OidIsValid(get_extension_oid("stock", true));
}

/*
 * The extension's objects.  Raises an error unless they are of the library's version.
 *
 * They can be replaced at any moment until the caller locks a table, so it must ask
 * again afterwards.  An invalidation that arrives during a load is left to that next
 * call.  Loading until none arrives would never end under debug_discard_caches.
 */
const Catalog *
catalog_get(void)
{
	static bool listening = false;

	if (unlikely(changes_when_loaded != changes))
	{
		uint64 changes_before = changes;

		if (!listening)
		{
			CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
			CacheRegisterSyscacheCallback(PROCOID, on_function_change, (Datum) 0);
			listening = true;
		}
		load_extension();
		load_objects();
		changes_when_loaded = changes_before;
	}
	return &catalog;
}

/* A number that moves whenever the table, its indexes, constraints or triggers may have changed */
uint64
catalog_table_changes(TableId table)
{
	return table_changes[table];
}
