/*
 * numbers.h
 *	  Sets of locations, as their numbers in ascending order.
 */
#ifndef STOCK_NUMBERS_H
#define STOCK_NUMBERS_H

#include "tables/records.h"

/* Where the number is, or would be */
static inline int
numbers_place(Numbers numbers, int64 number)
{
	int low = 0;
	int high = numbers.count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (numbers.at[middle] < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static inline bool
numbers_have(Numbers numbers, int64 number)
{
	int place = numbers_place(numbers, number);

	return place < numbers.count && numbers.at[place] == number;
}

/* A copy that has the number if this set lacks it, and lacks it otherwise */
static inline Numbers
numbers_toggle(Numbers numbers, int16 number)
{
	int place = numbers_place(numbers, number);
	Numbers copy = {0, palloc((numbers.count + 1) * sizeof(int16))};

	for (int i = 0; i < place; i++)
		copy.at[copy.count++] = numbers.at[i];
	if (numbers_have(numbers, number))
		place++;
	else
		copy.at[copy.count++] = number;
	for (int i = place; i < numbers.count; i++)
		copy.at[copy.count++] = numbers.at[i];
	return copy;
}

#endif
