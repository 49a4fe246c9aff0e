/*
 * wait.h
 *		Waiting for a transaction or a heavyweight lock, up to a deadline.
 */
#ifndef STOCK_WAIT_H
#define STOCK_WAIT_H

#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "storage/lock.h"

/* Deadlines */
#define NO_WAIT DT_NOBEGIN
#define NO_DEADLINE DT_NOEND

/* They show in pg_locks as advisory locks with these objsubids; SQL's own use 1 and 2. */
typedef enum LockKind
{
	LOCK_KIND_KEY = 0x5300, /* rowlock.c */
	LOCK_KIND_EVENT,		/* bookmark.c */
	LOCK_KIND_CYCLE_CHECK,	/* cycle.c */
	LOCK_KIND_WAITS_FOR,
	LOCK_KIND_POLLS_FOR,
	LOCK_KIND_WANTS_WHOLE,
	LOCK_KIND_TURN, /* gate.c */
	LOCK_KIND_PRECEDENCE,
	LOCK_KIND_FIRST_LANE,
	LOCK_KIND_SELLABLE = 0x5320 /* location.c */
} LockKind;

static inline LOCKTAG
lock_tag(int kind, uint64 id)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (id >> 32), (uint32) id, kind);
	return tag;
}

static inline uint64
lock_tag_id(const LOCKTAG *tag)
{
	return (uint64) tag->locktag_field2 << 32 | tag->locktag_field3;
}

/* How long a caller has been polling or waiting for one transaction */
typedef struct Poll
{
	TransactionId xid;
	TimestampTz since;
} Poll;

extern bool deadline_has_passed(TimestampTz deadline);
extern bool wait_for_lock(LOCKTAG tag, LOCKMODE mode, TimestampTz deadline);
extern void release_lock(LOCKTAG tag, LOCKMODE mode);
extern void wait_for_transaction(TransactionId xid, TimestampTz deadline);
extern void wait_a_while_for_transaction(Poll *poll, TransactionId xid, TimestampTz deadline);
extern void poll_for_transaction(Poll *poll, TransactionId xid, TimestampTz deadline);

#endif
