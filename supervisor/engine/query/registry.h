/* supervisor/engine/query/registry.h: query ids in use: live queries, and the latest finished ones.
 * It is bounded. Whatever decides whether an id committed is also in the receipts. */
#pragma once
#include "supervisor/engine/engine.h"
#include "supervisor/engine/principal.h"
#include "supervisor/store/receipts/scope.h"

#include "protocol/api/status.h"

struct trace {
	int64_t queue_ns, planning_ns, execution_ns, serialization_ns;
	bool cancel_requested, wrote; /* wrote: it had an intent */
	enum mg_state cancel_phase;
};

/* All that a status says. A live query's is brought up to date by query_refresh(). */
struct query_record {
	struct mg_status status;
	struct mg_id owner, tenant, session;
	uint64_t fingerprint;
	char operation[MG_OPERATION_SIZE];
	int64_t started_ns, deadline_ns; /* 0 if not known */
	struct trace trace;
	/* The caller chose the id and the history has not been asked about it. An earlier query of
	 * that id may have committed, and its answer must not be hidden. */
	bool id_unchecked;
	bool unstored; /* it failed, and the receipts refused its outcome; it stays unchecked */

	struct query *query; /* while it is live */
	int64_t expires_ns;
	LIST_ENTRY(query_record) chain;
	TAILQ_ENTRY(query_record) age;
};

struct registry_counts {
	size_t entries;
	uint64_t retired; /* ever */
};

#define REGISTRY_RETAINED 32768

struct registry *registry_new(void);
/* The best match, or NULL. *ambiguous, if given, says whether several tenants match as well. */
struct query_record *registry_find(struct registry *, const struct id_scope *, bool *ambiguous);
/* Takes over a record from malloc(), whose id its tenant does not have in the registry. */
void registry_add(struct registry *, struct query_record *);
/* Its query has ended: the record stays until it is old, or newer ones need the room. */
void registry_retire(struct registry *, struct query_record *);
/* Hands back a live record. */
void registry_remove(struct registry *, struct query_record *);
/* The history has gained outcomes of this tenant from another node: has it asked again about each
 * of the tenant's ids that is not live. */
void registry_doubt(struct registry *, const struct mg_id *tenant);
struct registry_counts registry_counts(struct registry *);
