#include "worker/run/transaction.h"

#include "worker/db/connection.h"
#include "worker/db/counters.h"
#include "worker/db/limits.h"
#include "worker/db/markers.h"
#include "worker/db/sql.h"
#include "worker/db/upgrade.h"
#include "worker/job.h"
#include "worker/run/cache.h"
#include "worker/run/savepoints.h"

/* Whether to ask for the intent together with the turn, so that its sync overlaps the wait. A
 * session's own transaction may commit in a later request, which has an intent of its own. */
static bool
commits_in_this_request(const struct worker *worker, enum transaction_owner owner)
{
	return owner == TRANSACTION_OURS || !worker->job.session;
}

bool
transaction_open(struct worker *worker, enum transaction_owner owner, bool locked)
{
	if (locked &&
	    (!limits_tune(worker) || !turn_take(worker, commits_in_this_request(worker, owner))))
		return false;
	if (!cache_exec(worker, locked ? "BEGIN IMMEDIATE" : "BEGIN"))
		return false;
	worker->transaction.owner = owner;
	return true;
}

bool
transaction_begin(struct worker *worker)
{
	return transaction_open(worker, TRANSACTION_OURS, true);
}

bool
transaction_write(struct worker *worker)
{
	struct worker_transaction *transaction = &worker->transaction;
	struct markers markers;
	bool ok;

	if (transaction->wrote)
		return true;
	if (!limits_tune(worker) ||
	    (!worker->turn.held &&
		!turn_take(worker, commits_in_this_request(worker, transaction->owner))))
		return false;
	ok = markers_open(worker, &markers);
	markers_close(&markers);
	transaction->total_before = counters_read(worker).total;
	transaction->wrote = ok && limits_apply(worker, MARKERS_BYTES + markers.key_bytes);
	/* Half of this may have happened, and a later COMMIT would not know of it. */
	if (!transaction->wrote && sqlite3_txn_state(worker->db, "main") == SQLITE_TXN_WRITE)
		transaction_abort(worker);
	return transaction->wrote;
}

bool
transaction_begin_unrecorded(struct worker *worker)
{
	if (!connection_open(worker) || !limits_tune(worker) || !turn_take(worker, false) ||
	    !limits_lift(worker) || !sql_exec(worker, "BEGIN IMMEDIATE"))
		return false;
	worker->transaction.owner = TRANSACTION_OURS;
	return upgrade_convert(worker, false);
}

void
transaction_forget(struct worker *worker)
{
	struct worker_transaction *transaction = &worker->transaction;

	savepoints_forget(worker);
	*transaction = (struct worker_transaction){ .pinned = transaction->pinned,
		.aborted = transaction->aborted };
	limits_reset(worker);
}

void
transaction_rollback(struct worker *worker)
{
	if (worker->db != NULL && !sqlite3_get_autocommit(worker->db)) {
		struct mg_error error = worker->error;

		sqlite3_hard_heap_limit64(0);
		worker->unstoppable = true;
		sql_exec(worker, "ROLLBACK");
		worker->unstoppable = false;
		worker->error = error;
		/* Exiting undoes what that could not. */
		worker->spent |= !sqlite3_get_autocommit(worker->db);
	}
	transaction_forget(worker);
}

static bool
outlives_job(const struct worker *worker)
{
	const struct worker_transaction *transaction = &worker->transaction;

	return worker->job.session &&
	    (transaction->owner == TRANSACTION_CALLER ||
		(transaction->owner == TRANSACTION_OURS && transaction->pinned));
}

void
transaction_abort(struct worker *worker)
{
	worker->transaction.aborted |= outlives_job(worker);
	transaction_rollback(worker);
}

void
transaction_notice_rollback(struct worker *worker)
{
	if (worker->transaction.owner != TRANSACTION_NONE && sqlite3_get_autocommit(worker->db))
		transaction_abort(worker);
}

void
transaction_end_job(struct worker *worker)
{
	struct mg_done *done = &worker->reply.done;

	/* After a commit in doubt nothing more is done to the database: the process just ends. */
	if (done->in_doubt)
		return;
	if (worker->stopped || worker->spent || !outlives_job(worker))
		transaction_abort(worker);
	transaction_notice_rollback(worker);
	done->in_transaction = worker->transaction.owner != TRANSACTION_NONE;
	done->aborted = worker->transaction.aborted;
	done->holds_snapshot =
	    done->in_transaction && sqlite3_txn_state(worker->db, "main") == SQLITE_TXN_READ;
	done->holds_turn = done->in_transaction && worker->turn.held &&
	    sqlite3_txn_state(worker->db, "main") == SQLITE_TXN_WRITE;
	worker->turn.held = done->holds_turn;
	worker->turn.has_intent = false;
}

bool
transaction_fail_aborted(struct worker *worker)
{
	return mg_fail(&worker->error, MG_TRANSACTION_ABORTED,
	    "the transaction was rolled back after an error, a cancel or a timeout; the session accepts "
	    "only ROLLBACK");
}

/* Decided from the text, because planning alone would already apply some pragmas. */
bool
transaction_allows(struct worker *worker, struct mg_lexer text)
{
	struct mg_token token;

	if (!worker->transaction.aborted)
		return true;
	if (worker->transaction.pinned || worker->job.atomic ||
	    !mg_token_is(mg_lexer_next(&text), "ROLLBACK"))
		return transaction_fail_aborted(worker);
	do
		token = mg_lexer_next(&text);
	while (token.kind == MG_TOKEN_WORD && !mg_token_is(token, "TO"));
	return token.kind != MG_TOKEN_WORD || transaction_fail_aborted(worker);
}
