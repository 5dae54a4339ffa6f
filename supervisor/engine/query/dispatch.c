#include "supervisor/engine/query/dispatch.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/budget/heap.h"
#include "supervisor/engine/budget/meter.h"
#include "supervisor/engine/commit/checkpoint.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/insight/collect.h"
#include "supervisor/engine/query/feed.h"
#include "supervisor/engine/query/result.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/process/pool.h"
#include "supervisor/store/receipts/clock.h"

#define MAX_ATTEMPTS 3 /* at finding a worker that lives long enough to begin */

/* Moves the query to another block, and returns any poison that came before mgctl could know. */
static enum mg_reason
change_block(struct query *query, struct worker *worker, enum mg_state phase)
{
	if (query->worker != NULL)
		query->worker->job = NULL;
	query->worker = worker;
	if (worker != NULL)
		worker->job = query;
	return query_change_block(query, worker != NULL ? worker->shared : NULL, phase);
}

static void
tell_time(struct mg_job *job, const struct tenant *tenant)
{
	int64_t retention_ms = tenant->settings.idempotency_retention;

	job->unix_offset_ms =
	    clock_lasting_us(tenant->engine->receipts) / 1000 - mg_now_ns() / MG_NS_PER_MS;
	job->expired_ms =
	    clock_readings(tenant->engine->receipts, retention_ms).lowest / 1000 + retention_ms;
}

void
dispatch_describe(struct query *query, struct mg_job *job)
{
	struct tenant *tenant = query->spec.tenant;

	*job = query->spec.job;
	job->generation = query->generation;
	job->query_id = query->spec.id;
	job->session = query->spec.session != NULL;
	job->keep = !job->session && !tenant->scratch &&
	    ++query->worker->jobs < tenant->settings.queries_per_worker;
	query->spec.job.keep = job->keep;
	if (!mg_id_is_zero(&query->spec.key))
		tell_time(job, tenant);
}

static void
begin(struct query *query)
{
	query_move(query, STAGE_RUNNING);
	if (query->attempts++ == 0 && query->spec.caller != NULL)
		histogram_observe(
		    &query->engine->counters->queue_duration, query->record->trace.queue_ns);
}

void
dispatch_promote(struct query *query)
{
	query->worker->job = query;
	query->worker->talkative = true;
	begin(query);
	heap_assign(query->worker, query);
	query_publish(query);
}

void
dispatch_run(struct query *query, struct worker *worker)
{
	struct mg_message message;
	struct payload *payload = &query->spec.payload;
	struct mg_parcel parcel = { .fds = { payload->fd }, .nfds = payload->in_file };
	enum mg_reason poison;

	heap_assign(worker, query);
	if (query->spec.session != NULL) {
		session_attach(query->spec.session, worker);
		worker_update_limits(worker);
	}
	if ((poison = change_block(query, worker, MG_QUEUED)) != MG_REASON_NONE) {
		query_cancel(query, poison);
		return;
	}
	begin(query);
	mg_message_init(&message, MG_MSG_RUN);
	dispatch_describe(query, &message.run.job);
	feed_begin(query, &message.run);
	message.lease = disk_offer(worker, message.run.granted ? MG_SPACE_DATA : MG_SPACE_COPY);
	parcel.payload = payload->items.data;
	parcel.length = payload->items.length;
	worker_send(worker, &message, &parcel);
}

/* The block goes with the worker, so it is closed here. */
static void
detach(struct query *query)
{
	collect_end(query);
	if (query->block != NULL)
		mg_block_close(query->block, query->generation);
	query->block = NULL;
	if (query->worker->job == query)
		query->worker->job = NULL;
	query->worker = NULL;
}

/* It is at work on a query that has ended, and has no other. */
static void
stop_worker(struct worker *worker)
{
	const struct tenant *tenant = worker->owner;

	meter_rouse(worker);
	worker_kill_after(worker, tenant->settings.cancel_grace);
	worker_dismiss(worker);
}

void
dispatch_abandon(struct query *query)
{
	struct worker *worker = query->worker;
	struct session *session = worker->keeper;

	detach(query);
	if (session != NULL) {
		meter_rouse(worker);
		session_abort(session);
	} else if (!feed_abandon(worker, query)) {
		stop_worker(worker);
	}
}

/* What becomes of a worker that has finished a job by itself. */
static void
release_worker(struct worker *worker, const struct mg_done *done, bool keep)
{
	if (done->exiting)
		feed_recall(worker);
	if (feed_next(worker))
		return;
	if (feed_is_behind(worker)) {
		stop_worker(worker);
		return;
	}
	if (done->keeps_lease)
		disk_rest(worker);
	if (!done->holds_turn || worker->keeper == NULL)
		turn_release(worker);
	if (worker->keeper != NULL)
		session_job_done(worker->keeper, done);
	else if (keep && !done->exiting)
		worker_return(worker);
	else
		worker_dismiss(worker);
}

/* A job that ends inside the fence has one commit more than its block shows. A replay's receipt
 * takes the place of the query's own, which must therefore have none. */
static bool
receipt_fits(const struct query *query, const struct mg_done *done, bool committed)
{
	uint32_t known = query->record->status.receipt.committed_statements;

	if (done->replay.replayed)
		return mg_receipt_valid(&done->receipt) && known == 0 && !committed;
	return !committed ||
	    (query->intent != NULL && mg_receipt_valid(&done->receipt) && known < UINT32_MAX &&
		done->receipt.committed_statements == known + 1);
}

static bool
on_done(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	const struct mg_done *done = &message->done;
	struct query *query = worker->job;
	bool committed = query_is_committing(query);
	struct mg_word word;
	struct mg_error error;

	if (done->in_doubt) {
		error = result_error(done, parcel);
		query_set_verdict(query, &error);
		worker_kill(worker);
		return true;
	}
	if (!receipt_fits(query, done, committed))
		return false;
	durable_cancel(query->spec.tenant, &query->waiter); /* it may have given up a wait */
	query->reported_commits = query->record->status.receipt.committed_statements;
	if (query->stage != STAGE_RUNNING) /* it gave up waiting for the turn */
		query_move(query, STAGE_RUNNING);
	/* From here on poison is too late, and whatever came before it counts. */
	word = mg_block_close(query->block, query->generation);
	if (mg_word_stopped(word)) {
		if (worker->keeper == NULL) {
			detach(query);
			meter_rest(worker);
			release_worker(worker, done, false);
		}
		query_end_cancelled(query, word.poison);
		return true;
	}
	query->had_errors = done->had_errors;
	feed_measure(query);
	detach(query);
	meter_rest(worker);
	heap_stay(worker);
	release_worker(worker, done, query->spec.job.keep);
	result_take(query, done, parcel, committed);
	return true;
}

/* After a failed sync, the worker has been killed. */
static void
on_durable(struct durable_waiter *waiter, const struct mg_error *loss)
{
	struct query *query = CONTAINER_OF(waiter, struct query, waiter);
	struct mg_message answer;

	mg_message_init(&answer, MG_MSG_DURABLE);
	if (loss == NULL)
		worker_send(query->worker, &answer, NULL);
}

static bool
on_want_durable(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	struct query *query = worker->job;
	struct tenant *tenant = worker->owner;

	(void)message, (void)parcel;
	if (durable_waiting(&query->waiter))
		return false;
	query->waiter.done = on_durable;
	if (!durable_wait(tenant, &query->waiter))
		on_durable(&query->waiter, NULL);
	else if (durable_stalled(tenant) != NULL)
		settle_give_up(tenant, durable_stalled(tenant));
	return true;
}

static bool
on_stream(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	struct query *query = worker->job;
	struct mg_error error;
	struct stat pipe;

	(void)message;
	if (query->spec.stream == NULL || query->streaming)
		return false;
	if (parcel->nfds == 0) {
		mg_fail(&error, MG_SERIALIZATION_FAILED, "the server is out of descriptors");
		query_fail(query, &error);
		return true;
	}
	if (fstat(parcel->fds[0], &pipe) == -1 || !S_ISFIFO(pipe.st_mode))
		return false;
	query->streaming = true;
	query->spec.stream(query->spec.arg, parcel->fds[0]);
	parcel->fds[0] = -1;
	return true;
}

static bool
on_budget(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	struct query *query = worker->job;
	int64_t wanted_ms = MAX(MIN(message->budget.timeout_ms, query->spec.timeout_ms), 0);

	(void)parcel;
	if (!job_kinds[query->spec.job.op].timed_by_statement)
		return false;
	query_set_deadline(query, MIN(mg_now_ns() + wanted_ms * MG_NS_PER_MS, query->limit_ns));
	query_publish(query);
	return true;
}

static bool
on_want_turn(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	struct query *query = worker->job;

	(void)parcel;
	if ((message->want_turn.intent && query->spec.caller == NULL) ||
	    durable_waiting(&query->waiter))
		return false;
	feed_recall_reads(worker);
	turn_request(query, &message->want_turn);
	return true;
}

static bool
on_want_space(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	const struct mg_want_space *want = &message->want_space;
	struct tenant *tenant = worker->owner;
	struct mg_message answer;

	(void)parcel;
	if (want->kind >= MG_NSPACE_KINDS || want->bytes < 0)
		return false;
	if (want->bytes == 0)
		return true;
	mg_message_init(&answer, MG_MSG_SPACE);
	answer.lease =
	    disk_lease(tenant->engine, tenant->account, &worker->claim, want->kind, want->bytes);
	worker_send(worker, &answer, NULL);
	if (answer.lease.kinds == 0)
		checkpoint_if_due(tenant);
	return true;
}

static bool
on_release(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	(void)message, (void)parcel;
	if (!feed_recall(worker)) /* or a later write is using the turn already */
		turn_release(worker);
	return true;
}

static bool
on_stopped(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	(void)message, (void)parcel;
	meter_rest(worker);
	heap_stay(worker);
	session_stopped(worker->keeper);
	return true;
}

static bool
on_want_heap(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	(void)parcel;
	return heap_hear(worker, &message->want_heap);
}

static bool
on_caught_up(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	(void)parcel;
	release_worker(worker, &message->done, false);
	return true;
}

/* It is from a job that was stopped. */
static bool
ignore(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	(void)worker, (void)message, (void)parcel;
	return true;
}

enum worker_phase {
	PHASE_IDLE,
	PHASE_RUNNING,
	PHASE_AWAITING_TURN,
	PHASE_STOPPING, /* its session has sent it a STOP */
	PHASE_BEHIND, /* it has gone on from a job that mgd has since stopped */
	NPHASES
};

/* What a worker may send in each phase. One that sends anything else is killed. */
static bool (*const handlers[NPHASES][MG_NMESSAGE_TYPES])(
    struct worker *, struct mg_message *, struct mg_parcel *) = {
	[PHASE_IDLE][MG_MSG_WANT_HEAP] = on_want_heap,
	[PHASE_RUNNING][MG_MSG_WANT_HEAP] = on_want_heap,
	[PHASE_RUNNING][MG_MSG_WANT_TURN] = on_want_turn,
	[PHASE_RUNNING][MG_MSG_RELEASE] = on_release,
	[PHASE_RUNNING][MG_MSG_WANT_DURABLE] = on_want_durable,
	[PHASE_RUNNING][MG_MSG_WANT_SPACE] = on_want_space,
	[PHASE_RUNNING][MG_MSG_BUDGET] = on_budget,
	[PHASE_RUNNING][MG_MSG_STREAM] = on_stream,
	[PHASE_RUNNING][MG_MSG_NOTE] = collect_note,
	[PHASE_RUNNING][MG_MSG_DONE] = on_done,
	[PHASE_AWAITING_TURN][MG_MSG_WANT_HEAP] = on_want_heap,
	[PHASE_AWAITING_TURN][MG_MSG_DONE] = on_done,
	[PHASE_STOPPING][MG_MSG_WANT_HEAP] = on_want_heap,
	[PHASE_STOPPING][MG_MSG_WANT_TURN] = ignore,
	[PHASE_STOPPING][MG_MSG_RELEASE] = ignore,
	[PHASE_STOPPING][MG_MSG_WANT_DURABLE] = ignore,
	[PHASE_STOPPING][MG_MSG_WANT_SPACE] = ignore,
	[PHASE_STOPPING][MG_MSG_BUDGET] = ignore,
	[PHASE_STOPPING][MG_MSG_STREAM] = ignore,
	[PHASE_STOPPING][MG_MSG_NOTE] = collect_note,
	[PHASE_STOPPING][MG_MSG_DONE] = ignore,
	[PHASE_STOPPING][MG_MSG_STOPPED] = on_stopped,
	[PHASE_BEHIND][MG_MSG_WANT_HEAP] = on_want_heap,
	[PHASE_BEHIND][MG_MSG_RELEASE] = ignore,
	[PHASE_BEHIND][MG_MSG_WANT_SPACE] = ignore,
	[PHASE_BEHIND][MG_MSG_NOTE] = collect_note,
	[PHASE_BEHIND][MG_MSG_DONE] = on_caught_up,
};

static enum worker_phase
phase_of(const struct worker *worker)
{
	const struct query *query = worker->job;

	if (query != NULL)
		return query->stage == STAGE_RUNNING ? PHASE_RUNNING : PHASE_AWAITING_TURN;
	if (feed_is_behind(worker))
		return PHASE_BEHIND;
	return worker->keeper != NULL && session_stopping(worker->keeper) ? PHASE_STOPPING
									  : PHASE_IDLE;
}

bool
dispatch_message(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	struct tenant *tenant = worker->owner;
	struct query *query = worker->job;
	enum worker_phase phase = phase_of(worker);
	bool checkpoint = query != NULL && query->spec.job.op == MG_OP_CHECKPOINT;
	bool allowed;

	if (query != NULL)
		loop_work_for(tenant->engine->loop, query->account);
	mg_message_clean(message);
	if (message->type != MG_MSG_WANT_HEAP)
		disk_hear(worker, message, turn_held_by(worker));
	if ((message->type == MG_MSG_DONE && message->done.report.unrecorded) ||
	    (message->type == MG_MSG_RELEASE && message->release.unrecorded))
		durable_note_commit(tenant);
	allowed = message->type < MG_NMESSAGE_TYPES && handlers[phase][message->type] != NULL &&
	    (query == NULL || query_refresh(query)) &&
	    handlers[phase][message->type](worker, message, parcel);
	if (!allowed)
		log_event("worker-misbehaved", "tenant=%s pid=%d", tenant->name, (int)worker->pid);
	else if (message->type == MG_MSG_DONE && !checkpoint)
		checkpoint_report(tenant, &message->done.report);
	else if (message->type == MG_MSG_RELEASE && !checkpoint)
		checkpoint_report(tenant, &message->release);
	return allowed;
}

static void
blame(struct query *query, const siginfo_t *how)
{
	struct mg_error error;
	char cause[64];

	if (how->si_code == CLD_EXITED)
		snprintf(cause, sizeof cause, "exit status %d", how->si_status);
	else
		snprintf(cause, sizeof cause, "signal %d, %s", how->si_status,
		    strsignal(how->si_status));
	/* A migration's session is the tool's own business, and means nothing to its user. */
	if (query->spec.session != NULL && query->spec.job.op != MG_OP_MIGRATE)
		mg_fail(&error, MG_SESSION_LOST,
		    "the session's worker died (%s); open a new session", cause);
	else
		mg_fail(&error, MG_WORKER_CRASHED, "the worker died (%s)", cause);
	query_set_verdict(query, &error);
	query->engine->counters->worker_crashes++;
	log_event("worker-crashed", "id=%s tenant=%s pid=%d %s", mg_id_format(&query->spec.id).text,
	    query->spec.tenant->name, (int)query->worker->pid, query->verdict.message);
}

/* A worker can commit only while it holds the turn for an intent, and it stays inside the fence
 * until its block shows that commit. So only then is anything in doubt. */
static void
orphaned(struct query *query, const siginfo_t *how)
{
	static const struct mg_error crashed = { MG_WORKER_CRASHED, "the worker died" };
	struct worker *worker = query->worker;
	struct mg_word word = mg_block_word(query->block, query->generation);
	bool sound = query_refresh(query);
	bool may_commit = query->intent != NULL &&
	    (turn_held_by(worker) ||
		(query->intent->granted && (!sound || word.phase == MG_COMMIT_CRITICAL)));
	enum mg_reason poison;

	durable_cancel(query->spec.tenant, &query->waiter);
	if (sound && mg_word_stopped(word)) {
		detach(query);
		query_end_cancelled(query, word.poison);
	} else if (sound && word.phase == MG_QUEUED && query->stage == STAGE_RUNNING &&
	    (query->intent == NULL || query->granted_ahead) && query->spec.session == NULL &&
	    query->attempts < MAX_ATTEMPTS) {
		poison = change_block(query, NULL, MG_QUEUED);
		query_move(query, STAGE_STARTING);
		if (poison != MG_REASON_NONE)
			query_cancel(query, poison);
		workers_supply(query->spec.tenant->workers);
	} else if (may_commit) {
		blame(query, how);
		change_block(query, NULL, MG_COMMIT_CRITICAL);
		mg_fault("before-settle");
		settle_query(query);
	} else {
		blame(query, how);
		detach(query);
		query_end_failed(query, query->verdict.code != MG_OK ? &query->verdict : &crashed);
	}
}

void
dispatch_worker_gone(struct worker *worker, const siginfo_t *how)
{
	disk_worker_gone(worker, turn_held_by(worker));
	if (worker->keeper != NULL)
		session_lose(worker->keeper);
	feed_recall(worker);
	do {
		if (worker->job != NULL)
			orphaned(worker->job, how);
	} while (feed_next(worker));
	feed_free(worker);
	if (turn_held_by(worker))
		checkpoint_unreported(worker->owner);
	turn_release(worker);
}
