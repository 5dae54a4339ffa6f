/* worker/db/sql.h: running SQL under the control block. Every statement, the tenant's or
 * Mudguard's own, is stepped by sql_advance(), so none can miss a poison or the deadline.
 * The other functions are for Mudguard's own SQL, which the authorizer lets through: never put a
 * tenant's text in it. A tenant's statements go through worker/run/statement.h. */
#pragma once
#include "protocol/sqlite/statement.h"
#include "worker/worker.h"

enum sql_step {
	SQL_FAILED, /* the error is set */
	SQL_ROW,
	SQL_DONE,
};

enum sql_step sql_advance(struct worker *, sqlite3_stmt *, bool trusted);

/* Plans one statement on worker->db, or returns NULL. The caller binds and finalizes it. */
sqlite3_stmt *sql_prepare(struct worker *, const char *sql);
/* The same for SQL from sqlite3_mprintf(), in which every name is quoted. It frees that. */
sqlite3_stmt *sql_prepare_made(struct worker *, char *sql);
/* One step. The statement may also be of a connection given to connection_watch(). */
enum sql_step sql_step(struct worker *, sqlite3_stmt *);
/* A column of the present row, or "" for NULL. */
const char *sql_text(sqlite3_stmt *row, int column);
/* Steps to the end, dropping any rows, and finalizes. Fails on NULL, so sql_prepare() can feed it.
 */
bool sql_finish(struct worker *, sqlite3_stmt *);
/* Runs one statement on worker->db, dropping any rows. */
bool sql_exec(struct worker *, const char *sql);
/* The same, giving the first column of the first row, or 0 if there is no row. */
bool sql_integer(struct worker *, const char *sql, int64_t *out);
/* The same for PRAGMA name = value. */
bool sql_set(struct worker *, const char *name, int64_t value);

/* Even a read opens the temporary database, which PRAGMA database_list then shows. */
bool sql_temp_is_open(struct worker *);
/* Makes worker->db turn a real into text as older versions of SQLite did. */
void sql_keep_digits(struct worker *);
/* Reads the schema again if another connection has changed it. Not even BEGIN IMMEDIATE does. */
bool sql_refresh_schema(struct worker *);
/* By the schema as it is now. */
bool sql_has_table(struct worker *, const char *name, bool *out);

/* Where SQLite's message hints that a double-quoted string is the cause; or NULL. */
const char *sql_string_hint(const char *message);
/* After a failure: clears the error and returns true if the tenant's schema or rows caused it, or
 * with "anyway". A job that was stopped stays so. */
bool sql_forgive(struct worker *, bool anyway);
/* Sets the error from the failure of a call on that connection, and returns false. */
bool sql_fail(struct worker *, sqlite3 *, int result);
