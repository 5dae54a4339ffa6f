#include "worker/process/spawn.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "worker/process/filter.h"

static pid_t parent;

/* If mgd died just before the call, the signal will never come: hence the second look. */
static void
die_with_parent(void)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == -1 || getppid() != parent)
		_exit(EXIT_FAILURE);
}

void
spawn_tie_to(pid_t supervisor)
{
	parent = supervisor;
	die_with_parent();
}

static void
begin_child(struct worker *worker, int socket, int block_fd)
{
	die_with_parent();
	close(worker->socket);
	worker->socket = socket;
	worker->block =
	    mmap(NULL, sizeof *worker->block, PROT_READ | PROT_WRITE, MAP_SHARED, block_fd, 0);
	if (worker->block == MAP_FAILED || close(block_fd) == -1)
		_exit(EXIT_FAILURE);
}

void
spawn_children(struct worker *worker, void (*before)(void))
{
	struct mg_message message;
	struct mg_parcel given = { 0 };

	while (mg_message_receive(worker->socket, &message, &given, 0) == 1 &&
	    message.type == MG_MSG_SPAWN) {
		pid_t pid = -1;

		if (before != NULL)
			before();
		if (given.nfds == 2)
			pid = (pid_t)syscall(SYS_clone, FILTER_CLONE_FLAGS, NULL, NULL, NULL, NULL);
		else
			errno = EMFILE;
		if (pid == 0) {
			begin_child(worker, given.fds[0], given.fds[1]);
			return;
		}
		message.type = MG_MSG_SPAWNED;
		message.spawned = (struct mg_spawned){ .pid = pid, .error = pid == -1 ? errno : 0 };
		if (before != NULL && mg_fault("report-parent"))
			message.spawned.pid = parent;
		mg_parcel_close(&given);
		if (before != NULL && mg_fault("fork-unasked") &&
		    syscall(SYS_clone, FILTER_CLONE_FLAGS, NULL, NULL, NULL, NULL) == 0)
			mg_fault("unasked");
		if (!mg_message_send(worker->socket, &message, NULL, 0))
			_exit(EXIT_FAILURE);
	}
	_exit(EXIT_SUCCESS);
}
