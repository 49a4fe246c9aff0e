/*
 * verdict.h
 *		How a call came out: its outcome word and its JSON detail.
 */
#ifndef STOCK_VERDICT_H
#define STOCK_VERDICT_H

#include "utils/jsonb.h"

/* clang-format off */
#define OUTCOMES(X) \
	X(OK, "ok") \
	X(ALREADY_CANCELLED, "already_cancelled") \
	X(ALREADY_PAID, "already_paid") \
	X(ARCHIVED, "archived") \
	X(BACKORDERED, "backordered") \
	X(BLOCKED, "blocked") \
	X(DUPLICATE_PAYMENT, "duplicate_payment") \
	X(DUPLICATE_SKU, "duplicate_sku") \
	X(ENDED, "ended") \
	X(ERROR, "error") /* in stats only */ \
	X(EXCEEDS_INBOUND, "exceeds_inbound") \
	X(EXCEEDS_ORDER, "exceeds_order") \
	X(EXISTS, "exists") \
	X(EXPIRED, "expired") \
	X(HELD, "held") \
	X(IN_REVIEW, "in_review") \
	X(IN_SHORTFALL, "in_shortfall") \
	X(INBOUND_CLOSED, "inbound_closed") \
	X(INSUFFICIENT, "insufficient") \
	X(INVALID, "invalid") \
	X(KEY_CONFLICT, "key_conflict") \
	X(LATE_PAYMENT, "late_payment") \
	X(LIMIT_REACHED, "limit_reached") \
	X(LOCATION_REQUIRED, "location_required") \
	X(NOT_ELIGIBLE, "not_eligible") \
	X(NOT_HOLDER, "not_holder") \
	X(NOT_IN_REVIEW, "not_in_review") \
	X(NOT_IN_SALE, "not_in_sale") \
	X(NOT_PAID, "not_paid") \
	X(NOT_SELLABLE, "not_sellable") \
	X(NOT_STARTED, "not_started") \
	X(NOTHING_DUE, "nothing_due") \
	X(OPEN_ORDERS, "open_orders") \
	X(OUTDATED_PAYMENT, "outdated_payment") \
	X(PAYMENT_IN_PROGRESS, "payment_in_progress") \
	X(RATE_LIMITED, "rate_limited") \
	X(SALE_ONLY, "sale_only") \
	X(SALE_SOLD_OUT, "sale_sold_out") \
	X(STALE_COUNT, "stale_count") \
	X(STALE_PAYMENT, "stale_payment") \
	X(UNKNOWN_INBOUND, "unknown_inbound") \
	X(UNKNOWN_LOCATION, "unknown_location") \
	X(UNKNOWN_ORDER, "unknown_order") \
	X(UNKNOWN_SALE, "unknown_sale") \
	X(UNKNOWN_SKU, "unknown_sku") \
	X(VERSION_CONFLICT, "version_conflict")

#define OUTCOME_ID(id, word) OUTCOME_##id,
typedef enum Outcome
{
	OUTCOMES(OUTCOME_ID)
	NUM_OUTCOMES
} Outcome;
/* clang-format on */

extern const char *const outcome_words[NUM_OUTCOMES];

typedef struct Verdict
{
	Outcome outcome;
	bool replayed;
	Jsonb *detail;
} Verdict;

#define ACCEPTED ((Verdict){OUTCOME_OK, false, NULL})
#define REPLAYED ((Verdict){OUTCOME_OK, true, NULL})
#define REFUSED(why) ((Verdict){OUTCOME_##why, false, NULL})
#define REFUSED_WITH(why, detail) ((Verdict){OUTCOME_##why, false, detail})

static inline bool
is_ok(Verdict verdict)
{
	return verdict.outcome == OUTCOME_OK;
}

/* A JSON object under construction.  It may have one list of units by SKU. */
typedef struct Detail
{
	JsonbValue object;
	JsonbValue list;
	const char *list_name; /* NULL until there is one */
} Detail;

extern void detail_text(Detail *detail, const char *name, const char *value);
extern void detail_bool(Detail *detail, const char *name, bool value);
extern void detail_number(Detail *detail, const char *name, int64 value);
extern void detail_seconds(Detail *detail, const char *name, int64 microseconds);
extern void detail_line(Detail *detail, const char *sku, int64 quantity);
extern void detail_short(Detail *detail, const char *sku, int64 requested, int64 available);
extern void detail_add_entry(Detail *detail, const char *list_name, const Detail *entry);
extern Jsonb *detail_finish(Detail *detail);
extern Jsonb *detail_of(const char *name, const char *value);
extern bool is_contended_refusal(Verdict verdict);

#endif
