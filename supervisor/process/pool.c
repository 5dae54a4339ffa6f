#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "supervisor/process/private.h"

/* Each takes three descriptors of mgd's, and a kept one another for each place in its line. */
#define DESCRIPTORS_PER_SPARE 32
#define PROCESSES_PER_SPARE 8
#define MEMORY_PER_SPARE (32 << 20)
#define UNUSED_TEMPLATE_NS MG_NS_PER_S

static int
compare_pids(const struct worker *a, const struct worker *b)
{
	return (a->pid > b->pid) - (a->pid < b->pid);
}

RB_GENERATE_INTERNAL(worker_tree, worker, by_pid, compare_pids, __attribute__((unused)) static)

static struct pool_demand
demand(const struct workers *group)
{
	return group->pool->calls->demand(group->owner);
}

void
workers_dismiss_spares(struct workers *group)
{
	while (group->spare_count > 0)
		worker_dismiss(TAILQ_FIRST(&group->spares));
	template_trim_blocks(group->template);
}

struct worker *
pool_add(struct workers *group, enum worker_purpose purpose, struct mg_error *error)
{
	struct pool *pool = group->pool;
	struct worker *worker = worker_new(group);

	if (worker == NULL) {
		mg_fail_errno(error, "could not start a worker");
		return NULL;
	}
	if (!pool->calls->attach(worker, purpose != WORKER_FOR_JOB, error)) {
		free(worker);
		return NULL;
	}
	if (workers_gone(group))
		pool->calls->has_workers(group->owner, true);
	worker->is_template = purpose == WORKER_FOR_TEMPLATE;
	if (worker->is_template) {
		pool->counts.templates++;
		group->template_count++;
	} else {
		pool->counts.workers++;
		group->count++;
		group->forking++;
	}
	return worker;
}

static bool
fork_one(struct workers *group, enum worker_purpose purpose, const struct pool_demand *wanted,
    struct mg_error *error)
{
	struct worker *worker = pool_add(group, purpose, error);

	if (worker != NULL && !template_fork(worker, wanted))
		forkserver_fork(group->pool->forks, worker);
	return worker != NULL;
}

static bool
forks_are_behind(const struct workers *group)
{
	return group->template != NULL ? template_busy(group->template)
				       : forkserver_busy(group->pool->forks);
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
		if (!fork_one(group, WORKER_FOR_JOB, &wanted, &error))
			group->pool->calls->fail(group->owner, &error);
	/* Spares are forked only after one was used. Otherwise workers that die at once would be
	 * forked without end. */
	while (used && group->spare_count + group->forking < wanted.waiting + wanted.spares &&
	    !forks_are_behind(group) && fork_one(group, WORKER_FOR_SPARE, &wanted, &error))
		continue;
}

static void
add_spare(struct worker *worker, bool first)
{
	struct workers *group = worker->group;
	struct pool *pool = group->pool;

	if (group->spare_count++ > 0)
		TAILQ_REMOVE(&pool->with_spares, group, link);
	TAILQ_INSERT_TAIL(&pool->with_spares, group, link);
	if (first)
		TAILQ_INSERT_HEAD(&group->spares, worker, link);
	else
		TAILQ_INSERT_TAIL(&group->spares, worker, link);
	pool->counts.spares++;
	worker->state = WORKER_SPARE;
}

void
pool_withdraw(struct worker *worker)
{
	struct workers *group = worker->group;

	if (worker->state != WORKER_SPARE)
		return;
	TAILQ_REMOVE(&group->spares, worker, link);
	if (--group->spare_count == 0)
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
		add_spare(worker, first);
	else
		worker_dismiss(worker);
	workers_supply(group);
	while (pool->counts.spares > pool->most_spares)
		workers_dismiss_spares(TAILQ_FIRST(&pool->with_spares));
}

void
worker_return(struct worker *worker)
{
	offer(worker, true); /* its caches are the warmest */
}

void
pool_forked(struct worker *worker, int64_t cost_ns)
{
	struct pool *pool = worker->group->pool;

	RB_INSERT(worker_tree, &pool->processes, worker);
	pool->counters->worker_forks += !worker->is_template;
	pool->counters->template_forks += worker->is_template;
	pool->calls->forked(worker);
	pool->calls->used(worker, cost_ns);
	if (worker->template != NULL)
		template_forked(worker, cost_ns);
	if (worker->is_template)
		return;
	worker->group->forking--;
	offer(worker, false); /* it may have yet to read the schema */
}

/* A job that waits for a worker matters more than a template that nobody is using. */
void
pool_fork_failed(struct worker *worker, int cause)
{
	struct workers *group = worker->group;

	if (!worker->is_template && --group->forking < demand(group).waiting)
		fail_one(group, cause);
	if (cause == EAGAIN || cause == EMFILE || cause == ENFILE || cause == ENOMEM)
		pool_drop_template(group->pool, mg_now_ns() - UNUSED_TEMPLATE_NS);
	pool_forget(worker);
}

void
pool_forget(struct worker *worker)
{
	struct workers *group = worker->group;
	struct pool *pool = group->pool;

	if (worker->pid != 0)
		RB_REMOVE(worker_tree, &pool->processes, worker);
	pool->calls->detach(worker);
	worker_unprepare(worker, true);
	if (worker->template != NULL)
		template_forget(worker);
	if (worker->is_template) {
		pool->counts.templates--;
		group->template_count--;
	} else {
		pool->counts.workers--;
		group->count--;
	}
	free(worker);
	if (workers_gone(group))
		pool->calls->has_workers(group->owner, false);
}

void
workers_kill(struct workers *group)
{
	struct worker *worker;

	RB_FOREACH(worker, worker_tree, &group->pool->processes)
		if (worker->group == group)
			worker_kill(worker);
}

void
workers_retire(struct workers *group)
{
	group->settings_version++;
	group->template_due_ns = 0;
	template_retire(group->template);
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

bool
workers_gone(const struct workers *group)
{
	return group->count + group->template_count == 0;
}

bool
pool_knows(struct pool *pool, pid_t pid)
{
	struct worker key;

	key.pid = pid;
	return RB_FIND(worker_tree, &pool->processes, &key) != NULL ||
	    forkserver_pid(pool->forks) == pid;
}

struct pool_counts
pool_counts(const struct pool *pool)
{
	return pool->counts;
}

/* In all. The owners that got theirs longest ago give them up first. */
static int
most_spares(const struct machine *machine)
{
	return (int)MIN(machine->memory_bytes / MEMORY_PER_SPARE,
	    MIN(machine->descriptors / DESCRIPTORS_PER_SPARE,
		machine->processes / PROCESSES_PER_SPARE));
}

struct pool *
pool_open(struct event_base *base, struct counters *counters, struct shm_table *table, int lock_fd,
    const struct pool_calls *calls, struct mg_error *error)
{
	struct machine machine = machine_measure();
	struct pool *pool = malloc(sizeof *pool);

	if (pool == NULL) {
		mg_fail_errno(error, "could not set up the worker pool");
		return NULL;
	}
	*pool = (struct pool){ .base = base,
		.counters = counters,
		.table = table,
		.calls = calls,
		.most_spares = most_spares(&machine),
		.with_spares = TAILQ_HEAD_INITIALIZER(pool->with_spares) };
	templates_init(pool, &machine);
	strays_init(pool);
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
	RB_FOREACH(worker, worker_tree, &pool->processes) {
		if (worker->template != NULL)
			template_kill_group(worker);
		worker_kill(worker);
	}
	forkserver_stop(pool->forks);
	/* Not for any child: one that mgd inherited may be waiting for mgd to exit. */
	RB_FOREACH(worker, worker_tree, &pool->processes)
		waitid(P_PIDFD, (id_t)worker->pidfd, &(siginfo_t){ 0 }, WEXITED);
}
