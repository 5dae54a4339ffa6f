#include "supervisor/service/drain.h"

#include <stdlib.h>
#include <sys/param.h>

#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/query/scheduler.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/engine/tenant/warm.h"
#include "supervisor/process/pool.h"
#include "supervisor/service/cursor.h"
#include "supervisor/store/remote/remote.h"

/* Drains are rare and short, so this polls. */
#define FIRST_POLL_NS (200 * MG_NS_PER_US)
#define LAST_POLL_NS (10 * MG_NS_PER_MS)
/* An exit does not wait longer than this for reconciliation and checkpoints, which the next start
 * can do as well, or for replies to be read. */
#define EXIT_UPKEEP_NS (5 * MG_NS_PER_S)
#define EXIT_REPLIES_NS MG_NS_PER_S

struct drain {
	struct engine *engine;
	struct cursors *cursors;
	const int *unanswered;
	struct event poll;
	int64_t began_ns, cancel_ns;
	int64_t quiet_ns; /* when the last caller's query ended, or 0 */
	int64_t closed_ns; /* when the last worker ended, or 0 */
	bool cooling, exiting;
	bool impatient; /* it was told to exit more than once */
	LIST_HEAD(, drain_waiter) waiters;
};

/* Returns whether none is left that could still run SQL. */
static bool
end_callers_work(struct drain *drain, bool cancel)
{
	struct engine *engine = drain->engine;
	struct query *query;
	bool quiet = true;

	TAILQ_FOREACH(query, queries_all(engine->queries), of_engine) {
		if (query->spec.caller == NULL || query->stage == STAGE_ENDED)
			continue;
		if (cancel)
			query_cancel(query, MG_REASON_SHUTDOWN);
		quiet &= query->stage >= STAGE_SETTLING;
	}
	if (cancel || quiet) {
		sessions_close(engine->sessions, NULL, NULL, MG_REASON_SHUTDOWN);
		cursors_drop(drain->cursors, NULL);
	}
	return quiet;
}

/* First the workers that may hold a turn or a snapshot must go, then the WALs can be emptied.
 * An outcome that the disk keeps unknown is not waited for. */
static bool
close_storage(struct drain *drain)
{
	struct engine *engine = drain->engine;
	const struct query_counts *all = queries_counts(drain->engine->queries);
	struct pool_counts pool = pool_counts(engine->pool);

	if (!drain->cooling && (pool.workers > pool.spares || all->live > settle_unknown(engine)))
		return false;
	drain->cooling = true;
	return warm_tenants_cool(drain->engine->warm) && pool.workers + pool.templates == 0 &&
	    histories_quiet(engine);
}

static void
wake_waiters(struct drain *drain, int64_t now_ns)
{
	struct drain_waiter *waiter, *next;

	LIST_FOREACH_SAFE(waiter, &drain->waiters, link, next) {
		if (drain->engine->lifecycle == LIFECYCLE_DRAINING && now_ns < waiter->deadline_ns)
			continue;
		LIST_REMOVE(waiter, link);
		waiter->done(waiter);
	}
}

EVENT_CALLBACK(on_poll, arg)
{
	struct drain *drain = arg;
	struct engine *engine = drain->engine;
	int64_t now_ns = mg_now_ns();

	if (drain->quiet_ns == 0 && end_callers_work(drain, now_ns >= drain->cancel_ns))
		drain->quiet_ns = now_ns;
	if (drain->quiet_ns != 0 && drain->closed_ns == 0 &&
	    (close_storage(drain) ||
		(drain->exiting && now_ns > drain->quiet_ns + EXIT_UPKEEP_NS))) {
		drain->closed_ns = now_ns;
		engine->lifecycle = LIFECYCLE_CLOSED;
	}
	wake_waiters(drain, now_ns);
	if (drain->closed_ns != 0 && !drain->exiting)
		return;
	/* The wait for the archive has no limit: this machine may never start again. */
	if (drain->closed_ns != 0 && (drain->impatient || remote_catch_up(engine->remote)) &&
	    (*drain->unanswered == 0 || now_ns > drain->closed_ns + EXIT_REPLIES_NS))
		event_base_loopbreak(engine->base);
	else
		timer_after_ns(&drain->poll,
		    MIN(FIRST_POLL_NS + (now_ns - drain->began_ns) / 16, LAST_POLL_NS));
}

void
drain_begin(struct drain *drain, int64_t grace_ms, struct drain_waiter *waiter)
{
	struct engine *engine = drain->engine;
	int64_t now_ns = mg_now_ns(), cancel_ns = now_ns + grace_ms * MG_NS_PER_MS;

	if (engine->lifecycle < LIFECYCLE_DRAINING) {
		engine->lifecycle = LIFECYCLE_DRAINING;
		drain->began_ns = now_ns;
		drain->cancel_ns = cancel_ns;
		drain->quiet_ns = drain->closed_ns = 0;
		drain->cooling = false;
	}
	drain->cancel_ns = MIN(drain->cancel_ns, cancel_ns);
	if (waiter != NULL)
		LIST_INSERT_HEAD(&drain->waiters, waiter, link);
	event_active(&drain->poll, EV_TIMEOUT, 0);
}

void
drain_and_exit(struct drain *drain, int64_t grace_ms)
{
	drain->impatient = drain->exiting;
	drain->exiting = true;
	drain_begin(drain, grace_ms, NULL);
}

bool
drain_undo(struct drain *drain)
{
	if (drain->exiting)
		return false;
	event_del(&drain->poll);
	drain->engine->lifecycle = LIFECYCLE_OPEN;
	histories_resume(drain->engine);
	wake_waiters(drain, 0);
	return true;
}

struct drain *
drain_new(struct engine *engine, struct cursors *cursors, const int *unanswered)
{
	struct drain *drain = malloc(sizeof *drain);

	if (drain == NULL)
		return NULL;
	*drain = (struct drain){ .engine = engine, .cursors = cursors, .unanswered = unanswered };
	evtimer_assign(&drain->poll, engine->base, on_poll, drain);
	return drain;
}
