/*
 * ids.h
 *		Drawing ids from stock.id_seq.
 */
#ifndef STOCK_IDS_H
#define STOCK_IDS_H

#include "utils/relcache.h"

extern int64 ids_draw(Relation sequence, int count);
extern int64 ids_last(Relation sequence);

#endif
