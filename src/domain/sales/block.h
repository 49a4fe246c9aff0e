/*
 * block.h
 *		A shop's block list of buyers and networks.
 */
#ifndef STOCK_BLOCK_H
#define STOCK_BLOCK_H

#include "domain/verdict.h"
#include "tables/records.h"

extern inet *network_normalize(const inet *network);
extern bool block_applies(const char *shop, const char *buyer, const inet *ip);
extern Verdict block_add(BlockRow entry);
extern Verdict block_remove(BlockRow entry);

#endif
