#include "worker/migrate/apply.h"

#include <bsd/string.h>
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/api/json.h"
#include "protocol/text/fingerprint.h"
#include "shm/clock.h"
#include "worker/db/connection.h"
#include "worker/job.h"
#include "worker/migrate/answer.h"
#include "worker/migrate/backfill.h"
#include "worker/migrate/breaks.h"
#include "worker/migrate/warnings.h"
#include "worker/run/quotes.h"
#include "worker/run/statement.h"
#include "worker/run/transaction.h"

/* A backfill's transaction lasts about this long, and its request this long, to show progress. */
#define BACKFILL_TURN_NS (20 * MG_NS_PER_MS)
#define BACKFILL_REQUEST_NS (500 * MG_NS_PER_MS)

/* How far a file has got, for a partial row. */
struct mark {
	const char *checksum;
	json_int_t statements;
};

struct batch {
	const char *table; /* NULL if this is no backfill */
	struct mark mark; /* with its statement */
};

struct step {
	const char *sql;
	size_t length;
	int64_t timeout_ms;
	struct mark progress; /* if set, commit after it */
	struct batch batch;
};

struct apply {
	struct worker *worker;
	json_t *steps;
	struct ledger_row row; /* the one that ends the migration */
	struct ledger ledger;
	struct mg_id_text expected;
	struct orphans orphans;
	struct breaks breaks;
	bool allow_broken;
	bool restart; /* the ledger's position is that of an older text */
	struct batch code; /* the caller's code is a backfill */
	struct backfill backfill; /* as the ledger has it, until its step has ended */
	struct warnings warnings;
	json_t *answer; /* its members so far */
	int64_t timeout_ms, longest_ms, started_ns;
	int64_t budget_ms, budget_since_ns; /* as last sent */
	bool hold; /* leave the transaction open, for the session's next requests */
	bool checkpoint;
	bool strings; /* double-quoted ones are allowed, for this file only */
	bool begun, stale;
	bool answered; /* in the midst of a backfill */
};

static bool
read_batch(json_t *given, struct batch *batch)
{
	return given == NULL ||
	    json_unpack(given, "{ss ss sI}", "table", &batch->table, "checksum",
		&batch->mark.checksum, "statements", &batch->mark.statements) == 0;
}

static bool
read_step(const struct apply *apply, size_t index, struct step *step)
{
	json_t *given = json_array_get(apply->steps, index);
	json_int_t timeout_ms = 0;

	*step =
	    (struct step){ .sql = json_string_value(given), .length = json_string_length(given) };
	if (step->sql == NULL &&
	    json_unpack(given, "{ss% s?I s?{ss sI}}", "sql", &step->sql, &step->length,
		"timeout_ms", &timeout_ms, "progress", "checksum", &step->progress.checksum,
		"statements", &step->progress.statements) != 0)
		return false;
	step->timeout_ms = timeout_ms > 0 ? timeout_ms : apply->timeout_ms;
	return read_batch(json_object_get(given, "batch"), &step->batch) &&
	    strlen(step->sql) == step->length;
}

static bool
read_request(struct apply *apply, json_t *request)
{
	struct worker *worker = apply->worker;
	int hold = false, checkpoint = false, strings = false, down = false, warn = false;
	json_int_t statements;
	uint64_t fingerprint = 0;
	json_error_t problem;
	const char *state;
	struct step step;

	if (json_unpack_ex(request, &problem, 0, "{ss ss ss sI so s?b s?b s?b s?b s?b}", "state",
		&state, "name", &apply->row.name, "checksum", &apply->row.checksum, "statements",
		&statements, "steps", &apply->steps, "hold", &hold, "checkpoint", &checkpoint,
		"double_quoted_strings", &strings, "down", &down, "warn", &warn) != 0)
		return request_invalid(worker, problem.text);
	if (!json_is_array(apply->steps))
		return request_invalid(worker, "\"steps\" must be an array");
	if (!read_batch(json_object_get(request, "batch"), &apply->code) ||
	    (apply->code.table != NULL && json_array_size(apply->steps) > 0))
		return request_invalid(
		    worker, "\"batch\" needs a table, a checksum and statements, and no steps");
	if (hold && !worker->job.session)
		return request_invalid(worker, "\"hold\" needs a session");
	strlcpy(apply->expected.text, state, sizeof apply->expected.text);
	apply->row.version = mg_json_cstring(json_object_get(request, "version"));
	apply->row.statements = statements;
	apply->row.down = down;
	apply->warnings.wanted = warn;
	apply->hold = hold;
	apply->allow_broken = json_is_true(json_object_get(request, "allow_broken"));
	apply->restart = json_is_true(json_object_get(request, "restart"));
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
	if (strcmp(apply->expected.text, MG_LEDGER_UNMANAGED) == 0)
		return mg_fail(&worker->error, MG_MIGRATION_REFUSED, MG_UNMANAGED_MESSAGE);
	return answer_note_epoch(worker, apply->answer);
}

static bool
resume(struct apply *apply)
{
	if (apply->orphans.noted || apply->breaks.working.length > 0)
		return true;
	if (!ledger_resume(apply->worker, &apply->ledger, &apply->row, &apply->orphans.keys,
		&apply->orphans.noted))
		return false;
	breaks_unpack(&apply->breaks, &apply->orphans);
	return true;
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
	if (worker->transaction.owner != TRANSACTION_OURS && !transaction_begin(worker))
		return false;
	return check_state(apply) && warnings_begin(worker, &apply->warnings) &&
	    (apply->restart || backfill_load(worker, &apply->ledger, &apply->backfill)) &&
	    resume(apply);
}

/* Not the request's last. */
static bool
commit(struct apply *apply)
{
	apply->begun = false;
	warnings_end_transaction(&apply->warnings);
	return transaction_commit(apply->worker, false);
}

static bool
commit_and_answer(struct apply *apply, bool checkpoint)
{
	apply->answered = true;
	warnings_end_transaction(&apply->warnings);
	return warnings_report(apply->worker, &apply->warnings, apply->answer) &&
	    answer_commit(apply->worker, &apply->ledger, json_incref(apply->answer), checkpoint);
}

/* Scans of the data get the time of the migration's longest statement. */
static bool
note_orphans(struct apply *apply)
{
	int64_t began_ns = mg_now_ns();

	if (apply->orphans.noted || !apply->worker->open.foreign_keys)
		return true;
	if (!budget(apply, apply->longest_ms) || !orphans_note(apply->worker, &apply->orphans))
		return false;
	warnings_time(&apply->warnings, WARNINGS_CHECK, began_ns);
	return true;
}

static bool
check_orphans(struct apply *apply)
{
	int64_t began_ns = mg_now_ns();

	if (!apply->orphans.noted)
		return true;
	if (!budget(apply, apply->longest_ms) || !orphans_check(apply->worker, &apply->orphans))
		return false;
	warnings_time(&apply->warnings, WARNINGS_CHECK, began_ns);
	mg_buffer_free(&apply->orphans.keys);
	apply->orphans.noted = false;
	return true;
}

/* At the end, and before a backfill, during which the application sees what came before it. */
static bool
check_noted(struct apply *apply)
{
	if (!check_orphans(apply) ||
	    (!apply->allow_broken && !breaks_check(apply->worker, &apply->breaks)))
		return false;
	breaks_free(&apply->breaks);
	return true;
}

static void
enforce_keys(struct worker *worker, bool enforce)
{
	sqlite3_db_config(
	    worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, enforce && worker->open.foreign_keys, NULL);
}

/* With a mark, a partial row; otherwise the one that ends the migration. */
static bool
append(struct apply *apply, const struct mark *mark, const char *position)
{
	struct ledger_row row = apply->row;

	if (apply->backfill.position != NULL && position == NULL)
		return mg_fail(&apply->worker->error, MG_MIGRATION_REFUSED,
		    "its backfill of %s has begun, and must be finished first; put it back",
		    apply->backfill.table);
	row.kind = row.down ? MG_ROW_REVERTED : MG_ROW_APPLIED;
	row.duration_ms = (mg_now_ns() - apply->started_ns) / MG_NS_PER_MS;
	if (mark != NULL) {
		row.kind = row.down ? MG_ROW_REVERTING : MG_ROW_PARTIAL;
		row.checksum = mark->checksum;
		row.statements = mark->statements;
		row.orphans = breaks_pack(&apply->breaks, &apply->orphans);
		row.position = position;
	}
	if (!ledger_append(apply->worker, &apply->ledger, &row))
		return false;
	apply->expected = apply->ledger.state;
	return true;
}

/* SQLite would take a parameter for NULL, and so would write that over the tenant's data. */
static bool
bind_range(struct worker *worker, sqlite3_stmt *handle, const struct range *range)
{
	for (int i = 1; i <= sqlite3_bind_parameter_count(handle); i++) {
		const char *given = sqlite3_bind_parameter_name(handle, i);
		const char *name = given != NULL ? given : "?";
		bool first = strcmp(name, ":first") == 0;

		if (range == NULL || (!first && strcmp(name, ":last") != 0))
			return mg_fail(&worker->error, MG_SQL_ERROR,
			    "no value for parameter %s; %s, so write the value into the file", name,
			    range != NULL ? "a backfill has only :first and :last"
					  : "a migration has none");
		sqlite3_bind_int64(handle, i, first ? range->first : range->last);
	}
	return true;
}

/* Without "run" it is only planned. */
static bool
execute(struct apply *apply, struct source *source, const struct range *range, bool run)
{
	struct worker *worker = apply->worker;
	struct statement statement;
	bool ok = statement_prepare(worker, source, &statement) &&
	    bind_range(worker, statement.handle, range) &&
	    warnings_before(worker, &apply->warnings, &statement);
	int64_t began_ns = mg_now_ns();

	ok = ok && (!run || statement_run(worker, &statement, NULL));
	warnings_time(&apply->warnings, apply->warnings.step, began_ns);
	if (!apply->begun)
		warnings_end_transaction(&apply->warnings);
	statement_close(&statement);
	return ok;
}

/* VACUUM runs outside any transaction. It changes no data, so running it again is harmless. */
static bool
run_statement(struct apply *apply, struct source *source, int64_t timeout_ms)
{
	struct mg_lexer ahead = source->rest;
	bool vacuum = mg_token_is(mg_lexer_next(&ahead), "VACUUM") && !apply->begun;

	if (!(vacuum ? check_state(apply) : begin(apply)))
		return false;
	if (!breaks_note(apply->worker, &apply->breaks, source->rest.next,
		(size_t)(source->rest.end - source->rest.next)))
		return false;
	if (orphans_possible(source->rest.next, (size_t)(source->rest.end - source->rest.next)) &&
	    !note_orphans(apply))
		return false;
	return budget(apply, timeout_ms) && execute(apply, source, NULL, true);
}

/* Scans for orphans would hold the turn for too long, so a backfill has its keys enforced. */
static bool
enter_backfill(struct apply *apply, const struct batch *batch, enum backfill_kind kind)
{
	struct worker *worker = apply->worker;

	if (!begin(apply) || !check_noted(apply))
		return false;
	enforce_keys(worker, true);
	return backfill_open(worker, &apply->backfill, batch->table, kind);
}

/* Only a backfill's first commit moves the state on, so runs that meet in one share its ranges. */
static bool
save_backfill(struct apply *apply, const struct batch *batch)
{
	char *position = backfill_position(&apply->backfill);
	bool ok;

	if (position == NULL)
		return job_fail_memory(apply->worker);
	ok = apply->backfill.position != NULL ? ledger_move(apply->worker, &apply->ledger, position)
					      : append(apply, &batch->mark, position);
	free(position);
	return ok;
}

static bool
answer_backfill(struct apply *apply, const struct batch *batch)
{
	const struct backfill *backfill = &apply->backfill;

	if (json_object_set_new(apply->answer, "backfill",
		json_pack("{sI sI sf}", "statements", batch->mark.statements, "rows",
		    backfill->rows, "share", backfill_share(backfill))) != 0)
		return job_fail_memory(apply->worker);
	return commit_and_answer(apply, false);
}

/* The ranges of one transaction. Its commit holds the turn too, but a slow disk must not leave
 * them no time at all. */
static bool
run_ranges(struct apply *apply, const struct step *step, int64_t commit_ns)
{
	int64_t until_ns = mg_now_ns() + MAX(BACKFILL_TURN_NS - commit_ns, BACKFILL_TURN_NS / 3);
	struct backfill *backfill = &apply->backfill;

	if (!backfill_study(apply->worker, backfill, step->sql))
		return false;
	while (!backfill->finished) {
		struct source source = source_open(step->sql, step->length);

		if (!budget(apply, step->timeout_ms) || !backfill_pick(apply->worker, backfill))
			return false;
		while (source_more(&source))
			if (!execute(apply, &source, &backfill->range, true))
				return false;
		if (!backfill_advance(apply->worker, backfill))
			return false;
		if (mg_now_ns() + backfill->took_ns > until_ns)
			break;
	}
	return true;
}

/* A mistake must show on a tenant with no rows too, which may be the canary. */
static bool
plan_backfill(struct apply *apply, const struct step *step)
{
	struct source source = source_open(step->sql, step->length);

	if (apply->worker->guard.used_temp)
		return mg_fail(&apply->worker->error, MG_SQL_ERROR,
		    "a backfill cannot follow a temporary table, which a resumed file has lost; use "
		    "an ordinary table, and drop it afterwards");
	return !source_more(&source) || execute(apply, &source, &(struct range){ 0 }, false);
}

/* A backfill that ends in its first transaction leaves that open, like any other statement.
 * Otherwise the request ends here. Its further commits are numbered after the final row's, and are
 * made only if the request began in this backfill, so a receipt shows which statement failed. */
static bool
run_backfill(struct apply *apply, const struct step *step)
{
	size_t first_index = json_array_size(apply->steps) + 1;
	int64_t commit_ns = 0;

	for (size_t commits = 0;; commits++) {
		if (!enter_backfill(apply, &step->batch, BACKFILL_SQL) ||
		    (commits == 0 && !plan_backfill(apply, step)) ||
		    !run_ranges(apply, step, commit_ns))
			return false;
		if (apply->backfill.finished && commits == 0)
			break;
		if (!save_backfill(apply, &step->batch))
			return false;
		if (apply->backfill.finished || apply->backfill.position == NULL ||
		    mg_now_ns() - apply->started_ns > BACKFILL_REQUEST_NS)
			return answer_backfill(apply, &step->batch);
		commit_ns = mg_now_ns();
		if (!commit(apply))
			return false;
		commit_ns = mg_now_ns() - commit_ns;
		job_start_statement(apply->worker, (uint32_t)(first_index + commits));
	}
	enforce_keys(apply->worker, false);
	backfill_free(&apply->backfill);
	return true;
}

static bool
run_step(struct apply *apply, const struct step *step)
{
	struct source source = source_open(step->sql, step->length);

	/* The wait for the turn is part of the statement that needs it. */
	if (!apply->begun && !budget(apply, step->timeout_ms))
		return false;
	if (step->batch.table != NULL && !run_backfill(apply, step))
		return false;
	while (step->batch.table == NULL && source_more(&source))
		if (!run_statement(apply, &source, step->timeout_ms))
			return false;
	if (apply->answered)
		return true;
	if (step->progress.checksum != NULL)
		return begin(apply) && append(apply, &step->progress, NULL) && commit(apply);
	job_complete_statement(apply->worker);
	return true;
}

static bool
answer_held(struct apply *apply)
{
	apply->worker->transaction.pinned = true;
	return answer_send(apply->worker, &apply->ledger, json_incref(apply->answer));
}

/* The partial row is never committed. It carries the orphans to the request that ends the
 * migration, and its state proves to that request that the transaction is still this one. */
static bool
hold(struct apply *apply)
{
	return note_orphans(apply) && breaks_note(apply->worker, &apply->breaks, NULL, 0) &&
	    append(apply, &(struct mark){ apply->row.checksum, 0 }, NULL) && answer_held(apply);
}

static bool
finish(struct apply *apply)
{
	struct worker *worker = apply->worker;

	if (!check_noted(apply))
		return false;
	/* The file's views and triggers must go on working without its marker. */
	if (apply->strings && !(transaction_write(worker) && quotes_respell(worker)))
		return false;
	return append(apply, NULL, NULL) && commit_and_answer(apply, apply->checkpoint);
}

/* A position with a range in it is never committed, and so serves as hold()'s row does. */
static bool
hold_range(struct apply *apply)
{
	struct backfill *backfill = &apply->backfill;

	if (!backfill_pick(apply->worker, backfill) || !save_backfill(apply, &apply->code))
		return false;
	if (!backfill->finished &&
	    json_object_set_new(apply->answer, "range",
		json_pack(
		    "{sI sI}", "first", backfill->range.first, "last", backfill->range.last)) != 0)
		return job_fail_memory(apply->worker);
	return answer_held(apply);
}

static bool
finish_range(struct apply *apply)
{
	if (apply->backfill.range.picked_ns == 0)
		return request_invalid(apply->worker, "no range of this backfill is held");
	if (!backfill_advance(apply->worker, &apply->backfill))
		return false;
	if (!apply->backfill.finished)
		return save_backfill(apply, &apply->code) && answer_backfill(apply, &apply->code);
	backfill_free(&apply->backfill);
	return finish(apply);
}

static bool
run(struct apply *apply)
{
	struct worker *worker = apply->worker;
	size_t count = json_array_size(apply->steps);
	struct step step;

	for (size_t i = 0; i < count; i++) {
		job_start_statement(worker, (uint32_t)i);
		apply->warnings.step = (int64_t)i;
		if (!read_step(apply, i, &step) || !run_step(apply, &step))
			return false;
		if (apply->answered)
			return true;
	}
	/* The check of foreign keys and the ledger row count as one statement more. */
	job_start_statement(worker, (uint32_t)count);
	if (!budget(apply, apply->longest_ms))
		return false;
	if (apply->code.table != NULL)
		return enter_backfill(apply, &apply->code, BACKFILL_CODE) &&
		    (apply->hold ? hold_range(apply) : finish_range(apply));
	return begin(apply) && (apply->hold ? hold(apply) : finish(apply));
}

bool
apply_run(struct worker *worker, json_t *request)
{
	struct apply apply = { .worker = worker, .started_ns = mg_now_ns() };
	bool ok;

	if (!read_request(&apply, request))
		return false;
	apply.answer = json_object();
	enforce_keys(worker, false);
	if (apply.strings)
		connection_allow_strings(worker, true);
	ok = run(&apply);
	if (apply.strings)
		connection_allow_strings(worker, false);
	if (apply.stale)
		ok = answer_stale(worker, json_incref(apply.answer));
	if (!ok || apply.stale || !apply.hold) {
		enforce_keys(worker, true);
		backfill_unwatch(worker);
	}
	json_decref(apply.answer);
	warnings_free(&apply.warnings);
	backfill_free(&apply.backfill);
	breaks_free(&apply.breaks);
	mg_buffer_free(&apply.orphans.keys);
	return ok;
}
