#include "supervisor/engine/query/scheduler.h"

#include <inttypes.h>
#include <stdlib.h>

#include "supervisor/base/log.h"
#include "supervisor/engine/query/dispatch.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/query/share.h"
#include "supervisor/net/listener.h"
#include "supervisor/process/pool.h"

#define TO(stage) (1U << (stage))

/* What a caller's query counts as in each stage, and where it may go from there. Every stage but
 * the last may go to STAGE_ENDED. */
static const struct {
	int running, queued;
	unsigned moves;
} stages[NSTAGES] = {
	[STAGE_NEW] = { 0, 0,
	    TO(STAGE_IN_SESSION) | TO(STAGE_QUEUED) | TO(STAGE_STARTING) | TO(STAGE_SETTLING) },
	[STAGE_IN_SESSION] = { 0, 1, TO(STAGE_QUEUED) | TO(STAGE_STARTING) },
	[STAGE_QUEUED] = { 0, 1, TO(STAGE_STARTING) },
	[STAGE_STARTING] = { 1, 0, TO(STAGE_RUNNING) },
	[STAGE_RUNNING] = { 1, 0,
	    TO(STAGE_STARTING) | TO(STAGE_AWAITING_TURN) | TO(STAGE_SETTLING) |
		TO(STAGE_REPLAYING) },
	[STAGE_AWAITING_TURN] = { 0, 1, TO(STAGE_RUNNING) | TO(STAGE_SETTLING) },
};

static struct query_list *
list_of(struct query *query)
{
	struct tenant *tenant = query->spec.tenant;

	switch (query->stage) {
	case STAGE_IN_SESSION:
		return &query->spec.session->waiting;
	case STAGE_QUEUED:
		return &tenant->admission.waiting;
	case STAGE_STARTING:
		return &tenant->workers.starting;
	case STAGE_RUNNING:
		return &query->server->scheduler->executing;
	case STAGE_AWAITING_TURN:
		return &tenant->turn.waiting;
	case STAGE_SETTLING:
		return &tenant->settling.queries;
	case STAGE_ENDED:
		return &query->server->scheduler->ended;
	default:
		return NULL;
	}
}

/* Enters the query's stage, with 1, or leaves it, with -1. */
static void
count(struct query *query, int sign)
{
	struct scheduler *scheduler = query->server->scheduler;
	struct tenant *tenant = query->spec.tenant;
	struct query_list *list = list_of(query);

	if (list != NULL && sign > 0)
		TAILQ_INSERT_TAIL(list, query, link);
	else if (list != NULL)
		TAILQ_REMOVE(list, query, link);
	if (query->stage == STAGE_STARTING)
		tenant->workers.starting_count += sign;
	if (query->stage != STAGE_NEW && query->stage != STAGE_ENDED)
		scheduler->live += sign;
	if (query->spec.caller == NULL)
		return;
	scheduler->running += sign * stages[query->stage].running;
	tenant->admission.running += sign * stages[query->stage].running;
	scheduler->queued += sign * stages[query->stage].queued;
	tenant->admission.queued += sign * stages[query->stage].queued;
	if (query->spec.job.op != MG_OP_MIGRATE) {
		scheduler->working +=
		    sign * (stages[query->stage].running + stages[query->stage].queued);
		scheduler->worked_ns = query->staged_ns;
	}
}

static void
update_ring(struct scheduler *scheduler, struct tenant *tenant)
{
	struct tenant_admission *own = &tenant->admission;
	bool waiting = !TAILQ_EMPTY(&own->waiting);

	if (waiting && !own->in_ring)
		TAILQ_INSERT_TAIL(&scheduler->ring, tenant, admission.ring);
	else if (!waiting && own->in_ring)
		TAILQ_REMOVE(&scheduler->ring, tenant, admission.ring);
	own->in_ring = waiting;
}

void
scheduler_move(struct query *query, enum stage to)
{
	struct scheduler *scheduler = query->server->scheduler;
	enum stage from = query->stage;
	int64_t now_ns = mg_now_ns();

	if (from == STAGE_ENDED || (to != STAGE_ENDED && !(stages[from].moves & TO(to)))) {
		/* The receipt file makes a restart exact; carrying on would not be. */
		log_event("bug", "a query cannot go from stage %d to %d", from, to);
		log_stop();
		abort();
	}
	if (stages[from].queued || from == STAGE_STARTING)
		query->record->trace.queue_ns += now_ns - query->staged_ns;
	if (from == STAGE_RUNNING)
		share_leave(query);
	count(query, -1);
	query->stage = to;
	query->staged_ns = now_ns;
	count(query, 1);
	update_ring(scheduler, query->spec.tenant);
	if (to == STAGE_RUNNING)
		share_enter(query);
	if (to == STAGE_ENDED || (stages[from].running && !TAILQ_EMPTY(&scheduler->ring)))
		scheduler_wake(scheduler);
}

static bool
needs_no_slot(const struct query_spec *spec)
{
	return spec->caller == NULL || (spec->session != NULL && session_holds_turn(spec->session));
}

static bool
has_slot(const struct scheduler *scheduler, const struct tenant *tenant)
{
	return tenant->admission.running == 0 ||
	    (tenant->admission.running < tenant->settings.max_running &&
		scheduler->running < scheduler->server->config.settings.max_running);
}

static bool
starts_at_once(const struct scheduler *scheduler, const struct tenant *tenant)
{
	return !tenant->admission.in_ring && has_slot(scheduler, tenant);
}

/* A query that starts at once may yet come to wait for the turn, so the sum is bounded too. */
static bool
within(int running, int queued, const struct settings *limits, bool at_once)
{
	return (at_once || queued < limits->max_queued) &&
	    running + queued < limits->max_running + limits->max_queued;
}

bool
scheduler_has_room(const struct query_spec *spec, struct mg_error *error)
{
	const struct tenant *tenant = spec->tenant;
	const struct tenant_admission *own = &tenant->admission;
	const struct scheduler *scheduler = tenant->server->scheduler;
	const struct settings *shared = &tenant->server->config.settings;
	bool behind = spec->session != NULL && session_busy(spec->session);
	bool at_once = !behind && starts_at_once(scheduler, tenant);

	if (needs_no_slot(spec) && (!behind || TAILQ_EMPTY(&spec->session->waiting)))
		return true;
	if (!within(own->running, own->queued, &tenant->settings, at_once))
		return mg_fail(error, MG_QUERY_REGISTRY_FULL,
		    "the tenant's queue is full (max_queued is %" PRId64 "); try again later",
		    tenant->settings.max_queued);
	if (own->running > 0 && !within(scheduler->running, scheduler->queued, shared, at_once))
		return mg_fail(error, MG_QUERY_REGISTRY_FULL,
		    "the server's queue is full (max_queued is %" PRId64 "); try again later",
		    shared->max_queued);
	if (own->running > 0 &&
	    scheduler->running + scheduler->queued >= http_room_for_queries(tenant->server))
		return mg_fail(error, MG_QUERY_REGISTRY_FULL,
		    "the server's queue is full (its limit on open files allows no more); try again "
		    "later");
	return true;
}

static void
start(struct query *query)
{
	struct session *session = query->spec.session;

	scheduler_move(query, STAGE_STARTING);
	pool_touch(query->spec.tenant, query);
	if (session != NULL && session->worker != NULL)
		dispatch_run(query, session->worker);
	else
		pool_supply(query->spec.tenant);
}

void
scheduler_admit(struct query *query)
{
	struct scheduler *scheduler = query->server->scheduler;
	struct tenant *tenant = query->spec.tenant;
	/* A slot freed in this round of the loop belongs to those who were waiting for it. */
	bool jumps = tenant->admission.running > 0 && !TAILQ_EMPTY(&scheduler->ring);

	if (needs_no_slot(&query->spec) || (starts_at_once(scheduler, tenant) && !jumps)) {
		start(query);
		return;
	}
	scheduler_move(query, STAGE_QUEUED);
	scheduler_wake(scheduler);
}

static bool
start_next(struct scheduler *scheduler)
{
	struct tenant *tenant;

	TAILQ_FOREACH(tenant, &scheduler->ring, admission.ring) {
		if (!has_slot(scheduler, tenant))
			continue;
		TAILQ_REMOVE(&scheduler->ring, tenant, admission.ring);
		TAILQ_INSERT_TAIL(&scheduler->ring, tenant, admission.ring);
		start(TAILQ_FIRST(&tenant->admission.waiting));
		return true;
	}
	return false;
}

EVENT_CALLBACK(on_sweep, arg)
{
	struct scheduler *scheduler = arg;
	struct query_list ended = TAILQ_HEAD_INITIALIZER(ended);
	struct query *query, *next;

	while (start_next(scheduler))
		continue;
	TAILQ_CONCAT(&ended, &scheduler->ended, link);
	TAILQ_FOREACH_SAFE(query, &ended, link, next)
		query_free(query);
}

int
scheduler_unknown(const struct scheduler *scheduler)
{
	const struct query *query;
	int unknown = 0;

	TAILQ_FOREACH(query, &scheduler->all, of_server)
		unknown +=
		    query->stage == STAGE_SETTLING && mg_status_unknown(&query->record->status);
	return unknown;
}

bool
scheduler_only_migrates(const struct scheduler *scheduler)
{
	return scheduler->working == 0 && mg_now_ns() - scheduler->worked_ns > SHARE_ACTIVE_NS;
}

void
scheduler_wake(struct scheduler *scheduler)
{
	event_active(&scheduler->sweep, EV_TIMEOUT, 0);
}

bool
scheduler_open(struct server *server, struct mg_error *error)
{
	struct scheduler *scheduler = server->scheduler = calloc(1, sizeof *scheduler);

	if (scheduler == NULL)
		return mg_fail_errno(error, "could not set up the scheduler");
	scheduler->server = server;
	TAILQ_INIT(&scheduler->ring);
	TAILQ_INIT(&scheduler->all);
	TAILQ_INIT(&scheduler->executing);
	TAILQ_INIT(&scheduler->ended);
	evtimer_assign(&scheduler->sweep, server->base, on_sweep, scheduler);
	return true;
}
