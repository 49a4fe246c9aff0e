/*
 * names.c
 *		What the rules mean by white space and by the same address.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "common/hashfn.h"
#include "common/string.h"
#include "domain/names.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/value.h"
#include "utils/formatting.h"

/* Unicode's white space beyond ASCII, and the byte order mark */
static bool
is_unicode_space(pg_wchar c)
{
	return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
		   c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000 || c == 0xFEFF;
}

static unsigned char
no_break_space_byte(int encoding)
{
	if (encoding == PG_KOI8R || encoding == PG_KOI8U)
		return 0x9A;
	return encoding == PG_WIN866 ? 0xFF : 0xA0;
}

/* Returns the size of the first character.  SQL_ASCII declares nothing, and is read as UTF-8. */
static size_t
scan_character(const char *text, size_t length, bool *space)
{
	const unsigned char *bytes = (const unsigned char *) text;
	int encoding = GetDatabaseEncoding();
	size_t size = 1;

	if (!IS_HIGHBIT_SET(bytes[0]))
		*space = bytes[0] == ' ' || (bytes[0] >= '\t' && bytes[0] <= '\r');
	else if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
	{
		size = pg_utf_mblen(bytes);
		if (size > length || !pg_utf8_islegal(bytes, (int) size))
			size = 1;
		*space = size > 1 && is_unicode_space(utf8_to_unicode(bytes));
	}
	else if (pg_database_encoding_max_length() == 1)
		*space = bytes[0] == no_break_space_byte(encoding);
	else
	{
		/* A1 A1 is the ideographic space of the Japanese, Chinese and Korean EUC encodings. */
		size = Min((size_t) pg_encoding_mblen(encoding, text), length);
		*space = size == 2 && bytes[0] == 0xA1 && bytes[1] == 0xA1;
	}
	return size;
}

/* In a server's encodings, such a byte is never part of another character. */
static inline bool
is_ascii_letter_or_sign(char c)
{
	return !IS_HIGHBIT_SET(c) && c > ' ';
}

/* Returns where the text starts without the white space around it, and sets its length. */
const char *
trim_space(const char *text, size_t *length)
{
	size_t start = 0;
	size_t end = 0;

	if (*length > 0 && is_ascii_letter_or_sign(text[0]) &&
		is_ascii_letter_or_sign(text[*length - 1]))
		return text;
	for (size_t at = 0; at < *length;)
	{
		bool space;
		size_t next = at + scan_character(text + at, *length - at, &space);

		if (!space)
		{
			start = end == 0 ? at : start;
			end = next;
		}
		at = next;
	}
	*length = end - start;
	return text + start;
}

/* ICU knows the case of every letter, whereas the database's locale may be C. */
static Oid
case_collation(const char *text)
{
	Oid icu;

	if (pg_is_ascii(text))
		return C_COLLATION_OID;
	icu = get_collation_oid(list_make2(makeString("pg_catalog"), makeString("und-x-icu")), true);
	return OidIsValid(icu) && is_encoding_supported_by_icu(GetDatabaseEncoding())
			   ? icu
			   : DEFAULT_COLLATION_OID;
}

/* Equal for addresses that differ only in case and spacing, and never zero */
int64
hash_address(const char *address)
{
	size_t length = strlen(address);
	StringInfoData squeezed;
	char *folded;

	initStringInfo(&squeezed);
	for (size_t at = 0; at < length;)
	{
		bool space;
		size_t size = scan_character(address + at, length - at, &space);

		if (!space)
			appendBinaryStringInfo(&squeezed, address + at, (int) size);
		at += size;
	}

	/* Upper case, so that a sharp s equals "SS". */
	folded = str_toupper(squeezed.data, squeezed.len, case_collation(squeezed.data));
	return (int64) (hash_bytes_extended((const unsigned char *) folded, (int) strlen(folded), 0) |
					1);
}
