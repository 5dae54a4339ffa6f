#include "worker/scope/lineage.h"

#include "shm/clock.h"
#include "worker/db/counters.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"
#include "worker/scope/private.h"

#define COUNT_SQL_SIZE 128
#define STEP "from_table, from_columns, to_table, to_columns"

enum step_column {
	FROM_TABLE,
	FROM_COLUMNS,
	TO_TABLE,
	TO_COLUMNS,
	STEP_ID,
	IS_NEW
};

#define TABLE "main." LINEAGE_TABLE
#define LAST(condition) \
	"ifnull((SELECT id FROM " TABLE " WHERE " condition " ORDER BY id DESC LIMIT 1), 0)"
#define SAME "(" STEP ") IS (?2, ?3, ?4, ?5)"
#define SAME_SINCE(condition) SAME " AND id > " LAST(condition)

static const char create_sql[] =
    "CREATE TABLE " TABLE "(id INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL, "
    "from_table TEXT NOT NULL, from_columns BLOB, "
    "to_table TEXT NOT NULL, to_columns BLOB, is_new INTEGER NOT NULL)";
static const char insert_sql[] =
    "INSERT INTO " TABLE " VALUES (NULL, ?1, ?2, ?3, ?4, ?5, "
    "NOT EXISTS (SELECT 1 FROM " TABLE " WHERE " SAME_SINCE("from_columns IS NULL") "))";
/* Batches and applications repeat their steps. Between two new ones each has one row, which stands
 * for any number of times, in any order. */
static const char repeat_sql[] =
    "UPDATE " TABLE " SET at_ms = max(at_ms, ?1) WHERE " SAME_SINCE("is_new");

static bool
write_step(struct worker *worker, const char *sql, const struct columns_of *from,
    const struct columns_of *to)
{
	sqlite3_stmt *row = sql_prepare(worker, sql);

	if (row == NULL)
		return false;
	sqlite3_bind_int64(row, 1, mg_unix_ms());
	sqlite3_bind_text(row, 2, from->table.data, -1, SQLITE_STATIC);
	sqlite3_bind_blob64(row, 3, from->columns.data, from->columns.length, SQLITE_STATIC);
	sqlite3_bind_text(row, 4, to->table.data, -1, SQLITE_STATIC);
	sqlite3_bind_blob64(row, 5, to->columns.data, to->columns.length, SQLITE_STATIC);
	return sql_finish(worker, row);
}

bool
lineage_add(struct worker *worker, const struct columns_of *from, const struct columns_of *to)
{
	struct mg_counters counters = counters_read(worker);
	bool ok;

	if (from->table.failed || from->columns.failed || to->table.failed || to->columns.failed)
		return job_fail_memory(worker);
	if (from->columns.length == 0 &&
	    !temporary_note_rename(worker, from->table.data, to->table.data))
		return false;
	if (is_temporary(from->table.data))
		return from->columns.length == 0 || temporary_pass_on(worker, from, to);
	if (is_temporary(to->table.data))
		return temporary_keep(worker, from, to);
	ok = tables_create(worker, LINEAGE_TABLE, create_sql) &&
	    write_step(worker, repeat_sql, from, to) &&
	    (sqlite3_changes64(worker->db) > 0 || write_step(worker, insert_sql, from, to));
	counters_write(worker, counters);
	return ok;
}

void
columns_of_free(struct columns_of *names)
{
	mg_buffer_free(&names->table);
	mg_buffer_free(&names->columns);
}

void
names_add_token(struct mg_buffer *names, struct mg_token token)
{
	mg_token_unquote(names, token);
	mg_buffer_add(names, "", 1);
}

/* ALTER TABLE [schema.]table RENAME [[COLUMN] old] TO new */
bool
lineage_note_rename(struct worker *worker, const struct statement *statement)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length };
	struct mg_token table, token, column = { 0 };
	struct columns_of from = { 0 }, to = { 0 };
	bool ok;

	mg_lexer_next(&text);
	mg_lexer_next(&text);
	do {
		table = mg_lexer_next(&text);
		token = mg_lexer_next(&text);
	} while (mg_token_is_symbol(token, "."));
	if (!mg_token_is(token, "RENAME"))
		return true;
	while ((token = mg_lexer_next(&text)).kind != MG_TOKEN_END && !mg_token_is(token, "TO"))
		column = token;
	if (!statement->facts.writes_main) {
		mg_buffer_puts(&from.table, TEMPORARY);
		mg_buffer_puts(&to.table, TEMPORARY);
	}
	names_add_token(&from.table, table);
	if (column.kind != MG_TOKEN_END) {
		names_add_token(&from.columns, column);
		names_add_token(&to.table, table);
	}
	names_add_token(
	    column.kind != MG_TOKEN_END ? &to.columns : &to.table, mg_lexer_next(&text));
	ok = lineage_add(worker, &from, &to);
	columns_of_free(&from);
	columns_of_free(&to);
	return ok;
}

bool
lineage_note_drop(struct worker *worker, const struct statement *statement)
{
	return !statement->drop.temp || temporary_note_drop(worker, statement->drop.table);
}

const char *
names_next(const struct mg_buffer *names, const char *name)
{
	size_t at = name != NULL ? (size_t)(name - names->data) + strlen(name) + 1 : 0;

	return at < names->length ? names->data + at : NULL;
}

void
names_add_once(struct mg_buffer *names, const char *name)
{
	for (const char *other = NULL; (other = names_next(names, other)) != NULL;)
		if (strcmp(other, name) == 0)
			return;
	mg_buffer_add(names, name, strlen(name) + 1);
}

/* The first name of a list in the row, or the one after that name; NULL if there is no more. */
static const char *
next_name(sqlite3_stmt *row, int column, const char *name)
{
	const char *names = sqlite3_column_blob(row, column);
	size_t length = (size_t)sqlite3_column_bytes(row, column);
	size_t at = name != NULL ? (size_t)(name - names) + strlen(name) + 1 : 0;

	return names != NULL && memchr(names + at, '\0', length - at) != NULL ? names + at : NULL;
}

bool
lineage_count(struct worker *worker, int64_t since_ms, int64_t *out)
{
	char sql[COUNT_SQL_SIZE];

	return sql_integer(worker,
	    sqlite3_snprintf(
		sizeof sql, sql, "SELECT count(*) FROM " TABLE " WHERE at_ms >= %lld", since_ms),
	    out);
}

static bool
see_row(struct worker *worker, sqlite3_stmt *row, lineage_see_fn *see, bool *learnt)
{
	struct lineage_step step = { sql_text(row, FROM_TABLE), next_name(row, FROM_COLUMNS, NULL),
		sql_text(row, TO_TABLE), next_name(row, TO_COLUMNS, NULL) };

	if (sqlite3_errcode(worker->db) == SQLITE_NOMEM)
		return job_fail_memory(worker);
	while (see(worker, &step, learnt)) {
		if ((step.to_column = next_name(row, TO_COLUMNS, step.to_column)) != NULL)
			continue;
		step.to_column = next_name(row, TO_COLUMNS, NULL);
		if ((step.from_column = next_name(row, FROM_COLUMNS, step.from_column)) == NULL)
			return true;
	}
	return false;
}

bool
lineage_each(struct worker *worker, int64_t since_ms, lineage_see_fn *see)
{
	MG_AUTO_STATEMENT *row = sql_prepare_made(worker,
	    sqlite3_mprintf("SELECT " STEP ", id, is_new FROM " TABLE
			    " WHERE at_ms >= %lld AND id > ifnull(?1, 0) ORDER BY id",
		(long long)since_ms));
	enum sql_step state;
	int64_t last_new = 0;
	bool learnt = false; /* from the repeats since that one */

	while (row != NULL && (state = sql_step(worker, row)) != SQL_FAILED) {
		bool repeats = state == SQL_ROW && sqlite3_column_int(row, IS_NEW) == 0;

		if (learnt && !repeats) {
			learnt = false;
			sqlite3_reset(row);
			sqlite3_bind_int64(row, 1, last_new);
			continue;
		}
		if (state == SQL_DONE || !see_row(worker, row, see, &learnt))
			return state == SQL_DONE;
		learnt &= repeats;
		if (!repeats)
			last_new = sqlite3_column_int64(row, STEP_ID);
	}
	return false;
}
