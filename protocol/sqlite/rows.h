/* protocol/sqlite/rows.h: what tools/sqlite/ adds to SQLite, which does not count the rows
 * that it reads. docs/usage.md says what counts as a row. */
#pragma once
#include <stdint.h>

struct sqlite3;

struct mg_rows {
	uint64_t read, written;
};

/* By all of this thread's connections, ever. Rolling back takes nothing off. */
extern _Thread_local struct mg_rows mg_sqlite_rows __attribute__((tls_model("initial-exec")));

/* Sets what sqlite3_changes64() gives, which even the EXPLAIN of a write changes. */
void mg_sqlite_set_changes(struct sqlite3 *, int64_t);
