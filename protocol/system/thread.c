#include "protocol/system/thread.h"

#include <signal.h>
#include <stdlib.h>

int
mg_thread_start(pthread_t *thread, void *(*run)(void *), void *arg)
{
	pthread_attr_t attributes;
	pthread_t detached;
	sigset_t all;
	int cause;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	if (thread == NULL)
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	if ((cause = pthread_attr_setsigmask_np(&attributes, &all)) == 0)
		cause = pthread_create(thread != NULL ? thread : &detached, &attributes, run, arg);
	pthread_attr_destroy(&attributes);
	return cause;
}

void
mg_threads_work(int64_t count, void *(*work)(void *), void *arg)
{
	pthread_t *others = count > 1 ? calloc((size_t)count - 1, sizeof *others) : NULL;
	int64_t started = 0;

	while (others != NULL && started + 1 < count &&
	    pthread_create(&others[started], NULL, work, arg) == 0)
		started++;
	work(arg);
	while (started > 0)
		pthread_join(others[--started], NULL);
	free(others);
}
