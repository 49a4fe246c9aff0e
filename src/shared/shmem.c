/*
 * shmem.c
 *		Asks for the shared memory of database.c, places.c and rate.c, and attaches to it.
 */
#include "postgres.h"

#include "shared/database.h"
#include "shared/places.h"
#include "shared/rate.h"
#include "shared/shmem.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "tables/compat.h"

static void (*previous_request_hook)(void) = NULL;
static shmem_startup_hook_type previous_startup_hook = NULL;
static bool attached = false;

static void
request(void)
{
	if (previous_request_hook != NULL)
		previous_request_hook();
	databases_request_memory();
	places_request_memory();
	rate_request_memory();
}

static void
start(void)
{
	if (previous_startup_hook != NULL)
		previous_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	databases_attach();
	places_attach();
	rate_attach();
	LWLockRelease(AddinShmemInitLock);
	attached = true;
}

void
shmem_reserve(void)
{
	compat_on_shmem_request(request, &previous_request_hook);
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = start;
}

/* Whether the library was preloaded */
bool
shmem_is_there(void)
{
	return attached;
}
