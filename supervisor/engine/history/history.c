/* When a tenant's history needs a step, and who waits for it. */
#include <stdlib.h>
#include <sys/param.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/commit/durable.h"
#include "supervisor/engine/commit/replicate.h"
#include "supervisor/engine/commit/settle.h"
#include "supervisor/engine/history/private.h"
#include "supervisor/engine/tenant/absent.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/store/receipts/clock.h"

/* A step is due at this many new frames, so that a checkpoint finds few left. */
#define DUE_FRAMES 256
#define UNSETTLED_RETRY_MS 10
#define FIRST_RETRY_US INT64_C(1000000)
#define LAST_RETRY_US (300 * FIRST_RETRY_US)
/* Pruning that could do nothing waits for this part of archive_retention. */
#define PRUNE_PART 16

const char *
history_root(const struct engine *engine)
{
	return engine->histories != NULL ? MG_DIR_ARCHIVE : NULL;
}

static bool
is_away(const struct tenant *tenant)
{
	return tenant_move_state(tenant) == MOVE_MOVED ||
	    tenant_move_state(tenant) == MOVE_EXPECTED;
}

static uint32_t
new_frames(const struct tenant_history *history)
{
	const struct wal_place *end = &history->next.end, *taken = &history->taken;

	return end->salt != taken->salt ? end->frames
					: end->frames - MIN(taken->frames, end->frames);
}

static bool
is_awaited(const struct tenant_history *history)
{
	return !TAILQ_EMPTY(&history->waiters) || history->checkpoint == CHECKPOINT_WAITS;
}

static bool
may_step(const struct tenant_history *history)
{
	return history->lane == NULL && history->checkpoint != CHECKPOINT_RUNS &&
	    !history->tenant->absent && (history->state != HISTORY_CLOSED || is_awaited(history));
}

/* After a failure, only those who wait and the timer of expiry.c cause another try. */
static void
schedule(struct tenant_history *history)
{
	bool sound = history->failing_us == 0;
	bool behind = !history->checking &&
	    new_frames(history) >= (history->caught_up && history->bytes > 0 ? DUE_FRAMES : 1);

	if (!may_step(history) || evtimer_pending(&history->retry, NULL))
		return;
	if (is_awaited(history) || history->next.checkpointed || history->next.shed ||
	    (sound && behind))
		lanes_queue(history, true);
	else if (history->wanted || (sound && history->unread > 0))
		lanes_queue(history, false);
}

bool
history_begin_step(struct tenant_history *history, struct lane *lane)
{
	struct tenant *tenant = history->tenant;
	struct capture_order *order = &lane->order;

	if (!may_step(history))
		return false;
	*order = history->next;
	order->folder = tenant->directory;
	order->away = is_away(tenant);
	history->steps++;
	if ((lane->finds_end = !history->end_known && !order->away))
		return true;
	order->sync = history->checkpoint == CHECKPOINT_WAITS || history->state == HISTORY_CLOSING;
	order->hurry = history->checkpoint == CHECKPOINT_WAITS ||
	    (history->has_base && !TAILQ_EMPTY(&history->waiters));
	order->retention_us = tenant->settings.archive_retention * 1000;
	order->oldest_us =
	    clock_readings(tenant->engine->receipts, tenant->settings.archive_retention).lowest;
	order->keep_last = tenant->engine->remote != NULL && !order->away;
	order->room = (order->shed && !order->keep_last) || mg_unix_us() < history->no_room_until_us
	    ? 0
	    : expiry_room(history);
	history->wanted = false;
	history->next = (struct capture_order){ .end = order->end,
		.arrived = order->arrived,
		.replaced_us = order->replaced_us,
		.retention_us = order->retention_us };
	return true;
}

/* Calls back those for whom the last step was enough, or failed. */
static void
wake(struct tenant_history *history, const struct mg_error *error)
{
	struct history_waiter *waiter, *next;

	if (error == NULL && !history->caught_up)
		return;
	if (history->checkpoint == CHECKPOINT_WAITS && history->checkpoint_step <= history->steps) {
		history->checkpoint = CHECKPOINT_RUNS;
		mg_fault("after-archive");
		history->checkpoint_go(history->tenant);
	}
	TAILQ_FOREACH_SAFE(waiter, &history->waiters, link, next) {
		if (waiter->step > history->steps ||
		    (error == NULL && waiter->need == HISTORY_WHOLE && !history->has_base))
			continue;
		TAILQ_REMOVE(&history->waiters, waiter, link);
		waiter->done(waiter, error);
	}
}

/* Returns when to try again. */
static int64_t
note_failure(struct tenant_history *history, const struct mg_error *error)
{
	int64_t now_us = mg_unix_us();

	history->tenant->engine->counters->archive_failures++;
	if (history->failing_us == 0) {
		history->failing_us = now_us;
		log_event("archive-failed", "tenant=%s %s", history->tenant->name, error->message);
	}
	history->next.start_over = true;
	history->wanted = history->next.checkpointed = history->next.shed = false;
	return now_us + MIN(MAX(now_us - history->failing_us, FIRST_RETRY_US), LAST_RETRY_US);
}

static void
end_capture(struct tenant_history *history, const struct lane *lane)
{
	const struct capture_result *result = &lane->result;
	struct tenant *tenant = history->tenant;
	bool failed = result->error.code != MG_OK;
	bool new_base = result->has_base && !history->has_base && TAILQ_EMPTY(&history->waiters);
	int64_t due_us = result->due_us, now_us = mg_unix_us();

	if (failed) {
		due_us = note_failure(history, &result->error);
		if (result->error.code == MG_STORAGE_LIMIT_EXCEEDED &&
		    now_us >= history->no_room_until_us)
			history->no_room_until_us = now_us + FIRST_RETRY_US;
	} else if (history->failing_us != 0) {
		history->failing_us = 0;
		log_event("archive-resumed", "tenant=%s", tenant->name);
	}
	if (!failed && due_us != 0 && due_us <= now_us)
		due_us = now_us + lane->order.retention_us / PRUNE_PART;
	if (result->gap) {
		tenant->engine->counters->archive_gaps++;
		log_event("archive-gap",
		    "tenant=%s changed in a way that the archive did not see; a new base follows",
		    tenant->name);
	}
	history->has_base = result->has_base;
	history->checking = result->checking;
	history->unread = result->unread;
	history->least = result->least;
	history->lost |= result->lost;
	if ((history->caught_up = result->caught_up))
		history->taken = lane->order.end;
	if (result->caught_up && history->next.replaced_us == lane->order.replaced_us)
		history->next.replaced_us = 0;
	if (result->caught_up && lane->order.arrived)
		history->next.arrived = false;
	history->wanted |= !failed && !result->caught_up;
	expiry_note(history, result->bytes, due_us);
	wake(history, failed ? &result->error : NULL);
	if (new_base && history->state == HISTORY_OPEN && !lane->order.away)
		replicate_soon(tenant);
}

EVENT_CALLBACK(on_retry, arg)
{
	struct tenant_history *history = arg;

	schedule(history);
	tenant_unref(history->tenant);
}

/* What the WAL holds may be archived only if no commit there is in doubt, or not yet synced. If one
 * is, the sync that follows tells where they end. */
static void
end_search(struct tenant_history *history, const struct lane *lane)
{
	struct tenant *tenant = history->tenant;
	struct durable_waiter waiter = { 0 };
	struct mg_error error = lane->result.error;

	if (history->end_known)
		return;
	if (error.code == MG_OK && settle_stuck(tenant))
		mg_fail(&error, MG_STORAGE_LIMIT_EXCEEDED, "an earlier commit is not yet settled");
	if (error.code != MG_OK) {
		expiry_note(history, history->bytes, note_failure(history, &error));
		wake(history, &error);
	} else if (!TAILQ_EMPTY(queries_in(tenant->queries, STAGE_SETTLING)) ||
	    durable_wait(tenant, &waiter)) {
		durable_cancel(tenant, &waiter);
		tenant_ref(tenant);
		timer_after_ms(&history->retry, UNSETTLED_RETRY_MS);
	} else {
		history->next.end = lane->order.end;
		history->end_known = true;
	}
}

void
history_end_step(struct tenant_history *history, const struct lane *lane)
{
	if (lane->finds_end)
		end_search(history, lane);
	else
		end_capture(history, lane);
	schedule(history);
}

void
history_want_prune(struct tenant_history *history, bool shed)
{
	history->wanted = history->next.prune = true;
	history->next.shed |= shed;
	schedule(history);
}

bool
history_take_loss(struct tenant *tenant)
{
	bool lost = tenant->history->lost;

	tenant->history->lost = false;
	return lost;
}

void
history_renew(struct tenant *tenant)
{
	tenant->history->wanted = tenant->history->next.renew = true;
	schedule(tenant->history);
}

void
history_recount(struct tenant *tenant)
{
	history_want_prune(tenant->history, false);
	remote_note_older_files(tenant->engine->remote);
}

/* A commit after a checkpoint shows that the checkpoint is over, even if its turn is not. */
static bool
on_synced(void *arg, struct tenant *tenant, uint64_t mark, const struct wal_position *position)
{
	struct tenant_history *history = tenant->history;

	(void)arg;
	history->next.end = (struct wal_place){ position->salt, position->frames };
	history->end_known = true;
	if (history->checkpoint == CHECKPOINT_RUNS && new_frames(history) > 0)
		history_turn_released(tenant);
	schedule(history);
	return replicate_synced(tenant, mark);
}

bool
history_before_checkpoint(struct tenant *tenant, void (*go)(struct tenant *))
{
	struct tenant_history *history = tenant->history;

	if (history == NULL)
		return false;
	history_turn_released(tenant);
	history->checkpoint = CHECKPOINT_WAITS;
	history->checkpoint_step = history->steps + 1;
	history->checkpoint_go = go;
	schedule(history);
	return true;
}

bool
history_holds_checkpoint(const struct tenant *tenant)
{
	return tenant->history != NULL && tenant->history->checkpoint == CHECKPOINT_WAITS;
}

void
history_turn_released(struct tenant *tenant)
{
	struct tenant_history *history = tenant->history;

	if (history == NULL || history->checkpoint == CHECKPOINT_NONE)
		return;
	if (history->checkpoint == CHECKPOINT_RUNS)
		history->next.checkpointed = history->failing_us == 0;
	history->checkpoint = CHECKPOINT_NONE;
	schedule(history);
}

bool
history_is_checking(const struct tenant *tenant)
{
	return tenant->history != NULL && tenant->history->checking;
}

bool
history_has_base(const struct tenant *tenant)
{
	return tenant->history != NULL && tenant->history->has_base;
}

void
history_note_replaced(struct tenant *tenant)
{
	if (tenant->history != NULL && tenant->history->next.replaced_us == 0)
		tenant->history->next.replaced_us = mg_unix_us();
}

static void
doubt_files(struct tenant_history *history)
{
	history->end_known = history->caught_up = history->has_base = false;
	history->next.end = history->taken = (struct wal_place){ 0 };
	history->next.arrived |= history->was_away;
	if (!history->was_away)
		history_note_replaced(history->tenant);
}

void
history_flush(struct tenant *tenant, struct history_waiter *waiter)
{
	struct tenant_history *history = tenant->history;

	if (history->state == HISTORY_CLOSED && history->lane == NULL)
		doubt_files(history);
	/* No sync tells of another program's commit. */
	if (durable_idle(tenant) && history->checkpoint == CHECKPOINT_NONE &&
	    TAILQ_EMPTY(queries_in(tenant->queries, STAGE_SETTLING)))
		history->end_known = false;
	waiter->step = history->steps + 1;
	TAILQ_INSERT_TAIL(&history->waiters, waiter, link);
	if (tenant->absent)
		absent_wait(tenant, NULL, true);
	schedule(history);
}

void
history_fetched(struct tenant *tenant, const struct mg_error *error)
{
	struct tenant_history *history = tenant->history;

	if (error != NULL) {
		history->steps++;
		wake(history, error);
	}
	schedule(history);
}

static void
on_complete(struct history_waiter *waiter, const struct mg_error *error)
{
	struct tenant_history *history = CONTAINER_OF(waiter, struct tenant_history, closing);

	(void)error;
	history->state = HISTORY_CLOSED;
	if (history->all->shedding == history)
		history->all->shedding = NULL;
	tenant_check_closed(history->tenant);
}

bool
history_complete(struct tenant *tenant)
{
	struct tenant_history *history = tenant->history;

	if (history != NULL && history->state == HISTORY_OPEN) {
		history->state = HISTORY_CLOSING;
		history->was_away = is_away(tenant);
		history->end_known = false;
		history->closing =
		    (struct history_waiter){ .need = HISTORY_WHOLE, .done = on_complete };
		history_flush(tenant, &history->closing);
	}
	return history == NULL || history->state == HISTORY_CLOSED;
}

void
history_reopen(struct tenant *tenant)
{
	struct tenant_history *history = tenant->history;

	if (history == NULL || history->state == HISTORY_OPEN)
		return;
	if (history->state == HISTORY_CLOSING)
		TAILQ_REMOVE(&history->waiters, &history->closing, link);
	history->state = HISTORY_OPEN;
	doubt_files(history);
	history->wanted = true;
	if (history->lane == NULL)
		lanes_queue(history, true);
}

void
history_configure(struct tenant *tenant)
{
	struct tenant_history *history = tenant->history;

	if (history != NULL && history->next.retention_us != 0 &&
	    history->next.retention_us != tenant->settings.archive_retention * 1000)
		history_want_prune(history, false);
}

bool
history_track(struct tenant *tenant)
{
	struct histories *all = tenant->engine->histories;
	struct tenant_history *history;

	if (all == NULL)
		return true;
	if ((history = malloc(sizeof *history)) == NULL)
		return false;
	*history = (struct tenant_history){ .all = all,
		.tenant = tenant,
		.capture = capture_new(&tenant->id),
		.wanted = all->survey,
		.waiters = TAILQ_HEAD_INITIALIZER(history->waiters) };
	evtimer_assign(&history->retry, tenant->engine->base, on_retry, history);
	tenant->history = history;
	if (history->capture == NULL)
		return false;
	schedule(history);
	return true;
}

void
history_untrack(struct tenant *tenant)
{
	struct tenant_history *history = tenant->history;

	if (history == NULL)
		return;
	history->next.shed = false;
	expiry_note(history, 0, 0);
	capture_free(history->capture);
	free(history);
}

bool
histories_open(struct engine *engine, bool survey)
{
	struct histories *all = malloc(sizeof *all);

	if (all == NULL)
		return false;
	*all = (struct histories){ .engine = engine, .survey = survey };
	lanes_start(all);
	expiry_start(all);
	engine->histories = all;
	engine->wal_synced = on_synced;
	return true;
}
