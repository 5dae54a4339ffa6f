#include "worker/db/strict.h"

#include "protocol/text/lexer.h"
#include "worker/db/findings.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"

#define VIRTUAL_COLUMNS \
	" FROM main.sqlite_schema AS s CROSS JOIN temp.pragma_table_xinfo(s.name, 'main') AS c" \
	" WHERE s.type = 'table' AND s.rootpage > 0 AND instr(upper(s.sql), 'STRICT')" \
	" AND c.hidden = 2"

/* For each column: the definition of its table, whether that is WITHOUT ROWID, and what takes the
 * place of its type, or NULL if that stays. In a STRICT table a key cannot be NULL, and ANY
 * converts nothing, as no type does elsewhere. */
static const char columns_sql[] =
    "SELECT s.sql, t.wr, CASE"
    " WHEN upper(c.type) = 'ANY' THEN iif(c.pk, 'NOT NULL', '')"
    " WHEN c.hidden != 2 THEN format('%s CHECK (typeof(\"%w\") IN (%Q%s))', c.type, c.name,"
    " iif(upper(c.type) = 'INT', 'integer', lower(c.type)), iif(c.pk, '', ', ''null''')) END"
    " FROM main.sqlite_schema AS s, temp.pragma_table_list(?1) AS t,"
    " temp.pragma_table_xinfo(?1, 'main') AS c"
    " WHERE s.type = 'table' AND s.name = ?1 AND t.schema = 'main' AND t.strict ORDER BY c.cid";

bool
strict_any_virtual(struct worker *worker, bool *out)
{
	int64_t any;
	bool ok = sql_integer(worker, "SELECT 1" VIRTUAL_COLUMNS " LIMIT 1", &any);

	*out = ok && any != 0;
	return ok;
}

static bool
read_column(struct worker *worker, sqlite3_stmt *column, json_t *names)
{
	const char *table = (const char *)sqlite3_column_text(column, 0);
	sqlite3_stmt *scan = sql_prepare_made(worker,
	    sqlite3_mprintf("SELECT count(\"%w\") FROM main.\"%w\" NOT INDEXED",
		sqlite3_column_text(column, 1), table));
	bool ok = scan != NULL && sql_step(worker, scan) == SQL_ROW;
	int cause = sqlite3_extended_errcode(worker->db);

	sqlite3_finalize(scan);
	if (cause == SQLITE_CONSTRAINT_DATATYPE &&
	    json_array_append_new(names, json_string_nocheck(table)) != 0)
		return job_fail_memory(worker);
	return ok || sql_forgive(worker, (cause & 0xff) == SQLITE_CORRUPT || cause == SQLITE_NOMEM);
}

bool
strict_find_unreadable(struct worker *worker, json_t *names)
{
	sqlite3_stmt *column = sql_prepare(worker, "SELECT s.name, c.name" VIRTUAL_COLUMNS);
	enum sql_step state = SQL_FAILED;

	while (column != NULL && (state = sql_step(worker, column)) == SQL_ROW &&
	    read_column(worker, column, names))
		continue;
	sqlite3_finalize(column);
	return state == SQL_DONE;
}

/* Moves past the next of these symbols that is not within parentheses. */
static void
skip_past(struct mg_lexer *lexer, const char *symbols)
{
	struct mg_token token;

	for (int depth = 0; (token = mg_lexer_next(lexer)).kind != MG_TOKEN_END &&
	     (depth > 0 || !mg_token_is_symbol(token, symbols));)
		depth += mg_token_is_symbol(token, "(") - mg_token_is_symbol(token, ")");
}

/* Starts on the first column's row. In a STRICT table each column is a name, then a type of one
 * word. */
static bool
rewrite(struct worker *worker, sqlite3_stmt *column, const char *old, sqlite3_str *sql)
{
	struct mg_lexer lexer = { old, old + strlen(old) }, whole;
	const char *ending = sqlite3_column_int(column, 1) != 0 ? " WITHOUT ROWID" : "";
	enum sql_step state = SQL_ROW;

	skip_past(&lexer, "(");
	whole = lexer;
	skip_past(&whole, ")");
	for (; state == SQL_ROW; state = sql_step(worker, column)) {
		const unsigned char *replacement = sqlite3_column_text(column, 2);
		struct mg_token type;

		mg_lexer_next(&lexer);
		type = mg_lexer_next(&lexer);
		if (replacement != NULL) {
			sqlite3_str_appendf(sql, "%.*s%s%s", (int)(type.text - old), old,
			    type.kind == MG_TOKEN_WORD ? "" : " ", replacement);
			sqlite3_str_appendchar(sql, type.kind != MG_TOKEN_WORD, ' ');
			old = lexer.next;
		}
		skip_past(&lexer, ",)");
	}
	sqlite3_str_appendf(sql, "%.*s%s", (int)(whole.next - old), old, ending);
	return state == SQL_DONE &&
	    (sqlite3_str_errcode(sql) == SQLITE_OK || job_fail_memory(worker));
}

/* A table with several such columns is named several times, and is STRICT only the first. */
static bool
relax(struct worker *worker, const char *table, json_t *warnings)
{
	sqlite3_stmt *column = sql_prepare(worker, columns_sql);
	sqlite3_str *sql = sqlite3_str_new(worker->db);
	enum sql_step state = SQL_FAILED;
	bool ok;

	if (column != NULL && sqlite3_bind_text(column, 1, table, -1, SQLITE_STATIC) == SQLITE_OK)
		state = sql_step(worker, column);
	if ((ok = state == SQL_ROW)) {
		char *old = sqlite3_mprintf("%s", sqlite3_column_text(column, 0));

		ok = old != NULL ? rewrite(worker, column, old, sql) : job_fail_memory(worker);
		sqlite3_free(old);
	}
	sqlite3_finalize(column);
	ok = ok &&
	    tables_edit_schema_made(worker,
		sqlite3_mprintf(
		    "UPDATE main.sqlite_schema SET sql = %Q WHERE type = 'table' AND name = %Q",
		    sqlite3_str_value(sql), table)) &&
	    findings_add(worker, warnings,
		"table %s now has CHECK constraints in place of STRICT, because a virtual column "
		"has a value of another type",
		table);
	sqlite3_free(sqlite3_str_finish(sql));
	return ok || state == SQL_DONE;
}

bool
strict_relax(struct worker *worker, const json_t *names, json_t *warnings)
{
	for (size_t i = 0; i < json_array_size(names); i++)
		if (!relax(worker, json_string_value(json_array_get(names, i)), warnings))
			return false;
	return true;
}
