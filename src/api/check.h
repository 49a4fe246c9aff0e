/*
 * check.h
 *		What makes a value acceptable, whether it is an argument or part of one.
 */
#ifndef STOCK_CHECK_H
#define STOCK_CHECK_H

#include "datatype/timestamp.h"
#include "tables/compat.h"

#define MAX_NAME_BYTES 255

/* Where a value is: an argument, or a field or element of its parent */
typedef struct Path
{
	const struct Path *parent;
	const char *name; /* NULL for an element */
	int index;
} Path;

/* What is wrong with a value, in words that follow its name.  Checks return NULL if nothing is. */
typedef struct Flaw
{
	int sqlstate;
	const char *complaint;
} Flaw;

typedef enum DurationKind
{
	DURATION_DEADLINE, /* above zero, at most 366 days */
	DURATION_WAIT,	   /* the same, or zero */
	DURATION_AGE	   /* above zero */
} DurationKind;

extern const Flaw flaw_null;
extern const Flaw flaw_empty;

extern const Flaw *flaw_of(int sqlstate, const char *complaint);
extern char *flaw_message(const Flaw *flaw, const Path *path);
extern STOCK_NORETURN void reject(const Flaw *flaw, const Path *path);

static inline void
require(const Flaw *flaw, const Path *path)
{
	if (unlikely(flaw != NULL))
		reject(flaw, path);
}

/* Checks a text, and sets the name that it stands for. */
typedef const Flaw *(*NameCheck)(const char *text, size_t length, const char **name);

extern const Flaw *check_size(size_t bytes, size_t most);
extern const Flaw *check_name(const char *text, size_t length, const char **name);
extern const Flaw *check_sku(const char *text, size_t length, const char **sku);
extern const Flaw *check_units(int64 units, int64 least);
extern const Flaw *check_duration(int64 duration_us, DurationKind kind);
extern const Flaw *check_time(TimestampTz time);

#endif
