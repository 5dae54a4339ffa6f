#include "protocol/ipc/rewrite.h"

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#define CHUNK_SIZE 16384
#define WAL_HEADER_SIZE 32
#define WAL_PAGE_SIZE_OFFSET 8
#define FRAME_HEADER_SIZE 24 /* it starts with the page's number */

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

static sqlite3_file *
file_of(sqlite3 *db, int which)
{
	sqlite3_file *file = NULL;

	sqlite3_file_control(db, "main", which, &file);
	return file != NULL && file->pMethods != NULL ? file : NULL;
}

int
mg_rewrite_wal(sqlite3 *db)
{
	sqlite3_file *wal = file_of(db, SQLITE_FCNTL_JOURNAL_POINTER);
	int result;

	if (wal == NULL)
		return SQLITE_OK;
	result = mg_rewrite(wal->pMethods, wal, 0, INT64_MAX);
	return result == SQLITE_OK ? wal->pMethods->xSync(wal, SQLITE_SYNC_NORMAL) : result;
}

/* 0 past the end. */
static sqlite3_int64
read_number(sqlite3_file *wal, sqlite3_int64 offset)
{
	uint32_t number;

	return wal->pMethods->xRead(wal, &number, sizeof number, offset) == SQLITE_OK
	    ? be32toh(number)
	    : 0;
}

static void
rewrite_checkpointed(sqlite3_file *database, sqlite3_file *wal)
{
	sqlite3_int64 size = read_number(wal, WAL_PAGE_SIZE_OFFSET), page;

	for (sqlite3_int64 at = WAL_HEADER_SIZE; (page = read_number(wal, at)) != 0;
	     at += FRAME_HEADER_SIZE + size)
		mg_rewrite(database->pMethods, database, (page - 1) * size, page * size);
}

int
mg_checkpoint(sqlite3 *db, int mode, int *frames)
{
	int result = sqlite3_wal_checkpoint_v2(db, "main", mode, frames, NULL);
	sqlite3_file *wal;

	if (result != SQLITE_OK && sqlite3_extended_errcode(db) == SQLITE_IOERR_FSYNC &&
	    (wal = file_of(db, SQLITE_FCNTL_JOURNAL_POINTER)) != NULL)
		rewrite_checkpointed(file_of(db, SQLITE_FCNTL_FILE_POINTER), wal);
	return result;
}
