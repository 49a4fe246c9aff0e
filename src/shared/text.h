/*
 * text.h
 *		Shortening text for a message or a report.
 */
#ifndef STOCK_TEXT_H
#define STOCK_TEXT_H

#include "mb/pg_wchar.h"

/* How many bytes of whole characters fit.  SQL_ASCII declares nothing, and is read as UTF-8. */
static inline int
clipped_length(const char *text, int length, int most)
{
	int encoding = GetDatabaseEncoding();

	return pg_encoding_mbcliplen(encoding == PG_SQL_ASCII ? PG_UTF8 : encoding, text, length, most);
}

#endif
