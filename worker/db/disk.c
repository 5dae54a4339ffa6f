#include "worker/db/disk.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "protocol/sqlite/vfs.h"
#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"

/* How much may be written between two looks at the free space. */
#define CHECK_EVERY_BYTES (INT64_C(1) << 20)
/* SQLite writes a WAL frame as this header, which starts with the page number, and then the page.
 */
#define FRAME_HEADER_SIZE 24
/* The WAL index is mapped in regions of this size, and has the count of frames at this offset. */
#define INDEX_REGION_SIZE 32768
#define INDEX_FRAMES_OFFSET 16
/* With a WAL of this length mgd starts a checkpoint. */
#define DUE_FRAMES 1000

/* It lies behind the lower VFS's own file, whose methods it replaces with an edited copy. */
struct file {
	sqlite3_io_methods methods;
	const sqlite3_io_methods *inner;
	int64_t size; /* of a temporary file */
	bool guarded; /* the tenant's database, or its WAL */
	bool undoes; /* a statement journal */
	bool restarted; /* a WAL whose last write was its header */
	bool growing; /* a WAL whose current frame is a new page */
};

static struct worker *owner;
static sqlite3_vfs *lower_vfs;

static struct file *
file_of(sqlite3_file *handle)
{
	return (struct file *)((char *)handle + lower_vfs->szOsFile);
}

static int64_t
size_of(const char *name)
{
	struct stat status;

	return stat(name, &status) == 0 ? status.st_size : 0;
}

static int64_t
own_bytes(const struct worker *worker)
{
	return size_of(MG_FILE_DATABASE) + size_of(MG_FILE_DATABASE "-wal") +
	    worker->disk.temp_bytes + worker->disk.spool_bytes;
}

/* On top of min_free_space, a tenant must leave free as much as it has taken, up to as much again.
 * So the one that fills the disk is stopped while smaller ones can still grow. */
bool
disk_has_room(struct worker *worker)
{
	int64_t floor = worker->open.min_free_space, spare = -1;
	struct statfs status;

	if (statfs(".", &status) == 0)
		spare = (int64_t)status.f_bavail * status.f_bsize - floor;
	worker->disk.unchecked_bytes = 0;
	worker->disk.has_room = spare >= floor || spare >= own_bytes(worker);
	return worker->disk.has_room;
}

static bool
take_space(struct worker *worker, int64_t bytes)
{
	struct worker_disk *disk = &worker->disk;

	disk->unchecked_bytes += bytes;
	if (disk->exempt || (disk->has_room && disk->unchecked_bytes < CHECK_EVERY_BYTES) ||
	    disk_has_room(worker))
		return true;
	disk->refusal = DISK_LOW;
	return false;
}

static bool
temp_fits(struct worker *worker, int64_t bytes)
{
	struct worker_disk *disk = &worker->disk;

	if (disk->exempt ||
	    disk->temp_bytes + disk->spool_bytes + bytes <= worker->open.max_temp_size)
		return true;
	disk->refusal = DISK_TEMP_FULL;
	return false;
}

bool
disk_grow_spool(struct worker *worker, int64_t bytes)
{
	if (!temp_fits(worker, bytes) || !take_space(worker, bytes))
		return false;
	worker->disk.spool_bytes += bytes;
	return true;
}

static void
temp_resize(struct file *file, int64_t size)
{
	owner->disk.temp_bytes += size - file->size;
	file->size = size;
}

/* A DELETE may need a statement journal, so that one kind is allowed on a disk that is low. */
static int
temp_write(sqlite3_file *handle, const void *bytes, int length, sqlite3_int64 offset)
{
	struct file *file = file_of(handle);
	int64_t growth = offset + length - file->size;

	if (growth > 0) {
		if (!temp_fits(owner, growth) || (!file->undoes && !take_space(owner, growth)))
			return SQLITE_FULL;
		temp_resize(file, offset + length);
	}
	return file->inner->xWrite(handle, bytes, length, offset);
}

static int
temp_truncate(sqlite3_file *handle, sqlite3_int64 size)
{
	struct file *file = file_of(handle);

	if (size < file->size)
		temp_resize(file, size);
	return file->inner->xTruncate(handle, size);
}

static int
temp_close(sqlite3_file *handle)
{
	temp_resize(file_of(handle), 0);
	return file_of(handle)->inner->xClose(handle);
}

/* Only checkpoints write to the tenant's own file, and they must go on. Any other is a copy. */
static int
database_write(sqlite3_file *handle, const void *bytes, int length, sqlite3_int64 offset)
{
	struct file *file = file_of(handle);

	if (!file->guarded && !take_space(owner, length))
		return SQLITE_FULL;
	return file->inner->xWrite(handle, bytes, length, offset);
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
disk_wal_is_long(void)
{
	return size_of(MG_FILE_DATABASE "-wal") > DISK_WAL_KEPT_BYTES;
}

static int
wal_write(sqlite3_file *handle, const void *bytes, int length, sqlite3_int64 offset)
{
	struct file *file = file_of(handle);
	uint32_t page;

	if (file->guarded && (!owner->turn.held || owner->disk.frozen))
		return SQLITE_READONLY;
	file->restarted = offset == 0;
	if (length == FRAME_HEADER_SIZE) {
		memcpy(&page, bytes, sizeof page);
		file->growing = be32toh(page) > owner->disk.old_pages;
	} else if (file->guarded && offset > DISK_WAL_KEPT_BYTES) {
		/* Even if this is rolled back, only a checkpoint gives the space back. */
		disk_report_wal(owner, offset / (FRAME_HEADER_SIZE + length));
	}
	if (file->growing && !take_space(owner, length))
		return SQLITE_FULL;
	return file->inner->xWrite(handle, bytes, length, offset);
}

static int
wal_sync(sqlite3_file *handle, int flags)
{
	struct file *file = file_of(handle);

	if (!file->restarted && owner->phase == MG_COMMIT_CRITICAL && mg_fault("commit"))
		return SQLITE_IOERR_FSYNC;
	return file->inner->xSync(handle, flags);
}

static void
take_over(sqlite3_file *handle, const char *name, int flags)
{
	struct file *file = file_of(handle);

	*file = (struct file){ .methods = *handle->pMethods, .inner = handle->pMethods };
	handle->pMethods = &file->methods;
	if (name == NULL) {
		/* With later versions the sorter extends its file by a way that is not a write. */
		file->methods.iVersion = 1;
		file->methods.xWrite = temp_write;
		file->methods.xTruncate = temp_truncate;
		file->methods.xClose = temp_close;
		file->undoes = (flags & SQLITE_OPEN_SUBJOURNAL) != 0;
	} else if (flags & SQLITE_OPEN_MAIN_DB) {
		file->methods.xWrite = database_write;
	} else if (flags & SQLITE_OPEN_WAL) {
		file->methods.xWrite = wal_write;
		file->methods.xSync = wal_sync;
		file->guarded = file_of(sqlite3_database_file_object(name))->guarded;
		owner->disk.in_wal |= file->guarded;
	}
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

static sqlite3_file *
database_handle(struct worker *worker)
{
	sqlite3_file *handle;

	sqlite3_file_control(worker->db, "main", SQLITE_FCNTL_FILE_POINTER, &handle);
	return handle;
}

int64_t
disk_wal_frames(struct worker *worker)
{
	sqlite3_file *handle = database_handle(worker);
	volatile void *index = NULL;

	if (handle->pMethods->xShmMap(handle, 0, INDEX_REGION_SIZE, false, &index) != SQLITE_OK ||
	    index == NULL)
		return 0;
	return ((volatile uint32_t *)index)[INDEX_FRAMES_OFFSET / sizeof(uint32_t)];
}

void
disk_guard(struct worker *worker)
{
	file_of(database_handle(worker))->guarded = true;
	worker->disk.in_wal = false;
}
