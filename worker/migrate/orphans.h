/* worker/migrate/orphans.h: rows that break a foreign key.
 * A migration runs with enforcement off, because dropping a parent table to rebuild it would
 * otherwise delete its children. In return it may leave no orphan that it did not find. An orphan
 * is known by the values of its key alone, so it stays the same one when its table is rebuilt or
 * renamed. In a table without rowids, SQLite does not say which row it is, so those are counted. */
#pragma once
#include "worker/worker.h"

struct orphans {
	bool noted;
	struct mg_buffer keys; /* sorted 8-byte hashes, one for each orphan */
};

/* Whether a statement could make an orphan. Those that cannot need no scan of the data. */
bool orphans_possible(const char *sql, size_t length);
/* Notes those that exist now. */
bool orphans_note(struct worker *, struct orphans *);
/* Fails, naming the tables, if there is one that was not noted. */
bool orphans_check(struct worker *, const struct orphans *);
