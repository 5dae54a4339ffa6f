#include "supervisor/process/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "supervisor/engine/commit/checkpoint.h"
#include "supervisor/engine/query/dispatch.h"
#include "supervisor/engine/query/query.h"
#include "supervisor/process/forkserver.h"
#include "supervisor/store/catalog/move.h"

#define MAX_SPARES 128 /* in all; the least recently used tenants give theirs up first */
#define MAX_TENANT_SPARES 8
#define COOL_INTERVAL_MS 50
#define STRAY_INTERVAL_MS 500
#define STRAY_SWEEPS 10

struct pool {
	struct server *server;
	struct forkserver *forks;
	LIST_HEAD(, worker) workers;
	int count, spare_count;
	/* Tenants used lately, least recently first. Each holds a reference. */
	TAILQ_HEAD(tenant_list, tenant) warm;
	struct event cool, strays;
	int stray_sweeps;
};

static struct pool *
pool_of(const struct tenant *tenant)
{
	return tenant->server->pool;
}

static void
dismiss_spares(struct tenant *tenant)
{
	struct worker *spare;

	while ((spare = TAILQ_FIRST(&tenant->workers.spares)) != NULL)
		worker_dismiss(spare);
	if (tenant->workers.anchor != NULL)
		worker_dismiss(tenant->workers.anchor);
}

static bool
fork_one(struct tenant *tenant)
{
	struct pool *pool = pool_of(tenant);
	struct worker *worker = worker_new(tenant);

	if (worker == NULL)
		return false;
	LIST_INSERT_HEAD(&pool->workers, worker, all);
	pool->count++;
	tenant->workers.count++;
	tenant->workers.forking++;
	forkserver_fork(pool->forks, worker);
	return true;
}

static void
fail_newest_start(struct tenant *tenant, int cause)
{
	struct mg_error error;

	errno = cause;
	if (cause == ECHILD)
		mg_fail(&error, MG_QUERY_FAILED,
		    "could not start a worker: the fork server keeps dying; see mgd's log");
	else
		mg_fail_errno(&error, "could not start a worker");
	query_fail(TAILQ_LAST(&tenant->workers.starting, query_list), &error);
}

/* Kept workers come back by themselves, and so stand in for spares. */
static bool
lacks_spares(const struct tenant *tenant)
{
	const struct tenant_workers *own = &tenant->workers;
	int coming = own->spare_count + own->forking - own->starting_count;

	if (tenant->settings.queries_per_worker > 1)
		coming += MAX(tenant->admission.running - 1, 0);
	return coming < own->wanted_spares && !tenant->closed && !move_elsewhere(tenant) &&
	    tenant->server->lifecycle == LIFECYCLE_OPEN && !forkserver_busy(pool_of(tenant)->forks);
}

void
pool_supply(struct tenant *tenant)
{
	struct tenant_workers *own = &tenant->workers;
	bool used = false;

	while (own->starting_count > 0 && own->spare_count > 0) {
		struct worker *worker = TAILQ_FIRST(&own->spares);

		pool_withdraw(worker);
		dispatch_run(TAILQ_FIRST(&own->starting), worker);
		used = true;
	}
	while (own->forking < own->starting_count)
		if (!fork_one(tenant))
			fail_newest_start(tenant, ENOMEM);
	/* Only use calls for spares, so workers that die at once are not forked without end. */
	while (used && lacks_spares(tenant) && fork_one(tenant))
		continue;
}

/* Walks from the most recently used tenant, since those are the ones that have spares. */
static void
make_room(struct pool *pool)
{
	struct tenant *tenant = TAILQ_LAST(&pool->warm, tenant_list);
	int seen = 0;

	for (; tenant != NULL && pool->spare_count > MAX_SPARES;
	     tenant = TAILQ_PREV(tenant, tenant_list, workers.warm_link)) {
		seen += tenant->workers.spare_count + (tenant->workers.anchor != NULL);
		if (seen > MAX_SPARES)
			dismiss_spares(tenant);
	}
}

/* Only while it is used again and again, and its workers do not stay by themselves. */
static bool
lacks_anchor(const struct tenant *tenant)
{
	return tenant->workers.anchor == NULL && tenant->workers.wanted_spares > 1 &&
	    tenant->settings.queries_per_worker == 1 && !tenant->closed;
}

static void
offer(struct worker *worker, bool first)
{
	struct tenant *tenant = worker->tenant;
	struct tenant_workers *own = &tenant->workers;
	struct pool *pool = pool_of(tenant);
	bool wanted = own->starting_count > 0 || (own->warm && !tenant->closed && !tenant->scratch);

	if (worker->era != own->era || !wanted) {
		worker_dismiss(worker);
	} else if (lacks_anchor(tenant)) {
		worker->state = WORKER_SPARE;
		own->anchor = worker;
		pool->spare_count++;
	} else {
		worker->state = WORKER_SPARE;
		if (first)
			TAILQ_INSERT_HEAD(&own->spares, worker, link);
		else
			TAILQ_INSERT_TAIL(&own->spares, worker, link);
		own->spare_count++;
		pool->spare_count++;
	}
	pool_supply(tenant);
	make_room(pool);
}

void
pool_return(struct worker *worker)
{
	offer(worker, true); /* its caches are the warmest */
}

void
pool_forked(struct worker *worker)
{
	worker->tenant->server->metrics.worker_forks++;
	worker->tenant->workers.forking--;
	offer(worker, false); /* it has yet to read the schema */
}

void
pool_fork_failed(struct worker *worker, int cause)
{
	struct tenant *tenant = worker->tenant;

	if (--tenant->workers.forking < tenant->workers.starting_count)
		fail_newest_start(tenant, cause);
	pool_forget(worker);
}

bool
pool_wants_unopened(const struct tenant *tenant)
{
	const struct query *next = TAILQ_FIRST(&tenant->workers.starting);

	return tenant->scratch && (next == NULL || next->spec.unopened);
}

void
pool_withdraw(struct worker *worker)
{
	struct tenant *tenant = worker->tenant;

	if (worker->state != WORKER_SPARE)
		return;
	if (worker == tenant->workers.anchor) {
		tenant->workers.anchor = NULL;
	} else {
		TAILQ_REMOVE(&tenant->workers.spares, worker, link);
		tenant->workers.spare_count--;
	}
	pool_of(tenant)->spare_count--;
	worker->state = WORKER_TAKEN;
}

void
pool_forget(struct worker *worker)
{
	struct tenant *tenant = worker->tenant;

	LIST_REMOVE(worker, all);
	pool_of(tenant)->count--;
	tenant->workers.count--;
	tenant_check_closed(tenant);
	worker_free(worker);
}

void
pool_retire(struct tenant *tenant)
{
	tenant->workers.era++;
	dismiss_spares(tenant);
}

static void
keep_warm(struct tenant *tenant)
{
	struct tenant_workers *own = &tenant->workers;
	struct pool *pool = pool_of(tenant);

	if (own->warm)
		TAILQ_REMOVE(&pool->warm, tenant, workers.warm_link);
	else
		tenant_ref(tenant);
	TAILQ_INSERT_TAIL(&pool->warm, tenant, workers.warm_link);
	own->warm = true;
	own->last_used_ns = mg_now_ns();
	timer_ensure_ms(&pool->cool, COOL_INTERVAL_MS);
}

void
pool_touch(struct tenant *tenant, const struct query *query)
{
	struct tenant_workers *own = &tenant->workers;

	if (tenant->scratch || (own->warm && query->spec.caller == NULL))
		return;
	keep_warm(tenant);
	own->last_query_ns = own->last_used_ns;
	/* A batch that passes over every tenant once is no sign of more to come. */
	if (query->spec.job.op == MG_OP_SQL && query->spec.session == NULL &&
	    own->wanted_spares < MIN(tenant->admission.running + 1, MAX_TENANT_SPARES))
		own->wanted_spares++;
}

int
pool_tenants_since(struct server *server, int64_t since_ns, int limit)
{
	struct tenant *tenant;
	int count = 0;

	TAILQ_FOREACH_REVERSE(tenant, &server->pool->warm, tenant_list, workers.warm_link) {
		if (count == limit || tenant->workers.last_used_ns < since_ns)
			break;
		count += tenant->workers.last_query_ns >= since_ns;
	}
	return count;
}

bool
pool_cool(struct server *server)
{
	int64_t idle_ms = server->lifecycle >= LIFECYCLE_DRAINING
	    ? 0
	    : server->config.settings.idle_worker_timeout;
	int64_t before_ns = mg_now_ns() - idle_ms * MG_NS_PER_MS;
	struct pool *pool = server->pool;
	struct tenant *tenant, *next;
	int checkpoints = 0;

	TAILQ_FOREACH_SAFE(tenant, &pool->warm, workers.warm_link, next) {
		if (tenant->workers.last_used_ns > before_ns || checkpoints >= 4 * server->cores)
			break;
		tenant->workers.wanted_spares = 0;
		if (checkpoint_idle(tenant)) {
			checkpoints++;
			continue;
		}
		dismiss_spares(tenant);
		/* What is still at work may write, or be what keeps the WAL from being emptied. */
		if (idle_ms > 0 && (!TAILQ_EMPTY(&tenant->queries) || tenant->session_count > 0)) {
			keep_warm(tenant);
			continue;
		}
		TAILQ_REMOVE(&pool->warm, tenant, workers.warm_link);
		tenant->workers.warm = false;
		tenant_unref(tenant);
	}
	return TAILQ_EMPTY(&pool->warm);
}

EVENT_CALLBACK(on_cool, arg)
{
	struct pool *pool = arg;

	if (!pool_cool(pool->server))
		timer_after_ms(&pool->cool, COOL_INTERVAL_MS);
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

void
pool_counts(struct server *server, int *workers, int *spares)
{
	*workers = server->pool->count;
	*spares = server->pool->spare_count;
}

bool
pool_open(struct server *server, int lock_fd, struct mg_error *error)
{
	struct pool *pool = server->pool = calloc(1, sizeof *pool);

	if (pool == NULL)
		return mg_fail_errno(error, "could not set up the worker pool");
	pool->server = server;
	TAILQ_INIT(&pool->warm);
	evtimer_assign(&pool->cool, server->base, on_cool, pool);
	evtimer_assign(&pool->strays, server->base, on_strays, pool);
	pool->forks = forkserver_start(server, lock_fd, error);
	return pool->forks != NULL;
}

void
pool_close(struct server *server)
{
	struct pool *pool = server->pool;
	struct worker *worker;

	if (pool == NULL || pool->forks == NULL)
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
