#include "worker/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "protocol/text/units.h"
#include "shm/clock.h"
#include "worker/db/space.h"
#include "worker/process/heap.h"
#include "worker/process/inbox.h"

#define FIRST_PAUSE_US 50
#define PAUSE_DOUBLINGS 5
/* With no job there is no deadline, so a lock is waited for only this many times. */
#define IDLE_ATTEMPTS 16
/* mgd follows every poison with STOP, so a wait has to look at the block only now and then. */
#define LONGEST_WAIT_MS 1000

static bool
job_stop(struct worker *worker)
{
	worker->stopped = true;
	return mg_fail(&worker->error, MG_QUERY_CANCELLED, "the query was stopped");
}

bool
job_check(struct worker *worker)
{
	if (!worker->busy || worker->unstoppable || worker->phase == MG_COMMIT_CRITICAL)
		return true;
	return (!worker->stopped && mg_block_check(worker->block, worker->job.generation)) ||
	    job_stop(worker);
}

void
job_account(struct worker *worker)
{
	struct mg_progress *progress = &worker->block->progress;
	_Atomic uint64_t *spent = &progress->execution_ns;
	int64_t now = mg_now_ns();

	if (worker->phase == MG_PLANNING)
		spent = &progress->planning_ns;
	else if (worker->phase == MG_SERIALIZING)
		spent = &progress->serialization_ns;
	if (worker->phase != MG_QUEUED)
		*spent += (uint64_t)(now - worker->phase_since_ns);
	worker->phase_since_ns = now;
}

bool
job_phase(struct worker *worker, enum mg_state phase)
{
	bool moved =
	    !worker->stopped && mg_block_move(worker->block, worker->job.generation, phase);

	job_account(worker);
	worker->phase = moved ? phase : MG_CANCELLING;
	return moved || job_stop(worker);
}

bool
job_pause(struct worker *worker, int attempt)
{
	if (!worker->busy && attempt >= IDLE_ATTEMPTS)
		return false;
	usleep(FIRST_PAUSE_US << (attempt < PAUSE_DOUBLINGS ? attempt : PAUSE_DOUBLINGS));
	return job_check(worker);
}

void
job_send(struct worker *worker, struct mg_message *message, const struct mg_parcel *parcel)
{
	space_report(worker, message);
	if (!mg_message_send(worker->socket, message, parcel, 0))
		_exit(EXIT_FAILURE);
}

void
job_receive(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	int got = mg_message_receive(worker->socket, message, parcel, 0);

	if (got != 1)
		_exit(got == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Returns false if it was for a later job, and has gone to the inbox. */
static bool
receive_own(struct worker *worker, struct mg_message *message)
{
	static char payload[MG_INLINE_MAX];
	struct mg_parcel parcel = { .payload = payload, .length = sizeof payload };

	job_receive(worker, message, &parcel);
	return !inbox_store(message, &parcel);
}

/* A job gets only what it asked for, or STOP. Returns whether it was the first. */
static bool
is_answer(struct worker *worker, const struct mg_message *message, enum mg_message_type answer)
{
	if (message->type == answer)
		return true;
	if (message->type != MG_MSG_STOP)
		_exit(EXIT_FAILURE);
	worker->turn.stop_pending = true;
	return job_stop(worker);
}

static int
wait_ms(const struct worker *worker)
{
	int64_t left = (worker->block->deadline_ns - mg_now_ns()) / MG_NS_PER_MS + 1;

	return (int)(left < 1 ? 1 : left < LONGEST_WAIT_MS ? left : LONGEST_WAIT_MS);
}

bool
job_wait(struct worker *worker, int fd, short events)
{
	struct mg_message message;

	while (job_check(worker)) {
		struct pollfd fds[] = { { fd, events, 0 }, { worker->socket, POLLIN, 0 } };

		if (poll(fds, fd == worker->socket ? 1 : 2, wait_ms(worker)) == -1 &&
		    errno != EINTR)
			return mg_fail_errno(&worker->error, "could not wait");
		if (fds[0].revents != 0)
			return true;
		if (fds[1].revents != 0 && receive_own(worker, &message))
			is_answer(worker, &message, MG_MSG_GRANT);
	}
	return false;
}

bool
job_ask(struct worker *worker, struct mg_message *message, enum mg_message_type answer)
{
	if (!job_check(worker))
		return false;
	job_send(worker, message, NULL);
	do {
		if (!job_wait(worker, worker->socket, POLLIN))
			return false;
	} while (!receive_own(worker, message));
	if (!is_answer(worker, message, answer))
		return false;
	if (answer != MG_MSG_DURABLE)
		space_accept(worker, &message->lease);
	return true;
}

bool
job_await_durable(struct worker *worker)
{
	return job_ask(worker, &(struct mg_message){ .type = MG_MSG_WANT_DURABLE }, MG_MSG_DURABLE);
}

static bool
turn_ask(struct worker *worker, struct mg_want_turn wants)
{
	struct mg_message message = { .type = MG_MSG_WANT_TURN, .want_turn = wants };
	struct worker_turn *turn = &worker->turn;
	bool held = turn->held;

	if (!held)
		mg_fault("before-turn");
	if (!job_ask(worker, &message, MG_MSG_GRANT))
		return false;
	if (wants.intent && message.grant.marker >= MG_MARKERS)
		_exit(EXIT_FAILURE);
	worker->disk.sized &= held;
	job_account(worker); /* so that a later statement's time does not hold this wait */
	turn->held = true;
	turn->has_intent = wants.intent;
	turn->grant = message.grant;
	if (!held)
		mg_fault("after-turn");
	return job_check(worker);
}

bool
turn_take(struct worker *worker, bool intent)
{
	return (worker->turn.held && (worker->turn.has_intent || !intent)) ||
	    turn_ask(worker, (struct mg_want_turn){ .intent = intent });
}

bool
turn_take_for_checkpoint(struct worker *worker)
{
	return turn_ask(worker, (struct mg_want_turn){ .checkpoint = true });
}

void
turn_release(struct worker *worker)
{
	struct mg_report *report = &worker->reply.done.report;

	if (!worker->turn.held)
		return;
	worker->turn.held = worker->turn.has_intent = false;
	job_send(worker, &(struct mg_message){ .type = MG_MSG_RELEASE, .release = *report }, NULL);
	*report = (struct mg_report){ 0 };
}

void
job_describe(struct worker *worker, uint64_t fingerprint, const char *operation, size_t length)
{
	char word[MG_OPERATION_SIZE] = "";

	for (size_t i = 0; i < length && i < sizeof word - 1; i++) {
		int capital = operation[i] & ~' ';

		if (capital < 'A' || capital > 'Z')
			break;
		word[i] = (char)capital;
	}
	memcpy(worker->block->progress.operation, word, sizeof word);
	worker->block->progress.fingerprint = fingerprint;
}

/* Inside the fence the receipt has a commit that is not yet durable. */
static void
publish(struct worker *worker)
{
	if (worker->phase != MG_COMMIT_CRITICAL)
		mg_block_publish(worker->block, &worker->receipt);
	else
		worker->reply.done.receipt = worker->receipt;
}

void
job_start_statement(struct worker *worker, uint32_t index)
{
	worker->receipt.statement_index = worker->receipt.completed_statements = index;
	publish(worker);
}

void
job_complete_statement(struct worker *worker)
{
	worker->receipt.completed_statements = worker->receipt.statement_index + 1;
	publish(worker);
}

bool
job_budget(struct worker *worker, int64_t timeout_ms)
{
	if (!job_check(worker))
		return false;
	job_send(worker,
	    &(struct mg_message){ .type = MG_MSG_BUDGET, .budget.timeout_ms = timeout_ms }, NULL);
	return true;
}

int
job_spool_open(struct worker *worker)
{
	char name[] = "spool-XXXXXX";
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd != -1 && unlink(name) == 0)
		return fd;
	mg_fail_errno(&worker->error, "could not make a file for the result");
	if (fd != -1)
		close(fd);
	return -1;
}

bool
job_spool_grow(struct worker *worker, size_t bytes)
{
	enum mg_space_kind kind = worker->open.unopened ? MG_SPACE_COPY : MG_SPACE_READ;

	if (!space_take_temporary(worker, kind, (int64_t)bytes))
		return space_fail(worker);
	worker->space.spool_bytes += (int64_t)bytes;
	return true;
}

void
job_drop_result(struct worker *worker)
{
	struct worker_reply *reply = &worker->reply;

	if (reply->in_file)
		close(reply->fd);
	mg_buffer_free(&reply->bytes);
	reply->in_file = false;
	reply->done.result_size = 0;
}

void
job_return_file(struct worker *worker, int fd, uint64_t size)
{
	job_drop_result(worker);
	worker->reply.in_file = true;
	worker->reply.fd = fd;
	worker->reply.done.result_size = size;
}

static bool
return_spooled(struct worker *worker, const char *bytes, size_t length)
{
	int fd;

	if (!job_spool_grow(worker, length) || (fd = job_spool_open(worker)) == -1)
		return false;
	job_return_file(worker, fd, length);
	return mg_file_write(fd, bytes, length, 0) ||
	    mg_fail_errno(&worker->error, "could not write the result");
}

bool
job_return(struct worker *worker, const void *bytes, size_t length)
{
	job_drop_result(worker);
	if (length > MG_INLINE_MAX)
		return return_spooled(worker, bytes, length);
	return length == 0 || mg_buffer_add(&worker->reply.bytes, bytes, length) ||
	    job_fail_memory(worker);
}

bool
job_fail_memory(struct worker *worker)
{
	const char *refusal = heap_refusal(worker);

	if (refusal != NULL)
		return mg_fail(&worker->error, MG_MEMORY_LIMIT_EXCEEDED, "%s", refusal);
	return mg_fail(&worker->error, MG_MEMORY_LIMIT_EXCEEDED,
	    "out of memory: the query needs more than max_memory (%s), which the server's admin "
	    "can raise",
	    mg_size_format(worker->open.max_memory).text);
}
