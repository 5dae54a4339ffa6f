#include "supervisor/embedded.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "supervisor/base/log.h"
#include "supervisor/service/drain.h"

#define MAX_LOG_BYTES (1 << 20) /* a longer log is begun anew */

static struct {
	struct task task;
	struct drain *drain;
	int data_fd;
	struct offload *thread;
	int starter; /* the pipe on which it waits */
	int starter_errors; /* its standard error */
	bool alone;
} embedded;

bool
embedded_detach(struct mg_error *error)
{
	int ends[2], status, null;
	pid_t child;
	char ready;

	unsetenv("NOTIFY_SOCKET"); /* it belongs to the service that started this mgd */
	closefrom(STDERR_FILENO + 1);
	if (pipe2(ends, O_CLOEXEC) == -1 || (child = fork()) == -1)
		return mg_fail_errno(error, "could not start in the background");
	if (child != 0) {
		close(ends[1]);
		if (read(ends[0], &ready, 1) == 1)
			_exit(0);
		_exit(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status)
									       : 1);
	}
	close(ends[0]);
	embedded.starter = ends[1];
	if (setsid() == -1 || (null = open("/dev/null", O_RDWR | O_CLOEXEC)) == -1)
		return mg_fail_errno(error, "could not start in the background");
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	close(null);
	return true;
}

int
embedded_begin_log(void)
{
	int starter = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), log;
	struct stat old;
	bool large = stat(MG_FILE_LOG, &old) == 0 && old.st_size > MAX_LOG_BYTES;

	log = open(
	    MG_FILE_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (large ? O_TRUNC : 0), 0600);
	dup2(log != -1 ? log : STDOUT_FILENO, STDERR_FILENO);
	if (log != -1)
		close(log);
	return embedded.starter_errors = starter;
}

/* The lock is held until the process ends, so no client can come between. */
static void
wait_for_last_client(struct task *task)
{
	int lock = mg_lock_open(embedded.data_fd);

	(void)task;
	embedded.alone = lock != -1 && mg_lock_set(lock, MG_LOCK_CLIENTS, MG_EXCLUSIVE, true);
}

static void
leave(struct task *task)
{
	(void)task;
	if (!embedded.alone)
		log_event("stopping", "the clients' lock cannot be watched");
	drain_and_exit(embedded.drain, 0);
}

void
embedded_ready(struct service *service, int data_fd)
{
	embedded.drain = service->drain;
	embedded.data_fd = data_fd;
	embedded.task = (struct task){ .work = wait_for_last_client, .done = leave };
	if ((embedded.thread = offload_new(service->engine->base, "clients", 0)) != NULL)
		offload_submit(embedded.thread, &embedded.task);
	else
		leave(&embedded.task);
	close(embedded.starter_errors);
	if (write(embedded.starter, "", 1) == -1)
		log_event("starter-gone", "it did not wait for mgd to be ready");
	close(embedded.starter);
}
