#include "supervisor/base/offload.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "supervisor/base/timer.h"

STAILQ_HEAD(task_list, task);

struct offload {
	pthread_t threads[OFFLOAD_MOST_THREADS];
	int count, most;
	const char *name;
	int niceness;
	int wakeup; /* an eventfd, written when "finished" gets its first task */
	struct event on_wakeup;

	pthread_mutex_t lock; /* guards what follows */
	pthread_cond_t wake;
	struct task_list waiting, finished;
	uint64_t round; /* of the task that was begun last */
	int unfinished; /* tasks */
	bool stopping;
};

static struct offload_payers *payers;

void
offload_set_payers(struct offload_payers *given)
{
	payers = given;
}

int64_t
thread_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * MG_NS_PER_S + used.tv_nsec;
}

/* The task is NULL if it has no done(). */
static void
hand_back(struct offload *offload, struct task *task)
{
	bool first;

	pthread_mutex_lock(&offload->lock);
	offload->unfinished--;
	first = task != NULL && STAILQ_EMPTY(&offload->finished);
	if (task != NULL)
		STAILQ_INSERT_TAIL(&offload->finished, task, link);
	pthread_mutex_unlock(&offload->lock);
	if (first)
		eventfd_write(offload->wakeup, 1);
}

/* NULL once the offload is stopping and has nothing left. */
static struct task *
next_task(struct offload *offload)
{
	struct task *task;

	pthread_mutex_lock(&offload->lock);
	while ((task = STAILQ_FIRST(&offload->waiting)) == NULL && !offload->stopping)
		pthread_cond_wait(&offload->wake, &offload->lock);
	if (task != NULL) {
		STAILQ_REMOVE_HEAD(&offload->waiting, link);
		offload->round = task->round;
	}
	pthread_mutex_unlock(&offload->lock);
	return task;
}

static void
work_through(struct offload *offload)
{
	struct task *task;

	while ((task = next_task(offload)) != NULL) {
		bool returns = task->done != NULL, charged = task->payer != NULL;
		int64_t began_ns = charged ? thread_cpu_ns() : 0;

		task->work(task);
		if (charged)
			task->cpu_ns = thread_cpu_ns() - began_ns;
		hand_back(offload, returns ? task : NULL);
	}
}

static void *
thread_main(void *arg)
{
	struct offload *offload = arg;

	if (offload->niceness != 0) /* on Linux, this is the calling thread's alone */
		setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + offload->niceness);
	work_through(offload);
	return NULL;
}

static bool
call_back(struct offload *offload)
{
	struct task_list batch = STAILQ_HEAD_INITIALIZER(batch);
	struct task *task, *next;
	bool any;

	pthread_mutex_lock(&offload->lock);
	STAILQ_CONCAT(&batch, &offload->finished);
	pthread_mutex_unlock(&offload->lock);
	any = !STAILQ_EMPTY(&batch);
	STAILQ_FOREACH_SAFE(task, &batch, link, next) {
		if (task->payer != NULL)
			payers->charge(payers, task->payer, task->cpu_ns);
		task->done(task);
	}
	return any;
}

EVENT_CALLBACK(on_wakeup, arg)
{
	struct offload *offload = arg;
	eventfd_t count;

	eventfd_read(offload->wakeup, &count);
	call_back(offload);
}

static bool
add_thread(struct offload *offload)
{
	pthread_t *thread = &offload->threads[offload->count];

	if ((errno = pthread_create(thread, NULL, thread_main, offload)) != 0)
		return false;
	pthread_setname_np(*thread, offload->name);
	offload->count++;
	return true;
}

void
offload_widen(struct offload *offload)
{
	offload->most = OFFLOAD_MOST_THREADS;
}

struct offload *
offload_new(struct event_base *base, const char *name, int niceness)
{
	struct offload *offload = malloc(sizeof *offload);

	if (offload == NULL)
		return NULL;
	*offload = (struct offload){ .name = name,
		.niceness = niceness,
		.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
		.waiting = STAILQ_HEAD_INITIALIZER(offload->waiting),
		.finished = STAILQ_HEAD_INITIALIZER(offload->finished) };
	if (offload->wakeup == -1)
		goto fail;
	if (!add_thread(offload)) {
		close(offload->wakeup);
		goto fail;
	}
	event_assign(
	    &offload->on_wakeup, base, offload->wakeup, EV_READ | EV_PERSIST, on_wakeup, offload);
	event_add(&offload->on_wakeup, NULL);
	return offload;
fail:
	free(offload);
	return NULL;
}

/* A round has one task of each payer. The tasks that nobody pays for go last, as they come. */
static void
line_up(struct offload *offload, struct task *task)
{
	struct task *other, *ahead = STAILQ_LAST(&offload->waiting, task, link);

	task->round = ahead != NULL && task->payer == NULL ? ahead->round : offload->round + 1;
	if (task->payer != NULL) {
		ahead = NULL;
		STAILQ_FOREACH(other, &offload->waiting, link) {
			if (other->round > task->round)
				break;
			task->round =
			    MAX(task->round, other->round + (other->payer == task->payer));
			ahead = other;
		}
	}
	if (ahead != NULL)
		STAILQ_INSERT_AFTER(&offload->waiting, ahead, task, link);
	else
		STAILQ_INSERT_HEAD(&offload->waiting, task, link);
}

void
offload_submit(struct offload *offload, struct task *task)
{
	bool all_busy;

	task->payer = task->charged && payers != NULL ? payers->take(payers) : NULL;
	pthread_mutex_lock(&offload->lock);
	line_up(offload, task);
	all_busy = offload->unfinished++ >= offload->count;
	pthread_mutex_unlock(&offload->lock);
	pthread_cond_signal(&offload->wake);
	if (all_busy && offload->count < offload->most && !offload->stopping)
		add_thread(offload); /* or else the task waits for one of the others */
}

void
offload_free(struct offload *offload)
{
	if (offload == NULL)
		return;
	pthread_mutex_lock(&offload->lock);
	offload->stopping = true;
	pthread_mutex_unlock(&offload->lock);
	pthread_cond_broadcast(&offload->wake);
	for (int i = 0; i < offload->count; i++)
		pthread_join(offload->threads[i], NULL);
	while (call_back(offload)) /* which may submit more */
		work_through(offload);
	event_del(&offload->on_wakeup);
	close(offload->wakeup);
	free(offload);
}

struct closing {
	struct task task;
	int fd;
};

static void
close_file(struct task *task)
{
	struct closing *closing = CONTAINER_OF(task, struct closing, task);

	close(closing->fd);
	free(closing);
}

void
offload_close(struct offload *offload, int fd)
{
	struct closing *closing = malloc(sizeof *closing);

	if (closing == NULL) {
		close(fd);
		return;
	}
	*closing = (struct closing){ .task.work = close_file, .fd = fd };
	offload_submit(offload, &closing->task);
}
