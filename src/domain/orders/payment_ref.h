/*
 * payment_ref.h
 *		The payment references that an order has seen.  The order is locked.
 */
#ifndef STOCK_PAYMENT_REF_H
#define STOCK_PAYMENT_REF_H

#include "tables/records.h"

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
	PAYMENT_OUTDATED,
	PAYMENT_UNSEEN
} PaymentState;

/* A NULL reference is never seen and never recorded. */
extern PaymentState payment_ref_state(const OrderRow *order, const char *ref);
extern void payment_ref_set_state(OrderRow *order, const char *ref, PaymentState state);
extern bool payment_ref_is_to_refund(PaymentState state);
extern bool payment_ref_is_outdated(const OrderRow *order, const char *ref);
extern bool payment_ref_is_refunded(const OrderRow *order, const char *ref);
extern void payment_refs_outdate(OrderRow *order);
extern bool payment_ref_resolve(const OrderRow *order, const char *ref);

#endif
