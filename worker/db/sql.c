#include "worker/db/sql.h"

#include <errno.h>

#include "worker/db/limits.h"
#include "worker/job.h"

#define PRAGMA_SIZE 96
/* As in SQLite 3.40. Text that was made from a real is stored in columns, keys and full-text
 * indexes, and CHECK constraints and applications compare it with text made now. */
#define REAL_DIGITS 15

static enum mg_code
code_of(int result)
{
	switch (result & 0xff) {
	case SQLITE_CONSTRAINT:
		return MG_CONSTRAINT_FAILED;
	case SQLITE_AUTH:
		return MG_NOT_AUTHORIZED;
	case SQLITE_ERROR:
	case SQLITE_LOCKED:
	case SQLITE_MISMATCH:
	case SQLITE_RANGE:
	case SQLITE_SCHEMA:
	case SQLITE_TOOBIG:
		return MG_SQL_ERROR;
	default:
		return MG_QUERY_FAILED;
	}
}

static bool
fail_refused(struct worker *worker)
{
	mg_fail(&worker->error, MG_NOT_AUTHORIZED, "not authorized: %s", worker->guard.refusal);
	worker->guard.refusal[0] = '\0';
	return false;
}

const char *
sql_string_hint(const char *message)
{
	return strstr(message, " - should this be a string literal in single-quotes?");
}

static bool
fail_string(struct worker *worker, const char *text)
{
	return mg_fail(&worker->error, MG_SQL_ERROR,
	    "%.*s; if that is a string, put it in single quotes, or %s",
	    (int)(sql_string_hint(text) - text), text,
	    worker->job.op == MG_OP_MIGRATE
		? "add the line \"-- mg:double-quoted-strings\" to the file, or turn on the tenant's "
		  "setting double_quoted_strings"
		: "turn on the tenant's setting double_quoted_strings");
}

bool
sql_fail(struct worker *worker, sqlite3 *db, int result)
{
	struct mg_error *error = &worker->error;
	bool current = db != NULL && (sqlite3_errcode(db) & 0xff) == (result & 0xff);
	const char *text = current ? sqlite3_errmsg(db) : sqlite3_errstr(result);
	int primary = result & 0xff;

	worker->sqlite_result = result;
	if (worker->busy && worker->stopped && !job_check(worker))
		return false;
	if (primary == SQLITE_INTERRUPT && worker->encoding != NULL) /* the encoder has said why */
		return false;
	if (worker->guard.refusal[0] != '\0')
		return fail_refused(worker);
	if (primary == SQLITE_NOMEM || result == SQLITE_IOERR_NOMEM)
		return job_fail_memory(worker);
	if (primary == SQLITE_FULL)
		return limits_fail_full(worker);
	if (result == SQLITE_BUSY_SNAPSHOT)
		return mg_fail(error, MG_TRANSACTION_CONFLICT,
		    "another write committed after this transaction began to read; roll back and run "
		    "it again");
	if (result == SQLITE_CONSTRAINT_COMMITHOOK)
		return mg_fail(error, MG_NOT_AUTHORIZED,
		    "not authorized: the statement tried to commit a write that it did not declare");
	if ((primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN) && current &&
	    (errno = sqlite3_system_errno(db)) != 0)
		return mg_fail_errno(error, "%s", text);
	if (primary == SQLITE_ERROR && sql_string_hint(text) != NULL)
		return fail_string(worker, text);
	return mg_fail(error, code_of(result), "%s", text);
}

bool
sql_forgive(struct worker *worker, bool anyway)
{
	enum mg_code code = worker->error.code;

	if (worker->stopped || !(anyway || code == MG_SQL_ERROR || code == MG_CONSTRAINT_FAILED))
		return false;
	worker->error.code = MG_OK;
	return true;
}

static int
step(struct worker *worker, sqlite3_stmt *statement, bool trusted)
{
	bool was_trusted = worker->guard.trusted;
	int result;

	worker->guard.trusted = trusted;
	worker->guard.stepping = statement;
	result = sqlite3_step(statement);
	worker->guard.stepping = NULL;
	worker->guard.trusted = was_trusted;
	return result;
}

/* The progress handler alone would let any number of short statements through. And where SQLite
 * holds a read lock and wants more, it returns SQLITE_BUSY without calling the busy handler. */
enum sql_step
sql_advance(struct worker *worker, sqlite3_stmt *statement, bool trusted)
{
	bool first = !sqlite3_stmt_busy(statement);
	int result;

	if (first && !job_check(worker))
		return SQL_FAILED;
	for (int attempt = 0; (result = step(worker, statement, trusted)) == SQLITE_BUSY && first &&
	     worker->busy && !worker->unstoppable && worker->phase != MG_COMMIT_CRITICAL;
	     attempt++) {
		sqlite3_reset(statement);
		if (!job_pause(worker, attempt))
			return SQL_FAILED;
	}
	if (result == SQLITE_ROW)
		return SQL_ROW;
	if (result == SQLITE_DONE)
		return SQL_DONE;
	sql_fail(worker, sqlite3_db_handle(statement), result);
	return SQL_FAILED;
}

sqlite3_stmt *
sql_prepare(struct worker *worker, const char *sql)
{
	bool was_trusted = worker->guard.trusted;
	sqlite3_stmt *statement;
	int result;

	worker->guard.trusted = true;
	result = sqlite3_prepare_v2(worker->db, sql, -1, &statement, NULL);
	worker->guard.trusted = was_trusted;
	if (result != SQLITE_OK)
		sql_fail(worker, worker->db, result);
	return statement;
}

sqlite3_stmt *
sql_prepare_made(struct worker *worker, char *sql)
{
	sqlite3_stmt *statement = NULL;

	if (sql == NULL)
		job_fail_memory(worker);
	else
		statement = sql_prepare(worker, sql);
	sqlite3_free(sql);
	return statement;
}

enum sql_step
sql_step(struct worker *worker, sqlite3_stmt *statement)
{
	return sql_advance(worker, statement, true);
}

const char *
sql_text(sqlite3_stmt *row, int column)
{
	const unsigned char *text = sqlite3_column_text(row, column);

	return text != NULL ? (const char *)text : "";
}

bool
sql_finish(struct worker *worker, sqlite3_stmt *statement)
{
	enum sql_step state = statement != NULL ? SQL_ROW : SQL_FAILED;

	while (state == SQL_ROW)
		state = sql_step(worker, statement);
	sqlite3_finalize(statement);
	return state == SQL_DONE;
}

bool
sql_exec(struct worker *worker, const char *sql)
{
	return sql_finish(worker, sql_prepare(worker, sql));
}

bool
sql_integer(struct worker *worker, const char *sql, int64_t *out)
{
	sqlite3_stmt *statement = sql_prepare(worker, sql);
	enum sql_step state = statement != NULL ? sql_step(worker, statement) : SQL_FAILED;

	*out = state == SQL_ROW ? sqlite3_column_int64(statement, 0) : 0;
	if (state == SQL_ROW)
		return sql_finish(worker, statement);
	sqlite3_finalize(statement);
	return state == SQL_DONE;
}

bool
sql_set(struct worker *worker, const char *name, int64_t value)
{
	char sql[PRAGMA_SIZE];

	return sql_exec(
	    worker, sqlite3_snprintf(sizeof sql, sql, "PRAGMA %s = %lld", name, (long long)value));
}

bool
sql_temp_is_open(struct worker *worker)
{
	return sqlite3_db_readonly(worker->db, "temp") != -1;
}

void
sql_keep_digits(struct worker *worker)
{
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_FP_DIGITS, REAL_DIGITS, NULL);
}

bool
sql_refresh_schema(struct worker *worker)
{
	return sql_exec(worker, "SELECT 1 FROM main.sqlite_schema LIMIT 0");
}

bool
sql_has_table(struct worker *worker, const char *name, bool *out)
{
	int result;

	if (!sql_refresh_schema(worker))
		return false;
	result = sqlite3_table_column_metadata(
	    worker->db, "main", name, NULL, NULL, NULL, NULL, NULL, NULL);
	*out = result == SQLITE_OK;
	return *out || result == SQLITE_ERROR || sql_fail(worker, worker->db, result);
}
