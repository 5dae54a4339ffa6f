/* protocol/ipc/rewrite.h: after a failed sync, Linux keeps the pages in its cache but marks them
 * clean, so a later sync succeeds without them. SQLite comes to rely on such pages when WAL
 * recovery finds a commit whose sync failed, and later commits are appended to it.
 * Writing the same bytes again makes the next sync cover them. Nobody else may write meanwhile.
 * The functions return SQLite's result codes. */
#pragma once
#include <sqlite3.h>

/* The methods are those that do the file's plain I/O. */
int mg_rewrite(const sqlite3_io_methods *, sqlite3_file *, sqlite3_int64 start, sqlite3_int64 end);
/* The whole of an open WAL, which is then synced. */
int mg_rewrite_wal(sqlite3 *);
