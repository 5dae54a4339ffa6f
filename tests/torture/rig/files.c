/* The calls that change files and folders, trapped and recorded. After each recording the test
 * compares the tape with the real folder, so a way to write that is missing here is noticed. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/torture/rig/tape.h"

#define SYNC_US 100
#define BOOT_ID "/proc/sys/kernel/random/boot_id"
#define MOST_DESCRIPTORS 4096

static uint64_t heard[MOST_DESCRIPTORS]; /* how many failed syncs each descriptor is past */

/* 0 for the log, and for what is not on a disk. */
static uint64_t
inode_of(int fd)
{
	struct stat file;

	return fd > STDERR_FILENO && fstat(fd, &file) == 0 &&
		(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))
	    ? file.st_ino
	    : 0;
}

static struct event *
begin_on_file(enum event_kind kind, int fd, off_t argument, const void *bytes, size_t length)
{
	return tape_is_recording()
	    ? event_begin(kind, inode_of(fd), (uint64_t)argument, bytes, length)
	    : NULL;
}

/* Appends the last part of the path to the names, and returns the inode of its folder. */
static uint64_t
locate(int at, const char *path, char **names)
{
	char copy[PATH_MAX];
	struct stat folder;

	snprintf(copy, sizeof copy, "%s", path);
	*names = stpcpy(*names, basename(copy)) + 1;
	return fstatat(at, dirname(copy), &folder, 0) == 0 ? folder.st_ino : 0;
}

static struct event *
begin_on_name(enum event_kind kind, int at, const char *path, const char *target)
{
	char names[2 * PATH_MAX], *end = names;
	uint64_t folder, target_folder;

	if (!tape_is_recording())
		return NULL;
	folder = locate(at, path, &end);
	target_folder = target != NULL ? locate(at, target, &end) : 0;
	return event_begin(kind, folder, target_folder, names, (size_t)(end - names));
}

WRAP(ssize_t, pwrite, int fd, const void *bytes, size_t length, off_t offset)
{
	struct event *event;

	if (trap_springs(CALL_WRITE))
		return -1;
	event = begin_on_file(EVENT_WRITE, fd, offset, bytes, length);
	return event_end(event, __real_pwrite(fd, bytes, length, offset));
}

WRAP(ssize_t, pwrite64, int fd, const void *bytes, size_t length, off_t offset)
{
	return __wrap_pwrite(fd, bytes, length, offset);
}

WRAP(ssize_t, write, int fd, const void *bytes, size_t length)
{
	struct event *event;

	if (inode_of(fd) == 0)
		return __real_write(fd, bytes, length);
	if (trap_springs(CALL_WRITE))
		return -1;
	event = begin_on_file(EVENT_WRITE, fd, lseek(fd, 0, SEEK_CUR), bytes, length);
	return event_end(event, __real_write(fd, bytes, length));
}

__attribute__((format(printf, 2, 0))) static int
print(int fd, const char *format, va_list arguments)
{
	char text[4 * PATH_MAX];
	int length = vsnprintf(text, sizeof text, format, arguments);

	return length < (int)sizeof text ? (int)__wrap_write(fd, text, (size_t)length) : -1;
}

#pragma GCC diagnostic ignored "-Wformat-nonliteral"
WRAP(int, dprintf, int fd, const char *format, ...)
{
	va_list arguments;
	int result;

	va_start(arguments, format);
	result = print(fd, format, arguments);
	va_end(arguments);
	return result;
}

WRAP(int, __dprintf_chk, int fd, int level, const char *format, ...)
{
	va_list arguments;
	int result;

	(void)level;
	va_start(arguments, format);
	result = print(fd, format, arguments);
	va_end(arguments);
	return result;
}

WRAP(int, ftruncate, int fd, off_t size)
{
	struct event *event;

	if (trap_springs(CALL_WRITE))
		return -1;
	event = begin_on_file(EVENT_TRUNCATE, fd, size, NULL, 0);
	return (int)event_end(event, __real_ftruncate(fd, size));
}

WRAP(int, ftruncate64, int fd, off_t size)
{
	return __wrap_ftruncate(fd, size);
}

WRAP(int, truncate, const char *path, off_t size)
{
	struct event *event = NULL;
	struct stat file;

	if (trap_springs(CALL_WRITE))
		return -1;
	if (tape_is_recording() && stat(path, &file) == 0)
		event = event_begin(EVENT_TRUNCATE, file.st_ino, (uint64_t)size, NULL, 0);
	return (int)event_end(event, __real_truncate(path, size));
}

/* As Linux does, tells each descriptor once of the syncs of its file that failed since it was
 * opened. Only mgd relies on that, and only its descriptors are not shared across forks. */
static bool
hears_of_failure(struct tape *tape, int fd, uint64_t inode)
{
	uint64_t count = tape->failed_syncs;
	bool any = false;

	if (fd >= MOST_DESCRIPTORS)
		abort();
	for (uint64_t at = MAX(heard[fd], count - MIN(count, FAILURES_KEPT)); at < count; at++)
		any |= tape->failed_inodes[at % FAILURES_KEPT] == inode;
	heard[fd] = count;
	return any;
}

/* The tape decides what is durable, so the real disk is spared. The pause lets races happen: a sync
 * is good only for what was written before it. */
WRAP(int, fsync, int fd)
{
	struct tape *tape = tape_get();
	uint64_t inode = inode_of(fd), began = tape != NULL ? tape->length : 0;
	bool fails = trap_springs_on(CALL_SYNC, inode);
	int cause = fails ? errno : EIO;

	usleep(SYNC_US);
	if (fails && tape != NULL) {
		tape->failed_inodes[tape->failed_syncs % FAILURES_KEPT] = inode;
		tape->failed_syncs++;
	}
	event_end(begin_on_file(EVENT_SYNC, fd, (off_t)began, NULL, 0), fails ? -1 : 0);
	if (tape != NULL && tape_in_mgd())
		fails |= hears_of_failure(tape, fd, inode);
	errno = cause;
	return fails ? -1 : 0;
}

WRAP(int, fdatasync, int fd)
{
	return __wrap_fsync(fd);
}

WRAP(int, openat, int at, const char *path, int flags, mode_t mode)
{
	bool creates = (flags & O_CREAT) != 0;
	struct event *event;
	int fd;

	if (trap_springs(CALL_DESCRIPTOR) || (creates && trap_springs(CALL_NAME)))
		return -1;
	event = creates ? begin_on_name(EVENT_CREATE, at, path, NULL) : NULL;
	fd = __real_openat(at, path, flags, mode);
	if (fd != -1 && fd < MOST_DESCRIPTORS && tape_in_mgd())
		heard[fd] = tape_get()->failed_syncs;
	event_end(event, event != NULL && fd != -1 ? (int64_t)inode_of(fd) : -1);
	if (fd != -1 && (flags & O_TRUNC))
		event_end(begin_on_file(EVENT_TRUNCATE, fd, 0, NULL, 0), 0);
	return fd;
}

WRAP(int, open, const char *path, int flags, mode_t mode)
{
	char own[PATH_MAX];

	/* After a power cut, the test gives the machine a new one. */
	if (strcmp(path, BOOT_ID) == 0 && getenv("MG_FAULTS") != NULL) {
		snprintf(own, sizeof own, "%s/boot_id", getenv("MG_FAULTS"));
		path = own;
	}
	return __wrap_openat(AT_FDCWD, path, flags, mode);
}

WRAP(int, open64, const char *path, int flags, mode_t mode)
{
	return __wrap_openat(AT_FDCWD, path, flags, mode);
}

WRAP(int, mkostemp, char *path, int flags)
{
	int fd = trap_springs(CALL_DESCRIPTOR | CALL_NAME) ? -1 : __real_mkostemp(path, flags);

	if (fd != -1)
		event_end(begin_on_name(EVENT_CREATE, AT_FDCWD, path, NULL), (int64_t)inode_of(fd));
	return fd;
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
	struct event *event;
	struct stat folder;

	if (trap_springs(CALL_NAME))
		return -1;
	event = begin_on_name(EVENT_MKDIR, AT_FDCWD, path, NULL);
	if (__real_mkdir(path, mode) == -1 || stat(path, &folder) == -1)
		return (int)event_end(event, -1);
	event_end(event, (int64_t)folder.st_ino);
	return 0;
}

WRAP(int, unlinkat, int at, const char *path, int flags)
{
	struct event *event;

	if (trap_springs(CALL_NAME))
		return -1;
	event = begin_on_name(EVENT_REMOVE, at, path, NULL);
	return (int)event_end(event, __real_unlinkat(at, path, flags));
}

WRAP(int, unlink, const char *path)
{
	return __wrap_unlinkat(AT_FDCWD, path, 0);
}

WRAP(int, rmdir, const char *path)
{
	return __wrap_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

WRAP(int, remove, const char *path)
{
	return __wrap_unlink(path) == 0 ? 0 : errno == EISDIR ? __wrap_rmdir(path) : -1;
}

WRAP(int, renameat2, int at, const char *from, int target_at, const char *to, unsigned flags)
{
	struct event *event;

	if (trap_springs(CALL_NAME))
		return -1;
	event = begin_on_name(EVENT_RENAME, at, from, to);
	return (int)event_end(event, __real_renameat2(at, from, target_at, to, flags));
}

WRAP(int, rename, const char *from, const char *to)
{
	return __wrap_renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}
