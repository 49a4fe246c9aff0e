/*
 * args.h
 *		Reading and checking SQL arguments, by position.  The name is for errors.
 */
#ifndef STOCK_ARGS_H
#define STOCK_ARGS_H

#include "api/check.h"
#include "fmgr.h"
#include "tables/records.h"

typedef struct Argument
{
	NullableDatum datum;
	Path path;
} Argument;

/* One that the planner has left out (support.c) is NULL, which stands for its default. */
#define ARG(n, name)                                                                               \
	((Argument){(n) < PG_NARGS() ? fcinfo->args[n] : (NullableDatum){0, true}, {NULL, name, 0}})

static inline bool
arg_given(Argument arg)
{
	return !arg.datum.isnull;
}

extern Datum arg_value(Argument arg);
extern struct varlena *arg_varlena(Argument arg, size_t most_bytes);
extern bool arg_bool_or(Argument arg, bool fallback);
extern int64 arg_units(Argument arg, int64 least);
extern int64 arg_limit_or(Argument arg, int64 fallback);
extern int arg_int_or(Argument arg, int fallback);
extern double arg_rate(Argument arg);
extern int64 arg_duration(Argument arg, DurationKind kind);
extern int64 arg_duration_or(Argument arg, DurationKind kind, int64 fallback_us);
extern TimestampTz arg_optional_time(Argument arg);
extern TimestampTz arg_past_time(Argument arg);
extern const TimestampTz *arg_occurred_at(Argument arg);
extern const char *arg_name(Argument arg);
extern const char *arg_optional_name(Argument arg);
extern const char *arg_sku(Argument arg);
extern const char *arg_location(Argument arg);
extern const char *arg_reason(Argument arg);
extern List *arg_names(Argument arg, int most, NameCheck check);
extern List *arg_some_names(Argument arg, int most, NameCheck check);
extern int choice_of(const char *name, const char *const *choices, int nchoices, const Path *path);
extern void arg_rule_changes(Argument unset, const NullableDatum *values, const char *const *names,
							 int count, bool *changes);

#endif
