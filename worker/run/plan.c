/* worker/run/plan.c: planning a tenant's statement, and finding out what it is going to do. */
#include "worker/run/plan.h"

#include <stdio.h>

#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/run/cache.h"
#include "worker/run/libsql.h"
#include "worker/run/quotes.h"
#include "worker/run/reserved.h"

/* Room for " at line L, column C" after the longest message. */
#define POSITION_SIZE 64

enum explain_column {
	EXPLAIN_OPCODE = 1,
	EXPLAIN_P1,
	EXPLAIN_P2
};

static enum statement_kind
kind_of(struct mg_token keyword)
{
	static const struct {
		const char *word;
		enum statement_kind kind;
	} kinds[] = {
		{ "BEGIN", STATEMENT_BEGIN },
		{ "COMMIT", STATEMENT_COMMIT },
		{ "END", STATEMENT_COMMIT },
		{ "ROLLBACK", STATEMENT_ROLLBACK },
		{ "SAVEPOINT", STATEMENT_SAVEPOINT },
		{ "RELEASE", STATEMENT_RELEASE },
		{ "VACUUM", STATEMENT_VACUUM },
		{ "PRAGMA", STATEMENT_PRAGMA },
	};

	for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
		if (mg_token_is(keyword, kinds[i].word))
			return kinds[i].kind;
	return STATEMENT_PLAIN;
}

bool
plan_changes_rows(struct mg_token keyword)
{
	static const char *const words[] = { "INSERT", "REPLACE", "UPDATE", "DELETE", "WITH",
		NULL };

	return mg_token_in(keyword, words);
}

bool
plan_changes_schema(struct mg_token keyword)
{
	static const char *const words[] = { "CREATE", "DROP", "ALTER", NULL };

	return mg_token_in(keyword, words);
}

/* ALTER TABLE has a column, left over from a query that SQLite runs inside it. */
bool
plan_gives_rows(const struct statement *statement)
{
	return sqlite3_column_count(statement->handle) > 0 &&
	    !plan_changes_schema(statement->keyword);
}

bool
plan_has_word(const struct statement *statement, const char *word)
{
	struct mg_lexer lexer = { statement->text, statement->text + statement->length };
	struct mg_token token;

	do
		token = mg_lexer_next(&lexer);
	while (token.kind != MG_TOKEN_END && !mg_token_is(token, word));
	return token.kind != MG_TOKEN_END;
}

bool
plan_locate_error(struct worker *worker, const struct statement *statement, int offset)
{
	struct mg_error *error = &worker->error;
	size_t length = strnlen(error->message, sizeof error->message - POSITION_SIZE);
	struct mg_position position;

	if (statement->origin == NULL ||
	    (error->code != MG_SQL_ERROR && error->code != MG_CONSTRAINT_FAILED &&
		error->code != MG_NOT_AUTHORIZED))
		return false;
	if (offset < 0 || strnlen(statement->text, (size_t)offset) < (size_t)offset)
		offset = 0;
	position = mg_text_position(statement->origin, statement->text + offset);
	snprintf(error->message + length, POSITION_SIZE, " at line %zu, column %zu", position.line,
	    position.column);
	return false;
}

/* With no length given, SQLite neither measures nor copies the rest of the script. */
static int
plan_once(struct worker *worker, struct statement *statement)
{
	const char *tail = statement->text;
	int result;

	sqlite3_free(statement->savepoint);
	statement->savepoint = NULL;
	sqlite3_free(statement->drop.table);
	statement->drop = (struct statement_drop){ 0 };
	statement->facts = (struct statement_facts){ .kind = kind_of(statement->keyword) };
	worker->guard.refusal[0] = '\0';
	worker->guard.statement = statement;
	result = sqlite3_prepare_v2(worker->db, statement->text, -1, &statement->handle, &tail);
	worker->guard.statement = NULL;
	statement->length = (size_t)(tail - statement->text);
	return result;
}

/* SQLite notices another connection's change of schema when it runs a statement, but not always
 * when it refuses to plan one, and not for EXPLAIN or every pragma. */
static bool
plan(struct worker *worker, struct statement *statement)
{
	bool fresh =
	    mg_token_is(statement->keyword, "PRAGMA") || mg_token_is(statement->keyword, "EXPLAIN");
	int result;

	if (fresh && !sql_refresh_schema(worker))
		return false;
	result = plan_once(worker, statement);
	if (result == SQLITE_ERROR && !fresh && worker->guard.refusal[0] == '\0') {
		if (!sql_refresh_schema(worker))
			return false;
		result = plan_once(worker, statement);
	}
	if (result == SQLITE_OK && statement->handle != NULL)
		return true;
	sql_fail(worker, worker->db, result);
	return plan_locate_error(worker, statement, sqlite3_error_offset(worker->db));
}

/* The authorizer saw writes to both main and temp, but it also sees some that never happen. The
 * statement's bytecode shows whether it opens a write transaction on main. */
static bool
confirm_main_write(struct worker *worker, struct statement *statement)
{
	sqlite3_stmt *program = sql_prepare_made(
	    worker, sqlite3_mprintf("EXPLAIN %.*s", (int)statement->length, statement->text));
	enum sql_step state = SQL_FAILED;
	bool found = false;

	while (program != NULL && !found && (state = sql_step(worker, program)) == SQL_ROW) {
		const char *opcode = (const char *)sqlite3_column_text(program, EXPLAIN_OPCODE);

		found = opcode == NULL ||
		    (strcmp(opcode, "Transaction") == 0 &&
			sqlite3_column_int(program, EXPLAIN_P1) == 0 &&
			sqlite3_column_int(program, EXPLAIN_P2) != 0);
	}
	sqlite3_finalize(program);
	statement->facts.writes_main = found;
	return state != SQL_FAILED;
}

/* DDL counts as a write even if IF EXISTS makes it a no-op now: that may change before its turn. */
static bool
is_plain_write(const struct statement *statement)
{
	return statement->facts.kind != STATEMENT_PRAGMA &&
	    (!sqlite3_stmt_readonly(statement->handle) || plan_changes_schema(statement->keyword) ||
		mg_token_is(statement->keyword, "REINDEX"));
}

/* For DDL that never reached the authorizer, because of its IF EXISTS or IF NOT EXISTS. */
static bool
names_temp(const struct statement *statement)
{
	static const char *const temp[] = { "TEMP", "TEMPORARY", NULL };
	struct mg_lexer lexer = { statement->keyword.text + statement->keyword.length,
		statement->text + statement->length };
	struct mg_token token = mg_lexer_next(&lexer);

	if (mg_token_in(token, temp))
		return true;
	while (token.kind == MG_TOKEN_WORD && !mg_token_is(token, "EXISTS"))
		token = mg_lexer_next(&lexer);
	return mg_token_is(mg_lexer_next(&lexer), "TEMP") && *mg_lexer_next(&lexer).text == '.';
}

/* On entry the facts hold what the authorizer saw, and "writes" is set only for a hidden write. */
static bool
settle_facts(struct worker *worker, struct statement *statement)
{
	struct statement_facts *facts = &statement->facts;
	bool hidden = facts->writes, plain_write = is_plain_write(statement);

	if (!facts->writes_main && !facts->writes_temp && plan_changes_schema(statement->keyword))
		facts->writes_temp = names_temp(statement);
	facts->writes = (hidden || plain_write) && !sqlite3_stmt_isexplain(statement->handle);
	facts->writes_temp &= facts->writes;
	worker->guard.used_temp |= facts->writes_temp;
	facts->counts_rows = facts->writes && plain_write && plan_changes_rows(statement->keyword);
	if (!facts->writes_temp)
		facts->writes_main = facts->writes;
	else if (facts->writes_main && !hidden && !confirm_main_write(worker, statement))
		return false;
	facts->changes_schema = facts->writes_main && plan_changes_schema(statement->keyword);
	return true;
}

static bool
check_text(struct worker *worker, const struct statement *statement)
{
	enum statement_kind kind = statement->facts.kind;

	if (statement->savepoint == NULL &&
	    (kind == STATEMENT_SAVEPOINT || kind == STATEMENT_RELEASE ||
		kind == STATEMENT_ROLLBACK_TO))
		return job_fail_memory(worker);
	if (kind == STATEMENT_VACUUM && plan_has_word(statement, "INTO"))
		mg_fail(&worker->error, MG_NOT_AUTHORIZED,
		    "not authorized: VACUUM INTO is not allowed");
	else if (reserved_check(worker, statement) &&
	    (!mg_token_is(statement->keyword, "ALTER") || quotes_check_column(worker, statement)))
		return true;
	return plan_locate_error(worker, statement, 0);
}

/* SQLite would take READONLY for the transaction's name, or not parse it at all. */
static bool
plan_text(struct worker *worker, struct mg_lexer text, struct statement *statement)
{
	if (mg_token_is(statement->keyword, "BEGIN") &&
	    (statement->length = libsql_begins_read_only(text)) > 0) {
		statement->facts =
		    (struct statement_facts){ .kind = STATEMENT_BEGIN, .begins_read_only = true };
		return (statement->handle = sql_prepare(worker, "BEGIN")) != NULL;
	}
	if (mg_token_is(statement->keyword, "ALTER") && libsql_alters_column(text)) {
		mg_fail(&worker->error, MG_SQL_ERROR,
		    "ALTER COLUMN ... TO is libSQL's own, and SQLite does not have it; rebuild the table "
		    "instead (create a new one, copy the rows, drop the old one, rename), as drizzle-kit "
		    "does with the dialect \"sqlite\"");
		return plan_locate_error(worker, statement, 0);
	}
	return plan(worker, statement) && check_text(worker, statement) &&
	    settle_facts(worker, statement);
}

bool
statement_prepare(struct worker *worker, struct source *source, struct statement *out)
{
	struct mg_lexer text, first;

	source_more(source);
	text = first = source->rest;
	*out = (struct statement){
		.origin = source->text, .text = text.next, .keyword = mg_lexer_next(&first)
	};
	if (!job_check(worker) || (worker->phase != MG_PLANNING && !job_phase(worker, MG_PLANNING)))
		return false;
	if (!cache_find(worker, text, out) && !plan_text(worker, text, out))
		return false;
	source->rest.next += out->length;
	if (!out->cached &&
	    (out->facts.counts_rows || mg_token_is(out->keyword, "SELECT") ||
		mg_token_is(out->keyword, "WITH")) &&
	    !source_more(source))
		cache_keep(worker, text, out);
	return true;
}

bool
plan_again(struct worker *worker, struct statement *copy)
{
	int result;

	if (!sql_refresh_schema(worker))
		return false;
	result = plan_once(worker, copy);
	return result == SQLITE_OK || sql_fail(worker, worker->db, result);
}

bool
plan_still_works(struct worker *worker, const struct statement *statement)
{
	sqlite3_stmt *again = NULL;
	int result = sqlite3_prepare_v2(worker->db, statement->text, -1, &again, NULL);

	sqlite3_finalize(again);
	return result != SQLITE_ERROR;
}

void
statement_close(struct statement *statement)
{
	if (statement->cached) {
		sqlite3_reset(statement->handle);
		sqlite3_clear_bindings(statement->handle);
	} else {
		sqlite3_finalize(statement->handle);
	}
	sqlite3_free(statement->savepoint);
	sqlite3_free(statement->drop.table);
	*statement = (struct statement){ 0 };
}
