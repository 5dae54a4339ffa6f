#include "worker/process/probe.h"

#ifdef MG_FAULT_POINTS
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "worker/process/filter.h"

static long
try_fork(unsigned long flags)
{
	long pid = syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);

	if (pid == 0)
		_exit(0);
	return pid;
}

/* The argument is a path, a process id or a byte. Returns -1 with errno set if it was refused. */
static long
attempt(struct worker *worker, const char *what, const char *path, int number)
{
	if (strcmp(what, "open") == 0)
		return open(path, O_RDONLY);
	if (strcmp(what, "create") == 0)
		return open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (strcmp(what, "unlink") == 0)
		return unlink(path);
	if (strcmp(what, "socket") == 0)
		return socket(AF_UNIX, SOCK_STREAM, 0);
	if (strcmp(what, "exec") == 0)
		return execl(path, path, NULL);
	if (strcmp(what, "fork") == 0)
		return try_fork(SIGCHLD);
	if (strcmp(what, "fork-sibling") == 0)
		return try_fork(FILTER_CLONE_FLAGS);
	if (strcmp(what, "signal") == 0)
		return kill(number, SIGTERM);
	if (strcmp(what, "setown") == 0)
		return fcntl(worker->socket, F_SETOWN, number);
	if (strcmp(what, "prlimit") == 0)
		return prlimit(number, RLIMIT_CORE, &(struct rlimit){ 0, 0 }, NULL);
	if (strcmp(what, "renice") == 0)
		return setpriority(PRIO_PROCESS, (id_t)number, PRIO_MAX - 1);
	if (strcmp(what, "setsid") == 0)
		return setsid();
	if (strcmp(what, "outlive") == 0)
		return prctl(PR_SET_PDEATHSIG, 0);
	if (strcmp(what, "close-lock") == 0)
		return syscall(SYS_close, (uint64_t)number << 32 | MG_FD_LOCK);
	if (strcmp(what, "unlock") == 0)
		return mg_lock_set(MG_FD_LOCK, MG_LOCK_WORKERS, MG_UNLOCKED, false) ? 0 : -1;
	if (strcmp(what, "scribble") == 0) {
		memset(worker->block, number, sizeof *worker->block);
		return 0;
	}
	errno = ENOSYS;
	return -1;
}

static void
probe(sqlite3_context *context, int count, sqlite3_value **values)
{
	const char *what = count > 0 ? (const char *)sqlite3_value_text(values[0]) : NULL;
	const char *path = count > 1 ? (const char *)sqlite3_value_text(values[1]) : NULL;
	long result = attempt(sqlite3_user_data(context), what != NULL ? what : "",
	    path != NULL ? path : "", count > 1 ? sqlite3_value_int(values[1]) : 0);

	if (what != NULL && strcmp(what, "pid") == 0)
		sqlite3_result_int(context, getpid());
	else
		sqlite3_result_text(
		    context, result == -1 ? strerrorname_np(errno) : "allowed", -1, SQLITE_STATIC);
}

int
probe_register(struct worker *worker)
{
	return sqlite3_create_function(
	    worker->db, "mg_probe", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, worker, probe, NULL, NULL);
}
#endif
