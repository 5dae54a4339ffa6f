#include "worker/run/script.h"

#include <stdio.h>

#include "worker/db/connection.h"
#include "worker/db/keys.h"
#include "worker/job.h"
#include "worker/run/effects.h"
#include "worker/run/plan.h"
#include "worker/run/savepoints.h"
#include "worker/run/survey.h"
#include "worker/run/transaction.h"

#define COUNT_SIZE 24

/* Whether the request's statements commit together, and how. */
enum bundle {
	LOOSE,
	TO_BE_BUNDLED,
	IN_TRANSACTION,
	IN_SAVEPOINT, /* of a transaction that was open before the request */
};

struct script {
	struct worker *worker;
	struct mg_items columns, rest;
	struct params params;
	struct encoder *encoder;
	struct effects *effects; /* if the job asks for them */
	enum bundle bundle;
	uint32_t index;
	bool keyed, may_write, finished;
};

static bool
script_open(struct worker *worker, struct script *script)
{
	struct mg_value skipped;

	*script = (struct script){ .worker = worker, .rest = worker->items };
	script->keyed = mg_items_take(&script->rest, MG_ITEM_KEY, &worker->key.text);
	script->columns = script->rest;
	while (mg_items_take(&script->rest, MG_ITEM_COLUMN, &skipped))
		continue;
	script->columns.end = script->rest.next;
	script->bundle = worker->job.atomic ? TO_BE_BUNDLED : LOOSE;
	return survey_request(worker, script->rest, &script->params, &script->may_write) &&
	    connection_open(worker);
}

static bool
check_facts(struct script *script, const struct statement *statement)
{
	struct worker *worker = script->worker;

	if (worker->job.effects
		? !statement->facts.writes
		: script->keyed && (!statement->facts.writes || plan_gives_rows(statement)))
		return survey_fail_key(worker);
	return worker->job.page_rows == 0 || !statement->facts.writes || survey_fail_pages(worker);
}

/* Pragmas at the start run before the transaction opens, where foreign_keys can still be set. */
static bool
bundle_open(struct script *script, const struct statement *statement)
{
	struct worker *worker = script->worker;

	if (script->bundle != TO_BE_BUNDLED ||
	    (statement->facts.kind == STATEMENT_PRAGMA && !statement->facts.writes))
		return true;
	if (worker->transaction.owner != TRANSACTION_NONE) {
		script->bundle = IN_SAVEPOINT;
		return savepoints_nest(worker);
	}
	script->bundle = IN_TRANSACTION;
	return transaction_open(
	    worker, TRANSACTION_OURS, script->may_write && !worker->job.read_only);
}

/* Fails where the commit would. */
static bool
end_rehearsal(struct worker *worker)
{
	int violated = 0, unused;

	sqlite3_db_status(worker->db, SQLITE_DBSTATUS_DEFERRED_FKS, &violated, &unused, false);
	transaction_rollback(worker);
	return !violated ||
	    mg_fail(&worker->error, MG_CONSTRAINT_FAILED, "FOREIGN KEY constraint failed");
}

static bool
end_request(struct script *script)
{
	struct worker *worker = script->worker;

	if (script->bundle == IN_SAVEPOINT)
		return savepoints_unnest(worker, true);
	if ((script->keyed || script->effects != NULL) && !worker->transaction.wrote)
		return survey_fail_key(worker);
	if (script->effects != NULL && !effects_report(script->effects))
		return false;
	if (worker->job.rehearsal)
		return end_rehearsal(worker);
	if (script->bundle == IN_TRANSACTION)
		return transaction_commit(worker, true);
	if (worker->job.session || worker->transaction.owner == TRANSACTION_NONE)
		return true;
	return mg_fail(&worker->error, MG_SQL_ERROR,
	    "the request left a transaction open, so it was rolled back; end it with COMMIT, or use a "
	    "session");
}

static bool
run_planned(struct script *script, struct statement *statement, bool last)
{
	struct worker *worker = script->worker;
	bool every_result = worker->job.batch && worker->job.format == MG_FORMAT_TYPED;
	struct statement_output output = { .encoder = last || every_result ? script->encoder : NULL,
		.last = last };

	script->finished = last;
	return check_facts(script, statement) && params_bind(worker, &script->params, statement) &&
	    bundle_open(script, statement) &&
	    (script->effects != NULL ? effects_run(script->effects, statement, &output)
				     : statement_run(worker, statement, &output));
}

static bool
run_next(struct script *script, struct source *source)
{
	struct worker *worker = script->worker;
	struct statement statement;
	bool planned, last, ok;

	job_start_statement(worker, script->index++);
	if (!transaction_allows(worker, source->rest))
		return false;
	planned = statement_prepare(worker, source, &statement);
	last = planned && !source_more(source) && script->rest.next == script->rest.end;
	ok = planned && run_planned(script, &statement, last);
	if (!ok && worker->job.prepared && worker->error.code == MG_SQL_ERROR &&
	    !(planned && plan_still_works(worker, &statement)))
		worker->error.code = MG_SCHEMA_VERSION_MISMATCH;
	statement_close(&statement);
	if (!ok || (last && !end_request(script)))
		return false;
	job_complete_statement(worker);
	return true;
}

static bool
run_all(struct script *script)
{
	struct worker *worker = script->worker;
	struct mg_value sql;

	while (mg_items_take(&script->rest, MG_ITEM_SQL, &sql)) {
		struct source source = source_open(sql.bytes, sql.length);

		if (!params_take(worker, &script->params, &script->rest))
			return false;
		while (source_more(&source))
			if (!run_next(script, &source))
				return false;
	}
	return script->finished || encoder_finish(script->encoder);
}

/* The key is looked up before planning: a CREATE TABLE that has run can no longer be planned. */
static bool
start_keyed(struct script *script, bool *replayed)
{
	struct worker *worker = script->worker;

	if (worker->transaction.aborted)
		return transaction_fail_aborted(worker);
	if (worker->transaction.owner != TRANSACTION_NONE)
		return mg_fail(&worker->error, MG_IDEMPOTENCY_UNSUPPORTED_IN_TRANSACTION,
		    "an idempotency key cannot be used inside the session's open transaction");
	if (worker->job.read_only)
		return statement_refuse_write(worker);
	/* What is stored must serve a retry in either format, whatever limit the first try had. */
	if (worker->job.format != MG_FORMAT_TYPED)
		worker->job.max_bytes = INT32_MAX;
	worker->job.format = MG_FORMAT_TYPED;
	script->bundle = IN_TRANSACTION;
	return transaction_begin(worker) && keys_replay(worker, replayed);
}

bool
script_run(struct worker *worker)
{
	struct script script;
	bool replayed = false;
	bool ok =
	    script_open(worker, &script) && (!script.keyed || start_keyed(&script, &replayed));

	if (ok && !replayed && worker->job.effects)
		ok = (script.effects = effects_open(worker)) != NULL;
	if (ok && !replayed) {
		script.encoder = encoder_new(worker, script.columns);
		ok = script.encoder != NULL && run_all(&script);
	}
	if (!ok && script.bundle == IN_SAVEPOINT)
		savepoints_unnest(worker, false);
	effects_close(script.effects);
	encoder_free(script.encoder);
	params_free(&script.params);
	return ok;
}

static bool
plan_only(struct worker *worker, struct source source)
{
	struct statement statement;
	char count[COUNT_SIZE];
	bool ok;

	worker->guard.dry = true;
	ok = statement_prepare(worker, &source, &statement) &&
	    (!statement.facts.writes || !worker->job.read_only || statement_refuse_write(worker));
	worker->guard.dry = false;
	if (ok)
		ok = job_return(worker, count,
		    (size_t)snprintf(count, sizeof count, "%zu", params_needed(&statement)));
	statement_close(&statement);
	return ok;
}

bool
script_prepare(struct worker *worker)
{
	struct script script;
	struct mg_value sql;
	bool ok = script_open(worker, &script);

	params_free(&script.params);
	if (!ok || (worker->transaction.aborted && !transaction_fail_aborted(worker)))
		return false;
	if (!mg_items_take(&script.rest, MG_ITEM_SQL, &sql))
		return mg_fail(&worker->error, MG_SQL_ERROR, "there is no statement to prepare");
	return plan_only(worker, source_open(sql.bytes, sql.length));
}
