/*
 * transaction.c
 *		The settings and the transactions of the launcher and its workers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tables/catalog.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"
#include "worker/worker.h"

/* A trigger that hangs must not keep the worker's slot from the other databases. */
#define LONGEST_TRANSACTION_MS 5000

/*
 * Call this before connecting, which is a transaction too.  What the server, a
 * database or a role sets afterwards ranks lower and is ignored.  A background
 * worker never arms statement_timeout or the idle timeouts.
 */
void
worker_override_settings(void)
{
	static const char *const overrides[][2] = {
		{"default_transaction_isolation", "read committed"},
		{"exit_on_error", "off"},
		{"jit", "off"},
		{"lock_timeout", "0"},
		{"max_parallel_workers_per_gather", "0"},
		{"search_path", "pg_catalog, pg_temp"},
		{"session_replication_role", "origin"},
		{"transaction_timeout", "0"},
	};

	for (size_t i = 0; i < lengthof(overrides); i++)
	{
		/* Older servers lack some of them. */
		if (GetConfigOption(overrides[i][0], true, false) != NULL)
			SetConfigOption(overrides[i][0], overrides[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	}
}

/* It is still the owner when it commits, because that is when deferred triggers fire. */
static void
run_as_owner(CallAction step, void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(memory);
	PushActiveSnapshot(GetTransactionSnapshot());
	if (catalog_installed())
	{
		SetUserIdAndSecContext(catalog_get()->owner, security | SECURITY_LOCAL_USERID_CHANGE);
		step(arg);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	SetUserIdAndSecContext(user, security);
}

/*
 * Runs a step in a transaction of its own, as the tables' owner, if the extension
 * is there.  The step allocates in the caller's memory context.  Returns the error
 * that undid it, if any.
 */
const ErrorData *
worker_transact(CallAction step, void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	enable_timeout_after(STATEMENT_TIMEOUT, LONGEST_TRANSACTION_MS);
	PG_TRY();
	{
		run_as_owner(step, arg);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	disable_timeout(STATEMENT_TIMEOUT, false);
	QueryCancelPending = false;
	MemoryContextSwitchTo(memory);
	return error;
}
