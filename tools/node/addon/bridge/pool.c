#include "tools/node/addon/bridge/pool.h"

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "protocol/system/thread.h"

#define IDLE_SECONDS 5

struct sleeper {
	LIST_ENTRY(sleeper) link;
	sem_t woken; /* posted once by whoever takes it off the list */
	bool listed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static STAILQ_HEAD(, task) tasks = STAILQ_HEAD_INITIALIZER(tasks);
/* The latest is woken first: its caches are warm, and after a burst the others get to exit. */
static LIST_HEAD(, sleeper) sleepers;
static size_t thread_count;

/* Under the lock. False if nobody woke it in time. */
static bool
wait_for_task(struct sleeper *self)
{
	struct timespec until;
	bool woken;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_sec += IDLE_SECONDS;
	self->listed = true;
	LIST_INSERT_HEAD(&sleepers, self, link);
	pthread_mutex_unlock(&lock);
	woken = sem_clockwait(&self->woken, CLOCK_MONOTONIC, &until) == 0;
	pthread_mutex_lock(&lock);
	if (self->listed) {
		LIST_REMOVE(self, link);
		return false;
	}
	while (!woken)
		woken = sem_wait(&self->woken) == 0;
	return true;
}

static void *
serve(void *unused)
{
	struct sleeper self;
	struct task *task;

	sem_init(&self.woken, 0, 0);
	pthread_mutex_lock(&lock);
	do {
		while ((task = STAILQ_FIRST(&tasks)) != NULL) {
			STAILQ_REMOVE_HEAD(&tasks, link);
			pthread_mutex_unlock(&lock);
			task->run(task);
			pthread_mutex_lock(&lock);
		}
	} while (wait_for_task(&self) || thread_count == 1);
	thread_count--;
	pthread_mutex_unlock(&lock);
	sem_destroy(&self.woken);
	return unused;
}

/* Under the lock. */
static bool
add_thread(void)
{
	bool ok = mg_thread_start(NULL, serve, NULL) == 0;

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
	struct sleeper *sleeper;

	task->run = run;
	pthread_mutex_lock(&lock);
	STAILQ_INSERT_TAIL(&tasks, task, link);
	if ((sleeper = LIST_FIRST(&sleepers)) != NULL) {
		LIST_REMOVE(sleeper, link);
		sleeper->listed = false;
	} else {
		add_thread();
	}
	pthread_mutex_unlock(&lock);
	/* Under the lock, it would be woken only to wait for that. */
	if (sleeper != NULL)
		sem_post(&sleeper->woken);
}
