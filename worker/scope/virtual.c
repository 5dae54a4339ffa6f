/* A virtual table's own reads show in no program, and its index holds what it was given. So it is
 * judged by where its rows come from: its content table, a table that its arguments name, or a
 * trigger. */
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/scope/private.h"

static struct object *
object_of_token(const struct scope *scope, struct mg_token token)
{
	EACH(struct object, object, &scope->objects)
		if (object->kind < OBJECT_INDEX && token_names(token, object->name))
			return object;
	return NULL;
}

/* The value of the last argument "NAME = value", or an empty token. FTS5 takes any start of a
 * name for it. */
static struct mg_token
option(struct mg_lexer text, const char *name)
{
	struct mg_token token, before = { 0 }, value = { 0 };

	for (; (token = mg_lexer_next(&text)).kind != MG_TOKEN_END; before = token)
		if (mg_token_is_symbol(token, "=") && before.length > 0 &&
		    sqlite3_strnicmp(before.text, name, (int)before.length) == 0 &&
		    (before.length > strlen("content")) == (strlen(name) > strlen("content")))
			value = mg_lexer_next(&text);
	return value;
}

bool
virtual_has_content_table(const struct object *table)
{
	return mg_token_unquoted(option(object_text(table), "content")).length > 0;
}

static bool
close_for(struct worker *worker, struct object *table, const char *source)
{
	return object_close(worker, table, "it holds denied data of %s", source);
}

/* A column that the source has renamed or dropped is still in the index, and may be a denied one.
 */
static bool
shares_denied_column(
    struct worker *worker, const struct object *table, const struct object *source, bool *out)
{
	struct mg_buffer columns = { 0 };
	bool ok = columns_load(worker, table, &columns);

	EACH(struct column, column, &columns) {
		const struct column *same = column_named(source, column->name);

		*out |= same != NULL ? same->denied : !column->hidden;
	}
	columns_free(&columns);
	*out |= !ok;
	return ok || sql_forgive(worker, false);
}

static bool
judge_content(struct worker *worker, struct object *table, struct mg_lexer arguments)
{
	struct mg_token name = option(arguments, "content");
	struct object *source = object_of_token(worker->scope, name);
	bool denied, readable = true;

	if (mg_token_unquoted(name).length == 0)
		return true;
	if (source == NULL)
		return object_close(worker, table, "its content table is missing");
	if (!object_judge(worker, source) ||
	    (source->kind == OBJECT_VIEW && !check_view(worker, source, NULL, &readable)))
		return false;
	denied = source->verdict == CLOSED || !readable ||
	    column_denied(source, option(arguments, "content_rowid")) != NULL;
	if (source->verdict == PARTLY_OPEN && !shares_denied_column(worker, table, source, &denied))
		return false;
	return !denied || close_for(worker, table, source->name);
}

/* Such as fts5vocab and fts4aux. */
static bool
judge_arguments(struct worker *worker, struct object *table, struct mg_lexer arguments)
{
	struct mg_token token;

	while ((token = mg_lexer_next(&arguments)).kind != MG_TOKEN_END) {
		struct object *source = object_of_token(worker->scope, token);

		if (source != NULL && !object_judge(worker, source))
			return false;
		if (source != NULL && source->verdict != OPEN)
			return close_for(worker, table, source->name);
	}
	return true;
}

/* Closes the table if the source, which has been judged, gives it denied data. */
static bool
judge_source(struct worker *worker, struct object *table, struct object *source, bool names_denied)
{
	bool readable = true;

	if (source->kind == OBJECT_VIEW && source->verdict == OPEN &&
	    !check_view(worker, source, NULL, &readable))
		return false;
	return (source->verdict != CLOSED && readable && !names_denied) ||
	    close_for(worker, table, source->name);
}

/* Any name after its first FROM or IN may be a table that it reads. */
static bool
judge_statement(struct worker *worker, struct object *table, struct mg_lexer text)
{
	static const char *const before_tables[] = { "FROM", "IN", NULL };
	bool unnamed = text_has_star(text) || text_mentions(text, "NATURAL"), reads = false;
	struct mg_token token, before = { 0 }, qualifier = { 0 };

	for (struct mg_lexer rest = text;
	     table->cause == NULL && (token = mg_lexer_next(&rest)).kind != MG_TOKEN_END;
	     qualifier = before, before = token) {
		struct object *source;

		reads |= mg_token_in(before, before_tables);
		if (!reads ||
		    (mg_token_is_symbol(before, ".") && !token_names(qualifier, "main")) ||
		    (source = object_of_token(worker->scope, token)) == NULL || source == table)
			continue;
		if (!object_judge(worker, source) ||
		    !judge_source(worker, table, source,
			source->verdict == PARTLY_OPEN &&
			    (unnamed || column_denied_in(source, text) != NULL)))
			return false;
	}
	return true;
}

/* Its rows come from the trigger's own table, and from what the statements that fill it read. */
static bool
judge_trigger(struct worker *worker, struct object *table, const struct object *trigger)
{
	struct object *source = object_named(worker->scope, trigger->table);
	struct mg_lexer rest = object_text(trigger), statement = rest;
	struct mg_token token;
	bool ok = source == NULL ||
	    (object_judge(worker, source) &&
		judge_source(worker, table, source, column_denied_in(source, rest) != NULL));

	while (ok && (token = mg_lexer_next(&rest)).kind != MG_TOKEN_END) {
		if (token.kind != MG_TOKEN_SEMICOLON)
			continue;
		statement.end = token.text;
		ok = !text_mentions(statement, table->name) ||
		    judge_statement(worker, table, statement);
		statement.next = rest.next;
	}
	return ok;
}

static bool
judge_triggers(struct worker *worker, struct object *table)
{
	EACH(struct object, trigger, &worker->scope->objects)
		if (table->cause == NULL && trigger->kind == OBJECT_TRIGGER &&
		    text_mentions(object_text(trigger), table->name) &&
		    !judge_trigger(worker, table, trigger))
			return false;
	return true;
}

bool
virtual_judge(struct worker *worker, struct object *table)
{
	static const char *const storing[] = { "FTS3", "FTS4", "FTS5", "RTREE", "RTREE_I32", NULL };
	struct mg_lexer text = object_text(table);
	struct mg_token token;
	bool stores;

	do
		token = mg_lexer_next(&text);
	while (token.kind != MG_TOKEN_END && !mg_token_is(token, "USING"));
	stores = mg_token_in(mg_token_unquoted(mg_lexer_next(&text)), storing);
	table->verdict = CLOSED;
	if (!(stores ? judge_content : judge_arguments)(worker, table, text) ||
	    !judge_triggers(worker, table))
		return false;
	if (table->cause == NULL)
		table->verdict = OPEN;
	return true;
}
