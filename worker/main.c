/* worker/main.c: the fork server. It holds nothing of any tenant and never opens a database, so
 * each template starts from the same small, clean memory. */
#include <bsd/unistd.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "protocol/system/fault.h"
#include "worker/db/connection.h"
#include "worker/process/filter.h"
#include "worker/process/heap.h"
#include "worker/process/image.h"
#include "worker/process/sandbox.h"
#include "worker/process/serve.h"
#include "worker/process/spawn.h"
#include "worker/process/stack.h"
#include "worker/process/start.h"

/* SQLite's extension loader is never enabled. Linking it to this keeps the program static. */
void *__wrap_dlopen(const char *, int);
void *
__wrap_dlopen(const char *path, int flags)
{
	(void)path;
	(void)flags;
	return NULL;
}

static pid_t
find_supervisor(void)
{
	struct ucred peer;
	socklen_t size = sizeof peer;

	if (getsockopt(MG_FD_SOCKET, SOL_SOCKET, SO_PEERCRED, &peer, &size) == -1)
		errx(2, "this program is started by mgd, and is of no use alone");
	return peer.pid;
}

/* A terminal signals mgd's whole process group. Workers ignore that: only mgd may stop a query. */
static void
set_signals(void)
{
	static const int ignored[] = { SIGINT, SIGHUP, SIGPIPE, SIGXFSZ };
	sigset_t none;

	for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
		signal(ignored[i], SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* A worker must not write to mgd's log, except for a sanitizer's report. */
static bool
drop_standard_streams(void)
{
#ifdef __SANITIZE_ADDRESS__
	const int last = STDOUT_FILENO;
#else
	const int last = STDERR_FILENO;
#endif
	int null = open("/dev/null", O_RDWR);

	for (int fd = 0; fd <= last; fd++)
		if (dup2(null, fd) == -1)
			return false;
	return null <= STDERR_FILENO || close(null) == 0;
}

/* If the kernel runs out of memory, it is to kill a worker and not mgd. Workers inherit this. */
static void
volunteer_to_be_killed(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY);

	if (fd == -1)
		return;
	dprintf(fd, "1000");
	close(fd);
}

static void
set_up(struct worker *worker)
{
	int log;

	closefrom(MG_FD_LOCK + 1);
	log = fcntl(STDERR_FILENO, F_DUPFD, MG_FD_LOCK + 1);
	umask(S_IRWXG | S_IRWXO);
	set_signals();
	volunteer_to_be_killed();
	image_pin();
	mg_fault_directory();
	if (!drop_standard_streams())
		mg_fail_errno(&worker->error, "could not open /dev/null");
	else if (sandbox_prepare(&worker->error) && stack_guard(worker) && heap_install(worker) &&
	    connection_init_library(worker) && filter_install(&worker->error)) {
		close(log);
		return;
	}
	dprintf(log, "mg-worker: %s\n", worker->error.message);
	_exit(EXIT_FAILURE);
}

int
main(int argc, char **argv, char **environment)
{
	static struct worker worker;
	pid_t supervisor = find_supervisor();

	spawn_tie_to(supervisor);
	setproctitle_init(argc, argv, environment);
	setproctitle("-mg-forkserver");
	prctl(PR_SET_NAME, "mg-forkserver");
	set_up(&worker);
	worker.socket = MG_FD_SOCKET;
	spawn_children(&worker, NULL);
	start_worker(&worker);
	serve(&worker);
}
