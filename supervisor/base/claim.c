#include "supervisor/base/claim.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "supervisor/base/log.h"

#define TAKEOVER_POLL_US 2000

static bool
has(int data_fd, const char *name)
{
	return faccessat(data_fd, name, F_OK, 0) == 0;
}

/* mgd empties its staging folder at start, so it refuses a directory that holds someone else's
 * files. Hidden files and lost+found are allowed: a fresh volume or a service's home has them. */
static bool
usable(int data_fd)
{
	struct dirent *entry;
	bool empty = true;
	DIR *dir;

	if (has(data_fd, MG_FILE_LOCK) || has(data_fd, MG_FILE_CONFIG) ||
	    has(data_fd, MG_DIR_TENANTS))
		return true;
	if ((dir = opendir(".")) == NULL)
		return false;
	while (empty && (entry = readdir(dir)) != NULL)
		empty = entry->d_name[0] == '.' || strcmp(entry->d_name, "lost+found") == 0;
	closedir(dir);
	return empty;
}

bool
claim_open(struct claim *claim, const char *path, bool create, struct mg_error *error)
{
	struct stat dir;

	if (create && mkdir(path, 0700) == -1 && errno != EEXIST)
		return mg_fail_errno(error, "could not create the data directory \"%s\"", path);
	claim->data_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (claim->data_fd == -1 || fstat(claim->data_fd, &dir) == -1 ||
	    fchdir(claim->data_fd) == -1)
		return mg_fail_errno(error, "could not open the data directory \"%s\"", path);
	if (dir.st_uid != geteuid())
		return mg_fail(error, MG_QUERY_FAILED,
		    "\"%s\" belongs to another user (uid %u); run mgd as that user", path,
		    (unsigned)dir.st_uid);
	return true;
}

/* The socket gives the embedded mgd's pid, once that is listening. */
static bool
ask_embedded_to_leave(const struct claim *claim)
{
	struct sockaddr_un address = mg_socket_address(claim->data_fd);
	MG_AUTO_FD probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct ucred peer;
	socklen_t size = sizeof peer;

	if (probe == -1)
		return false;
	return connect(probe, (struct sockaddr *)&address, sizeof address) == 0 &&
	    getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid > 0 &&
	    kill(peer.pid, SIGTERM) == 0;
}

static bool
take_over(const struct claim *claim)
{
	bool asked = false;

	while (!mg_lock_set(claim->lock_fd, MG_LOCK_SUPERVISOR, MG_EXCLUSIVE, false)) {
		if (errno != EAGAIN)
			return false;
		if (!asked && (asked = ask_embedded_to_leave(claim)))
			log_event("waiting", "for the embedded mgd to finish and exit");
		usleep(TAKEOVER_POLL_US);
	}
	return true;
}

/* Workers die with their supervisor, but one inside a sync does so only once that returns. */
static bool
wait_for_old_workers(struct claim *claim)
{
	if (mg_lock_probe(claim->lock_fd, MG_LOCK_WORKERS) != MG_UNLOCKED)
		log_event("waiting", "for the last supervisor's workers to exit");
	return mg_lock_set(claim->lock_fd, MG_LOCK_WORKERS, MG_EXCLUSIVE, true) &&
	    mg_lock_set(claim->lock_fd, MG_LOCK_WORKERS, MG_UNLOCKED, false) &&
	    (claim->workers_fd = openat(claim->data_fd, MG_FILE_LOCK, O_RDONLY | O_CLOEXEC)) !=
	    -1 &&
	    mg_lock_set(claim->workers_fd, MG_LOCK_WORKERS, MG_SHARED, false);
}

enum claim_result
claim_take(struct claim *claim, const char *path, bool embedded, struct mg_error *error)
{
	bool held;

	if (!usable(claim->data_fd)) {
		mg_fail(error, MG_QUERY_FAILED,
		    "\"%s\" is neither empty nor a Mudguard data directory; name a new one", path);
		return CLAIM_FAILED;
	}
	held = (claim->lock_fd = mg_lock_open(claim->data_fd)) != -1 &&
	    mg_lock_set(claim->lock_fd, embedded ? MG_LOCK_SUPERVISOR : MG_LOCK_SERVER,
		MG_EXCLUSIVE, false);
	if (held ? embedded && mg_lock_probe(claim->lock_fd, MG_LOCK_SERVER) != MG_UNLOCKED
		 : errno == EAGAIN) {
		mg_fail(error, MG_QUERY_FAILED, "another mgd is running on \"%s\"", path);
		return CLAIM_BUSY;
	}
	/* Sync a new directory's lock file first: usable() refuses other files without it. */
	held = held && (has(claim->data_fd, MG_DIR_TENANTS) || fsync(claim->data_fd) == 0);
	if (held && (embedded || take_over(claim)) && wait_for_old_workers(claim))
		return CLAIM_HELD;
	mg_fail_errno(error, "could not lock \"%s/%s\"", path, MG_FILE_LOCK);
	return CLAIM_FAILED;
}
