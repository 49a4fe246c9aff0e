/*
 * upkeep.h
 *	  Calls that rewrite or delete history.
 */
#ifndef STOCK_UPKEEP_H
#define STOCK_UPKEEP_H

#include "domain/levels/level.h"

extern Change rename_item(const char *shop, const char *sku, const char *new_sku);
extern Verdict forget_buyer(const char *shop, const char *buyer);
extern int64 drop_shop(const char *shop, int64 most);

#endif
