/*
 * rate.h
 *		Rate limits in shared memory.
 */
#ifndef STOCK_RATE_H
#define STOCK_RATE_H

#define MAX_LIMITS_PER_TRY 2

/* Keys of different kinds never meet. */
typedef enum RateKind
{
	RATE_NAMED,
	RATE_SALE_BUYER,
	RATE_SALE_IP
} RateKind;

typedef struct RateKey
{
	RateKind kind;
	const char *shop;
	const char *name;
	const void *subject; /* optional */
	size_t subject_size;
} RateKey;

typedef struct RateLimit
{
	RateKey key;
	double rate;  /* tries a second */
	double burst; /* zero for the rate, rounded up */
} RateLimit;

extern void rate_request_memory(void);
extern void rate_attach(void);
extern void rate_require(void);
extern int64 rate_try(const RateLimit *limits, int nlimits);

#endif
