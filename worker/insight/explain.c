#include "worker/insight/explain.h"

#include "worker/db/sql.h"
#include "worker/insight/advice.h"
#include "worker/run/plan.h"
#include "worker/scope/scope.h"

/* Beyond this many bytes of a request, its parameters are not written into the text. */
#define LONGEST_EXPANDED 16384
#define DEEPEST_STEP 16

/* A virtual table words its own plan, so only what comes before that is sure to hold no value. */
static int
shown_length(const char *detail)
{
	static const char virtual[] = " VIRTUAL TABLE";
	const char *at = strstr(detail, virtual);

	return (int)(at != NULL ? (size_t)(at - detail) + strlen(virtual) : strcspn(detail, "\n"));
}

static bool
add_steps(struct worker *worker, const char *sql, struct mg_buffer *plan, bool *scans)
{
	MG_AUTO_STATEMENT *steps =
	    sql_prepare_made(worker, sqlite3_mprintf("EXPLAIN QUERY PLAN %s", sql));
	enum sql_step state = SQL_FAILED;
	int parents[DEEPEST_STEP], depth = 0;

	while (steps != NULL && (state = sql_step(worker, steps)) == SQL_ROW) {
		const char *detail = sql_text(steps, PLAN_DETAIL);

		while (depth > 0 && parents[depth - 1] != sqlite3_column_int(steps, PLAN_PARENT))
			depth--;
		if (plan->length < MG_NOTE_PLAN_MAX && *detail != '\0')
			mg_buffer_printf(
			    plan, "%*s%.*s\n", 2 * depth, "", shown_length(detail), detail);
		if (depth < DEEPEST_STEP)
			parents[depth++] = sqlite3_column_int(steps, PLAN_ID);
		*scans |= advice_is_scan(detail);
	}
	return state == SQL_DONE;
}

bool
explain_may_read(const struct worker *worker)
{
	return sqlite3_get_autocommit(worker->db) || worker->transaction.read_only ||
	    sqlite3_txn_state(worker->db, "main") != SQLITE_TXN_NONE;
}

bool
explain_statement(struct worker *worker, const struct statement *statement, struct mg_buffer *plan,
    struct mg_buffer *advice)
{
	int64_t changes = sqlite3_changes64(worker->db);
	struct mg_error error = worker->error;
	int result = worker->sqlite_result;
	bool ok, scans = false, may_read = explain_may_read(worker);
	char *sql;

	if (!plan_changes_rows(statement->keyword) && !mg_token_is(statement->keyword, "SELECT"))
		return true;
	/* Values decide whether a partial index is used, or an index for LIKE. */
	sql = worker->items.end - worker->items.next <= LONGEST_EXPANDED
	    ? sqlite3_expanded_sql(statement->handle)
	    : sqlite3_mprintf("%.*s", (int)statement->length, statement->text);
	/* Left on, it would change what the tenant's own EXPLAIN QUERY PLAN gives. */
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_TRIGGER_EQP, statement->facts.writes, NULL);
	ok = sql != NULL &&
	    (!may_read || (worker->scope != NULL ? scope_refresh : sql_refresh_schema)(worker)) &&
	    add_steps(worker, sql, plan, &scans);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_TRIGGER_EQP, 0, NULL);
	if (ok && scans && may_read)
		advice_find(worker, sql, statement->facts.writes, advice);
	sqlite3_free(sql);
	mg_sqlite_set_changes(worker->db, changes);
	worker->guard.refusal[0] = '\0';
	worker->sqlite_result = result;
	worker->error = error;
	return ok;
}
