#include "supervisor/engine/commit/turn.h"

#include "protocol/system/fault.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/process/worker.h"
#include <stdlib.h>

#define SYNC_AHEAD 3 /* places in the line */

struct turn {
	struct worker *holder;
	int64_t granted_ns;
};

struct turn *
turn_new(void)
{
	return calloc(1, sizeof(struct turn));
}

struct worker *
turn_holder(const struct tenant *tenant)
{
	return tenant->turn->holder;
}

bool
turn_held_by(const struct worker *worker)
{
	return turn_holder(worker->owner) == worker;
}

int64_t
turn_held_ns(const struct tenant *tenant)
{
	return mg_now_ns() - tenant->turn->granted_ns;
}

static bool
reconciles(const struct query *query)
{
	return query->spec.job.op == MG_OP_RECONCILE;
}

/* A caller's transaction gets the turn only if its commit will find a free marker: once it holds
 * the turn, the scripts that have the other markers cannot finish. */
static bool
lacks_marker(const struct query *query)
{
	bool has_one = query->intent != NULL && query->intent->marker != NO_MARKER;

	return query->spec.caller != NULL && !has_one && !intent_marker_free(query->spec.tenant);
}

static struct query *
next_in_line(struct tenant *tenant)
{
	struct query *query = tenant->turn->holder != NULL ? tenant->turn->holder->job : NULL;
	bool unsettled = !TAILQ_EMPTY(queries_in(tenant->queries, STAGE_SETTLING));

	if (tenant->turn->holder != NULL)
		return query != NULL && query->stage == STAGE_AWAITING_TURN ? query : NULL;
	TAILQ_FOREACH(query, queries_in(tenant->queries, STAGE_AWAITING_TURN), link) {
		if (unsettled ? reconciles(query) : !lacks_marker(query))
			return query;
		if (!unsettled)
			receipts_hurry(tenant->engine->receipts);
	}
	return NULL;
}

static void
grant(struct query *query)
{
	struct intent *intent = query->wants_intent ? query->intent : NULL;
	struct turn *turn = query->spec.tenant->turn;
	int64_t now_ns = mg_now_ns();
	struct mg_message message;

	mg_message_init(&message, MG_MSG_GRANT);
	if (intent != NULL) {
		if (intent->marker == NO_MARKER)
			intent_take_marker(intent, NO_MARKER);
		message.grant.intent = intent->entry.record.intent;
		message.grant.marker = (uint32_t)intent->marker;
	}
	histogram_observe(&query->engine->counters->turn_wait, now_ns - query->staged_ns);
	if (turn->holder == NULL)
		turn->granted_ns = now_ns;
	turn->holder = query->worker;
	worker_send(query->worker, &message, NULL);
	query_move(query, STAGE_RUNNING);
	query_publish(query);
	mg_fault("after-grant");
}

static bool
needs_hurry(const struct query *query)
{
	return query->wants_intent && !query->intent->synced && !query->intent->hurried;
}

/* An intent's sync competes with commits for the disk. So it is put off until the intent is near
 * the head of the line, and then serves everyone who has joined the line meanwhile. */
static void
sync_intents_if_due(struct tenant *tenant, const struct query *next)
{
	bool due = next != NULL && needs_hurry(next);
	struct query *query = TAILQ_FIRST(queries_in(tenant->queries, STAGE_AWAITING_TURN));

	for (int place = 0; query != NULL && place < SYNC_AHEAD; place++) {
		due |= needs_hurry(query);
		query = TAILQ_NEXT(query, link);
	}
	if (!due)
		return;
	TAILQ_FOREACH(query, queries_in(tenant->queries, STAGE_AWAITING_TURN), link)
		if (query->wants_intent)
			query->intent->hurried = true;
	receipts_hurry(tenant->engine->receipts);
}

void
turn_advance(struct tenant *tenant)
{
	struct query *query = next_in_line(tenant);

	sync_intents_if_due(tenant, query);
	if (query == NULL || (query->wants_intent && !query->intent->synced))
		return;
	if (lacks_marker(query))
		receipts_hurry(tenant->engine->receipts);
	else
		grant(query);
}

static void
refuse(struct query *query)
{
	struct tenant *tenant = query->spec.tenant;
	bool keyed = !mg_id_is_zero(&query->spec.key);
	enum mg_code code = keyed ? MG_IDEMPOTENCY_STORE_UNAVAILABLE : MG_STORAGE_LIMIT_EXCEEDED;
	const struct query *unsettled;
	struct mg_error error;

	TAILQ_FOREACH(unsettled, queries_in(tenant->queries, STAGE_SETTLING), link)
		if (keyed && mg_id_equal(&unsettled->spec.key, &query->spec.key))
			code = MG_QUERY_OUTCOME_UNKNOWN;
	mg_fail(&error, code,
	    "the tenant takes no writes until its disk does: an earlier commit is not yet settled");
	query_fail(query, &error);
}

void
turn_refuse_writers(struct tenant *tenant)
{
	struct query *query;

	TAILQ_FOREACH(query, queries_all(tenant->queries), of_tenant)
		if (query->stage == STAGE_AWAITING_TURN && !reconciles(query))
			refuse(query);
}

void
turn_request(struct query *query, bool wants_intent)
{
	struct tenant *tenant = query->spec.tenant;
	struct mg_error error;

	if (settle_stuck(tenant) && !reconciles(query)) {
		refuse(query);
		return;
	}
	if (wants_intent && query->intent == NULL && session_may_repeat(query)) {
		mg_fail(&error, MG_QUERY_ID_CONFLICT,
		    "the query id was used in this session, or is older than it remembers; choose a new one");
		query_fail(query, &error);
		return;
	}
	if (wants_intent && query->intent == NULL && !intent_begin(query)) {
		mg_fail_errno(&error, "could not record the write");
		query_fail(query, &error);
		return;
	}
	query->wants_intent = wants_intent;
	query_move(query, STAGE_AWAITING_TURN);
	query_publish(query);
	turn_advance(tenant);
}

void
turn_release(struct worker *worker)
{
	struct tenant *tenant = worker->owner;

	if (tenant->turn->holder != worker)
		return;
	tenant->turn->holder = NULL;
	if (worker->job != NULL)
		query_publish(worker->job);
	turn_advance(tenant);
}
