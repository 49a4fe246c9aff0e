/*
 * lease.h
 *		Named locks that outlive their transaction.
 */
#ifndef STOCK_LEASE_H
#define STOCK_LEASE_H

#include "domain/verdict.h"
#include "tables/records.h"

typedef struct Lease
{
	Outcome outcome;
	int64 token; /* if ok */
	TimestampTz expires_at;
} Lease;

extern Lease lease_acquire(const char *shop, const char *name, int64 ttl_us, int64 wait_us);
extern Lease lease_renew(const char *shop, const char *name, int64 token, int64 ttl_us);
extern Lease lease_release(const char *shop, const char *name, int64 token);
extern bool leases_forget_old(void);

#endif
