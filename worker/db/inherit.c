#include "worker/db/inherit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#define IDLE_LOCKS 2
#define MOST_LOCKS 16
#define FIRST_WITNESS ((off_t)1 << 40) /* far beyond SQLite's own locks */

struct lock {
	int fd;
	struct flock range;
};

static struct lock held[MOST_LOCKS];
static int held_count;
static bool lost_track, read_only;
static off_t witness;

static bool
covers(const struct flock *outer, const struct flock *inner)
{
	return outer->l_start <= inner->l_start &&
	    (outer->l_len == 0 || outer->l_start + outer->l_len >= inner->l_start + inner->l_len);
}

static void
record(int fd, const struct flock *range)
{
	int kept = 0;

	for (int i = 0; i < held_count; i++)
		if (held[i].fd != fd || !covers(range, &held[i].range))
			held[kept++] = held[i];
	held_count = kept;
	if (range->l_type != F_UNLCK && held_count == MOST_LOCKS)
		lost_track = true;
	else if (range->l_type != F_UNLCK)
		held[held_count++] = (struct lock){ fd, *range };
}

static int
recording_fcntl(int fd, int command, ...)
{
	va_list arguments;
	void *argument;
	int result;

	va_start(arguments, command);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	if ((result = fcntl(fd, command, argument)) != -1 && command == F_SETLK)
		record(fd, argument);
	return result;
}

/* If a file cannot be opened for writing, even for a moment, SQLite settles for reading it. */
static int
watching_open(const char *path, int flags, int mode)
{
	int fd = open(path, flags, mode);

	read_only |= fd == -1 && (flags & O_ACCMODE) == O_RDWR && errno != ENOENT;
	return fd;
}

/* NULL brings the usual one back. */
static void
set_call(const char *name, sqlite3_syscall_ptr function)
{
	sqlite3_vfs *vfs = sqlite3_vfs_find("unix");

	vfs->xSetSystemCall(vfs, name, function);
}

void
inherit_watch(void)
{
	set_call("fcntl", (sqlite3_syscall_ptr)recording_fcntl);
	set_call("open", (sqlite3_syscall_ptr)watching_open);
}

bool
inherit_prepare(sqlite3 *db)
{
	set_call("fcntl", NULL);
	set_call("open", NULL);
	witness = FIRST_WITNESS + getpid();
	if (lost_track || read_only || held_count != IDLE_LOCKS ||
	    sqlite3_txn_state(db, NULL) != SQLITE_TXN_NONE)
		return false;
	for (int i = 0; i < held_count; i++)
		if (held[i].range.l_type != F_RDLCK ||
		    fcntl(held[i].fd, F_SETLK,
			&(struct flock){ .l_type = F_RDLCK, .l_start = witness, .l_len = 1 }) == -1)
			return false;
	return true;
}

static bool
take_over(const struct lock *lock)
{
	struct flock parents = { .l_type = F_WRLCK, .l_start = witness, .l_len = 1 };

	return fcntl(lock->fd, F_SETLK, &lock->range) == 0 &&
	    fcntl(lock->fd, F_GETLK, &parents) == 0 && parents.l_type == F_RDLCK;
}

bool
inherit_claim(void)
{
	sqlite3_randomness(0, NULL);
	for (int i = 0; i < held_count; i++)
		if (!take_over(&held[i]))
			return false;
	return true;
}
