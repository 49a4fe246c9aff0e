/*
 * level.h
 *		The calls that change one item outside any order.
 */
#ifndef STOCK_LEVEL_H
#define STOCK_LEVEL_H

#include "domain/levels/pool.h"

typedef struct LevelRequest
{
	const char *shop;
	const char *sku;
	const char *location;
	int64 quantity;
	const char *idempotency_key;
	const char *reason;
	bool has_version;
	int64 expected_version;
	const TimestampTz *occurred_at; /* NULL for now */
	bool force;
	TimestampTz counted_at; /* set_on_hand only */
	int max_attempts;		/* decrement_cas only */
	int64 retry_for_us;
} LevelRequest;

typedef struct Change
{
	Verdict verdict;
	Shown shown;
	int attempts;
} Change;

extern Change level_create(const LevelRequest *request);
extern Change level_decrement(const LevelRequest *request);
extern Change level_increment(const LevelRequest *request);
extern Change level_set_available(const LevelRequest *request);
extern Change level_set_on_hand(const LevelRequest *request);
extern Change level_lock(const char *shop, const char *sku);
extern Change level_archive(const char *shop, const char *sku, bool archived);

#endif
