/* supervisor/engine/query/query.h: a live query, for the modules that move it along.
 * Ownership: an ended query is freed later, from the loop, and stays on the lists of its tenant and
 * the server until then. So those may be walked while queries are being ended.
 * Invariant: a query ends only when it can never commit again: its worker has said so, poison has
 * won, it never had the turn, or reconciliation has looked. */
#pragma once
#include "supervisor/base/timer.h"
#include "supervisor/engine/query/registry.h"
#include "supervisor/engine/query/submit.h"

/* Where mgd has the query. The phase in its block says what its worker is doing. */
enum stage {
	STAGE_NEW,
	STAGE_IN_SESSION, /* behind an earlier request of its session */
	STAGE_QUEUED, /* for a slot */
	STAGE_STARTING, /* it has a slot, and waits for a worker */
	STAGE_RUNNING,
	STAGE_AWAITING_TURN, /* or its intent's sync */
	STAGE_SETTLING, /* its worker has gone, and it waits for reconciliation */
	STAGE_REPLAYING, /* a replayed receipt, waiting for its outcome to be synced */
	STAGE_ENDED,
	NSTAGES
};

struct query {
	struct server *server;
	struct query_spec spec; /* done is NULL once it has been called */
	struct principal caller;
	struct record *record; /* the registry's, if the query is registered; NULL once it ends */
	struct mg_status ending; /* once it has ended */
	bool registered, pre_cancelled;
	struct query **searching; /* what a search for its pre-cancel holds, and may outlive it */
	enum stage stage;
	TAILQ_ENTRY(query) link; /* in the list of its stage */
	TAILQ_ENTRY(query) of_tenant, of_server;
	int64_t staged_ns; /* when it came to that stage */

	struct mg_block *block; /* in the lobby or its worker's; NULL when it has none */
	uint64_t generation;
	uint32_t slot; /* of the index; NO_SLOT if it is not shown there */
	int64_t limit_ns; /* a migration's deadline moves, but never past this */
	struct event timer; /* the deadline; after poison came too late, how long to wait */
	int64_t poisoned_ns;

	struct worker *worker;
	int attempts;
	bool streaming;
	struct intent *intent;
	bool wants_intent;
	uint32_t reported_commits; /* its worker has said whether these changed the schema */
	/* The cause to give when it ends, in place of a plain cancel or crash. May be NULL. */
	struct mg_error *verdict;
	struct query_result *replay; /* in STAGE_REPLAYING */
	int64_t cpu_ns; /* used since it came to count as long */
	bool watched;
};

#define NO_SLOT UINT32_MAX

/* A query in STAGE_NEW, neither registered nor shown. It takes over the payload. */
struct query *query_new(struct query_spec *);
/* Gives it a slot of the index and a block in the lobby. */
bool query_show(struct query *, struct mg_error *);
/* Shows a query that has no worker, and that no cancel can stop, as commit_critical. */
void query_show_committing(struct query *);
/* Writes its index entry again. */
void query_publish(struct query *);
/* Copies what its block says into its record. Returns false if the block makes no sense. */
bool query_refresh(struct query *);
void query_set_deadline(struct query *, int64_t deadline_ns);
/* Keeps the first verdict that it is given. */
void query_set_verdict(struct query *, const struct mg_error *);

/* Poisons it, and has it end with this error and not as cancelled. */
void query_fail(struct query *, const struct mg_error *);
/* The ways to end. Each takes the receipt in the record as final. */
void query_end_cancelled(struct query *, enum mg_reason);
void query_end_failed(struct query *, const struct mg_error *);
void query_end_succeeded(struct query *, struct query_result *);
/* Tells the caller that the outcome is unknown. The query lives on until it is settled. */
void query_report_unknown(struct query *, const char *why);
/* For the scheduler, once the query has ended. */
void query_free(struct query *);
