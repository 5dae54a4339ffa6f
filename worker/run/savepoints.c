#include "worker/run/savepoints.h"

#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/run/transaction.h"

struct savepoint {
	struct savepoint *older;
	char name[];
};

bool
savepoints_push(struct worker *worker, const char *name)
{
	size_t size = strlen(name) + 1;
	struct savepoint *savepoint = sqlite3_malloc64(sizeof *savepoint + size);

	if (savepoint == NULL)
		return job_fail_memory(worker);
	savepoint->older = worker->transaction.savepoints;
	memcpy(savepoint->name, name, size);
	worker->transaction.savepoints = savepoint;
	return true;
}

struct savepoint *
savepoints_find(struct worker *worker, const char *name)
{
	const struct worker_transaction *transaction = &worker->transaction;

	for (struct savepoint *at = transaction->savepoints; at != transaction->floor;
	     at = at->older)
		if (sqlite3_stricmp(at->name, name) == 0)
			return at;
	mg_fail(&worker->error, MG_SAVEPOINT_NOT_FOUND, "no such savepoint: %s", name);
	return NULL;
}

bool
savepoints_release_commits(const struct worker *worker, const struct savepoint *savepoint)
{
	return worker->transaction.by_savepoint && savepoint->older == NULL;
}

void
savepoints_pop(struct worker *worker, const struct savepoint *savepoint, bool inclusive)
{
	const struct savepoint *kept = inclusive ? savepoint->older : savepoint;
	struct savepoint **top = &worker->transaction.savepoints;

	while (*top != kept) {
		struct savepoint *gone = *top;

		*top = gone->older;
		sqlite3_free(gone);
	}
}

void
savepoints_forget(struct worker *worker)
{
	savepoints_pop(worker, NULL, false);
}

bool
savepoints_nest(struct worker *worker)
{
	struct worker_transaction *transaction = &worker->transaction;

	if (!sql_exec(worker, "SAVEPOINT _mg_request")) {
		transaction_notice_rollback(worker);
		return false;
	}
	transaction->nested = true;
	transaction->floor = transaction->savepoints;
	return true;
}

bool
savepoints_unnest(struct worker *worker, bool keep)
{
	struct worker_transaction *transaction = &worker->transaction;
	struct mg_error error = worker->error;

	if (!transaction->nested) /* the whole transaction has gone */
		return false;
	savepoints_pop(worker, transaction->floor, false);
	transaction->nested = false;
	transaction->floor = NULL;
	if ((keep || sql_exec(worker, "ROLLBACK TO _mg_request")) &&
	    sql_exec(worker, "RELEASE _mg_request"))
		return keep;
	transaction_abort(worker);
	if (!keep)
		worker->error = error;
	return false;
}
