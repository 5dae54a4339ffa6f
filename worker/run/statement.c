/* worker/run/statement.c: running a planned statement, by its kind. */
#include "worker/run/statement.h"

#include "protocol/sqlite/extensions.h"
#include "worker/db/connection.h"
#include "worker/db/counters.h"
#include "worker/db/shadows.h"
#include "worker/db/sql.h"
#include "worker/insight/tally.h"
#include "worker/job.h"
#include "worker/run/cascades.h"
#include "worker/run/drop.h"
#include "worker/run/plan.h"
#include "worker/run/savepoints.h"
#include "worker/run/transaction.h"
#include "worker/scope/lineage.h"
#include "worker/scope/scope.h"

struct run {
	struct worker *worker;
	struct statement *statement;
	struct statement_output output;
	struct encoder_changes changes;
	int error_offset;
	uint64_t rows; /* that it has given */
};

static bool
step_rows(struct run *run)
{
	struct worker *worker = run->worker;
	sqlite3_stmt *handle = run->statement->handle;
	struct encoder *encoder = run->output.encoder;
	enum sql_step state = sql_advance(worker, handle, false);
	bool has_rows = plan_gives_rows(run->statement);

	if (state != SQL_FAILED && encoder != NULL &&
	    !encoder_begin(encoder, has_rows ? handle : NULL))
		return false;
	worker->encoding = encoder;
	for (; state == SQL_ROW; run->rows++, state = sql_advance(worker, handle, false))
		if (encoder != NULL && has_rows && !encoder_row(encoder, handle))
			return false;
	if (state == SQL_FAILED)
		run->error_offset = sqlite3_error_offset(worker->db);
	return state == SQL_DONE;
}

/* Steps the tenant's own statement to its end, and leaves it reset. */
static bool
execute(struct run *run)
{
	struct worker *worker = run->worker;
	struct statement *statement = run->statement;
	struct mg_progress *progress = &worker->block->progress;
	uint64_t steps = progress->steps;
	bool ok;

	if (worker->scope != NULL && !scope_admit(worker, statement))
		return false;
	counters_before_rows(worker);
	worker->guard.refusal[0] = '\0';
	worker->guard.statement = statement;
	worker->guard.running = true;
	tally_start_rows(worker);
	ok = step_rows(run);
	tally_stop_rows(worker, run->rows);
	worker->encoding = NULL;
	worker->guard.running = false;
	worker->guard.statement = NULL;
	progress->memory = (uint64_t)sqlite3_memory_used();
	sqlite3_reset(statement->handle);
	if (worker->scope != NULL)
		scope_release(worker);
	/* SQLite's own count is exact, but has only 32 bits. */
	steps += (uint32_t)sqlite3_stmt_status(statement->handle, SQLITE_STMTSTATUS_VM_STEP, true);
	if (steps > progress->steps)
		progress->steps = steps;
	if (statement->facts.counts_rows) {
		run->changes.inserted = counters_after_rows(worker);
		run->changes.rows_changed = sqlite3_changes64(worker->db);
		run->changes.last_insert_rowid = sqlite3_last_insert_rowid(worker->db);
	}
	if (!mg_sqlite_was_starved() || worker->stopped)
		return ok;
	if (statement->facts.writes)
		transaction_abort(worker);
	return job_fail_memory(worker);
}

static bool
end_output(struct run *run)
{
	struct encoder *encoder = run->output.encoder;

	return encoder == NULL ||
	    (encoder_end(encoder, &run->changes) &&
		(!run->output.last || run->output.unfinished || encoder_finish(encoder)));
}

/* For a statement whose work is done by other SQL than its own. */
static bool
empty_output(struct run *run)
{
	struct encoder *encoder = run->output.encoder;

	return (encoder == NULL || encoder_begin(encoder, NULL)) && end_output(run);
}

static bool
execute_drop(struct run *run)
{
	if (!drop_check(run->worker, run->statement) || !execute(run))
		return false;
	if (lineage_note_drop(run->worker, run->statement))
		return true;
	transaction_abort(run->worker);
	return false;
}

static bool
execute_ddl(struct run *run)
{
	struct worker *worker = run->worker;
	const struct statement *statement = run->statement;
	bool alters = mg_token_is(statement->keyword, "ALTER"), ok;
	bool names_table = alters
	    ? plan_has_word(statement, "TO")
	    : plan_has_word(statement, "VIRTUAL") && plan_has_word(statement, "USING");
	int64_t before = 0, after = 0;

	if (mg_token_is(statement->keyword, "DROP"))
		return execute_drop(run);
	if (names_table && !shadows_count_others(worker, &before))
		return false;
	connection_allow_stored_strings(worker, alters);
	ok = execute(run);
	connection_allow_stored_strings(worker, false);
	if (!ok || !names_table)
		return ok;
	if (shadows_count_others(worker, &after) &&
	    (after >= before ||
		mg_fail(&worker->error, MG_NOT_AUTHORIZED,
		    "not authorized: a virtual table of that name would take an existing table, whose "
		    "name adds _content, _docsize or _stat to it, for a shadow table; rename one of "
		    "them")) &&
	    (!alters || lineage_note_rename(worker, statement)))
		return true;
	transaction_abort(worker);
	return false;
}

/* With IF EXISTS or IF NOT EXISTS it may change nothing, and the tenant then keeps its template. */
static bool
execute_and_note_ddl(struct run *run)
{
	static const char version[] = "PRAGMA main.schema_version";
	struct worker *worker = run->worker;
	int64_t before, after;

	if (!run->statement->facts.changes_schema || worker->transaction.changed_schema)
		return execute_ddl(run);
	if (!sql_integer(worker, version, &before) || !execute_ddl(run))
		return false;
	if (!sql_integer(worker, version, &after)) {
		transaction_abort(worker);
		return false;
	}
	worker->transaction.changed_schema = after != before;
	return true;
}

static bool
execute_rows(struct run *run)
{
	struct worker *worker = run->worker;
	int64_t before;

	if (run->statement->facts.kind == STATEMENT_PRAGMA)
		cascades_note_pragma(worker, run->statement);
	if (!worker->transaction.wants_no_keys || !run->statement->facts.counts_rows)
		return execute(run);
	before = counters_read(worker).total;
	return execute(run) &&
	    (counters_read(worker).total - before == run->changes.rows_changed ||
		cascades_check(worker, run->statement));
}

static bool
execute_with_output(struct run *run)
{
	struct worker *worker = run->worker;

	if ((run->statement->facts.writes_main && !transaction_write(worker)) ||
	    (run->statement->facts.writes && !lineage_note_copies(worker, run->statement)))
		return false;
	return (plan_changes_schema(run->statement->keyword) ? execute_and_note_ddl : execute_rows)(
		   run) &&
	    end_output(run);
}

/* Plain SQLite finds a deferred violation before it counts an autocommit statement's rows. */
static void
uncount(struct run *run)
{
	struct mg_counters counters = counters_read(run->worker);

	counters.total -= run->changes.rows_changed;
	counters.changes = 0;
	if (run->statement->facts.counts_rows)
		counters_write(run->worker, counters);
}

/* The transaction around it takes the marker, and undoes what OR FAIL would leave. */
static bool
run_autocommit(struct run *run)
{
	struct worker *worker = run->worker;

	if (!transaction_open(worker, TRANSACTION_OURS, run->statement->facts.writes_main))
		return false;
	if (execute_with_output(run) && transaction_commit(worker, run->output.last))
		return true;
	if (!worker->reply.done.in_doubt && !worker->stopped) {
		transaction_rollback(worker);
		uncount(run);
	}
	return false;
}

static bool
run_plain(struct run *run)
{
	struct worker *worker = run->worker;
	const struct worker_transaction *transaction = &worker->transaction;
	bool ok;

	if (!run->statement->facts.writes)
		return execute_with_output(run);
	if (transaction->owner == TRANSACTION_NONE)
		return run_autocommit(run);
	if (!(worker->job.session || worker->job.op == MG_OP_HRANA) || transaction->nested ||
	    run->output.encoder == NULL || !plan_gives_rows(run->statement))
		return execute_with_output(run);
	/* RETURNING makes all its changes before its first row. If the rows then cannot be sent,
	 * the statement has failed, and must leave nothing in a transaction that goes on. */
	if (!savepoints_nest(worker))
		return false;
	if (!(ok = execute_with_output(run)))
		transaction_notice_rollback(worker);
	if (ok || worker->error.code != MG_CONSTRAINT_FAILED)
		return savepoints_unnest(worker, ok);
	savepoints_unnest(worker, true); /* SQLite has undone as much as the conflict clause asks */
	return false;
}

static bool
may_control_transaction(struct run *run)
{
	const struct worker_transaction *transaction = &run->worker->transaction;
	struct mg_token keyword = run->statement->keyword;

	if (transaction->owner != TRANSACTION_OURS && !transaction->nested && !transaction->pinned)
		return true;
	return mg_fail(&run->worker->error, MG_SQL_ERROR,
	    "%.*s cannot be used in an atomic request or a migration, which is one transaction already",
	    (int)keyword.length, keyword.text);
}

static bool
run_begin(struct run *run)
{
	struct worker *worker = run->worker;
	bool read_only = run->statement->facts.begins_read_only;
	/* An application that was written for libSQL may keep a plain BEGIN open just to read. */
	bool locked = worker->job.op == MG_OP_HRANA
	    ? run->statement->facts.writes
	    : !read_only && !worker->job.read_only && !plan_has_word(run->statement, "DEFERRED");

	if (worker->transaction.owner != TRANSACTION_NONE)
		return mg_fail(&worker->error, MG_SQL_ERROR,
		    "cannot start a transaction within a transaction");
	if (!transaction_open(worker, TRANSACTION_CALLER, locked))
		return false;
	worker->transaction.read_only = read_only;
	return empty_output(run);
}

bool
statement_refuse_write(struct worker *worker)
{
	return mg_fail(&worker->error, MG_NOT_AUTHORIZED,
	    "not authorized: the statement writes, and %s is read-only",
	    worker->job.read_only ? "the request or its credential" : "the transaction");
}

static bool
run_commit(struct run *run)
{
	struct worker *worker = run->worker;

	if (worker->transaction.owner == TRANSACTION_NONE)
		return mg_fail(&worker->error, MG_NO_SQL_TRANSACTION,
		    "cannot commit - no transaction is active");
	if (worker->job.read_only && worker->transaction.wrote)
		return statement_refuse_write(worker);
	return empty_output(run) && transaction_commit(worker, run->output.last);
}

static bool
run_rollback(struct run *run)
{
	struct worker *worker = run->worker;

	if (worker->transaction.owner == TRANSACTION_NONE && !worker->transaction.aborted)
		return mg_fail(&worker->error, MG_NO_SQL_TRANSACTION,
		    "cannot rollback - no transaction is active");
	transaction_rollback(worker);
	if (worker->spent && !sqlite3_get_autocommit(worker->db))
		return mg_fail(&worker->error, MG_QUERY_FAILED, "could not roll back");
	worker->transaction.aborted = false;
	if (!run->output.last)
		turn_release(worker);
	return empty_output(run);
}

static bool
run_savepoint(struct run *run)
{
	struct worker_transaction *transaction = &run->worker->transaction;

	if (!savepoints_push(run->worker, run->statement->savepoint))
		return false;
	if (!execute(run)) {
		savepoints_pop(run->worker, transaction->savepoints, true);
		return false;
	}
	if (transaction->owner == TRANSACTION_NONE) {
		transaction->owner = TRANSACTION_CALLER;
		transaction->by_savepoint = true;
	}
	return end_output(run);
}

/* If SQLite fails half way, its stack and our copy may differ, and the transaction must go. */
static bool
run_release_or_rollback_to(struct run *run)
{
	struct worker *worker = run->worker;
	struct savepoint *savepoint = savepoints_find(worker, run->statement->savepoint);
	bool release = run->statement->facts.kind == STATEMENT_RELEASE;

	if (savepoint == NULL)
		return false;
	if (release && savepoints_release_commits(worker, savepoint))
		return run_commit(run);
	if (!execute(run)) {
		transaction_abort(worker);
		return false;
	}
	savepoints_pop(worker, savepoint, release);
	return end_output(run);
}

static bool
run_vacuum(struct run *run)
{
	struct worker *worker = run->worker;

	if (worker->transaction.owner != TRANSACTION_NONE)
		return mg_fail(
		    &worker->error, MG_SQL_ERROR, "cannot VACUUM from within a transaction");
	if (run->statement->facts.writes && !connection_vacuum(worker))
		return false;
	if (!run->output.last)
		turn_release(worker);
	return empty_output(run);
}

static bool
dispatch(struct run *run)
{
	switch (run->statement->facts.kind) {
	case STATEMENT_BEGIN:
		return may_control_transaction(run) && run_begin(run);
	case STATEMENT_COMMIT:
		return may_control_transaction(run) && run_commit(run);
	case STATEMENT_ROLLBACK:
		return may_control_transaction(run) && run_rollback(run);
	case STATEMENT_SAVEPOINT:
		return run_savepoint(run);
	case STATEMENT_RELEASE:
	case STATEMENT_ROLLBACK_TO:
		return run_release_or_rollback_to(run);
	case STATEMENT_VACUUM:
		return run_vacuum(run);
	default:
		return run_plain(run);
	}
}

static bool
run_counted(struct run *run)
{
	bool ok;

	tally_begin(run->worker, run->statement);
	ok = job_phase(run->worker, MG_EXECUTING) && dispatch(run);
	tally_end(run->worker, run->statement, ok);
	return ok;
}

/* BEGIN IMMEDIATE counts as a write, but changes nothing. */
static bool
changes_more_than_rows(const struct statement_facts *facts)
{
	return facts->writes_main && !facts->counts_rows && facts->kind != STATEMENT_BEGIN;
}

bool
statement_run(
    struct worker *worker, struct statement *statement, const struct statement_output *output)
{
	struct run run = { worker, statement, .error_offset = -1 };

	if (output != NULL)
		run.output = *output;
	if (statement->facts.writes && (worker->job.read_only || worker->transaction.read_only))
		statement_refuse_write(worker);
	else if (worker->job.rows_only && changes_more_than_rows(&statement->facts))
		mg_fail(&worker->error, MG_NOT_AUTHORIZED,
		    "not authorized: this credential may change only rows, with INSERT, UPDATE and "
		    "DELETE; other changes need the role write, without allow or deny");
	else if (run_counted(&run))
		return true;
	if (!worker->reply.done.in_doubt)
		transaction_notice_rollback(worker);
	return plan_locate_error(worker, statement, run.error_offset);
}
