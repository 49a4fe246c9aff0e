/*
 * key.c
 *		Comparing a key with the entries of a B-tree.
 */
#include "postgres.h"

#include "access/genam.h"
#include "tables/key.h"
#include "utils/rel.h"

static inline void
begin_key(SearchKey *key, Relation index, const BoundIndex *bound)
{
	key->index = index;
	key->nparts = bound->nkeys;
	key->tid = NULL;
}

static inline void
set_part(KeyPart *part, Ordering ordering, Datum value, bool isnull)
{
	part->ordering = isnull ? BY_FUNCTION : ordering;
	part->isnull = isnull;
	part->value = value;
	if (part->ordering == BY_BYTES)
	{
		const text *string = DatumGetTextPP(value);

		part->bytes = VARDATA_ANY(string);
		part->length = VARSIZE_ANY_EXHDR(string);
	}
}

/* columns are those of the record's table.  The key points into the record's text. */
void
key_of_record(SearchKey *key, Relation index, const BoundIndex *bound, const Column *columns,
			  const Row *record)
{
	begin_key(key, index, bound);
	for (int i = 0; i < bound->nkeys; i++)
	{
		const Column *column = &columns[bound->columns[i]];

		if (bound->orderings[i] == BY_BYTES)
			key->parts[i] = (KeyPart){.ordering = BY_BYTES,
									  .bytes = codec_text(column, record),
									  .length = strlen(codec_text(column, record))};
		else
		{
			bool isnull;
			Datum value = codec_encode(column, record, &isnull);

			set_part(&key->parts[i], bound->orderings[i], value, isnull);
		}
	}
}

void
key_of_values(SearchKey *key, Relation index, const BoundIndex *bound, const Datum *values,
			  const bool *nulls)
{
	begin_key(key, index, bound);
	for (int i = 0; i < bound->nkeys; i++)
		set_part(&key->parts[i], bound->orderings[i], values[i], nulls[i]);
}

/* Nulls come last. */
int
key_compare_part(const SearchKey *key, int i, IndexTuple entry)
{
	const KeyPart *part = &key->parts[i];
	bool isnull;
	Datum stored = index_getattr(entry, i + 1, RelationGetDescr(key->index), &isnull);

	if (part->isnull || isnull)
		return (int) part->isnull - (int) isnull;
	if (part->ordering == BY_BYTES)
		return compare_text(part->bytes, part->length, stored);
	if (part->ordering == BY_INT8)
		return compare_numbers(DatumGetInt64(part->value), DatumGetInt64(stored));
	return DatumGetInt32(
		FunctionCall2Coll(index_getprocinfo(key->index, (AttrNumber) (i + 1), BTORDER_PROC),
						  key->index->rd_indcollation[i], part->value, stored));
}

/*
 * For an entry with the key's first column.  What has been cut off a page's bound stands for minus
 * infinity.  An entry that lists several rows is equal to any row from its first to its last.
 */
int
key_compare_rest(const SearchKey *key, IndexTuple entry)
{
	for (int i = 1; i < key->nparts; i++)
	{
		int order = i < BTreeTupleGetNAtts(entry, key->index) ? key_compare_part(key, i, entry) : 1;

		if (order != 0)
			return order;
	}
	if (key->tid == NULL)
		return 0;
	if (BTreeTupleGetHeapTID(entry) == NULL)
		return 1;
	if (ItemPointerCompare(key->tid, BTreeTupleGetHeapTID(entry)) < 0)
		return -1;
	return ItemPointerCompare(key->tid, BTreeTupleIsPosting(entry)
											? BTreeTupleGetMaxHeapTID(entry)
											: BTreeTupleGetHeapTID(entry)) > 0;
}
