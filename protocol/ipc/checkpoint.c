#include "protocol/ipc/checkpoint.h"

#include <stddef.h>

/* The WAL index has a lock for each reader's snapshot from here on. */
#define FIRST_SNAPSHOT_LOCK 4

struct methods {
	sqlite3_io_methods own; /* first, so that a pointer to it is one to the whole */
	const sqlite3_io_methods *inner;
};

/* A checkpoint asks for the lock of each older snapshot. Refused with plain SQLITE_BUSY, it would
 * copy as far as that snapshot; with any other code, it gives up. */
static int
lock_or_give_up(sqlite3_file *file, int offset, int count, int flags)
{
	const struct methods *methods = (const struct methods *)file->pMethods;
	int result = methods->inner->xShmLock(file, offset, count, flags);

	return result == SQLITE_BUSY && offset >= FIRST_SNAPSHOT_LOCK && count == 1
	    ? SQLITE_BUSY_SNAPSHOT
	    : result;
}

int
mg_checkpoint(sqlite3 *db, int mode, int *frames)
{
	struct methods methods;
	sqlite3_file *file;
	int result = sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file);

	if (result != SQLITE_OK)
		return result;
	methods = (struct methods){ *file->pMethods, file->pMethods };
	methods.own.xShmLock = lock_or_give_up;
	file->pMethods = &methods.own;
	result = sqlite3_wal_checkpoint_v2(db, "main", mode, frames, NULL);
	file->pMethods = methods.inner;
	return result;
}
