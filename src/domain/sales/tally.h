/*
 * tally.h
 *		A sale's count of one buyer's units, or its lock on one address.
 */
#ifndef STOCK_TALLY_H
#define STOCK_TALLY_H

#include "tables/records.h"

typedef struct Tally
{
	TallyRow stored;
	int64 units; /* with this call's changes */
	bool read;
	bool held;
} Tally;

extern Tally *tally_of_buyer(int64 sale_id, const char *buyer);
extern Tally *tally_of_address(int64 sale_id, int64 address_hash);
extern int64 tally_units(Tally *tally);
extern void tally_hold(Tally *tally, int64 likely_units);
extern bool tally_is_free(Tally *tally);
extern bool tally_try_hold(Tally *tally);
extern void tally_add(Tally *tally, int64 units);

#endif
