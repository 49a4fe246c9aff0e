/*
 * codec.h
 *		Between the members of a record and the values of a tuple.
 */
#ifndef STOCK_CODEC_H
#define STOCK_CODEC_H

#include "access/htup_details.h"
#include "fmgr.h"
#include "tables/schema.h"

#define PACKED_BYTES 384

typedef struct PackedRow
{
	HeapTupleData tuple;
	union
	{
		char data[PACKED_BYTES + VARATT_SHORT_MAX]; /* the last value may go beyond the limit */
		double alignment;
	} space;
} PackedRow;

extern Oid codec_type(ColumnKind kind);
extern Datum codec_encode(const Column *column, const Row *record, bool *isnull);
extern bool codec_pack(const TableDef *def, TupleDesc desc, const Row *record, PackedRow *packed,
					   Datum *values, bool *nulls);
extern void codec_decode(const TableDef *def, Row *record, const Datum *values, const bool *nulls);
extern uint64 codec_hash(const Column *column, const Row *record, uint64 seed);

static inline const char *
codec_text(const Column *column, const Row *record)
{
	return *(const char *const *) ((const char *) record + column->offset);
}

static inline int64
codec_number(const Column *column, const Row *record)
{
	return *(const int64 *) ((const char *) record + column->offset);
}

#endif
