#include "tools/libmg/transport/spawn.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/system/file.h"
#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/transport/curl.h"

#define START_PATIENCE_MS 60000

static bool
find_beside(const char *file, char *out, size_t size)
{
	char real[PATH_MAX];

	if (realpath(file, real) == NULL)
		return false;
	*strrchr(real, '/') = '\0';
	return (size_t)snprintf(out, size, "%s/../bin/mgd", real) < size && access(out, X_OK) == 0;
}

const char *
mgc_find_mgd(char *room, size_t size)
{
	const char *named = secure_getenv("MG_MGD");
	Dl_info self;

	if (named != NULL && *named != '\0')
		return named;

	/* For a program, rather than a library, the name is only its argv[0]. */
	if (dladdr((void *)find_beside, &self) != 0 &&
	    strcmp(self.dli_fname, program_invocation_name) != 0 &&
	    find_beside(self.dli_fname, room, size))
		return room;
	return find_beside("/proc/self/exe", room, size) ? room : "mgd";
}

/* The child gets none of the host's descriptors or signal settings. Returns 0 or an errno. */
static int
start(pid_t *pid, const char *program, const char *data, int stderr_fd)
{
	char *argv[] = { (char *)program, (char *)data, "--embedded", NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int cause;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&files);
	cause = posix_spawn_file_actions_adddup2(&files, stderr_fd, STDERR_FILENO);
	for (int fd = STDIN_FILENO; cause == 0 && fd <= STDOUT_FILENO; fd++)
		cause = posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
	if (cause == 0)
		cause = posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
	if (cause == 0)
		cause = posix_spawnp(pid, program, &files, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return cause;
}

/* Returns the wait status, or -1 if the host reaps its children itself. */
static int
finish(pid_t pid, int pidfd)
{
	int64_t deadline_ns = deadline_after(START_PATIENCE_MS);
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };
	int status = -1;

	while (pidfd != -1 && poll(&ended, 1, TICK_MS) != 1)
		if (deadline_passed(deadline_ns)) {
			pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
			break;
		}
	while (waitpid(pid, &status, 0) == -1 && errno == EINTR)
		continue;
	return status;
}

static bool
check_exit(int status, int stderr_fd, const char *data, struct mgc_outcome *outcome)
{
	char said[MGC_MESSAGE_SIZE];
	ssize_t length = pread(stderr_fd, said, sizeof said - 1, 0);

	while (length > 0 && said[length - 1] == '\n')
		length--;
	if (status == 0 || (status == -1 && length <= 0))
		return true;
	if (length > 0)
		said[length] = '\0';
	else if (WIFSIGNALED(status))
		snprintf(said, sizeof said, "it was ended by signal %d", WTERMSIG(status));
	else
		snprintf(said, sizeof said, "it exited with status %d", WEXITSTATUS(status));
	return outcome_fail(
	    outcome, MGC_SYSTEM, "START_FAILED", "could not start mgd in \"%s\": %s", data, said);
}

bool
spawn_daemon(const char *program, const char *data, struct mgc_outcome *outcome)
{
	MG_AUTO_FD stderr_fd = memfd_create("mgd-stderr", MFD_CLOEXEC), pidfd = -1;
	char room[PATH_MAX];
	int cause;
	bool ok;
	pid_t pid;

	if (stderr_fd == -1)
		return outcome_errno(outcome, "could not start mgd");
	if (program == NULL)
		program = mgc_find_mgd(room, sizeof room);
	if ((cause = start(&pid, program, data, stderr_fd)) != 0)
		return outcome_fail(outcome, MGC_SYSTEM, "START_FAILED",
		    "could not run \"%s\": %s; set MG_MGD to the path of mgd", program,
		    strerror(cause));
	pidfd = pidfd_open(pid, 0);
	ok = libcurl_load(outcome); /* while the daemon starts */
	return check_exit(finish(pid, pidfd), stderr_fd, data, outcome) && ok;
}
