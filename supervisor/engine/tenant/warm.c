#include "supervisor/engine/tenant/warm.h"

#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/engine/commit/checkpoint.h"
#include "supervisor/engine/commit/durable.h"
#include "supervisor/engine/query/query.h"

#define MAX_TENANT_SPARES 8
/* Once the server has this many spares, only a tenant whose queries come this close together gets
 * more. On a fleet, the others' would be pushed out unused. */
#define MANY_SPARES 32
#define CLOSE_NS (10 * MG_NS_PER_MS)
#define COOL_INTERVAL_MS 50
#define EXPIRE_INTERVAL_MS 1000 /* while only templates are left */

struct warmth {
	struct tenant *tenant; /* referenced while it is warm */
	bool warm;
	bool wants_template;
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
	struct pool_demand demand = { .waiting = counts->starting,
		.schema = tenant->schema_changes };

	if (durable_failing(tenant))
		return (struct pool_demand){ .schema = demand.schema };
	if (!tenant_may(tenant, TENANT_MAY_KEEP_SPARES, NULL))
		return demand;
	demand.keep = tenant->warmth->warm;
	if (tenant->engine->lifecycle != LIFECYCLE_OPEN)
		return demand;
	demand.template = tenant->warmth->wants_template;
	/* Kept workers come back by themselves, and so stand in for spares. */
	demand.spares = wanted - (kept ? MAX(counts->running - 1, 0) : 0);
	return demand;
}

static void
renew(struct warmth *own)
{
	struct warm_tenants *all = own->tenant->engine->warm;

	if (TAILQ_EMPTY(&all->list))
		timer_after_ms(&all->cool, COOL_INTERVAL_MS);
	if (own->warm)
		TAILQ_REMOVE(&all->list, own, link);
	else
		tenant_ref(own->tenant);
	TAILQ_INSERT_TAIL(&all->list, own, link);
	own->warm = true;
	own->renewed_ns = mg_now_ns();
}

/* One query is no sign of more to come: a report may be asking every tenant once. */
static bool
expects_more(const struct warmth *own)
{
	return own->warm &&
	    (pool_counts(own->tenant->engine->pool).spares < MANY_SPARES ||
		mg_now_ns() - own->renewed_ns < CLOSE_NS);
}

void
warm_touch(const struct query *query)
{
	const struct tenant *tenant = query->spec.tenant;
	struct warmth *own = tenant->warmth;

	if (tenant->scratch || (own->warm && query->spec.caller == NULL))
		return;
	own->wants_template = job_kinds[query->spec.job.op].wants_spares;
	if (own->wants_template && query->spec.session == NULL) {
		if (!expects_more(own))
			own->wanted_spares = 0;
		else if (own->wanted_spares <
		    MIN(queries_counts(tenant->queries)->running + 1, MAX_TENANT_SPARES))
			own->wanted_spares++;
	}
	renew(own);
}

/* A drain keeps them until the last WAL has been emptied. */
static void
expire_templates(const struct warm_tenants *all)
{
	const struct engine *engine = all->engine;
	int64_t before_ns = engine->lifecycle >= LIFECYCLE_DRAINING && TAILQ_EMPTY(&all->list)
	    ? INT64_MAX
	    : mg_now_ns() - engine->settings->idle_template_timeout * MG_NS_PER_MS;

	while (pool_drop_template(engine->pool, before_ns))
		continue;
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
		own->wants_template = false;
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
	expire_templates(all);
	return TAILQ_EMPTY(&all->list) && pool_counts(engine->pool).templates == 0;
}

EVENT_CALLBACK(on_cool, arg)
{
	struct warm_tenants *all = arg;

	if (!warm_tenants_cool(all))
		timer_after_ms(&all->cool,
		    TAILQ_EMPTY(&all->list)
			? MIN(EXPIRE_INTERVAL_MS, all->engine->settings->idle_template_timeout + 1)
			: COOL_INTERVAL_MS);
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
