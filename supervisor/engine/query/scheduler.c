#include "supervisor/engine/query/scheduler.h"

#include <inttypes.h>
#include <stdlib.h>

#include "supervisor/engine/query/dispatch.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/query/share.h"
#include "supervisor/engine/tenant/warm.h"

struct rotation {
	struct tenant *tenant;
	bool waiting;
	TAILQ_ENTRY(rotation) link;
};

struct scheduler {
	struct engine *engine;
	int limit;
	TAILQ_HEAD(, rotation) waiting; /* the tenants that have a query waiting for a slot */
	struct event sweep;
};

void
scheduler_moved(struct query *query, bool had_slot)
{
	struct scheduler *scheduler = query->engine->scheduler;
	struct rotation *own = query->spec.tenant->rotation;
	bool waiting = !TAILQ_EMPTY(queries_in(own->tenant->queries, STAGE_QUEUED));

	if (waiting && !own->waiting)
		TAILQ_INSERT_TAIL(&scheduler->waiting, own, link);
	else if (!waiting && own->waiting)
		TAILQ_REMOVE(&scheduler->waiting, own, link);
	own->waiting = waiting;
	if (query->stage == STAGE_ENDED || (had_slot && !TAILQ_EMPTY(&scheduler->waiting)))
		scheduler_wake(scheduler);
}

static bool
needs_no_slot(const struct query_spec *spec)
{
	return spec->caller == NULL || (spec->session != NULL && session_holds_turn(spec->session));
}

static bool
has_slot(const struct tenant *tenant)
{
	const struct engine *engine = tenant->engine;
	int running = queries_counts(tenant->queries)->running;

	return running == 0 ||
	    (running < tenant->settings.max_running &&
		queries_counts(engine->queries)->running < engine->settings->max_running);
}

static bool
starts_at_once(const struct tenant *tenant)
{
	return !tenant->rotation->waiting && has_slot(tenant);
}

/* A query that starts at once may yet come to wait for the turn, so the sum is bounded too. */
static bool
within(const struct query_counts *counts, const struct settings *limits, bool at_once)
{
	return (at_once || counts->queued < limits->max_queued) &&
	    counts->running + counts->queued < limits->max_running + limits->max_queued;
}

bool
scheduler_has_room(const struct query_spec *spec, struct mg_error *error)
{
	const struct tenant *tenant = spec->tenant;
	const struct engine *engine = tenant->engine;
	const struct query_counts *own = queries_counts(tenant->queries);
	const struct query_counts *all = queries_counts(engine->queries);
	bool behind = spec->session != NULL && session_busy(spec->session);
	bool at_once = !behind && starts_at_once(tenant);

	if (needs_no_slot(spec) && (!behind || TAILQ_EMPTY(session_waiting(spec->session))))
		return true;
	if (!within(own, &tenant->settings, at_once))
		return mg_fail(error, MG_QUEUE_FULL,
		    "the tenant's queue is full (max_queued is %" PRId64 "); try again later",
		    tenant->settings.max_queued);
	if (own->running > 0 && !within(all, engine->settings, at_once))
		return mg_fail(error, MG_QUEUE_FULL,
		    "the server's queue is full (max_queued is %" PRId64 "); try again later",
		    engine->settings->max_queued);
	if (own->running > 0 && all->running + all->queued >= engine->scheduler->limit)
		return mg_fail(error, MG_QUEUE_FULL,
		    "the server's queue is full (its limit on open files allows no more); try again "
		    "later");
	return true;
}

static void
start(struct query *query)
{
	struct worker *worker = session_worker(query->spec.session);

	query_move(query, STAGE_STARTING);
	warm_touch(query);
	if (worker != NULL)
		dispatch_run(query, worker);
	else
		workers_supply(query->spec.tenant->workers);
}

void
scheduler_admit(struct query *query)
{
	struct scheduler *scheduler = query->engine->scheduler;
	struct tenant *tenant = query->spec.tenant;
	/* A slot freed in this round of the loop belongs to those who were waiting for it. */
	bool jumps =
	    queries_counts(tenant->queries)->running > 0 && !TAILQ_EMPTY(&scheduler->waiting);

	if (needs_no_slot(&query->spec) || (starts_at_once(tenant) && !jumps)) {
		start(query);
		return;
	}
	query_move(query, STAGE_QUEUED);
	scheduler_wake(scheduler);
}

static bool
start_next(struct scheduler *scheduler)
{
	struct rotation *own;

	TAILQ_FOREACH(own, &scheduler->waiting, link) {
		if (!has_slot(own->tenant))
			continue;
		TAILQ_REMOVE(&scheduler->waiting, own, link);
		TAILQ_INSERT_TAIL(&scheduler->waiting, own, link);
		start(TAILQ_FIRST(queries_in(own->tenant->queries, STAGE_QUEUED)));
		return true;
	}
	return false;
}

EVENT_CALLBACK(on_sweep, arg)
{
	struct scheduler *scheduler = arg;
	const struct query_list *ended = queries_in(scheduler->engine->queries, STAGE_ENDED);

	while (start_next(scheduler))
		continue;
	while (!TAILQ_EMPTY(ended))
		query_free(TAILQ_FIRST(ended));
}

bool
scheduler_only_batch(const struct scheduler *scheduler)
{
	const struct query_counts *all = queries_counts(scheduler->engine->queries);

	return all->foreground == 0 && mg_now_ns() - all->foreground_ns > SHARE_ACTIVE_NS;
}

void
scheduler_wake(struct scheduler *scheduler)
{
	event_active(&scheduler->sweep, EV_TIMEOUT, 0);
}

void
scheduler_limit(struct scheduler *scheduler, int queries)
{
	scheduler->limit = queries;
}

struct rotation *
rotation_new(struct tenant *tenant)
{
	struct rotation *own = calloc(1, sizeof *own);

	if (own != NULL)
		own->tenant = tenant;
	return own;
}

struct scheduler *
scheduler_new(struct engine *engine)
{
	struct scheduler *scheduler = malloc(sizeof *scheduler);

	if (scheduler == NULL)
		return NULL;
	*scheduler = (struct scheduler){ .engine = engine,
		.limit = INT_MAX,
		.waiting = TAILQ_HEAD_INITIALIZER(scheduler->waiting) };
	evtimer_assign(&scheduler->sweep, engine->base, on_sweep, scheduler);
	return scheduler;
}
