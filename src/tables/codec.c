/*
 * codec.c
 *		Between the members of a record and the values of a tuple.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "tables/catalog.h"
#include "tables/codec.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/timestamp.h"

/* The member that column names, as a value or as a place */
#define MEMBER(type) (*(type const *) ((const char *) record + column->offset))
#define SET_MEMBER(type) (*(type *) ((char *) record + column->offset))

Oid
codec_type(ColumnKind kind)
{
	static const Oid types[] = {
		[COLUMN_INT2] = INT2OID,		  [COLUMN_INT4] = INT4OID,
		[COLUMN_INT8] = INT8OID,		  [COLUMN_OPTIONAL_INT4] = INT4OID,
		[COLUMN_OPTIONAL_INT8] = INT8OID, [COLUMN_NATURAL] = INT8OID,
		[COLUMN_FLOAT8] = FLOAT8OID,	  [COLUMN_BOOL] = BOOLOID,
		[COLUMN_OPTIONAL_BOOL] = BOOLOID, [COLUMN_APPROVAL] = BOOLOID,
		[COLUMN_TIME] = TIMESTAMPTZOID,	  [COLUMN_INTERVAL] = INTERVALOID,
		[COLUMN_TEXT] = TEXTOID,		  [COLUMN_TEXTS] = TEXTARRAYOID,
		[COLUMN_IDS] = INT8ARRAYOID,	  [COLUMN_PACKED_IDS] = INT8ARRAYOID,
		[COLUMN_NUMBERS] = INT2ARRAYOID,  [COLUMN_NUMERIC] = NUMERICOID,
		[COLUMN_INET] = INETOID,		  [COLUMN_JSONB] = JSONBOID,
	};

	return kind == COLUMN_STATUS ? catalog_get()->status_type : types[kind];
}

static STOCK_NORETURN void
damaged(const char *what)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED), errmsg("a table of stock holds malformed %s", what)));
}

static ArrayType *
pack_integers(Oid type, const void *elements, int count, size_t size)
{
	ArrayType *array = palloc0(ARR_OVERHEAD_NONULLS(1) + size * count);

	SET_VARSIZE(array, ARR_OVERHEAD_NONULLS(1) + size * count);
	array->ndim = 1;
	array->elemtype = type;
	ARR_DIMS(array)[0] = count;
	ARR_LBOUND(array)[0] = 1;
	memcpy(ARR_DATA_PTR(array), elements, size * count);
	return array;
}

/* Returns a copy of the elements. */
static void *
unpack_integers(Datum value, int *count)
{
	ArrayType *array = DatumGetArrayTypePCopy(value);

	if (ARR_HASNULL(array) || ARR_NDIM(array) > 1)
		damaged("numbers");
	*count = ARR_NDIM(array) > 0 ? ARR_DIMS(array)[0] : 0;
	return ARR_DATA_PTR(array);
}

PackedIds *
ids_pack(Ids ids)
{
	return (PackedIds *) pack_integers(INT8OID, ids.at, ids.count, sizeof(int64));
}

Ids
ids_unpack(PackedIds *packed)
{
	Ids ids = {0};

	if (packed != NULL)
		ids.at = unpack_integers(PointerGetDatum(packed), &ids.count);
	return ids;
}

static ArrayType *
pack_texts(const List *texts)
{
	Datum *elements = palloc(list_length(texts) * sizeof(Datum));

	for (int i = 0; i < list_length(texts); i++)
		elements[i] = CStringGetTextDatum(list_nth(texts, i));
	return construct_array(elements, list_length(texts), TEXTOID, -1, false, TYPALIGN_INT);
}

static List *
unpack_texts(Datum value)
{
	List *texts = NIL;
	Datum *elements;
	int count;

	deconstruct_array(DatumGetArrayTypeP(value), TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		texts = lappend(texts, TextDatumGetCString(elements[i]));
	return texts;
}

static OrderStatus
unpack_status(Oid label)
{
	const Catalog *catalog = catalog_get();

	for (int status = 0; status < NUM_ORDER_STATUSES; status++)
	{
		if (catalog->statuses[status] == label)
			return status;
	}
	damaged("order status");
}

static Datum
pointer_or_null(const void *pointer, bool *isnull)
{
	*isnull = pointer == NULL;
	return PointerGetDatum(pointer);
}

static pg_attribute_always_inline Datum
encode(const Column *column, const Row *record, bool *isnull)
{
	*isnull = false;
	switch (column->kind)
	{
		case COLUMN_INT2:
			return Int16GetDatum((int16) MEMBER(int64));
		case COLUMN_INT4:
			return Int32GetDatum((int32) MEMBER(int64));
		case COLUMN_INT8:
			return Int64GetDatum(MEMBER(int64));
		case COLUMN_OPTIONAL_INT4:
			*isnull = MEMBER(int64) == 0;
			return Int32GetDatum((int32) MEMBER(int64));
		case COLUMN_OPTIONAL_INT8:
			*isnull = MEMBER(int64) == 0;
			return Int64GetDatum(MEMBER(int64));
		case COLUMN_NATURAL:
			*isnull = MEMBER(int64) == NO_NUMBER;
			return Int64GetDatum(MEMBER(int64));
		case COLUMN_FLOAT8:
			*isnull = MEMBER(double) == 0;
			return Float8GetDatum(MEMBER(double));
		case COLUMN_BOOL:
			return BoolGetDatum(MEMBER(bool));
		case COLUMN_OPTIONAL_BOOL:
			*isnull = !MEMBER(bool);
			return BoolGetDatum(true);
		case COLUMN_APPROVAL:
			*isnull = MEMBER(Approval) == APPROVAL_NONE;
			return BoolGetDatum(MEMBER(Approval) == APPROVAL_GIVEN);
		case COLUMN_STATUS:
			return ObjectIdGetDatum(catalog_get()->statuses[MEMBER(OrderStatus)]);
		case COLUMN_TIME:
			*isnull = MEMBER(TimestampTz) == NO_TIME;
			return TimestampTzGetDatum(MEMBER(TimestampTz));
		case COLUMN_TEXT:
			return pointer_or_null(MEMBER(char *) != NULL ? cstring_to_text(MEMBER(char *)) : NULL,
								   isnull);
		case COLUMN_TEXTS:
			return pointer_or_null(MEMBER(List *) != NIL ? pack_texts(MEMBER(List *)) : NULL,
								   isnull);
		case COLUMN_IDS:
			return pointer_or_null(MEMBER(Ids).count > 0 ? ids_pack(MEMBER(Ids)) : NULL, isnull);
		case COLUMN_NUMBERS:
			return pointer_or_null(MEMBER(Numbers).count > 0
									   ? pack_integers(INT2OID, MEMBER(Numbers).at,
													   MEMBER(Numbers).count, sizeof(int16))
									   : NULL,
								   isnull);
		default:
			return pointer_or_null(MEMBER(void *), isnull);
	}
}

Datum
codec_encode(const Column *column, const Row *record, bool *isnull)
{
	return encode(column, record, isnull);
}

/* These append a value to a tuple's data, and return the new end, or NULL if they cannot. */
static inline char *
append_short(char *end, const char *data, size_t length)
{
	size_t size = VARHDRSZ_SHORT + length;

	if (size > VARATT_SHORT_MAX)
		return NULL;
	SET_VARSIZE_SHORT(end, size);
	memcpy(VARDATA_SHORT(end), data, length);
	return end + size;
}

static inline char *
append_value(char *end, Datum value, Form_pg_attribute attribute)
{
	const char *pointer = DatumGetPointer(value);

	if (!attribute->attbyval)
		return attribute->atttypid == INT2ARRAYOID && pointer != NULL
				   ? append_short(end, VARDATA(pointer), VARSIZE(pointer) - VARHDRSZ)
				   : NULL;
	if (attribute->attlen == sizeof(Datum))
	{
		end = (char *) DOUBLEALIGN(end);
		*(Datum *) end = value;
		return end + sizeof(Datum);
	}
	end = (char *) att_align_nominal(end, attribute->attalign);
	store_att_byval(end, value, attribute->attlen);
	return end + attribute->attlen;
}

/*
 * Makes the tuple, and its values, of a record that has only numbers, short texts and short lists
 * of locations.  That takes one pass, where codec_encode() and heap_form_tuple() take three.
 * Otherwise it fails.
 */
bool
codec_pack(const TableDef *def, TupleDesc desc, const Row *record, PackedRow *packed, Datum *values,
		   bool *nulls)
{
	HeapTupleHeader header = (HeapTupleHeader) packed->space.data;
	int offset = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(def->ncolumns));
	char *end = packed->space.data + offset;
	const Column *columns = def->columns;
	int ncolumns = def->ncolumns;
	uint64 present = 0;

	if (desc->natts != ncolumns)
		return false;
	memset(header, 0, PACKED_BYTES);
	for (int i = 0; i < ncolumns; i++)
	{
		const Column *column = &columns[i];
		bool isnull;
		Datum value = column->kind == COLUMN_TEXT
						  ? pointer_or_null(MEMBER(char *) != NULL ? end : NULL, &isnull)
						  : encode(column, record, &isnull);

		nulls[i] = isnull;
		if (isnull)
			continue;
		values[i] = value;
		end = column->kind == COLUMN_TEXT
				  ? append_short(end, MEMBER(char *), strlen(MEMBER(char *)))
				  : append_value(end, value, TupleDescAttr(desc, i));
		if (end == NULL || end > packed->space.data + PACKED_BYTES)
			return false;
		present |= UINT64CONST(1) << i;
	}

	for (int i = 0; i < BITMAPLEN(ncolumns); i++)
		header->t_bits[i] = (bits8) (present >> (i * BITS_PER_BYTE));

	header->t_infomask = HEAP_HASNULL | HEAP_HASVARWIDTH;
	header->t_hoff = offset;
	HeapTupleHeaderSetNatts(header, def->ncolumns);
	packed->tuple = (HeapTupleData){.t_len = end - packed->space.data, .t_data = header};
	return true;
}

/* Sets a member to a copy of value, which may lie in a buffer. */
static pg_attribute_always_inline void
decode(const Column *column, Row *record, Datum value, bool isnull)
{
	switch (column->kind)
	{
		case COLUMN_INT2:
			SET_MEMBER(int64) = isnull ? 0 : DatumGetInt16(value);
			break;
		case COLUMN_INT4:
		case COLUMN_OPTIONAL_INT4:
			SET_MEMBER(int64) = isnull ? 0 : DatumGetInt32(value);
			break;
		case COLUMN_INT8:
		case COLUMN_OPTIONAL_INT8:
			SET_MEMBER(int64) = isnull ? 0 : DatumGetInt64(value);
			break;
		case COLUMN_NATURAL:
			SET_MEMBER(int64) = isnull ? NO_NUMBER : DatumGetInt64(value);
			break;
		case COLUMN_FLOAT8:
			SET_MEMBER(double) = isnull ? 0 : DatumGetFloat8(value);
			break;
		case COLUMN_BOOL:
		case COLUMN_OPTIONAL_BOOL:
			SET_MEMBER(bool) = !isnull && DatumGetBool(value);
			break;
		case COLUMN_APPROVAL:
			SET_MEMBER(Approval) = isnull				 ? APPROVAL_NONE
								   : DatumGetBool(value) ? APPROVAL_GIVEN
														 : APPROVAL_REFUSED;
			break;
		case COLUMN_STATUS:
			SET_MEMBER(OrderStatus) = unpack_status(isnull ? InvalidOid : DatumGetObjectId(value));
			break;
		case COLUMN_TIME:
			SET_MEMBER(TimestampTz) = isnull ? NO_TIME : DatumGetTimestampTz(value);
			break;
		case COLUMN_INTERVAL:
			SET_MEMBER(void *) =
				isnull ? NULL : DatumGetPointer(datumCopy(value, false, sizeof(Interval)));
			break;
		case COLUMN_TEXT:
			SET_MEMBER(char *) = isnull ? NULL : TextDatumGetCString(value);
			break;
		case COLUMN_TEXTS:
			SET_MEMBER(List *) = isnull ? NIL : unpack_texts(value);
			break;
		case COLUMN_IDS:
			SET_MEMBER(Ids) = ids_unpack(isnull ? NULL : (PackedIds *) DatumGetPointer(value));
			break;
		case COLUMN_NUMBERS:
			SET_MEMBER(Numbers) = (Numbers){0};
			if (!isnull)
				SET_MEMBER(Numbers).at = unpack_integers(value, &SET_MEMBER(Numbers).count);
			break;
		case COLUMN_PACKED_IDS:
			SET_MEMBER(void *) = isnull ? NULL : DatumGetPointer(datumCopy(value, false, -1));
			break;
		default:
			SET_MEMBER(void *) = isnull ? NULL : PG_DETOAST_DATUM_COPY(value);
			break;
	}
}

void
codec_decode(const TableDef *def, Row *record, const Datum *values, const bool *nulls)
{
	const Column *columns = def->columns;
	int ncolumns = def->ncolumns;

	for (int i = 0; i < ncolumns; i++)
		decode(&columns[i], record, values[i], nulls[i]);
}

/* The factor is 2^64 divided by the golden ratio.  The shifts bring the high bits down. */
static inline uint64
hash_number(uint64 number, uint64 seed)
{
	const uint64 factor = UINT64CONST(0x9e3779b97f4a7c15);
	uint64 hash = seed * factor + number;

	hash = (hash ^ hash >> 32) * factor;
	hash = (hash ^ hash >> 32) * factor;
	return hash ^ hash >> 32;
}

/* For the key columns of unique indexes */
uint64
codec_hash(const Column *column, const Row *record, uint64 seed)
{
	switch (column->kind)
	{
		case COLUMN_TEXT:
			return hash_bytes_extended((const unsigned char *) MEMBER(char *),
									   (int) strlen(MEMBER(char *)), seed);
		case COLUMN_INET:
			return hash_bytes_extended(ip_addr(MEMBER(inet *)), ip_addrsize(MEMBER(inet *)), seed);
		case COLUMN_BOOL:
			return hash_number(MEMBER(bool), seed);
		default:
			return hash_number(MEMBER(int64), seed);
	}
}
