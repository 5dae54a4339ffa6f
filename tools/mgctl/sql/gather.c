#include "tools/mgctl/sql/gather.h"

#include <sqlite3.h>
#include <stdlib.h>

#include "protocol/rows/columns.h"
#include "protocol/text/lexer.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/frame/terminal.h"

#define ROW_BITS 40 /* a rowid is the tenant's position, and then the row's */
#define STEPS_PER_CHECK 4096

struct gather {
	sqlite3 *db;
	char *first_tenant, *first_columns; /* NULL until there is a table */
	sqlite3_stmt *insert;

	sqlite3_stmt *named; /* it gives the names of what is read */
	const char **names;
	sqlite3_stmt *reader;
	size_t next_row;
	bool unreadable;
};

static bool
fail(const struct gather *gather, struct mg_error *error)
{
	return mg_fail(error, MG_SQL_ERROR, "%s", sqlite3_errmsg(gather->db));
}

/* Takes over the text. */
static sqlite3_stmt *
prepare(struct gather *gather, sqlite3_str *text)
{
	char *sql = must(sqlite3_str_finish(text));
	sqlite3_stmt *statement = NULL;

	sqlite3_prepare_v2(gather->db, sql, -1, &statement, NULL);
	sqlite3_free(sql);
	return statement;
}

static bool
run_once(sqlite3_stmt *statement)
{
	return statement != NULL &&
	    (sqlite3_step(statement), sqlite3_reset(statement) == SQLITE_OK);
}

/* Makes a table and a view of it with these columns. Returns a statement that takes a rowid, which
 * the view leaves out, and then a row. */
static sqlite3_stmt *
create(struct gather *gather, const char *view, const struct mg_columns *columns)
{
	sqlite3_str *schema = sqlite3_str_new(gather->db), *insert = sqlite3_str_new(gather->db);
	char *sql;
	int result;

	sqlite3_str_appendf(schema, "CREATE TABLE %s_rows(id INTEGER PRIMARY KEY", view);
	sqlite3_str_appendf(insert, "INSERT INTO %s_rows VALUES (?", view);
	for (size_t i = 0; i < columns->count; i++) {
		sqlite3_str_appendf(schema, ", c%d", (int)i);
		sqlite3_str_appendall(insert, ", ?");
	}
	sqlite3_str_appendf(schema, "); CREATE VIEW %s AS SELECT", view);
	for (size_t i = 0; i < columns->count; i++)
		sqlite3_str_appendf(
		    schema, "%s c%d AS \"%w\"", i > 0 ? "," : "", (int)i, columns->list[i].name);
	sqlite3_str_appendf(schema, " FROM %s_rows", view);
	sqlite3_str_appendall(insert, ")");
	result = sqlite3_exec(gather->db, sql = must(sqlite3_str_finish(schema)), NULL, NULL, NULL);
	sqlite3_free(sql);
	if (result == SQLITE_OK)
		return prepare(gather, insert);
	sqlite3_free(sqlite3_str_finish(insert));
	return NULL;
}

static char *
list_columns(const struct mgc_table *table)
{
	MG_AUTO_BUFFER list = { 0 };

	for (size_t i = 0; i < table->column_count; i++)
		mg_buffer_printf(&list, "%s%s", i > 0 ? ", " : "", table->columns[i].name);
	return must(list.failed ? NULL : strdup(list.data));
}

static bool
fit_columns(struct gather *gather, const char *tenant, const struct mgc_table *table,
    struct mg_error *error)
{
	char *list = list_columns(table);
	struct mg_columns columns;
	bool ok;

	if (gather->insert != NULL) {
		ok = (strcmp(list, gather->first_columns) == 0 &&
			 (size_t)sqlite3_bind_parameter_count(gather->insert) ==
			     table->column_count + 2) ||
		    mg_fail(error, MG_SQL_ERROR,
			"its columns (%.400s) are not those of %s (%.400s)", list,
			gather->first_tenant, gather->first_columns);
		free(list);
		return ok;
	}
	ok = mg_columns_init(&columns, table->column_count + 1) &&
	    mg_column_set(&columns.list[0], "tenant", NULL);
	for (size_t i = 0; ok && i < table->column_count; i++)
		ok = mg_column_set(&columns.list[i + 1], table->columns[i].name, NULL);
	must(ok && mg_columns_distinguish(&columns) ? &columns : NULL);
	gather->insert = create(gather, "results", &columns);
	mg_columns_free(&columns);
	if (gather->insert == NULL) {
		free(list);
		return fail(gather, error);
	}
	gather->first_tenant = must(strdup(tenant));
	gather->first_columns = list;
	return true;
}

static int
bind(sqlite3_stmt *insert, int index, const struct mgc_value *value)
{
	const char *bytes = value->length > 0 ? value->bytes : "";

	switch (value->type) {
	case MGC_INTEGER:
		return sqlite3_bind_int64(insert, index, value->integer);
	case MGC_REAL:
		return sqlite3_bind_double(insert, index, value->real);
	case MGC_TEXT:
		return sqlite3_bind_text64(
		    insert, index, bytes, value->length, SQLITE_STATIC, SQLITE_UTF8);
	case MGC_BLOB:
		return sqlite3_bind_blob64(insert, index, bytes, value->length, SQLITE_STATIC);
	default:
		return sqlite3_bind_null(insert, index);
	}
}

static bool
insert_rows(
    struct gather *gather, size_t position, const char *tenant, const struct mgc_table *table)
{
	const struct mgc_value *value = table->values;

	sqlite3_bind_text(gather->insert, 2, tenant, -1, SQLITE_STATIC);
	for (size_t row = 0; row < table->row_count; row++) {
		sqlite3_bind_int64(gather->insert, 1, (sqlite3_int64)(position << ROW_BITS | row));
		for (size_t column = 0; column < table->column_count; column++)
			if (bind(gather->insert, (int)column + 3, value++) != SQLITE_OK)
				return false;
		if (!run_once(gather->insert))
			return false;
	}
	return true;
}

bool
gather_add(struct gather *gather, size_t position, const char *tenant,
    const struct mgc_table *table, struct mg_error *error)
{
	const struct mgc_table changes = { &(struct mgc_column){ .name = "rows_changed" },
		&(struct mgc_value){ MGC_INTEGER, .integer = table->rows_changed },
		.column_count = 1, .row_count = 1 };

	if (table->column_count == 0)
		table = &changes;
	if (!fit_columns(gather, tenant, table, error))
		return false;
	if (sqlite3_exec(gather->db, "BEGIN", NULL, NULL, NULL) == SQLITE_OK &&
	    insert_rows(gather, position, tenant, table) &&
	    sqlite3_exec(gather->db, "COMMIT", NULL, NULL, NULL) == SQLITE_OK)
		return true;
	mg_fail(error, MG_QUERY_FAILED, "could not keep its rows in a temporary file: %s",
	    sqlite3_errmsg(gather->db));
	sqlite3_exec(gather->db, "ROLLBACK", NULL, NULL, NULL);
	return false;
}

bool
gather_is_empty(const struct gather *gather)
{
	return gather->insert == NULL;
}

/* The rows are read several times, and must be the same each time. */
static bool
store_answer(struct gather *gather, sqlite3_stmt *query, struct mg_error *error)
{
	int count = sqlite3_column_count(query), result = SQLITE_ERROR;
	struct mg_columns columns;
	sqlite3_stmt *insert;

	must(mg_columns_init(&columns, (size_t)count) ? &columns : NULL);
	for (int i = 0; i < count; i++)
		must(mg_column_set(&columns.list[i], "", NULL) ? &columns : NULL);
	insert = create(gather, "answer", &columns);
	while (insert != NULL && (result = sqlite3_step(query)) == SQLITE_ROW) {
		for (int i = 0; i < count; i++)
			sqlite3_bind_value(insert, i + 2, sqlite3_column_value(query, i));
		if (!run_once(insert))
			break;
	}
	if (result != SQLITE_DONE)
		fail(gather, error);
	sqlite3_finalize(insert);
	mg_columns_free(&columns);
	return result == SQLITE_DONE;
}

static struct mg_value
cell(void *source, size_t row, size_t column)
{
	struct gather *gather = source;
	sqlite3_stmt *reader = gather->reader;
	int index = (int)column;
	struct mg_value value = { MG_NULL };

	if (row + 1 < gather->next_row) {
		sqlite3_reset(reader);
		gather->next_row = 0;
	}
	for (; gather->next_row <= row; gather->next_row++)
		gather->unreadable = gather->unreadable || sqlite3_step(reader) != SQLITE_ROW;
	switch (sqlite3_column_type(reader, index)) {
	case SQLITE_INTEGER:
		return (
		    struct mg_value){ MG_INTEGER, .integer = sqlite3_column_int64(reader, index) };
	case SQLITE_FLOAT:
		return (struct mg_value){ MG_REAL, .real = sqlite3_column_double(reader, index) };
	case SQLITE_TEXT:
		value = (struct mg_value){ MG_TEXT,
			.bytes = must((void *)sqlite3_column_text(reader, index)) };
		break;
	case SQLITE_BLOB:
		/* Read as text, it would be text from then on. */
		value = (struct mg_value){ MG_BLOB, .bytes = sqlite3_column_blob(reader, index) };
		break;
	default:
		return value;
	}
	if ((value.length = (size_t)sqlite3_column_bytes(reader, index)) == 0)
		value.bytes = "";
	return value;
}

static int
on_progress(void *unused)
{
	(void)unused;
	return interrupt_requested();
}

static bool
run_query(struct gather *gather, const char *sql, struct mg_error *error)
{
	struct mg_lexer rest = { .end = sql + strlen(sql) };
	bool ok;

	if (sqlite3_prepare_v2(gather->db, sql, -1, &gather->named, &rest.next) != SQLITE_OK)
		return fail(gather, error);
	if (sqlite3_column_count(gather->named) == 0 || !sqlite3_stmt_readonly(gather->named) ||
	    mg_lexer_seek_statement(&rest))
		return mg_fail(error, MG_SQL_ERROR, "it must be one SELECT over the table results");
	if (sqlite3_bind_parameter_count(gather->named) > 0)
		return mg_fail(error, MG_SQL_ERROR, "it takes no parameters");
	sqlite3_progress_handler(gather->db, STEPS_PER_CHECK, on_progress, NULL);
	ok = store_answer(gather, gather->named, error);
	sqlite3_progress_handler(gather->db, 0, NULL, NULL);
	return ok;
}

static sqlite3_stmt *
select_from(struct gather *gather, const char *what, const char *view)
{
	sqlite3_str *text = sqlite3_str_new(gather->db);

	sqlite3_str_appendf(text, "SELECT %s FROM %s", what, view);
	return prepare(gather, text);
}

bool
gather_read(struct gather *gather, const char *sql, struct mg_table *out, struct mg_error *error)
{
	const char *view = sql != NULL ? "answer" : "results";
	sqlite3_stmt *count, *named;
	bool ok;

	if (sql != NULL && !run_query(gather, sql, error))
		return false;
	count = select_from(gather, "count(*)", view);
	ok = (count != NULL && sqlite3_step(count) == SQLITE_ROW &&
		 (gather->reader = select_from(gather, "*", view)) != NULL) ||
	    fail(gather, error);
	if (sql == NULL)
		gather->named = select_from(gather, "*", view);
	named = gather->named;
	*out = (struct mg_table){ .columns = (size_t)sqlite3_column_count(named),
		.rows = (size_t)sqlite3_column_int64(count, 0),
		.cell = cell,
		.source = gather };
	sqlite3_finalize(count);
	out->names = gather->names = (const char **)must(calloc(out->columns + 1, sizeof(char *)));
	for (size_t i = 0; i < out->columns; i++)
		gather->names[i] = must((void *)sqlite3_column_name(named, (int)i));
	return ok;
}

bool
gather_check(const struct gather *gather, struct mg_error *error)
{
	return !gather->unreadable || fail(gather, error);
}

struct gather *
gather_new(void)
{
	struct gather *gather = must(calloc(1, sizeof *gather));

	must(sqlite3_open("", &gather->db) == SQLITE_OK ? gather : NULL);
	sqlite3_db_config(gather->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
	return gather;
}

void
gather_free(struct gather *gather)
{
	sqlite3_finalize(gather->insert);
	sqlite3_finalize(gather->named);
	sqlite3_finalize(gather->reader);
	sqlite3_close(gather->db);
	free((void *)gather->names);
	free(gather->first_tenant);
	free(gather->first_columns);
	free(gather);
}
