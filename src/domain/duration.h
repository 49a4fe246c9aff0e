/*
 * duration.h
 *		What the rules mean by the length of an interval.
 */
#ifndef STOCK_DURATION_H
#define STOCK_DURATION_H

#include "datatype/timestamp.h"

extern int64 duration_us(const Interval *interval);

#endif
