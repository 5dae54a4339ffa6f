#include "worker/db/needs.h"

#include "worker/db/connection.h"
#include "worker/db/findings.h"
#include "worker/db/sql.h"
#include "worker/job.h"

#define XINFO_NAME 1
#define XINFO_HIDDEN 6

/* SQLite's errors. Any other is of a definition that is broken wherever it runs. */
static const char *const string_errors[] = {
	"* - should this be a string literal in single-quotes?", NULL
};
static const char *const missing_errors[] = { "no such function: *", "unknown function: *",
	"wrong number of arguments to function *", "no such collation sequence: *",
	"no such module: *", "no such tokenizer: *", "unknown tokenizer: *", NULL };

struct search {
	struct worker *worker;
	const char *const *errors;
	const char *conclusion;
	json_t *findings;
	size_t found;
	const char *type, *name; /* of the object in hand */
};

static bool
note_error(struct search *search, const char *use)
{
	struct worker *worker = search->worker;
	const char *message = sqlite3_errmsg(worker->db);
	int result = sqlite3_errcode(worker->db);

	worker->guard.refusal[0] = '\0';
	if ((result & 0xff) == SQLITE_IOERR || (result & 0xff) == SQLITE_BUSY)
		return sql_fail(worker, worker->db, result);
	for (const char *const *error = search->errors; *error != NULL; error++) {
		if (sqlite3_strglob(*error, message) != 0)
			continue;
		search->found++;
		return findings_add(worker, search->findings, "%s %s %s %s: %s", use, search->type,
		    search->name, search->conclusion, message);
	}
	return job_check(worker);
}

/* Plans the statement, whose text it frees, and with "run" also takes one step. */
static bool
attempt(struct search *search, const char *use, char *sql, bool run)
{
	struct worker *worker = search->worker;
	sqlite3_stmt *statement;
	bool ok = true;

	if (sql == NULL)
		return job_fail_memory(worker);
	statement = sql_prepare(worker, sql);
	if (statement == NULL || (run && sql_step(worker, statement) == SQL_FAILED)) {
		worker->error.code = MG_OK;
		ok = note_error(search, use);
	}
	sqlite3_finalize(statement);
	sqlite3_free(sql);
	return ok;
}

char *
needs_update_of(struct worker *worker, const char *name)
{
	char *pragma = sqlite3_mprintf("PRAGMA main.table_xinfo(%Q)", name);
	sqlite3_stmt *column = pragma != NULL ? sql_prepare(worker, pragma) : NULL;
	sqlite3_str *sql = sqlite3_str_new(worker->db);
	const char *separator = "";

	sqlite3_str_appendf(sql, "UPDATE main.\"%w\" SET ", name);
	while (column != NULL && sql_step(worker, column) == SQL_ROW) {
		if (sqlite3_column_int(column, XINFO_HIDDEN) != 0)
			continue;
		sqlite3_str_appendf(
		    sql, "%s\"%w\" = NULL", separator, sqlite3_column_text(column, XINFO_NAME));
		separator = ", ";
	}
	sqlite3_finalize(column);
	sqlite3_free(pragma);
	return sqlite3_str_finish(sql);
}

/* UNION compares every column, and so needs its collation. FTS5 looks for its tokenizer only once
 * a search runs. */
static bool
try_object(struct search *search, bool virtual)
{
	const char *name = search->name;
	size_t found = search->found;

	if (virtual)
		return search->errors == string_errors ||
		    attempt(search, "using",
			sqlite3_mprintf(
			    "SELECT 1 FROM main.\"%w\" AS t WHERE t.\"%w\" MATCH 'mg'", name, name),
			true);
	if (!attempt(search, "reading",
		sqlite3_mprintf(
		    "SELECT * FROM main.\"%w\" UNION SELECT * FROM main.\"%w\"", name, name),
		false))
		return false;
	/* A write to such a view would only say the same again. */
	if (search->found > found && strcmp(search->type, "view") == 0)
		return true;
	return attempt(search, "writing to",
		   sqlite3_mprintf("INSERT INTO main.\"%w\" DEFAULT VALUES", name), false) &&
	    attempt(search, "writing to", needs_update_of(search->worker, name), false) &&
	    attempt(search, "writing to", sqlite3_mprintf("DELETE FROM main.\"%w\"", name), false);
}

/* With foreign keys on, a broken one would hide every other error of its table. */
static bool
try_all(struct search *search, bool allow_strings)
{
	struct worker *worker = search->worker;
	enum sql_step state = SQL_FAILED;
	sqlite3_stmt *object;
	int foreign_keys;

	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, -1, &foreign_keys);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, 0, NULL);
	connection_allow_strings(worker, allow_strings);
	object = sql_prepare(worker,
	    "SELECT type, name, type = 'table' AND rootpage = 0 FROM main.sqlite_schema"
	    " WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'");
	while (object != NULL && (state = sql_step(worker, object)) == SQL_ROW) {
		search->type = (const char *)sqlite3_column_text(object, 0);
		search->name = (const char *)sqlite3_column_text(object, 1);
		if (!try_object(search, sqlite3_column_int(object, 2) != 0))
			break;
	}
	sqlite3_finalize(object);
	connection_allow_strings(worker, worker->open.double_quoted_strings);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, foreign_keys, NULL);
	return state == SQL_DONE;
}

static bool
any_quotes(struct worker *worker, bool *out)
{
	int64_t any;
	bool ok = sql_integer(worker,
	    "SELECT 1 FROM main.sqlite_schema WHERE type IN ('view', 'trigger')"
	    " AND instr(sql, '\"') LIMIT 1",
	    &any);

	*out = ok && any != 0;
	return ok;
}

bool
needs_strings(struct worker *worker, json_t *findings, bool *out)
{
	struct search search = { .worker = worker,
		.errors = string_errors,
		.conclusion = "needs double_quoted_strings=on",
		.findings = findings };
	bool ok = any_quotes(worker, out) && (!*out || try_all(&search, false));

	*out = search.found > 0;
	return ok;
}

bool
needs_missing(struct worker *worker, json_t *findings)
{
	struct search search = { .worker = worker,
		.errors = missing_errors,
		.conclusion = "needs what this server lacks",
		.findings = findings };

	return try_all(&search, true);
}
