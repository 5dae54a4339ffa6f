#include "worker/migrate/apply.h"

#include <bsd/string.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/text/fingerprint.h"
#include "shm/clock.h"
#include "worker/db/connection.h"
#include "worker/job.h"
#include "worker/migrate/answer.h"
#include "worker/migrate/orphans.h"
#include "worker/run/quotes.h"
#include "worker/run/statement.h"
#include "worker/run/transaction.h"

struct step {
	const char *sql;
	size_t length;
	int64_t timeout_ms;
	/* If set, commit after it, with a partial row of this checksum and count. */
	const char *checksum;
	int64_t statements;
};

struct apply {
	struct worker *worker;
	json_t *steps;
	struct ledger_row row; /* the one that ends the migration */
	struct ledger ledger;
	struct mg_id_text expected;
	struct orphans orphans;
	int64_t timeout_ms, longest_ms, started_ns;
	int64_t budget_ms, budget_since_ns; /* as last sent */
	bool hold; /* leave the transaction open, for the session's next requests */
	bool checkpoint;
	bool strings; /* double-quoted ones are allowed, for this file only */
	bool begun, stale;
};

static bool
read_step(const struct apply *apply, size_t index, struct step *step)
{
	json_t *given = json_array_get(apply->steps, index);
	json_int_t timeout_ms = 0, statements = 0;

	*step =
	    (struct step){ .sql = json_string_value(given), .length = json_string_length(given) };
	if (step->sql == NULL &&
	    json_unpack(given, "{ss% s?I s?{ss sI}}", "sql", &step->sql, &step->length,
		"timeout_ms", &timeout_ms, "progress", "checksum", &step->checksum, "statements",
		&statements) != 0)
		return false;
	step->timeout_ms = timeout_ms > 0 ? timeout_ms : apply->timeout_ms;
	step->statements = statements;
	return strlen(step->sql) == step->length;
}

static bool
read_request(struct apply *apply, json_t *request)
{
	struct worker *worker = apply->worker;
	int hold = false, checkpoint = false, strings = false;
	json_int_t statements;
	uint64_t fingerprint = 0;
	json_error_t problem;
	const char *state;
	struct step step;

	if (json_unpack_ex(request, &problem, 0, "{ss ss ss sI so s?b s?b s?b}", "state", &state,
		"name", &apply->row.name, "checksum", &apply->row.checksum, "statements",
		&statements, "steps", &apply->steps, "hold", &hold, "checkpoint", &checkpoint,
		"double_quoted_strings", &strings) != 0)
		return request_invalid(worker, problem.text);
	if (!json_is_array(apply->steps))
		return request_invalid(worker, "\"steps\" must be an array");
	if (hold && !worker->job.session)
		return request_invalid(worker, "\"hold\" needs a session");
	strlcpy(apply->expected.text, state, sizeof apply->expected.text);
	apply->row.version = mg_json_cstring(json_object_get(request, "version"));
	apply->row.statements = statements;
	apply->hold = hold;
	apply->checkpoint = checkpoint;
	apply->strings = strings && !worker->open.double_quoted_strings;
	apply->longest_ms = apply->timeout_ms = request_timeout_ms(request);
	for (size_t i = 0; i < json_array_size(apply->steps); i++) {
		if (!read_step(apply, i, &step))
			return request_invalid(
			    worker, "a step must be SQL text, or an object with \"sql\"");
		apply->longest_ms = MAX(apply->longest_ms, step.timeout_ms);
		fingerprint = mg_fingerprint(fingerprint, step.sql, step.length);
	}
	job_describe(worker, fingerprint, "MIGRATE", strlen("MIGRATE"));
	return true;
}

/* Sets the next statement's deadline. Quick statements in a row share one message to mgd, which
 * shortens each one's timeout by at most a thousandth. */
static bool
budget(struct apply *apply, int64_t timeout_ms)
{
	int64_t now_ns = mg_now_ns();

	if (timeout_ms == apply->budget_ms &&
	    (now_ns - apply->budget_since_ns) / MG_NS_PER_US < timeout_ms)
		return true;
	apply->budget_ms = timeout_ms;
	apply->budget_since_ns = now_ns;
	return job_budget(apply->worker, timeout_ms);
}

static bool
check_state(struct apply *apply)
{
	struct worker *worker = apply->worker;

	if (!ledger_open(worker, &apply->ledger))
		return false;
	apply->stale = strcmp(apply->ledger.state.text, apply->expected.text) != 0;
	if (apply->stale)
		return false;
	return strcmp(apply->expected.text, MG_LEDGER_UNMANAGED) != 0 ||
	    mg_fail(&worker->error, MG_MIGRATION_REFUSED, MG_UNMANAGED_MESSAGE);
}

/* A transaction that is already ours was left open by a request with "hold". */
static bool
begin(struct apply *apply)
{
	struct worker *worker = apply->worker;

	if (apply->begun)
		return true;
	apply->begun = true;
	worker->transaction.pinned = false;
	return (worker->transaction.owner == TRANSACTION_OURS || transaction_begin(worker)) &&
	    check_state(apply) &&
	    (apply->orphans.noted ||
		ledger_resume(worker, &apply->ledger, &apply->row, &apply->orphans.keys,
		    &apply->orphans.noted));
}

/* Scans of the data get the time of the migration's longest statement. */
static bool
note_orphans(struct apply *apply)
{
	return apply->orphans.noted || !apply->worker->open.foreign_keys ||
	    (budget(apply, apply->longest_ms) && orphans_note(apply->worker, &apply->orphans));
}

static bool
append(struct apply *apply, const char *kind, const char *checksum, int64_t statements)
{
	struct ledger_row row = apply->row;

	row.kind = kind;
	row.checksum = checksum;
	row.statements = statements;
	row.duration_ms = (mg_now_ns() - apply->started_ns) / MG_NS_PER_MS;
	if (apply->orphans.noted && strcmp(kind, MG_ROW_PARTIAL) == 0)
		row.orphans = &apply->orphans.keys;
	if (!ledger_append(apply->worker, &apply->ledger, &row))
		return false;
	apply->expected = apply->ledger.state;
	return true;
}

/* SQLite would take a parameter for NULL, and so would write that over the tenant's data. */
static bool
has_no_parameter(struct worker *worker, const struct statement *statement)
{
	const char *name;

	if (sqlite3_bind_parameter_count(statement->handle) == 0)
		return true;
	name = sqlite3_bind_parameter_name(statement->handle, 1);
	return mg_fail(&worker->error, MG_SQL_ERROR,
	    "no value for parameter %s; a migration has none, so write the value into the file",
	    name != NULL ? name : "?");
}

/* VACUUM runs outside any transaction. It changes no data, so running it again is harmless. */
static bool
run_statement(struct apply *apply, struct source *source, int64_t timeout_ms)
{
	struct worker *worker = apply->worker;
	struct mg_lexer ahead = source->rest;
	bool vacuum = mg_token_is(mg_lexer_next(&ahead), "VACUUM") && !apply->begun, ok;
	struct statement statement;

	if (!(vacuum ? check_state(apply) : begin(apply)))
		return false;
	if (orphans_possible(source->rest.next, (size_t)(source->rest.end - source->rest.next)) &&
	    !note_orphans(apply))
		return false;
	if (!budget(apply, timeout_ms))
		return false;
	ok = statement_prepare(worker, source, &statement) &&
	    has_no_parameter(worker, &statement) && statement_run(worker, &statement, NULL);
	statement_close(&statement);
	return ok;
}

static bool
run_step(struct apply *apply, const struct step *step)
{
	struct source source = source_open(step->sql, step->length);
	struct worker *worker = apply->worker;

	/* The wait for the turn is part of the statement that needs it. */
	if (!apply->begun && !budget(apply, step->timeout_ms))
		return false;
	while (source_more(&source))
		if (!run_statement(apply, &source, step->timeout_ms))
			return false;
	if (step->checksum == NULL) {
		job_complete_statement(worker);
		return true;
	}
	if (!begin(apply) || !append(apply, MG_ROW_PARTIAL, step->checksum, step->statements))
		return false;
	apply->begun = false;
	return transaction_commit(worker, false);
}

/* The partial row is never committed. It carries the orphans to the request that ends the
 * migration, and its state proves to that request that the transaction is still this one. */
static bool
hold(struct apply *apply)
{
	if (!note_orphans(apply) || !append(apply, MG_ROW_PARTIAL, apply->row.checksum, 0))
		return false;
	apply->worker->transaction.pinned = true;
	return answer_send(apply->worker, &apply->ledger, json_object());
}

static bool
finish(struct apply *apply)
{
	struct worker *worker = apply->worker;

	if (apply->orphans.noted && !orphans_check(worker, &apply->orphans))
		return false;
	/* The file's views and triggers must go on working without its marker. */
	if (apply->strings && !(transaction_write(worker) && quotes_respell(worker)))
		return false;
	return append(apply, MG_ROW_APPLIED, apply->row.checksum, apply->row.statements) &&
	    answer_commit(worker, &apply->ledger, apply->checkpoint);
}

static bool
run(struct apply *apply)
{
	struct worker *worker = apply->worker;
	size_t count = json_array_size(apply->steps);
	struct step step;

	for (size_t i = 0; i < count; i++) {
		job_start_statement(worker, (uint32_t)i);
		if (!read_step(apply, i, &step) || !run_step(apply, &step))
			return false;
	}
	/* The check of foreign keys and the ledger row count as one statement more. */
	job_start_statement(worker, (uint32_t)count);
	return budget(apply, apply->longest_ms) && begin(apply) &&
	    (apply->hold ? hold(apply) : finish(apply));
}

bool
apply_run(struct worker *worker, json_t *request)
{
	struct apply apply = { .worker = worker, .started_ns = mg_now_ns() };
	bool ok;

	if (!read_request(&apply, request))
		return false;
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, false, NULL);
	if (apply.strings)
		connection_allow_strings(worker, true);
	ok = run(&apply);
	if (apply.strings)
		connection_allow_strings(worker, false);
	if (apply.stale)
		ok = answer_stale(worker);
	if (!ok || apply.stale || !apply.hold)
		sqlite3_db_config(
		    worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, worker->open.foreign_keys, NULL);
	mg_buffer_free(&apply.orphans.keys);
	return ok;
}
