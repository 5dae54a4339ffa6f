#include "worker/run/quotes.h"

#include "worker/db/sql.h"
#include "worker/job.h"

/* The brackets that come next, with all that is in them. */
static struct mg_lexer
take_brackets(struct mg_lexer *lexer)
{
	struct mg_lexer taken = *lexer;
	struct mg_token token;
	int depth = 0;

	do {
		token = mg_lexer_next(lexer);
		depth += mg_token_is_symbol(token, "(") - mg_token_is_symbol(token, ")");
	} while (depth > 0 && token.kind != MG_TOKEN_END);
	taken.end = lexer->next;
	return taken;
}

/* Any other error of the trial is left for the statement itself to report. */
static bool
check_expression(
    struct worker *worker, struct mg_lexer table, struct mg_token column, struct mg_lexer text)
{
	char *sql = sqlite3_mprintf("SELECT %.*s FROM %.*s, (SELECT NULL AS %.*s)",
	    (int)(text.end - text.next), text.next, (int)(table.end - table.next), table.next,
	    (int)column.length, column.text);
	sqlite3_stmt *trial = NULL;
	int result;

	if (sql == NULL)
		return job_fail_memory(worker);
	result = sqlite3_prepare_v2(worker->db, sql, -1, &trial, NULL);
	sqlite3_finalize(trial);
	sqlite3_free(sql);
	return result == SQLITE_OK ||
	    (result == SQLITE_ERROR && sql_string_hint(sqlite3_errmsg(worker->db)) == NULL) ||
	    sql_fail(worker, worker->db, result);
}

bool
quotes_check_column(struct worker *worker, const struct statement *statement)
{
	struct mg_lexer lexer = { statement->text, statement->text + statement->length }, table;
	struct mg_token token, column;

	mg_lexer_next(&lexer); /* ALTER */
	mg_lexer_next(&lexer); /* TABLE */
	table = lexer;
	do
		token = mg_lexer_next(&lexer);
	while (token.kind != MG_TOKEN_END && !mg_token_is(token, "ADD"));
	table.end = token.text;
	if (mg_token_is(column = mg_lexer_next(&lexer), "COLUMN"))
		column = mg_lexer_next(&lexer);
	while ((token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END)
		if ((mg_token_is(token, "CHECK") || mg_token_is(token, "AS")) &&
		    !check_expression(worker, table, column, take_brackets(&lexer)))
			return false;
	return true;
}

/* SQLite does this to the whole schema before it renames any column. */
bool
quotes_respell(struct worker *worker)
{
	return sql_exec(worker, "CREATE TABLE main._mg_quotes(a)") &&
	    sql_exec(worker, "ALTER TABLE main._mg_quotes RENAME a TO b") &&
	    sql_exec(worker, "DROP TABLE main._mg_quotes");
}
