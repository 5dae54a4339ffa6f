#include "tools/mgctl/commands/tenants/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/clock.h"

/* Locks on the database. */
#define PENDING_BYTE 0x40000000
#define RESERVED_BYTE (PENDING_BYTE + 1)
#define SHARED_FIRST (PENDING_BYTE + 2)
#define SHARED_SIZE 510
/* Locks on -shm. The first reader's slot keeps a checkpoint from writing to the database, and the
 * second keeps the WAL from being restarted. */
#define READ_SLOTS_FIRST 123
#define READ_SLOTS_TAKEN 2

#define WAL_HEADER_SIZE 32
#define PATIENCE_S 10
#define PAUSE_US 2000

enum attempt {
	TAKEN,
	DISTURBED, /* by a writer: try again */
	BROKEN, /* errno says why */
};

/* Each is -1 if there is no such file. */
struct source {
	int db, shm, wal, journal;
};

static bool
lock(int fd, short type, off_t start, off_t length)
{
	return fcntl(fd, F_OFD_SETLK,
		   &(struct flock){ .l_type = type, .l_start = start, .l_len = length }) == 0;
}

static enum attempt
after_failed_lock(void)
{
	return errno == EAGAIN || errno == EACCES ? DISTURBED : BROKEN;
}

static bool
open_side(const char *path, const char *suffix, int *fd)
{
	char name[PATH_MAX + sizeof "-journal"];

	snprintf(name, sizeof name, "%s%s", path, suffix);
	*fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return *fd != -1 || errno == ENOENT;
}

/* A journal whose writer is alive says nothing: the database is as it was before it. */
static bool
journal_is_hot(const struct source *source)
{
	struct flock probe = { .l_type = F_RDLCK, .l_start = RESERVED_BYTE, .l_len = 1 };
	char first = 0;

	return source->journal != -1 && fcntl(source->db, F_OFD_GETLK, &probe) == 0 &&
	    probe.l_type == F_UNLCK && pread(source->journal, &first, 1, 0) == 1 && first != 0;
}

/* As much as the file holds now: a busy writer's WAL may never stop growing. */
static bool
append(int to, int from, int64_t *size)
{
	struct stat status;
	ssize_t sent = 1;
	off_t offset = 0;

	if (fstat(from, &status) == -1)
		return false;
	while (offset < status.st_size && sent > 0)
		sent = sendfile(to, from, &offset, (size_t)(status.st_size - offset));
	*size = offset;
	return sent != -1;
}

/* A restart that had begun before the lock was taken still overwrites the WAL, header first. */
static enum attempt
append_wal(const struct source *source, struct snapshot *snapshot)
{
	char before[WAL_HEADER_SIZE] = "", after[WAL_HEADER_SIZE] = "";

	if (pread(source->wal, before, sizeof before, 0) == -1 ||
	    !append(snapshot->fd, source->wal, &snapshot->wal_size) ||
	    pread(source->wal, after, sizeof after, 0) == -1)
		return BROKEN;
	return memcmp(before, after, sizeof before) == 0 ? TAKEN : DISTURBED;
}

static enum attempt
copy(const char *path, struct source *source, struct snapshot *snapshot)
{
	enum attempt result = TAKEN;
	int64_t size;

	if (!lock(source->db, F_RDLCK, PENDING_BYTE, 1) ||
	    !lock(source->db, F_RDLCK, SHARED_FIRST, SHARED_SIZE) ||
	    !lock(source->db, F_UNLCK, PENDING_BYTE, 1))
		return after_failed_lock();
	if (!open_side(path, "-shm", &source->shm))
		return BROKEN;
	if (source->shm != -1 && !lock(source->shm, F_RDLCK, READ_SLOTS_FIRST, READ_SLOTS_TAKEN))
		return after_failed_lock();
	if (!open_side(path, "-wal", &source->wal) ||
	    !open_side(path, "-journal", &source->journal) ||
	    !append(snapshot->fd, source->db, &size))
		return BROKEN;
	if (journal_is_hot(source))
		result =
		    append(snapshot->fd, source->journal, &snapshot->journal_size) ? TAKEN : BROKEN;
	else if (source->wal != -1)
		result = append_wal(source, snapshot);
	if (result != TAKEN || source->shm != -1)
		return result;
	/* Whoever came meanwhile met no lock on -shm, but cannot remove that file under ours. */
	if (!open_side(path, "-shm", &source->shm))
		return BROKEN;
	return source->shm == -1 ? TAKEN : DISTURBED;
}

static void
close_source(const struct source *source)
{
	const int fds[] = { source->shm, source->wal, source->journal, source->db };

	for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
		if (fds[i] != -1)
			close(fds[i]);
}

static enum attempt
attempt(const char *path, struct snapshot *snapshot)
{
	struct source source = { open(path, O_RDONLY | O_CLOEXEC), -1, -1, -1 };
	enum attempt result = BROKEN;
	int cause;

	snapshot->wal_size = snapshot->journal_size = 0;
	if (source.db != -1 && ftruncate(snapshot->fd, 0) == 0)
		result = copy(path, &source, snapshot);
	cause = errno;
	lseek(snapshot->fd, 0, SEEK_SET);
	close_source(&source);
	errno = cause;
	return result;
}

static const char *
temporary_directory(void)
{
	const char *directory = getenv("TMPDIR");

	return directory != NULL && directory[0] != '\0' ? directory : P_tmpdir;
}

int
snapshot_temporary(void)
{
	char name[PATH_MAX];
	int fd;

	snprintf(name, sizeof name, "%s/mgctl-XXXXXX", temporary_directory());
	if ((fd = mkostemp(name, O_CLOEXEC)) != -1)
		unlink(name);
	return fd;
}

bool
snapshot_take(const char *path, struct snapshot *snapshot, struct mg_error *error)
{
	int64_t give_up_ns = mg_now_ns() + PATIENCE_S * MG_NS_PER_S;
	const char *directory = temporary_directory();
	char real[PATH_MAX]; /* the side files lie beside a link's target */
	enum attempt result;
	struct stat status;

	if (realpath(path, real) == NULL || stat(real, &status) == -1 || access(real, R_OK) == -1)
		return mg_fail_errno(error, "could not read \"%s\"", path);
	if (!S_ISREG(status.st_mode))
		return mg_fail(error, MG_QUERY_FAILED, "\"%s\" is not a regular file", path);
	if ((snapshot->fd = snapshot_temporary()) == -1)
		return mg_fail_errno(error, "could not make a file in %s (set TMPDIR)", directory);
	while ((result = attempt(real, snapshot)) == DISTURBED && mg_now_ns() < give_up_ns)
		usleep(PAUSE_US);
	if (result == TAKEN)
		return true;
	if (result == BROKEN)
		mg_fail_errno(error, "could not copy \"%s\" to %s (TMPDIR)", path, directory);
	else
		mg_fail(error, MG_QUERY_FAILED, "another program has kept \"%s\" locked for %d s",
		    path, PATIENCE_S);
	close(snapshot->fd);
	return false;
}
