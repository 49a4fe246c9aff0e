/*
 * duration.c
 *		What the rules mean by the length of an interval.
 */
#include "postgres.h"

#include <math.h>

#include "domain/duration.h"

#define LONGEST_US (USECS_PER_DAY * 366 * 10000)

/* The same in every time zone: a month is 30 days and a year 365.25.  Saturates. */
int64
duration_us(const Interval *interval)
{
	int years = interval->month / MONTHS_PER_YEAR;
	double days =
		years * DAYS_PER_YEAR + interval->month % MONTHS_PER_YEAR * DAYS_PER_MONTH + interval->day;

	if (fabs(days) * USECS_PER_DAY > LONGEST_US)
		return days > 0 ? LONGEST_US : -LONGEST_US;
	return (int64) (days * SECS_PER_DAY) * USECS_PER_SEC +
		   Max(Min(interval->time, LONGEST_US), -LONGEST_US);
}
