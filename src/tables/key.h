/*
 * key.h
 *		Comparing a key with the entries of a B-tree.
 *
 * The order is the server's.  Bytewise text, bigints and times are compared here, and anything else
 * by the index's own function.
 */
#ifndef STOCK_KEY_H
#define STOCK_KEY_H

#include "access/nbtree.h"
#include "tables/binding.h"
#include "tables/codec.h"

typedef struct KeyPart
{
	Ordering ordering; /* BY_FUNCTION if it is null */
	bool isnull;
	Datum value;
	const char *bytes; /* with their length, in place of a value BY_BYTES */
	size_t length;
} KeyPart;

typedef struct SearchKey
{
	Relation index;
	int nparts;
	KeyPart parts[MAX_KEY_COLUMNS];
	ItemPointer tid; /* sets entries with one key apart, or is NULL */
} SearchKey;

extern void key_of_record(SearchKey *key, Relation index, const BoundIndex *bound,
						  const Column *columns, const Row *record);
extern void key_of_values(SearchKey *key, Relation index, const BoundIndex *bound,
						  const Datum *values, const bool *nulls);
extern int key_compare_part(const SearchKey *key, int i, IndexTuple entry);
extern int key_compare_rest(const SearchKey *key, IndexTuple entry);

static inline int
compare_numbers(int64 a, int64 b)
{
	return (a > b) - (a < b);
}

/* stored is a text value that is not compressed. */
static inline int
compare_bytes(const char *bytes, size_t length, const char *stored)
{
	size_t stored_length = VARSIZE_ANY_EXHDR(stored);
	int order = memcmp(bytes, VARDATA_ANY(stored), Min(length, stored_length));

	return order != 0 ? order : compare_numbers((int64) length, (int64) stored_length);
}

static inline int
compare_text(const char *bytes, size_t length, Datum stored)
{
	text *plain = DatumGetTextPP(stored);
	int order = compare_bytes(bytes, length, (const char *) plain);

	if (PointerGetDatum(plain) != stored)
		pfree(plain);
	return order;
}

static inline int
key_compare_first(const SearchKey *key, IndexTuple entry)
{
	const KeyPart *part = &key->parts[0];
	const char *stored = (const char *) entry + IndexInfoFindDataOffset(entry->t_info);

	if (!IndexTupleHasNulls(entry))
	{
		if (part->ordering == BY_BYTES && !VARATT_IS_COMPRESSED(stored))
			return compare_bytes(part->bytes, part->length, stored);
		if (part->ordering == BY_INT8)
			return compare_numbers(DatumGetInt64(part->value), *(const int64 *) stored);
	}
	return key_compare_part(key, 0, entry);
}

/* Negative if the key comes before the entry, and positive if it comes after it */
static inline int
key_compare(const SearchKey *key, IndexTuple entry)
{
	int order = key_compare_first(key, entry);

	return order != 0 ? order : key_compare_rest(key, entry);
}

#endif
