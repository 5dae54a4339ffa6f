#include "worker/scope/scope.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "worker/db/authorizer.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/scope/lineage.h"
#include "worker/scope/private.h"

static void
unload(struct worker *worker)
{
	objects_free(worker);
	terms_free(worker->scope);
	worker->scope->loaded = false;
}

static void
scope_leave(struct worker *worker)
{
	if (worker->scope == NULL)
		return;
	unload(worker);
	free(worker->scope->rules);
	free(worker->scope);
	worker->scope = NULL;
	authorizer_ask_again(worker);
}

bool
scope_enter(struct worker *worker, const char *rules)
{
	struct scope *scope = worker->scope;

	if (scope != NULL && rules != NULL && strcmp(scope->rules, rules) == 0 &&
	    scope->since_ms == worker->job.rules_since_ms)
		return true;
	scope_leave(worker);
	if (rules == NULL)
		return true;
	if ((scope = calloc(1, sizeof *scope)) == NULL || (scope->rules = strdup(rules)) == NULL) {
		free(scope);
		return job_fail_memory(worker);
	}
	scope->since_ms = worker->job.rules_since_ms;
	worker->scope = scope;
	authorizer_ask_again(worker);
	return true;
}

void
scope_release(struct worker *worker)
{
	sqlite3_finalize(worker->scope->pin);
	worker->scope->pin = NULL;
}

/* A copy changes the lineage, and need not change the schema. */
static bool
count_steps(struct worker *worker)
{
	struct scope *scope = worker->scope;
	int64_t steps = 0;
	unsigned version;

	sqlite3_file_control(worker->db, "main", SQLITE_FCNTL_DATA_VERSION, &version);
	if (scope->loaded && version == scope->data_version)
		return true;
	if (object_named(scope, LINEAGE_TABLE) != NULL &&
	    !lineage_count(worker, scope->since_ms, &steps))
		return false;
	scope->loaded &= steps == scope->steps;
	scope->steps = steps;
	scope->data_version = version;
	return true;
}

/* Otherwise SQLite could plan the statement again as it starts, for a schema that nobody checked.
 * An open transaction keeps its snapshot by itself. */
static bool
pin_schema(struct worker *worker)
{
	struct scope *scope = worker->scope;
	int64_t version;

	if ((scope->pin = sql_prepare(worker, "PRAGMA main.schema_version")) == NULL ||
	    sql_step(worker, scope->pin) != SQL_ROW || !sql_refresh_schema(worker))
		return false;
	version = sqlite3_column_int64(scope->pin, 0);
	if (!sqlite3_get_autocommit(worker->db))
		scope_release(worker);
	scope->loaded &= version == scope->version;
	if (scope->loaded && !count_steps(worker))
		return false;
	if (!scope->loaded) {
		unload(worker);
		if (!objects_load(worker) || !count_steps(worker) || !terms_load(worker))
			return false;
		EACH(struct term, term, &scope->terms)
			if (term->column != NULL && !objects_judge_indexes(worker, term->table))
				return false;
		scope->version = version;
		scope->loaded = true;
	}
	objects_hide_indexes(worker);
	return true;
}

bool
scope_refresh(struct worker *worker)
{
	bool ok = pin_schema(worker);

	scope_release(worker);
	return ok;
}

/* A pragma reads no rows, except those that the authorizer refuses. */
bool
scope_admit(struct worker *worker, const struct statement *statement)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length }, rest;

	if (statement->facts.kind != STATEMENT_PLAIN)
		return true;
	if (sqlite3_stmt_isexplain(statement->handle) == 1)
		return scope_refuse(worker,
		    "EXPLAIN shows where tables lie in the file, which this credential may not know; "
		    "use EXPLAIN QUERY PLAN");
	for (int word = 0; word < 3 && sqlite3_stmt_isexplain(statement->handle); word++)
		mg_lexer_next(&text);
	rest = text;
	if (mg_token_is(mg_lexer_next(&rest), "PRAGMA") ||
	    (pin_schema(worker) && check_statement(worker, text, statement->facts.writes)))
		return true;
	scope_release(worker);
	return false;
}

static int
refuse(struct worker *worker, const char *what, const char *name, const char *why)
{
	snprintf(worker->guard.refusal, sizeof worker->guard.refusal,
	    "%s%s %s, so a credential with allow or deny may not use it", what, name, why);
	return SQLITE_DENY;
}

static bool
tells_of_all_tables(const char *pragma)
{
	static const char *const names[] = { "FOREIGN_KEY_CHECK", "FREELIST_COUNT",
		"INCREMENTAL_VACUUM", "INTEGRITY_CHECK", "MAX_PAGE_COUNT", "OPTIMIZE", "PAGE_COUNT",
		"QUICK_CHECK", NULL };

	return mg_token_in(
	    (struct mg_token){ MG_TOKEN_WORD, pragma, strlen(pragma), false }, names);
}

bool
scope_authorize(struct worker *worker, int action, const char *first, const char *second,
    const char *database, const char *within, int *answer)
{
	struct mg_buffer *uses = worker->scope->uses;
	bool temp = same_name(database, "temp");

	if (worker->guard.trusted && uses == NULL)
		return false;
	/* It grows with the rows that were stored before the table was made. */
	if (action == SQLITE_READ && same_name(first, "sqlite_master") &&
	    same_name(second, "rootpage"))
		*answer = SQLITE_IGNORE;
	else if (uses != NULL)
		*answer = check_note(uses, action, temp ? NULL : first, second, within)
		    ? SQLITE_OK
		    : SQLITE_DENY;
	else if (action == SQLITE_PRAGMA && tells_of_all_tables(first))
		*answer = refuse(worker, "PRAGMA ", first, "can tell of every table");
	else if (action == SQLITE_FUNCTION && same_name(second, "rtreecheck"))
		*answer = refuse(worker, "", "rtreecheck()", "can tell of every table");
	else if (action == SQLITE_CREATE_VTABLE)
		*answer = refuse(worker, "", "CREATE VIRTUAL TABLE", "can lead to every table");
	else if (action == SQLITE_CREATE_TRIGGER || action == SQLITE_CREATE_TEMP_TRIGGER)
		*answer = refuse(worker, "", "CREATE TRIGGER", "can lead to every table");
	else
		return false;
	return true;
}

void
scope_bind(const struct worker *worker, struct mg_id *binding)
{
	const struct scope *scope = worker->scope;
	struct mg_id key = *binding;

	if (scope != NULL)
		crypto_generichash(binding->bytes, sizeof binding->bytes,
		    (const void *)scope->rules, strlen(scope->rules), key.bytes, sizeof key.bytes);
}

static bool
may_read(struct worker *worker, const char *name, const char *column, bool *out)
{
	struct object *object = worker->scope->loaded ? object_named(worker->scope, name) : NULL;
	const struct column *found;

	*out = false;
	if (object == NULL)
		return true;
	if (!object_judge(worker, object))
		return false;
	if (object->kind == OBJECT_VIEW && object->verdict == OPEN)
		return check_view(worker, object, column, out);
	if (object->kind == OBJECT_TABLE && object->verdict == PARTLY_OPEN)
		*out = column == NULL ||
		    ((found = column_named(object, column)) != NULL && !found->denied);
	else
		*out = object->verdict == OPEN;
	return true;
}

static void
call_may_read(sqlite3_context *context, int count, sqlite3_value **values)
{
	struct worker *worker = sqlite3_user_data(context);
	const char *name = count > 0 ? (const char *)sqlite3_value_text(values[0]) : NULL;
	const char *column = count > 1 ? (const char *)sqlite3_value_text(values[1]) : NULL;
	sqlite3_stmt *stepping = worker->guard.stepping;
	bool allowed = true;

	if (count < 1 || count > 2)
		sqlite3_result_error(
		    context, "mg_may_read() takes a table, and perhaps a column", -1);
	else if (name == NULL)
		sqlite3_result_null(context);
	else if (worker->scope == NULL || may_read(worker, name, column, &allowed))
		sqlite3_result_int(context, allowed);
	else if (worker->error.code == MG_MEMORY_LIMIT_EXCEEDED)
		sqlite3_result_error_nomem(context);
	else
		sqlite3_result_error(context, worker->error.message, -1);
	worker->guard.stepping = stepping;
}

int
scope_install(struct worker *worker)
{
	return sqlite3_create_function(worker->db, "mg_may_read", -1,
	    SQLITE_UTF8 | SQLITE_DIRECTONLY, worker, call_may_read, NULL, NULL);
}
