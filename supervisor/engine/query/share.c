#include "supervisor/engine/query/share.h"

#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/engine/query/scheduler.h"
#include "supervisor/process/pool.h"

#define TICK_MS 10
#define LONG_NS (10 * MG_NS_PER_MS) /* of CPU time, beyond its first tick */
#define TRICKLE_TICKS 8 /* a tenant with one place gets a second in one tick of this many */

struct shares {
	struct server *server;
	struct event timer;
	uint64_t tick;
	struct query **contenders;
	size_t room;
};

static void
hold(struct query *query, bool held)
{
	if (query->worker == NULL || query->worker->paused == held)
		return;
	worker_pause(query->worker, held);
	query_publish(query);
}

/* Whether the query is long and wants a core. One that waits for a slow reader or a lock does not,
 * and so takes no place from the others. */
static bool
contends(struct query *query, int64_t now_ns)
{
	int64_t used_ns;

	if (query->spec.caller == NULL || query->worker == NULL ||
	    now_ns - query->record->started_ns < TICK_MS * MG_NS_PER_MS)
		return false;
	if (query->worker->paused)
		return true;
	used_ns = worker_charge_cpu(query->worker);
	query->cpu_ns += query->watched ? used_ns : 0;
	query->watched = true;
	return used_ns > 0 && query->cpu_ns >= LONG_NS;
}

static int
by_tenant_then_cpu(const void *left, const void *right)
{
	const struct query *a = *(struct query *const *)left, *b = *(struct query *const *)right;

	if (a->spec.tenant != b->spec.tenant)
		return (uintptr_t)a->spec.tenant < (uintptr_t)b->spec.tenant ? -1 : 1;
	return (a->cpu_ns > b->cpu_ns) - (a->cpu_ns < b->cpu_ns);
}

/* One tenant's contenders, least served first. */
static void
deal(struct query **queries, size_t count, int places)
{
	const struct worker *holder = queries[0]->spec.tenant->turn.holder;
	const struct query *oldest = queries[0];

	for (size_t i = 1; i < count; i++)
		if (queries[i]->record->started_ns < oldest->record->started_ns)
			oldest = queries[i];
	places--;
	for (size_t i = 0; i < count; i++) {
		bool exempt = queries[i] == oldest || queries[i]->worker == holder;

		hold(queries[i], !exempt && places <= 0);
		places -= !exempt;
	}
}

/* Gathers the contenders, and counts the tenants that only a long query keeps active. */
static size_t
gather(struct shares *shares, int64_t now_ns, int *quiet_tenants)
{
	struct scheduler *scheduler = shares->server->scheduler;
	struct query *query;
	size_t count = 0;

	TAILQ_FOREACH(query, &scheduler->executing, link) {
		struct tenant *tenant = query->spec.tenant;

		if (count == shares->room || !contends(query, now_ns)) {
			hold(query, false);
			continue;
		}
		shares->contenders[count++] = query;
		*quiet_tenants += tenant->share_tick != shares->tick &&
		    tenant->workers.last_query_ns < now_ns - SHARE_ACTIVE_NS;
		tenant->share_tick = shares->tick;
	}
	return count;
}

static void
make_room(struct shares *shares, size_t wanted)
{
	struct query **more;

	if (wanted <= shares->room ||
	    (more = reallocarray(shares->contenders, wanted, sizeof(struct query *))) == NULL)
		return;
	shares->contenders = more;
	shares->room = wanted;
}

EVENT_CALLBACK(on_tick, arg)
{
	struct shares *shares = arg;
	struct server *server = shares->server;
	int64_t now_ns = mg_now_ns();
	int tenants = pool_tenants_since(server, now_ns - SHARE_ACTIVE_NS, server->cores), places;
	size_t count;

	shares->tick++;
	make_room(shares, (size_t)server->scheduler->running);
	count = gather(shares, now_ns, &tenants);
	places = MAX(server->cores / MAX(tenants, 1), shares->tick % TRICKLE_TICKS == 0 ? 2 : 1);
	if (count > 1)
		qsort(shares->contenders, count, sizeof(struct query *), by_tenant_then_cpu);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		    shares->contenders[end]->spec.tenant == shares->contenders[first]->spec.tenant)
			end++;
		deal(shares->contenders + first, end - first, places);
	}
	if (server->scheduler->running > 1)
		timer_after_ms(&shares->timer, TICK_MS);
}

void
share_enter(struct query *query)
{
	if (query->server->scheduler->running > 1)
		timer_ensure_ms(&query->server->shares->timer, TICK_MS);
}

void
share_leave(struct query *query)
{
	hold(query, false);
}

bool
shares_open(struct server *server, struct mg_error *error)
{
	struct shares *shares = server->shares = calloc(1, sizeof *shares);

	if (shares == NULL)
		return mg_fail_errno(error, "could not set up the scheduler");
	shares->server = server;
	evtimer_assign(&shares->timer, server->base, on_tick, shares);
	return true;
}
