/* worker/run/commit.c: the three ways to commit. transaction.h gives the order of the first. */
#include <sys/param.h>

#include "protocol/system/fault.h"
#include "shm/clock.h"
#include "worker/db/connection.h"
#include "worker/db/counters.h"
#include "worker/db/keys.h"
#include "worker/db/limits.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/run/cache.h"
#include "worker/run/transaction.h"

static struct mg_receipt
next_receipt(struct mg_receipt receipt, uint64_t last_epoch)
{
	uint64_t now = (uint64_t)mg_unix_us();

	receipt.epoch = last_epoch + 1 > now ? last_epoch + 1 : now;
	if (receipt.committed_statements++ == 0)
		receipt.first_commit_index = receipt.statement_index;
	receipt.last_commit_index = receipt.statement_index;
	receipt.completed_statements = receipt.statement_index + 1;
	return receipt;
}

static bool
write_bookkeeping(struct worker *worker, struct mg_marker *marker)
{
	int64_t rows = counters_read(worker).total - worker->transaction.total_before;
	struct markers markers;
	bool ok = markers_open(worker, &markers);

	marker->writer = worker->turn.grant.writer;
	marker->fingerprint = worker->block->progress.fingerprint;
	marker->receipt = next_receipt(worker->receipt, markers.epoch);
	marker->receipt.changed = (uint32_t)MIN(MAX(worker->receipt.changed, 1) + rows, UINT32_MAX);
	markers.epoch = marker->receipt.epoch;
	ok = ok &&
	    (worker->key.text.type == MG_NULL || keys_record(worker, &markers, &marker->receipt)) &&
	    markers_write(worker, &markers, worker->turn.grant.marker, marker) &&
	    markers_write_header(worker, &markers);
	markers_close(&markers);
	return ok;
}

/* The savepoint lets a refused commit take its marker back. It also makes FTS write out what it
 * has buffered, here where limits and poison still apply, and not inside the fence. Plain SQLite
 * would do that before it set an autocommit statement's changes(), and after a caller's COMMIT. */
static bool
write_marker(struct worker *worker, struct mg_marker *marker)
{
	int64_t changes = counters_read(worker).changes;
	struct mg_counters counters;
	bool ok;

	mg_fault("before-marker");
	/* Pages that are written under the savepoint go to its journal too, so most go before. */
	if (!limits_cover_commit(worker) || !cache_exec(worker, "SAVEPOINT _mg_marker") ||
	    !limits_cover_commit(worker))
		return false;
	counters = counters_read(worker);
	if (worker->transaction.owner == TRANSACTION_OURS)
		counters.changes = changes;
	ok = limits_lift(worker) && write_bookkeeping(worker, marker);
	counters_write(worker, counters);
	return ok;
}

enum outcome {
	COMMITTED,
	REFUSED, /* by a deferred constraint, before anything was written; the transaction is open
	          */
	FAILED,
};

/* Finalizes the statement, which may be NULL. */
static enum outcome
run_commit(struct worker *worker, sqlite3_stmt *commit)
{
	enum outcome outcome = FAILED;

	worker->transaction.may_commit = true;
	if (commit != NULL && sql_step(worker, commit) == SQL_DONE)
		outcome = sqlite3_get_autocommit(worker->db) ? COMMITTED : FAILED;
	else if (sqlite3_extended_errcode(worker->db) == SQLITE_CONSTRAINT_FOREIGNKEY &&
	    !sqlite3_get_autocommit(worker->db))
		outcome = REFUSED;
	worker->transaction.may_commit = false;
	sqlite3_finalize(commit);
	return outcome;
}

static bool
give_up(struct worker *worker)
{
	transaction_abort(worker);
	return false;
}

/* The transaction stays open so that its caller can fix the violation, but without the marker. */
static bool
take_marker_back(struct worker *worker)
{
	struct mg_error refusal = worker->error;

	if (!job_phase(worker, MG_EXECUTING) || !sql_exec(worker, "ROLLBACK TO _mg_marker") ||
	    !sql_exec(worker, "RELEASE _mg_marker") || !limits_restore(worker))
		return give_up(worker);
	worker->error = refusal;
	return false;
}

/* After a failed COMMIT its frames may still be in the WAL, and appear at the next recovery. */
static bool
stay_in_doubt(struct worker *worker)
{
	worker->reply.done.in_doubt = true;
	worker->spent = true;
	return false;
}

static bool
commit_fenced(struct worker *worker, bool final)
{
	struct mg_marker marker = { .final = final };
	sqlite3_stmt *commit;
	enum outcome outcome;

	if (!turn_take(worker, true) || !connection_in_place(worker) ||
	    !write_marker(worker, &marker) || (commit = sql_prepare(worker, "COMMIT")) == NULL)
		return give_up(worker);
	mg_fault("before-fence");
	if (!job_check(worker) || !job_phase(worker, MG_COMMIT_CRITICAL)) {
		sqlite3_finalize(commit);
		return give_up(worker);
	}
	mg_fault("in-fence");
	if ((outcome = run_commit(worker, commit)) != COMMITTED)
		return outcome == REFUSED ? take_marker_back(worker) : stay_in_doubt(worker);
	mg_fault("after-commit");
	worker->receipt = worker->reply.done.receipt = marker.receipt;
	worker->reply.done.report.schema_changed |= worker->transaction.changed_schema;
	transaction_forget(worker);
	if (!final) {
		turn_release(worker);
		if (!job_await_durable(worker))
			return stay_in_doubt(worker);
		mg_block_publish(worker->block, &worker->receipt);
	}
	mg_fault("after-publish");
	return final || job_phase(worker, MG_EXECUTING);
}

/* For a transaction that only read, or wrote to temp. If it did write, the VFS fails the commit. */
static bool
commit_unwritten(struct worker *worker)
{
	enum outcome outcome;

	worker->disk.frozen = true;
	outcome = run_commit(worker, sql_prepare(worker, "COMMIT"));
	worker->disk.frozen = false;
	if (outcome != COMMITTED)
		return outcome == REFUSED ? false : give_up(worker);
	transaction_forget(worker);
	return true;
}

bool
transaction_commit(struct worker *worker, bool final)
{
	if (!(worker->transaction.wrote ? commit_fenced(worker, final) : commit_unwritten(worker)))
		return false;
	if (!final)
		turn_release(worker);
	return true;
}

bool
transaction_commit_unrecorded(struct worker *worker)
{
	if (run_commit(worker, sql_prepare(worker, "COMMIT")) != COMMITTED) {
		worker->spent = true;
		return give_up(worker);
	}
	transaction_forget(worker);
	return true;
}
