#include "tools/libmg/query/query.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/api/status.h"
#include "protocol/system/thread.h"
#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"

static const struct mgc_result no_memory = {
	.outcome = { .kind = MGC_SYSTEM,
	    .code = "OUT_OF_MEMORY",
	    .message = "out of memory",
	    .receipt = { .committed = MGC_COMMITTED_NO,
		.terminal = true,
		.first_commit_statement_index = -1,
		.last_commit_statement_index = -1 } },
};

struct mgc_query *
mgc_query_new(struct mgc_db *db, const struct mgc_request *request)
{
	struct mgc_query *query = malloc(sizeof *query);
	struct mgc_outcome *outcome;

	if (query == NULL)
		return NULL;
	*query = (struct mgc_query){ .db = handle_retain(db),
		.id_given = request->query_id != NULL,
		.skew_ms = db->family->skew_ms,
		.interrupted = request->interrupted,
		.done = request->done,
		.arg = request->arg,
		.references = 1,
		.stream_fd = -1,
		.done_fd = -1,
		.claim_lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.finished = PTHREAD_COND_INITIALIZER };
	outcome = &query->result.outcome;
	if (!query->id_given)
		id_new(query->skew_ms, query->id);
	if ((query->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) == -1)
		outcome_errno(outcome, "could not make a query");
	else if (query->id_given && !mgc_id_parse(request->query_id, query->id))
		outcome_usage(outcome, "a query id is 32 hex digits");
	else
		request_build(&query->request, request, db, outcome);
	receipt_unrun(&outcome->receipt, query->id);
	TEXT_SET(query->sent_id, query->id);
	return query;
}

static void
release(struct mgc_query *query)
{
	if (--query->references > 0)
		return;
	if (query->wake_fd != -1)
		close(query->wake_fd);
	if (query->done_fd != -1)
		close(query->done_fd);
	free(query->ahead);
	request_free(&query->request);
	mg_buffer_free(&query->body);
	rows_free(&query->rows);
	json_decref(query->control);
	pthread_cond_destroy(&query->finished);
	pthread_mutex_destroy(&query->lock);
	pthread_mutex_destroy(&query->claim_lock);
	handle_release(query->db);
	free(query);
}

/* Whether it is this caller who gets to run it. */
static bool
claim(struct mgc_query *query)
{
	bool first;

	pthread_mutex_lock(&query->claim_lock);
	first = !query->claimed;
	query->claimed = true;
	pthread_mutex_unlock(&query->claim_lock);
	return first;
}

static bool
admit(struct mgc_query *query)
{
	struct mgc_outcome *outcome = &query->result.outcome;

	if (!query->admitted && outcome->kind == MGC_OK)
		query->admitted = handle_enter(query->db, outcome);
	return query->admitted && (outcome->kind == MGC_OK || query->ahead != NULL);
}

bool
query_begin_sending(struct mgc_query *query, const char *id)
{
	bool wanted;

	pthread_mutex_lock(&query->lock);
	if ((wanted = !query->cancel_wanted)) {
		query->phase = PHASE_SENDING;
		TEXT_SET(query->sent_id, id);
	}
	pthread_mutex_unlock(&query->lock);
	return wanted;
}

void
query_undo_sending(struct mgc_query *query)
{
	free(query->ahead);
	query->ahead = NULL;
	pthread_mutex_lock(&query->lock);
	query->phase = PHASE_NEW;
	pthread_mutex_unlock(&query->lock);
}

/* The result is published before the handle is left, so that closing waits for it. */
static void
finish(struct mgc_query *query)
{
	request_free(&query->request);
	pthread_mutex_lock(&query->lock);
	query->phase = PHASE_DONE;
	if (query->done_fd != -1)
		eventfd_write(query->done_fd, 1);
	pthread_cond_broadcast(&query->finished);
	pthread_mutex_unlock(&query->lock);
	if (query->stream_fd != -1) {
		shutdown(query->stream_fd, SHUT_RDWR); /* a forked child may hold a copy */
		close(query->stream_fd);
	}
	if (query->admitted)
		handle_leave(query->db);
}

/* Outside the handle, so that the callback may free that too. */
static void
finish_started(struct mgc_query *query)
{
	finish(query);
	if (query->done != NULL)
		query->done(query->arg);
	release(query);
}

static void
execute(struct mgc_query *query)
{
	if (query->request.step != MGC_RUN)
		query_execute_step(query);
	else
		query_execute(query);
}

static const struct mgc_result *
run_claimed(struct mgc_query *query)
{
	if (admit(query))
		execute(query);
	finish(query);
	return &query->result;
}

int
mgc_query_send(struct mgc_query *query)
{
	int fd = -1;

	if (query == NULL)
		return -1;
	pthread_mutex_lock(&query->claim_lock);
	if (!query->claimed && !query->admitted && admit(query))
		fd = query_send_ahead(query);
	pthread_mutex_unlock(&query->claim_lock);
	return fd;
}

const struct mgc_result *
mgc_query_try(struct mgc_query *query)
{
	bool settled;

	if (query == NULL)
		return &no_memory;
	pthread_mutex_lock(&query->claim_lock);
	settled = !query->claimed && query_settle_ahead(query);
	query->claimed |= settled;
	pthread_mutex_unlock(&query->claim_lock);
	return settled ? run_claimed(query) : mgc_query_wait(query, 0);
}

const struct mgc_result *
mgc_query_run(struct mgc_query *query)
{
	return query != NULL && claim(query) ? run_claimed(query) : mgc_query_wait(query, -1);
}

static void *
run_thread(void *query)
{
	execute(query);
	finish_started(query);
	return NULL;
}

static void
launch(struct mgc_query *query)
{
	int cause;

	query->references++;
	if (!admit(query)) {
		finish_started(query);
		return;
	}
	cause = mg_thread_start(NULL, run_thread, query);
	if (cause != 0 && query->ahead != NULL) {
		run_thread(query); /* it may be running on the server, so it cannot just fail */
	} else if (cause != 0) {
		errno = cause;
		outcome_errno(&query->result.outcome, "could not start a thread");
		finish_started(query);
	}
}

void
mgc_query_start(struct mgc_query *query)
{
	if (query != NULL && claim(query))
		launch(query);
}

static int
open_stream(struct mgc_query *query)
{
	struct mgc_outcome *outcome = &query->result.outcome;
	int ends[2];

	if (outcome->kind != MGC_OK || query->ahead != NULL)
		return -1;
	if (query->request.format != MGC_ARROW_STREAM || query->request.shape != SHAPE_RESULT) {
		outcome_usage(outcome, "only a plain MGC_ARROW_STREAM query can be streamed");
		return -1;
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == -1) {
		outcome_errno(outcome, "could not make a stream");
		return -1;
	}
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	query->stream_fd = ends[1];
	return ends[0];
}

int
mgc_query_stream(struct mgc_query *query)
{
	int fd;

	if (query == NULL || !claim(query))
		return -1;
	fd = open_stream(query);
	launch(query);
	return fd;
}

const struct mgc_result *
mgc_query_wait(struct mgc_query *query, int64_t timeout_ms)
{
	int64_t deadline_ns = deadline_after(timeout_ms);
	struct timespec until = { deadline_ns / MG_NS_PER_S, deadline_ns % MG_NS_PER_S };
	bool patient = timeout_ms != 0, done;

	if (query == NULL)
		return &no_memory;
	pthread_mutex_lock(&query->lock);
	while (!(done = query->phase == PHASE_DONE) && patient)
		patient = pthread_cond_clockwait(
			      &query->finished, &query->lock, CLOCK_MONOTONIC, &until) == 0;
	pthread_mutex_unlock(&query->lock);
	return done ? &query->result : NULL;
}

int
mgc_query_fd(struct mgc_query *query)
{
	int fd;

	if (query == NULL)
		return -1;
	pthread_mutex_lock(&query->lock);
	if (query->done_fd == -1)
		query->done_fd = eventfd(query->phase == PHASE_DONE, EFD_CLOEXEC | EFD_NONBLOCK);
	fd = query->done_fd;
	pthread_mutex_unlock(&query->lock);
	return fd;
}

const char *
mgc_query_id(const struct mgc_query *query)
{
	return query != NULL ? query->id : "";
}

void
mgc_query_interrupt(struct mgc_query *query)
{
	int saved = errno;

	if (query != NULL && !atomic_exchange(&query->cancel_wanted, true))
		eventfd_write(query->wake_fd, 1);
	errno = saved;
}

static enum phase
read_phase(struct mgc_query *query, bool cancel_if_unsent, char id[MGC_ID_SIZE])
{
	enum phase phase;

	pthread_mutex_lock(&query->lock);
	phase = query->phase;
	memcpy(id, query->sent_id, MGC_ID_SIZE);
	if (cancel_if_unsent && phase < PHASE_SENDING)
		mgc_query_interrupt(query);
	pthread_mutex_unlock(&query->lock);
	return phase;
}

bool
mgc_query_cancel(struct mgc_query *query, struct mgc_outcome *outcome)
{
	char id[MGC_ID_SIZE] = "";
	enum phase phase = query != NULL ? read_phase(query, true, id) : PHASE_DONE;
	bool ok;

	outcome_clear(outcome);
	if (phase == PHASE_SENDING) {
		/* In this order, or the query's own thread might get the first answer. */
		ok = mgc_cancel(query->db, id, outcome);
		mgc_query_interrupt(query);
		return ok;
	}
	if (phase == PHASE_DONE)
		outcome->receipt = mgc_query_wait(query, 0)->outcome.receipt;
	else
		receipt_unrun(&outcome->receipt, id);
	TEXT_SET(outcome->receipt.cancel_outcome,
	    mg_cancel_names[phase == PHASE_DONE ? MG_CANCEL_FINISHED : MG_CANCEL_PRE]);
	return true;
}

bool
mgc_query_status(struct mgc_query *query, struct mgc_outcome *outcome)
{
	char id[MGC_ID_SIZE];

	if (query == NULL) {
		*outcome = no_memory.outcome;
		return false;
	}
	read_phase(query, false, id);
	return mgc_status(query->db, id, outcome);
}

/* A forked child shares the socket and the wake-up descriptor of a query that is under way. */
static bool
is_inherited(const struct mgc_query *query)
{
	return (query->references > 1 || (query->admitted && !query->claimed)) &&
	    query->db->family->pid != getpid();
}

void
mgc_query_free(struct mgc_query *query)
{
	if (query == NULL || is_inherited(query))
		return;
	if (claim(query) && query->admitted) {
		query->done = NULL;
		query->interrupted = NULL;
		mgc_query_interrupt(query);
		launch(query);
	} else if (query->references > 1) {
		mgc_query_interrupt(query);
	}
	release(query); /* NOLINT(clang-analyzer-unix.Malloc): it cannot follow the count */
}
