/*
 * call.h
 *		The scope in which rows are read and written: one SQL call, or one step
 *		of the worker.
 */
#ifndef STOCK_CALL_H
#define STOCK_CALL_H

typedef void (*CallAction)(void *arg);
typedef bool (*CallAttempt)(void *arg);

extern bool call_may_write(void);
extern void call_write(const char *name, CallAction body, void *arg);
extern const char *call_try_write(CallAction body, void *arg);
extern void call_read(CallAction body, void *arg);

extern void call_attempt(CallAttempt attempt, void *arg);
extern void call_make_undoable(void);

extern void call_exclude_others(void);
extern void call_refresh(void);
extern uint64 call_refreshes(void);
extern void call_at_end(CallAction action, void *arg);
extern int64 call_next_id(void);
extern int64 call_next_ids(int count);
extern int64 call_last_id(void);
extern void call_sleep(int64 longest_us);
extern uint64 call_waits(void);

/* What a call remembers, so that it has one object for each thing that it deals with */
typedef enum MemoKind
{
	MEMO_ACTOR,
	MEMO_COUNTER,
	MEMO_ITEM,
	MEMO_SKU,
	MEMO_LOCATION,
	MEMO_LOCATION_NAME,
	MEMO_COUNTED_SKU,
	MEMO_SALE,
	MEMO_BARRING_SALES,
	MEMO_BUYER_TALLY,
	MEMO_ADDRESS_TALLY,
	MEMO_SUBSCRIBERS,
	MEMO_FILL,
	MEMO_OPEN_LINES,
	MEMO_DUE_AT,
	MEMO_POLICY,

	/* These outlast an attempt. */
	MEMO_FIRST_LASTING,
	MEMO_OUT_OF_REACH = MEMO_FIRST_LASTING
} MemoKind;

extern void call_expect_memos(int count);
extern void *call_recall(MemoKind kind, int64 id, const char *name);
extern void call_remember(MemoKind kind, int64 id, const char *name, void *value);

#endif
