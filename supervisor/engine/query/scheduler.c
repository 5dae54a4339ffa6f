#include "supervisor/engine/query/scheduler.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/engine/commit/turn.h"
#include "supervisor/engine/query/dispatch.h"
#include "supervisor/engine/query/feed.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/tenant/warm.h"

struct scheduler {
	struct engine *engine;
	int limit;
	TAILQ_HEAD(, account) waiting; /* the owners that have a query in STAGE_QUEUED */
	struct query_list writers; /* those that scheduler_may_resume() has turned down */
	struct event sweep;
};

static void
wake(struct scheduler *scheduler)
{
	event_active(&scheduler->sweep, EV_TIMEOUT, 0);
}

void
scheduler_retry(struct scheduler *scheduler)
{
	if (!TAILQ_EMPTY(&scheduler->waiting) || !TAILQ_EMPTY(&scheduler->writers))
		wake(scheduler);
}

static void
unlist_writer(struct query *query)
{
	if (query->turned_down)
		TAILQ_REMOVE(&query->engine->scheduler->writers, query, of_scheduler);
	query->turned_down = false;
}

void
scheduler_moved(struct query *query, bool had_slot)
{
	struct scheduler *scheduler = query->engine->scheduler;
	struct line *own = &query->account->line;
	bool waiting = !TAILQ_EMPTY(&own->waiting);

	if (waiting && !own->listed)
		TAILQ_INSERT_TAIL(&scheduler->waiting, query->account, line.link);
	else if (!waiting && own->listed)
		TAILQ_REMOVE(&scheduler->waiting, query->account, line.link);
	own->listed = waiting;
	unlist_writer(query);
	if (query->stage == STAGE_ENDED || query->stage == STAGE_QUEUED)
		wake(scheduler);
	else if (had_slot || query->stage == STAGE_RUNNING)
		scheduler_retry(scheduler);
}

static bool
needs_no_slot(const struct query_spec *spec)
{
	return spec->caller == NULL || (spec->session != NULL && session_holds_turn(spec->session));
}

/* When a tenant's limit is reached, an owner that holds little of it may go beyond it, so that
 * another cannot shut it out. Each takes half of what is left of a reserve of half the limit. */
static bool
fits(int own, int total, int64_t limit)
{
	return total < limit || own < limit + (limit + 1) / 2 - total;
}

/* A limit of the server does not bind a tenant that holds less than an equal part of it, so that
 * others cannot shut it out together. */
static bool
below_part(const struct engine *engine, int held, int64_t limit)
{
	return held < limit / MAX(queries_counts(engine->queries)->tenants, 1);
}

/* A writer gives up its slot while it waits for the turn. For a new query, one is kept for it if
 * nothing else is in its way. */
static bool
has_slot(const struct query_spec *spec, const struct account *owner, bool is_new)
{
	const struct tenant *tenant = spec->tenant;
	const struct engine *engine = tenant->engine;
	bool keep = is_new && turn_is_free(tenant);
	int own = owner->line.running + (keep && owner->line.awaiting_turn > 0);
	int total =
	    tenant->account->line.running + (keep && tenant->account->line.awaiting_turn > 0);

	if (spec->caller->max_running > 0 && own >= spec->caller->max_running)
		return false;
	/* Long queries may hold the reserve too. They take turns, so only the new ones count. */
	if (own == 0 && tenant->account->share.fresh < engine->settings->cores)
		return true;
	return fits(own, total, tenant->settings.max_running) &&
	    (own == 0 || queries_counts(engine->queries)->running < engine->settings->max_running ||
		below_part(engine, total, engine->settings->max_running));
}

static bool
may_start(const struct query *query)
{
	return has_slot(&query->spec, query->account, true) && share_may_start(query->account);
}

bool
scheduler_may_resume(struct query *query)
{
	if (needs_no_slot(&query->spec) || turn_held_by(query->worker) ||
	    (!share_in_debt(query->account) && has_slot(&query->spec, query->account, false)))
		return true;
	if (!query->turned_down)
		TAILQ_INSERT_TAIL(&query->engine->scheduler->writers, query, of_scheduler);
	query->turned_down = true;
	return false;
}

/* A query that starts at once may yet come to wait for the turn, so the sum is bounded too. */
static bool
has_room(const struct query_spec *spec, const struct account *owner, struct mg_error *error)
{
	const struct tenant *tenant = spec->tenant;
	const struct engine *engine = tenant->engine;
	const struct settings *limits = &tenant->settings, *server = engine->settings;
	const struct query_counts *all = queries_counts(engine->queries);
	const struct line *own = &owner->line, *ours = &tenant->account->line;
	bool behind = spec->session != NULL && session_busy(spec->session);
	bool at_once = !behind && !own->listed && has_slot(spec, owner, true);

	if (needs_no_slot(spec) && (!behind || TAILQ_EMPTY(session_waiting(spec->session))))
		return true;
	if ((!at_once && !fits(own->queued, ours->queued, limits->max_queued)) ||
	    !fits(own->running + own->queued, ours->running + ours->queued,
		limits->max_running + limits->max_queued))
		return mg_fail(error, MG_QUEUE_FULL,
		    "the tenant's queue is full (max_queued is %" PRId64 "); try again later, or "
		    "ask the server's admin to raise it for the tenant",
		    limits->max_queued);
	if (ours->running + ours->queued == 0 ||
	    (at_once && own->running + own->queued == 0 &&
		fits(0, ours->running, limits->max_running)))
		return true;
	if (!below_part(engine, ours->running + ours->queued, server->max_queued) &&
	    ((!at_once && all->queued >= server->max_queued) ||
		all->running + all->queued >= server->max_running + server->max_queued))
		return mg_fail(error, MG_QUEUE_FULL,
		    "the server's queue is full (max_queued is %" PRId64 "); try again later, or "
		    "ask the server's admin to raise it",
		    server->max_queued);
	if (all->running + all->queued >= engine->scheduler->limit)
		return mg_fail(error, MG_QUEUE_FULL,
		    "the server's queue is full (its limit on open files allows no more); try again "
		    "later, or ask the server's admin to raise that limit");
	return true;
}

bool
scheduler_has_room(const struct query_spec *spec, struct mg_error *error)
{
	struct account *owner;
	bool room;

	if (spec->caller == NULL)
		return true;
	owner = tenant_owner_account(spec->tenant, &spec->caller->owner);
	room = has_room(spec, owner, error);
	account_unref(owner);
	return room;
}

static void
start(struct query *query)
{
	struct worker *worker = session_worker(query->spec.session);

	if (feed_join(query))
		return;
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
	const struct line *own = &query->account->line;
	/* A slot freed in this round of the loop belongs to those who were waiting for it. */
	bool jumps = own->listed ||
	    (query->spec.tenant->account->line.running > 0 && !TAILQ_EMPTY(&scheduler->waiting));

	if (needs_no_slot(&query->spec) || (!jumps && may_start(query)))
		start(query);
	else
		query_move(query, STAGE_QUEUED);
}

static bool
start_next(struct scheduler *scheduler)
{
	struct account *owner, *best = NULL;

	TAILQ_FOREACH(owner, &scheduler->waiting, line.link)
		if (may_start(TAILQ_FIRST(&owner->line.waiting)) &&
		    (best == NULL || account_goes_first(owner, best)))
			best = owner;
	if (best != NULL)
		start(TAILQ_FIRST(&best->line.waiting));
	return best != NULL;
}

/* Those that are turned down again join the list behind the last of this round. */
static void
resume_writers(struct scheduler *scheduler)
{
	struct query *query;
	int count = 0;

	TAILQ_FOREACH(query, &scheduler->writers, of_scheduler)
		count++;
	while (count-- > 0 && (query = TAILQ_FIRST(&scheduler->writers)) != NULL) {
		unlist_writer(query);
		turn_advance(query->spec.tenant);
	}
}

EVENT_CALLBACK(on_sweep, arg)
{
	struct scheduler *scheduler = arg;
	const struct query_list *ended = queries_in(scheduler->engine->queries, STAGE_ENDED);

	resume_writers(scheduler);
	while (start_next(scheduler))
		continue;
	while (!TAILQ_EMPTY(ended))
		query_free(TAILQ_FIRST(ended));
}

void
scheduler_limit(struct scheduler *scheduler, int queries)
{
	scheduler->limit = queries;
}

struct scheduler *
scheduler_new(struct engine *engine)
{
	struct scheduler *scheduler = malloc(sizeof *scheduler);

	if (scheduler == NULL)
		return NULL;
	*scheduler = (struct scheduler){ .engine = engine,
		.limit = INT_MAX,
		.waiting = TAILQ_HEAD_INITIALIZER(scheduler->waiting),
		.writers = TAILQ_HEAD_INITIALIZER(scheduler->writers) };
	evtimer_assign(&scheduler->sweep, engine->base, on_sweep, scheduler);
	return scheduler;
}
