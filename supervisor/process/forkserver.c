#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/base/log.h"
#include "supervisor/process/private.h"
#include <limits.h>

#define PROGRAM "../libexec/mudguard/mg-worker" /* from mgd's own folder */
#define MAX_SILENT_DEATHS 5 /* after which queries fail, and do not wait for the next */
#define RESTART_SPACING_MS 100
#define TITLE_ROOM 96 /* a blank argument, over which a worker writes what ps shows */
#define FIRST_FREE_FD 10 /* above those that the fork server is given */

struct forkserver {
	struct pool *pool;
	int program, lock_fd;
	pid_t pid; /* 0 while there is none; never reaped while set, so safe to signal */
	int socket;
	int64_t started_ns;
	struct event on_answer;
	struct forks queue;
	int silent_deaths; /* in a row, of fork servers that never answered */
};

static int
move_up(int fd)
{
	int moved = fd == -1 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FREE_FD), cause = errno;

	if (fd != -1)
		close(fd);
	errno = cause;
	return moved;
}

/* Workers run tenants' SQL, so they get none of mgd's environment but this. */
static void
pick_environment(char **picked, size_t room)
{
	static const char *const kept[] = {
		"TZ=", "MG_FAULTS=", "ASAN_OPTIONS=", "UBSAN_OPTIONS="
	};
	size_t count = 0;

	/* The kernel would write to rseq's page after each fork, and so have to copy it. */
	picked[count++] = "GLIBC_TUNABLES=glibc.pthread.rseq=0";
	for (char **variable = environ; *variable != NULL; variable++)
		for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
			if (strncmp(*variable, kept[i], strlen(kept[i])) == 0 && count < room - 1)
				picked[count++] = *variable;
	picked[count] = NULL;
}

/* Returns an errno value. Its own process group keeps a terminal's Ctrl-C from the workers. */
static int
spawn(struct forkserver *forks, int its_socket)
{
	char path[32], *environment[8], title[TITLE_ROOM],
	    *arguments[] = { "mg-worker", title, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	int failure;

	snprintf(title, sizeof title, "%*s", TITLE_ROOM - 1, "");
	snprintf(path, sizeof path, "/proc/self/fd/%d", forks->program);
	pick_environment(environment, sizeof environment / sizeof *environment);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&files);
	if ((failure = posix_spawn_file_actions_adddup2(&files, its_socket, MG_FD_SOCKET)) == 0 &&
	    (failure = posix_spawn_file_actions_adddup2(&files, forks->lock_fd, MG_FD_LOCK)) == 0 &&
	    (failure = posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDWR, 0)) == 0 &&
	    (failure = posix_spawn_file_actions_adddup2(&files, 0, 1)) == 0)
		failure =
		    posix_spawn(&forks->pid, path, &files, &attributes, arguments, environment);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

static void
end_process(struct forkserver *forks)
{
	event_del(&forks->on_answer);
	kill(forks->pid, SIGKILL);
	waitpid(forks->pid, NULL, 0);
	close(forks->socket);
	forks->pid = 0;
}

static void
fail_unsent(struct forkserver *forks, int cause)
{
	struct worker *worker;

	/* Each failure may ask for another fork. */
	for (int count = forks->queue.unsent_count;
	     count > 0 && (worker = forks_take(&forks->queue)) != NULL; count--)
		pool_fork_failed(worker, cause);
}

static void
replace(struct forkserver *forks)
{
	int64_t due_ns = forks->started_ns + RESTART_SPACING_MS * MG_NS_PER_MS;

	log_event("fork-server-lost", "pid=%d; starting another", (int)forks->pid);
	end_process(forks);
	forks_recall(&forks->queue);
	forks->pool->counters->fork_server_restarts++;
	pool_expect_strays(forks->pool);
	if (++forks->silent_deaths < MAX_SILENT_DEATHS)
		timer_after_ns(&forks->queue.pump, due_ns - mg_now_ns());
	else
		fail_unsent(forks, ECHILD);
}

EVENT_CALLBACK(on_silence, arg)
{
	replace(arg);
}

EVENT_CALLBACK(on_answer, arg)
{
	struct forkserver *forks = arg;
	struct mg_parcel parcel = { 0 };
	struct mg_message message;
	int got = mg_message_receive(forks->socket, &message, &parcel, MSG_DONTWAIT);

	if (got == 1 && message.type == MG_MSG_SPAWNED && forks->queue.sent_count > 0) {
		forks->silent_deaths = 0;
		forks_answer(&forks->queue, &message.spawned, forks->pid);
	} else if (got != -1 || errno != EAGAIN) {
		replace(forks);
	}
	mg_parcel_close(&parcel);
}

static bool
start_process(struct forkserver *forks)
{
	int ends[2], failure;

	forks->started_ns = mg_now_ns();
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == -1)
		return false;
	failure = spawn(forks, ends[1]);
	close(ends[1]);
	if (failure != 0) {
		close(ends[0]);
		forks->pid = 0;
		errno = failure;
		return false;
	}
	forks->socket = ends[0];
	event_assign(&forks->on_answer, forks->pool->base, forks->socket, EV_READ | EV_PERSIST,
	    on_answer, forks);
	event_add(&forks->on_answer, NULL);
	return true;
}

EVENT_CALLBACK(on_pump, arg)
{
	struct forkserver *forks = arg;

	if (forks->pid == 0 && !start_process(forks))
		fail_unsent(forks, errno);
	else
		forks_send(&forks->queue, forks->socket);
}

void
forkserver_fork(struct forkserver *forks, struct worker *worker)
{
	forks_add(&forks->queue, worker);
}

bool
forkserver_busy(const struct forkserver *forks)
{
	return forks_busy(&forks->queue);
}

pid_t
forkserver_pid(const struct forkserver *forks)
{
	return forks->pid;
}

struct forkserver *
forkserver_start(struct pool *pool, int lock_fd, struct mg_error *error)
{
	struct forkserver *forks = calloc(1, sizeof *forks);
	char self[PATH_MAX], path[PATH_MAX + sizeof PROGRAM];

	if (forks == NULL || realpath("/proc/self/exe", self) == NULL) {
		mg_fail_errno(error, "could not find mgd's own program");
		free(forks);
		return NULL;
	}
	snprintf(path, sizeof path, "%s/%s", dirname(self), PROGRAM);
	forks->pool = pool;
	forks_init(&forks->queue, pool->base, on_pump, on_silence, forks);
	if ((forks->lock_fd = move_up(lock_fd)) == -1 ||
	    (forks->program = move_up(open(path, O_PATH | O_CLOEXEC))) == -1 ||
	    !start_process(forks)) {
		mg_fail_errno(error, "could not start \"%s\"", path);
		free(forks);
		return NULL;
	}
	return forks;
}

void
forkserver_stop(struct forkserver *forks)
{
	if (forks->pid != 0)
		end_process(forks);
	forks_recall(&forks->queue);
	close(forks->lock_fd);
}
