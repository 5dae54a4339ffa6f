#include "worker/db/space.h"

#include <sys/param.h>

#include "protocol/text/units.h"
#include "worker/db/disk.h"
#include "worker/job.h"

#define MOST_OVERDRAWN (INT64_C(1) << 20)

void
space_accept(struct worker *worker, const struct mg_lease *lease)
{
	worker->space.lease = *lease;
	worker->space.refusal = SPACE_NO_REFUSAL;
	if (space_covers(worker, MG_SPACE_COPY, 1))
		worker->space.overdrawn = 0;
}

bool
space_covers(const struct worker *worker, enum mg_space_kind kind, int64_t bytes)
{
	const struct mg_lease *lease = &worker->space.lease;

	return (lease->kinds & 1U << kind) != 0 && lease->bytes >= bytes;
}

/* A rollback cannot wait for mgd, but may write out temporary tables that were only in the cache.
 * If that takes more than a usual cache can, exiting rolls back too. */
static bool
overdraw(struct worker *worker, int64_t bytes)
{
	worker->space.overdrawn += bytes;
	worker->spent |= worker->space.overdrawn > MOST_OVERDRAWN;
	return !worker->spent;
}

bool
space_reserve(struct worker *worker, enum mg_space_kind kind, int64_t bytes)
{
	struct mg_message message;

	if (bytes == 0 || worker->space.exempt || space_covers(worker, kind, bytes))
		return true;
	if (worker->unstoppable || !worker->busy)
		return overdraw(worker, bytes);
	message = (struct mg_message){ .type = MG_MSG_WANT_SPACE, .want_space = { bytes, kind } };
	if (job_ask(worker, &message, MG_MSG_SPACE) && space_covers(worker, kind, bytes))
		return true;
	worker->space.refusal = SPACE_NO_BUDGET;
	worker->space.refused_kind = kind;
	return false;
}

bool
space_take(struct worker *worker, enum mg_space_kind kind, int64_t bytes)
{
	if (!space_reserve(worker, kind, bytes))
		return false;
	worker->space.lease.bytes -= MIN(bytes, worker->space.lease.bytes);
	return true;
}

bool
space_take_temporary(struct worker *worker, enum mg_space_kind kind, int64_t bytes)
{
	struct worker_space *space = &worker->space;

	if (space->exempt || worker->unstoppable ||
	    space->temp_bytes + space->spool_bytes + bytes <= worker->open.max_temp_size)
		return space_take(worker, kind, bytes);
	space->refusal = SPACE_TEMP_FULL;
	return false;
}

bool
space_fail(struct worker *worker)
{
	struct worker_space *space = &worker->space;
	enum space_refusal refusal = space->refusal;

	space->refusal = SPACE_NO_REFUSAL;
	if (worker->stopped && !job_check(worker))
		return false;
	if (refusal == SPACE_NO_BUDGET)
		return mg_space_refuse(&worker->error, space->refused_kind, space->lease.held,
		    worker->open.min_free_space);
	return mg_fail(&worker->error, MG_STORAGE_LIMIT_EXCEEDED,
	    "the query needs more temporary space than max_temp_size (%s), which the server's admin "
	    "can raise",
	    mg_size_format(worker->open.max_temp_size).text);
}

void
space_report(struct worker *worker, struct mg_message *message)
{
	struct worker_space *space = &worker->space;
	struct mg_space_report *report = &message->space;
	bool asks = message->type == MG_MSG_WANT_SPACE;

	if (message->type == MG_MSG_DONE)
		space->spool_bytes = 0;
	report->unspent = space->lease.bytes;
	report->temporary = space->temp_bytes + space->spool_bytes;
	report->measured =
	    (worker->disk.changed || asks) && disk_measure(worker, &report->database);
	/* A transaction's pages stay unsettled until it has ended. */
	worker->disk.changed &= worker->turn.held;
	if (mg_message_ends_lease(message))
		space->lease.bytes = 0;
}
