/*
 * names.h
 *		What the rules mean by white space and by the same address.
 */
#ifndef STOCK_NAMES_H
#define STOCK_NAMES_H

static inline bool
same_text(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

extern const char *trim_space(const char *text, size_t *length);
extern int64 hash_address(const char *address);

#endif
