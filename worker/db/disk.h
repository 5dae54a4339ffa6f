/* worker/db/disk.h: a worker's VFS, a thin layer over protocol/sqlite/vfs.h. It takes the space
 * for each write from worker/db/space.h, and refuses to write the tenant's WAL without the turn,
 * whatever the SQL above it thought it was doing. */
#pragma once
#include "worker/worker.h"

/* A WAL is cut back when it is longer than this. That is above the size at which mgd checkpoints,
 * since a sync is cheaper when the file does not grow. */
#define DISK_WAL_KEPT_BYTES (INT64_C(8) << 20)

/* Makes it the default VFS, acting for that worker. Returns SQLite's result code. */
int disk_register(struct worker *);
/* Marks worker->db's file as the tenant's, before it is first read. */
void disk_guard(struct worker *);
/* Tells mgd, with the next RELEASE or DONE, that the WAL has this many frames. */
void disk_report_wal(struct worker *, int64_t frames);
/* Reports a WAL that is due for one, whatever its length. */
void disk_ask_for_checkpoint(struct worker *);
bool disk_wal_is_long(const struct worker *);
/* The sizes of the tenant's files, with what this worker has yet to commit. False if they are not
 * open. */
bool disk_measure(struct worker *, struct mg_database_size *);
