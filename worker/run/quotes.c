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

struct new_column {
	struct mg_lexer table; /* with its database, if that is given */
	struct mg_token table_name, name;
};

/* The new column comes from an outer query under the table's name, since a join would hide the
 * rowid. Any other error of the trial is left for the statement itself to report. */
static bool
check_expression(struct worker *worker, const struct new_column *column, struct mg_lexer text)
{
	char *sql = sqlite3_mprintf(
	    "SELECT (SELECT %.*s FROM %.*s) FROM (SELECT NULL AS %.*s) AS %.*s",
	    (int)(text.end - text.next), text.next, (int)(column->table.end - column->table.next),
	    column->table.next, (int)column->name.length, column->name.text,
	    (int)column->table_name.length, column->table_name.text);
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
	struct mg_lexer lexer = { statement->text, statement->text + statement->length };
	struct new_column column = { 0 };
	struct mg_token token;

	mg_lexer_next(&lexer); /* ALTER */
	mg_lexer_next(&lexer); /* TABLE */
	column.table = lexer;
	while ((token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END && !mg_token_is(token, "ADD"))
		column.table_name = token;
	column.table.end = token.text;
	if (mg_token_is(column.name = mg_lexer_next(&lexer), "COLUMN"))
		column.name = mg_lexer_next(&lexer);
	while ((token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END)
		if ((mg_token_is(token, "CHECK") || mg_token_is(token, "AS")) &&
		    !check_expression(worker, &column, take_brackets(&lexer)))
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
