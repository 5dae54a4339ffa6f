/* protocol/ipc/checkpoint.h: checkpoints that copy all of the WAL or none of it.
 * When a reader cuts one short, SQLite syncs nothing, but never copies those pages again. If the
 * kernel then fails to write them, they are lost once the WAL is emptied. A whole checkpoint counts
 * only after its sync, so whatever interrupts it, the next one starts from the WAL again. */
#pragma once
#include <sqlite3.h>

/* sqlite3_wal_checkpoint_v2(). With a reader in the way, it gives a kind of SQLITE_BUSY. */
int mg_checkpoint(sqlite3 *, int mode, int *frames);
