#include "supervisor/engine/query/share.h"

#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/tenant/warm.h"

#define TICK_MS 10
#define LONG_NS (10 * MG_NS_PER_MS) /* of CPU time, beyond its first tick */
#define TRICKLE_TICKS 8 /* a tenant with one place gets a second in one tick of this many */

struct shares {
	struct engine *engine;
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
	const struct worker *holder = turn_holder(queries[0]->spec.tenant);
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

static size_t
gather(struct shares *shares, int64_t now_ns)
{
	struct query *query;
	size_t count = 0;

	TAILQ_FOREACH(query, queries_in(shares->engine->queries, STAGE_RUNNING), link) {
		if (count < shares->room && contends(query, now_ns))
			shares->contenders[count++] = query;
		else
			hold(query, false);
	}
	if (count > 1)
		qsort(shares->contenders, count, sizeof(struct query *), by_tenant_then_cpu);
	return count;
}

/* The tenants that have begun a query lately, and those that only a long query keeps active. */
static int
active_tenants(const struct shares *shares, size_t count, int64_t since_ns)
{
	struct query *const *queries = shares->contenders;
	int active = warm_tenants_since(shares->engine->warm, since_ns, shares->engine->settings->cores);

	for (size_t i = 0; i < count; i++)
		active += (i == 0 || queries[i]->spec.tenant != queries[i - 1]->spec.tenant) &&
		    !warm_since(queries[i]->spec.tenant, since_ns);
	return active;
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
	struct engine *engine = shares->engine;
	int64_t now_ns = mg_now_ns();
	int tenants, places;
	size_t count;

	shares->tick++;
	make_room(shares, (size_t)queries_counts(engine->queries)->running);
	count = gather(shares, now_ns);
	tenants = active_tenants(shares, count, now_ns - SHARE_ACTIVE_NS);
	places = MAX(engine->settings->cores / MAX(tenants, 1), shares->tick % TRICKLE_TICKS == 0 ? 2 : 1);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		    shares->contenders[end]->spec.tenant == shares->contenders[first]->spec.tenant)
			end++;
		deal(shares->contenders + first, end - first, places);
	}
	if (queries_counts(engine->queries)->running > 1)
		timer_after_ms(&shares->timer, TICK_MS);
}

void
share_enter(struct query *query)
{
	if (queries_counts(query->engine->queries)->running > 1)
		timer_ensure_ms(&query->engine->shares->timer, TICK_MS);
}

void
share_leave(struct query *query)
{
	hold(query, false);
}

struct shares *
shares_new(struct engine *engine)
{
	struct shares *shares = calloc(1, sizeof *shares);

	if (shares == NULL)
		return NULL;
	shares->engine = engine;
	evtimer_assign(&shares->timer, engine->base, on_tick, shares);
	return shares;
}
