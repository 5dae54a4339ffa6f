/* The schema, and what a credential's terms make of it. Most objects are judged only when a
 * statement comes to them. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/sqlite/indexes.h"
#include "worker/db/authorizer.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/scope/private.h"

enum schema_column {
	SCHEMA_TYPE,
	SCHEMA_NAME,
	SCHEMA_TABLE,
	SCHEMA_SQL,
	SCHEMA_ROOT
};

static enum object_kind
kind_of(const char *type, int64_t root)
{
	if (same_name(type, "table"))
		return root != 0 ? OBJECT_TABLE : OBJECT_VIRTUAL;
	if (same_name(type, "index"))
		return OBJECT_INDEX;
	return same_name(type, "view") ? OBJECT_VIEW : OBJECT_TRIGGER;
}

static bool
add_object(struct worker *worker, sqlite3_stmt *row)
{
	const char *name = sql_text(row, SCHEMA_NAME), *table = sql_text(row, SCHEMA_TABLE);
	const char *sql = sql_text(row, SCHEMA_SQL);
	struct object object = { .root = sqlite3_column_int64(row, SCHEMA_ROOT) };

	object.kind = kind_of(sql_text(row, SCHEMA_TYPE), object.root);
	if (sqlite3_errcode(worker->db) == SQLITE_NOMEM ||
	    (object.name = malloc(strlen(name) + strlen(table) + strlen(sql) + 3)) == NULL)
		return job_fail_memory(worker);
	object.table = stpcpy(object.name, name) + 1;
	object.sql = stpcpy(object.table, table) + 1;
	stpcpy(object.sql, sql);
	if (mg_buffer_add(&worker->scope->objects, &object, sizeof object))
		return true;
	free(object.name);
	return job_fail_memory(worker);
}

/* Triggers have names of their own. */
static int
compare_objects(const void *left, const void *right)
{
	const struct object *a = left, *b = right;
	int order = (a->kind == OBJECT_TRIGGER) - (b->kind == OBJECT_TRIGGER);

	return order != 0 ? order : sqlite3_stricmp(a->name, b->name);
}

bool
objects_load(struct worker *worker)
{
	struct mg_buffer *objects = &worker->scope->objects;
	sqlite3_stmt *row = sql_prepare(
	    worker, "SELECT type, name, tbl_name, sql, rootpage FROM main.sqlite_schema");
	enum sql_step step = SQL_FAILED;

	while (row != NULL && (step = sql_step(worker, row)) == SQL_ROW && add_object(worker, row))
		continue;
	sqlite3_finalize(row);
	if (objects->length > 0)
		qsort(objects->data, objects->length / sizeof(struct object), sizeof(struct object),
		    compare_objects);
	return step == SQL_DONE;
}

void
objects_free(struct worker *worker)
{
	EACH(struct object, object, &worker->scope->objects) {
		if (object->hidden != 0)
			mg_sqlite_show_index(worker->db, object->name, object->hidden);
		columns_free(&object->columns);
		mg_buffer_free(&object->fields);
		free(object->cause);
		free(object->name);
	}
	mg_buffer_free(&worker->scope->objects);
}

struct object *
object_named(const struct scope *scope, const char *name)
{
	struct object wanted = { .name = (char *)name };

	if (name == NULL || scope->objects.length == 0)
		return NULL;
	return bsearch(&wanted, scope->objects.data, scope->objects.length / sizeof wanted,
	    sizeof wanted, compare_objects);
}

struct object *
object_at(const struct scope *scope, int64_t root)
{
	EACH(struct object, object, &scope->objects)
		if (object->root == root)
			return object;
	return NULL;
}

struct object *
object_owner(const struct scope *scope, const struct object *table)
{
	static const char *const ends[] = { "CONFIG", "CONTENT", "DATA", "DOCSIZE", "IDX", "NODE",
		"PARENT", "ROWID", "SEGDIR", "SEGMENTS", "STAT", NULL };
	char *end = strrchr(table->name, '_');

	if (table->kind != OBJECT_TABLE || end == NULL ||
	    !mg_token_in((struct mg_token){ MG_TOKEN_WORD, end + 1, strlen(end + 1), false }, ends))
		return NULL;
	EACH(struct object, owner, &scope->objects)
		if (owner->kind == OBJECT_VIRTUAL &&
		    strlen(owner->name) == (size_t)(end - table->name) &&
		    sqlite3_strnicmp(owner->name, table->name, (int)(end - table->name)) == 0)
			return same_name(end, "_content") && virtual_has_content_table(owner)
			    ? NULL
			    : owner;
	return NULL;
}

bool
object_close(struct worker *worker, struct object *object, const char *format, ...)
{
	char text[MG_MESSAGE_SIZE / 2];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	object->verdict = CLOSED;
	return (object->cause = strdup(text)) != NULL || job_fail_memory(worker);
}

bool
object_refuse(
    struct worker *worker, const struct object *object, const char *column, const char *within)
{
	char through[MG_MESSAGE_SIZE / 4] = "";

	if (within != NULL)
		snprintf(through, sizeof through, ", which %s uses", within);
	if (column != NULL)
		return scope_refuse(worker,
		    "this credential may not use the column %s.%s%s; name the columns that you need, "
		    "in place of * or NATURAL, and leave that one out",
		    object->table, column, through);
	return scope_refuse(worker, "this credential may not use the %s %s%s%s%s",
	    object->kind == OBJECT_VIEW ? "view" : "table", object->table, through,
	    object->cause != NULL ? ": " : "", object->cause != NULL ? object->cause : "");
}

bool
object_refuse_delete(struct worker *worker, const struct object *table)
{
	return scope_refuse(worker,
	    "this credential may not delete or replace rows of %s, which has denied columns; it may "
	    "update the others",
	    table->name);
}

static bool
judge_index(struct worker *worker, struct object *index)
{
	struct object *table = object_named(worker->scope, index->table);

	if (table == NULL)
		return true;
	if (!object_judge(worker, table))
		return false;
	if (table->verdict == PARTLY_OPEN)
		return columns_judge_index(worker, index, table);
	index->verdict = table->verdict;
	return table->cause == NULL || object_close(worker, index, "%s", table->cause);
}

static bool
judge_by_terms(struct worker *worker, struct object *object)
{
	bool has_list = false, allowed = false, allows_column = false, denies_column = false;

	EACH(struct term, term, &worker->scope->terms) {
		has_list |= term->allows;
		if (!same_name(term->table, object->name))
			continue;
		if (!term->allows && term->column == NULL)
			return !term->follows ||
			    object_close(worker, object,
				"it has had denied rows since this credential was made; ask an admin for "
				"one that names today's tables");
		allowed |= term->column == NULL;
		allows_column |= term->allows && term->column != NULL;
		denies_column |= !term->allows;
	}
	allowed |= !has_list;
	if (!allowed && !allows_column)
		return true;
	if (allowed && !denies_column) {
		object->verdict = OPEN;
		return true;
	}
	if (object->kind == OBJECT_TABLE)
		return columns_judge_table(worker, object, allowed);
	return object_close(worker, object,
	    "only some of its columns are allowed, and those of a view or a virtual table cannot be "
	    "kept apart");
}

static bool
judge_table(struct worker *worker, struct object *object)
{
	struct object *owner = object_owner(worker->scope, object);

	if (sqlite3_strnicmp(object->name, "sqlite_", (int)strlen("sqlite_")) == 0)
		return object_close(worker, object, "it tells of every table");
	if (owner != NULL && !object_judge(worker, owner))
		return false;
	if (owner != NULL && owner->verdict != OPEN)
		return object_close(worker, object, "it holds the rows of %s", owner->name);
	return judge_by_terms(worker, object) &&
	    (object->kind != OBJECT_VIRTUAL || object->verdict != OPEN ||
		virtual_judge(worker, object));
}

/* It counts as closed meanwhile, in case it leads back to itself. */
bool
object_judge(struct worker *worker, struct object *object)
{
	if (object->verdict != UNJUDGED)
		return true;
	object->verdict = CLOSED;
	if ((object->kind == OBJECT_INDEX ? judge_index : judge_table)(worker, object))
		return true;
	object->verdict = CLOSED;
	worker->scope->loaded = false;
	return false;
}

bool
objects_judge_indexes(struct worker *worker, const char *table)
{
	EACH(struct object, object, &worker->scope->objects)
		if (object->kind == OBJECT_INDEX && same_name(object->table, table) &&
		    !object_judge(worker, object))
			return false;
	return true;
}

void
scope_hide_in_copy(const struct worker *worker, sqlite3 *db)
{
	EACH(struct object, object, &worker->scope->objects)
		if (object->hidden != 0)
			mg_sqlite_hide_index(db, object->name);
}

/* Each time, since SQLite forgets it whenever it reads the schema again. */
void
objects_hide_indexes(struct worker *worker)
{
	bool changed = false;

	EACH(struct object, object, &worker->scope->objects) {
		int hidden = object->kind == OBJECT_INDEX && object->verdict == PARTLY_OPEN
		    ? mg_sqlite_hide_index(worker->db, object->name)
		    : 0;

		if (hidden != 0)
			object->hidden = hidden;
		changed |= hidden != 0;
	}
	if (changed)
		authorizer_ask_again(worker);
}
