/*
 * request.h
 *		Idempotency keys.  An order's key is its row, and is dealt with in place.c.
 */
#ifndef STOCK_REQUEST_H
#define STOCK_REQUEST_H

#include "domain/verdict.h"
#include "tables/records.h"

extern bool request_is_repeat(RequestRow *request, bool claim, Verdict *verdict);
extern void request_withdraw(RequestRow *request);
extern const char *request_at_location(const char *operation, const char *location);

#endif
