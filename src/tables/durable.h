/*
 * durable.h
 *		Waiting for the synchronous standby in a transaction that may write nothing.
 */
#ifndef STOCK_DURABLE_H
#define STOCK_DURABLE_H

extern void durable_at_commit(void);

#endif
