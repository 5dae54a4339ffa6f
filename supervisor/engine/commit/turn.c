#include "supervisor/engine/commit/turn.h"

#include <stdlib.h>
#include <sys/param.h>

#include "protocol/system/fault.h"
#include "supervisor/engine/commit/checkpoint.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/commit/replicate.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/history/cause.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/insight/collect.h"
#include "supervisor/engine/query/feed.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/process/worker.h"

#define SYNC_AHEAD 3 /* places in the line */

struct turn {
	struct worker *holder;
	int64_t granted_ns;
	struct account *account; /* the holder's */
	/* The turn_ns of the owner that got it last. No owner counts as having had less, so one
	 * that has not written for a while has saved nothing up. */
	int64_t clock_ns;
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

bool
turn_is_free(const struct tenant *tenant)
{
	return turn_holder(tenant) == NULL && !durable_failing(tenant) &&
	    TAILQ_EMPTY(queries_in(tenant->queries, STAGE_SETTLING)) && intent_marker_free(tenant);
}

int64_t
turn_held_ns(const struct tenant *tenant)
{
	return mg_now_ns() - tenant->turn->granted_ns;
}

bool
turn_is_awaited(const struct tenant *tenant)
{
	const struct query *query;

	TAILQ_FOREACH(query, queries_in(tenant->queries, STAGE_AWAITING_TURN), link)
		if (query->spec.caller != NULL && !turn_held_by(query->worker))
			return true;
	return false;
}

bool
turn_has_waiters(const struct tenant *tenant)
{
	return !TAILQ_EMPTY(queries_in(tenant->queries, STAGE_AWAITING_TURN));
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

static int64_t
had_ns(const struct query *query)
{
	return MAX(query->account->line.turn_ns, query->spec.tenant->turn->clock_ns);
}

/* The first of the owner that has had the turn least. */
static struct query *
next_in_line(struct tenant *tenant)
{
	struct query *query = tenant->turn->holder != NULL ? tenant->turn->holder->job : NULL;
	bool unsettled = !TAILQ_EMPTY(queries_in(tenant->queries, STAGE_SETTLING));
	const struct account *passed = NULL;
	struct query *best = NULL;

	if (durable_failing(tenant))
		return NULL;
	if (tenant->turn->holder != NULL)
		return query != NULL && query->stage == STAGE_AWAITING_TURN &&
			!durable_waiting(&query->waiter) && !history_holds_checkpoint(tenant)
		    ? query
		    : NULL;
	TAILQ_FOREACH(query, queries_in(tenant->queries, STAGE_AWAITING_TURN), link) {
		if (unsettled && reconciles(query))
			return query;
		if (unsettled || query->account == passed ||
		    (best != NULL && had_ns(query) >= had_ns(best)))
			continue;
		if (lacks_marker(query))
			receipts_hurry(tenant->engine->receipts);
		else if (!scheduler_may_resume(query))
			passed = query->account;
		else if (query->spec.caller == NULL)
			return best != NULL ? best : query;
		else
			best = query;
		if (best != NULL &&
		    best->account->line.awaiting_turn == tenant->account->line.awaiting_turn)
			break;
	}
	return best;
}

static void
hand_over(struct query *query, struct worker *worker)
{
	struct turn *turn = query->spec.tenant->turn;
	int64_t now_ns = mg_now_ns();

	histogram_observe(&query->engine->counters->turn_wait, now_ns - query->staged_ns);
	if (turn->holder == NULL) {
		turn->granted_ns = now_ns;
		turn->account = account_ref(query->account);
		if (query->spec.caller != NULL)
			turn->clock_ns = had_ns(query);
	}
	turn->holder = worker;
}

static void
send_grant(struct query *query)
{
	struct mg_message message;

	mg_message_init(&message, MG_MSG_GRANT);
	if (query->wants.intent)
		intent_grant(query->intent, &message.grant);
	message.lease = disk_offer(query->worker, MG_SPACE_DATA);
	if (query->spec.job.op == MG_OP_CHECKPOINT || query->spec.job.op == MG_OP_UPKEEP)
		message.grant.readers_stay = checkpoint_readers_stay(query->spec.tenant);
	worker_send(query->worker, &message, NULL);
	query_move(query, STAGE_RUNNING);
	query_publish(query);
	mg_fault("after-grant");
}

static void
on_archived(struct tenant *tenant)
{
	struct query *query = tenant->turn->holder->job;

	if (query != NULL && query->stage == STAGE_AWAITING_TURN)
		send_grant(query);
}

/* After a failed sync, the worker has been killed. */
static void
on_durable_for_checkpoint(struct durable_waiter *waiter, const struct mg_error *loss)
{
	struct query *query = CONTAINER_OF(waiter, struct query, waiter);

	if (loss == NULL && !history_before_checkpoint(query->spec.tenant, on_archived))
		send_grant(query);
}

/* A checkpoint copies pages from the WAL, so it waits, with the turn, until all of them are
 * durable and archived. Its worker's own sync would not be told of a failure that another has seen.
 */
static void
grant(struct query *query)
{
	struct tenant *tenant = query->spec.tenant;

	if (query_awaits_turn(query))
		collect_turn_wait(query, mg_now_ns() - query->staged_ns);
	hand_over(query, query->worker);
	if (query->wants.checkpoint) {
		durable_note_commit(tenant);
		query->waiter.done = on_durable_for_checkpoint;
		if (durable_wait(tenant, &query->waiter))
			return;
	}
	send_grant(query);
}

static bool
needs_hurry(const struct query *query)
{
	return query->wants.intent && !query->intent->synced && !query->intent->hurried;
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
		if (query->wants.intent)
			query->intent->hurried = true;
	receipts_hurry(tenant->engine->receipts);
}

void
turn_advance(struct tenant *tenant)
{
	struct query *query = next_in_line(tenant);
	const struct worker *holder;

	sync_intents_if_due(tenant, query);
	if (query != NULL && (!query->wants.intent || query->intent->synced)) {
		if (lacks_marker(query))
			receipts_hurry(tenant->engine->receipts);
		else
			grant(query);
	}
	feed_retry(tenant->engine);
	holder = turn_holder(tenant);
	if (holder != NULL && holder->keeper != NULL && turn_is_awaited(tenant))
		session_limit_turn(holder->keeper);
}

static void
refuse(struct query *query)
{
	struct tenant *tenant = query->spec.tenant;
	bool keyed = !mg_id_is_zero(&query->spec.key);
	enum mg_code code = keyed ? MG_IDEMPOTENCY_STORE_UNAVAILABLE : MG_STORAGE_LIMIT_EXCEEDED;
	const struct query *unsettled;
	struct mg_error error, cause;

	TAILQ_FOREACH(unsettled, queries_all(tenant->queries), of_tenant)
		if (keyed &&
		    (unsettled->stage == STAGE_SETTLING || unsettled->stage == STAGE_SYNCING) &&
		    mg_id_equal(&unsettled->spec.key, &query->spec.key))
			code = MG_QUERY_OUTCOME_UNKNOWN;
	if (replicate_takes_writes(query->engine, &cause))
		mg_fail(&error, code,
		    "the tenant takes no writes until its disk does: an earlier commit is not yet settled");
	else
		mg_fail(&error, code, "%s",
		    archive_cause(query->spec.caller, cause.message, ARCHIVE_UNWRITABLE));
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

static bool
make_intent(struct query *query, struct mg_error *error)
{
	struct tenant *tenant = query->spec.tenant;

	if (session_may_repeat(query))
		return mg_fail(error, MG_QUERY_ID_CONFLICT,
		    "the query id was used in this session, or is older than it remembers; choose a new one");
	if (!tenant->scratch && !disk_take_receipt(tenant, error))
		return false;
	return intent_begin(query) || mg_fail_errno(error, "could not record the write");
}

/* Returns false if it has failed the query. */
static bool
prepare(struct query *query, bool wants_intent)
{
	struct tenant *tenant = query->spec.tenant;
	struct mg_error error;

	if ((settle_stuck(tenant) && !reconciles(query)) ||
	    (wants_intent && !tenant->scratch && !replicate_takes_writes(query->engine, &error))) {
		refuse(query);
		return false;
	}
	if (!wants_intent || query->intent != NULL || make_intent(query, &error))
		return true;
	query_fail(query, &error);
	checkpoint_if_due(tenant);
	return false;
}

bool
turn_intend(struct query *query)
{
	return prepare(query, true);
}

bool
turn_grant_ahead(struct query *query, struct worker *worker, struct mg_grant *out)
{
	struct tenant *tenant = query->spec.tenant;
	struct mg_error unused;

	if (!query->intent->synced || lacks_marker(query)) {
		if (query->intent->synced || !query->intent->hurried)
			receipts_hurry(tenant->engine->receipts);
		query->intent->hurried = true;
		return false;
	}
	if (!TAILQ_EMPTY(queries_in(tenant->queries, STAGE_SETTLING)) || durable_failing(tenant) ||
	    settle_stuck(tenant) || !durable_open(tenant, &unused))
		return false;
	hand_over(query, worker);
	intent_grant(query->intent, out);
	query->granted_ahead = true;
	return true;
}

void
turn_request(struct query *query, const struct mg_want_turn *wants)
{
	struct tenant *tenant = query->spec.tenant;
	struct mg_error error;

	if (!prepare(query, wants->intent))
		return;
	if (wants->intent && !durable_open(tenant, &error)) {
		query_fail(query, &error);
		return;
	}
	query->wants = *wants;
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
	history_turn_released(tenant);
	if (tenant->turn->account != tenant->account)
		tenant->turn->account->line.turn_ns = tenant->turn->clock_ns + turn_held_ns(tenant);
	account_unref(tenant->turn->account);
	if (worker->job != NULL)
		query_publish(worker->job);
	turn_advance(tenant);
}
