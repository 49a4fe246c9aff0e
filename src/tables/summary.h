/*
 * summary.h
 *		Keeping the BRIN indexes of growing tables useful between vacuums.
 */
#ifndef STOCK_SUMMARY_H
#define STOCK_SUMMARY_H

#include "datatype/timestamp.h"

extern void tables_summarize(TimestampTz until);

#endif
