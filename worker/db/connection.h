/* worker/db/connection.h: the worker's one connection to its tenant's database.
 * Invariant: it never checkpoints of its own accord, writes the WAL only while the worker holds
 * the turn, and commits only through worker/run/transaction.h or connection_vacuum(). */
#pragma once
#include "worker/worker.h"

/* In the fork server: sets up the library for the workers that it will fork, and opens nothing. */
bool connection_init_library(struct worker *);

/* Opens MG_FILE_DATABASE as worker->db, unless it is open. A lost file is an error, and any
 * other is put in WAL mode. Mudguard's tables are made by the first write. */
bool connection_open(struct worker *);
/* Fails if someone has deleted, replaced or emptied the open file. A commit to it would be lost,
 * and so would the WAL that a checkpoint empties. */
bool connection_in_place(struct worker *);
/* Rolls back, and closes it without a checkpoint. Finalize your statements first. */
void connection_close(struct worker *);
/* Puts a connection of the op's own under the block's control, for long statements and lock
 * waits. Open it by a relative name, with the default VFS. It has no authorizer. */
void connection_watch(struct worker *, sqlite3 *);
/* Whether "text" that names no column is a string. It starts as the tenant's setting says. */
void connection_allow_strings(struct worker *, bool allow);
/* Stored tables and indexes may always have such strings. ALTER TABLE and VACUUM parse their text
 * again as if it were new, and need this while they run. */
void connection_allow_stored_strings(struct worker *, bool allow);
/* Takes the tenant's new settings, between a session's jobs. */
void connection_update(struct worker *, const struct mg_open *);
/* Makes the connection as good as new for another request. False if that cannot be done. */
bool connection_renew(struct worker *);

/* Takes the turn, and leaves it held. */
bool connection_vacuum(struct worker *);
/* Takes the turn and copies the whole WAL to the database, waiting at most that long for readers.
 * On success the next writer restarts the WAL; with truncate, or if it was long, it is empty. */
bool connection_checkpoint(struct worker *, int64_t wait_ms, bool truncate);
