#include "worker/db/disk.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "protocol/sqlite/vfs.h"
#include "protocol/system/fault.h"
#include "worker/db/space.h"
#include "worker/job.h"

/* A checkpoint tells mgd whenever the file has grown by this much, or by this part of its size.
 * Until then those bytes count twice: as used, and as owed. */
#define REPORT_EVERY_BYTES (INT64_C(256) << 10)
#define REPORT_EVERY_PART 256
/* SQLite writes a WAL frame as this header, which starts with the page number, and then the page.
 */
#define FRAME_HEADER_SIZE 24
#define GATHERED_BYTES (4 * (FRAME_HEADER_SIZE + 4096))
#define INDEX_REGION_SIZE 32768
#define DUE_FRAMES 1000 /* as in supervisor/engine/commit/checkpoint.c */

/* It lies behind the lower VFS's own file, whose methods it replaces with an edited copy. */
struct file {
	sqlite3_io_methods methods;
	const sqlite3_io_methods *inner;
	bool guarded; /* the tenant's database, or its WAL */
	int64_t size, grown; /* of any other file, and how much of that this worker added */
	enum mg_space_kind kind; /* of that growth */
	int64_t reported; /* how far a checkpoint had got in the tenant's database */
	bool restarted; /* a WAL whose last write was its header */
	uint32_t page; /* of a WAL's current frame */
};

static struct worker *owner;
static sqlite3_vfs *lower_vfs;

static struct file *
file_of(sqlite3_file *handle)
{
	return (struct file *)((char *)handle + lower_vfs->szOsFile);
}

static int64_t
size_of(sqlite3_file *handle)
{
	sqlite3_int64 size = 0;

	handle->pMethods->xFileSize(handle, &size);
	return size;
}

static void
resize(struct file *file, int64_t size)
{
	int64_t grown = MAX(file->grown + size - file->size, 0);

	owner->space.temp_bytes += grown - file->grown;
	file->grown = grown;
	file->size = size;
}

/* It leaves no hole, which could be filled later with space that was by then another's. */
static int
temporary_write(sqlite3_file *handle, const void *bytes, int length, sqlite3_int64 offset)
{
	static const char zeros[4096];
	struct file *file = file_of(handle);
	int64_t at = file->size;
	int result = SQLITE_OK;

	if (offset + length > at) {
		if (!space_take_temporary(owner, file->kind, offset + length - at))
			return SQLITE_FULL;
		resize(file, offset + length);
	}
	for (int part; result == SQLITE_OK && at < offset; at += part) {
		part = (int)MIN(offset - at, (int64_t)sizeof zeros);
		result = file->inner->xWrite(handle, zeros, part, at);
	}
	return result != SQLITE_OK ? result : file->inner->xWrite(handle, bytes, length, offset);
}

static int
file_truncate(sqlite3_file *handle, sqlite3_int64 size)
{
	struct file *file = file_of(handle);

	if (file->guarded) {
		owner->disk.changed = true;
		owner->disk.sized = false;
	} else if (size < file->size) {
		resize(file, size);
	}
	return file->inner->xTruncate(handle, size);
}

static int
file_close(sqlite3_file *handle)
{
	if (handle == owner->disk.wal)
		owner->disk.wal = NULL;
	resize(file_of(handle), 0);
	return file_of(handle)->inner->xClose(handle);
}

/* Only checkpoints write to the tenant's own file, in the order of its pages, and their space was
 * taken when those went into the WAL. Any other database is a copy. */
static int
database_write(sqlite3_file *handle, const void *bytes, int length, sqlite3_int64 offset)
{
	struct file *file = file_of(handle);

	if (!file->guarded)
		return temporary_write(handle, bytes, length, offset);
	owner->disk.changed = true;
	if (owner->turn.held &&
	    offset - file->reported > MAX(REPORT_EVERY_BYTES, offset / REPORT_EVERY_PART)) {
		file->reported = MAX(offset, size_of(handle));
		job_send(owner, &(struct mg_message){ .type = MG_MSG_WANT_SPACE }, NULL);
	}
	return file->inner->xWrite(handle, bytes, length, offset);
}

/* As of the last commit. 0 if the WAL is empty. */
static int64_t
committed_size(sqlite3_file *database)
{
	volatile void *index = NULL;
	struct mg_wal_index header;

	if (database->pMethods->xShmMap(database, 0, INDEX_REGION_SIZE, false, &index) !=
		SQLITE_OK ||
	    index == NULL)
		return 0;
	header = *(volatile struct mg_wal_index *)index;
	return header.frames == 0 ? 0 : header.pages * mg_wal_page_size(&header);
}

bool
disk_measure(struct worker *worker, struct mg_database_size *out)
{
	struct worker_disk *disk = &worker->disk;
	bool writing;

	if (disk->wal == NULL)
		return false;
	writing = disk->sized && sqlite3_txn_state(worker->db, "main") == SQLITE_TXN_WRITE;
	out->file = size_of(disk->database);
	out->wal = disk->wal_bytes = size_of(disk->wal);
	disk->database_bytes =
	    MAX(MAX(out->file, committed_size(disk->database)), writing ? disk->database_bytes : 0);
	out->owed = disk->database_bytes - out->file;
	disk->sized = worker->turn.held;
	return true;
}

void
disk_report_wal(struct worker *worker, int64_t frames)
{
	worker->reply.done.report.wal_pages = (uint32_t)frames;
	worker->reply.done.report.wrote = true;
}

void
disk_ask_for_checkpoint(struct worker *worker)
{
	disk_report_wal(worker, DUE_FRAMES);
}

bool
disk_wal_is_long(const struct worker *worker)
{
	return worker->disk.wal != NULL && size_of(worker->disk.wal) > DISK_WAL_KEPT_BYTES;
}

/* A new page needs its space twice: in the WAL now, and in the database at the checkpoint. */
static bool
take_frame(const struct file *file, int page_size, int64_t wal_end)
{
	struct worker_disk *disk = &owner->disk;
	int64_t database_end = (int64_t)file->page * page_size;

	if (!disk->sized)
		disk_measure(owner, &(struct mg_database_size){ 0 });
	if (!space_take(owner, file->page > disk->old_pages ? MG_SPACE_DATA : MG_SPACE_REWRITE,
		MAX(wal_end - disk->wal_bytes, 0) + MAX(database_end - disk->database_bytes, 0)))
		return false;
	disk->wal_bytes = MAX(disk->wal_bytes, wal_end);
	disk->database_bytes = MAX(disk->database_bytes, database_end);
	return true;
}

/* SQLite writes a frame in two calls, and each costs more than copying the page. So a commit's
 * writes are gathered here, until its sync or a read. A commit that fails before then is the
 * worker's last.
 */
static struct {
	sqlite3_int64 offset;
	int length;
	char bytes[GATHERED_BYTES];
} gathered;

static int
write_gathered(sqlite3_file *handle)
{
	int length = gathered.length;

	if (length == 0)
		return SQLITE_OK;
	gathered.length = 0;
	return file_of(handle)->inner->xWrite(handle, gathered.bytes, length, gathered.offset);
}

static int
gather(sqlite3_file *handle, const void *bytes, int length, sqlite3_int64 offset)
{
	int result;

	if ((offset != gathered.offset + gathered.length ||
		length > GATHERED_BYTES - gathered.length) &&
	    (result = write_gathered(handle)) != SQLITE_OK)
		return result;
	if (length > GATHERED_BYTES)
		return file_of(handle)->inner->xWrite(handle, bytes, length, offset);
	if (gathered.length == 0)
		gathered.offset = offset;
	memcpy(gathered.bytes + gathered.length, bytes, (size_t)length);
	gathered.length += length;
	return SQLITE_OK;
}

static int
wal_read(sqlite3_file *handle, void *bytes, int length, sqlite3_int64 offset)
{
	int result = write_gathered(handle);

	return result != SQLITE_OK ? result
				   : file_of(handle)->inner->xRead(handle, bytes, length, offset);
}

static int
wal_write(sqlite3_file *handle, const void *bytes, int length, sqlite3_int64 offset)
{
	struct file *file = file_of(handle);
	uint32_t page;

	file->restarted = offset == 0;
	if (!file->guarded)
		return temporary_write(handle, bytes, length, offset);
	if (!owner->turn.held || owner->disk.frozen)
		return SQLITE_READONLY;
	owner->disk.changed = true;
	if (length == FRAME_HEADER_SIZE) {
		memcpy(&page, bytes, sizeof page);
		file->page = be32toh(page);
	} else if (!file->restarted) {
		bool taken = take_frame(file, length, offset + length);

		/* Even if this is rolled back, only a checkpoint gives the space back. */
		if (!taken || offset > DISK_WAL_KEPT_BYTES)
			disk_report_wal(owner, offset / (FRAME_HEADER_SIZE + length) + 1);
		if (!taken)
			return SQLITE_FULL;
	}
	if (owner->phase == MG_COMMIT_CRITICAL)
		return gather(handle, bytes, length, offset);
	return file->inner->xWrite(handle, bytes, length, offset);
}

/* mgd syncs what is committed inside the fence. A new header must be on the disk before any frame.
 */
static int
wal_sync(sqlite3_file *handle, int flags)
{
	struct file *file = file_of(handle);
	int result = write_gathered(handle);

	if (result != SQLITE_OK)
		return result;
	if (!file->restarted && owner->phase == MG_COMMIT_CRITICAL)
		return mg_fault("commit") ? SQLITE_IOERR_FSYNC : SQLITE_OK;
	return file->inner->xSync(handle, flags);
}

static enum mg_space_kind
kind_of(const char *name, int flags)
{
	if (flags & SQLITE_OPEN_SUBJOURNAL)
		return MG_SPACE_REWRITE;
	return name != NULL || (flags & SQLITE_OPEN_TEMP_DB) ? MG_SPACE_COPY : MG_SPACE_READ;
}

static void
take_over(sqlite3_file *handle, const char *name, int flags)
{
	struct file *file = file_of(handle);

	*file = (struct file){ .methods = *handle->pMethods,
		.inner = handle->pMethods,
		.kind = kind_of(name, flags) };
	handle->pMethods = &file->methods;
	file->methods.xWrite = temporary_write;
	file->methods.xTruncate = file_truncate;
	file->methods.xClose = file_close;
	if (name == NULL) {
		/* With later versions the sorter extends its file by a way that is not a write. */
		file->methods.iVersion = 1;
	} else if (flags & SQLITE_OPEN_MAIN_DB) {
		file->methods.xWrite = database_write;
	} else if (flags & SQLITE_OPEN_WAL) {
		file->methods.xRead = wal_read;
		file->methods.xWrite = wal_write;
		file->methods.xSync = wal_sync;
		file->guarded = file_of(sqlite3_database_file_object(name))->guarded;
	}
	if (file->guarded)
		owner->disk.wal = handle;
	else if (name != NULL)
		file->size = size_of(handle);
}

static int
disk_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *handle, int flags, int *out_flags)
{
	int result = lower_vfs->xOpen(lower_vfs, name, handle, flags, out_flags);

	(void)vfs;
	if (result == SQLITE_OK)
		take_over(handle, name, flags);
	return result;
}

/* "unix" would seed random() from the time, in silence, since the sandbox hides /dev/urandom. */
static int
disk_randomness(sqlite3_vfs *vfs, int size, char *out)
{
	(void)vfs;
	if (getrandom(out, (size_t)size, 0) != size)
		abort();
	return size;
}

int
disk_register(struct worker *worker)
{
	static sqlite3_vfs vfs;
	static char here[] = ".";
	int result = mg_vfs_register();

	if (result != SQLITE_OK)
		return result;
	owner = worker;
	lower_vfs = sqlite3_vfs_find(NULL);
	vfs = *lower_vfs;
	vfs.zName = "mudguard-worker";
	vfs.szOsFile += (int)sizeof(struct file);
	vfs.xOpen = disk_open;
	vfs.xRandomness = disk_randomness;
	sqlite3_temp_directory = here;
	return sqlite3_vfs_register(&vfs, true);
}

void
disk_guard(struct worker *worker)
{
	worker->disk = (struct worker_disk){ 0 };
	sqlite3_file_control(worker->db, "main", SQLITE_FCNTL_FILE_POINTER, &worker->disk.database);
	file_of(worker->disk.database)->guarded = true;
}
