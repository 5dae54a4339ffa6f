#include "worker/hrana/execute.h"

#include <inttypes.h>

#include "protocol/api/hrana.h"
#include "protocol/api/json.h"
#include "protocol/rows/json.h"
#include "worker/db/sql.h"
#include "worker/hrana/arguments.h"
#include "worker/job.h"
#include "worker/run/plan.h"
#include "worker/run/transaction.h"

bool
execute_is_autocommit(const struct pipeline *pipeline)
{
	const struct worker_transaction *transaction = &pipeline->worker->transaction;

	if (pipeline->keyed)
		return !pipeline->begun;
	return transaction->owner == TRANSACTION_NONE && !transaction->aborted;
}

enum sequel {
	SEQUEL_MORE,
	SEQUEL_NOTHING,
	SEQUEL_CLOSE
};

/* What follows in the pipeline if the current statement succeeds, and leaves autocommit so. */
static enum sequel
sequel_of(const struct pipeline *pipeline, bool autocommit)
{
	struct mg_items rest = pipeline->rest;
	enum mg_hrana_request request;
	struct step step;

	while (items_take_step(&rest, &pipeline->stored, &step))
		if (step_applies(&step, &pipeline->outcomes, autocommit))
			return SEQUEL_MORE;
	while (items_take_request(&rest, &request))
		if (request != MG_HRANA_GET_AUTOCOMMIT)
			return request == MG_HRANA_CLOSE ? SEQUEL_CLOSE : SEQUEL_MORE;
	return SEQUEL_NOTHING;
}

static bool
may_commit(const struct worker *worker, const struct statement *statement)
{
	if (worker->transaction.owner == TRANSACTION_NONE)
		return statement->facts.writes;
	return statement->facts.kind == STATEMENT_COMMIT ||
	    statement->facts.kind == STATEMENT_RELEASE;
}

static bool
run_keyed(struct pipeline *pipeline, struct statement *statement, struct encoder *encoder)
{
	struct worker *worker = pipeline->worker;
	const struct statement_facts *facts = &statement->facts;

	if (facts->kind == (pipeline->begun ? STATEMENT_COMMIT : STATEMENT_BEGIN) &&
	    !facts->begins_read_only) {
		pipeline->begun = !pipeline->begun;
		return encoder == NULL ||
		    (encoder_begin(encoder, NULL) &&
			encoder_end(encoder, &(struct encoder_changes){ 0 }));
	}
	if (facts->kind == STATEMENT_PLAIN || (facts->kind == STATEMENT_PRAGMA && facts->writes))
		return statement_run(
		    worker, statement, &(struct statement_output){ .encoder = encoder });
	return mg_fail(&worker->error, MG_IDEMPOTENCY_REQUIRES_SINGLE_WRITE,
	    "a request with an idempotency key is one transaction, and cannot have this %.*s",
	    (int)statement->keyword.length, statement->keyword.text);
}

static bool
run_planned(
    struct pipeline *pipeline, struct statement *statement, struct encoder *encoder, bool last)
{
	struct worker *worker = pipeline->worker;
	struct statement_output output = { .encoder = encoder, .unfinished = true };

	if (pipeline->keyed)
		return run_keyed(pipeline, statement, encoder);
	/* The native client sends this without knowing that it ends the transaction. Told that the
	 * write succeeded, it would run the rest of that transaction in autocommit. */
	if (last && worker->job.hrana.resumes && worker->transaction.owner == TRANSACTION_CALLER &&
	    statement->facts.writes && statement->facts.kind == STATEMENT_PLAIN &&
	    sequel_of(pipeline, false) == SEQUEL_CLOSE)
		return mg_fail(&worker->error, MG_SQL_ERROR,
		    "the write would be lost, since the request then closes its stream and so rolls "
		    "back the open transaction; with the package libsql, prepare the statement "
		    "inside the transaction");
	/* A cancel that is too late for the last commit is too late for the request. */
	output.last =
	    last && may_commit(worker, statement) && sequel_of(pipeline, true) != SEQUEL_MORE;
	return statement_run(worker, statement, &output);
}

/* After a failure, even in planning: to open a virtual table is to run statements, and SQLite rolls
 * back if one lacks memory. As in a session, later steps must not run on in autocommit. */
static void
notice_rollback(struct worker *worker, bool was_open)
{
	if (!worker->reply.done.in_doubt)
		transaction_notice_rollback(worker);
	worker->transaction.aborted |= was_open && worker->transaction.owner == TRANSACTION_NONE;
}

static bool
fail_as(struct pipeline *pipeline, const char *code, const char *message)
{
	pipeline->code = code;
	return mg_fail(&pipeline->worker->error, MG_SQL_ERROR, "%s", message);
}

static bool
open_text(struct pipeline *pipeline, struct text text, struct source *out)
{
	*out = source_open(text.sql.bytes != NULL ? text.sql.bytes : "", text.sql.length);
	return text.sql.bytes != NULL ||
	    mg_fail(&pipeline->worker->error, MG_INVALID_QUERY_OPTIONS,
		"the stream has no SQL text with the id %" PRId64, text.id);
}

/* Before planning, which would already apply a pragma. */
static bool
open_one(struct pipeline *pipeline, struct text text, struct source *out)
{
	struct mg_lexer rest;

	if (!open_text(pipeline, text, out))
		return false;
	if (!source_more(out))
		return fail_as(pipeline, "SQL_NO_STATEMENT", "the SQL has no statement");
	rest = out->rest;
	if (strchr(rest.next, ';') == NULL)
		return true;
	mg_lexer_skip_statement(&rest);
	return !mg_lexer_seek_statement(&rest) ||
	    fail_as(pipeline, "SQL_MANY_STATEMENTS",
		"the SQL has more than one statement; send them as a batch or a sequence");
}

/* Without a step, it is a sequence's statement. */
static bool
run_next(struct pipeline *pipeline, struct source *source, const struct step *step)
{
	struct worker *worker = pipeline->worker;
	bool was_open = worker->transaction.owner == TRANSACTION_CALLER, ok;
	struct statement statement;

	job_start_statement(worker, pipeline->index++);
	if (!transaction_allows(worker, source->rest))
		return false;
	ok = statement_prepare(worker, source, &statement);
	/* ORMs read the names of the columns from the end of a constraint's message. */
	if (step != NULL)
		statement.origin = NULL;
	ok = ok &&
	    arguments_bind(
		worker, &statement, step != NULL ? step->arguments : (struct mg_items){ 0 }) &&
	    run_planned(pipeline, &statement, step != NULL ? pipeline->encoder : NULL,
		!source_more(source));
	statement_close(&statement);
	if (ok)
		job_complete_statement(worker);
	else
		notice_rollback(worker, was_open);
	return ok;
}

bool
execute_step(struct pipeline *pipeline, const struct step *step)
{
	struct source source;

	return open_one(pipeline, step->text, &source) && run_next(pipeline, &source, step);
}

bool
execute_sequence(struct pipeline *pipeline, struct text text)
{
	struct source source;
	bool ok = open_text(pipeline, text, &source);

	while (ok && source_more(&source))
		ok = run_next(pipeline, &source, NULL);
	return ok;
}

static bool
put_description(struct pipeline *pipeline, const struct statement *statement)
{
	struct mg_sink *sink = pipeline->sink;
	sqlite3_stmt *handle = statement->handle;
	struct mg_columns columns = { 0 };
	bool ok = mg_columns_init(
	    &columns, plan_gives_rows(statement) ? (size_t)sqlite3_column_count(handle) : 0);

	for (size_t i = 0; ok && i < columns.count; i++) {
		const char *name = sqlite3_column_name(handle, (int)i);

		ok = name != NULL &&
		    mg_column_set(&columns.list[i], name, sqlite3_column_decltype(handle, (int)i));
	}
	if (ok)
		hrana_put_columns(sink, &columns);
	mg_columns_free(&columns);
	if (!ok)
		return job_fail_memory(pipeline->worker);
	mg_sink_puts(sink, ",\"params\":[");
	for (int index = 1; index <= sqlite3_bind_parameter_count(handle); index++) {
		if (!job_check(pipeline->worker))
			return false;
		mg_sink_puts(sink, index > 1 ? ",{\"name\":" : "{\"name\":");
		mg_json_put_name(sink, sqlite3_bind_parameter_name(handle, index));
		mg_sink_puts(sink, "}");
	}
	mg_sink_puts(sink, "],\"is_explain\":");
	mg_sink_puts(sink, sqlite3_stmt_isexplain(handle) ? "true" : "false");
	mg_sink_puts(sink, ",\"is_readonly\":");
	mg_sink_puts(sink, statement->facts.writes ? "false}" : "true}");
	return true;
}

bool
execute_describe(struct pipeline *pipeline, struct text text)
{
	struct worker *worker = pipeline->worker;
	bool was_open = worker->transaction.owner == TRANSACTION_CALLER, ok;
	struct statement statement;
	struct source source;

	/* In a transaction, reading the schema would begin its snapshot early. */
	if (!open_one(pipeline, text, &source) ||
	    (worker->transaction.owner == TRANSACTION_NONE && !sql_refresh_schema(worker)))
		return false;
	worker->guard.dry = true;
	ok =
	    statement_prepare(worker, &source, &statement) && put_description(pipeline, &statement);
	worker->guard.dry = false;
	statement_close(&statement);
	if (!ok)
		notice_rollback(worker, was_open);
	return ok;
}

static const char *
constraint_name(int result)
{
#define NAME(code) \
	case code: \
		return #code;
	switch (result) {
		NAME(SQLITE_CONSTRAINT_CHECK)
		NAME(SQLITE_CONSTRAINT_DATATYPE)
		NAME(SQLITE_CONSTRAINT_FOREIGNKEY)
		NAME(SQLITE_CONSTRAINT_NOTNULL)
		NAME(SQLITE_CONSTRAINT_PRIMARYKEY)
		NAME(SQLITE_CONSTRAINT_ROWID)
		NAME(SQLITE_CONSTRAINT_TRIGGER)
		NAME(SQLITE_CONSTRAINT_UNIQUE)
	default:
		return NULL;
	}
}

bool
execute_recover(struct pipeline *pipeline, struct mg_buffer *out)
{
	struct worker *worker = pipeline->worker;
	enum mg_code code = worker->error.code;
	const char *extended = constraint_name(worker->sqlite_result);
	json_auto_t *error = NULL;

	if (worker->stopped || worker->spent || pipeline->keyed ||
	    !hrana_rewind(pipeline->encoding))
		return false;
	error = mg_hrana_error(pipeline->code != NULL ? pipeline->code : mg_hrana_code(code),
	    worker->error.message, &worker->receipt);
	if (code == MG_CONSTRAINT_FAILED && extended != NULL)
		json_object_set_new(error, "extended_code", json_string(extended));
	mg_json_append(out, error, 0);
	if (worker->transaction.owner == TRANSACTION_NONE)
		turn_release(worker);
	worker->reply.done.had_errors = true;
	worker->error.code = MG_OK;
	worker->sqlite_result = SQLITE_OK;
	pipeline->code = NULL;
	return !out->failed || job_fail_memory(worker);
}
