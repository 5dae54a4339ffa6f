#include "worker/process/serve.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "protocol/text/rules.h"
#include "shm/tally.h"
#include "worker/db/connection.h"
#include "worker/db/limits.h"
#include "worker/db/space.h"
#include "worker/job.h"
#include "worker/process/heap.h"
#include "worker/process/inbox.h"
#include "worker/run/transaction.h"
#include "worker/scope/scope.h"

static void
start_job(struct worker *worker, const struct mg_run *run)
{
	worker->job = run->job;
	if (run->granted) {
		worker->turn.held = worker->turn.has_intent = true;
		worker->turn.grant = run->grant;
		mg_fault("after-turn");
	}
	worker->receipt = (struct mg_receipt){ 0 };
	worker->reply = (struct worker_reply){ 0 };
	worker->key = (struct worker_key){ 0 };
	worker->phase = MG_QUEUED;
	worker->guard.refusal[0] = '\0';
	worker->stopped = false;
	worker->busy = true;
}

static bool
run_from_file(struct worker *worker, int fd)
{
	struct stat status;
	char *items;
	bool ok;

	if (fstat(fd, &status) == -1 ||
	    (items = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) ==
		MAP_FAILED)
		return mg_fail_errno(&worker->error, "could not read the request");
	worker->items = (struct mg_items){ items, items + status.st_size };
	ok = ops_run(worker);
	munmap(items, (size_t)status.st_size);
	return ok;
}

static bool
run_job(struct worker *worker, const struct mg_parcel *parcel)
{
	const char *items = parcel->payload;
	size_t length = parcel->length - worker->job.rules_size;

	/* mgd's own jobs must work even if the schema no longer fits in max_memory. */
	if ((worker->job.op == MG_OP_RECONCILE || worker->job.op == MG_OP_CHECKPOINT) &&
	    !limits_lift(worker))
		return false;
	if (!worker->open.unopened && !connection_open(worker))
		return false;
	if (!scope_enter(worker, worker->job.rules_size > 0 ? items + length : NULL))
		return false;
	if (parcel->nfds > 0)
		return run_from_file(worker, parcel->fds[0]);
	worker->items = (struct mg_items){ items, items + length };
	return ops_run(worker);
}

static bool
may_stay(struct worker *worker)
{
	if (worker->spent)
		return false;
	return worker->job.session ||
	    (worker->job.keep && !worker->stopped && connection_renew(worker));
}

static void
send_done(struct worker *worker, bool ok)
{
	struct worker_reply *reply = &worker->reply;
	struct mg_message message = { .type = MG_MSG_DONE, .done = reply->done };
	struct mg_parcel parcel = { reply->bytes.data, reply->bytes.length, { reply->fd },
		reply->in_file };

	if (!ok) {
		message.done.code =
		    worker->error.code != MG_OK ? worker->error.code : MG_QUERY_FAILED;
		message.done.result_size = 0;
		parcel = (struct mg_parcel){ .payload = worker->error.message,
			.length = strlen(worker->error.message) };
	}
	mg_fault("before-done");
	if (worker->job.keep && !reply->done.exiting)
		mg_tally_of(worker->block)->finished = true;
	job_send(worker, &message, &parcel);
}

/* Once DONE is sent the block is no longer this job's, so nothing after that may touch it. */
static void
end_job(struct worker *worker, bool ok)
{
	struct mg_error error = worker->error;

	job_account(worker);
	worker->busy = false;
	transaction_end_job(worker);
	worker->reply.done.exiting = !may_stay(worker);
	worker->reply.done.keeps_lease = worker->job.keep && !worker->reply.done.exiting;
	worker->error = error;
	send_done(worker, ok);
	if (worker->reply.done.exiting)
		_exit(EXIT_SUCCESS);
	job_drop_result(worker);
	limits_reset(worker);
}

/* The phase leaves "queued" first: until then mgd may give the job to another worker. */
static void
do_job(struct worker *worker, const struct mg_run *run, const struct mg_parcel *parcel)
{
	if (!mg_block_claim(worker->block, run->job.generation) && !run->job.session)
		return;
	start_job(worker, run);
	end_job(
	    worker, job_phase(worker, MG_PLANNING) && !worker->spent && run_job(worker, parcel));
}

static void
do_fed_jobs(struct worker *worker)
{
	struct mg_parcel items;
	struct mg_run run;

	worker->own_block = worker->block;
	while (inbox_take(&run, &worker->block, &items)) {
		if (worker->block == NULL)
			worker->block = worker->own_block;
		worker->space.refusal = SPACE_NO_REFUSAL;
		worker->heap.refused = false;
		do_job(worker, &run, &items);
	}
	worker->block = worker->own_block;
	worker->own_block = NULL;
}

static void
answer_stop(struct worker *worker)
{
	transaction_abort(worker);
	if (worker->spent)
		_exit(EXIT_FAILURE);
	worker->turn = (struct worker_turn){ 0 };
	job_send(worker, &(struct mg_message){ .type = MG_MSG_STOPPED }, NULL);
}

void
serve(struct worker *worker)
{
	static char payload[MG_INLINE_MAX + MG_RULES_MAX + 1];

	for (;;) {
		struct mg_parcel parcel = { .payload = payload, .length = sizeof payload };
		struct mg_message message;

		heap_rest(worker);
		job_receive(worker, &message, &parcel);
		if (message.type == MG_MSG_OPEN)
			connection_update(worker, &message.open);
		if (message.type == MG_MSG_RUN) {
			space_accept(worker, &message.lease);
			/* Others may have had the turn since this worker did. */
			worker->disk.sized &= !message.run.granted;
			do_job(worker, &message.run, &parcel);
		}
		inbox_store(&message, &parcel);
		do_fed_jobs(worker);
		mg_parcel_close(&parcel);
		if (message.type == MG_MSG_STOP || worker->turn.stop_pending)
			answer_stop(worker);
	}
}
