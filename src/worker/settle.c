/*
 * settle.c
 *	  The worker's turn at filling backorders and writing alerts.
 *
 * It goes on while expiry is paused, but not in a database that a restore or a subscription is
 * writing to.
 */
#include "postgres.h"

#include "domain/settle.h"
#include "pgstat.h"
#include "utils/timestamp.h"
#include "worker/worker.h"

#define POOLS_PER_TRANSACTION 50
#define WAIT_US (200 * INT64CONST(1000))

/* Each failure costs a transaction id or two, so a visit ends at so many. */
#define MAX_FAILURES 4

/* For this long after a failure, each pool has a transaction of its own, and the log is spared. */
#define CAUTION_US (10 * USECS_PER_SEC)

typedef struct Turn
{
	Visit *visit;
	Sweep sweep;
	bool over;
} Turn;

static void
step(void *arg)
{
	Turn *turn = arg;

	if (sweep_is_over(&turn->sweep) || !visit_may_tidy(turn->visit))
		return;
	turn->over = false;
	sweep_step(&turn->sweep);
}

/* Returns whether time ran out while it was getting things done. */
bool
visit_settle(Visit *visit, TimestampTz until)
{
	bool cautious = visit->report.at - visit->report.settle_failed_at < CAUTION_US;
	Turn turn = {.visit = visit,
				 .sweep = {.wait_us = WAIT_US,
						   .patience_us = 2 * WAIT_US,
						   .most = cautious ? 1 : POOLS_PER_TRANSACTION}};
	Sweep *sweep = &turn.sweep;

	pgstat_report_activity(STATE_RUNNING, "settling backorders and alerts");
	do
	{
		const ErrorData *error;

		turn.over = true;
		error = worker_transact(step, &turn);
		if (error == NULL)
			continue;
		if (sweep->failures++ == 0)
			sweep->failure = error->message;
		sweep_forget_progress(sweep);
	} while (!turn.over && sweep->failures < MAX_FAILURES && GetCurrentTimestamp() < until);

	if (sweep->failures > 0)
		visit->report.settle_failed_at = visit->report.at;
	if (!cautious)
		sweep_warn(sweep);
	return !turn.over && sweep->failures == 0 && (sweep->done > 0 || sweep->busy == NIL);
}
