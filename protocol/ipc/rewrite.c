#include "protocol/ipc/rewrite.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#define CHUNK_SIZE 16384

int
mg_rewrite(
    const sqlite3_io_methods *methods, sqlite3_file *file, sqlite3_int64 start, sqlite3_int64 end)
{
	char bytes[CHUNK_SIZE];
	sqlite3_int64 size = 0;
	int result = methods->xFileSize(file, &size);

	end = MIN(end, size);
	for (sqlite3_int64 at = start; result == SQLITE_OK && at < end; at += CHUNK_SIZE) {
		int length = (int)MIN(end - at, CHUNK_SIZE);

		if ((result = methods->xRead(file, bytes, length, at)) == SQLITE_OK)
			result = methods->xWrite(file, bytes, length, at);
	}
	return result;
}

int
mg_rewrite_wal(sqlite3 *db)
{
	sqlite3_file *wal = NULL;
	int result;

	sqlite3_file_control(db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &wal);
	if (wal == NULL || wal->pMethods == NULL)
		return SQLITE_OK;
	result = mg_rewrite(wal->pMethods, wal, 0, INT64_MAX);
	return result == SQLITE_OK ? wal->pMethods->xSync(wal, SQLITE_SYNC_NORMAL) : result;
}
