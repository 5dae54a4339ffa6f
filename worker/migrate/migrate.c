#include "worker/migrate/migrate.h"

#include "protocol/api/json.h"
#include "worker/db/connection.h"
#include "worker/job.h"
#include "worker/migrate/answer.h"
#include "worker/migrate/apply.h"
#include "worker/migrate/schema.h"
#include "worker/run/transaction.h"

static bool
start(struct worker *worker, const json_t *request)
{
	job_describe(worker, 0, "MIGRATE", strlen("MIGRATE"));
	job_start_statement(worker, 0);
	return job_budget(worker, request_timeout_ms(request));
}

/* The rows are left out if the caller knows them: most tenants of a batch have the same. */
static bool
read_run(struct worker *worker, json_t *request)
{
	const char *known = mg_json_cstring(json_object_get(request, "state"));
	json_t *members = json_object();
	struct ledger ledger;

	if (!start(worker, request) || !ledger_open(worker, &ledger) ||
	    !answer_note_epoch(worker, members) ||
	    ((known == NULL || strcmp(known, ledger.state.text) != 0) &&
		!ledger_describe(worker, &ledger, members)) ||
	    (json_is_true(json_object_get(request, "schema")) &&
		!schema_describe(worker, members))) {
		json_decref(members);
		return false;
	}
	job_complete_statement(worker);
	return answer_send(worker, &ledger, members);
}

static bool
record_row(struct worker *worker, struct ledger *ledger, json_t *given)
{
	struct ledger_row row = { .version = mg_json_cstring(json_object_get(given, "version")),
		.checksum = mg_json_cstring(json_object_get(given, "checksum")) };
	json_error_t problem;

	if (json_unpack_ex(given, &problem, 0, "{ss ss}", "kind", &row.kind, "name", &row.name) !=
	    0)
		return request_invalid(worker, problem.text);
	if (strcmp(row.kind, MG_ROW_ORIGIN) != 0 && strcmp(row.kind, MG_ROW_ADOPTED) != 0 &&
	    strcmp(row.kind, MG_ROW_ACCEPTED) != 0)
		return request_invalid(worker, "a row's kind must be origin, adopted or accepted");
	return ledger_append(worker, ledger, &row);
}

/* Rows that stand for no SQL: a baseline, or the acceptance of a changed text. */
static bool
record_run(struct worker *worker, json_t *request)
{
	const char *expected = mg_json_cstring(json_object_get(request, "state"));
	json_t *rows = json_object_get(request, "rows"), *row;
	struct ledger ledger;
	size_t i;

	if (expected == NULL || json_array_size(rows) == 0)
		return request_invalid(worker, "it needs \"state\" and \"rows\"");
	if (!start(worker, request) || !transaction_begin(worker) || !ledger_open(worker, &ledger))
		return false;
	if (strcmp(expected, ledger.state.text) != 0)
		return answer_stale(worker, json_object());
	if (!ledger_resume(worker, &ledger, &(struct ledger_row){ 0 }, NULL, NULL))
		return false;
	json_array_foreach(rows, i, row)
		if (!record_row(worker, &ledger, row))
			return false;
	return answer_commit(
	    worker, &ledger, json_object(), json_is_true(json_object_get(request, "checkpoint")));
}

/* A file must do the same whether or not the one before it ran in this worker. */
static bool
forget_earlier_files(struct worker *worker)
{
	if (worker->transaction.owner != TRANSACTION_NONE ||
	    (!worker->guard.used_temp && !worker->guard.changed_setting))
		return true;
	connection_close(worker);
	worker->guard.used_temp = worker->guard.changed_setting = false;
	return connection_open(worker);
}

static bool
run_action(struct worker *worker, const char *action, json_t *request)
{
	bool applies = strcmp(action, MG_MIGRATE_APPLY) == 0;

	if (worker->transaction.aborted)
		return mg_fail(&worker->error, MG_TRANSACTION_ABORTED,
		    "the migration's transaction was rolled back: a statement was stopped, or none "
		    "came within idle_transaction_timeout");
	if (worker->transaction.owner == TRANSACTION_CALLER ||
	    (worker->transaction.owner == TRANSACTION_OURS && !applies))
		return request_invalid(worker, "the session has a transaction open");
	if (applies)
		return forget_earlier_files(worker) && apply_run(worker, request);
	return strcmp(action, MG_MIGRATE_RECORD) == 0 ? record_run(worker, request)
						      : read_run(worker, request);
}

bool
migrate_run(struct worker *worker)
{
	struct mg_value action, body;
	json_t *request;
	bool ok;

	if (!mg_items_take(&worker->items, MG_ITEM_ARGUMENT, &action) ||
	    !mg_items_take(&worker->items, MG_ITEM_ARGUMENT, &body))
		return request_invalid(worker, "it has no action or no body");
	if ((request = mg_json_parse(body.bytes, body.length, &worker->error)) == NULL)
		return false;
	ok = job_phase(worker, MG_EXECUTING) && run_action(worker, action.bytes, request);
	json_decref(request);
	return ok;
}
