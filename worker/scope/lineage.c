#include "worker/scope/lineage.h"

#include "shm/clock.h"
#include "worker/db/authorizer.h"
#include "worker/db/counters.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"
#include "worker/run/plan.h"
#include "worker/scope/private.h"

#define STEP "from_table, from_columns, to_table, to_columns"

enum step_column {
	FROM_TABLE,
	FROM_COLUMNS,
	TO_TABLE,
	TO_COLUMNS
};

static const char create_sql[] =
    "CREATE TABLE main." LINEAGE_TABLE "(id INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL, "
    "from_table TEXT NOT NULL, from_columns BLOB, "
    "to_table TEXT NOT NULL, to_columns BLOB)";
static const char insert_sql[] =
    "INSERT INTO main." LINEAGE_TABLE " VALUES (NULL, ?1, ?2, ?3, ?4, ?5)";
/* Each range of a batch repeats the steps of the one before. Two of each are enough to show that
 * they came both before and after each other. */
static const char repeat_sql[] =
    "WITH recent AS (SELECT * FROM main." LINEAGE_TABLE " ORDER BY id DESC LIMIT 256) "
    "UPDATE main." LINEAGE_TABLE
    " SET at_ms = max(at_ms, ?1) WHERE id = (SELECT max(id) FROM recent "
    "WHERE (" STEP ") IS (?2, ?3, ?4, ?5) "
    "AND id > (SELECT ifnull(max(id), 0) FROM recent WHERE from_columns IS NULL) HAVING count(*) > 1)";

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
	ok = tables_create(worker, LINEAGE_TABLE, create_sql) &&
	    write_step(worker, repeat_sql, from, to) &&
	    (sqlite3_changes64(worker->db) > 0 || write_step(worker, insert_sql, from, to));
	counters_write(worker, counters);
	return ok;
}

static void
free_columns_of(struct columns_of *names)
{
	mg_buffer_free(&names->table);
	mg_buffer_free(&names->columns);
}

static void
add_token(struct mg_buffer *names, struct mg_token token)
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
	if (!statement->facts.writes_main || !mg_token_is(token, "RENAME"))
		return true;
	while ((token = mg_lexer_next(&text)).kind != MG_TOKEN_END && !mg_token_is(token, "TO"))
		column = token;
	add_token(&from.table, table);
	if (column.kind != MG_TOKEN_END) {
		add_token(&from.columns, column);
		add_token(&to.table, table);
	}
	add_token(column.kind != MG_TOKEN_END ? &to.columns : &to.table, mg_lexer_next(&text));
	ok = lineage_add(worker, &from, &to);
	free_columns_of(&from);
	free_columns_of(&to);
	return ok;
}

void
names_add_once(struct mg_buffer *names, const char *name)
{
	for (size_t at = 0; at < names->length; at += strlen(names->data + at) + 1)
		if (strcmp(names->data + at, name) == 0)
			return;
	mg_buffer_add(names, name, strlen(name) + 1);
}

static void
note_read(struct copies *copies, const char *table, const char *column)
{
	struct columns_of more = { 0 };

	EACH(struct columns_of, source, &copies->sources)
		if (same_name(source->table.data, table)) {
			names_add_once(&source->columns, column);
			return;
		}
	names_add_once(&more.table, table);
	names_add_once(&more.columns, column);
	if (!mg_buffer_add(&copies->sources, &more, sizeof more))
		free_columns_of(&more);
}

static int
note(void *arg, int action, const char *table, const char *column, const char *database,
    const char *within)
{
	struct copies *copies = arg;

	copies->through_view |= within != NULL;
	if (!same_name(database, "main") || sqlite3_strlike("sqlite\\_%", table, '\\') == 0)
		return SQLITE_OK;
	if (action == SQLITE_READ && *column != '\0')
		note_read(copies, table, column);
	if (within != NULL ||
	    (action != SQLITE_INSERT && action != SQLITE_UPDATE && action != SQLITE_CREATE_TABLE))
		return SQLITE_OK;
	if (copies->target.table.length == 0)
		names_add_once(&copies->target.table, table);
	copies->inserts |= action != SQLITE_UPDATE;
	if (!copies->inserts)
		names_add_once(&copies->target.columns, column);
	return SQLITE_OK;
}

/* Triggers and foreign keys read for purposes of their own. The WITH keeps SQLite from copying a
 * table whole, of which the authorizer hears nothing. */
static bool
find_copies(struct worker *worker, const struct statement *statement, struct copies *copies)
{
	static const int options[] = { SQLITE_DBCONFIG_ENABLE_FKEY,
		SQLITE_DBCONFIG_ENABLE_TRIGGER };
	bool plain = statement->facts.counts_rows && !mg_token_is(statement->keyword, "WITH"), ok;
	sqlite3_stmt *trial;
	int before[2];

	for (size_t i = 0; i < 2; i++) {
		sqlite3_db_config(worker->db, options[i], -1, &before[i]);
		sqlite3_db_config(worker->db, options[i], 0, NULL);
	}
	sqlite3_set_authorizer(worker->db, note, copies);
	trial = sql_prepare_made(worker,
	    sqlite3_mprintf("%s%.*s", plain ? "WITH _mg AS (SELECT 1) " : "",
		(int)statement->length, statement->text));
	/* Without its triggers, a view cannot be written to. */
	ok = trial != NULL || sql_forgive(worker, false);
	sqlite3_finalize(trial);
	authorizer_ask_again(worker);
	for (size_t i = 0; i < 2; i++)
		sqlite3_db_config(worker->db, options[i], before[i], NULL);
	return ok && (!copies->sources.failed || job_fail_memory(worker));
}

/* As a rebuild does. An ordinary INSERT is ruled out by its parameters or at its VALUES. */
static bool
inserts_whole_table(const struct statement *statement)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length };
	struct mg_token token;
	bool into = false, from = false;

	if (sqlite3_bind_parameter_count(statement->handle) > 0 ||
	    mg_token_is(statement->keyword, "UPDATE") || mg_token_is(statement->keyword, "DELETE"))
		return false;
	while ((token = mg_lexer_next(&text)).kind != MG_TOKEN_END) {
		if (mg_token_is(token, "VALUES") || mg_token_is(token, "WHERE"))
			return false;
		into |= mg_token_is(token, "INTO");
		from |= mg_token_is(token, "FROM");
	}
	return into && from;
}

static bool
may_copy(const struct worker *worker, const struct statement *statement)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length };

	if (worker->job.rows_only)
		return false;
	if (statement->facts.counts_rows && worker->job.op != MG_OP_MIGRATE)
		return inserts_whole_table(statement);
	if (statement->facts.counts_rows)
		return plan_has_word(statement, "SELECT") || plan_has_word(statement, "UPDATE");
	return mg_token_is(mg_lexer_next(&text), "CREATE") &&
	    mg_token_is(mg_lexer_next(&text), "TABLE") && plan_has_word(statement, "SELECT");
}

static void
add_base(void *names, const char *name)
{
	names_add_once(names, name);
}

/* The list grows while it is gone through, so the bases of bases come too. */
static bool
note_generated_column(struct worker *worker, const struct object *table,
    const struct columns_of *read, const char *name)
{
	struct columns_of from = { .table = read->table }, to = from;
	bool ok;

	names_add_once(&from.columns, name);
	names_add_once(&to.columns, name);
	for (size_t at = 0; at < from.columns.length; at += strlen(from.columns.data + at) + 1) {
		const struct column *column = column_named(table, from.columns.data + at);

		if (column != NULL && column->generated)
			columns_each_base(table, column, add_base, &from.columns);
	}
	ok = (from.columns.length == to.columns.length && !from.columns.failed) ||
	    lineage_add(worker, &from, &to);
	mg_buffer_free(&from.columns);
	mg_buffer_free(&to.columns);
	return ok;
}

/* The copy of a generated column has no expression, so the record must say what it came from. */
static bool
note_generated(struct worker *worker, const struct columns_of *read)
{
	MG_AUTO_STATEMENT *row = sql_prepare_made(worker,
	    sqlite3_mprintf("SELECT sql FROM main.sqlite_schema WHERE type = 'table' AND name = %Q",
		read->table.data));
	enum sql_step state = row != NULL ? sql_step(worker, row) : SQL_FAILED;
	struct object table = { .name = read->table.data };
	const struct mg_buffer *names = &read->columns;
	bool ok;

	if (state != SQL_ROW)
		return state == SQL_DONE;
	table.sql = (char *)sql_text(row, 0);
	ok = columns_load(worker, &table, &table.columns);
	for (size_t at = 0; ok && at < names->length; at += strlen(names->data + at) + 1)
		ok = note_generated_column(worker, &table, read, names->data + at);
	columns_free(&table.columns);
	return ok;
}

static bool
note_copies(struct worker *worker, const struct statement *statement, const struct copies *copies)
{
	const struct columns_of *target = &copies->target;

	if (target->table.failed)
		return job_fail_memory(worker);
	if (target->table.length == 0 || copies->sources.length == 0)
		return true;
	EACH(struct columns_of, source, &copies->sources) {
		bool same = copies->inserts && same_name(source->table.data, target->table.data);

		if (source->table.failed || source->columns.failed)
			return job_fail_memory(worker);
		if (!note_generated(worker, source) ||
		    (!same && !lineage_add(worker, source, target)))
			return false;
	}
	return !copies->inserts || flow_note(worker, statement, copies);
}

bool
lineage_note_copies(struct worker *worker, const struct statement *statement)
{
	struct copies copies = { 0 };
	bool ok = !may_copy(worker, statement) ||
	    (find_copies(worker, statement, &copies) && note_copies(worker, statement, &copies));

	EACH(struct columns_of, source, &copies.sources)
		free_columns_of(source);
	mg_buffer_free(&copies.sources);
	free_columns_of(&copies.target);
	return ok;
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
lineage_each(struct worker *worker, int64_t since_ms,
    bool (*see)(struct worker *, const struct lineage_step *))
{
	sqlite3_stmt *row = sql_prepare(
	    worker, "SELECT " STEP " FROM main." LINEAGE_TABLE " WHERE at_ms >= ?1 ORDER BY id");
	enum sql_step state = SQL_FAILED;
	bool ok = row != NULL && sqlite3_bind_int64(row, 1, since_ms) == SQLITE_OK;

	while (ok && (state = sql_step(worker, row)) == SQL_ROW) {
		struct lineage_step step = { sql_text(row, FROM_TABLE),
			next_name(row, FROM_COLUMNS, NULL), sql_text(row, TO_TABLE),
			next_name(row, TO_COLUMNS, NULL) };

		ok = sqlite3_errcode(worker->db) != SQLITE_NOMEM || job_fail_memory(worker);
		while (ok && (ok = see(worker, &step))) {
			if ((step.to_column = next_name(row, TO_COLUMNS, step.to_column)) != NULL)
				continue;
			step.to_column = next_name(row, TO_COLUMNS, NULL);
			if ((step.from_column = next_name(row, FROM_COLUMNS, step.from_column)) ==
			    NULL)
				break;
		}
	}
	sqlite3_finalize(row);
	return state == SQL_DONE;
}
