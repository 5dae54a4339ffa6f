/* tools/mgctl/commands/tenants/snapshot.h: a consistent copy of a SQLite database that may be in
 * use, made without changing it.
 *
 * Opening it with SQLite, even read-only, would make or write -shm and -wal files, and could not
 * get past a hot journal. So this takes a reader's locks, as SQLite's file format documents them,
 * and copies bytes: the database, then its WAL or hot journal. A sandboxed worker recovers them. */
#pragma once
#include <stdint.h>

#include "protocol/api/error.h"

struct snapshot {
	int fd; /* an unlinked file in $TMPDIR, at its start; the caller's to close */
	int64_t wal_size, journal_size; /* of the part that follows the database */
};

bool snapshot_take(const char *path, struct snapshot *, struct mg_error *);
/* An empty, unlinked file in $TMPDIR, or -1 with errno set. */
int snapshot_temporary(void);
