/*
 * backlog.c
 *		Which overdue orders the worker looks at next.
 *
 * The worker reads an order when it falls due.  One that it cannot cancel is filed
 * under the reason, by widening a stretch of deadlines to include it.  The stretches
 * that are ready take a step each in turn, so none holds up another, however long.
 *
 * Nothing here is needed for correctness.  The round reads every overdue order from
 * time to time, and so finds those that there was no room to file, and those that
 * no backend has told of: from a restore, an edit or a prepared transaction.
 *
 * A cancel that fails costs a transaction id, so failures run up a debt, which time
 * pays off.  The deeper the debt, the fewer kinds of order are tried.  Orders known
 * to fail are the first to wait, and those of which nothing is known the last.
 */
#include "postgres.h"

#include "access/transam.h"
#include "shared/backlog.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

/* The fresh stretch reaches no further back than this. */
#define FRESH_US (2 * USECS_PER_SEC)

/* It is read this often while others keep the worker busy. */
#define FRESH_REST_US (100 * INT64CONST(1000))

/* A stretch that is read again and again rests this many times as long as it has wasted. */
#define REST_FACTOR 20
#define SHORTEST_REST_US USECS_PER_SEC
#define LONGEST_REST_US USECS_PER_MINUTE

/* Four failures a second, and the debts in failures up to which each kind is tried */
#define FAILURE_US (250 * INT64CONST(1000))
#define DEBT_FOR_RETRIES 8
#define DEBT_FOR_SUSPECTS 12
#define DEBT_FOR_OTHERS 24

#define foreach_stretch(stretch, backlog)                                                          \
	for ((stretch) = (backlog)->stretches; (stretch) < (backlog)->stretches + MAX_STRETCHES;       \
		 (stretch)++)

/* Such a stretch is read newest first, since its older orders have had more chances. */
bool
stretch_has_failed(const Stretch *stretch)
{
	return stretch->kind == STRETCH_MIXED || stretch->kind == STRETCH_FAILING;
}

/* stretch may be NULL. */
bool
stretch_covers(const Stretch *stretch, TimestampTz deadline)
{
	return stretch != NULL && stretch->from <= deadline && deadline <= stretch->to;
}

static void
rest(Stretch *stretch)
{
	stretch->rests_until =
		GetCurrentTimestamp() +
		Min(Max(REST_FACTOR * stretch->wasted_us, SHORTEST_REST_US), LONGEST_REST_US);
	stretch->wasted_us = 0;
}

/* The stretch has been read to its end. */
void
stretch_end_pass(Stretch *stretch)
{
	if (stretch->kind == STRETCH_FRESH)
	{
		stretch->next = (Bookmark){stretch->to + 1, 0};
		stretch->rests_until = GetCurrentTimestamp() + FRESH_REST_US;
	}
	else if (stretch->kind == STRETCH_ROUND)
	{
		stretch->next = (Bookmark){stretch->from, 0};
		rest(stretch);
	}
	else if (stretch->failures > 0)
	{
		stretch->next = (Bookmark){stretch->to, 0};
		stretch->failures_before = stretch->failures;
		stretch->failures = 0;
		rest(stretch);
	}
	else
		*stretch = (Stretch){0};
}

Stretch *
backlog_find(Backlog *backlog, StretchKind kind, int64 key)
{
	Stretch *stretch;

	foreach_stretch(stretch, backlog)
	{
		if (stretch->kind == kind && stretch->key == key)
			return stretch;
	}
	return NULL;
}

static bool
has_room(const Backlog *backlog, StretchKind kind)
{
	int room = kind == STRETCH_HELD		 ? MAX_HELD_STRETCHES
			   : kind == STRETCH_FAILING ? MAX_FAILING_STRETCHES
										 : 1;
	const Stretch *stretch;

	foreach_stretch(stretch, backlog) room -= stretch->kind == kind ? 1 : 0;
	return room > 0;
}

static Stretch *
open_stretch(Backlog *backlog, StretchKind kind, int64 key, TimestampTz deadline)
{
	Stretch *stretch = backlog_find(backlog, STRETCH_NONE, 0);

	*stretch = (Stretch){.kind = kind,
						 .batch_size = 1,
						 .turn = backlog->turns++,
						 .key = key,
						 .from = deadline,
						 .to = deadline,
						 .next = {deadline, 0}};
	return stretch;
}

/* Has a stretch read the orders with this deadline.  Returns NULL if there is no room for it. */
Stretch *
backlog_file(Backlog *backlog, StretchKind kind, int64 key, TimestampTz deadline)
{
	Stretch *stretch = backlog_find(backlog, kind, key);

	if (stretch == NULL)
		return has_room(backlog, kind) ? open_stretch(backlog, kind, key, deadline) : NULL;

	stretch->from = Min(stretch->from, deadline);
	stretch->to = Max(stretch->to, deadline);
	if (stretch_has_failed(stretch) ? deadline >= stretch->next.deadline
									: deadline <= stretch->next.deadline)
	{
		stretch->next = (Bookmark){deadline, 0};
		stretch->rests_until = 0;
		stretch->failures_before = Max(stretch->failures_before, stretch->failures);
		stretch->failures = 0;
	}
	return stretch;
}

/* Extends the fresh stretch to the present, and back to the earliest deadline noted meanwhile. */
void
backlog_catch_up(Backlog *backlog, TimestampTz noted)
{
	TimestampTz now = GetCurrentTimestamp();
	Stretch *fresh = backlog_find(backlog, STRETCH_FRESH, 0);

	if (fresh == NULL)
	{
		fresh = open_stretch(backlog, STRETCH_FRESH, 0, DT_NOBEGIN);
		rest(open_stretch(backlog, STRETCH_ROUND, 0, DT_NOBEGIN));
	}
	if (noted <= fresh->next.deadline)
		fresh->next = (Bookmark){noted, 0};
	if (fresh->next.deadline < now - FRESH_US)
	{
		(void) backlog_file(backlog, STRETCH_UNREAD, 0, fresh->next.deadline);
		(void) backlog_file(backlog, STRETCH_UNREAD, 0, now - FRESH_US - 1);
		fresh->next = (Bookmark){now - FRESH_US, 0};
	}
	fresh->to = now;
	backlog_find(backlog, STRETCH_ROUND, 0)->to = fresh->next.deadline - 1;
}

/* Makes ready the stretches whose transactions have ended. */
void
backlog_release_held(Backlog *backlog)
{
	bool any = false;
	Stretch *stretch;

	foreach_stretch(stretch, backlog)
	{
		if (stretch->kind == STRETCH_HELD && stretch->key != 0 &&
			!TransactionIdIsInProgress((TransactionId) stretch->key))
			stretch->key = 0;
		any |= stretch->kind == STRETCH_HELD || stretch->kind == STRETCH_CONTENDED;
	}

	/* Kept for longer, it could become too old to compare. */
	if (!any)
		backlog->outlasted = InvalidTransactionId;
}

/* Sorting out a failed batch is urgent for as long as it can add to the suspect items. */
static int
debt_allowed(const Backlog *backlog, const Stretch *stretch)
{
	return stretch->kind == STRETCH_FAILING ||
				   (stretch->kind == STRETCH_MIXED && !has_room(backlog, STRETCH_FAILING))
			   ? DEBT_FOR_RETRIES
			   : DEBT_FOR_OTHERS;
}

static TimestampTz
ready_at(Backlog *backlog, const Stretch *stretch)
{
	if (stretch->kind == STRETCH_NONE || (stretch->kind == STRETCH_HELD && stretch->key != 0) ||
		(stretch->kind == STRETCH_ROUND && backlog_find(backlog, STRETCH_UNREAD, 0) != NULL))
		return DT_NOEND;
	return Max(stretch->rests_until,
			   backlog->in_debt_until - debt_allowed(backlog, stretch) * FAILURE_US);
}

/* Of the stretches that are ready, the one that has waited longest; NULL if there is none */
Stretch *
backlog_next(Backlog *backlog)
{
	TimestampTz now = GetCurrentTimestamp();
	Stretch *next = NULL;
	Stretch *stretch;

	foreach_stretch(stretch, backlog)
	{
		if (ready_at(backlog, stretch) <= now && (next == NULL || stretch->turn < next->turn))
			next = stretch;
	}
	if (next != NULL)
		next->turn = backlog->turns++;
	return next;
}

/* When the orders that have been filed call for another visit.  Routine visits serve the round. */
TimestampTz
backlog_due(Backlog *backlog)
{
	TimestampTz due = DT_NOEND;
	const Stretch *stretch;

	foreach_stretch(stretch, backlog)
	{
		if (stretch->kind == STRETCH_HELD && stretch->key != 0)
			due = Min(due, GetCurrentTimestamp() + SHORTEST_REST_US);
		else if (stretch->kind != STRETCH_FRESH && stretch->kind != STRETCH_ROUND)
			due = Min(due, ready_at(backlog, stretch));
	}
	return due;
}

void
backlog_charge_failure(Backlog *backlog)
{
	TimestampTz now = GetCurrentTimestamp();

	backlog->in_debt_until = Max(backlog->in_debt_until, now) + FAILURE_US;
}

/* Whether the orders of an item that has a failing stretch are to be filed there untried */
bool
backlog_avoids_suspects(const Backlog *backlog)
{
	return backlog->in_debt_until - DEBT_FOR_SUSPECTS * FAILURE_US > GetCurrentTimestamp();
}

/* How many orders are known to fail.  There may be more that have not been tried by themselves. */
int64
backlog_failures(const Backlog *backlog)
{
	int64 count = 0;
	const Stretch *stretch;

	foreach_stretch(stretch, backlog) count += Max(stretch->failures, stretch->failures_before);
	return count;
}
