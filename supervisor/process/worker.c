#include "supervisor/process/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/process/private.h"

/* How long a worker with nothing left to do may take over its exit. */
#define EXIT_GRACE_MS 5000
#define MESSAGES_IN_A_ROW 16

EVENT_CALLBACK(on_grace_over, arg)
{
	struct worker *worker = arg;

	worker->group->pool->counters->sql_stuck_after_cancel++;
	worker_kill(worker);
}

struct worker *
worker_new(struct workers *group)
{
	struct worker *worker = malloc(sizeof *worker);

	if (worker == NULL)
		return NULL;
	*worker =
	    (struct worker){ .owner = group->owner, .group = group, .socket = -1, .pidfd = -1 };
	evtimer_assign(&worker->grace, group->pool->base, on_grace_over, worker);
	return worker;
}

static struct mg_message
open_message(const struct worker *worker)
{
	struct mg_message message;

	mg_message_init(&message, MG_MSG_OPEN);
	worker->group->pool->calls->describe(worker->owner, &message.open);
	message.open.template = worker->is_template;
	return message;
}

/* A template's worker has all that from the template, which is told once it has its group. */
static bool
send_first_open(struct worker *worker)
{
	struct mg_message open;

	if (worker->template != NULL)
		return true;
	worker->settings_version = worker->group->settings_version;
	open = open_message(worker);
	return mg_message_send(worker->socket, &open, NULL, MSG_DONTWAIT);
}

struct shared_block *
worker_take_block(struct worker *worker)
{
	return worker->template != NULL ? template_take_block(worker->template)
					: shm_table_take_block(worker->group->pool->table);
}

void
worker_return_block(struct worker *worker, struct shared_block *shared)
{
	if (worker->template != NULL)
		template_return_block(worker->template, shared);
	else
		shm_table_return_block(worker->group->pool->table, shared, true);
}

int
worker_prepare(struct worker *worker)
{
	int ends[2] = { -1, -1 }, cause;

	worker->shared = worker_take_block(worker);
	if (worker->shared != NULL &&
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
		worker->socket = ends[0];
		if (send_first_open(worker))
			return ends[1];
	}
	cause = errno;
	if (ends[1] != -1)
		close(ends[1]);
	worker_unprepare(worker, true);
	errno = cause;
	return -1;
}

void
worker_unprepare(struct worker *worker, bool unmapped)
{
	if (worker->socket != -1)
		close(worker->socket);
	if (worker->shared != NULL && unmapped)
		worker_return_block(worker, worker->shared);
	else if (worker->shared != NULL)
		shm_table_return_block(worker->group->pool->table, worker->shared, false);
	worker->socket = -1;
	worker->shared = NULL;
}

static bool
hear(struct worker *worker, struct mg_message *message, struct mg_parcel *parcel)
{
	if (worker->is_template)
		return template_message(worker, message, parcel);
	if (message->type != MG_MSG_STALE)
		return worker->group->pool->calls->message(worker, message, parcel);
	template_retire(worker->group->template);
	return true;
}

/* Returns whether there may be more to read. */
static bool
receive(struct worker *worker)
{
	static char payload[MG_INLINE_MAX]; /* only the loop's thread comes here */
	struct mg_parcel parcel = { .payload = payload, .length = sizeof payload };
	struct mg_message message;
	int got = mg_message_receive(worker->socket, &message, &parcel, MSG_DONTWAIT);

	if (got == -1 && errno == EAGAIN)
		return false;
	worker->talkative = false;
	if (got != 1 || !hear(worker, &message, &parcel))
		worker_kill(worker);
	mg_parcel_close(&parcel);
	return worker->talkative && worker->state != WORKER_LEAVING;
}

EVENT_CALLBACK(on_message, worker)
{
	for (int count = 1; receive(worker) && count < MESSAGES_IN_A_ROW; count++)
		continue;
}

void
worker_forked(struct worker *worker, pid_t pid, int pidfd)
{
	worker->pid = pid;
	worker->pidfd = pidfd;
	worker->state = WORKER_TAKEN;
	event_assign(&worker->watch, worker->group->pool->base, worker->socket,
	    EV_READ | EV_PERSIST, on_message, worker);
	event_add(&worker->watch, NULL);
}

static int64_t
charge(struct worker *worker, int64_t total_ns)
{
	int64_t more = total_ns > worker->cpu_ns ? total_ns - worker->cpu_ns : 0;

	worker->cpu_ns += more;
	if (more > 0)
		worker->group->pool->calls->used(worker, more);
	return more;
}

int64_t
process_cpu_ns(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) == -1)
		return 0;
	return used.tv_sec * MG_NS_PER_S + used.tv_nsec;
}

int64_t
worker_charge_cpu(struct worker *worker)
{
	return charge(worker, process_cpu_ns(worker->pid));
}

bool
worker_is_runnable(const struct worker *worker)
{
	char path[32], text[64] = ""; /* pid (name) state ... */
	const char *name_end;
	int fd;

	snprintf(path, sizeof path, "/proc/%d/stat", (int)worker->pid);
	if ((fd = open(path, O_RDONLY | O_CLOEXEC)) == -1)
		return false;
	name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
	close(fd);
	return name_end != NULL && strncmp(name_end, ") R", 3) == 0;
}

EVENT_CALLBACK(on_gone, arg)
{
	struct worker *worker = arg;
	siginfo_t how = { 0 };
	struct rusage usage = { 0 };
	struct timeval cpu;

	if (worker->template != NULL)
		template_before_reaping(worker);
	/* The system call, because libc's waitid() drops the resource usage. */
	if (syscall(SYS_waitid, P_PIDFD, worker->pidfd, &how, WEXITED | WNOHANG, &usage) == 0 &&
	    how.si_pid == 0)
		return; /* a debugger has yet to let go of it */
	timeradd(&usage.ru_utime, &usage.ru_stime, &cpu);
	charge(worker, cpu.tv_sec * MG_NS_PER_S + cpu.tv_usec * MG_NS_PER_US);
	event_del(&worker->watch);
	close(worker->pidfd);
	worker->pidfd = -1;
	worker->paused = false;
	worker->group->pool->calls->exited(worker, &how);
	event_del(&worker->grace);
	pool_forget(worker);
}

bool
worker_try_send(
    struct worker *worker, const struct mg_message *message, const struct mg_parcel *parcel)
{
	return worker->state == WORKER_LEAVING ||
	    mg_message_send(worker->socket, message, parcel, MSG_DONTWAIT);
}

void
worker_send(struct worker *worker, const struct mg_message *message, const struct mg_parcel *parcel)
{
	if (!worker_try_send(worker, message, parcel))
		worker_kill(worker);
}

bool
worker_may_stay(const struct worker *worker)
{
	return worker->state == WORKER_TAKEN &&
	    worker->settings_version == worker->group->settings_version;
}

void
worker_send_open(struct worker *worker)
{
	struct mg_message open = open_message(worker);

	worker->settings_version = worker->group->settings_version;
	worker_send(worker, &open, NULL);
}

void
worker_update_limits(struct worker *worker)
{
	if (worker->settings_version != worker->group->settings_version)
		worker_send_open(worker);
}

void
worker_kill_after(struct worker *worker, int64_t grace_ms)
{
	timer_after_ms(&worker->grace, grace_ms);
}

void
worker_call_off_kill(struct worker *worker)
{
	event_del(&worker->grace);
}

void
worker_dismiss(struct worker *worker)
{
	if (worker->state == WORKER_LEAVING)
		return;
	pool_withdraw(worker);
	worker->state = WORKER_LEAVING;
	if (worker->is_template)
		template_lost(worker->template);
	worker->group->pool->calls->leaving(worker);
	event_del(&worker->watch);
	close(worker->socket);
	worker->socket = -1;
	event_assign(&worker->watch, worker->group->pool->base, worker->pidfd, EV_READ | EV_PERSIST,
	    on_gone, worker);
	event_add(&worker->watch, NULL);
	timer_ensure_ms(&worker->grace, EXIT_GRACE_MS);
}

void
worker_kill(struct worker *worker)
{
	pidfd_send_signal(worker->pidfd, SIGKILL, NULL, 0);
	worker_dismiss(worker);
	worker_call_off_kill(worker);
}

void
worker_pause(struct worker *worker, bool paused)
{
	if (worker->paused != paused)
		pidfd_send_signal(worker->pidfd, paused ? SIGSTOP : SIGCONT, NULL, 0);
	worker->paused = paused;
}
