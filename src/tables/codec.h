/*
 * codec.h
 *		Between the members of a record and the values of a tuple.
 */
#ifndef STOCK_CODEC_H
#define STOCK_CODEC_H

#include "tables/schema.h"

extern Oid codec_type(ColumnKind kind);
extern Datum codec_encode(const Column *column, const Row *record, bool *isnull);
extern void codec_decode(const Column *column, Row *record, Datum value, bool isnull);
extern bool codec_equals(const Column *column, const Row *record, Datum value);
extern uint64 codec_hash(const Column *column, const Row *record, uint64 seed);

#endif
