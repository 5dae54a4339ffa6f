#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "supervisor/process/private.h"

#define MAX_SPARES 128 /* in all; the owners that got theirs longest ago give them up first */
#define STRAY_INTERVAL_MS 500
#define STRAY_SWEEPS 10

static struct pool_demand
demand(const struct workers *group)
{
	return group->pool->calls->demand(group->owner);
}

static bool
has_spares(const struct workers *group)
{
	return group->spare_count > 0 || group->anchor != NULL;
}

void
workers_dismiss_spares(struct workers *group)
{
	while (has_spares(group))
		worker_dismiss(group->anchor != NULL ? group->anchor : TAILQ_FIRST(&group->spares));
}

static bool
fork_one(struct workers *group, bool spare, struct mg_error *error)
{
	struct pool *pool = group->pool;
	struct worker *worker = worker_new(group);

	if (worker == NULL)
		return mg_fail_errno(error, "could not start a worker");
	if (!pool->calls->attach(worker, spare, error)) {
		free(worker);
		return false;
	}
	LIST_INSERT_HEAD(&pool->workers, worker, all);
	pool->counts.workers++;
	group->forking++;
	if (group->count++ == 0)
		pool->calls->has_workers(group->owner, true);
	forkserver_fork(pool->forks, worker);
	return true;
}

static void
fail_one(struct workers *group, int cause)
{
	struct mg_error error;

	errno = cause;
	if (cause == ECHILD)
		mg_fail(&error, MG_QUERY_FAILED,
		    "could not start a worker: the fork server keeps dying; see mgd's log");
	else
		mg_fail_errno(&error, "could not start a worker");
	group->pool->calls->fail(group->owner, &error);
}

void
workers_supply(struct workers *group)
{
	struct pool_demand wanted;
	struct mg_error error;
	bool used = false;

	while ((wanted = demand(group)).waiting > 0 && group->spare_count > 0) {
		struct worker *worker = TAILQ_FIRST(&group->spares);

		pool_withdraw(worker);
		group->pool->calls->supply(worker);
		used = true;
	}
	for (; group->forking < wanted.waiting; wanted = demand(group))
		if (!fork_one(group, false, &error))
			group->pool->calls->fail(group->owner, &error);
	/* Spares are forked only after one was used. Otherwise workers that die at once would be
	 * forked without end. */
	while (used && group->spare_count + group->forking < wanted.waiting + wanted.spares &&
	    !forkserver_busy(group->pool->forks) && fork_one(group, true, &error))
		continue;
}

static void
add_spare(struct worker *worker, bool anchor, bool first)
{
	struct workers *group = worker->group;
	struct pool *pool = group->pool;

	if (has_spares(group))
		TAILQ_REMOVE(&pool->with_spares, group, link);
	TAILQ_INSERT_TAIL(&pool->with_spares, group, link);
	if (anchor)
		group->anchor = worker;
	else if (first)
		TAILQ_INSERT_HEAD(&group->spares, worker, link);
	else
		TAILQ_INSERT_TAIL(&group->spares, worker, link);
	group->spare_count += !anchor;
	pool->counts.spares++;
	worker->state = WORKER_SPARE;
}

void
pool_withdraw(struct worker *worker)
{
	struct workers *group = worker->group;

	if (worker->state != WORKER_SPARE)
		return;
	if (worker == group->anchor) {
		group->anchor = NULL;
	} else {
		TAILQ_REMOVE(&group->spares, worker, link);
		group->spare_count--;
	}
	if (!has_spares(group))
		TAILQ_REMOVE(&group->pool->with_spares, group, link);
	group->pool->counts.spares--;
	worker->state = WORKER_TAKEN;
}

static void
offer(struct worker *worker, bool first)
{
	struct workers *group = worker->group;
	struct pool *pool = group->pool;
	struct pool_demand wanted = demand(group);

	if (worker->settings_version == group->settings_version &&
	    (wanted.waiting > 0 || wanted.keep))
		add_spare(worker, wanted.anchor && group->anchor == NULL, first);
	else
		worker_dismiss(worker);
	workers_supply(group);
	while (pool->counts.spares > MAX_SPARES)
		workers_dismiss_spares(TAILQ_FIRST(&pool->with_spares));
}

void
worker_return(struct worker *worker)
{
	offer(worker, true); /* its caches are the warmest */
}

void
pool_forked(struct worker *worker)
{
	struct pool *pool = worker->group->pool;

	pool->counters->worker_forks++;
	pool->calls->forked(worker);
	pool->calls->used(worker, forkserver_cost_ns(pool->forks));
	worker->group->forking--;
	offer(worker, false); /* it has yet to read the schema */
}

void
pool_fork_failed(struct worker *worker, int cause)
{
	struct workers *group = worker->group;

	if (--group->forking < demand(group).waiting)
		fail_one(group, cause);
	pool_forget(worker);
}

void
pool_forget(struct worker *worker)
{
	struct workers *group = worker->group;

	LIST_REMOVE(worker, all);
	group->pool->calls->detach(worker);
	worker_unprepare(worker, true);
	free(worker);
	group->pool->counts.workers--;
	if (--group->count == 0)
		group->pool->calls->has_workers(group->owner, false);
}

void
workers_retire(struct workers *group)
{
	group->settings_version++;
	workers_dismiss_spares(group);
}

struct workers *
workers_new(struct pool *pool, void *owner)
{
	struct workers *group = malloc(sizeof *group);

	if (group != NULL)
		*group = (struct workers){ .pool = pool,
			.owner = owner,
			.spares = TAILQ_HEAD_INITIALIZER(group->spares) };
	return group;
}

int
workers_count(const struct workers *group)
{
	return group->count;
}

static bool
known(const struct pool *pool, pid_t pid)
{
	const struct worker *worker;

	LIST_FOREACH(worker, &pool->workers, all)
		if (worker->pid == pid)
			return true;
	return forkserver_pid(pool->forks) == pid;
}

EVENT_CALLBACK(on_strays, arg)
{
	struct pool *pool = arg;
	siginfo_t child = { 0 };

	while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid != 0 &&
	    !known(pool, child.si_pid))
		waitpid(child.si_pid, NULL, 0);
	if (child.si_pid != 0 || --pool->stray_sweeps > 0)
		timer_after_ms(&pool->strays, STRAY_INTERVAL_MS);
}

void
pool_expect_strays(struct pool *pool)
{
	pool->stray_sweeps = STRAY_SWEEPS;
	timer_ensure_ms(&pool->strays, STRAY_INTERVAL_MS);
}

struct pool_counts
pool_counts(const struct pool *pool)
{
	return pool->counts;
}

struct pool *
pool_open(struct event_base *base, struct counters *counters, struct shm_table *table, int lock_fd,
    const struct pool_calls *calls, struct mg_error *error)
{
	struct pool *pool = malloc(sizeof *pool);

	if (pool == NULL) {
		mg_fail_errno(error, "could not set up the worker pool");
		return NULL;
	}
	*pool = (struct pool){ .base = base,
		.counters = counters,
		.table = table,
		.calls = calls,
		.with_spares = TAILQ_HEAD_INITIALIZER(pool->with_spares) };
	evtimer_assign(&pool->strays, base, on_strays, pool);
	if ((pool->forks = forkserver_start(pool, lock_fd, error)) != NULL)
		return pool;
	free(pool);
	return NULL;
}

void
pool_close(struct pool *pool)
{
	struct worker *worker;

	if (pool == NULL)
		return;
	LIST_FOREACH(worker, &pool->workers, all)
		if (worker->state != WORKER_FORKING)
			worker_kill(worker);
	forkserver_stop(pool->forks);
	/* Not for any child: one that mgd inherited may be waiting for mgd to exit. */
	LIST_FOREACH(worker, &pool->workers, all)
		if (worker->state != WORKER_FORKING)
			waitid(P_PIDFD, (id_t)worker->pidfd, &(siginfo_t){ 0 }, WEXITED);
}
