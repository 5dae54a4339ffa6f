/* The threads that do the steps. Tenants take turns, one step each. Work that nobody waits for
 * takes one thread at most, and the others are started only when they are needed. */
#include <stdlib.h>

#include "supervisor/engine/history/private.h"

#define MOST_UNREAD_AT_EXIT (256 << 20)

static void
work(struct task *task)
{
	struct lane *lane = CONTAINER_OF(task, struct lane, task);
	int64_t began_ns = thread_cpu_ns();

	lane->result.error.code = MG_OK;
	if (lane->finds_end)
		capture_find_end(lane->order.folder, &lane->order.end, &lane->result.error);
	else
		capture_step(lane->history->capture, lane->room, &lane->order, &lane->result);
	lane->cpu_ns = thread_cpu_ns() - began_ns;
}

static void
done(struct task *task)
{
	struct lane *lane = CONTAINER_OF(task, struct lane, task);
	struct tenant_history *history = lane->history;

	lane->history = NULL;
	history->lane = NULL;
	if (history->all->closed)
		return;
	account_charge(history->tenant->account, lane->cpu_ns);
	history_end_step(history, lane);
	event_active(&history->all->dispatch, EV_TIMEOUT, 0);
	tenant_unref(history->tenant);
}

static struct lane *
free_lane(struct histories *all)
{
	for (struct lane *lane = all->lanes; lane < all->lanes + LANES; lane++)
		if (lane->history == NULL)
			return lane;
	return NULL;
}

static void
start(struct tenant_history *history, struct lane *lane)
{
	struct histories *all = history->all;

	lane->background = history->line == &all->background;
	TAILQ_REMOVE(history->line, history, link);
	history->line = NULL;
	if (!history_begin_step(history, lane)) {
		tenant_unref(history->tenant);
		return;
	}
	lane->history = history;
	history->lane = lane;
	lane->task = (struct task){ .work = work, .done = done };
	if ((lane->room != NULL || (lane->room = capture_room_new()) != NULL) &&
	    (lane->thread != NULL ||
		(lane->thread = offload_new(all->engine->base, "archive", 0)) != NULL)) {
		offload_submit(lane->thread, &lane->task);
		return;
	}
	lane->result = (struct capture_result){ .bytes = history->bytes };
	mg_fail_errno(&lane->result.error, "could not start a thread");
	done(&lane->task);
}

/* While the server drains, only a base that is nearly done goes on. */
static struct tenant_history *
next_in_background(struct histories *all)
{
	struct tenant_history *history;

	TAILQ_FOREACH(history, &all->background, link)
		if (all->engine->lifecycle <= LIFECYCLE_OPEN ||
		    (history->unread > 0 && history->unread <= MOST_UNREAD_AT_EXIT))
			return history;
	return NULL;
}

static struct tenant_history *
next(struct histories *all)
{
	if (!TAILQ_EMPTY(&all->urgent))
		return TAILQ_FIRST(&all->urgent);
	for (struct lane *lane = all->lanes; lane < all->lanes + LANES; lane++)
		if (lane->history != NULL && lane->background)
			return NULL;
	return next_in_background(all);
}

EVENT_CALLBACK(on_dispatch, arg)
{
	struct tenant_history *history;
	struct lane *lane;

	while ((lane = free_lane(arg)) != NULL && (history = next(arg)) != NULL)
		start(history, lane);
}

void
lanes_start(struct histories *all)
{
	TAILQ_INIT(&all->urgent);
	TAILQ_INIT(&all->background);
	evtimer_assign(&all->dispatch, all->engine->base, on_dispatch, all);
}

void
lanes_queue(struct tenant_history *history, bool urgent)
{
	struct histories *all = history->all;

	if (history->line == &all->urgent || (history->line != NULL && !urgent))
		return;
	if (history->line != NULL)
		TAILQ_REMOVE(history->line, history, link);
	else
		tenant_ref(history->tenant);
	history->line = urgent ? &all->urgent : &all->background;
	TAILQ_INSERT_TAIL(history->line, history, link);
	event_active(&all->dispatch, EV_TIMEOUT, 0);
}

bool
histories_quiet(struct engine *engine)
{
	struct histories *all = engine->histories;

	for (size_t i = 0; all != NULL && i < LANES; i++)
		if (all->lanes[i].history != NULL)
			return false;
	return all == NULL || next(all) == NULL;
}

void
histories_resume(struct engine *engine)
{
	if (engine->histories != NULL)
		event_active(&engine->histories->dispatch, EV_TIMEOUT, 0);
}

void
histories_close(struct engine *engine)
{
	struct histories *all = engine->histories;

	if (all == NULL)
		return;
	all->closed = true;
	for (size_t i = 0; i < LANES; i++) {
		offload_free(all->lanes[i].thread);
		capture_room_free(all->lanes[i].room);
	}
}
