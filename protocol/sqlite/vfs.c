#include "protocol/sqlite/vfs.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "protocol/system/file.h"

/* The layouts and the locks are those of https://sqlite.org/walformat.html */
#define WAL_HEADER_SIZE 32
#define WAL_SALT_OFFSET 16
#define FRAME_HEADER_SIZE 24
#define FRAME_SALT_OFFSET 8
#define CHECKPOINT_LOCK 1
#define RECOVERY_LOCK 2
#define FIRST_SNAPSHOT_LOCK 4
#define EMPTIED_INDEX_SIZE 3 /* what the first connection cuts the index down to */

#define NAME_SIZE 512
#define CHUNK_SIZE 16384

/* It lies behind the unix VFS's own file, whose methods it replaces with an edited copy. */
struct file {
	sqlite3_io_methods methods;
	const sqlite3_io_methods *inner;
	sqlite3_filename name;
	bool checkpointing; /* a database */
	bool restarted; /* a WAL whose header is written and not yet synced */
};

static sqlite3_vfs *unix_vfs;
/* The header of the WAL index that this thread last reset. It counts only commits that were synced,
 * or that mgd is syncing. If that fails, or mgd dies first, mgd blanks the header. It serves
 * one recovery, since a later one, or a child's, may follow such a failure. */
static _Thread_local struct mg_wal_index published;

static struct file *
file_of(sqlite3_file *handle)
{
	return (struct file *)((char *)handle + unix_vfs->szOsFile);
}

/* Only to save work: without this, each first connection would write its whole WAL again. */
static int
remember_and_truncate(int fd, off_t size)
{
	struct mg_wal_index copies[2];

	if (size == EMPTIED_INDEX_SIZE && pread(fd, copies, sizeof copies, 0) == sizeof copies &&
	    memcmp(&copies[0], &copies[1], sizeof *copies) == 0)
		published = copies[0];
	return ftruncate(fd, size);
}

/* 1 if the published salt is at that offset, 0 if not, and -1 if it cannot be read. */
static int
has_salt(int wal, off_t offset)
{
	uint64_t salt;
	ssize_t length = pread(wal, &salt, sizeof salt, offset);

	return length == -1 ? -1 : length == sizeof salt && salt == published.salt;
}

/* Where the frames begin that may not be on the disk, or -1 if there are none. */
static off_t
first_doubt(int wal)
{
	off_t page_size = mg_wal_page_size(&published);
	off_t end = WAL_HEADER_SIZE + published.frames * (FRAME_HEADER_SIZE + page_size);

	if (published.frames == 0 || has_salt(wal, WAL_SALT_OFFSET) != 1)
		return 0;
	return has_salt(wal, end + FRAME_SALT_OFFSET) == 0 ? -1 : end;
}

static bool
rewrite(int fd, off_t start)
{
	char bytes[CHUNK_SIZE];
	off_t at = start;
	ssize_t length;

	while ((length = pread(fd, bytes, sizeof bytes, at)) > 0 &&
	    (length = pwrite(fd, bytes, (size_t)length, at)) > 0)
		at += length;
	return length == 0 && (at == start || fdatasync(fd) == 0);
}

/* Nobody writes meanwhile, since recovery holds the write lock. A WAL has no locks of its own for
 * close() to drop. */
static int
prepare_recovery(const struct file *database)
{
	int wal = open(sqlite3_filename_wal(database->name), O_RDWR | O_CLOEXEC);
	int result = SQLITE_OK;
	off_t start;

	if (wal == -1)
		return SQLITE_CANTOPEN;
	if ((start = first_doubt(wal)) != -1 && !rewrite(wal, start))
		result = errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_FSYNC;
	close(wal);
	published = (struct mg_wal_index){ 0 };
	return result;
}

static int
database_lock(sqlite3_file *handle, int first, int count, int flags)
{
	struct file *file = file_of(handle);
	int result = file->inner->xShmLock(handle, first, count, flags);
	bool taken = result == SQLITE_OK && flags == (SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE);

	if (first == CHECKPOINT_LOCK && count == 1)
		file->checkpointing = taken;
	/* A checkpoint asks for the lock of each older snapshot. Refused with plain SQLITE_BUSY, it
	 * would copy as far as that snapshot; with any other code, it gives up. */
	if (result == SQLITE_BUSY && file->checkpointing && first >= FIRST_SNAPSHOT_LOCK &&
	    count == 1)
		return SQLITE_BUSY_SNAPSHOT;
	if (taken && first <= RECOVERY_LOCK && RECOVERY_LOCK < first + count &&
	    (result = prepare_recovery(file)) != SQLITE_OK)
		file->inner->xShmLock(
		    handle, first, count, SQLITE_SHM_UNLOCK | SQLITE_SHM_EXCLUSIVE);
	return result;
}

static int
wal_write(sqlite3_file *handle, const void *bytes, int length, sqlite3_int64 offset)
{
	struct file *file = file_of(handle);

	file->restarted |= offset == 0;
	return file->inner->xWrite(handle, bytes, length, offset);
}

static bool
sync_folder_of(const char *name)
{
	char copy[NAME_SIZE + sizeof "-wal"];

	sqlite3_snprintf(sizeof copy, copy, "%s", name);
	return mg_folder_sync(dirname(copy));
}

/* A commit survives a power cut only if the WAL's name does, and the removal of any rollback
 * journal. SQLite syncs a new header before it writes any frame, so that is the moment for both. */
static int
wal_sync(sqlite3_file *handle, int flags)
{
	struct file *file = file_of(handle);

	if (file->restarted && !sync_folder_of(file->name))
		return SQLITE_IOERR_DIR_FSYNC;
	file->restarted = false;
	return file->inner->xSync(handle, flags);
}

static int
vfs_open(sqlite3_vfs *vfs, sqlite3_filename name, sqlite3_file *handle, int flags, int *out_flags)
{
	struct file *file = file_of(handle);
	int result;

	(void)vfs;
	/* Asked to create a WAL, even one that exists, "unix" syncs the folder at the first commit.
	 * With a process per query that is every commit; wal_sync() does it when needed. */
	if ((flags & SQLITE_OPEN_WAL) && access(name, F_OK) == 0)
		flags &= ~SQLITE_OPEN_CREATE;
	result = unix_vfs->xOpen(unix_vfs, name, handle, flags, out_flags);
	if (result != SQLITE_OK || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
		return result;
	*file = (struct file){ .methods = *handle->pMethods, .inner = handle->pMethods };
	file->name = name;
	handle->pMethods = &file->methods;
	if (flags & SQLITE_OPEN_WAL) {
		file->methods.xWrite = wal_write;
		file->methods.xSync = wal_sync;
	} else {
		file->methods.xShmLock = database_lock;
	}
	return SQLITE_OK;
}

static int
vfs_pathname(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
	(void)vfs;
	if (strlen(name) >= (size_t)size)
		return SQLITE_CANTOPEN;
	memcpy(out, name, strlen(name) + 1);
	return SQLITE_OK;
}

int
mg_vfs_register(void)
{
	static sqlite3_vfs vfs;

	if ((unix_vfs = sqlite3_vfs_find("unix")) == NULL)
		return SQLITE_ERROR;
	unix_vfs->xSetSystemCall(unix_vfs, "ftruncate", (sqlite3_syscall_ptr)remember_and_truncate);
	vfs = *unix_vfs;
	vfs.zName = "mudguard";
	vfs.szOsFile += (int)sizeof(struct file);
	vfs.mxPathname = NAME_SIZE;
	vfs.xOpen = vfs_open;
	vfs.xFullPathname = vfs_pathname;
	return sqlite3_vfs_register(&vfs, true);
}
