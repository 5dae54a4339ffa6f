#include "tools/node/addon/bridge/pool.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

#define IDLE_SECONDS 5

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t submitted = PTHREAD_COND_INITIALIZER;
static STAILQ_HEAD(, task) tasks = STAILQ_HEAD_INITIALIZER(tasks);
static size_t task_count, thread_count, busy_count;

/* Under the lock. NULL tells the thread to exit. */
static struct task *
take(void)
{
	struct timespec until;
	struct task *task;

	while ((task = STAILQ_FIRST(&tasks)) == NULL) {
		clock_gettime(CLOCK_MONOTONIC, &until);
		until.tv_sec += IDLE_SECONDS;
		if (thread_count == 1)
			pthread_cond_wait(&submitted, &lock);
		else if (pthread_cond_clockwait(&submitted, &lock, CLOCK_MONOTONIC, &until) != 0 &&
		    task_count == 0 && thread_count > 1)
			return NULL;
	}
	STAILQ_REMOVE_HEAD(&tasks, link);
	task_count--;
	return task;
}

static void *
serve(void *unused)
{
	struct task *task;

	pthread_mutex_lock(&lock);
	while ((task = take()) != NULL) {
		busy_count++;
		pthread_mutex_unlock(&lock);
		task->run(task);
		pthread_mutex_lock(&lock);
		busy_count--;
	}
	thread_count--;
	pthread_mutex_unlock(&lock);
	return unused;
}

/* Under the lock. The thread takes none of the host's signals. */
static bool
add_thread(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	bool ok;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	ok = pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
	    pthread_create(&thread, &attributes, serve, NULL) == 0;
	pthread_attr_destroy(&attributes);
	thread_count += ok;
	return ok;
}

bool
pool_start(void)
{
	bool ok;

	pthread_mutex_lock(&lock);
	ok = thread_count > 0 || add_thread();
	pthread_mutex_unlock(&lock);
	return ok;
}

void
pool_submit(struct task *task, void (*run)(struct task *))
{
	task->run = run;
	pthread_mutex_lock(&lock);
	STAILQ_INSERT_TAIL(&tasks, task, link);
	if (++task_count > thread_count - busy_count)
		add_thread();
	pthread_mutex_unlock(&lock);
	pthread_cond_signal(&submitted);
}
