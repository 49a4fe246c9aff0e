/*
 * stock.c
 *		Inventory that cannot oversell.
 *
 * Calls go down this list, never up:
 *
 *	api/		SQL entry points: check arguments, call the domain, build the result
 *	worker/		the launcher, and the workers that expire orders
 *	domain/		the rules: levels/, orders/, sales/, and what those share
 *	buckets/	counters that many transactions can change at once
 *	tables/		rows and their locks; the only code that knows the access methods
 *	shared/		shared memory and settings
 *
 * buckets/hold.c says why two buyers cannot get the same unit, and domain/needs.c
 * why they do not deadlock.
 */
#include "postgres.h"

#include "fmgr.h"
#include "shared/settings.h"
#include "shared/shmem.h"
#include "worker/worker.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	settings_define();
	if (!process_shared_preload_libraries_in_progress)
		return;
	shmem_reserve();

	/* pg_upgrade starts the server to copy it, and nothing may change meanwhile. */
	if (!IsBinaryUpgrade)
		launcher_register();
}
