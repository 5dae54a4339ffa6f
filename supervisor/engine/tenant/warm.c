#include "supervisor/engine/tenant/warm.h"

#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/engine/commit/checkpoint.h"
#include "supervisor/engine/query/query.h"

#define MAX_TENANT_SPARES 8
#define COOL_INTERVAL_MS 50

struct warmth {
	struct tenant *tenant; /* referenced while it is warm */
	bool warm;
	int wanted_spares;
	int64_t renewed_ns; /* when it was last given more time to stay warm */
	TAILQ_ENTRY(warmth) link;
};

struct warm_tenants {
	struct engine *engine;
	TAILQ_HEAD(warm_list, warmth) list; /* least recently used first */
	struct event cool;
};

struct pool_demand
warm_demand(void *arg)
{
	const struct tenant *tenant = arg;
	const struct query_counts *counts = queries_counts(tenant->queries);
	int wanted = tenant->warmth->wanted_spares;
	bool kept = tenant->settings.queries_per_worker > 1;
	struct pool_demand demand = { .waiting = counts->starting };

	if (!tenant_may(tenant, TENANT_MAY_KEEP_SPARES, NULL))
		return demand;
	demand.keep = tenant->warmth->warm;
	/* Kept workers come back by themselves, and so stand in for spares and for the anchor. */
	demand.anchor = wanted > 1 && !kept;
	if (tenant->engine->lifecycle == LIFECYCLE_OPEN)
		demand.spares = wanted - (kept ? MAX(counts->running - 1, 0) : 0);
	return demand;
}

static void
renew(struct warmth *own)
{
	struct warm_tenants *all = own->tenant->engine->warm;

	if (own->warm)
		TAILQ_REMOVE(&all->list, own, link);
	else
		tenant_ref(own->tenant);
	TAILQ_INSERT_TAIL(&all->list, own, link);
	own->warm = true;
	own->renewed_ns = mg_now_ns();
	timer_ensure_ms(&all->cool, COOL_INTERVAL_MS);
}

void
warm_touch(const struct query *query)
{
	const struct tenant *tenant = query->spec.tenant;
	struct warmth *own = tenant->warmth;

	if (tenant->scratch || (own->warm && query->spec.caller == NULL))
		return;
	/* One query is no sign of more to come: a report may be asking every tenant once. */
	if (own->warm && job_kinds[query->spec.job.op].wants_spares &&
	    query->spec.session == NULL &&
	    own->wanted_spares <
		MIN(queries_counts(tenant->queries)->running + 1, MAX_TENANT_SPARES))
		own->wanted_spares++;
	renew(own);
}

bool
warm_tenants_cool(struct warm_tenants *all)
{
	const struct engine *engine = all->engine;
	int64_t idle_ms =
	    engine->lifecycle >= LIFECYCLE_DRAINING ? 0 : engine->settings->idle_worker_timeout;
	int64_t before_ns = mg_now_ns() - idle_ms * MG_NS_PER_MS;
	struct warmth *own, *next;
	int checkpoints = 0;

	TAILQ_FOREACH_SAFE(own, &all->list, link, next) {
		struct tenant *tenant = own->tenant;

		if (own->renewed_ns > before_ns || checkpoints >= 4 * engine->settings->cores)
			break;
		own->wanted_spares = 0;
		if (checkpoint_idle(tenant)) {
			checkpoints++;
			continue;
		}
		workers_dismiss_spares(tenant->workers);
		/* A query or session may yet write, or keep the WAL from being emptied. */
		if (idle_ms > 0 &&
		    (!TAILQ_EMPTY(queries_all(tenant->queries)) || tenant->holds.sessions > 0)) {
			renew(own);
			continue;
		}
		TAILQ_REMOVE(&all->list, own, link);
		own->warm = false;
		tenant_unref(tenant);
	}
	return TAILQ_EMPTY(&all->list);
}

EVENT_CALLBACK(on_cool, arg)
{
	struct warm_tenants *all = arg;

	if (!warm_tenants_cool(all))
		timer_after_ms(&all->cool, COOL_INTERVAL_MS);
}

struct warmth *
warmth_new(struct tenant *tenant)
{
	struct warmth *own = calloc(1, sizeof *own);

	if (own != NULL)
		own->tenant = tenant;
	return own;
}

struct warm_tenants *
warm_tenants_new(struct engine *engine)
{
	struct warm_tenants *all = malloc(sizeof *all);

	if (all == NULL)
		return NULL;
	*all = (struct warm_tenants){ .engine = engine, .list = TAILQ_HEAD_INITIALIZER(all->list) };
	evtimer_assign(&all->cool, engine->base, on_cool, all);
	return all;
}
