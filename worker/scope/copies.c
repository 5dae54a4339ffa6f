/* Which statements copy values to another table or column, and what they read. */
#include "worker/db/authorizer.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/run/plan.h"
#include "worker/scope/lineage.h"
#include "worker/scope/private.h"

/* Merely reading the temporary database would open it, and the worker could then not be kept. */
static const char *
schemas(struct worker *worker)
{
	return sql_temp_is_open(worker)
	    ? "(SELECT 'main' AS db, * FROM main.sqlite_schema UNION ALL "
	      "SELECT 'temp', * FROM temp.sqlite_schema)"
	    : "(SELECT 'main' AS db, * FROM main.sqlite_schema)";
}

static void
add_table(struct mg_buffer *out, const char *database, const char *table)
{
	if (same_name(database, "temp"))
		mg_buffer_puts(out, TEMPORARY);
	mg_buffer_add(out, table, strlen(table) + 1);
}

static void
note_read(struct copies *copies, const char *database, const char *table, const char *column)
{
	struct columns_of more = { 0 };

	EACH(struct columns_of, source, &copies->sources)
		if (same_table(source->table.data, database, table)) {
			names_add_once(&source->columns, column);
			return;
		}
	add_table(&more.table, database, table);
	names_add_once(&more.columns, column);
	copies->sources.failed |= more.table.failed;
	if (!mg_buffer_add(&copies->sources, &more, sizeof more))
		columns_of_free(&more);
}

static int
note(void *arg, int action, const char *table, const char *column, const char *database,
    const char *within)
{
	struct copies *copies = arg;

	if (within != NULL)
		names_add_once(&copies->views, within);
	if (database == NULL || table == NULL || sqlite3_strlike("sqlite\\_%", table, '\\') == 0)
		return SQLITE_OK;
	if (action == SQLITE_READ && *column != '\0')
		note_read(copies, database, table, column);
	if (within != NULL ||
	    (action != SQLITE_INSERT && action != SQLITE_UPDATE && action != SQLITE_CREATE_TABLE &&
		action != SQLITE_CREATE_TEMP_TABLE))
		return SQLITE_OK;
	if (copies->target.table.length == 0)
		add_table(&copies->target.table, database, table);
	copies->inserts |= action != SQLITE_UPDATE;
	if (!copies->inserts)
		names_add_once(&copies->target.columns, column);
	return SQLITE_OK;
}

/* Those of the table's columns that the text names, or with NATURAL all. */
static bool
note_joinable(struct worker *worker, struct copies *copies, struct mg_lexer text,
    const char *database, const char *table)
{
	MG_AUTO_BUFFER name = { 0 };
	struct mg_buffer columns = { 0 };
	bool natural = text_mentions(text, "NATURAL"), ok;

	add_table(&name, database, table);
	ok = name.failed ? job_fail_memory(worker)
			 : columns_load(worker, &(struct object){ .name = name.data }, &columns);
	EACH(struct column, column, &columns)
		if (natural || text_mentions(text, column->name))
			note_read(copies, database, table, column->name);
	columns_free(&columns);
	return ok;
}

/* A FULL JOIN with USING or NATURAL merges two columns into one value, and the authorizer hears of
 * neither. Any name after the first FROM may be one of their tables. */
static bool
find_merged(struct worker *worker, struct copies *copies, struct mg_lexer text)
{
	MG_AUTO_STATEMENT *row = NULL;
	enum sql_step step = SQL_FAILED;
	struct mg_token token;

	do
		token = mg_lexer_next(&text);
	while (token.kind != MG_TOKEN_END && !mg_token_is(token, "FROM"));
	if (!text_mentions(text, "NATURAL") && !text_mentions(text, "USING"))
		return true;
	if (!text_mentions(text, "FULL") &&
	    !(text_mentions(text, "LEFT") && text_mentions(text, "RIGHT")))
		return true;
	row = sql_prepare_made(worker,
	    sqlite3_mprintf("SELECT db, name FROM %s WHERE type = 'table'", schemas(worker)));
	while (row != NULL && (step = sql_step(worker, row)) == SQL_ROW)
		if (text_mentions(text, sql_text(row, 1)) &&
		    !note_joinable(worker, copies, text, sql_text(row, 0), sql_text(row, 1)))
			return false;
	return step == SQL_DONE;
}

static bool
look_into_view(struct worker *worker, struct copies *copies, const char *name)
{
	MG_AUTO_STATEMENT *row = sql_prepare_made(worker,
	    sqlite3_mprintf("SELECT sql FROM %s WHERE type = 'view' AND name = %Q COLLATE NOCASE",
		schemas(worker), name));
	enum sql_step step = SQL_FAILED;

	while (row != NULL && (step = sql_step(worker, row)) == SQL_ROW) {
		struct mg_lexer text =
		    object_text(&(struct object){ .sql = (char *)sql_text(row, 0) });

		copies->reads_compound |= flow_is_compound(text);
		if (!find_merged(worker, copies, text))
			return false;
	}
	return step == SQL_DONE;
}

/* Triggers and foreign keys read for purposes of their own. The WITH keeps SQLite from copying a
 * table whole, of which the authorizer hears nothing. */
static bool
find_copies(struct worker *worker, const struct statement *statement, struct copies *copies)
{
	static const int options[] = { SQLITE_DBCONFIG_ENABLE_FKEY,
		SQLITE_DBCONFIG_ENABLE_TRIGGER };
	bool plain = statement->facts.counts_rows && !mg_token_is(statement->keyword, "WITH"), ok;
	int before[2];

	for (size_t i = 0; i < 2; i++) {
		sqlite3_db_config(worker->db, options[i], -1, &before[i]);
		sqlite3_db_config(worker->db, options[i], 0, NULL);
	}
	/* Without its triggers, a view cannot be written to. */
	ok = authorizer_overhear(worker,
		 sqlite3_mprintf("%s%.*s", plain ? "WITH _mg AS (SELECT 1) " : "",
		     (int)statement->length, statement->text),
		 note, copies) ||
	    sql_forgive(worker, false);
	for (size_t i = 0; i < 2; i++)
		sqlite3_db_config(worker->db, options[i], before[i], NULL);
	ok = ok &&
	    find_merged(worker, copies,
		(struct mg_lexer){ statement->text, statement->text + statement->length });
	for (const char *view = NULL; ok && (view = names_next(&copies->views, view)) != NULL;)
		ok = look_into_view(worker, copies, view);
	return ok && (!(copies->sources.failed || copies->views.failed) || job_fail_memory(worker));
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

/* Sets copies->only_values. A credential with rules is left out, since a rollback of its own steps
 * would lower their count. */
static bool
may_copy(const struct worker *worker, const struct statement *statement, struct copies *copies)
{
	static const char *const makes_table[] = { "TABLE", "TEMP", "TEMPORARY", NULL };
	struct mg_lexer text = { statement->text, statement->text + statement->length };

	if (worker->scope != NULL ||
	    (!worker->job.follows_copies &&
		(worker->job.rows_only || !statement->facts.writes_main)))
		return false;
	if (!statement->facts.counts_rows)
		return mg_token_is(mg_lexer_next(&text), "CREATE") &&
		    mg_token_in(mg_lexer_next(&text), makes_table) &&
		    plan_has_word(statement, "SELECT");
	if (worker->job.op == MG_OP_MIGRATE)
		return plan_has_word(statement, "SELECT") || plan_has_word(statement, "UPDATE");
	if (!worker->job.rows_only && inserts_whole_table(statement))
		return true;
	copies->only_values = true;
	return worker->job.follows_copies && flow_is_possible(text);
}

static void
add_base(void *names, const char *name)
{
	names_add_once(names, name);
}

/* The list grows while it is gone through, so the bases of bases come too. */
static bool
note_generated_column(struct worker *worker, const struct object *table,
    const struct columns_of *read, const char *name, bool waits)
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
	    (waits && !from.columns.failed ? temporary_keep : lineage_add)(worker, &from, &to);
	mg_buffer_free(&from.columns);
	mg_buffer_free(&to.columns);
	return ok;
}

/* The copy of a generated column has no expression, so the record must say what it came from. That
 * waits if the statement does not write to the tenant's file. */
bool
copies_note_generated(
    struct worker *worker, const struct columns_of *read, const struct columns_of *target)
{
	bool waits = is_temporary(target->table.data) && !is_temporary(read->table.data);
	MG_AUTO_STATEMENT *row = sql_prepare_made(worker,
	    sqlite3_mprintf("SELECT sql FROM %s.sqlite_schema WHERE type = 'table' AND name = %Q",
		database_of(read->table.data), bare_name(read->table.data)));
	enum sql_step state = row != NULL ? sql_step(worker, row) : SQL_FAILED;
	struct object table = { .name = read->table.data };
	bool ok;

	if (state != SQL_ROW)
		return state == SQL_DONE;
	table.sql = (char *)sql_text(row, 0);
	ok = columns_load(worker, &table, &table.columns);
	for (const char *name = NULL; ok && (name = names_next(&read->columns, name)) != NULL;)
		ok = note_generated_column(worker, &table, read, name, waits);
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
		bool skip = copies->only_values ||
		    (copies->inserts && same_name(source->table.data, target->table.data));

		if (source->table.failed || source->columns.failed)
			return job_fail_memory(worker);
		if (!copies_note_generated(worker, source, target) ||
		    (!skip && !lineage_add(worker, source, target)))
			return false;
	}
	return !(copies->inserts || copies->only_values) || flow_note(worker, statement, copies);
}

bool
lineage_note_copies(struct worker *worker, const struct statement *statement)
{
	struct copies copies = { 0 };
	bool ok = !may_copy(worker, statement, &copies) ||
	    (find_copies(worker, statement, &copies) && note_copies(worker, statement, &copies));

	EACH(struct columns_of, source, &copies.sources)
		columns_of_free(source);
	mg_buffer_free(&copies.sources);
	mg_buffer_free(&copies.views);
	columns_of_free(&copies.target);
	return ok;
}
