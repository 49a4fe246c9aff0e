/*
 * availability.h
 *	  What a listing page says of each item.
 */
#ifndef STOCK_AVAILABILITY_H
#define STOCK_AVAILABILITY_H

#include "tables/records.h"

typedef struct Availability
{
	const char *sku;
	const char *state;
	bool known;
	int64 available;
	int64 backorderable;
	TimestampTz due_at;
} Availability;

typedef void (*AvailabilityReceiver)(const Availability *availability, void *arg);

typedef struct Enquiry
{
	const char *shop;
	List *locations; /* their names; NIL for all */
	AvailabilityReceiver receive;
	void *arg;
} Enquiry;

extern void availability_of_skus(const Enquiry *enquiry, const List *skus);
extern void availability_of_all(const Enquiry *enquiry);

#endif
