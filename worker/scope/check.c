/* Checking one statement. It is planned again under EXPLAIN, and three things are looked at: what
 * the authorizer is asked; the program, for the reads that it is not asked about; and the text, for
 * the columns of INSERT and RETURNING, which neither of those tells from SQLite's own work. */
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/scope/private.h"

/* One question to the authorizer. In the list, the three names follow a byte for the action. */
struct use {
	int action;
	const char *table, *column, *within; /* the view or trigger; NULL for none */
};

bool
check_note(
    struct mg_buffer *uses, int action, const char *table, const char *column, const char *within)
{
	bool of_rows = action == SQLITE_READ || action == SQLITE_INSERT ||
	    action == SQLITE_UPDATE || action == SQLITE_DELETE;
	const char *names[] = { of_rows ? table : NULL, column, within };

	mg_buffer_add(uses, &(char){ (char)action }, 1);
	for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
		mg_buffer_add(uses, &(char){ (char)(names[i] != NULL) }, 1);
		if (names[i] != NULL)
			mg_buffer_add(uses, names[i], strlen(names[i]) + 1);
	}
	return !uses->failed;
}

static const char *
take_name(const char **next)
{
	const char *name = *(*next)++ != 0 ? *next : NULL;

	if (name != NULL)
		*next += strlen(name) + 1;
	return name;
}

static bool
check_returning(struct worker *worker, const struct object *table, struct mg_lexer text)
{
	const struct column *column;

	if (!text_seek_word(&text, "RETURNING"))
		return true;
	if ((column = column_denied_in(table, text)) != NULL)
		return object_refuse(worker, table, column->name, NULL);
	return !text_has_star(text) ||
	    scope_refuse(worker,
		"RETURNING * would show denied columns of %s; name the columns that you need",
		table->name);
}

static bool
check_inserted_columns(struct worker *worker, const struct object *table, struct mg_lexer text)
{
	struct mg_token token;

	text_seek_word(&text, "INTO");
	if (!text_seek_inserted(&text))
		return mg_token_is(mg_lexer_next(&text), "DEFAULT") ||
		    scope_refuse(worker,
			"this credential may not set every column of %s; name those that you set, as in "
			"INSERT INTO %s (a, b)",
			table->name, table->name);
	while (
	    (token = mg_lexer_next(&text)).kind != MG_TOKEN_END && !mg_token_is_symbol(token, ")"))
		if (column_denied(table, token) != NULL)
			return object_refuse(
			    worker, table, column_denied(table, token)->name, NULL);
	return true;
}

static bool
check_partial_write(
    struct worker *worker, const struct object *table, const struct use *use, struct mg_lexer text)
{
	if (use->action == SQLITE_DELETE)
		return object_refuse_delete(worker, table);
	if (use->action == SQLITE_INSERT && use->within != NULL)
		return scope_refuse(worker, "trigger %s inserts into %s, which has denied columns",
		    use->within, table->name);
	return (use->action != SQLITE_INSERT || check_inserted_columns(worker, table, text)) &&
	    (use->within != NULL || check_returning(worker, table, text));
}

/* A virtual table that is being opened plans statements of its own, on its shadow tables and the
 * statistics. Whether this statement uses those shows in its program. */
static bool
left_to_program(const struct scope *scope, const struct object *table, const struct use *use)
{
	return object_owner(scope, table) != NULL ||
	    (use->action == SQLITE_READ && same_name(table->name, "sqlite_stat1"));
}

static bool
check_use(struct worker *worker, const struct use *use, struct mg_lexer text)
{
	struct object *view = object_named(worker->scope, use->within);
	struct object *table = object_named(worker->scope, use->table);
	const struct column *column;

	if (view != NULL && view->kind == OBJECT_VIEW) {
		if (!object_judge(worker, view))
			return false;
		if (view->verdict == CLOSED)
			return object_refuse(worker, view, NULL, NULL);
	}
	/* With no column, the name may be that of a temporary table or of a WITH clause. */
	if (table == NULL || (use->action == SQLITE_READ && use->column[0] == '\0'))
		return true;
	if (!object_judge(worker, table))
		return false;
	if (table->verdict == CLOSED)
		return left_to_program(worker->scope, table, use) ||
		    object_refuse(worker, table, NULL, use->within);
	if (table->verdict == OPEN)
		return true;
	if ((column = column_named(table, use->column)) != NULL && column->denied)
		return object_refuse(worker, table, column->name, use->within);
	return use->action == SQLITE_READ || check_partial_write(worker, table, use, text);
}

/* With "lenient", what the statement itself reads is not looked at. */
static bool
check_plan(struct worker *worker, struct mg_lexer text, bool lenient)
{
	MG_AUTO_BUFFER uses = { 0 };
	sqlite3_stmt *explain;
	bool ok;

	worker->scope->uses = &uses;
	explain = sql_prepare_made(
	    worker, sqlite3_mprintf("EXPLAIN %.*s", (int)(text.end - text.next), text.next));
	worker->scope->uses = NULL;
	ok = uses.failed ? job_fail_memory(worker) : explain != NULL;
	for (const char *next = uses.data; ok && next != NULL && next < uses.data + uses.length;) {
		struct use use = { .action = *next++ };

		use.table = take_name(&next);
		use.column = take_name(&next);
		use.within = take_name(&next);
		ok = (lenient && use.action == SQLITE_READ && use.within == NULL) ||
		    (job_check(worker) && check_use(worker, &use, text));
	}
	ok = ok && program_check(worker, explain, lenient);
	sqlite3_finalize(explain);
	return ok;
}

/* A foreign key may look for a row that the caller may not read. Such reads are those that go
 * when foreign keys are off; but their actions, and the triggers that these fire, go too. */
bool
check_statement(struct worker *worker, struct mg_lexer text, bool writes)
{
	int keys = 0;
	bool ok;

	if (check_plan(worker, text, false))
		return true;
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, -1, &keys);
	if (!writes || !keys || worker->error.code != MG_NOT_AUTHORIZED ||
	    !sql_forgive(worker, true))
		return false;
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, 0, NULL);
	ok = check_plan(worker, text, false);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, 1, NULL);
	return ok && check_plan(worker, text, true);
}

bool
check_view(struct worker *worker, const struct object *view, const char *column, bool *out)
{
	char *sql = column != NULL
	    ? sqlite3_mprintf("SELECT v.\"%w\" FROM main.\"%w\" v", column, view->name)
	    : sqlite3_mprintf("SELECT * FROM main.\"%w\"", view->name);

	if (sql == NULL)
		return job_fail_memory(worker);
	*out = check_plan(worker, (struct mg_lexer){ sql, sql + strlen(sql) }, false);
	sqlite3_free(sql);
	return *out || sql_forgive(worker, worker->error.code == MG_NOT_AUTHORIZED);
}
