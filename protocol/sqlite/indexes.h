/* protocol/sqlite/indexes.h: keeping SQLite's planner from an index of the main database, on one
 * connection, until its schema is next read. Writes still keep the index up to date and unique.
 * Statements that are planned already are not changed. */
#pragma once

struct sqlite3;

/* Returns what showing it takes; or 0 if it is hidden already, or does not exist. */
int mg_sqlite_hide_index(struct sqlite3 *, const char *name);
void mg_sqlite_show_index(struct sqlite3 *, const char *name, int hidden);
