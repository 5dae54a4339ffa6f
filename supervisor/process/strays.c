/* supervisor/process/strays.c: children of mgd's that no struct worker knows of. An honest one was
 * forked for a request that was never answered, and exits by itself. Any other is a hijacked
 * template's. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/process/private.h"

#define INTERVAL_MS 500
#define SWEEPS 10

/* Returns whether there may be more. */
static bool
reap(struct pool *pool)
{
	siginfo_t child = { 0 };

	while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid != 0 &&
	    !pool_knows(pool, child.si_pid))
		waitpid(child.si_pid, NULL, 0);
	return child.si_pid != 0;
}

static bool
has_exited(pid_t pid)
{
	siginfo_t child = { 0 };

	return waitid(P_PID, (id_t)pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	    child.si_pid != 0;
}

static void
take_census(struct pool *pool)
{
	char path[48], *word = NULL;
	size_t room = 0;
	FILE *children;

	snprintf(path, sizeof path, "/proc/self/task/%d/children", (int)getpid());
	if ((children = fopen(path, "re")) == NULL)
		return;
	pool->census++;
	while (getdelim(&word, &room, ' ', children) > 0) {
		pid_t pid = (pid_t)strtol(word, NULL, 10);

		if (pid <= 0 || pool_knows(pool, pid))
			continue;
		if (has_exited(pid))
			pool->stray_sweeps = SWEEPS;
		else
			template_count_stray(pool, pid);
	}
	free(word);
	fclose(children);
}

EVENT_CALLBACK(on_timer, arg)
{
	struct pool *pool = arg;

	if (pool->stray_sweeps > 0 && !reap(pool))
		pool->stray_sweeps--;
	if (!LIST_EMPTY(&pool->groups))
		take_census(pool);
	if (pool->stray_sweeps > 0 || !LIST_EMPTY(&pool->groups))
		strays_watch(pool);
}

void
strays_init(struct pool *pool)
{
	evtimer_assign(&pool->strays, pool->base, on_timer, pool);
}

void
strays_watch(struct pool *pool)
{
	timer_ensure_ms(&pool->strays, INTERVAL_MS);
}

void
pool_expect_strays(struct pool *pool)
{
	pool->stray_sweeps = SWEEPS;
	strays_watch(pool);
}
