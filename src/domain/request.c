/*
 * request.c
 *		Idempotency keys.  A request without a key passes through untouched.
 */
#include "postgres.h"

#include "domain/request.h"
#include "tables/row.h"
#include "utils/timestamp.h"

/*
 * If the key has been used, waits for that to commit and sets the verdict.  If it
 * is free and claim is set, the key is this request's.  A caller that is about to
 * refuse asks without claiming: what it lacks, its own first try may have taken.
 */
bool
request_is_repeat(RequestRow *request, bool claim, Verdict *verdict)
{
	const char *fingerprint = request->fingerprint;

	if (request->idempotency_key == NULL)
		return false;
	request->created_at = GetCurrentTimestamp();
	if (claim ? row_claim(REQUEST_BY_KEY, &request->row, true) == CLAIM_INSERTED
			  : !row_probe(REQUEST_BY_KEY, &request->row))
		return false;
	*verdict = strcmp(request->fingerprint, fingerprint) == 0 ? REPLAYED : REFUSED(KEY_CONFLICT);
	return true;
}

/* Frees a claimed key, because refusals are not remembered. */
void
request_withdraw(RequestRow *request)
{
	if (request->idempotency_key != NULL)
		row_delete(&request->row);
}

/* An operation's name for a fingerprint.  The location may be NULL. */
const char *
request_at_location(const char *operation, const char *location)
{
	return location != NULL ? psprintf("%s+at %zu:%s", operation, strlen(location), location)
							: operation;
}
