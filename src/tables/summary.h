/*
 * summary.h
 *		Keeping the BRIN indexes of growing tables useful between vacuums.
 */
#ifndef STOCK_SUMMARY_H
#define STOCK_SUMMARY_H

#include "shared/database.h"

extern void tables_summarize(BlockNumber *sizes, TimestampTz until);

#endif
