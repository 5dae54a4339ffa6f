/* protocol/api/status.h: the state of a query as callers see it. Every word that a response says
 * about a query follows from this one struct, so no two keys of a body can disagree. */
#pragma once
#include "protocol/api/error.h"
#include "protocol/api/id.h"
#include "shm/block.h"

#define MG_HEADER_QUERY_ID "X-MongrelDB-Query-ID"
#define MG_HEADER_ORIGINAL_ID "X-MongrelDB-Original-Query-ID"
#define MG_HEADER_TIMEOUT "X-MongrelDB-Timeout-Ms"
#define MG_HEADER_SESSION "X-Session-ID"
#define MG_HEADER_KEY "Idempotency-Key"
#define MG_HEADER_EFFECTIVE_TIMEOUT "X-Mudguard-Timeout-Ms"
#define MG_HEADER_EPOCH "X-Mudguard-Epoch"
#define MG_HEADER_FINGERPRINT "X-Mudguard-Fingerprint"
#define MG_HEADER_TRANSACTION "X-Mudguard-Transaction"
#define MG_TRANSACTION_WISH "abort" /* its only value in a request */

struct mg_status {
	struct mg_id id;
	enum mg_state state;
	enum mg_code code; /* MG_OK while live, and after success */
	enum mg_reason reason;
	struct mg_receipt receipt; /* meaningless if the outcome is unknown */
	uint64_t first_epoch; /* of its first commit, as mgd saw it; 0 if it did not */
};

extern const char *const mg_state_names[MG_NSTATES];
extern const char *const mg_reason_names[MG_NREASONS];
extern const char *const mg_cancel_names[MG_NCANCELS];

static inline bool
mg_status_terminal(const struct mg_status *status)
{
	return status->state >= MG_COMPLETED;
}

static inline bool
mg_status_unknown(const struct mg_status *status)
{
	return status->code == MG_QUERY_OUTCOME_UNKNOWN || status->code == MG_QUERY_NOT_FOUND;
}

static inline bool
mg_status_committed(const struct mg_status *status)
{
	return !mg_status_unknown(status) && status->receipt.committed_statements > 0;
}

/* The two ways to end, once the receipt is final. Each picks the "after commit" form of a code
 * where the receipt calls for it. Ending with MG_OK is success. */
void mg_status_end(struct mg_status *, enum mg_code);
void mg_status_cancel(struct mg_status *, enum mg_reason);

/* The values of "status" and of "outcome.serialization". */
const char *mg_status_name(const struct mg_status *);
const char *mg_status_serialization(const struct mg_status *);
