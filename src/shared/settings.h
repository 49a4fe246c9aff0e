/*
 * settings.h
 *		The stock.* settings.
 */
#ifndef STOCK_SETTINGS_H
#define STOCK_SETTINGS_H

#include "datatype/timestamp.h"

/* The furthest that a deadline or the end of a wait may lie ahead */
#define MAX_DEADLINE_US (366 * USECS_PER_DAY)

typedef struct Settings
{
	int64 order_ttl_us;
	int64 payment_timeout_us; /* zero for off */
	bool expiry;
	int rate_limit_keys;
	int max_databases;
} Settings;

extern Settings stock_settings;

extern void settings_define(void);

#endif
