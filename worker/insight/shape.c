#include "worker/insight/shape.h"

#include <stdio.h>

#include "protocol/text/fingerprint.h"

#define MOST_TABLES 8
#define NAME_SIZE 128
#define CUT_MARK "..."

/* Where "text" can be a string, it is shown only if it is the name of a table that the statement
 * uses, or of one of their columns. */
struct tables {
	sqlite3 *db;
	size_t count;
	char names[MOST_TABLES][NAME_SIZE];
};

static bool
copy_name(char name[NAME_SIZE], struct mg_token token)
{
	token = mg_token_unquoted(token);
	return token.length < NAME_SIZE &&
	    snprintf(name, NAME_SIZE, "%.*s", (int)token.length, token.text) > 0;
}

static bool
exists(sqlite3 *db, const char *table, const char *column)
{
	return sqlite3_table_column_metadata(
		   db, NULL, table, column, NULL, NULL, NULL, NULL, NULL) == SQLITE_OK;
}

static void
find_tables(struct tables *tables, struct mg_lexer rest)
{
	static const char *const before_table[] = { "FROM", "JOIN", "INTO", "UPDATE", "TABLE", "ON",
		NULL };
	struct mg_token last = { 0 }, token;

	for (; tables->count < MOST_TABLES && (token = mg_lexer_next(&rest)).kind != MG_TOKEN_END;
	     last = token) {
		char *name = tables->names[tables->count];

		tables->count += (token.kind == MG_TOKEN_WORD || token.kind == MG_TOKEN_NAME) &&
		    (mg_token_in(last, before_table) || mg_token_is_symbol(last, ".")) &&
		    copy_name(name, token) && exists(tables->db, name, NULL);
	}
}

static bool
is_name(void *arg, struct mg_token token)
{
	const struct tables *tables = arg;
	char name[NAME_SIZE];

	if (!copy_name(name, token))
		return false;
	for (size_t i = 0; i < tables->count; i++)
		if (sqlite3_stricmp(name, tables->names[i]) == 0 ||
		    exists(tables->db, tables->names[i], name))
			return true;
	return false;
}

static bool
may_have_quoted_strings(struct worker *worker, const struct statement *statement)
{
	int allowed = 0;

	if (memchr(statement->text, '"', statement->length) != NULL)
		sqlite3_db_config(worker->db, SQLITE_DBCONFIG_DQS_DML, -1, &allowed);
	return allowed;
}

uint64_t
shape_of_request(struct worker *worker, uint64_t before, const char *sql, size_t length)
{
	uint64_t fingerprint = mg_fingerprint(before, sql, length);

	if (before == 0)
		worker->shape =
		    (struct worker_shape){ worker->job.generation, fingerprint, sql, length };
	return fingerprint;
}

static bool
is_whole_text(const struct worker *worker, const struct statement *statement)
{
	const struct worker_shape *first = &worker->shape;

	return first->generation == worker->job.generation && first->text == statement->text &&
	    first->length == statement->length;
}

uint64_t
shape_of(struct worker *worker, const struct statement *statement, struct mg_buffer *text)
{
	struct mg_shape options = { .text = text, .limit = MG_NOTE_SQL_MAX };
	struct tables tables;
	uint64_t fingerprint;

	if (may_have_quoted_strings(worker, statement)) {
		tables.db = worker->db;
		tables.count = 0;
		find_tables(&tables,
		    (struct mg_lexer){ statement->text, statement->text + statement->length });
		options.is_name = is_name;
		options.arg = &tables;
	} else if (text == NULL && is_whole_text(worker, statement)) {
		return worker->shape.fingerprint;
	}
	fingerprint = mg_fingerprint_shape(0, statement->text, statement->length, &options);
	if (text != NULL && text->length > MG_NOTE_SQL_MAX) {
		text->length = MG_NOTE_SQL_MAX - strlen(CUT_MARK);
		mg_buffer_puts(text, CUT_MARK);
	}
	return fingerprint;
}
