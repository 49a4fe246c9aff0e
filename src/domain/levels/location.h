/*
 * location.h
 *		A shop's locations.
 */
#ifndef STOCK_LOCATION_H
#define STOCK_LOCATION_H

#include "domain/verdict.h"
#include "tables/records.h"

#define DEFAULT_LOCATION 0

/* A call that looks locations up deals with one shop. */
extern const LocationRow *location_by_number(const char *shop, int64 number);
extern const LocationRow *location_by_name(const char *shop, const char *name);
extern void location_read_afresh(const char *shop, int64 number);
extern Verdict location_resolve(const char *shop, const char *name, const LocationRow **location);
extern void locations_keep_sellability(const char *shop);
extern List *locations_of_shop(const char *shop);
extern int locations_compare(const LocationRow *a, const LocationRow *b);
extern int locations_compare_for_locking(const char *shop, int64 a, int64 b);
extern Numbers locations_in_lock_order(const char *shop, Numbers locations);

/* A setting that is NULL stays as it is. */
extern Verdict location_set(const char *shop, const char *name, const int32 *priority,
							const bool *sellable);

#endif
