/* supervisor/engine/query/query.h: a live query, for the modules that move it along.
 * Invariant: a query ends only when it can never commit again: its worker has said so, poison has
 * won, it never had the turn, or reconciliation has looked. */
#pragma once
#include "protocol/sqlite/rows.h"
#include "supervisor/base/timer.h"
#include "supervisor/engine/budget/memory.h"
#include "supervisor/engine/commit/durable.h"
#include "supervisor/engine/query/job.h"
#include "supervisor/engine/query/registry.h"
#include "supervisor/engine/query/submit.h"

struct shared_block;

struct query {
	struct engine *engine;
	struct query_spec spec; /* done is NULL once it has been called */
	struct principal caller;
	struct hold hold; /* itself and its payload */
	struct account *account; /* its owner's; for mgd's own, its tenant's */
	struct query_record
	    *record; /* the registry's, if the query is registered; NULL once it ends */
	struct mg_status ending; /* once it has ended */
	bool registered, pre_cancelled;
	struct query *
	    *searching; /* what a search for a pre-cancel or a fetch holds, and may outlive it */
	enum query_stage stage;
	TAILQ_ENTRY(query) link; /* in the list of its stage */
	TAILQ_ENTRY(query) of_tenant, of_engine, of_scheduler;
	int64_t staged_ns; /* when it came to that stage */

	struct mg_block *block; /* in the lobby or its worker's; NULL when it has none */
	uint32_t part; /* of the segment that holds that block */
	uint64_t generation;
	uint32_t entry; /* in the index; NO_ENTRY if it is not shown there */
	int64_t limit_ns; /* a migration's deadline moves, but never past this */
	struct event timer; /* the deadline; after poison came too late, how long to wait */
	int64_t poisoned_ns;

	struct worker *worker;
	int attempts;
	int64_t dispatched_ns, turn_wait_ns;
	int64_t early_wait_ns; /* of that wait, the part that no statement's time holds */
	const struct mg_tally *tally; /* while it has a worker's block */
	struct mg_rows collected; /* of that tally, into its tenant's usage */
	uint64_t last_statement; /* its fingerprint, once the worker has gone */
	bool streaming;
	bool begun; /* once it has ended: its worker had claimed its block */
	bool leads, recalled; /* feed.c's own */
	bool granted_ahead; /* it got the turn without asking */
	bool had_errors; /* see struct mg_done */
	struct intent *intent;
	struct mg_want_turn wants;
	struct durable_waiter waiter;
	struct held
	    *held; /* its result, in STAGE_HELD and STAGE_SYNCING; NULL for lack of memory */
	struct mg_receipt unsynced; /* with its last commit, which the record does not have yet */
	uint32_t reported_commits; /* its worker has said whether these changed the schema */
	struct query_result *replay; /* in STAGE_REPLAYING */
	bool turned_down; /* it could have the write turn, but has no slot */
	/* The cause to give when it ends, in place of a plain cancel or crash; or MG_OK. */
	struct mg_error verdict;
};

#define NO_ENTRY UINT32_MAX

/* A query in STAGE_NEW, neither registered nor shown. It takes over the payload. */
struct query *query_new(struct query_spec *);
/* Gives it an entry in the index and a block in the lobby. */
bool query_show(struct query *, struct mg_error *);
/* Shows a query that has left its worker. */
void query_show_waiting(struct query *, enum mg_state phase);
/* The same, as commit_critical: no cancel can stop it. */
void query_show_committing(struct query *);
/* Moves it to a block of its worker's, or with NULL to the lobby. Returns any poison that came
 * before mgctl could know. */
enum mg_reason query_change_block(struct query *, struct shared_block *, enum mg_state phase);
/* Writes its index entry again. */
void query_publish(struct query *);
/* Copies what its block says into its record. Returns false if the block makes no sense. */
bool query_refresh(struct query *);
/* Whether it is a write that waits for others to be done. */
bool query_awaits_turn(const struct query *);
/* Whether its block is inside the fence at this moment. */
bool query_is_committing(const struct query *);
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
