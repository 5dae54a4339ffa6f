/* Data counts as dropped if, at the end, no column of that table and name holds any. So rebuilding
 * a table gives a warning only for the columns that it leaves out. */
#include "worker/migrate/warnings.h"

#include "protocol/api/json.h"
#include "shm/clock.h"
#include "worker/db/sql.h"
#include "worker/job.h"

/* A table keeps its root page when it is renamed. A virtual table has none. */
#define TABLES \
	"SELECT iif(rootpage > 0, rootpage, 'virtual ' || name), name FROM main.sqlite_master " \
	"WHERE type = 'table'"

static void
add(struct warnings *warnings, json_t *list, json_t *entry)
{
	warnings->failed |= json_array_append_new(list, entry) != 0;
}

bool
warnings_begin(struct worker *worker, struct warnings *warnings)
{
	enum sql_step step = SQL_FAILED;
	sqlite3_stmt *table;

	if (!warnings->wanted || warnings->tables != NULL)
		return true;
	warnings->tables = json_object();
	warnings->dropped = json_array();
	table = sql_prepare(worker, TABLES);
	while (table != NULL && (step = sql_step(worker, table)) == SQL_ROW)
		warnings->failed |=
		    json_object_set_new_nocheck(warnings->tables, sql_text(table, 0),
			json_string_nocheck(sql_text(table, 1))) != 0;
	sqlite3_finalize(table);
	return step == SQL_DONE;
}

static json_t *
found(struct warnings *warnings)
{
	return warnings->found != NULL ? warnings->found : (warnings->found = json_array());
}

static void
add_time(struct warnings *warnings, const char *kind, int64_t step, int64_t ns)
{
	add(warnings, found(warnings),
	    json_pack("{ss so* sI}", "kind", kind, "step", step >= 0 ? json_integer(step) : NULL,
		"ms", (json_int_t)(ns / MG_NS_PER_MS)));
}

void
warnings_time(struct warnings *warnings, int64_t step, int64_t since_ns)
{
	int64_t took_ns = mg_now_ns() - since_ns;

	warnings->held_ns += took_ns;
	if (!warnings->wanted || took_ns < MG_LONG_WRITE_MS * MG_NS_PER_MS)
		return;
	warnings->blamed = true;
	add_time(warnings, step >= 0 ? MG_WARNING_LONG : MG_WARNING_CHECK, step, took_ns);
}

void
warnings_end_transaction(struct warnings *warnings)
{
	if (warnings->wanted && !warnings->blamed &&
	    warnings->held_ns >= MG_LONG_WRITE_MS * MG_NS_PER_MS)
		add_time(warnings, MG_WARNING_LONG, -1, warnings->held_ns);
	warnings->held_ns = 0;
	warnings->blamed = false;
}

/* Without a column, whether it has rows. One that is missing or cannot be read holds nothing. */
static bool
holds_data(struct worker *worker, const char *table, const char *column, bool *out)
{
	enum sql_step step;
	sqlite3_stmt *any;

	*out = false;
	if (sqlite3_table_column_metadata(
		worker->db, "main", table, NULL, NULL, NULL, NULL, NULL, NULL) != SQLITE_OK)
		return true;
	any = sql_prepare_made(worker,
	    column == NULL
		? sqlite3_mprintf("SELECT 1 FROM main.\"%w\"", table)
		: sqlite3_mprintf(
		      "SELECT 1 FROM main.\"%w\" t WHERE t.\"%w\" IS NOT NULL", table, column));
	step = any != NULL ? sql_step(worker, any) : SQL_FAILED;
	sqlite3_finalize(any);
	*out = step == SQL_ROW;
	return step != SQL_FAILED || sql_forgive(worker, false);
}

/* Notes that column of the table, or else all of them. Generated ones are not listed. */
static bool
note_columns(struct worker *worker, struct warnings *warnings, const char *table, json_t *old_name,
    const char *only)
{
	sqlite3_stmt *columns =
	    sql_prepare_made(worker, sqlite3_mprintf("PRAGMA main.table_info(%Q)", table));
	enum sql_step step = SQL_FAILED;
	bool has_data;

	while (columns != NULL && (step = sql_step(worker, columns)) == SQL_ROW) {
		const char *column = sql_text(columns, 1);

		if (only != NULL && sqlite3_stricmp(column, only) != 0)
			continue;
		if (!holds_data(worker, table, column, &has_data))
			break;
		if (has_data)
			add(warnings, warnings->dropped,
			    json_pack("[I O o]", (json_int_t)warnings->step, old_name,
				json_string_nocheck(column)));
	}
	sqlite3_finalize(columns);
	return step == SQL_DONE || sql_forgive(worker, false);
}

/* A table that the request made itself is of no concern. */
static bool
note_drop(struct worker *worker, struct warnings *warnings, const char *table, const char *column)
{
	sqlite3_stmt *row = sql_prepare_made(
	    worker, sqlite3_mprintf(TABLES " AND name = %Q COLLATE NOCASE", table));
	enum sql_step step = row != NULL ? sql_step(worker, row) : SQL_FAILED;
	json_t *old_name = NULL;
	bool ok;

	if (step == SQL_ROW) {
		old_name = json_incref(json_object_get(warnings->tables, sql_text(row, 0)));
		if (column == NULL)
			json_object_del(warnings->tables, sql_text(row, 0));
	}
	sqlite3_finalize(row);
	ok = step != SQL_FAILED &&
	    (old_name == NULL || note_columns(worker, warnings, table, old_name, column));
	json_decref(old_name);
	return ok;
}

/* ALTER TABLE [SCHEMA.]TABLE DROP [COLUMN] COLUMN, which SQLite has accepted. */
static bool
note_alter(struct worker *worker, struct warnings *warnings, const struct statement *statement)
{
	struct mg_lexer lexer = { statement->text, statement->text + statement->length };
	struct mg_buffer table = { 0 }, column = { 0 };
	struct mg_token name = { 0 }, next;
	bool ok;

	for (int i = 0; i < 3; i++)
		name = mg_lexer_next(&lexer);
	if (mg_token_is_symbol(next = mg_lexer_next(&lexer), ".")) {
		name = mg_lexer_next(&lexer);
		next = mg_lexer_next(&lexer);
	}
	if (!mg_token_is(next, "DROP"))
		return true;
	if (mg_token_is(next = mg_lexer_next(&lexer), "COLUMN"))
		next = mg_lexer_next(&lexer);
	mg_token_unquote(&table, name);
	mg_token_unquote(&column, next);
	ok = table.failed || column.failed ? job_fail_memory(worker)
					   : note_drop(worker, warnings, table.data, column.data);
	mg_buffer_free(&table);
	mg_buffer_free(&column);
	return ok;
}

bool
warnings_before(struct worker *worker, struct warnings *warnings, const struct statement *statement)
{
	if (!warnings->wanted)
		return true;
	if (statement->drop.table != NULL && !statement->drop.temp)
		return note_drop(worker, warnings, statement->drop.table, NULL);
	return !mg_token_is(statement->keyword, "ALTER") || note_alter(worker, warnings, statement);
}

bool
warnings_report(struct worker *worker, struct warnings *warnings, json_t *answer)
{
	json_t *dropped;
	size_t i;

	json_array_foreach(warnings->dropped, i, dropped) {
		const char *table = json_string_value(json_array_get(dropped, 1));
		const char *column = json_string_value(json_array_get(dropped, 2));
		bool has_rows, has_data;

		if (!holds_data(worker, table, NULL, &has_rows) ||
		    !holds_data(worker, table, column, &has_data))
			return false;
		if (!has_data)
			add(warnings, found(warnings),
			    json_pack("{ss sO so so*}", "kind", MG_WARNING_DROP, "step",
				json_array_get(dropped, 0), "table", mg_json_text(table), "column",
				has_rows ? mg_json_text(column) : NULL));
	}
	return (!warnings->failed &&
		   (warnings->found == NULL ||
		       json_object_set(answer, "warnings", warnings->found) == 0)) ||
	    job_fail_memory(worker);
}

void
warnings_free(struct warnings *warnings)
{
	json_decref(warnings->found);
	json_decref(warnings->tables);
	json_decref(warnings->dropped);
}
