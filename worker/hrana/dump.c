#include "worker/hrana/dump.h"

#include <math.h>
#include <sodium.h>

#include "protocol/rows/number.h"
#include "protocol/text/text.h"
#include "worker/db/authorizer.h"
#include "worker/db/sql.h"
#include "worker/encode/format.h"
#include "worker/job.h"
#include "worker/run/statement.h"
#include "worker/run/transaction.h"

enum object_column {
	OBJECT_TABLE,
	OBJECT_SQL,
	OBJECT_INSERT,
	OBJECT_SELECT,
	OBJECT_IS_VIRTUAL
};

/* For each object: its table, the SQL that makes it and, if it has rows, how each one's INSERT
 * begins and the query for them. Indexes and triggers come after all the rows. A virtual table is
 * written straight into the schema, since its shadow tables come with their own rows. */
static const char objects_sql[] =
    "SELECT tbl_name, CASE"
    "  WHEN s.name = 'sqlite_sequence' THEN 'DELETE FROM sqlite_sequence'"
    "  WHEN t.type = 'virtual' THEN format('INSERT INTO sqlite_schema(type,name,tbl_name,rootpage,"
    "sql)VALUES(''table'',%Q,%Q,0,%Q)', s.name, s.name, sql)"
    "  WHEN t.type = 'shadow' THEN 'CREATE TABLE IF NOT EXISTS ' || substr(sql, 14)"
    "  ELSE sql END,"
    " format('INSERT INTO %s VALUES(', iif(s.name = 'sqlite_sequence', s.name,"
    "  format('\"%w\"', s.name))),"
    " CASE WHEN t.type IN ('table', 'shadow') THEN (SELECT format('SELECT %s FROM main.\"%w\"',"
    "  group_concat(format('\"%w\"', name)), s.name)"
    "  FROM temp.pragma_table_xinfo(s.name, 'main') WHERE NOT hidden) END,"
    " t.type = 'virtual' "
    "FROM main.sqlite_schema s LEFT JOIN"
    " (SELECT name, type FROM temp.pragma_table_list WHERE schema = 'main' LIMIT -1) t"
    " ON t.name = s.name AND s.type = 'table' "
    "WHERE sql NOT NULL AND (s.name NOT LIKE 'sqlite\\_%' ESCAPE '\\' OR s.name = 'sqlite_sequence') "
    "ORDER BY s.type <> 'table', s.name = 'sqlite_sequence', s.rowid";

static void
put_hex(struct mg_sink *sink, const struct mg_value *value)
{
	const size_t most = MG_SINK_PIECE / 4;

	mg_sink_puts(sink, "X'");
	for (size_t at = 0; at < value->length; at += most) {
		size_t piece = value->length - at < most ? value->length - at : most;
		char *out = mg_sink_room(sink, 2 * piece + 1);

		if (out == NULL)
			return;
		sodium_bin2hex(out, 2 * piece + 1, (const unsigned char *)value->bytes + at, piece);
		mg_sink_wrote(sink, out + 2 * piece);
	}
	mg_sink_puts(sink, "'");
}

/* The shell's reader of lines would drop a CR. */
static void
put_text(struct mg_sink *sink, const struct mg_value *value)
{
	const char *text = value->bytes;

	if (strcspn(text, "\r") < value->length || !mg_utf8_valid(text, value->length)) {
		mg_sink_puts(sink, "CAST(");
		put_hex(sink, value);
		mg_sink_puts(sink, " AS TEXT)");
		return;
	}
	mg_sink_puts(sink, "'");
	for (const char *quote; (quote = strchr(text, '\'')) != NULL; text = quote + 1) {
		mg_sink_add(sink, text, (size_t)(quote - text));
		mg_sink_puts(sink, "''");
	}
	mg_sink_puts(sink, text);
	mg_sink_puts(sink, "'");
}

static void
put_value(struct mg_sink *sink, const struct mg_value *value)
{
	char number[MG_NUMBER_SIZE];

	if (value->type == MG_NULL)
		mg_sink_puts(sink, "NULL");
	else if (value->type == MG_TEXT)
		put_text(sink, value);
	else if (value->type == MG_BLOB)
		put_hex(sink, value);
	else if (value->type == MG_INTEGER)
		mg_sink_add(
		    sink, number, (size_t)(mg_integer_text(number, value->integer) - number));
	else if (isinf(value->real))
		mg_sink_puts(sink, value->real < 0 ? "-1e999" : "1e999");
	else
		mg_sink_add(sink, number, (size_t)(mg_real_text(number, value->real) - number));
}

/* Its state is how each INSERT begins. */
static bool
insert_row(struct encoding *encoding, const struct mg_value *cells)
{
	struct mg_sink *sink = &encoding->output.sink;

	for (size_t i = 0; i < encoding->columns.count; i++) {
		mg_sink_puts(sink, i == 0 ? *(const char **)encoding->state : ",");
		put_value(sink, &cells[i]);
	}
	mg_sink_puts(sink, ");\n");
	return output_fits(&encoding->output, 0);
}

static const struct format format_inserts = { .state_size = sizeof(const char *),
	.row = insert_row };

/* As the tenant's own query, so that whatever limits those limits this. */
static bool
put_rows(struct worker *worker, struct encoder *encoder, const char *insert, const char *select)
{
	struct source source = source_open(select, strlen(select));
	struct statement statement;
	bool ok;

	*(const char **)encoder_encoding(encoder)->state = insert;
	ok = statement_prepare(worker, &source, &statement) &&
	    statement_run(worker, &statement, &(struct statement_output){ .encoder = encoder });
	statement_close(&statement);
	return ok;
}

/* SQLite keeps a comment that ends the definition of a view or an index, even an unclosed one. */
static void
put_statement(struct mg_sink *sink, const char *sql)
{
	struct mg_lexer text = { sql, sql + strlen(sql) };
	const char *end = sql;

	while (mg_lexer_next(&text).kind != MG_TOKEN_END)
		end = text.next;
	mg_sink_add(sink, sql, (size_t)(end - sql));
	mg_sink_puts(sink, ";\n");
}

static bool
has_autoincrement(const char *sql)
{
	struct mg_lexer text = { sql, sql + strlen(sql) };
	struct mg_token token;

	do
		token = mg_lexer_next(&text);
	while (token.kind != MG_TOKEN_END && !mg_token_is(token, "AUTOINCREMENT"));
	return token.kind != MG_TOKEN_END;
}

static bool
put_objects(struct worker *worker, struct encoder *encoder, sqlite3_stmt *objects)
{
	struct mg_sink *sink = &encoder_encoding(encoder)->output.sink;
	bool writable = false, makes_sequence = false;
	enum sql_step step;

	mg_sink_puts(sink, "PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n");
	while ((step = sql_step(worker, objects)) == SQL_ROW) {
		const char *table = (const char *)sqlite3_column_text(objects, OBJECT_TABLE);
		const char *sql = (const char *)sqlite3_column_text(objects, OBJECT_SQL);
		const char *insert = (const char *)sqlite3_column_text(objects, OBJECT_INSERT);
		const char *select = (const char *)sqlite3_column_text(objects, OBJECT_SELECT);

		if (table == NULL || sql == NULL || insert == NULL)
			return job_fail_memory(worker);
		if (authorizer_prefix(table, strlen(table)) != NULL)
			continue;
		/* It outlives the last table that needs it, and only such a table can make it. */
		if (!makes_sequence && strcmp(table, "sqlite_sequence") == 0)
			continue;
		makes_sequence |= has_autoincrement(sql);
		if (!writable && sqlite3_column_int(objects, OBJECT_IS_VIRTUAL)) {
			mg_sink_puts(sink, "PRAGMA writable_schema=ON;\n");
			writable = true;
		}
		put_statement(sink, sql);
		if (select != NULL && !put_rows(worker, encoder, insert, select))
			return false;
	}
	mg_sink_puts(sink, writable ? "PRAGMA writable_schema=OFF;\nCOMMIT;\n" : "COMMIT;\n");
	return step == SQL_DONE;
}

bool
dump_run(struct worker *worker)
{
	struct encoder *encoder;
	sqlite3_stmt *objects = NULL;
	bool ok;

	if (worker->scope != NULL)
		return mg_fail(&worker->error, MG_NOT_AUTHORIZED,
		    "not authorized: a dump has every table, and this credential has allow or deny; "
		    "select what you need instead");
	encoder = encoder_with(worker, &format_inserts);
	job_describe(worker, 0, "DUMP", strlen("DUMP"));
	ok = encoder != NULL && transaction_open(worker, TRANSACTION_OURS, false) &&
	    sql_refresh_schema(worker) && (objects = sql_prepare(worker, objects_sql)) != NULL &&
	    put_objects(worker, encoder, objects) && encoder_finish(encoder);
	sqlite3_finalize(objects);
	encoder_free(encoder);
	return ok;
}
