#include "tools/libmg/transport/embedded.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/transport/spawn.h"

#define EXIT_PATIENCE_MS 5000
#define EXIT_POLL_US 200

static bool
has(const struct embedded *e, const char *name)
{
	return faccessat(e->data_fd, name, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0;
}

static bool
is_empty(const char *path)
{
	DIR *dir = opendir(path);
	const struct dirent *entry;
	bool empty = dir != NULL;

	while (empty && (entry = readdir(dir)) != NULL)
		empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
		    strcmp(entry->d_name, "lost+found") == 0;
	if (dir != NULL)
		closedir(dir);
	return empty;
}

/* In this order, because another client may be filling the directory: its lock file comes first. */
static bool
is_data_directory(const struct embedded *e)
{
	return is_empty(e->path) || has(e, MG_FILE_LOCK) || has(e, MG_FILE_CONFIG) ||
	    (has(e, MG_DIR_TENANTS) && has(e, MG_DIR_RECEIPTS));
}

static bool
may_start(const struct embedded *e, struct mgc_outcome *outcome)
{
	if (e->foreign)
		return outcome_fail(outcome, MGC_SYSTEM, "FOREIGN_DIRECTORY",
		    "no mgd is running in \"%s\", and it belongs to another user; run this as its owner",
		    e->path);
	if (e->no_start)
		return outcome_fail(
		    outcome, MGC_TRANSPORT, "NOT_RUNNING", "no mgd is running in \"%s\"", e->path);
	return true;
}

/* Without this, a power cut could lose the new directory and the commits in it. */
static bool
sync_parent(const struct embedded *e, struct mgc_outcome *outcome)
{
	MG_AUTO_FD parent = openat(e->data_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return (parent != -1 && fsync(parent) == 0) ||
	    outcome_errno(outcome, "could not sync the directory above \"%s\"", e->path);
}

static bool
open_directory(struct embedded *e, const char *path, bool create, struct mgc_outcome *outcome)
{
	struct stat info;

	e->created = create && mkdir(path, 0700) == 0;
	if (create && !e->created && errno != EEXIST)
		return outcome_errno(outcome, "could not create data directory \"%s\"", path);
	e->data_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (e->data_fd == -1 || fstat(e->data_fd, &info) == -1 ||
	    (e->path = realpath(path, NULL)) == NULL)
		return outcome_errno(outcome, "could not open data directory \"%s\"", path);
	e->foreign = info.st_uid != geteuid();
	e->address = mg_socket_address(e->data_fd);
	return !e->created || sync_parent(e, outcome);
}

/* A directory without a lock file has no daemon, and gets the file only if it is to get one. */
static bool
lock_as_client(struct embedded *e, int64_t deadline_ns, struct mgc_outcome *outcome)
{
	if (!has(e, MG_FILE_LOCK)) {
		if (!is_data_directory(e))
			return outcome_fail(outcome, MGC_SYSTEM, "NOT_A_DATA_DIRECTORY",
			    "\"%s\" is not empty and is not a data directory; name a new or empty one",
			    e->path);
		if (!may_start(e, outcome))
			return false;
	}
	e->lock_fd = mg_lock_open(e->data_fd);
	while (e->lock_fd != -1) {
		if (mg_lock_set(e->lock_fd, MG_LOCK_CLIENTS, MG_SHARED, false))
			return true;
		if (errno != EAGAIN || deadline_passed(deadline_ns))
			break;
		pause_us(EMBEDDED_RETRY_US);
	}
	return outcome_errno(outcome, "could not lock \"%s/%s\"", e->path, MG_FILE_LOCK);
}

static bool
is_held(const struct embedded *e, enum mg_lock lock)
{
	return mg_lock_probe(e->lock_fd, lock) != MG_UNLOCKED;
}

/* 0 if someone listens, even with a full backlog; or else why not. */
static int
try_connect(const struct embedded *e)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), cause = 0;

	if (fd == -1)
		return errno;
	if (connect(fd, (const struct sockaddr *)&e->address, sizeof e->address) == -1 &&
	    errno != EAGAIN)
		cause = errno;
	close(fd);
	return cause;
}

bool
embedded_revive(const struct embedded *e, struct mgc_outcome *outcome)
{
	struct stat held, named;

	if (is_held(e, MG_LOCK_SUPERVISOR) || is_held(e, MG_LOCK_SERVER)) {
		pause_us(EMBEDDED_RETRY_US);
		return true;
	}
	if (!may_start(e, outcome))
		return false;
	if (fstat(e->data_fd, &held) == -1 || stat(e->path, &named) == -1 ||
	    held.st_dev != named.st_dev || held.st_ino != named.st_ino)
		return outcome_fail(outcome, MGC_SYSTEM, "NOT_A_DATA_DIRECTORY",
		    "data directory \"%s\" was moved or removed while it was open", e->path);
	return spawn_daemon(e->mgd, e->path, outcome);
}

bool
embedded_open(struct embedded *e, const char *path, const struct mgc_options *options,
    struct mgc_outcome *outcome)
{
	int64_t deadline_ns = deadline_after(EMBEDDED_PATIENCE_MS);
	const char *mgd = options->mgd_path;
	int cause;

	*e = (struct embedded){ .data_fd = -1, .lock_fd = -1, .no_start = options->no_start };
	if (mgd != NULL && *mgd != '\0' && (e->mgd = strdup(mgd)) == NULL)
		return outcome_no_memory(outcome);
	if (!open_directory(e, path, options->create, outcome) ||
	    !lock_as_client(e, deadline_ns, outcome))
		return false;
	while ((cause = try_connect(e)) != 0) {
		if ((cause != ENOENT && cause != ECONNREFUSED) || deadline_passed(deadline_ns))
			return outcome_fail(outcome, MGC_TRANSPORT, "CONNECTION_FAILED",
			    "could not connect to \"%s/%s\": %s", e->path, MG_FILE_SOCKET,
			    strerror(cause));
		if (!embedded_revive(e, outcome))
			return false;
	}
	return true;
}

/* Whoever else holds the clients' lock will do this waiting in turn. */
static bool
daemon_is_leaving(const struct embedded *e)
{
	return mg_lock_probe(e->lock_fd, MG_LOCK_CLIENTS) != MG_SHARED &&
	    !is_held(e, MG_LOCK_SERVER) &&
	    (is_held(e, MG_LOCK_SUPERVISOR) || is_held(e, MG_LOCK_WORKERS));
}

void
embedded_close(struct embedded *e)
{
	int64_t deadline_ns = deadline_after(EXIT_PATIENCE_MS);

	if (e->lock_fd != -1) {
		mg_lock_set(e->lock_fd, MG_LOCK_CLIENTS, MG_UNLOCKED, false);
		while (daemon_is_leaving(e) && !deadline_passed(deadline_ns))
			pause_us(EXIT_POLL_US);
		close(e->lock_fd);
	}
	if (e->data_fd != -1)
		close(e->data_fd);
	free(e->path);
	free(e->mgd);
}
