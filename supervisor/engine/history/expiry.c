/* When history goes: once it is older than archive_retention, or the disk needs its room. */
#include <sys/param.h>

#include "supervisor/base/log.h"
#include "supervisor/engine/history/private.h"

/* Looking this often also copes with a clock that was set. */
#define LONGEST_WAIT_US (INT64_C(3600) * 1000000)
#define SHORTEST_WAIT_US 100000
#define SHED_RETRY_MS 1000

static void
expire_at(struct histories *all, int64_t due_us)
{
	int64_t now_us;

	if (due_us == 0 || (all->due_us != 0 && all->due_us <= due_us))
		return;
	now_us = mg_unix_us();
	all->due_us = MIN(MAX(due_us, now_us + SHORTEST_WAIT_US), now_us + LONGEST_WAIT_US);
	timer_after_ns(&all->expire, (all->due_us - now_us) * MG_NS_PER_US);
}

EVENT_CALLBACK(on_expire, arg)
{
	struct histories *all = arg;
	int64_t now_us = mg_unix_us();
	struct tenant *tenant = NULL;

	all->due_us = 0;
	while ((tenant = tenant_next(all->engine, tenant)) != NULL) {
		struct tenant_history *history = tenant->history;

		if (history->due_us != 0 && history->due_us <= now_us) {
			history->due_us = 0;
			history_want_prune(history, false);
		}
		expire_at(all, history->due_us);
	}
}

static double
bytes_per_weight(const struct account *account)
{
	return (double)account->disk.history / (double)account->weight;
}

/* A parent and its clones count together. */
static bool
holds_more(const struct tenant_history *a, const struct tenant_history *b)
{
	const struct account *own = a->tenant->account, *other = b->tenant->account;

	return own == other ? a->bytes > b->bytes : bytes_per_weight(own) > bytes_per_weight(other);
}

/* One tenant at a time gives up its oldest part: the one that has most for its weight. */
EVENT_CALLBACK(on_shed, arg)
{
	struct histories *all = arg;
	struct tenant_history *most = NULL;
	struct tenant *tenant = NULL;

	if (all->shedding != NULL || disk_history_room(all->engine).left >= 0)
		return;
	while ((tenant = tenant_next(all->engine, tenant)) != NULL) {
		struct tenant_history *history = tenant->history;

		if (history->state == HISTORY_OPEN && history->bytes > 0 && !history->least &&
		    (most == NULL || holds_more(history, most)))
			most = history;
	}
	if ((all->shedding = most) == NULL) {
		event_del(&all->shed); /* the look at the disk has made it active again */
		timer_after_ms(&all->shed, SHED_RETRY_MS);
		return;
	}
	all->engine->counters->archive_trimmed++;
	log_event("archive-trimmed",
	    "tenant=%s loses its oldest history, since the disk is nearly full",
	    most->tenant->name);
	history_want_prune(most, true);
}

void
expiry_start(struct histories *all)
{
	evtimer_assign(&all->expire, all->engine->base, on_expire, all);
	evtimer_assign(&all->shed, all->engine->base, on_shed, all);
}

void
histories_make_room(const struct engine *engine)
{
	if (engine->histories != NULL && engine->histories->shedding == NULL &&
	    !evtimer_pending(&engine->histories->shed, NULL))
		event_active(&engine->histories->shed, EV_TIMEOUT, 0);
}

void
expiry_note(struct tenant_history *history, int64_t bytes, int64_t due_us)
{
	struct histories *all = history->all;
	struct tenant *tenant = history->tenant;
	int64_t weight = bytes > 0 ? tenant->settings.weight : 0;

	/* What could not be removed is not tried again at once. */
	if (all->shedding == history && !history->next.shed) {
		all->shedding = NULL;
		timer_after_ms(&all->shed, bytes < history->bytes ? 0 : SHED_RETRY_MS);
	}
	all->holders_weight += weight - history->weight;
	history->weight = weight;
	disk_add_history(tenant, bytes - history->bytes);
	history->bytes = bytes;
	history->due_us = due_us;
	expire_at(all, due_us);
}

/* What is free and its own, or else its share by weight, which the others must then give up.
 * With a remote archive no commit is durable without a base, so that may take all that is free. */
int64_t
expiry_room(const struct tenant_history *history)
{
	struct history_room room = disk_history_room(history->all->engine);
	int64_t weight = history->tenant->settings.weight;

	if (history->all->engine->remote != NULL)
		return room.free;
	return MAX(room.left + history->bytes,
	    room.all / (history->all->holders_weight - history->weight + weight) * weight);
}
