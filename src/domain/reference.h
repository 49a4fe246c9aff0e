/*
 * reference.h
 *		The payment references that an order has seen.  The order is locked.
 */
#ifndef STOCK_REFERENCE_H
#define STOCK_REFERENCE_H

#include "storage/records.h"

typedef enum PaymentState
{
	PAYMENT_IN_PROGRESS,
	PAYMENT_FAILED,
	PAYMENT_SUPERSEDED,
	PAYMENT_ABANDONED, /* the order was cancelled meanwhile */
	PAYMENT_PAID,
	PAYMENT_LATE, /* from here on, a refund is due */
	PAYMENT_DUPLICATE,
	PAYMENT_REJECTED,
	PAYMENT_UNSEEN
} PaymentState;

/* A NULL reference is never seen and never recorded. */
extern PaymentState reference_state(const OrderRow *order, const char *ref);
extern void reference_set_state(const OrderRow *order, const char *ref, PaymentState state);
extern bool reference_is_to_refund(PaymentState state);
extern bool reference_resolve(const OrderRow *order, const char *ref);

#endif
