#include "worker/migrate/orphans.h"

#include <stdlib.h>

#include "protocol/text/lexer.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/migrate/ledger.h"

#define KEY_SIZE sizeof(uint64_t)

/* One pass over the database: it either collects keys, or matches them with those noted before. */
struct scan {
	struct worker *worker;
	struct mg_buffer *collected;
	const struct mg_buffer *noted;
	size_t *matched; /* at the first of a run of equal keys, how many of them were seen */
};

/* Reads the key columns of one table's rows. */
struct key_reader {
	sqlite3_stmt *select;
	struct mg_buffer key_ids; /* for each column of the select, an int: its foreign key */
	struct mg_buffer values;
};

bool
orphans_possible(const char *sql, size_t length)
{
	static const char *const harmless[] = { "CREATE", "SELECT", "PRAGMA", "ANALYZE", "REINDEX",
		"VACUUM", "SAVEPOINT", "RELEASE", NULL };
	static const char *const without_rows[] = { "VIEW", "TRIGGER", NULL };
	struct mg_lexer lexer = { sql, sql + length };
	struct mg_token token = mg_lexer_next(&lexer);
	bool adds_column = false;

	if (mg_token_is(token, "DROP"))
		return !mg_token_in(mg_lexer_next(&lexer), without_rows);
	if (!mg_token_is(token, "ALTER"))
		return !mg_token_in(token, harmless);
	while ((token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END &&
	    token.kind != MG_TOKEN_SEMICOLON) {
		if (mg_token_is(token, "REFERENCES"))
			return true;
		adds_column |= mg_token_is(token, "ADD");
	}
	return !adds_column;
}

static int
compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, KEY_SIZE);
}

static bool
match_noted(struct scan *scan, const void *key)
{
	size_t count = scan->noted->length / KEY_SIZE, low = 0, next;

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (compare_keys(scan->noted->data + middle * KEY_SIZE, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	next = low + scan->matched[low]++;
	return next < count && compare_keys(scan->noted->data + next * KEY_SIZE, key) == 0;
}

/* Whether the orphan with these values is acceptable. Collecting accepts all. */
static bool
accept_orphan(struct scan *scan, const char *values, size_t length)
{
	struct mg_id hash = mg_id_hash(length > 0 ? values : "", length);

	if (scan->collected == NULL)
		return match_noted(scan, hash.bytes);
	mg_buffer_add(scan->collected, hash.bytes, KEY_SIZE);
	return true;
}

static bool
open_reader(struct worker *worker, const char *table, struct key_reader *reader)
{
	enum {
		COLUMN_ID = 0,
		COLUMN_FROM = 3
	};
	sqlite3_stmt *keys =
	    sql_prepare_made(worker, sqlite3_mprintf("PRAGMA main.foreign_key_list(%Q)", table));
	sqlite3_str *select = sqlite3_str_new(worker->db);
	enum sql_step step = SQL_FAILED;

	while (keys != NULL && (step = sql_step(worker, keys)) == SQL_ROW) {
		int id = sqlite3_column_int(keys, COLUMN_ID);

		sqlite3_str_appendf(select, "%s \"%w\"",
		    reader->key_ids.length == 0 ? "SELECT" : ",",
		    sqlite3_column_text(keys, COLUMN_FROM));
		mg_buffer_add(&reader->key_ids, &id, sizeof id);
	}
	sqlite3_finalize(keys);
	sqlite3_str_appendf(select, " FROM main.\"%w\" WHERE _rowid_ = ?", table);
	if (step != SQL_DONE) {
		sqlite3_free(sqlite3_str_finish(select));
		return false;
	}
	reader->select = sql_prepare_made(worker, sqlite3_str_finish(select));
	return reader->select != NULL && (!reader->key_ids.failed || job_fail_memory(worker));
}

/* As text, because a rebuild may give the column another type. */
static bool
read_key(struct worker *worker, struct key_reader *reader, int64_t rowid, int key_id)
{
	const int *ids = (const int *)reader->key_ids.data;
	enum sql_step step;

	sqlite3_bind_int64(reader->select, 1, rowid);
	step = sql_step(worker, reader->select);
	for (int i = 0; step == SQL_ROW && i < (int)(reader->key_ids.length / sizeof *ids); i++) {
		const unsigned char *text =
		    ids[i] == key_id ? sqlite3_column_text(reader->select, i) : NULL;

		if (text != NULL)
			mg_buffer_add(&reader->values, text,
			    (size_t)sqlite3_column_bytes(reader->select, i) + 1);
	}
	sqlite3_reset(reader->select);
	return step != SQL_FAILED && (!reader->values.failed || job_fail_memory(worker));
}

static bool
accept_row(struct scan *scan, const char *table, sqlite3_stmt *orphan, struct key_reader *reader)
{
	enum {
		COLUMN_ROWID = 1,
		COLUMN_PARENT,
		COLUMN_KEY
	};
	struct worker *worker = scan->worker;

	reader->values.length = 0;
	if (sqlite3_column_type(orphan, COLUMN_ROWID) != SQLITE_NULL &&
	    ((reader->select == NULL && !open_reader(worker, table, reader)) ||
		!read_key(worker, reader, sqlite3_column_int64(orphan, COLUMN_ROWID),
		    sqlite3_column_int(orphan, COLUMN_KEY))))
		return false;
	return accept_orphan(scan, reader->values.data, reader->values.length) ||
	    mg_fail(&worker->error, MG_CONSTRAINT_FAILED,
		"FOREIGN KEY constraint failed: it leaves rows of %s that refer to missing rows of %s "
		"(ON DELETE and ON UPDATE actions do not run in a migration)",
		table, sqlite3_column_text(orphan, COLUMN_PARENT));
}

/* SQLite cannot check a key whose parent columns have no unique index, and refuses writes to its
 * table. That counts as one orphan, unless the table is empty and a later file may yet mend it. */
static bool
accept_mismatch(struct scan *scan, const char *table)
{
	static const char mismatch[] = "\xff mismatch";
	struct worker *worker = scan->worker;
	struct mg_error cause = worker->error;
	sqlite3_stmt *any;
	enum sql_step step;

	if (cause.code != MG_SQL_ERROR)
		return false;
	worker->error.code = MG_OK;
	any = sql_prepare_made(worker, sqlite3_mprintf("SELECT 1 FROM main.\"%w\"", table));
	step = any != NULL ? sql_step(worker, any) : SQL_FAILED;
	sqlite3_finalize(any);
	if (step != SQL_ROW)
		return step == SQL_DONE;
	return accept_orphan(scan, mismatch, sizeof mismatch) ||
	    mg_fail(&worker->error, MG_CONSTRAINT_FAILED, "%s", cause.message);
}

static bool
scan_table(struct scan *scan, const char *table)
{
	struct worker *worker = scan->worker;
	sqlite3_stmt *orphan =
	    sql_prepare_made(worker, sqlite3_mprintf("PRAGMA main.foreign_key_check(%Q)", table));
	struct key_reader reader = { 0 };
	enum sql_step step;

	if (orphan == NULL)
		return accept_mismatch(scan, table);
	while ((step = sql_step(worker, orphan)) == SQL_ROW &&
	    accept_row(scan, table, orphan, &reader))
		continue;
	sqlite3_finalize(orphan);
	sqlite3_finalize(reader.select);
	mg_buffer_free(&reader.key_ids);
	mg_buffer_free(&reader.values);
	return step == SQL_DONE;
}

static bool
scan_all(struct scan *scan)
{
	struct worker *worker = scan->worker;
	sqlite3_stmt *rows = sql_prepare(worker, "PRAGMA main.foreign_key_check");
	enum sql_step step = rows != NULL ? sql_step(worker, rows) : SQL_FAILED;

	/* Most databases have none, and one statement shows that. */
	sqlite3_finalize(rows);
	if (step == SQL_DONE || (step == SQL_FAILED && worker->error.code != MG_SQL_ERROR))
		return step == SQL_DONE;
	worker->error.code = MG_OK;
	rows = sql_prepare(worker,
	    "SELECT name FROM main.sqlite_master WHERE type = 'table' AND rootpage > 0 "
	    "AND " TENANT_OBJECT);
	while (rows != NULL && (step = sql_step(worker, rows)) == SQL_ROW &&
	    scan_table(scan, (const char *)sqlite3_column_text(rows, 0)))
		continue;
	sqlite3_finalize(rows);
	return step == SQL_DONE;
}

bool
orphans_note(struct worker *worker, struct orphans *orphans)
{
	struct mg_buffer *keys = &orphans->keys;

	if (!scan_all(&(struct scan){ .worker = worker, .collected = keys }))
		return false;
	if (keys->failed)
		return job_fail_memory(worker);
	if (keys->length > 0)
		qsort(keys->data, keys->length / KEY_SIZE, KEY_SIZE, compare_keys);
	orphans->noted = true;
	return true;
}

bool
orphans_check(struct worker *worker, const struct orphans *orphans)
{
	struct scan scan = { .worker = worker,
		.noted = &orphans->keys,
		.matched = calloc(orphans->keys.length / KEY_SIZE + 1, sizeof(size_t)) };
	bool ok = scan.matched != NULL ? scan_all(&scan) : job_fail_memory(worker);

	free(scan.matched);
	return ok;
}
