/*
 * durable.c
 *		Waiting for the synchronous standby in a transaction that may write nothing.
 *
 * A commit becomes visible without the standby's word if its wait is cancelled,
 * or if the server restarts.  A retry then finds the first call's rows, and
 * would acknowledge what a failover can still lose.
 *
 * The server waits at commit only for a transaction that has an id and has
 * written WAL, so the retry is given both.  Its commit record follows the first
 * call's, so a standby that has confirmed the one has the other too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "tables/durable.h"

/* Rolling back to a savepoint leaves this set, since the client may have seen the answer. */
static bool must_wait = false;

static void
make_commit_wait(void)
{
	char filler = 0;

	(void) GetTopTransactionId();
	if (!XLogRecPtrIsInvalid(XactLastRecEnd))
		return;
	XLogBeginInsert();
	XLogRegisterData(&filler, sizeof(filler));
	(void) XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}

/* The settings count as they are at commit, as for any write.  PREPARE always waits. */
static void
on_transaction_end(XactEvent event, void *arg pg_attribute_unused())
{
	if (must_wait && event == XACT_EVENT_PRE_COMMIT && SyncRepRequested() && SyncRepConfig != NULL)
		make_commit_wait();
	must_wait = false;
}

/* Makes this transaction's commit wait until the standby has all that was committed before. */
void
durable_at_commit(void)
{
	static bool listening = false;

	if (!listening)
	{
		RegisterXactCallback(on_transaction_end, NULL);
		listening = true;
	}
	must_wait = true;
}
