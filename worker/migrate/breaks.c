#include "worker/migrate/breaks.h"

#include <endian.h>

#include "protocol/api/id.h"
#include "protocol/text/lexer.h"
#include "worker/db/needs.h"
#include "worker/db/sql.h"
#include "worker/job.h"

#define KEY_SIZE sizeof(uint64_t)
#define NO_TRIGGER "cannot modify * because it is a view"

enum {
	COLUMN_TYPE,
	COLUMN_NAME,
	COLUMN_USE,
	COLUMN_KEY,
	COLUMN_TEST
};

/* The least that shows whether a use works. */
enum test {
	TEST_NONE,
	TEST_PLAN_READ,
	TEST_READ,
	TEST_PLAN_INSERT,
	TEST_PLAN_WRITES,
};

static const char uses_sql[] =
    "SELECT type, name, use, use || lower(name), CASE WHEN use = 'reading' THEN"
    "  CASE WHEN type = 'view' THEN 1 WHEN rootpage = 0 THEN 2 ELSE 0 END"
    " WHEN name COLLATE NOCASE IN (SELECT tbl_name FROM main.sqlite_schema WHERE type = 'trigger')"
    "  THEN 4 WHEN type = 'table' AND sql LIKE '%REFERENCES%' THEN 3 ELSE 0 END"
    " FROM main.sqlite_schema, (SELECT 'reading' AS use UNION ALL SELECT 'writing to')"
    " WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'";

static bool
can_break(const char *sql, size_t length)
{
	struct mg_lexer lexer = { sql, sql + length };
	struct mg_token first = mg_lexer_next(&lexer);

	return mg_token_is(first, "DROP") || mg_token_is(first, "ALTER") ||
	    (mg_token_is(first, "CREATE") && mg_token_is(mg_lexer_next(&lexer), "TRIGGER"));
}

/* Frees the text. A view need not have a trigger for every kind of write. */
static bool
attempt(struct worker *worker, char *sql, bool run)
{
	sqlite3_stmt *statement = sql_prepare_made(worker, sql);
	bool ok = statement != NULL && (!run || sql_step(worker, statement) != SQL_FAILED);

	sqlite3_finalize(statement);
	return ok ||
	    (sqlite3_strglob(NO_TRIGGER, worker->error.message) == 0 && sql_forgive(worker, false));
}

static bool
works(struct worker *worker, const char *name, enum test test)
{
	if (test == TEST_NONE)
		return true;
	if (test == TEST_PLAN_READ || test == TEST_READ)
		return attempt(worker, sqlite3_mprintf("SELECT * FROM main.\"%w\" LIMIT 1", name),
		    test == TEST_READ);
	return attempt(worker, sqlite3_mprintf("INSERT INTO main.\"%w\" DEFAULT VALUES", name),
		   false) &&
	    (test == TEST_PLAN_INSERT ||
		(attempt(worker, sqlite3_mprintf("DELETE FROM main.\"%w\"", name), false) &&
		    attempt(worker, needs_update_of(worker, name), false)));
}

static bool
try_use(
    struct worker *worker, sqlite3_stmt *row, struct mg_buffer *note, const struct mg_buffer *noted)
{
	const char *name = (const char *)sqlite3_column_text(row, COLUMN_NAME);
	const char *text = (const char *)sqlite3_column_text(row, COLUMN_KEY);
	struct mg_error cause;
	struct mg_id key;

	if (name == NULL || text == NULL)
		return job_fail_memory(worker);
	key = mg_id_hash(text, strlen(text));
	if (works(worker, name, (enum test)sqlite3_column_int(row, COLUMN_TEST)))
		return note == NULL || mg_buffer_add(note, &key, KEY_SIZE) ||
		    job_fail_memory(worker);
	cause = worker->error;
	if (!sql_forgive(worker, false))
		return false;
	return noted == NULL || memmem(noted->data, noted->length, &key, KEY_SIZE) == NULL ||
	    mg_fail(&worker->error, MG_SQL_ERROR,
		"%s %s %s worked before this migration, and now fails: %s; if a later one mends "
		"it, add the line \"-- mg:allow-broken-schema\"",
		sqlite3_column_text(row, COLUMN_USE), sqlite3_column_text(row, COLUMN_TYPE), name,
		cause.message);
}

static bool
try_all(struct worker *worker, struct mg_buffer *note, const struct mg_buffer *noted)
{
	enum sql_step step = SQL_FAILED;
	sqlite3_stmt *row;
	int enforced;

	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, -1, &enforced);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, worker->open.foreign_keys, NULL);
	row = sql_prepare(worker, uses_sql);
	while (row != NULL && (step = sql_step(worker, row)) == SQL_ROW &&
	    try_use(worker, row, note, noted))
		continue;
	sqlite3_finalize(row);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_ENABLE_FKEY, enforced, NULL);
	return step == SQL_DONE;
}

bool
breaks_note(struct worker *worker, struct breaks *breaks, const char *sql, size_t length)
{
	return breaks->working.length > 0 || (sql != NULL && !can_break(sql, length)) ||
	    try_all(worker, &breaks->working, NULL);
}

bool
breaks_check(struct worker *worker, const struct breaks *breaks)
{
	if (breaks->working.failed)
		return job_fail_memory(worker);
	return breaks->working.length == 0 || try_all(worker, NULL, &breaks->working);
}

const struct mg_buffer *
breaks_pack(struct breaks *breaks, const struct orphans *orphans)
{
	uint32_t trailer =
	    htole32((uint32_t)(2 * (breaks->working.length / KEY_SIZE) + orphans->noted));
	struct mg_buffer *packed = &breaks->packed;

	if (breaks->working.length == 0)
		return orphans->noted ? &orphans->keys : NULL;
	packed->length = 0;
	if (orphans->keys.length > 0)
		mg_buffer_add(packed, orphans->keys.data, orphans->keys.length);
	mg_buffer_add(packed, breaks->working.data, breaks->working.length);
	mg_buffer_add(packed, &trailer, sizeof trailer);
	breaks->working.failed |= packed->failed;
	return packed;
}

void
breaks_unpack(struct breaks *breaks, struct orphans *orphans)
{
	struct mg_buffer *keys = &orphans->keys;
	uint32_t trailer;
	size_t size;

	if (keys->length % KEY_SIZE != sizeof trailer)
		return;
	keys->length -= sizeof trailer;
	memcpy(&trailer, keys->data + keys->length, sizeof trailer);
	size = le32toh(trailer) / 2 * KEY_SIZE;
	if (size > keys->length)
		return;
	keys->length -= size;
	orphans->noted = le32toh(trailer) % 2 != 0;
	breaks->working.length = 0;
	mg_buffer_add(&breaks->working, keys->data + keys->length, size);
}

void
breaks_free(struct breaks *breaks)
{
	mg_buffer_free(&breaks->working);
	mg_buffer_free(&breaks->packed);
}
