/*
 * sale.h
 *		Sales: their rules as orders meet them (sale_rules.c), and running them (sale.c).
 */
#ifndef STOCK_SALE_H
#define STOCK_SALE_H

#include "domain/levels/item.h"
#include "domain/needs.h"

typedef struct Sale
{
	SaleRow stored;
	bool settled; /* read again since its quota was held */
} Sale;

/* What the application says about a buyer.  Any of it may be missing. */
typedef struct Facts
{
	const char *buyer;
	inet *ip;
	const char *address;
	TimestampTz registered_at;
	Numeric spend;
	List *tags;
} Facts;

static inline TimestampTz
sale_end_time(const SaleRow *sale)
{
	return sale->ends_at != NO_TIME ? sale->ends_at : DT_NOEND;
}

/* A large sale keeps to itself how long it is exclusive, so that changing that writes no item. */
static inline bool
sale_is_large(const SaleRow *sale)
{
	return sale->bars_until != NO_TIME;
}

/* As its items have it on record */
static inline TimestampTz
sale_exclusive_until(const SaleRow *sale)
{
	return sale->exclusive && !sale_is_large(sale) ? sale_end_time(sale) : NO_TIME;
}

/* sale_rules.c */
extern Sale *sale_by_key(const char *shop, const char *sale_key);
extern Sale *sale_by_id(int64 id);
extern void sale_settle(Sale *sale);
extern bool sale_has_rates(const Sale *sale);
extern Verdict sale_check_exclusive(const Sale *sale, Lines lines, TimestampTz now);
extern Verdict sale_try_rates(const Sale *sale, const Facts *facts);
extern Verdict sale_check_window(const Sale *sale, TimestampTz now);
extern Verdict sale_check_eligible(const Sale *sale, const Facts *facts, TimestampTz now);
extern Verdict sale_check_limits(const Sale *sale, const char *buyer, int64 units);
extern bool sale_address_is_used_up(const Sale *sale, int64 address_hash);
extern void sale_need_counts(Needs *needs, int64 sale_id, const char *buyer);
extern void sale_add_to_counts(int64 sale_id, const char *buyer, int64 units);

/* In the order of set_sale's arguments */
typedef enum SaleRule
{
	RULE_QUANTITY,
	RULE_STARTS_AT,
	RULE_ENDS_AT,
	RULE_PER_BUYER,
	RULE_TTL,
	RULE_EXCLUSIVE,
	RULE_REQUIRED_TAGS,
	RULE_MIN_ACCOUNT_AGE,
	RULE_MIN_SPEND,
	RULE_MAX_PER_ADDRESS,
	RULE_ADDRESS_WINDOW,
	RULE_BUYER_RATE,
	RULE_IP_RATE,
	NUM_SALE_RULES
} SaleRule;

typedef struct SaleEdit
{
	SaleRow values; /* a rule that is being unset has its absent value here */
	bool changes[NUM_SALE_RULES];
	List *skus; /* NIL to keep them */
} SaleEdit;

typedef struct SaleStatus
{
	const char *phase;
	TimestampTz now;
	const Sale *sale;	/* NULL if unknown */
	int64 starts_in_us; /* zero unless it is upcoming */
	int64 remaining;
} SaleStatus;

/* sale.c */
extern Verdict sale_set(const SaleEdit *edit);
extern Verdict sale_end(const char *shop, const char *sale_key);
extern SaleStatus sale_read_status(const char *shop, const char *sale_key);

#endif
