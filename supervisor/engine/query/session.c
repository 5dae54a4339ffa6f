#include "supervisor/engine/query/session.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/text/units.h"
#include "supervisor/engine/commit/checkpoint.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/insight/collect.h"
#include "supervisor/engine/query/idle.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/used_ids.h"
#include "supervisor/process/worker.h"

#define ASSURED_DIVISOR 128 /* of the server's max_sessions */
#define KEPT_DIVISOR 8 /* of a tenant's: what an owner who has that many must leave to others */
#define AFTER_COMMIT_MS 10 /* between looks at one that is overdue, but committing */

enum session_stage {
	SESSION_NO_WORKER,
	SESSION_READY,
	SESSION_STOPPING, /* its worker owes a STOPPED, and its requests wait for that */
	SESSION_LOST, /* its requests fail */
};

/* Every move that a session makes, and the function that makes it:
 *   NO_WORKER -> READY      session_attach(): its first request starts
 *   READY -> STOPPING       session_abort(): a request is stopped, or its transaction must end
 *   STOPPING -> READY       session_stopped(): the worker has rolled back
 *   either -> LOST          session_lose(): the worker has died, or is exiting
 *   either -> NO_WORKER     let_worker_go(): it is closed, and its last request has ended */
struct session {
	struct mg_id id;
	struct principal owner;
	struct tenant *tenant;
	int references;
	struct worker *worker;
	struct query *current; /* the request that has left the line */
	struct query_list waiting;
	enum transaction transaction;
	enum session_stage stage;
	bool abort_wanted; /* before its next request runs */
	bool closed; /* in any stage: it takes no more requests, and its worker goes when idle */
	bool migration; /* max_migration_timeout replaces max_timeout */
	/* If set, called when it is closed, for whatever reason. Its worker may still be there. */
	void (*on_close)(void *arg);
	void *arg;
	int64_t snapshot_ns; /* since when its transaction has been reading; 0 if it is not */
	int64_t done_ns; /* when its last job ended */
	int64_t opened_ns, transaction_ns; /* the second: when its latest transaction began */
	uint64_t last_statement;
	struct idle_entry shown;
	bool killed; /* an admin has ended its transaction */
	int64_t overstayed_ms; /* the limit for which its transaction was aborted, or 0 */
	struct event wake, idle, overstay;
	bool evicted; /* its worker was killed for its memory */
	struct hold hold; /* in its owner's account: all but its worker */
	struct statements statements;
	struct stream_state stream;
	struct used_ids used_ids;
	RB_ENTRY(session) by_id;
};

struct sessions {
	RB_HEAD(session_tree, session) tree;
	int count;
};

static const struct mg_error lost = { MG_SESSION_LOST,
	"the session's worker died or had to be killed, and any open transaction was "
	"rolled back; open a new session" };

static const struct mg_error evicted = { MG_SESSION_LOST,
	"the server's memory (max_total_memory) was used up and this tenant held the most, so the "
	"session's worker was ended, and any open transaction was rolled back; open a new session, "
	"or have the server's admin raise max_total_memory or the tenant's weight" };

static int
compare(const struct session *a, const struct session *b)
{
	return mg_id_compare(&a->id, &b->id);
}

/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that a freed one has left the tree */
RB_GENERATE_INTERNAL(session_tree, session, by_id, compare, __attribute__((unused)) static)

bool
session_busy(const struct session *session)
{
	return session->current != NULL || !TAILQ_EMPTY(&session->waiting);
}

bool
session_holds_turn(const struct session *session)
{
	return session->worker != NULL && turn_held_by(session->worker);
}

static int64_t
idle_limit_ms(const struct session *session)
{
	const struct settings *settings = &session->tenant->settings;

	return session->transaction == TRANSACTION_OPEN ? settings->idle_transaction_timeout
							: settings->idle_session_timeout;
}

struct session_view
session_view(const struct session *session)
{
	int64_t idle_ns = MAX(session->done_ns, session->opened_ns);
	uint64_t statement = session->current != NULL ? collect_statement(session->current) : 0;
	const char *kind = session->migration ? "migration" : "session";

	return (struct session_view){ .id = &session->id,
		.owner = &session->owner,
		.tenant = session->tenant,
		.kind = session->stream.requests > 0 ? "hrana" : kind,
		.current = session->current,
		.transaction = session->transaction,
		.holds_turn = session_holds_turn(session),
		.pid = session->worker != NULL ? session->worker->pid : 0,
		.statement = statement != 0 ? statement : session->last_statement,
		.opened_ns = session->opened_ns,
		.idle_ns = idle_ns,
		.transaction_ns =
		    session->transaction == TRANSACTION_OPEN ? session->transaction_ns : 0,
		.expires_ns = idle_ns + idle_limit_ms(session) * MG_NS_PER_MS };
}

/* Poison from mgctl counts from here on, so it comes before the transaction's next request. */
static void
stop_showing(struct session *session)
{
	if (idle_hide(&session->shown, session->tenant->engine))
		session->killed = session->abort_wanted = true;
}

static void
let_worker_go(struct session *session)
{
	struct worker *worker = session->worker;

	stop_showing(session);
	session->worker = NULL;
	if (worker == NULL)
		return;
	session->stage = SESSION_NO_WORKER;
	worker->keeper = NULL;
	if (session->closed)
		worker_kill_after(worker, session->tenant->settings.cancel_grace);
	worker_dismiss(worker);
}

static void
advance(struct session *session)
{
	struct query *next = TAILQ_FIRST(&session->waiting);

	if (session->closed || session->current != NULL || session_stopping(session))
		return;
	if (next != NULL)
		stop_showing(session);
	if (session->abort_wanted && session->transaction == TRANSACTION_OPEN)
		session_abort(session);
	session->abort_wanted = false;
	if (session_stopping(session))
		return;
	if (next == NULL) {
		struct session_view view = session_view(session);

		timer_after_ms(&session->idle, idle_limit_ms(session));
		if (session->transaction == TRANSACTION_OPEN)
			idle_show(&session->shown, &view);
		return;
	}
	event_del(&session->idle);
	session->current = next;
	if (session->stage == SESSION_LOST)
		query_end_failed(next, session->evicted ? &evicted : &lost);
	else
		scheduler_admit(next);
}

EVENT_CALLBACK(on_wake, arg)
{
	advance(arg);
}

static void
wake(struct session *session)
{
	event_active(&session->wake, EV_TIMEOUT, 0);
}

EVENT_CALLBACK(on_idle, arg)
{
	struct session *session = arg;

	if (session->transaction == TRANSACTION_OPEN)
		session_abort(session);
	else
		session_close(session, MG_REASON_SESSION_CLOSED);
}

static int64_t
turn_limit_ms(const struct session *session)
{
	const struct settings *settings = &session->tenant->settings;
	int64_t own_ms = session->owner.max_timeout_ms;
	int64_t most_ms =
	    session->migration ? settings->max_migration_timeout : settings->max_timeout;

	return own_ms > 0 ? MIN(own_ms, most_ms) : most_ms;
}

static int64_t
turn_left_ns(const struct session *session)
{
	return turn_limit_ms(session) * MG_NS_PER_MS - turn_held_ns(session->tenant);
}

void
session_limit_turn(struct session *session)
{
	timer_after_ns(&session->overstay, turn_left_ns(session));
}

void
session_explain_abort(const struct session *session, struct mg_error *error)
{
	const char *setting = session->migration ? "max_migration_timeout" : "max_timeout";

	if (session->killed)
		mg_fail(error, MG_TRANSACTION_ABORTED,
		    "an admin ended the transaction, and it was rolled back; the session accepts only "
		    "ROLLBACK");
	if (session->overstayed_ms == session->owner.max_timeout_ms)
		setting = "the credential's max_timeout";
	if (session->overstayed_ms != 0)
		mg_fail(error, MG_TRANSACTION_ABORTED,
		    "the transaction was stopped, because another writer was waiting and it had "
		    "lasted longer than %s (%s), which an admin can raise; the session accepts "
		    "only ROLLBACK",
		    setting, mg_duration_format(session->overstayed_ms).text);
}

EVENT_CALLBACK(on_overstay, arg)
{
	struct session *session = arg;
	struct mg_error error;

	if (!session_holds_turn(session) || session_stopping(session) ||
	    !turn_is_awaited(session->tenant))
		return;
	if (turn_left_ns(session) > 0) {
		session_limit_turn(session);
		return;
	}
	/* Its caller must not hear that a transaction was aborted which then commits. */
	if (session->current != NULL && query_is_committing(session->current)) {
		timer_after_ms(&session->overstay, AFTER_COMMIT_MS);
		return;
	}
	session->overstayed_ms = turn_limit_ms(session);
	session_explain_abort(session, &error);
	if (session->current != NULL)
		query_fail(session->current, &error);
	else
		session_abort(session);
}

static void
end_snapshot(struct session *session)
{
	if (session->snapshot_ns != 0)
		checkpoint_snapshot_ended(session->tenant, session->snapshot_ns);
	session->snapshot_ns = 0;
}

bool
sessions_keep_snapshot(const struct tenant *tenant, int64_t taken_ns, int64_t idle_ns)
{
	struct session *session;

	if (tenant->holds.sessions == 0)
		return false;
	RB_FOREACH(session, session_tree, &tenant->engine->sessions->tree)
		if (session->tenant == tenant && session->worker != NULL &&
		    session->snapshot_ns != 0 && !session_holds_turn(session) &&
		    (session->snapshot_ns < taken_ns ||
			(!session_busy(session) && session->done_ns < idle_ns)))
			return true;
	return false;
}

void
session_enqueue(struct query *query)
{
	query_move(query, STAGE_IN_SESSION);
	if (query->spec.session->closed)
		query_cancel(query, MG_REASON_SESSION_CLOSED);
	else
		advance(query->spec.session);
}

void
session_ask_abort(struct session *session)
{
	session->abort_wanted = true;
	advance(session);
}

enum transaction_ending
session_end_transaction(struct session *session)
{
	bool had_one = session->transaction != TRANSACTION_NONE || session->current != NULL;

	session->killed |= session->transaction == TRANSACTION_OPEN;
	if (session->current != NULL &&
	    query_cancel(session->current, MG_REASON_REQUEST) == MG_CANCEL_LATE)
		return ENDED_TOO_LATE;
	session_ask_abort(session);
	return had_one ? ENDED_ROLLED_BACK : ENDED_NOTHING;
}

void
session_attach(struct session *session, struct worker *worker)
{
	if (session->stage == SESSION_NO_WORKER)
		session->stage = SESSION_READY;
	session->worker = worker;
	worker->keeper = session;
}

void
session_job_done(struct session *session, const struct mg_done *done)
{
	const struct query_spec *spec = &session->current->spec;

	if (spec->id_given && !spec->job.read_only &&
	    (session->transaction != TRANSACTION_NONE || done->in_transaction))
		used_ids_add(&session->used_ids, &spec->id);
	session_recount(session);
	if (session->transaction != TRANSACTION_OPEN)
		session->transaction_ns = session->current->dispatched_ns;
	if (session->current->last_statement != 0)
		session->last_statement = session->current->last_statement;
	session->killed &= done->aborted;
	session->transaction = done->in_transaction ? TRANSACTION_OPEN : TRANSACTION_NONE;
	if (done->aborted)
		session->transaction = TRANSACTION_ABORTED;
	else
		session->overstayed_ms = 0;
	session->done_ns = mg_now_ns();
	if (!done->holds_snapshot)
		end_snapshot(session);
	else if (session->snapshot_ns == 0)
		session->snapshot_ns = session->done_ns;
	session->stream.stateless = done->stateless;
	session->stream.counters = done->counters;
	if (done->exiting)
		session_lose(session);
}

struct stream_state *
session_stream(struct session *session)
{
	return &session->stream;
}

bool
session_may_repeat(const struct query *query)
{
	return query->spec.session != NULL && query->spec.id_given &&
	    used_ids_may_have(&query->spec.session->used_ids, &query->spec.id);
}

void
session_query_ended(struct query *query, const struct mg_status *status)
{
	struct session *session = query->spec.session;
	bool in_order = session->current == query || session->current == NULL;

	if (session->current == query)
		session->current = NULL;
	/* A caller cannot tell whether a stopped request had begun, so it aborts either way. */
	if (in_order && status->state == MG_CANCELLED && session->transaction == TRANSACTION_OPEN)
		session_abort(session);
	/* The request may itself have begun a transaction, or ended one. */
	if (session_stopping(session) && in_order && status->receipt.completed_statements > 0)
		session->transaction = TRANSACTION_UNSURE;
	if (session->closed && session->current == NULL)
		let_worker_go(session);
	wake(session);
}

void
session_abort(struct session *session)
{
	struct mg_message stop;

	if (session->stage != SESSION_READY)
		return;
	stop_showing(session);
	session->stage = SESSION_STOPPING;
	if (session->transaction == TRANSACTION_OPEN)
		session->transaction = TRANSACTION_ABORTED;
	event_del(&session->idle);
	mg_message_init(&stop, MG_MSG_STOP);
	worker_kill_after(session->worker, session->tenant->settings.session_cancel_grace);
	worker_send(session->worker, &stop, NULL);
}

bool
session_stopping(const struct session *session)
{
	return session->stage == SESSION_STOPPING;
}

void
session_stopped(struct session *session)
{
	session->stage = SESSION_READY;
	worker_call_off_kill(session->worker);
	turn_release(session->worker);
	end_snapshot(session);
	wake(session);
}

void
session_lose(struct session *session)
{
	struct query *current = session->current;

	session->transaction = TRANSACTION_NONE;
	let_worker_go(session);
	session->stage = SESSION_LOST;
	/* One that was about to start must not get a new worker, outside its transaction. */
	if (current != NULL && current->stage == STAGE_QUEUED)
		query_end_failed(current, session->evicted ? &evicted : &lost);
	wake(session);
}

void
session_evict(struct session *session)
{
	session->evicted = true;
}

static int64_t
own_bytes(const struct session *session)
{
	return (int64_t)(sizeof *session + session->used_ids.ring.capacity) +
	    session->statements.bytes;
}

bool
session_make_room(struct session *session, int64_t more, struct mg_error *error)
{
	return hold_ask(&session->hold, own_bytes(session) + more, NULL, error) == HOLD_GRANTED;
}

void
session_recount(struct session *session)
{
	hold_set(&session->hold, own_bytes(session));
}

static void
shrink(struct hold *hold, const struct mg_error *why)
{
	struct session *session = CONTAINER_OF(hold, struct session, hold);

	if (why == NULL)
		return;
	hold_leave(hold);
	if (session->current != NULL && session->current->block != NULL)
		query_set_verdict(session->current, why);
	session_close(session, MG_REASON_SESSION_CLOSED);
}

struct session *
session_ref(struct session *session)
{
	session->references++;
	return session;
}

void
session_unref(struct session *session)
{
	if (--session->references > 0)
		return;
	event_del(&session->wake);
	event_del(&session->overstay);
	event_del(&session->idle);
	session->tenant->holds.prepared_bytes -= session->statements.bytes;
	json_decref(session->statements.by_name);
	mg_buffer_free(&session->used_ids.ring);
	hold_close(&session->hold);
	tenant_unref(session->tenant);
	free(session);
}

/* A tenant's first few are always allowed, so that others cannot use up the server's. */
static bool
has_room(const struct tenant *tenant, const struct account *owner, struct mg_error *error)
{
	const struct engine *engine = tenant->engine;
	int64_t shared = engine->settings->max_sessions, own = tenant->settings.max_sessions;
	int held = tenant->account->sessions;

	if (engine->lifecycle >= LIFECYCLE_DRAINING)
		return mg_fail(error, MG_DRAINING, "the server is draining");
	if (!tenant_may(tenant, TENANT_MAY_QUERY, error))
		return false;
	if (held >= own)
		return mg_fail(error, MG_TOO_MANY,
		    "the tenant has too many sessions (max_sessions is %" PRId64
		    "); close some, or have the server's admin raise it",
		    own);
	if (owner->sessions >= own / KEPT_DIVISOR && held >= own - own / KEPT_DIVISOR)
		return mg_fail(error, MG_TOO_MANY,
		    "this owner has too many sessions: the last eighth of the tenant's (max_sessions "
		    "is %" PRId64 ") is kept for its other owners; close some, or have the "
		    "server's admin raise it",
		    own);
	if (held >= MAX(shared / ASSURED_DIVISOR, 1) && engine->sessions->count >= shared)
		return mg_fail(error, MG_TOO_MANY,
		    "the server has too many sessions (max_sessions is %" PRId64
		    "); close some, or have the server's admin raise it",
		    shared);
	return true;
}

struct session *
session_open(struct tenant *tenant, const struct principal *owner, struct mg_error *error)
{
	struct engine *engine = tenant->engine;
	struct account *account = account_of_owner(tenant->account, &owner->owner);
	struct session *session = NULL;

	if (has_room(tenant, account, error) && (session = malloc(sizeof *session)) == NULL)
		mg_fail(error, MG_OUT_OF_MEMORY, "the server is out of memory");
	if (session == NULL) {
		account_unref(account);
		return NULL;
	}
	*session = (struct session){ .id = mg_id_random(),
		.opened_ns = mg_now_ns(),
		.owner = *owner,
		.tenant = tenant_ref(tenant),
		.references = 1,
		.waiting = TAILQ_HEAD_INITIALIZER(session->waiting) };
	hold_open(&session->hold, engine, account, shrink);
	session_recount(session);
	account->sessions++;
	tenant->account->sessions++;
	account_unref(account);
	evtimer_assign(&session->wake, engine->base, on_wake, session);
	evtimer_assign(&session->idle, engine->base, on_idle, session);
	evtimer_assign(&session->overstay, engine->base, on_overstay, session);
	RB_INSERT(session_tree, &engine->sessions->tree, session);
	engine->sessions->count++;
	tenant->holds.sessions++;
	advance(session);
	return session;
}

void
session_hand_over(struct session *session, struct tenant *tenant, void (*closed)(void *), void *arg)
{
	session->tenant->holds.sessions--;
	tenant_unref(session->tenant);
	session->tenant = tenant_ref(tenant);
	tenant->holds.sessions++;
	wake(session);
	session->on_close = closed;
	session->arg = arg;
}

const struct mg_id *
session_id(const struct session *session)
{
	return &session->id;
}

struct tenant *
session_tenant(const struct session *session)
{
	return session->tenant;
}

bool
session_is_new(const struct session *session)
{
	return session != NULL && !session->closed && session->stage == SESSION_NO_WORKER &&
	    !session_busy(session) && session->on_close == NULL && session->statements.bytes == 0;
}

void
session_keep_open(struct session *session)
{
	event_del(&session->idle);
}

struct session *
session_find(struct sessions *sessions, const struct mg_id *id)
{
	return RB_FIND(session_tree, &sessions->tree, &(struct session){ .id = *id });
}

bool
session_belongs_to(const struct session *session, const struct principal *caller)
{
	return mg_id_equal(&session->owner.owner, &caller->owner);
}

enum transaction
session_transaction(const struct session *session)
{
	return session->transaction;
}

struct statements *
session_statements(struct session *session)
{
	return &session->statements;
}

bool
session_migrates(struct session *session, enum mg_op op)
{
	return session->migration |= op == MG_OP_MIGRATE;
}

struct query_list *
session_waiting(struct session *session)
{
	return &session->waiting;
}

struct worker *
session_worker(const struct session *session)
{
	return session != NULL ? session->worker : NULL;
}

void
session_close(struct session *session, enum mg_reason reason)
{
	struct tenant *tenant = session->tenant;
	struct query *query;

	if (session->closed)
		return;
	session->closed = true;
	event_del(&session->idle);
	RB_REMOVE(session_tree, &tenant->engine->sessions->tree, session);
	tenant->engine->sessions->count--;
	tenant->holds.sessions--;
	tenant->account->sessions--;
	session->hold.account->sessions--;
	while ((query = TAILQ_FIRST(&session->waiting)) != NULL)
		query_cancel(query, reason);
	if (session->current != NULL)
		query_cancel(session->current, reason);
	if (session->current == NULL)
		let_worker_go(session);
	if (session->on_close != NULL)
		session->on_close(session->arg);
	session_unref(session);
}

void
sessions_close(struct sessions *sessions, const struct tenant *tenant,
    const struct mg_id *credential, enum mg_reason reason)
{
	struct session *session = RB_MIN(session_tree, &sessions->tree);

	/* Closing one calls back, which may close others: so each step looks its place up anew. */
	while (session != NULL) {
		struct session place = { .id = session->id };

		if ((tenant != NULL && session->tenant != tenant) ||
		    (credential != NULL && !mg_id_equal(credential, &session->owner.credential))) {
			session = RB_NEXT(session_tree, &sessions->tree, session);
			continue;
		}
		session_close(session, reason);
		session = RB_NFIND(session_tree, &sessions->tree, &place);
	}
}

struct session *
sessions_next(struct sessions *sessions, struct session *last)
{
	return last != NULL ? RB_NEXT(session_tree, &sessions->tree, last)
			    : RB_MIN(session_tree, &sessions->tree);
}

int
sessions_count(struct sessions *sessions)
{
	return sessions->count;
}

struct sessions *
sessions_new(void)
{
	return calloc(1, sizeof(struct sessions));
}
