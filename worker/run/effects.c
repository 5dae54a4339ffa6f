#define SQLITE_ENABLE_PREUPDATE_HOOK /* for its declaration */
#include "worker/run/effects.h"

#include <math.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/migrate/schema.h"
#include "worker/run/drop.h"
#include "worker/run/plan.h"

#define MOST_TABLES 40
#define MOST_OBJECTS 40 /* of each kind of change to the schema */
#define MOST_SAMPLES 6
#define SAMPLES_PER_TABLE 2
#define SAMPLE_COLUMNS 12
#define SAMPLE_CHARACTERS 60

struct table {
	char *name;
	int64_t inserted, updated, deleted;
	int samples;
	bool dropping; /* all its rows count as deleted already */
};

/* A row's values before and after, by position. Either may be NULL. After an update, false stands
 * for a value that is as before. */
struct sample {
	const struct table *table;
	json_t *before, *after;
};

struct effects {
	struct worker *worker;
	struct table tables[MOST_TABLES];
	size_t table_count;
	bool more_tables, failed;
	struct sample samples[MOST_SAMPLES];
	size_t sample_count, samples_named;
	json_t *named; /* the samples, as they are reported */
	json_t *old_schema; /* NULL while no statement has changed it */
};

static struct table *
find_table(struct effects *effects, const char *name)
{
	struct table *table = effects->tables;

	for (; table < effects->tables + effects->table_count; table++)
		if (sqlite3_stricmp(table->name, name) == 0)
			return table;
	if (effects->table_count == MOST_TABLES) {
		effects->more_tables = true;
		return NULL;
	}
	if ((table->name = strdup(name)) == NULL) {
		effects->failed = true;
		return NULL;
	}
	effects->table_count++;
	return table;
}

static json_t *
shown_value(sqlite3_value *value)
{
	char text[(size_t)4 * SAMPLE_CHARACTERS + sizeof "..."];
	sqlite3_int64 integer;
	size_t length;

	switch (value != NULL ? sqlite3_value_type(value) : SQLITE_NULL) {
	case SQLITE_NULL:
		return json_null();
	case SQLITE_INTEGER:
		integer = sqlite3_value_int64(value);
		return integer >= -MG_JSON_MAX_SAFE && integer <= MG_JSON_MAX_SAFE
		    ? json_integer(integer)
		    : json_pack("{so}", "int", json_sprintf("%lld", integer));
	case SQLITE_BLOB:
		return json_sprintf("(%d bytes)", sqlite3_value_bytes(value));
	case SQLITE_FLOAT:
		if (isfinite(sqlite3_value_double(value)))
			return json_real(sqlite3_value_double(value));
		return json_string(sqlite3_value_double(value) > 0 ? "Infinity" : "-Infinity");
	default:
		length = strlen(sqlite3_snprintf((int)(sizeof text - strlen("...")), text, "%!.*s",
		    SAMPLE_CHARACTERS, sqlite3_value_text(value)));
		if (length < (size_t)sqlite3_value_bytes(value))
			memcpy(text + length, "...", sizeof "...");
		return mg_json_text(text);
	}
}

/* By the whole values, since two that differ may be shown alike. */
static bool
is_unchanged(sqlite3 *db, int column)
{
	sqlite3_value *old, *new;
	int type;

	if (sqlite3_preupdate_old(db, column, &old) != SQLITE_OK ||
	    sqlite3_preupdate_new(db, column, &new) != SQLITE_OK || old == NULL || new == NULL)
		return false;
	if ((type = sqlite3_value_type(old)) == SQLITE_FLOAT)
		return sqlite3_value_type(new) <= SQLITE_FLOAT &&
		    sqlite3_value_double(old) == sqlite3_value_double(new);
	if (type != sqlite3_value_type(new))
		return false;
	if (type == SQLITE_INTEGER)
		return sqlite3_value_int64(old) == sqlite3_value_int64(new);
	return sqlite3_value_bytes(old) == sqlite3_value_bytes(new) &&
	    (sqlite3_value_bytes(old) == 0 ||
		(sqlite3_value_blob(old) != NULL && sqlite3_value_blob(new) != NULL &&
		    memcmp(sqlite3_value_blob(old), sqlite3_value_blob(new),
			(size_t)sqlite3_value_bytes(old)) == 0));
}

static json_t *
row_values(sqlite3 *db, int (*get)(sqlite3 *, int, sqlite3_value **), bool only_changed)
{
	json_t *values = json_array();

	for (int column = 0; column < sqlite3_preupdate_count(db); column++) {
		sqlite3_value *value;

		json_array_append_new(values,
		    only_changed && is_unchanged(db, column)
			? json_false()
			: shown_value(get(db, column, &value) == SQLITE_OK ? value : NULL));
	}
	return values;
}

static void
on_change(void *arg, sqlite3 *db, int action, const char *database, const char *name,
    sqlite3_int64 old_rowid, sqlite3_int64 new_rowid)
{
	struct effects *effects = arg;
	struct table *table;

	(void)old_rowid;
	(void)new_rowid;
	if (strcmp(database, "main") != 0 || sqlite3_strnicmp(name, "sqlite_", 7) == 0 ||
	    (table = find_table(effects, name)) == NULL)
		return;
	table->inserted += action == SQLITE_INSERT;
	table->updated += action == SQLITE_UPDATE;
	table->deleted += action == SQLITE_DELETE && !table->dropping;
	if (!effects->worker->job.rehearsal || table->samples == SAMPLES_PER_TABLE ||
	    effects->sample_count == MOST_SAMPLES)
		return;
	table->samples++;
	effects->samples[effects->sample_count++] = (struct sample){ table,
		action != SQLITE_INSERT ? row_values(db, sqlite3_preupdate_old, false) : NULL,
		action != SQLITE_DELETE
		    ? row_values(db, sqlite3_preupdate_new, action == SQLITE_UPDATE)
		    : NULL };
}

struct effects *
effects_open(struct worker *worker)
{
	struct effects *effects = calloc(1, sizeof *effects);

	if (effects == NULL) {
		job_fail_memory(worker);
		return NULL;
	}
	effects->worker = worker;
	effects->named = json_array();
	sqlite3_preupdate_hook(worker->db, on_change, effects);
	return effects;
}

static sqlite3_stmt *
ask_about(struct worker *worker, const char *sql, const struct table *table)
{
	sqlite3_stmt *statement = sql_prepare(worker, sql);

	if (statement != NULL)
		sqlite3_bind_text(statement, 1, table->name, -1, SQLITE_STATIC);
	return statement;
}

static void
set_member(json_t *object, const char *name, json_t *value)
{
	json_auto_t *key = mg_json_text(name);

	if (key != NULL)
		json_object_set(object, json_string_value(key), value);
}

/* Of an update it shows the first columns, which tell the row, and then only those that change. */
static bool
name_sample(struct effects *effects, const struct sample *sample)
{
	struct worker *worker = effects->worker;
	sqlite3_stmt *row = ask_about(worker,
	    "SELECT cid, name FROM pragma_table_xinfo(?1, 'main') "
	    "WHERE hidden <> 2 AND mg_may_read(?1, name)",
	    sample->table);
	json_auto_t *before = json_object(), *after = json_object();
	enum sql_step step = SQL_FAILED;

	while (row != NULL && (step = sql_step(worker, row)) == SQL_ROW) {
		size_t column = (size_t)sqlite3_column_int(row, 0);
		json_t *old = json_array_get(sample->before, column);
		json_t *new = json_array_get(sample->after, column);
		bool changes =
		    new != NULL && !json_is_false(new) && json_object_size(after) < SAMPLE_COLUMNS;

		if (changes)
			set_member(after, sql_text(row, 1), new);
		if (old != NULL && (changes || json_object_size(before) < SAMPLE_COLUMNS))
			set_member(before, sql_text(row, 1), old);
	}
	sqlite3_finalize(row);
	if (json_object_size(before) + json_object_size(after) > 0)
		json_array_append_new(effects->named,
		    json_pack("{so sO* sO*}", "table", mg_json_text(sample->table->name), "before",
			sample->before != NULL ? before : NULL, "after",
			sample->after != NULL ? after : NULL));
	return step == SQL_DONE;
}

/* Counts all its rows as inserted, or as deleted. */
static bool
count_whole(struct effects *effects, const char *name, bool dropping)
{
	struct table *table = find_table(effects, name);
	int64_t rows = 0;
	char *sql;
	bool ok;

	if (table == NULL)
		return true;
	sql = sqlite3_mprintf("SELECT count(*) FROM main.\"%w\"", name);
	ok = sql != NULL ? sql_integer(effects->worker, sql, &rows)
			 : job_fail_memory(effects->worker);
	*(dropping ? &table->deleted : &table->inserted) += rows;
	table->dropping = dropping;
	sqlite3_free(sql);
	return ok;
}

/* SQLite tells the hook of a dropped table's rows only if foreign keys lead to them. */
static bool
count_dropped(struct effects *effects, const struct statement_drop *drop)
{
	MG_AUTO_STATEMENT *shadows = NULL;
	enum sql_step step = SQL_FAILED;

	if (drop->table == NULL || drop->temp)
		return true;
	if (!drop->is_virtual)
		return count_whole(effects, drop->table, true);
	shadows = drop_list_shadows(effects->worker, "main", drop->table);
	while (shadows != NULL && (step = sql_step(effects->worker, shadows)) == SQL_ROW &&
	    count_whole(effects, sql_text(shadows, 0), true))
		continue;
	return step == SQL_DONE;
}

/* Nor does it tell of the rows of CREATE TABLE AS. This gives that table, if it is yet to be made.
 */
static bool
find_filled(struct worker *worker, const struct statement *statement, struct mg_buffer *out)
{
	struct mg_lexer text = { statement->text, statement->text + statement->length };
	struct mg_token token, name = { 0 };
	MG_AUTO_STATEMENT *row = NULL;
	enum sql_step step;

	if (!statement->facts.writes_main || !mg_token_is(mg_lexer_next(&text), "CREATE") ||
	    !mg_token_is(mg_lexer_next(&text), "TABLE"))
		return true;
	for (; !mg_token_is(token = mg_lexer_next(&text), "AS"); name = token)
		if (token.kind == MG_TOKEN_END || mg_token_is_symbol(token, "("))
			return true;
	mg_token_unquote(out, name);
	if (!mg_buffer_add(out, "", 1))
		return job_fail_memory(worker);
	row = sql_prepare_made(worker, sqlite3_mprintf("PRAGMA main.table_list(%Q)", out->data));
	if ((step = row != NULL ? sql_step(worker, row) : SQL_FAILED) == SQL_ROW)
		out->length = 0;
	return step != SQL_FAILED;
}

bool
effects_run(
    struct effects *effects, struct statement *statement, const struct statement_output *output)
{
	struct worker *worker = effects->worker;
	MG_AUTO_BUFFER filled = { 0 };

	if (effects->old_schema == NULL && plan_changes_schema(statement->keyword) &&
	    !schema_describe(worker, effects->old_schema = json_object()))
		return false;
	if (!count_dropped(effects, &statement->drop) || !find_filled(worker, statement, &filled) ||
	    !statement_run(worker, statement, output) ||
	    (filled.length > 0 && !count_whole(effects, filled.data, false)))
		return false;
	for (size_t i = 0; i < effects->table_count; i++)
		effects->tables[i].dropping = false;
	/* Now, since the next statement may rename the columns. */
	while (effects->samples_named < effects->sample_count)
		if (!name_sample(effects, &effects->samples[effects->samples_named++]))
			return false;
	return true;
}

static json_t *
count_or_none(int64_t count)
{
	return count > 0 ? json_integer(count) : NULL;
}

static bool
report_tables(struct effects *effects, json_t *list)
{
	for (size_t i = 0; i < effects->table_count; i++) {
		const struct table *table = &effects->tables[i];
		sqlite3_stmt *row =
		    ask_about(effects->worker, "SELECT 1 WHERE mg_may_read(?1)", table);
		enum sql_step step = row != NULL ? sql_step(effects->worker, row) : SQL_FAILED;

		sqlite3_finalize(row);
		if (step == SQL_FAILED)
			return false;
		if (step == SQL_ROW)
			json_array_append_new(list,
			    json_pack("{so so* so* so*}", "table", mg_json_text(table->name),
				"inserted", count_or_none(table->inserted), "updated",
				count_or_none(table->updated), "deleted",
				count_or_none(table->deleted)));
	}
	if (effects->more_tables)
		json_array_append_new(list, json_string("and more"));
	return true;
}

static void
add_object(json_t *changes, const char *kind, const char *object)
{
	json_t *list = json_object_get(changes, kind);

	if (list == NULL && json_object_set_new(changes, kind, list = json_array()) != 0)
		return;
	if (json_array_size(list) <= MOST_OBJECTS)
		json_array_append_new(
		    list, json_string(json_array_size(list) < MOST_OBJECTS ? object : "and more"));
}

static bool
report_schema(struct effects *effects, json_t *changes)
{
	json_auto_t *now = json_object();
	json_t *before = json_object_get(effects->old_schema, "schema"), *after, *hash;
	const char *object;

	if (!schema_describe(effects->worker, now))
		return false;
	after = json_object_get(now, "schema");
	json_object_foreach(after, object, hash)
		if (!json_equal(hash, json_object_get(before, object)))
			add_object(changes,
			    json_object_get(before, object) == NULL ? "created" : "altered",
			    object);
	json_object_foreach(before, object, hash)
		if (json_object_get(after, object) == NULL)
			add_object(changes, "dropped", object);
	return true;
}

bool
effects_report(struct effects *effects)
{
	struct worker *worker = effects->worker;
	const struct mg_buffer *rows = &worker->reply.bytes;
	json_auto_t *tables = json_array(), *schema = json_object(), *report = NULL;
	MG_AUTO_BUFFER text = { 0 };

	if (!report_tables(effects, tables) ||
	    (effects->old_schema != NULL && !report_schema(effects, schema)))
		return false;
	report = json_pack("{sO sO* sO*}", "tables", tables, "schema",
	    json_object_size(schema) > 0 ? schema : NULL, "samples",
	    json_array_size(effects->named) > 0 ? effects->named : NULL);
	if (worker->reply.in_file)
		return mg_fail(&worker->error, MG_RESULT_LIMIT_EXCEEDED, "too many rows came back");
	mg_buffer_add(&text, rows->data, rows->length);
	mg_buffer_puts(&text, ",");
	mg_json_append(&text, report, JSON_EMBED | JSON_REAL_PRECISION(15));
	if (text.failed || effects->failed)
		return job_fail_memory(worker);
	return job_return(worker, text.data, text.length);
}

void
effects_close(struct effects *effects)
{
	if (effects == NULL)
		return;
	sqlite3_preupdate_hook(effects->worker->db, NULL, NULL);
	for (size_t i = 0; i < effects->table_count; i++)
		free(effects->tables[i].name);
	for (size_t i = 0; i < effects->sample_count; i++) {
		json_decref(effects->samples[i].before);
		json_decref(effects->samples[i].after);
	}
	json_decref(effects->named);
	json_decref(effects->old_schema);
	free(effects);
}
