/* Which columns of a table are denied, and where they lie in its records and those of its indexes.
 * An expression counts as depending on a column if any of its words could name it. */
#include <stdlib.h>

#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/scope/private.h"

/* Of PRAGMA table_xinfo and index_xinfo. */
enum {
	INFO_NAME = 1,
	INFO_TYPE = 2,
	INFO_KEY = 5,
	INFO_HIDDEN = 6,
	HIDDEN_BY_MODULE = 1,
	HIDDEN_VIRTUAL = 2,
	FIELD_COLUMN = 1,
	FIELD_EXPRESSION = -2,
};

struct column *
column_named(const struct object *table, const char *name)
{
	EACH(struct column, column, &table->columns)
		if (same_name(column->name, name))
			return column;
	return NULL;
}

const struct column *
column_denied(const struct object *table, struct mg_token token)
{
	EACH(struct column, column, &table->columns)
		if (column->denied && token_names(token, column->name))
			return column;
	return NULL;
}

/* A string is a name only after a dot, and what follows AS is a new name. */
const struct column *
column_denied_in(const struct object *table, struct mg_lexer text)
{
	const struct column *found = NULL;
	struct mg_token token, before = { 0 };

	for (; found == NULL && (token = mg_lexer_next(&text)).kind != MG_TOKEN_END; before = token)
		if (!mg_token_is(before, "AS") &&
		    (token.kind != MG_TOKEN_STRING || mg_token_is_symbol(before, ".")))
			found = column_denied(table, token);
	return found;
}

static bool
add_column(struct worker *worker, sqlite3_stmt *row, struct mg_buffer *columns)
{
	int hidden = sqlite3_column_int(row, INFO_HIDDEN);
	struct column column = { .name = strdup(sql_text(row, INFO_NAME)),
		.generated = hidden >= HIDDEN_VIRTUAL,
		.stored = hidden != HIDDEN_VIRTUAL,
		.integer = same_name(sql_text(row, INFO_TYPE), "INTEGER"),
		.hidden = hidden == HIDDEN_BY_MODULE,
		.key = sqlite3_column_int(row, INFO_KEY) };

	if (column.name != NULL && sqlite3_errcode(worker->db) != SQLITE_NOMEM &&
	    mg_buffer_add(columns, &column, sizeof column))
		return true;
	free(column.name);
	return job_fail_memory(worker);
}

bool
columns_load(struct worker *worker, const struct object *table, struct mg_buffer *out)
{
	sqlite3_stmt *row = sql_prepare_made(worker,
	    sqlite3_mprintf(
		"PRAGMA %s.table_xinfo(%Q)", database_of(table->name), bare_name(table->name)));
	enum sql_step step = SQL_FAILED;

	while (row != NULL && (step = sql_step(worker, row)) == SQL_ROW &&
	    add_column(worker, row, out))
		continue;
	sqlite3_finalize(row);
	return step == SQL_DONE;
}

void
columns_free(struct mg_buffer *columns)
{
	EACH(struct column, column, columns)
		free(column->name);
	mg_buffer_free(columns);
}

/* Of a column's definition, the parentheses after AS. */
static struct mg_lexer
expression_in(struct mg_lexer text)
{
	struct mg_lexer expression;
	struct mg_token token;

	while ((token = mg_lexer_next(&text)).kind != MG_TOKEN_END && !mg_token_is(token, "AS"))
		if (mg_token_is_symbol(token, "("))
			text_skip_to(&text, ")");
	text_skip_to(&text, "(");
	expression = text;
	text_skip_to(&text, ")");
	return (struct mg_lexer){ expression.next, text.next };
}

void
columns_each_base(const struct object *table, const struct column *generated,
    void (*see)(void *, const char *), void *arg)
{
	struct mg_lexer text = object_text(table), definition = text;

	text_skip_to(&text, "(");
	for (const struct column *at = (struct column *)table->columns.data; at <= generated;
	     at++) {
		definition = text;
		text_skip_to(&text, ",)");
	}
	definition.end = text.next;
	EACH(struct column, column, &table->columns)
		if (text_mentions(expression_in(definition), column->name))
			see(arg, column->name);
}

/* Returns whether it denied any more. */
static bool
deny_generated(struct object *table)
{
	struct mg_lexer text = object_text(table);
	bool more = false;

	text_skip_to(&text, "(");
	EACH(struct column, column, &table->columns) {
		const char *start = text.next;

		text_skip_to(&text, ",)");
		if (column->generated && !column->denied &&
		    column_denied_in(table, expression_in((struct mg_lexer){ start, text.next })))
			more = column->denied = true;
	}
	return more;
}

static bool
finds_column(const struct scope *scope, const struct object *table, size_t origin)
{
	EACH(struct term, term, &scope->terms)
		if (term->origin == origin && same_name(term->table, table->name) &&
		    column_named(table, term->column) != NULL)
			return true;
	return false;
}

/* Returns a denied column that the table has under none of its names. */
static const char *
apply_terms(const struct scope *scope, struct object *table, bool allows)
{
	EACH(struct term, term, &scope->terms) {
		struct column *column;

		if (term->allows != allows || term->column == NULL ||
		    !same_name(term->table, table->name))
			continue;
		if ((column = column_named(table, term->column)) != NULL)
			column->denied = !allows;
		else if (!allows && !finds_column(scope, table, term->origin))
			return term->column;
	}
	return NULL;
}

static bool
add_field(struct worker *worker, struct object *object, const struct column *column)
{
	const char *name = column != NULL && column->denied ? column->name : NULL;

	if (name != NULL)
		object->verdict = PARTLY_OPEN;
	return mg_buffer_add(&object->fields, (const void *)&name, sizeof name) ||
	    job_fail_memory(worker);
}

/* This finds no fields for a table that has rowids. */
static bool
load_fields(struct worker *worker, struct object *object, const struct object *table,
    const struct column *in_expressions)
{
	const struct column *columns = (struct column *)table->columns.data;
	sqlite3_stmt *row =
	    sql_prepare_made(worker, sqlite3_mprintf("PRAGMA main.index_xinfo(%Q)", object->name));
	enum sql_step step = SQL_FAILED;
	bool ok = row != NULL;

	while (ok && (step = sql_step(worker, row)) == SQL_ROW) {
		int column = sqlite3_column_int(row, FIELD_COLUMN);

		if (column >= 0)
			ok = add_field(worker, object, &columns[column]);
		else
			ok = add_field(
			    worker, object, column == FIELD_EXPRESSION ? in_expressions : NULL);
	}
	sqlite3_finalize(row);
	return step == SQL_DONE;
}

/* The denied column by which its rows are stored, if there is one. */
static const struct column *
denied_key(const struct object *table, bool has_rowids)
{
	const struct column *found = NULL;

	EACH(struct column, column, &table->columns) {
		if (has_rowids && column->key > 0 && (column->key > 1 || !column->integer))
			return NULL;
		if (column->key > 0 && column->denied)
			found = column;
	}
	return found;
}

bool
columns_judge_table(struct worker *worker, struct object *table, bool allowed)
{
	const struct column *key;
	const char *lost;
	bool has_rowids;

	if (!columns_load(worker, table, &table->columns))
		return false;
	EACH(struct column, column, &table->columns)
		column->denied = !allowed;
	apply_terms(worker->scope, table, true);
	if ((lost = apply_terms(worker->scope, table, false)) != NULL)
		return object_close(worker, table,
		    "it has no column %s, which is denied and may now have another name; ask an admin "
		    "for a credential that names today's columns",
		    lost);
	while (deny_generated(table))
		continue;
	if (!load_fields(worker, table, table, NULL))
		return false;
	has_rowids = table->fields.length == 0;
	table->verdict = OPEN;
	EACH(struct column, column, &table->columns) {
		if (has_rowids && column->stored && !add_field(worker, table, column))
			return false;
		if (column->denied)
			table->verdict = PARTLY_OPEN;
	}
	return (key = denied_key(table, has_rowids)) == NULL ||
	    object_close(worker, table,
		"its rows come in the order of its key %s, which is denied; ask an admin for a "
		"credential that may read that column",
		key->name);
}

/* The text after its name has its expressions, and the condition of a partial index. */
bool
columns_judge_index(struct worker *worker, struct object *index, const struct object *table)
{
	struct mg_lexer text = object_text(index);
	const struct column *named;

	text_skip_to(&text, "(");
	named = column_denied_in(table, text);
	index->verdict = named != NULL ? PARTLY_OPEN : OPEN;
	return load_fields(worker, index, table, named);
}
