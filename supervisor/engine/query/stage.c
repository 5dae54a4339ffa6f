#include "supervisor/engine/query/stage.h"

#include <stdlib.h>

#include "supervisor/base/log.h"
#include "supervisor/engine/budget/meter.h"
#include "supervisor/engine/insight/collect.h"
#include "supervisor/engine/query/feed.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/session.h"

/* Every move that a query can make, and why. From any stage it can also end: see end.c. */
static const bool moves[NSTAGES][NSTAGES] = {
	[STAGE_NEW][STAGE_IN_SESSION] = true, /* it names a session */
	[STAGE_NEW][STAGE_QUEUED] = true, /* no slot is free */
	[STAGE_NEW][STAGE_STARTING] = true, /* a slot is free, or it needs none */
	[STAGE_NEW][STAGE_SETTLING] = true, /* the last mgd left its intent open */
	[STAGE_IN_SESSION][STAGE_QUEUED] = true, /* it is next in its session; no slot is free */
	[STAGE_IN_SESSION][STAGE_STARTING] = true, /* the same, with a slot */
	[STAGE_QUEUED][STAGE_STARTING] = true, /* the scheduler gives it a slot */
	[STAGE_NEW][STAGE_FED] = true, /* it may start, and a kept worker will soon be free */
	[STAGE_QUEUED][STAGE_FED] = true, /* the same */
	[STAGE_NEW][STAGE_FOLLOWING] = true, /* it may start, but another write is ahead */
	[STAGE_QUEUED][STAGE_FOLLOWING] = true, /* the same */
	[STAGE_FOLLOWING][STAGE_FED] = true, /* the worker of that write has the turn */
	[STAGE_FOLLOWING][STAGE_QUEUED] = true, /* no write is ahead any more */
	[STAGE_FED][STAGE_RUNNING] = true, /* those in front of it are over */
	[STAGE_FED][STAGE_QUEUED] = true, /* it is taken back */
	[STAGE_STARTING][STAGE_RUNNING] = true, /* a worker has been sent its job */
	[STAGE_RUNNING][STAGE_STARTING] = true, /* that worker died before it began */
	[STAGE_RUNNING][STAGE_AWAITING_TURN] = true, /* its worker asks for the turn */
	[STAGE_RUNNING][STAGE_SETTLING] = true, /* its worker died with the turn, or in the fence */
	[STAGE_RUNNING][STAGE_HELD] = true, /* its job is done, and a commit is not yet durable */
	[STAGE_RUNNING][STAGE_SYNCING] = true, /* the same, and that commit is its own */
	[STAGE_RUNNING][STAGE_REPLAYING] = true, /* its idempotency key had a receipt */
	[STAGE_AWAITING_TURN][STAGE_RUNNING] = true, /* the turn is granted, or no longer wanted */
	[STAGE_AWAITING_TURN][STAGE_SETTLING] = true, /* its worker died holding the turn */
	[STAGE_HELD][STAGE_REPLAYING] = true, /* the receipt that its key had is durable */
	[STAGE_SYNCING][STAGE_SETTLING] = true, /* the sync failed */
};

/* What a caller's query counts as in each stage. */
static const struct {
	int running, queued;
} counts_as[NSTAGES] = {
	[STAGE_IN_SESSION] = { .queued = 1 },
	[STAGE_QUEUED] = { .queued = 1 },
	[STAGE_FOLLOWING] = { .queued = 1 },
	[STAGE_FED] = { .queued = 1 },
	[STAGE_STARTING] = { .running = 1 },
	[STAGE_RUNNING] = { .running = 1 },
	[STAGE_AWAITING_TURN] = { .queued = 1 },
	[STAGE_HELD] = { .queued = 1 }, /* the markers bound those that wait for their own commit */
};

struct queries {
	struct query_list all, in[NSTAGES];
	struct query_counts counts;
};

struct queries *
queries_new(void)
{
	struct queries *queries = calloc(1, sizeof *queries);

	if (queries == NULL)
		return NULL;
	TAILQ_INIT(&queries->all);
	for (int stage = 0; stage < NSTAGES; stage++)
		TAILQ_INIT(&queries->in[stage]);
	return queries;
}

const struct query_counts *
queries_counts(const struct queries *queries)
{
	return &queries->counts;
}

const struct query_list *
queries_all(const struct queries *queries)
{
	return &queries->all;
}

const struct query_list *
queries_in(const struct queries *queries, enum query_stage stage)
{
	return &queries->in[stage];
}

static struct query_list *
list_of(struct query *query)
{
	if (query->stage == STAGE_IN_SESSION)
		return session_waiting(query->spec.session);
	if (query->stage == STAGE_QUEUED)
		return &query->account->line.waiting;
	if (query->stage == STAGE_FOLLOWING)
		return &query->account->line.following;
	if (query->stage == STAGE_RUNNING || query->stage == STAGE_ENDED)
		return &query->engine->queries->in[query->stage];
	return &query->spec.tenant->queries->in[query->stage];
}

static void
count(const struct query *query, int sign)
{
	struct query_counts *both[] = { &query->engine->queries->counts,
		&query->spec.tenant->queries->counts };
	bool called = query->spec.caller != NULL;
	int running = sign * called * counts_as[query->stage].running;
	int queued = sign * called * counts_as[query->stage].queued;
	const struct line *shared = &query->spec.tenant->account->line;
	int before = shared->running + shared->queued;

	for (size_t i = 0; i < 2; i++) {
		both[i]->starting += sign * (query->stage == STAGE_STARTING);
		both[i]->live += sign * (query->stage != STAGE_NEW && query->stage != STAGE_ENDED);
		both[i]->running += running;
		both[i]->queued += queued;
	}
	both[0]->tenants += (before + running + queued > 0) - (before > 0);
	for (struct account *at = query->account; at->parent != NULL; at = at->parent) {
		at->line.running += running;
		at->line.queued += queued;
		at->line.awaiting_turn += queued * (query->stage == STAGE_AWAITING_TURN);
	}
}

static void
enter(struct query *query, bool first)
{
	if (first)
		TAILQ_INSERT_HEAD(list_of(query), query, link);
	else
		TAILQ_INSERT_TAIL(list_of(query), query, link);
	count(query, 1);
}

static void
leave(struct query *query)
{
	TAILQ_REMOVE(list_of(query), query, link);
	count(query, -1);
}

void
query_list(struct query *query)
{
	TAILQ_INSERT_TAIL(&query->spec.tenant->queries->all, query, of_tenant);
	TAILQ_INSERT_TAIL(&query->engine->queries->all, query, of_engine);
	enter(query, false);
}

void
query_unlist(struct query *query)
{
	leave(query);
	TAILQ_REMOVE(&query->spec.tenant->queries->all, query, of_tenant);
	TAILQ_REMOVE(&query->engine->queries->all, query, of_engine);
}

void
query_move(struct query *query, enum query_stage to)
{
	enum query_stage from = query->stage;
	int64_t now_ns = mg_now_ns();

	if (from == STAGE_ENDED || (to != STAGE_ENDED && !moves[from][to])) {
		/* A restart settles every write exactly. Carrying on might not. */
		log_event("bug", "a query cannot go from stage %d to %d", from, to);
		log_stop();
		abort();
	}
	if (counts_as[from].queued || from == STAGE_STARTING)
		query->record->trace.queue_ns += now_ns - query->staged_ns;
	if (query_awaits_turn(query))
		collect_turn_wait(query, now_ns - query->staged_ns);
	query->staged_ns = now_ns;
	leave(query);
	query->stage = to;
	/* One that comes back to the queue has waited longer than those in it. */
	enter(query, to == STAGE_QUEUED && (from == STAGE_FED || from == STAGE_FOLLOWING));
	meter_moved(query, from);
	feed_moved(query, from);
	scheduler_moved(query, counts_as[from].running > 0);
}
